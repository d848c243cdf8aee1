//! The statistics against what `scripts/fixtures/reference_statistics.py` got from rliable, SciPy and statsmodels.

use mynah::stats::{Difference, Estimate, ScoreTable, Statistic, holm};
use serde::de::DeserializeOwned;
use serde_json::Value;

use crate::support::fixture;

fn reference<T: DeserializeOwned>(name: &str) -> T {
    T::deserialize(&serde_json::from_slice::<Value>(&fixture("statistics.json")).unwrap()[name]).unwrap()
}

/// The point estimates agree to rounding. rliable's intervals take tasks as independent, so they are not compared.
#[track_caller]
fn agree(found: &[Estimate], name: &str) {
    let expected: Vec<[f64; 3]> = reference(name);
    assert_eq!(found.len(), expected.len());
    for (found, [value, ..]) in found.iter().zip(expected) {
        assert!((found.value - value).abs() < 1e-6, "{found:?}, not {value}");
    }
}

#[test]
fn aggregates_agree_with_rliable() {
    let (first, second) = (ScoreTable(reference("first")), ScoreTable(reference("second")));
    agree(
        &[Statistic::Mean, Statistic::Median, Statistic::Iqm].map(|statistic| first.estimate(statistic)),
        "mean_median_iqm",
    );
    agree(&[first.probability_of_improvement(&second)], "improvement");
    agree(&first.profile(&reference::<Vec<f64>>("thresholds")), "profile");
}

#[test]
fn tests_agree_with_scipy() {
    let (first, second): (Vec<Vec<f64>>, Vec<Vec<f64>>) = (reference("first"), reference("second"));
    let paired = Difference::paired(first[0].iter().copied().zip(second[0].iter().copied()));
    for (name, gap) in [("paired", paired), ("welch", Difference::welch(&first[0], &second[1][..6]))] {
        let (expected, gap): (Value, _) = (reference(name), gap.unwrap());
        for (key, found) in [("p", gap.p_value()), ("low", gap.interval(0.95).low), ("high", gap.interval(0.95).high)] {
            assert!((found - expected[key].as_f64().unwrap()).abs() < 1e-7, "{name} {key}: {found}");
        }
    }
    let adjusted = holm(&reference::<Vec<f64>>("p_values"));
    assert!(
        adjusted.iter().zip(reference::<Vec<f64>>("holm")).all(|(found, expected)| (found - expected).abs() < 1e-12)
    );
}

#[test]
fn runs_with_no_spread_are_told_apart_only_if_they_differ() {
    assert_eq!(Difference::paired([(5.0, 5.0); 3]).unwrap().p_value(), 1.0);
    assert_eq!(Difference::paired([(5.0, 4.0); 3]).unwrap().p_value(), 0.0);
    assert_eq!(Difference::welch(&[5.0; 3], &[4.0; 3]).unwrap().interval(0.95), Estimate::exact(1.0));
    assert!(Difference::paired([(5.0, 4.0)]).is_none());
}

#[test]
fn a_spread_that_overflows_decides_nothing() {
    let interval = Difference::welch(&[1e308, 0.0], &[1.0, 2.0]).unwrap().interval(0.95);
    assert_eq!([interval.low, interval.high], [f64::NEG_INFINITY, f64::INFINITY]);
}
