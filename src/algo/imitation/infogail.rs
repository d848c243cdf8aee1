//! InfoGAIL (Li, Song and Ermon 2017): GAIL whose policy has a latent code that its behaviour must reveal.

use serde::{Deserialize, Serialize};

use super::coded::{evidence, with_codes};
use super::{Adversarial, Coded, Examples, Fit, FitSettings, GailSettings};
use crate::algo::{Actor, ActorShape, Arena, Diagnostics, Head, Hidden, Learner, Needs, Setup, Transitions};
use crate::env::{ActionSpace, End, Failure, Spec};
use crate::math;
use crate::nn::Init;
use crate::seed::Rng;
use crate::settings::range;

/// The settings of `infogail`.
#[derive(Clone, Serialize, Deserialize)]
pub struct InfoGailSettings {
    /// The values that the code can take.
    #[serde(deserialize_with = "codes")]
    pub codes: usize,
    /// λ₁: the weight of the posterior's log-likelihood in the reward.
    #[serde(deserialize_with = "range::non_negative")]
    pub information: f32,
    /// Within an episode that weight falls linearly to zero over this many steps. With 0 it does not fall.
    #[serde(deserialize_with = "range::count_or_zero")]
    pub information_steps: usize,
    /// The gradient steps of behavioural cloning that the policy starts from.
    #[serde(deserialize_with = "range::count_or_zero")]
    pub cloning_updates: usize,
    /// The widths of the posterior's hidden layers.
    #[serde(deserialize_with = "range::layers")]
    pub posterior_hidden: Vec<usize>,
    /// Adam's learning rate for the posterior, whose updates and batches are as the discriminator's.
    #[serde(deserialize_with = "range::positive")]
    pub posterior_learning_rate: f32,
    /// Those of GAIL.
    #[serde(flatten)]
    pub gail: GailSettings,
}

fn codes<'de, D: serde::Deserializer<'de>>(from: D) -> Result<usize, D::Error> {
    range::whole(from, 2, 16).map(|count| count as usize)
}

/// Matches the expert's state-action pairs with a mixture of policies that can be told apart.
#[derive(Serialize, Deserialize)]
pub struct InfoGail {
    trainer: Adversarial,
    expert: Vec<f32>,
    information: f32,
    information_steps: usize,
    posterior: Actor,
    fit: Fit,
    /// The code of each slot's episode.
    codes: Vec<f32>,
    draws: Rng,
}

impl Learner for InfoGail {
    const ABOUT: &'static str = "GAIL with a latent code, which finds the modes of unlabelled demonstrations";
    const DEFAULTS: &'static str =
        concat!(include_str!("../defaults/adversarial.toml"), include_str!("../defaults/infogail.toml"));
    type Settings = InfoGailSettings;
    type Reward = Hidden;
    type Policy = Coded;

    fn needs(settings: &InfoGailSettings, spec: &Spec) -> Result<Needs, String> {
        let needs =
            settings.gail.shared.needs(&spec.seeing(spec.features() + settings.codes), 2 * spec.pair_width())?;
        // Cloning repeats each step under every code, as a transition and as an example.
        let copy_count = if settings.cloning_updates > 0 { settings.codes } else { 0 };
        let cloning_floats = (copy_count * 4 * (spec.pair_width() + settings.codes)) as f64;
        Ok(Needs { floats_per_demonstration_step: needs.floats_per_demonstration_step + cloning_floats, ..needs })
    }

    fn new(
        InfoGailSettings {
            codes,
            information,
            information_steps,
            cloning_updates,
            posterior_hidden,
            posterior_learning_rate,
            gail,
        }: InfoGailSettings,
        setup: &Setup<Hidden>,
    ) -> Self {
        let Setup { spec, seed, .. } = *setup;
        let logit = gail.shared.scorer(setup, 1, spec.actions.dimensions());
        let (mut trainer, shown) = gail.start(logit, &spec.seeing(spec.features() + codes), setup);
        let (judging, generator) = (&trainer.discriminator.settings, &mut trainer.generator);
        let (learning_rate, batch_size) = (judging.discriminator_learning_rate, judging.discriminator_batch_size);
        let (fitting, mut draws) = (FitSettings { learning_rate, batch_size, entropy: 0.0 }, seed.stream("codes"));

        if cloning_updates > 0 {
            // The codes are not known, so each step is shown under every one.
            let every = shown.select(&Vec::from_iter((0..codes * shown.rows()).map(|row| row / codes)));
            let seen = with_codes(
                &every.observations,
                &Vec::from_iter((0..every.rows()).map(|row| (row % codes) as f32)),
                codes,
            );
            let (actor, mut fit) = (&mut generator.actor, Fit::new(fitting.clone(), seed.stream("cloning")));
            if generator.settings.shape.normalize_observations {
                actor.observe(&seen);
            }
            // A clone's narrow spread of continuous actions would leave nothing to explore with.
            let (examples, head) = (Examples::new(actor, &seen, every.actions), actor.head.clone());
            (0..cloning_updates).for_each(|_| _ = fit.step(actor, &examples, 1.0));
            actor.head = head;
        }
        let guessed = Spec { actions: ActionSpace::Discrete(codes), ..spec.seeing(spec.pair_width()) };
        let shape = &ActorShape { hidden: posterior_hidden, ..generator.settings.shape.clone() };
        let mut posterior =
            Actor::new(&guessed, shape, Head::Categorical, Init::Uniform, &mut seed.stream("posterior"));
        let expert = shown.pairs(&spec.actions);
        if shape.normalize_observations {
            posterior.normalizer.observe(&expert);
        }
        let codes =
            draws.choose(generator.settings.schedule.slots, codes).into_iter().map(|code| code as f32).collect();
        let fit = Fit::new(
            FitSettings { learning_rate: posterior_learning_rate, ..fitting },
            seed.stream("posterior batches"),
        );
        Self { trainer, expert, information, information_steps, posterior, fit, codes, draws }
    }

    fn advance(&mut self, arena: &mut Arena<Hidden>, log: &mut Diagnostics) -> Result<(), Failure> {
        let (count, mut taken) = (self.posterior.space.dimensions(), Vec::new());
        let mut renew = |codes: &mut [f32], ends: &[Option<End>]| {
            let ended = codes.iter_mut().rev().zip(ends.iter().rev()).filter(|(_, end)| end.is_some());
            ended.for_each(|(code, _)| *code = self.draws.below(count) as f32);
        };
        let mut rollout = self.trainer.generator.collect_with(arena, |actor, seen, so_far| {
            renew(&mut self.codes, &so_far.ends);
            taken.extend_from_slice(&self.codes);
            actor.outputs(&with_codes(seen, &self.codes, count))
        })?;
        let (steps, actions) = (&mut rollout.experience.transitions, &arena.spec().actions);
        renew(&mut self.codes, &steps.ends);

        let updates = if self.trainer.is_due() { self.trainer.discriminator.settings.discriminator_updates } else { 0 };
        let pairs = evidence(steps, actions);
        let logits = self.trainer.judge(&self.expert, pairs.features(), log);
        let mut rewards = self.trainer.rewards(&logits, steps, log);
        let examples = Examples::new(&self.posterior, &pairs, taken.clone());
        for _ in 0..updates {
            self.fit.step(&mut self.posterior, &examples, self.trainer.generator.annealing());
        }
        // Centred, so that it pays neither for lasting nor for ending.
        let likelihoods = examples.log_probabilities(&self.posterior);
        let mean = math::mean(&likelihoods) as f32;
        let fall = if self.information_steps > 0 { 1.0 / self.information_steps as f32 } else { 0.0 };
        for ((reward, own), &age) in rewards.iter_mut().zip(likelihoods).zip(&steps.ages) {
            *reward += self.information * (1.0 - fall * age as f32).max(0.0) * (own - mean);
        }
        log.record("mutual_information", mean + math::lnf(count as f32));

        let Transitions { observations, next_observations, .. } = steps;
        [observations, next_observations].into_iter().for_each(|seen| *seen = with_codes(seen, &taken, count));
        self.trainer.generator.improve(rollout, &rewards, log);
        Ok(())
    }

    fn progress(&self) -> f64 {
        self.trainer.generator.progress()
    }

    fn policy(&self) -> Coded {
        Coded::new(self.trainer.generator.policy(), self.posterior.clone())
    }
}
