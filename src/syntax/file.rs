//! Walks through a file one item or statement at a time, and goes on after a syntax error.

use pest::Parser;
use pest::error::{ErrorVariant, InputLocation};

use super::dp::{Block, Dp, Edges, Graph, Statement, StatementKind};
use super::error::SyntaxError;
use super::parts::{Pair, Parsed, Parts, TreeBuilder};
use super::scan::{self, ITEM_WORDS};
use super::{Atoms, Def, Grammar, Item, Name, Rule, Setting, prescan};
use crate::diag::{Diagnostic, Diagnostics, Source, Span};
use crate::limits;

const STATEMENT_WORDS: [&str; 4] = ["let", "table", "require", "return"];

/// A formula's depth is measured once `def`s are expanded. This only keeps its tree shallow, and
/// leaves room for the redundant parentheses of generated files.
const FORMULA_ROOM: usize = 4 * limits::DEPTH;

/// pest keeps about a hundred bytes for each token of an item, so the length of one is limited. It
/// is measured in strides of this many tokens.
const STRIDE: usize = 250_000;

/// The items of `source`, or `None` if the errors were such that it was not read to its end.
pub fn parse<'s>(source: &'s Source, diagnostics: &mut Diagnostics) -> Option<Vec<Item<'s>>> {
    diagnostics.ok(prescan::check(source))?;
    let rest = source.text();
    let marks = marks(source);
    let mut reader = Reader { source, rest, marks, diagnostics, stopped: false };
    let mut items = Vec::new();
    while reader.advance() {
        items.push(reader.item());
    }
    (!reader.stopped).then_some(items)
}

/// The offset of every `STRIDE`th token. A source too short to be over the limit needs none.
fn marks(source: &Source) -> Vec<usize> {
    let text = if source.text().len() > limits::TOKENS { source.text() } else { "" };
    scan::words(text).step_by(STRIDE).map(|token| source.span_of(token).range().start).collect()
}

struct Reader<'s, 'd> {
    source: &'s Source,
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

    fn builder(&self, room: usize) -> TreeBuilder<'s> {
        TreeBuilder { source: self.source, room }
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
                return Some(Parts::of(pair).part());
            }
        };
        let error = SyntaxError::new(self.source, line, text, at, expected);
        self.diagnostics.push(error.explain());
        let starters: &[&str] = if line == Rule::item { &ITEM_WORDS } else { &STATEMENT_WORDS };
        self.rest = scan::resume(self.rest, error.offset(), starters);
        None
    }

    fn item(&mut self) -> Item<'s> {
        let text = self.rest;
        let errors = self.diagnostics.error_count();
        let mut words = scan::tokens(text);
        let keyword = words.next().unwrap_or_default();
        let item = match self.take(Rule::item) {
            Some(pair) => {
                let item = self.build_item(pair);
                self.diagnostics.ok(item)
            }
            None if !self.rest.starts_with('{') => None,
            None if keyword == "graph" => {
                self.brace();
                self.graph_block();
                None
            }
            None => self.skip_block(self.builder(limits::DEPTH)),
        };
        item.filter(|_| self.diagnostics.error_count() == errors).unwrap_or_else(|| {
            let name = words.next().map(|text| Name { text, span: self.source.span_of(text) });
            Item::Broken { keyword, name }
        })
    }

    fn build_item(&mut self, pair: Pair<'s>) -> Parsed<Item<'s>> {
        let build = self.builder(FORMULA_ROOM);
        let start = build.span(&pair).start;
        let keyword = Span { start, end: start + "atoms".len() as u32 };
        let mut parts = Parts::of(pair.clone());
        Ok(match pair.as_rule() {
            Rule::atoms_file => {
                Item::Atoms { keyword, atoms: Atoms::From(build.name(parts.part())) }
            }
            Rule::atoms => {
                let names = parts.map(|pair| build.name(pair)).collect();
                Item::Atoms { keyword, atoms: Atoms::Listed(names) }
            }
            Rule::def => {
                let name = build.name(parts.part());
                let parameters = std::iter::from_fn(|| parts.optional(Rule::name));
                let parameters = parameters.map(|pair| build.name(pair)).collect();
                Item::Def(Def { name, parameters, body: build.formula(parts.part())? })
            }
            Rule::rule_item => {
                let name = parts.optional(Rule::name).or_else(|| parts.optional(Rule::quoted));
                let name = name.map(|pair| build.name(pair));
                Item::Rule { name, formula: build.formula(parts.part())? }
            }
            Rule::formula => Item::Bare(build.formula(pair)?),
            Rule::dp => {
                let name = build.name(parts.part());
                let body = self.dp_block(self.builder(limits::DEPTH));
                let inputs = parts.map(|pair| build.input(pair)).collect::<Parsed<_>>()?;
                Item::Dp(Dp { name, inputs, body })
            }
            Rule::graph_block => {
                let (settings, edges) = self.graph_block();
                Item::Graph(Graph { name: build.name(parts.part()), settings, edges })
            }
            Rule::graph_file => {
                let name = build.name(parts.part());
                let path = build.name(parts.part());
                Item::Graph(Graph { name, settings: Vec::new(), edges: Edges::From(path) })
            }
            _ => Item::Setting(build.setting(pair)?),
        })
    }

    /// Calls `each` at each line of the block that has just been opened, and gives its last brace.
    fn block(&mut self, mut each: impl FnMut(&mut Self)) -> Span {
        let end = self.source.span_of(self.rest).start;
        let open = Span { start: end - 1, end };
        while self.advance() && !starts_item(self.rest) {
            if self.rest.starts_with('}') {
                return self.brace();
            }
            each(self);
        }
        if !self.stopped {
            let error = Diagnostic::error(open, "this `{` is never closed");
            self.diagnostics.push(error.hint("end the block with `}`"));
        }
        open
    }

    /// Moves past the brace that comes next.
    fn brace(&mut self) -> Span {
        let brace;
        (brace, self.rest) = self.rest.split_at(1);
        self.source.span_of(brace)
    }

    fn dp_block(&mut self, build: TreeBuilder<'s>) -> Block<'s> {
        let mut statements = Vec::new();
        let close = self.block(|reader| statements.extend(reader.statement(build)));
        Block { statements, close }
    }

    /// Reads the block after a broken head, only for its errors.
    fn skip_block<T>(&mut self, build: TreeBuilder<'s>) -> Option<T> {
        match build.inside(self.brace()) {
            Ok(inside) => {
                self.dp_block(inside);
                None
            }
            Err(error) => self.stop(error),
        }
    }

    fn statement(&mut self, build: TreeBuilder<'s>) -> Option<Statement<'s>> {
        let Some(pair) = self.take(Rule::statement) else {
            return if self.rest.starts_with('{') { self.skip_block(build) } else { None };
        };
        if pair.as_rule() != Rule::for_head {
            return self.diagnostics.ok(build.statement(pair));
        }
        let head = pair.as_str();
        let span = self.source.span_of(head[..head.len() - 1].trim_end());
        match build.loops(&mut Parts::of(pair)) {
            Ok((loops, inside)) => {
                let body = self.dp_block(inside);
                Some(Statement { span, kind: StatementKind::For { loops, body } })
            }
            Err(error) => self.stop(error),
        }
    }

    fn graph_block(&mut self) -> (Vec<Setting>, Edges<'s>) {
        let mut settings = Vec::new();
        let mut edges = Vec::new();
        let build = self.builder(0);
        self.block(|reader| match reader.take(Rule::graph_line) {
            Some(pair) if pair.as_rule() == Rule::edges => {
                let mut nodes = Parts::of(pair);
                let from = build.name(nodes.part());
                edges.extend(nodes.map(|to| [from, build.name(to)]));
            }
            Some(pair) => settings.extend(reader.diagnostics.ok(build.setting(pair))),
            None => {}
        });
        (settings, Edges::Listed(edges))
    }
}

/// Whether `text` opens with something that only an item can, which shows that a `}` is missing.
fn starts_item(text: &str) -> bool {
    let mut tokens = scan::tokens(text);
    matches!(tokens.next(), Some("rule" | "def" | "atoms" | "dp" | "graph"))
        && tokens.next().is_some_and(scan::is_word)
}
