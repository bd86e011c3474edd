//! Our spellings for the operators of other temporal logics and of programming languages.

/// The operator of rules that people mean by `token`, which is none of ours.
pub fn in_rules(token: &str) -> Option<&'static str> {
    Some(match token.to_lowercase().as_str() {
        "always" | "globally" | "[]" | "□" => "G",
        "eventually" | "finally" | "<>" | "◇" => "F",
        "next" => "X",
        "until" => "U",
        "unless" => "W",
        "release" | "releases" => "R",
        "once" if token != "Once" => "previously",
        "yesterday" | "previous" => "prev",
        "not" | "¬" => "!",
        "and" | "∧" | "/\\" => "&",
        "or" | "∨" | "\\/" => "|",
        "implies" | "=>" | "→" => "->",
        "iff" | "<=>" | "↔" => "<->",
        "≤" => "<=",
        "≥" => ">=",
        _ => return None,
    })
}

/// The hint to write `ours` for `theirs`.
pub fn advice(theirs: &str, ours: &str) -> String {
    let aside =
        if ours == "previously" { "; `Once(a)` says that `a` forms one segment" } else { "" };
    format!("write `{ours}` for `{theirs}`{aside}")
}
