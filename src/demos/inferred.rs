//! A stand-in for the environment of a file that is read without one.

use super::Recording;
use crate::env::{ActionSpace, Blueprint, Env, Failure, ObservationSpace, Ranking, Spec};

/// Whole numbers below this, in a single column, are taken for discrete actions.
const MAX_CHOICES: f32 = 1000.0;

/// An environment that has the shapes of a file, and no rules.
pub struct Inferred(Spec);

impl Inferred {
    /// The narrowest that holds every step of a file.
    pub fn new(recording: &Recording) -> Self {
        let (width, values) =
            (recording.action_width, || recording.episodes.iter().flat_map(|episode| &episode.actions).copied());
        let range = |column| {
            let finite = values().skip(column).step_by(width).filter(|value| value.is_finite());
            let [low, high] = finite.fold([f32::MAX, f32::MIN], |[low, high], value| [low.min(value), high.max(value)]);
            if low <= high { [low, high] } else { [0.0; 2] }
        };
        let actions = match width {
            1 if values().all(|value| value.fract() == 0.0 && (0.0..MAX_CHOICES).contains(&value)) => {
                ActionSpace::Discrete(range(0)[1] as usize + 1)
            }
            _ => ActionSpace::Continuous((0..width).map(range).collect()),
        };
        Self(Spec {
            observations: ObservationSpace::vector(recording.observation_width),
            actions,
            horizon: usize::MAX,
            success: String::new(),
            ranked_by: Ranking::Return,
            settable: false,
            exact: false,
            default_expert: String::new(),
        })
    }
}

impl Blueprint for Inferred {
    fn spec(&self) -> Spec {
        self.0.clone()
    }

    fn open(&self, _: usize) -> Result<Box<dyn Env>, Failure> {
        Err(Failure::Run("no environment was named".into()))
    }
}
