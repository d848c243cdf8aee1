//! A scripted pilot, whose timing wanders, whose aim drifts and whose hands shake.

use super::airframe::{AGILITY, Airframe, GRAVITY, Pose, RESPONSE, Rotation, TIME_STEP, Vector, trim};
use super::routine::{Manoeuvre, START};
use crate::env::{Failure, Observations, Policy};
use crate::seed::Rng;

/// The deviation of each error, and the seconds over which it is forgotten: the pace, the aim along each axis in
/// metres, and each stick.
const PACE: [f64; 2] = [0.1, 5.0];
const DRIFT: [f64; 2] = [1.5, 6.0];
const TREMOR: [f64; 2] = [0.04, 0.25];
const PACES: [f64; 2] = [0.8, 1.2];
/// The seconds for which it hesitates before the first figure, as a deviation.
const HESITATION: f64 = 1.5;
/// Acceleration for each metre and each m/s of error, and the most of it. Then the rate for each radian.
const GAINS: [f64; 2] = [2.5, 2.2];
const MOST_CORRECTION: f64 = 10.0;
const ATTITUDE_GAIN: f64 = 4.0;
/// The seconds by which it leads the servos and the rates.
const LEAD: f64 = 0.06;

/// What a pilot holds in mind during one flight.
#[derive(Clone, Default)]
struct Memory {
    /// How far into the routine it is, in seconds, and where that should have brought it.
    time: f64,
    moved: Vector,
    has_begun: bool,
    pace: f64,
    drift: Vector,
    tremor: [f64; 4],
}

impl Memory {
    /// `draw` gives a standard normal number.
    fn steer(&mut self, (manoeuvre, timing): (Manoeuvre, f64), pose: &Pose, mut draw: impl FnMut() -> f64) -> [f64; 4] {
        if !std::mem::replace(&mut self.has_begun, true) {
            (self.time, self.pace) = (-timing * HESITATION * draw().abs(), PACE[0] * draw());
        }
        let mut wander = |value: &mut f64, [deviation, seconds]: [f64; 2]| {
            let kept = 1.0 - TIME_STEP / seconds;
            *value = kept * *value + deviation * (1.0 - kept * kept).sqrt() * draw();
        };
        wander(&mut self.pace, PACE);
        self.drift.iter_mut().for_each(|value| wander(value, DRIFT));
        self.tremor.iter_mut().for_each(|value| wander(value, TREMOR));
        let pace = (1.0 + timing * self.pace).clamp(PACES[0], PACES[1]);

        let aim = |seconds: f64| manoeuvre.aim(self.time + pace * seconds, pace);
        let now = aim(0.0);
        let astray = START + self.moved + self.drift - pose.position;
        let correction = (GAINS[0] * astray + GAINS[1] * (now.velocity - pose.velocity)).cap_magnitude(MOST_CORRECTION);
        // Near weightlessness a small correction would swing the attitude far.
        let tilt = correction * (now.force.norm() / (1.5 * GRAVITY)).min(1.0);
        let turn = (pose.attitude.inverse() * now.attitude(now.force + tilt)).scaled_axis();
        let [from, to] =
            [0.0, TIME_STEP].map(|later| aim(LEAD + RESPONSE[1] + later)).map(|aim| aim.attitude(aim.force));
        let rates = (from.inverse() * to).scaled_axis() / TIME_STEP + ATTITUDE_GAIN * turn;
        let ahead = Pose { attitude: pose.attitude * Rotation::from_scaled_axis(LEAD * pose.rates), ..*pose };
        let collective = trim(pose.velocity) * now.thrust(aim(LEAD).force + correction, &ahead);

        self.moved += TIME_STEP * aim(0.5 * TIME_STEP).velocity;
        self.time += pace * TIME_STEP;
        let sticks = [rates.x / AGILITY[0], rates.y / AGILITY[1], rates.z / AGILITY[2], collective];
        std::array::from_fn(|stick| (sticks[stick] + self.tremor[stick]).clamp(-1.0, 1.0))
    }
}

/// The pose at each step of a flight with none of those errors, in still air.
pub fn intended(manoeuvre: Manoeuvre) -> Vec<Pose> {
    let (mut airframe, mut memory) = (Airframe::new(super::hovering(START)), Memory::default());
    let step = |_| {
        let pose = Pose::read(&airframe.seen);
        airframe.fly(memory.steer((manoeuvre, 0.0), &pose, || 0.0), Vector::zeros());
        pose
    };
    (0..=(manoeuvre.duration() / TIME_STEP).round() as usize).map(step).collect()
}

/// With no chance to draw on, it makes no errors.
pub struct Pilot {
    manoeuvre: Manoeuvre,
    /// The size of its errors of timing, as a share of the usual.
    timing: f64,
    flights: Vec<Memory>,
}

impl Pilot {
    pub fn boxed(manoeuvre: Manoeuvre, timing: f64) -> Box<dyn Policy> {
        Box::new(Self { manoeuvre, timing, flights: Vec::new() })
    }
}

impl Policy for Pilot {
    fn begin(&mut self, slot: usize) {
        self.flights.resize_with(self.flights.len().max(slot + 1), Memory::default);
        self.flights[slot] = Memory::default();
    }

    fn act(
        &mut self,
        observations: &Observations,
        mut chance: Option<&mut [Rng]>,
        actions: &mut [f32],
    ) -> Result<(), Failure> {
        for (slot, (memory, action)) in self.flights.iter_mut().zip(actions.as_chunks_mut::<4>().0).enumerate() {
            let draw = || chance.as_mut().map_or(0.0, |streams| streams[slot].normal().into());
            let sticks = memory.steer((self.manoeuvre, self.timing), &Pose::read(observations.row(slot).floats), draw);
            action.copy_from_slice(&sticks.map(|stick| stick as f32));
        }
        Ok(())
    }
}
