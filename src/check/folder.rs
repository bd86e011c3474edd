//! The files that a source names after `from` or `import`.

use std::cell::RefCell;
use std::collections::BTreeMap;
use std::path::{Component, Path, PathBuf};
use std::sync::Arc;

use ltlc_runtime::Error;

use crate::diag::{Source, unreadable};

/// Files by their path from the source's folder.
pub type Files = BTreeMap<String, Arc<Source>>;

/// It keeps what it reads, so that a program can be checked again where its files are not.
pub struct Folder<'a> {
    /// What paths are relative to. Without it, there are only the kept files.
    directory: Option<&'a Path>,
    only_regular_files: bool,
    kept: RefCell<Files>,
}

impl<'a> Folder<'a> {
    pub fn on_disk(directory: &'a Path) -> Folder<'a> {
        Folder { directory: Some(directory), only_regular_files: false, kept: RefCell::default() }
    }

    /// For an editor, which must not wait on a pipe or a device whose name is being typed.
    pub fn of_regular_files(directory: &'a Path) -> Folder<'a> {
        Folder { only_regular_files: true, ..Folder::on_disk(directory) }
    }

    pub fn of_files(files: Files) -> Folder<'a> {
        Folder { directory: None, only_regular_files: true, kept: RefCell::new(files) }
    }

    /// What the file at `path` is kept as: `path` without the `.` and `..` that cancel, unless
    /// that is another file, as it is where `..` follows a symbolic link.
    pub fn name(&self, path: PathBuf) -> PathBuf {
        let plain = normalise(&path);
        let is_same = match self.directory {
            Some(directory) => {
                directory.join(&path).canonicalize().ok()
                    == directory.join(&plain).canonicalize().ok()
            }
            None => !self.kept.borrow().contains_key(&*path.to_string_lossy()),
        };
        if is_same { plain } else { path }
    }

    /// Reads a file of at most `limit_mib` MiB.
    pub fn read(&self, path: &str, limit_mib: usize) -> Result<Arc<Source>, Error> {
        let Some(directory) = self.directory else {
            let file = self.kept.borrow().get(path).cloned();
            return file.ok_or_else(|| unreadable(path.as_ref(), "it was not saved"));
        };
        let whole = directory.join(path);
        if self.only_regular_files && whole.metadata().is_ok_and(|file| !file.is_file()) {
            return Err(unreadable(&whole, "it is not a regular file"));
        }
        let file = Arc::new(Source::read(&whole, limit_mib)?);
        self.kept.borrow_mut().insert(path.to_owned(), Arc::clone(&file));
        Ok(file)
    }

    /// Whether the files come from a checked program, so that no line of them can be a header.
    pub fn is_stored(&self) -> bool {
        self.directory.is_none()
    }

    pub fn into_files(self) -> Files {
        self.kept.into_inner()
    }
}

fn normalise(path: &Path) -> PathBuf {
    let mut plain = PathBuf::new();
    for component in path.components() {
        match component {
            Component::CurDir => {}
            Component::ParentDir if plain.file_name().is_some() => _ = plain.pop(),
            _ => plain.push(component),
        }
    }
    plain
}
