//! Holds a call's arguments against each other. Out come the batch, the sizes, and every view that
//! the kernel reads, now known to have the shape that it expects.

use crate::abi::{MAX_SIZE, Role};
use crate::arguments::Arguments;
use crate::buffers::Bytes;
use crate::error::refuse;
use crate::shape::Shape;
use crate::view::RawView;
use crate::{Axis, Error, KernelKind, Port, Signature, SizeFormula};

pub(crate) struct Binding<'a> {
    pub signature: &'a Signature,
    /// The number of items, if the inputs have a batch axis.
    pub batch: Option<usize>,
    pub sizes: Vec<i64>,
    /// The shape that each input came in.
    pub shapes: Vec<Shape>,
    /// Each view with its role and port, and with the batch axis that the ABI asks for.
    pub reads: Vec<(Role, usize, RawView<'a>)>,
}

impl<'a> Binding<'a> {
    pub fn new(signature: &'a Signature, arguments: &Arguments<'a>) -> Result<Self, Error> {
        let mut binding = Binding {
            signature,
            batch: None,
            sizes: vec![0; signature.sizes.len()],
            shapes: Vec::with_capacity(signature.inputs.len()),
            reads: Vec::with_capacity(signature.inputs.len() + 2),
        };
        for (index, (port, view)) in signature.inputs.iter().zip(&arguments.inputs).enumerate() {
            let Some(view) = *view else {
                let (name, shape) = (&port.name, binding.written(port, false));
                refuse!("input `{name}` of `{}` is missing: expected shape {shape}", signature.name)
            };
            binding.shapes.push(view.shape);
            binding.push(Role::Input, index, view);
        }
        binding.infer_batch()?;
        binding.infer_sizes()?;
        for (size, lengths) in arguments.lengths.iter().enumerate() {
            lengths.map_or(Ok(()), |lengths| binding.check_lengths(size, lengths))?;
        }
        binding.size_outputs(arguments)?;
        Ok(binding)
    }

    pub fn items(&self) -> usize {
        self.batch.unwrap_or(1)
    }

    /// Adds a cotangent or a direction.
    pub fn add(&mut self, role: Role, name: &str, view: RawView<'a>) -> Result<(), Error> {
        let index = self.signature.real_port(role, name)?;
        let (what, expected) = match role {
            Role::Cotangent => ("cotangent", self.full_shape(&self.signature.outputs[index])?),
            _ => ("direction", self.shapes[index]),
        };
        if view.shape != expected && !view.shape.is_empty() {
            refuse!("the {what} of `{name}` has shape {:?}, but expected {expected:?}", view.shape);
        }
        if self.reads.iter().any(|read| (read.0, read.1) == (role, index)) {
            refuse!("the {what} of `{name}` is given twice");
        }
        self.push(role, index, view);
        Ok(())
    }

    /// The shape of what the kernel writes for `port`.
    pub fn full_shape(&self, port: &Port) -> Result<Shape, Error> {
        let extent = |axis: &Axis| axis.size.map_or(0, |size| self.sizes[size]) + axis.offset;
        let extents = port.shape.iter().map(|axis| extent(axis).max(0) as usize);
        Shape::new(self.batch.filter(|_| !port.shared).into_iter().chain(extents))
    }

    /// A table that is an output may be far larger than any input, so it has a table's limit.
    pub fn check_output_tables(&self, cell_bytes: usize, limit: u64) -> Result<(), Error> {
        for port in self.signature.outputs.iter().filter(|_| self.signature.kind == KernelKind::Dp)
        {
            let bytes = self.full_shape(port)?.count().saturating_mul(cell_bytes) as u64;
            if bytes > limit && !port.shape.is_empty() {
                let message = format!(
                    "the output `{}` needs {} of memory, over the limit of {}\n  = hint: use smaller \
                     inputs, or raise the limit (`max_memory`, or `--max-memory`)",
                    port.name,
                    Bytes(bytes),
                    Bytes(limit)
                );
                return Err(Error::new(crate::ErrorKind::Memory, message));
            }
        }
        Ok(())
    }

    fn push(&mut self, role: Role, index: usize, view: RawView<'a>) {
        let port = &self.signature.ports(role)[index];
        let view = if port.shared { view } else { view.with_batch_axis(port.shape.len()) };
        self.reads.push((role, index, view));
    }

    fn inputs(&self) -> impl Iterator<Item = (&'a Port, &Shape)> {
        self.signature.inputs.iter().zip(&self.shapes)
    }

    fn infer_batch(&mut self) -> Result<(), Error> {
        let mut first: Option<(&Port, Shape, Option<usize>)> = None;
        for (port, &shape) in self.inputs() {
            let batch = match shape.len().checked_sub(port.shape.len()) {
                Some(0) if port.shared || shape.is_empty() => continue,
                Some(0) => None,
                Some(1) if !port.shared => Some(shape[0]),
                _ => return Err(self.mismatch(port, shape, "")),
            };
            let (other, other_shape, other_batch) = *first.get_or_insert((port, shape, batch));
            if batch != other_batch {
                let items = |batch: Option<usize>| match batch {
                    Some(items) => format!("a batch of {items}"),
                    None => "no batch axis".to_owned(),
                };
                refuse!(
                    "input `{}` has {} (shape {shape:?}), but `{}` has {} (shape {other_shape:?})",
                    port.name,
                    items(batch),
                    other.name,
                    items(other_batch)
                );
            }
        }
        self.batch = first.and_then(|(.., batch)| batch);
        if self.items() > MAX_SIZE as usize {
            refuse!("a batch may have at most {MAX_SIZE} items, but this has {}", self.items());
        }
        Ok(())
    }

    fn infer_sizes(&mut self) -> Result<(), Error> {
        let signature = self.signature;
        let mut sources: Vec<Option<&Port>> = vec![None; signature.sizes.len()];
        for (port, &shape) in signature.inputs.iter().zip(&self.shapes) {
            for (axis, &extent) in port.shape.iter().zip(&shape[shape.len() - port.shape.len()..]) {
                let value = extent as i128 - i128::from(axis.offset);
                let Some(size) = axis.size else {
                    if value == 0 {
                        continue;
                    }
                    let rules = signature.kind == KernelKind::Rules;
                    let hint =
                        if rules { ": a row for each atom, a column for each frame" } else { "" };
                    return Err(self.mismatch(port, shape, hint));
                };
                let (name, least) = (&signature.sizes[size], signature.least_length());
                let detail = match sources[size] {
                    Some(source) if value != self.sizes[size].into() => format!(
                        ": `{name}` is {value} here and {} in `{}`",
                        self.sizes[size], source.name
                    ),
                    None if value < least.into() || value > MAX_SIZE.into() => {
                        format!(
                            ": `{name}` would be {value}, and must be from {least} to {MAX_SIZE}"
                        )
                    }
                    _ => {
                        sources[size].get_or_insert(port);
                        self.sizes[size] = value as i64;
                        continue;
                    }
                };
                return Err(self.mismatch(port, shape, &detail));
            }
        }
        for sum in &signature.sums {
            let name = &signature.sizes[sum.size];
            let given = self.sizes[sum.size];
            let expected: i64 = sum.terms.iter().map(|&term| self.sizes[term]).sum();
            if let Some(port) = sources[sum.size].filter(|_| given != expected) {
                refuse!(
                    "`{name}` is {given} in input `{}`, and {expected} by the other inputs",
                    port.name
                );
            }
        }
        Ok(())
    }

    /// Makes each axis of an output table long enough for every item.
    fn size_outputs(&mut self, arguments: &Arguments) -> Result<(), Error> {
        for SizeFormula { size, formula } in &self.signature.formulas {
            let mut longest = 0;
            for item in 0..self.items().max(1) {
                let scalar = |input: usize| {
                    // SAFETY: a formula names only `int` scalars, whose views hold `i64`s.
                    arguments.inputs[input].map_or(0, |view| unsafe { view.scalar(item) })
                };
                let padded = |size: usize| self.sizes[size];
                let own = |size: usize| match arguments.lengths[size].and_then(|it| it.get(item)) {
                    Some(&length) => length.min(padded(size) as usize) as i64,
                    None => padded(size),
                };
                let lengths = [formula.evaluate(&padded, &scalar), formula.evaluate(&own, &scalar)];
                longest = lengths.into_iter().flatten().fold(longest, i64::max);
            }
            let name = &self.signature.sizes[*size];
            let mut axes = self.signature.inputs.iter().flat_map(|input| &input.shape);
            if axes.any(|axis| axis.size == Some(*size)) && self.sizes[*size] != longest {
                refuse!("`{name}` is {longest}, but an input has it as {}", self.sizes[*size]);
            }
            if longest > MAX_SIZE {
                refuse!(
                    "an output's axis `{name}` would be {longest}, over the limit of {MAX_SIZE}"
                );
            }
            self.sizes[*size] = longest;
        }
        Ok(())
    }

    fn check_lengths(&self, size: usize, lengths: &[usize]) -> Result<(), Error> {
        let (name, items) = (&self.signature.sizes[size], self.items());
        if lengths.len() != items {
            let given = lengths.len();
            refuse!("`{name}` needs one length for each item: expected {items}, but got {given}");
        }
        Ok(())
    }

    fn mismatch(&self, port: &Port, shape: Shape, detail: &str) -> Error {
        let mut expected = self.written(port, false);
        if port.shared {
            expected += " (it is shared, so it has no batch axis)";
        } else {
            expected = format!("{expected} or {}", self.written(port, true));
        }
        let name = &port.name;
        let message =
            format!("input `{name}` has shape {shape:?}, but expected {expected}{detail}");
        Error::new(crate::ErrorKind::Argument, message)
    }

    /// A port's shape as the source writes it.
    fn written(&self, port: &Port, batched: bool) -> String {
        let axes = port.shape.iter().map(|axis| self.signature.axis_text(axis));
        let axes: Vec<_> = batched.then(|| "batch".to_owned()).into_iter().chain(axes).collect();
        format!("[{}]", axes.join(", "))
    }
}
