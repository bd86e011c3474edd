//! Training with task loss + λ · rule loss, and prediction.

use std::f64::consts::PI;
use std::time::Instant;

use candle_core::{DType, Tensor, Var};
use candle_nn::{Optimizer, loss, ops::log_softmax};
use fastrand::Rng;
use ltlc::{Decoder, Decoding, View, candle::Layer};

use crate::common::{self, Result};
use crate::data::{POOL, Video};
use crate::network::{Network, gather};

const RATE: f64 = 3e-3;
const BATCH: usize = 2;
const SMOOTHING: f64 = 0.15;
const TEST_TIME_RATE: f64 = 0.03;

pub struct Trainer {
    pub rules: Layer<f32>,
    pub classes: usize,
    /// The DTL paper's form: a sigmoid for each class, and `loss` in place of `mean_loss`.
    pub sigmoid: bool,
    pub epochs: usize,
    /// Only one training video in this many has its labels.
    pub labelled_every: usize,
}

impl Trainer {
    pub fn train(&self, videos: &[&Video], lambda: f64, seed: u64) -> Result<Network> {
        let mut rng = Rng::with_seed(seed);
        let network = Network::new(videos[0].features.dim(1)?, self.classes, &mut rng)?;
        let mut adam = common::adam(network.parameters.clone(), RATE)?;
        let labelled = Vec::from_iter(videos.iter().copied().step_by(self.labelled_every));
        let mut videos = videos.to_vec();
        for epoch in 0..self.epochs {
            common::progress(format_args!("λ = {lambda}, epoch {} of {}", epoch + 1, self.epochs));
            let decay = (1.0 + (PI * epoch as f64 / self.epochs as f64).cos()) / 2.0;
            adam.set_learning_rate(RATE * decay);
            rng.shuffle(&mut videos);
            for batch in videos.chunks(BATCH) {
                if self.labelled_every == 1 {
                    adam.backward_step(&self.loss(&network, batch, lambda)?)?;
                    continue;
                }
                // A step has one video for its labels, and one for the rules alone.
                let mut loss =
                    self.loss(&network, &[labelled[rng.usize(..labelled.len())]], 0.0)?;
                if lambda > 0.0 {
                    let (logits, lengths) = logits(&network, &batch[..1])?;
                    loss = (loss
                        + (self.rule_loss(&padded(&logits, &lengths)?, &lengths)? * lambda)?)?;
                }
                adam.backward_step(&loss)?;
            }
        }
        Ok(network)
    }

    /// The median over one more epoch of the rule layer's time, forward and backward, as a share of
    /// the whole step's.
    pub fn rule_share(&self, network: Network, videos: &[&Video]) -> Result<f64> {
        let mut adam = common::adam(network.parameters.clone(), 0.0)?;
        let mut shares = Vec::new();
        for batch in videos.chunks(BATCH) {
            let (logits, lengths) = free_logits(&network, batch)?;
            let start = Instant::now();
            adam.backward_step(&self.loss(&network, batch, 1.0)?)?;
            let (step, start) = (start.elapsed(), Instant::now());
            self.rule_loss(&logits, &lengths)?.backward()?;
            shares.push(start.elapsed().div_duration_f64(step));
        }
        shares.sort_by(f64::total_cmp);
        Ok(shares[shares.len() / 2])
    }

    /// Each frame's class, after `steps` of Adam on the logits against the rules alone.
    pub fn predict(
        &self,
        network: &Network,
        videos: &[&Video],
        steps: usize,
    ) -> Result<Vec<Vec<usize>>> {
        let (logits, lengths) = free_logits(network, videos)?;
        let mut adam = common::adam(vec![logits.clone()], TEST_TIME_RATE)?;
        for _ in 0..steps {
            adam.backward_step(&self.rule_loss(&logits, &lengths)?)?;
        }
        Ok(logits.argmax(1)?.to_vec2()?.into_iter().zip(videos).map(unpool).collect())
    }

    /// Each frame's class in the best labelling that obeys the decoder's rules.
    pub fn decode(
        &self,
        network: &Network,
        videos: &[&Video],
        decoder: &Decoder,
        how: &Decoding,
    ) -> Result<Vec<Vec<usize>>> {
        let (logits, lengths) = free_logits(network, videos)?;
        let entries = logits.flatten_all()?.to_vec1::<f32>()?;
        let items =
            decoder.decode_batch(View::new(&entries, logits.dims())?, Some(&lengths), how)?;
        let labels = |(item, video): (ltlc::Decoded, _)| {
            let labels = item.labels.ok_or(format!("a video is {}", item.status))?;
            let pooled =
                labels.segments().flat_map(|(class, frames)| frames.map(move |_| class as u32));
            Ok(unpool((pooled.collect(), video)))
        };
        items.into_iter().zip(videos).map(labels).collect()
    }

    fn loss(&self, network: &Network, batch: &[&Video], lambda: f64) -> Result<Tensor> {
        let (logits, lengths) = logits(network, batch)?;
        let task_loss = self.task_loss(&logits, batch, &lengths)?;
        if lambda == 0.0 {
            return Ok(task_loss);
        }
        let rule_loss = self.rule_loss(&padded(&logits, &lengths)?, &lengths)?;
        Ok((task_loss + (rule_loss * lambda)?)?)
    }

    fn rule_loss(&self, logits: &Tensor, lengths: &[usize]) -> Result<Tensor> {
        let rules = self.rules.input("logits", logits).lengths("L", lengths);
        Ok(rules.output(if self.sigmoid { "loss" } else { "mean_loss" })?.mean_all()?)
    }

    /// Cross-entropy, and MS-TCN's penalty on the change of log-probabilities between frames.
    fn task_loss(&self, logits: &Tensor, batch: &[&Video], lengths: &[usize]) -> Result<Tensor> {
        let targets =
            Tensor::cat(&batch.iter().map(|video| &video.targets).collect::<Vec<_>>(), 0)?;
        let log_classes = log_softmax(logits, 1)?;
        let fit = if self.sigmoid {
            let classes = Tensor::arange(0, self.classes as u32, logits.device())?;
            let hot = targets.unsqueeze(1)?.broadcast_eq(&classes)?.to_dtype(DType::F32)?;
            let softplus = (logits.relu()? + (logits.abs()?.neg()?.exp()? + 1.0)?.log()?)?;
            (softplus - (logits * hot)?)?.sum(1)?.mean_all()?
        } else {
            loss::nll(&log_classes, &targets)?
        };
        let before = gather(&log_classes.detach(), lengths, |length| -1..length - 1)?;
        let jumps = (log_classes - before)?.sqr()?.minimum(16.0)?.mean_all()?;
        Ok((fit + (jumps * SMOOTHING)?)?)
    }
}

fn unpool((pooled, video): (Vec<u32>, &&Video)) -> Vec<usize> {
    (0..video.labels.len()).map(|frame| pooled[frame / POOL] as usize).collect()
}

/// `[frames, classes]` for the videos end to end, and their lengths.
fn logits(network: &Network, videos: &[&Video]) -> Result<(Tensor, Vec<usize>)> {
    let features: Vec<_> = videos.iter().map(|video| &video.features).collect();
    let lengths: Vec<_> = videos.iter().map(|video| video.targets.elem_count()).collect();
    Ok((network.forward(&Tensor::cat(&features, 0)?, &lengths)?, lengths))
}

/// The padded logits as a variable of their own, and their lengths.
fn free_logits(network: &Network, videos: &[&Video]) -> Result<(Var, Vec<usize>)> {
    let (logits, lengths) = logits(network, videos)?;
    Ok((Var::from_tensor(&padded(&logits, &lengths)?.contiguous()?)?, lengths))
}

/// The logits as rules take them: `[videos, classes, frames]`.
fn padded(logits: &Tensor, lengths: &[usize]) -> Result<Tensor> {
    let longest = lengths.iter().copied().max().unwrap_or(0);
    let rows = gather(logits, lengths, |_| 0..longest as isize)?;
    Ok(rows.reshape((lengths.len(), longest, ()))?.transpose(1, 2)?)
}
