//! A file of scores for each pair of neighbouring labels goes in, and its entries come out in the
//! order of the atoms.

use std::path::Path;

use ltlc::Error;
use ltlc::internals::{code, unreadable};

use super::data::{Array, ArrayFile, TableFlags};
use super::logits::{find_atoms, only_count};

/// Row by row. A table that names only its rows, or only its columns, has both in that order.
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
    let rows = rows.or(columns.clone()).unwrap_or_else(|| (0..count).collect());
    let columns = columns.as_ref().unwrap_or(&rows);
    Ok(matrix.transposed().rows(columns).transposed().rows(&rows).values)
}
