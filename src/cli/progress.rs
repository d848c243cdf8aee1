//! Progress on standard error: bars on a terminal, and a line a run in a log.

use std::collections::BTreeMap;
use std::sync::Mutex;
use std::time::{Duration, Instant};

use indicatif::{HumanDuration, MultiProgress, ProgressBar, ProgressStyle};

use super::note;
use crate::Error;
use crate::run::{Event, Job, Planned, Runner};

/// A bar's length.
const TICKS: f64 = 1000.0;

struct State {
    /// The bar and the finished share of each training job in flight.
    running: BTreeMap<usize, (ProgressBar, f64)>,
    finished: usize,
    finished_cost: f64,
}

pub fn is_training(planned: &Planned) -> bool {
    matches!(planned.job, Job::Train { .. })
}

fn bar(bars: &MultiProgress, template: &str) -> ProgressBar {
    let style = ProgressStyle::with_template(template).expect("a valid template").progress_chars("=> ");
    bars.add(ProgressBar::new(TICKS as u64).with_style(style))
}

/// Prints why stored jobs among those at `indices` are not reused.
pub fn note_invalidation(runner: &Runner, indices: &[usize]) {
    const MAX_REASON_COUNT: usize = 3;
    for reason in runner.explain_invalidation(indices).iter().take(MAX_REASON_COUNT) {
        note(reason);
    }
}

/// Does the pending jobs, showing how far along they are.
pub fn run(runner: &Runner, pending: &[usize], workers: usize) -> Result<(), Error> {
    note_invalidation(runner, pending);
    let jobs = &runner.plan.jobs;
    let total = pending.iter().filter(|&&place| is_training(&jobs[place])).count();
    let total_cost = pending.iter().map(|&place| jobs[place].cost).sum::<f64>().max(1.0);
    let (start, bars) = (Instant::now(), MultiProgress::new());
    let overall = bar(&bars, "[{bar:24}] {wide_msg}");
    let state = Mutex::new(State { running: BTreeMap::new(), finished: 0, finished_cost: 0.0 });

    let outcome = runner.run(pending, workers, &|place, event| {
        let (planned, state) = (&jobs[place], &mut *state.lock().expect("no worker panics"));
        let mut ended = None;
        match event {
            Event::Started if is_training(planned) => {
                state.running.insert(
                    place,
                    (bar(&bars, "[{bar:24.dim}] {wide_msg:.dim}").with_message(planned.name.clone()), 0.0),
                );
            }
            Event::Started => return,
            Event::Advanced(share) => {
                if let Some((bar, known)) = state.running.get_mut(&place) {
                    bar.set_position((TICKS * share) as u64);
                    *known = share;
                }
            }
            Event::Finished(record) => {
                state.finished_cost += planned.cost;
                if let Some((bar, _)) = state.running.remove(&place) {
                    bars.remove(&bar);
                    state.finished += 1;
                    ended = Some(record);
                }
            }
        }
        let in_flight: f64 = state.running.iter().map(|(&place, (_, share))| jobs[place].cost * share).sum();
        let (share, elapsed) =
            (((state.finished_cost + in_flight) / total_cost).min(1.0), start.elapsed().as_secs_f64());
        let left = Duration::try_from_secs_f64(elapsed * (1.0 - share) / share).ok().filter(|_| elapsed > 0.5);
        let left = left.map(|left| format!(", about {} left", HumanDuration(left))).unwrap_or_default();
        overall.set_position((TICKS * share) as u64);
        overall.set_message(format!("{} of {total} trained{left}", state.finished));
        if let Some(record) = ended.filter(|record| bars.is_hidden() || record.failure.is_some()) {
            let how =
                record.failure.as_ref().map_or(format!("{:.1} s", record.seconds), |cause| format!("FAILED: {cause}"));
            bars.suspend(|| note(format_args!("[{}/{total}] {}: {how}{left}", state.finished, planned.name)));
        }
    });
    overall.finish_and_clear();
    outcome
}
