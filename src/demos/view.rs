//! A borrowed range of a recorded episode's steps.

use std::ops::Range;

use super::recording::{EndFlag, NextMismatch, Recorded, Recording};
use crate::env::End;

/// Consecutive steps of a [`Recorded`] episode, with the file's own values.
#[derive(Clone)]
pub(super) struct EpisodeView<'a> {
    /// The file's name for the episode.
    pub name: &'a str,
    /// Index in the recorded episode of the first step.
    pub first_step: usize,
    pub step_count: usize,
    pub observation_width: usize,
    /// 0 if the file has no actions.
    pub action_width: usize,
    /// `step_count` rows.
    pub observations: &'a [f32],
    /// The observation after the last step, if the file has it.
    pub last_observation: Option<&'a [f32]>,
    pub actions: &'a [f32],
    pub rewards: Option<&'a [f32]>,
    pub end: Option<End>,
    /// Whether `end` comes from a flag on the last step.
    pub is_end_flagged: bool,
    inner_flags: &'a [EndFlag],
    next_mismatches: &'a [NextMismatch],
}

impl Recording {
    /// Returns a view of each whole episode.
    pub(super) fn view_episodes(&self) -> Vec<EpisodeView<'_>> {
        self.episodes.iter().map(|episode| self.view_episode(episode)).collect()
    }

    fn view_episode<'a>(&self, episode: &'a Recorded) -> EpisodeView<'a> {
        let step_count = self.steps(episode);
        let (observations, remainder) = episode.observations.split_at(step_count * self.observation_width);
        EpisodeView {
            name: &episode.name,
            first_step: 0,
            step_count,
            observation_width: self.observation_width,
            action_width: self.action_width,
            observations,
            last_observation: remainder.get(..self.observation_width),
            actions: &episode.actions,
            rewards: episode.rewards.as_deref(),
            end: episode.end,
            is_end_flagged: episode.end.is_some() && !episode.is_end_assumed,
            inner_flags: &episode.inner_flags,
            next_mismatches: &episode.next_mismatches,
        }
    }
}

impl<'a> EpisodeView<'a> {
    /// Returns the observation before `step`.
    pub fn observation(&self, step: usize) -> &'a [f32] {
        &self.observations[step * self.observation_width..][..self.observation_width]
    }

    /// Returns the observation after `step`, which the file may lack for the last step.
    pub fn next_observation(&self, step: usize) -> Option<&'a [f32]> {
        if step + 1 < self.step_count { Some(self.observation(step + 1)) } else { self.last_observation }
    }

    /// Returns the action of `step`, which is empty if the file has no actions.
    pub fn action(&self, step: usize) -> &'a [f32] {
        &self.actions[step * self.action_width..][..self.action_width]
    }

    /// Returns the number of steps that have a next observation.
    pub fn transition_count(&self) -> usize {
        self.step_count.saturating_sub(usize::from(self.last_observation.is_none()))
    }

    /// Iterates over the observations before and after each step that has both.
    pub fn transitions(&self) -> impl Iterator<Item = (&'a [f32], &'a [f32])> {
        (0..self.step_count).filter_map(|step| Some((self.observation(step), self.next_observation(step)?)))
    }

    /// Iterates over the end flags before the last step, with steps counted from the start of the view.
    pub fn inner_flags(&self) -> impl Iterator<Item = EndFlag> {
        self.inner_flags.iter().map(|flag| EndFlag { step: flag.step - self.first_step, end: flag.end })
    }

    /// Iterates over the steps whose `next_observations` differ from the following row, with those values.
    pub fn next_mismatches(&self) -> impl Iterator<Item = (usize, &'a [f32])> {
        self.next_mismatches.iter().map(|mismatch| (mismatch.step - self.first_step, &mismatch.next_observation[..]))
    }

    /// Returns the view of `steps`, which keeps `end`. A non-empty view needs a non-empty range.
    pub fn slice(&self, steps: Range<usize>) -> Self {
        let first_step = self.first_step + steps.start;
        let inner_end = (self.first_step + steps.end).saturating_sub(1).max(first_step);
        let flag_index = |step| self.inner_flags.partition_point(|flag| flag.step < step);
        let mismatch_index = |step| self.next_mismatches.partition_point(|mismatch| mismatch.step < step);
        // A mismatch on the last step of the whole episode is not an episode boundary, so it stays.
        let mismatch_end = if steps.end == self.step_count { usize::MAX } else { inner_end };
        Self {
            first_step,
            step_count: steps.len(),
            observations: &self.observations[steps.start * self.observation_width..steps.end * self.observation_width],
            last_observation: steps.end.checked_sub(1).and_then(|step| self.next_observation(step)),
            actions: &self.actions[steps.start * self.action_width..steps.end * self.action_width],
            rewards: self.rewards.map(|rewards| &rewards[steps.clone()]),
            inner_flags: &self.inner_flags[flag_index(first_step)..flag_index(inner_end)],
            next_mismatches: &self.next_mismatches[mismatch_index(first_step)..mismatch_index(mismatch_end)],
            ..*self
        }
    }

    /// Pairs each observation with the action and reward `offset` rows later. The view loses `|offset|` steps.
    pub fn shift_actions(&self, offset: i8) -> Self {
        if offset == 0 || self.action_width == 0 {
            return self.clone();
        }
        let lost_steps = usize::from(offset.unsigned_abs()).min(self.step_count);
        let earlier = self.slice(0..self.step_count - lost_steps);
        let later = self.slice(lost_steps..self.step_count);
        let (observed, acted) = if offset > 0 { (earlier, later) } else { (later, earlier) };
        Self { actions: acted.actions, rewards: acted.rewards, ..observed }
    }

    /// Returns "episode E, step S" in the file's own numbering.
    pub fn format_location(&self, step: usize) -> String {
        format!("episode {}, step {}", self.name, self.first_step + step)
    }
}
