//! Whole episodes of a fixed policy.

use serde::{Deserialize, Serialize};

use super::{Blueprint, End, Episode, Failure, Observations, Outcome, Policy};
use crate::seed::{Rng, Seed};

/// The most episodes that run side by side.
pub const MAX_ROLLOUT_SLOTS: usize = 24;

/// Which of its actions a stochastic policy takes.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "kebab-case")]
pub enum Actions {
    /// The mode of its distribution.
    #[default]
    MostLikely,
    /// A draw from its distribution.
    Sampled,
}

/// Where episodes begin.
#[derive(Clone, Copy)]
pub enum Starts<'a> {
    /// At this many of the environment's own starts: drawn, or in turn if it lists them.
    Drawn(usize),
    /// At the states behind these observations.
    Given(&'a Observations),
}

impl Starts<'_> {
    /// How many there are.
    pub fn count(self) -> usize {
        match self {
            Self::Drawn(count) => count,
            Self::Given(observations) => observations.rows(),
        }
    }
}

/// What the environment is reset with for the episode of this number.
pub fn start_seed(seed: Seed, number: usize) -> u64 {
    seed.nth(number).stream("start").bits()
}

/// Rolls out an episode from each start, and hands each to `finished` with its number as it ends.
///
/// Episode n depends on `seed` and n alone. So two policies meet the same starts, and a shorter set of episodes is the
/// beginning of a longer one. Where they share one world, they also depend on each other.
pub fn roll_out(
    blueprint: &dyn Blueprint,
    policy: &mut dyn Policy,
    choice: Actions,
    seed: Seed,
    starts: Starts,
    mut finished: impl FnMut(usize, Episode),
) -> Result<(), Failure> {
    let spec = blueprint.spec();
    let (count, listed) = (starts.count(), blueprint.starts());
    let (layout, width) = (spec.observations.layout(), spec.actions.width());
    // Waves of equal size leave few slots idle when episodes are equally long.
    let together = blueprint.crowd().and_then(|crowd| crowd.together);
    let slots = together.map_or(count.div_ceil(count.div_ceil(MAX_ROLLOUT_SLOTS).max(1)), |slots| slots.min(count));
    let mut env = blueprint.open(slots)?;
    together.into_iter().for_each(|slots| env.share(slots));
    let mut observations = Observations::zeros(layout, slots);
    let (mut actions, mut outcomes) = (vec![0.0; slots * width], vec![Outcome::default(); slots]);
    let mut streams = vec![Rng::from_bits(0); slots];
    let mut live: Vec<Option<(usize, Episode)>> = vec![None; slots];
    let mut waiting = 0..count;
    let quantization = blueprint.quantization();
    loop {
        for (slot, entry) in live.iter_mut().enumerate().filter(|(_, entry)| entry.is_none()) {
            let Some(number) = waiting.clone().next() else { break };
            let chance = start_seed(seed, number);
            match (starts, &listed) {
                (Starts::Given(given), _) | (_, Some(given)) => {
                    let start = given.row(number % given.rows());
                    if !env.is_due(slot, start) {
                        break;
                    }
                    env.set(slot, chance, start, 0)?;
                    observations.row_mut(slot).assign(start);
                    env.look(slot, observations.row_mut(slot));
                }
                (Starts::Drawn(_), None) => env.reset(slot, chance, observations.row_mut(slot))?,
            }
            super::check_reset(observations.row(slot))?;
            waiting.next();
            streams[slot] = seed.nth(number).stream("actions");
            policy.begin(slot);
            let (observations, rewards) = (observations.select(&[slot]), Some(Vec::new()));
            let episode = Episode { observations, actions: Vec::new(), rewards, end: End::Truncated, success: None };
            *entry = Some((number, episode));
        }
        if live.iter().all(Option::is_none) {
            return Ok(());
        }
        policy.act(&observations, (choice == Actions::Sampled).then_some(&mut streams), &mut actions)?;
        spec.actions.clip(&mut actions)?;
        if let Some(quantization) = &quantization {
            quantization.apply(&mut actions);
        }
        env.step(&actions, &mut observations, &mut outcomes)?;
        super::check_step(&observations, &outcomes)?;
        for (slot, (entry, outcome)) in live.iter_mut().zip(&outcomes).enumerate() {
            let Some((_, episode)) = entry else { continue };
            episode.observations.push(observations.row(slot));
            episode.actions.extend_from_slice(&actions[slot * width..][..width]);
            episode.rewards.get_or_insert_default().push(outcome.reward);
            if let Some(end) = outcome.end
                && let Some((number, episode)) = entry.take()
            {
                finished(number, Episode { end, success: outcome.success, ..episode });
            }
        }
    }
}
