//! The rules that some videos' true labels keep.

use ltlc::RuleKind::*;
use ltlc::{Decoder, Labels, Mining, Options, Program, Scores};

use crate::common::Result;
use crate::data::Video;

#[derive(Clone, Copy)]
pub enum Kind {
    None,
    Mined,
    /// Those, and the shortest and longest segment of each class, and which classes never meet.
    WithDurations,
}

pub struct Rules {
    /// By kind.
    sets: Vec<(Program, Decoder)>,
}

impl Rules {
    pub fn of(classes: &[String], videos: &[&Video]) -> Result<Rules> {
        let labels = videos.iter().map(|video| Labels::from_iter(video.labels.iter().copied()));
        let labels = Vec::from_iter(labels);
        let usual = [BackwardDependency, ForwardCancellation, Implication, Exclusivity];
        let more = usual.into_iter().chain([NotNext, MinDuration, MaxDuration]);
        let sources = [
            "true".to_owned(),
            Mining::default().kinds(usual).mine(classes, &labels)?.to_string(),
            Mining::default().kinds(more).mine(classes, &labels)?.to_string(),
        ];
        let compile = |source: &String| {
            let program =
                Options::default().atoms(classes).scores(Scores::Softmax).parse(source)?;
            Ok((program.clone(), program.decoder()?))
        };
        Ok(Rules { sets: sources.iter().map(compile).collect::<Result<_>>()? })
    }

    pub fn program(&self, kind: Kind) -> &Program {
        &self.sets[kind as usize].0
    }

    pub fn decoder(&self, kind: Kind) -> &Decoder {
        &self.sets[kind as usize].1
    }
}
