//! An environment: bring a sliding block to rest at the origin.

use mynah::env::{ActionSpace, End, Motion, ObservationMut, ObservationSpace, Policy, Ranking, Script, Spec, Task};
use mynah::seed::Rng;
use mynah::settings::range;
use serde::{Deserialize, Serialize};

const TIME_STEP: f32 = 0.1;

/// Each field is a setting that a suite can change under `[envs]`.
#[derive(Clone, Serialize, Deserialize)]
pub struct Parking {
    #[serde(deserialize_with = "range::count")]
    pub horizon: usize,
    #[serde(deserialize_with = "range::fraction")]
    pub friction: f32,
}

fn is_parked([position, velocity]: [f32; 2]) -> bool {
    position.abs() < 0.1 && velocity.abs() < 0.1
}

impl Task for Parking {
    /// The position and the velocity.
    type State = [f32; 2];

    fn spec(&self) -> Spec {
        Spec {
            observations: ObservationSpace::vector(2),
            actions: ActionSpace::Continuous(vec![[-1.0, 1.0]]),
            horizon: self.horizon,
            success: "the block comes to rest within 0.1 of the origin".into(),
            ranked_by: Ranking::Return,
            settable: false,
            exact: true,
            default_expert: "brake".into(),
        }
    }

    fn start(&self, rng: &mut Rng) -> [f32; 2] {
        [rng.uniform(-2.0, 2.0) as f32, rng.uniform(-0.5, 0.5) as f32]
    }

    fn step(&self, [position, velocity]: &mut [f32; 2], action: &[f32], _: &mut Rng) -> (f32, bool) {
        *velocity += TIME_STEP * (action[0] - self.friction * *velocity);
        *position += TIME_STEP * *velocity;
        (-position.abs(), is_parked([*position, *velocity]))
    }

    fn observe(&self, state: &[f32; 2], observation: ObservationMut) {
        observation.floats.copy_from_slice(state);
    }

    fn succeeded(&self, state: &[f32; 2], _: End) -> bool {
        is_parked(*state)
    }

    fn scripts(&self) -> Vec<(&'static str, Box<dyn Policy>)> {
        vec![("brake", Script::boxed(|seen, action| action[0] = -1.5 * seen.floats[0] - 2.0 * seen.floats[1]))]
    }

    /// With this, reports measure smoothness and likeness too.
    fn motion(&self) -> Option<Motion> {
        Some(Motion { time_step: TIME_STEP.into(), positions: vec![0], velocities: vec![1] })
    }
}
