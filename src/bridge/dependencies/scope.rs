//! Attributes the dependencies of child processes to the job that runs on the current thread.

use std::cell::RefCell;

use super::Dependencies;

thread_local! {
    static ACTIVE: RefCell<Option<Dependencies>> = const { RefCell::new(None) };
}

/// Runs `work`, and returns its result with the dependencies of the child processes that it used and released.
pub fn collect_dependencies<T>(work: impl FnOnce() -> T) -> (T, Dependencies) {
    let outer = ACTIVE.replace(Some(Dependencies::default()));
    let result = work();
    (result, ACTIVE.replace(outer).unwrap_or_default().finalize())
}

/// Adds `dependencies` to the enclosing [`collect_dependencies`]. Returns false if there is none.
pub fn report_dependencies(dependencies: &Dependencies) -> bool {
    let report = |active: &RefCell<Option<Dependencies>>| {
        active.borrow_mut().as_mut().map(|active| active.merge(dependencies)).is_some()
    };
    ACTIVE.try_with(report).unwrap_or(false)
}
