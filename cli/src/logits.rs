//! Logits as a file lays them out, to and from the kernel's `[N, L]` or `[B, N, L]`.

use std::path::Path;

use ltlc::internals::{self, code, refuse_distributions};
use ltlc::{Error, Program, Real, Scores, Signature, View};
use rustc_hash::FxHashMap;

use super::data::{Array, ArrayFile, Element, Table, could_be_classes};
use super::terminal::{counted, misuse};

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
    rules: &Signature,
    time_major: bool,
) -> Result<(Array<T>, Layout), Error> {
    let atoms = &rules.atoms;
    let refuse = |why: String| misuse(format!("`logits` in {} {why}", path.display()));
    if let ArrayFile::Table(table) = &file {
        let is_softmax = rules.scores == Scores::Softmax;
        let columns = table.column_names();
        if let Some(places) = find_atoms(atoms, &columns).map_err(refuse)? {
            let extra = table.with_scores(others(&columns, &places));
            if let Some(&other) = extra.first() {
                if is_softmax {
                    let mut places = places;
                    places.sort_unstable();
                    let fix = format!("pass {}", table.flag_for(&places));
                    return Err(refuse(competitor("column", columns[other], &fix)));
                }
                // Without the other classes, the kernel could not tell a distribution from logits.
                if let Ok(all) = table.columns::<f64>(&[&places[..], &extra].concat()) {
                    let all = all.transposed();
                    refuse_distributions(rules, &View::new(&all.values, &all.shape)?)?;
                }
            }
            let layout = Layout { time_major: true, atoms: Some(inverse(&places)) };
            return Ok((table.columns(&places)?.transposed(), layout));
        }
        let rows = table.row_names();
        if let Some(places) = find_atoms(atoms, &rows).map_err(refuse)? {
            if let Some(other) = others(&rows, &places).next() {
                if is_softmax {
                    return Err(refuse(competitor("row", rows[other], "delete it")));
                }
                let all = table.to_array::<f64>()?;
                refuse_distributions(rules, &View::new(&all.values, &all.shape)?)?;
            }
            let layout = Layout { time_major: false, atoms: Some(inverse(&places)) };
            return Ok((table.to_array()?.rows(&places), layout));
        }
        check_unnamed(table, atoms.len(), time_major).map_err(refuse)?;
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
pub fn find_atoms(atoms: &[String], names: &[&str]) -> Result<Option<Vec<usize>>, String> {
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

/// The indices of the names that are no atom's.
fn others(names: &[&str], places: &[usize]) -> impl Iterator<Item = usize> + use<> {
    let mut is_atom = vec![false; names.len()];
    places.iter().for_each(|&place| is_atom[place] = true);
    (0..names.len()).filter(move |&index| !is_atom[index])
}

fn competitor(part: &str, name: &str, fix: &str) -> String {
    format!(
        "has the {part} {}, which is no atom, but under `scores softmax` every class competes\n \
         = hint: add it to the atoms or, if it is no class, {fix}",
        code(name),
    )
}

/// Whether the names only count, as R's `V1, V2` do, and so give no order.
pub fn only_count(names: &[&str]) -> bool {
    let index =
        |name: &&str| name.trim_start_matches(|c: char| !c.is_ascii_digit()).parse::<u64>().ok();
    names.iter().all(|name| index(name).is_some()) && names.iter().map(index).is_sorted()
}

/// Refuses names that could be the atoms' in another spelling, and so in another order.
fn check_unnamed(table: &Table, atoms: usize, time_major: bool) -> Result<(), String> {
    let rows = if time_major { Vec::new() } else { table.row_names() };
    let mut candidates = [table.data_names(), rows].into_iter();
    match candidates.find(|names| names.len() == atoms && atoms > 1 && !only_count(names)) {
        Some(names) if !table.is_chosen => Err(format!(
            "has names such as {}, but no atom's\n = hint: use the atoms' names, or pass {} if it \
             is in their order",
            code(names[0]),
            table.flag_for_all(),
        )),
        _ => Ok(()),
    }
}

/// Refuses an `.npy` of integers that could be labels.
pub fn refuse_classes<T: Copy + Into<f64>>(integers: &Array<T>) -> Result<(), Error> {
    let values = || integers.values.iter().map(|&value| value.into() as i64);
    let is_signs = values().all(|value| value.abs() == 1);
    if is_signs || !could_be_classes(values()) {
        return Ok(());
    }
    Err(misuse(
        "`logits` holds integers, which could be class numbers\n = hint: save logits as floats; \
         `ltlc verify` takes labels",
    ))
}

/// Refuses an item of `[N, L]` or `[B, N, L]` logits that all lie in [0, 1].
/// Wrong `lengths` are left for the call to report.
pub fn refuse_sigmoids<T: Real>(
    program: &Program,
    logits: &Array<T>,
    lengths: &[usize],
) -> Result<(), Error> {
    let &[.., atoms @ (1..), padded @ (1..)] = &logits.shape[..] else { return Ok(()) };
    for (item, values) in logits.values.chunks(atoms * padded).enumerate() {
        let frames = lengths.get(item).map_or(padded, |&length| length.min(padded));
        let item = View::strided(values, 0, &[atoms, frames], &[padded as isize, 1])?;
        internals::refuse_sigmoids(program, &item)?;
    }
    Ok(())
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
        Err(wrong
            + "\n = hint: it has a row for each atom already; transpose it, or leave out any `--time-major`")
    } else {
        Err(wrong + "\n = hint: if it has a row for each frame, pass `--time-major`")
    }
}
