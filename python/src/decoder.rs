//! Decoding under a program's rules, in a call that Ctrl-C can end.

use std::sync::atomic::Ordering::Relaxed;
use std::time::Duration;

use ltlc::Decoding;
use numpy::prelude::*;
use numpy::{PyArray1, PyArrayDyn};
use pyo3::prelude::*;

use crate::arrays::Held;
use crate::error::{ArgumentError, exception};
use crate::interrupt::on_own_thread;
use crate::numbers::counts;
use crate::program::Program;

#[pyclass(frozen, module = "ltlc._native")]
pub struct Decoder(ltlc::Decoder);

/// The switch penalty, the transitions row by row, the rule cost and the time limit.
type Settings = (f64, Option<Vec<f64>>, Option<f64>, Option<f64>);
/// An item's status, total and bound, the rules that it breaks, and those that conflict.
type Item = (String, f64, f64, Vec<usize>, Vec<usize>);

#[pymethods]
impl Decoder {
    #[new]
    fn new(program: &Program) -> PyResult<Decoder> {
        program.0.decoder().map(Decoder).map_err(exception)
    }

    fn decode<'py>(
        &self,
        logits: &Bound<'py, PyAny>,
        lengths: Option<&Bound<PyAny>>,
        settings: Settings,
    ) -> PyResult<(Bound<'py, PyArrayDyn<i64>>, Vec<Item>)> {
        let py = logits.py();
        let how = decoding(settings)?;
        let lengths = lengths.map(|it| counts(it, || "`lengths`".to_owned())).transpose()?;
        let logits = Held::<f64>::new(logits)?;
        let decoder = self.0.clone();
        let ((shape, labels), items) = on_own_thread(py, move |stop| {
            let goes_on = |_| !stop.load(Relaxed);
            let items =
                decoder.decode_watched(logits.view(), lengths.as_deref(), &how, &goes_on)?;
            Ok((decoder.label_array(&items, logits.view().shape()), items))
        })?;
        let item =
            |it: ltlc::Decoded| (it.status.to_string(), it.total, it.bound, it.broken, it.conflict);
        Ok((PyArray1::from_vec(py, labels).reshape(shape)?, items.into_iter().map(item).collect()))
    }
}

fn decoding((switch_penalty, transitions, rule_cost, time_limit): Settings) -> PyResult<Decoding> {
    let how = Decoding::default().switch_penalty(switch_penalty);
    let how = transitions.into_iter().fold(how, Decoding::transitions);
    let how = rule_cost.into_iter().fold(how, Decoding::rule_cost);
    match time_limit {
        None => Ok(how),
        Some(seconds) if seconds > 0.0 => {
            Ok(how.time_limit(Duration::try_from_secs_f64(seconds).unwrap_or(Duration::MAX)))
        }
        Some(other) => {
            Err(ArgumentError::new_err(format!("`time_limit` must be above 0, but is {other}")))
        }
    }
}
