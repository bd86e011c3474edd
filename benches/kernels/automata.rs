//! Automata: building them, decoding on them and the exact probability, each beside its yardstick.
//!
//! The rules are mined from generated recipes, which are as many and as loose as Breakfast's.

use divan::Bencher;
use fastrand::Rng;
use ltlc::{Decoding, Labels, Mining, Options, Program, Scores, Semantics, Smoothing};

use crate::inputs::{Input, logits, scores};

/// The rules that `recipes` keep, each of which has its own few of the classes, and some of all.
fn mined(classes: usize, recipes: usize) -> String {
    let rng = &mut Rng::with_seed(0);
    let video = |index: usize| {
        let own =
            (0..classes).filter(|class| class % recipes == index % recipes || class % 16 == 5);
        let mut steps =
            Vec::from_iter(own.map(|class| (class + rng.usize(..classes * 5 / 6), class)));
        // Half of the steps are now and then left out.
        steps.retain(|(_, class)| (class / recipes).is_multiple_of(2) || rng.u8(..8) > 0);
        steps.sort_unstable();
        Labels::from_iter(steps.into_iter().map(|(_, class)| class))
    };
    let names = Vec::from_iter((0..classes).map(|class| format!("a{class}")));
    let videos = Vec::from_iter((0..40 * recipes).map(video));
    Mining::default().mine(&names, &videos).unwrap().to_string()
}

fn breakfast(options: Options) -> Program {
    options.parse(&mined(48, 10)).unwrap()
}

fn video(classes: usize, frames: usize) -> Input<f32> {
    logits(&mut Rng::with_seed(0), [1, classes, frames])
}

fn time_decoding(bencher: Bencher, program: &Program, logits: &Input<f32>) {
    let decoder = program.decoder().unwrap();
    let how = Decoding::default().switch_penalty(5.0);
    let decode = || decoder.decode_batch(logits.view(), None, &how).unwrap();
    decode();
    bencher.bench_local(decode);
}

#[divan::bench(sample_count = 5)]
fn build_joint(bencher: Bencher) {
    let program = breakfast(Options::default().semantics(Semantics::Joint));
    bencher.bench_local(|| program.interpret::<f32>("rules").unwrap());
}

#[divan::bench(args = [2048, 8192], sample_count = 9)]
fn decode(bencher: Bencher, frames: usize) {
    time_decoding(bencher, &breakfast(Options::default()), &video(48, frames));
}

/// The best path of the cookbook's `crf` over as many classes and frames.
#[divan::bench(sample_count = 9)]
fn hard_crf(bencher: Bencher) {
    let source = ltlc::cookbook::find("crf").unwrap().source();
    let program = Options::default().smoothing(Smoothing::Hard).parse(source).unwrap();
    let kernel = program.jit::<f32>("crf").unwrap();
    let rng = &mut Rng::with_seed(0);
    let shapes =
        [("emit", &[2048, 48][..]), ("trans", &[48, 48]), ("first", &[48]), ("last", &[48])];
    let inputs = shapes.map(|(name, shape)| scores(rng, name, shape));
    let path = || {
        let call = inputs.iter().fold(kernel.call(), |call, it| call.input(it.name, it.view()));
        call.gradient_of("value").unwrap()
    };
    path();
    bencher.bench_local(path);
}

#[divan::bench(sample_count = 3)]
fn decode_with_durations(bencher: Bencher) {
    let durations = "rule forall x in atoms: MinDuration(x, 30) & MaxDuration(x, 1500)";
    let program = Program::from_source(&(mined(19, 1) + durations)).unwrap();
    time_decoding(bencher, &program, &video(19, 6000));
}

const SEMANTICS: [Semantics; 3] = [Semantics::Smooth, Semantics::Probability, Semantics::Joint];

fn time_gradient(bencher: Bencher, options: Options) {
    let kernel = breakfast(options).jit::<f32>("rules").unwrap();
    let logits = logits(&mut Rng::with_seed(0), [16, 48, 2048]);
    let gradient =
        || kernel.call().input("logits", logits.view()).gradient_of("mean_loss").unwrap();
    gradient();
    bencher.bench_local(gradient);
}

#[divan::bench(args = SEMANTICS, sample_count = 3)]
fn softmax_gradient(bencher: Bencher, semantics: Semantics) {
    time_gradient(bencher, Options::default().semantics(semantics));
}

#[divan::bench(args = &SEMANTICS[..2], sample_count = 3)]
fn logits_gradient(bencher: Bencher, semantics: &Semantics) {
    time_gradient(bencher, Options::default().semantics(*semantics).scores(Scores::Logits));
}
