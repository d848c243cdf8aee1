//! Verdicts and intervals include the sampling error of a file expert's mean return.
//!
//! The file has 10 episodes with a standard deviation of 20, and is 100 above random. Since t(0.975, 9) = 2.2622, its
//! mean has a margin of 14.307, and a score s can be from s / 1.14307 to s / 0.85693.

use mynah::check::{Status, check};
use mynah::run::Results;

use crate::synthetic::{ReportFiles, create_results, use_file_expert};

fn create_file_results(score: f64, episode_count: usize, extra_toml: &str) -> Results {
    let mut results = create_results(&[&[Ok(score); 5]], extra_toml);
    use_file_expert(&mut results, episode_count, 20.0);
    results
}

#[test]
fn answer_is_undecided_within_the_error_of_the_file() {
    for (score, episode_count, expected) in [
        (0.95, 10, "undecided from 1 demo: 0.831 to 1.109, given the expert's 10 episodes"),
        (0.8, 10, "undecided from 1 demo: 0.700 to 0.934, given the expert's 10 episodes"),
        (1.05, 10, "yes, from 1 demo"),
        (0.75, 10, "no, even from 1 demo"),
        (0.95, 1000, "yes, from 1 demo"),
        (0.95, 1, "undecided from 1 demo: 0.000 to inf, given the expert's 1 episode"),
    ] {
        let report = ReportFiles::new(&create_file_results(score, episode_count, ""));
        report.assert_page_contains(&format!("| {expected} |"));
    }
}

#[test]
fn expectation_must_hold_over_the_error_of_the_file() {
    for (expectation, expected) in [
        ("normalized_score.min = 0.87", Status::Met),
        ("normalized_score.min = 0.88", Status::Undecided),
        ("normalized_score.min = 1.16", Status::Undecided),
        ("normalized_score.min = 1.17", Status::Unmet),
        ("normalized_score.max = 1.1", Status::Undecided),
        ("normalized_score.max = 0.87", Status::Unmet),
        ("steps_to_expert.max = 200", Status::Undecided),
        ("return_mean.min = 120", Status::Met),
    ] {
        let findings = check(&create_file_results(1.0, 10, &format!("[expect.gail]\n{expectation}")), None);
        assert_eq!(findings[0].status, expected, "{expectation}: {}", findings[0].detail);
    }
}

#[test]
fn intervals_include_the_error_of_the_file_when_seeds_agree() {
    let table = "[[table]]\nname = 'paper'\nmetrics = 'normalized_score'\nstatistic = 'iqm'\ncolumns = 'algorithm'";
    let report = ReportFiles::new(&create_file_results(1.0, 10, table));
    for (table, column) in [("aggregates", "Mean"), ("aggregates", "Interquartile mean"), ("paper", "gail")] {
        assert!((report.read_number(table, &format!("{column} low")) - 1.0 / 1.143_07).abs() < 1e-4);
        assert!((report.read_number(table, &format!("{column} high")) - 1.0 / 0.856_93).abs() < 1e-4);
    }
    assert_eq!(report.read_number("summary", "Steps to expert"), 200.0);
    assert_eq!(report.read_number("summary", "Steps to expert high"), f64::INFINITY);
}

#[test]
fn smoothness_is_judged_only_outside_the_error_of_the_file() {
    // The limit is 1.1 × (0.2 ± 0.0715) + 0.005, which is from 0.146 to 0.304.
    for (action_rate, expected) in
        [(0.14, " or smoother on 1 of them."), (0.2, "demonstration."), (0.31, "on 0 of them.")]
    {
        let mut results = create_file_results(1.1, 10, "");
        results.experts[0].metrics.insert("action_rate".into(), 0.2);
        results.experts[0].metrics.insert("success_action_rate_std".into(), 0.1);
        for run in &mut results.runs {
            run.metrics.insert("action_rate".into(), action_rate);
        }
        ReportFiles::new(&results).assert_page_contains(&format!("{expected}\n"));
    }
}
