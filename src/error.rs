//! Errors that end a command, the wording of "did you mean", and panics as errors.

use std::cell::RefCell;
use std::panic::{self, AssertUnwindSafe};
use std::path::Path;
use std::sync::Once;

/// Why a command could not go on.
#[derive(Debug, thiserror::Error)]
pub enum Error {
    /// The user's input is wrong. Nothing was trained or changed.
    #[error("{0}")]
    Input(String),
    /// The machine failed. What was finished is kept, and the same command goes on from there.
    #[error("{0}")]
    Machine(String),
}

impl Error {
    /// Turns a failure to write `path` into an error.
    pub fn writing<E: std::fmt::Display>(path: &Path) -> impl FnOnce(E) -> Self {
        move |cause| Self::Machine(format!("cannot write {}: {cause}", path.display()))
    }

    /// Turns a failure to read the user's file at `path` into an error.
    pub fn reading<E: std::fmt::Display>(path: &Path) -> impl FnOnce(E) -> Self {
        move |cause| Self::Input(format!("cannot read {}: {cause}", path.display()))
    }
}

/// "unknown `what` `name`", with the nearest of the valid names and the list of them.
pub fn unknown<S: AsRef<str>>(what: &str, name: &str, valid: impl IntoIterator<Item = S>) -> String {
    let valid: Vec<String> = valid.into_iter().map(|name| name.as_ref().to_owned()).collect();
    let likeness = |other: &&String| strsim::jaro_winkler(&name.to_lowercase(), &other.to_lowercase());
    match valid.iter().max_by(|a, b| likeness(a).total_cmp(&likeness(b))) {
        None => format!("unknown {what} `{name}`; there are none to choose from"),
        Some(nearest) => format!("unknown {what} `{name}`; the nearest is `{nearest}` (of {})", valid.join(", ")),
    }
}

thread_local! {
    /// While [`catch_panic`] runs on this thread, the cause of a panic.
    static PANIC: RefCell<Option<String>> = const { RefCell::new(None) };
}

/// Turns a panic into its cause, and prints nothing.
pub(crate) fn catch_panic<T>(work: impl FnOnce() -> T) -> Result<T, String> {
    static HOOK: Once = Once::new();
    HOOK.call_once(|| {
        let usual = panic::take_hook();
        panic::set_hook(Box::new(move |info| {
            // The file's name alone, since its folder differs between machines and would reach `runs.csv`.
            let place = info
                .location()
                .map(|at| format!(" at {}:{}", at.file().rsplit(['/', '\\']).next().unwrap_or(""), at.line()));
            let cause =
                format!("panicked{}: {}", place.unwrap_or_default(), info.payload_as_str().unwrap_or("no message"));
            if PANIC.with_borrow_mut(|slot| slot.as_mut().map(|slot| *slot = cause)).is_none() {
                usual(info);
            }
        }));
    });
    let outer = PANIC.replace(Some("panicked".into()));
    let outcome = panic::catch_unwind(AssertUnwindSafe(work));
    let cause = PANIC.replace(outer).unwrap_or_default();
    outcome.map_err(|_| cause)
}
