//! Built code, in a folder that only the user can write.
//!
//! An entry is named by a hash of all that went into it. It is written whole and then renamed, so
//! any number of processes may share the folder. It ends in a hash of its name and its code, which
//! a loader ignores, so that one that is damaged is built again.

use std::cmp::Reverse;
use std::fs::{self, DirBuilder, File};
use std::io::{self, Write};
use std::os::unix::fs::{DirBuilderExt, MetadataExt};
use std::path::{Path, PathBuf};
use std::time::SystemTime;
use std::{env, path};

use libloading::Library;
use ltlc_runtime::Error;
use sha2::{Digest, Sha256};

use super::Refusal;

/// Past this, the entries that were used longest ago go.
const MAX_BYTES: u64 = 256 << 20;
const HASH_BYTES: usize = 32;
/// Of entries, and of those being written. Nothing else in the folder is ever removed.
const PREFIX: &str = "ltlc-kernel-";

pub struct Cache {
    folder: PathBuf,
    unavailable: Refusal,
}

impl Cache {
    pub fn open(unavailable: Refusal) -> Result<Cache, Error> {
        let set = |name| env::var_os(name).filter(|value| !value.is_empty()).map(PathBuf::from);
        let caches = || set("XDG_CACHE_HOME").or_else(|| Some(env::home_dir()?.join(".cache")));
        let folder = set("LTLC_CACHE_DIR").or_else(|| Some(caches()?.join("ltlc")));
        let homeless = || unavailable("there is no home folder; set LTLC_CACHE_DIR".into());
        Cache::at(&folder.ok_or_else(homeless)?, unavailable)
    }

    fn at(folder: &Path, unavailable: Refusal) -> Result<Cache, Error> {
        let unusable = |why| unavailable(unusable(folder, why));
        DirBuilder::new().recursive(true).mode(0o700).create(folder).map_err(unusable)?;
        let metadata = fs::metadata(folder).map_err(unusable)?;
        // A file that we make shows who we are, and that we can write here.
        let own =
            tempfile::tempfile_in(folder).and_then(|file| file.metadata()).map_err(unusable)?;
        if metadata.uid() != own.uid() || metadata.mode() & 0o022 != 0 {
            return Err(unusable(io::Error::other("others can write to it")));
        }
        Ok(Cache { folder: path::absolute(folder).map_err(unusable)?, unavailable })
    }

    /// The library that `build` makes from the parts of `key`, and from nothing else.
    pub fn load(
        &self,
        key: &[&str],
        build: impl FnOnce() -> Result<Vec<u8>, Error>,
    ) -> Result<Library, Error> {
        self.entry(key, "so", build, |path, _| {
            // SAFETY: only this user can write to the folder, and an entry is never changed in place.
            unsafe { Library::new(path) }.map_err(|why| {
                let cause = std::error::Error::source(&why).unwrap_or(&why);
                (self.unavailable)(format!("cannot load what the compiler built: {cause}"))
            })
        })
    }

    /// What `open` makes of the file, or of the code, that `build` makes from the parts of `key`.
    pub fn entry<T>(
        &self,
        key: &[&str],
        extension: &str,
        build: impl FnOnce() -> Result<Vec<u8>, Error>,
        open: impl Fn(&Path, &[u8]) -> Result<T, Error>,
    ) -> Result<T, Error> {
        let name = String::from_iter(
            hash(key.iter().map(|part| part.as_bytes())).map(|byte| format!("{byte:02x}")),
        );
        let path = self.folder.join(format!("{PREFIX}{name}.{extension}"));
        let seal_of = |code: &[u8]| hash([name.as_bytes(), code]);
        // Another process may evict it at any moment.
        if let Some((code, seal)) = fs::read(&path).unwrap_or_default().split_last_chunk()
            && *seal == seal_of(code)
            && let Ok(opened) = open(&path, code)
        {
            _ = File::open(&path).and_then(|file| file.set_modified(SystemTime::now()));
            return Ok(opened);
        }
        let code = build()?;
        // The folder may have been cleared away since it was opened.
        Cache::at(&self.folder, self.unavailable)?;
        self.evict();
        let written = self.write(&path, &[&code[..], &seal_of(&code)].concat());
        written.map_err(|why| (self.unavailable)(unusable(&self.folder, why)))?;
        open(&path, &code)
    }

    fn write(&self, path: &Path, bytes: &[u8]) -> io::Result<()> {
        let mut file = tempfile::Builder::new().prefix(PREFIX).tempfile_in(&self.folder)?;
        file.write_all(bytes)?;
        file.persist(path)?;
        Ok(())
    }

    /// Removing a file does not disturb a process that has loaded it.
    fn evict(&self) {
        let entries = fs::read_dir(&self.folder).into_iter().flatten().flatten();
        let own = entries
            .filter(|entry| entry.file_name().as_encoded_bytes().starts_with(PREFIX.as_bytes()));
        let mut files =
            Vec::from_iter(own.filter_map(|entry| Some((entry.metadata().ok()?, entry.path()))));
        files.sort_by_key(|(metadata, _)| Reverse(metadata.modified().ok()));
        let mut total = 0;
        for (metadata, path) in files {
            total += metadata.len();
            if total > MAX_BYTES {
                _ = fs::remove_file(path);
            }
        }
    }
}

fn hash<'a>(parts: impl IntoIterator<Item = &'a [u8]>) -> [u8; HASH_BYTES] {
    let add = |hasher: Sha256, part: &[u8]| {
        hasher.chain_update(part.len().to_le_bytes()).chain_update(part)
    };
    parts.into_iter().fold(Sha256::new(), add).finalize().into()
}

fn unusable(folder: &Path, why: io::Error) -> String {
    format!(
        "cannot use {} as its cache ({why}); set LTLC_CACHE_DIR to a folder of your own",
        folder.display()
    )
}
