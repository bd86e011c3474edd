//! A signature in; a random ragged batch for it out.

use fastrand::Rng;
use ltlc::{Error, Kernel, KernelKind, Port, Real, Signature, View};

use crate::random_dp::{Job, Numbers};

/// Either side of the edges of a vector, and of a block of frames.
const FRAMES: [usize; 9] = [1, 2, 3, 4, 5, 9, 17, 127, 131];
/// What users put among ordinary scores: masks, and the leavings of a diverged network.
const OUTLIERS: [f64; 7] = [f64::NEG_INFINITY, f64::INFINITY, -1e9, 1e9, -300.0, 300.0, f64::NAN];
const MOST_ENTRIES: usize = 5000;
const MOST_BYTES: u64 = 1 << 20;

#[derive(Clone, Debug)]
pub struct Batch {
    /// For each size, each item's length, unless all have the padded one.
    lengths: Vec<Option<Vec<usize>>>,
    inputs: Vec<Input>,
}

/// Every real is exact in `f32`.
#[derive(Clone, Debug)]
struct Input {
    shape: Vec<usize>,
    ints: Vec<i64>,
    reals: Vec<f64>,
    direction: Vec<f64>,
}

impl Batch {
    /// `None` if an input would be large, or have an axis of negative length.
    pub fn random(signature: &Signature, rng: &mut Rng) -> Option<Batch> {
        let (items, is_rules) = (rng.choice([1, 1, 2, 5])?, signature.kind == KernelKind::Rules);
        let size = |_| if is_rules { FRAMES[rng.usize(..FRAMES.len())] } else { rng.usize(1..=9) };
        let mut padded = Vec::from_iter(signature.sizes.iter().map(size));
        for sum in &signature.sums {
            padded[sum.size] = sum.terms.iter().map(|&term| padded[term]).sum();
        }
        let lengths = Vec::from_iter(padded.iter().enumerate().map(|(size, &padded)| {
            let is_sum = signature.sums.iter().any(|sum| sum.size == size);
            let is_ragged = !signature.is_shared_size(size) && !is_sum && rng.bool();
            let lengths = (0..items).map(|_| rng.usize(signature.least_length() as usize..=padded));
            is_ragged.then(|| lengths.collect())
        }));
        let input = |port: &Port| {
            let axes = port.shape.iter().map(|axis| {
                axis.size.map_or(0, |size| padded[size]).checked_add_signed(axis.offset as isize)
            });
            let batch = (!port.shared).then_some(Some(items));
            Input::random(batch.into_iter().chain(axes).collect::<Option<_>>()?, rng)
        };
        Some(Batch { lengths, inputs: signature.inputs.iter().map(input).collect::<Option<_>>()? })
    }

    /// The batch with each real moved by a rounding error of relative size `epsilon`.
    pub fn rounded_otherwise(&self, epsilon: f64, rng: &mut Rng) -> Batch {
        let mut batch = self.clone();
        for real in batch.inputs.iter_mut().flat_map(|input| &mut input.reals) {
            *real *= 1.0 + epsilon * f64::from(rng.i8(-1..=1));
        }
        batch
    }

    /// Runs one kind of call. The derivatives are those of the sum of every output.
    pub fn run<T: Real>(&self, kernel: &Kernel<T>, job: Job) -> Result<Numbers, Error> {
        let signature = kernel.signature();
        let narrow = |reals: &[f64]| Vec::from_iter(reals.iter().map(|&x| T::from_f64(x)));
        let narrowed = self.inputs.iter().map(|one| (narrow(&one.reals), narrow(&one.direction)));
        let narrowed = Vec::from_iter(narrowed);

        let (mut call, mut directions) = (kernel.call().max_memory(MOST_BYTES), Vec::new());
        for (at, port) in signature.inputs.iter().enumerate() {
            let (Input { shape, ints, .. }, (reals, direction)) = (&self.inputs[at], &narrowed[at]);
            if port.int {
                call = call.int_input(&port.name, View::new(ints, shape)?);
            } else {
                call = call.input(&port.name, View::new(reals, shape)?);
                directions.push((port.name.as_str(), View::new(direction, shape)?));
            }
        }
        for (size, lengths) in signature.sizes.iter().zip(&self.lengths) {
            if let Some(lengths) = lengths {
                call = call.lengths(size, lengths);
            }
        }
        let one = T::from_f64(1.0);
        let cotangents = signature.outputs.iter().map(|port| (&*port.name, View::scalar(&one)));
        job.run(&call, &Vec::from_iter(cotangents), &directions)
    }
}

impl Input {
    fn random(shape: Vec<usize>, rng: &mut Rng) -> Option<Input> {
        let count = shape.iter().try_fold(1usize, |count, &extent| count.checked_mul(extent));
        let count = count.filter(|&count| count <= MOST_ENTRIES)?;
        let (scale, least) = (rng.choice([1.0, 1.0, 4.0, 30.0])?, rng.choice([0.0, -1.0, -1.0])?);
        let outlier = rng.choice(OUTLIERS).filter(|_| rng.u8(..3) == 0);
        let real = |_| match outlier {
            Some(outlier) if rng.usize(..count.min(12)) == 0 => outlier,
            _ => f64::from(scale * (least + (1.0 - least) * rng.f32())),
        };
        let reals = (0..count).map(real).collect();
        let direction = (0..count).map(|_| f64::from(rng.f32() - 0.5)).collect();
        let greatest = rng.i64(0..4);
        let ints = (0..count).map(|_| rng.i64(0..=greatest)).collect();
        Some(Input { shape, ints, reals, direction })
    }
}
