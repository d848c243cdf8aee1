//! What ends a flight, and what each step pays. Both depend on the state before the action.

use serde::{Deserialize, Serialize};

use super::drone::{HOVER, TIME_STEP};
use super::{BOUNDS, Seen};

/// The centre of the pad.
pub const PAD: [f64; 3] = [15.0, 0.0, -0.1];
pub const PAD_RADIUS: f64 = 2.0;
/// Where the drone may fly when it is not over the pad.
pub const CORRIDOR: [[f64; 2]; 3] = [[0.0, 17.0], [-2.0, 2.0], [-5.0, -0.3]];

/// The horizontal distance to the pad's centre.
pub fn offset([x, y, ..]: Seen) -> f64 {
    ((x - PAD[0]) * (x - PAD[0]) + (y - PAD[1]) * (y - PAD[1])).sqrt()
}

fn distance(seen: Seen) -> f64 {
    (offset(seen) * offset(seen) + (seen[2] - PAD[2]) * (seen[2] - PAD[2])).sqrt()
}

/// Refuses a start box that reaches out of the corridor, since those flights would end before any action.
pub fn check_start(ranges: [[f32; 2]; 3]) -> Result<(), String> {
    for ((name, [from, to]), [low, high]) in ["x", "y", "z"].into_iter().zip(ranges).zip(CORRIDOR) {
        if from < low as f32 || to > high as f32 {
            return Err(format!("`start_{name}` must be within [{low}, {high}], outside which a flight ends at once"));
        }
    }
    Ok(())
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Zone {
    Landed,
    OverPad,
    OutOfBounds,
    TooLow,
    Approach,
}

impl Zone {
    pub fn of(seen: Seen) -> Self {
        let is_outside = |axis: usize| !(CORRIDOR[axis][0]..=CORRIDOR[axis][1]).contains(&seen[axis]);
        match seen[2] {
            z if offset(seen) < PAD_RADIUS && z >= PAD[2] => Self::Landed,
            _ if offset(seen) < PAD_RADIUS => Self::OverPad,
            z if is_outside(0) || is_outside(1) || z < CORRIDOR[2][0] => Self::OutOfBounds,
            _ if is_outside(2) => Self::TooLow,
            _ => Self::Approach,
        }
    }

    pub fn ends(self) -> bool {
        !matches!(self, Self::OverPad | Self::Approach)
    }
}

/// The choice of reward.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum Reward {
    /// Nearness to the pad on each step, and 1000 for any landing.
    Simple,
    /// The same, with 500 to 1500 for a landing by its attitude and speed.
    Complex,
    /// Progress toward the pad less time and effort, and 200 to 1000 for a landing by its softness.
    Smooth,
}

impl Reward {
    pub(super) fn of(self, seen: Seen, command: [f64; 3]) -> f64 {
        match (self, Zone::of(seen)) {
            (Self::Simple, Zone::Landed) => 1000.0,
            (Self::Complex, Zone::Landed) => graded(seen, command),
            (Self::Smooth, Zone::Landed) => 200.0 + 800.0 * softness(seen),
            (Self::Smooth, Zone::OutOfBounds | Zone::TooLow) => -SMOOTH_FAILURE,
            (Self::Smooth, Zone::OverPad | Zone::Approach) => progress(seen, command),
            (_, Zone::OutOfBounds | Zone::TooLow) => -10.0,
            (_, Zone::OverPad) => 2.0 / seen[2].abs(),
            (_, Zone::Approach) => 1.0 / distance(seen),
        }
    }
}

fn graded([.., vx, _, vz]: Seen, [pitch, _, throttle]: [f64; 3]) -> f64 {
    // Compared as the single-precision values that they are, so that a value on a limit meets it.
    let within = |value: f64, low: f32, high: f32| (low..=high).contains(&(value as f32));
    let tests = [
        (within(pitch, -0.02, 0.02), 0.25),
        (within(throttle, 0.0, 0.6), 0.75),
        (within(vx, 0.0, 1.5), 2.0),
        (within(vz, 0.0, 2.5), 1.0),
    ];
    125.0 * (8.0 + tests.iter().map(|&(holds, weight)| if holds { weight } else { -weight }).sum::<f64>())
}

const SMOOTH_FAILURE: f64 = 100.0;

/// From 1 at rest, falling evenly with speed so that even a hard landing gains by being softer.
fn softness([.., vx, vy, vz]: Seen) -> f64 {
    (1.0 - (3.0 * vz.abs() + (vx * vx + vy * vy).sqrt()) / 10.0).max(0.0)
}

/// Each metre closed pays by the distance alone, which sums to zero over any loop, and the rest is a cost. So no
/// hovering pays. The last metres pay most, which leads a wary learner all the way down.
fn progress(seen: Seen, [pitch, roll, throttle]: [f64; 3]) -> f64 {
    let closing: f64 = (0..3).map(|axis| (PAD[axis] - seen[axis]) * seen[3 + axis]).sum::<f64>() / distance(seen);
    let share = |(value, [low, high]): (f64, [f32; 2])| 2.0 * value / f64::from(high - low);
    let effort: f64 =
        [pitch, roll, throttle - HOVER].into_iter().zip(BOUNDS).map(share).map(|share| share * share).sum();
    (20.0 + 120.0 / (1.0 + distance(seen) * distance(seen))) * closing * TIME_STEP - 0.1 - 4.0 * effort
}
