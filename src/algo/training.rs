//! A learner and its environments, behind one interface for the loop that drives them.

use super::arena::{Stage, StageState};
use super::{Arena, Diagnostics, Learner, Oracle, Setup, Signal};
use crate::codec;
use crate::env::{Blueprint, Episode, Failure, Policy, save_policy};
use crate::metrics::Measures;
use crate::seed::Seed;

/// Any learner in training.
pub trait Training {
    /// Does one round, and fails if it diverged.
    fn advance(&mut self, log: &mut Diagnostics) -> Result<(), Failure>;
    /// The share that is done.
    fn progress(&self) -> f64;
    /// The environment steps taken.
    fn steps(&self) -> u64;
    /// What else it has spent so far, by the name of its column.
    fn counts(&self) -> Vec<(&'static str, u64)> {
        Vec::new()
    }
    /// The true measures of the training episodes that ended since the last call.
    fn take_finished(&mut self) -> Vec<Measures>;
    /// A copy of the policy as it stands.
    fn policy(&self) -> Box<dyn Policy>;
    /// The policy as a file's bytes.
    fn saved_policy(&self) -> Vec<u8>;
    /// All state, from which training goes on to the same bits. `None` if the environment cannot be saved.
    fn checkpoint(&self) -> Option<Vec<u8>>;
    /// Returns to a checkpoint of the same job.
    fn restore(&mut self, checkpoint: &[u8]) -> Result<(), Failure>;
}

/// What a run is given besides its environment.
#[derive(Default)]
pub struct Given<'a> {
    /// Its demonstrations.
    pub demonstrations: &'a [Episode],
    /// The expert, if it is to be queried.
    pub oracle: Option<Oracle>,
    /// A policy whose recovered reward replaces the environment's.
    pub rewarder: Option<Box<dyn Policy>>,
}

/// Starts a learner.
pub fn start<L: Learner>(
    settings: L::Settings,
    blueprint: &dyn Blueprint,
    Given { demonstrations, oracle, rewarder }: Given,
    seed: Seed,
) -> Result<Box<dyn Training>, Failure> {
    let spec = blueprint.spec();
    let needs = L::needs(&settings, &spec).map_err(Failure::Run)?;
    let mut stage = Stage::new(blueprint, needs.slots, seed)?;
    (stage.oracle, stage.rewarder) = (oracle, rewarder);
    let (table, seed) = (needs.table.then(|| blueprint.table()).flatten(), seed.child("learner"));
    let setup = Setup { spec: &spec, seed, table: table.as_ref(), demonstrations, reward: std::marker::PhantomData };
    Ok(Box::new(Session { learner: L::new(settings, &setup), stage }))
}

struct Session<L> {
    learner: L,
    stage: Stage,
}

impl<L: Learner> Training for Session<L> {
    fn advance(&mut self, log: &mut Diagnostics) -> Result<(), Failure> {
        self.learner.advance(&mut Arena::new(&mut self.stage), log)?;
        match log.means().find(|(_, value)| !value.is_finite()) {
            Some((name, _)) => Err(Failure::Run(format!("diverged: {name} is not a finite number"))),
            None => Ok(()),
        }
    }

    fn progress(&self) -> f64 {
        self.learner.progress()
    }

    fn steps(&self) -> u64 {
        self.stage.state.steps
    }

    fn counts(&self) -> Vec<(&'static str, u64)> {
        let before = self.learner.steps_before();
        let apart = [("steps_before", before), ("steps_after", self.steps() - before)];
        let queries = self.stage.oracle.iter().map(|_| ("queries", self.stage.state.queries));
        queries.chain(apart.into_iter().filter(|_| L::Reward::STATES_ONLY && self.steps() > 0)).collect()
    }

    fn take_finished(&mut self) -> Vec<Measures> {
        std::mem::take(&mut self.stage.state.finished)
    }

    fn policy(&self) -> Box<dyn Policy> {
        Box::new(self.learner.policy())
    }

    fn saved_policy(&self) -> Vec<u8> {
        save_policy(&self.learner.policy())
    }

    fn checkpoint(&self) -> Option<Vec<u8>> {
        Some(codec::encode(&(&self.learner, &self.stage.state, self.stage.env.save()?)))
    }

    fn restore(&mut self, checkpoint: &[u8]) -> Result<(), Failure> {
        let (learner, state, env): (L, StageState, Vec<u8>) = codec::decode(checkpoint).map_err(Failure::Machine)?;
        (self.learner, self.stage.state) = (learner, state);
        self.stage.env.restore(&env)
    }
}
