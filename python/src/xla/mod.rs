//! The handler that XLA calls for every kernel, on its own threads and without the GIL.

mod abi;
mod call;
mod frame;

use std::collections::BTreeMap;
use std::ffi::{CString, c_int, c_void};
use std::panic::{AssertUnwindSafe, catch_unwind};
use std::ptr::null_mut;
use std::sync::{Arc, RwLock};

use ltlc::{Error, ErrorKind};
use pyo3::prelude::*;

use self::frame::{Frame, refusal};
use crate::call::in_precision;
use crate::kernel::{Kernel, Precision};

type Target = Arc<dyn Fn(Frame) -> Result<(), Error> + Send + Sync>;

/// By the attribute `kernel`. None is ever removed, since XLA does not say when it drops a program.
static TARGETS: RwLock<BTreeMap<String, Target>> = RwLock::new(BTreeMap::new());

/// Makes the handler run this kernel, in this precision, for calls whose `kernel` is `key`.
#[pyfunction]
pub fn xla_register(py: Python, key: String, kernel: Py<Kernel>, double: bool) -> PyResult<()> {
    let target: Target = in_precision!(double, |T| {
        let compiled = T::select(py, kernel.get())?.clone();
        Arc::new(move |frame: Frame| call::run(kernel.get(), &compiled, frame))
    });
    TARGETS.write().unwrap().entry(key).or_insert(target);
    Ok(())
}

/// The handler's address.
#[pyfunction]
pub fn xla_handler() -> usize {
    handle as *const () as usize
}

/// C expressions about XLA's header and their assumed values, for a test to hold against it.
#[pyfunction]
pub fn xla_assumptions() -> Vec<(String, usize)> {
    abi::assumptions()
}

/// Returns null, or an error that XLA made.
///
/// # Safety
/// Only XLA may call it, as the handler of the `execute` stage.
unsafe extern "C" fn handle(raw: *const abi::CallFrame) -> *mut c_void {
    // SAFETY: XLA passes a valid frame.
    let raw = unsafe { &*raw };
    // SAFETY: an extension is null or valid.
    if unsafe { raw.extension_start.as_ref() }.is_some_and(|e| e.kind == abi::EXTENSION_METADATA) {
        // SAFETY: that is the extension's type, and the API is null or valid.
        unsafe { describe(raw.api.as_ref(), &*raw.extension_start.cast()) };
        return null_mut();
    }
    // SAFETY: any other frame is that of a call, which lasts until this function returns.
    let frame = unsafe { Frame::new(raw) };
    let (code, message) = match catch_unwind(AssertUnwindSafe(|| execute(frame))) {
        Ok(Ok(())) => return null_mut(),
        Ok(Err(error)) => (code(error.kind()), error.message().trim_end().to_owned()),
        Err(_) => (abi::INTERNAL, "ltlc panicked".to_owned()),
    };
    let message = CString::new(message.replace('\0', "")).unwrap_or_default();
    let mut arguments = abi::ErrorArguments {
        struct_size: std::mem::offset_of!(abi::ErrorArguments, errc) + size_of::<c_int>(),
        extension_start: null_mut(),
        message: message.as_ptr(),
        errc: code,
    };
    // SAFETY: the API is XLA's own, and it copies the message.
    unsafe { ((*raw.api).error_create)(&mut arguments) }
}

/// Tells XLA which version of the interface the handler speaks.
///
/// Minor versions only add fields, and the handler uses none of those, so it speaks the caller's.
/// An XLA that does not pass its API with this question has the first.
///
/// # Safety
/// The extension must be one that XLA passed.
unsafe fn describe(api: Option<&abi::Api>, extension: &abi::MetadataExtension) {
    // SAFETY: XLA lends the metadata to be written.
    let metadata = unsafe { &mut *extension.metadata };
    metadata.api_version = abi::Version {
        struct_size: size_of::<abi::Version>(),
        extension_start: null_mut(),
        major_version: abi::API_MAJOR,
        minor_version: api.map_or(1, |api| api.api_version.minor_version),
    };
    metadata.traits = 0;
}

fn execute(frame: Frame) -> Result<(), Error> {
    let key = frame.attribute("kernel")?;
    let target = TARGETS.read().unwrap().get(key).cloned();
    target.ok_or_else(|| refusal(format!("this process has not traced the kernel `{key}`")))?(frame)
}

fn code(kind: ErrorKind) -> c_int {
    match kind {
        ErrorKind::Argument | ErrorKind::Check => abi::INVALID_ARGUMENT,
        ErrorKind::Memory => abi::RESOURCE_EXHAUSTED,
        _ => abi::INTERNAL,
    }
}
