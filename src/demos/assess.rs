//! Loads a recording under one [`Reading`], and reports what is wrong with the result.

use super::complete::{UnusableEpisode, complete_episodes};
use super::validate::{ActionCorrection, Evidence, Validator};
use super::{Demonstrations, Reading, Recording};
use crate::env::Blueprint;

/// A recording's episodes under one reading, with everything that speaks against that reading.
pub(super) struct Assessment {
    pub demonstrations: Demonstrations,
    pub evidence: Result<Evidence, String>,
    /// The first fault's location and likely cause.
    pub fault: Option<String>,
    /// Whether only the rewards are at fault.
    pub is_reward_fault: bool,
    /// A change to the actions that explains the steps much better.
    pub action_correction: Option<ActionCorrection>,
    /// "episode E, step S" of the first used step.
    pub first_location: String,
    pub unusable_episode: Option<UnusableEpisode>,
    /// The horizon that holds every episode, at the file's time step.
    pub required_horizon: usize,
    /// Whether an episode would have no known end under a longer horizon.
    pub relies_on_horizon: bool,
}

impl Assessment {
    /// Returns true if no check found anything, although an episode may still be unusable.
    pub fn fits(&self) -> bool {
        self.fault.is_none() && self.action_correction.is_none()
    }
}

/// Assesses recordings for one environment.
pub(super) struct Assessor<'a> {
    pub blueprint: &'a dyn Blueprint,
    pub validator: Validator,
}

impl Assessor<'_> {
    /// Fails if `recording` holds a value that no episode of the environment can have.
    pub fn assess(&mut self, recording: &Recording, reading: &Reading) -> Result<Assessment, String> {
        let segmentation = self.validator.segment(recording, reading);
        let corrections = segmentation.corrections;
        let completion = complete_episodes(&segmentation.episodes, self.blueprint, reading)?;
        let used_episodes = &completion.used_episodes;
        // An exact environment has one time step, so a file at another one is compared with it, and does not fit.
        let is_retimed = completion.is_retimed && !self.blueprint.spec().exact;
        let verdict = self.validator.check(recording, reading, segmentation, used_episodes, is_retimed);
        let max_length = used_episodes.iter().map(|episode| episode.step_count).max().unwrap_or(0);
        Ok(Assessment {
            is_reward_fault: verdict.is_reward_fault || (verdict.fault.is_none() && completion.reward_fault.is_some()),
            fault: verdict.fault.or(completion.reward_fault),
            evidence: verdict.evidence,
            action_correction: verdict.action_correction,
            first_location: used_episodes[0].format_location(0),
            unusable_episode: completion.unusable_episode,
            required_horizon: max_length + completion.demonstrations.lost,
            relies_on_horizon: completion.relies_on_horizon,
            demonstrations: Demonstrations { kind: recording.kind, corrections, ..completion.demonstrations },
        })
    }
}
