//! Any text as a `.ltl` file: the parser, the checker, the rendering of their errors, the formatter
//! and the editor's questions.

#![no_main]

use ltlc::internals::{Document, TextFile, format};

const LIBRARY: &str = "const n = 2\nconst few = {a, b}\ndef soon(p) = F[1, n] p\ndef sq(x) = x * x";

libfuzzer_sys::fuzz_target!(|source: &str| {
    if let Err(error) = ltlc_fuzz::check(source, &[("lib", LIBRARY)]) {
        let text = error.to_string();
        assert!(text.starts_with("error: "), "{text}");
        let is_obeyed = |c: char| c.is_control() && !"\n\t".contains(c);
        assert!(!text.contains(is_obeyed), "a terminal would obey {text:?}");
    }
    if let Ok(once) = format(TextFile::new("", source)) {
        assert_eq!(format(TextFile::new("", once.as_str())).as_ref(), Ok(&once));
    }
    // The editor reads the files that a source names from the disk.
    if !source.contains("from") && !source.contains("import") {
        let document = Document::new(TextFile::new("", source));
        let text = document.source().text();
        let middle = text.floor_char_boundary(text.len() / 2) as u32;
        document.symbol(middle);
        document.completions(middle);
    }
});
