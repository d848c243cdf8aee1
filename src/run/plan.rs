//! A suite as a graph of keyed jobs.

use std::collections::BTreeMap;

use super::job::{Demonstrator, Job, Key, Player, code_identity};
use crate::algo::Needs;
use crate::error::Error;
use crate::registry::Registry;
use crate::suite::{Cell, CellId, Choice, Expert, Labelled, Manner, Origin, Suite};

/// Roughly the multiply-adds that one step of a rollout is worth.
const STEP_COST: f64 = 15_000.0;

/// A job in a plan.
pub struct Planned {
    /// Its key.
    pub key: Key,
    /// The work.
    pub job: Job,
    /// How progress messages name it.
    pub name: String,
    /// Roughly how many multiply-adds it takes.
    pub cost: f64,
    /// The places of the jobs that it needs, which come earlier.
    pub inputs: Vec<usize>,
}

/// One row of `runs.csv`, as the places of the jobs that make it.
pub struct PlannedRun {
    /// The place of its cell in the suite.
    pub cell: usize,
    /// The cell's name, with where this row is evaluated.
    pub id: CellId,
    /// Its seed.
    pub seed: u64,
    /// Trains it.
    pub train: usize,
    /// Evaluates it.
    pub evaluate: usize,
    /// Evaluates the random policy from the same starts.
    pub random: usize,
    /// Evaluates the expert.
    pub source: Option<usize>,
}

impl PlannedRun {
    /// The jobs whose records it is made from.
    pub fn jobs(&self) -> impl Iterator<Item = usize> + use<> {
        [self.train, self.evaluate, self.random].into_iter().chain(self.source)
    }

    /// Such as `CartPole-v1/gail/expert=ppo/demos=5/seed=0`.
    pub fn name(&self) -> String {
        self.id.run(self.seed)
    }
}

/// Every job of a suite, each once.
pub struct Plan {
    /// In an order where each comes after its inputs.
    pub jobs: Vec<Planned>,
    /// In the suite's order.
    pub runs: Vec<PlannedRun>,
}

impl Plan {
    /// Plans a suite.
    pub fn new(suite: &Suite, registry: &Registry) -> Result<Self, Error> {
        let mut planner = Planner { suite, registry, jobs: Vec::new(), places: BTreeMap::new() };
        let mut runs = Vec::new();
        for (index, cell) in suite.cells.iter().enumerate() {
            planner
                .add_cell(index, cell, &mut runs)
                .map_err(|cause| Error::Input(format!("{}: {cause}", cell.id())))?;
        }
        Ok(Self { jobs: planner.jobs, runs })
    }
}

struct Planner<'a> {
    suite: &'a Suite,
    registry: &'a Registry,
    jobs: Vec<Planned>,
    places: BTreeMap<Key, usize>,
}

impl Planner<'_> {
    fn add(&mut self, job: Job, cost: f64, name: impl FnOnce() -> String) -> usize {
        let key = job.key(code_identity(self.registry));
        let place = *self.places.entry(key.clone()).or_insert(self.jobs.len());
        if place == self.jobs.len() {
            self.jobs.push(Planned {
                key,
                name: name(),
                cost,
                inputs: job.inputs().into_iter().map(|input| self.places[input]).collect(),
                job,
            });
        }
        place
    }

    /// What training needs, with the cost of its curve, and the cost of one episode.
    fn needs(&self, env: &Choice, algorithm: &Choice) -> Result<(Needs, f64), String> {
        let missing = |name: &str| format!("this mynah has no `{name}`");
        let spec = self.registry.open(env)?.1.spec();
        let registered = self.registry.algorithms().get(&algorithm.name).ok_or_else(|| missing(&algorithm.name))?;
        let (episode, curves) = (STEP_COST * spec.horizon as f64, self.suite.curves);
        let needs = registered.needs(&algorithm.settings, &spec)?;
        Ok((Needs { cost: needs.cost + episode * (curves.points * curves.episodes) as f64, ..needs }, episode))
    }

    /// A job that trains on a reward alone: the environment's, or the one that another job recovered.
    fn reinforce(
        &self,
        env: &Choice,
        algorithm: &Choice,
        seed: u64,
        reward: Option<Key>,
        stop_at_return: Option<f64>,
    ) -> Job {
        let (env, algorithm, curves) = (env.clone(), algorithm.clone(), self.suite.curves);
        Job::Train { env, algorithm, seed, demos: None, oracle: None, reward, stop_at_return, curves }
    }

    /// What plays for a cell's expert in some environment, after planning its training if it needs any.
    fn player(&mut self, cell: &Cell, expert: &Expert, place: &Labelled) -> Result<Player, String> {
        Ok(match &expert.origin {
            Origin::File { sha256, reading, .. } => Player::File(sha256.clone(), Box::new(reading.clone())),
            Origin::Scripted { name, manner } => Player::Script(name.clone(), *manner),
            &Origin::Trained { ref algorithm, seed, stop_at_return, retrain, manner } => {
                let env = if retrain { place } else { &cell.env };
                let (job, cost) = (
                    self.reinforce(&env.choice, algorithm, seed, None, stop_at_return),
                    self.needs(&env.choice, algorithm)?.0.cost,
                );
                let place = self.add(job, cost, || format!("{}/expert={}", env.label, expert.label));
                Player::Trained(self.jobs[place].key.clone(), manner)
            }
        })
    }

    fn add_cell(&mut self, index: usize, cell: &Cell, runs: &mut Vec<PlannedRun>) -> Result<(), String> {
        let Suite { eval, curves, .. } = self.suite;
        let (id, env, algorithm) = (cell.id(), &cell.env.choice, &cell.algorithm.choice);
        let (needs, episode_cost) = self.needs(env, algorithm)?;
        let expert = cell.expert.as_ref().map(|expert| self.player(cell, expert, &cell.env)).transpose()?;
        let first_steps = cell.expert.as_ref().and_then(|expert| expert.first_steps);
        for place in cell.evaluated_in() {
            let fresh = cell.retrain.as_ref().map(|fresh| &fresh.choice);
            let fresh_cost = self.needs(&place.choice, fresh.unwrap_or(algorithm))?.0.cost;
            // A file says nothing of how its maker would do elsewhere.
            let source = cell.expert.as_ref().map(|expert| self.player(cell, expert, place)).transpose()?;
            let source = source.filter(|player| place.choice == *env || !matches!(player, Player::File(..)));
            let row = CellId { eval_env: place.label.clone(), ..id.clone() };
            for &seed in &cell.seeds {
                let demos = cell.demos.zip(expert.clone()).map(|(episodes, player)| {
                    let job = Job::Demonstrate { env: env.clone(), player, seed, episodes, first_steps };
                    let place = self
                        .add(job, episode_cost * episodes as f64, || format!("demonstrations for {}", id.run(seed)));
                    self.jobs[place].key.clone()
                });
                let job = Job::Train {
                    env: env.clone(),
                    algorithm: algorithm.clone(),
                    seed,
                    demos,
                    oracle: expert.clone().filter(|_| needs.queries),
                    reward: None,
                    stop_at_return: None,
                    curves: *curves,
                };
                let mut train = self.add(job, needs.cost, || id.run(seed));
                if let Some(fresh) = fresh {
                    let job = self.reinforce(&place.choice, fresh, seed, Some(self.jobs[train].key.clone()), None);
                    train = self.add(job, fresh_cost, || format!("retraining for {}", row.run(seed)));
                }
                let trained =
                    Player::Trained(self.jobs[train].key.clone(), Manner { actions: eval.actions, noise: 0.0 });

                let mut evaluate = |player: Player, demonstrator| {
                    // A file is scored whole, so once for all seeds.
                    let (seed, episodes) =
                        if matches!(player, Player::File(..)) { (0, 0) } else { (seed, eval.episodes) };
                    let job = Job::Evaluate {
                        env: place.choice.clone(),
                        player,
                        seed,
                        episodes,
                        keep: eval.keep,
                        demonstrator,
                    };
                    self.add(job, episode_cost * episodes as f64, || format!("evaluation for {}", id.run(seed)))
                };
                let demonstrator = source.clone().filter(|_| place.choice == *env).map(|player| {
                    let shown = cell.demos.filter(|_| matches!(player, Player::File(..))).unwrap_or(0);
                    Demonstrator { player, shown }
                });
                runs.push(PlannedRun {
                    cell: index,
                    id: row.clone(),
                    seed,
                    train,
                    evaluate: evaluate(trained, demonstrator),
                    random: evaluate(Player::Random, None),
                    source: source.clone().map(|player| evaluate(player, None)),
                });
            }
        }
        Ok(())
    }
}
