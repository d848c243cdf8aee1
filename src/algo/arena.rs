//! A learner's view of its environments, which decides by type whether it sees the reward.

use std::marker::PhantomData;

use serde::{Deserialize, Serialize};

use super::clustered::Menu;
use super::{Signal, Transitions};
use crate::env::{self, Blueprint, End, Env, Failure, Observations, Outcome, Policy, Quantization, Spec, Steps};
use crate::metrics::Measures;
use crate::seed::{Rng, Seed};

/// Transitions with whatever the learner may see of their rewards.
#[derive(Clone, Serialize, Deserialize)]
pub struct Experience<R> {
    /// The steps.
    pub transitions: Transitions,
    /// One for each step.
    pub rewards: Vec<R>,
}

impl<R> Experience<R> {
    /// No experience.
    pub fn new(spec: &Spec) -> Self {
        Self { transitions: Transitions::new(spec), rewards: Vec::new() }
    }
}

/// An expert that a learner can ask what it would do.
pub struct Oracle {
    /// How it acts.
    pub policy: Box<dyn Policy>,
    /// Whether it samples, or takes its most likely actions.
    pub sampled: bool,
}

/// Demonstrated states that episodes start from, in place of the environment's own starts.
#[derive(Serialize, Deserialize)]
pub struct Restarts {
    states: Observations,
    ages: Vec<u32>,
    /// The steps of each slot since it was set. None has been while this is empty.
    steps: Vec<usize>,
    draws: Rng,
}

impl Restarts {
    /// Where each of these steps started.
    pub fn new<A>(shown: Transitions<A>, draws: Rng) -> Self {
        Self { states: shown.observations, ages: shown.ages, steps: Vec::new(), draws }
    }

    fn set(&mut self, Stage { env, state, .. }: &mut Stage, slot: usize) -> Result<(), Failure> {
        let row = self.draws.below(self.ages.len());
        (self.steps[slot], state.ages[slot], state.returns[slot]) = (0, self.ages[row], 0.0);
        env.set(slot, self.draws.bits(), self.states.row(row), self.ages[row] as usize)?;
        state.observations.row_mut(slot).assign(self.states.row(row));
        env.look(slot, state.observations.row_mut(slot));
        Ok(())
    }
}

/// The training environments with their true outcomes. Learners reach it only through an [`Arena`].
pub(super) struct Stage {
    pub env: Box<dyn Env>,
    pub state: StageState,
    pub oracle: Option<Oracle>,
    /// The policy whose recovered reward stands in for the true one.
    pub rewarder: Option<Box<dyn Policy>>,
    spec: Spec,
    quantization: Option<Quantization>,
    outcomes: Vec<Outcome>,
}

#[derive(Serialize, Deserialize)]
pub(super) struct StageState {
    observations: Observations,
    starts: Rng,
    /// The oracle's, for each slot.
    chance: Vec<Rng>,
    ages: Vec<u32>,
    returns: Vec<f64>,
    pub steps: u64,
    pub queries: u64,
    pub finished: Vec<Measures>,
}

impl Stage {
    pub fn new(blueprint: &dyn Blueprint, slots: usize, seed: Seed) -> Result<Self, Failure> {
        let spec = blueprint.spec();
        let state = StageState {
            observations: Observations::zeros(spec.observations.layout(), slots),
            starts: seed.stream("training starts"),
            chance: (0..slots).map(|slot| seed.nth(slot).stream("queries")).collect(),
            ages: vec![0; slots],
            returns: vec![0.0; slots],
            steps: 0,
            queries: 0,
            finished: Vec::new(),
        };
        let (env, outcomes) = (blueprint.open(slots)?, vec![Outcome::default(); slots]);
        let quantization = blueprint.quantization();
        let mut stage = Self { env, state, oracle: None, rewarder: None, spec, quantization, outcomes };
        (0..slots).try_for_each(|slot| stage.reset(slot)).map(|()| stage)
    }

    fn reset(&mut self, slot: usize) -> Result<(), Failure> {
        let Self { env, state, oracle, .. } = self;
        (state.ages[slot], state.returns[slot]) = (0, 0.0);
        oracle.iter_mut().for_each(|oracle| oracle.policy.begin(slot));
        env.reset(slot, state.starts.bits(), state.observations.row_mut(slot))?;
        env::check_reset(state.observations.row(slot))
    }
}

/// The environments that a learner acts in. A slot whose episode ends starts another at once.
pub struct Arena<'a, R> {
    stage: &'a mut Stage,
    menu: Option<&'a Menu>,
    /// With the steps after which an episode is cut off.
    restarts: Option<(&'a mut Restarts, usize)>,
    reward: PhantomData<R>,
}

impl<'a, R: Signal> Arena<'a, R> {
    pub(super) fn new(stage: &'a mut Stage) -> Self {
        Self { stage, menu: None, restarts: None, reward: PhantomData }
    }

    /// The same, for a learner whose actions are choices from this menu, if there is one.
    pub(super) fn choosing<'b>(&'b mut self, menu: Option<&'b Menu>) -> Arena<'b, R> {
        Arena { stage: self.stage, menu, restarts: None, reward: PhantomData }
    }

    /// The same, where each episode starts from one of these states and is cut off after `horizon` steps. The learner's
    /// [`Needs`](super::Needs) must have `settable`.
    pub fn restarting<'b>(&'b mut self, restarts: &'b mut Restarts, horizon: usize) -> Result<Arena<'b, R>, Failure> {
        if restarts.steps.is_empty() {
            restarts.steps.resize(self.stage.outcomes.len(), 0);
            (0..restarts.steps.len()).try_for_each(|slot| restarts.set(self.stage, slot))?;
        }
        Ok(Arena { stage: self.stage, menu: self.menu, restarts: Some((restarts, horizon)), reward: PhantomData })
    }

    /// Starts again with this many slots in each world, for a learner whose [`Needs`](super::Needs) has `crowd`.
    pub fn share(&mut self, slots: usize) -> Result<(), Failure> {
        self.stage.env.share(slots);
        self.restart()
    }

    /// What the environment is.
    pub fn spec(&self) -> &Spec {
        self.menu.map_or(&self.stage.spec, |menu| &menu.spec)
    }

    /// What each slot sees now.
    pub fn observations(&self) -> &Observations {
        &self.stage.state.observations
    }

    /// Abandons each slot's episode, and starts another.
    pub fn restart(&mut self) -> Result<(), Failure> {
        (0..self.stage.outcomes.len()).try_for_each(|slot| self.stage.reset(slot))
    }

    /// What the expert would do in each slot now, for a learner whose [`Needs`](super::Needs) has `queries`.
    ///
    /// An expert may keep state over an episode. So [restart](Self::restart) before the first query of each round, and
    /// then ask once before each step.
    pub fn query(&mut self) -> Result<Vec<f32>, Failure> {
        let Stage { state, oracle, spec, quantization, outcomes, .. } = &mut *self.stage;
        let oracle =
            oracle.as_mut().ok_or_else(|| Failure::Run("it asks an expert, and its needs do not say so".into()))?;
        let mut actions = vec![0.0; outcomes.len() * spec.actions.width()];
        oracle.policy.act(&state.observations, oracle.sampled.then_some(&mut state.chance), &mut actions)?;
        state.queries += outcomes.len() as u64;
        spec.actions.clip(&mut actions)?;
        if let Some(quantization) = quantization {
            quantization.apply(&mut actions);
        }
        Ok(actions)
    }

    /// Clips the actions to their bounds, steps each slot, and appends a row for each to `experience`.
    pub fn step(&mut self, actions: &[f32], experience: &mut Experience<R>) -> Result<(), Failure> {
        let Stage { env, state, spec, quantization, outcomes, rewarder, .. } = &mut *self.stage;
        let (before, transitions) = (experience.transitions.rows(), &mut experience.transitions);
        transitions.observations.extend(&state.observations);
        let first = transitions.actions.len();
        transitions.actions.extend_from_slice(actions);
        self.menu.map_or(&*spec, |menu| &menu.spec).actions.clip(&mut transitions.actions[first..])?;
        let mut centres = self.menu.map(|menu| menu.centres.select(&transitions.actions[first..]));
        centres.iter_mut().try_for_each(|centres| spec.actions.clip(centres).map(drop))?;
        if let Some(quantization) = quantization {
            quantization.apply(centres.as_deref_mut().unwrap_or(&mut transitions.actions[first..]));
        }
        let actions = centres.as_deref().unwrap_or(&transitions.actions[first..]);
        env.step(actions, &mut state.observations, outcomes)?;
        env::check_step(&state.observations, outcomes)?;
        transitions.next_observations.extend(&state.observations);
        transitions.ages.extend_from_slice(&state.ages);
        state.steps += outcomes.len() as u64;
        transitions.ends.extend(outcomes.iter().map(|outcome| outcome.end));
        match rewarder.as_ref().and_then(|policy| policy.reward()) {
            None => experience.rewards.extend(outcomes.iter().map(|outcome| R::from_reward(outcome.reward))),
            Some(reward) => {
                let from = &transitions.observations.select(&Vec::from_iter(before..transitions.rows()));
                let ends = &transitions.ends[before..];
                let recovered = reward.of(Steps { from, actions, to: &state.observations, ends });
                experience.rewards.extend(recovered.into_iter().map(R::from_reward));
            }
        }

        for slot in 0..outcomes.len() {
            let (outcome, state) = (self.stage.outcomes[slot], &mut self.stage.state);
            state.ages[slot] += 1;
            state.returns[slot] += f64::from(outcome.reward);
            // Such an episode is no whole one, so it is not measured.
            if let Some((restarts, horizon)) = &mut self.restarts {
                restarts.steps[slot] += 1;
                if outcome.end.is_some() || restarts.steps[slot] >= *horizon {
                    experience.transitions.ends[before + slot].get_or_insert(End::Truncated);
                    restarts.set(self.stage, slot)?;
                }
            } else if outcome.end.is_some() {
                let (total_reward, length) = (Some(state.returns[slot]), state.ages[slot].into());
                state.finished.push(Measures { total_reward, length, success: outcome.success, action_rate: None });
                self.stage.reset(slot)?;
            }
        }
        Ok(())
    }
}
