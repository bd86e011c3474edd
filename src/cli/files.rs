//! Output files, which appear whole or not at all.

use std::fs::{self, File};
use std::io::{self, BufWriter, Write};
use std::path::{Path, PathBuf};
use std::sync::atomic::{AtomicBool, AtomicUsize, Ordering};
use std::sync::{Arc, LazyLock};

use signal_hook::consts::TERM_SIGNALS;
use signal_hook::{flag, low_level};
use tempfile::TempPath;

use crate::{Error, ErrorKind};

/// Writes one file.
pub fn write_file(path: &Path, contents: &[u8]) -> Result<(), Error> {
    let mut files = Files::new();
    files.add(path, |file| file.write_all(contents))?;
    files.commit()
}

/// Refuses an output that would replace one of the command's inputs.
pub fn spare_inputs<'a>(
    output: &Path,
    mut inputs: impl Iterator<Item = &'a PathBuf>,
) -> Result<(), Error> {
    if let Ok(file) = output.canonicalize()
        && file.is_file()
        && inputs.any(|input| input.canonicalize().is_ok_and(|input| input == file))
    {
        return Err(unwritable(output, io::Error::other("it is one of the inputs")));
    }
    Ok(())
}

/// Files that are written under temporary names, and take their own once all are whole.
pub struct Files {
    staged: Vec<(TempPath, PathBuf)>,
    /// Dropped after `staged`, so that an interrupt finds no temporary file left.
    interrupts: Option<Postponed>,
}

impl Files {
    pub fn new() -> Files {
        Files { staged: Vec::new(), interrupts: None }
    }

    pub fn add(
        &mut self,
        path: &Path,
        write: impl FnOnce(&mut BufWriter<File>) -> io::Result<()>,
    ) -> Result<(), Error> {
        let written = self.create(path).map(BufWriter::new).and_then(|mut file| {
            write(&mut file)?;
            file.flush()
        });
        written.map_err(|why| unwritable(path, why))
    }

    pub fn commit(mut self) -> Result<(), Error> {
        for (temporary, path) in self.staged.drain(..) {
            temporary.persist(&path).map_err(|why| unwritable(&path, why.error))?;
        }
        Ok(())
    }

    fn create(&mut self, path: &Path) -> io::Result<File> {
        // A device or a pipe must be written to, and not replaced.
        if fs::metadata(path).is_ok_and(|metadata| !metadata.is_file()) {
            return File::create(path);
        }
        let path = path.canonicalize().or_else(|_| std::path::absolute(path))?;
        self.interrupts.get_or_insert_with(Postponed::new);
        // Unlike `tempfile_in`, this gives the permissions of any other new file.
        let temporary = tempfile::Builder::new()
            .prefix(".ltlc")
            .make_in(path.parent().unwrap_or(&path), |name| File::create_new(name))?;
        let (file, temporary) = temporary.into_parts();
        self.staged.push((temporary, path));
        Ok(file)
    }
}

pub fn unwritable(path: &Path, why: io::Error) -> Error {
    Error::new(ErrorKind::File, format!("cannot write {}: {why}", path.display()))
}

/// While one lives, Ctrl-C and its kin wait for it to be dropped, unless they come twice.
struct Postponed(&'static Signals);

struct Signals {
    act_at_once: Arc<AtomicBool>,
    /// The last that came, or 0.
    pending: Arc<AtomicUsize>,
}

impl Postponed {
    fn new() -> Postponed {
        static SIGNALS: LazyLock<Signals> = LazyLock::new(|| {
            let signals = Signals { act_at_once: Arc::default(), pending: Arc::default() };
            for &signal in TERM_SIGNALS {
                // Without a handler, an interrupt only leaves a temporary file behind.
                let _ = flag::register_conditional_default(signal, signals.act_at_once.clone());
                let _ = flag::register(signal, signals.act_at_once.clone());
                let _ = flag::register_usize(signal, signals.pending.clone(), signal as usize);
            }
            signals
        });
        SIGNALS.act_at_once.store(false, Ordering::SeqCst);
        Postponed(&SIGNALS)
    }
}

impl Drop for Postponed {
    fn drop(&mut self) {
        self.0.act_at_once.store(true, Ordering::SeqCst);
        if let signal @ 1.. = self.0.pending.swap(0, Ordering::SeqCst) {
            let _ = low_level::emulate_default_handler(signal as i32);
        }
    }
}
