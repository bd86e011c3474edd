//! Differentiation once number formats are chosen.

use fastrand::Rng;
use ltlc_runtime::Smoothing;

use super::{CORNERS, kernel};
use crate::ad::{gradient, second_order};
use crate::interp::samples::{SMOOTHINGS, Sample, lower_all};
use crate::ir::{
    AdjointFacts, Domain, Float, Function, Op, Stmt, TableKind, Temperature, Type, Unary, verify,
    walk_mut,
};

const SINGLE: Type = Type::Real(Float::F32);

fn retype(function: &mut Function, ty: Type) {
    let tables = function.tables.iter_mut().map(|table| &mut table.ty);
    let vars = function.vars.iter_mut().map(|var| &mut var.ty);
    let all = function.values.iter_mut().chain(tables).chain(vars);
    all.filter(|old| old.is_real()).for_each(|old| *old = ty);
    function.adjoint_facts =
        AdjointFacts { float: Float::F32, are_finite: true, ..AdjointFacts::default() };
}

/// For a function of sums and maxima: everything between its ports is in the exp domain.
fn into_exp_domain(function: &mut Function) {
    let exp =
        Type::Exp(Domain { float: Float::F32, temperature: Temperature::Call, negated: false });
    retype(function, exp);
    let ports =
        function.tables.iter_mut().filter(|table| matches!(table.kind, TableKind::Port { .. }));
    ports.filter(|port| port.ty.is_real()).for_each(|port| port.ty = SINGLE);
    let mut stage = function.stages.remove(0);
    convert_at_ports(function, &mut stage);
    walk_mut(&mut stage, &mut |stmt| {
        if let Stmt::Reduce(reduce) = stmt {
            function[reduce.residuals.rest] = SINGLE;
        }
    });
    function.stages.push(stage);
}

fn convert_at_ports(function: &mut Function, block: &mut Vec<Stmt>) {
    for mut stmt in std::mem::take(block) {
        stmt.blocks_mut().into_iter().for_each(|inner| convert_at_ports(function, inner));
        let plain = function.new_value(SINGLE);
        block.extend(match stmt {
            Stmt::Let(value, load @ Op::Load(table, _)) if function[table].ty == SINGLE => {
                vec![Stmt::Let(plain, load), Stmt::Let(value, Op::Convert(plain))]
            }
            Stmt::Let(value, Op::Unary(Unary::Output, x)) => {
                function[value] = SINGLE;
                vec![
                    Stmt::Let(plain, Op::Convert(x)),
                    Stmt::Let(value, Op::Unary(Unary::Output, plain)),
                ]
            }
            _ => vec![stmt],
        });
    }
}

/// The interpreter ignores formats, so they must change no result.
fn check(source: &str, smoothing: Smoothing, choose_formats: fn(&mut Function)) {
    for (signature, plain) in lower_all(source, smoothing) {
        let mut typed = plain.clone();
        choose_formats(&mut typed);
        for derive in [gradient, second_order] {
            let mut derived = typed.clone();
            derive(&mut derived);
            assert_eq!(verify(&derived), Ok(()));
        }
        let sample = Sample::new(&signature, &mut Rng::with_seed(5), Rng::f64);
        let [found, expected] =
            [typed, plain].map(|function| sample.results(&kernel(&signature, &function)).unwrap());
        assert!(found.agree(&expected), "`{}`: {found:?}, not {expected:?}", signature.name);
    }
}

#[test]
fn single_precision_changes_only_types() {
    for smoothing in SMOOTHINGS {
        check(CORNERS, smoothing, |function| retype(function, SINGLE));
    }
}

#[test]
fn the_exp_domain_changes_only_types() {
    for example in ["crf", "cky", "rnnt"] {
        let source = crate::cookbook::find(example).unwrap().source().replace("then -(", "then (");
        check(&source, Smoothing::Soft, into_exp_domain);
    }
}

#[test]
fn a_gradient_that_two_loops_add_to_is_summed_in_double_precision() {
    let (_, mut function) = lower_all(CORNERS, Smoothing::Soft).pop().unwrap();
    retype(&mut function, SINGLE);
    gradient(&mut function);
    let mut added = Vec::new();
    function.walk(|stmt| {
        if let Stmt::Accumulate { table, .. } = stmt {
            added.push((&*function[*table].name, function[*table].ty));
        }
    });
    assert_eq!(added, [("scores_sum", Type::REAL), ("scores_adjoint", SINGLE)]);
}
