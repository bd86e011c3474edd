//! A flat function as C, or as CUDA C. Each operation is a call of the prelude's `operation_type`.

use std::fmt::Write;

use crate::low::{
    Access, Binary, Callee, Collective, Element, For, Function, If, Op, Place, Share, Stmt, Type,
    Value, word,
};

pub const SYMBOL: &str = "ltlc_stage";

#[derive(Clone, Copy, PartialEq)]
pub enum Dialect {
    C,
    /// An addition to memory is atomic, and the prelude works out each slot for the block's item.
    Cuda,
}

pub fn function(function: &Function, dialect: Dialect) -> String {
    let mut printer = Printer { function, dialect, text: String::new(), depth: 0, shares: vec![] };
    let parameters = function.parameters.iter().map(|&it| format!("i64 {}", printer.value(it)));
    let parameters = Vec::from_iter(parameters).join(", ");
    printer.nested(&format!("i64 {SYMBOL}({parameters})"), &function.body);
    printer.text
}

fn c_type(Type { element, is_vector }: Type) -> &'static str {
    let [scalar, vector] = match element {
        Element::Bool => ["flag", "mask"],
        Element::Int => ["i64", "i64v"],
        Element::F32 => ["f32", "f32v"],
        Element::F64 => ["f64", "f64v"],
    };
    if is_vector { vector } else { scalar }
}

struct Printer<'f> {
    function: &'f Function,
    dialect: Dialect,
    text: String,
    depth: usize,
    /// The counter of each shared loop that is open, and whether something leaves it.
    shares: Vec<(Value, bool)>,
}

impl Printer<'_> {
    fn line(&mut self, line: &str) {
        writeln!(self.text, "{:1$}{line}", "", self.depth).expect("a string takes any text");
    }

    fn nested(&mut self, head: &str, block: &[Stmt]) {
        self.open(head);
        block.iter().for_each(|stmt| self.stmt(stmt));
        self.close("");
    }

    fn open(&mut self, head: &str) {
        self.line(&format!("{head} {{"));
        self.depth += 1;
    }

    fn close(&mut self, tail: &str) {
        self.depth -= 1;
        self.line(&format!("}}{tail}"));
    }

    fn type_of(&self, value: Value) -> &'static str {
        c_type(self.function.ty(value))
    }

    /// A constant stands where it is used.
    fn value(&self, value: Value) -> String {
        let Some(bits) = self.function.constant(value) else {
            return format!("v{}", value.as_u32());
        };
        let ty = self.function.ty(value);
        let scalar = format!("const_{}({bits:#x}u)", c_type(Type::scalar(ty.element)));
        if ty.is_vector { format!("splat_{}({scalar})", c_type(ty)) } else { scalar }
    }

    fn define(&mut self, value: Value, expression: &str) {
        self.line(&format!("{} {} = {expression};", self.type_of(value), self.value(value)));
    }

    fn stmt(&mut self, stmt: &Stmt) {
        match *stmt {
            Stmt::Let(value) => match self.function.op(value).expect("a `Let` has an operation") {
                Op::Const(_) => {}
                op => self.define(value, &self.op(value, op)),
            },
            Stmt::Declare(var, value) => self.line(&format!(
                "{} x{} = {};",
                self.type_of(value),
                var.as_u32(),
                self.value(value)
            )),
            Stmt::Assign(var, value) => {
                self.line(&format!("x{} = {};", var.as_u32(), self.value(value)))
            }
            Stmt::Read(value, var) => self.define(value, &format!("x{}", var.as_u32())),
            Stmt::Load(value, ref access) => {
                self.define(value, &self.access(access, value, Verb::Load))
            }
            Stmt::Store(ref access, value) => {
                self.line(&(self.access(access, value, Verb::Store) + ";"))
            }
            Stmt::Add(ref access, value) => {
                self.line(&(self.access(access, value, Verb::Add) + ";"))
            }
            Stmt::If(If { condition, ref then, ref otherwise, is_rare }) => {
                let condition = self.value(condition);
                let condition =
                    if is_rare { format!("__builtin_expect({condition}, 0)") } else { condition };
                self.nested(&format!("if ({condition})"), then);
                if !otherwise.is_empty() {
                    self.nested("else", otherwise);
                }
            }
            Stmt::For(For { counter, start, stop, step, ref body }) => {
                self.define(counter, &self.value(start));
                self.open("do");
                body.iter().for_each(|stmt| self.stmt(stmt));
                self.close(&format!(
                    " while (({} += {step}) != {});",
                    self.value(counter),
                    self.value(stop)
                ));
            }
            Stmt::Repeat { ref body, again } => {
                self.open("for (;;)");
                body.iter().for_each(|stmt| self.stmt(stmt));
                self.line(&format!("if (!{}) break;", self.value(again)));
                self.close("");
            }
            Stmt::Prefetch(Place::At { base, offset, .. }, ahead) => self.line(&format!(
                "__builtin_prefetch((void *)({} + {offset} + {ahead}));",
                self.value(base)
            )),
            Stmt::Alloca(value, bytes) => {
                self.line(&format!("_Alignas(64) char {}_bytes[{bytes}];", self.value(value)));
                self.define(value, &format!("(i64){}_bytes", self.value(value)));
            }
            Stmt::Return(ref values) => self.line(&format!("return {};", self.value(values[0]))),
            Stmt::Share(ref share) => self.share(share),
            Stmt::Call { callee: Callee::Team(collective), ref arguments, ref results } => {
                self.collective(collective, arguments, results)
            }
            Stmt::Fill(..) | Stmt::Prefetch(..) | Stmt::Strip(_) | Stmt::Call { .. } => {
                unreachable!("a flat function has no {stmt:?}")
            }
        }
    }

    fn share(&mut self, &Share { counter, count, team, subteam, ref body }: &Share) {
        let operands = [counter, count, team, subteam].map(|value| self.value(value));
        self.shares.push((counter, false));
        self.nested(&format!("SHARE({})", operands.join(", ")), body);
        if let Some((_, true)) = self.shares.pop() {
            self.line(&format!("after_{}:;", self.value(counter)));
        }
    }

    fn collective(&mut self, collective: Collective, arguments: &[Value], results: &[Value]) {
        let arguments = Vec::from_iter(arguments.iter().map(|&it| self.value(it))).join(", ");
        match collective {
            Collective::Barrier => self.line(&format!("barrier({arguments});")),
            Collective::Split => self.define(results[0], &format!("split({arguments})")),
            Collective::Combine(op) => {
                let ty = self.type_of(results[0]);
                self.define(results[0], &format!("combine<{ty}, {}_{ty}>({arguments})", word(op)))
            }
            Collective::Leave => {
                let (counter, is_left) = self.shares.last_mut().expect("a shared loop is open");
                *is_left = true;
                let counter = *counter;
                self.line(&format!("goto after_{};", self.value(counter)))
            }
        }
    }

    fn op(&self, result: Value, op: Op) -> String {
        let ty = self.type_of(result);
        let operands =
            Vec::from_iter(op.operands().into_iter().map(|operand| self.value(operand))).join(", ");
        let name = match op {
            Op::Slot(offset) => {
                let frame = self.value(self.function.parameters[0]);
                return match self.dialect {
                    Dialect::C => format!("load_{ty}({frame} + {offset})"),
                    Dialect::Cuda => format!("slot_{ty}({frame}, {offset})"),
                };
            }
            Op::Ramp(_, step) => return format!("ramp({operands}, const_i64({step:#x}u))"),
            Op::Binary(Binary::Mul, a, b)
                if ty == "i64v"
                    && let Some(Op::Splat(factor)) = self.function.op(b) =>
            {
                return format!("scale_i64v({}, {})", self.value(a), self.value(factor));
            }
            Op::ShiftIn(.., count) => return format!("shift_in_{ty}({operands}, {count})"),
            Op::Unary(op, _) => format!("{}_{ty}", word(op)),
            Op::Binary(op, ..) => format!("{}_{ty}", word(op)),
            Op::Compare(comparison, a, _) => format!("{}_{}", word(comparison), self.type_of(a)),
            Op::Fits(inner, a, _) | Op::Reduce(inner, a) => {
                format!("{}_{}_{}", word(op), word(inner), self.type_of(a))
            }
            Op::Convert(a) => format!("{ty}_of_{}", self.type_of(a)),
            Op::FirstLanes(_) | Op::FirstWhere(..) => word(op),
            Op::Select(..)
            | Op::MulAdd(..)
            | Op::Bitcast(_)
            | Op::Splat(_)
            | Op::ZipLow(..)
            | Op::ZipHigh(..) => {
                format!("{}_{ty}", word(op))
            }
            Op::Const(_) | Op::Address(_) => unreachable!("{op:?} is no call"),
        };
        format!("{name}({operands})")
    }

    /// An expression that loads, stores or adds `value`.
    fn access(&self, access: &Access, value: Value, verb: Verb) -> String {
        let ty = self.type_of(value);
        let value_text = self.value(value);
        let live = access.mask.map(|mask| self.value(mask));
        let side_by_side = |at: &str| {
            let (suffix, place) = match &live {
                Some(live) => ("_where", format!("{at}, {live}")),
                None => ("", at.to_owned()),
            };
            let load = format!("load{suffix}_{ty}({place})");
            match verb {
                Verb::Load => load,
                Verb::Store => format!("store{suffix}_{ty}({place}, {value_text})"),
                Verb::Add if self.dialect == Dialect::Cuda => {
                    format!("atomic_add_{ty}({place}, {value_text})")
                }
                Verb::Add => format!("store{suffix}_{ty}({place}, add_{ty}({value_text}, {load}))"),
            }
        };
        let anywhere = |addresses: String| {
            let live = live.as_deref().unwrap_or("splat_mask(1)");
            match verb {
                Verb::Load => format!("gather_{ty}({addresses}, {live})"),
                Verb::Store => format!("scatter_{ty}({addresses}, {live}, {value_text})"),
                Verb::Add => format!("scatter_add_{ty}({addresses}, {live}, {value_text})"),
            }
        };
        let start = |base, offset| format!("{} + {offset}", self.value(base));
        match access.place {
            Place::At { space, base, offset }
                if space.is_padded()
                    && !matches!(verb, Verb::Load)
                    && let Some(live) = &live =>
            {
                let at = start(base, offset);
                let stored = match verb {
                    Verb::Add => format!("add_{ty}({value_text}, load_{ty}({at}))"),
                    _ => value_text.clone(),
                };
                format!("store_blended_{ty}({at}, {live}, {stored})")
            }
            Place::At { base, offset, .. } => side_by_side(&start(base, offset)),
            // The caller's buffers seldom have gaps, and the branch is always predicted.
            Place::Strided { base, offset, stride, .. } => {
                let at = start(base, offset);
                let stride = self.value(stride);
                let bytes = self.function.ty(value).element.bytes();
                let is_plain = live.is_none() && self.function.ty(value).element.is_real();
                let strided = match verb {
                    Verb::Load if is_plain => format!("load_strided_{ty}({at}, {stride})"),
                    Verb::Add if is_plain => {
                        format!("add_strided_{ty}({at}, {stride}, {value_text})")
                    }
                    _ => anywhere(format!("ramp({at}, {stride})")),
                };
                format!("{stride} == {bytes} ? {} : {strided}", side_by_side(&at))
            }
            Place::Scattered { base, offset, lanes, .. } => anywhere(format!(
                "add_i64v(splat_i64v({}), {})",
                start(base, offset),
                self.value(lanes)
            )),
            Place::Element { .. } => unreachable!("a flat function has no buffers"),
        }
    }
}

#[derive(Clone, Copy)]
enum Verb {
    Load,
    Store,
    Add,
}
