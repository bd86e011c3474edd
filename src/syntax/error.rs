//! Puts a syntax error into the user's words: what was expected, what came, and the likely cure.

use super::{Rule, habits, is, scan};
use crate::diag::{Diagnostic, Source, Span, closest, code, list};

/// A place where the grammar could not go on.
pub struct SyntaxError<'s> {
    source: &'s Source,
    /// What was being read: an `item`, a `statement` or a `graph_line`.
    line: Rule,
    /// Its text up to `found`, and the last token of that.
    before: &'s str,
    previous: Option<&'s str>,
    /// Empty at the end of the file.
    found: &'s str,
    expected: Vec<Rule>,
}

impl<'s> SyntaxError<'s> {
    /// The error at offset `at` of `text`, which starts with the `line`.
    pub fn new(
        source: &'s Source,
        line: Rule,
        text: &'s str,
        at: usize,
        expected: Vec<Rule>,
    ) -> Self {
        let found = scan::words(&text[at..]).next().unwrap_or(&text[text.len()..]);
        let before =
            source.slice(Span { end: source.span_of(found).start, ..source.span_of(text) });
        SyntaxError { source, line, before, previous: scan::words(before).last(), found, expected }
    }

    /// The offset of the offending token from the start of the item or statement.
    pub fn offset(&self) -> usize {
        self.before.len()
    }

    pub fn explain(&self) -> Diagnostic {
        let of_a_name = self.bad_quotes().or_else(|| self.reserved_rule_name());
        if let Some(error) = of_a_name.or_else(|| self.reserved_word()) {
            return error;
        }
        let expected = self.expectation();
        let unfinished = self.unfinished();
        let mut error = match unfinished {
            Some(previous) => {
                let message = format!("expected {expected} after {}", code(previous));
                Diagnostic::error(self.source.span_of(previous), message)
            }
            None => self.error(format!("expected {expected}, found {}", shown(self.found))),
        };
        let mut hint = unfinished.is_none().then(|| self.slip()).flatten();
        if self.expects(&[Rule::close, Rule::close_square])
            && let Some(open) = scan::open_brackets(scan::tokens(self.before)).pop()
            && (unfinished.is_some() || matches!(self.found, ")" | "]" | "}" | "{" | ";"))
        {
            error = error.also(self.source.span_of(open), format!("this `{open}` is still open"));
            hint = Some(format!("close it with `{}`", if open == "(" { ')' } else { ']' }));
        }
        error.hint(hint.unwrap_or_else(|| self.example().to_owned()))
    }

    fn error(&self, message: impl Into<String>) -> Diagnostic {
        Diagnostic::error(self.source.span_of(self.found), message)
    }

    fn expects(&self, rules: &[Rule]) -> bool {
        self.expected.iter().any(|rule| rules.contains(rule))
    }

    fn first_word(&self) -> &'s str {
        scan::tokens(self.before).next().unwrap_or(self.found)
    }

    fn in_dp(&self) -> bool {
        self.line == Rule::statement || self.line == Rule::item && self.first_word() == "dp"
    }

    /// The text between the previous token and the offending one.
    fn gap(&self) -> Option<&'s str> {
        let start = self.source.span_of(self.previous?).end;
        Some(self.source.slice(Span { start, end: self.source.span_of(self.found).start }))
    }

    /// The last token of a line that stops short, where the next line seems to be no part of it.
    fn unfinished(&self) -> Option<&'s str> {
        let starts_anew = scan::is_word(self.found) || matches!(self.found, "}" | "(" | "!" | "~");
        self.previous.filter(|_| {
            self.found.is_empty() || starts_anew && self.gap().is_some_and(|gap| gap.contains('\n'))
        })
    }

    fn in_window(&self) -> bool {
        !self.in_dp() && scan::open_brackets(scan::tokens(self.before)).last() == Some(&"[")
    }

    fn bad_quotes(&self) -> Option<Diagnostic> {
        match self.found {
            "\"" => Some(
                self.error("this `\"` is never closed")
                    .hint("a quoted name or path ends on the line where it starts"),
            ),
            "\"\"" => {
                Some(self.error("a name cannot be empty").hint("write it between the quotes"))
            }
            _ => None,
        }
    }

    /// In `rule prev: …` the grammar takes the word for a formula's start, and stops at the colon.
    fn reserved_rule_name(&self) -> Option<Diagnostic> {
        let word = self.previous.filter(|word| is(Rule::rules_keyword, word))?;
        (self.found == ":" && scan::words(self.before).eq(["rule", word])).then(|| {
            let message = format!("`{word}` is a keyword, and not a name");
            Diagnostic::error(self.source.span_of(word), message)
                .hint(format!("choose another name, or write `\"{word}\"`"))
        })
    }

    fn reserved_word(&self) -> Option<Diagnostic> {
        let word = self.found;
        let (keyword, name, hint) = match self.in_dp() {
            true => {
                (Rule::dp_keyword, [Rule::dp_name, Rule::input], "choose another name".to_owned())
            }
            false => {
                let hint = format!("choose another name or, for an atom, write `\"{word}\"`");
                (Rule::rules_keyword, [Rule::name, Rule::atom], hint)
            }
        };
        let as_name =
            self.expects(&name) || self.expects(&[Rule::size, Rule::counter, Rule::formula]);
        let as_name = as_name || self.expects(&[Rule::binder, Rule::test]);
        let misplaced = as_name && self.unfinished().is_none();
        let is_top_level = self.line == Rule::statement && self.previous.is_none();
        if is_top_level && matches!(word, "const" | "import") {
            let hint = "move it above the `dp`; inside one, `let` names a value";
            return Some(self.error(format!("`{word}` belongs at the top of a file")).hint(hint));
        }
        (self.line != Rule::graph_line && misplaced && is(keyword, word)).then(|| {
            let what = match word {
                _ if is(Rule::prefix, word) || is(Rule::infix, word) => {
                    "is an operator, and not a name"
                }
                _ => "is a keyword, and not a name",
            };
            self.error(format!("`{word}` {what}")).hint(hint)
        })
    }

    fn expectation(&self) -> String {
        if self.previous.is_none() {
            return describe(self.line).to_owned();
        }
        let mut words: Vec<&str> = self.expected.iter().map(|&rule| describe(rule)).collect();
        // Where a formula or an expression may stand, the first says enough for all.
        let in_window = self.in_window();
        let has_formula = words.contains(&FORMULA);
        words.retain(|&word| match word {
            "`inf`" => !has_formula && !self.expects(&[Rule::variable]),
            EXPRESSION | "a set" | "an atom" => !has_formula,
            _ => true,
        });
        for word in words.iter_mut().filter(|word| **word == FORMULA) {
            if in_window || self.previous.is_some_and(is_arithmetic) {
                *word = "a number";
            }
        }
        words.sort_by_key(|&word| (word == describe(Rule::end), word.starts_with('`'), word));
        words.dedup();
        list(&words, "or")
    }

    /// The cure for a slip that people often make, or for another language's spelling.
    fn slip(&self) -> Option<String> {
        let previous = self.previous.unwrap_or_default();
        let touching = self.gap() == Some("");
        let write = |spelling: &str| Some(format!("write `{spelling}` here"));
        match self.found {
            "//" | "/*" | "%" => return Some("a comment starts with `#`".to_owned()),
            "'" | "“" | "”" | "‘" | "’" => {
                return Some("use straight double quotes".to_owned());
            }
            ")" | "]" | "}" if self.expects(&[Rule::end]) || self.previous.is_none() => {
                return Some("nothing is open here, so remove it".to_owned());
            }
            "=>" | "→" if !self.in_dp() => return write("->"),
            _ => {}
        }
        if self.in_dp() {
            return self.dp_slip().map(str::to_owned);
        }
        let operand_ended = self.expects(&[Rule::infix]);
        let glued = touching && scan::is_word(previous) && self.found != "[";
        let in_filter = self.expects(&[Rule::relation, Rule::and_sign]);
        match self.found {
            "-" | "." | "/" | "'" | "+" if glued => Some(QUOTE_IT.to_owned()),
            _ if self.line == Rule::graph_line => None,
            "=" if in_filter => write("=="),
            ":" | ".." | "..=" | ";" if self.in_window() && self.expects(&[Rule::comma]) => {
                Some("a comma parts a window's bounds, as in `F[0, 5] a`".to_owned())
            }
            "==" | "=" | "!=" if operand_ended => Some(EQUALITY.to_owned()),
            "**" => write("^"),
            found if let Some(ours) = habits::in_rules(found) => write(ours),
            _ if operand_ended && let Some(ours) = habits::in_rules(previous) => {
                Some(habits::advice(previous, ours))
            }
            found if found.starts_with(|c: char| c.is_alphabetic() && !c.is_ascii()) => {
                Some(QUOTE_IT.to_owned())
            }
            _ if !operand_ended || !scan::is_word(previous) => None,
            _ if previous.trim_matches(['F', 'G', 'X']).is_empty() => {
                let letters: Vec<String> = previous.chars().take(20).map(String::from).collect();
                Some(format!("put a space between operators: `{}`", letters.join(" ")))
            }
            "(" => Some("a call has no space before its `(`".to_owned()),
            _ if previous.as_ptr() == self.before.as_ptr() => closest(previous, scan::ITEM_WORDS)
                .map(|keyword| format!("did you mean `{keyword}`?")),
            _ => None,
        }
    }

    fn dp_slip(&self) -> Option<&'static str> {
        let operand_ended = self.expects(&[Rule::operator]);
        Some(match self.found {
            "elif" | "elsif" | "elseif" => ELSE_IF,
            "&" | "&&" => "write `and` here",
            "|" | "||" => "write `or` here",
            "!" | "~" => "write `not` here",
            "**" => "write `^` here",
            "=" if operand_ended => "write `==` to compare",
            "+=" | "-=" => ASSIGNED_ONCE,
            "*" | "/" if self.expects(&[Rule::equals]) => ASSIGNED_ONCE,
            "else" if operand_ended => "a choice is written `if c then a else b`",
            "[" if self.previous == Some("]") => "indices go in one list, as in `v[i, j]`",
            _ if self.expects(&[Rule::dots])
                && scan::words(self.before).any(|it| it == "range") =>
            {
                "write `0..N` for `range(N)`, and `a..b` for `range(a, b)`"
            }
            _ if self.expects(&[Rule::dots]) => "a range is written `0..N`, `1..=N` or `rev(0..N)`",
            _ if self.expects(&[Rule::then_word, Rule::else_word]) => {
                "a choice is written `if c then a else b`"
            }
            _ if self.first_word() == "elif" => ELSE_IF,
            "if" => "write `if c then a else b`, or a candidate such as `max(a, b if c)`",
            _ => return None,
        })
    }

    /// A correct example of what the user seems to be writing.
    fn example(&self) -> &'static str {
        match (self.line, self.first_word()) {
            (_, "smoothing") => "write, for example, `smoothing sparse`",
            (_, "temperature") => "write, for example, `temperature 0.1`",
            (Rule::graph_line, _) => "edges are written `a -> b, c`, with one parent a line",
            (Rule::statement, "for") => "a loop is written `for i in 0..N, j in 1..=M { … }`",
            (Rule::statement, "table") => "a table is written `table v[N + 1, M] = -inf`",
            (Rule::statement, "let") => "write, for example, `let cost = x[i] - y[j]`",
            (Rule::statement, "return") => "write, for example, `return max(v[i] for i in 0..N)`",
            (Rule::statement, "output") => "write `output v` for a table, or `output gap = a - b`",
            (Rule::statement, "require") => {
                "write, for example, `require k >= 0, \"k must not be negative\"`"
            }
            (Rule::statement, _) => {
                "a statement is `v[i] = …`, or starts with `table`, `for`, `let`, `require`, `output` or `return`"
            }
            (_, "atoms") => "write `atoms a, b, \"c-d\"` or `atoms from \"mapping.txt\"`",
            (_, "gamma") => "write, for example, `gamma 2` or `gamma inf`",
            (_, "scores") => "write `scores logits` or `scores softmax`",
            (_, "semantics") => {
                "write `semantics smooth`, `semantics probability` or `semantics joint`"
            }
            (_, "compat") => "write `compat dtl`, or leave the line out",
            (_, "dp") => {
                "write, for example, `dp f(x: [N, M + 1], k: int[N], shared w: real) { … }`"
            }
            (_, "graph") => "write `graph g { a -> b, c … }` or `graph g from \"edges.txt\"`",
            _ if self.in_window() => {
                "a window is two whole numbers of frames, as in `F[0, 10] a` or `G[5, inf] a`"
            }
            _ if scan::words(self.before).any(|word| matches!(word, "forall" | "exists")) => {
                "a quantifier looks like `forall x in {a, b}, y in atoms if x != y: Ex(x, y)`"
            }
            (_, "const") => {
                "write, for example, `const limit = 0.5` or `const pours = {tea, milk}`"
            }
            (_, "import") => "write, for example, `import \"patterns.ltl\"`",
            (_, "def") => "write, for example, `def answers(ask, reply) = G(ask -> F reply)`",
            _ => "a rule looks like `rule stirred: G(pour -> F stir) & !spill`",
        }
    }
}

const QUOTE_IT: &str =
    "a name with other characters than A-Z, digits and `_` goes in double quotes";

const EQUALITY: &str =
    "rules have no equality: write `<->` between formulas, or `abs(x - y) < 0.1` between numbers";
const ASSIGNED_ONCE: &str = "a cell is assigned only once; add things up with `sum(…)`";
const ELSE_IF: &str = "write `else if` for `elif`, as in `if c then a else if d then b else e`";

const FORMULA: &str = "a formula";
const EXPRESSION: &str = "an expression";

fn is_arithmetic(token: &str) -> bool {
    matches!(token, "+" | "-" | "*" | "/" | "^" | "<" | "<=" | ">" | ">=")
}

fn shown(token: &str) -> String {
    match token.chars().next() {
        Some(c) if !c.is_ascii_graphic() && c.escape_debug().len() > 1 => {
            format!("the invisible character U+{:04X}", c as u32)
        }
        _ => code(token),
    }
}

/// What the user would call a rule of the grammar.
fn describe(rule: Rule) -> &'static str {
    use Rule::*;
    match rule {
        item => "a rule or a declaration",
        statement | for_head | table | binding | output | result | requirement | assignment => {
            "a statement"
        }
        graph_line | edges => "an edge",
        formula | group | call | constant | prefix | window | quantifier | forall | exists => {
            FORMULA
        }
        expression | candidate | conditional | parenthesis | cell | function => EXPRESSION,
        variable | number | unary | rev => EXPRESSION,
        atom | quoted_atom | test => "an atom",
        set | all_atoms => "a set",
        infix | operator => "an operator",
        relation => "`==`, `!=` or `<`",
        and_sign => "`&`",
        input | shared => "an input",
        size => "a size",
        node => "a node",
        path => "a path in double quotes",
        message => "a message in double quotes",
        amount => "a number",
        integer => "a whole number",
        score_kind => "`logits` or `softmax`",
        meaning => "`smooth`, `probability` or `joint`",
        smoother => "`soft`, `sparse` or `hard`",
        dialect => "`dtl`",
        infinity => "`inf`",
        real_type => "`real`",
        int_type => "`int`",
        sign => "`+`, `-`",
        dots => "`..`",
        arrow => "`->`",
        in_word => "`in`",
        for_word => "`for`",
        if_word => "`if`",
        then_word => "`then`",
        else_word => "`else`",
        from_word => "`from`",
        comma => "`,`",
        colon => "`:`",
        equals => "`=`",
        open | parameters => "`(`",
        close => "`)`",
        open_square | indices => "`[`",
        close_square => "`]`",
        open_brace => "`{`",
        close_brace => "`}`",
        end => "the end of the line",
        _ => "a name",
    }
}
