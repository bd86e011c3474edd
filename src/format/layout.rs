//! The style: what stands between two tokens, and where a line that is too long may break.
//!
//! A line breaks only where the grammar lets an item go on: inside brackets, after a comma or a
//! colon, and before an operator.

use super::printer::{Gap, Step};
use super::trivia;
use crate::diag::{Source, Span};
use crate::syntax::{Node, Piece, Rule};

pub struct Layout<'t> {
    source: &'t Source,
    steps: Vec<Step<'t>>,
    /// The end of the last token, in the source.
    done: u32,
    /// Where a comment after that token goes in `steps`: outside the groups that end with it.
    anchor: usize,
}

impl<'t> Layout<'t> {
    /// The steps of an item or statement, up to the `{` of any block. Each node is a group.
    pub fn of(line: Node<'t>) -> Vec<Step<'t>> {
        let source = line.source();
        let mut layout = Layout { source, steps: Vec::new(), done: line.span().start, anchor: 0 };
        layout.node(line);
        layout.steps
    }

    fn node(&mut self, node: Node<'t>) {
        match node.rule() {
            Rule::block => return self.token(&node.text()[..1]),
            // It is `X[!]` that has several.
            Rule::operator => return node.tokens().for_each(|token| self.token(token)),
            Rule::set | Rule::parameters => {}
            _ if node.children().peek().is_none() => return self.token(node.text()),
            _ => {}
        }
        self.steps.push(Step::Open);
        let mut pieces = node.pieces().peekable();
        let mut previous = None;
        while let Some(piece) = pieces.next() {
            let next = pieces.peek().copied();
            if let (Piece::Token(","), Some(Piece::Token(")" | "}"))) = (piece, next) {
                continue;
            }
            self.steps.extend(previous.and_then(|it| gap(node.rule(), it, piece)).map(Step::Gap));
            match piece {
                Piece::Token(token) => self.token(token),
                Piece::Node(child) => self.node(child),
            }
            previous = Some(piece);
        }
        self.anchor += usize::from(self.anchor == self.steps.len());
        self.steps.push(Step::Close);
    }

    fn token(&mut self, token: &'t str) {
        let span = self.source.span_of(token);
        let (comments, _) =
            trivia::comments(self.source.slice(Span { start: self.done, end: span.start }));
        self.steps.splice(self.anchor..self.anchor, comments.into_iter().map(Step::Comment));
        self.steps.push(Step::Text(token));
        self.anchor = self.steps.len();
        self.done = span.end;
    }
}

/// What stands between two pieces of a `parent`, if anything.
fn gap(parent: Rule, left: Piece, right: Piece) -> Option<Gap> {
    use Piece::{Node, Token};
    let is = |piece, rules: &[Rule]| matches!(piece, Node(node) if rules.contains(&node.rule()));
    let is_list = matches!(parent, Rule::call | Rule::function | Rule::parameters | Rule::dp);
    Some(match (left, right) {
        (Token("("), Token(")")) | (_, Token("," | ":")) => return None,
        (Token("("), _) if is_list => Gap::Opening,
        (_, Token(")")) if is_list => Gap::Closing,
        (Token(","), _) if is_list => Gap::Break,
        (Token(","), _) if matches!(parent, Rule::indices | Rule::window | Rule::input) => {
            Gap::Space
        }
        (Token(","), _) => Gap::Fill,
        (Token("(" | "[" | "{"), _) | (_, Token("(" | ")" | "]" | "}")) => return None,
        (_, Token("[")) if is(left, &[Rule::int_type]) => return None,
        _ if is(right, &[Rule::window, Rule::indices, Rule::parameters, Rule::dots]) => {
            return None;
        }
        _ if is(left, &[Rule::dots]) => return None,
        (Node(operator), Node(operand)) if parent == Rule::prefixed => match operator.text() {
            "!" | "~" | "-" => return None,
            "F" | "G" | "X" | "WX" if operand.text().starts_with('(') => return None,
            _ => Gap::Space,
        },
        _ if parent == Rule::chain && is(right, &[Rule::operator]) => Gap::Break,
        (_, Token("then" | "else" | "for" | "if")) if parent != Rule::quantifier => Gap::Break,
        (Token(":"), _) if parent == Rule::quantifier => Gap::Break,
        _ => Gap::Space,
    })
}
