//! The pages of `ltlc explain`, opened in headless Chromium.

use std::process::Command;

use serde_json::{Value, json};

use crate::support::{Folder, Run, checkout, tool};

const MOST_BYTES: usize = 5_000_000;

/// Runs first, so that it hears of every error in the page's own script.
const PROBE: &str = r#"<script>
const problems = [];
addEventListener("error", (event) => problems.push(event.message));
addEventListener("securitypolicyviolation", (event) => problems.push(event.blockedURI));
const all = (selector) => [...document.querySelectorAll(selector)];
const texts = (selector) => all(selector).map((element) => element.textContent.trim());
const pixel = (canvas, x, y) => [...canvas.getContext("2d").getImageData(x * canvas.width, y * canvas.height, 1, 1).data];
const hover = (canvas, x, y) => {
  const box = canvas.getBoundingClientRect();
  const place = { clientX: box.left + x * box.width, clientY: box.top + y * box.height };
  canvas.dispatchEvent(new PointerEvent("pointermove", { bubbles: true, ...place }));
  return document.getElementById("tip").textContent;
};
addEventListener("load", () => {
  const report = JSON.stringify({ answer: QUESTION, problems });
  document.documentElement.textContent = `report:${[...new TextEncoder().encode(report)]}:`;
});
</script>"#;

/// The value of a JavaScript expression in `page.html`, once it has loaded without an error.
fn ask(folder: &Folder, question: &str, flags: &[&str]) -> Option<Value> {
    let page = folder.read("page.html");
    assert!(page.len() < MOST_BYTES, "the page has {} bytes", page.len());
    let probe = PROBE.replace("QUESTION", question) + "<title>";
    let path = folder.write("probed.html", page.replacen("<title>", &probe, 1));

    let mut browser = Command::new(tool("chromium")?);
    browser.args(["--headless", "--disable-gpu", "--no-first-run", "--window-size=1280,900"]);
    browser.args([
        "--disable-background-networking",
        "--disable-component-update",
        "--disable-sync",
    ]);
    browser.args(["--disable-quic", "--host-resolver-rules=MAP * ~NOTFOUND"]).args(flags);
    // SAFETY: the call takes nothing and cannot fail.
    if unsafe { libc::geteuid() } == 0 {
        browser.arg("--no-sandbox");
    }
    browser.arg(format!("--user-data-dir={}", folder.path("profile").display()));
    let dom = Run::of(browser.arg("--dump-dom").arg(format!("file://{}", path.display()))).ok();
    let bytes = dom.strip_suffix(":</html>\n").and_then(|dom| dom.rsplit_once("report:"));
    let bytes = bytes.expect("the question failed").1.split(',').map(|byte| byte.parse().unwrap());
    let mut report: Value = serde_json::from_slice(&Vec::from_iter(bytes)).unwrap();
    assert_eq!(report["problems"], json!([]));
    Some(report["answer"].take())
}

fn tea() -> Folder {
    let folder = Folder::new();
    for name in ["tea.ltl", "tea.csv"] {
        folder.write(name, std::fs::read(checkout("examples").join(name)).unwrap());
    }
    folder.ltlc("explain tea.ltl tea.csv -o page.html").ok();
    folder
}

#[test]
fn rules_show_the_worst_with_their_trees_and_what_would_move() {
    let question = r##"{
        worst: texts(".rule .source")[0], verdict: texts(".rule .badge")[0],
        tree: texts(".rule:first-of-type .node code"), scores: texts(".rule:first-of-type .score"),
        logit: hover(all("#logits canvas")[0], 30.5 / 160, 3.5 / 7),
        early_pour: pixel(all("#gradient canvas")[0], 30.5 / 160, 3.5 / 7),
        late_pour: pixel(all("#gradient canvas")[0], 90.5 / 160, 3.5 / 7),
        trace: pixel(all(".rule canvas")[0], 0.01, 0.55),
    }"##;
    let folder = tea();
    let Some(page) = ask(&folder, question, &[]) else { return };
    assert_eq!(page["worst"], "cup_first BD(pour_water, take_cup)");
    assert_eq!(page["verdict"], "broken at frame 27");
    assert_eq!(page["tree"].as_array().unwrap().len(), 10);
    assert_eq!(page["tree"][6], "!pour_water W take_cup");
    // The first comes from the kernel, and the second from the root of the tree.
    assert_eq!(page["scores"][0], page["scores"][1]);
    let logit =
        folder.read("tea.csv").lines().nth(31).unwrap().split(',').nth(3).unwrap().to_owned();
    assert_eq!(page["logit"], format!("pour_water\nframe 30\n{}", logit.parse::<f64>().unwrap()));
    let is_orange =
        |pixel: &Value| pixel[0].as_u64() > pixel[2].as_u64() && pixel[3].as_u64() > Some(100);
    assert!(is_orange(&page["early_pour"]) && is_orange(&page["trace"]), "{page}");
    assert!(page["late_pour"][3].as_u64() < Some(20), "{page}");
}

#[test]
fn the_decoded_labels_stand_under_the_networks_own() {
    let question = r##"{
        note: texts("#labels p")[1],
        early_pour: all("#labels canvas").map((map) => hover(map, 30.5 / 160, 3.5 / 7)),
    }"##;
    let folder = tea();
    folder.ltlc("explain tea.ltl tea.csv --semantics joint -o page.html").ok();
    let Some(page) = ask(&folder, question, &[]) else { return };
    assert!(page["note"].as_str().unwrap().starts_with("The likeliest labels that obey"), "{page}");
    assert_eq!(page["early_pour"][0], "pour_water\nframe 30\n1");
    assert_eq!(page["early_pour"].as_array().unwrap().len(), 2);
}

#[test]
fn softmax_shows_each_logit_against_its_rival_and_a_nan_is_pointed_out() {
    let folder = Folder::new();
    folder.write("r.ltl", "atoms a, b\nscores softmax\nrule G a");
    folder.write("x.csv", "-7,1\n-9,nan");
    folder.ltlc("explain r.ltl x.csv -o page.html").ok();
    let question = r#"[hover(all("canvas")[0], 0.1, 0.1), texts("p.below"), texts(".badge")]"#;
    let Some(page) = ask(&folder, question, &[]) else { return };
    let note = "No rule has a verdict: the logit of `b` at frame 1 is NaN.";
    assert_eq!(page, json!(["a\nframe 0\n2", [note], []]));
}

#[test]
fn a_comparison_shows_its_margin_and_the_frame_where_it_fails() {
    let folder = Folder::new();
    folder.write("r.ltl", "atoms v\ngamma inf\nrule G abs(v) < 2");
    folder.write("v.csv", "0.5,-1,-3,1");
    folder.ltlc("explain r.ltl v.csv -o page.html").ok();
    let question =
        r#"[texts("h2")[0], texts(".node code"), texts(".node .score"), texts(".badge")]"#;
    let Some(page) = ask(&folder, question, &[]) else { return };
    let tree = ["G(abs(v) < 2)", "abs(v) < 2"];
    assert_eq!(page, json!(["Signals", tree, ["-1.000", "1.500"], ["broken at frame 2"]]));
}

#[test]
fn the_page_follows_the_theme() {
    let brightness = |flags| {
        let question = r"getComputedStyle(document.body).backgroundColor.match(/\d+/)[0] / 255";
        ask(&tea(), question, flags)?.as_f64()
    };
    let Some(light) = brightness(&["--blink-settings=preferredColorScheme=1"]) else { return };
    let dark = brightness(&["--blink-settings=preferredColorScheme=0"]).unwrap();
    assert!(light > 0.8 && dark < 0.2, "{light} and {dark}");
}

#[test]
fn markup_in_names_stays_text() {
    const NAME: &str = "</script><b>";
    let folder = Folder::new();
    folder.write(
        "<b>.ltl",
        format!("atoms \"{NAME}\"\nrule G \"{NAME}\"\ngraph g {{ a -> \"{NAME}\" }}"),
    );
    folder.write("x.csv", "-1");
    for (kernel, selector) in [("rules", "#logits .atoms span"), ("g", ".vertex:last-child text")] {
        folder.ltlc(&format!("explain <b>.ltl x.csv --kernel {kernel} -o page.html")).ok();
        assert!(!folder.read("page.html").contains("<b>"));
        let question = format!("[texts('{selector}'), all('b').length]");
        let Some(page) = ask(&folder, &question, &[]) else { return };
        assert_eq!(page, json!([[NAME], 0]));
    }
}

#[test]
fn thousands_of_rules_over_a_long_trace_make_a_small_page_that_keeps_one_frame_in_sight() {
    const ATOMS: usize = 48;
    const FRAMES: usize = 20_000;
    let mut random = fastrand::Rng::with_seed(1);
    let atoms = Vec::from_iter((0..ATOMS).map(|atom| format!("a{atom}"))).join(", ");
    let rule =
        |at: usize| format!("{}(a{}, a{})\n", ["BD", "FC", "Ip"][at % 3], at / ATOMS, at % ATOMS);
    let rules = (0..).filter(|at| at / ATOMS != at % ATOMS).map(|at| format!("rule {}", rule(at)));
    let mut logits = Vec::from_iter((0..ATOMS * FRAMES).map(|_| -1.0 - 9.0 * random.f32()));
    logits[10_007] = 4.0;
    let folder = Folder::new();
    folder.write("many.ltl", format!("atoms {atoms}\n{}", String::from_iter(rules.take(2144))));
    folder.write_npy("x.npy", &[ATOMS as u64, FRAMES as u64], &logits);
    folder.ltlc("explain many.ltl x.npy -o page.html").ok();
    let question = r##"[all(".rule, #others tr").length, hover(all("#logits canvas")[0], 10007.5 / 20000, 0.01)]"##;
    let Some(page) = ask(&folder, question, &[]) else { return };
    assert_eq!(page[0], 2144);
    assert!(page[1].as_str().unwrap().ends_with("\n4"), "{page}");
}

#[test]
fn a_dp_shows_one_item_without_its_padding() {
    let folder = Folder::new();
    folder.write("dtw.ltl", folder.ltlc("example dtw").ok());
    let nan = f32::NAN;
    folder.write_npy("cost.npy", &[2, 2, 3], &[1., 1., 1., 1., 1., 1., 2., 9., nan, 9., 3., nan]);
    folder.ltlc("explain dtw.ltl cost.npy --len M=3,2 --item 1 --smoothing hard -o page.html").ok();
    let question = r#"[texts(".figures dd"), all("canvas").flatMap((it) => [hover(it, 0.9, 0.9), hover(it, 0.9, 0.1)])]"#;
    let Some(page) = ask(&folder, question, &[]) else { return };
    assert_eq!(
        page,
        json!([["5.000"], ["N 1\nM 1\n3", "N 0\nM 1\n9", "N 1\nM 1\n1", "N 0\nM 1\n0"]])
    );
    let refusal = folder.ltlc("explain dtw.ltl cost.npy --item 2 -o other.html").error();
    assert!(refusal.contains("2 items"), "{refusal}");
}

#[test]
fn a_graph_draws_edges_as_wide_as_their_marginals() {
    let folder = Folder::new();
    folder.write("g.ltl", "graph g { a -> b; b -> c; a -> c }");
    folder.write("theta.csv", format!("0,0,{}", 3f64.ln()));
    folder.ltlc("explain g.ltl theta.csv -o page.html").ok();
    let question = r#"[texts(".marginal"), all(".edge").map((it) => parseFloat(getComputedStyle(it).strokeWidth))]"#;
    let Some(page) = ask(&folder, question, &[]) else { return };
    assert_eq!(page, json!([["0.75", "0.25", "0.25"], [3.75, 3.75, 9.25]]));
}

#[test]
fn the_page_may_replace_no_input() {
    let folder = Folder::new();
    folder.write("f.ltl", "dp f(x: [N]) { return x[0] }");
    folder.write("x.csv", "0.5,2.5");
    folder.write("lengths.csv", "1");
    folder.write("sub/g.ltl", "atoms from \"atoms.txt\"\nrule a\ngraph g from \"../edges.txt\"");
    folder.write("sub/atoms.txt", "a");
    folder.write("edges.txt", "a b\nb c");
    for (job, inputs) in [
        ("f.ltl x.csv --len N=lengths.csv", &["f.ltl", "x.csv", "lengths.csv"][..]),
        ("sub/g.ltl x.csv --kernel g", &["sub/atoms.txt", "edges.txt"]),
    ] {
        for input in inputs {
            let error = folder.ltlc(&format!("explain {job} -o {input}")).error();
            assert!(error.contains("it is one of the inputs"), "{error}");
        }
    }
}
