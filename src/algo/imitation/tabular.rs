//! Planning of maximum causal entropy on a table of states, and the policy that it gives.

use std::collections::BTreeMap;

use serde::{Deserialize, Serialize};
use sha2::{Digest, Sha256};

use super::Recovered;
use crate::env::{ActionSpace, Failure, Observation, Observations, Policy, Reward, Spec, StoredPolicy};
use crate::nn::categorical;
use crate::seed::Rng;

/// Finds a state's place in a table, by a hash of its observation.
#[derive(Clone, Serialize, Deserialize)]
pub struct Index(BTreeMap<u64, usize>);

fn fingerprint(observation: Observation) -> u64 {
    // Adding 0 makes −0 the same as 0.
    let bytes: Vec<u8> = observation.values().flat_map(|value| (value + 0.0).to_le_bytes()).collect();
    u64::from_le_bytes(*Sha256::digest(bytes).first_chunk().expect("a hash is longer"))
}

impl Index {
    /// Of these states.
    pub fn new(states: &Observations) -> Self {
        Self((0..states.rows()).map(|row| (fingerprint(states.row(row)), row)).collect())
    }

    /// The place of each observation.
    pub fn find(&self, observations: &Observations) -> Result<Vec<usize>, Failure> {
        let places = (0..observations.rows()).map(|row| self.0.get(&fingerprint(observations.row(row))).copied());
        places.collect::<Option<_>>().ok_or_else(|| Failure::Run("it met a state that is not in its table".into()))
    }
}

/// The policy of maximum causal entropy over a finite horizon.
#[derive(Clone, Serialize, Deserialize)]
pub struct SoftPlan {
    actions: usize,
    /// For each step, the probability of each action in each state.
    steps: Vec<Vec<f32>>,
}

impl SoftPlan {
    /// By soft value iteration, where arriving in a state pays its reward. A terminal state pays it on every step left.
    pub fn new(successors: &[Vec<(usize, f32)>], rewards: &[f32], horizon: usize) -> Self {
        let (actions, mut steps) = (successors.len() / rewards.len(), Vec::new());
        let mut worth = rewards.to_vec();
        for _ in 0..horizon {
            let value = |(pair, next): (usize, &Vec<(usize, f32)>)| match next[..] {
                [] => worth[pair / actions],
                _ => next.iter().map(|&(state, chance)| chance * worth[state]).sum(),
            };
            let values: Vec<f32> = successors.iter().enumerate().map(value).collect();
            let (probabilities, logarithms) = categorical::softmax(&values, actions);
            let soft = values.iter().zip(logarithms).step_by(actions).map(|(value, logarithm)| value - logarithm);
            worth = soft.zip(rewards).map(|(soft, reward)| soft + reward).collect();
            steps.push(probabilities);
        }
        steps.reverse();
        Self { actions, steps }
    }

    /// The expected arrivals in each state, of episodes that join at a step and in a state with a weight.
    pub fn visits(&self, successors: &[Vec<(usize, f32)>], joining: &[(usize, usize, f32)]) -> Vec<f32> {
        let states = successors.len() / self.actions;
        let (mut total, mut mass) = (vec![0.0; states], vec![0.0; states]);
        for (step, probabilities) in self.steps.iter().enumerate() {
            joining.iter().filter(|join| join.0 == step).for_each(|&(_, state, weight)| mass[state] += weight);
            // A mass too small to matter is dropped before it becomes subnormal.
            let held = std::mem::replace(&mut mass, vec![0.0; states]).into_iter().enumerate();
            for (state, held) in held.filter(|(_, held): &(_, f32)| held.abs() > 1e-15) {
                for pair in state * self.actions..(state + 1) * self.actions {
                    let (flow, stay) = (held * probabilities[pair], [(state, 1.0)]);
                    let next = if successors[pair].is_empty() { &stay[..] } else { &successors[pair] };
                    next.iter().for_each(|&(next, chance)| mass[next] += flow * chance);
                }
            }
            total.iter_mut().zip(&mass).for_each(|(total, mass)| *total += mass);
        }
        total
    }

    /// The probability of each action in a state at a step. Past its horizon, the last step's hold.
    pub fn probabilities(&self, step: usize, state: usize) -> &[f32] {
        &self.steps[step.min(self.steps.len() - 1)][state * self.actions..][..self.actions]
    }
}

/// A plan as a policy, with the reward that it was made for.
#[derive(Serialize, Deserialize)]
#[serde(remote = "Self")]
pub struct TablePolicy {
    pub(super) index: Index,
    pub(super) plan: SoftPlan,
    pub(super) recovered: Recovered,
    /// The steps that each slot's episode has taken.
    #[serde(skip)]
    pub(super) ages: Vec<usize>,
}

crate::codec::checked!(TablePolicy, "the policy's states and probabilities do not fit together");

impl TablePolicy {
    fn is_sound(&self) -> bool {
        let (SoftPlan { actions, steps }, last) = (&self.plan, self.index.0.values().max());
        *actions > 0 && !steps.is_empty() && steps.iter().all(|step| last < Some(&(step.len() / actions)))
    }
}

impl Policy for TablePolicy {
    fn fits(&self, spec: &Spec) -> Result<(), String> {
        let (inputs, actions) = (self.recovered.term.network.inputs(), self.plan.actions);
        let fits = spec.features() == inputs && spec.actions == ActionSpace::Discrete(actions);
        fits.then_some(()).ok_or_else(|| format!("its table has states of {inputs} values, and {actions} actions"))
    }

    fn reward(&self) -> Option<&dyn Reward> {
        Some(&self.recovered)
    }

    fn begin(&mut self, slot: usize) {
        self.ages.resize(self.ages.len().max(slot + 1), 0);
        self.ages[slot] = 0;
    }

    fn act(&mut self, seen: &Observations, mut chance: Option<&mut [Rng]>, actions: &mut [f32]) -> Result<(), Failure> {
        for (slot, (state, age)) in self.index.find(seen)?.into_iter().zip(&mut self.ages).enumerate() {
            let probabilities = self.plan.probabilities(*age, state);
            actions[slot] = match &mut chance {
                Some(streams) => categorical::pick(probabilities, streams[slot].unit()),
                None => categorical::mode(probabilities),
            };
            *age += 1;
        }
        Ok(())
    }
}

impl StoredPolicy for TablePolicy {
    const KIND: &'static str = "table";
    const VERSION: u32 = 1;
}
