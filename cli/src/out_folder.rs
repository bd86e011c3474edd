//! The folder of `run --out`: new results go in, and the derivatives and derivations of earlier runs go out.
//!
//! No other file may be removed, not even a copy or a renamed derivative. So each file is stamped:
//! the digits of its modification time below a millisecond are a hash of its name, which editing,
//! copying and renaming all undo. A file system that keeps no such digits only loses the stamps.

use std::fs::{self, File};
use std::io::{self, Write};
use std::path::{Path, PathBuf};
use std::time::{Duration, SystemTime, UNIX_EPOCH};

use ltlc::{Error, Signature};

use super::data::{is_as_written, write_npy};
use super::files::{Files, spare_inputs, unwritable};
use super::job::{Float, Values};

const DERIVATIVES: [&str; 2] = ["grad_", "hvp_"];
/// How the names start of the other files that only some runs write.
const DERIVATIONS: [&str; 5] = ["entropy", "best", "found", "sample_", "log_probability"];
const NANOS_IN_A_MILLISECOND: u32 = 1_000_000;

pub fn create(folder: &Path) -> Result<(), Error> {
    if folder.exists() && !folder.is_dir() {
        return Err(unwritable(folder, io::Error::other("it is not a folder")));
    }
    fs::create_dir_all(folder).map_err(|why| unwritable(folder, why))
}

pub fn write<T: Float>(
    folder: &Path,
    signature: &Signature,
    named: &[(String, Values<T>)],
    inputs: &[PathBuf],
) -> Result<(), Error> {
    create(folder)?;
    let mut files = Files::new();
    for (name, values) in named {
        let path = folder.join(format!("{name}.npy"));
        spare_inputs(&path, inputs.iter())?;
        files.add(&path, |file| {
            match values {
                Values::Real(array) => write_npy(array, &mut *file),
                Values::Int(array) => write_npy(array, &mut *file),
            }?;
            file.flush()?;
            let _ = stamp(file.get_ref(), name);
            Ok(())
        })?;
    }
    for entry in fs::read_dir(folder).into_iter().flatten().flatten() {
        let path = entry.path();
        let file_name = entry.file_name();
        if let Some(name) = file_name.to_str().and_then(|name| name.strip_suffix(".npy"))
            && named.iter().all(|(new, _)| new != name)
            && is_stale(&path, name, signature)
            && spare_inputs(&path, inputs.iter()).is_ok()
        {
            files.remove(path);
        }
    }
    files.commit()
}

/// Whether ltlc wrote the file as a derivative of this kernel or, by its stamp, as a derivative or a
/// derivation of any.
fn is_stale(path: &Path, name: &str, signature: &Signature) -> bool {
    let input = DERIVATIVES.iter().find_map(|prefix| name.strip_prefix(prefix));
    if input.is_none() && !DERIVATIONS.iter().any(|start| name.starts_with(start)) {
        return false;
    }
    let Ok(metadata) = path.symlink_metadata() else { return false };
    let is_stamped = metadata.modified().is_ok_and(|time| last_digits(time) == hash(name));
    let is_this_kernels = signature.inputs.iter().any(|port| Some(port.name.as_str()) == input);
    metadata.is_file()
        && (is_stamped || is_this_kernels)
        && (is_as_written(path) || name == "found")
}

fn stamp(file: &File, name: &str) -> io::Result<()> {
    let metadata = file.metadata()?;
    if !metadata.is_file() {
        return Ok(());
    }
    let time = metadata.modified()?;
    let delay = (hash(name) + NANOS_IN_A_MILLISECOND - last_digits(time)) % NANOS_IN_A_MILLISECOND;
    file.set_modified(time + Duration::from_nanos(delay.into()))
}

fn last_digits(time: SystemTime) -> u32 {
    time.duration_since(UNIX_EPOCH).unwrap_or_default().subsec_nanos() % NANOS_IN_A_MILLISECOND
}

/// The same in every version, and never the 0 of a coarse clock.
fn hash(name: &str) -> u32 {
    const PRIME: u32 = 999_983;
    1 + name.bytes().fold(0, |hash, byte| (hash * 257 + u32::from(byte)) % PRIME)
}
