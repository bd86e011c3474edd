//! Which reals are held in the exp domain.
//!
//! A real is *exponential* if it comes from a soft maximum through sums and copies, so that its
//! plain form would cost a logarithm. A soft maximum with such a candidate takes them all in the
//! exp domain, and that demand runs back through the exponential reals that feed it.

use std::collections::VecDeque;

use rustc_hash::FxHashMap;

use super::flow::{Flow, Link, Node};
use crate::ir::{Function, Max, TableKind, Temperature};

/// How many operations may lie between a table and a use that wants it in the exp domain.
const REACH: u32 = 4;

/// The temperature of each node in the exp domain, and whether it is negated there.
pub type Domains = FxHashMap<Node, (Temperature, bool)>;

pub fn choose(function: &Function, flow: &Flow) -> Domains {
    // A pair cannot tell a tiny real from 0, and a logarithm or a reciprocal can.
    let rounded = flow.rounded();
    if flow.links().any(|(from, link, _)| link == Link::Steep && rounded[from.index()]) {
        return Domains::default();
    }
    let domains = demanded(flow, &[]);
    // Where pairs are multiplied anyway, the terms of a sum may as well be pairs.
    let splits_sums = products(flow, &domains) > 0;
    let follows = |link| matches!(link, Link::Copy { .. }) || splits_sums && is_sum(link);
    // A table that is only ever read to be exponentiated is better exponentiated as it is stored.
    let own = function.all_tables().filter(|&table| function[table].kind == TableKind::Assigned);
    let plain = own.map(|table| flow.table(table)).filter(|node| !domains.contains_key(node));
    let wanted = |node| only_use(flow, &domains, &follows, node, REACH);
    let early = plain.filter_map(|node| Some((node, wanted(node)?.0)));
    demanded(flow, &Vec::from_iter(early))
}

/// How many sums are products of pairs.
pub fn products(flow: &Flow, domains: &Domains) -> usize {
    domains.keys().filter(|&&node| flow.sources(node).any(|(_, link)| is_sum(link))).count()
}

fn is_sum(link: Link) -> bool {
    matches!(link, Link::Add { .. })
}

/// `early` tables count as exponential.
fn demanded(flow: &Flow, early: &[(Node, Temperature)]) -> Domains {
    let mut domains = Domains::default();
    for temperature in [Temperature::Call, Temperature::One] {
        let is_sum =
            |max: Max| max.temperature == temperature && max.properties().sums_exponentials;
        let reductions = || flow.reductions.iter().filter(|reduction| is_sum(reduction.max));
        let tables = early.iter().filter(|table| table.1 == temperature).map(|table| table.0);
        let seeds = reductions().map(|reduction| reduction.result).chain(tables);
        let exponential = flow.downstream(seeds, |link| link.in_exp_domain().is_some());

        let mut pending = VecDeque::new();
        for reduction in reductions() {
            let candidates = || flow.sources(reduction.top).map(|(candidate, _)| candidate);
            if candidates().any(|candidate| exponential[candidate.index()]) {
                domains
                    .extend([reduction.result, reduction.top].map(|n| (n, (temperature, false))));
                pending.extend(candidates().map(|candidate| (candidate, false)));
            }
        }
        while let Some((node, negated)) = pending.pop_front() {
            let is_result = flow.sources(node).all(|(_, link)| link == Link::Smooth);
            if exponential[node.index()] && !is_result && !domains.contains_key(&node) {
                domains.insert(node, (temperature, negated));
                let operands = flow.sources(node);
                pending.extend(
                    operands
                        .filter_map(|(from, link)| Some((from, negated ^ link.in_exp_domain()?))),
                );
            }
        }
    }
    domains
}

/// The one domain into which every use of a plain node converts it, along links that it `follows`.
fn only_use(
    flow: &Flow,
    domains: &Domains,
    follows: &impl Fn(Link) -> bool,
    node: Node,
    reach: u32,
) -> Option<(Temperature, bool)> {
    let mut wanted = flow.uses(node).map(|(user, link)| {
        let (temperature, negated) = match domains.get(&user) {
            Some(&domain) => domain,
            None if follows(link) && flow.is_value(user) => {
                only_use(flow, domains, follows, user, reach.checked_sub(1)?)?
            }
            _ => return None,
        };
        Some((temperature, negated ^ (link.in_exp_domain() == Some(true))))
    });
    let first = wanted.next()??;
    wanted.all(|other| other == Some(first)).then_some(first)
}
