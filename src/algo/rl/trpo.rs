//! Trust region policy optimisation (Schulman et al. 2015).

use serde::{Deserialize, Serialize};

use super::{Batch, Optimizer, Round};
use crate::algo::{Actor, Diagnostics};
use crate::math;
use crate::nn::kernels::{add_scaled, dot};
use crate::nn::tape::{self, MeanTo, constant};
use crate::nn::{categorical, gaussian};
use crate::settings::range;

/// Each try of the line search is this much shorter than the last.
const SHRINK: f32 = 0.8;
const TRIES: usize = 10;

/// TRPO's own settings. The learning rate, epochs and batch size are the critic's.
#[derive(Clone, Serialize, Deserialize)]
pub struct Trpo {
    /// δ: the most that one step may move the policy, as a mean KL divergence.
    #[serde(deserialize_with = "range::positive")]
    pub max_kl: f32,
    /// Added to the diagonal of the Fisher matrix.
    #[serde(deserialize_with = "range::non_negative")]
    pub damping: f32,
    /// The most conjugate-gradient iterations.
    #[serde(deserialize_with = "range::count")]
    pub conjugate_steps: usize,
    /// The Fisher matrix is estimated from one row in this many.
    #[serde(deserialize_with = "range::count")]
    pub fisher_stride: usize,
}

impl Optimizer for Trpo {
    const ABOUT: &'static str = "trust region policy optimisation";
    const DEFAULTS: &'static str = include_str!("../defaults/trpo.toml");

    fn improve(&self, round: Round, log: &mut Diagnostics) {
        let Round { actor, critic, adam, batch, .. } = round;

        // At the old policy, the gradient of the surrogate is the plain policy gradient.
        let (log_probabilities, entropy) = actor.assess(&batch.inputs.features(), batch.actions.clone());
        let entropy = entropy.mean();
        log.record("entropy", tape::value(&entropy));
        tape::descend((log_probabilities * constant(batch.advantages.clone())).mean() + entropy * round.entropy);
        let gradient: Vec<f32> = actor.parameters().iter().flat_map(|parameter| parameter.take_gradient()).collect();
        log.record("gradient_norm", dot(&gradient, &gradient).sqrt());

        let sample = batch.select(&(0..batch.targets.len()).step_by(self.fisher_stride).collect::<Vec<_>>());
        let (direction, curvature) = {
            let fisher = fisher(actor, &sample.inputs.into_features(), self.damping);
            let direction = conjugate_gradient(&fisher, &gradient, self.conjugate_steps);
            let curvature = dot(&direction, &fisher(&direction));
            (direction, curvature)
        };
        let max_kl = self.max_kl * round.annealing;
        if curvature > 0.0 {
            let length = (2.0 * max_kl / curvature).sqrt();
            log.record("kl", line_search(actor, batch, &direction, length, max_kl, round.entropy));
        }

        for rows in round.minibatches {
            let batch = batch.select(&rows);
            log.record("value_loss", tape::descend(critic.loss(&batch.inputs.into_features(), batch.targets)));
            adam.step(round.learning_rate, &mut [&mut critic.network.parameter]);
        }
    }

    fn passes(&self, epochs: usize) -> f64 {
        9.0 + 3.0 * epochs as f64 + 4.0 * (self.conjugate_steps + 1) as f64 / self.fisher_stride as f64
    }

    fn rows_at_once(&self, rollout: f64, _: f64) -> f64 {
        rollout
    }
}

/// The damped Fisher matrix Jᵀ M J (appendix C.1), as a function that multiplies a vector of all parameters.
fn fisher(actor: &Actor, inputs: &[f32], damping: f32) -> impl Fn(&[f32]) -> Vec<f32> + use<> {
    type Metric = Box<dyn Fn(&mut [f32])>;
    let ((pass, logits), weights) = (actor.network.pass(inputs), actor.network.parameter.values().len());
    let metric: Metric = match actor.log_deviations() {
        Some(log_deviations) => Box::new(gaussian::fisher(log_deviations.values())),
        None => Box::new(categorical::fisher(&logits, actor.network.outputs())),
    };
    move |vector| {
        let mut product: Vec<f32> = vector.iter().map(|value| damping * value).collect();
        let mut tangent = pass.jacobian_times(&vector[..weights]);
        metric(&mut tangent);
        tangent.iter_mut().for_each(|value| *value /= pass.rows() as f32);
        pass.backward(&tangent, Some(&mut product[..weights]), None);
        add_scaled(&mut product[weights..], gaussian::LOG_DEVIATION_FISHER, &vector[weights..]);
        product
    }
}

/// Approximately solves `matrix × x = target` for a positive definite matrix.
fn conjugate_gradient(matrix: impl Fn(&[f32]) -> Vec<f32>, target: &[f32], steps: usize) -> Vec<f32> {
    let (mut solution, mut residual, mut search) = (vec![0.0; target.len()], target.to_vec(), target.to_vec());
    let mut error = dot(target, target);
    for _ in 0..steps {
        let image = matrix(&search);
        let curvature = dot(&search, &image);
        if error < 1e-10 || curvature <= 0.0 {
            break;
        }
        add_scaled(&mut solution, error / curvature, &search);
        add_scaled(&mut residual, -error / curvature, &image);
        let previous = std::mem::replace(&mut error, dot(&residual, &residual));
        search.iter_mut().zip(&residual).for_each(|(search, residual)| *search = residual + error / previous * *search);
    }
    solution
}

/// Takes the longest step that improves the surrogate within the trust region, if any does. Returns its divergence.
fn line_search(actor: &mut Actor, batch: &Batch, direction: &[f32], mut length: f32, max_kl: f32, entropy: f32) -> f32 {
    let surrogate = |actor: &Actor, outputs: &[f32]| {
        let new = actor.log_probabilities(outputs, &batch.actions);
        let terms = new.iter().zip(&batch.log_probabilities).zip(&batch.advantages);
        // The entropy of the new policy is the importance-weighted mean of its negative log-likelihood.
        let gains = terms.map(|((new, old), advantage)| math::expf(new - old) * (advantage - entropy * new));
        math::mean(&gains.collect::<Vec<f32>>())
    };
    let old_outputs = batch.inputs.map_features(|rows| actor.network.infer(rows));
    let before = surrogate(actor, &old_outputs);
    for _ in 0..TRIES {
        let (mut candidate, mut rest) = (actor.clone(), direction);
        for parameter in candidate.parameters() {
            let own = rest.split_off(..parameter.values().len()).expect("a direction for every parameter");
            add_scaled(parameter.values_mut(), length, own);
        }
        let outputs = batch.inputs.map_features(|rows| candidate.network.infer(rows));
        let divergence = match actor.log_deviations().zip(candidate.log_deviations()) {
            Some((old, new)) => gaussian::divergence((&old_outputs, old.values()), (&outputs, new.values())),
            None => categorical::divergence(&old_outputs, &outputs, actor.network.outputs()),
        };
        if divergence <= max_kl && surrogate(&candidate, &outputs) > before {
            *actor = candidate;
            return divergence;
        }
        length *= SHRINK;
    }
    0.0
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn conjugate_gradient_solves_a_small_system_exactly() {
        let solution = conjugate_gradient(|x| vec![4.0 * x[0] + x[1], x[0] + 3.0 * x[1]], &[1.0, 2.0], 10);
        assert!((solution[0] - 1.0 / 11.0).abs() < 1e-6 && (solution[1] - 7.0 / 11.0).abs() < 1e-6);
    }
}
