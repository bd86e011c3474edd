//! The flags that settle what a table leaves open.

use std::ops::RangeInclusive;
use std::path::{Path, PathBuf};

#[derive(clap::Args, Default)]
#[group(skip)]
pub struct TableFlags {
    /// Whether a first row that holds numbers is a header, in that table or in all; repeatable
    #[arg(long, value_name = "[FILE=]yes|no", value_parser = header, help_heading = "Tables")]
    header: Vec<Scoped<bool>>,
    /// The columns that hold the data, counted from 1, such as 2- or 1,3-5; repeatable
    #[arg(long, value_name = "[FILE=]LIST", value_parser = columns, help_heading = "Tables")]
    columns: Vec<Scoped<Columns>>,
}

/// Counted from 1. An open range ends at `usize::MAX`.
pub type Columns = Vec<RangeInclusive<usize>>;

/// A value for one file, or for all.
#[derive(Clone)]
struct Scoped<T> {
    file: Option<PathBuf>,
    value: T,
}

impl TableFlags {
    pub(super) fn header(&self, path: &Path) -> Option<bool> {
        value_for(&self.header, path).copied()
    }

    pub(super) fn columns(&self, path: &Path) -> Option<&Columns> {
        value_for(&self.columns, path)
    }

    /// Those that name their file.
    pub fn scoped(&self) -> TableFlags {
        TableFlags {
            header: self.header.iter().filter(|flag| flag.file.is_some()).cloned().collect(),
            columns: self.columns.iter().filter(|flag| flag.file.is_some()).cloned().collect(),
        }
    }
}

fn value_for<'a, T>(flags: &'a [Scoped<T>], path: &Path) -> Option<&'a T> {
    let path = resolved(path);
    let own = flags.iter().rfind(|flag| flag.file.as_ref() == Some(&path));
    own.or(flags.iter().rfind(|flag| flag.file.is_none())).map(|flag| &flag.value)
}

/// A pipe has no other path than the one given.
fn resolved(path: &Path) -> PathBuf {
    path.canonicalize().unwrap_or_else(|_| path.to_owned())
}

fn split_file(text: &str) -> Result<(Option<PathBuf>, &str), String> {
    match text.rsplit_once('=') {
        Some((file, _)) if !Path::new(file).exists() => Err(format!("there is no file {file}")),
        Some((file, value)) => Ok((Some(resolved(file.as_ref())), value)),
        None => Ok((None, text)),
    }
}

fn header(text: &str) -> Result<Scoped<bool>, String> {
    match split_file(text)? {
        (file, word @ ("yes" | "no")) => Ok(Scoped { file, value: word == "yes" }),
        _ => Err("expected `yes` or `no`".to_owned()),
    }
}

fn columns(text: &str) -> Result<Scoped<Columns>, String> {
    let range = |part: &str| {
        let (first, last) = part.split_once('-').unwrap_or((part, part));
        let first = first.parse().ok()?;
        let last = if last.is_empty() { usize::MAX } else { last.parse().ok()? };
        (1..=last).contains(&first).then_some(first..=last)
    };
    let (file, list) = split_file(text)?;
    let value = list.split(',').map(range).collect::<Option<_>>();
    Ok(Scoped { file, value: value.ok_or("expected columns from 1, such as 2- or 1,3-5")? })
}
