//! Fails a rollout whose episodes outgrow memory, before an allocation can abort the process.

use std::cell::Cell;

use crate::env::{Failure, Observations, Policy, Spec};
use crate::seed::Rng;
use crate::suite::memory::{format_bytes, get_step_bytes};

/// The most memory that the episodes of one rollout may take.
#[derive(Clone, Copy)]
pub struct RolloutLimit {
    pub max_bytes: f64,
    /// The settings that decide the number of episodes, for the error message.
    pub settings: &'static str,
}

thread_local! {
    static LIMIT: Cell<RolloutLimit> = const { Cell::new(RolloutLimit { max_bytes: f64::INFINITY, settings: "" }) };
}

impl RolloutLimit {
    /// Applies the limit to every rollout of `job`, which runs on this thread.
    pub fn apply<T>(self, job: impl FnOnce() -> T) -> T {
        let outer_limit = LIMIT.replace(self);
        let result = job();
        LIMIT.set(outer_limit);
        result
    }
}

/// Counts the steps that a rollout holds.
#[derive(Default)]
pub(super) struct StepCounter {
    running_episodes: Cell<usize>,
    held_steps: Cell<usize>,
}

impl StepCounter {
    /// Records the end of an episode, of which `dropped_steps` are freed.
    pub fn finish_episode(&self, dropped_steps: usize) {
        self.running_episodes.update(|count| count - 1);
        self.held_steps.update(|count| count - dropped_steps);
    }
}

/// Wraps a rollout's policy, and fails instead of acting once the episodes exceed the thread's limit.
pub(super) struct LimitedPolicy<'a> {
    policy: &'a mut dyn Policy,
    counter: &'a StepCounter,
    step_bytes: f64,
    limit: RolloutLimit,
}

impl<'a> LimitedPolicy<'a> {
    pub fn new(policy: &'a mut dyn Policy, counter: &'a StepCounter, spec: &Spec) -> Self {
        Self { policy, counter, step_bytes: get_step_bytes(spec), limit: LIMIT.get() }
    }
}

impl Policy for LimitedPolicy<'_> {
    fn begin(&mut self, slot: usize) {
        self.counter.running_episodes.update(|count| count + 1);
        self.policy.begin(slot);
    }

    fn act(
        &mut self,
        observations: &Observations,
        chance: Option<&mut [Rng]>,
        actions: &mut [f32],
    ) -> Result<(), Failure> {
        self.counter.held_steps.update(|count| count + self.counter.running_episodes.get());
        if self.counter.held_steps.get() as f64 * self.step_bytes > self.limit.max_bytes {
            return Err(Failure::Outside(format!(
                "not enough memory: its episodes exceed the {} available for them; lower {} or the environment's `horizon`",
                format_bytes(self.limit.max_bytes),
                self.limit.settings
            )));
        }
        self.policy.act(observations, chance, actions)
    }
}
