//! From an object file to a shared library, through the system's `cc`.

use std::ffi::{OsStr, OsString};
use std::process::Command;
use std::{fs, io};

use ltlc::{Error, ErrorKind};
use target_lexicon::{BinaryFormat, Triple};

use crate::interrupts::Postponed;

const WITHOUT_LINKER: &str = "= hint: `-o NAME.o` writes an object file, and needs no linker";

/// Refuses a target that the system's `cc` does not link for.
pub fn check_target(target: &Triple) -> Result<(), Error> {
    let host = Triple::host();
    if (target.architecture, target.binary_format) == (host.architecture, host.binary_format) {
        return Ok(());
    }
    Err(refusal(format!("cannot link a library for {target} on {host}")))
}

/// The bytes of the library. Only Mach-O records its `name`, and no path enters it.
pub fn link(object: &[u8], name: &OsStr) -> Result<Vec<u8>, Error> {
    let unwritable = |why: io::Error| {
        let folder = std::env::temp_dir();
        Error::new(ErrorKind::File, format!("cannot link in {}: {why}", folder.display()))
    };
    let _interrupts = Postponed::new();
    let folder = tempfile::tempdir().map_err(unwritable)?;
    fs::write(folder.path().join("kernels.o"), object).map_err(unwritable)?;
    let mut cc = Command::new("cc");
    cc.current_dir(folder.path()).args(["-shared", "kernels.o", "-o", "library"]);
    match Triple::host().binary_format {
        BinaryFormat::Macho => {
            cc.arg("-install_name").arg(OsString::from_iter(["@rpath/".as_ref(), name]))
        }
        _ => cc.args(["-nostdlib", "-Wl,--no-undefined"]),
    };
    let linked = cc.output().map_err(|why| refusal(format!("cannot run `cc` to link: {why}")))?;
    if !linked.status.success() {
        let said = String::from_utf8_lossy(&linked.stderr);
        let message = format!("`cc` failed to link ({}):\n{said}", linked.status);
        return Err(refusal(message.trim_end().to_owned()));
    }
    fs::read(folder.path().join("library")).map_err(unwritable)
}

fn refusal(message: String) -> Error {
    Error::new(ErrorKind::File, format!("{message}\n  {WITHOUT_LINKER}"))
}
