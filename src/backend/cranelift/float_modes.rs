//! `Callee::SwapFloatModes` as machine code, since Cranelift has no instruction for it.

use target_lexicon::Architecture;

/// The argument and the result are MXCSR xor its default, and go through the red zone.
const X86_64: &[&[u8]] = &[
    &[0x0f, 0xae, 0x5c, 0x24, 0xfc],       // stmxcsr [rsp - 4]
    &[0x81, 0xf7, 0x80, 0x1f, 0x00, 0x00], // xor edi, 0x1f80
    &[0x89, 0x7c, 0x24, 0xf8],             // mov [rsp - 8], edi
    &[0x0f, 0xae, 0x54, 0x24, 0xf8],       // ldmxcsr [rsp - 8]
    &[0x8b, 0x44, 0x24, 0xfc],             // mov eax, [rsp - 4]
    &[0x35, 0x80, 0x1f, 0x00, 0x00],       // xor eax, 0x1f80
    &[0xc3],                               // ret
];

/// The default of FPCR is 0. `FLUSH_TO_ZERO` becomes that, since here it would flush operands too.
const AARCH64: [u32; 5] = [
    0x8aa0_fc00, // bic x0, x0, x0, asr 63
    0xd53b_4401, // mrs x1, fpcr
    0xd51b_4400, // msr fpcr, x0
    0xaa01_03e0, // mov x0, x1
    0xd65f_03c0, // ret
];

pub fn swap(architecture: Architecture) -> Vec<u8> {
    match architecture {
        Architecture::X86_64 => X86_64.concat(),
        _ => AARCH64.into_iter().flat_map(u32::to_le_bytes).collect(),
    }
}
