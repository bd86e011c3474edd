//! Places the barriers.
//!
//! The threads of a team drift apart, so one may read a cell before another has written it, or
//! write one that another has yet to read. The pass walks each team's code with the tables that
//! have been touched since its last barrier, and puts a new one before a statement that conflicts
//! with them. A loop also ends in one if its end conflicts with its start.
//!
//! A shared loop is one step of its team, whose iterations the schedule has found not to conflict.
//! Every write lies in such a loop, and a barrier goes only where the whole team passes.

use std::{mem, slice};

use rustc_hash::FxHashMap;

use super::THREADS;
use crate::low::{Block, Callee, Collective, For, Function, Place, Stmt, Value, walk};

pub fn place(mut function: Function) -> Function {
    let mut body = mem::take(&mut function.body);
    let team = function.parameters[THREADS];
    Placer { function: &function, team }.block(&mut body, &mut Touched::default());
    Function { body, ..function }
}

/// Two touches of one kind do not conflict, unless they are writes.
#[derive(Clone, Copy, PartialEq)]
enum Touch {
    Read,
    AtomicAdd,
    Write,
}

/// By the slot that holds a table's address.
#[derive(Clone, Default)]
struct Touched(FxHashMap<i32, Touch>);

impl Touched {
    fn add(&mut self, table: i32, touch: Touch) {
        let known = self.0.entry(table).or_insert(touch);
        if *known != touch {
            *known = Touch::Write;
        }
    }

    fn merge(&mut self, other: Touched) {
        other.0.into_iter().for_each(|(table, touch)| self.add(table, touch));
    }

    fn conflicts_with(&self, later: &Touched) -> bool {
        later.0.iter().any(|(table, &touch)| {
            self.0.get(table).is_some_and(|&earlier| earlier != touch || touch == Touch::Write)
        })
    }
}

#[derive(Clone, Copy)]
struct Placer<'f> {
    function: &'f Function,
    team: Value,
}

impl Placer<'_> {
    fn block(self, block: &mut Block, pending: &mut Touched) {
        for mut stmt in mem::take(block) {
            match &mut stmt {
                Stmt::If(branch) if shares(&branch.then) || shares(&branch.otherwise) => {
                    let mut otherwise = pending.clone();
                    self.block(&mut branch.then, pending);
                    self.block(&mut branch.otherwise, &mut otherwise);
                    pending.merge(otherwise);
                }
                Stmt::For(For { body, .. }) | Stmt::Repeat { body, .. } if shares(body) => {
                    self.body(body, pending)
                }
                _ => {
                    if let Stmt::Share(share) = &mut stmt
                        && shares(&share.body)
                    {
                        let subteam = Placer { team: share.subteam, ..self };
                        subteam.body(&mut share.body, &mut Touched::default());
                    }
                    let touched = self.touched(slice::from_ref(&stmt));
                    self.order(block, pending, &touched);
                    pending.merge(touched);
                }
            }
            block.push(stmt);
        }
    }

    /// That of a loop, which may follow itself.
    fn body(self, body: &mut Block, pending: &mut Touched) {
        self.block(body, pending);
        let is_barrier = |stmt: &Stmt| {
            matches!(stmt, Stmt::Call { callee: Callee::Team(Collective::Barrier), .. })
        };
        let start = self.touched(body.split(is_barrier).next().unwrap_or_default());
        self.order(body, pending, &start);
    }

    /// Ends the block in a barrier if what comes next needs one.
    fn order(self, block: &mut Block, pending: &mut Touched, next: &Touched) {
        if pending.conflicts_with(next) {
            let callee = Callee::Team(Collective::Barrier);
            block.push(Stmt::Call { callee, arguments: vec![self.team], results: vec![] });
            *pending = Touched::default();
        }
    }

    fn touched(self, block: &[Stmt]) -> Touched {
        let mut touched = Touched::default();
        walk(block, &mut |stmt| {
            if let Some((access, _)) = stmt.access()
                && let Place::Element { buffer, .. } = access.place
            {
                let touch = match stmt {
                    Stmt::Load(..) => Touch::Read,
                    Stmt::Add(..) => Touch::AtomicAdd,
                    _ => Touch::Write,
                };
                touched.add(self.function[buffer].base_slot, touch);
            }
        });
        touched
    }
}

fn shares(block: &[Stmt]) -> bool {
    block.iter().any(|it| matches!(it, Stmt::Share(_)) || it.blocks().iter().any(|it| shares(it)))
}
