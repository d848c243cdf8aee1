//! Learners, and the parts that they share. Nothing here touches a file, a clock or the terminal.

mod actor;
mod arena;
mod clustered;
mod defaults;
mod exploration;
pub mod imitation;
mod k_means;
pub mod rl;
mod scorer;
mod shape;
mod signal;
mod training;
mod transitions;

use std::borrow::Cow;

pub use actor::{Actor, Head};
pub use arena::{Arena, Experience, Oracle, Restarts};
pub use clustered::Clustered;
pub use defaults::Defaults;
pub use exploration::HeldNoise;
pub use scorer::Scorer;
use serde::de::DeserializeOwned;
use serde::{Deserialize, Serialize};
pub use shape::ActorShape;
pub use signal::{Hidden, Signal, StatesOnly};
pub use training::{Given, Training, start};
pub use transitions::Transitions;

use crate::env::{Episode, Failure, Spec, StoredPolicy, Table};
use crate::seed::Seed;

/// An algorithm in training: serialisable state with one step of progress.
pub trait Learner: Serialize + DeserializeOwned + 'static {
    /// One line for `mynah list`.
    const ABOUT: &'static str;
    /// The default of every setting, as the TOML that [`Defaults`] reads.
    const DEFAULTS: &'static str;
    /// The settings. Each field is a key of the suite.
    type Settings: Serialize + DeserializeOwned;
    /// `f32` for a learner that sees the true reward, [`Hidden`] for one that must not, and [`StatesOnly`] for one
    /// that must not see the demonstrations' actions either.
    type Reward: Signal;
    /// What it learns.
    type Policy: StoredPolicy;

    /// What a run with these settings needs, or why it cannot work in this environment.
    fn needs(settings: &Self::Settings, spec: &Spec) -> Result<Needs, String>;

    /// The state before any training.
    fn new(settings: Self::Settings, setup: &Setup<Self::Reward>) -> Self;

    /// Does one round of training, such as a rollout and its updates.
    fn advance(&mut self, arena: &mut Arena<Self::Reward>, log: &mut Diagnostics) -> Result<(), Failure>;

    /// The share of training that is done. Training ends when it reaches 1.
    fn progress(&self) -> f64;

    /// How many of its steps so far were taken before it first used the demonstrations.
    fn steps_before(&self) -> u64 {
        0
    }

    /// The policy as it stands.
    fn policy(&self) -> Self::Policy;
}

/// What a run needs. A suite is checked against this before any training.
#[derive(Clone, Copy, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Needs {
    /// The number of environment slots that it steps. 0 for an offline learner.
    pub slots: usize,
    /// Its `steps` are rounded up to a multiple of this, unless it is 0.
    pub round: u64,
    /// Whether it learns from demonstrations.
    pub demonstrations: bool,
    /// Whether it asks the expert what to do.
    pub queries: bool,
    /// Whether it needs the environment's [`Table`].
    pub table: bool,
    /// Whether its policy comes with a recovered reward.
    pub recovers_reward: bool,
    /// Whether it sets the environment to given states.
    pub settable: bool,
    /// Whether it needs an environment with a [`Crowd`](crate::env::Crowd).
    pub crowd: bool,
    /// Roughly how many multiply-adds it takes. This orders the jobs and estimates the time left.
    pub cost: f64,
    /// Roughly how many floats it holds at once.
    pub floats: f64,
    /// Roughly how many floats it derives from each step of the demonstrations, besides its copy of the transitions.
    pub floats_per_demonstration_step: f64,
}

/// What a learner is given at the start.
pub struct Setup<'a, R> {
    /// The environment.
    pub spec: &'a Spec,
    /// The root of the learner's random streams.
    pub seed: Seed,
    /// Its states and dynamics, for a learner that needs them.
    pub table: Option<&'a Table>,
    demonstrations: &'a [Episode],
    reward: std::marker::PhantomData<R>,
}

impl<R: Signal> Setup<'_, R> {
    /// The demonstrations, without what the learner may not see. Each episode keeps every `every`th step, from a random offset that
    /// is the same for every algorithm.
    pub fn transitions(&self, every: usize) -> Transitions<R::Actions> {
        R::shown(Transitions::of(self.demonstrations, self.spec, every, &mut self.seed.stream("subsample")))
    }
}

impl Setup<'_, Hidden> {
    /// The whole demonstrations, with no word of their rewards or success.
    pub fn unrewarded(&self) -> Vec<Episode> {
        self.demonstrations.iter().map(|episode| Episode { rewards: None, success: None, ..episode.clone() }).collect()
    }
}

impl Setup<'_, f32> {
    /// The demonstrations with their rewards, for RL with demonstrations.
    pub fn episodes(&self) -> &[Episode] {
        self.demonstrations
    }
}

/// The means of named quantities over a stretch of training.
#[derive(Default, Serialize, Deserialize)]
pub struct Diagnostics(Vec<(Cow<'static, str>, f64, u64)>);

impl Diagnostics {
    /// Adds a value to the mean of that name. One that is not finite ends the run as diverged.
    pub fn record(&mut self, name: &'static str, value: f32) {
        match self.0.iter_mut().find(|entry| entry.0 == name) {
            Some((_, sum, count)) => (*sum, *count) = (*sum + f64::from(value), *count + 1),
            None => self.0.push((name.into(), value.into(), 1)),
        }
    }

    /// The mean of each quantity so far.
    pub fn means(&self) -> impl Iterator<Item = (&str, f64)> {
        self.0.iter().map(|(name, sum, count)| (&**name, sum / *count as f64))
    }
}
