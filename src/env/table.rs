//! A task whose states can all be listed.

use super::Observations;

/// The states of a task with discrete actions, and how it moves between them. It holds no reward.
#[derive(Clone, Debug)]
pub struct Table {
    /// What each state looks like. No two are the same.
    pub states: Observations,
    /// For each state and then each action, the states that may follow with their probabilities. A state in which an
    /// episode has terminated has none.
    pub successors: Vec<Vec<(usize, f32)>>,
}
