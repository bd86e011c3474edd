//! Steps of one shape go into one group, which becomes one table and one loop over its rows. So
//! the size of the code depends on the shapes of the rules, and not on their number.
//!
//! Usually a shape includes the groups that the operands come from, and the groups run once each,
//! in order. Deep or varied rules have too many such shapes. Then every result also goes to its
//! domain's *pool*, operands come from there, and one loop runs all the groups level by level.

use std::collections::BTreeMap;

use rustc_hash::FxHashMap;

use super::expression::Expression;
use super::kind::{Kind, Resolution};
use super::step::{Aim, Edge, Step, Steps};

/// The table that an operand is read from.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub enum Origin {
    /// None: the operand is −∞.
    Never,
    Atoms,
    Numbers,
    Group(usize),
    Pool(Resolution),
}

/// What the rows of a group agree on for one operand.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct Reading {
    pub origin: Origin,
    pub negated: bool,
}

pub struct Group {
    pub kind: Kind,
    /// For each operand, its table and the row that each of the group's rows reads there.
    pub operands: Vec<(Reading, Vec<i64>)>,
    pub parameters: [Vec<i64>; 2],
    /// With pools: each row's place in its pool.
    pub pool_rows: Vec<i64>,
    /// With pools: each row's level, rising.
    levels: Vec<usize>,
}

impl Group {
    pub fn len(&self) -> usize {
        self.parameters[0].len()
    }

    /// The first row of each level, and then the number of rows.
    pub fn level_starts(&self, levels: usize) -> Vec<i64> {
        (0..=levels).map(|level| self.levels.partition_point(|&own| own < level) as i64).collect()
    }
}

pub struct Groups {
    pub groups: Vec<Group>,
    /// The number of rows in each pool. Empty where the groups run once each.
    pub pools: BTreeMap<Resolution, usize>,
    pub levels: usize,
    /// What the rows of `Origin::Numbers` hold.
    pub numbers: Vec<f64>,
    /// What `Kind::Arithmetic` indexes.
    pub expressions: Vec<Expression>,
    /// The table and row of each step.
    places: Vec<(Origin, i64)>,
}

impl Groups {
    /// Groups the steps that `roots` need.
    pub fn new(steps: &Steps, roots: &[Edge], aim: Aim) -> Groups {
        let places = vec![(Origin::Never, 0); steps.all().len()];
        let mut all = Groups {
            groups: Vec::new(),
            pools: BTreeMap::new(),
            levels: 0,
            numbers: steps.numbers.iter().map(|number| number.get()).collect(),
            expressions: steps.expressions.iter().cloned().collect(),
            places,
        };
        let mut order = needed(steps, roots);
        if aim == Aim::FewShapes {
            order.sort_by_key(|&(_, level)| level);
        }
        let mut by_shape = FxHashMap::default();
        for (index, level) in order {
            let step = &steps.all()[index];
            all.places[index] = match step.kind {
                Kind::Never => (Origin::Never, 0),
                Kind::Atom => (Origin::Atoms, step.parameters[0]),
                Kind::Number => (Origin::Numbers, step.parameters[0]),
                kind => {
                    let (group, row) = all.add_row(step, &mut by_shape);
                    match aim {
                        Aim::Speed => (Origin::Group(group), row),
                        Aim::FewShapes => all.add_to_pool(group, kind.resolution(), level),
                    }
                }
            };
        }
        all
    }

    /// Where an edge is read: its table and sign, and its row.
    pub fn locate(&self, edge: Edge) -> (Reading, i64) {
        let (origin, row) = self.places[edge.index()];
        (Reading { origin, negated: edge.negated }, row)
    }

    fn add_row(
        &mut self,
        step: &Step,
        by_shape: &mut FxHashMap<(Kind, Vec<Reading>), usize>,
    ) -> (usize, i64) {
        let mut operands: Vec<_> = step.operands.iter().map(|&edge| self.locate(edge)).collect();
        if matches!(step.kind, Kind::Or(_)) {
            operands.sort_unstable();
        }
        let shape = (step.kind, operands.iter().map(|&(reading, _)| reading).collect());
        let index = *by_shape.entry(shape).or_insert_with_key(|(kind, readings)| {
            self.groups.push(Group {
                kind: *kind,
                operands: readings.iter().map(|&reading| (reading, Vec::new())).collect(),
                parameters: Default::default(),
                pool_rows: Vec::new(),
                levels: Vec::new(),
            });
            self.groups.len() - 1
        });
        let group = &mut self.groups[index];
        for ((_, rows), (_, row)) in group.operands.iter_mut().zip(operands) {
            rows.push(row);
        }
        for (column, parameter) in group.parameters.iter_mut().zip(step.parameters) {
            column.push(parameter);
        }
        (index, group.len() as i64 - 1)
    }

    fn add_to_pool(&mut self, group: usize, resolution: Resolution, level: usize) -> (Origin, i64) {
        let rows = self.pools.entry(resolution).or_default();
        let row = *rows as i64;
        *rows += 1;
        self.groups[group].pool_rows.push(row);
        self.groups[group].levels.push(level);
        self.levels = level + 1;
        (Origin::Pool(resolution), row)
    }
}

/// The index of each step that `roots` need, and its level: one above those of its operands.
fn needed(steps: &Steps, roots: &[Edge]) -> Vec<(usize, usize)> {
    let live = steps.reached(roots, |_| true);
    let steps = steps.all();
    let mut levels: Vec<usize> = Vec::with_capacity(steps.len());
    for step in steps {
        levels.push(step.operands.iter().map(|edge| levels[edge.index()] + 1).max().unwrap_or(0));
    }
    levels.into_iter().enumerate().filter(|&(index, _)| live[index]).collect()
}
