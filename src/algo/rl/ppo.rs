//! Proximal policy optimisation (Schulman et al. 2017).

use serde::{Deserialize, Serialize};

use super::{Optimizer, Round};
use crate::algo::Diagnostics;
use crate::math;
use crate::nn::tape::{self, Scalar, Vector, weighted_mean};
use crate::settings::range;

/// PPO's own settings.
#[derive(Clone, Serialize, Deserialize)]
pub struct Ppo {
    /// ε: how far the probability ratio may move from 1 before it stops paying.
    #[serde(deserialize_with = "range::positive")]
    pub clip: f32,
    /// The weight of the critic's loss.
    #[serde(deserialize_with = "range::positive")]
    pub value_weight: f32,
}

impl Ppo {
    /// The negative of equation 7, as one op where dfdx takes seven.
    fn clipped_loss(&self, log_probabilities: Vector, log_ratios: Vec<f32>, advantages: Vec<f32>) -> Scalar {
        let (low, high, share) = (1.0 - self.clip, 1.0 + self.clip, -1.0 / advantages.len() as f32);
        let (mut ratios, mut gains, mut slopes) = (log_ratios, advantages.clone(), advantages);
        for ((ratio, gain), slope) in ratios.iter_mut().zip(&mut gains).zip(&mut slopes) {
            *ratio = math::expf(*ratio);
            let bounded = ratio.clamp(low, high);
            let (plain, clipped) = (*ratio * *gain, bounded * *gain);
            *gain = if plain < clipped { plain } else { clipped };
            // Where they tie, each has half of the minimum's slope.
            let outside = if plain == clipped { 0.5 } else { f32::from(plain < clipped) };
            *slope *= if bounded == *ratio { 1.0 } else { outside };
        }
        tape::op(log_probabilities, (vec![gains.iter().sum::<f32>() * share], ()), move |upstream, gradient| {
            for ((sum, slope), ratio) in gradient.iter_mut().zip(slopes).zip(ratios) {
                *sum += upstream[0] * share * slope * ratio;
            }
        })
    }
}

impl Optimizer for Ppo {
    const ABOUT: &'static str = "proximal policy optimisation";
    const DEFAULTS: &'static str = include_str!("../defaults/ppo.toml");

    fn improve(&self, round: Round, log: &mut Diagnostics) {
        let Round { actor, critic, adam, .. } = round;
        for rows in round.minibatches {
            let batch = round.batch.select(&rows);
            let inputs = batch.inputs.into_features();
            let (log_probabilities, entropy) = actor.assess(&inputs, batch.actions);
            let mut log_ratios = tape::values(&log_probabilities);
            log_ratios.iter_mut().zip(batch.log_probabilities).for_each(|(new, old)| *new -= old);
            // The second-order estimate of KL(old ‖ new).
            log.record("kl", 0.5 * log_ratios.iter().map(|x| x * x).sum::<f32>() / rows.len() as f32);
            log.record("entropy", math::mean(&tape::values(&entropy)) as f32);

            // Equation 9, a network at a time, while its activations are in the cache.
            let policy_loss = self.clipped_loss(log_probabilities, log_ratios, batch.advantages);
            tape::descend(match round.entropy {
                0.0 => policy_loss,
                weight => policy_loss + weighted_mean(entropy, -weight),
            });
            log.record("value_loss", tape::descend_by(critic.loss(&inputs, batch.targets), self.value_weight));

            let mut parameters = actor.parameters();
            parameters.push(&mut critic.network.parameter);
            adam.step(round.learning_rate, &mut parameters);
        }
    }

    fn passes(&self, epochs: usize) -> f64 {
        2.0 + 6.0 * epochs as f64
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::nn::Parameter;
    use crate::nn::tape::{WithEmptyTape, constant};
    use crate::nn::tests::{leaf, normals};

    #[test]
    fn the_clipped_loss_has_the_value_and_the_gradient_of_its_formula() {
        let ppo = Ppo { clip: 0.2, value_weight: 1.0 };
        let (logs, advantages) = (Vec::from_iter(normals(1, 200).iter().map(|x| 0.3 * x)), normals(2, 200));
        let [own, other] = [(); 2].map(|()| Parameter::from(logs.clone()));
        let ratio = tape::exp(tape::column(leaf(&other, 1)));
        let clipped = ratio.with_empty_tape().clamp(0.8, 1.2) * constant(advantages.clone());
        let expected = tape::descend(weighted_mean((ratio * constant(advantages.clone())).minimum(clipped), -1.0));
        assert_eq!(tape::descend(ppo.clipped_loss(tape::column(leaf(&own, 1)), logs, advantages)), expected);
        assert_eq!(*own.gradient(), *other.gradient());
        assert!((20..100).contains(&own.gradient().iter().filter(|&&slope| slope == 0.0).count()));
    }
}
