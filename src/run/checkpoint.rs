//! The state of a long job, kept on disk so that a pre-empted one goes on from there.

use std::cell::Cell;
use std::path::PathBuf;
use std::sync::OnceLock;
use std::time::{Duration, Instant};

use super::write_whole;
use crate::codec::sha256;
use crate::env::Failure;
use crate::error::Error;

/// A job spends no more than one part in this many on its checkpoints.
const RARITY: u32 = 30;

static INTERVAL: OnceLock<Duration> = OnceLock::new();

/// Sets the time between checkpoints to `MYNAH_CHECKPOINT` seconds, if that variable is set.
pub(crate) fn configure_checkpoints_from_environment() -> Result<(), Error> {
    let Ok(text) = std::env::var("MYNAH_CHECKPOINT") else { return Ok(()) };
    let Some(interval) = text.parse().ok().and_then(|seconds| Duration::try_from_secs_f64(seconds).ok()) else {
        return Err(Error::Input(format!("MYNAH_CHECKPOINT is `{text}`, and must be a number of seconds")));
    };
    INTERVAL.get_or_init(|| interval);
    Ok(())
}

/// Returns the time between checkpoints, which is one minute unless it was configured.
pub fn get_interval() -> Duration {
    INTERVAL.get().copied().unwrap_or(Duration::from_secs(60))
}

/// One job's file. The clock decides only when it is written, and never what the job does.
pub struct Checkpoint {
    path: PathBuf,
    interval: Duration,
    /// When the last was written, and the time after that at which the next is due.
    last: Cell<(Instant, Duration)>,
}

impl Checkpoint {
    pub fn new(path: PathBuf, interval: Duration) -> Self {
        Self { path, interval, last: Cell::new((Instant::now(), interval)) }
    }

    /// The last state that was written, unless it is damaged.
    pub fn read(&self) -> Option<Vec<u8>> {
        let mut state = std::fs::read(&self.path).ok()?;
        let hash = state.split_off(state.len().checked_sub(64)?);
        (hash == sha256(&state).as_bytes()).then_some(state)
    }

    /// Writes the state if that is due and there is one.
    pub fn offer(&self, state: impl FnOnce() -> Option<Vec<u8>>) -> Result<(), Failure> {
        let (now, (last, wait)) = (Instant::now(), self.last.get());
        if now - last < wait {
            return Ok(());
        }
        if let Some(mut state) = state() {
            state.extend(sha256(&state).bytes());
            write_whole(&self.path, &state).map_err(|error| Failure::Machine(error.to_string()))?;
        }
        let least = if self.interval.is_zero() { self.interval } else { RARITY * now.elapsed() };
        self.last.set((Instant::now(), self.interval.max(least)));
        Ok(())
    }
}
