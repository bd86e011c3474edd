//! The steps from lowered Core to a plan, in order.

use std::collections::BTreeMap;
use std::slice;

use rustc_hash::FxHashSet;

use crate::derive::Shortcut;
use crate::ir::{Float, Function, Phase, Stmt, verify, verify_phase, walk};
use crate::loops::{self, Sweeping};
use crate::low::Machine;
use crate::opt::{self, Pass};
use crate::schedule::parallel::{self, Regions};
use crate::schedule::{self, Folds, Lanes, Order, Plan, PrecisionMode, Variant};
use crate::{Error, Options, ad, limits};

pub struct Pipeline<'a> {
    pub options: &'a Options,
    pub ports: Float,
    pub machine: Machine,
    /// Is shown the function after each step and each pass, with its name.
    pub observe: &'a mut dyn FnMut(&'static str, &Function),
}

impl Pipeline<'_> {
    /// What all the variants of a kernel start from.
    pub fn optimise(&mut self, mut function: Function) -> Function {
        self.finish("core", Phase::Exact, &function);
        self.passes(&mut function, opt::optimisations());
        self.finish("opt", Phase::Exact, &function);
        function
    }

    /// `optimised` with less work in its maxima, for the variants that have guards and are not lean.
    pub fn factor(&mut self, optimised: &Function) -> Option<Function> {
        (self.options.runs("factor") && self.options.runs("formats")).then_some(())?;
        let factored = loops::factor(optimised);
        self.finish("factor", Phase::Exact, factored.as_ref().unwrap_or(optimised));
        let mut function = factored?;
        function.growth = Some(loops::growth(optimised));
        self.passes(&mut function, opt::reoptimisations());
        let mut formatted = function.clone();
        loops::choose_formats(&mut formatted, self.ports, PrecisionMode::Fast);
        loops::is_factoring_guarded(&formatted, optimised).then_some(function)
    }

    /// `optimised` as it serves lanes along items best. Unrolling must start again from `lowered`, and so
    /// is left out where that would undo factoring.
    pub fn optimise_for_items(
        &mut self,
        optimised: Function,
        lowered: Option<Function>,
    ) -> Function {
        let lowered =
            lowered.filter(|_| self.options.runs("unroll") && opt::can_unroll(&optimised));
        let unrolls = lowered.is_some();
        let splits = unrolls || opt::has_gathers(&optimised);
        let mut function = lowered.unwrap_or(optimised);
        self.passes(&mut function, opt::optimisations_with_unrolling().filter(|_| unrolls));
        self.passes(&mut function, opt::FOLLOW_ITEMS);
        self.passes(&mut function, opt::SPLIT_LOADS.iter().filter(|_| splits));
        self.lay_out(&mut function, None);
        self.finish("opt", Phase::Exact, &function);
        function
    }

    /// The function with lanes along its loops, for one item at a time.
    pub fn schedule(&mut self, mut function: Function, is_lean: bool) -> Function {
        self.lay_out(&mut function, Some(Sweeping { for_threads: false, is_lean }));
        if self.options.runs("lanes") {
            schedule::mark_lanes(&mut function, self.machine);
        }
        self.finish("lanes", Phase::Exact, &function);
        function
    }

    /// The function with every loop marked that a block of threads might share.
    pub fn schedule_threads(&mut self, mut function: Function, is_lean: bool) -> Function {
        if self.options.runs("lanes") {
            self.cut_scans(&mut function);
        }
        self.lay_out(&mut function, Some(Sweeping { for_threads: true, is_lean }));
        schedule::mark_all_lanes(&mut function);
        self.finish("lanes", Phase::Exact, &function);
        function
    }

    /// Cuts tables down to their bands. An item that runs `alone` has its two-way recurrences swept.
    fn lay_out(&mut self, function: &mut Function, alone: Option<Sweeping>) {
        let alone = alone.filter(|_| self.options.runs("lanes"));
        if alone.is_some_and(|it| it.is_lean) {
            self.passes(function, opt::REMATERIALISE);
            for restructure in [loops::sink_channels, loops::run_maxima, loops::forward_borders] {
                if restructure(function) {
                    self.passes(function, opt::SIMPLIFY);
                }
            }
        }
        // Items that run side by side would each wind their own way.
        let may_wind = alone.is_some();
        let bands = self.options.runs("bands").then(|| loops::confine_to_bands(function, may_wind));
        let bands = bands.flatten();
        let has_bands = bands.is_some();
        if has_bands {
            self.finish("bands", Phase::Exact, function);
        }
        let mut bands = bands.unwrap_or_default();
        let sweeping = alone.filter(|it| it.for_threads || self.options.runs("wavefront"));
        if sweeping.is_some_and(|it| loops::skew(function, &mut bands, it)) || has_bands {
            loops::shear(function, &bands);
            self.passes(function, opt::SIMPLIFY);
        }
    }

    /// Cuts scans into independent blocks, and tells whether there were any.
    fn cut_scans(&mut self, function: &mut Function) -> bool {
        let has_resets = loops::expose_resets(function);
        self.passes(function, has_resets.then_some(&opt::INDEPENDENCE));
        let has_blocks = loops::block_scans(function);
        self.passes(function, opt::SIMPLIFY.iter().filter(|_| has_blocks));
        has_resets || has_blocks
    }

    /// `function` is scheduled if the variant's lanes run along loops.
    pub fn plan(&mut self, function: Function, variant: Variant) -> Result<Plan, Error> {
        let differentiate = |function: &mut Function| match variant.order {
            Order::Value => {}
            Order::Gradient => ad::gradient(function),
            Order::Second => ad::second_order(function),
        };
        self.plan_with(function, variant, &differentiate)
    }

    /// The plan of a shortcut's function, which stands for a fast variant of the value.
    pub fn plan_shortcut(
        &mut self,
        shortcut: &Shortcut,
        function: Function,
        variant: Variant,
    ) -> Result<Plan, Error> {
        let plan = self.plan_with(function, variant.wide(), &|it| shortcut.finish(it))?;
        Ok(Plan { variant, ..plan })
    }

    fn plan_with(
        &mut self,
        mut function: Function,
        variant: Variant,
        differentiate: &dyn Fn(&mut Function),
    ) -> Result<Plan, Error> {
        let is_parallel = variant.is_parallel && self.options.runs("parallel");
        // Blocks would have tables as long as the scan.
        if is_parallel
            && !variant.is_lean
            && self.options.runs("lanes")
            && self.cut_scans(&mut function)
        {
            schedule::mark_lanes(&mut function, self.machine);
        }
        let mode = if self.options.runs("formats") { variant.mode } else { PrecisionMode::Safe };
        let arithmetic = loops::choose_formats(&mut function, self.ports, mode);
        self.finish("formats", Phase::Formatted, &function);
        self.passes(&mut function, opt::SIMPLIFY);

        let has_lanes = variant.lanes == Lanes::Loops && self.options.runs("lanes");
        let has_products = self.allows_products(&function, variant.order)
            && loops::form_products(&mut function, has_lanes);
        if has_products {
            self.passes(&mut function, opt::SIMPLIFY);
        }
        self.finish("products", Phase::Formatted, &function);

        let most = limits::derivative_statements(function.size());
        differentiate(&mut function);
        if function.size() > most {
            return Err(limits::derivative_too_long().into());
        }
        self.passes(&mut function, opt::SIMPLIFY);
        // A sum that is put off needs the rows of every step.
        if has_products && !variant.is_lean {
            loops::reorder_sums(&mut function);
            self.passes(&mut function, opt::SIMPLIFY);
        }
        self.finish("ad", Phase::Differentiated, &function);

        check_length(&function)?;
        loops::expand(&mut function, arithmetic);
        check_length(&function)?;
        self.passes(&mut function, opt::SIMPLIFY);
        let width = if has_lanes { self.machine.width } else { 1 };
        if has_products && self.options.runs("jam") && loops::jam(&mut function, width) {
            self.passes(&mut function, opt::SIMPLIFY);
        }
        self.finish("loops", Phase::Expanded, &function);
        if function.stages.iter().flatten().any(|nest| totals(&function, nest) > limits::TOTALS) {
            return Err(limits::too_many_totals().into());
        }
        let mut folds = self.shrink_tape(&mut function, variant);
        let mut regions = if is_parallel {
            Regions::choose(&mut function, &folds, width)
        } else {
            Regions::default()
        };
        let mut contracted = BTreeMap::new();
        if self.options.runs("folding") {
            if self.machine.width > 1 {
                contracted = schedule::contract_storage(&mut function, &regions);
            }
            folds.extend(schedule::fold_storage(&mut function, &regions));
            regions.add_refills(&function);
        }
        (self.observe)("folding", &function);
        let parallel = parallel::outline(&mut function, &regions, &contracted, width);
        if parallel.is_some() {
            (self.observe)("parallel", &function);
        }
        Ok(Plan { parallel, ..Plan::new(variant, self.machine, function, folds) })
    }

    /// Streams the tables of a lean variant, and packs the winners of any other that one thread runs.
    fn shrink_tape(&mut self, function: &mut Function, variant: Variant) -> Folds {
        let streams = variant.is_lean && self.options.runs("folding");
        let packs = !variant.is_lean && !variant.is_parallel && self.options.runs("bits");
        let folds = streams.then(|| schedule::stream_tables(function)).flatten();
        if folds.is_some() || packs && schedule::pack_winners(function, variant.lanes) {
            self.passes(function, opt::SIMPLIFY);
        }
        folds.unwrap_or_default()
    }

    /// Their tiles are for vectors. Second derivatives need the differences of tangents that only
    /// pairs keep, and an `f64` gradient that cancels has no digits to spare for more roundings.
    fn allows_products(&self, function: &Function, order: Order) -> bool {
        let facts = function.adjoint_facts;
        self.options.runs("products")
            && self.machine.width > 1
            && order != Order::Second
            && facts.are_finite
            && !(facts.cancels && self.ports == Float::F64)
    }

    fn passes(&mut self, function: &mut Function, passes: impl IntoIterator<Item = &'static Pass>) {
        for pass in passes.into_iter().filter(|pass| self.options.runs(pass.name)) {
            pass.apply(function);
            (self.observe)(pass.name, function);
        }
    }

    fn finish(&mut self, step: &'static str, phase: Phase, function: &Function) {
        debug_assert_eq!(
            verify(function).and(verify_phase(function, phase)),
            Ok(()),
            "after `{step}`:\n{function}"
        );
        (self.observe)(step, function);
    }
}

/// Refuses code that is far too long before it has grown further. Even with its constants and its
/// dead code, a function has at most two statements for each instruction that lowering will count.
fn check_length(function: &Function) -> Result<(), Error> {
    Ok(limits::check_instructions(function.size() / 2)?)
}

/// How many variables a statement updates. An integer can take twice the registers of a real.
fn totals(function: &Function, nest: &Stmt) -> usize {
    let mut updated = FxHashSet::default();
    walk(slice::from_ref(nest), &mut |stmt| {
        if let Stmt::Update(var, _) = *stmt {
            updated.insert(var);
        }
    });
    updated.into_iter().map(|var| if function[var].ty.is_real() { 1 } else { 2 }).sum()
}
