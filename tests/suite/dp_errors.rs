//! A snapshot of each error that a `dp` or a `graph` can get, as it compiles and as it runs.

use ltlc::{ErrorKind, Program};

use crate::support::dp::{Tensor, call, engines};

/// A `dp` with one statement on each line.
fn dp(statements: &str) -> String {
    format!("dp f(x: [N], c: [N, M], k: int) {{\n  {}\n}}\n", statements.replace("; ", "\n  "))
}

#[track_caller]
fn refused(name: &str, source: &str) {
    let error = Program::from_source(source).err().unwrap_or_else(|| panic!("{name} compiles"));
    assert_eq!(error.kind(), ErrorKind::Compile);
    let text = error.to_string();
    assert!(text.contains("-->") && text.contains("hint: "), "{text}");
    insta::assert_snapshot!(name, text, source);
}

#[test]
fn names() {
    refused("unknown_name", &dp("return y[0]"));
    refused("misspelt_name", &dp("table best[N] = 0; return bset[0]"));
    refused("ended_name", &dp("for i in 0..N { let y = x[i] }; return y"));
    refused(
        "hidden_name",
        &dp("let total = 0.0; for i in 0..N { let total = total + x[i] }; return total"),
    );
    refused("hidden_input", &dp("return sum(x[k] for k in 0..N)"));
    refused("size_as_input", "dp f(x: [n], n: int) { return x[0] }");
    refused("unknown_function", &dp("return erf(x[0])"));
    refused("misspelt_function", &dp("return logsumep(x[0], x[1])"));
    refused("hidden_function", &dp("let max = 1; return max(x[0], x[1])"));
    refused("called_array", &dp("return x(0)"));
    refused("assigned_input", &dp("x[0] = 1; return x[0]"));
    refused("assigned_let", &dp("let y = 0; y = y + 1; return y"));
    refused("assigned_unknown", &dp("y = 1; return 0"));
}

#[test]
fn types_and_shapes() {
    refused("real_index", &dp("return x[N / 2]"));
    refused("real_range", &dp("return sum(1 for i in 0..x[0])"));
    refused("real_start", &dp("return sum(1 for i in N / 2..N)"));
    refused("real_remainder", &dp("return x[0] % 2"));
    refused("condition_as_number", &dp("return x[0] * (N > 1)"));
    refused("number_as_condition", &dp("return if k then x[0] else 0"));
    refused("wrong_rank", &dp("return c[0]"));
    refused("whole_array", &dp("return max(x)"));
    refused("indexed_scalar", &dp("return k[0]"));
    refused("function_of_two", &dp("return log(x[0], 2)"));
    refused("too_many_axes", "dp f(x: [A, A, A, A, A, A, A, A, A]) { return 0 }");
    refused("huge_axis", "dp f(x: [N + 3000000000]) { return 0 }");
    refused("shape_from_data", "dp f(n: int[1]) {\n  table v[n[0]] = 0\n  return 0\n}");
    refused(
        "shape_too_long",
        &dp(
            "let a = N + N + N + N + N + N + N + N; let b = a * a * a * a * a * a * a * a * a; table v[b + b + b + b] = 0; return 0",
        ),
    );
    refused("fill_from_data", &dp("table v[N] = x[0]; return v[0]"));
}

#[test]
fn definitions_int_tables_and_sums_of_sizes() {
    refused(
        "real_in_int_table",
        &dp(
            "table n[N] = int 0; table m[N] = int 0.5; table h[N] = int 2 ^ 60; n[0] = x[0]; return 0",
        ),
    );
    refused(
        "def_sees_its_parameters",
        &format!("def first(i) = x[i]\n{}", dp("let y = first(0, 1); return first(0)")),
    );
    refused("hidden_const", &format!("const k = 2\nconst M = 0.5\n{}", dp("return 0")));
    refused(
        "sum_of_unknown_sizes",
        "dp f(x: [N], y: [N + M]) { return 0 }\ndp g(x: [N, M], y: [N - M]) { return 0 }",
    );
}

#[test]
fn statements_and_settings() {
    refused("no_return", &dp("let y = x[0]"));
    refused("early_return", &dp("for i in 0..N { return x[i] }; return 0"));
    refused("table_in_loop", &dp("for i in 0..N { table v[M] = 0 }; return 0"));
    refused("require_without_message", &dp("require k > 0; return x[0]"));
    refused("require_of_a_number", &dp("require k, \"k is 0\"; return x[0]"));
    refused("gamma", &dp("gamma 0.1; return x[0]"));
    refused("scores", &dp("scores softmax; return x[0]"));
    refused("late_setting", &dp("let y = x[0]; smoothing hard; return y"));
    refused("setting_twice", &dp("temperature 1; temperature 2; return x[0]"));
    refused("zero_temperature", &dp("temperature 0; return x[0]"));
    refused(
        "one_error_each",
        &dp("let a = y; let b = a + 1; table v[N / 2] = 0; v[0] = b; return x[0, 0]"),
    );
}

#[test]
fn programs_that_are_wrong_at_all_large_sizes() {
    refused("past_the_end", &dp("return sum(x[i] for i in 0..=N)"));
    refused(
        "before_the_start",
        &dp("table v[N] = 0; for i in 0..N { v[i] = x[i] + v[i - 1] }; return 0"),
    );
    refused("assigned_twice", &dp("table v[1] = 0; for i in 0..N { v[0] = x[i] }; return v[0]"));
    refused(
        "assigned_after_read",
        &dp("table v[N + 1] = 0; for i in 0..N { v[i] = x[i] + v[i + 1] }; return v[0]"),
    );
    refused("divided_by_zero", &dp("return x[N % 0]"));
    refused("overflowed", &dp("return 9223372036854775807 + 1"));
}

#[test]
fn graphs() {
    refused("cycle", "graph g {\n  start -> north\n  north -> south\n  south -> north, goal\n}");
    refused("loop", "graph g { a -> a, b }");
    refused("two_roots", "graph g {\n  north -> goal\n  south -> goal\n}");
    refused("many_leaves", "graph g { start -> a, b, c, d, e, f, g, h, i, j }");
    refused("no_edges", "graph g { }");
    refused("graph_gamma", "graph g {\n  gamma 1\n  a -> b\n}");
}

#[test]
fn checks_that_fail_as_the_kernel_runs() {
    let matrix = Tensor { shape: vec![3, 2], data: vec![0.0; 6] };
    let inputs = [Tensor::vector([1.0, 2.0, 3.0]), matrix, Tensor::scalar(2.0)];
    for (name, statements) in [
        ("out_of_range", "return c[1, k]"),
        ("twice", "table v[N] = 0; for i in 0..N { v[i % k] = x[i] }; return v[0]"),
        ("after_read", "table v[N] = 0; for i in 0..N { v[i] = x[i] + v[k] }; return v[0]"),
        ("overflow", "return x[0] + k ^ 63"),
        ("overflowing_sum", "return sum(k ^ 62 for i in 0..N)"),
        ("overflowing_division", "return -9223372036854775808 // (k - N)"),
        ("division_by_zero", "return x[1 // (k - M)]"),
        ("no_candidates", "return x[max(i for i in 0..N if i > k)]"),
        ("requirement", "for i in 0..N { require x[i] < k, \"x must be in {0}..{k}\" }; return 0"),
    ] {
        let source = dp(statements);
        let [interpreted, compiled] = engines(&Program::from_source(&source).unwrap())
            .map(|kernel| call(&kernel, &inputs, 1.0).unwrap_err());
        assert_eq!((&interpreted, compiled.kind()), (&compiled, ErrorKind::Check));
        insta::assert_snapshot!(format!("running_{name}"), compiled.to_string(), &source);
    }
}

#[test]
fn a_requirement_may_rule_out_large_sizes_and_its_word_may_be_a_name() {
    let source = "dp f(x: [N]) {
      require N == 1, \"one number, please\"
      table require[1] = 0
      for i in 0..N { require [0] = x[i] }
      return require[0] }";
    for kernel in engines(&Program::from_source(source).unwrap()) {
        assert_eq!(call(&kernel, &[Tensor::vector([4.0])], 1.0).unwrap().value, [4.0]);
        let error = call(&kernel, &[Tensor::vector([4.0, 5.0])], 1.0).unwrap_err();
        assert!(error.to_string().starts_with("error: one number, please\n"), "{error}");
    }
}
