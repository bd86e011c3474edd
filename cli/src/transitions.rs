//! A file of scores for each pair of neighbouring labels goes in, and its entries come out in the
//! order of the atoms.

use std::path::Path;

use ltlc::Error;
use ltlc::internals::{code, unreadable};

use super::data::{Array, ArrayFile, TableFlags};
use super::logits::{find_atoms, only_count};

/// Row by row. A table in another order than the atoms' must name both its rows and its columns.
pub fn read(path: &Path, atoms: &[String], tables: &TableFlags) -> Result<Vec<f64>, Error> {
    let file = ArrayFile::open(path, tables)?;
    let places = |names: Vec<&str>| match find_atoms(atoms, &names) {
        Ok(None) if !only_count(&names) => {
            Err(unreadable(path, format!("it has names such as {}, but no atom's", code(names[0]))))
        }
        found => found.map_err(|why| unreadable(path, format!("it {why}"))),
    };
    let (rows, columns) = match &file {
        ArrayFile::Table(table) => (places(table.row_names())?, places(table.data_names())?),
        ArrayFile::Npy(_) => (None, None),
    };
    let matrix: Array<f64> = file.into_array()?;
    let count = atoms.len();
    if matrix.shape != [count, count] {
        let why =
            format!("it has shape {:?}, but the transitions are [{count}, {count}]", matrix.shape);
        return Err(unreadable(path, why));
    }
    match (rows, columns) {
        (Some(rows), Some(columns)) => {
            Ok(matrix.transposed().rows(&columns).transposed().rows(&rows).values)
        }
        (Some(places), None) | (None, Some(places)) if !places.is_sorted() => Err(unreadable(
            path,
            "it names only its rows or only its columns, and not in the atoms' order\n  = hint: \
             name both, or put both in that order",
        )),
        _ => Ok(matrix.values),
    }
}
