//! The agent of maximum entropy that suits an environment's actions, at a fixed temperature.

use serde::{Deserialize, Serialize};

use super::soft_q::SoftQ;
use super::{Agent, Moment, Sac, SacSettings, Sample};
use crate::algo::{Actor, ActorShape, Diagnostics};
use crate::env::{ActionSpace, Spec};
use crate::nn::tape::{Scalar, Vector};
use crate::seed::Seed;
use crate::settings::range;

/// A critic's loss, from Q(s, a), V(s) up to a constant, and the targets of Q.
pub type CriticLoss<'a> = &'a dyn Fn(Vector, Vector, &[f32]) -> Scalar;

/// The agent's own settings.
#[derive(Clone, Serialize, Deserialize)]
pub struct SoftSettings {
    /// τ: the share of the way that the target networks move after each update.
    #[serde(deserialize_with = "range::fraction")]
    pub target_rate: f32,
    /// α: the weight of the policy's entropy.
    #[serde(deserialize_with = "range::positive")]
    pub temperature: f32,
}

/// Soft Q-learning or SAC.
#[derive(Serialize, Deserialize)]
pub enum Soft {
    /// For discrete actions.
    Discrete(Box<SoftQ>),
    /// For continuous actions.
    Continuous(Box<Sac>),
}

impl Soft {
    /// One gradient step, with the critics on this loss or else on their squared error.
    pub fn update_by(&mut self, loss: Option<CriticLoss>, sample: &Sample, moment: Moment, log: &mut Diagnostics) {
        match self {
            Self::Discrete(agent) => agent.update_by(loss, sample, moment, log),
            Self::Continuous(agent) => drop(agent.update_by(loss, sample, moment, log)),
        }
    }
}

impl Agent for Soft {
    const PASSES: f64 = 10.0;
    type Settings = SoftSettings;

    fn check(_: &Spec) -> Result<(), String> {
        Ok(())
    }

    fn new(settings: SoftSettings, shape: &ActorShape, spec: &Spec, seed: Seed) -> Self {
        if let ActionSpace::Discrete(_) = spec.actions {
            return Self::Discrete(Box::new(SoftQ::new(settings, shape, spec, seed)));
        }
        let settings = SacSettings { target_rate: settings.target_rate, initial_temperature: settings.temperature };
        let mut agent = Sac::new(settings, shape, spec, seed);
        agent.tunes_temperature = false;
        Self::Continuous(Box::new(agent))
    }

    fn actor(&self) -> &Actor {
        match self {
            Self::Discrete(agent) => &agent.actor,
            Self::Continuous(agent) => agent.actor(),
        }
    }

    fn actor_mut(&mut self) -> &mut Actor {
        match self {
            Self::Discrete(agent) => &mut agent.actor,
            Self::Continuous(agent) => agent.actor_mut(),
        }
    }

    fn update(&mut self, sample: &Sample, moment: Moment, log: &mut Diagnostics) -> Vec<f32> {
        self.update_by(None, sample, moment, log);
        Vec::new()
    }
}
