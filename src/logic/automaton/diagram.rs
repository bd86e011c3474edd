//! Reduced, ordered decision diagrams whose tests are `variable ≤ bound`.
//!
//! With one bound for each variable they are binary decision diagrams. With several, the tests of a
//! variable imply each other, and the diagram knows it: `x ≤ 3 & x ≤ 7` is `x ≤ 3`. That is what
//! makes a window a counter, with a state for each deadline and not for each set of deadlines.

use indexmap::IndexSet;
use rustc_hash::{FxBuildHasher, FxHashMap};

/// The cache is emptied when it has this many results.
const MAX_CACHED: usize = 1 << 22;

/// A handle into [`Diagrams`]. Equal functions have equal handles.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct Diagram(pub u32);

impl Diagram {
    pub const FALSE: Diagram = Diagram(0);
    pub const TRUE: Diagram = Diagram(1);

    pub fn constant(truth: bool) -> Diagram {
        Diagram(truth.into())
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct Test<V> {
    pub variable: V,
    pub bound: u32,
}

/// `yes` tests only later variables. `no` may also test this one against a larger bound.
#[derive(Clone, Copy, PartialEq, Eq, Hash)]
pub struct Branch<V> {
    pub test: Test<V>,
    pub yes: Diagram,
    pub no: Diagram,
}

pub struct Diagrams<V> {
    branches: IndexSet<Branch<V>, FxBuildHasher>,
    cache: FxHashMap<[Diagram; 3], Diagram>,
    steps_left: usize,
}

impl<V: Copy + Ord + std::hash::Hash> Diagrams<V> {
    pub fn new(steps: usize) -> Self {
        Diagrams { branches: IndexSet::default(), cache: FxHashMap::default(), steps_left: steps }
    }

    /// Whether the steps have run out. From then on, results mean nothing.
    pub fn is_spent(&self) -> bool {
        self.steps_left == 0
    }

    pub fn spend(&mut self, steps: usize) {
        self.steps_left = self.steps_left.saturating_sub(steps);
    }

    /// `None` for a constant.
    pub fn branch(&self, diagram: Diagram) -> Option<Branch<V>> {
        Some(self.branches[diagram.0.checked_sub(2)? as usize])
    }

    pub fn test(&mut self, variable: V, bound: u32) -> Diagram {
        self.join(Test { variable, bound }, Diagram::TRUE, Diagram::FALSE)
    }

    pub fn not(&mut self, p: Diagram) -> Diagram {
        self.choose(p, Diagram::FALSE, Diagram::TRUE)
    }

    pub fn and(&mut self, p: Diagram, q: Diagram) -> Diagram {
        self.choose(p, q, Diagram::FALSE)
    }

    pub fn or(&mut self, p: Diagram, q: Diagram) -> Diagram {
        self.choose(p, Diagram::TRUE, q)
    }

    /// `if condition then yes else no`
    pub fn choose(&mut self, condition: Diagram, yes: Diagram, no: Diagram) -> Diagram {
        match (condition, yes, no) {
            (Diagram::TRUE, ..) => return yes,
            (Diagram::FALSE, ..) => return no,
            (_, Diagram::TRUE, Diagram::FALSE) => return condition,
            _ if yes == no || self.is_spent() => return yes,
            _ => {}
        }
        let operands = [condition, yes, no];
        if let Some(&known) = self.cache.get(&operands) {
            return known;
        }
        self.spend(1);
        let test = self.first_test(&operands).expect("the condition is no constant");
        let [yes, no] = [true, false].map(|outcome| {
            let [condition, yes, no] = operands.map(|operand| self.given(operand, test, outcome));
            stacker::maybe_grow(64 << 10, 1 << 20, || self.choose(condition, yes, no))
        });
        let result = self.join(test, yes, no);
        if self.cache.len() == MAX_CACHED {
            self.cache.clear();
        }
        self.cache.insert(operands, result);
        result
    }

    pub fn first_test(&self, diagrams: &[Diagram]) -> Option<Test<V>> {
        diagrams.iter().filter_map(|&diagram| Some(self.branch(diagram)?.test)).min()
    }

    /// The diagram where a test, which comes no later than its first, has this outcome.
    pub fn given(&self, diagram: Diagram, test: Test<V>, outcome: bool) -> Diagram {
        match self.branch(diagram) {
            Some(first) if outcome && first.test.variable == test.variable => first.yes,
            Some(first) if first.test == test => first.no,
            _ => diagram,
        }
    }

    /// The function's value where each test has the outcome that `passes` says.
    pub fn holds(&self, mut diagram: Diagram, passes: impl Fn(Test<V>) -> bool) -> bool {
        while let Some(Branch { test, yes, no }) = self.branch(diagram) {
            diagram = if passes(test) { yes } else { no };
        }
        diagram == Diagram::TRUE
    }

    fn join(&mut self, test: Test<V>, yes: Diagram, no: Diagram) -> Diagram {
        if self.given(no, test, true) == yes {
            return no;
        }
        Diagram(self.branches.insert_full(Branch { test, yes, no }).0 as u32 + 2)
    }
}
