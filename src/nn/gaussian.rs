//! The diagonal Gaussian whose deviations do not depend on the state.

use super::Parameter;
use super::tape::{self, Matrix, Vector};
use crate::math;

/// ln √(2π).
pub(super) const LOG_ROOT_TAU: f32 = 0.918_938_5;

fn deviations(log_deviations: &[f32]) -> Vec<f32> {
    log_deviations.iter().map(|&log| math::expf(log)).collect()
}

/// Turns rows of means into samples, given standard normal noise.
pub fn sample(means: &mut [f32], log_deviations: &[f32], noise: &[f32]) {
    for ((mean, noise), deviation) in means.iter_mut().zip(noise).zip(deviations(log_deviations).iter().cycle()) {
        *mean += deviation * noise;
    }
}

/// Each action's distance from its mean in deviations, and each row's log-density.
fn standardise(means: &[f32], log_deviations: &[f32], actions: &[f32]) -> (Vec<f32>, Vec<f32>) {
    let deviations = deviations(log_deviations);
    let scores: Vec<f32> =
        actions.iter().zip(means).zip(deviations.iter().cycle()).map(|((a, m), d)| (a - m) / d).collect();
    let constant: f32 = log_deviations.iter().map(|log| log + LOG_ROOT_TAU).sum();
    let density = |row: &[f32]| -0.5 * row.iter().map(|z| z * z).sum::<f32>() - constant;
    let densities = scores.chunks_exact(deviations.len()).map(density).collect();
    (scores, densities)
}

/// The log-density of each row's action.
pub fn log_probabilities(means: &[f32], log_deviations: &[f32], actions: &[f32]) -> Vec<f32> {
    standardise(means, log_deviations, actions).1
}

/// The log-density of each row's action and each row's entropy, as one op.
pub fn assess(means: Matrix, log_deviations: &Parameter, actions: &[f32]) -> (Vector, Vector) {
    let (rows, width) = tape::shape(&means);
    let (scores, densities) = standardise(&tape::values(&means), log_deviations.values(), actions);
    let entropy: f32 = log_deviations.values().iter().map(|log| log + LOG_ROOT_TAU + 0.5).sum();
    let (deviations, own) = (deviations(log_deviations.values()), log_deviations.gradient.clone());
    tape::op2(means, (densities, (rows,)), (vec![entropy; rows], (rows,)), move |by_density, by_entropy, gradient| {
        for (column, (own, deviation)) in own.borrow_mut().iter_mut().zip(deviations).enumerate() {
            let mut total = *own;
            for (row, (by_density, by_entropy)) in by_density.iter().zip(by_entropy).enumerate() {
                let score = scores[row * width + column];
                gradient[row * width + column] += by_density * score / deviation;
                total += by_density * (score * score - 1.0) + by_entropy;
            }
            *own = total;
        }
    })
}

/// The mean over rows of KL(old ‖ new). Each is given as its means and its log-deviations.
pub fn divergence(old: (&[f32], &[f32]), new: (&[f32], &[f32])) -> f32 {
    let scores = standardise(new.0, new.1, old.0).0;
    let shift: f64 = scores.iter().map(|z| f64::from(0.5 * z * z)).sum();
    let spread: f32 =
        old.1.iter().zip(new.1).map(|(old, new)| new - old + 0.5 * (math::expf(2.0 * (old - new)) - 1.0)).sum();
    (shift * old.1.len() as f64 / scores.len() as f64) as f32 + spread
}

/// The Fisher information of each row's mean, as a function that multiplies a tangent in place.
pub fn fisher(log_deviations: &[f32]) -> impl Fn(&mut [f32]) + use<> {
    let deviations = deviations(log_deviations);
    move |tangent| tangent.iter_mut().zip(deviations.iter().cycle()).for_each(|(t, d)| *t /= d * d)
}

/// The Fisher information of a log-deviation.
pub const LOG_DEVIATION_FISHER: f32 = 2.0;
