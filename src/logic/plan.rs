//! Some formulas go in, and the groups of steps that score them come out.

use super::formula::Formula;
use super::group::Groups;
use super::kind::Resolution;
use super::meaning::Translator;
use super::rule_set::RuleSet;
use super::step::{Aim, Edge};

/// Past this many groups, pools keep the code small and its compilation quick.
const MAX_GROUPS: usize = 48;

pub struct RulePlan {
    pub groups: Groups,
    /// Each root's score.
    pub edges: Vec<Edge>,
    /// The atoms that the roots name, but in which a NaN may show in no score. Demand, folding and
    /// tests of sign each hide some.
    pub hiding_rows: Vec<i64>,
}

impl RulePlan {
    /// Without `share`, each root computes all that it needs for itself.
    pub fn new(set: &RuleSet, roots: &[(Formula, Resolution)], share: bool) -> RulePlan {
        // The first plan is dropped before the second is made.
        Some(RulePlan::aimed(set, roots, share, Aim::Speed))
            .filter(|quickest| quickest.groups.groups.len() <= MAX_GROUPS)
            .unwrap_or_else(|| RulePlan::aimed(set, roots, share, Aim::FewShapes))
    }

    fn aimed(set: &RuleSet, roots: &[(Formula, Resolution)], share: bool, aim: Aim) -> RulePlan {
        let mut translator = Translator::new(&set.formulas, set.compat, aim);
        let translate = |&(formula, demand): &(Formula, Resolution)| {
            if !share {
                translator.forget();
            }
            translator.score(formula, demand)
        };
        let edges: Vec<_> = roots.iter().map(translate).collect();
        let never_hidden = translator.steps.never_hidden(&edges);
        let named = set.formulas.named_rows(roots.iter().map(|&(formula, _)| formula));
        let named = named.into_iter().map(i64::from);
        let hiding_rows = named.filter(|row| !never_hidden.contains(row)).collect();
        RulePlan { groups: Groups::new(&translator.steps, &edges, aim), edges, hiding_rows }
    }
}
