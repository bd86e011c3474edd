//! Batches of logits, and what a kernel of rules makes of them.

use fastrand::Rng;
use ltlc::{Arrays, Kernel, Real, View};

use crate::support::error_of;

/// `[B, N, L]` logits that are exact in `f32`. The padding is NaN.
#[derive(Clone)]
pub struct Batch {
    pub shape: [usize; 3],
    pub lengths: Vec<usize>,
    pub logits: Vec<f64>,
}

impl Batch {
    /// `logit` is asked for each atom and frame of each item in turn.
    pub fn new(
        atoms: usize,
        lengths: &[usize],
        mut logit: impl FnMut(usize, usize) -> f64,
    ) -> Batch {
        let padded = lengths.iter().copied().max().unwrap();
        let mut logits = Vec::new();
        for &length in lengths {
            for atom in 0..atoms {
                logits.extend((0..length).map(|t| f64::from(logit(atom, t) as f32)));
                logits.resize(logits.len() + padded - length, f64::NAN);
            }
        }
        Batch { shape: [lengths.len(), atoms, padded], lengths: lengths.to_vec(), logits }
    }

    /// Noise around a level that now and then jumps, so that atoms hold in runs of any length.
    pub fn random(atoms: usize, lengths: &[usize], rng: &mut Rng) -> Batch {
        let mut level = 0.0;
        Batch::new(atoms, lengths, |_, t| {
            if t == 0 || rng.u8(..24) == 0 {
                level = rng.choice([-4.0, -4.0, -1.0, 0.0, 4.0]).unwrap();
            }
            level + 4.0 * (rng.f64() - 0.5)
        })
    }

    /// One item's rows, without their padding.
    pub fn rows(&self, item: usize) -> Vec<Vec<f64>> {
        let [_, atoms, padded] = self.shape;
        let rows = self.logits.chunks(padded).skip(item * atoms).take(atoms);
        rows.map(|row| row[..self.lengths[item]].to_vec()).collect()
    }

    /// The direction of every second-order call.
    pub fn direction(&self) -> Vec<f64> {
        let mut rng = Rng::with_seed(0);
        self.logits.iter().map(|_| f64::from(rng.f32() - 0.5)).collect()
    }

    /// Each logit plus `step` times the direction.
    pub fn moved(&self, step: f64) -> Batch {
        let logits = self.logits.iter().zip(self.direction()).map(|(x, along)| x + step * along);
        Batch { logits: logits.collect(), ..self.clone() }
    }

    /// The outputs, by the entry point that keeps no tape.
    pub fn value<T: Real>(&self, kernel: &Kernel<T>) -> Outputs {
        let logits = narrowed::<T>(&self.logits);
        let call = kernel.call().input("logits", View::new(&logits, &self.shape).unwrap());
        widened(&call.lengths("L", &self.lengths).value().unwrap())
    }

    /// The outputs, and the derivatives of the sum of `of`.
    pub fn run<T: Real>(&self, kernel: &Kernel<T>, of: &[&str], gamma: Option<f64>) -> Results {
        let [logits, direction] = [&self.logits, &self.direction()].map(|all| narrowed::<T>(all));
        let [logits, direction] =
            [&logits, &direction].map(|all| View::new(all, &self.shape).unwrap());
        let mut call = kernel.call().input("logits", logits).lengths("L", &self.lengths);
        if let Some(gamma) = gamma {
            call = call.gamma(gamma);
        }
        let one = T::from_f64(1.0);
        let cotangents = Vec::from_iter(of.iter().map(|&output| (output, View::scalar(&one))));
        let first = call.gradient(&cotangents).unwrap();
        let second = call.second_order(&cotangents, &[("logits", direction)]).unwrap();
        Results {
            outputs: widened(&first.outputs),
            gradient: widened(&first.gradients).remove(0),
            tangents: widened(&second.tangents),
            hvp: widened(&second.hvps).remove(0),
        }
    }
}

fn narrowed<T: Real>(values: &[f64]) -> Vec<T> {
    values.iter().map(|&x| T::from_f64(x)).collect()
}

fn widened<T: Real>(arrays: &Arrays<T>) -> Vec<Vec<f64>> {
    arrays.iter().map(|(_, array)| array.iter().map(|x| x.to_f64()).collect()).collect()
}

pub const OUTPUTS: [&str; 4] = ["rules", "score", "loss", "mean_loss"];

/// In the order of `OUTPUTS`.
pub type Outputs = Vec<Vec<f64>>;

pub struct Results {
    pub outputs: Outputs,
    pub gradient: Vec<f64>,
    pub tangents: Outputs,
    pub hvp: Vec<f64>,
}

impl Results {
    /// Each array's name, and its error as a share of what the precision clause allows in `T`.
    pub fn errors<T: Real>(&self, exact: &Results) -> Vec<(String, f64)> {
        let (of_values, of_derivatives) =
            if T::NAME == "f32" { (1e-5, 1e-3) } else { (1e-9, 1e-9) };
        let mut errors = vec![
            ("gradient".into(), error_of(&self.gradient, &exact.gradient, 1e-3) / of_derivatives),
            ("hvp".into(), error_of(&self.hvp, &exact.hvp, 1.0) / of_derivatives),
        ];
        for (index, name) in OUTPUTS.into_iter().enumerate() {
            let of_value = error_of(&self.outputs[index], &exact.outputs[index], 1.0);
            let of_tangent = error_of(&self.tangents[index], &exact.tangents[index], 1.0);
            errors.push((name.to_owned(), of_value / of_values));
            errors.push((format!("tangent of {name}"), of_tangent / of_derivatives));
        }
        errors
    }
}
