//! Drives jobs on a rayon pool: each after its inputs, the longest chains first, and only as many as memory holds.

use std::cell::Cell;
use std::collections::{BTreeMap, BTreeSet, BinaryHeap};
use std::sync::atomic::{AtomicUsize, Ordering};
use std::sync::{LazyLock, Mutex, OnceLock};
use std::time::Instant;

use super::capacity::{MemoryLimits, MemoryPool};
use super::checkpoint::{self, Checkpoint};
use super::job::{Job, Key, Record};
use super::work::Bench;
use super::{Plan, PlannedRun, Store};
use crate::bridge::collect_dependencies;
use crate::env::Failure;
use crate::error::{Error, catch_panic};
use crate::nn::{clear_buffer_pool, kernels};
use crate::registry::Registry;
use crate::suite::Files;

/// What happened to a job.
pub enum Event<'a> {
    /// A worker took it.
    Started,
    /// This share of it is done.
    Advanced(f64),
    /// It is stored.
    Finished(&'a Record),
}

/// Does the jobs of a plan.
pub struct Runner<'a> {
    /// The jobs.
    pub plan: &'a Plan,
    /// Where they are kept.
    pub store: &'a Store,
    /// What they name.
    pub registry: &'a Registry,
    /// The demonstration files that they name.
    pub files: &'a Files,
}

/// The state that workers share. They touch it between jobs only.
struct Queue<'a> {
    ready: Mutex<BinaryHeap<(u64, usize)>>,
    /// For each job, the cost of the longest chain that starts with it.
    chains: Vec<f64>,
    dependents: Vec<Vec<usize>>,
    /// For each job, how many of its inputs are not yet done.
    waiting: Vec<AtomicUsize>,
    memory_pool: MemoryPool,
    error: OnceLock<Error>,
    watch: &'a (dyn Fn(usize, Event) + Sync),
}

impl Runner<'_> {
    /// The places of the jobs that these runs need and that are not yet stored, in the plan's order.
    pub fn pending<'r>(&self, runs: impl IntoIterator<Item = &'r PlannedRun>) -> Vec<usize> {
        self.needed(&Vec::from_iter(runs.into_iter().flat_map(PlannedRun::jobs)))
    }

    /// The same for the jobs at these places.
    pub fn needed(&self, wanted: &[usize]) -> Vec<usize> {
        let (mut left, mut needed) = (BTreeSet::from_iter(wanted.iter().copied()), Vec::new());
        while let Some(place) = left.pop_last() {
            if !self.store.has(&self.plan.jobs[place].key, &self.plan.jobs[place].job) {
                left.extend(&self.plan.jobs[place].inputs);
                needed.push(place);
            }
        }
        needed.reverse();
        needed
    }

    /// Whether a run has all its records, of success or failure.
    pub fn is_stored(&self, run: &PlannedRun) -> bool {
        run.jobs().all(|place| self.read_record(place).is_some())
    }

    /// Does the [pending](Self::pending) jobs on `workers` threads. `watch` is told of each by its place.
    pub fn run(&self, pending: &[usize], workers: usize, watch: &(dyn Fn(usize, Event) + Sync)) -> Result<(), Error> {
        let jobs = &self.plan.jobs;
        let (mut chains, mut dependents) = (vec![0.0f64; jobs.len()], vec![Vec::new(); jobs.len()]);
        let mut waiting = vec![0; jobs.len()];
        for &place in pending.iter().rev() {
            chains[place] += jobs[place].cost;
            for &input in jobs[place].inputs.iter().filter(|input| pending.binary_search(input).is_ok()) {
                chains[input] = chains[input].max(chains[place]);
                dependents[input].push(place);
                waiting[place] += 1;
            }
        }
        let first: Vec<usize> = pending.iter().copied().filter(|&place| waiting[place] == 0).collect();
        let waiting = waiting.into_iter().map(AtomicUsize::new).collect();
        let limits = MemoryLimits::detect();
        let thread_count = limits.limit_thread_count(workers.min(pending.len()));
        let memory_pool = MemoryPool::new(limits.get_capacity(thread_count));
        let queue =
            Queue { ready: Mutex::default(), chains, dependents, waiting, memory_pool, error: OnceLock::new(), watch };
        let pool = rayon::ThreadPoolBuilder::new().num_threads(thread_count).build();
        let pool = pool.map_err(|cause| Error::Machine(format!("cannot start {workers} workers: {cause}")))?;
        pool.scope(|scope| self.release(&first, &queue, scope));
        queue.error.into_inner().map_or(Ok(()), Err)
    }

    /// Makes jobs ready, and spawns a task for each. A task takes whichever job is best when it starts.
    fn release<'s>(&'s self, places: &[usize], queue: &'s Queue, scope: &rayon::Scope<'s>) {
        // Evaluations are short and complete a run, so they go first and an interruption finds whole runs.
        let priority = |place: usize| match self.plan.jobs[place].job {
            Job::Evaluate { .. } => u64::MAX,
            _ => queue.chains[place] as u64,
        };
        queue.ready.lock().expect("no worker panics").extend(places.iter().map(|&place| (priority(place), !place)));
        for _ in places {
            scope.spawn(move |scope| {
                let place = !queue.ready.lock().expect("no worker panics").pop().expect("a job for each task").1;
                if queue.error.get().is_none() {
                    match self.perform(place, &queue.memory_pool, &|event| (queue.watch)(place, event)) {
                        Ok(()) => {
                            let is_ready = |&next: &usize| queue.waiting[next].fetch_sub(1, Ordering::AcqRel) == 1;
                            let ready: Vec<usize> = queue.dependents[place].iter().copied().filter(is_ready).collect();
                            self.release(&ready, queue, scope);
                        }
                        Err(error) => drop(queue.error.set(error)),
                    }
                }
            });
        }
    }

    fn perform(&self, place: usize, memory_pool: &MemoryPool, tell: &dyn Fn(Event)) -> Result<(), Error> {
        let memory = self.estimate_memory(&self.plan.jobs[place].job).unwrap_or_default();
        let capacity = memory_pool.get_capacity();
        let _reservation = memory_pool.reserve(memory.get_reservation(capacity));
        let (planned, start) = (&self.plan.jobs[place], Instant::now());
        tell(Event::Started);
        let mut record = Record { machine: MACHINE.clone(), ..Record::default() };
        let told = Cell::new(0.0);
        let progress = |share: f64| {
            if share >= told.get() + 0.01 {
                told.set(share);
                tell(Event::Advanced(share));
            }
        };
        let mut dependencies = self.inherit_dependencies(&planned.job).ok_or_else(|| {
            Error::Machine(format!("{}: the directory of one of its inputs was damaged or removed", planned.name))
        })?;
        // A checkpoint does not record what an external expert has read while it answered queries.
        let has_external_oracle = matches!(planned.job, Job::Train { oracle: Some(_), .. }) && !dependencies.is_empty();
        let can_checkpoint = !has_external_oracle && memory.can_checkpoint(capacity);
        let interval = if can_checkpoint { checkpoint::get_interval() } else { std::time::Duration::MAX };
        let checkpoint = &Checkpoint::new(self.store.checkpoint(&planned.key, &dependencies), interval);
        let outcome = memory.check_fits(capacity).and_then(|()| self.inputs(&planned.job)).and_then(|inputs| {
            let bench =
                Bench { registry: self.registry, files: self.files, inputs: &inputs, checkpoint, progress: &progress };
            let work = || catch_panic(|| bench.work(&planned.job, &mut record));
            let (outcome, own) = collect_dependencies(|| memory.get_rollout_limit(capacity).apply(work));
            clear_buffer_pool();
            dependencies.merge(&own);
            outcome.map_err(Failure::Run).flatten()
        });
        let output = match outcome {
            Ok(output) => Some(output),
            Err(Failure::Machine(cause)) => return Err(Error::Machine(format!("{}: {cause}", planned.name))),
            Err(failure) => {
                (record.retry, record.failure) = (matches!(failure, Failure::Outside(_)), Some(failure.to_string()));
                None
            }
        };
        // A job that went on from a checkpoint already has the time before that.
        record.seconds += start.elapsed().as_secs_f64();
        self.store.put(&planned.key, &planned.job, &mut record, output, &dependencies)?;
        tell(Event::Finished(&record));
        Ok(())
    }

    /// The outputs of the jobs that this one needs. If the first failed, so does this.
    fn inputs(&self, job: &Job) -> Result<BTreeMap<Key, Vec<u8>>, Failure> {
        let mut outputs = BTreeMap::new();
        for (place, key) in job.inputs().into_iter().enumerate() {
            let damaged = || Failure::Machine(format!("{} was damaged or removed", self.store.folder(key).display()));
            let record = self.store.record(key).ok_or_else(damaged)?;
            let fail = if record.retry { Failure::Outside } else { Failure::Run };
            match (&record.failure, job) {
                (None, _) => drop(outputs.insert(key.clone(), self.store.output(key, &record).ok_or_else(damaged)?)),
                (Some(_), _) if place > 0 => {}
                (Some(cause), Job::Demonstrate { .. }) => {
                    return Err(fail(format!("its expert failed: {cause}")));
                }
                (Some(cause), _) => return Err(fail(cause.clone())),
            }
        }
        Ok(outputs)
    }
}

static MACHINE: LazyLock<String> = LazyLock::new(|| {
    let details = std::fs::read_to_string("/proc/cpuinfo").unwrap_or_default();
    let model = details
        .lines()
        .find_map(|line| line.strip_prefix("model name")?.split_once(':'))
        .map(|(_, model)| model.trim());
    format!("{} ({})", model.unwrap_or(std::env::consts::ARCH), kernels::instruction_set())
});
