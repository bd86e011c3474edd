//! Any text as a `.ltl` file: the parser, the checker and the rendering of their errors.

#![no_main]

libfuzzer_sys::fuzz_target!(|source: &str| {
    if let Err(error) = ltlc_fuzz::check(source, &[]) {
        let text = error.to_string();
        assert!(text.starts_with("error: "), "{text}");
        let is_obeyed = |c: char| c.is_control() && !"\n\t".contains(c);
        assert!(!text.contains(is_obeyed), "a terminal would obey {text:?}");
    }
});
