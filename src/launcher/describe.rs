//! From a signature or a plan to the records that the launcher reads.

use std::collections::BTreeMap;
use std::hash::BuildHasher;

use ltlc_runtime::{KernelKind, Port, Signature};
use rustc_hash::{FxBuildHasher, FxHashMap};

use super::image::{Image, bits, int};
use super::{extents, records};
use crate::ir::{Binary, Extent, Float, Table, TableKind};
use crate::low::{Callee, Definition, Module, Symbol, Word};
use crate::lower::frame::{self, Frame};
use crate::schedule::{ItemGroups, Plan, Planner, StorageClass, Varying};

/// The sizes and scalars that can differ between items.
pub fn possible_variation(signature: &Signature) -> Varying {
    let sizes = (0..signature.sizes.len()).filter(|&size| !signature.is_shared_size(size));
    let inputs = signature.inputs.iter().enumerate().filter(|(_, input)| !input.shared);
    let scalars = inputs.map(|(index, input)| scalar_bit(index, input));
    Varying(sizes.map(Varying::size_bit).chain(scalars).fold(0, |all, bit| all | bit))
}

fn scalar_bit(index: usize, port: &Port) -> u64 {
    if port.int && port.shape.is_empty() { Varying::scalar_bit(index) } else { 0 }
}

pub fn describe_kernel(
    module: &mut Module,
    signature: &Signature,
    float: Float,
    groups: Option<ItemGroups>,
) -> Symbol {
    let groups = groups.unwrap_or(ItemGroups {
        least_items: usize::MAX,
        least_width: 1,
        width: 1,
        states: None,
    });
    Image::define(module, |image| {
        let sizes = (0..signature.sizes.len()).map(|size| records::Size {
            is_shared: int(signature.is_shared_size(size)),
            bit: bits(Varying::size_bit(size)),
        });
        let inputs = signature.inputs.iter().enumerate();
        let inputs = Vec::from_iter(inputs.map(|(i, input)| port(image, float, i, input)));
        let checks = signature.checks.iter();
        let checks = checks.map(|c| records::Check { line: int(c.line), column: int(c.column) });
        records::Kernel {
            parameter: bits(signature.parameter.to_bits()),
            is_gamma: int(signature.kind == KernelKind::Rules),
            least_length: int(signature.least_length()),
            least_for_lanes: int(groups.least_items),
            least_width: int(groups.least_width),
            width: int(groups.width),
            states: groups.states.map_or(int(-1), int),
            sizes: image.list(sizes),
            inputs: image.list(inputs),
            checks: image.list(checks),
        }
    })
}

/// The addresses that a plan's description needs. Each stage is called with the frame and `context`.
pub struct Links<'a> {
    pub stages: &'a [Word],
    pub context: Option<Word>,
    /// What zeroes long runs of a gradient, if threads can.
    pub zero: Option<Word>,
    /// The description of the wide plan, if that is worth trying.
    pub wide: Option<Word>,
    /// The description of the safe plan, if this one is guarded.
    pub safe: Option<Word>,
}

pub fn describe_plan(module: &mut Module, planner: &Planner, plan: &Plan, links: Links) -> Symbol {
    let function = &plan.function;
    let frame = Frame::of(plan);
    let link = |address: Option<Word>| address.unwrap_or(Word::Int(0));
    Image::define(module, |image| {
        let mut ports = Vec::new();
        let mut constants = Vec::new();
        for table in function.all_tables().filter(|&it| plan.class(it) != StorageClass::Unused) {
            let base_slot = int(frame.base(table));
            match function[table].kind {
                TableKind::Port { role, index, .. } => {
                    let Signature { inputs, outputs, .. } = &planner.signature;
                    let ports_of_role = if role.follows_outputs() { outputs } else { inputs };
                    let port = port(image, planner.float, index, &ports_of_role[index]);
                    ports.push(records::Binding {
                        port: image.push(port),
                        role: int(role as i64),
                        is_written: int(role.is_written()),
                        base_slot,
                        strides_slot: int(frame.stride(table, 0)),
                    });
                }
                TableKind::Constant(ref cells) => {
                    let address = image.outside(Definition::Integers(cells.clone()));
                    constants.push(records::Constant { address, base_slot });
                }
                _ => {}
            }
        }
        let identity =
            (&planner.signature.name, planner.float, plan.variant, plan.width, frame.bytes);
        records::Plan {
            first_stage: link(links.stages.first().copied()),
            second_stage: link(links.stages.get(1).copied()),
            context: link(links.context),
            zero: link(links.zero),
            wide: link(links.wide),
            safe: link(links.safe),
            lanes: int(plan.variant.items),
            padding: int(frame::padding(plan.machine.width)),
            has_tape: int(function.stages.len() > 1),
            float_modes: int(if plan.may_flush() { Callee::FLUSH_TO_ZERO } else { 0 }),
            stamp: bits(FxBuildHasher.hash_one(identity)),
            frame_bytes: int(frame.bytes),
            ports: image.list(ports),
            constants: image.list(constants),
            shapes: shapes(image, &planner.signature, plan, &frame),
        }
    })
}

fn port(image: &mut Image, float: Float, index: usize, port: &Port) -> records::Port<Word> {
    let axes = port.shape.iter().map(|axis| records::Axis {
        size: axis.size.map_or(int(-1), int),
        offset: int(axis.offset),
    });
    records::Port {
        index: int(index),
        is_int: int(port.int),
        is_shared: int(port.shared),
        element_bytes: int(if port.int || float == Float::F64 { 8 } else { 4 }),
        scalar_bit: bits(scalar_bit(index, port)),
        axes: image.list(axes),
    }
}

/// The tape's and the scratch's tables, so grouped that a call evaluates each shape once.
fn shapes(image: &mut Image, signature: &Signature, plan: &Plan, frame: &Frame) -> Word {
    type ByRegionAndCell = BTreeMap<(usize, u32), Vec<Table>>;
    let function = &plan.function;
    let mut groups: Vec<(&[Extent], ByRegionAndCell)> = Vec::new();
    let mut known = FxHashMap::default();
    for table in function.all_tables() {
        let key = match plan.class(table) {
            StorageClass::Tape { cell_bytes } => (0, cell_bytes),
            StorageClass::Scratch { stage, cell_bytes } => (stage + 1, cell_bytes),
            StorageClass::Unused | StorageClass::Parameter | StorageClass::Constant => continue,
        };
        let shape = function[table].shape.as_slice();
        let group = *known.entry(shape).or_insert_with(|| {
            groups.push((shape, BTreeMap::new()));
            groups.len() - 1
        });
        groups[group].1.entry(key).or_default().push(table);
    }

    let slots = |table: Table| records::Slots {
        base: int(frame.base(table)),
        span: int(frame.span(table)),
        strides: int(frame.stride(table, 0)),
    };
    let mut lengths = FxHashMap::default();
    let mut shapes = Vec::new();
    for (shape, tables) in groups {
        let axes = Vec::from_iter(shape.iter().map(|axis| {
            *lengths.entry(axis).or_insert_with(|| length(image, signature, plan, axis))
        }));
        let last = tables.values().flatten().last().map_or(0, |&table| frame.stride(table, 0));
        let tables = Vec::from_iter(tables.into_iter().map(|((region, cell_bytes), tables)| {
            records::Alike {
                region: int(region),
                cell_bytes: int(cell_bytes),
                slots: image.list(tables.into_iter().map(slots)),
            }
        }));
        shapes.push(records::Shape {
            axes: image.list(axes),
            tables: image.list(tables),
            last_strides_slot: int(last),
        });
    }
    image.list(shapes)
}

fn length(
    image: &mut Image,
    signature: &Signature,
    plan: &Plan,
    extent: &Extent,
) -> records::Length<Word> {
    let plain = |size, offset| records::Length { size, offset: int(offset), code: int(0) };
    match *extent {
        Extent::Const(n) => plain(int(-1), n),
        Extent::Size(size) => plain(int(size), 0),
        Extent::Binary(Binary::Add, ref a, ref b)
            if let (&Extent::Size(size), &Extent::Const(n)) = (&**a, &**b)
                && i32::try_from(n).is_ok() =>
        {
            plain(int(size), n)
        }
        _ => {
            let function = extents::lower(extent, &plan.function, signature);
            records::Length {
                code: image.outside(Definition::Function(function)),
                ..plain(int(-1), 0)
            }
        }
    }
}
