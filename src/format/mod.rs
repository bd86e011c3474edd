//! The formatter. It changes only what lies between tokens, and drops the `;` and trailing commas
//! that mean nothing.
//!
//! Its output depends only on the tree, the comments, and whether a line break or a blank line
//! comes before each comment and statement. It keeps all of those, and so is idempotent.

mod layout;
mod printer;
mod trivia;

use std::sync::Arc;

use ltlc_runtime::Error;

use self::layout::Layout;
use self::printer::Printer;
use self::trivia::Placement;
use crate::diag::{Diagnostic, Diagnostics, Source, Span};
use crate::limits;
use crate::stack::with_deep_stack;
use crate::syntax::{self, Node, Rule, Tree};

/// `source` in the one style, or its syntax errors.
pub fn format(source: Source) -> Result<String, Error> {
    with_deep_stack(|| {
        let tree = parse(source)?;
        let text = format_tree(&tree);
        let name = tree.source().name();
        if text.len() > limits::SOURCE_MIB << 20 {
            let error = Diagnostic::unplaced(format!(
                "formatted, {name} would be over the limit of 64 MiB"
            ));
            return Err(error.hint("it is left as it is").into());
        }
        // A line break can end an item, so this makes sure that none of the new ones does.
        match parse(Source::new("", text.as_str())) {
            Ok(again) if has_same_items(&tree, &again) => Ok(text),
            _ => {
                let error =
                    Diagnostic::unplaced(format!("formatting would change what {name} means"));
                Err(error
                    .hint("it is left as it is; parentheses around a `def`'s body may help")
                    .into())
            }
        }
    })
}

fn parse(source: Source) -> Result<Tree, Error> {
    let source = Arc::new(source);
    let mut diagnostics = Diagnostics::default();
    let tree = syntax::parse(&source, &mut diagnostics);
    diagnostics.finish(&source)?;
    Ok(tree.expect("parsing stops only at an error"))
}

fn has_same_items(before: &Tree, after: &Tree) -> bool {
    fn tokens(tree: &Tree) -> impl Iterator<Item = &str> {
        let of_items = tree.root().children().flat_map(|item| item.tokens().chain(["\n"]));
        of_items.filter(|token| !matches!(*token, "," | ";"))
    }
    tokens(before).eq(tokens(after))
}

fn format_tree(tree: &Tree) -> String {
    let source = tree.source();
    let mut formatter = Formatter { source, printer: Printer::default(), done: 0 };
    formatter.lines(tree.root(), tree.root().span().end, 0);
    formatter.printer.finish()
}

struct Formatter<'t> {
    source: &'t Source,
    printer: Printer,
    /// The end of the last token that is written.
    done: u32,
}

impl<'t> Formatter<'t> {
    /// Writes the items of a file or the lines of a block, and the comments up to `end`.
    fn lines(&mut self, parent: Node<'t>, end: u32, depth: usize) {
        let mut lines = parent.children().peekable();
        let mut is_first = true;
        while let Some(line) = lines.next() {
            let placement = self.comments(line.span().start, depth, &mut is_first);
            self.start_line(placement, depth, &mut is_first);
            self.line(line, depth);
            if let Some(&next) = lines.peek()
                && parent.rule() == Rule::file
                && self.needs_semicolon(line, next)
            {
                self.printer.write(";");
            }
        }
        self.comments(end, depth, &mut is_first);
    }

    /// Writes the comments that lie before `end`, and says where what follows them stands.
    fn comments(&mut self, end: u32, depth: usize, is_first: &mut bool) -> Placement {
        let (comments, last) = trivia::comments(self.source.slice(Span { start: self.done, end }));
        for comment in comments {
            match comment.placement {
                Placement::Beside if self.done > 0 => self.printer.write(printer::BEFORE_COMMENT),
                placement => self.start_line(placement, depth, is_first),
            }
            self.printer.write(comment.text);
            self.done = end;
        }
        last
    }

    fn start_line(&mut self, placement: Placement, depth: usize, is_first: &mut bool) {
        if !std::mem::take(is_first) && placement == Placement::AfterBlank {
            self.printer.new_line(0);
        }
        self.printer.new_line(depth * printer::INDENT);
    }

    fn line(&mut self, line: Node<'t>, depth: usize) {
        self.printer.print(&Layout::of(line));
        self.done = line.span().end;
        let Some(block) = line.children().last().filter(|last| last.rule() == Rule::block) else {
            return;
        };
        self.done = block.span().start + 1;
        let length = self.printer.len();
        self.lines(block, block.span().end - 1, depth + 1);
        if self.printer.len() > length {
            self.printer.new_line(depth * printer::INDENT);
        }
        self.printer.write("}");
        self.done = block.span().end;
    }

    /// Whether `next` could continue `item` from a line of its own, as `-x < 1` can.
    fn needs_semicolon(&self, item: Node, next: Node) -> bool {
        let between = self.source.slice(Span { start: item.span().end, end: next.span().start });
        between.contains(';') && !syntax::is_ended_by_line_break(item.text(), next.text())
    }
}
