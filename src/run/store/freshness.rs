//! Decides whether a stored job that used a child process is still current.

use std::collections::{BTreeMap, BTreeSet};
use std::sync::{Mutex, MutexGuard};

use crate::bridge::{Dependencies, Freshness};
use crate::run::job::{Job, Key, Record};
use crate::run::{Runner, Store};

#[derive(Default)]
struct Decisions {
    /// Jobs that this command computed or merged. They are its answer, whatever changes while it runs.
    accepted_jobs: BTreeSet<Key>,
    /// By the hash of a dependencies file, which many jobs share.
    by_hash: BTreeMap<String, Freshness>,
}

/// Keeps each decision for the length of one command, so that planning and reporting agree.
#[derive(Default)]
pub(super) struct FreshnessCache(Mutex<Decisions>);

impl FreshnessCache {
    fn lock_decisions(&self) -> MutexGuard<'_, Decisions> {
        self.0.lock().expect("no holder of this lock panics")
    }

    pub fn accept_job(&self, key: &Key) {
        self.lock_decisions().accepted_jobs.insert(key.clone());
    }
}

impl Store {
    pub(in crate::run) fn check_freshness(&self, key: &Key, job: &Job, record: &Record) -> Freshness {
        let Some(hash) = &record.dependencies else { return Freshness::Current };
        let mut decisions = self.freshness.lock_decisions();
        if decisions.accepted_jobs.contains(key) {
            return Freshness::Current;
        }
        // Each job needs its own copy of the file, which the jobs that use its output inherit.
        let Some(dependencies) = self.read_dependencies(key, record) else {
            return Freshness::Outdated("a list of dependencies is damaged".into());
        };
        let check = || dependencies.check_freshness(&job.get_env().folder);
        decisions.by_hash.entry(hash.clone()).or_insert_with(check).clone()
    }

    pub(super) fn is_current(&self, key: &Key, job: &Job, record: &Record) -> bool {
        self.check_freshness(key, job, record) == Freshness::Current
    }

    /// Returns a job's record if it is stored and nothing that it depends on has changed.
    pub fn read_current_record(&self, key: &Key, job: &Job) -> Option<Record> {
        self.record(key).filter(|record| self.is_current(key, job, record))
    }
}

impl Runner<'_> {
    /// Returns the record of the plan's job at `index`, if it is stored and current.
    pub fn read_record(&self, index: usize) -> Option<Record> {
        let planned = &self.plan.jobs[index];
        self.store.read_current_record(&planned.key, &planned.job)
    }

    /// Returns why stored jobs among those at `indices` cannot be reused, each reason once.
    pub fn explain_invalidation(&self, indices: &[usize]) -> BTreeSet<String> {
        let explain = |&index: &usize| {
            let planned = &self.plan.jobs[index];
            match self.store.check_freshness(&planned.key, &planned.job, &self.store.record(&planned.key)?) {
                Freshness::Current => None,
                Freshness::Outdated(change) => Some(format!("Stored results are out of date: {change}")),
                Freshness::Unknown(reason) => Some(format!("Stored results cannot be reused: {reason}")),
            }
        };
        indices.iter().filter_map(explain).map(|reason| reason.replace(char::is_control, "?")).collect()
    }

    /// Returns the dependencies of the inputs of `job`. A job depends on all that its inputs depend on.
    pub(in crate::run) fn inherit_dependencies(&self, job: &Job) -> Option<Dependencies> {
        let mut dependencies = Dependencies::default();
        for key in job.inputs() {
            dependencies.merge(&self.store.read_dependencies(key, &self.store.record(key)?)?);
        }
        Some(dependencies)
    }
}
