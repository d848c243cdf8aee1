//! Results into a verdict: against a baseline, and against the suite's expectations.

mod baseline;
mod expectation;
mod judge;
mod output;

pub use baseline::{Baseline, Sample};
pub use judge::{Change, Finding, Status, judge};
pub use output::{junit, table};

use crate::run::{Group, Results};

/// What was found about each cell, then about each expectation.
pub fn check(results: &Results, baseline: Option<&Baseline>) -> Vec<Finding> {
    let (suite, groups, current) = (&results.manifest.suite, results.groups(), Baseline::of(results));
    let mut findings = Vec::new();
    for group in &groups {
        let name = group.id.to_string();
        if let Some(run) = group.runs.iter().find(|run| run.failed()) {
            let detail = format!("{} of {} runs failed: {}", group.failures(), group.runs.len(), run.text("failure"));
            findings.push(Finding::plain(&name, Status::Failed, detail));
        } else if let Some(baseline) = baseline {
            findings.push(match baseline.cells.get(&name) {
                Some(before) => judge(&name, before, &current.cells[&name], &suite.check),
                None => Finding::plain(&name, Status::Missing, "the baseline lacks it; save a new one".into()),
            });
        }
    }
    for expert in Group::all(&results.experts) {
        let failed = expert.runs.iter().find(|run| run.failed());
        findings.extend(
            failed.map(|run| Finding::plain(&expert.id.to_string(), Status::Failed, run.text("failure").into())),
        );
    }
    let present: std::collections::BTreeSet<String> = groups.iter().map(|group| group.id.to_string()).collect();
    let gone = baseline.iter().flat_map(|baseline| baseline.cells.keys()).filter(|name| !present.contains(*name));
    findings.extend(
        gone.map(|name| Finding::plain(name, Status::Missing, "the baseline has it, and the suite does not".into())),
    );

    for (text, expected) in &suite.expect {
        for group in groups.iter().filter(|group| group.id.is_held_to(text)) {
            for (metric, bounds) in expected {
                findings.push(expectation::judge_expectation(group, metric, *bounds, suite.check.confidence));
            }
        }
    }
    findings
}
