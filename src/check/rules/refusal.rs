//! Why a term cannot be expanded.

use crate::diag::{Diagnostic, Span, code};
use crate::limits;
use crate::logic::Infix;

pub struct Refusal(Box<Details>);

struct Details {
    reason: Reason,
    /// It moves out to each call that the refusal passes, and so ends in the source itself.
    span: Span,
    /// The innermost definition whose body is to blame.
    inside: Option<String>,
}

pub enum Reason {
    TooDeep,
    TooManySubformulas,
    TooManyInstances,
    TooManyRules,
    /// Under `compat dtl`, this operator is inside a temporal one.
    Nested(Infix),
    /// A message, and a hint.
    Invalid(String, String),
}

impl Reason {
    pub fn invalid(message: impl Into<String>, hint: impl Into<String>) -> Reason {
        Reason::Invalid(message.into(), hint.into())
    }

    pub fn at(self, span: Span) -> Refusal {
        Refusal(Box::new(Details { reason: self, span, inside: None }))
    }
}

impl Refusal {
    /// The refusal of the use at `span` of the definition `name`, whose body this one is in.
    pub fn out_of(mut self, name: &str, span: Span) -> Refusal {
        self.0.span = span;
        self.0.inside.get_or_insert_with(|| name.to_owned());
        self
    }

    /// Whether every later rule would be refused too, or could take as long to be.
    pub fn is_final(&self) -> bool {
        use Reason::*;
        matches!(self.0.reason, TooManySubformulas | TooManyInstances | TooManyRules)
    }

    pub fn explain(self) -> Diagnostic {
        let Details { reason, span, inside } = *self.0;
        match reason {
            Reason::TooDeep => limits::too_deep(span),
            Reason::TooManySubformulas => limits::too_many_subformulas(span),
            Reason::TooManyInstances => limits::too_many_instances(span),
            Reason::TooManyRules => limits::too_many_rules(span),
            Reason::Nested(operator) => {
                let symbol = operator.symbol();
                let message =
                    format!("under `compat dtl`, `{symbol}` cannot be inside a temporal operator");
                Diagnostic::error(span, message).hint(
                    "DTL's evaluator has `W`, `S`, `U` and `R`, and so `BD` and `FC`, at frame 0 only; without `compat dtl` they nest freely",
                )
            }
            Reason::Invalid(message, hint) => {
                let label = inside.map(|name| format!("in the body of {}", code(&name)));
                Diagnostic::error(span, message).label(label.unwrap_or_default()).hint(hint)
            }
        }
    }
}
