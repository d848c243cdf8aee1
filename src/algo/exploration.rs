//! Exploration noise that lasts over several steps.

use serde::{Deserialize, Serialize};

use crate::seed::Rng;

/// Each slot's noise, which is kept for another step with some chance and otherwise drawn again.
///
/// Each step's noise has the distribution of a fresh draw, but it no longer averages out within a few steps. That is
/// what finds a goal that needs a long push one way.
#[derive(Clone, Serialize, Deserialize)]
pub struct HeldNoise {
    values: Vec<f32>,
    width: usize,
    drawn: bool,
    rng: Rng,
}

impl HeldNoise {
    /// Noise of `width` values for each slot.
    pub fn new(slots: usize, width: usize, rng: Rng) -> Self {
        Self { values: vec![0.0; slots * width], width, drawn: false, rng }
    }

    /// The next step's noise. `hold` is the chance of keeping a slot's, and `draw` writes a new one.
    pub fn next(&mut self, hold: f32, draw: impl Fn(&mut Rng, &mut [f32])) -> &[f32] {
        for row in self.values.chunks_exact_mut(self.width) {
            if !(self.drawn && hold > 0.0 && self.rng.unit() < hold) {
                draw(&mut self.rng, row);
            }
        }
        self.drawn = true;
        &self.values
    }
}
