//! The discrete Fourier transform. FFT libraries take their sines from the system, whose last bits vary.

use std::f64::consts::PI;

use crate::math;

/// Transforms real signals, and keeps its table of sines for the next.
#[derive(Default)]
pub struct Spectrum {
    /// exp(−πi k / n) for k below n, at place n + k, for each power of two n so far.
    turns: Vec<[f64; 2]>,
}

impl Spectrum {
    /// The magnitudes at frequencies 0 to `size` / 2 of a signal padded with zeros to `size`, a power of two.
    pub fn magnitudes(&mut self, signal: &[f64], size: usize) -> Vec<f64> {
        assert!(size.is_power_of_two() && size >= signal.len().max(2));
        for place in self.turns.len()..size {
            let half = 1 << place.max(1).ilog2();
            let (sin, cos) = math::sin_cos(-PI * place.saturating_sub(half) as f64 / half as f64);
            self.turns.push([cos, sin]);
        }
        // In bit-reversed order each sample is followed by padding alone, so the first stages only repeat it.
        let samples = signal.len().next_power_of_two();
        let (mut values, mut half) = (vec![[0.0; 2]; size], size / samples);
        for (place, &sample) in signal.iter().enumerate() {
            let start = place.reverse_bits() >> (usize::BITS - size.ilog2());
            values[start..start + half].fill([sample, 0.0]);
        }
        while half < size {
            for block in values.chunks_exact_mut(2 * half) {
                let (even, odd) = block.split_at_mut(half);
                for ((a, b), [cos, sin]) in even.iter_mut().zip(odd).zip(&self.turns[half..]) {
                    let turned = [b[0] * cos - b[1] * sin, b[0] * sin + b[1] * cos];
                    (*a, *b) = ([a[0] + turned[0], a[1] + turned[1]], [a[0] - turned[0], a[1] - turned[1]]);
                }
            }
            half *= 2;
        }
        values[..=size / 2].iter().map(|[real, imaginary]| (real * real + imaginary * imaginary).sqrt()).collect()
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn it_agrees_with_the_defining_sum() {
        let mut spectrum = Spectrum::default();
        for (length, size) in [(1, 2), (5, 64), (13, 16), (32, 32), (3, 4)] {
            let signal: Vec<f64> = (0..length).map(|step| math::sin(f64::from(step * step)) + 0.3).collect();
            for (frequency, found) in spectrum.magnitudes(&signal, size).into_iter().enumerate() {
                let part = |wave: fn(f64) -> f64| -> f64 {
                    let angle = |step: usize| 2.0 * PI * (step * frequency) as f64 / size as f64;
                    signal.iter().enumerate().map(|(step, value)| value * wave(angle(step))).sum()
                };
                let [real, imaginary] = [part(math::cos), part(math::sin)];
                assert!((found - (real * real + imaginary * imaginary).sqrt()).abs() < 1e-12);
            }
        }
    }
}
