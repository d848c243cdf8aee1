//! Scores what was learned besides a policy: a recovered reward, or the modes of the demonstrations.

use crate::env::{Episode, Measure};
use crate::math;

/// What a run may have spent besides its steps, and then the measures of this module.
pub const LEARNING: [&str; 8] = [
    "queries",
    "steps_before",
    "steps_after",
    "reward_correlation",
    "shaped_correlation",
    "modes_found",
    "mode_consistency",
    "mode_accuracy",
];

/// Pearson's correlation. `None` if either side is constant.
pub fn correlation(first: &[f32], second: &[f32]) -> Option<f64> {
    let [(a, spread_a), (b, spread_b)] = [first, second].map(math::mean_and_deviation);
    let products = first.iter().zip(second).map(|(&x, &y)| (f64::from(x) - a) * (f64::from(y) - b));
    (spread_a > 0.0 && spread_b > 0.0).then(|| products.sum::<f64>() / ((first.len() - 1) as f64 * spread_a * spread_b))
}

/// The place of the mode that an episode is in, if it is in one.
pub fn mode_of(episode: &Episode, modes: &[Measure]) -> Option<usize> {
    modes.iter().position(|(_, measure)| measure(episode) == Some(1.0))
}

/// The share of some episodes that are in their commonest mode, and that mode if they are more than half.
pub fn usual_mode(episodes: &[Episode], modes: &[Measure]) -> (f64, Option<usize>) {
    let taken: Vec<_> = episodes.iter().map(|episode| mode_of(episode, modes)).collect();
    let counts = (0..modes.len()).map(|mode| (taken.iter().filter(|&&found| found == Some(mode)).count(), mode));
    let (count, mode) = counts.max().unwrap_or_default();
    (count as f64 / episodes.len() as f64, (2 * count > episodes.len()).then_some(mode))
}

/// The share of (code, label) pairs that agree, under the best one-to-one matching of codes to labels.
pub fn matched_accuracy(pairs: &[(usize, usize)], codes: usize) -> Option<f64> {
    // For each set of codes, the most pairs that they can explain among the labels so far.
    let mut best = vec![0; 1 << codes];
    for label in 0..=pairs.iter().map(|pair| pair.1).max()? {
        let counts: Vec<usize> =
            (0..codes).map(|code| pairs.iter().filter(|&&pair| pair == (code, label)).count()).collect();
        for set in (0..best.len()).rev() {
            let taking =
                (0..codes).filter(|code| set >> code & 1 == 1).map(|code| best[set ^ 1 << code] + counts[code]);
            best[set] = taking.fold(best[set], usize::max);
        }
    }
    Some(*best.last()? as f64 / pairs.len() as f64)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn codes_are_matched_one_to_one_and_not_greedily() {
        let pairs =
            |counts: &[((usize, usize), usize)]| Vec::from_iter(counts.iter().flat_map(|&(pair, n)| vec![pair; n]));
        assert_eq!(matched_accuracy(&pairs(&[((0, 2), 3), ((1, 0), 3), ((2, 1), 2)]), 3), Some(1.0));
        assert_eq!(matched_accuracy(&pairs(&[((0, 0), 2), ((0, 1), 1), ((0, 2), 1)]), 3), Some(0.5));
        assert_eq!(matched_accuracy(&pairs(&[((0, 0), 4), ((0, 1), 3), ((1, 0), 3)]), 2), Some(0.6));
        assert_eq!(matched_accuracy(&[], 2), None);
    }

    #[test]
    fn correlation_agrees_with_a_worked_example() {
        assert!((correlation(&[1.0, 2.0, 3.0, 4.0], &[1.0, 3.0, 2.0, 4.0]).unwrap() - 0.8).abs() < 1e-12);
        assert_eq!(correlation(&[1.0, 1.0], &[0.0, 2.0]), None);
    }
}
