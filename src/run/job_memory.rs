//! The memory that one job needs, and the limits under which it runs.

use std::fs;

use super::Runner;
use super::job::{EPISODES, Job, Player};
use super::rollout_limit::RolloutLimit;
use crate::bridge::GYM;
use crate::env::Failure;
use crate::registry::COMMAND;
use crate::suite::memory::{
    ROLLOUT_OVERHEAD, count_held_episodes, estimate_rollout_bytes, estimate_training_bytes, format_bytes,
    get_step_bytes,
};

/// An allowance for the Python process of a job, whose real size is unknown.
const CHILD_PROCESS_BYTES: f64 = (256 << 20) as f64;
/// The extra memory of writing a checkpoint per byte of the learner's state, which is encoded twice.
const CHECKPOINT_OVERHEAD: f64 = 2.5;

/// The resident memory of a job, in bytes.
#[derive(Default)]
pub(super) struct JobMemory {
    /// What it is known to need.
    required_bytes: f64,
    /// What its rollouts need if every episode lasts its horizon.
    rollout_bytes: f64,
    checkpoint_bytes: f64,
    child_process_bytes: f64,
    /// The settings that decide `required_bytes`.
    required_settings: &'static str,
    /// The settings that decide `rollout_bytes`, besides `horizon`.
    rollout_settings: &'static str,
}

impl JobMemory {
    /// Returns a failure if the job cannot fit in `capacity`. It is retried, since another machine may have more.
    pub fn check_fits(&self, capacity: f64) -> Result<(), Failure> {
        if self.required_bytes <= capacity {
            return Ok(());
        }
        Err(Failure::Outside(format!(
            "not enough memory: it would take {}, and {} is available; lower {}",
            format_bytes(self.required_bytes),
            format_bytes(capacity),
            self.required_settings
        )))
    }

    /// Returns true if `capacity` leaves room to write checkpoints.
    pub fn can_checkpoint(&self, capacity: f64) -> bool {
        self.required_bytes + self.checkpoint_bytes <= capacity
    }

    /// Returns the bytes to reserve: the worst case, or nothing for a job that will not start.
    pub fn get_reservation(&self, capacity: f64) -> f64 {
        if self.required_bytes > capacity {
            return 0.0;
        }
        self.required_bytes + self.rollout_bytes.max(self.checkpoint_bytes) + self.child_process_bytes
    }

    /// Returns the limit that stops a rollout before the job outgrows `capacity`.
    pub fn get_rollout_limit(&self, capacity: f64) -> RolloutLimit {
        RolloutLimit { max_bytes: (capacity - self.required_bytes) / ROLLOUT_OVERHEAD, settings: self.rollout_settings }
    }
}

impl Runner<'_> {
    /// Estimates the memory of a job whose inputs are stored. Returns `None` if its environment or settings are invalid,
    /// which the job itself then reports.
    pub(super) fn estimate_memory(&self, job: &Job) -> Option<JobMemory> {
        let (Job::Train { env, .. } | Job::Demonstrate { env, .. } | Job::Evaluate { env, .. }) = job;
        let blueprint = self.registry.open(env).ok()?.1;
        let spec = blueprint.spec();
        let estimate_worst_case = |episode_count| estimate_rollout_bytes(&spec, episode_count, spec.horizon as f64);
        let mut has_child_process = env.name.starts_with(GYM);
        let memory = match job {
            Job::Train { algorithm, demos, curves, .. } => {
                has_child_process |= algorithm.name == COMMAND;
                let needs = self.registry.algorithms().get(&algorithm.name)?.needs(&algorithm.settings, &spec).ok()?;
                let stored = demos.as_ref().and_then(|key| fs::metadata(self.store.folder(key).join(EPISODES)).ok());
                let demonstration_bytes = stored.map_or(0.0, |metadata| metadata.len() as f64);
                let required_bytes =
                    estimate_training_bytes(&needs, &spec, demonstration_bytes / get_step_bytes(&spec));
                // The encoded and the decoded episodes are not part of the learner's state.
                let state_bytes = required_bytes - 2.0 * demonstration_bytes;
                let held_count = count_held_episodes(&*blueprint, curves.episodes, 0, false);
                JobMemory {
                    required_bytes,
                    rollout_bytes: if curves.points > 0 { estimate_worst_case(held_count) } else { 0.0 },
                    checkpoint_bytes: if has_child_process { 0.0 } else { CHECKPOINT_OVERHEAD * state_bytes },
                    required_settings: if required_bytes > 8.0 * needs.floats {
                        "`demos` or the environment's `horizon`"
                    } else {
                        "`hidden`, `batch_size`, `buffer_size`, `slots` or `rollout_steps`"
                    },
                    rollout_settings: "`curves.episodes`",
                    ..JobMemory::default()
                }
            }
            &Job::Demonstrate { player: Player::File(ref hash, ref reading), episodes: count, .. }
            | &Job::Evaluate { player: Player::File(ref hash, ref reading), keep: count, .. } => {
                let episodes = self.files.get(hash, reading, env)?.in_step();
                let mean_length =
                    episodes.iter().map(|episode| episode.steps() as f64).sum::<f64>() / episodes.len() as f64;
                JobMemory {
                    required_bytes: estimate_rollout_bytes(&spec, count.min(episodes.len()), mean_length),
                    required_settings: if matches!(job, Job::Demonstrate { .. }) { "`demos`" } else { "`eval.keep`" },
                    ..JobMemory::default()
                }
            }
            Job::Demonstrate { episodes, .. } => JobMemory {
                rollout_bytes: estimate_worst_case(*episodes),
                rollout_settings: "`demos`",
                ..JobMemory::default()
            },
            Job::Evaluate { episodes, keep, demonstrator, .. } => JobMemory {
                rollout_bytes: estimate_worst_case(count_held_episodes(
                    &*blueprint,
                    *episodes,
                    *keep,
                    demonstrator.is_some(),
                )),
                rollout_settings: "`eval.episodes`, `eval.keep`",
                ..JobMemory::default()
            },
        };
        Some(JobMemory { child_process_bytes: if has_child_process { CHILD_PROCESS_BYTES } else { 0.0 }, ..memory })
    }
}
