//! What the training examples share: seeded layers, statistics, progress and plots.
#![allow(dead_code, reason = "each example uses a part")]

use std::fmt::{self, Write};
use std::io::IsTerminal;
use std::path::Path;

use candle_core::{Device, Tensor, Var};
use candle_nn::Linear;
use fastrand::Rng;
use serde_json::{Value, json};

pub type Result<T> = std::result::Result<T, Box<dyn std::error::Error>>;

/// Ends the process with the error as a message, where `main` would show its `Debug` form.
pub fn finish(outcome: Result<()>) {
    if let Err(error) = outcome {
        eprintln!("{error}");
        std::process::exit(2);
    }
}

/// Parses an option's value.
pub fn positive(text: &str) -> std::result::Result<f64, &'static str> {
    let number = text.parse().ok().filter(|number: &f64| number.is_finite() && *number > 0.0);
    number.ok_or("expected a finite number above 0")
}

/// Reads `folder/name` with `read`, and names the file in any error.
pub fn read<T, E: fmt::Display>(
    folder: &Path,
    name: &str,
    read: impl FnOnce(std::path::PathBuf) -> std::result::Result<T, E>,
) -> Result<T> {
    let path = folder.join(name);
    read(path.clone()).map_err(|error| format!("cannot read {}: {error}", path.display()).into())
}

/// A layer with PyTorch's initial weights, added to `parameters`. Candle's own random numbers
/// cannot be seeded on the CPU.
pub fn linear(from: usize, to: usize, rng: &mut Rng, parameters: &mut Vec<Var>) -> Result<Linear> {
    let mut uniform = |shape: &[usize]| -> Result<Tensor> {
        let draw = |_| (2.0 * rng.f32() - 1.0) / (from as f32).sqrt();
        let values = (0..shape.iter().product::<usize>()).map(draw).collect();
        let parameter = Var::from_vec(values, shape, &Device::Cpu)?;
        parameters.push(parameter.clone());
        Ok(parameter.into_inner())
    };
    Ok(Linear::new(uniform(&[to, from])?, Some(uniform(&[to])?)))
}

pub fn adam(parameters: Vec<Var>, lr: f64) -> Result<candle_nn::AdamW> {
    let settings = candle_nn::ParamsAdamW { lr, weight_decay: 0.0, ..Default::default() };
    Ok(candle_nn::Optimizer::new(parameters, settings)?)
}

pub fn mean(values: impl IntoIterator<Item = f64>) -> f64 {
    let (sum, count) = values.into_iter().fold((0.0, 0.0), |(sum, n), x| (sum + x, n + 1.0));
    sum / count
}

/// A mean and a standard deviation.
pub struct Spread {
    pub mean: f64,
    pub deviation: f64,
}

impl Spread {
    pub fn of(values: impl Iterator<Item = f64> + Clone) -> Spread {
        let centre = mean(values.clone());
        Spread { mean: centre, deviation: mean(values.map(|x| (x - centre).powi(2))).sqrt() }
    }
}

impl fmt::Display for Spread {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let digits = f.precision().unwrap_or(1);
        let text = format!("{:.digits$} ± {:.digits$}", self.mean, self.deviation);
        write!(f, "{text:>width$}", width = f.width().unwrap_or(0))
    }
}

/// Shows a line on a terminal until the next one replaces it.
pub fn progress(line: fmt::Arguments) {
    if std::io::stderr().is_terminal() {
        eprint!("\x1b[2K{line}\r");
    }
}

/// Leaves a line on standard error.
pub fn note(line: fmt::Arguments) {
    progress(format_args!(""));
    eprintln!("{line}");
}

/// An SVG picture.
pub struct Plot(String);

impl Plot {
    pub fn new(width: f64, height: f64) -> Plot {
        let mut plot = Plot(format!(
            r#"<svg xmlns="http://www.w3.org/2000/svg" viewBox="0 0 {width} {height}" font-family="sans-serif" font-size="13">"#
        ));
        plot.rectangle((0.0, 0.0), (width, height), "white");
        plot
    }

    pub fn rectangle(&mut self, (x, y): (f64, f64), (width, height): (f64, f64), colour: &str) {
        let place = format!(r#"x="{x:.1}" y="{y:.1}" width="{width:.1}" height="{height:.1}""#);
        self.add(format_args!(r#"<rect {place} fill="{colour}"/>"#));
    }

    pub fn text(&mut self, (x, y): (f64, f64), text: &str, colour: &str) {
        let text = text.replace('&', "&amp;").replace('<', "&lt;");
        self.add(format_args!(r#"<text x="{x:.1}" y="{y:.1}" fill="{colour}">{text}</text>"#));
    }

    pub fn line(&mut self, points: impl IntoIterator<Item = (f64, f64)>, colour: &str) {
        let points: String = points.into_iter().map(|(x, y)| format!("{x:.1},{y:.1} ")).collect();
        self.add(format_args!(r#"<polyline points="{points}" fill="none" stroke="{colour}"/>"#));
    }

    pub fn save(self, path: &Path) -> Result<()> {
        std::fs::write(path, self.0 + "</svg>\n")
            .map_err(|error| format!("cannot write {}: {error}", path.display()))?;
        note(format_args!("wrote {}", path.display()));
        Ok(())
    }

    fn add(&mut self, element: fmt::Arguments) {
        writeln!(self.0, "{element}").expect("a string takes any text");
    }
}

/// The mean and spread over the `runs`, each by method and then by measure, as a table.
pub fn print_table<const N: usize>(methods: &[&str], measures: [&str; N], runs: &[Vec<[f64; N]>]) {
    println!("{:10}{}", "", measures.map(|name| format!("{name:>13}")).concat());
    for (method, name) in methods.iter().enumerate() {
        let cell =
            |column| format!("{:13.1}", Spread::of(runs.iter().map(|run| run[method][column])));
        println!("{name:10}{}", String::from_iter((0..N).map(cell)));
    }
}

/// The same means as JSON, with the number of runs.
pub fn means<const N: usize>(
    methods: &[&str],
    measures: [&str; N],
    runs: &[Vec<[f64; N]>],
) -> Value {
    let mut report = json!({ "runs": runs.len() });
    for (method, name) in methods.iter().enumerate() {
        for (column, measure) in measures.iter().enumerate() {
            report[name][measure] = mean(runs.iter().map(|run| run[method][column])).into();
        }
    }
    report
}
