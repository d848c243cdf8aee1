//! How often a 95% interval contains the true value, at 10 seeds that all tasks share.

use mynah::math::{exp, ln};
use mynah::seed::{Rng, Seed};
use mynah::stats::{Estimate, ScoreTable, Statistic};
use rayon::prelude::*;

const SEED_COUNT: usize = 10;
const TRIAL_COUNT: usize = 1000;
/// The seeds of the table that gives the true values. Their error is 2% of that of 10 seeds.
const POPULATION_SIZE: usize = 30_000;
/// What each task adds to a score, as more demonstrations would.
const TASK_OFFSETS: [f64; 3] = [0.0, 0.02, 0.04];
const THRESHOLDS: [f64; 2] = [0.6, 0.85];
const ESTIMATE_NAMES: [&str; 6] = ["mean", "median", "IQM", "profile at 0.6", "profile at 0.85", "improvement"];

/// A distribution of scores, as a function of a standard normal variable.
#[derive(Clone, Copy, Debug)]
enum Distribution {
    Normal,
    /// 1 minus an exponential variable, which has a skewness of −2.
    Exponential,
    /// 40% of runs are at the maximum.
    Censored,
    /// 30% of runs fail to learn.
    Bimodal,
}

impl Distribution {
    fn transform(self, z: f64) -> f64 {
        match self {
            Self::Normal => 0.8 + 0.15 * z,
            Self::Exponential => 1.0 + 0.2 * ln(libm::erfc(-z / std::f64::consts::SQRT_2) / 2.0),
            Self::Censored => 0.9 * exp(0.3 * (z - 0.25).min(0.0)),
            Self::Bimodal => 0.03 * z + if z < -0.524 { 0.1 } else { 0.9 },
        }
    }
}

/// Returns the tables of a method and of a worse one. Runs of one seed have this `correlation` before the transform.
fn draw_tables(distribution: Distribution, correlation: f64, seed_count: usize, rng: &mut Rng) -> [ScoreTable; 2] {
    let mut draw_normals = || Vec::from_iter((0..seed_count).map(|_| f64::from(rng.normal())));
    let shared_effects = draw_normals();
    [0.0, -0.05].map(|method_offset| {
        // Half of a seed's effect is common to both methods.
        let own_effects = draw_normals();
        let rows = TASK_OFFSETS.map(|task_offset| {
            let noise = draw_normals();
            let compute_score = |seed: usize| {
                let seed_effect = (shared_effects[seed] + own_effects[seed]) / std::f64::consts::SQRT_2;
                let z = correlation.sqrt() * seed_effect + (1.0 - correlation).sqrt() * noise[seed];
                distribution.transform(z) + task_offset + method_offset
            };
            (0..seed_count).map(compute_score).collect()
        });
        ScoreTable(rows.into())
    })
}

/// Returns the value of each of [`ESTIMATE_NAMES`] in a large table, straight from its definition.
fn compute_true_values(distribution: Distribution) -> Vec<f64> {
    let [table, other] = draw_tables(distribution, 0.0, POPULATION_SIZE, &mut Seed::new(0).stream("population"));
    let mean = mynah::math::mean::<f64>;
    let scores = mynah::stats::sorted(table.0.concat());
    let count = scores.len();
    let mut values = vec![mean(&scores), mean(&table.0[1]), mean(&scores[count / 4..count * 3 / 4])];
    let count_above = |threshold| scores.iter().filter(|&&score| score > threshold).count();
    values.extend(THRESHOLDS.map(|threshold| count_above(threshold) as f64 / count as f64));
    let wins = table.0.concat().into_iter().zip(other.0.concat()).filter(|(score, other_score)| score > other_score);
    values.push(wins.count() as f64 / count as f64);
    values
}

fn contains(estimate: &Estimate, value: f64) -> bool {
    (estimate.low..=estimate.high).contains(&value)
}

#[test]
fn intervals_cover_at_least_90_percent_at_10_seeds() {
    let mut min_coverage = 1.0f64;
    println!("{ESTIMATE_NAMES:?}");
    for distribution in [Distribution::Normal, Distribution::Exponential, Distribution::Censored, Distribution::Bimodal]
    {
        let true_values = compute_true_values(distribution);
        for correlation in [0.0, 0.5, 1.0] {
            let run_trial = |trial: usize| {
                let mut rng = Seed::new(0).nth(trial).stream(&format!("{distribution:?} {correlation}"));
                let [table, other] = draw_tables(distribution, correlation, SEED_COUNT, &mut rng);
                let statistics = [Statistic::Mean, Statistic::Median, Statistic::Iqm];
                let mut estimates = Vec::from(statistics.map(|statistic| table.estimate(statistic)));
                estimates.extend(table.profile(&THRESHOLDS));
                estimates.push(table.probability_of_improvement(&other));
                estimates
            };
            let trials: Vec<Vec<Estimate>> = (0..TRIAL_COUNT).into_par_iter().map(run_trial).collect();
            let compute_coverage = |(index, &value)| {
                let covering_trials = trials.iter().filter(|estimates: &&Vec<_>| contains(&estimates[index], value));
                covering_trials.count() as f64 / TRIAL_COUNT as f64
            };
            let coverages: Vec<f64> = true_values.iter().enumerate().map::<f64, _>(compute_coverage).collect();
            println!("{distribution:?}, correlation {correlation}: {coverages:.3?}");
            min_coverage = coverages.into_iter().fold(min_coverage, f64::min);
        }
    }
    assert!(min_coverage >= 0.9, "the lowest coverage is {min_coverage}");
}

/// With identical tasks the number of seeds above a threshold is binomial, so this coverage is exact.
#[test]
fn profile_covers_at_least_90_percent_for_every_true_fraction() {
    let estimate_fraction = |above_count: usize| {
        let scores = Vec::from_iter((0..SEED_COUNT).map(|seed| f64::from(seed < above_count)));
        ScoreTable(vec![scores; 4]).profile(&[0.5])[0]
    };
    let estimates: Vec<Estimate> = (0..=SEED_COUNT).map(estimate_fraction).collect();
    for fraction in (1..1000).map(|step| f64::from(step) / 1000.0) {
        let mut probability = mynah::math::pow(1.0 - fraction, SEED_COUNT as f64);
        let mut coverage = 0.0;
        for (above_count, estimate) in estimates.iter().enumerate() {
            coverage += if contains(estimate, fraction) { probability } else { 0.0 };
            probability *= (SEED_COUNT - above_count) as f64 / (above_count + 1) as f64 * fraction / (1.0 - fraction);
        }
        assert!(coverage >= 0.9, "the coverage at {fraction} is {coverage}");
    }
    // scipy.stats.beta.ppf(0.025, 10, 0.5)
    assert!((estimates[SEED_COUNT].low - 0.773_05).abs() < 1e-4, "{:?}", estimates[SEED_COUNT]);
}

#[test]
fn copies_of_a_task_give_the_t_interval_of_one_task() {
    let scores = Vec::from_iter((0..10).map(f64::from));
    // t(0.975, 9) = 2.2622, and the standard deviation of 0 to 9 is 3.0277.
    let expected_margin = 2.2622 * 3.0277 / 10f64.sqrt();
    for task_count in [1, 6] {
        let estimate = ScoreTable(vec![scores.clone(); task_count]).estimate(Statistic::Mean);
        for margin in [4.5 - estimate.low, estimate.high - 4.5] {
            assert!((margin / expected_margin - 1.0).abs() < 0.1, "{task_count} tasks: {estimate:?}");
        }
    }
}

#[test]
fn tasks_with_disjoint_seeds_are_independent() {
    let scores = Vec::from_iter((0..10).map(f64::from));
    let estimate = ScoreTable(vec![scores.clone(), [vec![f64::NAN; 10], scores].concat()]).estimate(Statistic::Mean);
    let expected_width = 2.0 * 2.2622 * 3.0277 / 20f64.sqrt();
    assert_eq!(estimate.value, 4.5);
    assert!(((estimate.high - estimate.low) / expected_width - 1.0).abs() < 0.15, "{estimate:?}");
}
