//! The text of `--emit`. Values are numbered as they appear, and a constant stands where it is used.

use std::fmt::{self, Display, Formatter};

use rustc_hash::FxHashMap;

use super::{
    Access, Callee, Element, For, Function, If, Op, Place, Share, Stmt, Stride, Strip, Type, Value,
    walk,
};

impl Display for Function {
    fn fmt(&self, f: &mut Formatter) -> fmt::Result {
        let mut numbers = FxHashMap::default();
        let mut number = |value| {
            if self.constant(value).is_none() {
                numbers.insert(value, numbers.len());
            }
        };
        self.parameters.iter().copied().for_each(&mut number);
        walk(&self.body, &mut |stmt| stmt.results().into_iter().for_each(&mut number));
        let printer = Printer { function: self, numbers };

        writeln!(
            f,
            "function {}({}), width {}",
            self.name,
            printer.list(&self.parameters),
            self.width
        )?;
        for (buffer, info) in &self.buffers {
            let strides = info.strides.iter().map(|stride| match stride {
                Stride::Known(bytes) => bytes.to_string(),
                Stride::InSlot(slot) => format!("slot {slot}"),
            });
            writeln!(
                f,
                "  buffer {buffer} `{}`: {} {} {}, at slot {}, strides [{}]{}",
                info.name,
                word(info.space),
                word(info.sharing),
                word(info.element),
                info.base_slot,
                Vec::from_iter(strides).join(", "),
                info.rows.map(|rows| format!(", folded to {rows} rows")).unwrap_or_default()
            )?;
        }
        printer.block(f, &self.body, 1)
    }
}

/// The name of an enum's variant, in snake case.
pub fn word(variant: impl fmt::Debug) -> String {
    let name = format!("{variant:?}");
    let mut word = String::new();
    for letter in name.chars().take_while(char::is_ascii_alphanumeric) {
        if letter.is_ascii_uppercase() && !word.is_empty() {
            word.push('_');
        }
        word.push(letter.to_ascii_lowercase());
    }
    word
}

struct Printer<'f> {
    function: &'f Function,
    numbers: FxHashMap<Value, usize>,
}

impl Printer<'_> {
    fn ty(&self, ty: Type) -> String {
        match ty.is_vector {
            true => format!("{}x{}", word(ty.element), self.function.width),
            false => word(ty.element),
        }
    }

    fn value(&self, value: Value) -> String {
        match (self.function.constant(value), self.function.ty(value).element) {
            (Some(bits), Element::Bool) => (bits != 0).to_string(),
            (Some(bits), Element::Int) => bits.cast_signed().to_string(),
            (Some(bits), Element::F32) => format!("{:?}", f32::from_bits(bits as u32)),
            (Some(bits), Element::F64) => format!("{:?}", f64::from_bits(bits)),
            // The verifier prints functions that use what they never define.
            (None, _) => self.numbers.get(&value).map_or("%?".to_owned(), |n| format!("%{n}")),
        }
    }

    fn list(&self, values: &[Value]) -> String {
        Vec::from_iter(values.iter().map(|&value| self.value(value))).join(", ")
    }

    fn typed(&self, value: Value) -> String {
        format!("{}: {}", self.value(value), self.ty(self.function.ty(value)))
    }

    fn op(&self, op: Op) -> String {
        let operands = self.list(&op.operands());
        match op {
            Op::Slot(offset) => format!("slot {offset}"),
            Op::Address(symbol) => symbol.to_string(),
            Op::Unary(op, _) => format!("{} {operands}", word(op)),
            Op::Binary(op, ..) => format!("{} {operands}", word(op)),
            Op::Compare(comparison, ..) => format!("{} {operands}", word(comparison)),
            Op::Fits(inner, ..) | Op::Reduce(inner, _) => {
                format!("{} {} {operands}", word(op), word(inner))
            }
            Op::Ramp(_, step) => format!("ramp {operands}, {step}"),
            Op::ShiftIn(.., count) => format!("shift_in {operands}, {count}"),
            _ => format!("{} {operands}", word(op)),
        }
    }

    fn access(&self, access: &Access) -> String {
        let address = |space, base, offset: i32, rest: String| {
            let offset = if offset == 0 { String::new() } else { format!(" + {offset}") };
            format!("{}[{}{offset}{rest}]", word(space), self.value(base))
        };
        let place = match access.place {
            Place::Element { buffer, ref index, is_dense } => {
                format!("{}{buffer}[{}]", if is_dense { "dense " } else { "" }, self.list(index))
            }
            Place::At { space, base, offset } => address(space, base, offset, String::new()),
            Place::Strided { space, base, offset, stride } => {
                address(space, base, offset, format!(" + lane * {}", self.value(stride)))
            }
            Place::Scattered { space, base, offset, lanes } => {
                address(space, base, offset, format!(" + {}", self.value(lanes)))
            }
        };
        access.mask.iter().fold(place, |place, &mask| format!("{place} where {}", self.value(mask)))
    }

    /// The statement without its blocks.
    fn head(&self, stmt: &Stmt) -> Option<String> {
        let v = |value| self.value(value);
        Some(match *stmt {
            Stmt::Let(value) => match self.function.op(value)? {
                Op::Const(_) => return None,
                op => format!("{} = {}", self.typed(value), self.op(op)),
            },
            Stmt::Declare(var, value) => {
                format!("var {var}: {} = {}", self.ty(self.function.vars[var]), v(value))
            }
            Stmt::Assign(var, value) => format!("{var} = {}", v(value)),
            Stmt::Read(value, var) => format!("{} = {var}", self.typed(value)),
            Stmt::Load(value, ref at) => format!("{} = {}", self.typed(value), self.access(at)),
            Stmt::Store(ref at, value) => format!("store {} to {}", v(value), self.access(at)),
            Stmt::Add(ref at, value) => format!("add {} to {}", v(value), self.access(at)),
            Stmt::Prefetch(ref place, ahead) => {
                format!("prefetch {ahead} past {}", self.access(&Access::new(place.clone())))
            }
            Stmt::Fill(buffer, value) => format!("fill {buffer} with {}", v(value)),
            Stmt::If(If { condition, is_rare, .. }) => {
                format!("if {}{}", if is_rare { "rarely " } else { "" }, v(condition))
            }
            Stmt::For(For { counter, start, stop, step, .. }) => {
                format!("for {} from {} until {} by {step}", v(counter), v(start), v(stop))
            }
            Stmt::Strip(Strip { first, live, start, end, .. }) => {
                format!("strip {} where {} in {}..{}", v(first), v(live), v(start), v(end))
            }
            Stmt::Share(Share { counter, count, team, subteam, .. }) => {
                format!("share {} below {} in {} by {}", v(counter), v(count), v(team), v(subteam))
            }
            Stmt::Repeat { again, .. } => format!("repeat while {}", v(again)),
            Stmt::Alloca(value, bytes) => format!("{} = alloca {bytes}", self.typed(value)),
            Stmt::Call { callee, ref arguments, ref results } => {
                let callee = match callee {
                    Callee::Direct(symbol) => symbol.to_string(),
                    Callee::Indirect(address) => v(address),
                    Callee::SwapFloatModes => word(callee),
                    Callee::Team(collective) => format!("{collective:?}").to_lowercase(),
                };
                format!("({}) = call {callee}({})", self.list(results), self.list(arguments))
            }
            Stmt::Return(ref values) => format!("return {}", self.list(values)),
        })
    }

    fn block(&self, f: &mut Formatter, block: &[Stmt], depth: usize) -> fmt::Result {
        let indent = "  ".repeat(depth);
        for stmt in block {
            let Some(head) = self.head(stmt) else { continue };
            writeln!(f, "{indent}{head}")?;
            for (position, inner) in stmt.blocks().into_iter().enumerate() {
                if position > 0 && !inner.is_empty() {
                    writeln!(f, "{indent}else")?;
                }
                self.block(f, inner, depth + 1)?;
            }
        }
        Ok(())
    }
}
