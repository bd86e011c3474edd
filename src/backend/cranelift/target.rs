//! The machine that code is made for: an architecture, an object format and CPU features.

use cranelift_codegen::isa::{self, OwnedTargetIsa};
use cranelift_codegen::settings::{self, Configurable};
use ltlc_runtime::{Error, ErrorKind};
use target_lexicon::{Aarch64Architecture, Architecture, BinaryFormat, PointerWidth, Triple};

use super::error::failed;

/// How much of the instruction set the code may use.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[doc(hidden)]
pub enum Cpu {
    /// What every CPU of the architecture has.
    Baseline,
    /// What this CPU has.
    Native,
    /// AVX2, FMA and their contemporaries.
    X86V3,
    /// AVX-512 too.
    X86V4,
}

/// An optional part of x86-64. On AArch64, kernels need nothing optional.
#[derive(Debug, PartialEq, Eq)]
#[doc(hidden)]
pub struct Feature {
    /// As in the manifest.
    pub name: &'static str,
    /// As Cranelift calls it.
    flag: &'static str,
    /// The first `x86-64-vN` that has it.
    level: u8,
    /// The leaf, the register (from 0 for EAX) and the bit in which CPUID reports it.
    pub cpuid: (u32, usize, u32),
    /// The bits of XCR0 that say that the system saves its registers.
    pub state: u32,
}

const FEATURES: [Feature; 14] = {
    const fn feature(
        name: &'static str,
        flag: &'static str,
        level: u8,
        cpuid: (u32, usize, u32),
        state: u32,
    ) -> Feature {
        Feature { name, flag, level, cpuid, state }
    }
    let (ebx, ecx, ymm, zmm) = (1, 2, 0x06, 0xe6);
    [
        feature("sse3", "has_sse3", 2, (1, ecx, 0), 0),
        feature("ssse3", "has_ssse3", 2, (1, ecx, 9), 0),
        feature("sse4.1", "has_sse41", 2, (1, ecx, 19), 0),
        feature("sse4.2", "has_sse42", 2, (1, ecx, 20), 0),
        feature("popcnt", "has_popcnt", 2, (1, ecx, 23), 0),
        feature("avx", "has_avx", 3, (1, ecx, 28), ymm),
        feature("avx2", "has_avx2", 3, (7, ebx, 5), ymm),
        feature("fma", "has_fma", 3, (1, ecx, 12), ymm),
        feature("bmi1", "has_bmi1", 3, (7, ebx, 3), 0),
        feature("bmi2", "has_bmi2", 3, (7, ebx, 8), 0),
        feature("lzcnt", "has_lzcnt", 3, (0x8000_0001, ecx, 5), 0),
        feature("avx512f", "has_avx512f", 4, (7, ebx, 16), zmm),
        feature("avx512vl", "has_avx512vl", 4, (7, ebx, 31), zmm),
        feature("avx512dq", "has_avx512dq", 4, (7, ebx, 17), zmm),
    ]
};

#[derive(Debug)]
#[doc(hidden)]
pub struct Target {
    pub triple: Triple,
    pub features: Vec<&'static Feature>,
}

impl Target {
    /// The default triple is the host's. The default CPU is `x86-64-v3` where the host has it, and
    /// else the baseline.
    pub fn new(triple: Option<&str>, cpu: Option<Cpu>) -> Result<Target, Error> {
        let refuse = |message: String| Err(Error::new(ErrorKind::Compile, message));
        let triple = match triple.map_or(Ok(Triple::host()), str::parse) {
            Ok(triple) if is_supported(&triple) => triple,
            _ => {
                return refuse(format!(
                    "cannot compile for `{}`: the targets are x86-64 and AArch64 with ELF or \
                     Mach-O, such as x86_64-unknown-linux-gnu and aarch64-apple-darwin",
                    triple.map_or_else(|| Triple::host().to_string(), str::to_owned)
                ));
            }
        };
        let is_x86 = triple.architecture == Architecture::X86_64;
        let v3: Vec<_> = FEATURES.iter().filter(|feature| feature.level <= 3).collect();
        let features = match cpu {
            Some(cpu @ (Cpu::X86V3 | Cpu::X86V4)) if !is_x86 => {
                let level = if cpu == Cpu::X86V3 { 3 } else { 4 };
                return refuse(format!("`--cpu x86-64-v{level}` does not fit the target {triple}"));
            }
            Some(Cpu::Native) if triple.architecture != Triple::host().architecture => {
                return refuse(format!("`--cpu native` is this machine, which is no {triple}"));
            }
            Some(Cpu::X86V3) => v3,
            Some(Cpu::X86V4) => FEATURES.iter().collect(),
            Some(Cpu::Native) => host_features()?,
            None if is_x86 && host_features()?.starts_with(&v3) => v3,
            Some(Cpu::Baseline) | None => Vec::new(),
        };
        Ok(Target { triple, features })
    }

    /// The machine that this process runs on.
    pub fn host() -> Result<Target, Error> {
        Target::new(None, Some(Cpu::Native))
    }

    /// Cranelift's back end, for code at any address if `relocatable`.
    pub fn isa(&self, relocatable: bool) -> Result<OwnedTargetIsa, Error> {
        let mut flags = settings::builder();
        let choices = [
            ("opt_level", "speed"),
            ("is_pic", &relocatable.to_string()),
            ("enable_verifier", &cfg!(debug_assertions).to_string()),
            ("enable_probestack", "true"),
            ("probestack_strategy", "inline"),
            ("unwind_info", "false"),
        ];
        for (name, value) in choices {
            flags.set(name, value).map_err(failed)?;
        }
        let mut isa = isa::lookup(self.triple.clone()).map_err(failed)?;
        for feature in &self.features {
            isa.enable(feature.flag).map_err(failed)?;
        }
        isa.finish(settings::Flags::new(flags)).map_err(failed)
    }
}

fn is_supported(triple: &Triple) -> bool {
    let arm = Architecture::Aarch64(Aarch64Architecture::Aarch64);
    [Architecture::X86_64, arm].contains(&triple.architecture)
        && [BinaryFormat::Elf, BinaryFormat::Macho].contains(&triple.binary_format)
        && triple.pointer_width() == Ok(PointerWidth::U64)
        && triple.default_calling_convention().is_ok()
}

fn host_features() -> Result<Vec<&'static Feature>, Error> {
    let host = cranelift_native::builder().map_err(failed)?;
    let flags = host.finish(settings::Flags::new(settings::builder())).map_err(failed)?.isa_flags();
    let has = |name| flags.iter().any(|flag| flag.name == name && flag.as_bool() == Some(true));
    Ok(FEATURES.iter().filter(|feature| has(feature.flag)).collect())
}
