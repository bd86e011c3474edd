//! Audio-to-score alignment, trained end to end through the best-path layer of `align.ltl`.
//!
//! Each piece is left out in turn. A frame classifier is trained first; then its path; then its
//! path with a learned cost of advancing, for which there are no frame labels at all.

#[path = "../common/mod.rs"]
mod common;
mod data;
mod model;

use std::path::{Path, PathBuf};

use candle_core::{DType, Tensor, Var};
use candle_nn::Optimizer;
use clap::Parser;
use common::{Plot, Result, Spread, mean};
use data::{Piece, SECONDS_A_FRAME};
use fastrand::Rng;
use ltlc::{Options, Smoothing, candle::Layer};
use model::{Costs, Example, Model};

const STAGES: [&str; 4] = ["untrained chroma", "frame classifier", "end to end", "with onset cost"];

/// Learns to align audio with its score, and reports the error of the onsets in seconds.
#[derive(Parser)]
struct Args {
    /// Bach10, with a folder for each piece [default: generated chorales]
    #[arg(long)]
    data: Option<PathBuf>,
    /// Leave out only the first few pieces [default: each in turn]
    #[arg(long, value_parser = clap::value_parser!(u16).range(1..))]
    folds: Option<u16>,
    /// Passes over the training pieces, in each stage
    #[arg(long, default_value_t = 20)]
    epochs: usize,
    /// Of the soft path
    #[arg(long, default_value_t = 1.0)]
    temperature: f64,
    #[arg(long, default_value_t = 0)]
    seed: u64,
    /// Where to draw the errors of the first piece
    #[arg(long, default_value = "alignment.svg")]
    plot: PathBuf,
    /// Print one JSON object instead of the table
    #[arg(long)]
    json: bool,
}

struct Decoders {
    hard: Layer<f32>,
    soft: Layer<f32>,
}

/// One stage of one fold.
struct Outcome {
    rmse: Rmse<f64>,
    soft_errors: Vec<f64>,
}

/// The error of the onsets, in seconds.
struct Rmse<T> {
    /// Of the hard path, on the training pieces.
    train: T,
    /// Of each path, on the piece that was left out.
    hard: T,
    soft: T,
}

fn main() {
    common::finish(run(&Args::parse()));
}

fn run(args: &Args) -> Result<()> {
    let mut rng = Rng::with_seed(args.seed);
    let pieces = match &args.data {
        Some(folder) => data::load(folder)?,
        None => {
            common::note(format_args!("no --data: using generated chorales"));
            (0..5).map(|_| data::generate(&mut rng)).collect::<Result<_>>()?
        }
    };
    let layer = |smoothing| -> Result<_> {
        let program = Options::default().smoothing(smoothing).parse(include_str!("align.ltl"))?;
        Ok(Layer::new(&program.jit("align")?).temperature(args.temperature))
    };
    let decoders = Decoders { hard: layer(Smoothing::Hard)?, soft: layer(Smoothing::Soft)? };
    let mut folds = Vec::new();
    for left_out in 0..args.folds.map_or(pieces.len(), |folds| pieces.len().min(folds.into())) {
        let stages = fold(args, &decoders, &pieces, left_out, &mut rng)?;
        let soft = stages.each_ref().map(|stage| stage.rmse.soft);
        common::note(format_args!("piece {}: soft RMSE by stage {soft:.3?}", left_out + 1));
        folds.push(stages);
    }

    draw(&folds[0], &args.plot)?;
    report(&folds, args.json);
    Ok(())
}

fn report(folds: &[[Outcome; 4]], json: bool) {
    let stages = std::array::from_fn(|stage| {
        let over_folds =
            |of: fn(&Rmse<f64>) -> f64| Spread::of(folds.iter().map(|fold| of(&fold[stage].rmse)));
        Rmse {
            train: over_folds(|rmse| rmse.train),
            hard: over_folds(|rmse| rmse.hard),
            soft: over_folds(|rmse| rmse.soft),
        }
    });
    if json {
        let [chroma, classifier, end_to_end, with_onsets] = stages;
        let report = serde_json::json!({
            "chroma_rmse": chroma.hard.mean,
            "classifier_rmse": classifier.hard.mean,
            "end_to_end_rmse": end_to_end.hard.mean,
            "soft_rmse": end_to_end.soft.mean,
            "train_rmse_before": classifier.train.mean,
            "train_rmse_after": end_to_end.train.mean,
            "onset_cost_rmse": with_onsets.hard.mean,
            "onset_cost_soft_rmse": with_onsets.soft.mean,
        });
        println!("{report}");
    } else {
        let columns = ["train, hard", "test, hard", "test, soft"].map(|name| format!("{name:>16}"));
        println!("{:18}{}", "onset RMSE (s)", columns.concat());
        for (name, Rmse { train, hard, soft }) in STAGES.iter().zip(stages) {
            println!("{name:18}{train:16.3}{hard:16.3}{soft:16.3}");
        }
    }
}

/// Trains on all pieces but one, stage by stage.
fn fold(
    args: &Args,
    decoders: &Decoders,
    pieces: &[Piece],
    left_out: usize,
    rng: &mut Rng,
) -> Result<[Outcome; 4]> {
    let examples = model::examples(pieces, left_out)?;
    let model = Model::new(rng)?;
    let mut order: Vec<_> = (0..pieces.len()).filter(|&piece| piece != left_out).collect();
    let mut train = |parameters: &[Var], rate: f64, loss: &dyn Fn(&Example) -> Result<Tensor>| {
        let mut adam = common::adam(parameters.to_vec(), rate)?;
        for epoch in 0..args.epochs {
            common::progress(format_args!("piece {}, epoch {}", left_out + 1, epoch + 1));
            adam.set_learning_rate(rate * (1.0 - epoch as f64 / args.epochs as f64));
            rng.shuffle(&mut order);
            for &piece in &order {
                adam.backward_step(&loss(&examples[piece])?)?;
            }
        }
        decoders.evaluate(&examples, left_out, |piece| model.costs(&examples[piece]))
    };
    let end_to_end = |example: &Example| {
        model::path_loss(&path(&decoders.soft, &model.costs(example)?)?, example)
    };
    let everything = [&model.pitch_parameters[..], &model.onset_parameters].concat();
    Ok([
        decoders.evaluate(&examples, left_out, |piece| chroma_costs(&pieces[piece]))?,
        train(&model.pitch_parameters, 3e-2, &|example| model.frame_loss(example))?,
        train(&model.pitch_parameters, 3e-3, &end_to_end)?,
        train(&everything, 1e-2, &end_to_end)?,
    ])
}

fn path(layer: &Layer<f32>, Costs { cost, advance }: &Costs) -> Result<Tensor> {
    Ok(layer.input("cost", cost).input("advance", advance).path("value", "cost")?)
}

/// The squared distance between rows of unit length, and free advances.
fn chroma_costs(piece: &Piece) -> Result<Costs> {
    let cost = piece.chroma.matmul(&piece.score.t()?)?.affine(-2.0, 2.0)?;
    let advance = Tensor::zeros(cost.dim(0)?, DType::F32, cost.device())?;
    Ok(Costs { cost, advance })
}

impl Decoders {
    fn evaluate(
        &self,
        examples: &[Example],
        left_out: usize,
        costs: impl Fn(usize) -> Result<Costs>,
    ) -> Result<Outcome> {
        // An event starts after all the frames of earlier events, so this is an expected onset.
        let errors = |layer, piece: usize| -> Result<Vec<f64>> {
            let late = (path(layer, &costs(piece)?)?.cumsum(1)? - &examples[piece].reached)?;
            let mut frames = late.sum(0)?.to_vec1::<f32>()?;
            frames.pop();
            Ok(frames.into_iter().map(|late| f64::from(late) * SECONDS_A_FRAME).collect())
        };
        let rms = |errors: &[f64]| mean(errors.iter().map(|error| error * error)).sqrt();
        let hard = (0..examples.len()).map(|piece| Ok(rms(&errors(&self.hard, piece)?)));
        let mut hard = hard.collect::<Result<Vec<_>>>()?;
        let (test, soft_errors) = (hard.remove(left_out), errors(&self.soft, left_out)?);
        let rmse = Rmse { train: mean(hard), hard: test, soft: rms(&soft_errors) };
        Ok(Outcome { rmse, soft_errors })
    }
}

fn draw(stages: &[Outcome; 4], file: &Path) -> Result<()> {
    let mut plot = Plot::new(760.0, 380.0);
    plot.text((60.0, 20.0), "onset error of each event, under the soft path", "black");
    let errors = stages.iter().flat_map(|stage| &stage.soft_errors);
    let largest = errors.fold(0.1, |largest, error| error.abs().max(largest));
    for (seconds, y) in [(largest, 40.0), (0.0, 190.0), (-largest, 340.0)] {
        plot.line([(60.0, y), (740.0, y)], "lightgrey");
        plot.text((5.0, y + 4.0), &format!("{seconds:+.2} s"), "black");
    }
    for (stage, colour) in ["grey", "darkorange", "royalblue", "seagreen"].iter().enumerate() {
        let errors = &stages[stage].soft_errors;
        let x = |event: usize| 60.0 + 680.0 * event as f64 / errors.len() as f64;
        plot.line(
            errors.iter().enumerate().map(|(n, e)| (x(n), 190.0 - 150.0 * e / largest)),
            colour,
        );
        plot.text((60.0 + 170.0 * stage as f64, 365.0), STAGES[stage], colour);
    }
    plot.save(file)
}
