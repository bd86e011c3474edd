//! The passes from lowered Core to a plan, in order.

use crate::ir::{Float, Function, verify};
use crate::loops::{self, Order, Plan, Tier, Variant};
use crate::opt::{self, Pass};
use crate::{Error, Options, ad, limits};

pub struct Pipeline<'a> {
    pub options: &'a Options,
    pub ports: Float,
    /// Is shown the function after each stage, with the stage's name.
    pub observe: &'a mut dyn FnMut(&'static str, &Function),
}

impl Pipeline<'_> {
    /// What all the variants of a kernel start from.
    pub fn optimise(&mut self, mut function: Function) -> Function {
        self.finish("core", &function);
        self.passes(&mut function, opt::optimisations());
        self.finish("opt", &function);
        function
    }

    /// The function with lanes along its loops, for one item at a time.
    pub fn schedule(&mut self, mut function: Function) -> Function {
        if self.options.runs("lanes") {
            if self.options.runs("wavefront") && loops::skew(&mut function) {
                self.passes(&mut function, opt::SIMPLIFY);
            }
            loops::mark_lanes(&mut function);
        }
        self.finish("lanes", &function);
        function
    }

    /// `function` is scheduled if the variant's lanes run along loops.
    pub fn plan(&mut self, mut function: Function, variant: Variant) -> Result<Plan, Error> {
        let tier = if self.options.runs("formats") { variant.tier } else { Tier::Safe };
        let arithmetic = loops::choose_formats(&mut function, self.ports, tier);
        self.finish("formats", &function);
        self.passes(&mut function, opt::SIMPLIFY);

        let most = limits::derivative_statements(function.size());
        match variant.order {
            Order::Value => {}
            Order::Gradient => ad::gradient(&mut function),
            Order::Second => ad::second_order(&mut function),
        }
        if function.size() > most {
            return Err(limits::derivative_too_long().into());
        }
        self.passes(&mut function, opt::SIMPLIFY);
        self.finish("ad", &function);

        check_length(&function)?;
        loops::expand(&mut function, arithmetic);
        check_length(&function)?;
        self.passes(&mut function, opt::SIMPLIFY);
        self.finish("loops", &function);
        Ok(Plan::new(variant, function))
    }

    fn passes(&mut self, function: &mut Function, passes: impl IntoIterator<Item = &'static Pass>) {
        for pass in passes.into_iter().filter(|pass| self.options.runs(pass.name)) {
            pass.apply(function);
            (self.observe)(pass.name, function);
        }
    }

    fn finish(&mut self, stage: &'static str, function: &Function) {
        debug_assert_eq!(verify(function), Ok(()), "after `{stage}`:\n{function}");
        (self.observe)(stage, function);
    }
}

/// Refuses code that is far too long before it has grown further. Even with its constants and its
/// dead code, a function has about one statement for each instruction.
fn check_length(function: &Function) -> Result<(), Error> {
    match function.size() > 2 * limits::INSTRUCTIONS {
        true => Err(limits::code_too_long().into()),
        false => Ok(()),
    }
}
