//! One call from XLA. Its attributes `given` and `wanted` name the slot of each operand and result,
//! as `ltlc/_operator/slots.py` spells them.

use std::borrow::Cow;

use ltlc::{Error, View};

use super::frame::{Buffer, Element, Frame, Readable, refusal};
use crate::kernel::{Kernel, Precision};

/// A role and the name of a port.
type Slot<'a> = (&'a str, &'a str);

pub fn run<T: Precision + Element>(
    kernel: &Kernel,
    compiled: &ltlc::Kernel<T>,
    frame: Frame,
) -> Result<(), Error> {
    let given = slots(frame.attribute("given")?, frame.operands.len())?;
    let wanted = slots(frame.attribute("wanted")?, frame.results.len())?;
    let operands = |role: &'static str| {
        let all = given.iter().zip(&frame.operands);
        all.filter(move |(slot, _)| slot.0 == role).map(|(slot, buffer)| (slot.1, buffer))
    };
    let views = |role| -> Result<Vec<(&str, View<T>)>, Error> {
        operands(role).map(|(name, x)| Ok((name, View::new(x.elements()?, &x.shape)?))).collect()
    };

    // A JAX array may share its memory with a NumPy array that the program goes on changing, so
    // whatever steers an address is copied.
    let mut integers = Vec::new();
    let mut reals = Vec::new();
    let ports = compiled.signature().inputs.iter().zip(&kernel.steering);
    for ((name, buffer), (port, &steers)) in operands("input").zip(ports) {
        if port.int {
            integers.push((name, &buffer.shape, buffer.widened::<i32, i64>()?));
        } else {
            let elements = buffer.elements::<T>()?;
            let elements = if steers { elements.to_vec().into() } else { Cow::from(elements) };
            reals.push((name, &buffer.shape, elements));
        }
    }
    let lengths = operands("lengths").map(|(size, buffer)| Ok((size, lengths(size, buffer)?)));
    let lengths: Vec<_> = lengths.collect::<Result<_, Error>>()?;
    let parameter = operands("parameter").next().map(|(_, buffer)| buffer.widened::<f32, f64>());
    let parameter = parameter.transpose()?.and_then(|elements| elements.first().copied());

    let wrt = wanted.iter().filter(|slot| matches!(slot.0, "gradient" | "hvp")).map(|slot| slot.1);
    let mut call = kernel.configure(compiled.call(), parameter).wrt(&Vec::from_iter(wrt));
    for (name, shape, elements) in &integers {
        call = call.int_input(name, View::new(elements, shape)?);
    }
    for (name, shape, elements) in &reals {
        call = call.input(name, View::new(elements, shape)?);
    }
    for (size, lengths) in &lengths {
        call = call.lengths(size, lengths);
    }

    let wants = |role| wanted.iter().any(|slot| slot.0 == role);
    let results = if wants("tangent") || wants("hvp") {
        let all = call.second_order(&views("cotangent")?, &views("direction")?)?;
        vec![
            ("output", all.outputs),
            ("gradient", all.gradients),
            ("tangent", all.tangents),
            ("hvp", all.hvps),
        ]
    } else if wants("gradient") {
        let all = call.gradient(&views("cotangent")?)?;
        vec![("output", all.outputs), ("gradient", all.gradients)]
    } else {
        vec![("output", call.value()?)]
    };
    for (&(role, name), buffer) in wanted.iter().zip(frame.results) {
        let found = results.iter().find(|(other, _)| *other == role);
        let (_, arrays) =
            found.ok_or_else(|| refusal(format!("no result has the role `{role}`")))?;
        buffer.fill(arrays.get(name)?)?;
    }
    Ok(())
}

fn slots(text: &str, count: usize) -> Result<Vec<Slot<'_>>, Error> {
    let slots: Option<Vec<_>> = text.split_whitespace().map(|slot| slot.split_once('.')).collect();
    slots
        .filter(|slots| slots.len() == count)
        .ok_or_else(|| refusal(format!("`{text}` does not name {count} slots")))
}

fn lengths(size: &str, buffer: &Buffer<Readable>) -> Result<Vec<usize>, Error> {
    let count = |length: i64| {
        usize::try_from(length).map_err(|_| {
            refusal(format!("the lengths of `{size}` must be integers from 0, but one is {length}"))
        })
    };
    buffer.widened::<i32, i64>()?.into_iter().map(count).collect()
}
