//! Walks through a file one item or statement at a time, and goes on after a syntax error.

use std::sync::Arc;

use pest::Parser;
use pest::error::{ErrorVariant, InputLocation};

use super::builder::{Builder, Pair, Room};
use super::error::SyntaxError;
use super::scan::{self, ITEM_WORDS};
use super::tree::{Id, Siblings, Tree};
use super::{Grammar, Rule, prescan};
use crate::diag::{Diagnostic, Diagnostics, Source, Span};
use crate::limits;

const STATEMENT_WORDS: [&str; 5] = ["let", "table", "require", "output", "return"];

/// A formula's depth is measured once `def`s are expanded. This only keeps its tree shallow, and
/// leaves room for the redundant parentheses of generated files.
const FORMULA_ROOM: Room = Room(4 * limits::DEPTH);
const DP_ROOM: Room = Room(limits::DEPTH);

/// pest keeps about a hundred bytes for each token of an item, so the length of one is limited. It
/// is measured in strides of this many tokens.
const STRIDE: usize = 250_000;

/// The tree of `source`, or `None` if the errors were such that it was not read to its end.
pub fn parse(source: &Arc<Source>, diagnostics: &mut Diagnostics) -> Option<Tree> {
    diagnostics.ok(prescan::check(source))?;
    let builder = Builder { source, tree: Tree::new(Arc::clone(source)) };
    let rest = source.text();
    let marks = marks(source);
    let mut reader = Reader { source, builder, rest, marks, diagnostics, stopped: false };
    let mut items = Siblings::default();
    while reader.advance() {
        let item = reader.item();
        reader.builder.tree.append(&mut items, item);
    }
    reader.builder.tree.set_items(items);
    (!reader.stopped).then_some(reader.builder.tree)
}

/// The offset of every `STRIDE`th token. A source too short to be over the limit needs none.
fn marks(source: &Source) -> Vec<usize> {
    let text = if source.text().len() > limits::TOKENS { source.text() } else { "" };
    scan::words(text).step_by(STRIDE).map(|token| source.span_of(token).range().start).collect()
}

struct Reader<'s, 'd> {
    source: &'s Source,
    builder: Builder<'s>,
    rest: &'s str,
    marks: Vec<usize>,
    diagnostics: &'d mut Diagnostics,
    stopped: bool,
}

impl<'s> Reader<'s, '_> {
    /// Moves to the next item or statement, if there is one.
    fn advance(&mut self) -> bool {
        self.stopped |= self.diagnostics.is_full();
        let next = scan::words(self.rest).find(|&token| token != ";");
        let start = next.map(|token| self.source.span_of(token).start as usize);
        self.rest = &self.source.text()[start.unwrap_or(self.source.text().len())..];
        !self.stopped && next.is_some()
    }

    /// Reports an error after which nothing more is read.
    fn stop<T>(&mut self, error: Diagnostic) -> Option<T> {
        self.diagnostics.push(error);
        self.stopped = true;
        None
    }

    /// The text from here to the next mark and this many `strides` beyond.
    fn ahead(&self, strides: usize) -> &'s str {
        let here = self.source.span_of(self.rest).range().start;
        let next = self.marks.partition_point(|&mark| mark <= here);
        self.marks.get(next + strides).map_or(self.rest, |end| &self.rest[..end - here])
    }

    /// The offset of what is still to be read.
    fn here(&self) -> u32 {
        self.source.span_of(self.rest).start
    }

    /// Matches one `line` of the grammar and gives its content, or reports it and moves past it.
    fn take(&mut self, line: Rule) -> Option<Pair<'s>> {
        let strides = limits::TOKENS / STRIDE;
        let longest = self.ahead(strides + 1).len();
        let text = self.ahead(strides + 2);
        let first = scan::tokens(text).next().map(|token| self.source.span_of(token))?;
        let (at, matched) = match Grammar::parse(line, text) {
            Ok(mut pairs) => (pairs.as_str().len(), Ok(pairs.next()?)),
            Err(error) => {
                let (InputLocation::Pos(at) | InputLocation::Span((at, _))) = error.location;
                (at, Err(error.variant))
            }
        };
        let expected = match matched {
            _ if at > longest => return self.stop(limits::too_many_tokens(first)),
            // pest has run out of stack, which takes far more nesting than the limit.
            Err(ErrorVariant::CustomError { .. }) => return self.stop(limits::too_deep(first)),
            Err(ErrorVariant::ParsingError { positives, .. }) => positives,
            Ok(pair) => {
                self.rest = &self.rest[at..];
                return pair.into_inner().next();
            }
        };
        let error = SyntaxError::new(self.source, line, text, at, expected);
        self.diagnostics.push(error.explain());
        let starters: &[&str] = if line == Rule::item { &ITEM_WORDS } else { &STATEMENT_WORDS };
        self.rest = scan::resume(self.rest, error.offset(), starters);
        None
    }

    /// An item with an error anywhere is `broken`. What could be built of it is that node's child.
    fn item(&mut self) -> Id {
        let start = self.here();
        let errors = self.diagnostics.error_count();
        let is_graph = scan::tokens(self.rest).next() == Some("graph");
        let line = if is_graph { Rule::graph_line } else { Rule::statement };
        let item = match self.take(Rule::item) {
            Some(pair) if matches!(pair.as_rule(), Rule::dp | Rule::graph_block) => {
                self.with_block(pair, line, DP_ROOM)
            }
            Some(pair) => self.diagnostics.ok(self.builder.node(pair, FORMULA_ROOM)),
            None => self.skip_block(line, DP_ROOM),
        };
        match item {
            Some(item) if self.diagnostics.error_count() == errors => item,
            partial => self.broken(start, partial),
        }
    }

    fn broken(&mut self, start: u32, partial: Option<Id>) -> Id {
        let mut children = Siblings::default();
        partial.inspect(|&partial| self.builder.tree.append(&mut children, partial));
        self.builder.tree.add(Rule::broken, Span { start, end: self.here() }, children)
    }

    /// The node of a `head` that ends in `{`, whose last child is the block of `line`s after it.
    fn with_block(&mut self, head: Pair<'s>, line: Rule, room: Room) -> Option<Id> {
        let rule = head.as_rule();
        let start = self.source.span_of(head.as_str()).start;
        let (mut children, inside) = match self.builder.children(head, room) {
            Ok(built) => built,
            Err(error) if rule == Rule::for_head => return self.stop(error),
            Err(error) => {
                self.diagnostics.push(error);
                self.block(line, room);
                return None;
            }
        };
        let block = self.block(line, inside);
        self.builder.tree.append(&mut children, block);
        Some(self.builder.tree.add(rule, Span { start, end: self.here() }, children))
    }

    /// Reads the block whose `{` has just been passed.
    fn block(&mut self, line: Rule, room: Room) -> Id {
        let open = Span { start: self.here() - 1, end: self.here() };
        let mut lines = Siblings::default();
        loop {
            if !self.advance() || starts_item(self.rest) {
                let error = Diagnostic::error(open, "this `{` is never closed");
                let error = error.hint("end the block with `}`");
                self.diagnostics.extend((!self.stopped).then_some(error));
                break;
            }
            if let Some(rest) = self.rest.strip_prefix('}') {
                self.rest = rest;
                break;
            }
            let start = self.here();
            let node = self.line(line, room).unwrap_or_else(|| self.broken(start, None));
            self.builder.tree.append(&mut lines, node);
        }
        self.builder.tree.add(Rule::block, Span { end: self.here(), ..open }, lines)
    }

    fn line(&mut self, line: Rule, room: Room) -> Option<Id> {
        match self.take(line) {
            Some(pair) if pair.as_rule() == Rule::for_head => self.with_block(pair, line, room),
            Some(pair) => self.diagnostics.ok(self.builder.node(pair, room)),
            None if line == Rule::statement => self.skip_block(line, room),
            None => None,
        }
    }

    /// Reads any block after a broken head, only for its errors.
    fn skip_block(&mut self, line: Rule, room: Room) -> Option<Id> {
        let brace = self.source.span_of(self.rest.get(..1).filter(|&first| first == "{")?);
        self.rest = &self.rest[1..];
        match room.inside(brace) {
            Ok(inside) => _ = self.block(line, inside),
            Err(error) => return self.stop(error),
        }
        None
    }
}

/// Whether `text` opens with something that only an item can, which shows that a `}` is missing.
fn starts_item(text: &str) -> bool {
    let mut tokens = scan::tokens(text);
    matches!(tokens.next(), Some("rule" | "def" | "atoms" | "dp" | "graph"))
        && tokens.next().is_some_and(scan::is_word)
}
