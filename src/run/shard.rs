//! Parts of a plan for separate processes, and the joining of what they stored.

use std::collections::{BTreeMap, BTreeSet};
use std::path::Path;
use std::str::FromStr;

use serde::{Deserialize, Serialize};

use super::job::{Job, code_identity};
use super::{Folder, Planned, PlannedRun, Runner, Store};
use crate::bridge::Freshness;
use crate::error::Error;

/// Says which code filled a folder's store. It is no dotfile, since CI services leave those out of artifacts.
pub(super) const ORIGIN: &str = "shard.json";
/// The most parts of a plan.
pub const MAX_SHARDS: usize = 100_000;

#[derive(Serialize, Deserialize)]
struct Origin {
    code: String,
}

/// One of some parts of about equal cost, such as `2/8`.
#[derive(Clone, Copy)]
pub struct Shard {
    /// From 1.
    pub number: usize,
    /// How many there are.
    pub count: usize,
}

impl FromStr for Shard {
    type Err = String;

    fn from_str(text: &str) -> Result<Self, String> {
        let parts = text.split_once('/').and_then(|(number, count)| number.parse().ok().zip(count.parse().ok()));
        match parts {
            Some((number, count)) if [1, number, count, MAX_SHARDS].is_sorted() => Ok(Self { number, count }),
            _ => Err(format!("expected I/N such as 1/4, with I from 1 to N and N at most {MAX_SHARDS}")),
        }
    }
}

impl Runner<'_> {
    /// The jobs that each of `count` shards is to see done: those of these runs, or only the training of their experts.
    /// That depends on the plan alone, and not on what is stored, so that every process agrees.
    pub fn shards(&self, runs: &[&PlannedRun], count: usize, experts: bool) -> Vec<Vec<usize>> {
        let (jobs, mut units) = (&self.plan.jobs, BTreeMap::<usize, BTreeSet<usize>>::new());
        let trainings =
            |job: &usize| jobs[*job].inputs.iter().copied().filter(|&own| matches!(jobs[own].job, Job::Train { .. }));
        for run in runs {
            // A policy that is retrained on a recovered reward goes with the run that recovers it.
            let first = match &jobs[run.train].job {
                Job::Train { reward: Some(_), .. } => jobs[run.train].inputs[0],
                _ => run.train,
            };
            if experts {
                let needed = run.source.iter().chain(&jobs[first].inputs).flat_map(trainings);
                units.extend(needed.map(|expert| (expert, [expert].into())));
            } else {
                units.entry(first).or_default().extend(run.jobs().chain([first]));
            }
        }
        let cost = |unit: &BTreeSet<usize>| 1 + unit.iter().map(|&job| jobs[job].cost as u128).sum::<u128>();
        let mut units = Vec::from_iter(units.into_values());
        units.sort_by_cached_key(|unit| std::cmp::Reverse(cost(unit)));
        // The dearest first, each to the shard that has least so far.
        let (mut shards, mut loads) =
            (vec![Vec::new(); count], BTreeSet::from_iter((0..count).map(|shard| (0, shard))));
        for unit in units {
            let (load, shard) = loads.pop_first().expect("there is a shard");
            loads.insert((load + cost(&unit), shard));
            shards[shard].extend(unit);
        }
        shards
    }

    /// Notes in a folder which code is filling its store.
    pub fn sign(&self, folder: &Folder) -> Result<(), Error> {
        let origin = Origin { code: code_identity(self.registry).into() };
        folder.write(&[(ORIGIN.into(), serde_json::to_vec(&origin).expect("it is plain data"))]).map(drop)
    }

    /// Copies the plan's jobs from the folders of shards, after checking that this same code filled them all.
    ///
    /// A job that is out of date is left out, and the result says what changed. One whose dependencies cannot be checked
    /// is accepted, since no command could otherwise report it.
    pub fn merge(&self, folders: &[impl AsRef<Path>]) -> Result<BTreeSet<String>, Error> {
        for folder in folders.iter().map(AsRef::as_ref) {
            let refuse = |cause: &str| Error::Input(format!("{} {cause}", folder.display()));
            let origin = std::fs::read(folder.join(ORIGIN)).ok().and_then(|bytes| serde_json::from_slice(&bytes).ok());
            let Origin { code } = origin.ok_or_else(|| refuse("is not the --out of a `mynah run --shard`"))?;
            if code != code_identity(self.registry) {
                return Err(refuse("was filled by other code; run every shard and the merge with one build of mynah"));
            }
        }
        let stores = Vec::from_iter(folders.iter().map(|folder| Store::read_only(&folder.as_ref().join("runs"))));
        let mut changes = BTreeSet::new();
        for Planned { key, job, .. } in
            self.plan.jobs.iter().filter(|planned| !self.store.has(&planned.key, &planned.job))
        {
            let copies = stores.iter().chain([self.store]).filter_map(|store| {
                let (record, bytes) = store.whole(key, job)?;
                if let Freshness::Outdated(change) = store.check_freshness(key, job, &record) {
                    changes.insert(change.replace(char::is_control, "?"));
                    return None;
                }
                Some((store.read_dependencies(key, &record)?, record, bytes))
            });
            // A failure that may pass is kept only if no shard did better.
            if let Some((dependencies, mut record, bytes)) = copies.min_by_key(|(_, record, _)| record.retry) {
                let name = record.files.keys().next().cloned();
                self.store.put(key, job, &mut record, name.as_deref().map(|name| (name, bytes)), &dependencies)?;
            }
        }
        Ok(changes)
    }
}
