//! What a policy may have learned besides how to act: a reward, or several ways of acting.

use super::{End, Episode, Observations};

/// Steps to be rewarded, a row each.
#[derive(Clone, Copy)]
pub struct Steps<'a> {
    /// Where each started.
    pub from: &'a Observations,
    /// What was executed.
    pub actions: &'a [f32],
    /// Where each led.
    pub to: &'a Observations,
    /// How the episode ended there, if it did.
    pub ends: &'a [Option<End>],
}

/// A reward that was recovered from demonstrations.
pub trait Reward {
    /// The reward of each step.
    fn of(&self, steps: Steps) -> Vec<f32>;

    /// What its shaping term adds to each step, if it has one. That changes no optimal policy.
    fn shaping(&self, steps: Steps) -> Option<Vec<f32>>;
}

/// A policy with several ways of acting, each under a code.
pub trait Modal {
    /// The number of codes.
    fn codes(&self) -> usize;

    /// Every episode from now on takes this code.
    fn fix(&mut self, code: usize);

    /// The code that best explains an episode.
    fn code_of(&self, episode: &Episode) -> usize;
}
