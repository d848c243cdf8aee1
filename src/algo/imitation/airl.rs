//! Adversarial inverse reinforcement learning (Fu, Luo and Levine 2018).

use serde::{Deserialize, Serialize};

use super::reservoir::Reservoir;
use super::{Adversarial, Examples, GailSettings, Logit, Recovered, Shaping};
use crate::algo::{Actor, Arena, Diagnostics, Hidden, Learner, Needs, Scorer, Setup, Transitions};
use crate::env::{Failure, Spec};
use crate::math;
use crate::nn::tape::{self, Matrix, Vector, constant};
use crate::nn::{Init, Network, Parameter};
use crate::settings::range;

/// The settings of `airl`.
#[derive(Clone, Serialize, Deserialize)]
pub struct AirlSettings {
    /// Whether the reward term sees the action as well as the state.
    pub reward_sees_actions: bool,
    /// The widths of the shaping term's hidden layers.
    #[serde(deserialize_with = "range::layers")]
    pub shaping_hidden: Vec<usize>,
    /// The weight of −ln π in the policy's reward.
    #[serde(deserialize_with = "range::non_negative")]
    pub entropy_reward: f32,
    /// The discriminator also trains against this many steps, drawn evenly from all earlier rollouts.
    #[serde(deserialize_with = "range::count_or_zero")]
    pub memory: usize,
    /// Those of GAIL, whose discriminator is the reward term.
    #[serde(flatten)]
    pub gail: GailSettings,
}

/// The logit g + γ h(s′) − h(s) − ln π(a | s) of equation 4, on rows of: what g sees, s′, h(s′)'s weight, and ln π.
#[derive(Serialize, Deserialize)]
struct Shaped {
    reward: Recovered,
    shaping: Shaping,
}

impl Shaped {
    fn rows(&self, steps: &Transitions, actor: &Actor) -> Vec<f32> {
        let likelihoods = Examples::new(actor, &steps.observations, steps.actions.clone()).log_probabilities(actor);
        let (seen, next) = (self.reward.rows(steps.steps()), steps.next_observations.features());
        tape::join_rows(&[&seen, &next, &self.shaping.weights(&steps.ends), &likelihoods], steps.rows())
    }

    /// The inputs of g, of h at s and of h at s′, then the last two columns.
    fn split(&self, rows: &[f32]) -> [Vec<f32>; 5] {
        let (g, h, width) = (&self.reward.term, &self.shaping.potential, self.width());
        let part = |range| tape::columns(rows, width, range);
        let [here, next] = [0..h.width(), g.width()..width - 2].map(|range| h.inputs(part(range)));
        [g.inputs(part(0..g.width())), here, next, part(width - 2..width - 1), part(width - 1..width)]
    }
}

impl Logit for Shaped {
    fn width(&self) -> usize {
        self.reward.term.width() + self.shaping.potential.width() + 2
    }

    fn observe(&mut self, rows: &[f32]) {
        let width = self.width();
        for scorer in [&mut self.reward.term, &mut self.shaping.potential] {
            scorer.observe(&tape::columns(rows, width, 0..scorer.width()));
        }
    }

    /// Each network standardises its own columns, in `split`.
    fn standardize(&self, _: &mut [f32]) {}

    fn infer(&self, rows: &[f32]) -> Vec<f32> {
        // A tape keeps its activations, so a rollout goes through in parts that stay in the cache.
        rows.chunks(512 * self.width()).flat_map(|rows| tape::values(&self.trace(rows))).collect()
    }

    fn trace(&self, rows: &[f32]) -> Vector {
        let (g, h, [seen, here, next, weights, likelihoods]) =
            (&self.reward.term, &self.shaping.potential, self.split(rows));
        g.trace(&seen) + h.trace(&next) * constant(weights) - h.trace(&here) - constant(likelihoods)
    }

    fn slopes(&self, rows: &[f32]) -> Vec<Matrix> {
        let [seen, here, ..] = self.split(rows);
        self.reward.term.slopes(&seen).into_iter().chain(self.shaping.potential.slopes(&here)).collect()
    }

    fn parameters(&mut self) -> Vec<&mut Parameter> {
        vec![&mut self.reward.term.network.parameter, &mut self.shaping.potential.network.parameter]
    }
}

/// Imitates through a discriminator that has the form of an advantage, and so recovers a reward.
#[derive(Serialize, Deserialize)]
pub struct Airl {
    trainer: Adversarial<Shaped>,
    shown: Transitions,
    entropy_reward: f32,
    /// The policy's entropy on the last rollout.
    entropy: f32,
    past: Reservoir,
}

impl Learner for Airl {
    const ABOUT: &'static str = "adversarial inverse reinforcement learning, which recovers a reward";
    const DEFAULTS: &'static str =
        concat!(include_str!("../defaults/adversarial.toml"), include_str!("../defaults/airl.toml"));
    type Settings = AirlSettings;
    type Reward = Hidden;
    type Policy = Actor;

    fn needs(settings: &AirlSettings, spec: &Spec) -> Result<Needs, String> {
        if settings.memory > 0 && settings.gail.shared.discriminator.discriminator_window > 0 {
            return Err("`discriminator_window` would leave out its `memory`, so one of them must be 0".into());
        }
        let mut both = settings.gail.shared.clone();
        both.discriminator.discriminator_hidden.extend(settings.shaping_hidden.repeat(2));
        let (needs, held) =
            (both.needs(spec, spec.pair_width() + 2 * spec.features())?, 6 * settings.memory * spec.pair_width());
        Ok(Needs { recovers_reward: true, floats: needs.floats + held as f64, ..needs })
    }

    fn new(settings: AirlSettings, setup: &Setup<Hidden>) -> Self {
        let (&Setup { spec, seed, .. }, shared) = (setup, &settings.gail.shared);
        let actions = settings.reward_sees_actions.then(|| spec.actions.clone());
        let term = shared.scorer(setup, 1, actions.as_ref().map_or(0, |actions| actions.dimensions()));
        let (hidden, activation) = (&settings.shaping_hidden, shared.discriminator.discriminator_activation);
        let (vision, rng) = (shared.generator.shape.vision(spec, 1), &mut seed.stream("shaping"));
        let potential = Network::seeing(vision, spec.features(), hidden, 1, activation, Init::Uniform, rng);
        let logit = Shaped {
            reward: Recovered { term, on_arrival: false, actions, offsets: [0.0; 2], shaping: None },
            shaping: Shaping { potential: Scorer::new(potential), discount: shared.generator.schedule.discount },
        };
        let (trainer, shown) = settings.gail.start(logit, spec, setup);
        Self {
            trainer,
            shown,
            entropy_reward: settings.entropy_reward,
            entropy: 0.0,
            past: Reservoir::new(spec, settings.memory, seed.stream("memory")),
        }
    }

    fn advance(&mut self, arena: &mut Arena<Hidden>, log: &mut Diagnostics) -> Result<(), Failure> {
        let rollout = self.trainer.generator.collect(arena)?;
        let steps = &rollout.experience.transitions;
        let (is_due, discriminator) = (self.trainer.is_due(), &mut self.trainer.discriminator);
        let mut draw = |all: &Transitions| all.select(&discriminator.enough_of(if is_due { all.rows() } else { 0 }));
        let [shown, past] = [draw(&self.shown), draw(&self.past.held)];
        let (actor, width) = (&self.trainer.generator.actor, discriminator.logit.width());
        let [expert, mut own, rows] = [&shown, &past, steps].map(|side| discriminator.logit.rows(side, actor));
        own.extend_from_slice(&rows);
        self.trainer.fit(&expert, &own, log);
        self.past.offer(steps);

        // What is taken back of −ln π is centred, or it would pay for ending early or late.
        let (likelihoods, mut logits) =
            (tape::columns(&rows, width, width - 1..width), self.trainer.discriminator.logits(rows));
        self.entropy = -math::mean(&likelihoods) as f32;
        let taken_back = likelihoods.iter().map(|own| (1.0 - self.entropy_reward) * (own + self.entropy));
        logits.iter_mut().zip(taken_back).for_each(|(logit, back)| *logit += back);
        let rewards = self.trainer.rewards(&logits, steps, log);
        self.trainer.generator.improve(rollout, &rewards, log);
        Ok(())
    }

    fn progress(&self) -> f64 {
        self.trainer.generator.progress()
    }

    fn policy(&self) -> Actor {
        let Shaped { reward, shaping } = &self.trainer.discriminator.logit;
        let [live, ending] = self.trainer.offsets;
        let recovered =
            Recovered { offsets: [live + self.entropy, ending], shaping: Some(shaping.clone()), ..reward.clone() };
        Actor { recovered: Some(recovered), ..self.trainer.generator.policy() }
    }
}
