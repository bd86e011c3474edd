//! Action segmentation with rules that are mined from the training labels.
//!
//! Each split and seed trains one network without the rules and one with them, from the same
//! weights and on the same batches. The rules are also applied to the first one's test logits: by
//! gradient steps, and by decoding.

#[path = "../common/mod.rs"]
mod common;
mod data;
#[path = "../common/metrics.rs"]
mod metrics;
mod network;
mod training;

use std::path::{Path, PathBuf};

use clap::{Parser, value_parser};
use common::{Plot, Result, mean};
use data::{Dataset, Video};
use ltlc::{Decoding, Labels, Mining, Options, Program, Scores, Semantics, candle::Layer};
use ltlc_runtime::Choice;
use training::Trainer;

const METHODS: [&str; 5] = ["baseline", "rules", "test_time", "penalty", "decoded"];
const MEASURES: [&str; 6] = ["accuracy", "edit", "f1_10", "f1_25", "f1_50", "violations"];

/// Trains an action segmenter with and without rules, and compares them on the test videos.
#[derive(Parser)]
struct Args {
    /// The features of 50 Salads [default: generated videos]
    #[arg(long)]
    data: Option<PathBuf>,
    /// Use only this many splits [default: all]
    #[arg(long, value_parser = value_parser!(u16).range(1..))]
    splits: Option<u16>,
    /// The first split to use, from 1
    #[arg(long, default_value_t = 1, value_parser = value_parser!(u16).range(1..))]
    first_split: u16,
    /// The first seed
    #[arg(long, default_value_t = 0)]
    seed: u32,
    /// Runs of each split
    #[arg(long, default_value_t = 2, value_parser = value_parser!(u16).range(1..))]
    seeds: u16,
    /// Passes over the training videos
    #[arg(long, default_value_t = 30)]
    epochs: usize,
    /// The weight of the rule loss, or 0.1 with --sigmoid
    #[arg(long, default_value_t = 2.0, default_value_if("sigmoid", "true", "0.1"))]
    #[arg(value_parser = common::positive)]
    lambda: f64,
    /// The sharpness of the rules
    #[arg(long, default_value_t = 1.0)]
    gamma: f64,
    /// What a rule's score is: smooth, probability or joint
    #[arg(long, default_value = "smooth", value_parser = Semantics::from_word)]
    semantics: Semantics,
    /// Train on the labels of one video in this many, and on the rules alone for the others
    #[arg(long, default_value_t = 1, value_parser = value_parser!(u16).range(1..))]
    labelled_every: u16,
    /// What a change of label costs in decoding
    #[arg(long, default_value_t = 5.0, value_parser = common::positive)]
    switch_penalty: f64,
    /// The DTL paper's form: a sigmoid for each class, and `loss` in place of `mean_loss`
    #[arg(long)]
    sigmoid: bool,
    /// Steps of Adam on the baseline's test logits, against the rules alone
    #[arg(long, default_value_t = 60)]
    test_steps: usize,
    /// Where to draw the first run's test videos
    #[arg(long, default_value = "segmentation.svg")]
    plot: PathBuf,
    /// Print one JSON object instead of the table
    #[arg(long)]
    json: bool,
}

fn main() {
    common::finish(run(&Args::parse()));
}

fn run(args: &Args) -> Result<()> {
    let Dataset { classes, videos, splits } = match &args.data {
        Some(folder) => data::load(folder)?,
        None => {
            common::note(format_args!("no --data: using generated videos"));
            data::generate()?
        }
    };
    let mut runs = Vec::new();
    let mut rule_shares = Vec::new();
    let chosen = (1..).zip(&splits).skip(usize::from(args.first_split) - 1);
    for (number, split) in chosen.take(args.splits.unwrap_or(u16::MAX).into()) {
        let test = Vec::from_iter(split.iter().map(|&video| &videos[video]));
        let others = (0..videos.len()).filter(|video| !split.contains(video));
        let train = Vec::from_iter(others.map(|video| &videos[video]));
        if train.is_empty() || test.is_empty() {
            return Err(format!("split {number} needs both training and test videos").into());
        }

        let labels = Vec::from_iter(train.iter().map(|video| labels(&video.labels)));
        let mined = Mining::default().mine(&classes, &labels)?;
        common::note(format_args!("split {number}: {} rules", mined.rules().len()));
        let scores = if args.sigmoid { Scores::Logits } else { Scores::Softmax };
        let options = Options::default().gamma(args.gamma).semantics(args.semantics);
        let rules = options.clone().scores(scores).parse(&mined.to_string())?;
        // Either way, a frame's label is its likeliest class.
        let options = options.scores(Scores::Softmax).atoms(&classes);
        let decoders =
            [options.parse("true")?.decoder()?, options.parse(&mined.to_string())?.decoder()?];
        let how = Decoding::default().switch_penalty(args.switch_penalty);
        let trainer = Trainer {
            // Two videos are too few to share out.
            rules: Layer::new(&rules.jit("rules")?).threads(1),
            classes: classes.len(),
            sigmoid: args.sigmoid,
            epochs: args.epochs,
            labelled_every: args.labelled_every.into(),
        };

        for seed in (u64::from(args.seed)..).take(args.seeds.into()) {
            let baseline = trainer.train(&train, 0.0, seed)?;
            let ruled = trainer.train(&train, args.lambda, seed)?;
            let guesses = [
                trainer.predict(&baseline, &test, 0)?,
                trainer.predict(&ruled, &test, 0)?,
                trainer.predict(&baseline, &test, args.test_steps)?,
                trainer.decode(&baseline, &test, &decoders[0], &how)?,
                trainer.decode(&baseline, &test, &decoders[1], &how)?,
            ];
            if runs.is_empty() {
                draw(&test, &guesses, classes.len(), &args.plot)?;
            }
            let measures = guesses.iter().map(|guesses| measure(&rules, &test, guesses));
            let measures = measures.collect::<Result<Vec<_>>>()?;
            for (method, [accuracy, .., violations]) in METHODS.iter().zip(&measures) {
                let figures = format!("accuracy {accuracy:.1}, violations {violations:.1}");
                common::note(format_args!("  seed {seed}, {method}: {figures}"));
            }
            runs.push(measures);
            rule_shares.push(trainer.rule_share(ruled, &train)?);
        }
    }
    if runs.is_empty() {
        return Err(format!("there is no split {}", args.first_split).into());
    }
    report(&runs, mean(rule_shares), args.json);
    Ok(())
}

fn labels(frames: &[usize]) -> Labels {
    frames.iter().copied().collect()
}

fn measure(rules: &Program, videos: &[&Video], guesses: &[Vec<usize>]) -> Result<[f64; 6]> {
    let pairs = videos.iter().zip(guesses).map(|(video, guess)| (&video.labels[..], &guess[..]));
    let pairs = Vec::from_iter(pairs);
    let broken = guesses.iter().map(|guess| Ok(rules.verify_labels(&labels(guess))?.len() as f64));
    let violations = mean(broken.collect::<Result<Vec<_>>>()?);
    let [f1_10, f1_25, f1_50] = [0.1, 0.25, 0.5].map(|overlap| metrics::f1(&pairs, overlap));
    Ok([metrics::accuracy(&pairs), metrics::edit(&pairs), f1_10, f1_25, f1_50, violations])
}

fn report(runs: &[Vec<[f64; 6]>], rule_share: f64, json: bool) {
    let share = 100.0 * rule_share;
    if json {
        let mut report = common::means(&METHODS, MEASURES, runs);
        report["rule_step_percent"] = share.into();
        println!("{report}");
    } else {
        common::print_table(&METHODS, MEASURES, runs);
        println!("the rule layer takes {share:.1}% of a training step");
    }
}

fn draw(videos: &[&Video], guesses: &[Vec<Vec<usize>>], classes: usize, file: &Path) -> Result<()> {
    let mut plot = Plot::new(900.0, 118.0 * videos.len() as f64 + 10.0);
    for (number, video) in videos.iter().enumerate() {
        let guesses = METHODS.into_iter().zip(guesses.iter().map(|guesses| &guesses[number]));
        for (row, (name, labels)) in
            [("truth", &video.labels)].into_iter().chain(guesses).enumerate()
        {
            let y = (10 + 118 * number + 17 * row) as f64;
            plot.text((5.0, y + 12.0), name, "black");
            let scale = 810.0 / labels.len() as f64;
            for (label, frames) in metrics::segments(labels) {
                let colour =
                    format!("hsl({}, 65%, {}%)", 360 * label / classes, 45 + label % 2 * 25);
                let (x, width) = (80.0 + scale * frames.start as f64, scale * frames.len() as f64);
                plot.rectangle((x, y), (width, 15.0), &colour);
            }
        }
    }
    plot.save(file)
}
