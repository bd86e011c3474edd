//! `ltlc lsp` under a real client, and the files that set editors up.

use std::fs;

use serde_json::{Value, json};

use crate::support::{Folder, Run, checkout, tool};

const SOURCE: &str = r#"import "lib é/soon.ltl"
atoms from "atoms.txt"
rule "😀é": soon(puor)
rule BD(stir,pour)
always stir
rule forall y in atoms: F y
dp f(x: [N]) {
  table v[N + 1] = -inf
  for i in 0..N {
    v[i] = x[i]
  }
  return v[0]
}
"#;

#[test]
fn neovim_gets_diagnostics_hovers_definitions_completions_and_formatting() {
    let Some(_) = tool("nvim") else { return };
    let folder = Folder::new();
    folder.write("main.ltl", SOURCE);
    folder.write("atoms.txt", "0 stir\n1 pour\n2 clean-up\n");
    folder.write("lib é/soon.ltl", "# Within [three] frames.\ndef soon(p) = F[0, 3] p\n");
    fs::copy(checkout("editors/neovim.lua"), folder.path("setup.lua")).unwrap();
    folder.write("session.lua", include_str!("editor.lua"));
    let home = "XDG_CACHE_HOME=$PWD XDG_STATE_HOME=$PWD SETUP=setup.lua";
    folder.in_shell(&format!("{home} nvim --headless --clean -n -c 'luafile session.lua'")).ok();

    let seen: Value = serde_json::from_str(&folder.read("seen.json")).unwrap();
    let habit =
        "expected an operator or the end of the line, found `stir`\nhint: write `G` for `always`";
    let habit = json!([4, 7, 11, habit]);
    // Neovim's columns are bytes.
    let typo = json!([2, 20, 24, "unknown atom `puor`\nhint: did you mean `pour`?"]);
    assert_eq!(seen["opened"], json!([habit, typo]));
    assert_eq!(seen["typed"], json!([habit]));

    let hovers = [
        "def soon(p) = F[0, 3] p\n```\nWithin \\[three\\] frames.",
        "def BD(a, b) = (F a & F b) -> (!a W b)\n```\nBackward dependency",
        "table v[N + 1] = -inf\n```\na table",
        "pour\n```\nan atom: row 1 of the logits",
    ];
    for (at, hover) in hovers.into_iter().enumerate() {
        assert!(seen["hover"][at].as_str().unwrap().contains(hover), "{}", seen["hover"][at]);
    }
    let places = [
        ("soon.ltl", 1, 4),
        ("main.ltl", 7, 8),
        ("main.ltl", 6, 5),
        ("main.ltl", 8, 6),
        ("atoms.txt", 1, 2),
        ("main.ltl", 5, 12),
    ];
    assert_eq!(seen["definition"], json!(places));
    assert_eq!(seen["atoms"], json!(["\"clean-up\"", "pour", "stir"]));
    assert_eq!(seen["broken_is_formatted"], json!(false));
    let tidy =
        SOURCE.replace("puor", "pour").replace("always stir\n", "").replace(",pour", ", pour");
    assert_eq!(seen["formatted"], json!(Vec::from_iter(tidy.lines())));
}

/// Runs the server on a document with this text and then these messages, after which its input ends.
fn serve(text: &str, messages: impl IntoIterator<Item = Value>) -> Run {
    let opened = json!({ "uri": "untitled:1", "languageId": "ltl", "version": 0, "text": text });
    let start = [
        json!({ "id": 1, "method": "initialize", "params": { "capabilities": {} } }),
        json!({ "method": "initialized", "params": {} }),
        json!({ "method": "textDocument/didOpen", "params": { "textDocument": opened } }),
    ];
    let frame = |it: Value| format!("Content-Length: {}\r\n\r\n{it}", it.to_string().len());
    let folder = Folder::new();
    folder.write("messages", String::from_iter(start.into_iter().chain(messages).map(frame)));
    folder.in_shell("cat messages | ltlc lsp")
}

fn shutdown() -> [Value; 2] {
    [json!({ "id": 99, "method": "shutdown" }), json!({ "method": "exit" })]
}

fn completion(line: usize, character: usize) -> Value {
    let position = json!({ "line": line, "character": character });
    let params = json!({ "textDocument": { "uri": "untitled:1" }, "position": position });
    json!({ "id": 4, "method": "textDocument/completion", "params": params })
}

#[test]
fn a_bad_request_gets_an_error_and_the_server_goes_on() {
    let messages = [
        json!({ "method": "textDocument/didOpen", "params": 0 }),
        json!({ "id": 2, "method": "textDocument/rename", "params": {} }),
        json!({ "id": 3, "method": "textDocument/hover", "params": {} }),
        completion(99, 99),
    ];
    let answers =
        serve("atoms from \"/dev/stdin\"\r\nBD", messages.into_iter().chain(shutdown())).ok();
    for part in
        [r#""id":2,"error":{"code":-32601"#, r#""id":3,"error":{"code":-32602"#, r#""label":"BD""#]
    {
        assert!(answers.contains(part), "{part} in {answers}");
    }
}

#[test]
fn a_message_that_breaks_the_protocol_is_named_as_the_cause() {
    let error = serve("a", [json!([])]).exits(2).stderr;
    assert!(error.contains("malformed"), "{error}");
}

#[test]
fn edits_that_queue_up_are_not_each_checked() {
    let edits = (1..=200).map(|version| {
        let document = json!({ "uri": "untitled:1", "version": version });
        let params = json!({ "textDocument": document, "contentChanges": [{ "text": "a &" }] });
        json!({ "method": "textDocument/didChange", "params": params })
    });
    let run = serve("a", edits).exits(2);
    assert!(run.stderr.contains("it left without a shutdown"), "{}", run.stderr);
    assert!(run.stdout.matches("publishDiagnostics").count() < 200);
    assert!(run.stdout.contains(r#""version":200"#), "{}", run.stdout);
}

#[test]
fn an_unfinished_line_completes_its_own_variables() {
    let lines = [
        "rule forall door in atoms: G(a -> ",
        "def f(a, door) = G(a -> )",
        "dp f(x: [N]) { return max(x[0] for door in 0..N if ",
    ];
    for line in lines {
        let messages = [completion(0, line.len())].into_iter().chain(shutdown());
        assert!(serve(line, messages).ok().contains(r#""label":"door""#), "{line}");
    }
}

#[test]
fn the_textmate_grammar_has_every_keyword() {
    let read = |path| fs::read_to_string(checkout(path)).unwrap();
    let textmate: Value =
        serde_json::from_str(&read("editors/vscode/ltl.tmLanguage.json")).unwrap();
    let patterns = textmate["repository"].to_string();
    let grammar = read("grammar/ltl.pest");
    let lists = grammar.split("_keyword = @{").skip(1).map(|rest| rest.split('}').next().unwrap());
    let keywords = Vec::from_iter(lists.flat_map(|list| list.split('"').skip(1).step_by(2)));
    assert!(keywords.len() > 40);
    for keyword in keywords {
        let is_listed = |before| {
            [")", "|", "\\"]
                .iter()
                .any(|after| patterns.contains(&format!("{before}{keyword}{after}")))
        };
        assert!(is_listed('(') || is_listed('|'), "{keyword}");
    }
}
