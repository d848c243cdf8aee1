//! One cell against its baseline.

use super::Sample;
use crate::env::Ranking;
use crate::stats::{Difference, Estimate};
use crate::suite::CheckRules;

/// A drop counts as detectable if it would be called a regression this often.
const POWER: f64 = 0.9;

/// What was found.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Status {
    /// The same policies and the same scores.
    Identical,
    /// Other bits, and no drop as large as the tolerance.
    Unchanged,
    /// Better, beyond noise.
    Improved,
    /// Worse, beyond noise.
    Regressed,
    /// There are too few seeds to rule out a drop as large as the tolerance, or too little evidence to judge an
    /// expectation.
    Undecided,
    /// In the baseline or in the suite, but not in both.
    Missing,
    /// A run failed.
    Failed,
    /// An expectation holds.
    Met,
    /// An expectation does not hold.
    Unmet,
}

impl Status {
    /// Whether a check may pass with it.
    pub fn passes(self) -> bool {
        matches!(self, Self::Identical | Self::Unchanged | Self::Improved | Self::Met)
    }

    /// In words. One that fails the check is in capitals.
    pub fn name(self) -> &'static str {
        match self {
            Self::Identical => "identical",
            Self::Unchanged => "unchanged within noise",
            Self::Improved => "improved",
            Self::Regressed => "REGRESSED",
            Self::Undecided => "UNDECIDED",
            Self::Missing => "MISSING",
            Self::Failed => "FAILED",
            Self::Met => "as expected",
            Self::Unmet => "NOT AS EXPECTED",
        }
    }
}

/// How a metric moved, on the baseline's normalised scale.
#[derive(Clone, Copy, Debug)]
pub struct Change {
    /// Its name.
    pub metric: &'static str,
    /// Its mean in the baseline and now, in its own units.
    pub means: [f64; 2],
    /// Now minus the baseline. `None` with fewer than two seeds.
    pub shift: Option<Estimate>,
    /// The smallest drop that would be called a regression nine times in ten.
    pub detectable: Option<f64>,
}

/// The verdict on a cell or on an expectation.
#[derive(Clone, Debug)]
pub struct Finding {
    /// The cell's name.
    pub cell: String,
    /// The metric, if this is about an expectation.
    pub expectation: Option<String>,
    /// The verdict.
    pub status: Status,
    /// The metric that decided it.
    pub change: Option<Change>,
    /// What moved and by how much, or what else was found.
    pub detail: String,
}

impl Finding {
    pub(super) fn plain(cell: &str, status: Status, detail: String) -> Self {
        Self { cell: cell.into(), expectation: None, status, change: None, detail }
    }
}

fn change(metric: &'static str, before: &[f64], after: &[f64], unit: f64, rules: &CheckRules) -> Change {
    let scaled = |values: &[f64]| values.iter().map(|value| value / unit).collect::<Vec<_>>();
    // Unpaired, since a change of code gives a seed other random draws.
    let gap = Difference::welch(&scaled(after), &scaled(before));
    Change {
        metric,
        means: [before, after].map(crate::math::mean),
        shift: gap.map(|gap| gap.interval(rules.confidence)),
        detectable: gap.map(|gap| rules.noise + gap.margin(0.5 + rules.confidence / 2.0) + gap.margin(POWER)),
    }
}

/// Judges a cell. Either metric can show a regression, and the one that ranks the environment decides the rest.
pub fn judge(cell: &str, before: &Sample, after: &Sample, rules: &CheckRules) -> Finding {
    let returns = change("return_mean", &before.return_mean, &after.return_mean, before.unit, rules);
    let successes = change("success_rate", &before.success_rate, &after.success_rate, 1.0, rules);
    let [ranked, other] =
        if before.ranked_by == Ranking::Success { [successes, returns] } else { [returns, successes] };
    let dropped = |change: &Change| change.shift.is_some_and(|shift| shift.high < -rules.noise);
    let is_same = (&before.policies, &before.return_mean, &before.success_rate)
        == (&after.policies, &after.return_mean, &after.success_rate);

    let (status, change) = match ranked.shift {
        _ if is_same => (Status::Identical, ranked),
        _ if dropped(&ranked) => (Status::Regressed, ranked),
        _ if dropped(&other) => (Status::Regressed, other),
        Some(shift) if shift.low > rules.noise => (Status::Improved, ranked),
        Some(shift) if shift.low > -rules.tolerance => (Status::Unchanged, ranked),
        _ => (Status::Undecided, ranked),
    };
    let Change { metric, means: [old, new], shift, .. } = change;
    let mut detail = if is_same { format!("{metric} {old:.2}") } else { format!("{metric} {old:.2} to {new:.2}") };
    if let Some(Estimate { value, low, high }) = shift.filter(|_| !is_same) {
        detail += &format!(", by {value:+.3} [{low:+.3}, {high:+.3}] normalised");
    }
    if status == Status::Undecided {
        detail += "; more seeds are needed";
    }
    Finding { change: Some(change), ..Finding::plain(cell, status, detail) }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn sample(policies: &str, returns: &[f64], successes: &[f64]) -> Sample {
        let (return_mean, success_rate) = (returns.to_vec(), successes.to_vec());
        Sample {
            ranked_by: Ranking::Return,
            unit: 100.0,
            policies: policies.into(),
            return_mean,
            success_rate,
            seconds: vec![],
        }
    }

    #[test]
    fn each_verdict() {
        let before = sample("a", &[99.0, 100.0, 101.0], &[1.0; 3]);
        let verdict = |after: Sample| {
            let finding = judge("cell", &before, &after, &CheckRules::default());
            (finding.status, finding.change.unwrap().metric)
        };
        assert_eq!(verdict(before.clone()).0, Status::Identical);
        assert_eq!(verdict(sample("b", &[99.0, 100.0, 101.0], &[1.0; 3])).0, Status::Unchanged);
        assert_eq!(verdict(sample("b", &[95.0, 96.0, 97.0], &[1.0; 3])).0, Status::Unchanged);
        assert_eq!(verdict(sample("b", &[119.0, 120.0, 121.0], &[1.0; 3])).0, Status::Improved);
        assert_eq!(verdict(sample("b", &[89.0, 90.0, 91.0], &[1.0; 3])), (Status::Regressed, "return_mean"));
        assert_eq!(verdict(sample("a", &[49.0, 50.0, 51.0], &[1.0; 3])), (Status::Regressed, "return_mean"));
        assert_eq!(verdict(sample("b", &[99.0, 100.0, 101.0], &[0.5; 3])), (Status::Regressed, "success_rate"));
        assert_eq!(verdict(sample("b", &[60.0, 100.0, 140.0], &[1.0; 3])).0, Status::Undecided);
        assert_eq!(verdict(sample("b", &[100.0], &[1.0])).0, Status::Undecided);
    }

    #[test]
    fn the_detectable_drop_follows_students_t() {
        let runs = sample("a", &[90.0, 100.0, 110.0], &[]);
        let found = judge("cell", &runs, &runs, &CheckRules::default()).change.unwrap().detectable.unwrap();
        // Four degrees of freedom: t is 2.776 at 0.975 and 1.533 at 0.9.
        assert!((found - (0.05 + (2.776 + 1.533) * 0.1 * (2.0f64 / 3.0).sqrt())).abs() < 1e-3);
    }
}
