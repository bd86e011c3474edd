//! `ltlc fmt`: its style, what it keeps, and how it treats files.

use fastrand::Rng;
use ltlc::internals::{TextFile, format, syntax_tree};

use crate::support::Folder;
use crate::support::random_dp::{Case, Dice};

const UNTIDY: &str = r#"

# A header.   


atoms a ,b,"c#d" ;gamma   2;;
const pours={ a,b , }   # trailing
def Soon( p,group , n )=G (p->exists x in group:F [ 1,n*2 ]x)
def quiet ( )= ~ a&&X [ ! ](b)
rule  apart :forall x in atoms,y in pours if x<y&x!=a:! prev(x)since[0,inf]y
rule a > 0 ; -b<1
rule long: G(a -> F[0, 100000] b) & G(b -> F[0, 100000] a) & (previously[100000, 200000] "c#d" | historically[100000, 200000] "c#d" | a U[100000, 200000] b | b U[100000, 200000] a)
rule a # why
  # and why not
  & BD(a, # first
  b)
dp f( x:[N,M+1],shared k : int [ N ] , ){ # opening

  temperature 0.1;table v [N+1]=- inf
  table at[N]=int 0


  for i in rev ( 0 .. N ),j in 1 ..= M{v[i]=max(x[i,j]^2+sum(x[i,a]*x[i,b]*x[i,a+b]*x[i,a-b] for a in 0..M,b in 0..M if not(a==b)),if k[i]>0 then v[i+1] else 0)}
  for i in 0..N {
  }
  require N>0,"empty"
  return v[0]
  # closing

}
graph g{a->b,c;b->c}
graph h   from"edges.txt"
# The end."#;

fn formatted(text: &str) -> String {
    format(TextFile::new("", text)).unwrap_or_else(|error| panic!("{error}\n{text}"))
}

#[test]
fn the_style() {
    insta::assert_snapshot!(formatted(UNTIDY));
    assert_eq!(formatted(" \n;\n"), "");
}

/// Puts comments and line breaks in place of some spaces, wherever the text still parses the same.
fn scattered(text: &str, rng: &mut Rng) -> String {
    let tree = syntax_tree(text);
    let mut text = text.to_owned();
    for number in 0..12 {
        let spaces = Vec::from_iter(text.match_indices(' ').map(|(at, _)| at));
        let at = spaces[rng.usize(..spaces.len())];
        let gaps = ["\n".to_owned(), format!("#{number}\n"), format!("\n\n#{number}\n\n")];
        let changed = format!("{}{}{}", &text[..at], gaps[rng.usize(..3)], &text[at + 1..]);
        if syntax_tree(&changed) == tree {
            text = changed;
        }
    }
    text
}

#[test]
fn it_keeps_the_tree_and_every_comment_and_is_idempotent() {
    let mut rng = Rng::with_seed(1);
    let cookbook = ltlc::cookbook::all().iter().map(|example| example.source().to_owned());
    let random = (0..40)
        .filter_map(|seed| Case::valid(Dice::new(seed), seed))
        .map(|case| case.dp.to_string());
    let comments = |text: &str| {
        let comments = text.lines().filter_map(|line| {
            line.replace("\"c#d\"", "").split_once('#').map(|it| it.1.trim_end().to_owned())
        });
        Vec::from_iter(comments)
    };
    for text in cookbook.chain(random).chain(vec![UNTIDY.to_owned(); 40]) {
        let before = scattered(&text, &mut rng);
        let after = formatted(&before);
        assert!(syntax_tree(&before) == syntax_tree(&after), "{before}\n{after}");
        assert_eq!(comments(&before), comments(&after), "{before}\n{after}");
        assert_eq!(formatted(&after), after, "{before}");
    }
}

#[test]
fn the_command_rewrites_checks_and_leaves_a_broken_file() {
    let folder = Folder::new();
    folder.write("tidy.ltl", "rule F a\n");
    folder.write("untidy.ltl", "rule  G (unknown(a))\r\n# b\r\n");
    folder.write("broken.ltl", "rule  a &\n");
    assert_eq!(folder.ltlc("fmt --check tidy.ltl").ok(), "");
    assert_eq!(folder.ltlc("fmt --check tidy.ltl untidy.ltl").exits(1).stdout, "untidy.ltl\n");
    assert_eq!(folder.read("untidy.ltl"), "rule  G (unknown(a))\r\n# b\r\n");

    let error = folder.ltlc("fmt broken.ltl absent.ltl untidy.ltl").error();
    assert!(
        error.contains("broken.ltl:1:9") && error.contains("cannot read absent.ltl"),
        "{error}"
    );
    assert_eq!(folder.read("broken.ltl"), "rule  a &\n");
    assert_eq!(folder.read("untidy.ltl"), "rule G(unknown(a))\r\n# b\r\n");
    folder.ltlc("fmt --check untidy.ltl").ok();
    assert_eq!(folder.in_shell("echo 'a&b' | ltlc fmt -").ok(), "a & b\n");
}

#[test]
fn other_encodings_become_utf_8_and_keep_their_line_ends() {
    let folder = Folder::new();
    let text = "\u{feff}a&b # é\r\n";
    let utf_16 = |bytes: fn(u16) -> [u8; 2]| text.encode_utf16().flat_map(bytes).collect();
    for bytes in [text.as_bytes().to_vec(), utf_16(u16::to_le_bytes), utf_16(u16::to_be_bytes)] {
        folder.write("a.ltl", bytes);
        folder.ltlc("fmt a.ltl").ok();
        assert_eq!(folder.read("a.ltl"), "a & b  # é\r\n");
    }
}
