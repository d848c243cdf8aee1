//! An algorithm: take the mean action of the nearest demonstrated observations.

use mynah::algo::{Arena, Diagnostics, Hidden, Learner, Needs, Setup};
use mynah::env::{ActionSpace, Failure, Observations, Policy, Spec, StoredPolicy};
use mynah::seed::Rng;
use mynah::settings::range;
use serde::{Deserialize, Serialize};

/// Each field is a setting that a suite can change, sweep or tune.
#[derive(Serialize, Deserialize)]
pub struct Settings {
    #[serde(deserialize_with = "range::count")]
    neighbours: usize,
}

/// It learns by remembering, so the learner is its own policy.
#[derive(Clone, Serialize, Deserialize)]
pub struct Nearest {
    neighbours: usize,
    observations: Observations,
    actions: Vec<f32>,
}

impl Learner for Nearest {
    const ABOUT: &'static str = "the mean action of the nearest demonstrated observations";
    const DEFAULTS: &'static str = "[[defaults]]\nneighbours = 3";
    type Settings = Settings;
    /// An imitator's reward, which holds nothing.
    type Reward = Hidden;
    type Policy = Self;

    fn needs(_: &Settings, spec: &Spec) -> Result<Needs, String> {
        match spec.actions {
            ActionSpace::Continuous(_) => Ok(Needs { demonstrations: true, ..Needs::default() }),
            ActionSpace::Discrete(_) => Err("it needs continuous actions".into()),
        }
    }

    fn new(Settings { neighbours }: Settings, setup: &Setup<Hidden>) -> Self {
        let shown = setup.transitions(1);
        Self { neighbours: neighbours.min(shown.rows()), observations: shown.observations, actions: shown.actions }
    }

    /// A learner that trains does one round here, acting through the arena, until its progress is 1.
    fn advance(&mut self, _: &mut Arena<Hidden>, _: &mut Diagnostics) -> Result<(), Failure> {
        Ok(())
    }

    fn progress(&self) -> f64 {
        1.0
    }

    fn policy(&self) -> Self {
        self.clone()
    }
}

impl Policy for Nearest {
    fn act(&mut self, seen: &Observations, _: Option<&mut [Rng]>, actions: &mut [f32]) -> Result<(), Failure> {
        let width = actions.len() / seen.rows();
        for (slot, action) in actions.chunks_exact_mut(width).enumerate() {
            let distance = |row: usize| -> f32 {
                self.observations
                    .row(row)
                    .floats
                    .iter()
                    .zip(seen.row(slot).floats)
                    .map(|(a, b)| (a - b) * (a - b))
                    .sum()
            };
            let mut rows: Vec<(f32, usize)> = (0..self.observations.rows()).map(|row| (distance(row), row)).collect();
            rows.sort_by(|a, b| a.0.total_cmp(&b.0));
            for (column, value) in action.iter_mut().enumerate() {
                let nearest = rows[..self.neighbours].iter().map(|(_, row)| self.actions[row * width + column]);
                *value = nearest.sum::<f32>() / self.neighbours as f32;
            }
        }
        Ok(())
    }
}

impl StoredPolicy for Nearest {
    const KIND: &'static str = "nearest";
    const VERSION: u32 = 1;
}
