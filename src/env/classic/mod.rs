//! Gymnasium's classic control tasks.

mod acrobot;
mod cart_pole;
mod mountain_car;
mod pendulum;

use std::f64::consts::{PI, TAU};

pub use acrobot::Acrobot;
pub use cart_pole::CartPole;
pub use mountain_car::{MountainCar, MountainCarContinuous};
pub use pendulum::Pendulum;

use super::{ActionSpace, Observation, ObservationMut, ObservationSpace, Ranking, Spec};

fn spec(observed: usize, actions: ActionSpace, horizon: usize, default_expert: &str, success: &str) -> Spec {
    Spec {
        observations: ObservationSpace::vector(observed),
        actions,
        horizon,
        success: success.into(),
        ranked_by: Ranking::Return,
        settable: true,
        exact: true,
        default_expert: default_expert.into(),
    }
}

/// The same angle in [−π, π).
fn wrap(angle: f64) -> f64 {
    angle - TAU * ((angle + PI) / TAU).floor()
}

fn write<const N: usize>(observation: ObservationMut, values: [f64; N]) {
    observation.floats.copy_from_slice(&values.map(|value| value as f32));
}

fn read<const N: usize>(observation: Observation) -> [f64; N] {
    std::array::from_fn(|index| observation.floats[index].into())
}
