//! `ltlc lsp` under a real client, and the files that set editors up.

use std::fs;

use serde_json::{Value, json};

use crate::support::{Folder, checkout, tool};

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

#[test]
fn a_bad_request_gets_an_error_and_the_server_goes_on() {
    let uri = json!({ "uri": "untitled:1" });
    let opened = json!({ "uri": "untitled:1", "languageId": "ltl", "version": 1, "text": "atoms from \"/dev/stdin\"\r\nBD" });
    let far = json!({ "textDocument": uri, "position": { "line": 99, "character": 99 } });
    let messages = [
        json!({ "id": 1, "method": "initialize", "params": { "capabilities": {} } }),
        json!({ "method": "initialized", "params": {} }),
        json!({ "method": "textDocument/didOpen", "params": 0 }),
        json!({ "method": "textDocument/didOpen", "params": { "textDocument": opened } }),
        json!({ "id": 2, "method": "textDocument/rename", "params": {} }),
        json!({ "id": 3, "method": "textDocument/hover", "params": {} }),
        json!({ "id": 4, "method": "textDocument/completion", "params": far }),
        json!({ "id": 5, "method": "shutdown" }),
        json!({ "method": "exit" }),
    ];
    let framed = messages.map(|it| format!("Content-Length: {}\r\n\r\n{it}", it.to_string().len()));
    let folder = Folder::new();
    folder.write("messages", framed.concat());
    let answers = folder.in_shell("cat messages | ltlc lsp").ok();
    for part in
        [r#""id":2,"error":{"code":-32601"#, r#""id":3,"error":{"code":-32602"#, r#""label":"BD""#]
    {
        assert!(answers.contains(part), "{part} in {answers}");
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
