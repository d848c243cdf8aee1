//! A Kalman smoother in information form.
//!
//! The states of all steps are one Gaussian, whose precision is a band because each fact about them spans few steps.
//! Factoring the band is the filter's forward pass, and substituting back is Rauch, Tung and Striebel's backward pass.

use super::Points;
use super::points::{add_scaled, dot};
use crate::math;

/// A linear function of the states: indices in rising order, each with its coefficient.
pub type Terms = [(usize, f64)];

/// Row i of the band holds the entries (i, i), (i, i + 1)… of a symmetric matrix.
pub struct Smoother {
    band: Points,
    /// The precision times the mean, and after [`Self::solve`] the mean.
    pub mean: Vec<f64>,
}

impl Smoother {
    /// For this many numbers, of which no fact spans more than `width`.
    pub fn new(count: usize, width: usize) -> Self {
        Self { band: Points::zeros(width, count), mean: vec![0.0; count] }
    }

    /// A function was seen to have this value, with an error of this precision.
    #[inline]
    pub fn observe(&mut self, terms: &Terms, value: f64, precision: f64) {
        for (index, &(first, coefficient)) in terms.iter().enumerate() {
            let (row, weight) = (&mut self.band[first], precision * coefficient);
            terms[index..].iter().for_each(|&(other, coefficient)| row[other - first] += weight * coefficient);
            self.mean[first] += weight * value;
        }
    }

    /// Factors the precision as L D Lᵀ and finds the mean. Returns the entropy, but for a constant.
    pub fn solve(&mut self) -> f64 {
        let (mut pivots, mut own) = (Vec::with_capacity(self.mean.len()), self.band[0].to_vec());
        for index in 0..self.mean.len() {
            own.copy_from_slice(&self.band[index]);
            // Rounding may leave nothing of a pivot whose state the facts barely decide.
            let pivot = own[0].max(f64::MIN_POSITIVE);
            // Channels that share no fact leave zeros, which cost nothing.
            for gap in (1..own.len().min(self.mean.len() - index)).filter(|&gap| own[gap] != 0.0) {
                let factor = own[gap] / pivot;
                add_scaled(&mut self.band[index + gap], -factor, &own[gap..]);
                self.mean[index + gap] -= factor * self.mean[index];
                self.band[index][gap] = factor;
            }
            self.band[index][0] = pivot;
            pivots.push(pivot);
        }
        for index in (0..self.mean.len()).rev() {
            let row = &self.band[index];
            self.mean[index] = self.mean[index] / row[0] - dot(&row[1..], &self.mean[index + 1..]);
        }
        -0.5 * pivots.chunks(4).map(|four| math::ln(four.iter().product())).sum::<f64>()
    }

    /// After [`Self::solve`], replaces the factors by the covariances, by Takahashi's recursion.
    pub fn invert(&mut self) {
        let (count, mut own) = (self.mean.len(), self.band[0].to_vec());
        for index in (0..count).rev() {
            own.fill(0.0);
            let factors = &self.band[index];
            for gap in (1..own.len().min(count - index)).filter(|&gap| factors[gap] != 0.0) {
                add_scaled(&mut own[gap..], -factors[gap], &self.band[index + gap]);
                (1..gap).for_each(|other| own[other] -= factors[gap] * self.band[index + other][gap - other]);
            }
            own[0] = 1.0 / factors[0] - dot(&factors[1..], &own[1..]);
            self.band[index].copy_from_slice(&own);
        }
    }

    /// After [`Self::invert`], the covariance of two numbers that lie within the band's width.
    pub fn covariance(&self, a: usize, b: usize) -> f64 {
        self.band[a.min(b)][a.abs_diff(b)]
    }

    /// After [`Self::invert`], the expected square of a function's difference from a value.
    pub fn square(&self, terms: &Terms, value: f64) -> f64 {
        let (mut miss, mut variance) = (-value, 0.0);
        for (index, &(first, coefficient)) in terms.iter().enumerate() {
            let row = &self.band[first];
            let later: f64 = terms[index + 1..].iter().map(|&(other, own)| own * row[other - first]).sum();
            miss += coefficient * self.mean[first];
            variance += coefficient * (coefficient * row[0] + 2.0 * later);
        }
        miss * miss + variance.max(0.0)
    }
}
