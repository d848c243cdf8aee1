//! The errors of a set of recorded steps against a predictor.

use super::continuity::select_quantile;
use super::predictor::{Predictor, compute_excess};
use crate::demos::view::EpisodeView;
use crate::env::Failure;

/// One step of a list of episodes.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub struct StepIndex {
    pub episode: usize,
    pub step: usize,
}

/// Iterates over every step of `episodes` that has a next observation.
pub fn list_steps(episodes: &[EpisodeView]) -> impl Iterator<Item = StepIndex> {
    let counts = episodes.iter().map(EpisodeView::transition_count).enumerate();
    counts.flat_map(|(episode, count)| (0..count).map(move |step| StepIndex { episode, step }))
}

/// How a comparison takes each step's action from the file.
#[derive(Clone, Copy)]
pub enum ActionSource<'a> {
    /// The action `offset` rows after the observation, multiplied by `scale`.
    Recorded { offset: isize, scale: &'a [f32] },
    /// Any action that explains the step will do.
    Unknown,
}

/// For each compared step, a row of values: one for each observation column, and last one for the reward.
pub struct Comparison {
    pub steps: Vec<StepIndex>,
    /// Whether the environment terminates at each step.
    pub terminations: Vec<bool>,
    /// Index of the reward in a row, which is also the number of observation columns.
    pub reward_column: usize,
    /// Absolute differences between the file and the prediction.
    errors: Vec<f32>,
    /// For each column, the mean absolute change in one step. For the reward, its mean magnitude.
    pub mean_changes: Vec<f32>,
}

impl Comparison {
    /// Predicts each of `steps`. `tolerances` are subtracted from the errors of the observation columns.
    pub fn compute(
        predictor: &mut Predictor,
        episodes: &[EpisodeView],
        steps: Vec<StepIndex>,
        action_source: ActionSource,
        tolerances: &[f32],
    ) -> Result<Self, Failure> {
        let width = tolerances.len();
        let mut errors = Vec::with_capacity(steps.len() * (width + 1));
        let mut terminations = Vec::with_capacity(steps.len());
        let mut total_changes = vec![0.0f64; width + 1];
        let mut action = Vec::new();
        let mut previous = None;
        for &index in &steps {
            let episode = &episodes[index.episode];
            let observation = episode.observation(index.step);
            let next = episode.next_observation(index.step).expect("a compared step has a next observation");
            let locate = |failure: Failure| match episode.name {
                // The environment's own rollouts have no name.
                "" => failure,
                _ => Failure::Run(format!("{}: {failure}", episode.format_location(index.step))),
            };
            let row_start = errors.len();
            let mut reward_error = 0.0;
            let mut is_terminated = false;
            if let ActionSource::Recorded { offset, scale } = action_source {
                let recorded_action = episode.action(index.step.wrapping_add_signed(offset));
                predictor.decode_action(recorded_action, scale, &mut action).map_err(locate)?;
                let follows_previous = previous == Some((index.episode, index.step.wrapping_sub(1)));
                let outcome = predictor.predict(observation, &action, follows_previous).map_err(locate)?;
                predictor.append_errors(next, &mut errors);
                is_terminated = outcome.is_terminated;
                // Versions of one environment often differ in the reward of the last step.
                if let Some(rewards) = episode.rewards.filter(|_| index.step + 1 < episode.step_count) {
                    reward_error = compute_excess(rewards[index.step], [outcome.reward; 2]);
                    total_changes[width] += f64::from(rewards[index.step].abs());
                }
            } else {
                predictor.append_errors_for_any_action(observation, next, &mut errors).map_err(locate)?;
            }
            for (column, error) in errors[row_start..].iter_mut().enumerate() {
                *error = (*error - tolerances[column]).max(0.0);
                total_changes[column] += f64::from((next[column] - observation[column]).abs());
            }
            errors.push(reward_error);
            terminations.push(is_terminated);
            previous = Some((index.episode, index.step));
        }
        let mean_changes = total_changes.iter().map(|total| (total / steps.len().max(1) as f64) as f32).collect();
        Ok(Self { steps, terminations, reward_column: width, errors, mean_changes })
    }

    /// Returns the errors of the step at `row` of `steps`.
    pub fn row_errors(&self, row: usize) -> &[f32] {
        &self.errors[row * (self.reward_column + 1)..][..=self.reward_column]
    }

    /// Iterates over the errors of `column`, in the order of `steps`.
    pub fn column_errors(&self, column: usize) -> impl Iterator<Item = f32> {
        self.errors.iter().copied().skip(column).step_by(self.reward_column + 1)
    }

    pub fn compute_mean_error(&self, column: usize) -> f32 {
        (self.column_errors(column).map(f64::from).sum::<f64>() / self.steps.len().max(1) as f64) as f32
    }

    /// Estimates the quantile `fraction` of the errors of `column` from at most a few thousand steps.
    pub fn compute_error_quantile(&self, column: usize, fraction: f32) -> f32 {
        let stride = self.steps.len().div_ceil(4096) | 1;
        select_quantile(self.column_errors(column).step_by(stride).collect(), fraction)
    }
}
