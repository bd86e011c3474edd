//! Any text that passes its checks, on which the JIT must match the interpreter. This reaches the
//! programs that the generators never write.

#![no_main]

use std::hash::{BuildHasher, BuildHasherDefault, DefaultHasher};

use libfuzzer_sys::Corpus;
use ltlc::KernelKind;

libfuzzer_sys::fuzz_target!(|source: &str| -> Corpus {
    let Ok(program) = ltlc_fuzz::check(source, &[]) else { return Corpus::Reject };
    // A loop up to a large number is slow by right.
    let has_large_number = source.as_bytes().windows(3).any(|w| w.iter().all(u8::is_ascii_digit));
    if has_large_number && program.signatures().iter().any(|one| one.kind == KernelKind::Dp) {
        return Corpus::Reject;
    }
    let seed = BuildHasherDefault::<DefaultHasher>::new().hash_one(source);
    ltlc_fuzz::engines_agree(&program, seed);
    Corpus::Keep
});
