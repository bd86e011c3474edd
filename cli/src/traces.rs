//! The folders and files that `mine` and `verify` are given go in, and named traces come out.

use std::fs;
use std::path::{Path, PathBuf};

use ltlc::internals::{SOURCE_MIB, TextFile, code, unreadable};
use ltlc::{Error, Labels};
use rustc_hash::{FxHashMap, FxHashSet};

use super::data::{Array, Ends, LabelFile, Vocabulary, from_classes};
use super::terminal::{counted, misuse, warn};

/// What the files of traces end in. MS-TCN's recognition output has no extension.
const EXTENSIONS: [&str; 4] = ["txt", "csv", "tsv", "npy"];

pub struct Trace {
    pub name: String,
    pub path: PathBuf,
    /// `None` for a file of numbers, which is read when its turn comes.
    pub labels: Option<Labels>,
}

/// The flags that say which traces to read, and how.
#[derive(clap::Args)]
#[group(skip)]
pub struct TraceFlags {
    /// Only the videos that this file lists; repeatable
    #[arg(long, value_name = "BUNDLE")]
    pub split: Vec<PathBuf>,
    /// Whether a segment includes the frame `end` [default: exclusive]
    #[arg(long)]
    ends: Option<Ends>,
}

impl TraceFlags {
    /// The traces in `paths`, in order, or those of them that the bundles list. `lengths` are those
    /// of the items of each padded batch. Without `atoms`, every file holds numbers.
    pub fn read(
        &self,
        paths: &[PathBuf],
        atoms: Option<&[String]>,
        lengths: Option<&[usize]>,
    ) -> Result<Vec<Trace>, Error> {
        let split = Split::read(&self.split)?;
        let vocabulary = Vocabulary::new(atoms.unwrap_or_default());
        let mut traces = Vec::new();
        for path in paths {
            let files = if path.is_dir() { files_in(path, &split)? } else { vec![path.clone()] };
            for path in files {
                let name = stem(&path.to_string_lossy()).to_owned();
                let file = match (atoms, has_extension(&path, &["npy", "npz", "pt"])) {
                    (None, _) => LabelFile::Numbers,
                    (Some(atoms), true) => LabelFile::read_npy(&path, atoms.len())?,
                    (Some(_), false) => LabelFile::read_text(&path, &vocabulary, self.ends)?,
                };
                let found = match file {
                    LabelFile::Numbers => vec![(name, None)],
                    LabelFile::Classes(array) => items(&name, &array, &vocabulary, lengths)
                        .map_err(|why| unreadable(&path, why))?,
                    _ if lengths.is_some() => {
                        return Err(misuse(
                            "`--len` is for padded arrays, and labels have their own length",
                        ));
                    }
                    LabelFile::Video(labels) => vec![(name, Some(labels))],
                    LabelFile::Videos(all) => {
                        all.into_iter().map(|(name, labels)| (name, Some(labels))).collect()
                    }
                };
                let listed = found.into_iter().filter(|(name, _)| split.admits(name));
                traces.extend(listed.map(|(name, labels)| Trace {
                    name,
                    path: path.clone(),
                    labels,
                }));
            }
        }
        split.check_found(&traces)?;
        Ok(traces)
    }
}

/// The videos in `[L]` or `[B, L]` class numbers.
fn items(
    name: &str,
    classes: &Array<i64>,
    vocabulary: &Vocabulary,
    lengths: Option<&[usize]>,
) -> Result<Vec<(String, Option<Labels>)>, String> {
    let is_batch = classes.shape.len() > 1;
    let count = if is_batch { classes.shape[0] } else { 1 };
    if let Some(lengths) = lengths.filter(|lengths| lengths.len() != count) {
        let given = counted(lengths.len(), "length");
        return Err(format!("`--len` gives {given}, but it has {}", counted(count, "item")));
    }
    let item = |index: usize| {
        let row = if is_batch { classes.row(index) } else { &classes.values };
        let frames = lengths.map_or(row.len(), |lengths| lengths[index]);
        let row = row.get(..frames).ok_or(format!("it has {} frames, not {frames}", row.len()))?;
        let labels = from_classes(row, vocabulary);
        if !is_batch {
            return Ok((name.to_owned(), Some(labels?)));
        }
        let labels = labels.map_err(|why| format!("in item {index}, {why}"))?;
        Ok((format!("{name}[{index}]"), Some(labels)))
    };
    (0..count).map(item).collect()
}

/// Refuses a video that is given twice, as by a folder and by a table of the same annotations.
pub fn refuse_repeats(traces: &[Trace]) -> Result<(), Error> {
    let mut by_name = FxHashMap::<&str, Vec<&Trace>>::default();
    for trace in traces {
        let namesakes = by_name.entry(&trace.name).or_default();
        if let Some(twin) = namesakes.iter().find(|other| other.labels == trace.labels) {
            return Err(misuse(format!(
                "{} and {} have the same video {}, which would count twice; leave one out, or \
                 rename it",
                twin.path.display(),
                trace.path.display(),
                code(&trace.name),
            )));
        }
        namesakes.push(trace);
    }
    Ok(())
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
        let stray = stray.display();
        let more = more.unwrap_or_default();
        warn(format!("left out {stray}{more}: traces are .txt, .csv, .tsv or .npy files"));
    }
    // A table may hold any video.
    files.retain(|path| {
        has_extension(path, &["csv", "tsv"]) || split.admits(stem(&path.to_string_lossy()))
    });
    Ok(files)
}

/// Where traces have one name, their files' paths go before it.
pub fn tell_apart(traces: &mut [Trace]) {
    let mut uses = FxHashMap::<String, usize>::default();
    traces.iter().for_each(|trace| *uses.entry(trace.name.clone()).or_default() += 1);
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
            let source = TextFile::read(path, SOURCE_MIB)?;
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
