//! 50 Salads' accelerometer features, or generated videos of the same form.

use std::fs::read_to_string;
use std::path::Path;

use candle_core::{DType, Device, Tensor};
use fastrand::Rng;

use crate::common::{Result, read};

/// The network sees the mean of this many frames at a time.
pub const POOL: usize = 3;
const SPLITS: usize = 5;

pub struct Dataset {
    pub classes: Vec<String>,
    pub videos: Vec<Video>,
    /// The test videos of each split. It trains on the others.
    pub splits: Vec<Vec<usize>>,
}

pub struct Video {
    /// `[pooled frames, features]`.
    pub features: Tensor,
    /// The class in the middle of each pooled frame.
    pub targets: Tensor,
    /// The class of every frame.
    pub labels: Vec<usize>,
}

impl Video {
    fn new(features: &Tensor, labels: &[u32]) -> Result<Video> {
        let padded =
            features.pad_with_same(0, 0, labels.len().next_multiple_of(POOL) - labels.len())?;
        let features = padded.reshape(((), POOL, features.dim(1)?))?.mean(1)?;
        let targets = labels.chunks(POOL).map(|frames| frames[frames.len() / 2]);
        let labels = labels.iter().map(|&label| label as usize).collect();
        Ok(Video { features, targets: Tensor::from_iter(targets, &Device::Cpu)?, labels })
    }
}

pub fn load(folder: &Path) -> Result<Dataset> {
    let array = |name, dtype| read(folder, name, |path| Tensor::read_npy(path)?.to_dtype(dtype));
    let features = array("accel.npy", DType::F32)?.affine(5.0, 1.0)?.log()?;
    let labels = array("labels.npy", DType::U32)?;
    let (mut names, mut videos) = (Vec::new(), Vec::new());
    let table = read(folder, "videos.tsv", read_to_string)?;
    for row in table.lines().filter(|row| !row.trim().is_empty()).skip(1) {
        let wrong = || format!("videos.tsv: expected `video start end`, but found `{row}`");
        let [name, start, end] = row.split_whitespace().collect::<Vec<_>>()[..] else {
            return Err(wrong().into());
        };
        let rows = start.parse::<usize>().ok().zip(end.parse::<usize>().ok());
        let (start, end) = rows.filter(|(start, end)| start < end).ok_or_else(wrong)?;
        let labels = labels.narrow(0, start, end - start)?.to_vec1()?;
        videos.push(Video::new(&features.narrow(0, start, end - start)?, &labels)?);
        names.push(format!("{name}.txt"));
    }
    let split = |number| {
        let bundle = format!("splits/test.split{number}.bundle");
        let find = |file: &str| {
            let video = names.iter().position(|name| name == file);
            video.ok_or_else(|| format!("{bundle}: `{file}` is not in videos.tsv").into())
        };
        read(folder, &bundle, read_to_string)?.split_whitespace().map(find).collect::<Result<_>>()
    };
    let classes = ltlc::read_atoms(folder.join("mapping.txt"))?;
    Ok(Dataset { classes, videos, splits: (1..=SPLITS).map(split).collect::<Result<_>>()? })
}

/// Three tasks of two steps, in any order, and then serving. Steps share utensils, so only their
/// order tells some of them apart.
pub fn generate() -> Result<Dataset> {
    const UTENSILS: usize = 4;
    let steps = [
        ("peel", 0),
        ("slice", 1),
        ("boil", 2),
        ("drain", 0),
        ("whisk", 1),
        ("pour", 2),
        ("serve", 3),
    ];
    let mut rng = Rng::with_seed(0);
    let mut video = |_| {
        let mut tasks = [[0, 1], [2, 3], [4, 5]];
        rng.shuffle(&mut tasks);
        let order = tasks.into_iter().flatten().chain([6u32]);
        let labels: Vec<_> = order.flat_map(|step| vec![step; rng.usize(20..70)]).collect();
        let mut features = Vec::new();
        for &label in &labels {
            let moves = |utensil| f32::from(utensil == steps[label as usize].1);
            features.extend((0..UTENSILS).map(|utensil| moves(utensil) + 3.0 * rng.f32() - 1.5));
        }
        Video::new(&Tensor::from_vec(features, (labels.len(), UTENSILS), &Device::Cpu)?, &labels)
    };
    Ok(Dataset {
        classes: steps.map(|(name, _)| name.to_owned()).into(),
        videos: (0..90).map(&mut video).collect::<Result<_>>()?,
        splits: vec![(0..30).collect()],
    })
}
