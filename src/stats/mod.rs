//! Statistics over seeds, as pure functions of score tables.

mod aggregate;
mod difference;
mod interval;

pub use aggregate::{ScoreTable, Statistic};
pub use difference::{Difference, holm};
pub use interval::{CONFIDENCE, compute_t_margin};

/// A point estimate and its confidence interval.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Estimate {
    /// The estimate from the data as they are.
    pub value: f64,
    /// The lower end of the interval.
    pub low: f64,
    /// The upper end of the interval.
    pub high: f64,
}

impl Estimate {
    /// A value that has no interval.
    pub fn exact(value: f64) -> Self {
        Self { value, low: value, high: value }
    }

    /// Adds an independent source of error, which alone would move the estimate to each of `alternatives`. The two
    /// margins of each side add in quadrature. An alternative that is NaN leaves both sides unbounded.
    pub fn add_error(self, alternatives: [f64; 2]) -> Self {
        let Self { value, low, high } = self;
        if alternatives.iter().any(|alternative| alternative.is_nan()) {
            return Self { value, low: f64::NEG_INFINITY, high: f64::INFINITY };
        }
        let lowest = alternatives.into_iter().fold(value, f64::min);
        let highest = alternatives.into_iter().fold(value, f64::max);
        Self {
            value,
            low: value - libm::hypot(value - low, value - lowest),
            high: value + libm::hypot(high - value, highest - value),
        }
    }

    /// Limits the interval to the range from 0 to 1.
    pub fn clamp_to_unit_range(self) -> Self {
        Self { value: self.value, low: self.low.max(0.0), high: self.high.min(1.0) }
    }
}

/// The value below which this share of the sorted values lie, interpolated as NumPy does.
pub fn quantile(sorted: &[f64], share: f64) -> f64 {
    let place = share * (sorted.len() - 1) as f64;
    let (below, above) = (sorted[place.floor() as usize], sorted[place.ceil() as usize]);
    if below == above || below.is_infinite() { below } else { below + (above - below) * place.fract() }
}

/// The values in ascending order.
pub fn sorted(values: impl IntoIterator<Item = f64>) -> Vec<f64> {
    let mut values: Vec<f64> = values.into_iter().collect();
    values.sort_unstable_by(f64::total_cmp);
    values
}
