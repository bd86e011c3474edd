//! Records laid end to end, as one definition of a module.

use super::records::Record;
use super::writer::WORD;
use crate::low::{Definition, Module, Symbol, Word};

/// Records that point to each other. The one that describes the whole comes first.
pub struct Image<'m> {
    pub module: &'m mut Module,
    symbol: Symbol,
    words: Vec<Word>,
}

/// It saturates.
pub fn int(n: impl TryInto<i64>) -> Word {
    Word::Int(n.try_into().unwrap_or(i64::MAX))
}

pub fn bits(bits: u64) -> Word {
    Word::Int(bits.cast_signed())
}

impl Image<'_> {
    /// `root` adds all the other records, and returns the one that describes the whole.
    pub fn define<R: Record<Word>>(
        module: &mut Module,
        root: impl FnOnce(&mut Image) -> R,
    ) -> Symbol {
        let symbol = module.define(Definition::Words(Vec::new()));
        let mut image = Image { module, symbol, words: vec![Word::Int(0); R::WORDS] };
        let root = root(&mut image);
        image.words.splice(..R::WORDS, root.into_words());
        image.module.definitions[symbol] = Definition::Words(image.words);
        symbol
    }

    fn append(&mut self, words: impl IntoIterator<Item = Word>) -> Word {
        let start = self.words.len();
        self.words.extend(words);
        Word::Address(self.symbol, start * WORD as usize)
    }

    pub fn push(&mut self, record: impl Record<Word>) -> Word {
        self.append(record.into_words())
    }

    pub fn list<R: Record<Word>>(
        &mut self,
        records: impl IntoIterator<Item = R, IntoIter: ExactSizeIterator>,
    ) -> Word {
        let records = records.into_iter();
        self.append([int(records.len())].into_iter().chain(records.flat_map(R::into_words)))
    }

    /// The address of a definition of its own.
    pub fn outside(&mut self, definition: Definition) -> Word {
        Word::Address(self.module.define(definition), 0)
    }
}
