//! Output files, which appear whole or not at all.

use std::fs::{self, File};
use std::io::{self, BufWriter, Write};
use std::os::fd::{BorrowedFd, RawFd};
use std::os::unix::fs::{MetadataExt, fchown};
use std::path::{Path, PathBuf};

use ltlc::{Error, ErrorKind};
use tempfile::TempPath;

use super::interrupts::Postponed;

/// As in Linux.
const MAX_LINKS: usize = 40;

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
    stale: Vec<PathBuf>,
    /// Dropped after `staged`, so that an interrupt finds no temporary file left.
    interrupts: Option<Postponed>,
}

impl Files {
    pub fn new() -> Files {
        Files { staged: Vec::new(), stale: Vec::new(), interrupts: None }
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

    /// Removes a file before the others take their names.
    pub fn remove(&mut self, path: PathBuf) {
        self.stale.push(path);
    }

    pub fn commit(mut self) -> Result<(), Error> {
        for path in &self.stale {
            fs::remove_file(path).map_err(|why| unwritable(path, why))?;
        }
        for (temporary, path) in self.staged.drain(..) {
            temporary.persist(&path).map_err(|why| unwritable(&path, why.error))?;
        }
        Ok(())
    }

    fn create(&mut self, path: &Path) -> io::Result<File> {
        let path = match Destination::of(path)? {
            Destination::File(path) => path,
            Destination::Descriptor(number) => {
                // SAFETY: the system has just listed it as open, and the command closes no
                // descriptor that it inherited.
                let descriptor = unsafe { BorrowedFd::borrow_raw(number) };
                return descriptor.try_clone_to_owned().map(File::from);
            }
        };
        let replaced = fs::metadata(&path).ok();
        // A device or a pipe must be written to, and not replaced.
        if replaced.as_ref().is_some_and(|metadata| !metadata.is_file()) {
            return File::create(path);
        }
        // Renaming would replace even a file that is protected against writing.
        if replaced.is_some() {
            File::options().write(true).open(&path)?;
        }
        self.interrupts.get_or_insert_with(Postponed::new);
        // Unlike `tempfile_in`, this gives the permissions of any other new file.
        let temporary = tempfile::Builder::new()
            .prefix(".ltlc")
            .make_in(path.parent().unwrap_or(&path), |name| File::create_new(name))?;
        let (file, temporary) = temporary.into_parts();
        if let Some(replaced) = replaced {
            // Only root may give a file away, and others only to a group of their own.
            let _ = fchown(&file, None, Some(replaced.gid()));
            let _ = fchown(&file, Some(replaced.uid()), None);
            if file.metadata()?.permissions() != replaced.permissions() {
                file.set_permissions(replaced.permissions())?;
            }
        }
        self.staged.push((temporary, path));
        Ok(file)
    }
}

/// What a path leads to, past any symbolic links.
enum Destination {
    /// It need not exist.
    File(PathBuf),
    /// A stream that the shell opened, such as `/dev/stdout`. It keeps its position and its flags.
    Descriptor(RawFd),
}

impl Destination {
    fn of(path: &Path) -> io::Result<Destination> {
        let descriptors = Path::new("/dev/fd").canonicalize().ok();
        let mut path = std::path::absolute(path)?;
        for _ in 0..MAX_LINKS {
            let folder = path.parent().unwrap_or(&path).canonicalize()?;
            let number = path.file_name().and_then(|name| name.to_str()?.parse().ok());
            if let Some(number) = number.filter(|_| Some(&folder) == descriptors.as_ref()) {
                return path.symlink_metadata().map(|_| Destination::Descriptor(number));
            }
            match fs::read_link(&path) {
                Ok(target) => path = folder.join(target),
                Err(_) => return Ok(Destination::File(path)),
            }
        }
        Err(io::Error::from_raw_os_error(libc::ELOOP))
    }
}

pub fn is_standard_output(path: &Path) -> bool {
    matches!(Destination::of(path), Ok(Destination::Descriptor(libc::STDOUT_FILENO)))
}

pub fn unwritable(path: &Path, why: io::Error) -> Error {
    Error::new(ErrorKind::File, format!("cannot write {}: {why}", path.display()))
}
