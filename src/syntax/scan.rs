//! A rough cut of any text into tokens, for where the grammar cannot help: text that is wrong, or
//! too long.

use std::iter::from_fn;

/// What every item but a bare formula starts with.
pub const ITEM_WORDS: [&str; 10] =
    ["rule", "atoms", "def", "const", "import", "gamma", "scores", "compat", "dp", "graph"];

const SYMBOLS: [&str; 21] = [
    "<->", "<=>", "..=", "->", "=>", "&&", "||", "==", "!=", "<=", ">=", "<>", "[]", "..", "//",
    "/*", "**", "+=", "-=", "/\\", "\\/",
];

fn is_letter(c: char) -> bool {
    c.is_ascii_alphanumeric() || c == '_'
}

pub fn is_word(token: &str) -> bool {
    token.starts_with(|c: char| is_letter(c) && !c.is_ascii_digit())
}

/// `text` after any blanks and any comment on its first line.
fn skip_blanks(text: &str) -> &str {
    let text = text.trim_start_matches([' ', '\t', '\u{a0}', '\u{0c}']);
    if text.starts_with('#') { &text[text.find('\n').unwrap_or(text.len())..] } else { text }
}

/// The tokens of `text`, as slices of it. A line break is one, and a comment is not.
pub fn tokens(mut text: &str) -> impl Iterator<Item = &str> {
    from_fn(move || {
        text = skip_blanks(text);
        let token;
        (token, text) = text.split_at(token_length(text)?);
        Some(token)
    })
}

/// The tokens of `text`, without its line breaks.
pub fn words(text: &str) -> impl Iterator<Item = &str> {
    tokens(text).filter(|&token| token != "\n")
}

fn token_length(text: &str) -> Option<usize> {
    let letters_from = |at| text[at..].find(|c| !is_letter(c)).map_or(text.len(), |more| at + more);
    Some(match text.chars().next()? {
        '0'..='9' => match text.as_bytes()[letters_from(0)..] {
            [b'.', b'0'..=b'9', ..] => letters_from(letters_from(0) + 1),
            _ => letters_from(0),
        },
        first if is_letter(first) => letters_from(0),
        '"' => match text[1..].find(['"', '\n']) {
            Some(length) if text[1 + length..].starts_with('"') => length + 2,
            _ => 1,
        },
        '(' | ')' | ',' | '\n' => 1,
        first => {
            let mut symbols = SYMBOLS.iter().filter(|symbol| symbol.as_bytes()[0] == first as u8);
            let symbol = symbols.find(|symbol| text.starts_with(**symbol));
            symbol.map_or(first.len_utf8(), |symbol| symbol.len())
        }
    })
}

/// `text` without comments, and with one space for each gap.
pub fn one_line(text: &str) -> String {
    let mut line = String::with_capacity(text.len());
    let mut last_end = text.as_ptr();
    for token in words(text) {
        if token.as_ptr() != last_end && !line.ends_with('(') && token != ")" {
            line.push(' ');
        }
        line += token;
        last_end = token.as_bytes().as_ptr_range().end;
    }
    line
}

/// The names that the start of an item or statement binds: those before an `in`, and a `def`'s
/// parameters.
pub fn names_bound_in(text: &str) -> Vec<&str> {
    let words = Vec::from_iter(words(text));
    let parameters = match words[..] {
        ["def", _, "(", ref rest @ ..] => rest,
        _ => &[],
    };
    let parameters = parameters.iter().copied().take_while(|&word| word != ")");
    let variables = words.windows(2).filter(|pair| pair[1] == "in").map(|pair| pair[0]);
    parameters.chain(variables).filter(|word| is_word(word)).collect()
}

/// The brackets that are open after `tokens`, outermost first.
pub fn open_brackets<'s>(tokens: impl Iterator<Item = &'s str>) -> Vec<&'s str> {
    let mut open = Vec::new();
    for token in tokens {
        match token {
            "(" | "[" => open.push(token),
            ")" | "]" => drop(open.pop()),
            _ => {}
        }
    }
    open
}

/// Where to go on after a syntax error at offset `wrong` of `text`: at the next `;` or brace of a
/// block, or at a line that seems to be a new item or statement, as one that opens with one of
/// `starters` is.
pub fn resume<'s>(text: &'s str, wrong: usize, starters: &[&str]) -> &'s str {
    let joins = |token: &str| {
        matches!(token, "," | "=" | ":" | "&" | "&&" | "|" | "||" | "->" | "<->" | "+" | "-" | "*")
            || matches!(token, "/" | "and" | "or" | "then" | "else")
    };
    let mut depth = 0_isize;
    let mut previous = "";
    let mut new_line = false;
    let mut in_set = false;
    for token in tokens(text) {
        let at = token.as_ptr().addr() - text.as_ptr().addr();
        if token == "\n" {
            new_line = true;
            continue;
        }
        let fresh = at > wrong && depth <= 0 && !joins(previous) && !joins(token);
        let starts = new_line && (fresh || starters.contains(&token));
        let opens_set = token == "{" && matches!(previous, "in" | "=" | "," | "(");
        let is_set_brace = opens_set || token == "}" && in_set;
        let ends = matches!(token, ";" | "{" | "}") && !is_set_brace;
        if at > 0 && at >= wrong && (starts || ends) {
            return &text[at..];
        }
        in_set = if is_set_brace { opens_set } else { in_set };
        depth += isize::from(matches!(token, "(" | "[")) - isize::from(matches!(token, ")" | "]"));
        (previous, new_line) = (token, false);
    }
    &text[text.len()..]
}
