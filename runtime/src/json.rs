//! Signatures to and from the JSON of a manifest. Deriving serde's traits would put them in the
//! public API for good.

use serde_json::Value;

use crate::choice::Choice;
use crate::signature::{Axis, Check, Port, Signature};

/// A part of a manifest.
#[doc(hidden)]
pub trait Json: Sized {
    /// As a manifest holds it.
    fn to_json(&self) -> Value;
    /// Keys that a later version added are passed over.
    fn from_json(json: &Value) -> Result<Self, String>;
}

macro_rules! plain {
    ($($type:ty),*) => {$(
        impl Json for $type {
            fn to_json(&self) -> Value {
                serde_json::json!(self)
            }

            fn from_json(json: &Value) -> Result<Self, String> {
                serde_json::from_value(json.clone()).map_err(|why| why.to_string())
            }
        }
    )*};
}

plain!(bool, u32, i64, f64, String, Option<usize>);

impl<T: Json> Json for Vec<T> {
    fn to_json(&self) -> Value {
        self.iter().map(T::to_json).collect()
    }

    fn from_json(json: &Value) -> Result<Self, String> {
        json.as_array().ok_or("expected a list")?.iter().map(T::from_json).collect()
    }
}

impl<T: Choice> Json for T {
    fn to_json(&self) -> Value {
        self.word().into()
    }

    fn from_json(json: &Value) -> Result<Self, String> {
        T::from_word(&String::from_json(json)?)
    }
}

pub(crate) fn field<T: Json>(object: &Value, key: &str) -> Result<T, String> {
    let entry = object.get(key).ok_or_else(|| format!("`{key}` is missing"))?;
    T::from_json(entry).map_err(|why| format!("in `{key}`, {why}"))
}

/// An object with a key for each field.
macro_rules! record {
    ($type:ty: $($field:ident),*) => {
        impl $crate::json::Json for $type {
            fn to_json(&self) -> serde_json::Value {
                [$((stringify!($field), self.$field.to_json())),*].into_iter().collect()
            }

            fn from_json(json: &serde_json::Value) -> Result<Self, String> {
                Ok(Self { $($field: $crate::json::field(json, stringify!($field))?),* })
            }
        }
    };
}
pub(crate) use record;

record!(Signature:
    name, kind, sizes, inputs, outputs, atoms, rules, smoothing, scores, compat, parameter, checks);
record!(Port: name, int, shared, shape);
record!(Axis: size, offset);
record!(Check: line, column, code, message);
