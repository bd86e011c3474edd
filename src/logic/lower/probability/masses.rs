//! From the log-probabilities that each automaton accepts and rejects, to the log-odds of rules.

use crate::ir::{Binary, Builder, Max, Table, Value};
use crate::logic::lower::loops::each;
use crate::logic::lower::rows::Column;

/// Two cells for each automaton: that of accepting, and then that of rejecting.
#[derive(Clone, Copy)]
pub struct Masses(pub Table);

impl Masses {
    /// Stores both for the automaton that is `index` places after `first`.
    pub fn store(self, b: &mut Builder, first: i64, index: Value, masses: [Value; 2]) {
        for (first, mass) in (2 * first..).zip(masses) {
            let cell = Column::Affine { first, step: 2 }.at(b, index);
            b.store(self.0, &[cell], mass);
        }
    }

    /// For each pair of cells, writes the log-odds that the independent claims of both are true.
    /// They are not if the first is false, or if it is true and the second false.
    pub fn combine(self, b: &mut Builder, pairs: &[[i64; 2]], scores: Table) {
        let mut column = |side: usize, opposite: i64| {
            Column::new(
                b,
                "claims",
                &Vec::from_iter(pairs.iter().map(|pair| pair[side] ^ opposite)),
            )
        };
        let columns = [column(0, 0), column(0, 1), column(1, 0), column(1, 1)];
        let count = b.int(pairs.len() as i64);
        each(b, count, |b, index| {
            let [p, not_p, q, not_q] = columns.map(|column| {
                let cell = column.at(b, index);
                b.load(self.0, &[cell])
            });
            let both = b.binary(Binary::Add, p, q);
            let only_p = b.binary(Binary::Add, p, not_q);
            let not_both = b.max(Max::LOG_SUM_EXP, &[not_p, only_p]);
            let score = b.binary(Binary::Sub, both, not_both);
            b.store(scores, &[index], score);
        });
    }
}
