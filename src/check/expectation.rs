//! One cell against one of the suite's expectations.

use super::{Finding, Status};
use crate::report::count;
use crate::run::{FailureKind, Group};
use crate::settings::Bounds;

/// Judges whether the mean of `metric` over a cell's seeds is within `bounds`.
///
/// If the metric depends on a file expert's mean return, the verdict must hold over that mean's whole interval at
/// `confidence`, and is otherwise undecided.
pub fn judge_expectation(group: &Group, metric: &str, bounds: Bounds, confidence: f64) -> Finding {
    let create_finding = |status, actual: String| {
        let detail = format!("{metric} is {actual}; expected {bounds}");
        Finding { expectation: Some(metric.into()), ..Finding::plain(&group.id.to_string(), status, detail) }
    };
    let runs = count(group.runs.len(), "run");
    let diverged_count = group.count_failures(FailureKind::Diverged);
    if diverged_count > 0 {
        return create_finding(Status::Unmet, format!("blank, since {diverged_count} of {runs} diverged"));
    }
    if group.failures() > 0 {
        return create_finding(Status::Undecided, format!("unknown, since {} of {runs} failed", group.failures()));
    }
    // A mean over only some of the seeds proves nothing.
    let Some(mean) = group.bound_mean(metric, confidence).filter(|_| group.is_fully_measured(metric)) else {
        return create_finding(Status::Unmet, "blank for one or more seeds".into());
    };
    let is_outside = bounds.min.is_some_and(|min| mean.high < min) || bounds.max.is_some_and(|max| mean.low > max);
    let status = if bounds.contains(mean.low) && bounds.contains(mean.high) {
        Status::Met
    } else if is_outside {
        Status::Unmet
    } else {
        Status::Undecided
    };
    let mut actual = format!("{:.3}", mean.value);
    if let Some(scale) = group.file_scale.filter(|_| mean.low < mean.high) {
        let episodes = count(scale.episode_count, "episode");
        actual += &format!(" [{:.3}, {:.3}], given the expert's {episodes}", mean.low, mean.high);
    }
    let mut finding = create_finding(status, actual);
    if status == Status::Undecided {
        finding.detail += "; more expert episodes are needed, or an expectation on return_mean";
    }
    finding
}
