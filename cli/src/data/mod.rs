//! Users' data files: `.npy`, text tables and labels come in, and `.npy` goes out.

mod ambiguity;
mod array;
mod cell;
mod flags;
mod heading;
mod labels;
mod npy;
mod segments;
mod sheet;
mod table;
mod vocabulary;

use std::fs::File;
use std::io::{BufRead, BufReader};
use std::path::Path;

pub use array::{Array, Element};
pub use flags::TableFlags;
pub use labels::{LabelFile, could_be_classes, from_classes};
use ltlc::Error;
use ltlc::internals::unreadable;
pub use npy::{Npy, is_as_written, write_npy};
pub use segments::Ends;
pub use table::Table;
pub use vocabulary::Vocabulary;

/// The largest text file of data: a hundred million labels, or so.
const TEXT_MIB: usize = 1024;

/// An open file of numbers. The values of an `.npy` are read once their type is chosen.
pub enum ArrayFile {
    Npy(Npy),
    Table(Table),
}

impl ArrayFile {
    /// Goes by the first byte, which starts no UTF-8 text, and not by the name, so that a pipe will do.
    pub fn open(path: &Path, flags: &TableFlags) -> Result<ArrayFile, Error> {
        let mut reader = BufReader::new(File::open(path).map_err(|why| unreadable(path, why))?);
        let start = reader.fill_buf().map_err(|why| unreadable(path, why))?;
        if start.first() == npy::MAGIC.first() {
            Npy::open(path, reader).map(ArrayFile::Npy)
        } else if start.starts_with(b"PK\x03\x04") {
            let why = "it is an archive (.npz, .pt or .xlsx); save one array as .npy or .csv";
            Err(unreadable(path, why))
        } else if path.extension().is_some_and(|extension| extension.eq_ignore_ascii_case("npy")) {
            Err(unreadable(path, "it does not begin as an .npy file does"))
        } else {
            Table::read(path, reader, flags).map(ArrayFile::Table)
        }
    }

    /// The bytes of each value, for an `.npy` of reals.
    pub fn float_bytes(&self) -> Option<u64> {
        match self {
            ArrayFile::Npy(npy) => npy.float_bytes(),
            ArrayFile::Table(_) => None,
        }
    }

    pub fn is_integer(&self) -> bool {
        matches!(self, ArrayFile::Npy(npy) if npy.is_integer())
    }

    /// The values. A table has two axes.
    pub fn into_array<T: Element>(self) -> Result<Array<T>, Error> {
        match self {
            ArrayFile::Npy(npy) => npy.into_array(),
            ArrayFile::Table(table) => table.to_array(),
        }
    }
}
