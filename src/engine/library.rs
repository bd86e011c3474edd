//! Kernels as one module: every variant that a call can need, the launcher, and the manifest.

use std::sync::Arc;

use ltlc_runtime::abi::Entry;
use ltlc_runtime::{Error, Manifest, Real};
use rayon::prelude::*;
use rustc_hash::FxHashMap;

use crate::backend::c::Imports;
use crate::ir::Float;
use crate::launcher::{self, Dispatch, Links, Routines, Task};
use crate::low::{Definition, Function, Module, Symbol, Word};
use crate::lower::lower;
use crate::schedule::{Lanes, Order, Plan, Planner, Variant, Varying};
use crate::stack::with_deep_stack;

/// The module that `manifest` describes. With `imports`, it takes its stages from those.
pub fn library(
    planners: &[Planner],
    manifest: &Manifest,
    mut imports: Option<&mut Imports>,
) -> Result<Module, Error> {
    let variants: Vec<_> = planners.par_iter().map(lower_variants).collect();
    let mut module = Module::default();
    let routines = launcher::define(&mut module);
    let cpu_test = imports.as_mut().and_then(|imports| imports.cpu_test(&mut module));
    let mut define = |module: &mut Module, stage: Function| match &mut imports {
        Some(imports) => imports.function(module, &stage),
        None => module.define(Definition::Function(stage)),
    };
    for (planner, variants) in planners.iter().zip(variants) {
        let plans = add_plans(&mut module, planner, variants?, &mut define);
        add_entries(&mut module, routines, cpu_test, planner, &plans, manifest);
    }

    let mut json = serde_json::json!(manifest).to_string().into_bytes();
    json.push(0);
    let symbol = module.define(Definition::Bytes(json));
    // A loader that does not know the prefix finds it by the second name.
    let names = [format!("{}_manifest", manifest.prefix), Manifest::SYMBOL.to_owned()];
    module.exports.extend(names.map(|name| (name, symbol)));
    Ok(module)
}

/// For one item at a time, for items that are alike, and for any items. Where the JIT would
/// compile for just the sizes that differ, a library lets them all.
fn fast_variants(planner: &Planner, order: Order) -> [Variant; 3] {
    let [alike, any] =
        [Varying::NONE, launcher::possible_variation(&planner.signature)].map(Lanes::Items);
    let lanes =
        if planner.groups.is_some() { [Lanes::Loops, alike, any] } else { [Lanes::Loops; 3] };
    lanes.map(|lanes| Variant::fast(order, lanes, planner.machine.width))
}

struct Lowered {
    plan: Arc<Plan>,
    stages: Vec<Function>,
}

/// A safe variant comes before those that fall back on it.
fn lower_variants(planner: &Planner) -> Result<Vec<Lowered>, Error> {
    let lower_plan = |plan: Arc<Plan>| {
        let stage = |stage| lower(planner.signature.name.clone(), &plan, stage, &mut |_, _| {});
        let stages = with_deep_stack(|| {
            (0..plan.function.stages.len()).map(stage).collect::<Result<_, _>>()
        })?;
        Ok(Lowered { plan, stages })
    };
    let lean_value = (planner.plan)(Variant::lean(Order::Value))?;
    let orders = [Order::Second, Order::Gradient, Order::Value].into_par_iter();
    let lower_order =
        |order| plans(planner, order, &lean_value)?.into_iter().map(lower_plan).collect();
    let by_order: Vec<Vec<_>> = orders.map(lower_order).collect::<Result<_, Error>>()?;
    Ok(by_order.into_iter().flatten().collect())
}

/// The distinct plans that calls of one order can reach. Wide ones would nearly double the code.
fn plans(planner: &Planner, order: Order, lean_value: &Arc<Plan>) -> Result<Vec<Arc<Plan>>, Error> {
    let [single, alike, any] = fast_variants(planner, order);
    let mut plans = vec![(planner.plan)(single)?];
    if alike != single {
        plans.push((planner.plan)(alike)?);
    }
    if any != alike {
        // What varies changes only the storage, so the passes need not run again.
        plans.push(Arc::new(with_deep_stack(|| {
            Plan::new(any, planner.machine, plans[1].function.clone(), plans[1].folds.clone())
        })));
    }
    if plans.iter().any(|plan| plan.is_guarded) {
        plans.insert(0, (planner.plan)(single.safe())?);
    }
    if lean_value.is_streamed() || planner.is_factored {
        let lean = match order {
            Order::Value => lean_value.clone(),
            _ => (planner.plan)(Variant::lean(order))?,
        };
        plans.extend(lean.is_guarded.then(|| (planner.plan)(lean.variant.safe())).transpose()?);
        plans.push(lean);
    }
    Ok(plans)
}

/// Gives the description of each.
fn add_plans(
    module: &mut Module,
    planner: &Planner,
    variants: Vec<Lowered>,
    define: &mut dyn FnMut(&mut Module, Function) -> Symbol,
) -> FxHashMap<Variant, Symbol> {
    let mut plans = FxHashMap::default();
    for Lowered { plan, stages } in variants {
        let stages = stages.into_iter().map(|stage| define(module, stage));
        let stages = Vec::from_iter(stages.map(|symbol| Word::Address(symbol, 0)));
        let safe = plan.is_guarded.then(|| Word::Address(plans[&plan.variant.safe()], 0));
        let links = Links { stages: &stages, context: None, zero: None, wide: None, safe };
        plans.insert(plan.variant, launcher::describe_plan(module, planner, &plan, links));
    }
    plans
}

fn add_entries(
    module: &mut Module,
    routines: Routines,
    cpu_test: Option<Symbol>,
    planner: &Planner,
    plans: &FxHashMap<Variant, Symbol>,
    manifest: &Manifest,
) {
    let kernel =
        launcher::describe_kernel(module, &planner.signature, planner.float, planner.groups);
    let name = &planner.signature.name;
    let precision = if planner.float == Float::F32 { f32::NAME } else { f64::NAME };
    for entry in Entry::ALL {
        let task = Task::of(entry);
        let [single, alike, any] = fast_variants(planner, task.order).map(|it| plans[&it]);
        let lean = plans.get(&Variant::lean(task.order)).copied().unwrap_or(single);
        let plans = [single, alike, any, lean];
        let dispatch = Dispatch { routines, cpu_test, kernel, plans };
        let exports = [
            (manifest.query_symbol(name, precision, entry), launcher::size_query(name, dispatch)),
            (
                manifest.entry_symbol(name, precision, entry),
                launcher::entry_point(name, dispatch, task),
            ),
        ];
        for (name, function) in exports {
            let symbol = module.define(Definition::Function(function));
            module.exports.push((name, symbol));
        }
    }
}
