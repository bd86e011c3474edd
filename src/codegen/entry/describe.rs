//! From a signature or a plan to the records that the entry code reads.

use std::collections::BTreeMap;
use std::hash::BuildHasher;

use ltlc_runtime::abi::LANES;
use ltlc_runtime::{KernelKind, Port, Signature};
use rustc_hash::{FxBuildHasher, FxHashMap};

use super::image::{Image, Word, bits, int};
use super::records::{self, Node};
use crate::codegen::frame::Frame;
use crate::codegen::source::Source;
use crate::ir::{Binary, Extent, Float, Function, Table, TableKind};
use crate::loops::{Home, Lanes, Plan, Varying};

/// From this many items on, half-empty lanes beat one item after another.
const LEAST_FOR_LANES: i64 = 2;

/// The sizes and scalars that can differ between items.
#[cfg(feature = "cli")]
pub fn possible_variation(signature: &Signature) -> Varying {
    let sizes = (0..signature.sizes.len()).filter(|&size| !signature.is_shared_size(size));
    let inputs = signature.inputs.iter().enumerate().filter(|(_, input)| !input.shared);
    let scalars = inputs.map(|(index, input)| scalar_bit(index, input));
    Varying(sizes.map(Varying::size_bit).chain(scalars).fold(0, |all, bit| all | bit))
}

fn scalar_bit(index: usize, port: &Port) -> u64 {
    if port.int && port.shape.is_empty() { Varying::scalar_bit(index) } else { 0 }
}

impl<L: Copy> Image<L> {
    pub fn of_kernel(source: &Source) -> Image<L> {
        let signature = &source.signature;
        Image::with_root(|image| {
            let sizes = (0..signature.sizes.len()).map(|size| records::Size {
                is_shared: int(signature.is_shared_size(size)),
                bit: bits(Varying::size_bit(size)),
            });
            let inputs = signature.inputs.iter().enumerate();
            let inputs: Vec<_> = inputs.map(|(i, port)| image.port(source, i, port)).collect();
            let checks = signature.checks.iter();
            let checks =
                checks.map(|c| records::Check { line: int(c.line), column: int(c.column) });
            records::Kernel {
                parameter: bits(signature.parameter.to_bits()),
                is_gamma: int(signature.kind == KernelKind::Rules),
                least_length: int(signature.least_length()),
                least_for_lanes: int(if source.prefers_items { LEAST_FOR_LANES } else { i64::MAX }),
                sizes: image.list(sizes),
                inputs: image.list(inputs),
                checks: image.list(checks),
            }
        })
    }

    /// Each stage is called with the frame and `context`. A guarded plan needs its `safe` one.
    pub fn of_plan(
        source: &Source,
        plan: &Plan,
        stages: &[L],
        context: Option<L>,
        safe: Option<L>,
    ) -> Image<L> {
        let (function, frame) = (&plan.function, Frame::of(plan));
        let link = |address: Option<L>| address.map_or(Word::Int(0), Word::Outside);
        Image::with_root(|image| {
            let (mut ports, mut constants) = (Vec::new(), Vec::new());
            for table in function.all_tables().filter(|&table| plan.home(table) != Home::Unused) {
                let base_slot = int(frame.base(table, 0));
                match function[table].kind {
                    TableKind::Port { role, index, .. } => {
                        let Signature { inputs, outputs, .. } = &source.signature;
                        let port = if role.follows_outputs() { outputs } else { inputs };
                        let port = image.port(source, index, &port[index]);
                        ports.push(records::Binding {
                            port: image.push(port),
                            role: int(role as i64),
                            is_written: int(role.is_written()),
                            base_slot,
                            strides_slot: int(frame.stride(table, 0)),
                        });
                    }
                    TableKind::Constant(ref cells) => {
                        let address = Word::Cells(cells.clone());
                        constants.push(records::Constant { address, base_slot });
                    }
                    _ => {}
                }
            }
            let lanes = if plan.variant.lanes == Lanes::Loops { 1 } else { LANES };
            let identity = (&source.signature.name, source.float, plan.variant, frame.bytes);
            records::Plan {
                first_stage: link(stages.first().copied()),
                second_stage: link(stages.get(1).copied()),
                context: link(context),
                safe: link(safe),
                lanes: int(lanes),
                has_tape: int(function.stages.len() > 1),
                stamp: bits(FxBuildHasher.hash_one(identity)),
                frame_bytes: int(frame.bytes),
                sizes_slot: int(frame.size(0, 0)),
                ports: image.list(ports),
                constants: image.list(constants),
                shapes: image.shapes(source, plan, &frame),
            }
        })
    }

    fn port(&mut self, source: &Source, index: usize, port: &Port) -> records::Port<Word<L>> {
        let axes = port.shape.iter().map(|axis| records::Axis {
            size: axis.size.map_or(int(-1), int),
            offset: int(axis.offset),
        });
        records::Port {
            index: int(index),
            is_int: int(port.int),
            is_shared: int(port.shared),
            element_bytes: int(if port.int || source.float == Float::F64 { 8 } else { 4 }),
            scalar_bit: bits(scalar_bit(index, port)),
            axes: self.list(axes),
        }
    }

    /// The tape's and the scratch's tables, so grouped that a call evaluates each shape once.
    fn shapes(&mut self, source: &Source, plan: &Plan, frame: &Frame) -> Word<L> {
        type ByRegionAndCell = BTreeMap<(usize, u32), Vec<Table>>;
        let function = &plan.function;
        let mut groups: Vec<(&[Extent], ByRegionAndCell)> = Vec::new();
        let mut known = FxHashMap::default();
        for table in function.all_tables() {
            let key = match plan.home(table) {
                Home::Tape { cell_bytes } => (0, cell_bytes),
                Home::Scratch { stage, cell_bytes } => (stage + 1, cell_bytes),
                Home::Unused | Home::Port | Home::Constant => continue,
            };
            let shape = function[table].shape.as_slice();
            let group = *known.entry(shape).or_insert_with(|| {
                groups.push((shape, BTreeMap::new()));
                groups.len() - 1
            });
            groups[group].1.entry(key).or_default().push(table);
        }

        let slots = |table: Table| records::Slots {
            base: int(frame.base(table, 0)),
            span: int(frame.span(table)),
            strides: int(frame.stride(table, 0)),
        };
        let describe = |(shape, tables): (&[Extent], ByRegionAndCell)| {
            let axes: Vec<_> =
                shape.iter().map(|axis| self.extent(source, function, axis)).collect();
            let last = tables.values().flatten().last().map_or(0, |&table| frame.stride(table, 0));
            let alike = |((region, cell_bytes), tables): (_, Vec<_>)| records::Alike {
                region: int(region),
                cell_bytes: int(cell_bytes),
                slots: self.list(tables.into_iter().map(slots)),
            };
            let tables: Vec<_> = tables.into_iter().map(alike).collect();
            let (axes, tables) = (self.list(axes), self.list(tables));
            records::Shape { axes, tables, last_strides_slot: int(last) }
        };
        let shapes: Vec<_> = groups.into_iter().map(describe).collect();
        self.list(shapes)
    }

    fn extent(
        &mut self,
        source: &Source,
        function: &Function,
        extent: &Extent,
    ) -> records::Extent<Word<L>> {
        let (node, a, b) = match extent {
            Extent::Const(n) => (Node::Size, int(-1), int(*n)),
            Extent::Size(size) => (Node::Size, int(*size), int(0)),
            Extent::Binary(Binary::Add, a, b)
                if let (Extent::Size(size), Extent::Const(n)) = (&**a, &**b)
                    && i32::try_from(*n).is_ok() =>
            {
                (Node::Size, int(*size), int(*n))
            }
            Extent::Scalar(table) => {
                let TableKind::Port { index, .. } = function[*table].kind else {
                    unreachable!("a scalar is an input")
                };
                let port = self.port(source, index, &source.signature.inputs[index]);
                (Node::Scalar, self.push(port), int(0))
            }
            Extent::Binary(op, a, b) => {
                let [a, b] = [a, b].map(|operand| {
                    let operand = self.extent(source, function, operand);
                    self.push(operand)
                });
                (node_of(*op), a, b)
            }
        };
        records::Extent { node: int(node as i64), a, b }
    }
}

fn node_of(op: Binary) -> Node {
    match op {
        Binary::Add => Node::Add,
        Binary::Sub => Node::Sub,
        Binary::Mul => Node::Mul,
        Binary::Min => Node::Min,
        Binary::Max => Node::Max,
        Binary::FloorDiv => Node::FloorDiv,
        Binary::Mod => Node::Mod,
        Binary::Div | Binary::Scale | Binary::And | Binary::Or => unreachable!("not of integers"),
    }
}
