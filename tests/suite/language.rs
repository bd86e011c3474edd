//! Each construct of the rules' language, and the items of a file.

use ltlc::{Compat, Options, Program, Scores, Signature, Smoothing};

#[track_caller]
pub fn signature(source: &str) -> Signature {
    Program::from_source(source).unwrap().signatures()[0].clone()
}

/// Whether two rules are one formula, which the warning of a repeated rule tells.
#[track_caller]
fn same_in(preamble: &str, left: &str, right: &str) -> bool {
    let program = Program::from_source(&format!("{preamble}\nrule {left}\nrule {right}")).unwrap();
    program.warnings().iter().any(|warning| warning.contains("is repeated"))
}

#[track_caller]
pub fn assert_same(preamble: &str, pairs: &[(&str, &str)]) {
    for (left, right) in pairs {
        assert!(same_in(preamble, left, right), "`{left}` is not `{right}`");
    }
}

#[test]
fn operators_are_distinct() {
    let formulas = [
        "true",
        "false",
        "a",
        "!a",
        "X a",
        "X[!] a",
        "F a",
        "G a",
        "F[0, 1] a",
        "F[1, 1] a",
        "F[1, inf] a",
        "G[0, 1] a",
        "a & b",
        "a | b",
        "a -> b",
        "b -> a",
        "a <-> b",
        "a U b",
        "a W b",
        "a R b",
        "a S b",
        "prev a",
        "previously a",
        "historically a",
        "previously[1, 2] a",
        "a since b",
        "a since[1, 2] b",
        "a U[1, 2] b",
        "a R[1, 2] b",
        "a xor b",
        "a < b",
        "a <= b",
        "a > b",
        "a >= b",
    ];
    let program = Program::from_source(&format!("rule {}", formulas.join("\nrule "))).unwrap();
    assert_eq!(program.signatures()[0].rules, formulas);
    assert_eq!(program.warnings(), [""; 0]);
}

#[test]
fn precedence() {
    assert_same(
        "",
        &[
            ("!a U b & c | F a -> b", "((((!a) U b) & c) | (F a)) -> b"),
            ("a | b & c W d", "a | (b & (c W d))"),
            ("G a R X b", "(G a) R (X b)"),
            ("a -> b -> c", "a -> (b -> c)"),
            ("a <-> b | c", "a <-> (b | c)"),
            ("!F G X[!] a", "!(F(G(X[!](a))))"),
            ("a U b & c S d", "(a U b) & (c S d)"),
            ("a | b xor c & d since a", "a | (b xor (c & (d since a)))"),
            ("!a > b U prev c < d", "(!(a > b)) U (prev (c < d))"),
            ("a - b - -c ^ 2 * d < 2 ^ -a", "((a - b) - ((-(c ^ 2)) * d)) < (2 ^ (-a))"),
            ("a<-1<->b", "(a < -1) <-> b"),
            ("a & exists x in {b, c}: x -> d", "a & ((b -> d) | (c -> d))"),
        ],
    );
    assert!(!same_in("", "a -> b -> c", "(a -> b) -> c"));
}

#[test]
fn other_spellings() {
    assert_same(
        "",
        &[
            ("~a && (WX b || FALSE) && TRUE", "!a & (WX b | false) & true"),
            ("WX b | X[!] a", "X b | X[!] a"),
            ("F[0, inf] a", "F a"),
            ("G [ 1 ,2 ]a", "G[1, 2] a"),
            ("\"a\"", "a"),
            ("(a)U(b)", "a U b"),
        ],
    );
}

#[test]
fn built_ins() {
    assert_same(
        "",
        &[
            ("BD(p, q)", "(F p & F q) -> (!p W q)"),
            ("FC(p, q)", "(F p & F q) -> (!q S p)"),
            ("Ip(p, q | r)", "F p -> F (q | r)"),
            ("Ex(p, q)", "F p -> !F q"),
            ("OnlyAfter(p, q)", "G(p -> previously q)"),
            ("NotNext(p, q)", "G(p -> X !q)"),
            ("MinDuration(p, 3)", "G((p & !prev p) -> (G[0, 2] p & F[2, 2] true))"),
            ("MaxDuration(p, 3)", "!F(G[0, 3] p & F[3, 3] true)"),
            ("Once(p)", "!F(p & F(!p & F p))"),
        ],
    );
}

#[test]
fn defs() {
    let defs = "atoms a, b, Once
        def answers(ask, reply) = G(ask -> F reply)
        def both(a, b) = answers(a, b) & answers(b, a)
        def quoted(a) = a & \"a\"
        def quiet() = G !b
        def BD(p) = X p";
    assert_same(
        defs,
        &[
            ("answers(a & b, !a)", "G((a & b) -> F !a)"),
            ("both(b, a)", "G(b -> F a) & G(a -> F b)"),
            ("quoted(b)", "b & a"),
            ("quiet()", "G !b"),
            ("BD(a)", "X a"),
            ("Once(Once)", "Once(\"Once\")"),
        ],
    );
}

#[test]
fn a_line_goes_on_while_it_is_incomplete_or_can_be_continued() {
    let source =
        "atoms a,\n b\n , c\nrule\n  a &  # why\n\n b\n | c; rule x:\n G\n a\n a\n U b\n(c)\n!a;;";
    assert_eq!(signature(source).rules, ["a & b | c", "x", "a U b", "c", "!a"]);
    assert_eq!(signature(source).atoms, ["a", "b", "c"]);
}

#[test]
fn a_bare_conjunction_splits_and_a_rule_does_not() {
    assert_eq!(signature("(a & (F b && (c))) & !(a & b)").rules, ["a", "F b", "c", "!(a & b)"]);
    assert_eq!(signature("rule a & b").rules, ["a & b"]);
    assert_eq!(signature("a & b | c").rules, ["a & b | c"]);
    let defs = "def pair(p, q) = BD(p, q) & !p & q\ndef twice(p) = pair(p, c) & G p\n";
    assert_eq!(
        signature(&format!("{defs}pair(a | b, d & X e) & Ip(a, b)")).rules,
        ["BD((a | b), (d & X e))", "!(a | b)", "d", "X e", "Ip(a, b)"]
    );
    assert_eq!(signature(&format!("{defs}twice(F a)")).rules, ["BD(F a, c)", "!F a", "c", "G F a"]);
}

#[test]
fn an_atom_matches_exactly_or_else_but_for_case() {
    assert_same("atoms SIL, Tea, tea", &[("sil", "SIL"), ("\"Sil\"", "SIL")]);
    assert!(!same_in("atoms SIL, Tea, tea", "Tea", "tea"));
}

#[test]
fn reserved_words() {
    let rules = "atoms gamma scores compat def rule dp graph true false TRUE FALSE X WX F G U W R S \
        forall exists prev previously historically since xor import const";
    for word in rules.split_whitespace() {
        assert!(Program::from_source(&format!("atoms a, {word}; rule a")).is_err(), "{word}");
        assert_eq!(
            signature(&format!("atoms \"{word}\", {word}_; F \"{word}\" | {word}_")).atoms[0],
            word
        );
    }
    let dp = "smoothing temperature table for in rev let return shared real int inf if then else \
        and or not import const output";
    let uses = |name: &str| format!("dp f({name}: [N]) {{ return {name}[0] }}");
    for word in dp.split_whitespace() {
        assert!(Program::from_source(&uses(word)).is_err(), "{word}");
        assert_eq!(signature(&uses(&format!("{word}2"))).inputs[0].name, format!("{word}2"));
    }
}

#[test]
fn each_part_reserves_only_its_own_words() {
    for word in
        ["max", "table", "for", "if", "not", "output", "temperature", "smoothing", "from", "inf"]
    {
        assert_eq!(signature(&format!("atoms {word}\n{word}\nG {word}")).rules.len(), 2);
    }
    for word in ["S", "G", "rule", "gamma", "scores", "since", "true", "dp"] {
        let source =
            format!("dp f(x: real) {{\n table {word}[1] = 0\n {word}[0] = x\n return {word}[0] }}");
        assert_eq!(signature(&source).name, "f");
    }
    assert_eq!(
        signature("graph g { smoothing -> 1, \"a b\"; 1 -> rule\n\"a b\" -> rule }").name,
        "g"
    );
}

#[test]
fn settings_come_from_the_file_or_the_caller() {
    let choices = |s: &Signature| (s.parameter, s.smoothing, s.scores, s.compat);
    assert_eq!(choices(&signature("a")), (1.0, Smoothing::Soft, Scores::Logits, Compat::None));
    assert_eq!(signature("a; gamma inf").smoothing, Smoothing::Hard);
    let source = "gamma 2.5e-1\nscores softmax\ncompat dtl\n!a S a";
    assert_eq!(choices(&signature(source)), (0.25, Smoothing::Soft, Scores::Softmax, Compat::Dtl));
    assert!(Program::from_source(source).unwrap().warnings().is_empty());

    let options = Options::default().gamma(3.0).scores(Scores::Logits).compat(Compat::None);
    let program = options.parse(source).unwrap();
    assert_eq!(
        choices(&program.signatures()[0]),
        (3.0, Smoothing::Soft, Scores::Logits, Compat::None)
    );
}

#[test]
fn each_override_goes_to_the_kernels_that_have_it() {
    let source = "graph g { a -> b }\ndp f(x: real) { temperature 2; return x }\nrule a";
    let program = Options::default().gamma(4.0).temperature(0.5).parse(source).unwrap();
    let kernels = program.signatures().iter().map(|s| (s.name.as_str(), s.parameter));
    assert_eq!(Vec::from_iter(kernels), [("rules", 4.0), ("g", 0.5), ("f", 0.5)]);
}

#[test]
fn chosen_rules_keep_their_source_order() {
    let source = "atoms a, b\nrule first: a\nrule \"the second\": b\nG(a -> F b) & F a";
    let options = Options::default().rule("G(a->F b)").rule("the second").rule("the second");
    let program = options.parse(source).unwrap();
    assert_eq!(program.signatures()[0].rules, ["the second", "G(a -> F b)"]);
    assert_eq!(program.signatures()[0].outputs[0].shape[0].offset, 2);
}

#[test]
fn a_program_can_be_shared_between_threads() {
    let program = Program::from_source("rule a").unwrap();
    let copy = program.clone();
    let name = std::thread::spawn(move || copy.signatures()[0].name.clone()).join().unwrap();
    assert_eq!(name, program.signatures()[0].name);
}

#[test]
fn settings_in_the_file_reach_the_numbers() {
    let score = |source: &str| {
        let kernel = Program::from_source(source).unwrap().interpret::<f64>("rules").unwrap();
        let logits = ltlc::View::new(&[1.0, 2.0, -3.0, 0.5], &[2, 2]).unwrap();
        kernel.call().input("logits", logits).value().unwrap().get("score").unwrap()[0]
    };
    assert_eq!(score("atoms a, b; gamma inf; F a"), 2.0);
    assert!((score("atoms a, b; gamma inf; scores softmax; F a") - 4.0).abs() < 1e-12);
    assert_eq!(score("atoms a, b; gamma inf; !a W b"), -1.0);
    assert_eq!(score("atoms a, b; gamma inf; a W b"), 1.0);
    assert_eq!(score("atoms a, b; gamma inf; compat dtl; b W a"), 1.0);
    assert_eq!(score("atoms a, b; gamma inf; b W a"), f64::INFINITY);
}
