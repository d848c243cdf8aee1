//! The off-policy loop that SAC, DQN and DDPG share: act, remember, learn from the replay.

use serde::de::DeserializeOwned;
use serde::{Deserialize, Serialize};

use super::{Replay, Sample, Schedule};
use crate::algo::{Actor, ActorShape, Arena, Diagnostics, Experience, HeldNoise, Needs, Setup, Signal, Transitions};
use crate::env::{Failure, Observations, Spec};
use crate::math;
use crate::nn::Parameter;
use crate::seed::{Rng, Seed};
use crate::settings::range;

/// One call of `advance` takes at least this many steps, unless training ends.
pub const ROUND: u64 = 128;

/// The settings of an off-policy learner, with those of its agent.
#[derive(Clone, Serialize, Deserialize)]
pub struct OffPolicySettings<S> {
    /// How long it interacts.
    #[serde(flatten)]
    pub schedule: Schedule,
    /// The networks.
    #[serde(flatten)]
    pub shape: ActorShape,
    /// The most steps in the replay.
    #[serde(deserialize_with = "range::count")]
    pub buffer_size: usize,
    /// The steps of random actions before learning starts.
    #[serde(deserialize_with = "range::count_or_zero")]
    pub warmup_steps: usize,
    /// The steps of each slot between bursts of updates.
    #[serde(deserialize_with = "range::count")]
    pub update_every: usize,
    /// The gradient steps in one burst.
    #[serde(deserialize_with = "range::count")]
    pub updates: usize,
    /// The steps of rewards in a target before it bootstraps.
    #[serde(deserialize_with = "range::count")]
    pub n_step: usize,
    /// What rewards are multiplied by before they are learned from.
    #[serde(deserialize_with = "range::positive")]
    pub reward_scale: f32,
    /// The agent's own settings.
    #[serde(flatten)]
    pub agent: S,
}

/// Networks that learn from transitions, whoever collected them.
pub trait Agent: Serialize + DeserializeOwned + 'static {
    /// One line for `mynah list`.
    const ABOUT: &'static str = "";
    /// The defaults of the RL algorithm made from it.
    const DEFAULTS: &'static str = "";
    /// How many forward passes of a row one update is worth.
    const PASSES: f64;
    /// The agent's own settings.
    type Settings: Clone + Serialize + DeserializeOwned;

    /// Why it cannot act in this environment, if it cannot.
    fn check(spec: &Spec) -> Result<(), String>;

    /// Untrained networks.
    fn new(settings: Self::Settings, shape: &ActorShape, spec: &Spec, seed: Seed) -> Self;

    /// The policy.
    fn actor(&self) -> &Actor;

    /// The policy, to change.
    fn actor_mut(&mut self) -> &mut Actor;

    /// The networks that weight decay applies to.
    fn parameters(&mut self) -> Vec<&mut Parameter> {
        self.actor_mut().parameters()
    }

    /// Exploring actions, in the environment's units.
    fn explore(&self, observations: &Observations, noise: &mut HeldNoise, moment: Moment) -> Vec<f32> {
        let actor = self.actor();
        actor.decide(observations, Some(noise.next(moment.hold, |rng, noise| actor.draw_noise(rng, noise))))
    }

    /// One gradient step. Returns the size of each row's error, if the sample has weights.
    fn update(&mut self, sample: &Sample, moment: Moment, log: &mut Diagnostics) -> Vec<f32>;
}

/// The schedule's values at one step.
#[derive(Clone, Copy)]
pub struct Moment {
    /// The environment steps so far.
    pub steps: u64,
    /// The share of training that is done.
    pub progress: f32,
    /// The annealed learning rate.
    pub learning_rate: f32,
    /// The chance of holding noise.
    pub hold: f32,
}

impl<S> OffPolicySettings<S> {
    /// What an agent alone needs, or why it cannot work.
    pub fn needs<A: Agent>(&self, spec: &Spec) -> Result<Needs, String> {
        self.needs_after::<A>(spec, 0)
    }

    /// The same after updates that are worth this many steps, which it does not take.
    pub fn needs_after<A: Agent>(&self, spec: &Spec, offline: u64) -> Result<Needs, String> {
        let Self { schedule, shape, warmup_steps, .. } = self;
        A::check(spec).and_then(|()| shape.check(spec))?;
        if schedule.steps <= *warmup_steps as u64 && offline == 0 {
            return Err(format!("it would learn nothing, since `steps` is not above `warmup_steps` ({warmup_steps})"));
        }
        let (steps, batch) = (schedule.steps as f64, schedule.batch_size as f64);
        let burst = schedule.slots as f64 * self.update_every as f64;
        let held = burst + steps.min(self.buffer_size as f64);
        Ok(Needs {
            slots: schedule.slots,
            round: burst as u64,
            cost: (steps + offline as f64) * shape.cost(spec) * (4.0 + A::PASSES * batch * self.updates as f64 / burst),
            floats: 4.0 * shape.floats(spec, batch)
                + held * (2.0 * spec.observations.layout().size() + spec.actions.width() as f64 + 3.0),
            ..Needs::default()
        })
    }
}

/// An agent and its replay.
#[derive(Serialize, Deserialize)]
#[serde(bound = "R: Serialize + DeserializeOwned")]
pub struct OffPolicy<A: Agent, R = f32> {
    /// The settings.
    pub settings: OffPolicySettings<A::Settings>,
    /// The networks.
    pub agent: A,
    /// What it has been through.
    pub replay: Replay<R>,
    warmup: HeldNoise,
    noise: HeldNoise,
    batches: Rng,
    done: u64,
}

impl<A: Agent, R: Signal> OffPolicy<A, R> {
    /// An untrained agent with an empty replay.
    pub fn start(settings: OffPolicySettings<A::Settings>, &Setup { spec, seed, .. }: &Setup<R>) -> Self {
        let noise = |name| HeldNoise::new(settings.schedule.slots, spec.actions.width(), seed.stream(name));
        Self {
            agent: A::new(settings.agent.clone(), &settings.shape, spec, seed),
            replay: Replay::new(spec, settings.buffer_size, settings.schedule.slots),
            warmup: noise("warmup"),
            noise: noise("exploration"),
            batches: seed.stream("minibatches"),
            done: 0,
            settings,
        }
    }

    /// The schedule's values now.
    pub fn moment(&self) -> Moment {
        let (schedule, steps) = (&self.settings.schedule, self.done);
        let (progress, learning_rate) =
            (schedule.progress(steps) as f32, schedule.learning_rate * schedule.annealing(steps));
        Moment { steps, progress, learning_rate, hold: schedule.hold(steps) }
    }

    /// The share of its steps that are taken.
    pub fn progress(&self) -> f64 {
        self.settings.schedule.progress(self.done)
    }

    /// Rows of the replay.
    pub fn draw(&mut self, size: usize) -> Vec<usize> {
        self.replay.draw(size, &mut self.batches)
    }

    /// Stretches drawn from the replay. `reward` gives the rewards of its rows.
    pub fn sample(&mut self, size: usize, reward: impl FnMut(&Experience<R>, &[usize]) -> Vec<f32>) -> Sample {
        let rows = self.draw(size);
        self.replay.sample(rows, self.settings.n_step, self.settings.schedule.discount, reward)
    }

    /// One round of acting and learning. After each burst of steps, `learn` is given them and the updates that are due.
    pub fn round(
        &mut self,
        arena: &mut Arena<R>,
        mut learn: impl FnMut(&mut Self, &Transitions, usize),
    ) -> Result<(), Failure> {
        let (end, warmup) = ((self.done + ROUND).min(self.settings.schedule.steps), self.settings.warmup_steps as u64);
        while self.done < end {
            let mut fresh = Experience::new(arena.spec());
            for _ in 0..self.settings.update_every {
                let moment = self.moment();
                let actions = if self.done < warmup {
                    self.warmup.next(moment.hold, |rng, action| self.agent.actor().space.sample(rng, action)).to_vec()
                } else {
                    self.agent.explore(arena.observations(), &mut self.noise, moment)
                };
                arena.step(&actions, &mut fresh)?;
                self.done += self.settings.schedule.slots as u64;
            }
            self.replay.add(&fresh);
            if self.settings.shape.normalize_observations {
                self.agent.actor_mut().observe(&fresh.transitions.observations);
            }
            learn(self, &fresh.transitions, if self.done > warmup { self.settings.updates } else { 0 });
        }
        Ok(())
    }
}

impl<A: Agent> OffPolicy<A> {
    /// The stretches of up to `steps` steps from these rows, with their true rewards and importance weights.
    pub fn rewarded(&self, rows: &[usize], steps: usize, log_rewards: bool) -> Sample {
        let (scale, discount) = (self.settings.reward_scale, self.settings.schedule.discount);
        let shaped = |reward: f32| if log_rewards { math::lnf(1.0 + reward.abs()).copysign(reward) } else { reward };
        let reward = |held: &Experience<f32>, rows: &[usize]| {
            rows.iter().map(|&row| scale * shaped(held.rewards[row])).collect()
        };
        Sample {
            weights: self.replay.weights(rows, self.progress() as f32),
            ..self.replay.sample(rows.into(), steps, discount, reward)
        }
    }
}
