//! The operators of formulas, and the frames that the temporal ones look at.

/// Which way in time an operator looks.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Tense {
    Future,
    Past,
}

/// The frames that lie from `first` to `last` away from the present one, both included.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct Window {
    pub first: u64,
    /// At least `first`; `None` for `inf`.
    pub last: Option<u64>,
}

impl Window {
    /// That of an operator that is written without one.
    pub const ALL: Window = Window { first: 0, last: None };

    /// The one frame that is `offset` away from the present one.
    pub fn at(offset: u64) -> Window {
        Window { first: offset, last: Some(offset) }
    }

    /// The frames from the present one until just before the window, if there are any.
    pub fn lead_in(self) -> Option<Window> {
        self.first.checked_sub(1).map(|last| Window { first: 0, last: Some(last) })
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Prefix {
    Not,
    /// `X`
    Next,
    /// `X[!]`
    StrongNext,
    /// `F`
    Eventually(Window),
    /// `G`
    Always(Window),
    /// `prev`
    Previous,
    Previously(Window),
    Historically(Window),
}

/// What a temporal prefix looks for in its operand. It takes the truth value `sought` itself
/// exactly if its operand has that value somewhere in the window.
#[derive(Clone, Copy, Debug)]
pub struct Search {
    pub sought: bool,
    pub tense: Tense,
    pub window: Window,
}

impl Prefix {
    /// `None` for `Not`.
    pub fn search(self) -> Option<Search> {
        let (sought, tense, window) = match self {
            Prefix::Not => return None,
            Prefix::Next => (false, Tense::Future, Window::at(1)),
            Prefix::StrongNext => (true, Tense::Future, Window::at(1)),
            Prefix::Eventually(window) => (true, Tense::Future, window),
            Prefix::Always(window) => (false, Tense::Future, window),
            Prefix::Previous => (true, Tense::Past, Window::at(1)),
            Prefix::Previously(window) => (true, Tense::Past, window),
            Prefix::Historically(window) => (false, Tense::Past, window),
        };
        Some(Search { sought, tense, window })
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Infix {
    And,
    Or,
    Implies,
    Iff,
    Xor,
    /// `U`
    Until(Window),
    /// `R`
    Release(Window),
    /// `W`
    WeakUntil,
    /// `S`: the left side holds from the first frame on where the right side does.
    Onwards,
    /// `since`: the mirror image of `U`.
    Since(Window),
}

impl Infix {
    /// Whether it is `U`, `R`, `W` or `S`, which `compat dtl` has at frame 0 only.
    pub fn looks_ahead(self) -> bool {
        matches!(self, Infix::Until(_) | Infix::Release(_) | Infix::WeakUntil | Infix::Onwards)
    }

    pub fn is_temporal(self) -> bool {
        self.looks_ahead() || matches!(self, Infix::Since(_))
    }

    /// How it is written, without its window.
    pub fn symbol(self) -> &'static str {
        match self {
            Infix::And => "&",
            Infix::Or => "|",
            Infix::Implies => "->",
            Infix::Iff => "<->",
            Infix::Xor => "xor",
            Infix::Until(_) => "U",
            Infix::Release(_) => "R",
            Infix::WeakUntil => "W",
            Infix::Onwards => "S",
            Infix::Since(_) => "since",
        }
    }
}

/// What a comparison says of its left side.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Relation {
    Less,
    LessOrEqual,
    Greater,
    GreaterOrEqual,
}

impl Relation {
    pub fn holds(self, left: f64, right: f64) -> bool {
        match self {
            Relation::Less => left < right,
            Relation::LessOrEqual => left <= right,
            Relation::Greater => left > right,
            Relation::GreaterOrEqual => left >= right,
        }
    }

    pub fn symbol(self) -> &'static str {
        match self {
            Relation::Less => "<",
            Relation::LessOrEqual => "<=",
            Relation::Greater => ">",
            Relation::GreaterOrEqual => ">=",
        }
    }
}
