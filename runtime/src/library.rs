//! Loads what `ltlc compile` wrote, and gives out its kernels.

use std::ffi::{CStr, c_char};
use std::fs::File;
use std::io::Read;
use std::path::Path;
use std::sync::Arc;
use std::{fmt, io};

use crate::abi::{Args, Entry, EntryFn, Memory, QueryFn, Status};
use crate::signature::listed;
use crate::{Backend, Error, ErrorKind, Kernel, Manifest, Real, Team};

/// A shared object from `ltlc compile`. It stays loaded as long as any of its kernels lives.
#[derive(Clone)]
pub struct Library {
    name: String,
    manifest: Manifest,
    code: Arc<libloading::Library>,
}

impl Library {
    /// Loads the file at `path`. A file that is not ltlc's, has another ABI version, or needs a
    /// feature that this CPU lacks is an error. After the file is compiled again, opening it gives
    /// the new code, while kernels from before keep the old.
    ///
    /// # Safety
    /// Loading a library runs its code, so the file must be trusted, and must not be changed in
    /// place while it is loaded.
    pub unsafe fn open(path: impl AsRef<Path>) -> Result<Library, Error> {
        let name = format!("`{}`", path.as_ref().display());
        let unloadable = |cause: &dyn std::error::Error| {
            let cause = cause.source().unwrap_or(cause).to_string();
            // The loader quotes the path as it was spelt.
            let cause = cause
                .split_once(": ")
                .filter(|_| cause.starts_with("/."))
                .map_or(&*cause, |parts| parts.1);
            Error::new(ErrorKind::File, format!("cannot load {name}: {cause}"))
        };
        // The system would look for a bare name on its search path, not here.
        let path = path.as_ref().canonicalize().map_err(|error| unloadable(&error))?;
        if let Ok(Some(flaw)) = elf_flaw(&path) {
            return Err(Error::new(ErrorKind::File, format!("{name} {flaw}")));
        }
        #[cfg(unix)]
        let path = spelt_for_its_file(&path).map_err(|error| unloadable(&error))?;
        // SAFETY: the caller trusts the file.
        let code = unsafe { libloading::Library::new(path) }.map_err(|error| unloadable(&error))?;
        // SAFETY: the address of a symbol is read as a pointer.
        let Ok(json) = (unsafe { code.get::<*const c_char>(Manifest::SYMBOL) }) else {
            let message =
                format!("{name} is not a library from `ltlc compile`: it has no manifest");
            return Err(Error::new(ErrorKind::File, message));
        };
        // SAFETY: in every version, that symbol is a string that ends in a zero.
        let manifest = Manifest::read(&name, unsafe { CStr::from_ptr(*json) }.to_bytes())?;
        Ok(Library { name, manifest, code: Arc::new(code) })
    }

    /// The library's kernels, and how it was compiled.
    pub fn manifest(&self) -> &Manifest {
        &self.manifest
    }

    /// The kernel called `name`, in precision `T`.
    pub fn kernel<T: Real>(&self, name: &str) -> Result<Kernel<T>, Error> {
        let kernels = &self.manifest.kernels;
        let Some(signature) = kernels.iter().find(|kernel| kernel.name == name) else {
            let names = listed(kernels.iter().map(|kernel| &kernel.name));
            let message = format!("{} has no kernel `{name}`; it has {names}", self.name);
            return Err(Error::new(ErrorKind::Argument, message));
        };
        let entries = Entry::ALL.into_iter().map(|entry| {
            let query = self.manifest.query_symbol(name, T::NAME, entry);
            let run = self.manifest.entry_symbol(name, T::NAME, entry);
            // SAFETY: the ABI gives these symbols these types, and `Loaded` keeps the code alive.
            unsafe { Ok((self.function::<QueryFn>(&query)?, self.function::<EntryFn>(&run)?)) }
        });
        let entries = entries.collect::<Result<_, Error>>()?;
        let backend = Arc::new(Loaded { entries, _code: self.code.clone() });
        // SAFETY: the trusted manifest describes these entry points.
        Ok(unsafe { Kernel::new(signature.clone(), backend) })
    }

    /// # Safety
    /// The symbol must be an `F`, which must not outlive `self.code`.
    unsafe fn function<F: Copy>(&self, symbol: &str) -> Result<F, Error> {
        // SAFETY: the caller vouches for the type.
        let function = unsafe { self.code.get::<F>(symbol) };
        function.map(|function| *function).map_err(|_| {
            Error::new(ErrorKind::File, format!("{} is damaged: it lacks `{symbol}`", self.name))
        })
    }
}

/// A spelling of an absolute path that no other file at that path shares. The system's loader
/// gives back what it has loaded under the same spelling, without a look at the file. So the bits of
/// the inode, which no other file has while this one is loaded, go in front as `/.` and `/./`.
#[cfg(unix)]
fn spelt_for_its_file(path: &Path) -> io::Result<std::path::PathBuf> {
    let inode = std::os::unix::fs::MetadataExt::ino(&path.metadata()?);
    let bits = format!("{inode:b}");
    let mut spelling = std::ffi::OsString::from(bits.replace('0', "/.").replace('1', "/./"));
    spelling.push(path);
    Ok(spelling.into())
}

/// What the system reports badly of a 64-bit ELF file. It says that one for another architecture
/// does not exist, and faults on the missing pages of one that is cut short.
fn elf_flaw(path: &Path) -> io::Result<Option<&'static str>> {
    const RELOCATABLE: [u8; 2] = [1, 0];
    let (mut file, mut words) = (File::open(path)?, [[0; 8]; 6]);
    file.read_exact(words.as_flattened_mut())?;
    let [identity, _, kind_and_machine, .., section_headers] = words;
    let is_foreign = match kind_and_machine[2..4] {
        [62, 0] => !cfg!(target_arch = "x86_64"),
        [183, 0] => !cfg!(target_arch = "aarch64"),
        _ => true,
    };
    Ok(if !identity.starts_with(b"\x7fELF\x02\x01") {
        None
    } else if is_foreign {
        Some("is compiled for another architecture than this machine's")
    } else if kind_and_machine.starts_with(&RELOCATABLE) {
        Some("is an object file, which must be linked into a library first")
    } else {
        // The section headers follow all that is loaded.
        let is_cut = file.metadata()?.len() < u64::from_le_bytes(section_headers);
        is_cut.then_some("is damaged: it is cut short")
    })
}

impl fmt::Debug for Library {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "Library({})", self.name)
    }
}

struct Loaded {
    /// In the order of `Entry`.
    entries: Vec<(QueryFn, EntryFn)>,
    _code: Arc<libloading::Library>,
}

impl Backend for Loaded {
    unsafe fn query(
        &self,
        _: &Team,
        entry: Entry,
        args: &Args,
        needs: &mut Memory,
    ) -> Result<Status, Error> {
        // SAFETY: the query asks no more than this method does.
        Ok(Status(unsafe { self.entries[entry as usize].0(args, needs) }))
    }

    unsafe fn run(&self, _: &Team, entry: Entry, args: &Args) -> Result<Status, Error> {
        // SAFETY: the entry point asks no more than this method does.
        Ok(Status(unsafe { self.entries[entry as usize].1(args) }))
    }
}
