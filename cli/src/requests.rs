//! What `run` and `bench` may ask for besides outputs and a gradient, and the kernels that give it.

use std::path::PathBuf;

use ltlc::{Derived, Error, KernelKind, Signature};

use super::engine::Code;
use super::terminal::misuse;

const DERIVATIVES: &str = "Derivatives";
const DERIVATIONS: &str = "Derivations of a dp or graph";

#[derive(clap::Args, Default)]
#[group(skip)]
pub struct Requests {
    /// A direction for the Hessian-vector product, zero for inputs not named; implies --grad
    #[arg(long, value_name = "NAME=INPUT", help_heading = DERIVATIVES)]
    pub hvp: Vec<String>,
    /// The weight of each entry of that output in its sum; implies --grad
    #[arg(long, value_name = "FILE", help_heading = DERIVATIVES)]
    pub cotangent: Option<PathBuf>,
    /// Differentiate by the temperature of a dp or graph too; implies --grad
    #[arg(long, help_heading = DERIVATIVES, conflicts_with = "library")]
    grad_temperature: bool,
    /// Differentiate by the gamma of rules too; implies --grad
    #[arg(long, help_heading = DERIVATIVES, conflicts_with = "library")]
    grad_gamma: bool,
    /// Add the output `entropy`, in nats
    #[arg(long, help_heading = DERIVATIONS)]
    entropy: bool,
    /// The K likeliest: their values `best`, their indicators `best_INPUT`, and how many were `found`
    #[arg(long, value_name = "K", help_heading = DERIVATIONS, conflicts_with = "library")]
    pub best: Option<usize>,
    /// K exact samples: their indicators `sample_INPUT`, and their `log_probability`
    #[arg(long, value_name = "K", help_heading = DERIVATIONS, conflicts_with = "library")]
    pub samples: Option<usize>,
    /// What the samples follow from
    #[arg(long, value_name = "S", help_heading = DERIVATIONS, default_value = "0", requires = "samples")]
    pub seed: u64,
}

/// The code for a job's calls.
pub struct Codes {
    /// For the outputs and their derivatives, with its signature.
    pub main: (Code, Signature),
    pub best: Option<Code>,
    pub samples: Option<Code>,
}

impl Requests {
    pub fn implies_gradient(&self) -> bool {
        !self.hvp.is_empty() || self.cotangent.is_some() || self.learns()
    }

    /// Whether gamma or the temperature is the main kernel's last input.
    pub fn learns(&self) -> bool {
        self.grad_temperature || self.grad_gamma
    }

    pub fn derive(&self, code: &Code, signature: &Signature) -> Result<Codes, Error> {
        let name = &signature.name;
        let is_rules = signature.kind == KernelKind::Rules;
        if self.grad_temperature && is_rules {
            return Err(misuse("rules have a gamma, not a temperature; use `--grad-gamma`"));
        }
        if self.grad_gamma && !is_rules {
            let message =
                format!("`{name}` has a temperature, not a gamma; use `--grad-temperature`");
            return Err(misuse(message));
        }
        let Code::Program(program) = code else {
            if self.entropy && signature.outputs.iter().all(|port| port.name != "entropy") {
                return Err(misuse("the library has no entropy; compile it with `--entropy`"));
            }
            return Ok(Codes {
                main: (code.clone(), signature.clone()),
                best: None,
                samples: None,
            });
        };
        let mut main = program.clone();
        for (is_asked, derived) in
            [(self.entropy, Derived::Entropy), (self.learns(), Derived::Learnable)]
        {
            if is_asked {
                main = main.derive(name, derived)?;
            }
        }
        let derived = main.signatures().iter().find(|derived| derived.name == *name).cloned();
        let walker = |count: Option<usize>, derived| {
            count.map(|_| program.derive(name, derived).map(Code::Program)).transpose()
        };
        Ok(Codes {
            main: (Code::Program(main), derived.expect("a derived kernel keeps its name")),
            best: walker(self.best, Derived::Best)?,
            samples: walker(self.samples, Derived::Samples)?,
        })
    }
}
