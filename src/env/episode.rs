//! A whole episode.

use serde::{Deserialize, Serialize};

use super::Observations;
use crate::trajectory::Shown;

/// How an episode ended.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum End {
    /// The task's own rule ended it. Nothing follows, so nothing is bootstrapped.
    Terminated,
    /// It was cut off, as by a time limit. Its last state still has a value.
    Truncated,
}

/// Raw observations and executed actions, from a reset to an end.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(remote = "Self")]
pub struct Episode {
    /// One more than there are steps: the last is where the episode ended.
    pub observations: Observations,
    /// A row for each step.
    pub actions: Vec<f32>,
    /// The true reward of each step, if it is known.
    pub rewards: Option<Vec<f32>>,
    /// How it ended.
    pub end: End,
    /// Whether it succeeded, if that is known.
    pub success: Option<bool>,
}

crate::codec::checked!(Episode, "an episode has no observation");

impl Episode {
    fn is_sound(&self) -> bool {
        self.observations.rows() > 0
    }

    /// The number of steps.
    pub fn steps(&self) -> usize {
        self.observations.rows() - 1
    }

    /// The values of each action, or 0 if it has none. It must have a step.
    pub fn action_width(&self) -> usize {
        self.actions.len() / self.steps()
    }

    /// Its floats and actions, as a view of a trajectory.
    pub fn shown(&self) -> Shown<'_> {
        let width = self.observations.layout().floats;
        Shown { observations: self.observations.floats(), width, steps: self.steps(), actions: &self.actions }
    }

    /// The sum of the rewards.
    pub fn total_reward(&self) -> Option<f64> {
        Some(self.rewards.as_ref()?.iter().map(|&reward| f64::from(reward)).sum())
    }
}
