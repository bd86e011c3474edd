//! A ragged batch of random inputs for a generated program, and what a kernel makes of it.

use fastrand::Rng;
use ltlc::{Arrays, Call, Error, Kernel, Real, Smoothing, View};

use super::generator::tree::{Bound, Dp, Holds, Input};
use super::reference::{Item, Outcome, evaluate};
use super::{Numbers, SMOOTHINGS};

/// Arrays are padded, in C order, and in the order of the program's inputs. Padding is NaN, or a
/// huge integer, and every real is exact in `f32`.
#[derive(Clone, Debug)]
pub struct Batch {
    pub sizes: [Size; 3],
    pub inputs: Vec<Vec<f64>>,
    pub directions: Vec<Vec<f64>>,
    pub cotangents: Vec<f64>,
    pub temperature: f64,
    pub is_lean: bool,
}

#[derive(Clone, Debug)]
pub struct Size {
    pub name: &'static str,
    pub padded: usize,
    pub lengths: Option<Vec<usize>>,
}

fn random_real(rng: &mut Rng) -> f64 {
    f64::from(rng.f32() * 2.0 - 1.0)
}

/// Whether differences and `f32` can be trusted here. NaN has tests of its own.
fn is_tame(outcome: &Outcome) -> bool {
    !outcome.value.is_nan() && outcome.margin > 1e-3 && outcome.largest < 25.0
}

impl Batch {
    /// Any batch of 1 to 9 items.
    pub fn any(dp: &Dp, rng: &mut Rng) -> Batch {
        let count = rng.usize(1..=9);
        let mut size = |name, ragged: bool| {
            let padded =
                if name == "K" { rng.usize(1..=5) } else { rng.usize(1..=6).max(rng.usize(1..=4)) };
            let ragged = ragged && rng.u8(..5) > 0;
            let length = |_| rng.usize(..=padded).max(rng.usize(..=padded));
            Size { name, padded, lengths: ragged.then(|| (0..count).map(length).collect()) }
        };
        let sizes = [size("N", true), size("M", true), size("K", false)];
        let cotangents = (0..count).map(|_| random_real(rng)).collect();
        let temperature = rng.choice([1.0, 1.0, 0.5, 0.3, 2.0]).unwrap();
        let mut batch = Batch {
            sizes,
            inputs: Vec::new(),
            directions: Vec::new(),
            cotangents,
            temperature,
            is_lean: false,
        };
        batch.inputs = dp
            .inputs
            .iter()
            .map(|input| vec![f64::NAN; batch.shape(input).iter().product()])
            .collect();
        batch.directions = batch.inputs.clone();
        (0..count).for_each(|item| batch.draw(dp, item, rng));
        batch
    }

    /// A batch on which the program is smooth, moderate and mostly finite, if one turns up.
    pub fn tame(dp: &Dp, rng: &mut Rng) -> Option<Batch> {
        let mut batch = Batch::any(dp, rng);
        let mut finite = 0;
        for item in 0..batch.count() {
            let value = (0..4).find_map(|_| {
                batch.draw(dp, item, rng);
                let mut outcomes =
                    SMOOTHINGS.iter().map(|&smoothing| batch.outcome(dp, item, smoothing));
                outcomes.try_fold(0.0, |_, outcome| is_tame(&outcome).then_some(outcome.value))
            })?;
            finite += usize::from(value.is_finite());
        }
        (2 * finite >= batch.count()).then_some(batch)
    }

    pub fn count(&self) -> usize {
        self.cotangents.len()
    }

    /// Draws one item afresh, and the shared inputs with the first.
    fn draw(&mut self, dp: &Dp, item: usize, rng: &mut Rng) {
        for (at, input) in
            dp.inputs.iter().enumerate().filter(|(_, input)| !input.shared || item == 0)
        {
            for cell in self.cells(input, item) {
                self.directions[at][cell] = random_real(rng);
                self.inputs[at][cell] = match input.holds {
                    Holds::Reals => random_real(rng),
                    Holds::Ints => rng.i8(-1..6).into(),
                    Holds::Classes => rng.usize(..self.sizes[2].padded) as f64,
                    Holds::Count => rng.u8(..4).into(),
                };
            }
        }
    }

    /// The length of an axis for one item, or with its padding.
    fn length(&self, axis: Bound, item: Option<usize>) -> usize {
        let sizes =
            self.sizes.iter().filter(|size| axis.name.split(" + ").any(|it| it == size.name));
        let of_item = |size: &Size| Some(size.lengths.as_ref()?[item?]);
        sizes.map(|size| of_item(size).unwrap_or(size.padded)).sum::<usize>() + axis.offset as usize
    }

    /// With the batch axis, unless the input is shared.
    pub fn shape(&self, input: &Input) -> Vec<usize> {
        let batch = (!input.shared).then_some(self.count());
        batch.into_iter().chain(input.shape.iter().map(|&axis| self.length(axis, None))).collect()
    }

    /// Where an item's cells lie in the padded array.
    pub fn cells(&self, input: &Input, item: usize) -> Vec<usize> {
        input.shape.iter().fold(vec![if input.shared { 0 } else { item }], |rows, &axis| {
            let (padded, length) = (self.length(axis, None), self.length(axis, Some(item)));
            rows.iter().flat_map(|row| row * padded..row * padded + length).collect()
        })
    }

    /// What the language says of one item.
    pub fn outcome(&self, dp: &Dp, item: usize, smoothing: Smoothing) -> Outcome {
        let length =
            |size: &Size| (size.name, self.length(Bound::of(size.name), Some(item)) as f64);
        let mut one = Item { scalars: self.sizes.iter().map(length).collect(), arrays: Vec::new() };
        for (input, data) in dp.inputs.iter().zip(&self.inputs) {
            let cells: Vec<_> = self.cells(input, item).iter().map(|&cell| data[cell]).collect();
            match input.shape.len() {
                0 => one.scalars.push((input.name, cells[0])),
                _ => one.arrays.push((input.name, cells)),
            }
        }
        evaluate(dp, &one, smoothing, self.temperature)
    }

    pub fn values(&self, dp: &Dp, smoothing: Smoothing) -> Vec<f64> {
        (0..self.count()).map(|item| self.outcome(dp, item, smoothing).value).collect()
    }

    /// The batch whose reals are `step` further along its directions.
    pub fn moved(&self, dp: &Dp, step: f64) -> Batch {
        let mut moved = self.clone();
        for (at, _) in dp.inputs.iter().enumerate().filter(|(_, input)| input.holds == Holds::Reals)
        {
            moved.inputs[at].iter_mut().zip(&self.directions[at]).for_each(|(x, d)| *x += step * d);
        }
        moved
    }

    /// Runs one kind of call.
    pub fn run<T: Real>(&self, dp: &Dp, kernel: &Kernel<T>, job: Job) -> Result<Numbers, Error> {
        let narrow = |data: &Vec<f64>| data.iter().map(|&x| T::from_f64(x)).collect::<Vec<_>>();
        let reals: Vec<_> = self.inputs.iter().map(narrow).collect();
        let ints: Vec<_> = self.inputs.iter().map(|data| integers(data)).collect();
        let steps: Vec<_> = self.directions.iter().map(narrow).collect();
        let weights = narrow(&self.cotangents);
        let cotangents = [("value", View::from(&weights[..]))];

        let mut call = kernel.call().temperature(self.temperature).lean(self.is_lean);
        let mut directions = Vec::new();
        for (at, input) in dp.inputs.iter().enumerate() {
            let shape = self.shape(input);
            if input.holds == Holds::Reals {
                call = call.input(input.name, View::new(&reals[at], &shape)?);
                directions.push((input.name, View::new(&steps[at], &shape)?));
            } else {
                call = call.int_input(input.name, View::new(&ints[at], &shape)?);
            }
        }
        for size in &self.sizes {
            if let Some(lengths) = &size.lengths {
                call = call.lengths(size.name, lengths);
            }
        }

        job.run(&call, &cotangents, &directions)
    }
}

/// Each runs code of its own.
#[derive(Clone, Copy, Debug)]
pub enum Job {
    Value,
    Gradient,
    SecondOrder,
}

impl Job {
    /// Each array of the result is named as `ltlc run --out` names it.
    pub fn run<T: Real>(
        self,
        call: &Call<T>,
        cotangents: &[(&str, View<T>)],
        directions: &[(&str, View<T>)],
    ) -> Result<Numbers, Error> {
        let mut numbers = Numbers::new();
        let mut keep = |prefix: &str, arrays: &Arrays<T>| {
            for (name, array) in arrays.iter() {
                numbers
                    .insert(format!("{prefix}{name}"), array.iter().map(|x| x.to_f64()).collect());
            }
        };
        match self {
            Job::Value => keep("", &call.value()?),
            Job::Gradient => {
                let pass = call.forward()?;
                keep("", pass.outputs());
                keep("grad_", &pass.backward(cotangents)?);
            }
            Job::SecondOrder => {
                let all = call.second_order(cotangents, directions)?;
                keep("", &all.outputs);
                keep("grad_", &all.gradients);
                keep("tangent_", &all.tangents);
                keep("hvp_", &all.hvps);
            }
        }
        Ok(numbers)
    }
}

pub const JOBS: [Job; 3] = [Job::Value, Job::Gradient, Job::SecondOrder];

pub fn integers(data: &[f64]) -> Vec<i64> {
    let padding = [i64::MAX, 1 << 40, i64::MIN].into_iter().cycle();
    data.iter()
        .zip(padding)
        .map(|(&x, padding)| if x.is_nan() { padding } else { x as i64 })
        .collect()
}
