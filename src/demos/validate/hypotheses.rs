//! Searches for another reading of a file that explains its steps much better: shifted or scaled actions, or
//! reordered observation columns.

use std::ops::Range;

use super::comparison::{ActionSource, StepIndex, list_steps};
use super::dynamics::DynamicsCheck;
use super::simulator::Method;
use crate::math;

/// A relative error below this is rounding.
const NEGLIGIBLE_ERROR: f32 = 0.01;
/// An offset is reported if it leaves less than this fraction of the error.
const OFFSET_GAIN: f32 = 0.5;
/// A step votes for an offset only if the other reading errs by this fraction of a step, summed over the columns.
const MIN_VOTE_ERROR: f32 = 0.1;
/// A factor this close to 1 is within what a fitted model gets wrong.
const SCALE_TOLERANCE: f32 = 0.15;
/// A full search for a scale is made if one of these factors reduces the error.
const PROBE_FACTORS: [f32; 5] = [0.02, 0.3, 0.8, 1.25, -1.0];
/// A wider action gets one factor for all its columns, since each trial steps a Python process.
const MAX_BRIDGED_SCALE_COLUMNS: usize = 8;
/// A regression with a smaller relative error, and no mismatch, is too close to its own noise to compare readings.
const MIN_REGRESSION_ERROR: f32 = 0.02;
/// All orders of up to this many columns are tried. Of more, only rotations and swaps of two are.
const MAX_EXHAUSTIVE_COLUMNS: usize = 5;
const MAX_REORDERED_COLUMNS: usize = 20;

/// A change to the actions that explains a file's steps.
pub enum ActionCorrection {
    /// Add this to `action_offset`.
    Offset(i8),
    /// Replace `action_scale` by this.
    Scale(Vec<f32>),
}

impl Method {
    /// Returns the number of steps that are predicted for each hypothesis.
    fn hypothesis_step_count(self) -> usize {
        match self {
            Self::ExactReplay | Self::ModelReplay => 2000,
            Self::BridgedReplay => 60,
            Self::Regression => 300,
        }
    }

    /// Returns the fraction of the error that a scale may leave. A model of a real system never explains a whole step.
    fn scale_gain(self) -> f32 {
        if self == Self::ModelReplay { 0.85 } else { 0.3 }
    }
}

/// Factors for the action columns, and the error that they leave.
struct ScaleFit {
    scale: Vec<f32>,
    error: f32,
}

fn multiply_columns(scale: &[f32], columns: Range<usize>, factor: f32) -> Vec<f32> {
    let factors = (0..scale.len()).map(|column| if columns.contains(&column) { factor } else { 1.0 });
    scale.iter().zip(factors).map(|(value, factor)| value * factor).collect()
}

impl DynamicsCheck<'_> {
    /// Returns the first predictable steps that have an action before and after them.
    pub fn list_first_steps(&self) -> Vec<StepIndex> {
        let is_inner = |index: &StepIndex| index.step > 0 && index.step + 1 < self.episodes[index.episode].step_count;
        let steps = list_steps(self.episodes).filter(is_inner).filter(|&index| self.is_predictable(index));
        steps.take(self.simulator.method.hypothesis_step_count()).collect()
    }

    /// Returns the relative error on `steps`, or infinity if there are none or the simulator fails on them.
    pub fn measure_hypothesis(&mut self, steps: &[StepIndex], action_source: ActionSource) -> f32 {
        match self.compare(steps.into(), action_source) {
            Ok(comparison) if !steps.is_empty() => self.simulator.compute_relative_error(&comparison),
            _ => f32::INFINITY,
        }
    }

    /// Returns the offset whose actions explain most of the steps on which they differ from the file's own. This finds
    /// an offset in a file whose action changes too rarely to affect the mean error.
    fn vote_on_offset(&mut self) -> Option<i8> {
        // A model's hidden state, such as a lagging actuator, is right only on consecutive steps.
        if self.simulator.method == Method::ModelReplay {
            return None;
        }
        let is_informative = |index: &StepIndex| {
            let episode = &self.episodes[index.episode];
            let is_inner = index.step > 0 && index.step + 1 < episode.step_count;
            is_inner && episode.action(index.step - 1) != episode.action(index.step + 1)
        };
        let steps = list_steps(self.episodes).filter(is_informative).filter(|&index| self.is_in_range(index));
        let steps: Vec<StepIndex> = steps.take(self.simulator.method.hypothesis_step_count()).collect();
        // A controller's next action depends on the step's outcome, so it can absorb some of a regression's errors.
        let is_partial = self.simulator.list_checked_columns().count() < self.episodes[0].observation_width;
        let min_wins = if self.simulator.method == Method::Regression && is_partial { steps.len() / 2 } else { 0 };
        let mut measure_steps = |offset: isize| -> Option<Vec<f32>> {
            let comparison =
                self.compare(steps.clone(), ActionSource::Recorded { offset, scale: self.action_scale }).ok()?;
            Some((0..steps.len()).map(|row| self.compute_step_error(&comparison, row)).collect())
        };
        let count_wins = |errors: &[f32], other_errors: &[f32]| {
            let pairs = errors.iter().zip(other_errors);
            pairs.filter(|&(&error, &other_error)| other_error > MIN_VOTE_ERROR && error < other_error / 3.0).count()
        };
        let stated_errors = measure_steps(0)?;
        [1, -1].into_iter().find(|&offset| {
            measure_steps(offset.into()).is_some_and(|errors| {
                count_wins(&errors, &stated_errors) >= min_wins.max(3 + 4 * count_wins(&stated_errors, &errors))
            })
        })
    }

    fn measure_scale(&mut self, steps: &[StepIndex], scale: &[f32]) -> f32 {
        self.measure_hypothesis(steps, ActionSource::Recorded { offset: 0, scale })
    }

    /// Multiplies `best.scale[columns]` by the factor that minimizes the error on `steps`, from coarse factors to fine.
    fn optimize_scale(&mut self, steps: &[StepIndex], best: &mut ScaleFit, columns: Range<usize>) {
        let coarse_factors: Vec<f64> = (-8..=8).map(|power| math::pow(2.0, power.into())).chain([-1.0]).collect();
        let fine_steps = (1..8).map(|level| math::pow(2.0, math::pow(0.5, level.into())));
        for factors in [coarse_factors].into_iter().chain(fine_steps.map(|step| vec![step, 1.0 / step])) {
            let initial_scale = best.scale.clone();
            for factor in factors {
                let scale = multiply_columns(&initial_scale, columns.clone(), factor as f32);
                let error = self.measure_scale(steps, &scale);
                if error < 0.999 * best.error {
                    *best = ScaleFit { scale, error };
                }
            }
        }
    }

    /// Returns the scale that explains `steps` much better than the file's own, with the fraction of the error that it
    /// leaves. With `has_fault`, distant scales are searched even if those near the file's own are no better.
    fn find_scale(&mut self, steps: &[StepIndex], has_fault: bool) -> Option<ScaleFit> {
        let stated_scale = self.action_scale;
        let width = stated_scale.len();
        let stated_error = self.measure_scale(steps, stated_scale);
        if !(NEGLIGIBLE_ERROR..f32::INFINITY).contains(&stated_error) {
            return None;
        }
        let is_slow = self.simulator.method == Method::BridgedReplay && width > MAX_BRIDGED_SCALE_COLUMNS;
        let separate_columns = if is_slow { 0..0 } else { 0..width };
        let max_ratio = if is_slow { 0.7 } else { 0.98 };
        let mut best = ScaleFit { scale: stated_scale.into(), error: stated_error };
        for columns in std::iter::once(0..width).chain(separate_columns.map(|column| column..column + 1)) {
            let mut is_improvement = |factor: f32| {
                self.measure_scale(steps, &multiply_columns(&best.scale, columns.clone(), factor))
                    < max_ratio * best.error
            };
            let is_promising =
                (has_fault && !is_slow && columns.len() == width) || PROBE_FACTORS.into_iter().any(&mut is_improvement);
            if is_promising {
                self.optimize_scale(steps, &mut best, columns);
            }
            if best.error < NEGLIGIBLE_ERROR / 10.0 {
                break;
            }
        }
        for (factor, &stated) in best.scale.iter_mut().zip(stated_scale) {
            let is_different = (*factor / stated - 1.0).abs() > SCALE_TOLERANCE;
            *factor = if is_different { math::shortened(*factor, 1) } else { stated };
        }
        best.error /= stated_error;
        (best.error < self.simulator.method.scale_gain() && best.scale != stated_scale).then_some(best)
    }

    /// Returns the offset, or for continuous actions the scale, that explains the steps much better than the file's own.
    pub fn find_action_correction(
        &mut self,
        is_continuous: bool,
        has_fault: bool,
        worst_steps: &[StepIndex],
    ) -> Option<ActionCorrection> {
        if self.action_scale.is_empty() {
            return None;
        }
        let steps = self.list_first_steps();
        let [earlier_error, stated_error, later_error] = [-1, 0, 1]
            .map(|offset| self.measure_hypothesis(&steps, ActionSource::Recorded { offset, scale: self.action_scale }));
        // Other actions can absorb the errors of a regression that is nearly right, or that checks only some columns.
        let is_fully_checked = self.simulator.list_checked_columns().count() == self.episodes[0].observation_width;
        let is_conclusive = has_fault || (is_fully_checked && stated_error >= MIN_REGRESSION_ERROR);
        if self.simulator.method == Method::Regression && !is_conclusive {
            return self.vote_on_offset().map(ActionCorrection::Offset);
        }
        let offset = if later_error < earlier_error { 1 } else { -1 };
        // The fraction of the error that the better offset leaves.
        let offset_error =
            if stated_error >= NEGLIGIBLE_ERROR { later_error.min(earlier_error) / stated_error } else { 1.0 };

        let is_scale_searched = is_continuous && (offset_error >= NEGLIGIBLE_ERROR || offset_error.is_nan());
        match is_scale_searched.then(|| self.find_scale(&[&steps, worst_steps].concat(), has_fault)).flatten() {
            Some(fit) if fit.error <= offset_error || offset_error >= OFFSET_GAIN => {
                Some(ActionCorrection::Scale(fit.scale))
            }
            _ if offset_error < OFFSET_GAIN => Some(ActionCorrection::Offset(offset)),
            _ => self.vote_on_offset().map(ActionCorrection::Offset),
        }
    }
}

/// Lists the orders of `width` columns that are worth trying, without the identity.
pub fn list_column_orders(width: usize) -> Vec<Vec<usize>> {
    let identity: Vec<usize> = (0..width).collect();
    let mut orders = Vec::new();
    if width <= MAX_EXHAUSTIVE_COLUMNS {
        orders.push(Vec::new());
        for column in 0..width {
            let insert_everywhere = |order: &Vec<usize>| {
                Vec::from_iter((0..=order.len()).map(|index| [&order[..index], &[column], &order[index..]].concat()))
            };
            orders = orders.iter().flat_map(insert_everywhere).collect();
        }
    } else if width <= MAX_REORDERED_COLUMNS {
        for first in 0..width {
            orders.push([&identity[first..], &identity[..first]].concat());
            for second in 0..first {
                let mut order = identity.clone();
                order.swap(first, second);
                orders.push(order);
            }
        }
    }
    orders.retain(|order| *order != identity);
    orders
}
