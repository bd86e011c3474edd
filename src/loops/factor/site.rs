//! A maximum in its place: what stands around it, what its values depend on, and how to move them.

use std::slice;

use rustc_hash::{FxHashMap, FxHashSet};

use crate::analysis::Bounds;
use crate::ir::{
    Block, Builder, Comparison, For, Function, Op, Reduce, Renamer, Stmt, Table, Unary, Value,
    contains, walk,
};

/// A set of levels, as bits.
pub type Levels = u32;

pub fn bit(level: usize) -> Levels {
    1 << level
}

/// A statement around another.
#[derive(Clone, Copy)]
pub enum Level<'f> {
    Loop(&'f For),
    /// A condition, and its outcome.
    Branch(Value, bool),
    Reduction,
}

struct Definition<'f> {
    /// `None` unless it can be worked out again elsewhere.
    stmt: Option<&'f Stmt>,
    /// The values from outside it that it uses.
    operands: Vec<Value>,
    /// How many levels are around it.
    depth: usize,
    loops: Levels,
    /// The least depth at which it can be worked out.
    least_depth: usize,
}

pub struct Site<'f> {
    pub function: &'f Function,
    pub bounds: &'f Bounds,
    pub reduce: &'f Reduce,
    /// Outermost first: those around the maximum, itself, and those around its `candidate`.
    pub levels: Vec<Level<'f>>,
    /// The maximum's own level.
    pub depth: usize,
    /// If it has one offer, and nothing else but plain arithmetic.
    pub candidate: Option<Value>,
    /// The deepest block on the way that has a check before the maximum, or 0.
    pub checked_depth: usize,
    /// The same for a store.
    pub stored_depth: usize,
    /// For each level, its position in its block, and which of its own blocks leads on.
    route: Vec<(usize, usize)>,
    /// Of the values in the outermost statement.
    definitions: FxHashMap<Value, Definition<'f>>,
    /// The tables that the outermost statement stores.
    stored: FxHashSet<Table>,
}

impl<'f> Site<'f> {
    pub fn of(function: &'f Function, bounds: &'f Bounds, result: Value) -> Option<Site<'f>> {
        let mut block = &function.stages[0];
        let (route, reduce) = route_to(block, result)?;
        let mut site = Site {
            function,
            bounds,
            reduce,
            levels: Vec::new(),
            depth: route.len() - 1,
            candidate: None,
            checked_depth: 0,
            stored_depth: 0,
            route: route.clone(),
            definitions: FxHashMap::default(),
            stored: FxHashSet::default(),
        };
        walk(slice::from_ref(&block[route[0].0]), &mut |stmt| {
            site.stored.extend(stmt.table().filter(|_| matches!(stmt, Stmt::Store { .. })))
        });
        for (depth, &(position, arm)) in route.iter().enumerate() {
            let before = if depth == 0 { &[] } else { &block[..position] };
            before.iter().for_each(|stmt| site.define(stmt));
            if contains(before, |it| matches!(it, Stmt::Check { .. } | Stmt::WriteOnce { .. })) {
                site.checked_depth = depth;
            }
            if contains(before, |it| matches!(it, Stmt::Store { .. })) {
                site.stored_depth = depth;
            }
            if depth == site.depth {
                site.define(&block[position]);
            }
            block = site.enter(&block[position], arm)?;
        }
        site.candidate = site.only_offer(block);
        Some(site)
    }

    fn enter(&mut self, stmt: &'f Stmt, arm: usize) -> Option<&'f Block> {
        let level = self.levels.len();
        (level < Levels::BITS as usize - 1).then_some(())?;
        self.levels.push(match stmt {
            Stmt::For(range) => {
                let depth = level + 1;
                let (stmt, operands, loops) = (None, Vec::new(), bit(level));
                let counter = Definition { stmt, operands, depth, loops, least_depth: 0 };
                self.definitions.insert(range.counter, counter);
                Level::Loop(range)
            }
            Stmt::If(branch) => Level::Branch(branch.condition, arm == 0),
            Stmt::Reduce(_) => Level::Reduction,
            _ => return None,
        });
        Some(stmt.blocks()[arm])
    }

    fn only_offer(&mut self, block: &'f [Stmt]) -> Option<Value> {
        let (last, before) = block.split_last()?;
        for stmt in before {
            (self.is_pure(stmt) && !stmt.offers()).then_some(())?;
            self.define(stmt);
        }
        match last {
            Stmt::Offer(candidate) => return Some(*candidate),
            Stmt::If(branch) if branch.otherwise.is_empty() => {}
            Stmt::For(_) => {}
            _ => return None,
        }
        let inner = self.enter(last, 0)?;
        self.only_offer(inner)
    }

    fn is_pure(&self, stmt: &Stmt) -> bool {
        !contains(slice::from_ref(stmt), |stmt| match *stmt {
            Stmt::Let(_, Op::Read(_)) => true,
            Stmt::Let(_, Op::Load(table, _)) => !self.function[table].kind.is_stable(),
            Stmt::Let(..) | Stmt::If(_) | Stmt::For(_) | Stmt::Reduce(_) | Stmt::Offer(_) => false,
            _ => true,
        })
    }

    fn define(&mut self, stmt: &'f Stmt) {
        let depth = self.levels.len();
        let is_pure = self.is_pure(stmt) && !stmt.offers();
        let mut operands = Vec::new();
        let mut own = FxHashSet::default();
        let mut loops = if is_pure { 0 } else { bit(depth) - 1 };
        walk(slice::from_ref(stmt), &mut |inner| {
            own.extend(inner.results());
            operands.extend(inner.operands());
            // Its cells are there only from some iteration on.
            if inner.table().is_some_and(|table| self.stored.contains(&table)) {
                loops |= self.outermost_loop().map_or(0, bit);
            }
        });
        operands.retain(|operand| !own.contains(operand));
        loops |= self.loops_of_all(&operands);
        let inherited = operands.iter().map(|&operand| self.least_depth(operand)).max();
        let least_depth = if is_pure { inherited.unwrap_or(0) } else { depth };
        for result in stmt.results() {
            let (stmt, operands) = (is_pure.then_some(stmt), operands.clone());
            let definition = Definition { stmt, operands, depth, loops, least_depth };
            self.definitions.insert(result, definition);
        }
    }

    pub fn outermost_loop(&self) -> Option<usize> {
        self.levels.iter().position(|level| matches!(level, Level::Loop(_)))
    }

    pub fn range(&self, level: usize) -> Option<&'f For> {
        if let Level::Loop(range) = self.levels[level] { Some(range) } else { None }
    }

    /// Whether nothing but branches lies between a loop and the maximum.
    pub fn is_just_inside(&self, level: usize) -> bool {
        self.levels[level + 1..self.depth].iter().all(|it| matches!(it, Level::Branch(..)))
    }

    /// Whether code at this depth is outside every reduction.
    pub fn may_store_at(&self, depth: usize) -> bool {
        !self.levels[..depth].iter().any(|it| matches!(it, Level::Reduction))
    }

    /// What a level itself evaluates: bounds or a condition.
    pub fn header(&self, level: usize) -> Vec<Value> {
        match self.levels[level] {
            Level::Loop(range) => vec![range.start, range.end],
            Level::Branch(condition, _) => vec![condition],
            Level::Reduction => Vec::new(),
        }
    }

    /// The loops with whose iterations the value may change.
    pub fn loops_of(&self, value: Value) -> Levels {
        self.definitions.get(&value).map_or(0, |it| it.loops)
    }

    pub fn loops_of_all(&self, values: &[Value]) -> Levels {
        values.iter().fold(0, |all, &value| all | self.loops_of(value))
    }

    pub fn loops_of_header(&self, level: usize) -> Levels {
        self.loops_of_all(&self.header(level))
    }

    /// How many levels are around its definition.
    pub fn depth_of(&self, value: Value) -> usize {
        self.definitions.get(&value).map_or(0, |it| it.depth)
    }

    pub fn least_depth(&self, value: Value) -> usize {
        self.definitions.get(&value).map_or(0, |it| it.least_depth)
    }

    /// The statement that gives a value, and what that uses from outside.
    pub fn recipe(&self, value: Value) -> Option<(&'f Stmt, &[Value])> {
        let definition = self.definitions.get(&value)?;
        Some((definition.stmt?, &definition.operands))
    }

    /// A copy of the function, with a statement's worth of code in place of the maximum and more
    /// before a level. `write` gives both, in that order.
    pub fn rewritten(
        &self,
        level: usize,
        write: impl FnOnce(&mut Builder) -> [Block; 2],
    ) -> Function {
        let mut function = self.function.clone();
        let [instead, before] = write(&mut Builder::new(&mut function));
        for (level, code, removed) in [(self.depth, instead, 1), (level, before, 0)] {
            let mut block = &mut function.stages[0];
            for &(position, arm) in &self.route[..level] {
                block = block[position].blocks_mut().swap_remove(arm);
            }
            let position = self.route[level].0;
            block.splice(position..position + removed, code);
        }
        function
    }

    /// Puts code before the outermost statement of a function that was `rewritten` inside that.
    pub fn prepend(&self, function: &mut Function, code: Block) {
        let position = self.route[0].0;
        function.stages[0].splice(position..position, code);
    }

    /// For writing code at this depth.
    pub fn mover(&self, depth: usize) -> Mover<'_, 'f> {
        Mover { site: self, depth, names: Renamer::default() }
    }
}

fn route_to(block: &[Stmt], result: Value) -> Option<(Vec<(usize, usize)>, &Reduce)> {
    block.iter().enumerate().find_map(|(position, stmt)| match stmt {
        Stmt::Reduce(reduce) if reduce.result == result => Some((vec![(position, 0)], reduce)),
        _ => stmt.blocks().into_iter().enumerate().find_map(|(arm, inner)| {
            let (mut route, reduce) = route_to(inner, result)?;
            route.insert(0, (position, arm));
            Some((route, reduce))
        }),
    })
}

/// Works out a site's values again, in one block of new code.
#[derive(Clone)]
pub struct Mover<'s, 'f> {
    site: &'s Site<'f>,
    /// What is defined at this depth or less is in view.
    depth: usize,
    pub names: Renamer,
}

impl<'s, 'f> Mover<'s, 'f> {
    pub fn value(&mut self, b: &mut Builder, value: Value) -> Value {
        if self.site.depth_of(value) > self.depth && self.names.get(value) == value {
            let (stmt, operands) = self.site.recipe(value).expect("its loops were entered");
            operands.iter().for_each(|&operand| _ = self.value(b, operand));
            self.names.paste(b, slice::from_ref(stmt));
        }
        self.names.get(value)
    }

    /// Whether a level's body runs at all.
    pub fn is_entered(&mut self, b: &mut Builder, level: usize) -> Value {
        let header = Vec::from_iter(self.site.header(level).iter().map(|&it| self.value(b, it)));
        match self.site.levels[level] {
            Level::Loop(_) => b.compare(Comparison::Lt, header[0], header[1]),
            Level::Branch(_, true) => header[0],
            Level::Branch(_, false) => b.unary(Unary::Not, header[0]),
            Level::Reduction => b.bool(true),
        }
    }

    /// Writes `levels` around `body`. Of a loop that is not among `kept`, or that comes again further
    /// in, it writes only the test that the loop runs.
    pub fn nest(
        &self,
        b: &mut Builder,
        levels: &[usize],
        kept: Levels,
        body: &mut dyn FnMut(&mut Builder, &mut Mover<'s, 'f>),
    ) {
        let mut inside = self.clone();
        let Some((&level, rest)) = levels.split_first() else { return body(b, &mut inside) };
        match self.site.range(level).filter(|_| kept & bit(level) != 0 && !rest.contains(&level)) {
            Some(range) => {
                let [start, end] = [range.start, range.end].map(|it| inside.value(b, it));
                let copy =
                    For { independent: true, reversed: range.reversed, ..b.range(start, end) };
                inside.names.bind(range.counter, copy.counter);
                b.for_each(copy, |b, _| inside.nest(b, rest, kept, body));
            }
            None => {
                let is_entered = inside.is_entered(b, level);
                b.when(is_entered, |b| inside.nest(b, rest, kept, body));
            }
        }
    }
}
