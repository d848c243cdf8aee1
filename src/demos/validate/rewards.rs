//! Faults that show when a file's rewards are compared with a simulator's.

use super::comparison::Comparison;
use super::dynamics::{DynamicsCheck, EARLY_STEPS};
use super::simulator::Method;

/// Number of steps on which rewards are tested for being running totals.
const CUMULATIVE_SAMPLE_SIZE: usize = 100;

impl DynamicsCheck<'_> {
    /// Finds rewards whose differences are the simulator's rewards. A rough regression suffices to show that.
    pub fn find_cumulative_rewards(&mut self, comparison: &Comparison) -> Option<String> {
        let mut action = Vec::new();
        let mut reward_error = 0.0;
        let mut difference_error = 0.0;
        let mut predicted_magnitude = 0.0;
        for index in comparison.steps.iter().filter(|index| index.step > 0).take(CUMULATIVE_SAMPLE_SIZE) {
            let episode = &self.episodes[index.episode];
            let rewards = episode.rewards.filter(|_| episode.action_width > 0)?;
            let predictor = &mut self.simulator.predictor;
            predictor.decode_action(episode.action(index.step), self.action_scale, &mut action).ok()?;
            let predicted = predictor.predict(episode.observation(index.step), &action, false).ok()?.reward;
            reward_error += (rewards[index.step] - predicted).abs();
            difference_error += (rewards[index.step] - rewards[index.step - 1] - predicted).abs();
            predicted_magnitude += predicted.abs();
        }
        (reward_error > predicted_magnitude && difference_error < 0.5 * predicted_magnitude).then(|| {
            let location = self.episodes[comparison.steps[0].episode].format_location(0);
            format!("{location}: from there on, each reward is the running total of the environment's rewards")
        })
    }

    /// Finds rewards that the environment does not give. With `is_strict`, returns must also agree within 2%.
    pub fn find_reward_mismatch(&self, comparison: &Comparison, is_strict: bool) -> Option<String> {
        let column = comparison.reward_column;
        let noise = self.simulator.noise[column];
        // A regression that saw no reward cannot tell where a sparse one is given.
        let is_unknown = self.simulator.method == Method::Regression && noise.mean_change == 0.0;
        if noise.is_ignored || is_unknown || self.simulator.method == Method::ModelReplay {
            return None;
        }
        let limit = self.compute_limits(comparison)[column];
        let is_judged =
            |row: &usize| self.simulator.method != Method::Regression || comparison.steps[*row].step < EARLY_STEPS;
        let rows: Vec<usize> = (0..comparison.steps.len()).filter(is_judged).collect();
        let mismatches: Vec<usize> =
            rows.iter().copied().filter(|&row| comparison.row_errors(row)[column] > limit).collect();
        let step_count = rows.iter().filter(|&&row| {
            let index = comparison.steps[row];
            index.step + 1 < self.episodes[index.episode].step_count
        });
        let fraction = mismatches.len() as f32 / step_count.count().max(1) as f32;
        if fraction > self.simulator.method.max_mismatch_fraction() {
            let location = self.format_location(comparison.steps[mismatches[0]]);
            let percent = 100.0 * fraction;
            return Some(format!(
                "{location}: on {percent:.0}% of its steps the environment gives another reward; the rewards are \
                 probably scaled or shaped"
            ));
        }

        let relative_error = comparison.compute_mean_error(column) / comparison.mean_changes[column];
        let is_reproduced = noise.high == 0.0 && self.simulator.compute_relative_error(comparison) < 1e-3;
        let is_exact = is_strict && is_reproduced && self.simulator.method == Method::ExactReplay;
        let row = comparison.column_errors(column).position(|error| error > 0.0)?;
        let first_step_mismatches = mismatches.iter().filter(|&&row| comparison.steps[row].step == 0);
        let is_late = first_step_mismatches.count() == self.episodes.len();
        (is_exact && (relative_error > 0.02 || is_late)).then(|| {
            format!(
                "{}: its rewards differ from the environment's by {:.0}%; they are probably shifted by a step or scaled",
                self.format_location(comparison.steps[row]),
                100.0 * relative_error
            )
        })
    }
}
