//! Tests and intervals for the difference between two sets of runs.

use statrs::distribution::{ContinuousCDF, StudentsT};

use super::Estimate;
use crate::math::mean_and_deviation;

/// A difference of means, with what Student's t needs to judge it.
#[derive(Clone, Copy, Debug)]
pub struct Difference {
    /// The first mean minus the second.
    pub mean: f64,
    /// Its standard error.
    pub error: f64,
    freedom: f64,
}

impl Difference {
    /// Of runs that share a seed. `None` for fewer than two pairs.
    pub fn paired(pairs: impl IntoIterator<Item = (f64, f64)>) -> Option<Self> {
        let gaps: Vec<f64> = pairs.into_iter().map(|(first, second)| first - second).collect();
        let ((mean, deviation), count) = (mean_and_deviation(&gaps), gaps.len() as f64);
        (gaps.len() > 1).then(|| Self { mean, error: deviation / count.sqrt(), freedom: count - 1.0 })
    }

    /// Of independent runs whose spreads may differ, by Welch's method. `None` for fewer than two on a side.
    pub fn welch(first: &[f64], second: &[f64]) -> Option<Self> {
        if first.len() < 2 || second.len() < 2 {
            return None;
        }
        let [first, second] = [first, second].map(|runs| {
            let ((mean, deviation), count) = (mean_and_deviation(runs), runs.len() as f64);
            let variance = deviation * deviation / count;
            (mean, variance, variance * variance / (count - 1.0))
        });
        let variance = first.1 + second.1;
        let freedom = Some(variance * variance / (first.2 + second.2)).filter(|own| own.is_finite()).unwrap_or(1.0);
        Some(Self { mean: first.0 - second.0, error: variance.sqrt(), freedom })
    }

    fn student(&self) -> StudentsT {
        StudentsT::new(0.0, 1.0, self.freedom).expect("at least one degree of freedom")
    }

    /// The distance from the true difference that the estimate stays under, on one side, with this probability.
    pub fn margin(&self, probability: f64) -> f64 {
        self.error * self.student().inverse_cdf(probability)
    }

    /// The two-sided interval.
    pub fn interval(&self, confidence: f64) -> Estimate {
        let margin = self.margin(0.5 + confidence / 2.0);
        Estimate { value: self.mean, low: self.mean - margin, high: self.mean + margin }
    }

    /// The two-sided p-value of no difference.
    pub fn p_value(&self) -> f64 {
        if self.error == 0.0 {
            f64::from(self.mean == 0.0)
        } else {
            2.0 * self.student().sf(self.mean.abs() / self.error)
        }
    }
}

/// P-values adjusted for being tested together, by Holm's method, in the order given.
pub fn holm(p_values: &[f64]) -> Vec<f64> {
    let mut order: Vec<usize> = (0..p_values.len()).collect();
    order.sort_by(|&a, &b| p_values[a].total_cmp(&p_values[b]));
    let (mut adjusted, mut floor) = (vec![0.0; p_values.len()], 0.0f64);
    for (rank, index) in order.into_iter().enumerate() {
        floor = floor.max((p_values.len() - rank) as f64 * p_values[index]).min(1.0);
        adjusted[index] = floor;
    }
    adjusted
}
