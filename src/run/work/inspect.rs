//! Looks into what a policy has learned besides how to act.

use std::collections::BTreeSet;

use serde::{Deserialize, Serialize};

use super::evaluate::Performer;
use crate::algo::Transitions;
use crate::env::{Actions, Episode, Failure, Random, Reward, Starts};
use crate::math;
use crate::metrics::{correlation, matched_accuracy, mode_of, usual_mode};
use crate::run::job::Record;
use crate::seed::Seed;

/// The episodes of each player on which a reward is judged, and of each code where the starts are not listed.
const EPISODES: usize = 15;

/// The true and the recovered reward of each of some steps.
#[derive(Clone, Default, Serialize, Deserialize)]
pub struct Rewards {
    /// The environment's.
    pub truth: Vec<f32>,
    /// The recovered reward term.
    pub recovered: Vec<f32>,
    /// That with its shaping term. Empty if it has none.
    pub shaped: Vec<f32>,
}

impl Rewards {
    /// Of each step of those episodes whose true rewards are known.
    pub fn of<'a>(reward: &dyn Reward, episodes: impl IntoIterator<Item = &'a Episode>) -> Self {
        let mut all = Self::default();
        for (episode, truth) in episodes.into_iter().filter_map(|episode| Some((episode, episode.rewards.as_ref()?))) {
            let steps = Transitions::whole(episode);
            let recovered = reward.of(steps.steps());
            all.shaped.extend(reward.shaping(steps.steps()).into_iter().flatten().zip(&recovered).map(|(a, b)| a + b));
            all.recovered.extend(recovered);
            all.truth.extend(truth);
        }
        all
    }
}

impl Performer<'_> {
    /// Episodes of the policy and then as many of the random one, between which a reward should tell good from bad.
    pub fn good_and_bad(&mut self, seed: u64) -> Result<[Vec<Episode>; 2], Failure> {
        let (blueprint, starts) = (self.blueprint, Seed::new(seed).child("inspection"));
        let policy = Box::new(Random(blueprint.spec().actions));
        let random =
            Performer { blueprint, policy, actions: Actions::Sampled }.episodes(starts, Starts::Drawn(EPISODES))?;
        Ok([self.episodes(starts, Starts::Drawn(EPISODES))?, random])
    }

    /// Episodes under each of the policy's codes, from the same starts. It is left fixed at the last.
    pub fn by_code(&mut self, seed: u64) -> Result<Vec<Vec<Episode>>, Failure> {
        let count = self.blueprint.starts().map_or(EPISODES, |starts| starts.rows());
        let codes = self.policy.modal().map_or(0, |modal| modal.codes());
        let under = |code| {
            self.policy.modal().into_iter().for_each(|modal| modal.fix(code));
            self.episodes(Seed::new(seed).child("inspection"), Starts::Drawn(count))
        };
        (0..codes).map(under).collect()
    }

    /// Adds the measures of a recovered reward, and those of modes against some episodes of the expert's.
    pub(super) fn inspect(&mut self, seed: u64, expert: &[Episode], record: &mut Record) -> Result<(), Failure> {
        let mut note = |name: &str, value: Option<f64>| record.details.extend(value.map(|value| (name.into(), value)));
        if self.policy.reward().is_some() {
            let episodes = self.good_and_bad(seed)?;
            let rewards = Rewards::of(self.policy.reward().expect("it has one"), episodes.iter().flatten());
            note("reward_correlation", correlation(&rewards.truth, &rewards.recovered));
            note("shaped_correlation", correlation(&rewards.truth, &rewards.shaped));
        }
        let modes = self.blueprint.modes();
        if let Some(modal) = self.policy.modal().filter(|_| !modes.is_empty()) {
            let pairs = expert.iter().filter_map(|episode| Some((modal.code_of(episode), mode_of(episode, &modes)?)));
            note("mode_accuracy", matched_accuracy(&Vec::from_iter(pairs), modal.codes()));
            let (shares, found): (Vec<_>, BTreeSet<_>) =
                self.by_code(seed)?.iter().map(|episodes| usual_mode(episodes, &modes)).unzip();
            note("modes_found", Some(found.iter().flatten().count() as f64));
            note("mode_consistency", Some(math::mean(&shares)));
        }
        Ok(())
    }
}
