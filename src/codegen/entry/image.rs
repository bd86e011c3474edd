//! Records laid end to end as words, with their addresses still to be filled in.

use std::sync::Arc;

use super::records::Record;

/// A word of read-only data. `L` is how the JIT or an object file names an outside address.
#[derive(Clone)]
pub enum Word<L> {
    Int(i64),
    /// The address of another word of the same image.
    Inside(usize),
    /// The address of a constant table, which all variants share.
    Cells(Arc<[i64]>),
    Outside(L),
}

/// Records that point to each other. The one that describes the whole comes first.
pub struct Image<L> {
    pub words: Vec<Word<L>>,
}

/// It saturates.
pub fn int<L>(n: impl TryInto<i64>) -> Word<L> {
    Word::Int(n.try_into().unwrap_or(i64::MAX))
}

pub fn bits<L>(bits: u64) -> Word<L> {
    Word::Int(bits.cast_signed())
}

impl<L: Copy> Image<L> {
    /// `root` adds all the other records, and returns the one that describes the whole.
    pub fn with_root<R: Record<Word<L>>>(root: impl FnOnce(&mut Self) -> R) -> Self {
        let mut image = Image { words: vec![Word::Int(0); R::WORDS] };
        let root = root(&mut image);
        image.words.splice(..R::WORDS, root.into_words());
        image
    }

    fn append(&mut self, words: impl IntoIterator<Item = Word<L>>) -> Word<L> {
        let start = self.words.len();
        self.words.extend(words);
        Word::Inside(start)
    }

    pub fn push(&mut self, record: impl Record<Word<L>>) -> Word<L> {
        self.append(record.into_words())
    }

    pub fn list<R: Record<Word<L>>>(
        &mut self,
        records: impl IntoIterator<Item = R, IntoIter: ExactSizeIterator>,
    ) -> Word<L> {
        let records = records.into_iter();
        self.append([int(records.len())].into_iter().chain(records.flat_map(R::into_words)))
    }
}
