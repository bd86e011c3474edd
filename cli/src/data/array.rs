//! An owned array in C order, and the types that it may hold.

/// A type that kernels take. A conversion fails, saying why, where it would do more than round.
pub trait Element: Copy {
    fn from_real(value: f64) -> Result<Self, String>;
    fn from_int(value: i128) -> Result<Self, String>;
}

impl Element for f64 {
    fn from_real(value: f64) -> Result<f64, String> {
        Ok(value)
    }

    fn from_int(value: i128) -> Result<f64, String> {
        Ok(value as f64)
    }
}

impl Element for f32 {
    fn from_real(value: f64) -> Result<f32, String> {
        if value.is_finite() && (value as f32).is_infinite() {
            return Err(format!("{value:e} is too large for f32; pass `--dtype f64`"));
        }
        Ok(value as f32)
    }

    fn from_int(value: i128) -> Result<f32, String> {
        Ok(value as f32)
    }
}

impl Element for i64 {
    fn from_real(value: f64) -> Result<i64, String> {
        // From here on, a float may be a neighbouring integer that was rounded.
        const INEXACT: f64 = (1u64 << f64::MANTISSA_DIGITS) as f64;
        if value.fract() != 0.0 {
            Err(format!("expected an integer, found {value}"))
        } else if value.abs() >= INEXACT {
            Err(format!("{value:e} is too large to be exact; save it as an integer .npy"))
        } else {
            Ok(value as i64)
        }
    }

    fn from_int(value: i128) -> Result<i64, String> {
        value.try_into().map_err(|_| format!("{value} does not fit a 64-bit integer"))
    }
}

/// Values in C order.
#[derive(Clone, Debug, PartialEq)]
pub struct Array<T> {
    pub shape: Vec<usize>,
    pub values: Vec<T>,
}

impl<T: Copy> Array<T> {
    pub fn scalar(value: T) -> Array<T> {
        Array { shape: Vec::new(), values: vec![value] }
    }

    /// Axis `k` of the result is axis `axes[k]` of this array.
    pub fn permuted(&self, axes: &[usize]) -> Array<T> {
        self.gathered(axes.iter().map(|&axis| self.shape[axis]).collect(), axes)
    }

    /// The start of each axis, up to `shape`.
    pub fn cropped(&self, shape: Vec<usize>) -> Array<T> {
        self.gathered(shape, &Vec::from_iter(0..self.shape.len()))
    }

    fn gathered(&self, shape: Vec<usize>, axes: &[usize]) -> Array<T> {
        let stride = |&axis: &usize| self.shape[axis + 1..].iter().product();
        let mut values = Vec::with_capacity(shape.iter().product());
        if !shape.contains(&0) {
            gather(&self.values, &shape, &Vec::from_iter(axes.iter().map(stride)), &mut values);
        }
        Array { shape, values }
    }

    /// With the last two axes swapped.
    pub fn transposed(&self) -> Array<T> {
        let rank = self.shape.len();
        let mut axes: Vec<usize> = (0..rank).collect();
        axes[rank.saturating_sub(2)..].reverse();
        self.permuted(&axes)
    }

    /// The entries at one index of the first axis.
    pub fn row(&self, index: usize) -> &[T] {
        let width = self.values.len() / self.shape[0];
        &self.values[index * width..][..width]
    }

    /// These rows, in this order.
    pub fn rows(&self, indices: &[usize]) -> Array<T> {
        let values = indices.iter().flat_map(|&index| self.row(index)).copied().collect();
        Array { shape: [&[indices.len()], &self.shape[1..]].concat(), values }
    }
}

fn gather<T: Copy>(source: &[T], shape: &[usize], strides: &[usize], values: &mut Vec<T>) {
    let Some((&length, inner)) = shape.split_first() else { return values.push(source[0]) };
    for index in 0..length {
        gather(&source[index * strides[0]..], inner, &strides[1..], values);
    }
}
