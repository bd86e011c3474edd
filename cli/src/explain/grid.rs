//! Matrices made small enough for a page: neighbouring cells are pooled, and numbers rounded.

use serde::Serialize;
use serde_json::Value;

use crate::terminal::json_number;

/// The most numbers on one page. None takes over twelve bytes.
pub const BUDGET: usize = 320_000;

/// Which number stands for several cells. A NaN among them always shows.
#[derive(Clone, Copy)]
pub enum Pool {
    Least,
    Greatest,
    /// The one farthest from zero, so that a thin path stays in sight.
    Strongest,
    Mean,
}

impl Pool {
    fn of(self, cells: impl Iterator<Item = f64>) -> f64 {
        let mut count = 0.0;
        let pooled = cells.inspect(|_| count += 1.0).reduce(|kept, cell| match self {
            Pool::Least if cell < kept => cell,
            Pool::Greatest if cell > kept => cell,
            Pool::Strongest if cell.abs() > kept.abs() => cell,
            Pool::Mean => kept + cell,
            _ if cell.is_nan() => cell,
            _ => kept,
        });
        let pooled = pooled.unwrap_or(f64::NAN);
        if matches!(self, Pool::Mean) { pooled / count } else { pooled }
    }
}

/// What the page's script draws.
#[derive(Serialize)]
pub struct Grid {
    /// The rows and columns of the matrix.
    extent: [usize; 2],
    /// How many of each a cell of the grid stands for.
    step: [usize; 2],
    cells: Vec<Vec<Value>>,
}

impl Grid {
    pub fn new(
        extent: [usize; 2],
        step: [usize; 2],
        pool: Pool,
        entry: impl Fn(usize, usize) -> f64,
    ) -> Grid {
        let spans = |axis: usize| {
            let starts = (0..extent[axis]).step_by(step[axis]);
            starts.map(move |start| start..extent[axis].min(start + step[axis]))
        };
        let entry = &entry;
        let cells = spans(0).map(|rows| {
            let cell = |columns: std::ops::Range<usize>| {
                let along = |row| columns.clone().map(move |column| entry(row, column));
                rounded(pool.of(rows.clone().flat_map(along)))
            };
            spans(1).map(cell).collect()
        });
        Grid { extent, step, cells: cells.collect() }
    }
}

/// To three significant digits.
fn rounded(value: f64) -> Value {
    json_number(format!("{value:.2e}").parse().unwrap_or(value))
}
