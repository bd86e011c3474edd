//! Logits as a file lays them out, to and from the kernel's `[N, L]` or `[B, N, L]`.

use std::path::Path;

use rustc_hash::FxHashMap;

use super::formats::{Array, ArrayFile, Element};
use super::terminal::{counted, misuse, warn};
use crate::Error;

/// How a file differs from the kernel's layout.
#[derive(Clone, Debug)]
pub struct Layout {
    time_major: bool,
    /// For a table that names the atoms, their indices in the table's order.
    atoms: Option<Vec<usize>>,
}

impl Layout {
    pub fn is_time_major(&self) -> bool {
        self.time_major
    }

    /// Puts the rows of a direction that names no atoms, and so follows this file's order, in the
    /// kernel's.
    pub fn lend_order<T: Copy>(&self, own: &Layout, direction: Array<T>) -> Array<T> {
        match (&self.atoms, &own.atoms, &direction.shape[..]) {
            (Some(atoms), None, [_, _]) => direction.rows(&inverse(atoms)),
            _ => direction,
        }
    }

    /// Lays out a derivative as the file was.
    pub fn restore<T: Copy>(&self, mut array: Array<T>) -> Array<T> {
        if let Some(atoms) = &self.atoms {
            array = array.rows(atoms);
        }
        if self.time_major { array.transposed() } else { array }
    }
}

/// The logits in `file`, with a row for each atom.
pub fn read<T: Element>(
    file: ArrayFile,
    path: &Path,
    atoms: &[String],
    time_major: bool,
) -> Result<(Array<T>, Layout), Error> {
    let refuse = |why: String| misuse(format!("`logits` in {} {why}", path.display()));
    if let ArrayFile::Table(table) = &file {
        for (names, in_columns) in [(&table.column_names, true), (&table.row_names, false)] {
            let Some(places) = find_atoms(atoms, names).map_err(refuse)? else { continue };
            let array = match in_columns {
                true => table.columns(&places)?.transposed(),
                false => table.rows(&places)?,
            };
            warn_of_unused(path, if in_columns { "column" } else { "row" }, names, &places);
            let layout = Layout { time_major: in_columns, atoms: Some(inverse(&places)) };
            return Ok((array, layout));
        }
        let could_be_atoms = |names: &[String]| {
            names.len() == atoms.len() && names.iter().any(|name| name.parse::<usize>().is_err())
        };
        if could_be_atoms(&table.column_names) || could_be_atoms(&table.row_names) {
            let (path, part) = (path.display(), if time_major { "columns" } else { "rows" });
            warn(format!("{path} names no atom, so its {part} are taken to be in their order"));
        }
    }
    let array: Array<T> = file.into_array()?;
    check_shape(&array.shape, atoms.len(), time_major).map_err(refuse)?;
    let array = if time_major { array.transposed() } else { array };
    Ok((array, Layout { time_major, atoms: None }))
}

/// The indices of `places`, from that of the least.
fn inverse(places: &[usize]) -> Vec<usize> {
    let mut order: Vec<usize> = (0..places.len()).collect();
    order.sort_by_key(|&index| places[index]);
    order
}

/// Where each atom is among `names`, or `None` if no atom is. Letter case matters only where it
/// tells two names apart.
fn find_atoms(atoms: &[String], names: &[String]) -> Result<Option<Vec<usize>>, String> {
    let mut spellings = FxHashMap::<String, Vec<usize>>::default();
    for (place, name) in names.iter().enumerate() {
        spellings.entry(name.to_lowercase()).or_default().push(place);
    }
    let alike = |atom: &String| spellings.get(&atom.to_lowercase());
    let Some(found) = atoms.iter().find(|atom| alike(atom).is_some()) else { return Ok(None) };
    let mut taken = vec![false; names.len()];
    let place = |atom: &String| {
        let alike =
            alike(atom).ok_or_else(|| format!("names the atom `{found}`, but not `{atom}`"))?;
        let exact: Vec<usize> = alike.iter().copied().filter(|&at| names[at] == *atom).collect();
        match if exact.is_empty() { alike } else { &exact }[..] {
            [place] if !std::mem::replace(&mut taken[place], true) => Ok(place),
            [_] => Err(format!("has one name for `{atom}` and an atom in another letter case")),
            _ => Err(format!("names the atom `{atom}` more than once")),
        }
    };
    atoms.iter().map(place).collect::<Result<_, _>>().map(Some)
}

fn warn_of_unused(path: &Path, noun: &str, names: &[String], places: &[usize]) {
    let mut unused: Vec<Option<&String>> = names.iter().map(Some).collect();
    places.iter().for_each(|&place| unused[place] = None);
    let is_clock = |name: &&String| ["frame", "time", "t"].contains(&name.to_lowercase().as_str());
    let unused: Vec<&String> =
        unused.into_iter().flatten().filter(|name| !is_clock(name)).collect();
    if let Some(first) = unused.first() {
        let count = counted(unused.len(), noun);
        warn(format!(
            "left out {count} of {}, since no atom has a name such as `{first}`",
            path.display()
        ));
    }
}

fn check_shape(shape: &[usize], atoms: usize, time_major: bool) -> Result<(), String> {
    let item = if time_major { format!("L, {atoms}") } else { format!("{atoms}, L") };
    let wrong = format!(
        "has shape {shape:?}, but {} need [{item}] or [B, {item}]",
        counted(atoms, "atom"),
    );
    let (&[rows, columns] | &[_, rows, columns]) = shape else { return Err(wrong) };
    let (along_atoms, other) = if time_major { (columns, rows) } else { (rows, columns) };
    if along_atoms == atoms {
        Ok(())
    } else if other != atoms {
        Err(wrong)
    } else if time_major {
        Err(wrong + "\n = hint: it has a row for each atom already; leave out `--time-major`")
    } else {
        Err(wrong + "\n = hint: if it has a row for each frame, pass `--time-major`")
    }
}

/// Warns if every entry, padding aside, lies in [0, 1].
pub fn warn_of_probabilities<T: Copy + Into<f64>>(logits: &Array<T>, lengths: Option<&[usize]>) {
    let &[.., atoms, frames @ (1..)] = &logits.shape[..] else { return };
    let mut entries = logits.values.chunks(frames).enumerate().flat_map(|(index, row)| {
        let length = lengths.and_then(|lengths| lengths.get(index / atoms));
        row.iter().take(*length.unwrap_or(&frames))
    });
    if !logits.values.is_empty() && entries.all(|&entry| (0.0..=1.0).contains(&entry.into())) {
        warn(
            "the logits all lie in [0, 1], so they look like probabilities\n = hint: an atom holds \
             where its logit is above 0; pass ln(p / (1 - p)), or ln(p) with `--scores softmax`",
        );
    }
}
