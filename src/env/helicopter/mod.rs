//! Fly aerobatics with a model helicopter, after Coates, Abbeel and Ng (2008).

mod airframe;
mod pilot;
mod routine;

use std::sync::OnceLock;

use airframe::{Airframe, HOVER, Pose, Rotation, TIME_STEP, Vector};
pub use routine::Manoeuvre;
use routine::START;
use serde::{Deserialize, Deserializer, Serialize};

use super::{
    ActionSpace, End, Episode, Handles, Measure, Motion, Observation, ObservationMut, ObservationSpace, Policy,
    Quantity, Ranking, Scene, Sketch, Spec, Stick, Task, View,
};
use crate::seed::Rng;
use crate::settings::range;
use crate::trajectory::{Points, distance};

/// The place of the clock in an observation.
const CLOCK: usize = 13;
/// How far from the start a flight may begin along each axis, in metres.
const START_REACH: f64 = 0.3;
/// The seconds over which a gust dies away.
const GUST_TIME: f64 = 2.0;
/// In a distance between poses, a radian counts as about this many metres.
const ARM: f64 = 3.0;
/// The distance from the intended pose at which a step pays half, and that at which a flight ends.
const CLOSE: f64 = 3.0;
const ASTRAY: f64 = 12.0;
/// The steps of the intended flight that one step may advance by, and the cost of each more or fewer than one.
const LOOK_AHEAD: usize = 40;
const HASTE: f64 = 0.5;

/// The settings of `Helicopter-v0`.
#[derive(Clone, Serialize, Deserialize)]
pub struct Helicopter {
    /// What is flown.
    pub manoeuvre: Manoeuvre,
    /// The deviation of the wind along each axis, in m/s.
    #[serde(deserialize_with = "gusts")]
    pub gusts: f32,
}

fn gusts<'de, D: Deserializer<'de>>(from: D) -> Result<f32, D::Error> {
    range::between(from, 0.0, 10.0)
}

impl Default for Helicopter {
    fn default() -> Self {
        Self { manoeuvre: Manoeuvre::Airshow, gusts: 0.5 }
    }
}

/// A flight under way.
#[derive(Serialize, Deserialize)]
pub struct Flight {
    airframe: Airframe,
    wind: [f64; 3],
    steps: usize,
    /// The step of the intended flight that it has reached.
    reached: usize,
}

fn hovering(position: Vector) -> Pose {
    Pose { position, velocity: Vector::zeros(), attitude: Rotation::identity(), rates: Vector::zeros() }
}

fn intended(manoeuvre: Manoeuvre) -> &'static [Pose] {
    static FLOWN: [OnceLock<Vec<Pose>>; 4] = [const { OnceLock::new() }; 4];
    FLOWN[manoeuvre as usize].get_or_init(|| pilot::intended(manoeuvre))
}

fn positions(poses: impl Iterator<Item = Pose>) -> Points {
    Points::new(3, poses.flat_map(|pose| <[f64; 3]>::from(pose.position)).collect())
}

/// The squared distance between two attitudes, as the metres that they move a point at arm's length.
fn turned(a: &Pose, b: &Pose) -> f64 {
    8.0 * ARM * ARM * (1.0 - a.attitude.dot(&b.attitude).abs())
}

/// Of these steps of a flight, the one most like a pose and nearest to the step that is expected. The position counts
/// for little, since a pilot's drifts.
fn nearest(flight: &[Pose], steps: std::ops::Range<usize>, expected: usize, pose: &Pose) -> usize {
    let mut best = (steps.start, f64::INFINITY);
    for (step, own) in flight.iter().enumerate().take(steps.end).skip(steps.start) {
        let haste = HASTE * step.abs_diff(expected) as f64;
        if step > expected && haste >= best.1 {
            break;
        }
        let moving = (own.velocity - pose.velocity).norm_squared() + (own.rates - pose.rates).norm_squared();
        let cost = moving + 0.1 * (own.position - pose.position).norm_squared() + turned(own, pose) + haste;
        best = if cost < best.1 { (step, cost) } else { best };
    }
    best.0
}

fn path_error<const MANOEUVRE: usize>(episode: &Episode) -> Option<f64> {
    let manoeuvre = [Manoeuvre::Loops, Manoeuvre::Flips, Manoeuvre::Rolls, Manoeuvre::Airshow][MANOEUVRE];
    let flown = (0..=episode.steps()).map(|step| Pose::read(episode.observations.row(step).floats));
    Some(distance(&positions(flown), &positions(intended(manoeuvre).iter().copied())))
}

impl Helicopter {
    fn last(&self) -> usize {
        intended(self.manoeuvre).len() - 1
    }

    /// From the side and from above, each with the intended path.
    fn views(&self) -> [View; 2] {
        let north = Quantity::new("North (m)", 0, 1.0);
        [("From the side", "Height (m)", 2), ("From above", "West (m)", 1)].map(|(name, label, place)| {
            let point = |pose: &Pose| [pose.position.x as f32, -pose.position[place] as f32];
            let path = Vec::from_iter(intended(self.manoeuvre).iter().step_by(2).map(point));
            let range = |axis: usize| {
                let values = || path.iter().map(|point| point[axis]);
                [values().fold(f32::MAX, f32::min) - 4.0, values().fold(f32::MIN, f32::max) + 4.0]
            };
            let (axes, ranges) = ([north.clone(), Quantity::new(label, place, -1.0)], [0, 1].map(range));
            let (rewards, slice, origin) = Default::default();
            View { name: name.into(), axes, ranges, outlines: vec![path], rewards, slice, origin }
        })
    }
}

impl Task for Helicopter {
    type State = Flight;

    fn spec(&self) -> Spec {
        Spec {
            observations: ObservationSpace::vector(CLOCK + 1),
            actions: ActionSpace::Continuous(vec![[-1.0, 1.0]; 4]),
            horizon: 2 * self.last(),
            success: format!("it flies the whole manoeuvre, and never strays {ASTRAY} m from it"),
            ranked_by: Ranking::Return,
            settable: true,
            exact: false,
            default_expert: "pilot".into(),
        }
    }

    fn start(&self, rng: &mut Rng) -> Flight {
        let position = START + Vector::from_fn(|_, _| rng.uniform(-START_REACH, START_REACH));
        let wind = [(); 3].map(|()| f64::from(self.gusts * rng.normal()));
        Flight { airframe: Airframe::new(hovering(position)), wind, steps: 0, reached: 0 }
    }

    fn step(&self, flight: &mut Flight, action: &[f32], rng: &mut Rng) -> (f32, bool) {
        flight.airframe.fly(std::array::from_fn(|stick| action[stick].into()), flight.wind.into());
        let kept = 1.0 - TIME_STEP / GUST_TIME;
        flight.wind = flight.wind.map(|wind| crate::math::wander(wind, kept, f64::from(self.gusts * rng.normal())));
        let (before, pose) = (flight.reached, Pose::read(&flight.airframe.seen));
        let poses = intended(self.manoeuvre);
        let reached = nearest(poses, before..before + LOOK_AHEAD + 1, before + 1, &pose);
        let square = (poses[reached].position - pose.position).norm_squared() + turned(&poses[reached], &pose);
        let is_astray = square > ASTRAY * ASTRAY;
        (flight.steps, flight.reached) = (flight.steps.saturating_add(1), if is_astray { before } else { reached });
        let reward = (flight.reached - before) as f64 / (1.0 + square / (CLOSE * CLOSE));
        (reward as f32, is_astray || reached == self.last())
    }

    fn observe(&self, flight: &Flight, observation: ObservationMut) {
        observation.floats[..CLOCK].copy_from_slice(&flight.airframe.seen.map(|value| value as f32));
        observation.floats[CLOCK] = (flight.steps as f64 * TIME_STEP) as f32;
    }

    fn succeeded(&self, flight: &Flight, _: End) -> bool {
        flight.reached == self.last()
    }

    fn state_of(&self, Observation { floats, .. }: Observation, rng: &mut Rng) -> Option<Flight> {
        let (pose, steps) = (Pose::read(floats), (f64::from(floats[CLOCK]) / TIME_STEP).round() as usize);
        let reached = nearest(intended(self.manoeuvre), 0..self.last(), steps, &pose);
        Some(Flight { airframe: Airframe::new(pose), steps, reached, ..self.start(rng) })
    }

    fn correct(&self, flight: &mut Flight, observation: Observation) -> bool {
        flight.airframe.seen = Pose::read(observation.floats).values();
        true
    }

    fn scripts(&self) -> Vec<(&'static str, Box<dyn Policy>)> {
        [("pilot", 1.0), ("punctual", 0.2)]
            .map(|(name, timing)| (name, pilot::Pilot::boxed(self.manoeuvre, timing)))
            .into()
    }

    fn intended(&self) -> Option<Points> {
        Some(positions(intended(self.manoeuvre).iter().copied()))
    }

    fn motion(&self) -> Option<Motion> {
        Some(Motion { time_step: TIME_STEP, positions: vec![0, 1, 2], velocities: vec![3, 4, 5] })
    }

    fn measures(&self) -> Vec<Measure> {
        let each = [path_error::<0>, path_error::<1>, path_error::<2>, path_error::<3>];
        vec![("path_error", each[self.manoeuvre as usize])]
    }

    fn scene(&self) -> Option<Scene> {
        Some(Scene { views: self.views().into(), traces: Vec::new(), locate: None })
    }

    /// From the east: the intended path, and the tail boom, mast and rotor.
    fn sketch(&self, observation: Observation) -> Option<Sketch> {
        let (Pose { position, attitude, .. }, [View { mut outlines, ranges, .. }, _]) =
            (Pose::read(observation.floats), self.views());
        let size = f64::from(ranges[0][1] - ranges[0][0]).sqrt() / 3.0;
        let at = |[forward, down]: [f64; 2]| position + attitude * Vector::new(size * forward, 0.0, size * down);
        let parts = [[[0.3, 0.0], [-1.2, 0.0]], [[0.0, 0.0], [0.0, -0.4]], [[-1.0, -0.4], [1.0, -0.4]]];
        outlines.extend(parts.map(|ends| ends.map(at).map(|point| [point.x as f32, -point.z as f32]).into()));
        Some(Sketch::new(ranges, outlines))
    }

    fn handles(&self) -> Option<Handles> {
        let sticks =
            [("roll", 0.0, 0.05), ("pitch", 0.0, -0.05), ("yaw", 0.0, 0.05), ("collective", HOVER as f32, 0.05)];
        Some(Handles::Sticks(sticks.map(|(name, neutral, notch)| Stick { name, neutral, notch }).into()))
    }
}
