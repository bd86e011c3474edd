//! Bach10, or generated chorales of the same form.

use std::path::Path;

use candle_core::{DType, Device, Tensor};
use fastrand::Rng;

use crate::common::{Result, read};

pub const SEMITONES: usize = 48;
pub const SECONDS_A_FRAME: f64 = 1024.0 / 44100.0;

#[derive(Clone)]
pub struct Piece {
    /// `[frames, 48]`: log magnitudes.
    pub spectrum: Tensor,
    /// `[frames, 12]`, with rows of unit length.
    pub chroma: Tensor,
    /// `[events, 12]`, with rows of unit length.
    pub score: Tensor,
    /// `[frames]`: the true event.
    pub events: Tensor,
}

pub fn load(folder: &Path) -> Result<Vec<Piece>> {
    let entries = read(folder, "", std::fs::read_dir)?;
    let mut folders: Vec<_> = entries.flatten().map(|entry| entry.path()).collect();
    folders.retain(|folder| folder.is_dir());
    folders.sort();
    if folders.len() < 2 {
        return Err(
            format!("{} needs a folder for each of several pieces", folder.display()).into()
        );
    }
    let piece = |folder: &std::path::PathBuf| {
        let array =
            |name, dtype| read(folder, name, |path| Tensor::read_npy(path)?.to_dtype(dtype));
        Ok(Piece {
            spectrum: array("spectrum.npy", DType::F32)?,
            chroma: array("chroma.npy", DType::F32)?,
            score: array("score_chroma.npy", DType::F32)?,
            events: array("alignment.npy", DType::U32)?,
        })
    };
    folders.iter().map(piece).collect()
}

/// Four voices whose notes fade, with overtones strong enough to mislead plain chroma.
pub fn generate(rng: &mut Rng) -> Result<Piece> {
    let (mut spectrum, mut chroma, mut score, mut events) = (vec![], vec![], vec![], vec![]);
    let mut voices = [0; 4];
    for event in 0..20u32 {
        let mut classes = [0f32; 12];
        for (voice, pitch) in voices.iter_mut().enumerate() {
            if event == 0 || rng.bool() {
                *pitch = 6 * voice + rng.usize(..10);
            }
            classes[*pitch % 12] += 1.0;
        }
        score.extend(classes);
        for age in 0..rng.u32(8..30) {
            let mut magnitudes: Vec<f32> = (0..SEMITONES).map(|_| 0.6 * rng.f32()).collect();
            for pitch in voices {
                for (interval, strength) in [(0, 0.4), (12, 0.3), (19, 0.8)] {
                    magnitudes[pitch + interval] += strength * rng.f32() * 0.97f32.powi(age as i32);
                }
            }
            spectrum.extend(magnitudes.iter().map(|m| (10.0 * m).ln_1p()));
            chroma.extend((0..12).map(|class| magnitudes[class..].iter().step_by(12).sum::<f32>()));
            events.push(event);
        }
    }
    let rows = |values: Vec<f32>, width| Tensor::new(values, &Device::Cpu)?.reshape(((), width));
    let unit = |rows: Tensor| rows.broadcast_div(&rows.sqr()?.sum_keepdim(1)?.sqrt()?);
    Ok(Piece {
        spectrum: rows(spectrum, SEMITONES)?,
        chroma: unit(rows(chroma, 12)?)?,
        score: unit(rows(score, 12)?)?,
        events: Tensor::new(events, &Device::Cpu)?,
    })
}
