//! Chooses the best predictor that an environment offers, and calibrates it on the environment's own rollouts.

use super::comparison::{ActionSource, Comparison, StepIndex, list_steps};
use super::predictor::{Dynamics, Predictor};
use super::reference::Reference;
use super::regression::RegressionModel;
use crate::demos::Replayer;
use crate::demos::view::EpisodeView;
use crate::env::{Blueprint, Encoding, End, Failure};

/// Number of reference episodes that calibrate a predictor. A regression is fitted to the others.
const HELD_OUT_EPISODES: usize = 6;
/// Number of held-out steps that calibrate a prediction without actions, which takes several probes for each step.
const PROBED_STEPS: usize = 40;
/// A column is checked only if its mean error on the reference is at most this fraction of its mean change.
const MAX_RELATIVE_NOISE: f32 = 0.25;

/// How a file's steps are predicted.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Method {
    /// Replay in a native environment that is the task itself.
    ExactReplay,
    /// Replay in a native environment that is stochastic, has hidden state, or approximates a real system.
    ModelReplay,
    /// Replay in a Gymnasium environment, whose state is inferred from the observation.
    BridgedReplay,
    /// A regression fitted to random rollouts.
    Regression,
}

/// A predictor's error in one column, on steps that are known to be correct.
#[derive(Clone, Copy, Default)]
pub struct ColumnNoise {
    pub mean: f32,
    /// The 80th percentile.
    pub common: f32,
    /// The 98th percentile.
    pub high: f32,
    /// The column's mean absolute change in the reference.
    pub mean_change: f32,
    /// Whether the predictor is too inaccurate for the column to be checked.
    pub is_ignored: bool,
}

/// A calibrated predictor.
pub struct Simulator {
    pub method: Method,
    pub predictor: Predictor,
    /// For each observation column, and last for the reward.
    pub noise: Vec<ColumnNoise>,
    /// Whether it terminated on exactly the reference steps that did.
    pub predicts_terminations: bool,
}

impl Simulator {
    /// Returns a simulator for files with or without actions, or the reason why the environment offers none.
    pub fn create(
        blueprint: &dyn Blueprint,
        encoding: &Encoding,
        reference: Result<&Reference, &Failure>,
        has_actions: bool,
    ) -> Result<Self, Failure> {
        let spec = blueprint.spec();
        let create_uncalibrated = |method, dynamics| Self {
            method,
            predictor: Predictor::new(dynamics, encoding, spec.observations.layout(), &spec.actions),
            noise: vec![ColumnNoise::default(); encoding.width() + 1],
            predicts_terminations: method == Method::ExactReplay,
        };
        let create_replay = || Replayer::new(blueprint).map(|replayer| Dynamics::Replay(Box::new(replayer)));
        if spec.settable {
            let method = if spec.exact { Method::ExactReplay } else { Method::ModelReplay };
            let simulator = create_uncalibrated(method, create_replay()?);
            return match reference {
                Ok(reference) => simulator.calibrate(&reference.recording.view_episodes(), has_actions),
                Err(_) => Ok(simulator),
            };
        }

        let reference = reference.map_err(Failure::clone)?;
        let episodes = reference.recording.view_episodes();
        let (held_out, training) = episodes.split_at(HELD_OUT_EPISODES);
        let replay = create_replay()
            .and_then(|dynamics| create_uncalibrated(Method::BridgedReplay, dynamics).calibrate(held_out, has_actions));
        if replay.as_ref().is_ok_and(|replay| replay.count_checked_columns() == encoding.width()) {
            return replay;
        }
        let regression = RegressionModel::fit(training, &spec.actions, encoding.first_action).and_then(|model| {
            let simulator = create_uncalibrated(Method::Regression, Dynamics::Regression(model));
            let mut simulator = simulator.calibrate(held_out, has_actions).ok()?;
            // A polynomial cannot predict a discrete column, or one that only skilled actions change.
            for (column, noise) in simulator.noise[..encoding.width()].iter_mut().enumerate() {
                // Rare outliers, such as a speed limit, must not hide an error on ordinary steps.
                noise.mean = noise.mean.min(noise.common);
                noise.is_ignored |= noise.mean_change == 0.0 || !reference.early_region.is_bounded(column);
            }
            Some(simulator)
        });
        let regression_column_count = regression.as_ref().map_or(0, Self::count_checked_columns);
        match (replay, regression) {
            (Ok(replay), _) if replay.count_checked_columns() >= regression_column_count.max(1) => Ok(replay),
            (_, Some(regression)) if regression_column_count > 0 => Ok(regression),
            (Ok(_), _) => Err(Failure::Run("its next observation depends on more than its observation".into())),
            (Err(failure), _) => Err(failure),
        }
    }

    fn count_checked_columns(&self) -> usize {
        self.list_checked_columns().count()
    }

    /// Iterates over the observation columns that are predicted well enough to be checked.
    pub fn list_checked_columns(&self) -> impl Iterator<Item = usize> {
        (0..self.noise.len() - 1).filter(|&column| !self.noise[column].is_ignored)
    }

    /// Measures `noise` on `episodes`, which the environment itself produced.
    fn calibrate(mut self, episodes: &[EpisodeView], has_actions: bool) -> Result<Self, Failure> {
        let is_terminal = |index: &StepIndex| {
            let episode = &episodes[index.episode];
            episode.end == Some(End::Terminated) && index.step + 1 == episode.step_count
        };
        let mut steps: Vec<StepIndex> = list_steps(episodes).collect();
        if self.method == Method::Regression {
            steps.retain(|index| !is_terminal(index));
        }
        let scale = vec![1.0; episodes[0].action_width];
        let mut action_source = ActionSource::Recorded { offset: 0, scale: &scale };
        if !has_actions {
            action_source = ActionSource::Unknown;
            steps = steps.iter().copied().step_by(steps.len().div_ceil(PROBED_STEPS).max(1)).collect();
        }
        let tolerances = vec![0.0; episodes[0].observation_width];
        let comparison = Comparison::compute(&mut self.predictor, episodes, steps, action_source, &tolerances)?;

        let is_native = matches!(self.method, Method::ExactReplay | Method::ModelReplay);
        for (column, noise) in self.noise.iter_mut().enumerate() {
            noise.mean = comparison.compute_mean_error(column);
            noise.common = comparison.compute_error_quantile(column, 0.8);
            noise.high = comparison.compute_error_quantile(column, 0.98);
            noise.mean_change = comparison.mean_changes[column];
            noise.is_ignored = !is_native && noise.mean > MAX_RELATIVE_NOISE * noise.mean_change;
        }
        if self.method == Method::BridgedReplay && has_actions {
            let expected = comparison.steps.iter().map(is_terminal);
            self.predicts_terminations = expected.eq(comparison.terminations.iter().copied());
        }
        Ok(self)
    }

    /// Returns the error of each checked column beyond its noise, as a fraction of its mean change. A column that
    /// neither changes nor errs is left out.
    pub fn list_relative_errors(&self, comparison: &Comparison) -> impl Iterator<Item = (usize, f32)> {
        self.list_checked_columns().filter_map(|column| {
            let error = (comparison.compute_mean_error(column) - self.noise[column].mean).max(0.0);
            let change = comparison.mean_changes[column];
            let reference_size = if change > 0.0 { change } else { error.max(self.noise[column].mean_change) };
            (change > 0.0 || error > 0.0).then(|| (column, error / reference_size))
        })
    }

    /// Returns the mean of [`Self::list_relative_errors`], or 0 if no column has one.
    pub fn compute_relative_error(&self, comparison: &Comparison) -> f32 {
        let errors: Vec<f32> = self.list_relative_errors(comparison).map(|(_, error)| error).collect();
        errors.iter().sum::<f32>() / errors.len().max(1) as f32
    }

    /// Returns true if, whatever the action, `next` is clearly apart from the prediction in half the columns.
    pub fn is_discontinuous(&mut self, observation: &[f32], next: &[f32]) -> bool {
        let mut errors = Vec::new();
        let is_finite = observation.iter().all(|value| value.is_finite());
        if !is_finite || self.predictor.append_errors_for_any_action(observation, next, &mut errors).is_err() {
            return false;
        }
        let is_missed = |&column: &usize| {
            let noise = self.noise[column];
            noise.mean_change > 0.0 && errors[column] > 0.1 * noise.mean_change + 3.0 * noise.high
        };
        2 * self.list_checked_columns().filter(is_missed).count() >= self.count_checked_columns()
    }

    /// Returns whether the environment terminates at `step`, or `None` if this simulator cannot tell.
    pub fn predict_termination(&mut self, episode: &EpisodeView, step: usize, action_scale: &[f32]) -> Option<bool> {
        if !self.predicts_terminations || episode.action_width == 0 {
            return None;
        }
        let observation = episode.observation(step);
        if !observation.iter().all(|value| value.is_finite()) {
            return None;
        }
        let mut action = Vec::new();
        self.predictor.decode_action(episode.action(step), action_scale, &mut action).ok()?;
        Some(self.predictor.predict(observation, &action, false).ok()?.is_terminated)
    }
}
