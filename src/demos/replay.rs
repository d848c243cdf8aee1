//! Recorded steps, taken again in an environment.

use crate::env::{Blueprint, Env, Episode, Failure, Observation, Observations, Outcome};

/// One slot of an environment that can be set to a state.
pub struct Replayer {
    env: Box<dyn Env>,
    next: Observations,
    /// The steps of each episode that came before its first row.
    pub(super) lost: usize,
}

impl Replayer {
    /// Opens the slot.
    pub fn new(blueprint: &dyn Blueprint) -> Result<Self, Failure> {
        Ok(Self {
            env: blueprint.open(1)?,
            next: Observations::zeros(blueprint.spec().observations.layout(), 1),
            lost: 0,
        })
    }

    /// Moves to the state behind the observation of an episode's step. After its first step, what the observation does
    /// not show is carried on from the step before. `seed` decides the episode's chance.
    pub fn follow(&mut self, observation: Observation, step: usize, seed: u64) -> Result<(), Failure> {
        let is_moved = step > 0 && self.env.correct(0, observation);
        if is_moved { Ok(()) } else { self.env.set(0, seed, observation, self.lost + step) }
    }

    /// Takes an action from where it is.
    pub fn step(&mut self, action: &[f32]) -> Result<Outcome, Failure> {
        let mut outcome = [Outcome::default()];
        self.env.step(action, &mut self.next, &mut outcome)?;
        Ok(outcome[0])
    }

    /// Where the last step led.
    pub fn observation(&self) -> Observation<'_> {
        self.next.row(0)
    }

    /// Where the last step led, as a batch of one row.
    pub(super) fn observations(&self) -> &Observations {
        &self.next
    }

    /// What an episode's actions bring from its start, with no correction. The last is held until the episode ends.
    pub fn play(&mut self, recorded: &Episode, seed: u64) -> Result<Episode, Failure> {
        let (steps, width) = (recorded.steps(), recorded.action_width());
        let (mut observations, mut actions, mut rewards) = (recorded.observations.select(&[0]), Vec::new(), Vec::new());
        self.follow(observations.row(0), 0, seed)?;
        loop {
            let action = &recorded.actions[rewards.len().min(steps - 1) * width..][..width];
            let Outcome { reward, end, success } = self.step(action)?;
            observations.push(self.observation());
            actions.extend_from_slice(action);
            rewards.push(reward);
            if let Some(end) = end {
                return Ok(Episode { observations, actions, rewards: Some(rewards), end, success });
            }
        }
    }
}
