//! What a learner may see, as a type.

use serde::{Deserialize, Serialize};

use super::Transitions;

mod sealed {
    pub trait Sealed {}
    impl Sealed for f32 {}
    impl Sealed for super::Hidden {}
    impl Sealed for super::StatesOnly {}
}

/// What a learner receives in place of the true reward: `f32`, [`Hidden`] or [`StatesOnly`].
pub trait Signal: sealed::Sealed + Copy + 'static {
    /// Whether the reward gets through.
    const VISIBLE: bool = false;
    /// Whether the demonstrations' actions are withheld.
    const STATES_ONLY: bool = false;
    /// What it receives of those actions.
    type Actions;

    /// What the learner receives for this reward.
    fn from_reward(reward: f32) -> Self;

    /// What the learner receives of these demonstrations.
    fn shown(demonstrations: Transitions) -> Transitions<Self::Actions>;
}

impl Signal for f32 {
    const VISIBLE: bool = true;
    type Actions = Vec<f32>;

    fn from_reward(reward: f32) -> Self {
        reward
    }

    fn shown(demonstrations: Transitions) -> Transitions {
        demonstrations
    }
}

/// An imitator's reward, which holds nothing.
///
/// ```compile_fail,E0308
/// use mynah::algo::{Experience, Hidden};
/// fn peek(experience: &Experience<Hidden>) -> f32 {
///     experience.rewards[0]
/// }
/// ```
#[derive(Clone, Copy, Debug, Serialize, Deserialize)]
pub struct Hidden;

impl Signal for Hidden {
    type Actions = Vec<f32>;

    fn from_reward(_: f32) -> Self {
        Self
    }

    fn shown(demonstrations: Transitions) -> Transitions {
        demonstrations
    }
}

/// As [`Hidden`], for a learner whose demonstrations come without their actions.
///
/// ```compile_fail,E0308
/// use mynah::algo::{Setup, StatesOnly};
/// fn peek(setup: &Setup<StatesOnly>) -> Vec<f32> {
///     setup.transitions(1).actions
/// }
/// ```
#[derive(Clone, Copy, Debug, Serialize, Deserialize)]
pub struct StatesOnly;

impl Signal for StatesOnly {
    const STATES_ONLY: bool = true;
    type Actions = ();

    fn from_reward(_: f32) -> Self {
        Self
    }

    fn shown(demonstrations: Transitions) -> Transitions<()> {
        demonstrations.without_actions()
    }
}
