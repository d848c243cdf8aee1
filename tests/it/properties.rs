//! Seeded properties of the statistics, and every parser on mutated input.

use std::panic::{AssertUnwindSafe, catch_unwind};
use std::time::Instant;

use mynah::demos::{Demonstrations, Reading, write};
use mynah::env::{Actions, Random, Starts, roll_out};
use mynah::seed::Seed;
use mynah::stats::{Difference, ScoreTable, Statistic, holm, quantile, sorted};

use crate::parsers::{Desk, PARSERS, mutant};
use crate::support::{blueprint, project};

/// A sample must be read. A mutant may be refused, but must neither panic nor take long.
#[test]
fn mutated_input_is_read_or_refused() {
    let (desk, mut failures) = (Desk::new(&project("")), Vec::new());
    for (parser, samples, read) in PARSERS {
        for (place, sample) in samples(&desk).iter().enumerate() {
            let name = format!("{parser}-{place}");
            assert!(read(&desk, sample).is_some(), "{name}");
            for number in 0..40 {
                let (bytes, start) = (mutant(sample, &mut Seed::new(number).stream(&name)), Instant::now());
                if catch_unwind(AssertUnwindSafe(|| read(&desk, &bytes))).is_err() || start.elapsed().as_secs() > 20 {
                    let path = format!("{}/{name}-{number}", env!("CARGO_TARGET_TMPDIR"));
                    failures.push(std::fs::write(&path, bytes).map(|()| path).unwrap());
                }
            }
        }
    }
    assert_eq!(failures, Vec::<String>::new());
}

#[test]
fn any_episodes_come_back_the_same_from_csv_and_npz() {
    for (id, seed) in ["CartPole-v0", "Pendulum-v1", "Landing-v0", "Helicopter-v0"]
        .into_iter()
        .flat_map(|id| (0..5).map(move |seed| (id, seed)))
    {
        let (env, mut episodes) = (blueprint(id), Vec::new());
        let (space, starts) = (env.spec().actions, Starts::Drawn(1 + seed as usize));
        roll_out(&*env, &mut Random(space.clone()), Actions::Sampled, Seed::new(seed), starts, |_, own| {
            episodes.push(own)
        })
        .unwrap();
        for bytes in [write::csv(&episodes, Default::default(), true), write::npz(&episodes, &space, true)] {
            let read = Demonstrations::parse(bytes, &*env, &Reading::default()).unwrap().episodes;
            assert_eq!(read.len(), episodes.len());
            for (read, own) in read.iter().zip(&episodes) {
                assert!(
                    (&read.observations, &read.actions, &read.rewards, read.end)
                        == (&own.observations, &own.actions, &own.rewards, own.end),
                    "{id}"
                );
            }
        }
    }
}

#[test]
fn the_statistics_keep_their_laws() {
    let close = |a: f64, b: f64| (a - b).abs() < 1e-9 * (1.0 + a.abs());
    for seed in 0..60 {
        let mut rng = Seed::new(seed).stream("laws");
        let (tasks, runs) = (1 + rng.below(4), 2 + rng.below(8));
        // Rounded, so that there are ties.
        let mut draw = || Vec::from_iter((0..runs).map(|_| f64::from((3.0 * rng.normal()).round())));
        let [first, second] = [(); 2].map(|()| ScoreTable((0..tasks).map(|_| draw()).collect()));
        let moved = ScoreTable(
            first.0.iter().rev().map(|task| task.iter().rev().map(|score| 3.0 * score + 7.0).collect()).collect(),
        );
        let all = sorted(first.0.concat());
        for statistic in [Statistic::Mean, Statistic::Median, Statistic::Iqm] {
            let estimate = first.estimate(statistic);
            assert!(close(statistic.of(&moved), 3.0 * estimate.value + 7.0));
            assert!([all[0] - 1e-9, estimate.value, all[all.len() - 1] + 1e-9].is_sorted());
            assert!([estimate.low, estimate.value, estimate.high].is_sorted());
        }
        assert!(close(
            first.probability_of_improvement(&second).value + second.probability_of_improvement(&first).value,
            1.0
        ));
        assert!(first.profile(&[-9.0, -1.0, 0.0, 2.0, 9.0]).is_sorted_by(|a, b| a.value >= b.value));
        assert!([0.0, 0.1, 0.5, 0.75, 1.0].map(|share| quantile(&all, share)).is_sorted());

        let [there, back] =
            [(&first, &second), (&second, &first)].map(|(a, b)| Difference::welch(&a.0[0], &b.0[0]).unwrap());
        let (interval, p) = (there.interval(0.95), there.p_value());
        assert!(close(p, back.p_value()) && close(interval.low, -back.interval(0.95).high));
        assert_eq!(p < 0.05, interval.low > 0.0 || interval.high < 0.0);
        let p_values = Vec::from_iter((0..runs).map(|_| rng.uniform(0.0, 0.3)));
        assert!(
            holm(&p_values).iter().zip(&p_values).all(|(&own, &p)| [p, own, (runs as f64 * p).min(1.0)].is_sorted())
        );
    }
}
