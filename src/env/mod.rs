//! Environments and policies, and the episodes that they make together.
//!
//! Most environments implement [`Task`], which describes one agent in a world of its own. One whose slots share a
//! world, or live in another process, implements [`Blueprint`] and [`Env`] itself.

pub mod classic;
mod codebook;
pub mod crafting;
pub mod doors;
mod encoding;
mod episode;
pub mod helicopter;
pub mod landing;
mod learned;
mod motion;
mod observations;
mod policy;
mod policy_file;
mod quantization;
mod rollout;
mod sketch;
mod space;
mod table;
mod task;
pub mod traffic;

pub use codebook::Codebook;
pub use encoding::{Component, Encoding, EnvSpec, Part};
pub use episode::{End, Episode};
pub use learned::{Modal, Reward, Steps};
pub use motion::{Measure, Motion, Quantity, Scene, View};
pub use observations::{Layout, Observation, ObservationMut, Observations, select_rows};
pub use policy::{Noisy, Policy, Random, Script, StoredPolicy};
pub use policy_file::{ActionEncoding, PolicyHeader, add_action_encoding, save_policy};
pub use quantization::{Precision, Quantization};
pub use rollout::{Actions, MAX_ROLLOUT_SLOTS, Starts, roll_out, start_seed};
use serde::{Deserialize, Serialize};
pub use sketch::{Handles, Key, Sketch, Stick};
pub use space::{ActionSpace, Element, Field, ObservationSpace};
pub use table::Table;
pub use task::{Solo, Task};

use crate::trajectory::Points;

/// Why a job could not finish.
#[derive(Clone, Debug, PartialEq, thiserror::Error)]
pub enum Failure {
    /// The same job would fail again, as when it diverges. This is stored as its result.
    #[error("{0}")]
    Run(String),
    /// Another process failed or memory was short, which may pass. This is shown as its result, and the next command
    /// tries again.
    #[error("{0}")]
    Outside(String),
    /// The machine failed, as when the disk is full. Nothing is stored, so the next command tries again.
    #[error("{0}")]
    Machine(String),
}

/// The metric by which an environment ranks policies.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum Ranking {
    /// The mean return.
    Return,
    /// The share of episodes that succeed.
    Success,
}

/// What an environment is, apart from its dynamics.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Spec {
    /// What the agent sees.
    pub observations: ObservationSpace,
    /// What the agent can do.
    pub actions: ActionSpace,
    /// An episode is cut off after this many steps.
    pub horizon: usize,
    /// What counts as success, in words.
    pub success: String,
    /// The metric that ranks policies.
    pub ranked_by: Ranking,
    /// Whether [`Env::set`] works.
    pub settable: bool,
    /// Whether an observation and an action decide a step, and these rules are the task itself and not a model of it.
    /// A file of demonstrations must then agree with them.
    pub exact: bool,
    /// The RL algorithm or script that demonstrates when a suite names no expert.
    pub default_expert: String,
}

impl Spec {
    /// The length of an observation as a network's input.
    pub fn features(&self) -> usize {
        self.observations.layout().features()
    }

    /// The length of an observation and an action as a network's input.
    pub fn pair_width(&self) -> usize {
        self.features() + self.actions.dimensions()
    }

    /// The same, for a network that sees flat vectors of this length.
    pub fn seeing(&self, width: usize) -> Self {
        Self { observations: ObservationSpace::vector(width), ..self.clone() }
    }
}

/// What one step brought one slot.
#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub struct Outcome {
    /// The true reward.
    pub reward: f32,
    /// How the episode ended, if it did.
    pub end: Option<End>,
    /// Whether it ended in success, where the environment says.
    pub success: Option<bool>,
}

/// A picture, by rows of red, green and blue bytes.
pub struct Image {
    /// In pixels.
    pub width: u32,
    /// In pixels.
    pub height: u32,
    /// From the top left.
    pub pixels: Vec<u8>,
}

/// What an environment says of the recorded agents that it is made from. Its [starts](Blueprint::starts) are those of
/// the held-out ones.
pub struct Crowd {
    /// The starts of those that may be shown, in order.
    pub shown: Observations,
    /// The slots that an evaluation needs, if all of its episodes share one world.
    pub together: Option<usize>,
    /// Whether a script made the recording.
    pub is_scripted: bool,
}

impl Crowd {
    /// The script that follows the recording.
    pub const RECORDED: &str = "recorded";

    /// The first of the starts that may be shown, or all of them.
    pub fn first(&self, count: usize) -> Observations {
        self.shown.select(&Vec::from_iter(0..count.min(self.shown.rows())))
    }
}

/// A row of agent slots, each starting and ending on its own.
pub trait Env {
    /// Starts an episode in a slot, and writes its first observation. `seed` decides all of the episode's chance.
    fn reset(&mut self, slot: usize, seed: u64, observation: ObservationMut) -> Result<(), Failure>;

    /// Steps every slot with a live episode, by one row of `actions`, each within the action space.
    ///
    /// A slot whose episode has ended sits out until it is reset: its action is ignored, and its observation and
    /// outcome are left as they are.
    fn step(
        &mut self,
        actions: &[f32],
        observations: &mut Observations,
        outcomes: &mut [Outcome],
    ) -> Result<(), Failure>;

    /// Starts an episode in a slot from the state behind an observation, as if `age` steps had passed.
    fn set(&mut self, _slot: usize, _seed: u64, _observation: Observation, _age: usize) -> Result<(), Failure> {
        Err(Failure::Run("this environment cannot be set to a state".into()))
    }

    /// Writes what a slot that was just set sees, where that may differ from the observation that it was set to.
    fn look(&mut self, _slot: usize, _observation: ObservationMut) {}

    /// Ends all episodes. From now on, each run of this many slots shares a world, if it has a [`Crowd`].
    fn share(&mut self, _slots: usize) {}

    /// Whether the time has come for a slot to be set to this start. It has whenever no episode is live.
    fn is_due(&self, _slot: usize, _start: Observation) -> bool {
        true
    }

    /// Moves a slot's live episode to an observation, and keeps the part of its state that no observation shows.
    /// `false` if it did nothing, since there is no such episode or no such part.
    fn correct(&mut self, _slot: usize, _observation: Observation) -> bool {
        false
    }

    /// The environment's own picture of its first slot, if it was opened to be watched and has one.
    fn image(&mut self) -> Result<Option<Image>, Failure> {
        Ok(None)
    }

    /// The state of all slots, for a checkpoint. `None` if it cannot be saved.
    fn save(&self) -> Option<Vec<u8>> {
        None
    }

    /// Returns to a state from [`Env::save`].
    fn restore(&mut self, _saved: &[u8]) -> Result<(), Failure> {
        Err(Failure::Run("this environment cannot be restored".into()))
    }
}

/// An environment with its settings fixed, from which batches are made.
pub trait Blueprint {
    /// What the environment is.
    fn spec(&self) -> Spec;

    /// A batch of slots, none of them started.
    fn open(&self, slots: usize) -> Result<Box<dyn Env>, Failure>;

    /// How files hold its observations and actions.
    fn encoding(&self) -> Encoding {
        Encoding::of(&self.spec().observations)
    }

    /// How its continuous actions are rounded before they are executed, if they are.
    fn quantization(&self) -> Option<Quantization> {
        None
    }

    /// One slot, which may be asked for its [`Env::image`].
    fn open_to_watch(&self) -> Result<Box<dyn Env>, Failure> {
        self.open(1)
    }

    /// The scripted experts, by name.
    fn scripts(&self) -> Vec<(&'static str, Box<dyn Policy>)> {
        Vec::new()
    }

    /// Its starts, if they are few and equally likely. Rollouts then take them in turn, and it must be settable.
    fn starts(&self) -> Option<Observations> {
        None
    }

    /// The recorded agents that it is made from, if it is.
    fn crowd(&self) -> Option<Crowd> {
        None
    }

    /// Its states and dynamics, if they can be listed.
    fn table(&self) -> Option<Table> {
        None
    }

    /// The distinct ways to do it, each as a measure that is 1 for an episode done that way. No learner sees them.
    fn modes(&self) -> Vec<Measure> {
        Vec::new()
    }

    /// The stages of it in order, as those of its measures that are 1 for an episode that got there.
    fn milestones(&self) -> Vec<Measure> {
        Vec::new()
    }

    /// The positions of its [`Motion`] at each step of the one trajectory that is intended, if there is one. No learner sees them.
    fn intended(&self) -> Option<Points> {
        None
    }

    /// Where an observation holds the agent's motion, if it does.
    fn motion(&self) -> Option<Motion> {
        None
    }

    /// Its own measures of an episode.
    fn measures(&self) -> Vec<Measure> {
        Vec::new()
    }

    /// How its episodes are drawn, if they can be.
    fn scene(&self) -> Option<Scene> {
        None
    }

    /// A drawing of an observation, for a person to watch.
    fn sketch(&self, _observation: Observation) -> Option<Sketch> {
        None
    }

    /// How a person acts, where digits, or sticks that move by a quarter of their range, do not suit.
    fn handles(&self) -> Option<Handles> {
        None
    }

    /// Refuses settings that are each valid and yet make no task.
    fn validate(&self) -> Result<(), String> {
        Ok(())
    }
}

/// Fails if the first `observation` of an episode has a value that is not finite.
pub(crate) fn check_reset(observation: Observation) -> Result<(), Failure> {
    let Some(index) = observation.floats.iter().position(|value| !value.is_finite()) else { return Ok(()) };
    Err(Failure::Run(format!(
        "the environment's `reset` returned an observation with {} at index {index}, which is not a finite number",
        observation.floats[index]
    )))
}

/// Fails if a step gave a value that is not a finite number.
pub(crate) fn check_step(observations: &Observations, outcomes: &[Outcome]) -> Result<(), Failure> {
    let cause = if let Some(outcome) = outcomes.iter().find(|outcome| !outcome.reward.is_finite()) {
        format!("a reward of {}", outcome.reward)
    } else if observations.is_finite() {
        return Ok(());
    } else {
        let mut values = (0..observations.rows()).flat_map(|row| observations.row(row).floats.iter().enumerate());
        let (index, value) = values.find(|(_, value)| !value.is_finite()).expect("an observation is not finite");
        format!("an observation with {value} at index {index}")
    };
    Err(Failure::Run(format!("the environment returned {cause}, which is not a finite number")))
}
