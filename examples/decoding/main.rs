//! Decodes a trained network's outputs under rules that are mined from other videos.
//!
//! Each split in turn is scored under the rules of all the others. Its settings are chosen on the
//! next split, under the rules of the splits that are neither.

#[path = "../common/mod.rs"]
mod common;
mod data;
#[path = "../common/metrics.rs"]
mod metrics;
mod rules;

use std::collections::BTreeSet;
use std::path::PathBuf;
use std::time::Duration;

use clap::{Parser, value_parser};
use common::{Result, mean};
use data::Video;
use ltlc::{Decoding, Status};
use rules::{Kind, Rules};

const PENALTIES: [f64; 4] = [1.0, 2.0, 5.0, 10.0];
const COSTS: [f64; 3] = [1.0, 3.0, 10.0];
const METHODS: [&str; 5] = ["argmax", "penalty", "rules", "durations", "rule_cost"];
const MEASURES: [&str; 5] = ["violations", "accuracy", "edit", "f1_10", "proved"];

/// Decodes class probabilities with and without rules, and compares the labels.
#[derive(Parser)]
#[command(args_override_self = true)]
struct Args {
    /// A folder with mapping.txt, and a folder of outputs for each network
    #[arg(long)]
    data: PathBuf,
    /// The network's folder, with probs.npy, labels.npy and videos.tsv
    #[arg(long)]
    network: String,
    /// Score only the first few splits [default: all]
    #[arg(long, value_parser = value_parser!(u16).range(1..))]
    splits: Option<u16>,
    /// Use only the first few videos of each split [default: all]
    #[arg(long, value_parser = value_parser!(u16).range(1..))]
    videos: Option<u16>,
    /// The seconds that one video may take under a rule cost
    #[arg(long, default_value_t = 1.0, value_parser = common::positive)]
    time_limit: f64,
    /// Print one JSON object instead of the table
    #[arg(long)]
    json: bool,
}

#[derive(Clone, Copy)]
struct Setting {
    kind: Kind,
    penalty: f64,
    cost: f64,
}

/// Some videos, and the rules of others.
struct Fold<'a> {
    videos: Vec<&'a Video>,
    rules: Rules,
    time_limit: Duration,
}

fn main() {
    common::finish(run(&Args::parse()));
}

fn run(args: &Args) -> Result<()> {
    let classes = ltlc::read_atoms(args.data.join("mapping.txt"))?;
    let videos = data::load(&args.data.join(&args.network))?;
    let splits = Vec::from_iter(BTreeSet::from_iter(videos.iter().map(|video| video.split)));
    if splits.len() < 3 {
        return Err("there must be three splits: to score, to choose settings and to mine".into());
    }
    let fold = |own: usize, unseen: usize| -> Result<Fold> {
        let others = videos.iter().filter(|video| video.split != own && video.split != unseen);
        let own = videos.iter().filter(|video| video.split == own);
        Ok(Fold {
            videos: own.take(args.videos.unwrap_or(u16::MAX).into()).collect(),
            rules: Rules::of(&classes, &Vec::from_iter(others))?,
            time_limit: Duration::try_from_secs_f64(args.time_limit)?,
        })
    };
    let mut rows = Vec::new();
    for (index, &split) in splits.iter().enumerate().take(args.splits.unwrap_or(u16::MAX).into()) {
        let settings = fold(splits[(index + 1) % splits.len()], split)?.best_settings()?;
        let chosen = settings.map(|it| format!("{}/{}", it.penalty, it.cost)).join(", ");
        common::note(format_args!("split {split}: penalty/cost {chosen}"));
        let test = fold(split, split)?;
        rows.push(settings.iter().map(|&it| test.measure(it)).collect::<Result<Vec<_>>>()?);
    }
    if args.json {
        println!("{}", common::means(&METHODS, MEASURES, &rows));
    } else {
        common::print_table(&METHODS, MEASURES, &rows);
    }
    Ok(())
}

impl Fold<'_> {
    /// For each method, the setting with the best sum of accuracy, edit score and F1.
    fn best_settings(&self) -> Result<[Setting; 5]> {
        let plain = Setting { kind: Kind::None, penalty: 0.0, cost: f64::INFINITY };
        let best = |settings: &[Setting]| -> Result<Setting> {
            let mut best = (f64::NEG_INFINITY, plain);
            for &setting in settings {
                let [_, accuracy, edit, f1, _] = self.measure(setting)?;
                if accuracy + edit + f1 > best.0 {
                    best = (accuracy + edit + f1, setting);
                }
            }
            Ok(best.1)
        };
        let penalised = |kind| best(&PENALTIES.map(|penalty| Setting { kind, penalty, ..plain }));
        let ruled = penalised(Kind::Mined)?;
        let priced = best(&COSTS.map(|cost| Setting { cost, ..ruled }))?;
        Ok([plain, penalised(Kind::None)?, ruled, penalised(Kind::WithDurations)?, priced])
    }

    fn measure(&self, Setting { kind, penalty, cost }: Setting) -> Result<[f64; 5]> {
        let mut how = Decoding::default().switch_penalty(penalty).rule_cost(cost);
        if cost.is_finite() {
            how = how.time_limit(self.time_limit);
        }
        let mut guesses = Vec::new();
        let mut violations = Vec::new();
        let mut proved = Vec::new();
        for video in &self.videos {
            common::progress(format_args!(
                "penalty {penalty}, cost {cost}, video {}",
                guesses.len()
            ));
            let decoded = self.rules.decoder(kind).decode(video.logits()?, &how)?;
            let labels = decoded.labels.ok_or(format!("a video is {}", decoded.status))?;
            if cost.is_infinite() && !self.rules.program(kind).verify_labels(&labels)?.is_empty() {
                return Err("`verify` rejects a decoded video".into());
            }
            violations.push(self.rules.program(Kind::Mined).verify_labels(&labels)?.len() as f64);
            proved.push(100.0 * f64::from(decoded.status == Status::Optimal));
            let frames = labels.segments().flat_map(|(class, frames)| frames.map(move |_| class));
            guesses.push(Vec::from_iter(frames));
        }
        let pairs =
            self.videos.iter().zip(&guesses).map(|(video, it)| (&video.labels[..], &it[..]));
        let pairs = Vec::from_iter(pairs);
        let f1 = metrics::f1(&pairs, 0.1);
        Ok([mean(violations), metrics::accuracy(&pairs), metrics::edit(&pairs), f1, mean(proved)])
    }
}
