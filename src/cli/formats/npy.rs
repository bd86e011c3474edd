//! NumPy's `.npy` files, of any plain number type, byte order and axis order.

use std::fs::File;
use std::io::{self, BufRead, BufReader, Read, Write};
use std::path::{Path, PathBuf};

use npyz::{DType, NpyFile, NpyHeader, Order, TypeChar, WriteOptions, WriterBuilder};

use super::{Array, Element};
use crate::Error;
use crate::diag::unreadable;

pub const MAGIC: &[u8] = b"\x93NUMPY";
/// The magic, the version and the header's length.
const PREAMBLE_BYTES: usize = 10;
/// NumPy needs under 200 for an array of numbers with as many axes as a kernel takes.
const MAX_HEADER_BYTES: u64 = 4096;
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
        // Parsing a header takes time exponential in its nesting, and only records nest.
        let text = reader.buffer().iter().skip(PREAMBLE_BYTES).take(MAX_HEADER_BYTES as usize);
        let brackets = text.filter(|byte| b"{}([".contains(byte));
        let mut opened = brackets.take_while(|&&byte| byte != b'}');
        if opened.nth(2).is_some() {
            return Err(unreadable(path, NOT_NUMBERS));
        }
        let header = NpyHeader::from_reader(reader.by_ref().take(MAX_HEADER_BYTES))
            .map_err(|_| unreadable(path, "its header is damaged or cut short"))?;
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

    pub(super) fn is_f64(&self) -> bool {
        self.element == (TypeChar::Float, 8)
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
