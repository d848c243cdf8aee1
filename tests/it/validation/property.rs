//! Seeded recordings of many environments, clean and corrupted.

use std::collections::BTreeMap;

use mynah::Registry;
use mynah::env::{Blueprint, Env, Episode, Failure, ObservationMut, Observations, Outcome, Spec};
use mynah::seed::{Rng, Seed};
use mynah::settings::Choice;

use super::corruptions::CORRUPTIONS;
use super::log::{Log, is_read_correctly, load_file, record_episodes};
use crate::support::{blueprint, project};

const NATIVE_SEED_COUNT: u64 = 5;

/// Hides that an environment can be set to a state, as most of Gymnasium's and most users' cannot.
pub struct Opaque(pub Box<dyn Blueprint>);

impl Blueprint for Opaque {
    fn spec(&self) -> Spec {
        Spec { settable: false, ..self.0.spec() }
    }

    fn open(&self, slots: usize) -> Result<Box<dyn Env>, Failure> {
        Ok(Box::new(OpaqueEnv(self.0.open(slots)?)))
    }
}

struct OpaqueEnv(Box<dyn Env>);

impl Env for OpaqueEnv {
    fn reset(&mut self, slot: usize, seed: u64, observation: ObservationMut) -> Result<(), Failure> {
        self.0.reset(slot, seed, observation)
    }

    fn step(
        &mut self,
        actions: &[f32],
        observations: &mut Observations,
        outcomes: &mut [Outcome],
    ) -> Result<(), Failure> {
        self.0.step(actions, observations, outcomes)
    }
}

/// An environment with clean episodes of it.
struct Subject {
    name: String,
    env: Box<dyn Blueprint>,
    episodes: Vec<Episode>,
}

impl Subject {
    /// Records the first script of the native environment `script_env`, or without one random actions.
    fn record(name: &str, env: Box<dyn Blueprint>, script_env: Option<&str>) -> Self {
        let script = script_env.and_then(|id| blueprint(id).scripts().into_iter().next()).map(|(_, script)| script);
        Self { name: name.into(), episodes: record_episodes(&*env, script, 24), env }
    }

    /// Returns two to five episodes, and their log in a random layout.
    fn sample_log(&self, rng: &mut Rng) -> (Vec<Episode>, Log) {
        let count = 2 + rng.below(4);
        let indices = rng.permutation(self.episodes.len());
        let episodes: Vec<Episode> =
            indices.into_iter().take(count).map(|index| self.episodes[index].clone()).collect();
        let log = Log {
            has_episode_numbers: rng.unit() < 0.5,
            has_next_observations: rng.unit() < 0.3,
            is_csv: rng.unit() < 0.3,
            ..Log::from_episodes(&episodes)
        };
        (episodes, log)
    }
}

/// Asserts that each of `clean_count` recordings of each subject is read exactly.
fn assert_clean_recordings_are_accepted(subjects: &[Subject], clean_count: u64) {
    let mut failures = Vec::new();
    for subject in subjects {
        for seed in 0..clean_count {
            let (episodes, mut log) = subject.sample_log(&mut Seed::new(seed).stream(&subject.name));
            log.has_actions = seed % 5 != 4;
            match load_file(log.encode(), &*subject.env, "") {
                Ok(actual) if is_read_correctly(&actual, &episodes) => {}
                Ok(actual) => {
                    let summarize = |episode: &Episode| (episode.steps(), episode.end, episode.total_reward());
                    let [actual, expected] = [actual, episodes].map(|all| Vec::from_iter(all.iter().map(summarize)));
                    failures.push(format!("{}, seed {seed}: read as {actual:?}, not {expected:?}", subject.name));
                }
                Err(cause) => failures.push(format!("{}, seed {seed}: {cause}", subject.name)),
            }
        }
    }
    println!("{} of {} clean recordings were refused or misread", failures.len(), subjects.len() as u64 * clean_count);
    assert!(failures.is_empty(), "{}", failures.join("\n"));
}

/// How the corrupted recordings of a group of subjects were read.
#[derive(Debug, Default)]
struct OutcomeCounts {
    corrected: usize,
    refused: usize,
    /// By subject and corruption.
    misread: BTreeMap<String, usize>,
}

/// Loads `seed_count` recordings for each subject and corruption. One that its corruption leaves unchanged is skipped.
fn load_corrupted_recordings(subjects: &[Subject], seed_count: u64) -> OutcomeCounts {
    let mut counts = OutcomeCounts::default();
    for subject in subjects {
        for (name, corrupt) in CORRUPTIONS {
            for seed in 0..seed_count {
                let mut rng = Seed::new(seed).child(&subject.name).stream(name);
                let (episodes, clean_log) = subject.sample_log(&mut rng);
                let mut log = clean_log.clone();
                corrupt(&mut log, &subject.env.spec().actions, &mut rng);
                match load_file(log.encode(), &*subject.env, "") {
                    _ if log == clean_log => {}
                    Ok(actual) if is_read_correctly(&actual, &episodes) => counts.corrected += 1,
                    Ok(_) => *counts.misread.entry(format!("{}: {name}", subject.name)).or_default() += 1,
                    Err(_) => counts.refused += 1,
                }
            }
        }
    }
    counts
}

/// Asserts that at least 98% of the corrupted recordings were read correctly or refused.
fn assert_corruptions_are_caught(groups: &[OutcomeCounts]) {
    let caught_count: usize = groups.iter().map(|counts| counts.corrected + counts.refused).sum();
    let misread_count: usize = groups.iter().flat_map(|counts| counts.misread.values()).sum();
    let percent = 100.0 * caught_count as f64 / (caught_count + misread_count) as f64;
    println!("{percent:.1}% of {} corrupted recordings were caught: {groups:#?}", caught_count + misread_count);
    assert!(percent >= 98.0);
}

fn record_native_subjects() -> Vec<Subject> {
    let classic_ids = ["CartPole-v0", "Pendulum-v1", "MountainCar-v0", "MountainCarContinuous-v0", "Acrobot-v1"];
    let mut subjects = Vec::new();
    for id in classic_ids.into_iter().chain(["Landing-v0"]) {
        subjects.push(Subject::record(id, blueprint(id), Some(id)));
    }
    for id in ["CartPole-v0", "Pendulum-v1", "MountainCar-v0"] {
        subjects.push(Subject::record(&format!("opaque {id}"), Box::new(Opaque(blueprint(id))), Some(id)));
    }
    subjects
}

fn record_bridged_subjects() -> Vec<Subject> {
    let ids = [
        ("gym:CartPole-v1", Some("CartPole-v1")),
        ("gym:MountainCarContinuous-v0", Some("MountainCarContinuous-v0")),
        ("gym:Pendulum-v1", None),
        ("gym:InvertedPendulum-v5", None),
        ("gym:Hopper-v5", None),
        ("gym:reach:Reach-v0", None),
    ];
    let record = |(id, script_env): (&str, Option<&str>)| {
        let choice = Choice { name: id.into(), settings: Default::default(), folder: project("examples/gym") };
        Subject::record(id, Registry::builtin().open(&choice).unwrap().1, script_env)
    };
    ids.into_iter().map(record).collect()
}

#[test]
fn accepts_clean_native_recordings() {
    let mut subjects = record_native_subjects();
    for id in ["Doors-v0", "Helicopter-v0"] {
        subjects.push(Subject::record(id, blueprint(id), Some(id)));
    }
    assert_clean_recordings_are_accepted(&subjects, 50);
}

#[test]
fn catches_corrupted_native_recordings() {
    assert_corruptions_are_caught(&[load_corrupted_recordings(&record_native_subjects(), NATIVE_SEED_COUNT)]);
}

#[test]
#[ignore = "needs Python with Gymnasium and MuJoCo"]
fn accepts_clean_bridged_recordings() {
    assert_clean_recordings_are_accepted(&record_bridged_subjects(), 15);
}

#[test]
#[ignore = "needs Python with Gymnasium and MuJoCo"]
fn catches_corrupted_native_and_bridged_recordings() {
    let native = load_corrupted_recordings(&record_native_subjects(), NATIVE_SEED_COUNT);
    let bridged = load_corrupted_recordings(&record_bridged_subjects(), 2);
    assert_corruptions_are_caught(&[native, bridged]);
}
