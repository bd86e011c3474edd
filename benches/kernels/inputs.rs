//! Seeded inputs and rules that resemble real ones.

use std::fmt::Write;

use fastrand::Rng;
use ltlc::View;

pub struct Input<T> {
    pub name: &'static str,
    pub shape: Vec<usize>,
    cells: Vec<T>,
}

impl<T> Input<T> {
    pub fn new(name: &'static str, shape: &[usize], cell: impl FnMut(usize) -> T) -> Input<T> {
        Input {
            name,
            shape: shape.to_vec(),
            cells: (0..shape.iter().product()).map(cell).collect(),
        }
    }

    pub fn view(&self) -> View<'_, T> {
        View::new(&self.cells, &self.shape).unwrap()
    }
}

pub fn normal(rng: &mut Rng) -> f32 {
    (-2.0 * (1.0 - rng.f32()).ln()).sqrt() * (std::f32::consts::TAU * rng.f32()).cos()
}

/// Noisy logits that favour one class in each eighth of the frames.
pub fn logits(rng: &mut Rng, shape @ [batch, atoms, frames]: [usize; 3]) -> Input<f32> {
    let labels = Vec::from_iter((0..batch * 8).map(|_| rng.usize(..atoms)));
    Input::new("logits", &shape, |cell| {
        let (item, atom, frame) = (cell / frames / atoms, cell / frames % atoms, cell % frames);
        1.5 * normal(rng) + if labels[item * 8 + frame * 8 / frames] == atom { 6.0 } else { -6.0 }
    })
}

/// As many rules of each kind as mining finds in a data set, on random pairs of atoms.
pub fn mined(rng: &mut Rng, atoms: usize, counts: [usize; 4]) -> String {
    let names = Vec::from_iter((0..atoms).map(|atom| format!("a{atom}")));
    let mut source = format!("atoms {}\n", names.join(", "));
    let all = (0..atoms * atoms).map(|pair| (pair / atoms, pair % atoms));
    let mut pairs = Vec::from_iter(all.filter(|(a, b)| a != b));
    for (kind, count) in ["BD", "FC", "Ip", "Ex"].into_iter().zip(counts) {
        rng.shuffle(&mut pairs);
        pairs[..count]
            .iter()
            .for_each(|(a, b)| writeln!(source, "rule {kind}(a{a}, a{b})").unwrap());
    }
    source
}

pub fn scores(rng: &mut Rng, name: &'static str, shape: &[usize]) -> Input<f32> {
    Input::new(name, shape, |_| normal(rng))
}

pub fn costs(rng: &mut Rng, shape: [usize; 3]) -> Input<f32> {
    Input::new("cost", &shape, |_| normal(rng).powi(2))
}

/// The emissions and transitions of a tagger.
pub fn chain(rng: &mut Rng) -> [Input<f32>; 2] {
    [scores(rng, "emit", &[32, 128, 17]), scores(rng, "trans", &[17, 17])]
}
