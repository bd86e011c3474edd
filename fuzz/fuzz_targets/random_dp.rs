//! Any bytes as the choices that make a well-behaved `dp`, on which the JIT must match the
//! interpreter.

#![no_main]

use libfuzzer_sys::Corpus;
use ltlc_fuzz::random_dp::{Case, Dice};

libfuzzer_sys::fuzz_target!(|bytes: &[u8]| -> Corpus {
    let Some((&[precision, seed], rolls)) = bytes.split_first_chunk() else {
        return Corpus::Reject;
    };
    let Some(case) = Case::valid(Dice::from_bytes(rolls), seed.into()) else {
        return Corpus::Reject;
    };
    let verdict =
        if precision % 2 == 0 { case.engines_agree::<f32>() } else { case.engines_agree::<f64>() };
    verdict.unwrap_or_else(|why| panic!("{why}\n{case}"));
    Corpus::Keep
});
