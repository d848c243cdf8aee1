//! Predicts one recorded step, by replay or by regression, and measures the file's deviation from the prediction.

use super::regression::RegressionModel;
use crate::demos::Replayer;
use crate::env::{ActionSpace, Encoding, End, Failure, Layout, Observation};

/// The effect of an unknown action is taken to be at most this multiple of the effects that were probed.
const PROBE_MARGIN: f32 = 1.25;

/// What gives the next observation.
pub enum Dynamics {
    Replay(Box<Replayer>),
    Regression(RegressionModel),
}

/// What a prediction gives besides the next observation.
#[derive(Clone, Copy, Default)]
pub struct PredictedOutcome {
    pub reward: f32,
    pub is_terminated: bool,
}

/// An environment's dynamics, in the encoding of its files.
pub struct Predictor {
    dynamics: Dynamics,
    encoding: Encoding,
    layout: Layout,
    action_space: ActionSpace,
    /// The latest prediction.
    next_observation: Vec<f32>,
}

impl Predictor {
    pub fn new(dynamics: Dynamics, encoding: &Encoding, layout: Layout, action_space: &ActionSpace) -> Self {
        let next_observation = vec![0.0; encoding.width()];
        Self { dynamics, encoding: encoding.clone(), layout, action_space: action_space.clone(), next_observation }
    }

    /// Returns true if observations hold discrete values, which a file cannot have rounded.
    pub fn has_discrete_observations(&self) -> bool {
        !self.encoding.is_plain()
    }

    /// Converts a file's `action` to the one that is executed: multiplied by `scale`, numbered from 0, and clipped.
    pub fn decode_action(&self, action: &[f32], scale: &[f32], executed: &mut Vec<f32>) -> Result<(), Failure> {
        let first_action = self.encoding.first_action as f32;
        executed.clear();
        executed.extend(action.iter().zip(scale).map(|(value, factor)| value * factor - first_action));
        self.action_space.clip(executed).map(drop)
    }

    /// Predicts one step. With `follows_previous`, a replay keeps the hidden state that its previous step left.
    pub fn predict(
        &mut self,
        observation: &[f32],
        action: &[f32],
        follows_previous: bool,
    ) -> Result<PredictedOutcome, Failure> {
        let replayer = match &mut self.dynamics {
            Dynamics::Replay(replayer) => replayer,
            Dynamics::Regression(model) => {
                let reward = model.predict(observation, action, &mut self.next_observation);
                return Ok(PredictedOutcome { reward, is_terminated: false });
            }
        };
        let step = usize::from(follows_previous);
        let is_plain = self.encoding.is_plain();
        if is_plain {
            replayer.follow(Observation { floats: observation, bytes: &[] }, step, 0)?;
        } else {
            replayer.follow(self.encoding.read(observation, self.layout).map_err(Failure::Run)?.row(0), step, 0)?;
        }
        let outcome = replayer.step(action)?;
        if is_plain {
            self.next_observation.copy_from_slice(replayer.observation().floats);
        } else {
            self.next_observation.copy_from_slice(self.encoding.write(replayer.observations()).floats());
        }
        Ok(PredictedOutcome { reward: outcome.reward, is_terminated: outcome.end == Some(End::Terminated) })
    }

    /// Appends to `errors` the distance of each column of `next` from the latest prediction.
    pub fn append_errors(&self, next: &[f32], errors: &mut Vec<f32>) {
        errors.extend(
            next.iter()
                .zip(&self.next_observation)
                .map(|(&actual, &predicted)| compute_excess(actual, [predicted, predicted])),
        );
    }

    /// Appends to `errors` the distance of each column of `next` from the interval that any action could reach.
    pub fn append_errors_for_any_action(
        &mut self,
        observation: &[f32],
        next: &[f32],
        errors: &mut Vec<f32>,
    ) -> Result<(), Failure> {
        let intervals = match self.action_space.clone() {
            ActionSpace::Discrete(choice_count) => self.probe_discrete_actions(observation, choice_count)?,
            ActionSpace::Continuous(bounds) => self.probe_continuous_actions(observation, &bounds)?,
        };
        errors.extend(next.iter().zip(intervals).map(|(&actual, interval)| compute_excess(actual, interval)));
        Ok(())
    }

    fn probe_discrete_actions(&mut self, observation: &[f32], choice_count: usize) -> Result<Vec<[f32; 2]>, Failure> {
        let mut intervals = vec![[f32::INFINITY, f32::NEG_INFINITY]; observation.len()];
        for choice in 0..choice_count {
            self.predict(observation, &[choice as f32], false)?;
            for ([low, high], &value) in intervals.iter_mut().zip(&self.next_observation) {
                *low = low.min(value);
                *high = high.max(value);
            }
        }
        Ok(intervals)
    }

    /// Sums the effects of moving each action dimension alone from its center to its bounds.
    fn probe_continuous_actions(&mut self, observation: &[f32], bounds: &[[f32; 2]]) -> Result<Vec<[f32; 2]>, Failure> {
        let center_action: Vec<f32> = bounds.iter().map(|&[low, high]| low.midpoint(high)).collect();
        self.predict(observation, &center_action, false)?;
        let centers = self.next_observation.clone();
        let mut radii = vec![0.0; centers.len()];
        for (dimension, dimension_bounds) in bounds.iter().enumerate() {
            let mut effects = vec![0.0f32; centers.len()];
            for &bound in dimension_bounds {
                let mut action = center_action.clone();
                action[dimension] = bound;
                self.predict(observation, &action, false)?;
                for ((effect, value), center) in effects.iter_mut().zip(&self.next_observation).zip(&centers) {
                    *effect = effect.max((value - center).abs());
                }
            }
            for (radius, effect) in radii.iter_mut().zip(effects) {
                *radius += PROBE_MARGIN * effect;
            }
        }
        Ok(centers.iter().zip(radii).map(|(center, radius)| [center - radius, center + radius]).collect())
    }
}

/// Returns the distance of `actual` from `[low, high]` beyond single-precision rounding.
pub fn compute_excess(actual: f32, [low, high]: [f32; 2]) -> f32 {
    if !(low.is_finite() && high.is_finite()) {
        return 1.0 + actual.abs();
    }
    let tolerance = 1e-6 + 4.0 * f32::EPSILON * actual.abs();
    ((low - actual).max(actual - high) - tolerance).max(0.0)
}
