//! Fits text into lines, in the manner of Oppen and Wadler: a group stays on its line if it fits,
//! and else breaks at all its own breaks, the outermost group first.

use super::trivia::{Comment, Placement};

const WIDTH: usize = 120;
pub const INDENT: usize = 2;
/// Without it, a formula that nests a thousand deep would be mostly blanks.
const MAX_INDENT: usize = WIDTH / 2;
pub const BEFORE_COMMENT: &str = "  ";

#[derive(Clone, Copy)]
pub enum Step<'t> {
    Text(&'t str),
    Gap(Gap),
    /// It breaks every group that it is in.
    Comment(Comment<'t>),
    Open,
    Close,
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Gap {
    Space,
    /// A space, or a new line where the group breaks.
    Break,
    /// A space, or a new line where what comes next does not fit.
    Fill,
    /// Nothing, or a new line where the group breaks. They go just inside brackets.
    Opening,
    Closing,
}

impl Gap {
    fn text(self) -> &'static str {
        if matches!(self, Gap::Opening | Gap::Closing) { "" } else { " " }
    }
}

#[derive(Clone, Copy)]
struct Group {
    is_broken: bool,
    /// That of its closing bracket. Its other lines have one level more.
    indent: usize,
    /// The least for a group inside it.
    inner_indent: usize,
}

#[derive(Default)]
pub struct Printer {
    text: String,
    /// The blanks that the line starts with. They are written with its first text.
    indent: usize,
    /// 0 until the line has text.
    column: usize,
}

impl Printer {
    pub fn len(&self) -> usize {
        self.text.len()
    }

    pub fn write(&mut self, text: &str) {
        if self.column == 0 {
            self.column = self.indent;
            self.text.extend(std::iter::repeat_n(' ', self.indent));
        }
        self.column += text.chars().count();
        self.text += text;
    }

    pub fn new_line(&mut self, indent: usize) {
        if !self.text.is_empty() {
            self.text.push('\n');
        }
        self.indent = indent.min(MAX_INDENT);
        self.column = 0;
    }

    pub fn finish(mut self) -> String {
        self.new_line(0);
        self.text
    }

    pub fn print(&mut self, steps: &[Step]) {
        let has_own_break = own_breaks(steps);
        let outermost = Group { is_broken: true, indent: self.indent, inner_indent: self.indent };
        let mut groups = Vec::new();
        for (at, &step) in steps.iter().enumerate() {
            let group = *groups.last().unwrap_or(&outermost);
            let indent = group.indent + INDENT;
            match step {
                Step::Text(text) => self.write(text),
                Step::Open => {
                    let is_broken = group.is_broken && !self.fits(&steps[at..], 0);
                    let indent = self.indent.max(group.inner_indent);
                    let inner_indent = indent + if has_own_break[at] { INDENT } else { 0 };
                    groups.push(Group { is_broken, indent, inner_indent });
                }
                Step::Close => _ = groups.pop(),
                Step::Comment(Comment { text, placement }) => {
                    match placement {
                        Placement::Beside => self.write(BEFORE_COMMENT),
                        _ => self.break_line(indent),
                    }
                    self.write(text);
                    self.new_line(indent);
                }
                Step::Gap(Gap::Closing) if group.is_broken => self.break_line(group.indent),
                Step::Gap(Gap::Break | Gap::Opening) if group.is_broken => self.break_line(indent),
                Step::Gap(Gap::Fill) if group.is_broken && !self.fits(&steps[at + 1..], 1) => {
                    self.break_line(indent);
                }
                Step::Gap(gap) if self.column > 0 => self.write(gap.text()),
                Step::Gap(_) => {}
            }
        }
    }

    /// Starts a line, unless a comment just has.
    fn break_line(&mut self, indent: usize) {
        match self.column {
            0 => self.indent = indent.min(MAX_INDENT),
            _ => self.new_line(indent),
        }
    }

    /// Whether the line has room for `lead` blanks, the first text or group of `steps`, and what
    /// follows it up to the next break.
    fn fits(&self, steps: &[Step], lead: usize) -> bool {
        let mut column = self.column.max(self.indent) + lead;
        let mut depth = 0;
        let mut is_past = false;
        for step in steps {
            match *step {
                Step::Gap(Gap::Break | Gap::Fill | Gap::Opening | Gap::Closing)
                | Step::Comment(_)
                    if is_past =>
                {
                    return true;
                }
                Step::Comment(_) => return false,
                Step::Text(text) => column += text.chars().take(WIDTH + 1).count(),
                Step::Gap(gap) => column += gap.text().len(),
                Step::Open => depth += 1,
                Step::Close => depth -= 1,
            }
            if column > WIDTH {
                return false;
            }
            is_past |= depth == 0;
        }
        true
    }
}

/// For each step that opens a group, whether the group has breaks that are not those of inner ones.
fn own_breaks(steps: &[Step]) -> Vec<bool> {
    let mut has_own = vec![false; steps.len()];
    let mut open = Vec::new();
    for (at, step) in steps.iter().enumerate() {
        match (step, open.last()) {
            (Step::Open, _) => open.push(at),
            (Step::Close, _) => _ = open.pop(),
            (Step::Gap(Gap::Break), Some(&group)) => has_own[group] = true,
            _ => {}
        }
    }
    has_own
}
