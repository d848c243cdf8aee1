//! Short random rollouts, which show what an environment's own episodes look like.

use super::continuity::{StepSizes, list_state_columns};
use crate::demos::recording::{Recorded, Recording};
use crate::env::{ActionSpace, Blueprint, Encoding, End, Failure, Observations, Outcome, check_step};
use crate::seed::{Rng, Seed};

const EPISODE_COUNT: usize = 24;
/// Steps of each rollout, unless its episode ends earlier.
pub const ROLLOUT_LENGTH: usize = 25;
/// An environment with wider observations, or with images, is not sampled, since its steps and resets may be slow.
const MAX_WIDTH: usize = 1024;
/// A column is continuous if the rollouts give it at least this many distinct values.
const MIN_DISTINCT_VALUES: usize = EPISODE_COUNT;

/// A lower and an upper bound for each observation column.
pub struct Region {
    bounds: Vec<[f32; 2]>,
    /// Number of columns that may be out of bounds.
    max_outlier_count: usize,
}

impl Region {
    /// Returns the bounding box of `rows`, extended on each side by `margin` times its size.
    fn enclose(rows: &[&[f32]], margin: f32) -> Self {
        let enclose_column = |column: usize| {
            let values = rows.iter().map(|row| row[column]);
            let low = values.clone().fold(f32::INFINITY, f32::min);
            let high = values.fold(f32::NEG_INFINITY, f32::max);
            let padding = margin * (high - low) + 1e-3 * low.abs().max(high.abs()) + f32::MIN_POSITIVE;
            [low - padding, high + padding]
        };
        Self { bounds: (0..rows[0].len()).map(enclose_column).collect(), max_outlier_count: 0 }
    }

    pub fn contains(&self, observation: &[f32]) -> bool {
        self.list_outliers(observation).nth(self.max_outlier_count).is_none()
    }

    /// Iterates over the columns of `observation` that are out of bounds.
    pub fn list_outliers(&self, observation: &[f32]) -> impl Iterator<Item = usize> {
        let is_inside =
            |column: usize| (self.bounds[column][0]..=self.bounds[column][1]).contains(&observation[column]);
        (0..self.bounds.len()).filter(move |&column| !is_inside(column))
    }

    /// Returns true if `column` has finite bounds.
    pub fn is_bounded(&self, column: usize) -> bool {
        self.bounds[column][0].is_finite()
    }
}

/// An environment's own rollouts, in the encoding of its files.
pub struct Reference {
    pub recording: Recording,
    /// Contains the observations that a reset gives.
    pub start_region: Region,
    /// Contains, with a wide margin, the observations of the first steps. Discrete columns are unbounded.
    pub early_region: Region,
    pub step_sizes: StepSizes,
}

impl Reference {
    /// Samples the rollouts. The same environment always gives the same ones.
    pub fn sample(blueprint: &dyn Blueprint, encoding: &Encoding) -> Result<Self, Failure> {
        let width = encoding.width();
        if width > MAX_WIDTH || list_state_columns(encoding).len() < width {
            return Err(Failure::Run("its observations are images".into()));
        }
        let recording = record_rollouts(blueprint, encoding)?;
        let episodes = recording.view_episodes();
        let starts: Vec<&[f32]> = episodes.iter().map(|episode| episode.observation(0)).collect();
        let rows: Vec<&[f32]> = episodes.iter().flat_map(|episode| episode.observations.chunks_exact(width)).collect();

        let mut early_region = Region::enclose(&rows, 1.0);
        for (column, bounds) in early_region.bounds.iter_mut().enumerate() {
            let values: std::collections::BTreeSet<u32> = rows.iter().map(|row| row[column].to_bits()).collect();
            if values.len() < MIN_DISTINCT_VALUES {
                *bounds = [f32::NEG_INFINITY, f32::INFINITY];
            }
        }
        // Among many Gaussian columns, a few of any start lie outside the range of the sampled starts.
        let start_region = Region { max_outlier_count: width / 10, ..Region::enclose(&starts, 0.4) };
        let step_sizes = StepSizes::measure(&episodes, encoding);
        Ok(Self { recording, start_region, early_region, step_sizes })
    }
}

/// Draws a new action for one step of rollout `episode_index`, or leaves `action` as it is.
fn update_action(space: &ActionSpace, episode_index: usize, step: usize, rng: &mut Rng, action: &mut [f32]) {
    // Held and saturated actions reach the speed limits and walls that independent uniform actions do not.
    let hold_steps = [1, 5, ROLLOUT_LENGTH][episode_index % 3];
    if !step.is_multiple_of(hold_steps) {
        return;
    }
    space.sample(rng, action);
    if let ActionSpace::Continuous(bounds) = space
        && episode_index.is_multiple_of(2)
    {
        for (value, &[low, high]) in action.iter_mut().zip(bounds) {
            *value = if *value < low.midpoint(high) { low } else { high };
        }
    }
}

fn record_rollouts(blueprint: &dyn Blueprint, encoding: &Encoding) -> Result<Recording, Failure> {
    let spec = blueprint.spec();
    let mut env = blueprint.open(1)?;
    let mut rng = Seed::new(0).stream("validation");
    let mut observation = Observations::zeros(spec.observations.layout(), 1);
    let mut action = vec![0.0; spec.actions.width()];
    let mut outcome = [Outcome::default()];
    let mut episodes = Vec::new();
    for episode_index in 0..EPISODE_COUNT {
        env.reset(0, rng.bits(), observation.row_mut(0))?;
        check_step(&observation, &[])?;
        let mut episode = Recorded { end: Some(End::Truncated), ..Recorded::default() };
        episode.observations.extend(encoding.write(&observation).floats());
        for step in 0..ROLLOUT_LENGTH {
            update_action(&spec.actions, episode_index, step, &mut rng, &mut action);
            spec.actions.clip(&mut action)?;
            env.step(&action, &mut observation, &mut outcome)?;
            check_step(&observation, &outcome)?;
            episode.observations.extend(encoding.write(&observation).floats());
            episode.actions.extend(action.iter().map(|value| value + encoding.first_action as f32));
            episode.rewards.get_or_insert_default().push(outcome[0].reward);
            if outcome[0].end.is_some() {
                episode.end = outcome[0].end;
                break;
            }
        }
        episodes.push(episode);
    }
    Ok(Recording { observation_width: encoding.width(), action_width: action.len(), episodes, ..Recording::default() })
}
