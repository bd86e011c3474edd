//! `ltlc explain`: one item and its gradient go in, and a self-contained page comes out.

mod dp;
mod graph;
mod grid;
mod item;
mod labels;
mod layers;
mod render;
mod rules;

use std::path::PathBuf;

use ltlc::{Error, KernelKind, internals};

use self::item::Item;
use self::render::Page;
use super::engine::Code;
use super::files::{spare_inputs, write_file};
use super::job::{Float, Job, JobArgs};
use super::requests::Requests;
use super::source::{Dtype, hiding, settings};

#[derive(clap::Args)]
#[command(mut_args = hiding(&["grad", "library"]))]
pub struct Args {
    /// The page to write
    #[arg(short, long, value_name = "PAGE")]
    output: PathBuf,
    /// The item to show, from 0 [default: for rules the one with the highest loss, else 0]
    #[arg(long, value_name = "N")]
    item: Option<usize>,
    #[command(flatten)]
    job: JobArgs,
}

pub fn main(args: Args) -> Result<(), Error> {
    let requests = Requests::default();
    let opened = args.job.open(&requests)?;
    spare_inputs(&args.output, opened.files().iter())?;
    let html = match opened.dtype() {
        Dtype::F32 => explain(opened.read::<f32>()?, args.item)?,
        Dtype::F64 => explain(opened.read::<f64>()?, args.item)?,
    };
    write_file(&args.output, html.as_bytes())
}

fn explain<T: Float>(mut job: Job<T>, index: Option<usize>) -> Result<String, Error> {
    let item = Item::of(&mut job, index)?;
    let Code::Program(program) = &job.code else {
        return Err(super::terminal::misuse(
            "`explain` shows FILE's own code; leave out `--library`",
        ));
    };
    let signature = job.kernel.signature();
    let file = job.args.source.file.file_name().unwrap_or_default().to_string_lossy();
    let mut page = Page {
        title: file.into_owned(),
        facts: [item.facts.clone(), settings(signature)].concat(),
        of: job.of().to_owned(),
        outputs: item.scalar_outputs(),
        plots: Vec::new(),
    };
    if signature.kind == KernelKind::Rules {
        let body = rules::body(program, &item, &mut page)?;
        page.render("rules.html", body)
    } else if signature.kind == KernelKind::Graph
        && let Some(network) = internals::network(program, &signature.name)
    {
        page.render("graph.html", graph::body(&network, &item))
    } else {
        let body = dp::body(signature, &item, &mut page);
        page.render("dp.html", body)
    }
}
