//! The word that stands for each choice in a flag and a Python option. A manifest has the same.

use crate::signature::{Compat, KernelKind, Scores, Semantics, Smoothing, listed};

/// An enum whose every value has a word.
#[doc(hidden)]
pub trait Choice: Copy + Send + Sync + 'static {
    /// Every value.
    const ALL: &[Self];

    /// The word for this value.
    fn word(self) -> &'static str;

    /// The value that `word` stands for, or else a message that lists the words.
    fn from_word(word: &str) -> Result<Self, String> {
        let values = Self::ALL.iter().copied();
        values
            .clone()
            .find(|value| value.word() == word)
            .ok_or_else(|| format!("`{word}` is not one of {}", listed(values.map(Self::word))))
    }
}

macro_rules! words {
    ($choice:ident: $($value:ident = $word:literal),*) => {
        impl Choice for $choice {
            const ALL: &[Self] = &[$(Self::$value),*];

            fn word(self) -> &'static str {
                match self {
                    $(Self::$value => $word),*
                }
            }
        }
    };
}

words!(KernelKind: Rules = "rules", Dp = "dp", Graph = "graph");
words!(Smoothing: Soft = "soft", Sparse = "sparse", Hard = "hard");
words!(Scores: Logits = "logits", Softmax = "softmax");
words!(Compat: Dtl = "dtl", None = "none");
words!(Semantics: Smooth = "smooth", Probability = "probability", Joint = "joint");
