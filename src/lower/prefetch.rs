//! Prefetching: a loop that streams through the tape asks for its lines ahead of time.
//!
//! With wide vectors a tape outgrows the caches, and each iteration takes several lines of it,
//! often backwards. The processor's own prefetcher then falls behind. An access streams if its
//! index moves with every loop around it, so that no element comes twice, and by a few lines at
//! most in the innermost. A wavefront's tile takes one line of each row, which no processor
//! foresees either. A prefetch is a hint, which cannot fault or change a result.

use super::affine::{IndexForms, symbol, terms};
use super::frame::LINE;
use crate::low::{Builder, Function, Place, Rewrite, Stmt, Stride, Value};

/// About what a kernel consumes while one line comes from memory.
const DISTANCE: i64 = 4096;
/// The most bytes from one iteration to the next.
const MAX_ADVANCE: i64 = 1024;
/// With narrower vectors the arithmetic takes longer than the memory.
const LEAST_WIDTH: usize = 8;

pub fn run(function: Function) -> Function {
    if function.width < LEAST_WIDTH {
        return function;
    }
    let affine = IndexForms::of(&function);
    let (b, body) = Builder::reopen(function);
    let mut pass = Prefetching { b, affine, loops: Vec::new() };
    pass.rewrite_all(body);
    pass.b.finish()
}

struct Prefetching {
    b: Builder,
    affine: IndexForms,
    /// The counter and the step of each loop around this place.
    loops: Vec<(Value, i64)>,
}

impl Rewrite for Prefetching {
    fn builder(&mut self) -> &mut Builder {
        &mut self.b
    }

    fn rewrite(&mut self, stmt: Stmt) {
        if let Some((access, value)) = stmt.access()
            && let ty = self.b.ty(value)
            && ty.is_vector
            && let Some(direction) = self.direction(&access.place)
        {
            for line in (0..self.b.width() * i64::from(ty.element.bytes())).step_by(LINE as usize) {
                self.b.push(Stmt::Prefetch(
                    access.place.clone(),
                    (direction * DISTANCE + line) as i32,
                ));
            }
        }
        if let Some((access, _)) = stmt.access().filter(|it| self.fills_a_tile(&it.0.place)) {
            self.b.push(Stmt::Prefetch(access.place.clone(), 3 * LINE as i32 / 2));
        }
        let outer = self.loops.len();
        if let Stmt::For(range) = &stmt {
            self.loops.push((range.counter, range.step));
        }
        self.keep(stmt);
        self.loops.truncate(outer);
    }
}

impl Prefetching {
    /// Whether a vector loop takes a piece of one row of a caller's array after another, each
    /// further back. The next tile will take what follows those.
    fn fills_a_tile(&self, place: &Place) -> bool {
        let Place::Element { index, is_dense: true, .. } = place else { return false };
        let [.., (rows, _), (_, 2..)] = self.loops[..] else { return false };
        let steps =
            Vec::from_iter(self.affine.all(index).iter().map(|at| at.coefficient(symbol(rows))));
        matches!(&steps[..], [others @ .., ..0] if others.iter().any(|&step| step != 0))
    }

    /// 1 if the place streams upwards, and −1 if downwards.
    fn direction(&self, place: &Place) -> Option<i64> {
        let Place::Element { buffer, index, .. } = place else { return None };
        let info = &self.b.function[*buffer];
        let index = self.affine.all(index);
        let values = || index.iter().flat_map(terms).map(|(value, _)| value);
        let moves_with =
            |counter| values().any(|value| self.affine.depth(value) == self.affine.depth(counter));
        let streams = info.space.is_laid_out()
            && info.rows.is_none()
            && values().all(|value| !self.b.ty(value).is_vector)
            && self.loops.iter().all(|&(counter, _)| moves_with(counter));
        let &(counter, step) = self.loops.last().filter(|_| streams)?;
        let mut advance = 0i64;
        for (sum, stride) in index.iter().zip(&info.strides) {
            match (sum.coefficient(symbol(counter)) as i64, *stride) {
                (0, _) => {}
                (factor, Stride::Known(bytes)) => {
                    advance = advance.checked_add(factor.checked_mul(bytes)?.checked_mul(step)?)?
                }
                (_, Stride::InSlot(_)) => return None,
            }
        }
        (advance != 0 && (-MAX_ADVANCE..=MAX_ADVANCE).contains(&advance)).then(|| advance.signum())
    }
}
