//! Faults that show when a file's steps are compared with a simulator's predictions.

use super::Evidence;
use super::boundaries::is_real_valued;
use super::comparison::{ActionSource, Comparison, StepIndex, list_steps};
use super::continuity::{StepSizes, measure_rounding};
use super::reference::{ROLLOUT_LENGTH, Reference};
use super::simulator::{ColumnNoise, Method, Simulator};
use super::structure::{RESET_CAUSE, describe_false_end};
use crate::demos::Reading;
use crate::demos::view::EpisodeView;
use crate::env::Failure;

/// A value mismatches if its error exceeds this fraction of the column's mean change, plus the simulator's noise.
const MISMATCH_SIZE: f32 = 0.3;
/// Multiple of a high percentile of the simulator's own error that is still taken for noise.
const NOISE_FACTOR: f32 = 3.0;
/// A single step is an outlier only if its error is this multiple of the file's own 75th-percentile error.
const OUTLIER_FACTOR: f32 = 10.0;
/// Under an exact replay, a single step may be an outlier at this fraction of the limit for a mismatch.
const EXACT_OUTLIER_FRACTION: f32 = 0.2;
/// Number of outlier steps that are probed with other actions.
const MAX_PROBED_OUTLIERS: usize = 32;
/// An episode is judged on its own if at least this many of its steps were compared.
const MIN_EPISODE_STEPS: usize = 10;
/// A regression was fitted to states like those of this many first steps. Later ones may enter other dynamics.
pub const EARLY_STEPS: usize = 6;
/// A column whose median error is below this fraction of its mean change is reproduced, not approximated.
const REPRODUCED_ERROR: f32 = 0.01;
/// Another version of a physics engine may err by this fraction of the mean change on average.
const MAX_ENGINE_ERROR: f32 = 0.15;
/// It may err by this fraction in one column.
const MAX_ENGINE_COLUMN_ERROR: f32 = 0.4;
/// A model of a real system may err by this fraction of the mean change on average, and by twice that in one column.
const MAX_MODEL_ERROR: f32 = 0.5;

const MISMATCH_CAUSES: &str = "the observations may be in another column order or unit, the rows may be subsampled or \
                               repeated, or the file may be of another environment";

impl Method {
    /// Returns the fraction of steps on which one column may mismatch.
    pub fn max_mismatch_fraction(self) -> f32 {
        if self == Self::ExactReplay { 0.1 } else { 0.3 }
    }

    /// Returns the number of evenly spaced steps that are compared, with and without actions.
    fn step_budget(self, has_actions: bool) -> usize {
        match (self, has_actions) {
            (Self::ExactReplay | Self::ModelReplay, true) => usize::MAX,
            (Self::BridgedReplay, true) => 1500,
            (Self::BridgedReplay, false) => 60,
            _ => 5000,
        }
    }
}

/// What a comparison with a simulator showed.
pub struct DynamicsReport {
    /// What was compared, or why nothing was.
    pub evidence: Result<Evidence, String>,
    /// The first fault in the observations.
    pub fault: Option<String>,
    pub reward_fault: Option<String>,
    /// The steps with the largest errors.
    pub worst_steps: Vec<StepIndex>,
}

impl DynamicsReport {
    pub fn without_evidence(cause: &str) -> Self {
        Self { evidence: Err(cause.into()), fault: None, reward_fault: None, worst_steps: Vec::new() }
    }
}

/// Compares the episodes of one file with a simulator.
pub struct DynamicsCheck<'a> {
    pub simulator: &'a mut Simulator,
    pub episodes: &'a [EpisodeView<'a>],
    pub action_scale: &'a [f32],
    reference: Option<&'a Reference>,
    /// For each observation column, the error that the file's own rounding explains.
    tolerances: Vec<f32>,
}

impl<'a> DynamicsCheck<'a> {
    pub fn new(
        simulator: &'a mut Simulator,
        reference: Option<&'a Reference>,
        episodes: &'a [EpisodeView<'a>],
        action_scale: &'a [f32],
    ) -> Self {
        let width = episodes[0].observation_width;
        let mut tolerances = vec![0.0; width];
        if let Some(reference) = reference {
            let env_rounding = measure_rounding(&reference.recording.view_episodes(), width);
            for (column, unit) in measure_rounding(episodes, width).into_iter().enumerate() {
                // Both rows of a step are rounded, and the rounding of other columns propagates.
                tolerances[column] = if unit > env_rounding[column] { 1.5 * unit } else { 0.0 };
            }
        }
        Self { simulator, episodes, action_scale, reference, tolerances }
    }

    /// Makes every check. `horizon` is the number of steps in a full episode of the file.
    pub fn run(mut self, step_sizes: &StepSizes, reading: &Reading, horizon: usize) -> DynamicsReport {
        let comparison = match self.compare_file(step_sizes) {
            Ok(comparison) if comparison.steps.is_empty() => {
                return DynamicsReport::without_evidence("no step could be compared");
            }
            Ok(comparison) => comparison,
            // The simulator ran on the environment's own steps, so the file's values are the cause.
            Err(failure) => {
                let report = DynamicsReport::without_evidence("it failed on the file's values");
                return DynamicsReport { fault: Some(failure.to_string()), ..report };
            }
        };
        let evidence = Evidence {
            method: self.simulator.method,
            step_count: comparison.steps.len(),
            column_count: self.simulator.list_checked_columns().count(),
            relative_error: self.simulator.compute_relative_error(&comparison),
        };
        let fault = self
            .find_systematic_mismatch(&comparison)
            .or_else(|| self.find_discontinuity(&comparison).unwrap_or_else(|failure| Some(failure.to_string())))
            .or_else(|| self.find_missed_termination(&comparison))
            .or_else(|| self.find_false_end(&comparison, horizon));
        // `action_offset` moves the rewards with the actions, which may put them one step off.
        let reward_fault = self
            .find_cumulative_rewards(&comparison)
            .or_else(|| self.find_reward_mismatch(&comparison, reading.action_offset == 0))
            .filter(|_| !reading.rescore);
        DynamicsReport { evidence: Ok(evidence), fault, reward_fault, worst_steps: self.list_worst_steps(&comparison) }
    }

    /// Returns the sum of the checked columns' errors at `row`, each as a fraction of the column's mean change.
    pub fn compute_step_error(&self, comparison: &Comparison, row: usize) -> f32 {
        let columns = self.simulator.list_checked_columns().filter(|&column| comparison.mean_changes[column] > 0.0);
        columns.map(|column| comparison.row_errors(row)[column] / comparison.mean_changes[column]).sum()
    }

    /// Returns the steps of a Gymnasium replay with the largest errors. Hypotheses are tried on few of its steps, which
    /// may all have saturated actions.
    fn list_worst_steps(&self, comparison: &Comparison) -> Vec<StepIndex> {
        const WORST_STEP_COUNT: usize = 15;
        if self.simulator.method != Method::BridgedReplay {
            return Vec::new();
        }
        let mut rows: Vec<usize> = (0..comparison.steps.len()).collect();
        let compute_error = |&row: &usize| self.compute_step_error(comparison, row);
        rows.sort_by(|first, second| compute_error(second).total_cmp(&compute_error(first)));
        rows.into_iter().take(WORST_STEP_COUNT).map(|row| comparison.steps[row]).collect()
    }

    /// Returns true unless the simulator is a regression, and the step at `index` is outside the data it was fitted to.
    pub fn is_in_range(&self, index: StepIndex) -> bool {
        let episode = &self.episodes[index.episode];
        let contains_step = |reference: &Reference| reference.early_region.contains(episode.observation(index.step));
        self.simulator.method != Method::Regression
            || (index.step + 1 < episode.step_count && self.reference.is_some_and(contains_step))
    }

    /// Returns true if a mismatch at `index` speaks against the file.
    pub fn is_predictable(&self, index: StepIndex) -> bool {
        (self.simulator.method != Method::Regression || index.step < ROLLOUT_LENGTH) && self.is_in_range(index)
    }

    pub fn compare(&mut self, steps: Vec<StepIndex>, action_source: ActionSource) -> Result<Comparison, Failure> {
        Comparison::compute(&mut self.simulator.predictor, self.episodes, steps, action_source, &self.tolerances)
    }

    /// Returns the file's own actions, if it has any.
    pub fn action_source(&self) -> ActionSource<'a> {
        match self.episodes[0].action_width {
            0 => ActionSource::Unknown,
            _ => ActionSource::Recorded { offset: 0, scale: self.action_scale },
        }
    }

    /// Compares all steps, or an even sample of them together with jumps and the ends of episodes.
    fn compare_file(&mut self, step_sizes: &StepSizes) -> Result<Comparison, Failure> {
        let mut steps: Vec<StepIndex> = list_steps(self.episodes).filter(|&index| self.is_predictable(index)).collect();
        let budget = self.simulator.method.step_budget(self.episodes[0].action_width > 0);
        if steps.len() > budget {
            let is_jump = |index: &&StepIndex| {
                let episode = &self.episodes[index.episode];
                let next = episode.next_observation(index.step);
                next.is_some_and(|next| step_sizes.is_jump(episode.observation(index.step), next))
            };
            let is_at_boundary = |index: &&StepIndex| {
                index.step == 0 || index.step + 1 == self.episodes[index.episode].transition_count()
            };
            let sample = steps.iter().step_by(steps.len().div_ceil(budget) | 1);
            let jumps = steps.iter().filter(is_jump).take(budget / 10);
            let boundaries = steps.iter().filter(is_at_boundary).take(budget / 10);
            steps = sample.chain(jumps).chain(boundaries).copied().collect();
            steps.sort();
            steps.dedup();
        }
        self.compare(steps, self.action_source())
    }

    pub fn format_location(&self, index: StepIndex) -> String {
        self.episodes[index.episode].format_location(index.step)
    }

    /// Returns, for each column and last for the reward, the error above which a value mismatches.
    pub fn compute_limits(&self, comparison: &Comparison) -> Vec<f32> {
        let compute_limit = |(noise, &file_change): (&ColumnNoise, &f32)| {
            // A regression's error does not shrink with the steps of a file that barely moves.
            let is_regression = self.simulator.method == Method::Regression;
            let change = if is_regression { file_change.max(noise.mean_change / 2.0) } else { file_change };
            if noise.is_ignored { f32::INFINITY } else { MISMATCH_SIZE * change + NOISE_FACTOR * noise.common + 1e-5 }
        };
        self.simulator.noise.iter().zip(&comparison.mean_changes).map(compute_limit).collect()
    }

    /// Returns true if the simulator is a model that the file was not recorded in, so that every step errs somewhat.
    fn is_approximate(&self, comparison: &Comparison) -> bool {
        let noise = &self.simulator.noise;
        let is_deterministic = |&column: &usize| noise[column].mean <= REPRODUCED_ERROR * noise[column].mean_change;
        let is_reproduced = |column: usize| {
            comparison.compute_error_quantile(column, 0.5) <= REPRODUCED_ERROR * comparison.mean_changes[column]
        };
        let mut columns = self.simulator.list_checked_columns().filter(is_deterministic).peekable();
        self.simulator.method == Method::ModelReplay && !(columns.peek().is_some() && columns.all(is_reproduced))
    }

    /// Finds an observation column that mismatches on many steps of the file, or on most steps of one episode.
    fn find_systematic_mismatch(&self, comparison: &Comparison) -> Option<String> {
        let limits = self.compute_limits(comparison);
        let describe = |column: usize, extent: String| {
            let row = comparison.column_errors(column).position(|error| error > limits[column]).unwrap_or(0);
            let location = self.format_location(comparison.steps[row]);
            format!("{location}: {extent} the environment gives another next `obs_{column}`; {MISMATCH_CAUSES}")
        };
        if self.is_approximate(comparison) {
            let errors = self.simulator.list_relative_errors(comparison);
            let (column, max_error) = errors.max_by(|first, second| first.1.total_cmp(&second.1))?;
            let is_far = self.simulator.compute_relative_error(comparison) > MAX_MODEL_ERROR
                || max_error > 2.0 * MAX_MODEL_ERROR;
            return is_far.then(|| describe(column, format!("by {:.0}% of a step's change", 100.0 * max_error)));
        }

        let is_mismatch = |row: usize| {
            let errors = &comparison.row_errors(row)[..comparison.reward_column];
            errors.iter().zip(&limits).any(|(error, limit)| error > limit)
        };
        if self.simulator.method == Method::Regression {
            let early_rows = (0..comparison.steps.len()).filter(|&row| comparison.steps[row].step < EARLY_STEPS);
            if 4 * early_rows.clone().filter(|&row| is_mismatch(row)).count() < early_rows.count().max(1) {
                return None;
            }
        }
        let is_engine_difference = |column_error: f32| {
            self.simulator.method == Method::BridgedReplay
                && column_error <= MAX_ENGINE_COLUMN_ERROR
                && self.simulator.compute_relative_error(comparison) <= MAX_ENGINE_ERROR
        };
        for (column, relative_error) in self.simulator.list_relative_errors(comparison) {
            let count = comparison.column_errors(column).filter(|&error| error > limits[column]).count();
            let fraction = count as f32 / comparison.steps.len() as f32;
            if fraction > self.simulator.method.max_mismatch_fraction() && !is_engine_difference(relative_error) {
                return Some(describe(column, format!("on {:.0}% of its steps", 100.0 * fraction)));
            }
        }
        let mut first_row = 0;
        for steps in comparison.steps.chunk_by(|first, second| first.episode == second.episode) {
            let rows = first_row..first_row + steps.len();
            first_row = rows.end;
            let is_column_mismatched = |&column: &usize| {
                let count = rows.clone().filter(|&row| comparison.row_errors(row)[column] > limits[column]).count();
                4 * count > 3 * steps.len()
            };
            if steps.len() >= MIN_EPISODE_STEPS
                && let Some(column) = self.simulator.list_checked_columns().find(is_column_mismatched)
            {
                return Some(format!(
                    "{}: on most steps of this episode the environment gives another next `obs_{column}`; \
                     {MISMATCH_CAUSES}",
                    self.format_location(steps[0])
                ));
            }
        }
        None
    }

    /// Finds a single step that no action explains, in a file that otherwise agrees with the simulator.
    fn find_discontinuity(&mut self, comparison: &Comparison) -> Result<Option<String>, Failure> {
        // Without actions, the range of predictions is too wide to show that a model is only approximate.
        let is_unconstrained = self.simulator.method == Method::ModelReplay && self.action_scale.is_empty();
        if is_unconstrained || self.is_approximate(comparison) {
            return Ok(None);
        }
        let mut limits = self.compute_limits(comparison);
        let columns: Vec<usize> = self.simulator.list_checked_columns().collect();
        for &column in &columns {
            if self.simulator.method == Method::ExactReplay {
                limits[column] *= EXACT_OUTLIER_FRACTION;
            }
            limits[column] += NOISE_FACTOR * self.simulator.noise[column].high;
            limits[column] = limits[column].max(OUTLIER_FACTOR * comparison.compute_error_quantile(column, 0.75));
        }
        // Rounding can put one column on the other side of a threshold in the dynamics, such as a wall. Where the
        // replay is not exact, a contact can move several.
        let moving_count = columns.iter().filter(|&&column| comparison.mean_changes[column] > 0.0).count();
        let min_count = match self.simulator.method {
            Method::ExactReplay => moving_count.clamp(1, 2),
            _ => moving_count.div_ceil(3).max(moving_count.clamp(1, 2)),
        };
        let is_outlier = |episodes: &[EpisodeView], index: StepIndex, errors: &[f32]| {
            let observation = episodes[index.episode].observation(index.step);
            let next = episodes[index.episode].next_observation(index.step).unwrap_or(observation);
            let is_unexplained = |column: &&usize| {
                let change = (next[**column] - observation[**column]).abs();
                errors[**column] > limits[**column].max(MISMATCH_SIZE * change)
            };
            columns.iter().filter(is_unexplained).count() >= min_count
        };

        let rows = comparison.steps.iter().enumerate();
        let outliers = rows.filter(|&(row, &index)| is_outlier(self.episodes, index, comparison.row_errors(row)));
        let outliers: Vec<StepIndex> = outliers.map(|(_, &index)| index).take(MAX_PROBED_OUTLIERS).collect();
        // A person's log may hold the wrong key for a step. That is noise in the actions, not a gap in the episode.
        let probed = self.compare(outliers, ActionSource::Unknown)?;
        for (row, &index) in probed.steps.iter().enumerate() {
            let next = self.episodes[index.episode].next_observation(index.step).unwrap_or_default();
            let is_start = self.reference.is_some_and(|reference| reference.start_region.contains(next));
            let is_trusted = self.simulator.method != Method::Regression || (is_start && index.step == 0);
            if is_trusted && is_outlier(self.episodes, index, probed.row_errors(row)) {
                let cause = if is_start { RESET_CAUSE } else { "rows are probably missing, repeated or out of order" };
                let location = self.format_location(index);
                return Ok(Some(format!("{location}: no action leads to the next observation; {cause}")));
            }
        }
        Ok(None)
    }

    /// Finds an episode that continues although the environment has terminated it.
    fn find_missed_termination(&self, comparison: &Comparison) -> Option<String> {
        let is_missed = |row: &usize| {
            let index = comparison.steps[*row];
            comparison.terminations[*row] && index.step + 1 < self.episodes[index.episode].step_count
        };
        let missed_rows: Vec<usize> = (0..comparison.steps.len()).filter(is_missed).collect();
        let row = match self.simulator.method {
            // Rounding can bring a termination one step forward, but not two.
            Method::ExactReplay => missed_rows.array_windows().find(|[first, second]| first + 1 == *second)?[0],
            Method::BridgedReplay
                if self.simulator.predicts_terminations && self.simulator.predictor.has_discrete_observations() =>
            {
                *missed_rows.first()?
            }
            Method::BridgedReplay if 2 * missed_rows.len() > comparison.steps.len() => missed_rows[0],
            _ => return None,
        };
        Some(format!(
            "{}: the environment terminates there, but the episode continues; an end flag is probably missing or misplaced, or \
             the observations are in another column order or unit",
            self.format_location(comparison.steps[row])
        ))
    }

    /// Finds an episode that ends before `horizon` on a step which leads exactly to the next episode's start.
    fn find_false_end(&mut self, comparison: &Comparison, horizon: usize) -> Option<String> {
        let mut action = Vec::new();
        let mut errors = Vec::new();
        let budget = self.simulator.method.step_budget(true) / 10;
        // A reset lands on the prediction by chance unless two columns are predicted closely.
        let is_precise = |&column: &usize| {
            let change = comparison.mean_changes[column];
            change > 1e-4 && self.simulator.noise[column].common <= 0.05 * change
        };
        let columns: Vec<usize> = self.simulator.list_checked_columns().filter(is_precise).collect();
        if columns.len() < 2 {
            return None;
        }
        for [episode, next] in self.episodes.array_windows().take(budget) {
            let step = episode.step_count - 1;
            let next_start = next.observation(0);
            let is_candidate = episode.step_count < horizon && episode.last_observation.is_none();
            if !is_candidate || episode.action_width == 0 || !is_real_valued(next_start) {
                continue;
            }
            let predictor = &mut self.simulator.predictor;
            predictor.decode_action(episode.action(step), self.action_scale, &mut action).ok()?;
            predictor.predict(episode.observation(step), &action, false).ok()?;
            errors.clear();
            predictor.append_errors(next_start, &mut errors);
            let is_exact = |&column: &usize| {
                errors[column]
                    <= 0.01 * comparison.mean_changes[column] + NOISE_FACTOR * self.simulator.noise[column].common
            };
            if columns.iter().all(is_exact) && next_start != episode.observation(step) {
                return Some(describe_false_end(episode));
            }
        }
        None
    }
}
