//! The Gaussian squashed by tanh into (−1, 1) (Haarnoja et al. 2018, appendix C).
//!
//! A row of the network's output holds the means and then the log-deviations.

use std::ops::RangeInclusive;

use super::gaussian::LOG_ROOT_TAU;
use super::tape::{self, Matrix, Vector};
use crate::math;

const LOG_DEVIATION: RangeInclusive<f32> = -20.0..=2.0;

/// Actions and their log-densities.
pub struct Sample {
    /// The actions, by rows.
    pub actions: Vec<f32>,
    /// The log-density of each row.
    pub log_probabilities: Vec<f32>,
    /// Deviation times noise.
    offsets: Vec<f32>,
    /// The log-deviations before clipping.
    raw: Vec<f32>,
}

/// The actions of `width` values for this standard normal noise. Zero noise gives the usual deterministic action.
pub fn sample(outputs: &[f32], width: usize, noise: &[f32]) -> Sample {
    let (mut means, mut raw) = (vec![0.0; noise.len()], vec![0.0; noise.len()]);
    for (row, outputs) in outputs.chunks_exact(2 * width).enumerate() {
        for column in 0..width {
            (means[row * width + column], raw[row * width + column]) = (outputs[column], outputs[width + column]);
        }
    }
    // One flat loop with no branch, which the compiler vectorises.
    let (mut actions, mut terms, mut offsets) = (means, vec![0.0; noise.len()], vec![0.0; noise.len()]);
    for (((action, term), offset), (raw, noise)) in
        actions.iter_mut().zip(&mut terms).zip(&mut offsets).zip(raw.iter().zip(noise))
    {
        let log_deviation = raw.clamp(*LOG_DEVIATION.start(), *LOG_DEVIATION.end());
        *offset = math::expf(log_deviation) * noise;
        let sum = *action + *offset;
        // With e = exp(−2|u|): tanh |u| = (1 − e) / (1 + e), and 1 − tanh² u = 4e / (1 + e)².
        let decay = math::expf(-2.0 * sum.abs());
        let log_slope = 2.0 * (std::f32::consts::LN_2 - sum.abs() - math::lnf(1.0 + decay));
        *term = -(0.5 * noise * noise + log_deviation + LOG_ROOT_TAU + log_slope);
        *action = ((1.0 - decay) / (1.0 + decay)).copysign(sum);
    }
    let log_probabilities = terms.chunks_exact(width).map(|row| row.iter().sum()).collect();
    Sample { actions, log_probabilities, offsets, raw }
}

/// [`sample`] as one op, with gradients by reparameterisation.
pub fn reparameterised(outputs: Matrix, noise: &[f32]) -> (Matrix, Vector) {
    let (rows, width) = (tape::shape(&outputs).0, tape::shape(&outputs).1 / 2);
    let Sample { actions, log_probabilities, offsets, raw } = sample(&tape::values(&outputs), width, noise);
    let traced = (actions.clone(), (rows, width));
    tape::op2(outputs, traced, (log_probabilities, (rows,)), move |by_action, by_density, gradient| {
        for (row, gradient) in gradient.chunks_exact_mut(2 * width).enumerate() {
            for column in 0..width {
                let (place, by_density) = (row * width + column, by_density[row]);
                let action = actions[place];
                let by_sum = by_action[place] * (1.0 - action * action) + by_density * 2.0 * action;
                gradient[column] += by_sum;
                if LOG_DEVIATION.contains(&raw[place]) {
                    gradient[width + column] += by_sum * offsets[place] - by_density;
                }
            }
        }
    })
}
