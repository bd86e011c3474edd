//! One stage of MS-TCN: residual dilated convolutions over time.

use candle_core::{Device, Tensor, Var};
use candle_nn::{Linear, Module};
use fastrand::Rng;

use crate::common::{Result, linear};

const LAYERS: usize = 6;
const WIDTH: usize = 32;

pub struct Network {
    first: Linear,
    /// A dilated convolution of three taps, and a pointwise one.
    layers: Vec<(Linear, Linear)>,
    last: Linear,
    pub parameters: Vec<Var>,
}

impl Network {
    pub fn new(features: usize, classes: usize, rng: &mut Rng) -> Result<Network> {
        let mut parameters = Vec::new();
        let mut linear = |from, to| linear(from, to, rng, &mut parameters);
        let first = linear(features, WIDTH)?;
        let layers = (0..LAYERS).map(|_| Ok((linear(3 * WIDTH, WIDTH)?, linear(WIDTH, WIDTH)?)));
        let layers = layers.collect::<Result<_>>()?;
        Ok(Network { first, layers, last: linear(WIDTH, classes)?, parameters })
    }

    /// `[frames, features]` to `[frames, classes]`, for videos of these lengths joined end to end.
    pub fn forward(&self, features: &Tensor, lengths: &[usize]) -> Result<Tensor> {
        let mut hidden = self.first.forward(features)?;
        for (depth, (dilated, pointwise)) in self.layers.iter().enumerate() {
            let change =
                pointwise.forward(&convolve(dilated, &hidden, lengths, 1 << depth)?.relu()?)?;
            hidden = (hidden + change)?;
        }
        Ok(self.last.forward(&hidden)?)
    }
}

/// A dilated convolution as a gather and one matrix product, so that videos need no padding.
pub fn convolve(
    taps: &Linear,
    rows: &Tensor,
    lengths: &[usize],
    dilation: isize,
) -> Result<Tensor> {
    let around = |t: isize| [t - dilation, t, t + dilation];
    let gathered = gather(rows, lengths, |length| (0..length).flat_map(around))?;
    Ok(taps.forward(&gathered.reshape((rows.dim(0)?, ()))?)?)
}

/// The rows that `frames` picks from each video, given its length. A frame beyond either end of a
/// video is that end.
pub fn gather<I: Iterator<Item = isize>>(
    rows: &Tensor,
    lengths: &[usize],
    frames: impl Fn(isize) -> I,
) -> Result<Tensor> {
    let (mut indices, mut start) = (Vec::new(), 0);
    for length in lengths.iter().map(|&length| length as isize) {
        indices.extend(frames(length).map(|t| (start + t.clamp(0, length - 1)) as u32));
        start += length;
    }
    Ok(rows.index_select(&Tensor::new(indices, &Device::Cpu)?, 0)?)
}
