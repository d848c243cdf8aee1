//! Rounds continuous actions to values that an environment's action type represents.

use serde::{Deserialize, Serialize};

/// The number type to which actions are rounded.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum Precision {
    /// No rounding.
    Float32,
    /// IEEE half precision, with ties to even.
    Float16,
    /// Integers, with ties to even.
    Integer,
}

/// Maps a policy's action to the one that is executed.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Quantization {
    /// The type to round to.
    pub precision: Precision,
    /// The lowest and highest valid value of each action dimension. Both are exact in `precision`.
    pub bounds: Vec<[f32; 2]>,
}

fn round_to_float16(value: f32) -> f32 {
    const EXPONENT_MASK: u32 = 0x7f80_0000;
    const MIN_NORMAL: f32 = 1.0 / 16384.0;
    // float16 has 10 fraction bits, and its subnormal numbers are evenly spaced.
    let spacing = f32::from_bits(value.to_bits() & EXPONENT_MASK).max(MIN_NORMAL) / 1024.0;
    (value / spacing).round_ties_even() * spacing
}

impl Quantization {
    /// Clips and rounds rows of actions in place.
    pub fn apply(&self, actions: &mut [f32]) {
        for (action, &[low, high]) in actions.iter_mut().zip(self.bounds.iter().cycle()) {
            let clipped = action.max(low).min(high);
            *action = match self.precision {
                Precision::Float32 => clipped,
                Precision::Float16 => round_to_float16(clipped),
                // Adding zero turns -0 into 0.
                Precision::Integer => clipped.round_ties_even() + 0.0,
            };
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn rounds_like_numpy() {
        let mut actions = [1.527, 0.5, 1.5, -2.5, 9.0];
        Quantization { precision: Precision::Integer, bounds: vec![[-3.0, 3.0]] }.apply(&mut actions);
        assert_eq!(actions, [2.0, 0.0, 2.0, -2.0, 3.0]);

        let mut actions = [0.1, 2049.0, 2051.0, 1e-7, 0.0];
        Quantization { precision: Precision::Float16, bounds: vec![[-4096.0, 4096.0]] }.apply(&mut actions);
        assert_eq!(actions, [1638.0 / 16384.0, 2048.0, 2052.0, 2.0 / 16_777_216.0, 0.0]);
    }
}
