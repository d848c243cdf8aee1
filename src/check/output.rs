//! Findings as a table and as JUnit XML.

use super::Finding;
use crate::report::{Entry, Table, xml};
use crate::suite::CheckRules;

/// The findings, with those that fail the check first.
pub fn table(suite: &str, findings: &[Finding], rules: &CheckRules) -> Table {
    let mut findings: Vec<&Finding> = findings.iter().collect();
    findings.sort_by_key(|finding| finding.status.passes());
    let rows = findings.iter().map(|finding| {
        let detectable = finding.change.and_then(|change| change.detectable);
        let detectable = detectable.map(|drop| Entry { numbers: vec![("", drop)], ..format!("{drop:.3}").into() });
        vec![
            (&finding.cell).into(),
            finding.status.name().into(),
            detectable.unwrap_or_default(),
            (&finding.detail).into(),
        ]
    });
    let CheckRules { noise, tolerance, confidence, .. } = rules;
    let caption = format!(
        "A change is on the baseline's normalised scale, with Welch's interval at a confidence of {confidence}. A cell \
         has regressed when its whole interval is below −{noise}, and is undecided while the interval reaches \
         −{tolerance}. The detectable drop is the smallest that would be called a regression nine times in ten."
    );
    Table::new(&format!("Check of {suite}"), &caption, ["Cell", "Verdict", "Detectable drop", "Detail"], rows.collect())
}

/// A test case for each finding.
pub fn junit(suite: &str, findings: &[Finding]) -> String {
    let cases = findings.iter().map(|Finding { cell, expectation, status, detail, .. }| {
        let name = xml(&expectation.as_ref().map_or_else(|| cell.clone(), |metric| format!("{cell}: {metric}")));
        let message = xml(&format!("{}: {detail}", status.name()));
        let body = if status.passes() {
            format!("<system-out>{message}</system-out>")
        } else {
            format!("<failure message=\"{message}\"/>")
        };
        format!("    <testcase classname=\"{}\" name=\"{name}\">{body}</testcase>\n", xml(suite))
    });
    let failures = findings.iter().filter(|finding| !finding.status.passes()).count();
    let counts = format!("name=\"{}\" tests=\"{}\" failures=\"{failures}\" errors=\"0\"", xml(suite), findings.len());
    format!(
        "<?xml version=\"1.0\" encoding=\"UTF-8\"?>\n<testsuites {counts}>\n  <testsuite {counts}>\n{}  </testsuite>\n</testsuites>\n",
        cases.collect::<String>()
    )
}
