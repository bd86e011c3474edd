//! NVIDIA's compiler for CUDA C, loaded at run time. It needs no driver and no GPU.

use std::ffi::{CStr, CString, c_char};
use std::path::{Path, PathBuf};
use std::sync::OnceLock;
use std::{env, fs, ptr};

use libloading::Library;
use ltlc_runtime::Error;

use super::driver::{Handle, cause, functions};
use super::unavailable;

/// The major releases that serve, newest first, each with the folder that pip puts it in.
const RELEASES: [(i32, &str); 2] = [(13, "nvidia/cu13/lib"), (12, "nvidia/cuda_nvrtc/lib")];

static PACKAGE_FOLDERS: OnceLock<Vec<PathBuf>> = OnceLock::new();

/// Says where Python's packages are, NVRTC's perhaps among them. Only the first call counts.
pub fn search_packages_in(folders: Vec<PathBuf>) {
    _ = PACKAGE_FOLDERS.set(folders);
}

type Texts = *const *const c_char;

functions!(Functions {
    version = "nvrtcVersion"(*mut i32, *mut i32),
    create = "nvrtcCreateProgram"(*mut Handle, *const c_char, *const c_char, i32, Texts, Texts),
    destroy = "nvrtcDestroyProgram"(*mut Handle),
    compile = "nvrtcCompileProgram"(Handle, i32, Texts),
    log_size = "nvrtcGetProgramLogSize"(Handle, *mut usize),
    log = "nvrtcGetProgramLog"(Handle, *mut u8),
    cubin_size = "nvrtcGetCUBINSize"(Handle, *mut usize),
    cubin = "nvrtcGetCUBIN"(Handle, *mut u8),
});

pub struct Nvrtc {
    functions: Functions,
    /// Tells it from any other release.
    pub identity: String,
    _builtins: Option<Library>,
}

impl Nvrtc {
    /// The one that `LTLC_NVRTC` names, or else the newest whose major release is at most `newest`.
    pub fn find(newest: i32) -> Result<Nvrtc, Error> {
        if let Some(path) = env::var_os("LTLC_NVRTC").filter(|path| !path.is_empty()) {
            let refuse = |why| unavailable(format!("LTLC_NVRTC names no usable NVRTC: {why}"));
            return Nvrtc::open(Path::new(&path)).map_err(refuse);
        }
        let releases = RELEASES.into_iter().filter(|&(major, _)| major <= newest);
        let mut paths = releases.flat_map(|(major, of_pip)| {
            let name = format!("libnvrtc.so.{major}");
            // A bare name finds a copy that is loaded already, such as PyTorch's.
            let folders = [PathBuf::new()].into_iter().chain(folders(of_pip));
            folders.map(move |folder| folder.join(&name))
        });
        paths.find_map(|path| Nvrtc::open(&path).ok()).ok_or_else(|| {
            unavailable(
                "cannot find an NVRTC that suits the driver; install `nvidia-cuda-nvrtc-cu12` with \
                 pip, or set LTLC_NVRTC to the path of libnvrtc.so"
                    .into(),
            )
        })
    }

    fn open(path: &Path) -> Result<Nvrtc, String> {
        // SAFETY: the library of this name is NVIDIA's, and the signatures are those of its header.
        let functions = unsafe { Functions::load(Library::new(path).map_err(|why| cause(&why))?) }?;
        let [mut major, mut minor] = [0; 2];
        // SAFETY: it writes two integers.
        unsafe { (functions.version)(&mut major, &mut minor) };
        // NVRTC asks for this by its bare name, which the loader may not find in pip's folder.
        let builtins = path.with_file_name(format!("libnvrtc-builtins.so.{major}.{minor}"));
        // SAFETY: it is part of the same package.
        let _builtins = unsafe { Library::new(builtins) }.ok();
        Ok(Nvrtc { functions, identity: format!("NVRTC {major}.{minor}"), _builtins })
    }

    /// For a GPU of this compute capability, such as 90. No product is fused unless the IR says so.
    pub fn flags(capability: i32) -> [String; 3] {
        [&format!("--gpu-architecture=sm_{capability}"), "--fmad=false", "-w"].map(str::to_owned)
    }

    /// Machine code. PTX would not do: an older driver refuses that of a newer release.
    pub fn compile(&self, text: &str, capability: i32) -> Result<Vec<u8>, Error> {
        let f = &self.functions;
        let c_string = |text: &str| CString::new(text).expect("generated text has no NUL");
        let text = c_string(text);
        let flags = Nvrtc::flags(capability).map(|flag| c_string(&flag));
        let flags = flags.each_ref().map(|flag| flag.as_ptr());
        let mut program = 0;
        // SAFETY: the strings outlive the program, and each result gets the room that it asks for.
        let built = unsafe {
            let null = ptr::null();
            let mut code =
                (f.create)(&mut program, text.as_ptr(), c"kernel.cu".as_ptr(), 0, null, null);
            if code == 0 {
                code = (f.compile)(program, flags.len() as i32, flags.as_ptr());
            }
            let (size_of, get) =
                if code == 0 { (f.cubin_size, f.cubin) } else { (f.log_size, f.log) };
            let mut size = 0;
            size_of(program, &mut size);
            let mut bytes = vec![0; size];
            let is_whole = size > 0 && get(program, bytes.as_mut_ptr()) == 0;
            (f.destroy)(&mut program);
            if code == 0 && is_whole { Ok(bytes) } else { Err((code, bytes)) }
        };
        built.map_err(|(code, log)| {
            let log = CStr::from_bytes_until_nul(&log).unwrap_or_default().to_string_lossy();
            let first = log.lines().find(|line| line.contains("error")).unwrap_or_default();
            unavailable(format!(
                "{} failed for sm_{capability} (error {code}): {first}",
                self.identity
            ))
        })
    }
}

/// Where pip, conda or the toolkit may have put the library.
fn folders(of_pip: &str) -> Vec<PathBuf> {
    let named = |variable| env::var_os(variable).filter(|it| !it.is_empty()).map(PathBuf::from);
    let environments =
        Vec::from_iter(["VIRTUAL_ENV", "CONDA_PREFIX"].into_iter().filter_map(named));
    let pythons = environments.iter().filter_map(|root| fs::read_dir(root.join("lib")).ok());
    let packages = pythons.flatten().flatten().map(|python| python.path().join("site-packages"));
    let packages = PACKAGE_FOLDERS.get().into_iter().flatten().cloned().chain(packages);
    let toolkits = ["CUDA_HOME", "CUDA_PATH"].into_iter().filter_map(named);
    let toolkits = toolkits.chain([PathBuf::from("/usr/local/cuda")]);
    let of_conda = environments.iter().map(|root| root.join("lib"));
    let folders = packages.map(|folder| folder.join(of_pip)).chain(of_conda);
    // A relative path would load code from wherever the process happens to be.
    let folders = folders.chain(toolkits.map(|root| root.join("lib64")));
    folders.filter(|folder| folder.is_absolute() && folder.is_dir()).collect()
}
