//! Any text as a file of atoms, and as a file of edges.

#![no_main]

use ltlc::{Labels, Mining, RuleKind};
use ltlc_fuzz::check;

libfuzzer_sys::fuzz_target!(|text: &str| {
    let files = [("list", text)];
    if let Ok(program) = check("atoms from \"list\"; rule true", &files) {
        // Whatever names the file gives, the source that mining writes has the same.
        let atoms = &program.signatures()[0].atoms;
        let videos = [Labels::from_iter(0..atoms.len())];
        let mined = Mining::default().kinds([RuleKind::Once]).mine(atoms, &videos).unwrap();
        assert_eq!(check(&mined.to_string(), &[]).unwrap().signatures()[0].atoms, *atoms);
    }
    if let Ok(program) = check("graph g from \"list\"", &files) {
        // Every path starts at the root and has an edge.
        let theta = vec![1.0; program.signatures()[0].inputs[0].shape[0].offset as usize];
        let outputs = program.interpret::<f64>("g").unwrap().call().input("theta", &theta).value();
        assert!(outputs.unwrap().get("value").unwrap()[0] >= 1.0);
    }
});
