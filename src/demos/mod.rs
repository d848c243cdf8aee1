//! Demonstrations in files: finding them, reading them, and completing them for an environment.
//!
//! Nothing in a file is ever executed.

mod advice;
mod assess;
mod bundle;
mod columns;
mod complete;
mod inferred;
mod key_order;
mod locate;
mod read;
mod reading;
mod recording;
mod replay;
mod retime;
mod validate;
mod view;
pub mod write;

use assess::Assessor;
pub use bundle::{Bundle, read_file};
pub use columns::{Columns, Names};
pub use inferred::Inferred;
use key_order::OrderedRecording;
pub use locate::{Address, Shelves};
pub use reading::{KeyOrder, Reading};
use recording::Recorded;
pub use recording::Recording;
pub use replay::Replayer;
use serde::{Deserialize, Serialize};
use validate::Validator;
pub use validate::{Corrections, Evidence, Method};

use crate::env::{Blueprint, Episode};

/// The most bytes in a file or a folder, and in the arrays of a file once unpacked.
pub const MAX_BYTES: u64 = 2 << 30;

/// Who or what made a set of demonstrations.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum Kind {
    /// A recording of a person.
    Human,
    /// A policy trained on the true reward.
    Rl,
    /// A program written by hand.
    Scripted,
    /// A file's actions, played again in the environment.
    Replayed,
    /// The file does not say, and neither does the suite.
    #[default]
    Unknown,
}

impl Kind {
    /// Its name in suites and results.
    pub fn name(self) -> &'static str {
        match self {
            Self::Human => "human",
            Self::Rl => "rl",
            Self::Scripted => "scripted",
            Self::Replayed => "replayed",
            Self::Unknown => "unknown",
        }
    }
}

/// The episodes of a file, fit for an environment.
#[derive(Default)]
pub struct Demonstrations {
    /// Those that are kept, in the file's order and at its own time step.
    pub episodes: Vec<Episode>,
    /// The same at the environment's time step, if that is another.
    retimed: Vec<Episode>,
    /// How many episodes the file has, kept or not.
    pub in_file: usize,
    /// How many action values were outside the environment's bounds, and so were clipped.
    pub clipped: usize,
    /// How many steps came after a success, and so were cut.
    pub cut: usize,
    /// How many episodes lack a last observation that the environment could not supply, and so repeat the one before.
    pub repeated: usize,
    /// How many steps each episode lost to `action_offset`.
    pub lost: usize,
    /// The changes to its episode boundaries.
    pub corrections: Corrections,
    /// The order in which a flat `Dict` observation was read, if there were two possible ones.
    pub key_order: Option<KeyOrder>,
    /// What comparing its steps with the environment's showed, or why none were compared.
    pub evidence: Option<Result<Evidence, String>>,
    /// Who the file says made it.
    pub kind: Option<Kind>,
    /// Where and why it does not fit the environment, if it does not, with a setting that is known to fix that.
    pub misfit: Option<String>,
}

impl Demonstrations {
    /// Reads a file or a folder in any format.
    pub fn parse(bundle: impl Into<Bundle>, env: &dyn Blueprint, reading: &Reading) -> Result<Self, String> {
        Self::complete(&Recording::read(bundle.into(), reading, Some(env))?, env, reading)
    }

    /// Completes the episodes of `recording` for `env`, and validates them. The outcome of that is in `misfit`.
    pub fn complete(recording: &Recording, env: &dyn Blueprint, reading: &Reading) -> Result<Self, String> {
        let spec = env.spec();
        complete::check_shape(recording, &spec, &env.encoding(), reading)?;
        let mut assessor = Assessor { blueprint: env, validator: Validator::new(env, recording.action_width > 0) };
        let OrderedRecording { recording, assessment, key_order } = assessor.order_components(recording, reading)?;
        let misfit = assessor.explain_misfit(&recording, reading, &assessment);
        if let Some(episode) = &assessment.unusable_episode {
            return Err(advice::describe_unusable_episode(episode, spec.horizon, &assessment, misfit.as_ref()));
        }
        let misfit = misfit.map(|misfit| misfit.message);
        Ok(Self { misfit, key_order, evidence: Some(assessment.evidence), ..assessment.demonstrations })
    }

    /// Whether the file has actions.
    pub fn has_actions(&self) -> bool {
        !self.episodes[0].actions.is_empty()
    }

    /// The episodes at the environment's time step, as learners are shown them and as their motion is measured.
    pub fn in_step(&self) -> &[Episode] {
        if self.retimed.is_empty() { &self.episodes } else { &self.retimed }
    }
}
