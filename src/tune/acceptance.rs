//! The test that a search's winner must pass on the fresh seeds.
//!
//! A winner is tested once, and once more on twice as many seeds if its gain was promising. One that is no better
//! passes each test with a probability of 2.5%, and so is accepted in at most 5% of searches.

use crate::math::mean;
use crate::stats::{CONFIDENCE, Difference};

/// The fewest fresh seeds. With two, a score that is either 0 or 1 favors the winner on both by chance in 1 of 16
/// searches, and a t-test takes two equal gains as certain.
pub const MIN_CONFIRMATION_SEEDS: usize = 3;

/// The least gain worth a change of settings, as a fraction of the score or of 1, whichever is larger.
const MIN_GAIN: f64 = 0.001;

/// Returns true if the 95% paired t interval of `winner_scores` minus `own_scores` is above 0, and the mean gain is
/// large enough to matter.
pub fn is_significant_gain(winner_scores: &[f64], own_scores: &[f64]) -> bool {
    let Some(gain) = Difference::paired(winner_scores.iter().copied().zip(own_scores.iter().copied())) else {
        return false;
    };
    own_scores.len() >= MIN_CONFIRMATION_SEEDS
        && gain.interval(CONFIDENCE).low > 0.0
        && gain.mean > compute_min_gain(own_scores)
}

/// Returns true if the gain is more than its standard error and large enough to matter, and so is worth more seeds.
pub fn is_promising_gain(winner_scores: &[f64], own_scores: &[f64]) -> bool {
    let gain = Difference::paired(winner_scores.iter().copied().zip(own_scores.iter().copied()));
    gain.is_some_and(|gain| gain.mean > gain.error.max(compute_min_gain(own_scores)))
}

fn compute_min_gain(own_scores: &[f64]) -> f64 {
    MIN_GAIN * mean(own_scores).abs().max(1.0)
}
