//! A diverged run counts against its algorithm, and a crashed run is no evidence about it.

use mynah::check::{Status, check};

use crate::synthetic::{RANDOM_RETURN, ReportFiles, RunOutcome, create_results};

const DIVERGED: RunOutcome = Err("diverged: loss is not a finite number");
const CRASHED: RunOutcome = Err("its training ended with signal: 9 (SIGKILL)");

#[test]
fn diverged_run_is_scored_as_the_random_policy() {
    for cause in [DIVERGED, Err("the alignment diverged"), Err("the command's actions are not JSON, which has no NaN")]
    {
        let report = ReportFiles::new(&create_results(&[&[Ok(1.0), Ok(1.0), Ok(1.0), cause]], ""));
        assert_eq!(report.read_number("summary", "Normalised score"), 0.75);
        assert_eq!(report.read_number("summary", "Return"), RANDOM_RETURN + 75.0);
        assert_eq!(report.read_number("summary", "Success rate"), 0.75);
        assert_eq!(report.read_number("summary", "Steps to expert high"), f64::INFINITY);
        assert_eq!(report.read_number("aggregates", "Mean"), 0.75);
        assert_eq!(report.read_number("aggregates", "Diverged, and scored as random"), 1.0);
        report.assert_page_contains("| no, even from 1 demo | 4 (1 failed) |");
    }
}

#[test]
fn diverged_run_is_no_better_than_the_worst_run() {
    let report = ReportFiles::new(&create_results(&[&[Ok(-0.5), Ok(-0.25), Ok(-0.25), DIVERGED]], ""));
    assert_eq!(report.read_number("summary", "Normalised score"), -0.375);
    assert_eq!(report.read_number("summary", "Return"), RANDOM_RETURN - 37.5);
}

#[test]
fn task_with_only_diverged_runs_stays_in_the_aggregates() {
    let report = ReportFiles::new(&create_results(&[&[DIVERGED; 3], &[Ok(1.0); 3]], ""));
    assert_eq!(report.read_number("aggregates", "Tasks"), 2.0);
    assert_eq!(report.read_number("aggregates", "Mean"), 0.5);
}

#[test]
fn curve_keeps_a_diverged_run_and_omits_a_crashed_one() {
    let results = create_results(&[&[Ok(1.0), DIVERGED, CRASHED]], "");
    let values = results.groups()[0].collect_curve_values("steps", "normalized_score");
    assert_eq!(values, [(100, vec![0.5, 0.5]), (200, vec![1.0, 0.0])].into());
}

#[test]
fn crashed_run_leaves_the_answer_undecided() {
    for (outcome, expected) in [
        (CRASHED, "1 of 3 runs crashed"),
        (Err("panicked at ppo.rs:1: index out of bounds"), "1 of 3 runs crashed"),
        (Err("its expert failed: diverged: loss is not a finite number"), "its expert failed"),
    ] {
        let report = ReportFiles::new(&create_results(&[&[Ok(1.0), Ok(1.0), outcome]], ""));
        report.assert_page_contains(&format!("| undecided from 1 demo: {expected} | 3 (1 failed) |"));
        report.assert_page_contains("- gail is undecided on 1 task, where a run crashed or its expert failed.");
        assert!(!report.read_text("report.md").contains("learned 0 of"));
        assert_eq!(report.read_number("summary", "Normalised score"), 1.0);
        assert_eq!(report.read_number("aggregates", "Failed, and left out"), 1.0);
    }
}

#[test]
fn aggregates_align_seeds_when_a_run_crashed() {
    // The two tasks cancel on each seed. Were the scores after the gap shifted by one seed, they would add.
    let first = Vec::from_iter((0..21).map(|seed| if seed == 0 { CRASHED } else { Ok(f64::from(seed % 2)) }));
    let second = Vec::from_iter((0..21).map(|seed| Ok(f64::from(1 - seed % 2))));
    let report = ReportFiles::new(&create_results(&[&first, &second], ""));
    assert!(report.read_number("aggregates", "Mean high") - report.read_number("aggregates", "Mean low") < 0.1);
}

#[test]
fn expectation_is_unmet_after_a_divergence_and_undecided_after_a_crash() {
    for (outcome, expected) in [(DIVERGED, Status::Unmet), (CRASHED, Status::Undecided)] {
        let results = create_results(&[&[Ok(1.0), Ok(1.0), outcome]], "[expect.gail]\nnormalized_score.min = 0.5");
        let statuses = Vec::from_iter(check(&results, None).iter().map(|finding| finding.status));
        assert_eq!(statuses, [Status::Failed, expected]);
    }
}
