//! Fills the templates of `page/`. They escape whatever is put into them.

use ltlc::{Error, ErrorKind};
use minijinja::{AutoEscape, Environment, UndefinedBehavior, Value, context};
use serde::Serialize;

use super::grid::Grid;
use crate::terminal::rounded;

macro_rules! templates {
    ($($name:literal)*) => { [$(($name, include_str!(concat!("page/", $name)))),*] };
}

/// What every page has.
pub struct Page {
    pub title: String,
    pub facts: Vec<String>,
    /// The output that is differentiated.
    pub of: String,
    pub outputs: Vec<(String, f64)>,
    pub plots: Vec<Plot>,
}

/// What the page's script paints on one canvas.
#[derive(Serialize)]
pub struct Plot {
    pub kind: Kind,
    /// For a trace, the least and the greatest of each span of frames; else one.
    pub grids: Vec<Grid>,
    /// What a row and a column are called. The first may be empty.
    pub axes: [String; 2],
    /// The name of each row, if rows have names.
    pub rows: Vec<String>,
    /// A plot to show faintly underneath.
    pub over: Option<usize>,
    /// Whether colours show the opposite of the values, as a step down a gradient does.
    pub descends: bool,
}

#[derive(Clone, Copy, Serialize)]
#[serde(rename_all = "lowercase")]
pub enum Kind {
    Logits,
    Labels,
    Values,
    Gradient,
    Trace,
}

impl Plot {
    pub fn new(kind: Kind, grids: Vec<Grid>, axes: [&str; 2]) -> Plot {
        let axes = axes.map(str::to_owned);
        Plot { kind, grids, axes, rows: Vec::new(), over: None, descends: false }
    }
}

impl Page {
    /// Returns the number by which a template names the plot.
    pub fn add(&mut self, plot: Plot) -> usize {
        self.plots.push(plot);
        self.plots.len() - 1
    }

    pub fn render(self, template: &str, body: impl Serialize) -> Result<String, Error> {
        let Page { title, facts, of, outputs, plots } = self;
        let filled = environment().and_then(|environment| {
            let body = Value::from_serialize(body);
            environment
                .get_template(template)?
                .render(context! { title, facts, of, outputs, plots, body })
        });
        filled.map_err(|why| Error::new(ErrorKind::File, format!("cannot make the page: {why:#}")))
    }
}

fn environment() -> Result<Environment<'static>, minijinja::Error> {
    let mut environment = Environment::new();
    environment.set_auto_escape_callback(|_| AutoEscape::Html);
    environment.set_undefined_behavior(UndefinedBehavior::Strict);
    environment.add_filter("number", |value: f64| rounded(value, 4));
    for (name, text) in
        templates!("base.html" "rules.html" "dp.html" "graph.html" "style.css" "draw.js")
    {
        environment.add_template(name, text)?;
    }
    Ok(environment)
}

/// At most `most` characters of a text of the user's, which keeps the page small.
pub fn clipped(text: &str, most: usize) -> String {
    match text.char_indices().nth(most) {
        Some((end, _)) => format!("{}…", &text[..end]),
        None => text.to_owned(),
    }
}
