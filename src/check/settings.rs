//! The settings of a `dp` or a `graph`: its smoothing and its temperature.

use ltlc_runtime::Signature;

use super::Context;
use crate::diag::{Diagnostic, Diagnostics, Span};
use crate::options::{NO_GAMMA, is_temperature};
use crate::syntax::{Setting, SettingValue};

/// Writes the settings at the top of a block into `signature`, unless the caller overrides them.
pub fn apply(
    written: &[Setting],
    context: &Context,
    signature: &mut Signature,
    diagnostics: &mut Diagnostics,
) {
    let mut smoothing = None;
    let mut temperature = None;
    for setting @ &Setting { span, value } in written {
        diagnostics.ok(match value {
            SettingValue::Smoothing(value) => set(&mut smoothing, "smoothing", value, span),
            SettingValue::Temperature(value) if is_temperature(value) => {
                set(&mut temperature, "temperature", value, span)
            }
            SettingValue::Temperature(_) => {
                Err(Diagnostic::error(span, "a temperature must be finite and above 0")
                    .hint("for the exact maximum, write `smoothing hard`"))
            }
            _ => Err(misplaced(setting)),
        });
    }
    signature.smoothing = context.smoothing.or(smoothing.unzip().0).unwrap_or_default();
    signature.parameter = context.temperature.or(temperature.unzip().0).unwrap_or(1.0);
}

pub fn set<T>(
    slot: &mut Option<(T, Span)>,
    name: &str,
    value: T,
    span: Span,
) -> Result<(), Diagnostic> {
    match slot.replace((value, span)) {
        None => Ok(()),
        Some((_, earlier)) => Err(Diagnostic::error(span, format!("`{name}` is set twice"))
            .also(earlier, "first set here")
            .hint("keep one of the two")),
    }
}

/// The error for a setting that belongs to rules, or that comes after the top of its block.
pub fn misplaced(&Setting { span, value }: &Setting) -> Diagnostic {
    match value {
        SettingValue::Gamma(_) => {
            Diagnostic::error(span, "a `dp` or `graph` has a `temperature`, not a `gamma`")
                .hint(NO_GAMMA)
        }
        SettingValue::Scores(_) | SettingValue::Compat(_) | SettingValue::Semantics(_) => {
            Diagnostic::error(span, "this setting is for rules")
                .hint("a `dp` or `graph` has only `smoothing` and `temperature`")
        }
        SettingValue::Smoothing(_) | SettingValue::Temperature(_) => {
            Diagnostic::error(span, "a setting must come first in its `dp`")
                .hint("move it up: it holds for the whole block")
        }
    }
}
