//! Confidence intervals that keep their coverage with few samples.

use statrs::distribution::{Beta, ContinuousCDF, StudentsT};

use super::Estimate;
use crate::math::mean_and_deviation;

/// The confidence of a report's intervals.
pub const CONFIDENCE: f64 = 0.95;

/// The standard errors by which one unit of skewness extends an interval. This is the Edgeworth term (2t² + 1) / 6,
/// rounded up from its value at 10 seeds.
const SKEWNESS_FACTOR: f64 = 2.0;

/// The weight, in seeds, of the pseudo-observation at the end of a fraction's range, as in the Jeffreys prior.
const PSEUDO_SEED_WEIGHT: f64 = 0.5;

/// The limit on α + β of a fitted beta distribution, up to which `statrs` computes its CDF accurately.
const MAX_CONCENTRATION: f64 = 1e4;

/// Returns the half-width of Student's two-sided interval for a mean of `sample_count` values, which is infinite for
/// fewer than two.
pub fn compute_t_margin(standard_deviation: f64, sample_count: usize, confidence: f64) -> f64 {
    let count = sample_count as f64;
    match StudentsT::new(0.0, 1.0, count - 1.0) {
        Ok(distribution) => distribution.inverse_cdf(0.5 + confidence / 2.0) * standard_deviation / count.sqrt(),
        Err(_) => f64::INFINITY,
    }
}

/// Returns Student's interval with the bootstrap's standard error, extended on the side of the bootstrap's longer tail.
///
/// The percentile interval of the same `replicates` covers only 85% to 90% at 10 seeds: it ignores both the error of
/// the estimated variance and its correlation with the estimate.
pub(super) fn compute_bootstrap_interval(value: f64, replicates: &[f64], seed_count: usize) -> Estimate {
    let (center, standard_error) = mean_and_deviation(replicates);
    if standard_error == 0.0 {
        return Estimate::exact(value);
    }
    let standardized = replicates.iter().map(|replicate| (replicate - center) / standard_error);
    let skewness = standardized.map(|z| z * z * z).sum::<f64>() / replicates.len() as f64;
    let extension = SKEWNESS_FACTOR * skewness * standard_error;
    // The bootstrap's variance has the divisor n, where the unbiased one has n − 1.
    let count = seed_count as f64;
    let seed_deviation = standard_error * count / (count - 1.0).sqrt();
    let margin = compute_t_margin(seed_deviation, seed_count, CONFIDENCE);
    Estimate { value, low: value - margin + extension.min(0.0), high: value + margin + extension.max(0.0) }
}

/// Returns the variance of a statistic, given its value without each seed in turn.
pub(super) fn compute_jackknife_variance(replicates: &[f64]) -> f64 {
    let count = replicates.len() as f64;
    let deviation = mean_and_deviation(replicates).1 * (count - 1.0);
    deviation * deviation / count
}

/// Returns the interval of a `fraction` from 0 to 1 whose estimate from `seed_count` seeds has this `variance`.
///
/// It has a width even if every seed agrees, since a few seeds cannot rule out a rare outcome.
pub(super) fn compute_fraction_interval(fraction: f64, variance: f64, seed_count: usize) -> Estimate {
    let low = compute_lower_bound(fraction, variance, seed_count);
    let high = 1.0 - compute_lower_bound(1.0 - fraction, variance, seed_count);
    Estimate { value: fraction, low, high }
}

/// Returns the lower quantile of the Bayesian bootstrap of the seeds and a pseudo-observation at 0, from the beta
/// distribution with the same mean and variance. For k seeds at 1 and the rest at 0, that is Beta(k, n − k + ½).
fn compute_lower_bound(fraction: f64, variance: f64, seed_count: usize) -> f64 {
    let count = seed_count as f64;
    let seed_variance = (variance * (count - 1.0)).min(fraction * (1.0 - fraction));
    let total_weight = count + PSEUDO_SEED_WEIGHT;
    let center = fraction * count / total_weight;
    let second_moment = (seed_variance + fraction * fraction) * count / total_weight;
    let bootstrap_variance = (second_moment - center * center) / (total_weight + 1.0);
    let concentration = (center * (1.0 - center) / bootstrap_variance - 1.0).min(MAX_CONCENTRATION);
    let Ok(distribution) = Beta::new(center * concentration, (1.0 - center) * concentration) else {
        // The fraction is 0.
        return 0.0;
    };
    // Bisection, which ends for any parameters.
    let mut low = 0.0;
    let mut high = fraction;
    for _ in 0..20 {
        let middle = f64::midpoint(low, high);
        if distribution.cdf(middle) < (1.0 - CONFIDENCE) / 2.0 {
            low = middle;
        } else {
            high = middle;
        }
    }
    low
}
