//! Maximum causal entropy inverse reinforcement learning (Ziebart, Bagnell and Dey 2010).

use serde::{Deserialize, Serialize};

use super::{Index, Recovered, SoftPlan, TablePolicy};
use crate::algo::{ActorShape, Arena, Diagnostics, Learner, Needs, Scorer, Setup, StatesOnly};
use crate::env::{ActionSpace, Failure, Spec};
use crate::nn::{Adam, Init};
use crate::settings::range;

/// The gradient steps in one call of `advance`.
const ROUND: u64 = 5;

/// The settings of `maxent`.
#[derive(Clone, Serialize, Deserialize)]
pub struct MaxEntSettings {
    /// The gradient steps, each on a new plan.
    #[serde(deserialize_with = "range::steps")]
    pub updates: u64,
    /// Adam's learning rate.
    #[serde(deserialize_with = "range::positive")]
    pub learning_rate: f32,
    /// Whether that falls linearly to zero.
    pub anneal: bool,
    /// The reward's network. With no hidden layer it is linear in the observation.
    #[serde(flatten)]
    pub shape: ActorShape,
}

/// What the demonstrations say, for each episode on average.
#[derive(Serialize, Deserialize)]
struct Shown {
    /// The arrivals in each state.
    visits: Vec<f32>,
    /// The step and the state at which each starts. One that stops short of the horizon also leaves, with a negative
    /// weight, so that it is compared over its own steps alone.
    joining: Vec<(usize, usize, f32)>,
}

impl Shown {
    fn new(setup: &Setup<StatesOnly>, index: &Index, states: usize) -> Result<Self, Failure> {
        let steps = setup.transitions(1);
        let (from, to) = (index.find(&steps.observations)?, index.find(&steps.next_observations)?);
        let (share, horizon) = (1.0 / steps.ends.iter().flatten().count() as f32, setup.spec.horizon);
        let (mut visits, mut joining) = (vec![0.0; states], Vec::new());
        for (row, age) in steps.ages.iter().map(|&age| age as usize).enumerate().filter(|&(_, age)| age < horizon) {
            joining.extend((age == 0).then_some((0, from[row], share)));
            visits[to[row]] += share * if steps.terminated(row) { (horizon - age) as f32 } else { 1.0 };
            joining.extend((steps.ends[row].is_some() && !steps.terminated(row)).then_some((age + 1, to[row], -share)));
        }
        Ok(Self { visits, joining })
    }
}

/// Finds a reward of states under which the policy of maximum causal entropy visits them as the expert does.
#[derive(Serialize, Deserialize)]
pub struct MaxEnt {
    settings: MaxEntSettings,
    horizon: usize,
    index: Index,
    successors: Vec<Vec<(usize, f32)>>,
    /// Every state, as the reward's input.
    inputs: Vec<f32>,
    /// `None` if a demonstration leaves the table.
    shown: Option<Shown>,
    reward: Scorer,
    adam: Adam,
    done: u64,
}

impl Learner for MaxEnt {
    const ABOUT: &'static str = "maximum causal entropy inverse reinforcement learning, for tabular tasks";
    const DEFAULTS: &'static str = include_str!("../defaults/maxent.toml");
    type Settings = MaxEntSettings;
    type Reward = StatesOnly;
    type Policy = TablePolicy;

    fn needs(settings: &MaxEntSettings, spec: &Spec) -> Result<Needs, String> {
        let ActionSpace::Discrete(actions) = spec.actions else { return Err("it needs discrete actions".into()) };
        settings.shape.check(spec)?;
        // The count of states is not in a spec, so a few thousand are supposed.
        let (states, plan) = (3000.0, (spec.horizon * actions) as f64);
        Ok(Needs {
            demonstrations: true,
            table: true,
            recovers_reward: true,
            cost: settings.updates as f64 * states * (3.0 * settings.shape.cost(spec) + 300.0 * plan),
            floats: settings.shape.floats(spec, states) + states * plan,
            ..Needs::default()
        })
    }

    fn new(settings: MaxEntSettings, setup: &Setup<StatesOnly>) -> Self {
        let (table, mut rng) = (setup.table.expect("its needs ask for one"), setup.seed.stream("reward"));
        let mut reward = Scorer::new(settings.shape.network(setup.spec, 0, 1, Init::Uniform, &mut rng));
        if settings.shape.normalize_observations {
            reward.normalizer.observe(&table.states.features());
        }
        let index = Index::new(&table.states);
        Self {
            horizon: setup.spec.horizon,
            successors: table.successors.clone(),
            inputs: reward.inputs(table.states.features()),
            shown: Shown::new(setup, &index, table.states.rows()).ok(),
            adam: Adam::default(),
            done: 0,
            index,
            reward,
            settings,
        }
    }

    fn advance(&mut self, _: &mut Arena<StatesOnly>, log: &mut Diagnostics) -> Result<(), Failure> {
        let outside = || Failure::Run("a demonstration has a state that is not in the environment's table".into());
        let (shown, network) = (self.shown.as_ref().ok_or_else(outside)?, &mut self.reward.network);
        for _ in 0..ROUND.min(self.settings.updates - self.done) {
            let (pass, rewards) = network.pass(&self.inputs);
            let plan = SoftPlan::new(&self.successors, &rewards, self.horizon);
            // The gradient of the negative log-likelihood, with respect to each state's reward.
            let mut excess = plan.visits(&self.successors, &shown.joining);
            excess.iter_mut().zip(&shown.visits).for_each(|(own, shown)| *own -= shown);
            log.record("visitation_error", excess.iter().map(|excess| excess.abs()).sum::<f32>() / self.horizon as f32);
            pass.backward(&excess, Some(&mut network.parameter.gradient()), None);

            let left = if self.settings.anneal { 1.0 - self.done as f32 / self.settings.updates as f32 } else { 1.0 };
            self.adam.step(self.settings.learning_rate * left, &mut [&mut network.parameter]);
            self.done += 1;
        }
        Ok(())
    }

    fn progress(&self) -> f64 {
        self.done as f64 / self.settings.updates as f64
    }

    fn policy(&self) -> TablePolicy {
        let plan = SoftPlan::new(&self.successors, &self.reward.network.infer(&self.inputs), self.horizon);
        let recovered =
            Recovered { term: self.reward.clone(), on_arrival: true, actions: None, offsets: [0.0; 2], shaping: None };
        TablePolicy { index: self.index.clone(), plan, recovered, ages: Vec::new() }
    }
}
