//! Checks that a function is well formed: scopes, types, and the constructs that its phase allows.
//! A failure is a bug in the pass that ran last.

use cranelift_entity::EntitySet;

use super::{
    Access, Binary, Callee, Comparison, Element, For, Function, If, Op, Place, Share, Sharing,
    Space, Stmt, Strip, Type, Unary, Value, Var,
};

type Verdict = Result<(), String>;

/// Which constructs may remain.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Phase {
    /// All but calls and symbols.
    Vectorised,
    /// No strip either.
    Versioned,
    /// No buffer either. Every back end takes this.
    Flat,
    /// Flat, with calls and symbols.
    Launcher,
    /// Flat, with shared loops and collective operations.
    Threads,
}

pub fn verify(function: &Function, phase: Phase) -> Verdict {
    let mut verifier = Verifier {
        function,
        phase,
        defined: EntitySet::new(),
        visible: EntitySet::new(),
        vars: EntitySet::new(),
    };
    require(matches!(function.body.last(), Some(Stmt::Return(_))), "it does not return")?;
    verifier.block(&function.parameters, &function.body, None)
}

fn require(holds: bool, otherwise: &str) -> Verdict {
    if holds { Ok(()) } else { Err(otherwise.to_owned()) }
}

struct Verifier<'f> {
    function: &'f Function,
    phase: Phase,
    defined: EntitySet<Value>,
    visible: EntitySet<Value>,
    vars: EntitySet<Var>,
}

impl Verifier<'_> {
    /// `given` are visible from the block's start, and `last` must be at its end.
    fn block(&mut self, given: &[Value], block: &[Stmt], last: Option<Value>) -> Verdict {
        self.define(given)?;
        for (position, stmt) in block.iter().enumerate() {
            let is_last = position + 1 == block.len();
            require(is_last || !matches!(stmt, Stmt::Return(_)), "a statement follows a return")?;
            self.stmt(stmt).map_err(|problem| self.locate(problem, stmt))?;
        }
        self.all_visible(last.as_slice())?;
        for value in block.iter().flat_map(Stmt::results).chain(given.iter().copied()) {
            self.visible.remove(value);
        }
        for stmt in block {
            if let Stmt::Declare(var, _) = *stmt {
                self.vars.remove(var);
            }
        }
        Ok(())
    }

    /// Adds the innermost statement to a problem, which then has two lines.
    fn locate(&self, problem: String, stmt: &Stmt) -> String {
        if problem.contains('\n') {
            return problem;
        }
        let mut head = stmt.clone();
        head.blocks_mut().into_iter().for_each(Vec::clear);
        let values = stmt.operands(self.function).into_iter().chain(stmt.results());
        let values = Vec::from_iter(values.map(|value| self.function.values[value]));
        format!("{problem}\nin {head:?}, with {values:?}")
    }

    fn define(&mut self, values: &[Value]) -> Verdict {
        values.iter().try_for_each(|&value| {
            self.visible.insert(value);
            require(self.defined.insert(value), "a value is defined twice")
        })
    }

    fn all_visible(&self, values: &[Value]) -> Verdict {
        require(values.iter().all(|&value| self.visible.contains(value)), "a value is not in scope")
    }

    fn all_are(&self, ty: Type, values: &[Value]) -> Verdict {
        require(values.iter().all(|&value| self.function.ty(value) == ty), "a type is wrong")
    }

    fn allow(&self, is_allowed: bool) -> Verdict {
        if is_allowed { Ok(()) } else { Err(format!("this may not remain in {:?}", self.phase)) }
    }

    fn stmt(&mut self, stmt: &Stmt) -> Verdict {
        let operands = stmt.operands(self.function);
        if !matches!(stmt, Stmt::Repeat { .. }) {
            self.all_visible(&operands)?;
        }
        match *stmt {
            Stmt::Let(value) => {
                self.op(self.function.ty(value), self.function.op(value).ok_or("no operation")?)?
            }
            Stmt::Declare(var, value) => {
                require(self.vars.insert(var), "a variable is declared twice")?;
                self.all_are(self.function.vars[var], &[value])?;
            }
            Stmt::Assign(var, value) | Stmt::Read(value, var) => {
                require(self.vars.contains(var), "the variable is not in scope")?;
                self.all_are(self.function.vars[var], &[value])?;
            }
            Stmt::Load(value, ref access) => _ = self.access(access, self.function.ty(value))?,
            Stmt::Store(ref access, value) | Stmt::Add(ref access, value) => {
                let ty = self.function.ty(value);
                require(self.access(access, ty)? != Space::Constant, "a constant is written")?;
                require(ty.element.is_real() || matches!(stmt, Stmt::Store(..)), "only reals add")?;
            }
            Stmt::Prefetch(ref place, _) => {
                self.allow(self.phase < Phase::Flat || matches!(place, Place::At { .. }))?
            }
            Stmt::Fill(buffer, value) => {
                self.allow(self.phase < Phase::Flat)?;
                require(self.function[buffer].space.is_laid_out(), "this buffer cannot be filled")?;
                self.all_are(Type::scalar(self.function[buffer].element), &[value])?;
            }
            Stmt::If(If { condition, ref then, ref otherwise, .. }) => {
                self.all_are(Type::BOOL, &[condition])?;
                self.block(&[], then, None)?;
                self.block(&[], otherwise, None)?;
            }
            Stmt::For(For { counter, start, stop, step, ref body }) => {
                require(step != 0, "the loop never ends")?;
                self.all_are(Type::INT, &[counter, start, stop])?;
                return self.block(&[counter], body, None);
            }
            Stmt::Strip(Strip { first, live, start, end, ref body }) => {
                self.allow(self.phase == Phase::Vectorised)?;
                self.all_are(Type::INT, &[first, start, end])?;
                self.all_are(Type::MASK, &[live])?;
                return self.block(&[first, live], body, None);
            }
            Stmt::Repeat { ref body, again } => {
                self.all_are(Type::BOOL, &[again])?;
                self.block(&[], body, Some(again))?;
            }
            Stmt::Alloca(value, _) => self.all_are(Type::INT, &[value])?,
            Stmt::Share(Share { counter, ref body, .. }) => {
                self.allow(self.phase == Phase::Threads)?;
                self.all_are(Type::INT, &operands)?;
                return self.block(&[counter], body, None);
            }
            Stmt::Call { callee: Callee::Team(_), .. } => {
                self.allow(self.phase == Phase::Threads)?
            }
            Stmt::Call { .. } => {
                self.allow(self.phase == Phase::Launcher)?;
                self.all_are(Type::INT, &operands)?;
                self.all_are(Type::INT, &stmt.results())?;
            }
            Stmt::Return(ref values) => {
                require(values.len() == self.function.results, "the number of results is wrong")?;
                self.all_are(Type::INT, values)?;
            }
        }
        self.define(&stmt.results())
    }

    fn access(&self, access: &Access, ty: Type) -> Result<Space, String> {
        let is_plain = matches!(access.place, Place::Element { .. } | Place::At { .. });
        require(ty.is_vector || (is_plain && access.mask.is_none()), "a scalar has no lanes")?;
        self.all_are(Type::MASK, access.mask.as_slice())?;
        match access.place {
            Place::Element { buffer, ref index, .. } => {
                let info = &self.function[buffer];
                self.allow(self.phase < Phase::Flat)?;
                require(index.len() == info.strides.len(), "the index has the wrong rank")?;
                require(ty.element == info.element, "the buffer holds another type")?;
                require(ty.is_vector || info.sharing != Sharing::Separate, "no lane is named")?;
                let fits = |&value: &Value| {
                    [Type::INT, ty.of(Element::Int)].contains(&self.function.ty(value))
                };
                require(index.iter().all(fits), "an index has the wrong type")?;
                Ok(info.space)
            }
            Place::At { space, base, .. } => self.all_are(Type::INT, &[base]).map(|()| space),
            Place::Strided { space, base, stride, .. } => {
                self.all_are(Type::INT, &[base, stride]).map(|()| space)
            }
            Place::Scattered { space, base, lanes, .. } => {
                self.all_are(Type::INT, &[base])?;
                self.all_are(Type::vector(Element::Int), &[lanes]).map(|()| space)
            }
        }
    }

    fn op(&self, ty: Type, op: Op) -> Verdict {
        let Type { element, is_vector } = ty;
        let of = |value| self.function.ty(value);
        let (operand_type, is_defined) = match op {
            Op::Const(bits) => (ty, element != Element::Bool || bits <= 1),
            Op::Slot(_) => (ty, !self.function.parameters.is_empty()),
            Op::Address(_) => {
                self.allow(self.phase == Phase::Launcher)?;
                (ty, ty == Type::INT)
            }
            Op::Unary(Unary::Not, _) => (ty, element == Element::Bool),
            Op::Unary(..) | Op::MulAdd(..) => (ty, element.is_real()),
            Op::Binary(op, ..) => (ty, takes(op, element)),
            Op::Compare(comparison, a, _) => {
                let compared = of(a).element;
                let is_ordered = compared == Element::Int
                    || (compared.is_real() && comparison != Comparison::Below);
                (ty.of(compared), element == Element::Bool && is_ordered)
            }
            Op::Fits(op, ..) => {
                (ty.of(Element::Int), element == Element::Bool && takes(op, Element::Int))
            }
            Op::Select(condition, a, b) => {
                self.all_are(ty.of(Element::Bool), &[condition])?;
                return self.all_are(ty, &[a, b]);
            }
            Op::Convert(a) => {
                (ty.of(of(a).element), element.is_real() && of(a).element != Element::Bool)
            }
            Op::Bitcast(_) if ty == Type::INT => (Type::scalar(Element::F64), true),
            Op::Bitcast(_) => (Type::INT, ty == Type::scalar(Element::F64)),
            Op::Splat(_) => (Type::scalar(element), is_vector),
            Op::Ramp(..) => (Type::INT, ty == Type::vector(Element::Int)),
            Op::FirstLanes(_) => (Type::INT, ty == Type::MASK),
            Op::Reduce(op, _) => {
                let is_associative = match element {
                    Element::Bool => matches!(op, Binary::And | Binary::Or),
                    _ => matches!(op, Binary::Add | Binary::Min | Binary::Max),
                };
                (Type::vector(element), !is_vector && is_associative)
            }
            Op::FirstWhere(mask, lanes) => {
                self.all_are(Type::MASK, &[mask])?;
                require(ty == Type::INT, "it gives a scalar integer")?;
                return self.all_are(Type::vector(Element::Int), &[lanes]);
            }
            Op::ZipLow(..) | Op::ZipHigh(..) => (ty, is_vector && element.is_real()),
            Op::ShiftIn(.., count) => {
                (ty, is_vector && element.is_real() && count < self.function.width)
            }
        };
        require(is_defined, "the operation is not defined on these types")?;
        self.all_are(operand_type, &op.operands())
    }
}

fn takes(op: Binary, element: Element) -> bool {
    match op {
        Binary::Add | Binary::Sub | Binary::Mul | Binary::Min | Binary::Max => {
            element != Element::Bool
        }
        Binary::Div => element.is_real(),
        Binary::And | Binary::Or => !element.is_real(),
        Binary::Xor | Binary::FloorDiv | Binary::Mod | Binary::ShiftRight | Binary::MulHigh => {
            element == Element::Int
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::low::Builder;

    fn verdict(phase: Phase, write: impl FnOnce(&mut Builder, Value) -> Value) -> Verdict {
        let mut b = Builder::new(String::new(), 8, 1, 1);
        let parameter = b.function.parameters[0];
        let result = write(&mut b, parameter);
        b.push(Stmt::Return(vec![result]));
        verify(&b.finish(), phase).map_err(|problem| problem.lines().take(1).collect())
    }

    #[test]
    fn each_phase_has_its_constructs() {
        let strip = |b: &mut Builder, n| {
            let first = b.fresh(Type::INT);
            let live = b.fresh(Type::MASK);
            b.push(Stmt::Strip(Strip { first, live, start: n, end: n, body: Vec::new() }));
            n
        };
        assert_eq!(verdict(Phase::Vectorised, strip), Ok(()));
        assert_eq!(
            verdict(Phase::Versioned, strip).unwrap_err(),
            "this may not remain in Versioned"
        );
        let call = |b: &mut Builder, n| {
            b.push(Stmt::Call { callee: Callee::Indirect(n), arguments: vec![], results: vec![] });
            n
        };
        assert_eq!(verdict(Phase::Launcher, call), Ok(()));
        assert_eq!(verdict(Phase::Flat, call).unwrap_err(), "this may not remain in Flat");
    }

    #[test]
    fn types_and_scopes_are_held() {
        assert_eq!(verdict(Phase::Flat, |b, n| b.ramp(n, 1)).unwrap_err(), "a type is wrong");
        assert_eq!(
            verdict(Phase::Flat, |b, _| b.fresh(Type::INT)).unwrap_err(),
            "a value is not in scope"
        );
    }
}
