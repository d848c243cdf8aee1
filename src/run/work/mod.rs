//! Does one job.

mod evaluate;
mod inspect;
mod train;

use std::collections::BTreeMap;

pub use evaluate::Performer;
pub use inspect::Rewards;
use serde::{Deserialize, Serialize};
use train::timed;

use super::checkpoint::Checkpoint;
use super::job::{EPISODES, Job, Key, POLICY, Player, Record};
use crate::algo::{Given, Oracle};
use crate::codec;
use crate::demos::{Demonstrations, Reading};
use crate::env::{Actions, Blueprint, End, Episode, Failure, Starts, add_action_encoding};
use crate::metrics::{COURSE, estimate_errors};
use crate::registry::Registry;
use crate::seed::Seed;
use crate::suite::{Choice, Files};

/// Names the starts of evaluations, final or along a curve. Nothing that is picked or trained depends on them.
pub const EVALUATION: &str = "evaluation";

/// The stored form of whole episodes.
#[derive(Serialize, Deserialize)]
struct StoredEpisodes {
    format: u32,
    episodes: Vec<Episode>,
}

/// Reads the bytes of a stored `episodes.cbor`.
pub fn load_episodes(bytes: &[u8]) -> Result<Vec<Episode>, String> {
    match codec::decode(bytes)? {
        StoredEpisodes { format: 1, episodes } => Ok(episodes),
        _ => Err("these episodes were stored by a newer version of mynah".into()),
    }
}

/// What a job is done with.
pub struct Bench<'a> {
    pub registry: &'a Registry,
    pub files: &'a Files,
    /// The outputs of the jobs that it needs and that did not fail.
    pub inputs: &'a BTreeMap<Key, Vec<u8>>,
    /// Where its training is kept while it is under way.
    pub checkpoint: &'a Checkpoint,
    /// Is told the share that is done.
    pub progress: &'a dyn Fn(f64),
}

/// The name and the bytes of a job's output.
pub type Output<'a> = (&'a str, Vec<u8>);

impl Bench<'_> {
    /// Does the job, filling in its record as it goes so that a failure keeps what came before.
    pub fn work(&self, job: &Job, record: &mut Record) -> Result<Output<'static>, Failure> {
        let store = |episodes| (EPISODES, codec::encode(&StoredEpisodes { format: 1, episodes }));
        match job {
            Job::Train { env, algorithm, seed, demos, oracle, reward, stop_at_return, curves } => {
                let blueprint = self.blueprint(env)?;
                let shown = demos.as_ref().map(|key| load_episodes(&self.inputs[key])).transpose();
                let mut shown = shown.map_err(Failure::Machine)?.unwrap_or_default();
                if let Some(quantization) = blueprint.quantization() {
                    for episode in &mut shown {
                        quantization.apply(&mut episode.actions);
                    }
                }
                let expert = oracle.as_ref().map(|player| self.performer(env, &*blueprint, player)).transpose()?;
                let oracle = expert
                    .flatten()
                    .map(|Performer { policy, actions, .. }| Oracle { policy, sampled: actions == Actions::Sampled });
                let rewarder = reward.as_ref().map(|key| self.registry.load_policy(&self.inputs[key])).transpose();
                let given = Given { demonstrations: &shown, oracle, rewarder: rewarder.map_err(Failure::Machine)? };
                if given.rewarder.as_ref().is_some_and(|policy| policy.reward().is_none()) {
                    return Err(Failure::Run("the policy that it was to take its reward from has none".into()));
                }
                let registered = &self.registry.algorithms()[&algorithm.name];
                let mut training =
                    timed(record, || registered.start(&algorithm.settings, (env, &*blueprint), given, *seed))?;
                self.train(&mut *training, &*blueprint, Seed::new(*seed), *curves, *stop_at_return, record)?;
                let errors = training.policy().course().and_then(|course| estimate_errors(course, &shown, &*blueprint));
                record.details.extend(COURSE.into_iter().map(String::from).zip(errors.into_iter().flatten()));
                Ok((POLICY, add_action_encoding(&training.saved_policy(), &*blueprint).map_err(Failure::Run)?))
            }
            Job::Demonstrate { env, player: Player::File(hash, reading), seed, episodes, first_steps } => {
                // The environment completed the file, and opening it adds what it read to this job's dependencies.
                self.blueprint(env)?;
                Ok(store(cut(draw(self.file(hash, reading, env), *seed, *episodes), *first_steps)?))
            }
            Job::Evaluate { env, player: Player::File(hash, reading), keep, .. } => {
                let file = self.file(hash, reading, env);
                evaluate::score_file(file, &*self.blueprint(env)?, record);
                Ok(store(draw(file, 0, *keep)))
            }
            Job::Demonstrate { env, player, seed, episodes, first_steps } => {
                let blueprint = self.blueprint(env)?;
                let mut performer = self.performer(env, &*blueprint, player)?.expect("its first input did not fail");
                let shown = blueprint.crowd().map(|crowd| crowd.first(*episodes));
                let starts = shown.as_ref().map_or(Starts::Drawn(*episodes), Starts::Given);
                let whole = performer.episodes(Seed::new(*seed).child("demonstrations"), starts)?;
                Ok(store(cut(whole, *first_steps)?))
            }
            Job::Evaluate { env, player, seed, episodes, keep, demonstrator } => {
                let blueprint = self.blueprint(env)?;
                let mut performer = self.performer(env, &*blueprint, player)?.expect("its first input did not fail");
                Ok(store(self.score_policy(
                    (env, &mut performer),
                    (*seed, *episodes, *keep),
                    demonstrator.as_ref(),
                    record,
                )?))
            }
        }
    }

    fn blueprint(&self, env: &Choice) -> Result<Box<dyn Blueprint>, Failure> {
        Ok(self.registry.open(env).map_err(Failure::Outside)?.1)
    }

    fn file(&self, hash: &str, reading: &Reading, env: &Choice) -> &Demonstrations {
        self.files.get(hash, reading, env).expect("the suite loaded its files")
    }
}

/// The first episodes of a file in a seed's order. A file's own first may be unlike the rest, as when a person is learning.
fn draw(file: &Demonstrations, seed: u64, count: usize) -> Vec<Episode> {
    file_order(seed, file.episodes.len()).iter().take(count).map(|&index| file.in_step()[index].clone()).collect()
}

/// The first steps of a set of demonstrations. It fails if that would leave out a whole one, since they are counted.
fn cut(mut episodes: Vec<Episode>, steps: Option<usize>) -> Result<Vec<Episode>, Failure> {
    let (Some(steps), count) = (steps, episodes.len()) else { return Ok(episodes) };
    let mut left = steps;
    for (number, episode) in episodes.iter_mut().enumerate() {
        if left == 0 {
            return Err(Failure::Run(format!("`first_steps = {steps}` leaves {number} of the {count} demonstrations")));
        }
        if episode.steps() > left {
            episode.actions.truncate(left * episode.action_width());
            episode.observations.truncate(left + 1);
            episode.rewards.iter_mut().for_each(|rewards| rewards.truncate(left));
            (episode.end, episode.success) = (End::Truncated, None);
        }
        left -= episode.steps();
    }
    Ok(episodes)
}

/// The order in which a seed's learners are shown the episodes of a file.
fn file_order(seed: u64, episodes: usize) -> Vec<usize> {
    Seed::new(seed).stream("demonstrations").permutation(episodes)
}
