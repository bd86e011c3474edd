//! The limits of the language, from just below and from just above, on a small stack.
//!
//! The tests at a million rules and more are too slow for a debug build. `.ci/long` runs them.

use ltlc::{Error, Program, View};

use crate::support::Folder;
use crate::support::dp::{Tensor, call};

/// The number of rules, or the error. The program is checked and dropped on a 2 MiB stack.
fn check(source: String) -> Result<usize, String> {
    let work = move || {
        let program = Program::from_source(&source).map_err(|error| error.to_string())?;
        Ok(program.signatures()[0].rules.len())
    };
    std::thread::Builder::new().stack_size(2 << 20).spawn(work).unwrap().join().unwrap()
}

#[track_caller]
fn refused(source: String, limit: &str) {
    let error = check(source).unwrap_err();
    assert!(error.contains(&format!("limit of {limit}")) && error.len() < 1000, "{error}");
}

fn nest(open: &str, core: &str, close: &str, depth: usize) -> String {
    format!("{}{core}{}", open.repeat(depth), close.repeat(depth))
}

/// `def`s `d0` to `d{last}`, where each is `body` with the one before it in place of `p`.
pub fn doubling(last: usize, body: &str) -> String {
    let def =
        |k: usize| format!("def d{k}(p) = {}\n", body.replace('p', &format!("d{}(p)", k - 1)));
    format!("def d0(p) = p\n{}", String::from_iter((1..=last).map(def)))
}

fn lines(count: usize, line: impl Fn(usize) -> String) -> String {
    (0..count).map(line).collect()
}

#[test]
fn formulas_nest_a_thousand_deep() {
    let shapes = [
        ("!", ""),
        ("(X (", "))"),
        ("a -> ", ""),
        ("(", " U a)"),
        ("a & (", ")"),
        ("F[1, 2] ", ""),
    ];
    for (open, close) in shapes {
        let rule = |depth| format!("rule {}", nest(open, "a", close, depth));
        assert_eq!(check(rule(1000)), Ok(1), "{open}");
        refused(rule(1001), "1,000");
        refused(rule(100_000), "1,000");
    }
    refused(nest("(", "a", ")", 1_000_000), "1,000");
    refused("(".repeat(1_000_000), "1,000");
}

#[test]
fn depth_counts_after_defs_are_expanded() {
    let def = format!("def d(p) = {}\n", nest("X ", "p", "", 500));
    assert_eq!(check(format!("{def}rule d(d(a))")), Ok(1));
    refused(format!("{def}rule d(d(!a))"), "1,000");
    refused(doubling(30_000, "p") + "rule d30000(a)", "1,000");
}

#[test]
fn a_dp_nests_a_thousand_deep() {
    let shapes =
        [("(", ")"), ("-", ""), ("abs(", ")"), ("if N > 0 then 1 else ", ""), ("1 + (", ")")];
    for (open, close) in shapes {
        let dp =
            |depth| format!("dp f(x: real, y: [N]) {{ return {} }}", nest(open, "x", close, depth));
        assert_eq!(check(dp(1000)), Ok(0), "{open}");
        refused(dp(1001), "1,000");
        refused(dp(50_000), "1,000");
    }
    let loops = |depth| {
        let heads = lines(depth, |k| format!("for i{k} in 0..1 {{\n"));
        format!("dp f(x: real) {{\n{heads}{}return x }}", "}\n".repeat(depth))
    };
    assert_eq!(check(loops(1000)), Ok(0));
    refused(loops(1001), "1,000");
}

#[test]
fn maxima_of_reals_with_a_for_nest_six_deep_and_have_32_loops() {
    let fors = |level, count| lines(count, |k| format!(" for i{level}_{k} in 0..ends[0]"));
    let nested = |name: &str, core: &str, depth, count| {
        let tails = lines(depth, |level| fors(level, count) + ")");
        format!("{}{core}{tails}", format!("{name}(").repeat(depth))
    };
    let dp = |value: String| format!("dp f(x: real, ends: int[1]) {{ return {value} }}");
    assert_eq!(check(dp(format!("max({0}, {0})", nested("max", "x", 6, 1)))), Ok(0));
    refused(dp(nested("max", "x", 7, 1)), "6 nested maxima");
    refused(dp(nested("logsumexp", "1", 300, 1)), "6 nested maxima");
    assert_eq!(check(dp(nested("hardmin", "x", 2, 16))), Ok(0));
    refused(dp(nested("hardmin", "x", 3, 11)), "6 nested maxima");
    for (name, core) in [("sum", "x"), ("sum", "1"), ("max", "1")] {
        assert_eq!(check(dp(nested(name, core, 100, 1))), Ok(0));
    }
}

/// The gradient of a `dp` with this result at `x = [1, 1, 1]`, from a thread with a 2 MiB stack.
fn gradient(result: String) -> Result<Vec<f64>, Error> {
    let work = move || {
        let program = Program::from_source(&format!("dp f(x: [N]) {{ return {result} }}"))?;
        let first = program.jit("f")?.call().input("x", &[1.0; 3]).gradient_of("value")?;
        Ok(first.gradients.get("x")?.to_vec())
    };
    std::thread::Builder::new().stack_size(2 << 20).spawn(work).unwrap().join().unwrap()
}

fn products_of_branches(depth: usize) -> String {
    lines(depth, |k| format!("x[2] * if N == {} then x[1] else ", k + 4)) + "x[0]"
}

fn products_of_sums(depth: usize) -> String {
    "sum(x[1] * ".repeat(depth) + "x[0]" + &lines(depth, |k| format!(" for i{k} in 2..N)"))
}

#[test]
fn products_of_nested_branches_and_sums_have_gradients() {
    assert_eq!(gradient(products_of_branches(30)), Ok(vec![1.0, 0.0, 30.0]));
    assert_eq!(gradient(products_of_sums(12)), Ok(vec![1.0, 12.0, 0.0]));
}

#[test]
fn sums_of_integers_nest_freely_in_one_anothers_ranges() {
    let count = (0..10).fold("N".to_owned(), |end, k| format!("sum(1 for i{k} in 0..{end})"));
    assert_eq!(gradient(format!("x[0] * {count}")), Ok(vec![3.0, 0.0, 0.0]));
}

#[test]
#[ignore = "needs a release build"]
fn the_deepest_kernels_have_gradients_or_name_a_limit() {
    assert_eq!(gradient(products_of_branches(999)), Ok(vec![1.0, 0.0, 999.0]));
    assert_eq!(gradient(products_of_sums(100)), Ok(vec![1.0, 100.0, 0.0]));
    let error = gradient(products_of_sums(499)).unwrap_err().to_string();
    assert!(error.contains("limit of 50 times"), "{error}");
}

fn looped_candidates(count: usize) -> String {
    format!("hardmax({}x[1])", lines(count, |k| format!("x[i] * {k} for i in 0..N, ")))
}

#[test]
fn a_maximum_of_many_loops_has_a_gradient() {
    assert_eq!(gradient(looped_candidates(70)), Ok(vec![69.0, 0.0, 0.0]));
}

#[test]
#[ignore = "needs a release build"]
fn four_million_instructions() {
    assert_eq!(gradient(looped_candidates(1000)), Ok(vec![999.0, 0.0, 0.0]));
    let sums = |count| lines(count, |k| format!("sum(x[i] * {k} for i in 0..N) + ")) + "0";
    assert_eq!(gradient(sums(10_000)), Ok(vec![49_995_000.0; 3]));
    let error = gradient(sums(60_000)).unwrap_err().to_string();
    assert!(error.contains("limit of 4,000,000 instructions"), "{error}");
}

#[test]
#[ignore = "needs a release build"]
fn thirty_thousand_running_totals() {
    let gradient = |count| {
        let terms = lines(count, |k| format!("x[i] * (y + {k}) + "));
        let source = format!("dp f(x: [N], y: real) {{ return sum({terms}0 for i in 0..N) }}");
        let kernel = Program::from_source(&source)?.jit("f")?;
        let call = kernel.call().input("x", &[1.0]).input("y", View::scalar(&0.0));
        Ok::<_, Error>(call.gradient_of("value")?.gradients.get("y")?.to_vec())
    };
    assert_eq!(gradient(29_990), Ok(vec![29_990.0]));
    let error = gradient(30_010).unwrap_err().to_string();
    assert!(error.contains("limit of 30,000"), "{error}");
}

#[test]
#[ignore = "needs a release build"]
fn a_library_takes_a_mebibyte_of_stack() {
    let folder = Folder::new();
    let compile = |count| {
        folder.write("k.ltl", format!("dp f(y: real) {{ return y{} }}", " * y".repeat(count)));
        folder.ltlc("compile k.ltl -o k.o")
    };
    compile(1000).ok();
    let error = compile(14_000).error();
    assert!(error.contains("limit of 1024 KiB"), "{error}");
}

#[test]
fn powers_count_towards_the_length_of_a_dp() {
    let source =
        format!("dp f(x: real) {{ return x{} }}", " + x ^ 4611686018427387903".repeat(8000));
    refused(source, "1,000,000 numbers, names and operators");
}

#[test]
#[ignore = "needs a release build"]
fn a_million_numbers_names_and_operators() {
    let dp = |name, pairs: usize| {
        format!("dp {name}(x: real) {{ return x{} }}\n", "+x".repeat(pairs - 1))
    };
    assert_eq!(check(dp("f", 500_000)), Ok(0));
    refused(dp("f", 500_001), "1,000,000 numbers");
    assert_eq!(check(dp("f", 250_000) + &dp("g", 250_000)), Ok(0));
    refused(dp("f", 250_000) + &dp("g", 250_001), "1,000,000 numbers");
}

#[test]
fn an_array_has_eight_axes() {
    for source in ["dp f(x: [AXES]) { return 0 }", "dp f(x: real) { table v[AXES] = 0; return x }"]
    {
        let of_rank = |rank| check(source.replace("AXES", &vec!["1"; rank].join(", ")));
        assert_eq!(of_rank(8), Ok(0));
        assert!(of_rank(9).unwrap_err().contains("the limit is 8"));
    }
}

#[test]
fn a_size_has_31_bits() {
    let most = i32::MAX as usize;
    let fixed = |size| check(format!("dp f(x: [{size}]) {{ return 0 }}"));
    assert_eq!(fixed(most), Ok(0));
    assert!(fixed(most + 1).unwrap_err().contains("at most 2147483647"));

    let kernel = Program::from_source("dp f(x: [N, M]) { return N }").unwrap().jit::<f64>("f");
    let kernel = kernel.unwrap();
    let given = |size| call(&kernel, &[Tensor { shape: vec![size, 0], data: Vec::new() }], 1.0);
    assert_eq!(given(most).unwrap().value, [most as f64]);
    let error = given(most + 1).unwrap_err().to_string();
    assert!(error.contains("2147483647"), "{error}");
}

#[test]
fn a_table_has_2_to_the_38_cells() {
    let dp = |more| format!("dp f(x: real) {{ table v[2 ^ 38 + {more}] = 0; return x }}");
    assert_eq!(check(dp(0)), Ok(0));
    refused(dp(1), "2^38 cells");
}

#[test]
fn the_length_of_an_axis_has_256_terms() {
    let dp = |lets, axis| format!("dp f(x: [N]) {{ {lets} table v[{axis}] = 1; return x[0] }}");
    let sum = |terms| vec!["N"; terms].join(" + ");
    assert_eq!(check(dp(String::new(), sum(256))), Ok(0));
    refused(dp(String::new(), sum(257)), "256 terms");
    let half = || format!("let half = {};", sum(128));
    assert_eq!(check(dp(half(), "half + half".into())), Ok(0));
    refused(dp(half(), "half + half + 1".into()), "256 terms");
}

#[test]
fn a_long_chain_is_not_nesting() {
    let chain = |operator| lines(100_000, |k| format!("a{k} {operator} ")) + "a";
    assert_eq!(check(chain("&")), Ok(100_001));
    assert_eq!(check(format!("rule {}", chain("|"))), Ok(1));
    assert_eq!(check(format!("dp f(x: real) {{ return x{} }}", " + x".repeat(20_000))), Ok(0));
}

#[test]
fn defs_that_double_a_formula_cost_nothing() {
    assert_eq!(check(doubling(200, "p | X p") + "d200(a)"), Ok(1));
    assert_eq!(check(doubling(200, "p & X p") + "rule d200(a)"), Ok(1));
    refused(doubling(200, "p & p") + "d200(a)", "1,000,000 rules");

    // Each call doubles the text of the argument, which ends up in a rule's name.
    let defs = lines(100, |k| format!("def d{}(p) = d{k}(p | p)\n", k + 1));
    let program = Program::from_source(&format!("def d0(p) = F p & G p\n{defs}d100(a)")).unwrap();
    let names = &program.signatures()[0].rules;
    assert!(names.len() == 2 && names.iter().all(|name| name.len() < 300), "{names:?}");
}

#[test]
fn a_quantifier_is_counted_before_it_is_expanded() {
    let atoms = format!("atoms a{}\n", lines(47, |k| format!(", a{k}")));
    let variables = |count| lines(count, |k| format!("x{k} in atoms, ")) + "y in atoms";
    // The body would be refused for its type, if it were reached.
    refused(format!("{atoms}rule forall {}: F 1", variables(3)), "1,000,000 rules");
    refused(
        format!("{atoms}forall x in atoms: forall {} if x < x0: F 1", variables(30)),
        "1,000,000 rules",
    );
    refused(format!("{atoms}rule G exists {}: F 1", variables(3)), "4,000,000 instances");
    assert_eq!(check(format!("{atoms}rule forall {}: Ip(x0, y)", variables(1))), Ok(48 * 48));
}

#[test]
fn defs_count_towards_the_length_and_depth_of_a_dp() {
    let dp = |last| format!("dp f(x: real) {{ return d{last}(x) }}");
    assert_eq!(check(doubling(8, "p + p") + &dp(8)), Ok(0));
    refused(doubling(200, "p + p") + &dp(200), "1,000,000 numbers");
    assert_eq!(check(doubling(400, "-p") + &dp(400)), Ok(0));
    refused(doubling(600, "-p") + &dp(600), "1,000");
}

#[test]
fn a_source_imports_256_files() {
    let folder = Folder::new();
    (0..257).for_each(|k| drop(folder.write(&format!("{k}.ltl"), format!("const n{k} = 1"))));
    let load = |count| {
        Program::from_file(
            folder.write("main.ltl", lines(count, |k| format!("import \"{k}.ltl\"\n")) + "a"),
        )
    };
    assert!(load(256).is_ok());
    assert!(load(257).unwrap_err().to_string().contains("limit of 256 imported files"));
}

#[test]
fn a_source_over_64_mib_is_refused() {
    let source = " ".repeat(64 << 20) + "a";
    let error = Program::from_file(Folder::new().write("big.ltl", &source)).unwrap_err();
    assert!(error.to_string().contains("limit of 64 MiB"), "{error}");
    refused(source, "64 MiB");
}

#[test]
#[ignore = "needs a release build"]
fn a_source_of_64_mib() {
    let mut source = lines(900_000, |k| {
        format!("rule r{k}: G(pour_coffee -> F[0, {k}] stir_coffee) # a comment\n")
    });
    source += &" ".repeat((64 << 20) - source.len());
    assert_eq!(check(source), Ok(900_000));
}

#[test]
#[ignore = "needs a release build"]
fn a_million_rules() {
    for joint in ["\n", " & "] {
        let rules =
            |count| lines(count, |k| format!("BD(a{}, b{}){joint}", k / 1000, k % 1000)) + "a";
        assert_eq!(check(rules(999_999)), Ok(1_000_000));
        refused(rules(1_000_000), "1,000,000 rules");
    }
    refused(format!("({})", "a & ".repeat(1_000_000) + "a"), "1,000,000 rules");
}

#[test]
fn too_many_rules_are_refused_before_they_are_parsed() {
    for joint in ["\n", ";", "&"] {
        refused(format!("a{joint}").repeat(1_000_000) + "a", "1,000,000 rules");
    }
}

#[test]
#[ignore = "needs a release build"]
fn four_million_subformulas() {
    // An atom and 999 operators in each rule.
    let rules = format!("def d(p) = {}\n", nest("X ", "p", "", 999))
        + &lines(4000, |k| format!("rule d(a{k})\n"));
    assert_eq!(check(rules.clone()), Ok(4000));
    refused(rules + "rule b", "4,000,000 distinct subformulas");

    let fan = lines(60, |k| format!("def d{}(p) = d{k}(X p) | d{k}(F p)\n", k + 1));
    refused(format!("def d0(p) = p\n{fan}rule d60(a)"), "4,000,000 distinct subformulas");
}

#[test]
#[ignore = "needs a release build"]
fn ten_million_edges() {
    let graph =
        |more| format!("graph g {{\n{}{more}}}", "a->b,b,b,b,b,b,b,b,b,b\n".repeat(1_000_000));
    assert_eq!(check(graph("")), Ok(0));
    refused(graph("a->b"), "10,000,000");
    let folder = Folder::new();
    let source = folder.write("g.ltl", "graph g from \"edges.txt\"");
    for (more, is_over) in [("# no edge\n", false), ("a b\n", true)] {
        folder.write("edges.txt", "a b\n".repeat(10_000_000) + more);
        let error = Program::from_file(&source).err().map(|error| error.to_string());
        assert_eq!(
            error.map(|error| error.contains("limit of 10,000,000")),
            is_over.then_some(true)
        );
    }
    let path = lines(1_000_000, |k| format!("n{k} -> n{}\n", k + 1));
    assert_eq!(check(format!("graph g {{\n{path}}}")), Ok(0));
}

#[test]
#[ignore = "needs a release build"]
fn twenty_million_tokens_in_one_item() {
    assert_eq!(check(format!("rule {}a", "a|".repeat(9_999_999))), Ok(1));
    refused(format!("rule {}!a", "a|".repeat(9_999_999)), "20,000,000 tokens");
    refused(format!("rule {}a", "(a)|\n".repeat(12_000_000)), "20,000,000 tokens");
}
