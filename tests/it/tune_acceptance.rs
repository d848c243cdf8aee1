//! How often `mynah tune` accepts a search's winner. The fresh seeds are independent of the search, so the test on them
//! alone decides this, whatever the number of trials.

use mynah::math::exp;
use mynah::seed::{Rng, Seed};
use mynah::tune::{is_promising_gain, is_significant_gain};

use crate::support::Sandbox;

const SEARCH_COUNT: usize = 8000;

type DrawScore = fn(&mut Rng) -> f64;

fn draw_normal(rng: &mut Rng) -> f64 {
    rng.normal().into()
}

/// Returns the fraction of searches that accept a winner whose scores are `gain` above the suite's own on average.
fn simulate_acceptance(draw_score: DrawScore, seed_count: usize, gain: f64) -> f64 {
    let mut rng = Seed::new(seed_count as u64).stream("acceptance");
    let mut accepted_count = 0;
    for _ in 0..SEARCH_COUNT {
        let [winner_scores, own_scores] =
            [gain, 0.0].map(|offset| Vec::from_iter((0..2 * seed_count).map(|_| offset + draw_score(&mut rng))));
        let first_winner_scores = &winner_scores[..seed_count];
        let first_own_scores = &own_scores[..seed_count];
        let is_accepted = is_significant_gain(first_winner_scores, first_own_scores)
            || is_promising_gain(first_winner_scores, first_own_scores)
                && is_significant_gain(&winner_scores, &own_scores);
        accepted_count += usize::from(is_accepted);
    }
    accepted_count as f64 / SEARCH_COUNT as f64
}

#[test]
fn accepts_an_equal_winner_at_most_5_percent_of_the_time() {
    let distributions: [(&str, DrawScore); 4] = [
        ("normal", draw_normal),
        ("log-normal", |rng| -exp(draw_normal(rng))),
        ("binary", |rng| f64::from(rng.unit() < 0.5)),
        ("bimodal", |rng| f64::from(rng.unit() < 0.7) + 0.02 * draw_normal(rng)),
    ];
    for (name, draw_score) in distributions {
        let rates = [3, 4, 5, 10].map(|seed_count| simulate_acceptance(draw_score, seed_count, 0.0));
        println!("{name} scores, with 3, 4, 5 and 10 seeds: {rates:.3?}");
        assert!(rates.iter().all(|&rate| rate <= 0.05), "{name}: {rates:?}");
    }
}

#[test]
fn second_test_adds_power_to_the_paired_t_test() {
    // The power of one test on n and on 2n seeds, for effects of 1 and 2 standard deviations of the paired difference:
    // scipy.stats.nct.sf(t.ppf(0.975, n - 1), n - 1, effect * sqrt(n)).
    for (seed_count, first_powers, second_powers) in
        [(3, [0.179, 0.471], [0.507, 0.971]), (5, [0.401, 0.909], [0.803, 1.0]), (10, [0.803, 1.0], [0.989, 1.0])]
    {
        let powers = [1.0, 2.0].map(|effect| simulate_acceptance(draw_normal, seed_count, effect * 2f64.sqrt()));
        println!("{seed_count} seeds: {powers:.3?}");
        for index in 0..2 {
            assert!(powers[index] >= first_powers[index] && (powers[index] - second_powers[index]).abs() < 0.05);
        }
    }
}

#[test]
fn never_accepts_on_two_seeds() {
    assert!(!is_significant_gain(&[1.0; 2], &[0.0; 2]) && is_significant_gain(&[1.0; 3], &[0.0; 3]));
}

/// Tunes BC, whose own settings diverge on every seed, with one other `learning_rate`. Returns the printed block.
fn tune_diverging_settings(learning_rate: &str, expected_exit_code: i32) -> String {
    let sandbox = Sandbox::with(&format!(
        "eval.episodes = 10
         [[grid]]\nenvs = 'CartPole-v0'\nalgorithms = 'bc'\nexperts = 'balance'\ndemos = 8
         [algorithms.bc]\nupdates = 200\nactivation = 'relu'\nlearning_rate = 1e38\ntune.learning_rate = [{learning_rate}]
         [tune]\ntrials = 2\nseeds = 1\nconfirm = 2"
    ));
    sandbox.mynah("tune suite.toml").exits(expected_exit_code).says("the suite's own settings failed (diverged").out
}

#[test]
fn winner_is_tested_against_settings_that_diverge() {
    let output = tune_diverging_settings("0.01", 0);
    assert!(!output.contains("On 2 fresh seeds") && output.contains("learning_rate = 0.01\n"), "{output}");
    // An untrained policy is no better than the random one, as which the diverged runs are scored.
    let output = tune_diverging_settings("1e-12", 1);
    assert!(output.contains("That is no clear gain"), "{output}");
}
