//! A least-squares model of one step, for an environment that cannot be set to a state.

use nalgebra::DMatrix;

use crate::demos::view::EpisodeView;
use crate::env::{ActionSpace, End};

/// Number of inputs up to which their pairwise products are features too.
const MAX_QUADRATIC_INPUTS: usize = 8;
const MIN_SAMPLES_PER_FEATURE: usize = 3;
/// Fraction of the samples that the second fit keeps.
const INLIER_FRACTION: f64 = 0.85;
/// L2 penalty for each sample. It only keeps collinear features solvable.
const RIDGE_PENALTY: f64 = 1e-9;

/// Predicts the change of each observation column, and the reward, as polynomials of the observation and the action.
pub struct RegressionModel {
    action_space: ActionSpace,
    input_means: Vec<f64>,
    /// The reciprocal of each input's standard deviation, or 0 for a constant input.
    input_scales: Vec<f64>,
    /// A row for each feature, and a column for each output.
    weights: DMatrix<f64>,
}

fn solve_least_squares(features: &DMatrix<f64>, targets: &DMatrix<f64>) -> Option<DMatrix<f64>> {
    let (sample_count, feature_count) = features.shape();
    let penalty = DMatrix::from_diagonal_element(feature_count, feature_count, RIDGE_PENALTY * sample_count as f64);
    Some((features.tr_mul(features) + penalty).cholesky()?.solve(&features.tr_mul(targets)))
}

impl RegressionModel {
    /// Fits the steps of `episodes` that do not terminate. `None` if there are too few for the number of inputs.
    pub fn fit(episodes: &[EpisodeView], action_space: &ActionSpace, first_action: i32) -> Option<Self> {
        let mut inputs = Vec::new();
        let mut targets = Vec::new();
        for episode in episodes {
            let step_count = episode.step_count - usize::from(episode.end == Some(End::Terminated));
            for (step, (observation, next)) in episode.transitions().take(step_count).enumerate() {
                let action: Vec<f32> = episode.action(step).iter().map(|value| value - first_action as f32).collect();
                inputs.push([observation, &action_space.features(&action)].concat());
                targets.extend(next.iter().zip(observation).map(|(next, current)| f64::from(next - current)));
                targets.push(f64::from(episode.rewards?[step]));
            }
        }
        let mut model = Self {
            action_space: action_space.clone(),
            input_means: Vec::new(),
            input_scales: Vec::new(),
            weights: DMatrix::zeros(0, 0),
        };
        for index in 0..inputs.first()?.len() {
            let values: Vec<f32> = inputs.iter().map(|input| input[index]).collect();
            let (mean, standard_deviation) = crate::math::mean_and_deviation(&values);
            model.input_means.push(mean);
            model.input_scales.push(if standard_deviation > 1e-7 * mean.abs() {
                standard_deviation.recip()
            } else {
                0.0
            });
        }

        let sample_count = inputs.len();
        let feature_count = model.compute_features(&inputs[0]).len();
        if sample_count < MIN_SAMPLES_PER_FEATURE * feature_count {
            return None;
        }
        let features = inputs.iter().flat_map(|input| model.compute_features(input));
        let features = DMatrix::from_row_iterator(sample_count, feature_count, features);
        let targets = DMatrix::from_row_slice(sample_count, targets.len() / sample_count, &targets);
        // A second fit without the worst samples keeps a wall or a speed limit from biasing the ordinary steps.
        let residuals = &features * solve_least_squares(&features, &targets)? - &targets;
        let column_norms: Vec<f64> =
            residuals.column_iter().map(|column| column.norm().max(f64::MIN_POSITIVE)).collect();
        let compute_residual = |row: usize| -> f64 {
            let observation_columns = 0..column_norms.len() - 1;
            observation_columns.map(|column| residuals[(row, column)].abs() / column_norms[column]).sum()
        };
        let mut rows: Vec<usize> = (0..sample_count).collect();
        rows.sort_by(|&first, &second| compute_residual(first).total_cmp(&compute_residual(second)));
        rows.truncate((INLIER_FRACTION * sample_count as f64) as usize);
        model.weights = solve_least_squares(&features.select_rows(&rows), &targets.select_rows(&rows))?;
        Some(model)
    }

    fn compute_features(&self, input: &[f32]) -> Vec<f64> {
        let standardized = input.iter().zip(&self.input_means).zip(&self.input_scales);
        let mut features: Vec<f64> =
            standardized.map(|((&value, mean), scale)| (f64::from(value) - mean) * scale).collect();
        if input.len() <= MAX_QUADRATIC_INPUTS {
            for first in 0..input.len() {
                for second in first..input.len() {
                    features.push(features[first] * features[second]);
                }
            }
        }
        features.push(1.0);
        features
    }

    /// Writes the predicted next observation to `next_observation`, and returns the predicted reward.
    pub fn predict(&self, observation: &[f32], action: &[f32], next_observation: &mut [f32]) -> f32 {
        let features = self.compute_features(&[observation, &self.action_space.features(action)].concat());
        let predict_output = |output: usize| -> f64 {
            self.weights.column(output).iter().zip(&features).map(|(weight, feature)| weight * feature).sum()
        };
        for (column, next) in next_observation.iter_mut().enumerate() {
            *next = observation[column] + predict_output(column) as f32;
        }
        predict_output(observation.len()) as f32
    }
}
