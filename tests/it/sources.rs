//! The settings of a file of demonstrations, on flights of the scripted pilot that are logged with a real log's faults.

use std::fmt::Write;

use mynah::demos::{Demonstrations, Reading};
use mynah::env::Episode;

use crate::landing::landing;
use crate::support::{Sandbox, Trained};

const GRID: &str =
    "seeds = 1\ncurves.points = 0\n[algorithms.bc]\nupdates = 100\n[[grid]]\nenvs = 'Landing-v0'\nalgorithms = 'bc'\n";

fn flights() -> Vec<Episode> {
    let trained = Trained::new(&format!("{GRID}experts = 'sloppy'\ndemos = 12"));
    trained.episodes(trained.plan.jobs[trained.plan.runs[0].train].inputs[0])
}

/// A log of every `every`th step back from the last, with pitch in units of `unit`, and then `padding` rows at rest.
fn log(flights: &[Episode], every: usize, unit: f32, padding: usize) -> String {
    let mut text = String::from("episode,obs_0,obs_1,obs_2,obs_3,obs_4,obs_5,action_0,action_1,action_2,reward\n");
    for (name, flight) in flights.iter().enumerate() {
        for step in ((flight.steps() - 1) % every..flight.steps()).step_by(every) {
            let action = &flight.actions[3 * step..];
            let rest = [action[0] / unit, action[1], action[2], flight.rewards.as_ref().unwrap()[step]];
            let cells: Vec<String> =
                flight.observations.row(step).floats.iter().chain(&rest).map(f32::to_string).collect();
            writeln!(text, "{name},{}", cells.join(",")).unwrap();
        }
        text += &format!("{name},15,0,-0.05,0,0,0,0,9,0.5,0\n").repeat(padding);
    }
    text
}

fn read(text: &str, settings: &str) -> Result<Demonstrations, String> {
    Demonstrations::parse(text.as_bytes().to_vec(), &*landing(""), &toml::from_str::<Reading>(settings).unwrap())
}

#[test]
fn scaling_and_cutting_give_back_the_flights_and_count_what_they_changed() {
    let flights = flights();
    let text = log(&flights, 1, 0.5, 500);
    let file = read(&text, "action_scale = [0.5, 1, 1]").unwrap();
    assert_eq!((&file.episodes, file.cut, file.clipped, file.misfit), (&flights, 6000, 0, None));
    assert!(read(&text, "cut_at_success = false").err().unwrap().contains("past the environment's horizon"));

    let over = flights
        .iter()
        .flat_map(|flight| flight.actions.iter().skip(1).step_by(3))
        .filter(|roll| roll.abs() * 4.0 > 0.05);
    assert_eq!(read(&text, "action_scale = [0.5, 4, 1]").unwrap().clipped, over.count());
    assert!(read(&text, "action_scale = [0.5]").err().unwrap().contains("each of its 3 action columns"));
}

#[test]
fn a_filter_keeps_the_episodes_within_its_bounds() {
    let flights = flights();
    let text = log(&flights, 1, 1.0, 0);
    let descent = |flight: &Episode| flight.observations.row(flight.steps()).floats[5];
    let wanted: Vec<_> =
        flights.iter().filter(|flight| flight.steps() <= 260 && descent(flight) >= 1.1).cloned().collect();
    assert!((1..12).contains(&wanted.len()));
    assert_eq!(read(&text, "filter = { length.max = 260, touchdown_descent.min = 1.1 }").unwrap().episodes, wanted);
    for (filter, cause) in [
        ("length.max = 1", "keeps none of its 12"),
        ("lenght.max = 1", "the nearest is `length`"),
        ("length = {}", "needs a `min`"),
    ] {
        assert!(read(&text, &format!("filter.{filter}")).err().unwrap().contains(cause), "{filter}");
    }
}

#[test]
fn a_log_that_stops_just_short_of_touchdown_has_landed_and_one_that_stops_early_is_refused() {
    let text = log(&flights()[..1], 1, 1.0, 0);
    let without = |rows| text.lines().take(text.lines().count() - rows).collect::<Vec<_>>().join("\n");
    assert_eq!(read(&without(2), "").unwrap().episodes[0].success, Some(true));
    assert!(read(&without(10), "").err().unwrap().contains("does not say how it ended"));
}

#[test]
fn a_file_scored_under_another_reward_is_refused_or_scored_again() {
    let text = log(&flights(), 1, 1.0, 0);
    let under = |rescore| {
        Demonstrations::parse(
            text.clone().into_bytes(),
            &*landing("reward = 'complex'"),
            &Reading { rescore, ..Reading::default() },
        )
        .unwrap()
    };
    assert!(under(false).misfit.unwrap().contains("`rescore = true`"));
    assert!(
        under(true).misfit.is_none() && under(true).episodes.iter().any(|flight| flight.total_reward() > Some(1500.0))
    );
}

#[test]
fn a_slower_log_and_a_replay_measure_as_the_flights_themselves() {
    let (flights, sandbox) = (flights(), Sandbox::new());
    sandbox.write("all.csv", log(&flights, 1, 1.0, 0));
    sandbox.write("half.csv", log(&flights, 2, 1.0, 0));
    let experts = "experts = ['all', 'half', 'again']\ndemos = 2\n[experts]\nall = { file = 'all.csv', kind = 'scripted', filter.return.min = 0 }\n\
                   half = { file = 'half.csv', time_step = 0.0948 }\nagain = { base = 'all', replay = true }";
    sandbox.write("suite.toml", format!("{GRID}{experts}"));
    sandbox.run().exits(0);
    let results = sandbox.results("out");
    let [all, _, half, again] = &results.experts[..] else { panic!() };
    let ratio = |row: &mynah::run::Row, metric| row.metric(metric).unwrap() / all.metric(metric).unwrap();
    assert!((ratio(half, "length_mean") - 0.5).abs() < 0.01 && (ratio(half, "duration") - 1.0).abs() < 0.01);
    assert!((ratio(half, "jerk_rms") - 1.0).abs() < 0.1 && (ratio(again, "jerk_rms") - 1.0).abs() < 1e-3);
    assert_eq!((again.text("kind"), again.metric("landed")), ("replayed", Some(1.0)));
    assert!(
        results.runs.iter().all(|run| run.metric("js_joint") > Some(0.0) && run.metric("js_joint_floor") > Some(0.0))
    );
    assert!(sandbox.read("out/report.md").contains("filters them on the true reward"));
    sandbox.mynah("verify out").exits(0);

    sandbox.edit("suite.toml", "time_step", "timestep");
    sandbox.run().exits(2).says("the nearest is `time_step`");
    sandbox.edit("suite.toml", "base = 'all'", "base = 'again'");
    sandbox.run().exits(2).says("go round in a circle");
}
