//! The operators of formulas and of a `dp`'s expressions: their spellings and their precedence.

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Operator {
    Implies,
    Iff,
    /// `|`
    Or,
    Xor,
    /// `&`
    And,
    /// `U`
    Until,
    /// `W`
    WeakUntil,
    /// `R`
    Release,
    /// `S`
    Onwards,
    Since,
    /// `!`
    Not,
    /// `X`
    Next,
    /// `X[!]`
    StrongNext,
    /// `F`
    Eventually,
    /// `G`
    Always,
    /// `prev`
    Previous,
    Previously,
    Historically,
    /// A `dp`'s `or`, `and` and `not`, which take conditions.
    OrElse,
    AndThen,
    IsFalse,
    Eq,
    Ne,
    Lt,
    Le,
    Gt,
    Ge,
    Add,
    /// Before its one operand, it negates.
    Sub,
    Mul,
    Div,
    FloorDiv,
    Mod,
    Pow,
}

/// How tightly an operator binds, from the loosest.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Precedence {
    Arrow,
    Or,
    Xor,
    And,
    Temporal,
    /// That of every prefix but `-`.
    Prefix,
    Comparison,
    Sum,
    Product,
    Negation,
    Power,
}

impl Operator {
    /// The operator that the grammar has matched as `text`.
    pub(super) fn of(text: &str) -> Operator {
        use Operator::*;
        match text {
            "->" => Implies,
            "<->" => Iff,
            "|" | "||" => Or,
            "xor" => Xor,
            "&" | "&&" => And,
            "U" => Until,
            "W" => WeakUntil,
            "R" => Release,
            "S" => Onwards,
            "since" => Since,
            "!" | "~" => Not,
            "X" | "WX" => Next,
            "F" => Eventually,
            "G" => Always,
            "prev" => Previous,
            "previously" => Previously,
            "historically" => Historically,
            "or" => OrElse,
            "and" => AndThen,
            "not" => IsFalse,
            "==" => Eq,
            "!=" => Ne,
            "<" => Lt,
            "<=" => Le,
            ">" => Gt,
            ">=" => Ge,
            "+" => Add,
            "-" => Sub,
            "*" => Mul,
            "/" => Div,
            "//" => FloorDiv,
            "%" => Mod,
            "^" => Pow,
            // It alone can have gaps inside.
            _ => StrongNext,
        }
    }

    pub fn precedence(self) -> Precedence {
        use Operator::*;
        match self {
            Implies | Iff => Precedence::Arrow,
            Or | OrElse => Precedence::Or,
            Xor => Precedence::Xor,
            And | AndThen => Precedence::And,
            Until | WeakUntil | Release | Onwards | Since => Precedence::Temporal,
            Not | IsFalse | Next | StrongNext | Eventually | Always => Precedence::Prefix,
            Previous | Previously | Historically => Precedence::Prefix,
            Eq | Ne | Lt | Le | Gt | Ge => Precedence::Comparison,
            Add | Sub => Precedence::Sum,
            Mul | Div | FloorDiv | Mod => Precedence::Product,
            Pow => Precedence::Power,
        }
    }

    pub fn takes_window(self) -> bool {
        use Operator::*;
        matches!(self, Eventually | Always | Previously | Historically | Until | Release | Since)
    }

    /// Whether it belongs to formulas alone.
    pub fn is_logical(self) -> bool {
        use Operator::*;
        self.precedence() <= Precedence::Prefix && !matches!(self, OrElse | AndThen | IsFalse)
    }
}

impl Precedence {
    /// Whether `a op b op c` needs no parentheses, and groups to the left.
    pub fn chains(self) -> bool {
        matches!(self, Precedence::Or | Precedence::And | Precedence::Sum | Precedence::Product)
    }
}
