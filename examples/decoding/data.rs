//! A network's class probabilities on held-out videos, with their true labels.

use std::fs::read_to_string;
use std::path::Path;

use candle_core::{DType, Tensor};
use ltlc::View;

use crate::common::{Result, read};

pub struct Video {
    /// The one that held it out.
    pub split: usize,
    pub labels: Vec<usize>,
    /// `[frames, classes]`.
    log_probabilities: Vec<f32>,
}

impl Video {
    /// `[classes, frames]`.
    pub fn logits(&self) -> Result<View<'_, f32>> {
        let frames = self.labels.len();
        let classes = self.log_probabilities.len() / frames;
        Ok(View::strided(&self.log_probabilities, 0, &[classes, frames], &[1, classes as isize])?)
    }
}

pub fn load(folder: &Path) -> Result<Vec<Video>> {
    let array = |name, dtype| read(folder, name, |path| Tensor::read_npy(path)?.to_dtype(dtype));
    // A probability of 0 has only underflowed, and does not forbid its class.
    let scores = array("probs.npy", DType::F32)?.maximum(f32::MIN_POSITIVE)?.log()?;
    let labels = array("labels.npy", DType::U32)?;
    let table = read(folder, "videos.tsv", read_to_string)?;
    let video = |row: &str| {
        let numbers = row.split_whitespace().skip(1).map(|cell| cell.parse().ok());
        let (start, frames, split) = match numbers.collect::<Option<Vec<usize>>>().as_deref() {
            Some(&[start, end, split]) if start < end => (start, end - start, split),
            _ => {
                return Err(format!(
                    "videos.tsv: expected `video start end split`, but found `{row}`"
                )
                .into());
            }
        };
        let labels = labels.narrow(0, start, frames)?.to_vec1::<u32>()?;
        Ok(Video {
            split,
            labels: labels.into_iter().map(|label| label as usize).collect(),
            log_probabilities: scores.narrow(0, start, frames)?.flatten_all()?.to_vec1()?,
        })
    };
    table.lines().filter(|row| !row.trim().is_empty()).skip(1).map(video).collect()
}
