//! Results into better settings.
//!
//! Each algorithm with ranges is tuned on each environment, with one budget. Trials are proposed in batches of a fixed
//! size, so the search does not depend on the number of workers, and every run is stored, so it resumes.

mod acceptance;
mod propose;
mod study;

use std::path::Path;

pub use acceptance::{is_promising_gain, is_significant_gain};
pub use study::{Study, Trial};

use crate::error::Error;
use crate::registry::Registry;
use crate::run::{Plan, Row, Runner, Store};
use crate::suite::{Budget, Cell, Curves, Loaded, MAX_RUNS, Suite};

/// The trials that are proposed together.
const BATCH: usize = 4;

/// Which seeds a trial is being scored on.
#[derive(Clone, Copy, PartialEq)]
enum Phase {
    Search,
    Confirmation,
}

/// Returns the number of fresh seeds of the first test: `confirm`, or the fewest on which a winner can be accepted.
pub fn count_confirmation_seeds(budget: &Budget) -> usize {
    budget.confirm.max(acceptance::MIN_CONFIRMATION_SEEDS)
}

/// Does a runner's pending jobs. It is given a description of the stage.
pub type Drive<'a> = &'a dyn Fn(&Runner, &str) -> Result<(), Error>;

/// What a search runs on.
pub struct Tuner<'a> {
    /// The suite, whose ranges and `[tune]` table decide the search.
    pub loaded: &'a Loaded,
    /// What it names.
    pub registry: &'a Registry,
    /// Where runs are kept.
    pub store: &'a Store,
    /// Does the jobs.
    pub drive: Drive<'a>,
}

impl Tuner<'_> {
    /// Searches each study, then confirms its winner on fresh seeds.
    pub fn search(&self, studies: &mut [Study]) -> Result<(), Error> {
        let budget = self.loaded.suite.tune;
        let Budget { trials, seeds, first_seed, .. } = budget;
        let confirm = count_confirmation_seeds(&budget);
        if studies.iter().map(Study::size).sum::<usize>().saturating_mul(trials * seeds + 4 * confirm) > MAX_RUNS {
            return Err(Error::Input(format!("this search could take more than the limit of {MAX_RUNS} runs")));
        }
        let seed = |index: usize| u64::from(first_seed) + index as u64;
        for first in (0..trials).step_by(BATCH) {
            let batch = first..trials.min(first + BATCH);
            studies.iter_mut().for_each(|study| study.propose(batch.len(), &budget));
            for rung in 0..seeds {
                let stage = format!("trials {} to {} of {trials}, seed {}", first + 1, batch.end, seed(rung));
                let alive = |study: &Study| batch.clone().filter(|&trial| study.trials[trial].is_alive()).collect();
                self.score(studies, alive, &[seed(rung)], &stage, Phase::Search)?;
                studies.iter_mut().for_each(|study| study.prune(batch.clone(), rung + 1, seeds));
            }
        }
        let fresh: Vec<u64> = (seeds..seeds + confirm).map(seed).collect();
        self.score(studies, Study::finalists, &fresh, "confirming on fresh seeds", Phase::Confirmation)?;
        let is_unreported = |seed: &u64| self.loaded.suite.cells.iter().all(|cell| !cell.seeds.contains(seed));
        let extra: Vec<u64> = (seeds + confirm..).map(seed).filter(is_unreported).take(confirm).collect();
        self.score(studies, Study::list_undecided_finalists, &extra, "confirming on more seeds", Phase::Confirmation)
    }

    /// Runs some trials of each study on some seeds, and records a score for each seed.
    fn score(
        &self,
        studies: &mut [Study],
        chosen: impl Fn(&Study) -> Vec<usize>,
        seeds: &[u64],
        stage: &str,
        phase: Phase,
    ) -> Result<(), Error> {
        let (mut cells, mut owners) = (Vec::<Cell>::new(), Vec::new());
        for (index, study) in studies.iter_mut().enumerate() {
            for trial in chosen(study) {
                match study.cells(trial, seeds, self.registry) {
                    Ok(own) => {
                        owners.push((index, trial, own.len() * seeds.len()));
                        cells.extend(own);
                    }
                    Err(cause) => study.trials[trial].failure = Some(cause),
                }
            }
        }
        if cells.is_empty() {
            return Ok(());
        }
        let suite = Suite { cells, curves: Curves { points: 0, ..Curves::default() }, ..self.loaded.suite.clone() };
        let runner = Runner {
            plan: &Plan::new(&suite, self.registry)?,
            store: self.store,
            registry: self.registry,
            files: &self.loaded.files,
        };
        (self.drive)(&runner, stage)?;

        let results = runner.collect(&suite, Path::new("."));
        let mut rows: &[Row] = &results.runs;
        for (index, trial, count) in owners {
            let own = rows
                .split_off(..count)
                .ok_or_else(|| Error::Machine("a stored run was removed during the search".into()))?;
            studies[index].record_scores(trial, phase, own, &results.experts, seeds, suite.tune.objective)?;
        }
        Ok(())
    }
}
