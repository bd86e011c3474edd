//! `ltlc decode`: the best labelling that obeys the rules, as segments or as `.npy` files.

use std::path::{Path, PathBuf};
use std::time::Duration;

use ltlc::internals::{self, code};
use ltlc::{Decoded, Decoding, Error, Program, Status, View};
use serde_json::{Value, json};

use super::data::{Array, ArrayFile, TableFlags, write_npy};
use super::files::{Files, spare_inputs};
use super::progress::Progress;
use super::source::{Dtype, SourceArgs, hiding};
use super::terminal::{counted, json_number, print, print_json, report, short_number};
use super::{inputs, logits, out_folder, transitions};

/// How many broken rules a status line names.
const SHOWN: usize = 10;

#[derive(clap::Args)]
#[command(mut_args = hiding(&["no_opt", "gamma", "semantics", "smoothing", "temperature"]))]
pub struct Args {
    #[command(flatten)]
    source: SourceArgs,
    /// An .npy, .csv or .tsv file of [N, L] or [B, N, L] logits
    logits: String,
    /// Taken off the total for each change of label, or each atom that turns on or off
    #[arg(long, value_name = "P", default_value_t = 0.0, allow_negative_numbers = true)]
    switch_penalty: f64,
    /// An [N, N] file, whose entry [a, b] is added wherever label b follows label a
    #[arg(long, value_name = "FILE")]
    transitions: Option<PathBuf>,
    /// Let rules be broken, and take this off for each that is
    #[arg(long, value_name = "C", allow_negative_numbers = true)]
    rule_cost: Option<f64>,
    /// End the search for each item after this many seconds, with the best answer so far
    #[arg(long, value_name = "S", value_parser = seconds, allow_negative_numbers = true)]
    time_limit: Option<Duration>,
    /// Write labels.npy and total.npy into this folder
    #[arg(long, value_name = "DIR")]
    out: Option<PathBuf>,
    /// Print one JSON object
    #[arg(long)]
    json: bool,
    /// The length of each item of a padded batch: an integer .npy, or a list such as L=120,87
    #[arg(long, value_name = "L=INPUT", help_heading = "Inputs")]
    len: Option<String>,
    /// Logits are [L, N] or [B, L, N], and so are labels under `scores logits`
    #[arg(long, help_heading = "Inputs")]
    time_major: bool,
    /// The precision of total.npy; the search is always in f64
    #[arg(long, help_heading = "Inputs", default_value = "f64")]
    dtype: Dtype,
    #[command(flatten)]
    tables: TableFlags,
}

fn seconds(text: &str) -> Result<Duration, String> {
    let seconds = text.parse().ok().filter(|&seconds: &f64| seconds > 0.0);
    let seconds = seconds.ok_or("expected a number of seconds above 0")?;
    Ok(Duration::try_from_secs_f64(seconds).unwrap_or(Duration::MAX))
}

/// Whether every item has an answer.
pub fn main(args: Args) -> Result<bool, Error> {
    let program = args.source.load_rules("decode")?;
    let decoder = program.decoder()?;
    let signature = &program.signatures()[0];
    let named = args.logits.strip_prefix("logits=").filter(|_| !Path::new(&args.logits).exists());
    let path = Path::new(named.unwrap_or(&args.logits));
    let file = ArrayFile::open(path, &args.tables)?;
    let is_integer = file.is_integer();
    let (logits, layout) = logits::read::<f64>(file, path, signature, args.time_major)?;
    if is_integer {
        logits::refuse_classes(&logits)?;
    }
    let lengths = inputs::frame_counts(args.len.as_deref(), &args.tables)?;
    let how = decoding(&args, &signature.atoms)?;

    let is_batch = logits.shape.len() == 3;
    let stem = path.file_stem().unwrap_or_default().to_string_lossy();
    let name = |item| if is_batch { format!("{stem}[{item}]") } else { stem.to_string() };
    let progress = Progress::start("decoding");
    let view = View::new(&logits.values, &logits.shape)?;
    let items = decoder.decode_watched(view, lengths.as_deref(), &how, &|at| {
        progress.describe(|| {
            let gap = at.gap.map(|gap| format!(", within {} of the best", short_number(gap)));
            let rules = counted(at.rules, "rule");
            format!("decoding {}: {rules} taken in{}", name(at.item), gap.unwrap_or_default())
        });
        true
    })?;
    drop(progress);

    if let Some(folder) = &args.out {
        let (shape, values) = decoder.label_array(&items, &logits.shape);
        let labels = Array { shape, values };
        let has_rows = labels.shape == logits.shape;
        let labels = if has_rows { layout.restore(labels) } else { labels };
        let shape = logits.shape[..logits.shape.len() - 2].to_vec();
        let totals = Array { shape, values: items.iter().map(|item| item.total).collect() };
        let lengths = args.len.iter().filter_map(|it| Some(PathBuf::from(it.split_once('=')?.1)));
        let mut inputs = args.source.files(Some(&program));
        inputs.extend(lengths.chain(args.transitions.clone()).chain([path.to_owned()]));
        write(folder, &labels, &totals, args.dtype, &inputs)?;
    }
    let items = Vec::from_iter(items.iter().enumerate().map(|(index, item)| (name(index), item)));
    if args.json {
        let items = items.iter().map(|(name, item)| json(&program, name, item));
        print_json(&json!({ "items": Vec::from_iter(items) }))?;
    } else {
        if args.out.is_none() {
            print(segments(&signature.atoms, &items))?;
        }
        items.iter().for_each(|(name, item)| report(status(&program, name, item)));
    }
    Ok(items.iter().all(|(_, item)| item.labels.is_some()))
}

fn decoding(args: &Args, atoms: &[String]) -> Result<Decoding, Error> {
    let read = |path: &PathBuf| transitions::read(path, atoms, &args.tables.scoped());
    let matrix = args.transitions.as_ref().map(read).transpose()?;
    let how = Decoding::default().switch_penalty(args.switch_penalty);
    let how = matrix.into_iter().fold(how, Decoding::transitions);
    let how = args.rule_cost.into_iter().fold(how, Decoding::rule_cost);
    Ok(args.time_limit.into_iter().fold(how, Decoding::time_limit))
}

fn write(
    folder: &Path,
    labels: &Array<i64>,
    totals: &Array<f64>,
    dtype: Dtype,
    inputs: &[PathBuf],
) -> Result<(), Error> {
    out_folder::create(folder)?;
    let [labels_path, total_path] = ["labels.npy", "total.npy"].map(|name| folder.join(name));
    spare_inputs(&labels_path, inputs.iter())?;
    spare_inputs(&total_path, inputs.iter())?;
    let mut files = Files::new();
    files.add(&labels_path, |file| write_npy(labels, file))?;
    files.add(&total_path, |file| match dtype {
        Dtype::F64 => write_npy(totals, file),
        Dtype::F32 => {
            let values = totals.values.iter().map(|&total| total as f32).collect();
            write_npy(&Array { shape: totals.shape.clone(), values }, file)
        }
    })?;
    files.commit()
}

/// A table that `verify` reads. Where no segment reaches a video's end, an empty one marks it.
fn segments(atoms: &[String], items: &[(String, &Decoded)]) -> String {
    let mut table = csv::WriterBuilder::new().delimiter(b'\t').from_writer(Vec::new());
    let mut row = |cells: [&str; 4]| table.write_record(cells).expect("memory takes any row");
    row(["video", "start", "end", "label"]);
    for (name, item) in items {
        let Some(labels) = &item.labels else { continue };
        let end = labels.frames();
        let mark = labels.segments().all(|(_, frames)| frames.end < end).then_some((0, end..end));
        for (label, frames) in labels.segments().chain(mark) {
            row([name, &frames.start.to_string(), &frames.end.to_string(), &atoms[label]]);
        }
    }
    String::from_utf8_lossy(&table.into_inner().expect("memory takes any row")).into_owned()
}

fn status(program: &Program, name: &str, item: &Decoded) -> String {
    let names = program.rule_names();
    let total = short_number(item.total);
    let bound = short_number(item.bound);
    let mut text = format!("{name}: {}", item.status);
    text += &match item.status {
        Status::Optimal => format!(", total {total}"),
        Status::Feasible => {
            format!(", total {total}; the search ended early, and the best is at most {bound}")
        }
        Status::Impossible if item.conflict.is_empty() => {
            ": every labelling that obeys the rules has a total of -inf\n  = hint: a logit or a \
             transition is -inf, or so low that the sum overflows"
                .to_owned()
        }
        Status::Impossible => {
            let rules = item.conflict.iter().map(|&rule| format!("\n  {}", names[rule]));
            format!(": no labelling of it obeys these rules together{}", String::from_iter(rules))
        }
        _ if item.total.is_nan() => ": a frame's logits have a NaN, or several of +inf".to_owned(),
        _ => ": the search ended early, with no labelling that obeys the rules".to_owned(),
    };
    if !item.broken.is_empty() {
        let mut shown =
            Vec::from_iter(item.broken.iter().take(SHOWN).map(|&rule| code(names[rule])));
        let more = item.broken.len() - shown.len();
        shown.extend((more > 0).then(|| format!("{more} more")));
        text += &format!("; it breaks {}", internals::list(&shown, "and"));
    }
    text
}

fn json(program: &Program, name: &str, item: &Decoded) -> Value {
    let atoms = &program.signatures()[0].atoms;
    let names = program.rule_names();
    let named = |rules: &[usize]| Vec::from_iter(rules.iter().map(|&rule| names[rule]));
    let segments = item.labels.iter().flat_map(|labels| labels.segments()).map(|(label, frames)| {
        json!({ "start": frames.start, "end": frames.end, "label": atoms[label] })
    });
    json!({
        "video": name,
        "status": item.status.to_string(),
        "total": json_number(item.total),
        "bound": json_number(item.bound),
        "segments": Vec::from_iter(segments),
        "broken": named(&item.broken),
        "conflict": named(&item.conflict),
    })
}
