//! Reads the files that a source imports, and those that they import.

use std::path::{Path, PathBuf};

use rustc_hash::FxHashMap;

use super::Folder;
use crate::diag::{Diagnostic, Diagnostics, code};
use crate::limits;
use crate::syntax::{self, Item, Name, Tree};

/// Every file that a source reaches through `import`.
#[derive(Default)]
pub struct Imports {
    /// Each comes after the files that it imports.
    pub files: Vec<Imported>,
    /// The file of each `import` of the source, as an index into `files`.
    pub direct: Vec<usize>,
}

pub struct Imported {
    pub tree: Tree,
    /// The file of each of its own `import`s.
    pub direct: Vec<usize>,
}

impl Imports {
    /// `None` if one of the files has an error, which is reported.
    pub fn read(tree: &Tree, folder: &Folder, diagnostics: &mut Diagnostics) -> Option<Imports> {
        let mut reader = Reader {
            folder,
            files: Vec::new(),
            finished: FxHashMap::default(),
            open: Vec::new(),
            bytes: tree.source().text().len(),
        };
        let direct = reader.imports_of(tree, Path::new(""), diagnostics)?;
        Some(Imports { files: reader.files, direct })
    }
}

struct Reader<'a> {
    folder: &'a Folder<'a>,
    files: Vec<Imported>,
    /// By their path from the source's folder. A file with an error has no index.
    finished: FxHashMap<PathBuf, Option<usize>>,
    /// The files that are being read, each of which imports the next.
    open: Vec<PathBuf>,
    bytes: usize,
}

impl Reader<'_> {
    fn imports_of(
        &mut self,
        tree: &Tree,
        directory: &Path,
        diagnostics: &mut Diagnostics,
    ) -> Option<Vec<usize>> {
        let mut files = Vec::new();
        for item in tree.items() {
            match item {
                Item::Import(written) if !diagnostics.is_full() => {
                    let path = self.folder.name(directory.join(written.text));
                    files.push(self.import(written, path, diagnostics));
                }
                Item::Import(_) | Item::Broken { keyword: "import", .. } => files.push(None),
                _ => {}
            }
        }
        files.into_iter().collect()
    }

    fn import(
        &mut self,
        written: Name,
        path: PathBuf,
        diagnostics: &mut Diagnostics,
    ) -> Option<usize> {
        if let Some(&index) = self.finished.get(&path) {
            return index;
        }
        if let Some(first) = self.open.iter().position(|open| *open == path) {
            let cycle = self.open[first..].iter().chain([&path]);
            let names = Vec::from_iter(cycle.map(|path| code(&path.to_string_lossy())));
            let message = format!("the imports form a cycle: {}", names.join(" imports "));
            let hint = "move what the files share to a file of its own";
            diagnostics.push(Diagnostic::error(written.span, message).hint(hint));
            return None;
        }
        self.open.push(path.clone());
        let file = self.read(written, &path, diagnostics);
        self.open.pop();
        let index = file.map(|file| self.keep(file));
        self.finished.insert(path, index);
        index
    }

    /// The index of `file`. Two paths may lead to one file, which is known by its text and its
    /// imports, since a pickle has no file system to ask.
    fn keep(&mut self, file: Imported) -> usize {
        let text = file.tree.source().text();
        let is_same = |it: &Imported| it.direct == file.direct && it.tree.source().text() == text;
        self.files.iter().position(is_same).unwrap_or_else(|| {
            self.files.push(file);
            self.files.len() - 1
        })
    }

    fn read(
        &mut self,
        written: Name,
        path: &Path,
        diagnostics: &mut Diagnostics,
    ) -> Option<Imported> {
        let source = self.folder.read(&path.to_string_lossy(), limits::SOURCE_MIB);
        let source = diagnostics.ok(source.map_err(|error| {
            Diagnostic::error(written.span, error.message())
                .hint("the path is relative to the file that imports it")
        }))?;
        self.bytes += source.text().len();
        let count = self.finished.len() + self.open.len();
        if count > limits::IMPORTS || self.bytes > limits::SOURCE_MIB << 20 {
            diagnostics.push(limits::too_many_imports(written.span));
            return None;
        }
        let mut own = Diagnostics::default();
        let file = syntax::parse(&source, &mut own).and_then(|tree| {
            let direct = self.imports_of(&tree, path.parent().unwrap_or(path), &mut own)?;
            Some(Imported { tree, direct })
        });
        let is_sound = own.error_count() == 0;
        diagnostics.absorb(own, &source);
        file.filter(|_| is_sound)
    }
}
