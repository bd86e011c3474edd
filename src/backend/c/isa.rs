//! The instruction sets that the prelude is written for.

use ltlc_runtime::Error;

use super::unavailable;
use crate::low::Machine;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Isa {
    Avx512,
    Avx2,
    Neon,
}

impl Isa {
    /// Those that this CPU has, widest first. For tests, `LTLC_ISA` picks one. It may be `neon` on any
    /// CPU, since only a compiler that brings an emulator can then build a kernel.
    pub fn available() -> Vec<Isa> {
        let chosen = std::env::var("LTLC_ISA").ok();
        if chosen.as_deref() == Some("neon") {
            return vec![Isa::Neon];
        }
        let is_chosen = |isa: &Isa| {
            chosen.as_ref().is_none_or(|it| it.eq_ignore_ascii_case(&format!("{isa:?}")))
        };
        #[cfg(target_arch = "x86_64")]
        let supported = {
            use std::is_x86_feature_detected as has;
            let avx2 = has!("avx2") && has!("fma") && has!("bmi1") && has!("bmi2");
            [
                (Isa::Avx512, avx2 && has!("avx512f") && has!("avx512vl") && has!("avx512dq")),
                (Isa::Avx2, avx2),
            ]
        };
        #[cfg(not(target_arch = "x86_64"))]
        let supported = [(Isa::Neon, cfg!(target_arch = "aarch64"))];
        supported
            .into_iter()
            .filter_map(|(isa, is_there)| is_there.then_some(isa))
            .filter(is_chosen)
            .collect()
    }

    pub fn widest() -> Result<Isa, Error> {
        Isa::available()
            .first()
            .copied()
            .ok_or_else(|| unavailable("this CPU has neither AVX2 nor NEON"))
    }

    /// A vector of `f32` fills one register. A wider one would be slower than four lanes.
    pub fn machine(self) -> Machine {
        let (width, masked_round) = match self {
            Isa::Avx512 => (16, 1.2),
            Isa::Avx2 => (8, 1.5),
            Isa::Neon => (4, 2.5),
        };
        Machine { width, least_width: 4, masked_round, has_masked_memory: self != Isa::Neon }
    }

    /// Named one by one: `-march=native` would mean other code under the same key in the cache.
    pub(super) fn flags(self) -> &'static [&'static str] {
        match self {
            Isa::Avx512 => &["-mavx512f", "-mavx512vl", "-mavx512dq", "-mfma", "-mbmi", "-mbmi2"],
            Isa::Avx2 => &["-mavx2", "-mfma", "-mbmi", "-mbmi2"],
            Isa::Neon => &[],
        }
    }

    pub fn prelude(self, width: usize) -> String {
        let types = include_str!("prelude/types.h");
        let intrinsics = if self == Isa::Neon {
            include_str!("prelude/neon.h")
        } else {
            include_str!("prelude/x86.h")
        };
        let masks = if self == Isa::Avx512 {
            include_str!("prelude/bit_masks.h")
        } else {
            include_str!("prelude/lane_masks.h")
        };
        let conditions = include_str!("../conditions.h");
        let arithmetic = include_str!("prelude/arithmetic.h");
        let memory = include_str!("prelude/memory.h");
        [&format!("#define W {width}\n"), types, intrinsics, masks, conditions, arithmetic, memory]
            .concat()
    }
}
