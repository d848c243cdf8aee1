//! The categorical distribution over a row of logits. An action is its index, held as a float.

use super::kernels::unrolled;
use super::tape::{self, Matrix, Vector};
use crate::math;

/// The probabilities and their logarithms, for rows of `width` logits.
pub fn softmax(logits: &[f32], width: usize) -> (Vec<f32>, Vec<f32>) {
    let (mut probabilities, mut logarithms) = (vec![0.0; logits.len()], logits.to_vec());
    let mut totals = vec![0.0f32; logits.len() / width];
    // Each function gets a loop of its own, which the compiler vectorises.
    unrolled(
        width,
        #[inline(always)]
        |width| {
            logarithms.chunks_exact_mut(width).for_each(lower);
            probabilities.iter_mut().zip(&logarithms).for_each(|(own, &logit)| *own = weight(logit));
            for (row, total) in probabilities.chunks_exact_mut(width).zip(&mut totals) {
                *total = row.iter().sum();
                row.iter_mut().for_each(|weight| *weight /= *total);
            }
            totals.iter_mut().for_each(|total| *total = math::lnf(*total));
            for (row, log_total) in logarithms.chunks_exact_mut(width).zip(&totals) {
                row.iter_mut().for_each(|logit| *logit -= log_total);
            }
        },
    );
    (probabilities, logarithms)
}

/// Shifts a row of logits so that the largest is 0.
fn lower(row: &mut [f32]) {
    let top = row.iter().fold(row[0], |top, &logit| if logit > top { logit } else { top });
    row.iter_mut().for_each(|logit| *logit -= top);
}

/// The weight of a lowered logit. The floor keeps it, and the gradients made from it, clear of subnormal numbers.
fn weight(logit: f32) -> f32 {
    math::expf(logit.clamp(-40.0, 0.0))
}

/// The action at which the cumulative probability passes `unit`. NaN if a logit is. The logits are overwritten.
pub fn sample(logits: &mut [f32], unit: f32) -> f32 {
    lower(logits);
    logits.iter_mut().for_each(|logit| *logit = weight(*logit));
    pick(logits, unit)
}

/// The same for weights in proportion to the probabilities.
pub fn pick(weights: &[f32], unit: f32) -> f32 {
    let mut left = unit * weights.iter().sum::<f32>();
    if left.is_nan() {
        return f32::NAN;
    }
    let passed = weights.iter().position(|weight| {
        left -= weight;
        left < 0.0
    });
    passed.unwrap_or(weights.len() - 1) as f32
}

/// The first action with the largest logit. NaN if a logit is not finite.
pub fn mode(logits: &[f32]) -> f32 {
    let best = (0..logits.len()).fold(0, |best, index| if logits[index] > logits[best] { index } else { best });
    if logits.iter().all(|logit| logit.is_finite()) { best as f32 } else { f32::NAN }
}

/// The log-probability of each row's action.
pub fn log_probabilities(logits: &[f32], width: usize, actions: &[f32]) -> Vec<f32> {
    softmax(logits, width).1.chunks_exact(width).zip(actions).map(|(row, &action)| row[action as usize]).collect()
}

/// The log-probability of each row's action and each row's entropy, as one op.
pub fn assess(logits: Matrix, actions: Vec<f32>) -> (Vector, Vector) {
    let (rows, width) = tape::shape(&logits);
    let (probabilities, logarithms) = softmax(&tape::values(&logits), width);
    let chosen = logarithms.chunks_exact(width).zip(&actions).map(|(row, &action)| row[action as usize]).collect();
    let entropies: Vec<f32> = (probabilities.chunks_exact(width).zip(logarithms.chunks_exact(width)))
        .map(|(p, ln_p)| -p.iter().zip(ln_p).map(|(p, ln_p)| p * ln_p).sum::<f32>())
        .collect();
    tape::op2(logits, (chosen, (rows,)), (entropies.clone(), (rows,)), move |by_chosen, by_entropy, gradient| {
        unrolled(
            width,
            #[inline(always)]
            |width| {
                let known = probabilities.chunks_exact(width).zip(logarithms.chunks_exact(width));
                for (row, (sums, (p, ln_p))) in gradient.chunks_exact_mut(width).zip(known).enumerate() {
                    let (by_chosen, by_entropy, entropy) = (by_chosen[row], by_entropy[row], entropies[row]);
                    (0..width).for_each(|at| sums[at] -= p[at] * (by_chosen + by_entropy * (ln_p[at] + entropy)));
                    sums[actions[row] as usize] += by_chosen;
                }
            },
        );
    })
}

/// ln Σ exp of each row.
pub fn log_totals(logits: &[f32], width: usize) -> Vec<f32> {
    logits.iter().zip(softmax(logits, width).1).step_by(width).map(|(logit, logarithm)| logit - logarithm).collect()
}

/// [`log_totals`] as one op.
pub fn log_sum_exp(logits: Matrix) -> Vector {
    let ((rows, width), values) = (tape::shape(&logits), tape::values(&logits));
    tape::op(logits, (log_totals(&values, width), (rows,)), move |upstream, gradient| {
        let (shares, upstream) =
            (softmax(&values, width).0, upstream.iter().flat_map(|by| std::iter::repeat_n(by, width)));
        gradient.iter_mut().zip(shares).zip(upstream).for_each(|((sum, share), by)| *sum += by * share);
    })
}

/// The mean over rows of KL(old ‖ new).
pub fn divergence(old: &[f32], new: &[f32], width: usize) -> f32 {
    let ((p, ln_p), (_, ln_q)) = (softmax(old, width), softmax(new, width));
    let total: f64 = p.iter().zip(ln_p).zip(ln_q).map(|((p, ln_p), ln_q)| f64::from(p * (ln_p - ln_q))).sum();
    (total * width as f64 / old.len() as f64) as f32
}

/// The Fisher information of each row at these logits, as a function that multiplies a tangent in place.
pub fn fisher(logits: &[f32], width: usize) -> impl Fn(&mut [f32]) + use<> {
    let probabilities = softmax(logits, width).0;
    move |tangent| {
        for (tangent, p) in tangent.chunks_exact_mut(width).zip(probabilities.chunks_exact(width)) {
            let mean: f32 = tangent.iter().zip(p).map(|(t, p)| t * p).sum();
            tangent.iter_mut().zip(p).for_each(|(t, p)| *t = p * (*t - mean));
        }
    }
}
