//! A policy that sees a latent code, which is fixed over each episode.

use serde::{Deserialize, Serialize};

use crate::algo::{Actor, Transitions};
use crate::env::{ActionSpace, Episode, Failure, Modal, Observations, Policy, Spec, StoredPolicy};
use crate::nn::{categorical, tape};
use crate::seed::Rng;

/// Each observation's features followed by its code, one-hot.
pub(super) fn with_codes(observations: &Observations, codes: &[f32], count: usize) -> Observations {
    let one_hot = ActionSpace::Discrete(count).features(codes);
    let joined = tape::join_rows(&[&observations.features(), &one_hot], observations.rows());
    Observations::from_vectors(joined, observations.layout().features() + count)
}

/// What a posterior sees of each step.
pub(super) fn evidence(steps: &Transitions, actions: &ActionSpace) -> Observations {
    Observations::from_vectors(steps.pairs(actions), steps.observations.layout().features() + actions.dimensions())
}

/// The code of the episode of this number: the sum of its digits in base `count`. Each `count` episodes in a row from
/// 0 have every code, in no order that could fall into step with an environment's starts.
fn in_turn(number: usize, count: usize) -> usize {
    if number == 0 { 0 } else { (number + in_turn(number / count, count)) % count }
}

/// A policy under a code, and the posterior that tells its codes apart.
#[derive(Serialize, Deserialize)]
#[serde(remote = "Self")]
pub struct Coded {
    /// It sees an observation's features followed by the code, one-hot.
    pub actor: Actor,
    posterior: Actor,
    #[serde(skip)]
    fixed: Option<usize>,
    #[serde(skip)]
    slots: Vec<f32>,
    #[serde(skip)]
    begun: usize,
}

crate::codec::checked!(Coded, "the policy and its codes do not fit together");

impl Coded {
    fn is_sound(&self) -> bool {
        matches!(self.posterior.space, ActionSpace::Discrete(2..))
    }

    pub(super) fn new(actor: Actor, posterior: Actor) -> Self {
        Self { actor, posterior, fixed: None, slots: Vec::new(), begun: 0 }
    }
}

impl Policy for Coded {
    fn fits(&self, spec: &Spec) -> Result<(), String> {
        self.actor.fits(&spec.seeing(spec.features() + self.codes()))
    }

    fn modal(&mut self) -> Option<&mut dyn Modal> {
        Some(self)
    }

    fn begin(&mut self, slot: usize) {
        self.slots.resize(self.slots.len().max(slot + 1), 0.0);
        self.slots[slot] = self.fixed.unwrap_or_else(|| in_turn(self.begun, self.codes())) as f32;
        self.begun += 1;
    }

    fn act(&mut self, seen: &Observations, chance: Option<&mut [Rng]>, actions: &mut [f32]) -> Result<(), Failure> {
        self.slots.resize(seen.rows(), 0.0);
        self.actor.act(&with_codes(seen, &self.slots, self.codes()), chance, actions)
    }
}

impl Modal for Coded {
    fn codes(&self) -> usize {
        self.posterior.space.dimensions()
    }

    fn fix(&mut self, code: usize) {
        self.fixed = Some(code);
    }

    fn code_of(&self, episode: &Episode) -> usize {
        let logits = self.posterior.outputs(&evidence(&Transitions::whole(episode), self.actor.actions()));
        // Each step's normaliser is the same for every code, so sums of logits rank them as likelihoods would.
        let total = |code| logits.iter().skip(code).step_by(self.codes()).sum();
        categorical::mode(&(0..self.codes()).map(total).collect::<Vec<f32>>()) as usize
    }
}

impl StoredPolicy for Coded {
    const KIND: &'static str = "coded";
    const VERSION: u32 = 1;
}
