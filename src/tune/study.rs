//! The search for one algorithm on one environment.

use std::ops::Range;

use super::acceptance::{is_promising_gain, is_significant_gain};
use super::propose::propose;
use super::{Phase, count_confirmation_seeds};
use crate::env::Ranking;
use crate::error::Error;
use crate::math::mean;
use crate::registry::Registry;
use crate::run::{Group, Row};
use crate::seed::Seed;
use crate::settings::Settings;
use crate::stats::{CONFIDENCE, Difference, quantile, sorted};
use crate::suite::{Budget, Cell, Objective, Suite, spend};

/// A trial is not stopped until this many have a score on the same seeds.
const LEAST_RIVALS: usize = 4;

/// One choice of settings.
#[derive(Clone, Debug, Default)]
pub struct Trial {
    /// The values of the tuned settings.
    pub values: Settings,
    /// The objective on each of the search's seeds that it was given.
    pub scores: Vec<f64>,
    /// The objective on each fresh seed, for the winner and the suite's own settings.
    pub confirmation: Vec<f64>,
    /// The same with a file expert's mean return at each end of its interval, if the objective is closeness to it.
    pub varied_confirmations: [Vec<f64>; 2],
    /// Whether it was stopped early.
    pub stopped: bool,
    /// Why it could not be scored.
    pub failure: Option<String>,
}

impl Trial {
    pub(super) fn is_alive(&self) -> bool {
        !self.stopped && self.failure.is_none()
    }
}

/// The trials of one algorithm on one environment. Each is scored by its mean over that pair's cells.
pub struct Study {
    cells: Vec<Cell>,
    /// In order. The first is the suite's own settings.
    pub trials: Vec<Trial>,
    /// What the scores are. It is known once a trial has been scored.
    pub metric: Option<&'static str>,
    winner: Option<usize>,
}

impl Study {
    /// A study for each algorithm with ranges, on each of its environments.
    pub fn all(suite: &Suite) -> Result<Vec<Self>, Error> {
        let mut studies: Vec<Self> = Vec::new();
        for cell in suite.cells.iter().filter(|cell| !cell.ranges.is_empty()) {
            if !cell.sweep.is_empty() {
                return Err(Error::Input(format!(
                    "`{}` has both a sweep and ranges to tune; keep one",
                    cell.algorithm.label
                )));
            }
            let Budget { first_seed, seeds, .. } = suite.tune;
            let confirm = count_confirmation_seeds(&suite.tune);
            if cell
                .seeds
                .iter()
                .any(|seed| seed.checked_sub(first_seed.into()).is_some_and(|place| place < (seeds + confirm) as u64))
            {
                return Err(Error::Input(
                    "the search would use seeds that the suite reports on; change `first_seed` in [tune]".into(),
                ));
            }
            match studies.iter_mut().find(|study| study.labels() == (&cell.env.label[..], &cell.algorithm.label[..])) {
                Some(study) => study.cells.push(cell.clone()),
                None => {
                    studies.push(Self { cells: vec![cell.clone()], trials: Vec::new(), metric: None, winner: None })
                }
            }
        }
        Ok(studies)
    }

    /// The labels of its environment and its algorithm.
    pub fn labels(&self) -> (&str, &str) {
        (&self.cells[0].env.label, &self.cells[0].algorithm.label)
    }

    /// What the suite already sets for this algorithm on this environment alone.
    pub fn env_overrides(&self) -> &Settings {
        &self.cells[0].env_overrides
    }

    /// The runs in one seed of one trial.
    pub fn size(&self) -> usize {
        self.cells.len()
    }

    /// The best trial that was given all seeds. Of equals, the earliest.
    pub fn winner(&self) -> Option<&Trial> {
        self.winner.map(|index| &self.trials[index])
    }

    /// The winner minus the suite's own settings, on the fresh seeds.
    pub fn gain(&self) -> Option<Difference> {
        Difference::paired(self.winner()?.confirmation.iter().copied().zip(self.trials[0].confirmation.iter().copied()))
    }

    /// The winner if none of its runs failed and its gain on the fresh seeds is significant, and otherwise the suite's
    /// own settings.
    pub fn choice(&self) -> &Trial {
        let own = &self.trials[0];
        let is_accepted = |winner: &&Trial| {
            let mut varied_pairs = winner.varied_confirmations.iter().zip(&own.varied_confirmations);
            winner.failure.is_none()
                && is_significant_gain(&winner.confirmation, &own.confirmation)
                && varied_pairs.all(|(scores, own_scores)| scores.is_empty() || is_significant_gain(scores, own_scores))
        };
        self.winner().filter(is_accepted).unwrap_or(own)
    }

    pub(super) fn finalists(&self) -> Vec<usize> {
        [0].into_iter().chain(self.winner.filter(|&winner| winner > 0)).collect()
    }

    /// Returns the finalists if the winner's gain is promising but was not accepted, and otherwise none.
    pub(super) fn list_undecided_finalists(&self) -> Vec<usize> {
        let own = &self.trials[0];
        let is_promising =
            |winner: &Trial| winner.failure.is_none() && is_promising_gain(&winner.confirmation, &own.confirmation);
        let is_undecided = self.winner().is_some_and(is_promising) && std::ptr::eq(self.choice(), own);
        if is_undecided { self.finalists() } else { Vec::new() }
    }

    pub(super) fn propose(&mut self, count: usize, budget: &Budget) {
        let Cell { ranges, algorithm, .. } = &self.cells[0];
        let known = self.trials.len();
        for index in known..known + count {
            let values = match index {
                0 => ranges
                    .keys()
                    .filter_map(|key| Some((key.clone(), algorithm.choice.settings.get(key)?.clone())))
                    .collect(),
                _ => propose(
                    ranges,
                    &self.trials[..known],
                    budget.sampler,
                    Seed::new(budget.first_seed.into()).child("tune").nth(index),
                ),
            };
            self.trials.push(Trial { values, ..Trial::default() });
        }
    }

    /// After `seen` of `all` seeds: stops each trial of the batch that is below the median, or names the winner so far.
    pub(super) fn prune(&mut self, batch: Range<usize>, seen: usize, all: usize) {
        let score = |trial: &Trial| trial.scores.get(..seen).filter(|_| trial.failure.is_none()).map(mean);
        let rivals = sorted(self.trials.iter().filter_map(score));
        if seen == all {
            self.winner =
                self.trials.iter().position(|trial| score(trial).is_some_and(|score| Some(&score) == rivals.last()));
        } else if rivals.len() >= LEAST_RIVALS {
            let median = quantile(&rivals, 0.5);
            self.trials[batch]
                .iter_mut()
                .for_each(|trial| trial.stopped |= score(trial).is_some_and(|score| score < median));
        }
    }

    /// The study's cells under a trial's settings.
    pub(super) fn cells(&self, trial: usize, seeds: &[u64], registry: &Registry) -> Result<Vec<Cell>, String> {
        let Cell { env, algorithm, .. } = &self.cells[0];
        let (mut algorithm, registered) = (algorithm.clone(), &registry.algorithms()[&algorithm.choice.name]);
        algorithm.choice.settings.extend(self.trials[trial].values.clone());
        algorithm.choice.settings = registered.configure(&env.choice.name, &algorithm.choice.settings)?;
        let blueprint = registry.open(&env.choice)?.1;
        let retuned = |cell: &Cell| {
            let mut algorithm = algorithm.clone();
            spend(&mut algorithm.choice, cell.budget, &*blueprint, registry)?;
            Ok(Cell { algorithm, seeds: seeds.into(), also_in: Vec::new(), ..cell.clone() })
        };
        self.cells.iter().map(retuned).collect()
    }

    /// Records the objective of one trial's `rows` on each of `seeds`, and the cause if a run failed.
    ///
    /// A failed run ends a trial's search. On the fresh seeds a diverged run is also scored, so that a winner must
    /// still pass the test against settings that diverged there.
    pub(super) fn record_scores(
        &mut self,
        trial_index: usize,
        phase: Phase,
        rows: &[Row],
        expert_rows: &[Row],
        seeds: &[u64],
        objective: Objective,
    ) -> Result<(), Error> {
        let crashed_row = rows.iter().find(|row| row.failed() && !row.has_diverged());
        if let Some(row) = crashed_row.or_else(|| rows.iter().find(|row| row.failed())) {
            self.trials[trial_index].failure = Some(row.text("failure").into());
            if phase == Phase::Search || crashed_row.is_some() || self.winner.is_none() {
                return Ok(());
            }
        }
        let is_normalized = rows.iter().all(|row| row.metric("normalized_score").is_some());
        let metric = *self.metric.get_or_insert(match (objective, self.cells[0].ranked_by) {
            (Objective::Closeness, _) => "closeness",
            (Objective::Likeness, _) => "likeness",
            (_, Ranking::Success) => "success_rate",
            _ if is_normalized => "normalized_score",
            _ => "return_mean",
        });
        let groups = Group::from_runs(rows, expert_rows);
        let scores = compute_objectives(&groups, metric, seeds);
        let (env, algorithm) = self.labels();
        let scores = scores.ok_or_else(|| {
            let need = if metric == "likeness" {
                "velocities, and episodes that it was not shown"
            } else {
                "an expert that clearly beats random"
            };
            Error::Input(format!("{algorithm} on {env} has no {metric}: that needs {need}"))
        })?;
        let trial = &mut self.trials[trial_index];
        match phase {
            Phase::Search => trial.scores.extend(scores),
            Phase::Confirmation => trial.confirmation.extend(scores),
        }
        // Any other objective scales both sides of the comparison alike.
        if phase == Phase::Confirmation && metric == "closeness" {
            for end in 0..2 {
                let vary_group = |group| match Group::vary_expert_return(group, "normalized_score", CONFIDENCE) {
                    Some(variants) => variants[end].clone(),
                    None => Group::clone(group),
                };
                let varied_groups: Vec<Group> = groups.iter().map(vary_group).collect();
                trial.varied_confirmations[end]
                    .extend(compute_objectives(&varied_groups, metric, seeds).into_iter().flatten());
            }
        }
        Ok(())
    }
}

/// Returns the mean of the objective `metric` over `groups` for each of `seeds`, or `None` if a run lacks it.
fn compute_objectives(groups: &[Group], metric: &str, seeds: &[u64]) -> Option<Vec<f64>> {
    let compute_objective = |group: &Group, seed: u64| {
        let get_value = |name: &str| group.by_seed(name).get(&seed).copied();
        match metric {
            "closeness" => get_value("normalized_score").map(|score| -(score - 1.0).abs()),
            // The largest Jensen-Shannon divergence is 1 bit.
            "likeness" if group.runs.iter().any(|run| run.seed == Some(seed) && run.has_diverged()) => Some(-1.0),
            "likeness" => get_value("js_joint").map(|divergence| -divergence),
            _ => get_value(metric),
        }
    };
    let compute_mean = |&seed: &u64| {
        let values: Option<Vec<f64>> = groups.iter().map(|group| compute_objective(group, seed)).collect();
        values.map(|values| mean(&values))
    };
    seeds.iter().map(compute_mean).collect()
}
