//! The cells of one item's tables, each with a record of how it has been used.

use super::{Outcome, Stop};
use crate::ir::{Access, Function, Site, Table, TableKind, Value};

/// A cell takes its bits and a byte of marks.
pub const CELL_BYTES: u64 = 9;

const FILLED: u8 = 1;
const STORED: u8 = 2;
const LOADED: u8 = 4;
const CLAIMED_READ: u8 = 8;
const CLAIMED_WRITE: u8 = 16;

#[derive(Clone, Default)]
struct Placement {
    start: usize,
    len: usize,
    shape: Box<[u64]>,
}

/// Where one item's tables lie, each in C order.
pub struct Layout {
    places: Box<[Placement]>,
    /// In all the tables; `u64::MAX` if they are too many to count.
    pub cells: u64,
}

impl Layout {
    pub fn new(
        function: &Function,
        used: &[Table],
        sizes: &[i64],
        scalar: impl Fn(Table) -> i64,
    ) -> Layout {
        let mut places = vec![Placement::default(); function.tables.len()].into_boxed_slice();
        let mut cells = 0u64;
        for &table in used {
            let extents = function[table].shape.iter();
            let shape: Box<[u64]> = extents
                .map(|extent| extent.evaluate(&|size| sizes[size], &scalar))
                .map(|length| length.clamp(0, i64::MAX.into()) as u64)
                .collect();
            let len = shape.iter().copied().fold(1, u64::saturating_mul);
            places[table.index()] = Placement { start: cells as usize, len: len as usize, shape };
            cells = cells.saturating_add(len);
        }
        Layout { places, cells }
    }
}

pub struct Memory<'a> {
    function: &'a Function,
    places: Box<[Placement]>,
    cells: &'a mut [u64],
    marks: &'a mut [u8],
}

impl<'a> Memory<'a> {
    /// Every cell starts unset. The slices must hold `layout.cells`.
    pub fn new(
        function: &'a Function,
        layout: Layout,
        cells: &'a mut [u64],
        marks: &'a mut [u8],
    ) -> Self {
        marks[..layout.cells as usize].fill(0);
        Memory { function, places: layout.places, cells, marks }
    }

    pub fn shape(&self, table: Table) -> &[u64] {
        &self.places[table.index()].shape
    }

    /// All of a table's cells, which the caller is to set.
    pub fn fill(&mut self, table: Table) -> &mut [u64] {
        let Placement { start, len, .. } = self.places[table.index()];
        self.marks[start..][..len].fill(FILLED);
        &mut self.cells[start..][..len]
    }

    /// All of a table's cells, which must be set.
    pub fn contents(&self, table: Table) -> Outcome<&[u64]> {
        let Placement { start, len, .. } = self.places[table.index()];
        match self.marks[start..][..len].iter().position(|mark| mark & (FILLED | STORED) == 0) {
            Some(cell) => Err(self.violation(table, start + cell, "is never stored")),
            None => Ok(&self.cells[start..][..len]),
        }
    }

    /// The cell at `index`, given the bits of every value.
    pub fn locate(&self, table: Table, index: &[Value], values: &[u64]) -> Outcome<usize> {
        let place = &self.places[table.0 as usize];
        let mut axis = 0;
        let mut cell = 0u64;
        // An iterator would double the time that an unoptimised build takes here.
        while axis < index.len() {
            let position = values[index[axis].0 as usize];
            if position >= place.shape[axis] {
                let index: Vec<_> = index.iter().map(|i| values[i.index()] as i64).collect();
                let name = &self.function[table].name;
                let shape = &place.shape;
                return Err(Stop::Violation(format!("{name}{index:?} is outside {shape:?}")).into());
            }
            cell = cell.wrapping_mul(place.shape[axis]).wrapping_add(position);
            axis += 1;
        }
        Ok(place.start + cell as usize)
    }

    pub fn load(&mut self, table: Table, cell: usize) -> Outcome<u64> {
        if self.marks[cell] & (FILLED | STORED) == 0 {
            return Err(self.violation(table, cell, "is loaded before it is set"));
        }
        self.marks[cell] |= LOADED;
        Ok(self.cells[cell])
    }

    pub fn store(&mut self, table: Table, cell: usize, bits: u64) -> Outcome {
        if self.marks[cell] & (STORED | LOADED) != 0
            && !matches!(self.function[table].kind, TableKind::Buffer { .. })
        {
            return Err(self.violation(table, cell, "is stored after a store or a load"));
        }
        self.marks[cell] |= STORED;
        self.cells[cell] = bits;
        Ok(())
    }

    pub fn accumulate(&mut self, table: Table, cell: usize, x: f64) -> Outcome {
        if self.marks[cell] & FILLED == 0 {
            return Err(self.violation(table, cell, "is added to before its fill"));
        }
        self.cells[cell] = (f64::from_bits(self.cells[cell]) + x).to_bits();
        Ok(())
    }

    /// Records the access, and gives the check that it fails, if any.
    pub fn claim(&mut self, cell: usize, access: Access) -> Option<Site> {
        let before = self.marks[cell];
        self.marks[cell] |= if access == Access::Read { CLAIMED_READ } else { CLAIMED_WRITE };
        match access {
            Access::Write { twice, .. } if before & CLAIMED_WRITE != 0 => Some(twice),
            Access::Write { after_read, .. } if before & CLAIMED_READ != 0 => Some(after_read),
            _ => None,
        }
    }

    fn violation(&self, table: Table, cell: usize, problem: &str) -> Box<Stop> {
        let place = &self.places[table.index()];
        let mut rest = (cell - place.start) as u64;
        let mut index = place.shape.to_vec();
        for position in index.iter_mut().rev() {
            (rest, *position) = (rest / *position, rest % *position);
        }
        Stop::Violation(format!("{}{index:?} {problem}", self.function[table].name)).into()
    }
}
