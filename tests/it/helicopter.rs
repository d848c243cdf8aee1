//! `Helicopter-v0`, `align-ddp` and `mynah demos align`.

use std::f64::consts::TAU;

use mynah::Registry;
use mynah::env::{Actions, Blueprint, Episode, Policy, Random, Script, Starts, roll_out};
use mynah::seed::Seed;
use mynah::trajectory::Course;

use crate::support::{Sandbox, Trained, load};

fn helicopter(settings: &str) -> Box<dyn Blueprint> {
    Registry::builtin().environments()["Helicopter-v0"].configure(&toml::from_str(settings).unwrap()).unwrap().1
}

fn flights(blueprint: &dyn Blueprint, policy: &mut dyn Policy, actions: Actions, count: usize) -> Vec<Episode> {
    let mut all = Vec::new();
    roll_out(blueprint, policy, actions, Seed::new(0), Starts::Drawn(count), |_, episode| all.push(episode)).unwrap();
    all
}

#[test]
fn without_its_errors_the_pilot_flies_each_figure_as_intended_and_hovering_is_no_success() {
    // The turns about the body's forward and right axes, and the metres that the path climbs.
    let figures =
        [("loops", [0.0, 2.0], 12.0..18.0), ("flips", [0.0, -3.0], 0.0..2.0), ("rolls", [3.0, 0.0], 0.0..2.0)];
    for (name, turns, climb) in figures {
        let blueprint = helicopter(&format!("manoeuvre = '{name}'\ngusts = 0"));
        let flight = &flights(&*blueprint, &mut *blueprint.scripts().remove(0).1, Actions::MostLikely, 1)[0];
        let values =
            |place: usize| (0..flight.steps()).map(move |step| f64::from(flight.observations.row(step).floats[place]));
        for (axis, expected) in turns.into_iter().enumerate() {
            assert!((values(10 + axis).sum::<f64>() * 0.05 / TAU - expected).abs() < 0.1, "{name}");
        }
        assert!(climb.contains(&(-values(2).fold(0.0, f64::min) - 30.0)), "{name}");
        assert!(flight.success == Some(true) && blueprint.measures()[0].1(flight).unwrap() < 0.15, "{name}");

        let hover = &mut *Script::boxed(|_, action| action.copy_from_slice(&[0.0, 0.0, 0.0, 0.21]));
        let idle = &flights(&*blueprint, hover, Actions::MostLikely, 1)[0];
        assert!(idle.success == Some(false) && idle.total_reward() < flight.total_reward().map(|total| 0.25 * total));
    }
}

#[test]
fn no_flight_of_the_pilot_is_lost_track_of() {
    let blueprint = helicopter("");
    let all = flights(&*blueprint, &mut *blueprint.scripts().remove(0).1, Actions::Sampled, 500);
    assert!(all.iter().all(|flight| flight.success == Some(true)));
}

#[test]
fn local_models_track_far_better_than_the_global_one_and_beat_the_pilot() {
    let trained = Trained::new(
        "seeds = 2\neval.episodes = 4\ncurves.points = 0\n[[grid]]\nenvs = 'Helicopter-v0'\nalgorithms = ['align-ddp', 'global']\n\
         demos = 5\n[envs.Helicopter-v0]\ngusts = 0\n[algorithms.global]\nbase = 'align-ddp'\nbandwidth = 0",
    );
    let ours = |metric| trained.mean("align-ddp", metric);
    let pilot =
        trained.results.experts.iter().find(|row| row.id.expert == "pilot").unwrap().metric("path_error").unwrap();
    assert!(ours("tracking_error") < 0.5 * trained.mean("global", "tracking_error"));
    assert!(ours("success_rate") == 1.0 && ours("path_error") < pilot && ours("steps") == 0.0);
    assert!(ours("estimate_error") < ours("best_demo_error").min(ours("plain_mean_error")));
    assert_eq!(trained.results.drawings.alignments.len(), 1);
}

#[test]
fn settings_that_cannot_work_are_refused_before_training() {
    let cases = [
        ("CartPole-v1", "values = [0]", "continuous actions"),
        ("Pendulum-v1", "", "needs `positions` or `values`"),
        ("Landing-v0", "values = [6]", "there is no value 6"),
        ("Landing-v0", "values = [2]", "value 2 is named twice"),
        ("Landing-v0", "velocities = [3]", "as many `positions`"),
        ("Helicopter-v0", "rotations = []", "need a rotation"),
        ("Landing-v0", "replan_steps = 50", "above `plan_steps`"),
        (
            "Landing-v0",
            "priors = [{ stay = 'in-plane', within = 1, normal = [0, 1] }]",
            "`normal` needs a number for each",
        ),
        ("Landing-v0", "priors = [{ stay = 'in-place', within = 1, during = [0, 30] }]", "two shares from 0 to 1"),
        ("Helicopter-v0", "priors = [{ stay = 'in-place', within = 1, values = [7] }]", "no plain value"),
        ("Landing-v0", "priors = [{ stay = 'put', within = 1 }]", "in-place"),
    ];
    for (env, settings, cause) in cases {
        let suite = format!("[[grid]]\nenvs = '{env}'\nalgorithms = 'align-ddp'\n[algorithms.align-ddp]\n{settings}");
        let error = load(&suite, &Registry::builtin()).err().unwrap_or_else(|| panic!("{settings}")).to_string();
        assert!(error.contains(cause), "{settings}: {error}");
    }
}

/// Half circles of radius 2, each with its own length and haste.
fn arcs() -> String {
    let rows = [(80, 0.6), (100, 1.0), (120, 1.7), (100, 0.8)].into_iter().enumerate().flat_map(
        |(episode, (steps, haste))| {
            (0..=steps).map(move |step| {
                let (sin, cos) =
                    mynah::math::sin_cos(0.5 * TAU * mynah::math::pow(f64::from(step) / f64::from(steps), haste));
                format!("{episode},{},{}\n", 2.0 * cos, 2.0 * sin)
            })
        },
    );
    ["episode,obs_0,obs_1\n".into()].into_iter().chain(rows).collect()
}

#[test]
fn a_file_is_aligned_with_no_environment_and_nothing_is_replaced_unasked() {
    let sandbox = Sandbox::new();
    sandbox.write("arcs.csv", arcs());
    sandbox.mynah("demos align arcs.csv --held-out").exits(0).says("4 of 4 are nearer");
    let numbers = |name: &str| {
        let row = |line: &str| line.split(',').map(|field| field.parse().unwrap()).collect();
        sandbox.read(&format!("arcs-aligned/{name}")).lines().skip(1).map(row).collect::<Vec<Vec<f64>>>()
    };
    let (path, times) = (numbers("trajectory.csv"), numbers("alignment.csv"));
    assert!(
        path.len() == 101 && path.iter().all(|row| ((row[1] * row[1] + row[2] * row[2]).sqrt() - 2.0).abs() < 0.03)
    );
    // Each passes the top at a step of its own, and all at one aligned step.
    let tops = [[0.0, 25.0], [1.0, 50.0], [2.0, 80.0]].map(|at| times.iter().find(|row| row[..2] == at).unwrap()[2]);
    assert!(tops.iter().all(|&top| path[top as usize][1].abs() < 0.2), "{tops:?}");
    assert!(sandbox.read("arcs-aligned/alignment.svg").contains("obs_1: aligned"));

    sandbox.mynah("demos align arcs.csv").exits(2).says("give --force");
    sandbox.mynah("demos align arcs.csv --force -w drift=3").exits(2).says("drift_steps");
    sandbox.mynah("demos align arcs.csv --force -w rotations=[[0,1,2,3]]").exits(2).says("there is no value 2");
    sandbox.write("long.csv", "episode,obs_0,obs_1,obs_2,obs_3\n0,1,0,0,0\n0,1,1,0,0\n");
    sandbox.mynah("demos align long.csv -w rotations=[[0,1,2,3]]").exits(2).says("length 1.414 at step 1 of episode 0");
    assert_eq!(numbers("trajectory.csv"), path);
}

#[test]
fn a_prior_too_tight_for_the_arithmetic_is_refused_and_no_clock_overflows() {
    let env = helicopter("horizon = 6");
    let mut policy = Random(env.spec().actions);
    let episodes = flights(&*env, &mut policy, Actions::Sampled, 3);
    let settings =
        "positions = [0, 1, 2]\npriors = [{ stay = 'in-plane', within = 1e-40, normal = [4294967296, 0, 1] }]";
    let course =
        Course::infer(&Vec::from_iter(episodes.iter().map(Episode::shown)), &toml::from_str(settings).unwrap());
    assert!(course.err().unwrap().contains("the alignment diverged"));

    let mut start = episodes[0].observations.select(&[0]);
    start.floats_mut()[13] = 3e38;
    let is_late = |_, own: Episode| assert!(own.observations.row(1).floats[13] > 1e17);
    roll_out(&*env, &mut policy, Actions::Sampled, Seed::new(0), Starts::Given(&start), is_late).unwrap();
}
