//! Atoms files and sources, as people and their tools save them.

use ltlc::{ErrorKind, Options, Program, Snapshot, read_atoms};

use crate::support::Folder;

#[test]
fn every_way_to_save_the_atoms_gives_the_same_rows() {
    let files = [
        "0 SIL\n1 cut tomato\n2 clean-up\n",
        "2 clean-up\n0 SIL\n1 cut tomato",
        "SIL\ncut tomato\nclean-up\n",
        "\u{feff}0 SIL\r\n1 cut tomato\r\n2 clean-up\r\n",
        "0 SIL\r1 cut tomato\r2 clean-up\r",
        "# classes\n\n 00\tSIL \n\n1   cut tomato\n2\u{a0}clean-up\n\n",
        "Class ID,Class Name\n0,SIL\n1,cut tomato\n2,clean-up\n",
        ",0\n0,SIL\n1,cut tomato\n2,clean-up\n",
        "0.0,SIL\n1.0,cut tomato\n2E+00,clean-up\n",
        "0,SIL\n1, cut tomato\n2,clean-up,\n,\n",
        "\"0\";\"SIL\"\n\"1\";\"cut tomato\"\n\"2\";\"clean-up\"\n",
    ];
    let folder = Folder::new();
    for file in files {
        let atoms = read_atoms(folder.write("mapping.txt", file));
        assert_eq!(atoms.unwrap(), ["SIL", "cut tomato", "clean-up"], "{file:?}");
    }
}

#[test]
fn a_bad_atoms_file_says_why() {
    let files: [&[u8]; 9] = [
        b"\n\n",
        b"Kitchen\n0 a\n1 b\n",
        b"1 a\n2 b\n",
        b"0 a\n0 b\n",
        b"1 a\n0 a\n",
        b"a\nb\na\n",
        b"0 a\"b\n",
        b"0 a\n1 caf\xe9\n",
        b"label\na\nb\n",
    ];
    let folder = Folder::new();
    let source = folder.write("rules.ltl", "atoms from \"mapping.txt\"\nrule a");
    let errors = files.map(|file| {
        let direct = read_atoms(folder.write("mapping.txt", file)).unwrap_err().to_string();
        let through_source = Program::from_file(&source).unwrap_err().to_string();
        assert_eq!(direct.lines().next(), through_source.lines().next());
        through_source.replace(folder.path("").to_str().unwrap(), "")
    });
    insta::assert_snapshot!(errors.join("\n\n"));
}

#[test]
fn a_header_over_bare_names_is_no_atom() {
    let folder = Folder::new();
    for header in ["verb", "step_name", "ClassLabel", "0", "2", "\"x\""] {
        let atoms = read_atoms(folder.write("mapping.txt", format!("{header}\nchop\nfry\n")));
        assert!(atoms.unwrap_err().to_string().contains("a header or an atom"), "{header}");
    }
}

#[test]
fn the_files_of_a_stored_program_have_no_headers() {
    let files = [("atoms", "name\nage\n"), ("edges", "source target\n")];
    let snapshot = Snapshot {
        source: "atoms from \"atoms\"; F age; graph g from \"edges\"".to_owned(),
        files: files.map(|(path, text)| (path.to_owned(), text.to_owned())).into(),
    };
    assert_eq!(
        Options::default().restore(snapshot).unwrap().signatures()[0].atoms,
        ["name", "age"]
    );
}

#[test]
fn a_missing_file_is_named() {
    let path = Folder::new().path("absent.txt");
    for error in [read_atoms(&path).unwrap_err(), Program::from_file(&path).unwrap_err()] {
        assert_eq!(error.kind(), ErrorKind::File);
        assert!(error.to_string().contains("absent.txt"), "{error}");
    }
}

#[test]
fn from_is_relative_to_the_source_and_the_caller_overrides_it() {
    let folder = Folder::new();
    let source = folder.write("rules/salad.ltl", "atoms from \"../mapping.txt\"\nrule F a");
    let overridden = Options::default().atoms(["c", "a"]).load(&source).unwrap();
    assert_eq!(overridden.signatures()[0].atoms, ["c", "a"]);
    folder.write("mapping.txt", "1 a\n0 b\n");
    assert_eq!(Program::from_file(&source).unwrap().signatures()[0].atoms, ["b", "a"]);
}

#[test]
fn every_way_to_save_a_source_gives_the_same_program() {
    let clean = "# café\natoms a,\n  b\nrule G(a ->\n  F b)\ndp f(x: [N]) {\n  return x[0]\n}\n";
    let expected = Program::from_source(clean).unwrap();
    let files = [
        format!("\u{feff}{}", clean.replace('\n', "\r\n")),
        clean.replace('\n', "\r"),
        clean.trim_end().to_owned(),
        clean.replace(' ', "\t"),
        clean.replace(' ', "\u{a0}"),
    ];
    let folder = Folder::new();
    for file in files {
        let program = Program::from_file(folder.write("saved.ltl", &file)).unwrap();
        assert_eq!(program.signatures()[0], expected.signatures()[0], "{file:?}");
        assert_eq!(program.signatures()[1].checks[0].line, 7);
    }
}
