//! The neural policy that the built-in learners train.

use serde::{Deserialize, Serialize};

use super::ActorShape;
use super::imitation::Recovered;
use crate::env::{ActionSpace, Codebook, Failure, Observations, Policy, Reward, Spec, StoredPolicy};
use crate::math;
use crate::nn::tape::Vector;
use crate::nn::{Init, Network, Normalizer, Parameter, categorical, gaussian, squashed};
use crate::seed::Rng;

/// The least scale of an action, as a share of its range, so that one that was never varied can still be learned.
const LEAST_REACH: f32 = 0.005;

/// How a network's outputs become actions. Continuous heads work on [−1, 1], which is mapped onto the bounds.
#[derive(Clone, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Head {
    /// Logits of the choices.
    Categorical,
    /// Values of the choices, of which the best is taken.
    Greedy,
    /// Means, with these log-deviations.
    Gaussian(Parameter),
    /// Means and log-deviations, squashed by tanh.
    Squashed,
    /// One action, squashed by tanh.
    Tanh,
}

impl Head {
    /// The head with a likelihood that suits these actions.
    pub fn for_space(space: &ActionSpace, deviation: f32) -> Self {
        match space {
            ActionSpace::Discrete(_) => Self::Categorical,
            ActionSpace::Continuous(bounds) => Self::Gaussian(vec![math::lnf(deviation); bounds.len()].into()),
        }
    }
}

/// A network from raw observations to actions, with its normalisation.
#[derive(Clone, Serialize, Deserialize)]
#[serde(remote = "Self")]
pub struct Actor {
    /// Standardises the observations' floats.
    pub normalizer: Normalizer,
    /// Maps standardised observations to the head's inputs.
    pub network: Network,
    /// Turns the network's outputs into actions.
    pub head: Head,
    /// The environment's actions, or for a continuous head any range that its [−1, 1] stands for.
    pub space: ActionSpace,
    /// The environment's actions, where `space` is another range.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub bounds: Option<ActionSpace>,
    /// The continuous actions that its choices stand for, if they do.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub centres: Option<Codebook>,
    /// The reward that was recovered with it.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub recovered: Option<Recovered>,
}

crate::codec::checked!(Actor, "the policy's network, head and actions do not fit together");

impl Actor {
    /// An untrained policy.
    pub fn new(spec: &Spec, shape: &ActorShape, head: Head, init: Init, rng: &mut Rng) -> Self {
        let outputs = spec.actions.dimensions() * if matches!(head, Head::Squashed) { 2 } else { 1 };
        let network = shape.network(spec, 0, outputs, init, rng);
        let (normalizer, space) = (Normalizer::new(spec.observations.layout().seen_floats()), spec.actions.clone());
        Self { normalizer, network, head, space, bounds: None, centres: None, recovered: None }
    }

    fn is_sound(&self) -> bool {
        let (count, is_discrete) = (self.space.dimensions(), matches!(self.space, ActionSpace::Discrete(_)));
        let outputs = match &self.head {
            Head::Categorical | Head::Greedy => is_discrete.then_some(count),
            Head::Gaussian(log_deviations) => (!is_discrete && log_deviations.values().len() == count).then_some(count),
            Head::Squashed => (!is_discrete).then(|| 2 * count),
            Head::Tanh => (!is_discrete).then_some(count),
        };
        let gives_actions = match (&self.centres, self.actions()) {
            (None, ActionSpace::Discrete(_)) => self.space == *self.actions(),
            (None, ActionSpace::Continuous(bounds)) => !is_discrete && bounds.len() == count,
            (Some(_), ActionSpace::Discrete(_)) => false,
            (Some(book), ActionSpace::Continuous(bounds)) => {
                is_discrete
                    && [book.count(), book.values().len() / book.count()] == [count, bounds.len()]
                    && bounds.iter().all(|[low, high]| low <= high)
            }
        };
        let columns = usize::from(!self.normalizer.is_blank())..=self.network.inputs();
        outputs == Some(self.network.outputs()) && gives_actions && columns.contains(&self.normalizer.columns().count())
    }

    /// The environment's actions.
    pub fn actions(&self) -> &ActionSpace {
        self.bounds.as_ref().unwrap_or(&self.space)
    }

    /// Fits a continuous head to these actions, where they vary too little for the bounds to be the scale to explore
    /// on. A Gaussian head then works in their deviations from their mean, and a squashed one within their range.
    pub fn scale_to(&mut self, actions: &[f32]) {
        let ActionSpace::Continuous(ranges) = &mut self.space else { return };
        let width = ranges.len();
        self.bounds = Some(ActionSpace::Continuous(ranges.clone()));
        for (column, [low, high]) in ranges.iter_mut().enumerate() {
            let values: Vec<f32> = actions.iter().skip(column).step_by(width).copied().collect();
            let (centre, reach) = if let Head::Squashed | Head::Tanh = self.head {
                let (least, most) = values.iter().fold((*high, *low), |(least, most), &a| (a.min(least), a.max(most)));
                (0.5 * (least + most), 0.5 * (most - least))
            } else {
                let (mean, deviation) = math::mean_and_deviation(&values);
                (mean as f32, deviation as f32)
            };
            let reach = reach.max(LEAST_REACH * (*high - *low));
            (*low, *high) = (centre - reach, centre + reach);
        }
    }

    /// Takes observations into account in its standardisation.
    pub fn observe(&mut self, observations: &Observations) {
        self.normalizer.observe(observations.seen().floats());
    }

    /// Observations whose features are the network's input. Their bytes are still bytes.
    pub fn standardized(&self, observations: &Observations) -> Observations {
        let mut standardized = observations.seen();
        self.normalizer.apply(standardized.floats_mut());
        standardized
    }

    /// Observations as the network's input.
    pub fn inputs(&self, observations: &Observations) -> Vec<f32> {
        self.standardized(observations).into_features()
    }

    /// The network's outputs for raw observations.
    pub fn outputs(&self, observations: &Observations) -> Vec<f32> {
        self.network.infer(&self.inputs(observations))
    }

    /// Draws the noise that one sampled action needs: a uniform number, or standard normals.
    pub fn draw_noise(&self, rng: &mut Rng, noise: &mut [f32]) {
        match self.space {
            ActionSpace::Discrete(_) => noise[0] = rng.unit(),
            ActionSpace::Continuous(_) => rng.fill_normal(noise),
        }
    }

    /// The head's actions for the network's outputs: sampled with this noise, or else the most likely.
    pub fn choose(&self, mut outputs: Vec<f32>, noise: Option<&[f32]>) -> Vec<f32> {
        let width = self.space.dimensions();
        match (&self.head, noise) {
            (Head::Categorical, Some(noise)) => {
                outputs.chunks_exact_mut(width).zip(noise).map(|(row, &unit)| categorical::sample(row, unit)).collect()
            }
            (Head::Categorical | Head::Greedy, _) => outputs.chunks_exact(width).map(categorical::mode).collect(),
            (Head::Gaussian(log_deviations), Some(noise)) => {
                gaussian::sample(&mut outputs, log_deviations.values(), noise);
                outputs
            }
            (Head::Gaussian(_), None) => outputs,
            (Head::Tanh, _) => outputs.into_iter().map(math::tanh).collect(),
            (Head::Squashed, Some(noise)) => squashed::sample(&outputs, width, noise).actions,
            (Head::Squashed, None) => squashed::sample(&outputs, width, &vec![0.0; outputs.len() / 2]).actions,
        }
    }

    /// Actions in the environment's units: sampled with this noise, or else the most likely.
    pub fn decide(&self, observations: &Observations, noise: Option<&[f32]>) -> Vec<f32> {
        let mut actions = self.choose(self.outputs(observations), noise);
        self.space.from_unit(&mut actions);
        actions
    }

    /// The log-deviations of a Gaussian head.
    pub fn log_deviations(&self) -> Option<&Parameter> {
        match &self.head {
            Head::Gaussian(log_deviations) => Some(log_deviations),
            _ => None,
        }
    }

    /// The log-likelihood of the head's actions, for a head from [`Head::for_space`].
    pub fn log_probabilities(&self, outputs: &[f32], actions: &[f32]) -> Vec<f32> {
        match self.log_deviations() {
            Some(log_deviations) => gaussian::log_probabilities(outputs, log_deviations.values(), actions),
            None => categorical::log_probabilities(outputs, self.network.outputs(), actions),
        }
    }

    /// The log-likelihood of the head's actions and the entropy, on a new tape, for a head from [`Head::for_space`].
    pub fn assess(&self, inputs: &[f32], actions: Vec<f32>) -> (Vector, Vector) {
        let outputs = self.network.trace(inputs);
        match self.log_deviations() {
            Some(log_deviations) => gaussian::assess(outputs, log_deviations, &actions),
            None => categorical::assess(outputs, actions),
        }
    }

    /// All that is trained, with the network first.
    pub fn parameters(&mut self) -> Vec<&mut Parameter> {
        match &mut self.head {
            Head::Gaussian(log_deviations) => vec![&mut self.network.parameter, log_deviations],
            _ => vec![&mut self.network.parameter],
        }
    }
}

impl Policy for Actor {
    fn fits(&self, spec: &Spec) -> Result<(), String> {
        let (inputs, actions) = (self.network.inputs(), self.actions());
        match spec.features() == inputs && spec.actions == *actions {
            true => Ok(()),
            false => {
                Err(format!("it takes {inputs} values and gives {actions:?}, which is not what this environment has"))
            }
        }
    }

    fn reward(&self) -> Option<&dyn Reward> {
        self.recovered.as_ref().map(|reward| reward as _)
    }

    fn act(
        &mut self,
        observations: &Observations,
        chance: Option<&mut [Rng]>,
        actions: &mut [f32],
    ) -> Result<(), Failure> {
        let noise = chance.map(|streams| {
            let noise = &mut actions[..observations.rows() * self.space.width()];
            noise.chunks_exact_mut(self.space.width()).zip(streams).for_each(|(row, rng)| self.draw_noise(rng, row));
            &*noise
        });
        let mut chosen = self.decide(observations, noise);
        if let Some(centres) = &self.centres {
            self.space.clip(&mut chosen)?;
            chosen = centres.select(&chosen);
        }
        actions.copy_from_slice(&chosen);
        Ok(())
    }
}

impl StoredPolicy for Actor {
    const KIND: &'static str = "actor";
    const VERSION: u32 = 1;
}
