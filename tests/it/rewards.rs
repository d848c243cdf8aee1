//! Recovered rewards: MaxEnt IRL against brute-force enumeration, and fresh policies on AIRL's reward.

use mynah::Registry;
use mynah::algo::imitation::SoftPlan;
use mynah::env::*;
use mynah::math::{exp, ln};
use mynah::seed::Rng;
use serde::{Deserialize, Serialize};

use crate::support::{Sandbox, Trained, load};

const STATES: usize = 9;
const HORIZON: usize = 6;

/// Three by three, from one corner toward the other. A move may slip and leave the agent where it was.
#[derive(Clone, Serialize, Deserialize)]
struct Grid {
    slip: f32,
    /// Whether the far corner ends an episode.
    ends: bool,
}

fn moved(state: usize, action: usize) -> usize {
    let (row, column) = (state / 3, state % 3);
    [3 * row + (column + 1).min(2), 3 * (row + 1).min(2) + column, state - column.min(1), state - 3 * row.min(1)]
        [action]
}

fn state(seen: Observation) -> usize {
    seen.floats.iter().position(|&value| value == 1.0).unwrap()
}

impl Task for Grid {
    type State = usize;

    fn spec(&self) -> Spec {
        Spec {
            observations: ObservationSpace::vector(STATES),
            actions: ActionSpace::Discrete(4),
            horizon: HORIZON,
            success: "the far corner".into(),
            ranked_by: Ranking::Return,
            settable: false,
            exact: false,
            default_expert: "corner".into(),
        }
    }

    fn start(&self, _: &mut Rng) -> usize {
        0
    }

    fn step(&self, state: &mut usize, action: &[f32], rng: &mut Rng) -> (f32, bool) {
        *state = if rng.unit() < self.slip { *state } else { moved(*state, action[0] as usize) };
        (f32::from(*state == 8), self.ends && *state == 8)
    }

    fn observe(&self, &state: &usize, observation: ObservationMut) {
        observation.floats.iter_mut().enumerate().for_each(|(place, value)| *value = f32::from(place == state));
    }

    fn succeeded(&self, &state: &usize, _: End) -> bool {
        state == 8
    }

    fn table(&self) -> Option<Table> {
        let states = Observations::from_vectors(
            ActionSpace::Discrete(STATES).features(&[0., 1., 2., 3., 4., 5., 6., 7., 8.]),
            STATES,
        );
        let next = |pair: usize| match pair / 4 {
            8 if self.ends => Vec::new(),
            state => vec![(moved(state, pair % 4), 1.0 - self.slip), (state, self.slip)],
        };
        Some(Table { states, successors: (0..4 * STATES).map(next).collect() })
    }

    fn scripts(&self) -> Vec<(&'static str, Box<dyn Policy>)> {
        vec![("corner", Script::boxed(|seen, action| action[0] = f32::from(state(seen) % 3 == 2)))]
    }
}

/// The expected arrivals in each state when a sequence of actions has a chance in proportion to exp(return), by
/// listing all 4,096 of them. Without slips that is the distribution of maximum causal entropy.
fn enumerated(rewards: &[f32], ends: bool) -> Vec<f64> {
    let (mut visits, mut total) = (vec![0.0; STATES], 0.0);
    for sequence in 0..1usize << (2 * HORIZON) {
        let path = (0..HORIZON).scan(0, |at, step| {
            *at = if ends && *at == 8 { 8 } else { moved(*at, sequence >> (2 * step) & 3) };
            Some(*at)
        });
        let weight = exp(path.clone().map(|state| f64::from(rewards[state])).sum());
        path.for_each(|state| visits[state] += weight);
        total += weight;
    }
    visits.iter().map(|visits| visits / total).collect()
}

/// The soft value and the expected arrivals from a state, by walking the whole tree of actions and slips.
fn walked(rewards: &[f32], slip: f64, state: usize, left: usize) -> (f64, Vec<f64>) {
    let (mut total, mut visits) = (f64::from(left == 0), vec![0.0; STATES]);
    for action in 0..if left == 0 { 0 } else { 4 } {
        let outcomes = [(moved(state, action), 1.0 - slip), (state, slip)]
            .map(|(next, chance)| (next, chance, walked(rewards, slip, next, left - 1)));
        let weight =
            exp(outcomes.iter().map(|(next, chance, later)| chance * (f64::from(rewards[*next]) + later.0)).sum());
        for (next, chance, (_, later)) in outcomes {
            (0..STATES).for_each(|place| visits[place] += weight * chance * (later[place] + f64::from(place == next)));
        }
        total += weight;
    }
    (ln(total), visits.iter().map(|visits| visits / total).collect())
}

fn largest_gap(first: &[f64], second: &[f64]) -> f64 {
    first.iter().zip(second).map(|(a, b)| (a - b).abs()).fold(0.0, f64::max)
}

#[test]
fn soft_value_iteration_agrees_with_enumeration() {
    let rewards = [0.3, -1.0, 0.5, 0.9, -2.0, 0.1, -0.4, 1.2, 0.7];
    let planned = |slip, ends| {
        let successors = Grid { slip, ends }.table().unwrap().successors;
        let visits = SoftPlan::new(&successors, &rewards, HORIZON).visits(&successors, &[(0, 0, 1.0)]);
        Vec::from_iter(visits.into_iter().map(f64::from))
    };
    for ends in [false, true] {
        assert!(largest_gap(&planned(0.0, ends), &enumerated(&rewards, ends)) < 1e-5);
    }
    assert!(largest_gap(&planned(0.3, false), &walked(&rewards, 0.3, 0, HORIZON).1) < 1e-5);
    assert!(largest_gap(&planned(0.3, false), &planned(0.0, false)) > 0.1);
}

#[test]
fn maxent_matches_the_experts_visitation() {
    for (slip, ends) in [(0.0, false), (0.0, true), (0.2, false)] {
        let registry = Registry::builtin().with_task("Grid-v0", Grid { slip, ends });
        let suite = "seeds = 1\ncurves.points = 0\n[[grid]]\nenvs = 'Grid-v0'\nalgorithms = 'maxent'\nexperts = 'noisy'\ndemos = 500\n\
                     [experts.noisy]\nscripted = 'corner'\nnoise = 0.4\n[algorithms.maxent]\nhidden = []\nupdates = 1000\nlearning_rate = 0.05";
        let trained = Trained::with(suite, &registry);
        let train = trained.plan.runs[0].train;
        let mut shown = vec![0.0; STATES];
        for episode in trained.episodes(trained.plan.jobs[train].inputs[0]) {
            (1..=HORIZON)
                .for_each(|step| shown[state(episode.observations.row(step.min(episode.steps())))] += 1.0 / 500.0);
        }
        let (policy, states) =
            (registry.load_policy(&trained.output(train)).unwrap(), Grid { slip, ends }.table().unwrap().states);
        let rewards = policy.reward().unwrap().of(Steps {
            from: &states,
            actions: &[0.0; STATES],
            to: &states,
            ends: &[None; STATES],
        });
        let own = if slip > 0.0 { walked(&rewards, slip.into(), 0, HORIZON).1 } else { enumerated(&rewards, ends) };
        println!("slip {slip}, ends {ends}: the visits of a state differ by at most {:.1e}", largest_gap(&own, &shown));
        assert!(largest_gap(&own, &shown) < 1e-3 && largest_gap(&enumerated(&[0.0; STATES], ends), &shown) > 0.5);
    }
}

const TRANSFER: &str = "seeds = 1
curves.points = 0
eval.episodes = 30
[[grid]]
envs = 'Pendulum-v1'
algorithms = ['bc', 'fresh']
experts = 'sac'
eval_envs = 'reversed'
[envs.reversed]
base = 'Pendulum-v1'
motor = -1
[experts.sac]
algorithm = 'sac'
retrain = true
[algorithms.fresh]
base = 'airl'
retrain = 'sac'
gradient_penalty = 1
discount = 0.9
";

#[test]
fn a_fresh_policy_on_airls_reward_survives_a_change_that_a_clone_does_not() {
    let sandbox = Sandbox::with(TRANSFER);
    sandbox.run().exits(0);
    let runs = sandbox.results("out").runs;
    let score = |algorithm: &str| {
        let run = runs.iter().find(|run| run.id.algorithm == algorithm && run.id.eval_env == "reversed");
        run.unwrap().metric("normalized_score").unwrap()
    };
    assert!(score("fresh") > 0.85 && score("bc") < 0.3, "{} and {}", score("fresh"), score("bc"));
    assert!(sandbox.read("out/report.md").contains("on the reward that airl recovered"));
}

#[test]
fn a_fresh_policy_sees_the_recovered_reward_and_not_the_true_one() {
    let suite = "seeds = 1\ncurves.points = 0\n[[grid]]\nenvs = 'CartPole-v0'\nalgorithms = ['fresh', 'ppo']\nexperts = 'push-left'\n\
                 [algorithms]\nfresh = { base = 'airl', retrain = 'ppo', steps = 40000 }\nppo.steps = 40000";
    let trained = Trained::new(suite);
    assert!(trained.mean("fresh", "return_mean") < 20.0 && trained.mean("ppo", "return_mean") > 150.0);
}

#[test]
fn a_pairing_that_cannot_work_is_refused() {
    for (from, to, message) in [
        ("base = 'airl'", "base = 'gail'", "`gail` recovers no reward"),
        ("retrain = 'sac'", "retrain = 'bc'", "learns from a reward alone"),
        ("retrain = 'sac'", "retrain = 'fresh'", "learns from a reward alone"),
        ("retrain = 'sac'", "retrain = 'dqn'", "it needs discrete actions"),
        ("retrain = 'sac'", "retrain = 'sacc'", "`sac`"),
        ("'bc', ", "'maxent', ", "it needs discrete actions"),
        (
            "envs = 'Pendulum-v1'\nalgorithms = ['bc', 'fresh']\nexperts = 'sac'\neval_envs = 'reversed'",
            "envs = 'Acrobot-v1'\nalgorithms = 'maxent'",
            "whose states can be listed",
        ),
    ] {
        let error = load(&TRANSFER.replace(from, to), &Registry::builtin()).err().unwrap().to_string();
        assert!(error.contains(message), "{error}");
    }
}
