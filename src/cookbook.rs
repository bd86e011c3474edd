//! Ready-made programs, built into the library from `examples/cookbook`.
//!
//! ```
//! let dtw = ltlc::cookbook::find("dtw")?;
//! assert!(dtw.source().contains("dp dtw(cost: [N, M])"));
//! # Ok::<(), ltlc::Error>(())
//! ```

use ltlc_runtime::{Error, ErrorKind};

/// One program of the cookbook.
#[derive(Clone, Copy, Debug)]
pub struct Example {
    name: &'static str,
    source: &'static str,
}

impl Example {
    /// The name that [`find`] takes. A `dp` or `graph` has it as its kernel's name too.
    pub fn name(&self) -> &'static str {
        self.name
    }

    /// One sentence on what the program computes.
    pub fn summary(&self) -> &'static str {
        self.source.lines().next().unwrap_or_default().trim_start_matches("# ")
    }

    /// The text of the `.ltl` file.
    pub fn source(&self) -> &'static str {
        self.source
    }
}

macro_rules! examples {
    ($($name:ident)*) => {
        &[$(Example {
            name: stringify!($name),
            source: include_str!(concat!("../examples/cookbook/", stringify!($name), ".ltl")),
        }),*]
    };
}

/// Every example, in order of name.
pub fn all() -> &'static [Example] {
    examples! {
        banded_dtw cky coffee crf crf_likelihood ctc ctc_any_blank dag dtw eisner eisner_one_root
        knapsack mas mas_transposed nested rnnt route semi_markov series_dtw smith_waterman
        structured_attention value_iteration viterbi
    }
}

/// The example of this name, or an error that lists the names.
pub fn find(name: &str) -> Result<Example, Error> {
    all().iter().copied().find(|example| example.name == name).ok_or_else(|| {
        let names = all().iter().map(Example::name).collect::<Vec<_>>().join(", ");
        Error::new(ErrorKind::Argument, format!("no example is named `{name}`; there are {names}"))
    })
}
