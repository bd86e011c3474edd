//! A library's C header, typed for each kernel.
//!
//! A user's text reaches the template only through [`literal`] or [`member`]. Kernels' names are
//! ASCII words already, and stand behind the prefix.

use std::fs::File;
use std::io::Read;
use std::path::Path;

use ltlc::internals::Target;
use ltlc_runtime::abi::{Entry, Fault, Status};
use ltlc_runtime::{Error, ErrorKind, KernelKind, Manifest, Port, Signature};
use minijinja::{Environment, UndefinedBehavior, Value, context};

const TEMPLATE: &str = include_str!("header.h.jinja");
const OPENING: &str = "/* Written by ltlc ";

const STATUSES: [(&str, Status, &str); 11] = [
    ("OK", Status::OK, "the call succeeded"),
    ("BAD_VERSION", Status::BAD_VERSION, "`size` is wrong, or a field of a later version is set"),
    ("NULL_POINTER", Status::NULL_POINTER, "the arguments, the sizes or an input is null"),
    ("BAD_SIZE", Status::BAD_SIZE, "a size is out of range, or begin..end is no range of items"),
    ("BAD_LENGTH", Status::BAD_LENGTH, "a length is out of range, or is of a shared size"),
    ("BAD_PARAMETER", Status::BAD_PARAMETER, "the gamma or temperature is out of range"),
    ("SHORT_TAPE", Status::SHORT_TAPE, "the tape is null or too short"),
    ("SHORT_SCRATCH", Status::SHORT_SCRATCH, "the scratch is null or too short"),
    ("CHECK_FAILED", Status::CHECK_FAILED, "one of the program's checks failed"),
    ("BAD_TAPE", Status::BAD_TAPE, "the tape is not from a forward call with these arguments"),
    ("BAD_CPU", Status::BAD_CPU, "this CPU lacks instructions that the library uses"),
];

/// The keywords of C23 and C++23, and the lower-case or short macros of compilers and their headers.
const RESERVED: &str = "BUFSIZ I INFINITY NAN NULL alignas alignof and and_eq asm assert auto bitand bitor bool \
    break case catch char class co_await co_return co_yield compl complex concept const const_cast \
    consteval constexpr constinit continue decltype default delete do double dynamic_cast else enum \
    errno explicit export extern false float for friend goto if imaginary inline int linux long \
    mutable namespace new noexcept noreturn not not_eq nullptr operator or or_eq private protected \
    public register reinterpret_cast requires restrict return short signed sizeof static \
    static_assert static_cast stderr stdin stdout struct switch template this thread_local throw \
    true try typedef typeid typename typeof typeof_unqual union unix unsigned using virtual void \
    volatile while xor xor_eq";

/// Whether a file opens as the headers of every version do.
pub fn is_generated(path: &Path) -> bool {
    let mut start = [0; OPENING.len()];
    let read = File::open(path).and_then(|mut file| file.read_exact(&mut start));
    read.is_ok() && start == OPENING.as_bytes()
}

pub fn header(manifest: &Manifest, target: &Target) -> Result<String, Error> {
    let statuses = STATUSES.map(|(name, status, text)| context! { name, text, code => status.0 });
    let features = target.features.iter().map(|feature| {
        let (leaf, register, bit) = feature.cpuid;
        context! { name => feature.name, leaf => format!("{leaf:#x}"), register, bit }
    });
    let state = target.features.iter().fold(0, |all, feature| all | feature.state);
    let context = context! {
        abi => manifest.abi_version,
        version => manifest.ltlc_version,
        prefix => manifest.prefix,
        target => literal(&manifest.target),
        fault_values => Fault::default().values.len(),
        statuses,
        features => Value::from_iter(features),
        state => format!("{state:#x}"),
        kernels => Value::from_iter(manifest.kernels.iter().map(|k| kernel(manifest, k))),
    };
    let mut environment = Environment::new();
    environment.set_trim_blocks(true);
    environment.set_lstrip_blocks(true);
    environment.set_keep_trailing_newline(true);
    environment.set_undefined_behavior(UndefinedBehavior::Strict);
    let header = environment.render_str(TEMPLATE, context);
    header.map_err(|why| Error::new(ErrorKind::Compile, format!("cannot make the header: {why}")))
}

fn kernel(manifest: &Manifest, signature: &Signature) -> Value {
    let port = |port: &Port| {
        let batch = (!port.shared).then(|| "batch".to_owned());
        let axes = batch.into_iter().chain(port.shape.iter().map(|axis| signature.axis_text(axis)));
        let shape = format!(
            "{}[{}]",
            if port.shared { "shared " } else { "" },
            Vec::from_iter(axes).join(", ")
        );
        context! { name => member(&port.name), int => port.int, shape }
    };
    let precision = |name: &str| {
        let entries = Entry::ALL.map(|entry| {
            let run = manifest.entry_symbol(&signature.name, name, entry);
            context! { run, query => manifest.query_symbol(&signature.name, name, entry) }
        });
        context! { name, entries }
    };
    let size = |(index, name): (usize, &String)| {
        let shared = signature.is_shared_size(index);
        let sum = signature.sums.iter().position(|sum| sum.size == index);
        let axis = signature.formulas.iter().position(|formula| formula.size == index);
        match sum.map(|n| format!("ltl_sum{n}")).or(axis.map(|n| format!("ltl_axis{n}"))) {
            Some(member) => context! { name => member, shared, formula => name },
            None => context! { name => member(name), shared },
        }
    };
    let literals = |names: &[String]| Value::from_iter(names.iter().map(|name| literal(name)));
    context! {
        name => signature.name,
        parameter => if signature.kind == KernelKind::Rules { "gamma" } else { "temperature" },
        default => format!("{:?}", signature.parameter),
        sizes => Value::from_iter(signature.sizes.iter().enumerate().map(size)),
        inputs => Value::from_iter(signature.inputs.iter().map(port)),
        outputs => Value::from_iter(signature.outputs.iter().map(port)),
        atoms => literals(&signature.atoms),
        rules => literals(&signature.rules),
        precisions => [precision("f32"), precision("f64")],
    }
}

/// A C string of the text's UTF-8 bytes. `?` is escaped because of trigraphs.
fn literal(text: &str) -> String {
    let escape = |byte: u8| match byte {
        b'"' | b'\\' | b'?' => format!("\\{}", byte as char),
        b' '..=b'~' => (byte as char).to_string(),
        _ => format!("\\{byte:03o}"),
    };
    format!("\"{}\"", String::from_iter(text.bytes().map(escape)))
}

/// A name as a member of a struct: itself, unless C may have a use for it. No two names give the
/// same member.
fn member(name: &str) -> String {
    let like_a_macro = name.contains('_') && name.starts_with(|c: char| !c.is_ascii_lowercase());
    // C keeps these for errors and signals.
    let like_a_code = name.len() > 2
        && (name.starts_with('E') || name.starts_with("SIG"))
        && !name.contains(|c: char| c.is_ascii_lowercase());
    let like_a_type = name.ends_with("_t") || name.starts_with("ltl");
    let taken =
        like_a_macro || like_a_code || like_a_type || RESERVED.split(' ').any(|word| word == name);
    if taken { format!("ltl_{name}") } else { name.to_owned() }
}
