//! `ltlc compile`: a file's kernels as a shared library or an object file, and its C header.

mod header;
mod link;

use std::ffi::OsStr;
use std::io::Write;
use std::path::{Path, PathBuf};

use ltlc::internals::{self, Cpu, Target};
use ltlc::{Derived, Error};
use serde_json::json;
use target_lexicon::BinaryFormat;

use super::files::{Files, spare_inputs};
use super::progress::Progress;
use super::source::{SourceArgs, only_kernel};
use super::terminal::{misuse, print, print_json};

#[derive(clap::Args)]
pub struct Args {
    #[command(flatten)]
    source: SourceArgs,
    /// libNAME.so, libNAME.dylib, or NAME.o, which needs no linker. The header goes beside it
    #[arg(short, long, value_name = "LIBRARY")]
    output: PathBuf,
    /// The machine to compile for, such as aarch64-unknown-linux-gnu [default: this one]
    #[arg(long, value_name = "TRIPLE")]
    target: Option<String>,
    /// The instructions to use [default: x86-64-v3 where this machine has it, else baseline]
    #[arg(long)]
    cpu: Option<CpuFlag>,
    /// What generates the code
    #[arg(long, default_value = "jit")]
    engine: Generator,
    /// Add the output `entropy` to the one dp or graph that is compiled
    #[arg(long)]
    entropy: bool,
    /// Print one JSON object
    #[arg(long)]
    json: bool,
}

#[derive(Clone, Copy, PartialEq, clap::ValueEnum)]
enum Generator {
    /// Cranelift, with 128-bit vectors
    Jit,
    /// The C compiler, at the full width of `--cpu`
    Native,
}

#[derive(Clone, Copy, clap::ValueEnum)]
enum CpuFlag {
    /// What every CPU of the architecture has
    Baseline,
    /// What this CPU has
    Native,
    /// AVX2, FMA and their contemporaries
    #[value(name = "x86-64-v3")]
    X86V3,
    /// AVX-512 too
    #[value(name = "x86-64-v4")]
    X86V4,
}

impl From<CpuFlag> for Cpu {
    fn from(flag: CpuFlag) -> Cpu {
        match flag {
            CpuFlag::Baseline => Cpu::Baseline,
            CpuFlag::Native => Cpu::Native,
            CpuFlag::X86V3 => Cpu::X86V3,
            CpuFlag::X86V4 => Cpu::X86V4,
        }
    }
}

pub fn main(args: Args) -> Result<(), Error> {
    let library = &args.output;
    let header = &library.with_extension("h");
    let target = Target::new(args.target.as_deref(), args.cpu.map(Cpu::from))?;
    let refuse = |why: &str| Err(misuse(format!("`-o {}` {why}", library.display())));
    let links = match library.extension().and_then(OsStr::to_str) {
        Some("dylib") if target.triple.binary_format != BinaryFormat::Macho => {
            return refuse(&format!("names a macOS library; for {}, end it in .so", target.triple));
        }
        Some("so" | "dylib") => true,
        Some("o") => false,
        _ => return refuse("must end in .so, .dylib or .o"),
    };
    if links {
        link::check_target(&target.triple)?;
    }

    let mut program = args.source.load()?;
    let inputs = args.source.files(Some(&program));
    [library, header].into_iter().try_for_each(|output| spare_inputs(output, inputs.iter()))?;
    if header.metadata().is_ok_and(|file| file.is_file() && file.len() > 0)
        && !header::is_generated(header)
    {
        let header = header.display();
        return refuse(&format!(
            "would replace {header}, which ltlc did not write; choose another name"
        ));
    }
    let mut kernels = args.source.chosen(program.signatures())?;
    if args.entropy {
        program = program.derive(&only_kernel(kernels)?.name, Derived::Entropy)?;
        kernels = program.signatures().to_vec();
    }
    let is_wide = args.engine == Generator::Native;
    let progress = Progress::start("compiling");
    let (mut code, manifest) =
        internals::object(&program, &kernels, &prefix(library), &target, is_wide)?;
    drop(progress);
    if links {
        code = link::link(&code, library.file_name().unwrap_or_default())?;
    }
    let declarations = header::header(&manifest, &target)?;

    let mut files = Files::new();
    files.add(library, |file| file.write_all(&code))?;
    files.add(header, |file| file.write_all(declarations.as_bytes()))?;
    files.commit()?;

    let library = library.to_string_lossy();
    let header = header.to_string_lossy();
    if args.json {
        return print_json(&json!({ "library": library, "header": header, "manifest": manifest }));
    }
    let kernels = Vec::from_iter(manifest.kernels.iter().map(|kernel| kernel.name.as_str()));
    print(format_args!("wrote {library} and {header}, with {}\n", kernels.join(", ")))
}

/// What the symbols start with: the NAME of `libNAME.so`, as a C identifier.
fn prefix(library: &Path) -> String {
    let stem = library.file_stem().unwrap_or_default().to_string_lossy();
    let name = stem.strip_prefix("lib").unwrap_or(&stem);
    let name = name.replace(|c: char| !c.is_ascii_alphanumeric(), "_");
    // The header's own names start with `ltlc_`.
    let fits = name.starts_with(|c: char| c.is_ascii_alphabetic()) && name != "ltlc";
    if fits { name } else { format!("lib{name}") }
}
