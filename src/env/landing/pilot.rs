//! A scripted pilot: it flies level along the centre line, then down a glide slope.

use std::collections::VecDeque;

use super::drone::{GRAVITY, HOVER, TIME_STEP};
use super::{PAD, Seen, read};
use crate::env::{Failure, Observations, Policy};
use crate::seed::Rng;

/// The seconds over which an error of the hand is forgotten.
const TREMOR_TIME: f64 = 0.7;

/// How a pilot flies.
#[derive(Clone, Copy)]
pub struct Style {
    /// The steps by which it acts on what it saw.
    delay: usize,
    /// The deviation of its errors in pitch, roll and throttle.
    tremor: [f64; 3],
    /// How much its plan differs from flight to flight, from 0 to 1.
    whim: f64,
    /// Its speed of descent at touchdown, in m/s.
    descent: f64,
}

pub const CAREFUL: Style = Style { delay: 0, tremor: [0.003, 0.002, 0.003], whim: 0.2, descent: 0.5 };
pub const SLOPPY: Style = Style { delay: 8, tremor: [0.02, 0.012, 0.02], whim: 1.0, descent: 1.2 };

impl Style {
    pub fn pilot(self) -> Box<dyn Policy> {
        Box::new(Pilot { style: self, flights: Vec::new() })
    }
}

/// What a pilot holds in mind during one flight.
struct Memory {
    speed: f64,
    height: f64,
    aim: f64,
    seen: VecDeque<Seen>,
    tremor: [f64; 3],
}

struct Pilot {
    style: Style,
    flights: Vec<Option<Memory>>,
}

impl Memory {
    /// `draw` gives a number from −1 to 1.
    fn new(style: Style, mut draw: impl FnMut() -> f64) -> Self {
        let [speed, height, aim] =
            [(1.3, 0.4), (2.2, 0.8), (PAD[0], 0.7)].map(|(usual, reach)| usual + style.whim * reach * draw());
        Self { speed, height, aim, seen: VecDeque::new(), tremor: [0.0; 3] }
    }

    fn steer(&self, [x, y, z, vx, vy, vz]: Seen, descent: f64) -> [f64; 3] {
        let (left, above) = (self.aim - x, PAD[2] - z);
        let slope = descent / self.speed;
        let sink = match slope * left {
            // Past the aim there is nothing to wait for.
            ..0.0 => descent,
            glide if glide < self.height => slope * vx + 0.8 * (above - glide),
            _ => 0.6 * (above - self.height),
        };
        let forward = self.speed.min(self.speed + 0.8 * left);
        let wanted = [(1.2 * (forward - vx)).clamp(-1.0, 0.7), 1.2 * (-0.4 * y - vy), 1.8 * (sink - vz)];
        [-wanted[0] / GRAVITY, wanted[1] / GRAVITY, HOVER * (1.0 - wanted[2] / GRAVITY)]
    }
}

impl Policy for Pilot {
    fn begin(&mut self, slot: usize) {
        self.flights.resize_with(self.flights.len().max(slot + 1), || None);
        self.flights[slot] = None;
    }

    fn act(
        &mut self,
        observations: &Observations,
        mut chance: Option<&mut [Rng]>,
        actions: &mut [f32],
    ) -> Result<(), Failure> {
        let (style, kept) = (self.style, 1.0 - TIME_STEP / TREMOR_TIME);
        for (slot, (memory, action)) in self.flights.iter_mut().zip(actions.as_chunks_mut::<3>().0).enumerate() {
            let mut rng = chance.as_mut().map(|streams| &mut streams[slot]);
            let memory = memory
                .get_or_insert_with(|| Memory::new(style, || rng.as_mut().map_or(0.0, |rng| rng.uniform(-1.0, 1.0))));
            if memory.seen.len() > style.delay {
                memory.seen.pop_front();
            }
            memory.seen.push_back(read(observations.row(slot)));
            let command = memory.steer(memory.seen[0], style.descent);
            for axis in 0..3 {
                let fresh = rng.as_mut().map_or(0.0, |rng| style.tremor[axis] * f64::from(rng.normal()));
                memory.tremor[axis] = crate::math::wander(memory.tremor[axis], kept, fresh);
                action[axis] = (command[axis] + memory.tremor[axis]) as f32;
            }
        }
        Ok(())
    }
}
