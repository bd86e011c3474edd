//! From `[NAME=]INPUT` arguments to arrays in the kernel's types and layout.

use std::path::{Path, PathBuf};

use ltlc::{Error, KernelKind, Signature};
use ltlc_runtime::Port;

use super::data::{Array, ArrayFile, Element, TableFlags};
use super::logits::{self, Layout};
use super::terminal::misuse;

/// What an argument gives for one input.
pub enum Given {
    Number { text: String, real: f64 },
    File(PathBuf, Box<ArrayFile>),
}

impl Given {
    pub fn file(path: &Path, tables: &TableFlags) -> Result<Given, Error> {
        Ok(Given::File(path.to_owned(), Box::new(ArrayFile::open(path, tables)?)))
    }

    /// The bytes of each value, for an `.npy` of reals.
    pub fn float_bytes(&self) -> Option<u64> {
        match self {
            Given::File(_, file) => file.float_bytes(),
            Given::Number { .. } => None,
        }
    }

    /// The array for `port`, and for logits how the file laid them out.
    pub fn read<T: Element>(
        self,
        port: &Port,
        signature: &Signature,
        time_major: bool,
    ) -> Result<(Array<T>, Option<Layout>), Error> {
        match self {
            Given::File(path, file) if signature.kind == KernelKind::Rules => {
                let (array, layout) = logits::read(*file, &path, signature, time_major)?;
                Ok((array, Some(layout)))
            }
            _ => Ok((self.read_as_it_is(port)?, None)),
        }
    }

    /// The array for any port but the logits of rules.
    pub fn read_as_it_is<T: Element>(self, port: &Port) -> Result<Array<T>, Error> {
        match self {
            Given::Number { text, real } => {
                let value = text.parse().map_or_else(|_| T::from_real(real), T::from_int);
                let value = value.map_err(|why| misuse(format!("`{}`: {why}", port.name)))?;
                Ok(Array::scalar(value))
            }
            Given::File(_, file) if matches!(*file, ArrayFile::Table(_)) => {
                // A table has two axes even where it means a vector or a number.
                let mut array = file.into_array()?;
                while array.shape.len() > port.shape.len()
                    && let Some(axis) = array.shape.iter().position(|&extent| extent == 1)
                {
                    array.shape.remove(axis);
                }
                Ok(array)
            }
            Given::File(_, file) => file.into_array(),
        }
    }
}

/// Opens what each argument names. The result follows the signature's inputs.
pub fn open(
    arguments: &[String],
    signature: &Signature,
    tables: &TableFlags,
) -> Result<Vec<Option<Given>>, Error> {
    let mut given: Vec<Option<Given>> = signature.inputs.iter().map(|_| None).collect();
    for argument in arguments {
        let (index, text) = split(argument, signature)?;
        let port = &signature.inputs[index];
        if given[index].is_some() {
            return Err(misuse(format!("`{}` is given twice", port.name)));
        }
        given[index] = Some(match text.parse::<f64>() {
            Ok(real) if port.shape.is_empty() => Given::Number { text: text.to_owned(), real },
            Ok(_) if !Path::new(text).exists() => {
                let port = declaration(port, signature);
                return Err(misuse(format!("`{port}` needs a file, not the number {text}")));
            }
            _ => Given::file(Path::new(text), tables)?,
        });
    }
    Ok(given)
}

/// The input that an argument is for, and the text after its name.
fn split<'a>(argument: &'a str, signature: &Signature) -> Result<(usize, &'a str), Error> {
    let ports = &signature.inputs;
    let named = argument.split_once('=');
    let known = named
        .and_then(|(name, text)| Some((ports.iter().position(|port| port.name == name)?, text)));
    let takes = || format!("`{}` takes {}", signature.name, declarations(ports, signature));
    match (known, named) {
        (Some(found), _) => Ok(found),
        // A path may hold a `=` too.
        (None, Some((name, _))) if !name.contains('/') && !Path::new(argument).exists() => {
            Err(misuse(format!("no input is named `{name}`: {}", takes())))
        }
        (None, _) if ports.len() == 1 => Ok((0, argument)),
        (None, _) => {
            Err(misuse(format!("say which input this is, as NAME={argument}: {}", takes())))
        }
    }
}

/// Ports as a `dp` declares them.
pub fn declarations(ports: &[Port], signature: &Signature) -> String {
    Vec::from_iter(ports.iter().map(|port| declaration(port, signature))).join(", ")
}

pub fn declaration(port: &Port, signature: &Signature) -> String {
    let axes = port.shape.iter().map(|axis| signature.axis_text(axis));
    let shared = if port.shared { "shared " } else { "" };
    let element = match (port.int, port.shape.is_empty()) {
        (true, _) => "int",
        (false, true) => "real",
        (false, false) => "",
    };
    let axes = Vec::from_iter(axes).join(", ");
    let shape = if axes.is_empty() { axes } else { format!("[{axes}]") };
    format!("{shared}{}: {element}{shape}", port.name)
}

/// Reads `L=INPUT`, if it is given.
pub fn frame_counts(
    argument: Option<&str>,
    tables: &TableFlags,
) -> Result<Option<Vec<usize>>, Error> {
    match argument.map(|text| lengths(text, tables)).transpose()? {
        Some((size, _)) if size != "L" => {
            Err(misuse(format!("rules have one size, `L`, and no `{size}`")))
        }
        given => Ok(given.map(|(_, lengths)| lengths)),
    }
}

/// Reads `SIZE=INPUT`: a list such as `120,87`, or a file of integers.
pub fn lengths(argument: &str, tables: &TableFlags) -> Result<(String, Vec<usize>), Error> {
    let Some((size, text)) = argument.split_once('=') else {
        return Err(misuse(format!("`--len {argument}` needs a size's name, as in L={argument}")));
    };
    let is_list = text.chars().all(|c| c.is_ascii_digit() || ",-+. ".contains(c));
    let lengths: Vec<i64> = if is_list {
        let length = |item: &str| {
            let wrong = format!("`--len {argument}`: expected an integer, found `{item}`");
            item.trim().parse().map_err(|_| misuse(wrong))
        };
        text.split_terminator(',').map(length).collect::<Result<_, _>>()?
    } else {
        let Array { shape, values } =
            ArrayFile::open(Path::new(text), &tables.scoped())?.into_array()?;
        if shape.iter().filter(|&&extent| extent != 1).count() > 1 {
            return Err(misuse(format!("{text} has shape {shape:?}, not one length an item")));
        }
        values
    };
    let natural = |length: i64| {
        length.try_into().map_err(|_| misuse(format!("`--len {argument}`: {length} is negative")))
    };
    Ok((size.to_owned(), lengths.into_iter().map(natural).collect::<Result<_, _>>()?))
}
