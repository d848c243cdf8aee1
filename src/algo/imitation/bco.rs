//! Behavioural cloning from observation (Torabi, Warnell and Stone 2018).

use serde::{Deserialize, Serialize};

use super::{CloningSettings, Examples, Fit};
use crate::algo::{Actor, Arena, Diagnostics, Experience, HeldNoise, Learner, Needs, Setup, StatesOnly, Transitions};
use crate::env::{Failure, Noisy, Observations, Policy, Spec};
use crate::seed::Rng;
use crate::settings::range;

/// The settings of `bco`.
#[derive(Clone, Serialize, Deserialize)]
pub struct BcoSettings {
    /// The steps of random actions before the demonstrations are seen.
    #[serde(deserialize_with = "range::count")]
    pub steps_before: usize,
    /// α: each later round takes this many times as many steps. With 0 there are none.
    #[serde(deserialize_with = "range::non_negative")]
    pub alpha: f32,
    /// The later rounds.
    #[serde(deserialize_with = "range::count")]
    pub rounds: usize,
    /// The environments stepped side by side.
    #[serde(deserialize_with = "range::count")]
    pub slots: usize,
    /// The chance that a random action is kept for another step.
    #[serde(deserialize_with = "range::fraction")]
    pub hold_noise: f32,
    /// In later rounds, the chance of a random discrete action, or the deviation of the noise on a continuous one as a
    /// share of half its range.
    #[serde(deserialize_with = "range::fraction")]
    pub noise: f32,
    /// The fit of the inverse model, and of the policy, in each round.
    #[serde(flatten)]
    pub cloning: CloningSettings,
}

impl BcoSettings {
    fn later_rounds(&self) -> usize {
        if self.alpha > 0.0 { self.rounds } else { 0 }
    }

    /// The steps of each slot in the first round, or in a later one.
    fn round_steps(&self, is_first: bool) -> f64 {
        let share = if is_first { 1.0 } else { f64::from(self.alpha) };
        ((share * self.steps_before as f64).round() / self.slots as f64).ceil().max(1.0)
    }
}

/// Learns which action makes which change of state, and clones the actions that this infers for the expert.
#[derive(Serialize, Deserialize)]
pub struct Bco {
    settings: BcoSettings,
    shown: Transitions<()>,
    /// From a state and its change to the action.
    inverse: Actor,
    met: Examples,
    actor: Actor,
    fits: [Fit; 2],
    random: HeldNoise,
    streams: Vec<Rng>,
    rounds: usize,
}

fn changes<A>(steps: &Transitions<A>) -> Observations {
    Observations::from_vectors(steps.changes(), 2 * steps.observations.layout().features())
}

impl Bco {
    /// Acts at random in the first round, and by the policy with noise in later ones.
    fn interact(&mut self, arena: &mut Arena<StatesOnly>) -> Result<Transitions, Failure> {
        let (mut met, space, settings) = (Experience::new(arena.spec()), arena.spec().actions.clone(), &self.settings);
        let policy = Box::new(self.actor.clone());
        let mut noisy = Noisy { policy, sampled: false, space: space.clone(), noise: settings.noise };
        let mut actions = vec![0.0; settings.slots * space.width()];
        for _ in 0..settings.round_steps(self.rounds == 0) as u64 {
            match self.rounds {
                0 => actions.copy_from_slice(self.random.next(settings.hold_noise, |rng, row| space.sample(rng, row))),
                _ => noisy.act(arena.observations(), Some(&mut self.streams), &mut actions)?,
            }
            arena.step(&actions, &mut met)?;
        }
        Ok(met.transitions)
    }
}

impl Learner for Bco {
    const ABOUT: &'static str = "behavioural cloning from observation, without the expert's actions";
    const DEFAULTS: &'static str = include_str!("../defaults/bco.toml");
    type Settings = BcoSettings;
    type Reward = StatesOnly;
    type Policy = Actor;

    fn needs(settings: &BcoSettings, spec: &Spec) -> Result<Needs, String> {
        let (later, slots) = (settings.later_rounds(), settings.slots);
        let steps = slots as f64 * (settings.round_steps(true) + later as f64 * settings.round_steps(false));
        let needs = settings.cloning.needs(&spec.seeing(2 * spec.features()), 2 * (later + 1))?;
        Ok(Needs {
            slots,
            floats: 2.0 * needs.floats + 6.0 * steps * spec.pair_width() as f64,
            floats_per_demonstration_step: 4.0 * spec.features() as f64,
            ..needs
        })
    }

    fn new(settings: BcoSettings, setup: &Setup<StatesOnly>) -> Self {
        let (&Setup { spec, seed, .. }, cloning) = (setup, &settings.cloning);
        let inverse = cloning.actor(&spec.seeing(2 * spec.features()), &mut seed.stream("inverse model"));
        Self {
            met: Examples::new(&inverse, &changes(&Transitions::new(spec)), Vec::new()),
            shown: setup.transitions(cloning.subsample),
            inverse,
            actor: cloning.actor(spec, &mut seed.stream("actor")),
            fits: ["inverse batches", "minibatches"].map(|name| Fit::new(cloning.fit.clone(), seed.stream(name))),
            random: HeldNoise::new(settings.slots, spec.actions.width(), seed.stream("warmup")),
            streams: (0..settings.slots).map(|slot| seed.nth(slot).stream("exploration")).collect(),
            rounds: 0,
            settings,
        }
    }

    fn advance(&mut self, arena: &mut Arena<StatesOnly>, log: &mut Diagnostics) -> Result<(), Failure> {
        let fresh = self.interact(arena)?;
        let (cloning, [of_inverse, of_actor], seen) = (&self.settings.cloning, &mut self.fits, changes(&fresh));
        if self.rounds == 0 {
            // Changes are small beside states, so these are standardised whatever the policy's inputs are.
            self.inverse.observe(&seen);
        }
        self.met.extend(Examples::new(&self.inverse, &seen, fresh.actions));
        log.record("inverse_loss", cloning.train(of_inverse, &mut self.inverse, &self.met));

        let mut inferred = self.inverse.decide(&changes(&self.shown), None);
        arena.spec().actions.clip(&mut inferred)?;
        if self.rounds == 0 {
            cloning.standardize(&mut self.actor, &self.shown.observations, &inferred);
        }
        let examples = Examples::new(&self.actor, &self.shown.observations, inferred);
        log.record("training_loss", cloning.train(of_actor, &mut self.actor, &examples));
        self.rounds += 1;
        Ok(())
    }

    fn progress(&self) -> f64 {
        self.rounds as f64 / (self.settings.later_rounds() + 1) as f64
    }

    fn steps_before(&self) -> u64 {
        (self.rounds.min(1) * self.settings.slots) as u64 * self.settings.round_steps(true) as u64
    }

    fn policy(&self) -> Actor {
        self.actor.clone()
    }
}
