//! What a compiled library says about itself, and how its symbols are named.

use serde::{Deserialize, Serialize};

use crate::abi::{Entry, VERSION};
use crate::{Error, ErrorKind, Signature};

/// The JSON that a library exports.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[non_exhaustive]
pub struct Manifest {
    /// The version of the C ABI.
    pub abi_version: u32,
    /// The version of ltlc that compiled the library.
    pub ltlc_version: String,
    /// What the library's symbols start with.
    pub prefix: String,
    /// The target triple.
    pub target: String,
    /// What the code needs beyond the target's baseline, under Rust's names: `avx2`, `sse4.1`.
    pub cpu_features: Vec<String>,
    /// Each is there in both precisions.
    pub kernels: Vec<Signature>,
}

impl Manifest {
    /// The symbol of the JSON's bytes, which end in a zero. Every library has it, whatever its
    /// prefix, and it is weak so that several link into one program.
    #[doc(hidden)]
    pub const SYMBOL: &str = "ltlc_manifest";

    #[doc(hidden)]
    pub fn new(
        prefix: &str,
        target: &str,
        cpu_features: Vec<String>,
        kernels: Vec<Signature>,
    ) -> Manifest {
        Manifest {
            abi_version: VERSION,
            ltlc_version: env!("CARGO_PKG_VERSION").to_owned(),
            prefix: prefix.to_owned(),
            target: target.to_owned(),
            cpu_features,
            kernels,
        }
    }

    /// The symbol of an entry point, where `precision` is `f32` or `f64`.
    #[doc(hidden)]
    pub fn entry_symbol(&self, kernel: &str, precision: &str, entry: Entry) -> String {
        let entry = match entry {
            Entry::Value => "value",
            Entry::Forward => "forward",
            Entry::Backward => "backward",
            Entry::SecondOrder => "second_order",
        };
        format!("{}_{kernel}_{precision}_{entry}", self.prefix)
    }

    /// The symbol of an entry point's size query.
    #[doc(hidden)]
    pub fn query_symbol(&self, kernel: &str, precision: &str, entry: Entry) -> String {
        self.entry_symbol(kernel, precision, entry) + "_memory"
    }

    /// Reads the manifest of `library`, and refuses one that cannot run here.
    pub(crate) fn read(library: &str, json: &[u8]) -> Result<Manifest, Error> {
        /// All that another version is sure to have.
        #[derive(Deserialize)]
        struct Header {
            abi_version: u32,
        }

        let refuse = |why: String| Error::new(ErrorKind::File, format!("{library} {why}"));
        let damaged = |error| refuse(format!("has a damaged manifest: {error}"));
        let Header { abi_version } = serde_json::from_slice(json).map_err(damaged)?;
        if abi_version != VERSION {
            return Err(refuse(format!(
                "has ABI version {abi_version}, but this ltlc reads version {VERSION}\n  = hint: \
                 compile it again, or use the ltlc that compiled it"
            )));
        }
        let manifest: Manifest = serde_json::from_slice(json).map_err(damaged)?;
        let missing: Vec<_> = manifest.cpu_features.iter().filter(|name| !cpu_has(name)).collect();
        if !missing.is_empty() {
            return Err(refuse(format!(
                "needs CPU features that this machine lacks: {}\n  = hint: compile it again with \
                 `--cpu baseline`",
                crate::signature::listed(missing.into_iter())
            )));
        }
        Ok(manifest)
    }
}

/// A feature that is not known here counts as missing.
fn cpu_has(feature: &str) -> bool {
    macro_rules! detect {
        ($detected:ident: $($name:tt)*) => {
            match feature {
                $($name => std::arch::$detected!($name),)*
                _ => false,
            }
        };
    }
    std::cfg_select! {
        target_arch = "x86_64" => detect!(is_x86_feature_detected:
            "sse3" "ssse3" "sse4.1" "sse4.2" "cmpxchg16b" "popcnt" "lzcnt" "bmi1" "bmi2" "avx" "avx2"
            "fma" "avx512f" "avx512vl" "avx512dq" "avx512bitalg" "avx512vbmi" "avx512vnni" "avxvnni"),
        target_arch = "aarch64" => detect!(is_aarch64_feature_detected:
            "lse" "paca" "fp16" "dotprod" "i8mm"),
        _ => false,
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn read(manifest: &Manifest) -> Result<Manifest, Error> {
        Manifest::read("`liba.so`", &serde_json::to_vec(manifest).unwrap())
    }

    #[test]
    fn a_library_that_cannot_run_here_is_refused() {
        let plain = Manifest::new("a", "x86_64-unknown-linux-gnu", vec![], vec![]);
        assert_eq!(read(&plain), Ok(plain.clone()));
        let exotic = Manifest { cpu_features: vec!["avx1024".into()], ..plain };
        assert!(read(&exotic).unwrap_err().to_string().contains("this machine lacks: `avx1024`"));
        let refusal = |json: &[u8]| Manifest::read("`liba.so`", json).unwrap_err().to_string();
        assert!(refusal(br#"{"abi_version": 99}"#).contains("`liba.so` has ABI version 99"));
        assert!(refusal(br#"{"abi_version": 1}"#).contains("missing field `ltlc_version`"));
        assert!(refusal(b"[1").contains("damaged manifest"));
    }

    #[test]
    fn keys_of_a_later_version_are_passed_over() {
        let kernel = Signature::new("f", crate::KernelKind::Dp);
        let manifest = Manifest::new("a", "x86_64-unknown-linux-gnu", vec![], vec![kernel]);
        let mut json = serde_json::json!(manifest);
        (json["later"], json["kernels"][0]["later"]) = (1.into(), 2.into());
        assert_eq!(Manifest::read("`liba.so`", json.to_string().as_bytes()), Ok(manifest));
    }
}
