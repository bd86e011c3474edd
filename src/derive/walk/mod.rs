//! Single derivations, each found by a walk down from the value of a path program.
//!
//! The program runs first, as it is. A walk then keeps a queue of *frames*, each a cell or one
//! execution of a reduction, with the factor by which it counts in the value. A step takes the next
//! frame, works out again only what that needs, and passes the factor on to its terms: for a
//! reduction, to the one candidate that a [`Chooser`] picks. A term that is another cell or reduction
//! joins the queue, and one that is an input's becomes an *entry* of the indicator. So a walk costs
//! what its own reductions do, whatever the size of the tables.
//!
//! The queue is a table whose cells are stored once, and the walk is a loop over it, so this is
//! ordinary Core. Its length and that of the list of entries are sizes that the caller guesses. A
//! walk counts on past them, and the runtime calls again with more room if it has.

mod best;
mod outline;
mod pick;
mod recall;
mod sample;
mod step;

use ltlc_runtime::walks::{self, COUNTS, ENTRIES, ENTRY_HEAD, NO_INPUT, SCORES};
use ltlc_runtime::{Axis, Formula, Port, Signature, SizeFormula};

pub use self::best::best;
use self::outline::Outline;
use self::pick::Chooser;
pub use self::sample::samples;
use self::step::Stepper;
use super::paths::Paths;
use crate::diag::Diagnostic;
use crate::ir::{
    Binary, Block, Builder, Comparison, Extent, Function, Role, Stmt, Table, TableKind, Type,
    Value, Var, retain,
};

/// The sizes and tables that all the walks of an item share.
struct Walks {
    /// The size that is their number.
    count: usize,
    /// The sizes that are the room of each, for frames and for entries.
    steps: usize,
    room: usize,
    /// Of each frame: which cell or reduction, its factor, and its index or its loops' counters.
    sites: Table,
    factors: Table,
    arguments: Vec<Table>,
    /// The outputs.
    scores: Table,
    counts: Table,
    entries: Table,
    /// The numbers in an entry.
    width: usize,
}

/// One walk, as it is written.
#[derive(Clone, Copy)]
struct Walk<'a> {
    all: &'a Walks,
    number: Value,
    /// How many frames and entries it has made, whether or not they had room.
    frames: Var,
    entries: Var,
    score: Var,
}

/// Takes the function's one stage, without its outputs.
fn take_stage(signature: &mut Signature, function: &mut Function) -> Block {
    let mut stage = function.stages.remove(0);
    retain(&mut stage, &mut |stmt| {
        let kind = stmt.table().map(|table| &function[table].kind);
        !matches!(kind, Some(TableKind::Port { role: Role::Output, .. }))
    });
    for table in &mut function.tables {
        if matches!(table.kind, TableKind::Port { role: Role::Output, .. }) {
            table.kind = TableKind::Assigned;
        }
    }
    signature.outputs.clear();
    stage
}

impl Walks {
    fn new(signature: &mut Signature, function: &mut Function, outline: &Outline) -> Walks {
        let reals = signature.inputs.iter().filter(|input| !input.int);
        let width = ENTRY_HEAD + reals.map(|input| input.shape.len()).max().unwrap_or(0);
        let [count, steps, room] = [walks::COUNT, walks::STEPS, walks::ROOM].map(|name| {
            let size = signature.sizes.len();
            signature.formulas.push(SizeFormula::new(size, Formula::Input(signature.inputs.len())));
            signature.sizes.push(name.to_owned());
            let mut port = Port::new(name, Vec::new());
            port.int = true;
            port.shared = true;
            function.new_input(signature, port);
            size
        });
        let mut output = |name, more: &[Axis]| {
            let shape = [&[Axis::new(Some(count), 0)], more].concat();
            function.new_output(signature, Port::new(name, shape))
        };
        let scores = output(SCORES, &[]);
        let counts = output(COUNTS, &[Axis::new(None, 2)]);
        let entries = output(ENTRIES, &[Axis::new(Some(room), 0), Axis::new(None, width as i64)]);
        let mut queue = |name, ty| step_table(function, name, ty, [count, steps]);
        Walks {
            count,
            steps,
            room,
            sites: queue("site", Type::Int),
            factors: queue("factor", Type::REAL),
            arguments: (0..outline.most_arguments()).map(|_| queue("at", Type::Int)).collect(),
            scores,
            counts,
            entries,
            width,
        }
    }

    /// A table with a cell for each step of each walk.
    fn step_table(&self, function: &mut Function, name: &str, ty: Type) -> Table {
        step_table(function, name, ty, [self.count, self.steps])
    }

    /// Writes a loop over the walks. `body` runs one, and gives its score.
    fn each<E>(
        &self,
        b: &mut Builder,
        body: impl FnOnce(&mut Builder, Walk) -> Result<Value, E>,
    ) -> Result<(), E> {
        let zero = b.int(0);
        let count = b.size(self.count);
        let range = b.range(zero, count);
        let mut outcome = Ok(());
        b.for_each(range, |b, number| {
            let [frames, entries] = [(); 2].map(|()| b.declare(Binary::Add, zero));
            let start = b.real(0.0);
            let walk =
                Walk { all: self, number, frames, entries, score: b.declare(Binary::Add, start) };
            outcome = body(b, walk).map(|score| walk.finish(b, score));
        });
        outcome
    }
}

fn step_table(function: &mut Function, name: &str, ty: Type, sizes: [usize; 2]) -> Table {
    function.new_table(name, TableKind::Assigned, ty, sizes.map(Extent::Size).into())
}

impl Walk<'_> {
    /// Writes the walk, for a value that is finite.
    fn run(
        self,
        b: &mut Builder,
        paths: &Paths,
        outline: &Outline,
        chooser: &mut dyn Chooser,
    ) -> Result<(), Diagnostic> {
        let mut stepper = Stepper::new(self, paths, outline, chooser);
        stepper.start(b);
        let zero = b.int(0);
        let steps = b.size(self.all.steps);
        let range = b.range(zero, steps);
        let mut outcome = Ok(());
        b.for_each(range, |b, step| {
            let frames = b.read(self.frames);
            let has_frame = b.compare(Comparison::Lt, step, frames);
            b.when(has_frame, |b| outcome = stepper.step(b, step));
        });
        outcome
    }

    /// Adds a frame to the queue.
    fn push(self, b: &mut Builder, site: usize, factor: Value, arguments: &[Value]) {
        self.append(b, self.frames, self.all.steps, factor, |b, position| {
            let cell = [self.number, position];
            let site = b.int(site as i64);
            b.store(self.all.sites, &cell, site);
            b.store(self.all.factors, &cell, factor);
            for (&table, &argument) in self.all.arguments.iter().zip(arguments) {
                b.store(table, &cell, argument);
            }
        });
    }

    /// Adds `factor` to the indicator of a cell of input number `input`.
    fn emit(self, b: &mut Builder, input: usize, factor: Value, index: &[Value]) {
        self.append(b, self.entries, self.all.room, factor, |b, position| {
            let mut numbers = vec![b.real(input as f64), factor];
            numbers.extend(index.iter().map(|&at| b.convert(Type::REAL, at)));
            self.store_entry(b, position, &numbers);
        });
    }

    /// Unless `factor` is 0, counts one more in a list, and stores it if there is room.
    fn append(
        self,
        b: &mut Builder,
        length: Var,
        room: usize,
        factor: Value,
        store: impl FnOnce(&mut Builder, Value),
    ) {
        let zero = b.real(0.0);
        let counts = b.compare(Comparison::Ne, factor, zero);
        b.when(counts, |b| {
            let position = b.read(length);
            let room = b.size(room);
            let fits = b.compare(Comparison::Lt, position, room);
            b.when(fits, |b| store(b, position));
            let one = b.int(1);
            b.update(length, one);
        });
    }

    fn store_entry(self, b: &mut Builder, position: Value, numbers: &[Value]) {
        for column in 0..self.all.width {
            let value = numbers.get(column).copied().unwrap_or_else(|| b.real(0.0));
            let column = b.int(column as i64);
            let index = vec![self.number, position, column];
            b.push(Stmt::Store { table: self.all.entries, index, value });
        }
    }

    /// Writes the outputs. The entries that are left over name no input.
    fn finish(self, b: &mut Builder, score: Value) {
        b.store(self.all.scores, &[self.number], score);
        let counts = [self.frames, self.entries].map(|var| b.read(var));
        for (column, count) in (0..).zip(counts) {
            let column = b.int(column);
            let count = b.convert(Type::REAL, count);
            b.store(self.all.counts, &[self.number, column], count);
        }
        let room = b.size(self.all.room);
        let rest = b.range(counts[1], room);
        let no_input = b.real(NO_INPUT);
        b.for_each(rest, |b, position| self.store_entry(b, position, &[no_input]));
    }
}
