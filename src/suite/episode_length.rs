//! Measures how long an expert's episodes last, without storing them.

use super::{Manner, Origin};
use crate::env::{Actions, Blueprint, Failure, Noisy, Observations, Outcome, Policy, Random, start_seed};
use crate::error::catch_panic;
use crate::seed::Seed;

const EPISODE_COUNT: usize = 4;
/// An episode that is still running after this many steps is assumed to last its `horizon`.
const MAX_STEPS: usize = 20_000;

struct Sample {
    mean_length: f64,
    total_reward: f64,
}

fn sample_policy(blueprint: &dyn Blueprint, policy: Box<dyn Policy>, manner: Manner) -> Result<Sample, Failure> {
    let spec = blueprint.spec();
    let seed = Seed::new(0).child("episode length");
    let sampled = manner.actions == Actions::Sampled;
    let mut policy = Noisy { policy, sampled, space: spec.actions.clone(), noise: manner.noise };
    let mut env = blueprint.open(EPISODE_COUNT)?;
    let mut observations = Observations::zeros(spec.observations.layout(), EPISODE_COUNT);
    let mut actions = vec![0.0; EPISODE_COUNT * spec.actions.width()];
    let mut outcomes = [Outcome::default(); EPISODE_COUNT];
    let mut streams: Vec<_> = (0..EPISODE_COUNT).map(|index| seed.nth(index).stream("actions")).collect();
    for index in 0..EPISODE_COUNT {
        env.reset(index, start_seed(seed, index), observations.row_mut(index))?;
        policy.begin(index);
    }

    let mut lengths = [None; EPISODE_COUNT];
    let mut total_reward = 0.0;
    for step in 1..=MAX_STEPS {
        policy.act(&observations, Some(&mut streams), &mut actions)?;
        spec.actions.clip(&mut actions)?;
        env.step(&actions, &mut observations, &mut outcomes)?;
        for (length, outcome) in lengths.iter_mut().zip(&outcomes).filter(|(length, _)| length.is_none()) {
            total_reward += f64::from(outcome.reward);
            *length = outcome.end.map(|_| step);
        }
        if lengths.iter().all(Option::is_some) {
            break;
        }
    }
    let total_length: usize = lengths.iter().map(|length| length.unwrap_or(spec.horizon)).sum();
    Ok(Sample { mean_length: total_length as f64 / EPISODE_COUNT as f64, total_reward })
}

/// Returns the mean length of a few episodes of the expert from `origin`, or `None` if the environment fails.
///
/// An expert that is not a script is represented by whichever script or random policy has the highest return.
pub fn sample_episode_length(blueprint: &dyn Blueprint, origin: Option<&Origin>) -> Option<f64> {
    let mut policies = blueprint.scripts();
    let manner = if let Some(Origin::Scripted { name, manner }) = origin {
        policies.retain(|(script_name, _)| script_name == name);
        *manner
    } else {
        policies.push(("random", Box::new(Random(blueprint.spec().actions))));
        Manner { actions: Actions::Sampled, noise: 0.0 }
    };
    let samples = policies
        .into_iter()
        .filter_map(|(_, policy)| catch_panic(|| sample_policy(blueprint, policy, manner)).ok()?.ok());
    samples.max_by(|first, second| first.total_reward.total_cmp(&second.total_reward)).map(|sample| sample.mean_length)
}
