//! The folders and files that `mine` and `verify` are given go in, and named traces come out.

use std::fs;
use std::path::{Path, PathBuf};

use rustc_hash::{FxHashMap, FxHashSet};

use super::formats::{LabelFile, Vocabulary};
use super::terminal::{misuse, warn};
use crate::diag::{Source, code, unreadable};
use crate::{Error, Labels, limits};

/// What the files of traces end in. MS-TCN's recognition output has no extension.
const EXTENSIONS: [&str; 4] = ["txt", "csv", "tsv", "npy"];

pub struct Trace {
    pub name: String,
    pub path: PathBuf,
    /// `None` for a file of numbers, which is read when its turn comes.
    pub labels: Option<Labels>,
}

/// The traces in `paths`, in order, or those of them that the bundles list.
pub fn read(paths: &[PathBuf], bundles: &[PathBuf], atoms: &[String]) -> Result<Vec<Trace>, Error> {
    let (split, vocabulary) = (Split::read(bundles)?, Vocabulary::new(atoms));
    let mut traces = Vec::new();
    for path in paths {
        let files = if path.is_dir() { files_in(path, &split)? } else { vec![path.clone()] };
        for path in files {
            let found = traces_in(&path, &vocabulary)?.into_iter();
            let listed = found.filter(|(name, _)| split.admits(name));
            traces.extend(listed.map(|(name, labels)| Trace { name, path: path.clone(), labels }));
        }
    }
    split.check_found(&traces)?;
    tell_apart(&mut traces);
    Ok(traces)
}

fn traces_in(path: &Path, vocabulary: &Vocabulary) -> Result<Vec<(String, Option<Labels>)>, Error> {
    let name = stem(&path.to_string_lossy()).to_owned();
    if has_extension(path, &["npy", "npz", "pt"]) {
        return Ok(vec![(name, None)]);
    }
    Ok(match LabelFile::read(path, vocabulary)? {
        LabelFile::Video(labels) => vec![(name, Some(labels))],
        LabelFile::Videos(all) => all.into_iter().map(|(name, all)| (name, Some(all))).collect(),
        LabelFile::Numbers => vec![(name, None)],
    })
}

fn has_extension(path: &Path, extensions: &[&str]) -> bool {
    path.extension().is_some_and(|own| extensions.iter().any(|one| own.eq_ignore_ascii_case(one)))
}

/// A video's name, from that of its file on any system.
fn stem(file: &str) -> &str {
    let name = file.rsplit(['/', '\\']).next().unwrap_or(file);
    match name.rsplit_once('.') {
        Some((stem, _)) if has_extension(Path::new(name), &EXTENSIONS) => stem,
        _ => name,
    }
}

/// The files of traces in a folder, by name.
fn files_in(folder: &Path, split: &Split) -> Result<Vec<PathBuf>, Error> {
    let entries = fs::read_dir(folder).and_then(|all| all.map(|entry| Ok(entry?.path())).collect());
    let mut paths: Vec<PathBuf> = entries.map_err(|why| unreadable(folder, why))?;
    paths.retain(|path| !stem(&path.to_string_lossy()).starts_with('.'));
    paths.sort();
    let (mut files, strays): (Vec<_>, Vec<_>) = paths.into_iter().partition(|path| {
        !path.is_dir() && (path.extension().is_none() || has_extension(path, &EXTENSIONS))
    });
    if files.is_empty() {
        return Err(unreadable(folder, "it has no .txt, .csv, .tsv or .npy files"));
    }
    if let Some(stray) = strays.first() {
        let more = (strays.len() > 1).then(|| format!(" and {} more", strays.len() - 1));
        let (stray, more) = (stray.display(), more.unwrap_or_default());
        warn(format!("left out {stray}{more}: traces are .txt, .csv, .tsv or .npy files"));
    }
    // A table may hold any video.
    files.retain(|path| {
        has_extension(path, &["csv", "tsv"]) || split.admits(stem(&path.to_string_lossy()))
    });
    Ok(files)
}

/// Where traces have one name, their files' paths go before it.
fn tell_apart(traces: &mut [Trace]) {
    let mut uses = FxHashMap::<String, usize>::default();
    traces.iter().for_each(|trace| *uses.entry(trace.name.clone()).or_default() += 1);
    if let Some(Trace { name, .. }) = traces.iter().find(|trace| uses[&trace.name] > 1) {
        warn(format!("{} traces are named {}, and each counts", uses[name], code(name)));
    }
    for trace in traces.iter_mut().filter(|trace| uses[&trace.name] > 1) {
        trace.name = format!("{}:{}", trace.path.display(), trace.name);
    }
}

/// The videos that bundles list: a file's name on each line. Without bundles, every video.
struct Split {
    /// By name in lower case: its place in the order of all the lines, and where it is written.
    listed: FxHashMap<String, (usize, String)>,
}

impl Split {
    fn read(bundles: &[PathBuf]) -> Result<Split, Error> {
        let mut listed = FxHashMap::default();
        for path in bundles {
            let source = Source::read(path, limits::SOURCE_MIB)?;
            // A spreadsheet may have put quotes and separators around the names.
            let is_padding = |c: char| c.is_whitespace() || "\",;".contains(c);
            let lines = (1..).zip(source.text().lines().map(|line| line.trim_matches(is_padding)));
            let mut names = lines.filter(|(_, line)| !line.is_empty() && !line.starts_with('#'));
            let first = names.next().ok_or_else(|| unreadable(path, "it lists no videos"))?;
            for (number, line) in std::iter::once::<(usize, _)>(first).chain(names) {
                let place = format!("line {number} of {} lists {}", path.display(), code(line));
                let order = listed.len();
                listed.entry(Split::key(line)).or_insert((order, place));
            }
        }
        Ok(Split { listed })
    }

    fn key(name: &str) -> String {
        stem(name).to_lowercase()
    }

    fn admits(&self, name: &str) -> bool {
        self.listed.is_empty() || self.listed.contains_key(&Split::key(name))
    }

    fn check_found(&self, traces: &[Trace]) -> Result<(), Error> {
        let found: FxHashSet<_> = traces.iter().map(|trace| Split::key(&trace.name)).collect();
        let missing = self.listed.iter().filter(|(name, _)| !found.contains(*name));
        match missing.map(|(_, place)| place).min() {
            Some((_, place)) => Err(misuse(format!("{place}, but no trace has that name"))),
            None => Ok(()),
        }
    }
}
