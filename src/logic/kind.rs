//! The kinds of step, and what each one computes.

/// What a step has one value for.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub enum Resolution {
    Frames,
    /// Each block of frames.
    Blocks,
    /// The whole trace: one score.
    Start,
    /// The whole trace: one frame's number.
    Position,
}

/// With operands p, q and so on, and parameters m and n. "max" of nothing is −∞.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Kind {
    /// −∞, in any domain.
    Never,
    /// The scores of atom m.
    Atom,
    /// Number m of the plan, in any domain.
    Number,
    /// This expression of the plan, on the operands.
    Arithmetic(u32),
    /// The max of the operands.
    Or(Resolution),
    /// p at frame t + m, or −∞ past the end.
    Shift,
    /// p at frame t − m, or −∞ before the start.
    Delay,
    /// The max of p from frame t on.
    Suffix,
    /// The max of p up to and with frame t.
    Prefix,
    /// With the trace cut every m frames, the max of p from t to the next cut.
    ToCut,
    /// With the trace cut every m frames, the max of p from the next cut until just before t + m.
    AfterCut,
    /// The max of p over the frames t − m..=t, given that over t..=t + m as q.
    Trailing,
    /// max(q, min(p, itself at the next frame)).
    Until,
    /// max(q, min(p, itself at the previous frame)).
    Since,
    /// The max of p from t until just before q holds.
    Before,
    /// p at the first frame from t on where q holds, or −∞.
    AtNext,
    /// p times the sign of q.
    TimesSign,
    /// The max of p in each block.
    BlockTotals,
    /// The max of the totals p of the blocks before this one.
    EarlierBlocks,
    /// The max of the totals p from this block on.
    LaterBlocks,
    /// The max of the totals p.
    Total,
    /// The max of p over the frames m..n.
    Range,
    /// The first frame where p holds, or L.
    First,
    /// The max of p before position r, given its `EarlierBlocks` q.
    BeforePosition,
    /// The max of p from position r on, given its `LaterBlocks` q.
    FromPosition,
}

impl Kind {
    pub fn resolution(self) -> Resolution {
        use Kind::*;
        match self {
            Or(resolution) => resolution,
            Atom | Arithmetic(_) | Shift | Delay | Suffix | Prefix => Resolution::Frames,
            ToCut | AfterCut | Trailing => Resolution::Frames,
            Until | Since | Before | AtNext | TimesSign => Resolution::Frames,
            BlockTotals | EarlierBlocks | LaterBlocks => Resolution::Blocks,
            Never | Number | Total | Range | BeforePosition | FromPosition => Resolution::Start,
            First => Resolution::Position,
        }
    }

    /// A name for the step's table, such as `blocktotals`.
    pub fn name(self) -> String {
        format!("{self:?}").to_lowercase().replace('(', "_").replace(')', "")
    }
}
