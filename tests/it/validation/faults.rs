//! Each kind of fault, with its right reading or its message.

use mynah::env::{End, Episode};
use mynah::seed::Seed;

use super::corruptions::{insert_autoreset_rows, pad_with_zeros};
use super::log::{Array, Log, encode_npz, is_read_correctly, load_file, record_episodes};
use super::property::Opaque;
use crate::support::{Sandbox, blueprint};

/// Records the first script of the environment `id`, or random actions if it has none.
fn record(id: &str, count: usize) -> Vec<Episode> {
    let env = blueprint(id);
    record_episodes(&*env, env.scripts().into_iter().next().map(|(_, script)| script), count)
}

#[track_caller]
fn assert_reads_as(bytes: Vec<u8>, id: &str, expected: &[Episode]) -> Vec<Episode> {
    let actual = load_file(bytes, &*blueprint(id), "").unwrap();
    let list_lengths = |episodes: &[Episode]| episodes.iter().map(Episode::steps).collect::<Vec<_>>();
    assert!(is_read_correctly(&actual, expected), "{:?} != {:?}", list_lengths(&actual), list_lengths(expected));
    actual
}

#[track_caller]
fn assert_refused(log: &Log, id: &str, expected_parts: &[&str]) -> String {
    let Err(message) = load_file(log.encode(), &*blueprint(id), "") else { panic!("the file was accepted") };
    assert!(expected_parts.iter().all(|part| message.contains(part)), "{message}");
    message
}

fn create_sandbox(id: &str, file_name: &str, bytes: Vec<u8>) -> Sandbox {
    let grid = format!("[[grid]]\nenvs = '{id}'\nalgorithms = 'bc'\nexperts = 'mine'");
    let sandbox = Sandbox::with(&format!("seeds = 1\n{grid}\n[experts.mine]\nfile = '{file_name}'\n"));
    sandbox.write(file_name, bytes);
    sandbox
}

#[test]
fn run_and_info_reject_reordered_columns_with_advice_that_works() {
    let episodes = record("CartPole-v1", 3);
    for (order, advice) in [
        ([0, 2, 1, 3], r#"["obs_0", "obs_2", "obs_1", "obs_3"]"#),
        ([2, 3, 0, 1], r#"["obs_2", "obs_3", "obs_0", "obs_1"]"#),
    ] {
        let mut log = Log { is_csv: true, ..Log::from_episodes(&episodes) };
        log.transform_observations(|observation| observation.copy_from_slice(&order.map(|column| observation[column])));
        let sandbox = create_sandbox("CartPole-v1", "log.csv", log.encode());
        let setting = format!("columns.observations = {advice}");
        sandbox.mynah("demos info log.csv --env CartPole-v1").exits(1).says(&setting);
        let outcome = sandbox.mynah("run suite.toml --dry-run").exits(2).says(&setting);
        assert!(!outcome.err.contains("action_offset"), "{}", outcome.err);
        let env = blueprint("CartPole-v1");
        assert!(load_file(log.encode(), &*env, "action_offset = 1").is_err());
        assert!(is_read_correctly(&load_file(log.encode(), &*env, &setting).unwrap(), &episodes));
    }
}

#[test]
fn checks_a_file_without_actions() {
    let mut log = Log { has_actions: false, ..Log::from_episodes(&record("Pendulum-v1", 2)) };
    assert_eq!(load_file(log.encode(), &*blueprint("Pendulum-v1"), "").unwrap().len(), 2);
    log.transform_observations(|observation| observation[2] = observation[2].to_degrees());
    assert_refused(&log, "Pendulum-v1", &["episode 0, step ", "another next `obs_"]);
}

#[test]
fn rejects_noise_although_every_replayed_step_terminates() {
    let mut log = Log::from_episodes(&record("CartPole-v0", 1));
    let mut rng = Seed::new(0).stream("noise");
    log.transform_observations(|observation| observation.fill_with(|| 5.0 + rng.normal()));
    log.rows.truncate(12);
    log.rows[11].terminated = true;
    assert_refused(&log, "CartPole-v0", &["episode 0, step "]);
}

#[test]
fn rejects_frozen_observations_with_and_without_an_environment() {
    let mut log = Log::from_episodes(&record("Pendulum-v1", 2));
    log.transform_observations(|observation| observation.copy_from_slice(&[0.6, 0.8, 0.5]));
    let message = load_file(log.encode(), &Opaque(blueprint("Pendulum-v1")), "").unwrap_err();
    assert!(message.contains("the observation never changes"), "{message}");
    create_sandbox("Pendulum-v1", "log.npz", log.encode()).mynah("demos info log.npz").exits(1).says("never changes");
}

#[test]
fn moves_vector_autoreset_rows_to_the_ended_episode() {
    for id in ["MountainCar-v0", "CartPole-v0", "Pendulum-v1"] {
        let episodes = record(id, 4);
        for (has_next_observations, is_csv) in [(false, false), (true, false), (false, true)] {
            let mut log = Log { has_next_observations, is_csv, ..Log::from_episodes(&episodes) };
            insert_autoreset_rows(&mut log, &blueprint(id).spec().actions, &mut Seed::new(0).stream("actions"));
            assert_reads_as(log.encode(), id, &episodes);
        }
    }
}

#[test]
fn replaces_a_last_observation_that_is_the_next_start() {
    let episodes = record("Pendulum-v1", 3);
    let mut log = Log { has_next_observations: true, ..Log::from_episodes(&episodes) };
    for index in [199, 399, 599] {
        log.rows[index].next_observation = log.rows[(index + 1) % 600].observation.clone();
    }
    for (actual, expected) in assert_reads_as(log.encode(), "Pendulum-v1", &episodes).iter().zip(&episodes) {
        let values = actual.observations.row(200).floats.iter().zip(expected.observations.row(200).floats);
        assert!(values.into_iter().all(|(actual, expected)| (actual - expected).abs() < 1e-4));
    }
}

#[test]
fn splits_unflagged_time_limits_and_terminations() {
    for id in ["Pendulum-v1", "MountainCar-v0"] {
        let episodes = record(id, 3);
        for has_next_observations in [false, true] {
            let log = Log { has_flags: false, has_next_observations, ..Log::from_episodes(&episodes) };
            assert_reads_as(log.encode(), id, &episodes);
        }
    }
}

#[test]
fn advises_a_longer_horizon_only_for_an_episode_without_a_reset() {
    let mut merged = Log { has_flags: false, ..Log::from_episodes(&record("Pendulum-v1", 2)) };
    let sandbox = create_sandbox("Pendulum-v1", "merged.npz", merged.encode());
    let info = "demos info merged.npz --env Pendulum-v1 --env-set";
    sandbox.mynah(&format!("{info} horizon=400")).exits(1).says("episode 0, step 199").says("episode boundary");
    let outcome = sandbox.mynah(&format!("{info} horizon=150")).exits(2).says("episode 0, step 199");
    assert!(!outcome.err.contains("raise"), "{}", outcome.err);

    merged.rows.truncate(200);
    sandbox.write("merged.npz", merged.encode());
    sandbox.mynah(&format!("{info} horizon=150")).exits(2).says("raise `horizon` in [envs] to 200");
    sandbox.mynah(&format!("{info} horizon=200")).exits(0);
}

#[test]
fn reads_arrays_of_episode_ends_and_lengths() {
    let episodes = record("MountainCar-v0", 3);
    let log = Log { has_flags: false, ..Log::from_episodes(&episodes) };
    let lengths: Vec<usize> = episodes.iter().map(Episode::steps).collect();
    let ends: Vec<usize> = (1..=3).map(|count| lengths[..count].iter().sum()).collect();
    for (name, values) in [
        ("episode_ends", ends.clone()),
        ("episode_ends", ends.iter().map(|end| end - 1).collect()),
        ("episode_ends", log.rows.iter().map(|row| row.is_end().into()).collect()),
        ("episode_lengths", lengths.clone()),
    ] {
        let mut arrays = log.list_arrays();
        arrays.push(Array { name, rows: values.iter().map(|&value| vec![value as f32]).collect() });
        // Without an environment, nothing but the array shows the boundaries.
        let sandbox = create_sandbox("MountainCar-v0", "log.npz", encode_npz(&arrays));
        sandbox.mynah("demos info log.npz").exits(0).says("Episodes      3\n");
        assert_reads_as(encode_npz(&arrays), "MountainCar-v0", &episodes);
        arrays.last_mut().unwrap().rows.pop();
        assert!(load_file(encode_npz(&arrays), &*blueprint("MountainCar-v0"), "").unwrap_err().contains(name));
    }
}

#[test]
fn drops_padding_after_an_end_flag() {
    let episodes = record("Acrobot-v1", 2);
    let mut log = Log::from_episodes(&episodes);
    pad_with_zeros(&mut log, &blueprint("Acrobot-v1").spec().actions, &mut Seed::new(0).stream("unused"));
    assert_reads_as(log.encode(), "Acrobot-v1", &episodes);
}

#[test]
fn names_the_step_of_a_misplaced_flag_a_false_end_and_a_gap() {
    let clean = Log::from_episodes(&record("Pendulum-v1", 2));
    let mut misplaced = Log { has_episode_numbers: true, ..clean.clone() };
    misplaced.rows.swap(398, 399);
    (misplaced.rows[398].observation, misplaced.rows[399].observation) =
        (clean.rows[398].observation.clone(), clean.rows[399].observation.clone());
    assert_refused(&misplaced, "Pendulum-v1", &["episode 1, step 198", "flagged as an end"]);

    let mut false_end = clean.clone();
    false_end.rows[50].terminated = true;
    assert_refused(&false_end, "Pendulum-v1", &["episode 0, step 50", "the next one continues from it"]);

    let mut gap = clean.clone();
    gap.rows.drain(230..233);
    assert_refused(&gap, "Pendulum-v1", &["episode 1, step 29", "no action leads to the next observation"]);
    gap.has_next_observations = true;
    assert_refused(&gap, "Pendulum-v1", &["episode 1, step 29", "`next_observations` differs from the following row"]);
}

#[test]
fn accepts_rounding_mislogged_keys_and_unclipped_actions() {
    let mut log = Log::from_episodes(&record("CartPole-v0", 3));
    log.transform_observations(|observation| {
        observation.iter_mut().for_each(|value| *value = (*value * 1e3).round() / 1e3)
    });
    for row in log.rows.iter_mut().step_by(40) {
        row.action[0] = 1.0 - row.action[0];
    }
    assert_eq!(load_file(log.encode(), &*blueprint("CartPole-v0"), "").unwrap().len(), 3);

    let episodes = record("MountainCarContinuous-v0", 3);
    let mut log = Log::from_episodes(&episodes);
    log.rows.iter_mut().filter(|row| row.action[0].abs() == 1.0).for_each(|row| row.action[0] *= 5.0);
    assert_reads_as(log.encode(), "MountainCarContinuous-v0", &episodes);
    let actual = load_file(log.encode(), &Opaque(blueprint("MountainCarContinuous-v0")), "").unwrap();
    assert!(is_read_correctly(&actual, &episodes) && actual[0].end == End::Terminated);
}

#[test]
fn rejects_rewards_that_are_one_step_late() {
    let mut log = Log::from_episodes(&record("CartPole-v0", 3));
    log.split_episodes().for_each(|episode| episode[0].reward = 0.0);
    assert_refused(&log, "CartPole-v0", &["episode 0, step 0", "`rescore = true`"]);
}

#[test]
fn orders_tuple_elements_by_index() {
    let names = ["0", "1", "2", "3", "4", "5", "6", "7", "8", "9", "10", "11"];
    for prefix in ["observations/_index_", "observations/"] {
        let create_array = |(index, name): (usize, &&str)| Array {
            name: format!("{prefix}{name}").leak(),
            rows: vec![vec![index as f32], vec![index as f32 + 0.5]],
        };
        let arrays: Vec<Array> = names.iter().enumerate().map(create_array).collect();
        let sandbox = create_sandbox("Pendulum-v1", "log.npz", encode_npz(&arrays));
        sandbox.mynah("demos convert log.npz log.csv --set end=truncated").exits(0);
        assert!(sandbox.read("log.csv").contains("\n0,0,1,2,3,4,5,6,7,8,9,10,11,"), "{}", sandbox.read("log.csv"));
    }
}

#[test]
fn rejects_jpeg_files_stored_as_rows_of_bytes() {
    let create_row = |index: usize| [vec![255.0, 216.0, 255.0, 224.0], vec![index as f32; 600]].concat();
    let bytes = encode_npz(&[Array { name: "observations", rows: (0..3).map(create_row).collect() }]);
    create_sandbox("Pendulum-v1", "log.npz", bytes).mynah("demos info log.npz").exits(2).says("holds JPEG files");
}
