//! From a shape to an automaton, by progression.
//!
//! A state says what the frames still to come must do. That is a Boolean function of *promises*,
//! such as "b holds within the next 7 frames", held as a decision diagram so that equal functions are
//! one state. To read a frame, each promise is replaced by what it says of that frame and the rest:
//!
//! ```text
//! b within 7 frames   →   b now | b within 6 frames
//! p U q next          →   q now | (p now & p U q next)
//! ```
//!
//! A past operator also remembers its operand's earlier values. Where that operand looks ahead, they
//! are functions of promises too, and progress in the same way. Both steps are equivalences, so a
//! trace satisfies the rule exactly if its last state holds with no promise kept.

use indexmap::IndexSet;
use rustc_hash::{FxBuildHasher, FxHashMap};

use super::alphabet::{Alphabet, Decision, Partition};
use super::budget::{Budget, Stop};
use super::dfa::Automaton;
use super::diagram::{Branch, Diagram, Diagrams, Test};
use super::shape::{Literal, Shape, Term, UNBOUNDED};
use crate::logic::Tense;

/// A window up to this wide that starts later is a promise for each frame, so that windows which
/// overlap are their union. A wider one is a single promise.
const MAX_SPELT_WIDTH: u32 = 128;

/// A variable of the diagrams: a number of frames.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Hash)]
enum Count {
    /// Those that are still to come.
    Remaining,
    /// From the frame `delay` after the next one, those that pass before the literal holds.
    Wait { delay: u32, literal: Literal },
}

/// The operand of a past operator held `age` frames before the last that was read, if `value` does.
#[derive(Clone, Copy, PartialEq, Eq, Hash)]
struct Memory {
    term: u32,
    age: u32,
    value: Diagram,
}

#[derive(Clone, PartialEq, Eq, Hash)]
struct State {
    obligation: Diagram,
    /// By term, and then by age.
    memories: Vec<Memory>,
}

/// The automaton, not yet minimal, over this many `classes` or else over sets of atoms.
pub fn explore(shape: &Shape, classes: Option<usize>, budget: Budget) -> Result<Automaton, Stop> {
    let (alphabet, letters) = match classes {
        Some(classes) => (Alphabet::Classes((0..classes as u32).collect()), classes),
        None => partition(shape, budget)?,
    };
    let mut diagrams = Diagrams::new(budget.steps());
    diagrams.spend(letters * shape.terms.len());
    if diagrams.is_spent() {
        return Err(Stop::TooLarge);
    }
    let remembers = shape.containing(|term| term.tense() == Some(Tense::Past));
    let (varying, fixed): (Vec<_>, Vec<_>) =
        (0..shape.terms.len()).partition(|&term| remembers[term]);
    let mut frames = Vec::new();
    for atoms in alphabet.examples(letters) {
        let values = vec![Diagram::FALSE; shape.terms.len()];
        let mut frame = Frame { shape, atoms, values, progressed: FxHashMap::default() };
        frame.evaluate(&mut diagrams, &fixed, &[]);
        frames.push(frame);
    }

    let obligation = diagrams.test(Count::Wait { delay: 0, literal: shape.root }, 0);
    let mut states =
        IndexSet::<_, FxBuildHasher>::from_iter([State { obligation, memories: Vec::new() }]);
    let mut next = Vec::new();
    let mut faults = Vec::new();
    while let Some(state) = states.get_index(faults.len()).cloned() {
        budget.check(faults.len(), states.len(), letters)?;
        for frame in &mut frames {
            if !varying.is_empty() {
                frame.progressed = FxHashMap::default();
                diagrams.spend(varying.len() / 4 + state.memories.len());
            }
            let mut memories = frame.evaluate(&mut diagrams, &varying, &state.memories);
            let obligation = frame.progress(&mut diagrams, state.obligation);
            if diagrams.is_spent() {
                return Err(Stop::TooLarge);
            }
            if diagrams.branch(obligation).is_none() {
                memories.clear();
            }
            next.push(states.insert_full(State { obligation, memories }).0 as u32);
        }
        let accepts = diagrams.holds(state.obligation, |test| test.variable == Count::Remaining);
        faults.push(u32::from(!accepts));
    }
    Ok(Automaton { alphabet, letters, next, faults })
}

/// Sets of atoms are one letter where each largest part of the rule with no temporal operator has
/// the same truth on them. So a disjunction of many atoms makes two letters.
fn partition(shape: &Shape, budget: Budget) -> Result<(Alphabet, usize), Stop> {
    let is_temporal = shape.containing(|term| term.tense().is_some());
    let mut diagrams = Diagrams::new(budget.steps());
    let mut values = Vec::new();
    let mut largest = vec![shape.root];
    for (&term, &is_temporal) in shape.terms.iter().zip(&is_temporal) {
        values.push(match term {
            Term::Atom(atom) => diagrams.test(atom, 0),
            Term::And(p, q) if !is_temporal => {
                let [p, q] = [p, q].map(|literal| signed(&mut diagrams, &values, literal));
                diagrams.and(p, q)
            }
            _ => {
                largest.extend(term.operands());
                Diagram::TRUE
            }
        });
    }
    if diagrams.is_spent() {
        return Err(Stop::TooLarge);
    }
    let parts =
        IndexSet::<_, FxBuildHasher>::from_iter(largest.iter().map(|it| values[it.term as usize]));
    let mut letters = 0;
    let expand = |parts: &Vec<Diagram>| match diagrams.first_test(parts) {
        Some(test) => {
            let side =
                |holds| parts.iter().map(|&part| diagrams.given(part, test, holds)).collect();
            Decision::Test(test.variable, [false, true].map(side))
        }
        None => {
            letters += 1;
            Decision::Letter(letters - 1)
        }
    };
    let most = budget.states.min(budget.steps() / parts.len());
    let partition = Partition::unfold(parts.into_iter().collect(), most, expand)?;
    Ok((Alphabet::Sets(partition), letters as usize))
}

fn signed<V: Copy + Ord + std::hash::Hash>(
    diagrams: &mut Diagrams<V>,
    values: &[Diagram],
    literal: Literal,
) -> Diagram {
    let value = values[literal.term as usize];
    if literal.negated { diagrams.not(value) } else { value }
}

/// The reading of one letter.
struct Frame<'a> {
    shape: &'a Shape,
    /// Those that hold, rising.
    atoms: Vec<u32>,
    /// The truth of each term at this frame, as a function of promises about later ones.
    values: Vec<Diagram>,
    progressed: FxHashMap<Diagram, Diagram>,
}

impl Frame<'_> {
    /// Works out these terms, and returns what the past operators among them remember afterwards.
    fn evaluate(
        &mut self,
        d: &mut Diagrams<Count>,
        terms: &[usize],
        mut past: &[Memory],
    ) -> Vec<Memory> {
        let mut kept = Vec::new();
        for &index in terms {
            let term = index as u32;
            let own;
            (own, past) = past.split_at(past.partition_point(|memory| memory.term == term));
            self.values[index] = match self.shape.terms[index] {
                Term::True => Diagram::TRUE,
                Term::Atom(atom) => Diagram::constant(self.atoms.binary_search(&atom).is_ok()),
                Term::And(p, q) => {
                    let [p, q] = [p, q].map(|literal| signed(d, &self.values, literal));
                    d.and(p, q)
                }
                Term::Until(tense, p, q) => {
                    let neighbour = match (tense, own) {
                        (Tense::Future, _) => self.ahead(d, Literal { term, negated: false }, 1, 1),
                        (Tense::Past, []) => Diagram::FALSE,
                        (Tense::Past, [before, ..]) => self.progress(d, before.value),
                    };
                    let [p, q] = [p, q].map(|literal| signed(d, &self.values, literal));
                    let goes_on = d.and(p, neighbour);
                    let value = d.or(q, goes_on);
                    if tense == Tense::Past && value != Diagram::FALSE {
                        kept.push(Memory { term, age: 0, value });
                    }
                    value
                }
                Term::Somewhere { tense: Tense::Future, operand, first, last } => {
                    self.ahead(d, operand, first, last)
                }
                Term::Somewhere { tense: Tense::Past, operand, first, last } => {
                    let mut seen =
                        vec![Memory { term, age: 0, value: signed(d, &self.values, operand) }];
                    for &Memory { age, value, .. } in own {
                        seen.push(Memory { term, age: age + 1, value: self.progress(d, value) });
                    }
                    behind(d, seen, first, last, &mut kept)
                }
            };
        }
        kept
    }

    /// Whether the literal holds from `first` to `last` frames after this one.
    fn ahead(&self, d: &mut Diagrams<Count>, literal: Literal, first: u32, last: u32) -> Diagram {
        let width = if last == UNBOUNDED { UNBOUNDED } else { last - first };
        let wait = |offset: u32| Count::Wait { delay: offset - 1, literal };
        match first {
            0 if last == 0 || literal == Literal::TRUE => signed(d, &self.values, literal),
            0 => {
                let now = signed(d, &self.values, literal);
                let later = self.ahead(d, literal, 1, last);
                d.or(now, later)
            }
            _ if literal == Literal::TRUE => {
                let ends_sooner = d.test(Count::Remaining, first - 1);
                d.not(ends_sooner)
            }
            2.. if width <= MAX_SPELT_WIDTH => {
                (first..=last).rfold(Diagram::FALSE, |later, offset| {
                    let there = d.test(wait(offset), 0);
                    d.or(there, later)
                })
            }
            _ => d.test(wait(first), width),
        }
    }

    /// What a function of promises made before this frame leaves for the frames after it.
    fn progress(&mut self, d: &mut Diagrams<Count>, before: Diagram) -> Diagram {
        let Some(Branch { test, yes, no }) = d.branch(before) else { return before };
        if let Some(&after) = self.progressed.get(&before) {
            return after;
        }
        d.spend(1);
        let Test { variable, bound } = test;
        let passes = match variable {
            Count::Remaining if bound == 0 => Diagram::FALSE,
            Count::Remaining => d.test(variable, bound - 1),
            Count::Wait { delay: 0, literal } => self.ahead(d, literal, 0, bound),
            Count::Wait { delay, literal } => {
                d.test(Count::Wait { delay: delay - 1, literal }, bound)
            }
        };
        let mut side = |side, is_ruled_out| match is_ruled_out {
            true => Diagram::FALSE,
            false => stacker::maybe_grow(64 << 10, 1 << 20, || self.progress(d, side)),
        };
        let yes = side(yes, passes == Diagram::FALSE);
        let no = side(no, passes == Diagram::TRUE);
        let after = d.choose(passes, yes, no);
        self.progressed.insert(before, after);
        after
    }
}

/// Whether any of the values `seen`, youngest first, is from `first` to `last` frames old. Those
/// that a later frame may need go to `kept`.
fn behind(
    d: &mut Diagrams<Count>,
    mut seen: Vec<Memory>,
    first: u32,
    last: u32,
    kept: &mut Vec<Memory>,
) -> Diagram {
    seen.retain(|memory| memory.value != Diagram::FALSE);
    // A window that holds a frame between two near ones holds one of those too.
    if let [young, middle, old, ..] = seen[..]
        && [young.value, old.value] == [middle.value; 2]
        && old.age - young.age - 1 <= last - first
    {
        seen.remove(1);
    }
    let (waiting, ripe) = seen.split_at(seen.partition_point(|memory| memory.age < first));
    let mut holds = Diagram::FALSE;
    let mut counted = Vec::new();
    // A ripe value matters only where no younger one holds, since that stays in the window longer.
    for &memory in ripe {
        let with_it = d.or(holds, memory.value);
        if with_it != holds && memory.age < last {
            counted.push(Memory { value: with_it, ..memory });
        }
        holds = with_it;
    }
    if last != UNBOUNDED {
        kept.extend(waiting.iter().chain(&counted));
        return holds;
    }
    // Nothing leaves a window with no end. So all that is ripe is one value, and after a certain
    // one the younger ones add nothing.
    let oldest = counted.pop().map(|memory| Memory { age: first, ..memory });
    let all = Vec::from_iter(waiting.iter().copied().chain(oldest));
    let certain = all.iter().rposition(|memory| memory.value == Diagram::TRUE);
    kept.extend(&all[certain.unwrap_or(0)..]);
    holds
}
