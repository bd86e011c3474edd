//! The K likeliest derivations, from one run of the program and K walks.
//!
//! Each candidate has a *key*, by which the best derivation through it compares with the others'. If
//! probabilities follow from values alone, the program runs with hard maxima and a candidate is its
//! own key. If not, or if a check would see the change, it runs with soft ones and carries the best log
//! probability beside each real.
//!
//! The first walk takes the largest key at every step. Every other one is the *child* of an earlier
//! walk: it repeats its parent up to some step, the *fork*, takes the next candidate in order there,
//! and the largest from then on. A walk has a child for each step from its own fork on, which falls
//! behind it by the difference of two keys. As in Lawler's method, this reaches every derivation once,
//! and never before a likelier one. Of the children that wait, only the best of each walk's is listed.

use ltlc_runtime::Signature;
use rustc_hash::FxHashMap;

use super::outline::Outline;
use super::pick::{Chooser, Gain, Pick, Register};
use super::{Walk, Walks, take_stage};
use crate::derive::paths::{Paths, soft};
use crate::derive::shadow::{self, Kind, Shadow};
use crate::derive::sweep::{Candidate, Candidates, is_finite, zero_unless_finite};
use crate::diag::Diagnostic;
use crate::ir::{
    Binary, Block, Builder, Comparison, Extent, Function, Max, Renamer, Stmt, Table, TableKind,
    Type, Unary, Value, Var, walk_mut,
};

/// A walk's score is its derivation's value, or NaN once there are no more.
pub fn best(
    paths: &Paths,
    signature: &mut Signature,
    function: &mut Function,
) -> Result<(), Diagnostic> {
    let stage = take_stage(signature, function);
    let (stage, keys) = with_keys(function, paths, stage)?;
    let outline = Outline::of(function, &stage, &paths.active);
    let walks = Walks::new(signature, function, &outline);
    let tables = Tables::new(function, &walks);

    let mut b = Builder::new(function);
    outline.write(&mut b, &stage);
    let [zero, infinity, nan] = [0.0, f64::INFINITY, f64::NAN].map(|x| b.real(x));
    let [first, none] = [0, -1].map(|n| b.int(n));
    let has_path = is_finite(&mut b, paths.value);
    let loss = b.select(has_path, zero, infinity);
    tables.list(&mut b, first, Child { loss, parent: first, fork: none });
    let last_loss = b.declare(Binary::Max, zero);
    let last_place = Register::new(&mut b, -1);
    walks.each(&mut b, |b, walk| {
        // Children come in order, so the next is the least that follows the last.
        let last = (b.read(last_loss), last_place.get(b));
        let goes_on = b.compare(Comparison::Lt, last.0, infinity);
        let doubled = b.with_int(Binary::Mul, walk.number, 2);
        let places = [1, 2].map(|n| b.with_int(Binary::Add, doubled, n));
        let listed = b.select(goes_on, places[0], first);
        let (loss, place) = least_after(b, listed, last, |b, at| b.load(tables.losses, &[at]));
        b.update(last_loss, loss);
        last_place.set(b, place);

        let exists = b.compare(Comparison::Lt, loss, infinity);
        let mut outcome = Ok(());
        b.when(exists, |b| {
            let [parent, fork] =
                [tables.parents, tables.forks].map(|table| b.load(table, &[place]));
            let child = Child { loss, parent, fork };
            let mut ranker = Ranker { keys: &keys, tables: &tables, walk, child, step: None };
            outcome = walk.run(b, paths, &outline, &mut ranker);
            tables.list_successors(b, walk, child, places);
        });
        let gains = b.read(walk.score);
        let value = b.binary(Binary::Add, paths.value, gains);
        outcome.map(|()| b.select(exists, value, nan))
    })?;
    function.stages = vec![b.finish()];
    Ok(())
}

/// The best log probability beside each real that follows from a choice, where keys need that.
struct Keys(Option<FxHashMap<Value, Value>>);

/// A candidate over its temperature, plus the best log probability below it.
fn soft_key(b: &mut Builder, max: Max, x: Value, below: Option<Value>) -> Value {
    let tau = b.temperature(max.temperature);
    let key = b.binary(Binary::Div, x, tau);
    below.map_or(key, |below| b.binary(Binary::Add, key, below))
}

fn with_keys(
    function: &mut Function,
    paths: &Paths,
    mut stage: Block,
) -> Result<(Block, Keys), Diagnostic> {
    let is_hard =
        paths.gibbs.is_some() && paths.require_same_checks(function, &stage, |_| Max::HARD).is_ok();
    if !is_hard {
        paths.require_same_checks(function, &stage, soft)?;
    }
    walk_mut(&mut stage, &mut |stmt| match stmt {
        Stmt::Reduce(reduce) if paths.choices.contains_key(&reduce.result) => {
            reduce.max = if is_hard { Max::HARD } else { soft(reduce.max) };
        }
        _ => {}
    });
    if is_hard {
        return Ok((stage, Keys(None)));
    }
    let mut shadows = [Shadow::new(Kind::Additive, "likeliest", &paths.chosen)];
    let mut b = Builder::new(function);
    shadow::write(&mut b, &mut shadows, stage, &mut |b, shadows, reduce| {
        b.push(Stmt::Reduce(reduce.clone()));
        if paths.choices.contains_key(&reduce.result) {
            let candidates = Candidates { reduce: &reduce, names: &Renamer::default() };
            let [top] = candidates.totals(b, [Binary::Max], |b, candidate| {
                [soft_key(b, reduce.max, candidate.value(), shadows[0].beside(candidate))]
            });
            let whole = soft_key(b, reduce.max, reduce.result, None);
            let best = b.binary(Binary::Sub, top, whole);
            shadows[0].values.insert(reduce.result, zero_unless_finite(b, best, best));
        }
    });
    let [shadow] = shadows;
    Ok((b.finish(), Keys(Some(shadow.values))))
}

/// A walk that may yet be made.
#[derive(Clone, Copy)]
struct Child {
    /// How far it falls behind the first walk, or ∞ if there is no such walk.
    loss: Value,
    parent: Value,
    /// −1 for the first walk.
    fork: Value,
}

struct Tables {
    /// The listed children: the first walk, then two for each walk that is made.
    losses: Table,
    parents: Table,
    forks: Table,
    /// Of each walk that is made: its loss and its number of steps.
    made_losses: Table,
    lengths: Table,
    /// Of each step: the position of the pick, that of the next candidate, and how far it is behind.
    picks: Table,
    seconds: Table,
    margins: Table,
}

impl Tables {
    fn new(function: &mut Function, walks: &Walks) -> Tables {
        let made = Extent::Size(walks.count);
        let listed = made.clone().apply(Binary::Mul, Extent::Const(2)).plus(1);
        let mut list = |name, ty, length: &Extent| {
            function.new_table(name, TableKind::Assigned, ty, vec![length.clone()])
        };
        Tables {
            losses: list("loss", Type::REAL, &listed),
            parents: list("parent", Type::Int, &listed),
            forks: list("fork", Type::Int, &listed),
            made_losses: list("made_loss", Type::REAL, &made),
            lengths: list("length", Type::Int, &made),
            picks: walks.step_table(function, "pick", Type::Int),
            seconds: walks.step_table(function, "second", Type::Int),
            margins: walks.step_table(function, "margin", Type::REAL),
        }
    }

    fn list(&self, b: &mut Builder, place: Value, child: Child) {
        b.store(self.losses, &[place], child.loss);
        b.store(self.parents, &[place], child.parent);
        b.store(self.forks, &[place], child.fork);
    }

    /// Lists the best child of a walk that is made, and its parent's next.
    fn list_successors(&self, b: &mut Builder, walk: Walk, own: Child, places: [Value; 2]) {
        let frames = b.read(walk.frames);
        let room = b.size(walk.all.steps);
        let length = b.binary(Binary::Min, frames, room);
        b.store(self.lengths, &[walk.number], length);
        b.store(self.made_losses, &[walk.number], own.loss);

        let [lowest, infinity] = [f64::NEG_INFINITY, f64::INFINITY].map(|x| b.real(x));
        let zero = b.int(0);
        let has_parent = b.compare(Comparison::Le, zero, own.fork);
        let margin = b.block(|b| b.load(self.margins, &[own.parent, own.fork]));
        let margin = b.merge(has_parent, margin, (Block::new(), infinity));
        for (place, (parent, after)) in
            places.into_iter().zip([(walk.number, lowest), (own.parent, margin)])
        {
            let length = b.load(self.lengths, &[parent]);
            let (margin, fork) = least_after(b, length, (after, own.fork), |b, step| {
                b.load(self.margins, &[parent, step])
            });
            let loss = b.load(self.made_losses, &[parent]);
            let loss = b.binary(Binary::Add, loss, margin);
            self.list(b, place, Child { loss, parent, fork });
        }
    }
}

/// The least pair of a real and a position that comes after a given one, as a sweep finds it.
struct Successor {
    after: (Value, Value),
    least: Var,
    position: Var,
}

impl Successor {
    fn new(b: &mut Builder, after: (Value, Value)) -> Successor {
        let infinity = b.real(f64::INFINITY);
        let none = b.int(-1);
        let least = b.declare(Binary::Min, infinity);
        Successor { after, least, position: b.declare(Binary::Max, none) }
    }

    /// Positions must rise.
    fn offer(&self, b: &mut Builder, x: Value, position: Value) {
        let is_later = b.compare(Comparison::Lt, self.after.1, position);
        let is_equal = b.compare(Comparison::Eq, self.after.0, x);
        let wins_tie = b.binary(Binary::And, is_equal, is_later);
        let is_greater = b.compare(Comparison::Lt, self.after.0, x);
        let follows = b.binary(Binary::Or, is_greater, wins_tie);
        let so_far = b.read(self.least);
        let is_less = b.compare(Comparison::Lt, x, so_far);
        let leads = b.binary(Binary::And, follows, is_less);
        b.when(leads, |b| {
            b.update(self.least, x);
            b.update(self.position, position);
        });
    }

    /// The real is ∞ if there is none.
    fn read(&self, b: &mut Builder) -> (Value, Value) {
        (b.read(self.least), b.read(self.position))
    }
}

/// The [`Successor`] among the positions from 0 to before `end`.
fn least_after(
    b: &mut Builder,
    end: Value,
    after: (Value, Value),
    real_at: impl FnOnce(&mut Builder, Value) -> Value,
) -> (Value, Value) {
    let successor = Successor::new(b, after);
    let zero = b.int(0);
    let range = b.range(zero, end);
    b.for_each(range, |b, position| {
        let x = real_at(b, position);
        successor.offer(b, x, position);
    });
    successor.read(b)
}

struct Ranker<'a> {
    keys: &'a Keys,
    tables: &'a Tables,
    walk: Walk<'a>,
    child: Child,
    step: Option<Step>,
}

#[derive(Clone, Copy)]
struct Step {
    /// The position of the candidate to take, or −1 for the one of the largest key.
    wanted: Value,
    can_fork: Value,
    /// What goes into [`Tables`].
    pick: Var,
    second: Var,
    margin: Var,
}

impl Ranker<'_> {
    fn key(&self, b: &mut Builder, max: Max, candidate: Candidate) -> Value {
        if self.keys.0.is_none() {
            return candidate.value();
        }
        let below = self.beside(candidate.original).map(|below| candidate.names.get(below));
        soft_key(b, max, candidate.value(), below)
    }

    fn step(&self) -> Step {
        self.step.expect("a step has begun")
    }
}

impl Chooser for Ranker<'_> {
    fn beside(&self, candidate: Value) -> Option<Value> {
        self.keys.0.as_ref()?.get(&candidate).copied()
    }

    fn begin_step(&mut self, b: &mut Builder, step: Value) {
        let Child { parent, fork, .. } = self.child;
        let none = b.int(-1);
        let can_fork = b.compare(Comparison::Le, fork, step);
        let repeated = b.block(|b| {
            let [pick, second] =
                [self.tables.picks, self.tables.seconds].map(|it| b.load(it, &[parent, step]));
            b.select(can_fork, second, pick)
        });
        let repeats = b.compare(Comparison::Le, step, fork);
        let wanted = b.merge(repeats, repeated, (Block::new(), none));
        let [pick, second] = [(); 2].map(|()| b.declare(Binary::Max, none));
        let infinity = b.real(f64::INFINITY);
        let margin = b.declare(Binary::Min, infinity);
        self.step = Some(Step { wanted, can_fork, pick, second, margin });
    }

    fn end_step(&mut self, b: &mut Builder, step: Value) {
        let Step { pick, second, margin, .. } = self.step();
        let Tables { picks, seconds, margins, .. } = *self.tables;
        for (table, var) in [(picks, pick), (seconds, second), (margins, margin)] {
            let value = b.read(var);
            b.store(table, &[self.walk.number, step], value);
        }
    }

    fn choose(
        &mut self,
        b: &mut Builder,
        candidates: Candidates,
        sign: Value,
        pick: &Pick,
    ) -> Gain {
        let step = self.step();
        let max = candidates.reduce.max;
        let zero = b.int(0);
        let is_free = b.compare(Comparison::Lt, step.wanted, zero);
        let lowest = b.real(f64::NEG_INFINITY);
        let [top, picked] = [(); 2].map(|()| b.declare(Binary::Max, lowest));
        let positions = Register::new(b, 0);
        candidates.sweep(b, |b, candidate| {
            let key = self.key(b, max, candidate);
            let position = positions.count(b);
            let so_far = b.read(top);
            let leads = b.compare(Comparison::Lt, so_far, key);
            let leads = b.binary(Binary::And, is_free, leads);
            let is_wanted = b.compare(Comparison::Eq, position, step.wanted);
            let is_taken = b.binary(Binary::Or, leads, is_wanted);
            b.when(is_taken, |b| {
                pick.set(b, candidate);
                b.update(picked, key);
                b.update(step.pick, position);
            });
            b.update(top, key);
        });
        b.when(step.can_fork, |b| {
            // Keys are negated, so that the next in order is the least that follows.
            let picked = b.read(picked);
            let after = (b.unary(Unary::Neg, picked), b.read(step.pick));
            let successor = Successor::new(b, after);
            let positions = Register::new(b, 0);
            candidates.sweep(b, |b, candidate| {
                let key = self.key(b, max, candidate);
                let negated = b.unary(Unary::Neg, key);
                let position = positions.count(b);
                successor.offer(b, negated, position);
            });
            let (negated, position) = successor.read(b);
            let margin = b.binary(Binary::Add, picked, negated);
            b.update(step.margin, margin);
            b.update(step.second, position);
        });
        let origin = match self.keys.0 {
            None => b.read(top),
            Some(_) => {
                let offer = |b: &mut Builder, it: Candidate| b.push(Stmt::Offer(it.value()));
                let (body, ()) = b.block(|b| candidates.sweep(b, offer));
                b.reduce(max, body)
            }
        };
        Gain { rate: sign, origin, cost: b.real(0.0) }
    }
}
