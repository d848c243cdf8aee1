//! Estimates the resident memory of training and evaluation, and rejects a cell that would exceed a limit.

use std::collections::BTreeMap;

use super::episode_length::sample_episode_length;
use super::{Cell, Curves, Eval, Files, Origin};
use crate::algo::Needs;
use crate::bridge::GYM;
use crate::env::{Blueprint, MAX_ROLLOUT_SLOTS, Spec};
use crate::metrics::compared_episodes;

/// Peak memory per byte of episodes that a rollout holds: the episodes, and their encoding or their metrics.
pub const ROLLOUT_OVERHEAD: f64 = 2.5;
/// Peak memory per byte of demonstrations in training: the encoded and decoded episodes, the transitions, and the
/// learner's copy of those.
const DEMONSTRATION_OVERHEAD: f64 = 6.5;

/// Formats a size such as `1.5 GiB`.
pub fn format_bytes(bytes: f64) -> String {
    let mebibytes = bytes / f64::from(1 << 20);
    if mebibytes < 1024.0 { format!("{mebibytes:.0} MiB") } else { format!("{:.1} GiB", mebibytes / 1024.0) }
}

/// Returns the size of one step of an episode: its observation, action and reward.
pub fn get_step_bytes(spec: &Spec) -> f64 {
    4.0 * (spec.observations.layout().size() + spec.actions.width() as f64 + 1.0)
}

/// Returns the peak memory of training with `demonstration_steps` steps of demonstrations.
pub fn estimate_training_bytes(needs: &Needs, spec: &Spec, demonstration_steps: f64) -> f64 {
    let step_bytes = DEMONSTRATION_OVERHEAD * get_step_bytes(spec) + 4.0 * needs.floats_per_demonstration_step;
    4.0 * needs.floats + demonstration_steps * step_bytes
}

/// Returns the peak memory of a rollout that holds `episode_count` episodes of `episode_length` steps.
pub fn estimate_rollout_bytes(spec: &Spec, episode_count: usize, episode_length: f64) -> f64 {
    ROLLOUT_OVERHEAD * get_step_bytes(spec) * episode_count as f64 * episode_length
}

/// Returns the most episodes that one rollout of an evaluation holds: those in progress and the first `keep`, or those
/// that are compared with the expert's if `has_expert`.
pub fn count_held_episodes(blueprint: &dyn Blueprint, episode_count: usize, keep: usize, has_expert: bool) -> usize {
    if blueprint.crowd().is_some() {
        return episode_count;
    }
    let compared_count = compared_episodes(episode_count, episode_count).filter(|_| has_expert).unwrap_or(0);
    let expert_count = if blueprint.motion().is_some() { 2 * compared_count } else { 0 };
    expert_count.max(keep.max(compared_count) + MAX_ROLLOUT_SLOTS).min(episode_count)
}

/// Checks cells against a memory limit.
///
/// An episode is assumed to last its `horizon`. Where that would not fit, a few episodes are rolled out to measure it.
pub struct MemoryCheck<'a> {
    eval: &'a Eval,
    curves: Curves,
    limit: f64,
    /// Completes "would take N GiB, ...".
    limit_description: String,
    samples_gym_envs: bool,
    /// Sampled episode lengths by environment and expert label.
    episode_lengths: BTreeMap<(String, String), Option<f64>>,
}

impl<'a> MemoryCheck<'a> {
    /// Creates a check against `limit` bytes, which `limit_description` describes in messages.
    pub fn new(eval: &'a Eval, curves: Curves, limit: f64, limit_description: String) -> Self {
        Self { eval, curves, limit, limit_description, samples_gym_envs: true, episode_lengths: BTreeMap::new() }
    }

    /// Skips sampling Gymnasium environments, which may take seconds.
    pub fn without_gym_sampling(self) -> Self {
        Self { samples_gym_envs: false, ..self }
    }

    /// Returns an error that names the settings to lower if a run of `cell` would exceed the limit.
    pub fn check_cell(
        &mut self,
        cell: &Cell,
        needs: &Needs,
        blueprint: &dyn Blueprint,
        files: &Files,
    ) -> Result<(), String> {
        let horizon = blueprint.spec().horizon as f64;
        if self.check_with_length(cell, needs, blueprint, files, horizon, horizon).is_ok() {
            return Ok(());
        }
        let key = (cell.env.label.clone(), cell.id().expert);
        let origin = cell.expert.as_ref().map(|expert| &expert.origin);
        let can_sample = self.samples_gym_envs || !cell.env.choice.name.starts_with(GYM);
        let sample = || can_sample.then(|| sample_episode_length(blueprint, origin)).flatten();
        let length = *self.episode_lengths.entry(key).or_insert_with(sample);
        // An environment that cannot be sampled is left to the limit that applies while a job runs.
        let length = length.unwrap_or(0.0);
        // So is the evaluation of a cell with no scripted expert, since only training shows how long its episodes last.
        let evaluation_length = if matches!(origin, Some(Origin::Scripted { .. })) { length } else { 0.0 };
        self.check_with_length(cell, needs, blueprint, files, length, evaluation_length)
    }

    fn check_with_length(
        &self,
        cell: &Cell,
        needs: &Needs,
        blueprint: &dyn Blueprint,
        files: &Files,
        episode_length: f64,
        evaluation_length: f64,
    ) -> Result<(), String> {
        let spec = blueprint.spec();
        let check = |bytes: f64, subject: &dyn Fn() -> String, settings: &str| {
            if bytes <= self.limit {
                return Ok(());
            }
            Err(format!(
                "{} would take {}, {}; lower {settings}",
                subject(),
                format_bytes(bytes),
                self.limit_description
            ))
        };
        check(
            estimate_training_bytes(needs, &spec, 0.0),
            &|| "the networks, batches and buffers".into(),
            "`hidden`, `batch_size`, `buffer_size`, `slots` or `rollout_steps`",
        )?;

        if let Some(episode_count) = cell.demos
            && let Some(expert) = &cell.expert
        {
            let file = match &expert.origin {
                Origin::File { sha256, reading, .. } => files.get(sha256, reading, &cell.env.choice),
                _ => None,
            };
            let length = file.map_or(episode_length, |file| {
                file.in_step().iter().map(|episode| episode.steps() as f64).sum::<f64>() / file.episodes.len() as f64
            });
            let step_count = (episode_count as f64 * length).min(expert.first_steps.unwrap_or(usize::MAX) as f64);
            check(
                estimate_training_bytes(needs, &spec, step_count).max(estimate_rollout_bytes(
                    &spec,
                    episode_count,
                    length,
                )),
                &|| format!("training on {episode_count} demonstrations of about {length:.0} steps"),
                if file.is_some() { "`demos`" } else { "`demos` or the environment's `horizon`" },
            )?;
        }

        let has_expert = cell.expert.as_ref().is_some_and(|expert| !matches!(expert.origin, Origin::File { .. }));
        let final_count = count_held_episodes(blueprint, self.eval.episodes, self.eval.keep, has_expert);
        let curve_count = count_held_episodes(blueprint, self.curves.episodes, 0, false);
        let held_count = if self.curves.points > 0 { final_count.max(curve_count) } else { final_count };
        check(
            estimate_rollout_bytes(&spec, held_count, evaluation_length),
            &|| format!("an evaluation that holds {held_count} episodes of about {evaluation_length:.0} steps"),
            "`eval.episodes`, `eval.keep`, `curves.episodes` or the environment's `horizon`",
        )
    }
}
