//! DDPG from demonstrations (Večerík et al. 2017).

use serde::{Deserialize, Serialize};

use super::{Agent, Ddpg, Guidance, Moment, Sample};
use crate::algo::{Diagnostics, Transitions};
use crate::nn::tape::{self, Matrix, constant, weighted_mean};
use crate::settings::range;

/// DDPG whose policy may also be drawn toward the demonstrated actions, after Nair et al. (2018).
#[derive(Serialize, Deserialize)]
pub struct Ddpgfd {
    /// The weight of the squared distance from the demonstrated actions in the policy's loss.
    #[serde(deserialize_with = "range::non_negative")]
    cloning_weight: f32,
    /// Whether actions keep to the range of the demonstrated ones.
    normalize_actions: bool,
}

impl Guidance for Ddpgfd {
    const ABOUT: &'static str = "DDPG from demonstrations, for continuous actions";
    const DEFAULTS: &'static str = include_str!("../defaults/ddpgfd.toml");
    type Agent = Ddpg;

    fn prepare(&self, agent: &mut Ddpg, shown: &Transitions) {
        if self.normalize_actions {
            agent.actor_mut().scale_to(&shown.actions);
        }
    }

    fn update(
        &self,
        agent: &mut Ddpg,
        samples: &[Sample],
        shown: Vec<f32>,
        moment: Moment,
        log: &mut Diagnostics,
    ) -> Vec<f32> {
        let taken = agent.actor().space.features(&samples[0].transitions.actions);
        let cloning = |actions: Matrix| {
            let distances = tape::row_norms(tape::minus(actions, taken.clone())).square();
            weighted_mean(distances * constant(shown.clone()), self.cloning_weight)
        };
        agent.update_with(samples, Some(&cloning), moment, log)
    }
}
