//! `Landing-v0` against its written rules, and its scripted pilots.

use mynah::Registry;
use mynah::demos::Replayer;
use mynah::env::{Blueprint, End, Observations, Outcome};

use crate::support::{Trained, load};

pub fn landing(settings: &str) -> Box<dyn Blueprint> {
    Registry::builtin().environments()["Landing-v0"].configure(&toml::from_str(settings).unwrap()).unwrap().1
}

const LEVEL: [f32; 3] = [0.0, 0.0, 0.59374];

fn step(settings: &str, state: [f32; 6], action: [f32; 3]) -> Outcome {
    let mut replayer = Replayer::new(&*landing(settings)).unwrap();
    replayer.follow(Observations::from_vectors(state.into(), 6).row(0), 0, 0).unwrap();
    replayer.step(&action).unwrap()
}

#[test]
fn the_first_rule_that_matches_the_state_before_the_action_decides() {
    let cases = [
        ([14.0, 1.0, -0.09], 1000.0, true),
        ([14.0, 1.0, -0.25], 8.0, false),
        ([15.0, 0.0, -8.0], 0.25, false),
        ([12.9, 0.0, -0.25], -10.0, true),
        ([-0.01, 0.0, -2.0], -10.0, true),
        ([17.01, 0.0, -2.0], -10.0, true),
        ([5.0, -2.01, -2.0], -10.0, true),
        ([5.0, 0.0, -5.01], -10.0, true),
        ([11.0, 0.0, -3.1], 0.2, false),
    ];
    for ([x, y, z], reward, ends) in cases {
        // Fast enough to be somewhere else after the step.
        let outcome = step("", [x, y, z, 9.0, 9.0, 9.0], LEVEL);
        assert!((outcome.reward - reward).abs() < 1e-6, "{x} {y} {z}: {outcome:?}");
        assert_eq!((outcome.end, outcome.success), (ends.then_some(End::Terminated), ends.then_some(reward == 1000.0)));
        assert_eq!(step("shaping = false", [x, y, z, 0.0, 0.0, 0.0], LEVEL).reward, if ends { reward } else { 0.0 });
    }
}

#[test]
fn each_test_of_the_complex_landing_moves_it_by_twice_its_weight() {
    let paid = |vx, vz, pitch, throttle| {
        step("reward = 'complex'", [15.0, 0.0, 0.0, vx, 0.0, vz], [pitch, 0.0, throttle]).reward
    };
    let found =
        [paid(1.5, 2.5, -0.02, 0.6), paid(1.0, 1.0, 0.03, 0.5), paid(1.0, 1.0, 0.0, 0.7), paid(-0.1, 1.0, 0.0, 0.5)];
    assert_eq!(found, [1500.0, 1437.5, 1312.5, 1000.0]);
    assert_eq!([paid(1.0, 2.6, 0.0, 0.5), paid(2.0, 3.0, 0.1, 0.9)], [1250.0, 500.0]);
}

#[test]
fn hovering_or_bobbing_over_the_pad_beats_a_landing_on_the_simple_reward_and_loses_on_the_smooth_one() {
    let total = |reward: &str, bob: f32| {
        let mut replayer = Replayer::new(&*landing(&format!("reward = '{reward}'"))).unwrap();
        replayer.follow(Observations::from_vectors(vec![15.0, 0.0, -0.2, 0.0, 0.0, 0.0], 6).row(0), 0, 0).unwrap();
        let sum = |total, step: usize| {
            let throttle = LEVEL[2] + if ((step + 5) / 10).is_multiple_of(2) { bob } else { -bob };
            let outcome = replayer.step(&[0.0, 0.0, throttle]).unwrap();
            assert_ne!(outcome.success, Some(true));
            total + outcome.reward
        };
        (0..700).fold(0.0, sum)
    };
    for bob in [0.0, 0.005, 0.02] {
        assert!(total("simple", bob) > 1500.0 && total("smooth", bob) < -60.0);
    }
    let landed = |descent| step("reward = 'smooth'", [15.0, 0.0, 0.0, 0.0, 0.0, descent], LEVEL).reward;
    assert!([0.0, 0.5, 5.0].map(landed) == [1000.0, 880.0, 200.0]);
}

const PILOTS: &str = "seeds = 1\ncurves.points = 0\neval.keep = 100\n[algorithms.bc]\nupdates = 1\n\
                      [[grid]]\nenvs = 'Landing-v0'\nalgorithms = 'bc'\nexperts = ['careful', 'sloppy']\n";

#[test]
fn both_pilots_land_and_the_sloppy_one_is_rougher() {
    let results = Trained::new(PILOTS).results;
    let [careful, random, sloppy] = &results.experts[..] else { panic!() };
    assert_eq!([careful, sloppy].map(|row| (row.text("kind"), row.metric("landed"))), [("scripted", Some(1.0)); 2]);
    for metric in ["jerk_rms", "success_action_rate", "touchdown_descent"] {
        assert!(sloppy.metric(metric).unwrap() > 2.0 * careful.metric(metric).unwrap(), "{metric}");
    }
    assert!(sloppy.metric("log_dimensionless_jerk") < careful.metric("log_dimensionless_jerk"));
    assert_eq!((random.metric("episodes_succeeded"), random.metric("jerk_rms")), (Some(0.0), None));
    for row in results.experts.iter().chain(&results.runs) {
        let shares = ["landed", "out_of_bounds", "too_low", "timed_out"].map(|cause| row.metric(cause).unwrap());
        assert!((shares.iter().sum::<f64>() - 1.0).abs() < 1e-9 && Some(shares[0]) == row.metric("success_rate"));
    }
    assert!(random.metric("out_of_bounds") > Some(0.0) && random.metric("too_low") > Some(0.0));
}

#[test]
fn each_setting_changes_the_flights() {
    let flown = |settings: &str| {
        let trained = Trained::new(&format!("{PILOTS}[envs.Landing-v0]\n{settings}"));
        (trained.episodes(trained.plan.runs[0].source.unwrap()), trained.results.experts[0].clone())
    };
    let calm = flown("").0;
    for settings in ["wind = 3", "deck_heave = 0.3", "deck_roll = 5", "deck_drift = 1"] {
        let (episodes, row) = flown(settings);
        let [start, usual] = [&episodes, &calm].map(|episodes| episodes[0].observations.row(0).floats);
        assert!(start.iter().zip(usual).all(|(a, b)| (a - b).abs() < 1e-6), "{settings}");
        assert!(episodes[0].actions != calm[0].actions && row.metric("landed") > Some(0.9), "{settings}");
    }
    let (episodes, row) = flown("horizon = 50\nstart_x = [6, 6]\nstart_y = [1, 1.5]\nstart_z = [-4, -3]");
    for start in episodes.iter().map(|episode| episode.observations.row(0).floats) {
        assert!(
            start[0] == 6.0
                && (1.0..1.5).contains(&start[1])
                && (-4.0..-3.0).contains(&start[2])
                && start[3..] == [0.0; 3]
        );
    }
    assert_eq!((row.metric("timed_out"), row.metric("length_mean")), (Some(1.0), Some(50.0)));
}

#[test]
fn settings_that_make_no_task_are_refused_at_their_line() {
    let cases = [
        ("start_z = [1.5, 2.5]", "`start_z` must be within [-5, -0.3]"),
        ("start_x = [4, 0]", "expected [least, most]"),
        ("wind = -1", "a number from 0 to 30"),
        ("reward = 'smoth'", "the nearest is `smooth`"),
    ];
    for (setting, cause) in cases {
        let message =
            load(&format!("{PILOTS}[envs.Landing-v0]\n{setting}"), &Registry::builtin()).err().unwrap().to_string();
        assert!(message.contains(cause) && message.ends_with(setting), "{message}");
    }
}
