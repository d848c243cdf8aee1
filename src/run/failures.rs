//! What a failed run says about its algorithm, and how it is scored.

use std::collections::BTreeMap;

use super::{Group, Metrics, Row};
use crate::metrics::{Scale, Scores};

/// The prefixes of the causes that mean that the learner's own numbers stopped being finite. Results store only a
/// cause's text, so these are part of their format.
const DIVERGENCE_PREFIXES: [&str; 3] =
    ["diverged", "the alignment diverged", "the command's actions are not JSON, which has no NaN"];

/// Why a run has no result.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum FailureKind {
    /// The algorithm diverged. That is its result, so the run counts in every mean.
    Diverged,
    /// Its expert failed, so it had no demonstrations.
    ExpertFailed,
    /// Anything else, such as a killed process, an exception or a timeout. It is unknown whether the run would have
    /// learned, so it counts in no mean.
    Crashed,
}

impl FailureKind {
    /// Classifies the text of a `failure` column.
    pub fn from_cause(cause: &str) -> Self {
        if DIVERGENCE_PREFIXES.iter().any(|prefix| cause.starts_with(prefix)) {
            Self::Diverged
        } else if cause.starts_with("its expert failed") {
            Self::ExpertFailed
        } else {
            Self::Crashed
        }
    }
}

impl Row {
    /// Returns why its run failed, if it did.
    pub fn get_failure_kind(&self) -> Option<FailureKind> {
        self.failed().then(|| FailureKind::from_cause(self.text("failure")))
    }

    /// Returns true if its run diverged.
    pub fn has_diverged(&self) -> bool {
        self.get_failure_kind() == Some(FailureKind::Diverged)
    }

    /// Returns the return's statistics in a row of `experts.csv`.
    fn get_scores(&self) -> Scores {
        Scores {
            episodes: self.metric("episodes").unwrap_or(0.0) as usize,
            return_mean: self.metric("return_mean"),
            return_std: self.metric("return_std"),
            ..Scores::default()
        }
    }
}

/// 1 if more of a metric is better, −1 if less is, and `None` if it depends or no t-test applies.
pub fn direction(metric: &str) -> Option<f64> {
    match metric {
        "return_mean" | "normalized_score" | "success_rate" | "landed" | "exited" | "training_return" => Some(1.0),
        "reward_correlation" | "shaped_correlation" | "modes_found" | "mode_consistency" | "mode_accuracy" => Some(1.0),
        "log_dimensionless_jerk" | "spectral_arc_length" => Some(1.0),
        "action_rate" | "success_action_rate" | "jerk_rms" | "js_speed" | "js_occupancy" | "js_joint" => Some(-1.0),
        "collided" | "off_road" | "displacement_error" | "path_error" | "estimate_error" | "tracking_error" => {
            Some(-1.0)
        }
        _ => metric.starts_with("reached_").then_some(1.0),
    }
}

/// The scores of a cell's diverged runs: those of the random policy on the same seed, and never better than the cell's
/// worst finished run. So a divergence cannot improve a mean.
#[derive(Clone, Default)]
pub(super) struct DivergedScores {
    /// The random policy's metrics for each seed that diverged.
    random_metrics: BTreeMap<u64, Metrics>,
}

impl DivergedScores {
    pub(super) fn new(runs: &[&Row], random: Option<&Group>, expert: Option<&Group>) -> Self {
        let mut random_metrics = BTreeMap::new();
        for run in runs.iter().filter(|run| run.has_diverged()) {
            let random_row = find_row(random, run.seed);
            let expert_row = find_row(expert, run.seed);
            let mut metrics = random_row.map(|row| row.metrics.clone()).unwrap_or_default();
            if let Some(random_row) = random_row
                && let Some(expert_row) = expert_row
                && Scale::new(&random_row.get_scores(), &expert_row.get_scores()).is_some()
            {
                metrics.insert("normalized_score".into(), 0.0);
            }
            random_metrics.insert(run.seed.unwrap_or(0), metrics);
        }
        Self { random_metrics }
    }

    /// Returns the score of `seed` if it diverged, given the values of `metric` in the cell's other runs.
    pub(super) fn get_score(&self, seed: u64, metric: &str, other_values: &[f64]) -> Option<f64> {
        let random_metrics = self.random_metrics.get(&seed)?;
        let is_measured = !other_values.is_empty();
        let random_value = match metric {
            "normalized_score" | "success_rate" => (is_measured || random_metrics.contains_key(metric)).then_some(0.0),
            "return_mean" => random_metrics.get(metric).copied(),
            _ if !is_measured => None,
            "training_return" => random_metrics.get("return_mean").copied(),
            "training_length" => random_metrics.get("length_mean").copied(),
            _ => random_metrics.get(metric).copied(),
        };
        let Some(sign) = direction(metric) else { return random_value };
        other_values.iter().copied().chain(random_value).min_by(|a, b| (sign * a).total_cmp(&(sign * b)))
    }
}

/// Returns the row of `seed`, or the single row of a file.
fn find_row<'a>(group: Option<&Group<'a>>, seed: Option<u64>) -> Option<&'a Row> {
    group?.runs.iter().copied().find(|row| row.seed.is_none() || row.seed == seed)
}
