//! The comments in the text between two tokens.

/// Where something stands, from the token or comment before it.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Placement {
    Beside,
    Below,
    AfterBlank,
}

#[derive(Clone, Copy)]
pub struct Comment<'t> {
    /// From its `#`, without blanks at its end.
    pub text: &'t str,
    pub placement: Placement,
}

/// The comments of `gap`, and the placement of the token after it.
pub fn comments(gap: &str) -> (Vec<Comment<'_>>, Placement) {
    let placement = |line_breaks| match line_breaks {
        0 => Placement::Beside,
        1 => Placement::Below,
        _ => Placement::AfterBlank,
    };
    let mut comments = Vec::new();
    let mut previous = 0;
    let mut last = 0;
    for (number, line) in gap.split('\n').enumerate() {
        last = number;
        if let Some(start) = line.find('#') {
            let text = line[start..].trim_end();
            comments.push(Comment { text, placement: placement(number - previous) });
            previous = number;
        }
    }
    (comments, placement(last - previous))
}
