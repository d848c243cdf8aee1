//! `Landing-v0` against the flights that Kalkur released. These need the files, so they run only with `--ignored`.

use mynah::Registry;
use mynah::demos::{Address, Demonstrations, Reading, Replayer, Shelves};
use mynah::env::Episode;
use mynah::math::{mean, mean_and_deviation};
use mynah::stats::{quantile, sorted};
use mynah::suite::{Loaded, Origin};

use crate::landing::landing;

/// The file of an expert of the shipped suite, read as the suite reads it but for `change`.
fn read(expert: &str, env: &str, change: impl FnOnce(&mut Reading)) -> Demonstrations {
    let suite = Loaded::open("landing".as_ref(), &Registry::builtin()).unwrap().suite;
    let found = suite.cells.into_iter().filter_map(|cell| cell.expert).find(|found| found.label == expert).unwrap();
    let Origin::File { url, sha256, mut reading, .. } = found.origin else { panic!() };
    change(&mut reading);
    let bytes = Shelves::from_environment().fetch(Address { url: url.as_deref(), sha256: &sha256 }).unwrap();
    Demonstrations::parse(bytes, &*landing(env), &reading).unwrap()
}

/// The mean and the population standard deviation, which is what the thesis gives.
fn figures(file: &Demonstrations, measure: impl Fn(&Episode) -> f64) -> String {
    let (values, count) = (file.episodes.iter().map(measure).collect::<Vec<_>>(), file.episodes.len() as f64);
    let (mean, deviation) = mean_and_deviation(&values);
    format!("{mean:.2} ± {:.2}", deviation * ((count - 1.0) / count).sqrt())
}

#[test]
#[ignore = "needs the released flights"]
fn the_rules_give_every_logged_reward_up_to_touchdown() {
    for (expert, env) in [("human", ""), ("human-complex", "reward = 'complex'")] {
        // The logged test of pitch was on the stick's position.
        let rewards = |rescore| {
            let file = read(expert, env, |reading| (reading.rescore, reading.action_scale) = (rescore, Vec::new()));
            file.episodes.into_iter().flat_map(|episode| episode.rewards.unwrap()).collect::<Vec<f32>>()
        };
        let (logged, ours) = (rewards(false), rewards(true));
        assert_eq!([logged.len(), ours.len()], [46_282; 2]);
        assert!(logged.iter().zip(ours).all(|(logged, ours)| (logged - ours).abs() <= 1e-6 * logged.abs()));
    }
}

#[test]
#[ignore = "needs the released flights"]
fn the_files_give_their_known_figures() {
    let total = |episode: &Episode| episode.total_reward().unwrap();
    let length =
        |file: &Demonstrations| format!("{:.1}", mean(&Vec::from_iter(file.episodes.iter().map(|e| e.steps() as f64))));
    let cases = [
        ("human", "", 140, 140, "1103.97 ± 88.06", "330.6"),
        ("human-clean", "", 121, 121, "1128.87 ± 37.22", "332.0"),
        ("human-complex", "reward = 'complex'", 140, 140, "1416.47 ± 284.81", "330.6"),
        ("airsim-sac", "", 100, 99, "1106.45 ± 112.45", "98.8"),
        ("airsim-sac-complex", "reward = 'complex'", 100, 97, "1561.13 ± 276.51", "108.2"),
    ];
    for (expert, env, count, landed, score, steps) in cases {
        let file = read(expert, env, |_| {});
        let successes = file.episodes.iter().filter(|episode| episode.success == Some(true)).count();
        assert_eq!(
            (file.episodes.len(), successes, &*figures(&file, total), &*length(&file)),
            (count, landed, score, steps)
        );
        assert_eq!(file.misfit, None);
        // At our time step too, only a flight's last step is on the deck.
        let is_down = |flight: &Episode, step| {
            flight.observations.row(step).floats[2] >= -0.1 && flight.observations.row(step).floats[0] > 13.5
        };
        assert!(
            file.in_step()
                .iter()
                .filter(|_| expert.starts_with("airsim"))
                .all(|flight| !is_down(flight, flight.steps() - 2))
        );
    }
    let human = read("human", "", |_| {});
    let at_touchdown =
        |place: usize| figures(&human, |episode| episode.observations.row(episode.steps()).floats[place].into());
    assert_eq!([at_touchdown(3), at_touchdown(5)], ["1.30 ± 0.44", "1.60 ± 0.54"]);
    assert_eq!(format!("{:.1}%", 100.0 * human.clipped as f64 / 46_282.0), "3.1%");
    assert!(read("human-complex", "", |_| {}).misfit.unwrap().contains("its rewards differ"));
}

#[test]
#[ignore = "needs the released flights"]
fn twenty_step_replays_end_near_the_log() {
    let (file, blueprint, mut errors) = (read("human", "", |_| {}), landing(""), Vec::new());
    let mut replayer = Replayer::new(&*blueprint).unwrap();
    for episode in &file.episodes {
        let action = |step: usize| &episode.actions[3 * step..][..3];
        for start in (0..episode.steps() - 20).step_by(20) {
            // The attitude is not logged, so it is carried on from the steps before.
            for step in 0..start + 20 {
                if step <= start {
                    replayer.follow(episode.observations.row(step), step, 0).unwrap();
                }
                replayer.step(action(step)).unwrap();
            }
            let (ours, logged) = (replayer.observation().floats, episode.observations.row(start + 20).floats);
            errors
                .push((0..3).map(|axis| f64::from(ours[axis] - logged[axis])).map(|gap| gap * gap).sum::<f64>().sqrt());
        }
    }
    let errors = sorted(errors);
    let [median, ninetieth] = [0.5, 0.9].map(|share| quantile(&errors, share));
    println!("{} replays: median {median:.4} m, 90th percentile {ninetieth:.4} m", errors.len());
    assert!(median < 0.03);
}
