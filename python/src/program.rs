//! Source text and options in; a checked program out.

use std::collections::BTreeMap;
use std::path::PathBuf;

use ltlc::{Derived, Options, Snapshot};
use ltlc_runtime::Choice;
use pyo3::exceptions::PyTypeError;
use pyo3::prelude::*;
use pyo3::types::PyDict;

use crate::arrays::view;
use crate::error::{ArgumentError, detached, exception};
use crate::labels::labels;

#[pyclass(frozen, module = "ltlc._native")]
pub struct Program(pub ltlc::Program);

/// The index of a rule, and the frame that shows its fault.
type Violation = (usize, Option<usize>);

#[pymethods]
impl Program {
    #[staticmethod]
    fn load(py: Python, path: PathBuf, given: &Bound<PyDict>) -> PyResult<Program> {
        let options = options(given)?;
        detached(py, || options.load(path)).map(Program)
    }

    #[staticmethod]
    fn parse(py: Python, text: &str, given: &Bound<PyDict>) -> PyResult<Program> {
        let options = options(given)?;
        detached(py, || options.parse(text)).map(Program)
    }

    #[staticmethod]
    fn restore(
        py: Python,
        source: String,
        files: BTreeMap<String, String>,
        given: &Bound<PyDict>,
    ) -> PyResult<Program> {
        let options = options(given)?;
        detached(py, || options.restore(Snapshot { source, files })).map(Program)
    }

    fn snapshot(&self) -> (String, BTreeMap<String, String>) {
        let Snapshot { source, files } = self.0.snapshot();
        (source, files)
    }

    fn derive(&self, py: Python, kernel: &str, derived: &str) -> PyResult<Program> {
        let derived = match derived {
            "learnable" => Derived::Learnable,
            "unshared" => Derived::Unshared,
            "entropy" => Derived::Entropy,
            "cross_entropy" => Derived::CrossEntropy,
            "kl" => Derived::Kl,
            "best" => Derived::Best,
            "samples" => Derived::Samples,
            _ => {
                return Err(ArgumentError::new_err(format!("no kernel is derived as `{derived}`")));
            }
        };
        detached(py, || self.0.derive(kernel, derived)).map(Program)
    }

    /// The fields of a `Density`, in order.
    fn density(
        &self,
        py: Python,
        kernel: &str,
    ) -> PyResult<(Option<f64>, bool, bool, Option<String>)> {
        let density = detached(py, || self.0.density(kernel))?;
        let refusal = density.refusal.map(|error| error.message().trim_end().to_owned());
        Ok((density.sign, density.has_temperature, density.is_linear, refusal))
    }

    fn warnings(&self) -> &[String] {
        self.0.warnings()
    }

    fn kernels(&self) -> Vec<&str> {
        self.0.signatures().iter().map(|signature| signature.name.as_str()).collect()
    }

    fn rule_names(&self) -> Vec<&str> {
        self.0.rule_names()
    }

    fn verify_labels(&self, py: Python, frames: &Bound<PyAny>) -> PyResult<Vec<Violation>> {
        let labels = labels(frames)?;
        detached(py, || self.0.verify_labels(&labels).map(violations))
    }

    fn verify_logits(&self, py: Python, logits: &Bound<PyAny>) -> PyResult<Vec<Violation>> {
        let logits = view::<f64>(logits)?;
        detached(py, || self.0.verify_logits(logits).map(violations))
    }
}

fn violations(found: Vec<ltlc::Violation>) -> Vec<Violation> {
    found.iter().map(|violation| (violation.rule, violation.frame)).collect()
}

fn options(given: &Bound<PyDict>) -> PyResult<Options> {
    given.iter().try_fold(Options::default(), |options, (name, value)| {
        let name = name.extract::<&str>()?;
        let changed = match name {
            "atoms" => value.extract::<Vec<String>>().map(|atoms| options.atoms(atoms)),
            "gamma" => value.extract().map(|gamma| options.gamma(gamma)),
            "scores" => choice(&value).map(|scores| options.scores(scores)),
            "semantics" => choice(&value).map(|semantics| options.semantics(semantics)),
            "compat" => choice(&value).map(|compat| options.compat(compat)),
            "rules" => chosen_rules(&value).map(|names| names.iter().fold(options, Options::rule)),
            "smoothing" => choice(&value).map(|smoothing| options.smoothing(smoothing)),
            "temperature" => value.extract().map(|temperature| options.temperature(temperature)),
            _ => return Err(PyTypeError::new_err(format!("there is no option `{name}`"))),
        };
        changed.map_err(|why| {
            ArgumentError::new_err(format!("the option `{name}`: {}", why.value(given.py())))
        })
    })
}

fn choice<T: Choice>(word: &Bound<PyAny>) -> PyResult<T> {
    T::from_word(word.extract()?).map_err(ArgumentError::new_err)
}

/// To `Options`, no name at all would mean every rule.
fn chosen_rules(names: &Bound<PyAny>) -> PyResult<Vec<String>> {
    let names: Vec<String> = names.extract()?;
    if names.is_empty() { Err(ArgumentError::new_err("it names no rule")) } else { Ok(names) }
}

#[pyfunction]
pub fn read_atoms(path: PathBuf) -> PyResult<Vec<String>> {
    ltlc::read_atoms(path).map_err(exception)
}

/// The source of a program of the cookbook.
#[pyfunction]
pub fn example(name: &str) -> PyResult<&'static str> {
    ltlc::cookbook::find(name).map(|example| example.source()).map_err(exception)
}
