//! Recovers the rewards of an 8 x 8 grid world from an expert's visits, through value iteration.
//!
//! The gradient of the soft value is the soft policy's discounted visits, so minimising
//! value(reward) − ⟨reward, expert's visits⟩ makes the two agree: maximum-entropy inverse
//! reinforcement learning.

mod common;

use std::path::PathBuf;

use candle_core::{DType, Device, Tensor, Var};
use candle_nn::Optimizer;
use clap::Parser;
use common::{Plot, Result};
use ltlc::{Options, Smoothing, candle::Layer};

const SIDE: usize = 8;
const STATES: usize = SIDE * SIDE;
const MOVES: [(isize, isize); 5] = [(0, 0), (-1, 0), (1, 0), (0, -1), (0, 1)];
const HORIZON: i64 = 30;
const EXPERT_STARTS: usize = 24;

/// Recovers a grid world's rewards from an expert's visits.
#[derive(Parser)]
struct Args {
    /// Chooses the world and where the expert starts
    #[arg(long, default_value_t = 0)]
    seed: u64,
    /// Steps of Adam
    #[arg(long, default_value_t = 150)]
    steps: usize,
    /// Where to draw the two worlds
    #[arg(long, default_value = "planning.svg")]
    plot: PathBuf,
    /// Print one JSON object instead of the table
    #[arg(long)]
    json: bool,
}

fn main() {
    common::finish(run(&Args::parse()));
}

fn run(args: &Args) -> Result<()> {
    let cpu = &Device::Cpu;
    let mut rng = fastrand::Rng::with_seed(args.seed);
    let mut cells: Vec<usize> = (0..STATES).collect();
    rng.shuffle(&mut cells);
    // Uneven ground, two goals and ten pits.
    let mut ground: Vec<f32> = (0..STATES).map(|_| -0.3 * rng.f32()).collect();
    cells[..2].iter().for_each(|&goal| ground[goal] = 1.0);
    cells[2..12].iter().for_each(|&pit| ground[pit] = -2.0);
    let truth = Tensor::from_vec(ground, STATES, cpu)?;
    rng.shuffle(&mut cells);
    let start = cells.iter().map(|&rank| f32::from(rank < EXPERT_STARTS) / EXPERT_STARTS as f32);
    let start = Tensor::from_iter(start, cpu)?;

    let (soft, hard) = (planner(Smoothing::Soft)?, planner(Smoothing::Hard)?);
    let expert = visits(&hard, &truth, &start)?;

    let untrained = Tensor::from_iter((0..STATES).map(|_| 0.01 * rng.f32()), cpu)?;
    let learned = Var::from_tensor(&untrained)?;
    let mut adam = common::adam(vec![learned.clone()], 0.3)?;
    for step in 1..=args.steps {
        let reward = for_every_move(&learned)?;
        let value = soft.input("reward", &reward).input("start", &start).output("value")?;
        let loss = (value - (reward * &expert)?.sum_all()?)?;
        adam.backward_step(&loss)?;
        common::progress(format_args!("step {step}: loss {:.4}", loss.to_scalar::<f32>()?));
    }

    let seen = expert.sum(1)?.to_vec1::<f32>()?;
    let visited: Vec<usize> = (0..STATES).filter(|&state| seen[state] > 0.0).collect();
    let everywhere = Tensor::ones(STATES, DType::F32, cpu)?;
    let plan = |reward: &Tensor| policy(&visits(&hard, reward, &everywhere)?);
    let (wanted, before, after) = (policy(&expert)?, plan(&untrained)?, plan(&learned)?);
    let agreement = |policy: &[usize]| {
        100.0 * common::mean(visited.iter().map(|&s| f64::from(policy[s] == wanted[s])))
    };
    let (baseline, recovered) = (agreement(&before), agreement(&after));

    let mut plot = Plot::new(700.0, 360.0);
    draw(&mut plot, 20.0, "true rewards, and the expert's moves", &truth, &wanted, &visited)?;
    draw(&mut plot, 360.0, "recovered rewards and policy", &learned, &after, &visited)?;
    plot.save(&args.plot)?;
    if args.json {
        let report = serde_json::json!({
            "visited_states": visited.len(),
            "baseline_agreement": baseline,
            "agreement": recovered,
        });
        println!("{report}");
    } else {
        println!("rewards     moves as the expert does, in the {} states it visits", visited.len());
        println!("untrained   {baseline:5.1}%\nrecovered   {recovered:5.1}%");
    }
    Ok(())
}

/// The cookbook's value iteration, with this world's moves.
fn planner(smoothing: Smoothing) -> Result<Layer<f32>> {
    let source = ltlc::cookbook::find("value_iteration")?.source();
    let kernel = Options::default().smoothing(smoothing).parse(source)?.jit("value_iteration")?;
    let arrivals = (0..STATES).flat_map(|state| (0..MOVES.len()).map(move |m| next(state, m)));
    let moves = arrivals.flat_map(|to| (0..STATES).map(move |state| f32::from(state == to)));
    let moves = Tensor::from_iter(moves, &Device::Cpu)?.reshape((STATES, (), STATES))?;
    let horizon = Tensor::new(HORIZON, &Device::Cpu)?;
    Ok(Layer::new(&kernel).input("move", &moves).input("horizon", &horizon))
}

fn next(state: usize, action: usize) -> usize {
    let step = |from: usize, by| from.saturating_add_signed(by).min(SIDE - 1);
    step(state / SIDE, MOVES[action].0) * SIDE + step(state % SIDE, MOVES[action].1)
}

fn for_every_move(reward: &Tensor) -> Result<Tensor> {
    Ok(reward.unsqueeze(1)?.broadcast_as((STATES, MOVES.len()))?)
}

/// How often the best plan makes each move in each state, discounted.
fn visits(planner: &Layer<f32>, reward: &Tensor, start: &Tensor) -> Result<Tensor> {
    let planner = planner.input("reward", &for_every_move(&reward.detach())?);
    Ok(planner.input("start", start).path("value", "reward")?)
}

/// Where each state's most frequent move leads.
fn policy(visits: &Tensor) -> Result<Vec<usize>> {
    let actions = visits.argmax(1)?.to_vec1::<u32>()?;
    Ok((0..STATES).map(|state| next(state, actions[state] as usize)).collect())
}

fn draw(
    plot: &mut Plot,
    left: f64,
    title: &str,
    reward: &Tensor,
    policy: &[usize],
    visited: &[usize],
) -> Result<()> {
    plot.text((left, 20.0), title, "black");
    let largest = reward.abs()?.max(0)?.to_scalar::<f32>()?;
    for (state, reward) in reward.to_vec1::<f32>()?.into_iter().enumerate() {
        let (x, y) = (left + 40.0 * (state % SIDE) as f64, 30.0 + 40.0 * (state / SIDE) as f64);
        let hue = if reward > 0.0 { 210 } else { 20 };
        let lightness = 97.0 - 45.0 * reward.abs() / largest;
        plot.rectangle((x, y), (39.0, 39.0), &format!("hsl({hue}, 80%, {lightness:.0}%)"));
        let action = (0..MOVES.len()).find(|&action| next(state, action) == policy[state]);
        if let Some(action) = action.filter(|_| visited.contains(&state)) {
            plot.text((x + 14.0, y + 24.0), ["•", "↑", "↓", "←", "→"][action], "black");
        }
    }
    Ok(())
}
