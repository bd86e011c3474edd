//! Every error and warning of the parser and of the rules' checker, as the user sees it.

use ltlc::internals::{Document, TextFile, format};
use ltlc::{Compat, ErrorKind, Options, Program, Scores, Smoothing};

/// One snapshot for each case, of the errors of its source or else of its warnings.
macro_rules! cases {
    ($($name:ident: $source:expr $(, $options:expr)?;)*) => {$(
        #[test]
        fn $name() {
            let options = None$(.or(Some($options)))?.unwrap_or_else(Options::default);
            insta::with_settings!({ omit_expression => true }, {
                insta::assert_snapshot!(diagnostics(&$source, &options));
            });
        }
    )*};
}

fn diagnostics(source: &str, options: &Options) -> String {
    let text = match options.parse(source) {
        Ok(program) => program.warnings().join("\n\n"),
        Err(error) => {
            assert_eq!(error.kind(), ErrorKind::Compile);
            error.to_string()
        }
    };
    for diagnostic in text.split("\n\n") {
        assert!(diagnostic.contains("= hint: "), "no hint in:\n{text}");
    }
    text
}

const DP: &str = "dp f(x: [N]) { return x[0] }";

cases! {
    missing_operand: "rule a &\nrule G\nrule a | )\nrule x:\nrule (a & ) | b\nrule a ->";
    missing_operator: "rule a b\nrule G(a b)\nrule a)\n)\n}\nrule BD(a b)";
    open_bracket: "rule (a & b\nrule G(a -> F[0, 3 b)\nrule (a]\nrule BD(a, (b)";
    ambiguous_grouping: "a U b U c\na W b R c\na <-> b <-> c\na -> b <-> c\na <-> b -> c\na xor b xor c\na since b U c";
    both_spellings_of_next: "def soon(p) = F(WX p)\ndp f(x: [X]) { return x[0] }\nG(a -> BD(b, X c))";
    bad_window: "F[3, 1] a\nF[-1, 2] a\nG[0.5, 2] a\nF[1] a\nF[inf, inf] a\nF[0, 99999999999999999999] a\nX[2] a";
    other_notations: "a => b\na <=> b\na and b\na or b\nnot a\n<> a\n[] a\n¬a\nGF a\nBD (a, b)\n// note";
    a_keyword_as_the_name_of_a_rule: "rule prev: a\nrule true: a";
    words_of_other_logics: "atoms a, b\nalways a\nrule always(a -> b)\neventually a\nrule G(a -> eventually(b))\na until b\nonce a\nrule once(a)\nrule not(a)\nrule G(a and not b)\nF[0:5] a\nalways[0, 5] a\nG [] a\nG(<>a)\na == b\nrule a ** 2 > b";
    habits_of_python: "dp f(x: [N]) {\n  table v[N, N] = 0\n  for i in range(N) { v[i, 0] = 1 }\n  v[0][1] = 2\n  v[0, 2] += 1\n  v[0, 3] *= 2\n  let y = if N > 1 then 1 elif N > 0 then 2 else 3\n  elif N > 0: y = 2\n  const k = 2\n  return sum(x[i] for i in range(1, N))\n}";
    wrong_type: "atoms a, b, \"c-d\"\nconst n = 3\nconst s = {a}\nrule F n\nrule G s\nrule a + b\nrule a ^ b\nrule F c-d\nrule (a & b) > 1\nrule F[0, a] b\nrule MinDuration(a, 0)\nrule forall x in n: x\nrule forall x in {n}: x\nrule a > 0 / 0\nrule a W[1, 2] b\nrule a < b < 1";
    bad_quantifier: "atoms a, b\nconst pours = {a}\nrule forall x in puors: x\nrule forall x in atoms, x in atoms: x\nrule (exists x in {a}: x) & x\nrule forall x in {a b}: x\nrule forall x in atoms if x = a: x\nrule forall x in atoms F x\nrule exists x: x";
    bad_const: "atoms a, n\nconst n = 1\nconst f = F a\nconst late = early + 1\nconst early = 1\nconst early = 2\nconst k\nrule f & early(1)";
    def_of_the_other_part: "atoms a\ndef relu(x) = hardmax(x, 0)\ndef pick(x) = if x > 0 then 1 else 0\ndef later(p) = F p\nrule relu(a) > 1\nrule relu(a) > 2\nrule pick(a) > 0\ndp f(x: [N]) {\n  let y = later(x[0])\n  return BD(x[0], x[1])\n}";
    not_under_these_settings: "compat dtl; scores softmax\nrule F a > 1\nrule a U[1, 2] b\nrule prev (a W b)\nrule G(a since[1, 2] b)";
    warns_of_no_instance: "atoms a\nrule a\nrule forall x in atoms if x != a: x";
    misspelt_keyword: "rul F a\natom a, b\ngama 2";
    name_needs_quotes: "atoms clean-up\nrule F café\nrule F 'a'\nrule F \"a\nrule F \"\"\nrule F a\u{200b}";
    reserved_word: "atoms a, G\nrule F since\ndef X(p) = a\nrule def: a\nrule F gamma\nforall a";
    bad_declaration: "atoms a b\natoms from mapping.txt\ndef g(a) a\ndef (a) = a\natoms a,\nrule a";
    bad_setting: "gamma\ngamma high\ngamma = 2\nscores probabilities\ncompat ltl\ngamma 1e999";
    bad_dp_head: "dp (x: [N]) { return 1 }\ndp f(x) { return 1 }\ndp f(x: float) { return + }\ndp f(x: [2 * N]) { return 1 }\ndp f(in: [N]) { return 1 }\ndp f(x: [N])\nrule a";
    bad_statement: "dp f(x: [N]) {\n  table v = 0\n  let y\n  let output = 1\n  v[0] += 1\n  if N > 1 { v[0] = 1 }\n  for i in range(N) {\n    v[i] = \n  }\n  for i = 0..N { }\n  smoothing smooth\n  3 = 4\n  return\n}";
    bad_expression: "dp f(x: [N]) {\n  let a = 1 < 2 < 3\n  let b = x[0] ** 2\n  let d = 2 ^ 3 ^ 2\n  let e = N > 1 && N < 3\n  let g = if N = 1 then 2 else 3\n  let h = if N > 1 then 2\n  let i = x[0][1]\n  let j = max(1, 2\n  let k = 99999999999999999999\n  let l = 1 if N > 1 else 2\n  let m = !a\n  return 1e999\n}";
    bad_choice: "dp f(x: [N]) {\n  temperature hot\n  let a = N > 1 || N < 0\n  let b = if N > 1 2\n  let c = 1 else 2\n  y z\n  return 1\n}";
    open_block: "dp f(x: [N]) {\n  for i in 0..N {\n    let y = 1\n  return 1\n}\nrule a &";
    bad_graph: "graph g {\n  a -> b -> c\n  a b\n  a ->\n}\ngraph h from edges.txt\ngraph { a -> }\ngraph k {\n  new-york -> b\n}";
    unknown_atom: "atoms pour_milk, a, SIL, Sil\nrule F pour_mlik\nrule Fa | GFa\nrule zebra\nrule sil\nrule BD\ndef f(first) = frist";
    unfinished_def: "def f(p) = G\ndef g(p) = F[0, 5]\ndef h(S) = S + 1\nrule a";
    bad_call: "atoms a, b\nrule BD(a)\nrule Once(a, b)\nrule Bd(a, b)\nrule GF(a)\nrule never(a)";
    bad_def: "atoms a\ndef loop(p) = X loop(p)\ndef early(p) = late(p)\ndef late(p) = p\nrule loop(a) & early(a)";
    declared_twice: "atoms tea, tea, f\ndef f(p, p) = p\ndef f(p) = p\nrule r: tea\n\n\nrule r: !tea";
    atoms_twice: "atoms a\natoms b\nrule a & b";
    setting_twice: "gamma 1; gamma 2\nscores logits\nscores softmax\ncompat dtl\ncompat dtl\nrule a";
    gamma_out_of_range: "gamma -1\ngamma 0\ngamma -inf\nrule a";
    dp_setting_on_rules: "temperature 0.1\nsmoothing hard\nrule a";
    rules_setting_without_rules: format!("gamma 2\nscores softmax\n{DP}");
    kernel_name: format!("{DP}\ngraph f {{ a -> b }}\ngraph rules {{ a -> b }}");
    no_kernel: "# nothing yet\natoms a";
    nested_under_compat: "compat dtl\nrule G(a W b)\nrule (a U b) S c\nrule X BD(a, b)\ndef later(p) = F p\nlater(a R b)\nrule !(a W b) & (F a S G b)";
    errors_of_every_kind_at_once: "atoms a, b\nrule (a &\n  b &&& a)\ngamma 0\ndef broken(p) = p &\nrule broken(a) | c\ndp f(x: [N]) { return y }";
    long_line: format!("atoms a\n{} zebra & {} yak", "a & ".repeat(100), "a & ".repeat(100));
    control_characters: "rule a \u{1b}[31m";
    too_deep: format!("{}a\ndef d(p) = {}p\nrule d(d(a))", "!".repeat(5000), "X ".repeat(600));
    too_many_rules: super::limits::doubling(20, "p & p") + "d20(a)";
    warns_of_repeats: "rule BD(a, b)\nrule (F a & F b) -> (!a W b)\nc & c";
    warns_of_self_since: "rule F a -> (!a S a)";
    warns_of_glued_operator: "rule Fa & Fa & \"Gb\" & GO";
    unknown_rule: "rule first: a\nrule F a", Options::default().rule("frist").rule("G a").rule("something else");
    options_out_of_range: "rule a", Options::default().gamma(f64::NAN).temperature(0.0);
    dp_options_on_rules: "rule a", Options::default().temperature(0.1).smoothing(Smoothing::Hard);
    rules_options_on_a_dp: DP, Options::default().gamma(2.0).scores(Scores::Softmax).compat(Compat::Dtl).atoms(["a"]).rule("r");
    atoms_option_repeats: "rule a", Options::default().atoms(["a", "a"]);
    atoms_option_is_empty: "rule a", Options::default().atoms([""; 0]);
}

#[test]
fn a_kernel_that_cannot_be_made() {
    let program = Program::from_source(&format!("rule a\n{DP}")).unwrap();
    let errors = ["rules", "g"].map(|name| program.jit::<f32>(name).unwrap_err().to_string());
    insta::assert_snapshot!(errors.join("\n\n"));
}

#[test]
fn a_flood_is_cut_short() {
    let errors = Program::from_source(&"rule a b\n".repeat(100_000)).unwrap_err().to_string();
    assert_eq!(errors.matches("error: expected").count(), 50);
    assert!(errors.ends_with("error: stopped after 50 errors"));

    let program = Program::from_source(&"rule a\n".repeat(61)).unwrap();
    assert_eq!(program.warnings().len(), 51);
    assert_eq!(program.warnings()[50], "warning: 10 more warnings are not shown");
}

/// Whatever is cut from a program or put into it, the result is a program or an error, and the
/// formatter and the editor can take it.
#[test]
fn damaged_programs_never_panic() {
    let pieces = [
        "(", ")", "[", "]", "{", "}", "\"", ",", ";", "\n", "#", "é", "\0", "-", "..", " S ", "1e",
        " if ",
    ];
    let mut sources = Vec::from_iter(ltlc::cookbook::all().iter().map(|example| example.source()));
    sources.push(
        "atoms a, \"b-c\"\ndef f(p, q) = p & G[1, inf] q\nrule r: a U X[!] a\nf(a, BD(a, a))",
    );
    sources.push(include_str!("../../fuzz/seeds/programs/quantifiers.ltl"));
    sources.push(include_str!("../../fuzz/seeds/programs/definitions.ltl"));
    let mut random = fastrand::Rng::with_seed(1);
    let mut refused = 0;
    for _ in 0..3000 {
        let mut source = sources[random.usize(..sources.len())].to_owned();
        for _ in 0..random.usize(1..4) {
            let start = source.floor_char_boundary(random.usize(..=source.len()));
            let end = source.floor_char_boundary(start + random.usize(..4));
            source.replace_range(start..end, pieces[random.usize(..pieces.len())]);
        }
        if random.u8(..8) == 0 {
            if let Ok(once) = format(TextFile::new("", source.as_str())) {
                assert_eq!(
                    format(TextFile::new("", once.as_str())).as_ref(),
                    Ok(&once),
                    "{source}"
                );
            }
            let document = Document::new(TextFile::new("", source.as_str()));
            let offset = source.floor_char_boundary(random.usize(..=source.len())) as u32;
            document.symbol(offset);
            document.completions(offset);
        }
        if let Err(error) = Program::from_source(&source) {
            assert!(error.to_string().contains("= hint: "), "{source}\n{error}");
            refused += 1;
        }
    }
    assert!(refused > 1500, "only {refused} were refused");
}
