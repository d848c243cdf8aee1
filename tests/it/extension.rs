//! A user's own environment, learner and policy, through the public interfaces alone.

use mynah::Registry;
use mynah::algo::{Arena, Diagnostics, Hidden, Learner, Needs, Setup};
use mynah::env::*;
use mynah::run::code_identity;
use mynah::seed::Rng;
use serde::{Deserialize, Serialize};

use crate::support::Trained;

/// Ten guesses at which of two pixels is lit.
#[derive(Clone, Serialize, Deserialize)]
struct Lamp {
    broken: bool,
}

impl Task for Lamp {
    type State = usize;

    fn spec(&self) -> Spec {
        let field = |name: &str, shape: &[usize], element| Field { name: name.into(), shape: shape.into(), element };
        Spec {
            observations: ObservationSpace(vec![
                field("pixels", &[1, 2], Element::U8),
                field("hum", &[1], Element::F32),
            ]),
            actions: ActionSpace::Discrete(2),
            horizon: 10,
            success: "always".into(),
            ranked_by: Ranking::Return,
            settable: false,
            exact: false,
            default_expert: "look".into(),
        }
    }

    fn start(&self, rng: &mut Rng) -> usize {
        rng.below(2)
    }

    fn step(&self, lit: &mut usize, action: &[f32], rng: &mut Rng) -> (f32, bool) {
        let right = std::mem::replace(lit, rng.below(2)) == action[0] as usize;
        (if self.broken { f32::NAN } else { f32::from(right) }, false)
    }

    fn observe(&self, &lit: &usize, observation: ObservationMut) {
        observation.bytes.copy_from_slice(&[[255, 0], [0, 255]][lit]);
        observation.floats[0] = 0.5;
    }

    fn succeeded(&self, _: &usize, _: End) -> bool {
        true
    }

    fn scripts(&self) -> Vec<(&'static str, Box<dyn Policy>)> {
        vec![("look", Script::boxed(|seen, action| action[0] = f32::from(seen.bytes[1] > 0)))]
    }
}

/// Plays the first demonstration's actions by the clock: a policy with state and no network.
#[derive(Clone, Serialize, Deserialize)]
struct Parrot {
    actions: Vec<f32>,
    clocks: std::collections::BTreeMap<usize, usize>,
}

#[derive(Serialize, Deserialize)]
struct ParrotSettings {
    squawk: bool,
}

impl Policy for Parrot {
    fn begin(&mut self, slot: usize) {
        self.clocks.insert(slot, 0);
    }

    fn act(&mut self, _: &Observations, _: Option<&mut [Rng]>, actions: &mut [f32]) -> Result<(), Failure> {
        for (action, clock) in actions.iter_mut().zip(self.clocks.values_mut()) {
            *action = self.actions[*clock % self.actions.len()];
            *clock += 1;
        }
        Ok(())
    }
}

impl StoredPolicy for Parrot {
    const KIND: &'static str = "parrot";
    const VERSION: u32 = 1;
}

impl Learner for Parrot {
    const ABOUT: &'static str = "repeats a demonstration";
    const DEFAULTS: &'static str = "[[defaults]]\nsquawk = false";
    type Settings = ParrotSettings;
    type Reward = Hidden;
    type Policy = Self;

    fn needs(_: &ParrotSettings, _: &Spec) -> Result<Needs, String> {
        Ok(Needs { demonstrations: true, ..Needs::default() })
    }

    fn new(settings: ParrotSettings, setup: &Setup<Hidden>) -> Self {
        assert!(!settings.squawk, "pieces of eight");
        Self { actions: setup.transitions(1).actions, clocks: [].into() }
    }

    fn advance(&mut self, _: &mut Arena<Hidden>, _: &mut Diagnostics) -> Result<(), Failure> {
        unreachable!("it is done from the start")
    }

    fn progress(&self) -> f64 {
        1.0
    }

    fn policy(&self) -> Self {
        self.clone()
    }
}

fn registry() -> Registry {
    Registry::builtin().with_task("Lamp-v0", Lamp { broken: false }).with_algorithm::<Parrot>("parrot")
}

#[test]
fn the_built_in_learners_learn_from_fields_of_bytes() {
    let suite = "seeds = 1\n[[grid]]\nenvs = 'Lamp-v0'\nalgorithms = ['bc', 'gail', 'ppo', 'dqn']\n\
                 [algorithms]\nbc.updates = 100\ngail.steps = 10000\nppo.steps = 10000\ndqn.steps = 3000";
    let trained = Trained::with(suite, &registry());
    assert_eq!(["bc", "gail", "ppo", "dqn"].map(|label| trained.mean(label, "normalized_score")), [1.0; 4]);
    assert_ne!(code_identity(&registry()), code_identity(&Registry::builtin()));
}

#[test]
fn a_policy_keeps_state_over_each_episode_and_a_panic_fails_one_run() {
    let suite = "seeds = 1\neval = { episodes = 60, keep = 60 }\n[[grid]]\nenvs = 'Lamp-v0'\nalgorithms = 'parrot'\ndemos = 2\n\
                 [algorithms.parrot]\nsweep.squawk = [false, true]";
    let trained = Trained::with(suite, &registry());
    let run = &trained.plan.runs[0];
    let shown = trained.episodes(trained.plan.jobs[run.train].inputs[0]);
    assert!(trained.episodes(run.evaluate).iter().map(|episode| &episode.actions).eq([&shown[0].actions; 60]));
    assert!(Registry::builtin().load_policy(&trained.output(run.train)).err().unwrap().contains("kind `parrot`"));

    let failure = trained.results.runs[1].text("failure");
    assert!(failure.starts_with("panicked at extension.rs:") && failure.ends_with(": pieces of eight"), "{failure}");
}

#[test]
fn an_environment_that_gives_nan_fails_its_runs() {
    let trained = Trained::with(
        "seeds = 1\n[[grid]]\nenvs = 'Lamp-v0'\nalgorithms = 'ppo'\n[envs.Lamp-v0]\nbroken = true",
        &registry(),
    );
    assert!(trained.results.runs[0].text("failure").contains("not a finite number"));
}
