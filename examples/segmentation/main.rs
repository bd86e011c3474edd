//! Action segmentation with rules that are mined from the training labels.
//!
//! Each split and seed trains one network without the rules and one with them, from the same
//! weights and on the same batches. The rules are also applied to the first one's test logits.

#[path = "../common/mod.rs"]
mod common;
mod data;
mod metrics;
mod network;
mod training;

use std::path::{Path, PathBuf};

use clap::{Parser, value_parser};
use common::{Plot, Result, Spread, mean};
use data::{Dataset, Video};
use ltlc::{Labels, Mining, Options, Program, Scores, candle::Layer};
use serde_json::{Map, json};
use training::Trainer;

const METHODS: [&str; 3] = ["baseline", "rules", "test_time"];
const MEASURES: [&str; 6] = ["accuracy", "edit", "f1_10", "f1_25", "f1_50", "violations"];

/// Trains an action segmenter with and without rules, and compares them on the test videos.
#[derive(Parser)]
struct Args {
    /// The features of 50 Salads [default: generated videos]
    #[arg(long)]
    data: Option<PathBuf>,
    /// Use only the first few splits [default: all]
    #[arg(long, value_parser = value_parser!(u16).range(1..))]
    splits: Option<u16>,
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

/// One split with one seed.
struct Run {
    /// By method, then by measure.
    measures: Vec<[f64; 6]>,
    /// The part of a training step that the rule layer takes.
    rule_share: f64,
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
    for (number, split) in (1..=args.splits.unwrap_or(u16::MAX)).zip(&splits) {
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
        let rules =
            Options::default().scores(scores).gamma(args.gamma).parse(&mined.to_string())?;
        let trainer = Trainer {
            // Two videos are too few to share out.
            rules: Layer::new(&rules.jit("rules")?).threads(1),
            classes: classes.len(),
            sigmoid: args.sigmoid,
            epochs: args.epochs,
        };

        for seed in (u64::from(args.seed)..).take(args.seeds.into()) {
            let baseline = trainer.train(&train, 0.0, seed)?;
            let ruled = trainer.train(&train, args.lambda, seed)?;
            let guesses = [
                trainer.predict(&baseline, &test, 0)?,
                trainer.predict(&ruled, &test, 0)?,
                trainer.predict(&baseline, &test, args.test_steps)?,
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
            runs.push(Run { measures, rule_share: trainer.rule_share(ruled, &train)? });
        }
    }
    report(&runs, args.json);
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

fn report(runs: &[Run], json: bool) {
    let spreads = |method: usize| {
        let spread = move |column| Spread::of(runs.iter().map(|run| run.measures[method][column]));
        (0..MEASURES.len()).map(spread)
    };
    let share = 100.0 * mean(runs.iter().map(|run| run.rule_share));
    if json {
        let mut report = json!({ "runs": runs.len(), "rule_step_percent": share });
        for (method, name) in METHODS.iter().enumerate() {
            let means = MEASURES.iter().zip(spreads(method));
            let means = means.map(|(key, spread)| (key.to_string(), spread.mean.into()));
            report[name] = Map::from_iter(means).into();
        }
        println!("{report}");
    } else {
        println!("{:10}{}", "", MEASURES.map(|name| format!("{name:>13}")).concat());
        for (method, name) in METHODS.iter().enumerate() {
            let cells = String::from_iter(spreads(method).map(|spread| format!("{spread:13.1}")));
            println!("{name:10}{cells}");
        }
        println!("the rule layer takes {share:.1}% of a training step");
    }
}

fn draw(videos: &[&Video], guesses: &[Vec<Vec<usize>>], classes: usize, file: &Path) -> Result<()> {
    let mut plot = Plot::new(900.0, 84.0 * videos.len() as f64 + 10.0);
    for (number, video) in videos.iter().enumerate() {
        let guesses = METHODS.into_iter().zip(guesses.iter().map(|guesses| &guesses[number]));
        for (row, (name, labels)) in
            [("truth", &video.labels)].into_iter().chain(guesses).enumerate()
        {
            let y = (10 + 84 * number + 17 * row) as f64;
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
