//! The files that a source names after `from`.

use std::cell::RefCell;
use std::collections::BTreeMap;
use std::path::Path;
use std::sync::Arc;

use crate::diag::Source;

/// Texts by their path, as the source writes it.
pub type Texts = BTreeMap<String, String>;

/// It keeps what it reads, so that a program can be checked again where its files are not.
pub struct Folder<'a> {
    /// What paths are relative to. Without it, there are only the texts.
    directory: Option<&'a Path>,
    texts: RefCell<Texts>,
}

impl<'a> Folder<'a> {
    pub fn on_disk(directory: &'a Path) -> Folder<'a> {
        Folder { directory: Some(directory), texts: RefCell::default() }
    }

    pub fn of_texts(texts: Texts) -> Folder<'a> {
        Folder { directory: None, texts: RefCell::new(texts) }
    }

    /// Reads a file of at most `limit_mib` MiB. The error is a whole sentence.
    pub fn read(&self, path: &str, limit_mib: usize) -> Result<Arc<Source>, String> {
        let Some(directory) = self.directory else {
            let file = self.texts.borrow().get(path).map(|text| Source::new(path, text));
            return file.map(Arc::new).ok_or_else(|| format!("{path} was not saved"));
        };
        let file = Source::read(&directory.join(path), limit_mib)?;
        self.texts.borrow_mut().insert(path.to_owned(), file.text().to_owned());
        Ok(Arc::new(file))
    }

    pub fn into_texts(self) -> Texts {
        self.texts.into_inner()
    }
}
