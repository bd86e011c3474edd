//! Random expressions in every number format, on the numbers that identities get wrong.

use fastrand::Rng;
use ltlc_runtime::{Axis, KernelKind, Port, Signature};

use crate::interp::Derivatives;
use crate::interp::samples::{ROUNDING, Sample, agree, kernel};
use crate::ir::{
    Binary, Builder, Comparison, Domain, Extent, Float, Function, Max, Op, Role, Smoothing,
    TableKind, Temperature, Type, Unary, Value, verify,
};
use crate::opt::SIMPLIFY;

const REALS: [f64; 10] =
    [0.0, -0.0, 1.0, -1.0, 2.0, -0.5, 4.0, f64::INFINITY, f64::NEG_INFINITY, f64::NAN];
const INTS: [i64; 7] = [0, 1, -1, 2, -3, i64::MAX, i64::MIN];
const EXP: Type =
    Type::Exp(Domain { float: Float::F32, temperature: Temperature::Call, negated: false });
const INPUTS: i64 = 3;
const OUTPUTS: i64 = 8;

struct Expressions<'f> {
    b: Builder<'f>,
    rng: Rng,
    /// What a later expression may share.
    made: Vec<Value>,
}

impl Expressions<'_> {
    fn pick<T: Copy>(&mut self, choices: &[T]) -> T {
        choices[self.rng.usize(..choices.len())]
    }

    fn any(&mut self, ty: Type, depth: u32) -> Value {
        let value = match self.rng.u32(..8) {
            _ if depth == 0 => return self.leaf(ty),
            0 => return self.leaf(ty),
            1 => {
                let [holds, a, b] = [Type::Bool, ty, ty].map(|ty| self.any(ty, depth - 1));
                self.b.select(holds, a, b)
            }
            _ if ty == Type::Bool => self.condition(depth - 1),
            _ if ty == Type::Int => {
                use Binary::{Add, FloorDiv, Max, Min, Mod, Mul, Sub};
                self.binary(&[Add, Add, Sub, Sub, Mul, FloorDiv, Mod, Min, Max], ty, depth - 1)
            }
            _ => self.real(ty, depth - 1),
        };
        // A zero that came through `Scale` or the exp domain has no sign, so no divisor may share it.
        self.made.extend((!ty.is_real()).then_some(value));
        value
    }

    fn leaf(&mut self, ty: Type) -> Value {
        let shared: Vec<_> =
            self.made.iter().copied().filter(|&value| self.b.ty(value) == ty).collect();
        let n = self.pick(&INTS);
        let x = self.pick(&REALS);
        let truth = self.rng.bool();
        match ty {
            _ if !shared.is_empty() && self.rng.u32(..3) > 0 => self.pick(&shared),
            Type::Int => self.b.int(n),
            Type::Bool => self.b.bool(truth),
            _ => self.b.real_as(ty, x),
        }
    }

    fn binary(&mut self, ops: &[Binary], ty: Type, depth: u32) -> Value {
        let op = self.pick(ops);
        let a = self.any(ty, depth);
        let b = self.any(ty, depth);
        self.b.binary(op, a, b)
    }

    fn condition(&mut self, depth: u32) -> Value {
        use Comparison::{Eq, Le, Lt, Ne};
        let ty = self.pick(&[Type::Int, Type::REAL, Type::Bool, Type::Bool]);
        let a = self.any(ty, depth);
        let b = self.any(ty, depth);
        let comparison = self.pick(&[Eq, Ne, Lt, Le]);
        let arithmetic =
            self.pick(&[Binary::Add, Binary::Sub, Binary::Mul, Binary::FloorDiv, Binary::Mod]);
        match (ty, self.rng.u32(..3)) {
            (Type::Bool, 0) => self.b.unary(Unary::Not, a),
            (Type::Bool, 1) => self.b.binary(Binary::And, a, b),
            (Type::Bool, _) => self.b.binary(Binary::Or, a, b),
            (Type::Int, 0) => self.b.op(Type::Bool, Op::Fits(arithmetic, a, b)),
            _ => self.b.compare(comparison, a, b),
        }
    }

    fn real(&mut self, ty: Type, depth: u32) -> Value {
        use Binary::{Add, Div, Max as Larger, Min, Mul, Scale, Sub};
        let other = self.pick(&[Type::REAL, Type::Real(Float::F32), EXP, EXP.negated()]);
        match self.rng.u32(..10) {
            0..3 => {
                let a = self.any(ty.negated(), depth);
                self.b.unary(Unary::Neg, a)
            }
            3 | 4 => {
                let a = self.any(other, depth);
                self.b.convert(ty, a)
            }
            _ if matches!(ty, Type::Exp(_)) => self.binary(&[Add], ty, depth),
            5 => {
                let a = self.any(ty, depth);
                let divisor = self.divisor(ty, 2);
                self.b.binary(Div, a, divisor)
            }
            6 if ty == Type::REAL => {
                let max = Max::of_call(self.pick(&[Smoothing::Hard, Smoothing::Sparse]));
                let candidates: Vec<_> =
                    (0..self.rng.u32(..3)).map(|_| self.any(ty, depth)).collect();
                self.b.max(max, &candidates)
            }
            6 => {
                let [a, b, c] = [ty; 3].map(|ty| self.any(ty, depth));
                self.b.op(ty, Op::MulAdd(a, b, c))
            }
            _ => self.binary(&[Add, Add, Sub, Sub, Mul, Scale, Scale, Min, Larger], ty, depth),
        }
    }

    /// Plain arithmetic, in which the sign of a zero counts. It is whole or a half, so that a
    /// constant quotient is seldom rounded.
    fn divisor(&mut self, ty: Type, depth: u32) -> Value {
        if depth == 0 {
            return self.leaf(ty);
        }
        let a = self.divisor(ty, depth - 1);
        let b = self.divisor(ty, depth - 1);
        match self.pick(&[None, Some(Binary::Add), Some(Binary::Sub), Some(Binary::Mul)]) {
            Some(op) => self.b.binary(op, a, b),
            None => self.b.unary(Unary::Neg, a),
        }
    }
}

fn random_function(seed: u64) -> Function {
    let mut function = Function::default();
    let mut port = |role, index, ty, length| {
        let kind = TableKind::Port { role, index, shared: false };
        function.new_table("port", kind, ty, vec![Extent::Const(length)])
    };
    let inputs =
        [port(Role::Input, 0, Type::REAL, INPUTS), port(Role::Input, 1, Type::Int, INPUTS)];
    let output = port(Role::Output, 0, Type::REAL, OUTPUTS);
    let mut all =
        Expressions { b: Builder::new(&mut function), rng: Rng::with_seed(seed), made: vec![] };
    for at in 0..INPUTS {
        let at = all.b.int(at);
        let [x, n] = inputs.map(|input| all.b.load(input, &[at]));
        let formats = [Type::Real(Float::F32), EXP, EXP.negated()].map(|ty| all.b.convert(ty, x));
        all.made.extend([x, n].into_iter().chain(formats));
    }
    for at in 0..OUTPUTS {
        let ty = if at == 0 { Type::Int } else { Type::REAL };
        let at = all.b.int(at);
        let value = all.any(ty, 4);
        let value = if ty == Type::Int { all.b.with_int(Binary::Mod, value, 1009) } else { value };
        let value = all.b.convert(Type::REAL, value);
        all.b.store(output, &[at], value);
    }
    function.stages = vec![all.b.finish()];
    function
}

#[test]
fn simplifying_keeps_infinities_nan_and_wrapping() {
    let mut signature = Signature::new("random", KernelKind::Dp);
    signature.inputs = ["x", "n"].map(|name| Port::new(name, vec![Axis::new(None, INPUTS)])).into();
    signature.inputs[1].int = true;
    signature.outputs = vec![Port::new("y", vec![Axis::new(None, OUTPUTS)])];
    for seed in 0..400 {
        let before = random_function(seed);
        assert_eq!(verify(&before), Ok(()));
        let mut after = before.clone();
        SIMPLIFY.iter().for_each(|pass| pass.apply(&mut after));
        let kernels = [&before, &after].map(|function| {
            let unused = || Box::new(|_: &mut Function| {});
            kernel(&signature, function, Derivatives { gradient: unused(), second_order: unused() })
        });
        let mut rng = Rng::with_seed(seed);
        for _ in 0..12 {
            let mut sample = Sample::new(&signature, &mut rng, |rng| rng.choice(REALS).unwrap());
            sample.inputs[1].ints.fill_with(|| rng.choice(INTS).unwrap());
            let [expected, found] =
                kernels.each_ref().map(|kernel| sample.outputs(kernel).unwrap());
            assert!(
                agree(&found, &expected, ROUNDING),
                "seed {seed}: {found:?}, not {expected:?}\n{before}\n{after}"
            );
        }
    }
}
