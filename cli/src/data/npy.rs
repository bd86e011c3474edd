//! NumPy's `.npy` files, of any plain number type, byte order and axis order.

use std::fs::File;
use std::io::{self, BufRead, BufReader, Read, Write};
use std::path::{Path, PathBuf};

use ltlc::Error;
use ltlc::internals::unreadable;
use npyz::{DType, NpyFile, NpyHeader, Order, TypeChar, WriteOptions, WriterBuilder};

use super::{Array, Element};

pub const MAGIC: &[u8] = b"\x93NUMPY";
/// All that version 1.0 can hold. Only records need more, and some writers pad to a page.
const MAX_HEADER_BYTES: u32 = u16::MAX as u32;
/// NumPy's own limit.
const MAX_AXES: usize = 64;
const DAMAGED: &str = "its header is damaged or cut short";
const NOT_NUMBERS: &str = "it holds no plain array of real numbers, integers or booleans";

/// A file whose header has been read.
pub struct Npy {
    path: PathBuf,
    file: NpyFile<BufReader<File>>,
    shape: Vec<usize>,
    /// The kind of number, and its bytes.
    element: (TypeChar, u64),
}

impl Npy {
    pub(super) fn open(path: &Path, mut reader: BufReader<File>) -> Result<Npy, Error> {
        let header = read_header(&mut reader).map_err(|why| unreadable(path, why))?;
        let DType::Plain(element) = header.dtype() else {
            return Err(unreadable(path, NOT_NUMBERS));
        };
        let mut extents = header.shape().iter().filter(|&&extent| extent > 0);
        let count = extents.try_fold(1u64, |count, &extent| count.checked_mul(extent));
        if count.is_none_or(|count| isize::try_from(count).is_err()) {
            let why = format!("its header gives the impossible shape {:?}", header.shape());
            return Err(unreadable(path, why));
        }
        Ok(Npy {
            path: path.to_owned(),
            shape: header.shape().iter().map(|&extent| extent as usize).collect(),
            element: (element.type_char(), element.size_field()),
            file: NpyFile::with_header(header, reader),
        })
    }

    pub(super) fn shape(&self) -> &[usize] {
        &self.shape
    }

    pub(super) fn float_bytes(&self) -> Option<u64> {
        (self.element.0 == TypeChar::Float).then_some(self.element.1)
    }

    pub(super) fn is_integer(&self) -> bool {
        matches!(self.element.0, TypeChar::Int | TypeChar::Uint)
    }

    pub(super) fn into_array<T: Element>(self) -> Result<Array<T>, Error> {
        let Npy { path, file, mut shape, element } = self;
        let order = file.order();
        let values = match element {
            (TypeChar::Float, 2) => read(file, |x: half::f16| T::from_real(x.into())),
            (TypeChar::Float, 4) => read(file, |x: f32| T::from_real(x.into())),
            (TypeChar::Float, 8) => read(file, T::from_real),
            (TypeChar::Bool, 1) => read_ints::<bool, T>(file),
            (TypeChar::Int, 1) => read_ints::<i8, T>(file),
            (TypeChar::Int, 2) => read_ints::<i16, T>(file),
            (TypeChar::Int, 4) => read_ints::<i32, T>(file),
            (TypeChar::Int, 8) => read_ints::<i64, T>(file),
            (TypeChar::Uint, 1) => read_ints::<u8, T>(file),
            (TypeChar::Uint, 2) => read_ints::<u16, T>(file),
            (TypeChar::Uint, 4) => read_ints::<u32, T>(file),
            (TypeChar::Uint, 8) => read_ints::<u64, T>(file),
            _ => {
                Err(format!("its type is {}; save it as float32 or float64", file.dtype().descr()))
            }
        };
        let values = values.map_err(|why| unreadable(&path, why))?;
        if order == Order::C {
            return Ok(Array { shape, values });
        }
        let reversed: Vec<usize> = (0..shape.len()).rev().collect();
        shape.reverse();
        Ok(Array { shape, values }.permuted(&reversed))
    }
}

/// Reads the header that `numpy.lib.format` describes. It is bounded and respelled here, since
/// `npyz` allocates any length that a file claims, and knows only today's NumPy's spelling.
fn read_header(reader: &mut impl Read) -> Result<NpyHeader, String> {
    let mut start = [0; MAGIC.len() + 2];
    reader.read_exact(&mut start).map_err(|_| DAMAGED)?;
    let length_bytes = match start.strip_prefix(MAGIC) {
        Some([1, 0]) => 2,
        Some([2 | 3, 0]) => 4,
        Some([major, minor]) => {
            return Err(format!("its format has the unknown version {major}.{minor}"));
        }
        _ => return Err("it is neither an .npy file nor UTF-8 text".to_owned()),
    };
    let mut length = [0; 4];
    reader.read_exact(&mut length[..length_bytes]).map_err(|_| DAMAGED)?;
    let length = u32::from_le_bytes(length);
    let mut text = vec![0; length.min(MAX_HEADER_BYTES) as usize];
    reader.read_exact(&mut text).map_err(|_| DAMAGED)?;
    let text = String::from_utf8_lossy(&text);
    // Parsing takes time exponential in the nesting, and only records nest.
    if length > MAX_HEADER_BYTES || text.matches(['{', '(', '[']).count() > 2 {
        return Err(NOT_NUMBERS.to_owned());
    }
    if text.matches(',').count() > MAX_AXES + 3 {
        return Err(format!("it has more than {MAX_AXES} axes"));
    }
    // Python 2 wrote a length as `3L`, and `=` is the byte order of the machine that reads.
    let native = if cfg!(target_endian = "little") { "<" } else { ">" };
    let text = text.trim().replace('L', "").replace('=', native);
    let length = (text.len() as u32).to_le_bytes();
    let respelled = [MAGIC, &[2, 0], &length, text.as_bytes()].concat();
    NpyHeader::from_reader(&respelled[..])
        .map_err(|why| format!("{DAMAGED}: {}", why.to_string().lines().next().unwrap_or_default()))
}

fn read_ints<S: npyz::Deserialize + Into<i128>, T: Element>(
    file: NpyFile<impl BufRead>,
) -> Result<Vec<T>, String> {
    read(file, |value: S| T::from_int(value.into()))
}

fn read<S: npyz::Deserialize, T>(
    file: NpyFile<impl BufRead>,
    convert: impl Fn(S) -> Result<T, String>,
) -> Result<Vec<T>, String> {
    let header = file.header().clone();
    let promise = format!("its header gives the shape {:?}", header.shape());
    let mut reader = file.into_inner();
    // Memory grows with what is really there, whatever the header says.
    let mut values = Vec::new();
    let data = NpyFile::with_header(header, &mut reader).data::<S>();
    for value in data.map_err(|why| why.to_string())? {
        let value = value.map_err(|why| match why.kind() {
            io::ErrorKind::UnexpectedEof => {
                format!("{promise}, but it ends after {} values", values.len())
            }
            _ => why.to_string(),
        })?;
        values.push(convert(value)?);
    }
    match reader.fill_buf() {
        Ok([]) => Ok(values),
        Ok(_) => Err(format!("{promise}, but more data follows those values")),
        Err(why) => Err(why.to_string()),
    }
}

/// Writes in C order and the machine's byte order.
pub fn write_npy<T: npyz::AutoSerialize>(array: &Array<T>, to: impl Write) -> io::Result<()> {
    let shape: Vec<u64> = array.shape.iter().map(|&extent| extent as u64).collect();
    let options = WriteOptions::<T>::new().default_dtype().shape(&shape);
    let mut writer = options.writer(to).begin_nd()?;
    array.values.iter().try_for_each(|value| writer.push(value))?;
    writer.finish()
}

/// Whether the file is an array of reals whose header is, byte for byte, what [`write_npy`] writes.
/// NumPy spells any shape but a scalar's otherwise.
pub fn is_as_written(path: &Path) -> bool {
    fn header<T: npyz::AutoSerialize>(shape: &[u64]) -> Vec<u8> {
        let mut bytes = Vec::new();
        drop(WriteOptions::<T>::new().default_dtype().shape(shape).writer(&mut bytes).begin_nd());
        bytes
    }
    let mut start = Vec::new();
    let read = File::open(path).and_then(|file| file.take(1024).read_to_end(&mut start));
    read.is_ok()
        && read_header(&mut &start[..]).is_ok_and(|found| {
            [header::<f32>, header::<f64>].iter().any(|own| start.starts_with(&own(found.shape())))
        })
}
