//! Deep Q-learning from demonstrations (Hester et al. 2018).

use serde::{Deserialize, Serialize};

use super::{Dqn, Guidance, Moment, Sample};
use crate::algo::Diagnostics;
use crate::nn::categorical;
use crate::nn::tape::{self, Matrix, Scalar, WithEmptyTape, constant, weighted_mean};
use crate::settings::range;

/// DQN with a loss that keeps the demonstrated action's value above the others.
#[derive(Serialize, Deserialize)]
pub struct Dqfd {
    /// By how much it should be above them.
    #[serde(deserialize_with = "range::non_negative")]
    margin: f32,
    /// The weight of that loss.
    #[serde(deserialize_with = "range::non_negative")]
    margin_weight: f32,
}

impl Dqfd {
    /// J_E = maxₐ [Q(s, a) + l(a_E, a)] − Q(s, a_E), on the rows that are marked as shown.
    fn margin_loss(&self, values: Matrix, taken: &[f32], shown: &[f32]) -> Scalar {
        let (choices, mut raised) = (tape::shape(&values).1, tape::values(&values));
        let rival = |(row, &taken): (&mut [f32], &f32)| {
            row[taken as usize] -= self.margin;
            categorical::mode(row) as usize
        };
        let rivals: Vec<usize> = raised.chunks_exact_mut(choices).zip(taken).map(rival).collect();
        let margins =
            rivals.iter().zip(taken).map(|(&rival, &taken)| if rival == taken as usize { 0.0 } else { self.margin });
        let (margins, own) = (
            constant(margins.collect()),
            tape::pick(values.with_empty_tape(), taken.iter().map(|&action| action as usize)),
        );
        weighted_mean((tape::pick(values, rivals) + margins - own) * constant(shown.into()), self.margin_weight)
    }
}

impl Guidance for Dqfd {
    const ABOUT: &'static str = "deep Q-learning from demonstrations, for discrete actions";
    const DEFAULTS: &'static str = include_str!("../defaults/dqfd.toml");
    type Agent = Dqn;

    fn update(
        &self,
        agent: &mut Dqn,
        samples: &[Sample],
        shown: Vec<f32>,
        moment: Moment,
        log: &mut Diagnostics,
    ) -> Vec<f32> {
        agent.update_with(
            samples,
            Some(&|values| self.margin_loss(values, &samples[0].transitions.actions, &shown)),
            moment,
            log,
        )
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_margin_loss_lifts_a_demonstrated_action_until_it_leads_by_the_margin() {
        let (send, receive) = std::sync::mpsc::channel();
        // It trails by 1, leads by too little, leads by enough, and trails but is the agent's own.
        let values = [[1.0, 2.0, 0.0], [1.0, 0.0, 0.5], [0.0, 0.0, 0.9], [0.0, 5.0, 0.0]];
        let values = tape::source(values.concat(), (4, 3), move |gradient| send.send(gradient.to_vec()).unwrap());
        let loss =
            Dqfd { margin: 0.8, margin_weight: 4.0 }.margin_loss(values, &[0.0, 0.0, 2.0, 0.0], &[1.0, 1.0, 1.0, 0.0]);
        assert!((tape::descend(loss) - (1.8 + 0.3)).abs() < 1e-6);
        assert_eq!(receive.recv().unwrap(), [[-1.0, 1.0, 0.0], [-1.0, 0.0, 1.0], [0.0; 3], [0.0; 3]].concat());
    }
}
