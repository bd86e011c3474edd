//! Dead code: whatever no check, claim, guard or write to a port depends on is deleted, through
//! variables and tables and across stages.

use crate::ir::{Block, Function, Op, Stmt, Table, TableKind, Value, Var};

pub fn run(function: &mut Function) {
    let mut liveness = Liveness::new(function);
    for stage in &function.stages {
        liveness.block(function, stage, ROOT, ROOT);
    }
    liveness.mark();
    let mut next = liveness.first_stmt;
    function.map_stages(|_, stage| liveness.sweep(stage, &mut next));
}

/// A value, a variable, a table, or a statement in order of appearance.
type Node = usize;

/// What the caller observes.
const ROOT: Node = 0;

struct Liveness {
    first_var: Node,
    first_table: Node,
    first_stmt: Node,
    /// What each node needs, if it is live itself.
    needs: Vec<Vec<Node>>,
    live: Vec<bool>,
}

impl Liveness {
    fn new(function: &Function) -> Liveness {
        let first_var = 1 + function.values.len();
        let first_table = first_var + function.vars.len();
        let first_stmt = first_table + function.tables.len();
        Liveness {
            first_var,
            first_table,
            first_stmt,
            needs: vec![vec![]; first_stmt],
            live: vec![],
        }
    }

    fn value(value: Value) -> Node {
        1 + value.index()
    }

    fn var(&self, var: Var) -> Node {
        self.first_var + var.index()
    }

    fn table(&self, table: Table) -> Node {
        self.first_table + table.index()
    }

    /// `offers` is the node that needs the block's offers.
    fn block(&mut self, function: &Function, block: &[Stmt], parent: Node, offers: Node) {
        for stmt in block {
            let node = self.needs.len();
            let operands = match stmt {
                Stmt::If(branch) => vec![branch.condition],
                _ => stmt.operands(),
            };
            self.needs.push(operands.into_iter().map(Liveness::value).chain([parent]).collect());
            for result in stmt.results() {
                self.needs[Liveness::value(result)].push(node);
            }
            let mut inner_offers = offers;
            match stmt {
                Stmt::Let(_, Op::Load(table, _)) => self.link(node, self.table(*table)),
                Stmt::Let(_, Op::Read(var)) => self.link(node, self.var(*var)),
                Stmt::Fill(table, _)
                | Stmt::Store { table, .. }
                | Stmt::Accumulate { table, .. } => {
                    let is_port = matches!(function[*table].kind, TableKind::Port { .. });
                    self.link(if is_port { ROOT } else { self.table(*table) }, node);
                }
                Stmt::Declare(var, _) | Stmt::Update(var, _) => self.link(self.var(*var), node),
                Stmt::Check { .. } | Stmt::WriteOnce { .. } | Stmt::Guard(_) => {
                    self.link(ROOT, node)
                }
                Stmt::Offer(_) => self.link(offers, node),
                Stmt::If(branch) => {
                    for merge in &branch.merges {
                        let arms = [merge.then, merge.otherwise].map(Liveness::value);
                        self.needs[Liveness::value(merge.result)].extend(arms);
                    }
                }
                Stmt::Reduce(reduce) => {
                    inner_offers = Liveness::value(reduce.result);
                    self.link(Liveness::value(reduce.residuals.top), inner_offers);
                    self.link(Liveness::value(reduce.residuals.rest), inner_offers);
                }
                Stmt::Let(..) | Stmt::For(_) | Stmt::Repeat { .. } => {}
            }
            for inner in stmt.blocks() {
                self.block(function, inner, node, inner_offers);
            }
        }
    }

    fn link(&mut self, user: Node, needed: Node) {
        self.needs[user].push(needed);
    }

    fn mark(&mut self) {
        self.live = vec![false; self.needs.len()];
        let mut pending = vec![ROOT];
        while let Some(node) = pending.pop() {
            self.live[node] = true;
            pending.append(&mut self.needs[node]);
        }
    }

    /// `next` is the node of the block's first statement.
    fn sweep(&self, block: Block, next: &mut Node) -> Block {
        let mut kept = Block::new();
        for mut stmt in block {
            let is_live = self.live[*next];
            *next += 1;
            stmt.map_blocks(|inner| self.sweep(inner, next));
            match stmt {
                _ if !is_live => {}
                // Its offers are gone, and only its checks remain.
                Stmt::Reduce(reduce) if !self.live[Liveness::value(reduce.result)] => {
                    kept.extend(reduce.body)
                }
                Stmt::If(mut branch) => {
                    branch.merges.retain(|merge| self.live[Liveness::value(merge.result)]);
                    kept.push(Stmt::If(branch));
                }
                _ => kept.push(stmt),
            }
        }
        kept
    }
}
