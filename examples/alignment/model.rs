//! The learned costs of an alignment, and its two losses.

use candle_core::{DType, Tensor, Var};
use candle_nn::{Linear, Module, ops::log_softmax};
use fastrand::Rng;

use crate::common::{self, Result};
use crate::data::{Piece, SEMITONES};

/// The change of the spectrum across a frame is taken from this many frames on either side.
const REACH: usize = 2;

/// A piece as the model sees it.
pub struct Example {
    /// `[frames, 48]`, standardised.
    spectrum: Tensor,
    /// `[frames, 96]`: how much each semitone rises, and falls, across the frame.
    flux: Tensor,
    /// `[events, 12]`: each event's share of each pitch class.
    classes: Tensor,
    /// `[events]`: their entropy.
    entropy: Tensor,
    events: Tensor,
    /// `[frames, events]`: 1 where the frame's true event is at most this one.
    pub reached: Tensor,
}

/// Standardises every piece by the statistics of all but the one that is left out.
pub fn examples(pieces: &[Piece], left_out: usize) -> Result<Vec<Example>> {
    let mut spectra: Vec<_> = pieces.iter().map(|piece| &piece.spectrum).collect();
    spectra.remove(left_out);
    let spectra = Tensor::cat(&spectra, 0)?;
    let (mean, deviation) = (spectra.mean_keepdim(0)?, (spectra.var_keepdim(0)? + 1e-8)?.sqrt()?);
    let example = |piece: &Piece| {
        let spectrum = piece.spectrum.broadcast_sub(&mean)?.broadcast_div(&deviation)?;
        let (frames, padded) = (spectrum.dim(0)?, spectrum.pad_with_same(0, REACH, REACH)?);
        let change = (padded.narrow(0, 2 * REACH, frames)? - padded.narrow(0, 0, frames)?)?;
        let flux = Tensor::cat(&[change.relu()?, change.neg()?.relu()?], 1)?;
        let classes = piece.score.broadcast_div(&piece.score.sum_keepdim(1)?)?;
        let entropy = (&classes * (&classes + 1e-9)?.log()?)?.sum(1)?.neg()?;
        let numbers = Tensor::arange(0, classes.dim(0)? as u32, classes.device())?;
        let reached = piece.events.unsqueeze(1)?.broadcast_le(&numbers)?.to_dtype(DType::F32)?;
        Ok(Example { spectrum, flux, classes, entropy, events: piece.events.clone(), reached })
    };
    pieces.iter().map(example).collect()
}

/// The inputs of `align.ltl`.
pub struct Costs {
    /// `[frames, events]`.
    pub cost: Tensor,
    /// `[frames]`.
    pub advance: Tensor,
}

pub struct Model {
    pitch: Linear,
    /// The cost of advancing, from the flux. It starts at zero.
    onset: Linear,
    pub pitch_parameters: Vec<Var>,
    pub onset_parameters: Vec<Var>,
}

impl Model {
    pub fn new(rng: &mut Rng) -> Result<Model> {
        let (mut pitch_parameters, mut onset_parameters) = (Vec::new(), Vec::new());
        let pitch = common::linear(SEMITONES, 12, rng, &mut pitch_parameters)?;
        let onset = common::linear(2 * SEMITONES, 1, rng, &mut onset_parameters)?;
        for parameter in &onset_parameters {
            parameter.set(&parameter.zeros_like()?)?;
        }
        Ok(Model { pitch, onset, pitch_parameters, onset_parameters })
    }

    /// A cost is the KL divergence from an event's pitch classes to a frame's.
    pub fn costs(&self, example: &Example) -> Result<Costs> {
        let cross_entropy = self.log_classes(example)?.neg()?.matmul(&example.classes.t()?)?;
        let advance = self.onset.forward(&example.flux)?.squeeze(1)?;
        Ok(Costs { cost: cross_entropy.broadcast_sub(&example.entropy)?, advance })
    }

    /// The cross-entropy of each frame with its true event, which knows nothing of paths.
    pub fn frame_loss(&self, example: &Example) -> Result<Tensor> {
        let wanted = example.classes.index_select(&example.events, 0)?;
        Ok((self.log_classes(example)? * wanted)?.sum(1)?.mean_all()?.neg()?)
    }

    fn log_classes(&self, example: &Example) -> Result<Tensor> {
        Ok(log_softmax(&self.pitch.forward(&example.spectrum)?, 1)?)
    }
}

/// The squared cumulative difference between a path and the truth, for each frame.
pub fn path_loss(path: &Tensor, example: &Example) -> Result<Tensor> {
    let difference = (path.cumsum(1)? - &example.reached)?;
    Ok((difference.sqr()?.sum_all()? / path.dim(0)? as f64)?)
}
