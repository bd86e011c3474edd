//! Quantifiers, sets, `const`, `def` and `import`.

use std::path::PathBuf;

use ltlc::{Options, Program};

use crate::language::{assert_same, signature};
use crate::support::Folder;
use crate::support::dp::{Tensor, call};

#[test]
fn a_quantifier_is_the_chain_of_its_instances() {
    let preamble = "atoms a, b, c; const two = {c, a}; const all = atoms";
    assert_same(
        preamble,
        &[
            ("exists x in two: F x", "F c | F a"),
            ("G forall x in all: x", "G(a & b & c)"),
            ("exists x in two, y in {a, b}: x U y", "c U a | c U b | a U a | a U b"),
            ("exists x in atoms, y in two if x < y & x != b: x U y", "a U c"),
            ("exists x in {a, b}, y in {x, b}: x U y", "a U a | a U b | b U b"),
            ("exists a in {b}: a & \"a\"", "b & a"),
            ("!forall x in {}: x", "!true"),
            ("exists x in two if x == b: x", "false"),
        ],
    );
}

#[test]
fn a_forall_that_is_a_whole_rule_makes_a_rule_for_each_instance() {
    let rules = |text: &str| signature(&format!("atoms a, b, \"c-d\"\n{text}")).rules;
    let pairs = ["r[a, b]", "r[a, c-d]", "r[b, c-d]"];
    assert_eq!(rules("rule r: forall x in atoms, y in atoms if x < y: Ex(x, y)"), pairs);
    assert_eq!(rules("rule r: forall x in atoms: forall y in atoms if x < y: x U y"), pairs);
    assert_eq!(rules("rule forall x in {\"c-d\", a}: F x & b"), ["F \"c-d\" & b", "F a & b"]);
    let through_def =
        "def each(s, n) = forall x in s: exists y in {x}: F[0, n] y\nb & each({a, b}, 1 + 1)";
    assert_eq!(
        rules(through_def),
        ["b", "exists y in {a}: F[0, (1 + 1)] y", "exists y in {b}: F[0, (1 + 1)] y"]
    );
}

#[test]
fn the_name_of_a_forall_chooses_all_its_instances() {
    let source = "atoms a, b; rule one: forall x in atoms: F x; rule two: forall x in atoms, y in atoms: x U y";
    let program = Options::default().rule("two[b,a]").rule("one").parse(source).unwrap();
    assert_eq!(program.signatures()[0].rules, ["one[a]", "one[b]", "two[b, a]"]);
}

#[test]
fn a_quoted_name_cannot_be_that_of_an_instance() {
    let source = |name| format!("atoms a, b; rule \"{name}\": b; rule r: forall x in {{a}}: x");
    let error = Program::from_source(&source("r[a]")).unwrap_err().to_string();
    assert!(error.contains("two rules are named `r[a]`"), "{error}");
    assert_eq!(signature(&source("r[b]")).rules, ["r[b]", "r[a]"]);
}

#[test]
fn a_file_whose_quantifiers_make_no_rule_is_told_so() {
    let error = Program::from_source("atoms a; forall x in {}: x").unwrap_err().to_string();
    assert!(error.contains("none here has any"), "{error}");
}

#[test]
fn a_quantifier_is_checked_without_atoms() {
    assert_eq!(signature("rule r: forall x in atoms, y in atoms if x < y: Ex(x, y)").rules, ["r"]);
    assert!(Program::from_source("rule forall x in atoms: F[0, x] x").is_err());
}

#[test]
fn forty_eight_atoms_squared_are_the_code_of_the_rules_written_out() {
    let names = Vec::from_iter((0..48).map(|k| format!("a{k}")));
    let pairs = names.iter().flat_map(|x| names.iter().map(move |y| format!("BD({x}, {y})\n")));
    let sources = [pairs.collect(), "forall x in atoms, y in atoms: BD(x, y)".to_owned()];
    let [written, quantified] =
        sources.map(|source| Options::default().atoms(&names).parse(&source).unwrap());
    assert_eq!(written.signatures(), quantified.signatures());
    assert_eq!(written.emit::<f32>("rules", "core"), quantified.emit::<f32>("rules", "core"));
}

#[test]
fn a_def_takes_formulas_numbers_and_sets() {
    let preamble = "atoms a, b, N
        const n = 7 // 2
        const half = 1 / 2
        def done = F b
        def Soon(p, group, k) = G(p -> exists x in group: F[1, k] x)
        def distance(x, y) = abs(x - y)";
    assert_same(
        preamble,
        &[
            ("done & done()", "F b & F b"),
            ("Soon(!a, {b}, 2 * n - 1)", "G(!a -> F[1, 5] b)"),
            ("Soon(a, atoms, inf)", "G(a -> F[1, inf] a | F[1, inf] b | F[1, inf] N)"),
            ("distance(a, half) < distance(1, n)", "abs(a - 0.5) < 2"),
        ],
    );
}

fn value_of(source: &str) -> f64 {
    let kernel = Program::from_source(source).unwrap().interpret::<f64>("f").unwrap();
    call(&kernel, &[Tensor::vector([2.0, -3.0, 0.5])], 1.0).unwrap().value[0]
}

#[test]
fn a_dp_uses_the_definitions_of_its_file() {
    let source = "const W = 3; const low = -1e3 / 2; const none = -inf
        def sq(x) = x * x
        def total(row, n) = sum(sq(row[i]) for i in 0..n)
        def inside(x) = x > -1
          and not(x > 1)
        dp f(x: [W]) {
          table v[W] = low; table u[1] = none
          let sq = hardmax(v[0], u[0])
          return sum(sq + total(x, W - 1) for i in 0..W if inside(x[i]))
        }";
    assert_eq!(value_of(source), -487.0);
}

#[test]
fn only_a_def_that_computes_hides_a_function_of_a_dp() {
    let dp = "dp f(x: [N]) { return hardmax(x[0], x[1]) }";
    assert_eq!(value_of(&format!("def hardmax(a, b) = a | b\n{dp}")), 2.0);
    assert_eq!(value_of(&format!("def hardmax(a, b) = a + b\n{dp}")), -1.0);
}

fn with_library() -> Folder {
    let folder = Folder::new();
    folder.write(
        "lib/base.ltl",
        "const n = 4\nconst unused = {zebra}\ndef at(x, i) = x[i]\nrule ignored",
    );
    folder.write("lib/soon.ltl", "import \"../lib/./base.ltl\"\ndef soon(p) = F[0, n] Ip(p, b)");
    folder
}

#[test]
fn an_import_brings_in_definitions_and_a_snapshot_holds_them() {
    let folder = with_library();
    let source = "import \"lib/soon.ltl\"; import \"lib/base.ltl\"; atoms a, b
        def Ip(p, q) = false
        rule soon(a); rule F[0, 4] (F a -> F b); rule F[n, n] a";
    let program = Program::from_file(folder.write("main.ltl", source)).unwrap();
    drop(folder);
    let snapshot = program.snapshot();
    assert_eq!(Vec::from_iter(snapshot.files.keys()), ["lib/base.ltl", "lib/soon.ltl"]);
    for program in [program, Options::default().restore(snapshot).unwrap()] {
        assert_eq!(program.signatures()[0].rules.len(), 3);
        assert!(program.warnings()[0].contains("`F[0, 4] (F a -> F b)` is repeated"));
    }
}

/// The rules' names in the file at `path`, which must be those of its snapshot.
fn rules_of(path: PathBuf) -> Vec<String> {
    let program = Program::from_file(path).unwrap();
    let restored = Options::default().restore(program.snapshot()).unwrap();
    assert_eq!(program.signatures(), restored.signatures());
    program.signatures()[0].rules.clone()
}

#[test]
fn a_file_that_two_paths_lead_to_is_imported_once() {
    let folder = Folder::new();
    folder.write("app/sets.ltl", "const s = {b, a}");
    folder.write("lib/each.ltl", "import \"../app/sets.ltl\"; def each = forall x in s: F x");
    let source = "import \"sets.ltl\"; import \"../lib/each.ltl\"; atoms a, b; each";
    assert_eq!(rules_of(folder.write("app/main.ltl", source)), ["F b", "F a"]);
}

#[test]
fn an_import_follows_a_symbolic_link_before_it_goes_up() {
    let folder = Folder::new();
    folder.write("sets.ltl", "const s = {a}");
    folder.write("vendor/sets.ltl", "const s = {b}");
    folder.write("vendor/lib/all.ltl", "import \"../sets.ltl\"");
    std::os::unix::fs::symlink("vendor/lib", folder.path("lib")).unwrap();
    let source = "import \"lib/all.ltl\"; atoms a, b; forall x in s: x";
    assert_eq!(rules_of(folder.write("main.ltl", source)), ["b"]);
}

#[test]
fn a_file_of_definitions_can_be_checked_but_not_run() {
    let folder = with_library();
    assert!(folder.ltlc("check lib/soon.ltl").ok().starts_with("no kernel"));
    assert!(folder.ltlc("run lib/soon.ltl").error().contains("the file has no rule"));
    assert!(folder.ltlc("check lib/soon.ltl --kernel f").error().contains("no kernel is named"));
}

#[test]
fn a_check_in_an_imported_def_points_at_its_call() {
    let folder = with_library();
    let source = "import \"lib/base.ltl\"\ndp f(x: [N]) { return at(x, n) }";
    let kernel =
        Program::from_file(folder.write("main.ltl", source)).unwrap().jit::<f64>("f").unwrap();
    let error = call(&kernel, &[Tensor::vector([1.0])], 1.0).unwrap_err().to_string();
    assert!(
        error.contains("x[4] is out of range") && error.contains("line 2, column 23"),
        "{error}"
    );
}

#[test]
fn an_error_of_an_import_names_its_file() {
    let folder = with_library();
    folder.write("loop.ltl", "import \"main.ltl\"");
    folder.write("broken.ltl", "def f(p) = p &");
    folder.write("other.ltl", "const n = 5");
    let errors = [
        "import \"loop.ltl\"",
        "import \"absent.ltl\"; import \"broken.ltl\"; import \"lib\"",
        "import \"lib/soon.ltl\"; import \"other.ltl\"; def soon(p) = p",
        "import \"lib/base.ltl\"; atoms a; rule exists x in unused: x",
    ];
    let errors = errors.map(|source| {
        folder.write("main.ltl", source);
        folder.ltlc("check main.ltl").error()
    });
    insta::assert_snapshot!(errors.join("\n"));
}
