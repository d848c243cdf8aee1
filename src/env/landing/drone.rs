//! The multirotor: a point mass whose attitude lags its command. The constants are fitted to AirSim's logs.

use serde::{Deserialize, Serialize};

use crate::math;

/// In seconds.
pub const TIME_STEP: f64 = 0.0474;
pub const GRAVITY: f64 = 9.81;
/// The throttle that holds the drone up.
pub const HOVER: f64 = 0.59374;
/// The share of the way to its command that an angle moves in a step: 1 − exp(−step / 0.172 s).
const RESPONSE: f64 = 0.240_869_360_123_962_2;
/// Deceleration for each square of airspeed along x, y and z.
const DRAG: [f64; 3] = [0.00664, 0.00664, 0.13582];

/// In the world's frame, with z negative upward.
#[derive(Default, Serialize, Deserialize)]
pub struct Drone {
    pub position: [f64; 3],
    pub velocity: [f64; 3],
    /// Pitch and roll, which the agent does not see.
    angles: [f64; 2],
}

impl Drone {
    /// One step under a command of pitch, roll and throttle, in air of this velocity.
    pub fn fly(&mut self, command: [f64; 3], air: [f64; 3]) {
        self.angles.iter_mut().zip(command).for_each(|(angle, command)| *angle += RESPONSE * (command - *angle));
        let [(sin_pitch, cos_pitch), (sin_roll, cos_roll)] = self.angles.map(math::sin_cos);
        let thrust = GRAVITY * command[2] / HOVER;
        let push = [-thrust * sin_pitch * cos_roll, thrust * sin_roll, GRAVITY - thrust * cos_pitch * cos_roll];
        for axis in 0..3 {
            let (before, airspeed) = (self.velocity[axis], self.velocity[axis] - air[axis]);
            self.velocity[axis] += (push[axis] - DRAG[axis] * airspeed * airspeed.abs()) * TIME_STEP;
            self.position[axis] += 0.5 * (before + self.velocity[axis]) * TIME_STEP;
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn after(steps: usize, command: [f64; 3], air: [f64; 3]) -> Drone {
        let mut drone = Drone::default();
        (0..steps).for_each(|_| drone.fly(command, air));
        drone
    }

    #[test]
    fn it_agrees_with_closed_forms() {
        let lagged = after(4, [0.2, 0.0, HOVER], [0.0; 3]).angles[0];
        assert!((lagged - 0.2 * (1.0 - math::exp(-4.0 * TIME_STEP / 0.172))).abs() < 1e-12);
        assert!(after(100, [0.0, 0.0, HOVER], [0.0; 3]).position.iter().all(|place| place.abs() < 1e-9));
        let terminal_speed = (GRAVITY / DRAG[2]).sqrt();
        assert!((after(500, [0.0; 3], [0.0; 3]).velocity[2] - terminal_speed).abs() < 1e-9);
        // Under quadratic drag, airspeed falls as w / (1 + k w t).
        let carried = 5.0 - 5.0 / (1.0 + DRAG[1] * 5.0 * 200.0 * TIME_STEP);
        assert!((after(200, [0.0, 0.0, HOVER], [0.0, 5.0, 0.0]).velocity[1] - carried).abs() < 2e-3);
    }

    #[test]
    fn negative_pitch_goes_forward_and_positive_roll_goes_right() {
        let [x, y, _] = after(10, [-0.1, 0.02, HOVER], [0.0; 3]).position;
        assert!(x > 0.0 && y > 0.0);
    }
}
