//! Checks a suite against this machine's memory before training, and bounds the threads that draw a report.

use std::collections::BTreeSet;

use super::note;
use crate::Error;
use crate::run::{MemoryLimits, PlannedRun, Runner};
use crate::suite::Suite;
use crate::suite::memory::{MemoryCheck, format_bytes};

/// Returns an error if no cell of the `chosen` runs fits in memory, and otherwise warns of those that do not.
pub fn check_cells_fit(runner: &Runner, suite: &Suite, chosen: &[&PlannedRun], pending: &[usize]) -> Result<(), Error> {
    let is_pending = |run: &&&PlannedRun| pending.binary_search(&run.train).is_ok();
    let pending_cells: BTreeSet<usize> = chosen.iter().filter(is_pending).map(|run| run.cell).collect();
    if pending_cells.is_empty() {
        return Ok(());
    }
    let capacity = MemoryLimits::detect().get_capacity(1);
    let description = format!("and {} of memory is available", format_bytes(capacity));
    let mut memory_check = MemoryCheck::new(&suite.eval, suite.curves, capacity, description);
    let mut messages = Vec::new();
    for cell in pending_cells.iter().map(|&index| &suite.cells[index]) {
        let algorithm = &cell.algorithm.choice;
        let blueprint = runner.registry.open(&cell.env.choice).map_err(Error::Input)?.1;
        let needs = runner.registry.algorithms()[&algorithm.name].needs(&algorithm.settings, &blueprint.spec());
        if let Err(cause) = memory_check.check_cell(cell, &needs.map_err(Error::Input)?, &*blueprint, runner.files) {
            messages.push(format!("{}: {cause}", cell.id()));
        }
    }
    let chosen_cells: BTreeSet<usize> = chosen.iter().map(|run| run.cell).collect();
    if messages.len() == chosen_cells.len() {
        return Err(Error::Input(messages.swap_remove(0)));
    }
    for message in messages {
        note(format_args!("warning: {message}"));
    }
    Ok(())
}

/// Sizes rayon's global pool so that its stacks and malloc arenas fit in a limited address space.
pub fn limit_global_thread_pool() {
    let core_count = std::thread::available_parallelism().map_or(1, usize::from);
    let thread_count = MemoryLimits::detect().limit_thread_count(core_count);
    if thread_count < core_count {
        // This fails only if the pool already exists.
        let _ = rayon::ThreadPoolBuilder::new().num_threads(thread_count).build_global();
    }
}
