//! The entropy of a linear path program, at the cost of its gradient.
//!
//! If a derivation's value is the product of the inputs with its indicator, then the mean value is
//! the product of the inputs with the gradient. If its log probability is its value less the
//! program's, over τ, then the entropy is the program's value less that mean, over τ. The program
//! as it was written keeps its pairs and its matrix products, which `entropy` cannot. So a call that
//! wants no derivative runs its backward pass with this in place of each addition to a gradient:
//!
//! ```text
//! x_adjoint[i] += g    =>    mean += g * x[i]
//! ```
//!
//! The two terms may be far larger than their difference. So this runs in the wide formats, behind a
//! guard that leaves an item to `entropy` where even those would not do.

use ltlc_runtime::{Port, Signature};

use super::entropy::defined_by;
use super::paths::{Gibbs, Paths};
use super::sweep::is_finite;
use crate::ad;
use crate::ir::{
    Binary, Block, Builder, Comparison, Float, Function, Op, Renamer, Role, Stmt, Table, TableKind,
    Type, Unary, Value, Var,
};
use crate::opt::DCE;

/// The roundings of a gradient's entry, besides one for each unit of each size.
const FIXED_STEPS: f64 = 30.0;

#[derive(Clone, Debug)]
pub struct Shortcut {
    /// As it was written, with one more output that nothing stores yet.
    pub function: Function,
    entropy: Table,
    gibbs: Gibbs,
}

impl Shortcut {
    pub fn of(paths: &Paths, signature: &Signature, function: &Function) -> Option<Shortcut> {
        let gibbs = paths.gibbs.filter(|_| paths.is_linear && signature.outputs.len() == 1)?;
        let mut function = function.clone();
        let entropy = function.new_output(&mut signature.clone(), Port::new("entropy", Vec::new()));
        Some(Shortcut { function, entropy, gibbs })
    }

    /// Takes the place of differentiation, for the function with its formats. It leaves one stage.
    pub fn finish(&self, function: &mut Function) {
        ad::gradient(function);
        let stage = Block::from_iter(std::mem::take(&mut function.stages).into_iter().flatten());
        let mut b = Builder::new(function);
        let zero = b.real(0.0);
        let [mean, size] = [(); 2].map(|()| b.declare(Binary::Add, zero));
        let mut contraction =
            Contraction { mean, size, value: zero, unrounded: Renamer::default() };
        contraction.block(&mut b, stage);

        let value = b.convert(Type::REAL, contraction.value);
        let mean = b.read(mean);
        let [high, low] = if self.gibbs.is_negated { [mean, value] } else { [value, mean] };
        let tau = b.temperature(self.gibbs.temperature);
        let difference = b.binary(Binary::Sub, high, low);
        let entropy = b.binary(Binary::Div, difference, tau);
        let entropy = b.binary(Binary::Max, zero, entropy);
        let size = b.read(size);
        let size = b.binary(Binary::Div, size, tau);
        self.guard(&mut b, value, size, entropy);

        let entropy = defined_by(&mut b, value, entropy);
        let entropy = b.convert(b.function[self.entropy].ty, entropy);
        b.store(self.entropy, &[], entropy);
        function.stages = vec![b.finish()];
        DCE.apply(function);
    }

    /// `size` is that of the mean's terms, in units of τ.
    fn guard(&self, b: &mut Builder, value: Value, size: Value, entropy: Value) {
        let mut steps = b.real(FIXED_STEPS);
        for index in 0..b.function.sizes.len() {
            let length = b.size(index);
            let length = b.convert(Type::REAL, length);
            steps = b.binary(Binary::Add, steps, length);
        }
        let is_single = b.function.adjoint_facts.float == Float::F32;
        let rounding = if is_single { f64::from(f32::EPSILON) } else { f64::EPSILON };
        let allowed = if b.function[self.entropy].ty == Type::REAL { 1e-9 } else { 1e-5 };
        let error = b.binary(Binary::Mul, size, steps);
        let error = b.with_real(Binary::Mul, error, rounding / allowed);
        let scale = b.with_real(Binary::Max, entropy, 1.0);
        let is_small = b.compare(Comparison::Le, error, scale);
        let has_path = is_finite(b, value);
        let has_none = b.unary(Unary::Not, has_path);
        let holds = b.binary(Binary::Or, is_small, has_none);
        b.push(Stmt::Guard(holds));
    }
}

/// Multiplies the gradient by the inputs as it is made.
struct Contraction {
    mean: Var,
    /// The sum of the sizes of its terms.
    size: Var,
    /// The program's, before it is rounded for the caller.
    value: Value,
    /// From each conversion to its operand, which for a term of a gradient has more digits.
    unrounded: Renamer,
}

fn role(function: &Function, table: Table) -> Option<(Role, usize)> {
    match function[table].kind {
        TableKind::Port { role, index, .. } => Some((role, index)),
        _ => None,
    }
}

impl Contraction {
    fn block(&mut self, b: &mut Builder, block: Block) {
        for mut stmt in block {
            b.rewrite_blocks(&mut stmt, |b, inner| self.block(b, inner));
            match (stmt.table().and_then(|table| role(b.function, table)), &stmt) {
                (Some((Role::Cotangent, _)), &Stmt::Let(weight, _)) => {
                    let one = b.real_as(b.ty(weight), 1.0);
                    b.push(Stmt::Let(weight, Op::Convert(one)));
                }
                (Some((Role::Gradient, input)), Stmt::Accumulate { index, value, .. }) => {
                    self.add(b, input, index, self.unrounded.get(*value))
                }
                (_, &Stmt::Let(value, Op::Unary(Unary::Output, _))) => {
                    self.value = value;
                    b.push(stmt);
                }
                (_, &Stmt::Let(rounded, Op::Convert(value))) => {
                    self.unrounded.bind(rounded, value);
                    b.push(stmt);
                }
                _ => b.push(stmt),
            }
        }
    }

    fn add(&self, b: &mut Builder, input: usize, index: &[Value], slope: Value) {
        let mut tables = b.function.all_tables();
        let table = tables.find(|&table| role(b.function, table) == Some((Role::Input, input)));
        let x = b.load(table.expect("a gradient has an input"), index);
        let [slope, x] = [slope, x].map(|it| b.convert(Type::REAL, it));
        let term = b.binary(Binary::Scale, slope, x);
        let size = b.unary(Unary::Abs, term);
        b.update(self.mean, term);
        b.update(self.size, size);
    }
}
