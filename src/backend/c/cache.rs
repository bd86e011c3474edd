//! Built libraries, in a folder that only the user can write.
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

use super::unavailable;

/// Past this, the entries that were used longest ago go.
const MAX_BYTES: u64 = 256 << 20;
const HASH_BYTES: usize = 32;
/// Of entries, and of those being written. Nothing else in the folder is ever removed.
const PREFIX: &str = "ltlc-kernel-";

pub struct Cache {
    folder: PathBuf,
}

impl Cache {
    pub fn open() -> Result<Cache, Error> {
        let set = |name| env::var_os(name).filter(|value| !value.is_empty()).map(PathBuf::from);
        let caches = || set("XDG_CACHE_HOME").or_else(|| Some(env::home_dir()?.join(".cache")));
        let folder = set("LTLC_CACHE_DIR").or_else(|| Some(caches()?.join("ltlc")));
        Cache::at(
            &folder.ok_or_else(|| unavailable("there is no home folder; set LTLC_CACHE_DIR"))?,
        )
    }

    fn at(folder: &Path) -> Result<Cache, Error> {
        let unusable = |why| unusable(folder, why);
        DirBuilder::new().recursive(true).mode(0o700).create(folder).map_err(unusable)?;
        let metadata = fs::metadata(folder).map_err(unusable)?;
        // A file that we make shows who we are, and that we can write here.
        let own =
            tempfile::tempfile_in(folder).and_then(|file| file.metadata()).map_err(unusable)?;
        if metadata.uid() != own.uid() || metadata.mode() & 0o022 != 0 {
            return Err(unusable(io::Error::other("others can write to it")));
        }
        Ok(Cache { folder: path::absolute(folder).map_err(unusable)? })
    }

    /// The library that `build` makes from the parts of `key`, and from nothing else.
    pub fn load(
        &self,
        key: &[&str],
        build: impl FnOnce() -> Result<Vec<u8>, Error>,
    ) -> Result<Library, Error> {
        let name = String::from_iter(
            hash(key.iter().map(|part| part.as_bytes())).map(|byte| format!("{byte:02x}")),
        );
        let path = self.folder.join(format!("{PREFIX}{name}.so"));
        // SAFETY: only this user can write to the folder, and an entry is never changed in place.
        let open = || unsafe { Library::new(&path) };
        let is_whole = fs::read(&path).is_ok_and(|bytes| {
            bytes
                .split_last_chunk()
                .is_some_and(|(code, seal)| *seal == hash([name.as_bytes(), code]))
        });
        // Another process may evict it at any moment.
        if let Some(Ok(library)) = is_whole.then(open) {
            _ = File::open(&path).and_then(|file| file.set_modified(SystemTime::now()));
            return Ok(library);
        }
        let mut code = build()?;
        code.extend(hash([name.as_bytes(), &code]));
        // The folder may have been cleared away since it was opened.
        Cache::at(&self.folder)?;
        self.evict();
        self.write(&path, &code).map_err(|why| unusable(&self.folder, why))?;
        open().map_err(|why| {
            let cause = std::error::Error::source(&why).unwrap_or(&why);
            unavailable(format!("cannot load what the compiler built: {cause}"))
        })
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

fn unusable(folder: &Path, why: io::Error) -> Error {
    unavailable(format!(
        "cannot use {} as its cache ({why}); set LTLC_CACHE_DIR to a folder of your own",
        folder.display()
    ))
}
