//! Corrects episode boundaries where the file leaves no doubt about the right ones.

use std::collections::BTreeMap;

use super::continuity::StepSizes;
use super::reference::Reference;
use super::simulator::{Method, Simulator};
use crate::demos::view::EpisodeView;
use crate::env::End;

/// How many corrections of each kind a file needed.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Corrections {
    /// Episode boundaries that were added at a reset which the file's episode numbers or flags did not mark.
    pub added_boundaries: usize,
    /// Padding rows that were dropped after an end flag.
    pub padding_rows: usize,
    /// Rows that a Gymnasium vector environment logged between an end and its reset.
    pub autoreset_rows: usize,
    /// Last observations that were dropped because they belong to the next episode or are all zero.
    pub false_last_observations: usize,
    /// Episodes whose termination flag was changed to agree with the environment.
    pub changed_ends: usize,
}

/// Finds the boundaries of a file's episodes.
pub struct BoundaryCorrector<'a> {
    pub step_sizes: &'a StepSizes,
    pub reference: Option<&'a Reference>,
    pub simulator: Option<&'a mut Simulator>,
    pub horizon: usize,
    pub action_scale: &'a [f32],
    pub corrections: Corrections,
}

pub fn is_all_zero(values: &[f32]) -> bool {
    values.iter().all(|&value| value == 0.0)
}

/// Returns true if any value has a fractional part, so that two observations are not equal by chance.
pub fn is_real_valued(observation: &[f32]) -> bool {
    observation.iter().any(|value| (value * 100.0).fract() != 0.0)
}

/// Returns the recorder's own time limit: the length of the longest run of consecutive rows, if it occurs twice.
fn infer_time_limit(episodes: &[EpisodeView]) -> Option<usize> {
    let mut length_counts = BTreeMap::new();
    for episode in episodes {
        let mut start = 0;
        for end in episode.next_mismatches().map(|(step, _)| step + 1).chain([episode.step_count]) {
            *length_counts.entry(end - start).or_insert(0) += 1;
            start = end;
        }
    }
    length_counts.pop_last().filter(|&(_, count)| count >= 2).map(|(length, _)| length)
}

/// Returns true if the rows after `step` only fill a fixed-length array.
fn is_padded_after(episode: &EpisodeView, step: usize) -> bool {
    let remainder = episode.slice(step + 1..episode.step_count);
    let is_constant = remainder.transitions().all(|(before, after)| before == after);
    let has_zero_actions = remainder.action_width > 0 && is_all_zero(remainder.actions);
    let is_zero_after_first_row = is_all_zero(&remainder.observations[remainder.observation_width..]);
    (is_constant && remainder.step_count >= 2)
        || is_all_zero(remainder.observations)
        || (is_zero_after_first_row && has_zero_actions && remainder.rewards.is_none_or(is_all_zero))
}

impl BoundaryCorrector<'_> {
    /// Returns whether a reset could give `observation`, or `None` without a reference.
    fn is_start(&self, observation: &[f32]) -> Option<bool> {
        self.reference.map(|reference| reference.start_region.contains(observation))
    }

    fn is_jump_at(&self, episode: &EpisodeView, step: usize) -> bool {
        let next = episode.next_observation(step).filter(|_| step < episode.step_count);
        next.is_some_and(|next| self.step_sizes.is_jump(episode.observation(step), next))
    }

    /// Splits `episodes` at each certain reset, and drops the padding after an end flag.
    pub fn split_at_resets<'v>(&mut self, episodes: &[EpisodeView<'v>]) -> Vec<EpisodeView<'v>> {
        let time_limit = infer_time_limit(episodes);
        let mut pieces = Vec::new();
        for episode in episodes {
            self.split_episode(episode, time_limit, &mut pieces);
        }
        pieces
    }

    fn split_episode<'v>(
        &mut self,
        episode: &EpisodeView<'v>,
        time_limit: Option<usize>,
        pieces: &mut Vec<EpisodeView<'v>>,
    ) {
        let mut flags = episode.inner_flags().peekable();
        let mut mismatches = episode.next_mismatches().peekable();
        let mut start = 0;
        let mut follows_flag = false;
        for step in 0..episode.step_count.saturating_sub(1) {
            let flag = flags.next_if(|flag| flag.step == step).map(|flag| flag.end);
            let stated_next = mismatches.next_if(|mismatch| mismatch.0 == step).map(|mismatch| mismatch.1);
            let following_row = episode.observation(step + 1);
            let length = step + 1 - start;
            let is_jump =
                self.is_jump_at(episode, step) || (length == self.horizon && self.is_discontinuous_at(episode, step));
            let is_zero_padded =
                is_jump && is_all_zero(following_row) && self.predict_termination(episode, step) == Some(true);
            if (flag.is_some() || is_zero_padded) && is_padded_after(episode, step) {
                let is_observed = !is_all_zero(following_row) && following_row != episode.observation(step);
                let mut piece = episode.slice(start..step + 1);
                piece.last_observation = stated_next.or(is_observed.then_some(following_row));
                piece.end = flag.or(Some(End::Terminated));
                piece.is_end_flagged = true;
                pieces.push(piece);
                self.corrections.padding_rows += episode.step_count - step - 1;
                return;
            }
            // The reset after an autoreset row belongs to the boundary before that row.
            let is_after_end = step == start && (follows_flag || step == 0);
            if !(is_jump || flag.is_some() || stated_next.is_some()) || (is_after_end && flag.is_none()) {
                continue;
            }

            let is_reset = is_jump && self.is_start(following_row) != Some(false);
            // Without actions or rewards, a row does not say whether it is a step or a last observation.
            let has_steps = episode.action_width > 0 || episode.rewards.is_some() || stated_next.is_some();
            let end = if flag.is_some() {
                let is_autoreset = self.is_jump_at(episode, step + 1)
                    && episode.next_observation(step + 1).is_some_and(|row| self.is_start(row) == Some(true));
                if !(stated_next.is_some() || is_reset && self.reference.is_some() || is_autoreset) {
                    continue;
                }
                flag
            } else if is_reset && self.predict_termination(episode, step) == Some(true) {
                Some(End::Terminated)
            } else if (length == self.horizon && has_steps && (is_reset || stated_next.is_some()))
                || (Some(length) == time_limit && is_reset && stated_next.is_some())
            {
                Some(End::Truncated)
            } else if episode.end.is_none() && is_reset && stated_next.is_some() {
                None
            } else {
                continue;
            };
            let mut piece = episode.slice(start..step + 1);
            piece.last_observation = stated_next;
            piece.end = end;
            piece.is_end_flagged = flag.is_some();
            pieces.push(piece);
            self.corrections.added_boundaries += 1;
            start = step + 1;
            follows_flag = flag.is_some();
        }
        pieces.push(if start == 0 { episode.clone() } else { episode.slice(start..episode.step_count) });
    }

    fn is_discontinuous_at(&mut self, episode: &EpisodeView, step: usize) -> bool {
        let replay = self.simulator.as_mut().filter(|simulator| simulator.method != Method::Regression);
        replay.is_some_and(|simulator| {
            simulator.is_discontinuous(episode.observation(step), episode.observation(step + 1))
        })
    }

    fn predict_termination(&mut self, episode: &EpisodeView, step: usize) -> Option<bool> {
        self.simulator.as_mut()?.predict_termination(episode, step, self.action_scale)
    }

    /// Returns true if the first row of `episode` may be the last observation of `previous`, with reward 0.
    fn may_start_with_autoreset_row(&self, previous: &EpisodeView, episode: &EpisodeView) -> bool {
        let first_row = episode.observation(0);
        let is_continued = match previous.last_observation {
            Some(last_observation) => last_observation == first_row,
            None => self.is_start(first_row) != Some(true) || !self.is_last_step_a_jump(previous, first_row),
        };
        is_continued && episode.rewards.is_none_or(|rewards| rewards[0] == 0.0)
    }

    fn is_last_step_a_jump(&self, episode: &EpisodeView, next: &[f32]) -> bool {
        self.step_sizes.is_jump(episode.observation(episode.step_count - 1), next)
    }

    /// Returns true if the first step of `episode` leads to a start, as a reset does.
    fn is_first_step_a_reset(&self, previous: &EpisodeView, episode: &EpisodeView) -> bool {
        let first_row = episode.observation(0);
        let Some(second_row) = episode.next_observation(0) else { return true };
        let is_only_zero_reward =
            episode.rewards.is_some_and(|rewards| rewards.len() >= 5 && !rewards[1..].contains(&0.0));
        match (self.is_start(first_row), self.is_start(second_row)) {
            (_, Some(false)) => false,
            (Some(false), Some(true)) => true,
            _ => {
                let is_continuous = !self.is_last_step_a_jump(previous, first_row);
                is_continuous && (self.step_sizes.is_jump(first_row, second_row) || is_only_zero_reward)
            }
        }
    }

    /// Since version 1.0, a Gymnasium vector environment spends the step after an end on its reset. That row holds the
    /// ended episode's last observation, an ignored action and reward 0. Moves each such row to the ended episode.
    pub fn remove_autoreset_rows(&mut self, episodes: &mut Vec<EpisodeView>) {
        let candidates: Vec<usize> = (1..episodes.len()).filter(|&index| episodes[index - 1].is_end_flagged).collect();
        let mut reset_count = 0;
        for &index in &candidates {
            let (previous, episode) = (&episodes[index - 1], &episodes[index]);
            if !self.may_start_with_autoreset_row(previous, episode) {
                return;
            }
            reset_count += usize::from(self.is_first_step_a_reset(previous, episode));
        }
        // The first episode has no such row, so its first step shows what an ordinary one looks like.
        let first = &episodes[0];
        let has_ordinary_start = match self.is_start(first.observation(0)) {
            Some(is_start) => is_start,
            None => !self.is_jump_at(first, 0),
        };
        if 2 * reset_count <= candidates.len() || !has_ordinary_start {
            return;
        }
        for &index in &candidates {
            episodes[index - 1].last_observation = Some(episodes[index].observation(0));
            episodes[index] = episodes[index].slice(1..episodes[index].step_count);
        }
        episodes.retain(|episode| episode.step_count > 0);
        self.corrections.autoreset_rows = candidates.len();
    }

    /// An environment that resets within its last step, as Stable-Baselines3's vector environments do, returns the next
    /// episode's first observation in place of the last. Drops those, and last observations that were set to zero.
    pub fn drop_false_last_observations(&mut self, episodes: &mut [EpisodeView]) {
        let is_next_start = |index: usize| {
            let next_start = episodes[(index + 1) % episodes.len()].observation(0);
            episodes[index].last_observation == Some(next_start)
        };
        let is_jump = |index: usize| self.is_jump_at(&episodes[index], episodes[index].step_count - 1);
        let is_real_start = |index: usize| {
            episodes[index].last_observation.is_some_and(|row| is_real_valued(row) && self.is_start(row) == Some(true))
        };
        let boundaries = 0..episodes.len() - 1;
        let is_systematic = boundaries.clone().all(is_next_start)
            && (boundaries.clone().any(is_jump) || (!boundaries.is_empty() && boundaries.clone().all(is_real_start)));

        let is_false = |index: usize| {
            let episode = &episodes[index];
            let Some(last_observation) = episode.last_observation else { return false };
            let is_start = self.is_start(last_observation);
            let is_full_jump =
                self.step_sizes.is_full_jump(episode.observation(episode.step_count - 1), last_observation);
            (is_systematic && (is_next_start(index) || is_jump(index) || is_start == Some(true)))
                || (is_next_start(index) && is_jump(index) && is_real_valued(last_observation))
                || (is_full_jump && (is_start == Some(true) || is_all_zero(last_observation)))
        };
        let indices: Vec<usize> = (0..episodes.len()).filter(|&index| is_false(index)).collect();
        for &index in &indices {
            episodes[index].last_observation = None;
        }
        self.corrections.false_last_observations = indices.len();
    }

    /// Corrects the ends of a Gymnasium environment's episodes where a replay decides them. Native environments supply
    /// their ends when episodes are completed.
    pub fn correct_ends(&mut self, episodes: &mut [EpisodeView]) {
        if self.simulator.as_ref().is_none_or(|simulator| simulator.method != Method::BridgedReplay) {
            return;
        }
        let max_length = episodes.iter().map(|episode| episode.step_count).max().unwrap_or(0);
        let mut false_terminations = Vec::new();
        for (index, episode) in episodes.iter_mut().enumerate().filter(|(_, episode)| episode.step_count < self.horizon)
        {
            let is_flagged = episode.end == Some(End::Terminated);
            if is_flagged && episode.step_count < max_length {
                continue;
            }
            let Some(simulator) = &mut self.simulator else { return };
            match simulator.predict_termination(episode, episode.step_count - 1, self.action_scale) {
                Some(true) if !is_flagged => {
                    self.corrections.changed_ends += usize::from(episode.end.is_some());
                    episode.end = Some(End::Terminated);
                }
                Some(false) if is_flagged => false_terminations.push(index),
                _ => {}
            }
        }
        // The environment may also terminate on state that no observation shows. A shared length is a time limit.
        if false_terminations.len() >= 2 {
            for index in false_terminations {
                episodes[index].end = Some(End::Truncated);
                self.corrections.changed_ends += 1;
            }
        }
    }
}
