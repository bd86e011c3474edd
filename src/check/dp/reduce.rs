//! Calls: the functions of one number, and the reductions over candidates.

use super::expr::Branch;
use super::statement::LoopNest;
use super::trap::Problem;
use super::{Checked, Lowering};
use crate::diag::{Diagnostic, Span, closest, code, list};
use crate::ir::{Binary, Block, Comparison, If, Max, Stmt, Unary, Value};
use crate::limits;
use crate::logic::Function;
use crate::syntax::{Candidate, List, Name};

pub const REDUCTIONS: [&str; 6] = ["max", "min", "hardmax", "hardmin", "logsumexp", "sum"];

fn built_in() -> impl Iterator<Item = &'static str> {
    Function::ALL.into_iter().map(Function::name).chain(REDUCTIONS)
}

pub fn is_built_in(name: &str) -> bool {
    built_in().any(|other| other == name)
}

/// How deep the maxima of reals that have a `for` lie in one another.
#[derive(Clone, Copy, Default)]
pub struct Nesting {
    maxima: usize,
    loops: usize,
}

impl Nesting {
    fn max(self, other: Nesting) -> Nesting {
        Nesting { maxima: self.maxima.max(other.maxima), loops: self.loops.max(other.loops) }
    }
}

/// A candidate in pieces, which are put together once the type of the reduction is known.
struct Pieces {
    nest: LoopNest,
    guard: Option<Branch>,
    value: Branch,
    loops: usize,
    inside: Nesting,
}

impl Pieces {
    /// Whether it is exactly one candidate, always.
    fn is_plain(&self) -> bool {
        self.nest.is_empty() && self.guard.is_none()
    }
}

impl<'s> Lowering<'_, 's> {
    pub(super) fn call(
        &mut self,
        span: Span,
        name: Name<'s>,
        candidates: List<'s, Candidate<'s>>,
    ) -> Checked {
        if self.scope.get(name.text).is_some() {
            return self.fail(self.not_a_function(name));
        }
        if let Some(id) = self.definition(name.text) {
            return self.expand(id, name, Some(candidates));
        }
        if let Some(function) = Function::named(name.text) {
            return self.function(function.in_core(), span, name, candidates);
        }
        // `extreme` is how integers combine, if the reduction takes them as they are.
        let (extreme, max) = match name.text {
            // A `def` that reads as a formula has `not(c)` as a call.
            "not" => return self.function(Unary::Not, span, name, candidates),
            "sum" => return self.candidates(candidates).map(|all| self.sum(all, span)),
            "max" => (Some(Binary::Max), self.max),
            "min" => (Some(Binary::Min), self.max),
            "hardmax" => (Some(Binary::Max), Max::HARD),
            "hardmin" => (Some(Binary::Min), Max::HARD),
            "logsumexp" => (None, Max::LOG_SUM_EXP),
            _ => return self.fail(self.not_a_function(name)),
        };
        let all = self.candidates(candidates)?;
        Ok(match extreme {
            Some(op) if !all.is_empty() && self.are_ints(&all) => self.int_extreme(op, all, span),
            _ => {
                self.deepen(&all, span)?;
                let is_choice = !name.text.starts_with("hard");
                self.real_extreme(max, extreme == Some(Binary::Min), is_choice, all, span)
            }
        })
    }

    fn not_a_function(&self, name: Name) -> Diagnostic {
        let quoted = code(name.text);
        if self.scope.get(name.text).is_some() {
            let hint = match is_built_in(name.text) {
                true => "your name hides the built-in function; rename it",
                false => "an index goes in square brackets, and a product needs `*`",
            };
            return Diagnostic::error(name.span, format!("{quoted} is not a function"))
                .also(self.scope.declared_at(name.text), "declared here")
                .hint(hint);
        }
        let defs = self.definitions.visible(self.file()).filter(|def| def.computes);
        let hint = match closest(
            name.text,
            defs.map(|def| def.name.text).chain(built_in().map(|it| it as &str)),
        ) {
            Some(other) => format!("did you mean {}?", code(other)),
            None => {
                format!("the functions are {}", list(&Vec::from_iter(built_in().map(code)), "and"))
            }
        };
        Diagnostic::error(name.span, format!("unknown function {quoted}")).hint(hint)
    }

    fn function(
        &mut self,
        op: Unary,
        span: Span,
        name: Name,
        arguments: List<'s, Candidate<'s>>,
    ) -> Checked {
        match Vec::from_iter(arguments.map(|argument| argument.plain()))[..] {
            [Some(value)] => match op {
                Unary::Not => self.negated_condition(value),
                Unary::Abs => self.number(value).map(|value| self.abs(value, span)),
                _ => self.real(value).map(|value| self.unary(op, value)),
            },
            _ => {
                let message = format!("{} takes one number", code(name.text));
                let hint =
                    "only a reduction, such as `sum` or `max`, takes several, with `for` and `if`";
                self.fail(Diagnostic::error(span, message).hint(hint))
            }
        }
    }

    fn candidates(&mut self, candidates: List<'s, Candidate<'s>>) -> Checked<Vec<Pieces>> {
        candidates.map(|candidate| self.pieces(candidate)).collect()
    }

    fn pieces(&mut self, candidate: Candidate<'s>) -> Checked<Pieces> {
        let beside = std::mem::take(&mut self.nesting);
        let (value, (nest, guard, result)) = self.block(|this| {
            let nest = this.nest(candidate.loops.clone())?;
            let guard = candidate.condition;
            let guard = guard.map(|guard| this.block(|this| this.condition(guard)));
            Ok((nest, guard.transpose()?, this.number(candidate.value)?))
        })?;
        let inside = self.nesting;
        self.nesting = beside.max(inside);
        Ok(Pieces { nest, guard, value: (value, result), loops: candidate.loops.count(), inside })
    }

    /// Counts a maximum of reals with these candidates against the limits.
    fn deepen(&mut self, all: &[Pieces], span: Span) -> Checked<()> {
        for &Pieces { loops, inside, .. } in all.iter().filter(|pieces| pieces.loops > 0) {
            let own = Nesting { maxima: inside.maxima + 1, loops: inside.loops + loops };
            if own.maxima > limits::LOOPED_MAXIMA || own.loops > limits::LOOPS_IN_MAXIMA {
                return self.fail(limits::maxima_too_deep(span));
            }
            self.nesting = self.nesting.max(own);
        }
        Ok(())
    }

    fn are_ints(&self, all: &[Pieces]) -> bool {
        all.iter().all(|pieces| self.is_int(pieces.value.1))
    }

    /// The code that runs `take` on each value of a candidate.
    fn for_each(&mut self, pieces: Pieces, take: impl FnOnce(&mut Self, Value)) -> Block {
        let (mut body, _) = self.map_branch(pieces.value, |this, value| {
            take(this, value);
            value
        });
        if let Some((mut guard, condition)) = pieces.guard {
            let otherwise = Block::new();
            let merges = Vec::new();
            guard.push(Stmt::If(If { condition, then: body, otherwise, merges }));
            body = guard;
        }
        pieces.nest.around(body)
    }

    /// The value of a candidate that has no loops, or `absent` where its guard fails.
    fn single(&mut self, pieces: Pieces, absent: impl FnOnce(&mut Self) -> Value) -> Value {
        let Some((guard, condition)) = pieces.guard else {
            self.append(pieces.value.0);
            return pieces.value.1;
        };
        self.append(guard);
        let absent = absent(self);
        self.choose(condition, pieces.value, (Block::new(), absent))
    }

    /// A candidate that is left out counts as −∞, which has no weight under any smoothing. So a
    /// reduction with no loops only offers values that are ready, which is the cheapest form.
    fn real_extreme(
        &mut self,
        max: Max,
        mirrored: bool,
        is_choice: bool,
        all: Vec<Pieces>,
        span: Span,
    ) -> Value {
        let orient = |this: &mut Self, value| {
            let value = this.promote(value);
            if !mirrored {
                return value;
            }
            let negated = this.negate(value, span);
            this.origins.mirrors.insert(negated);
            negated
        };
        let mut body = Block::new();
        for pieces in all {
            let pieces = Pieces { value: self.map_branch(pieces.value, orient), ..pieces };
            if pieces.nest.is_empty() {
                body.push(Stmt::Offer(self.single(pieces, |this| this.float(f64::NEG_INFINITY))));
            } else {
                body.extend(self.for_each(pieces, |this, value| this.b.push(Stmt::Offer(value))));
            }
        }
        let result = self.b.reduce(max, body);
        self.origins.choices.extend(is_choice.then_some(result));
        orient(self, result)
    }

    fn int_extreme(&mut self, op: Binary, all: Vec<Pieces>, span: Span) -> Value {
        let (plain, rest): (Vec<_>, Vec<_>) = all.into_iter().partition(Pieces::is_plain);
        let mut always = None;
        for Pieces { value: (block, value), .. } in plain {
            self.append(block);
            always = Some(always.map_or(value, |so_far| self.arithmetic(op, so_far, value, span)));
        }
        let start =
            always.unwrap_or_else(|| self.int(if op == Binary::Max { i64::MIN } else { i64::MAX }));
        if rest.is_empty() {
            return start;
        }
        let zero = self.int(0);
        let one = self.int(1);
        let best = self.b.declare(op, start);
        let found = always.is_none().then(|| self.b.declare(Binary::Max, zero));
        for pieces in rest {
            let block = self.for_each(pieces, |this, value| {
                this.b.update(best, value);
                found.inspect(|&found| this.b.update(found, one));
            });
            self.append(block);
        }
        if let Some(found) = found {
            let found = self.b.read(found);
            let holds = self.b.compare(Comparison::Ne, found, zero);
            self.require(holds, span, Problem::NoCandidates, &[]);
        }
        self.b.read(best)
    }

    fn sum(&mut self, all: Vec<Pieces>, span: Span) -> Value {
        let ints = self.are_ints(&all);
        let zero = |this: &mut Self| if ints { this.int(0) } else { this.float(0.0) };
        let mut total = None;
        for mut pieces in all {
            if !ints {
                pieces.value = self.map_branch(pieces.value, Self::promote);
            }
            if pieces.nest.is_empty() {
                let value = self.single(pieces, zero);
                let add = |so_far| self.arithmetic(Binary::Add, so_far, value, span);
                total = Some(total.map_or(value, add));
                continue;
            }
            let start = total.unwrap_or_else(|| zero(self));
            let running = self.b.declare(Binary::Add, start);
            let block = self.for_each(pieces, |this, value| {
                if ints {
                    let so_far = this.b.read(running);
                    this.require_defined(Binary::Add, so_far, value, span);
                }
                this.b.update(running, value);
            });
            self.append(block);
            total = Some(self.b.read(running));
        }
        total.unwrap_or_else(|| zero(self))
    }
}
