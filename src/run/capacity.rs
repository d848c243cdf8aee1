//! The memory that this process may still use, and its division among concurrent jobs.

use std::sync::{Condvar, Mutex};

use rlimit::Resource;
use sysinfo::{ProcessRefreshKind, ProcessesToUpdate, System};

const MEBIBYTE: f64 = (1 << 20) as f64;
/// A thread's stack, and the malloc arena that glibc reserves for it and keeps mapped between jobs.
const MAPPED_BYTES_PER_THREAD: f64 = (2.0 + 64.0) * MEBIBYTE;
/// Threads may reserve at most this fraction of a limited address space.
const MAX_THREAD_FRACTION: f64 = 0.2;
/// A growing vector maps up to twice the memory that it uses.
const MAPPED_PER_RESIDENT_BYTE: f64 = 2.0;
/// The fraction of physical memory that jobs may use. The rest covers errors of estimation.
const USABLE_FRACTION: f64 = 0.9;
/// Small jobs are attempted whatever the limits say.
const MIN_CAPACITY: f64 = 32.0 * MEBIBYTE;

/// The memory limits of this process, less what it already uses.
pub struct MemoryLimits {
    physical_bytes: f64,
    /// What `RLIMIT_AS` and `RLIMIT_DATA` leave. Infinite if neither is set.
    mappable_bytes: f64,
}

impl MemoryLimits {
    /// Reads available RAM, the cgroup's limit, `RLIMIT_AS` and `RLIMIT_DATA`.
    pub fn detect() -> Self {
        let Ok(mut system) = System::new() else {
            return Self { physical_bytes: f64::INFINITY, mappable_bytes: f64::INFINITY };
        };
        system.refresh_memory();
        let pid = sysinfo::Pid::from_u32(std::process::id());
        let refresh_kind = ProcessRefreshKind::nothing().without_tasks().with_memory();
        system.refresh_processes_specifics(ProcessesToUpdate::Some(&[pid]), false, refresh_kind);
        let process = system.process(pid);

        // 0 means that the system does not say. The cgroup's page cache can be reclaimed, so only its RSS counts.
        let available_bytes = Some(system.available_memory()).filter(|&bytes| bytes > 0);
        let cgroup = process.and_then(|process| process.cgroup_limits()).or_else(|| system.cgroup_limits());
        let cgroup_bytes = cgroup.map(|limits| limits.total_memory.saturating_sub(limits.rss));
        let physical_bytes = available_bytes.into_iter().chain(cgroup_bytes).min().unwrap_or(u64::MAX) as f64;

        let get_remaining_bytes = |resource: Resource, used_bytes: u64| match resource.get_soft() {
            Ok(limit) if limit != rlimit::INFINITY => limit.saturating_sub(used_bytes) as f64,
            _ => f64::INFINITY,
        };
        let address_bytes = get_remaining_bytes(Resource::AS, process.map_or(0, |process| process.virtual_memory()));
        let data_bytes = get_remaining_bytes(Resource::DATA, process.map_or(0, |process| process.memory()));
        Self { physical_bytes, mappable_bytes: address_bytes.min(data_bytes) }
    }

    /// Returns `requested_count`, or fewer if that many threads would take too much of a limited address space.
    pub fn limit_thread_count(&self, requested_count: usize) -> usize {
        let max_count = MAX_THREAD_FRACTION * self.mappable_bytes / MAPPED_BYTES_PER_THREAD;
        requested_count.min(max_count as usize).max(1)
    }

    /// Returns the resident bytes that the jobs of `thread_count` threads may use together.
    pub fn get_capacity(&self, thread_count: usize) -> f64 {
        let mappable_bytes = self.mappable_bytes - thread_count as f64 * MAPPED_BYTES_PER_THREAD;
        (USABLE_FRACTION * self.physical_bytes).min(mappable_bytes / MAPPED_PER_RESIDENT_BYTE).max(MIN_CAPACITY)
    }
}

/// A counting semaphore over bytes.
pub(super) struct MemoryPool {
    capacity: u64,
    reserved_bytes: Mutex<u64>,
    released: Condvar,
}

/// Returns its bytes to the pool when it is dropped.
pub(super) struct Reservation<'a> {
    pool: &'a MemoryPool,
    bytes: u64,
}

impl MemoryPool {
    pub fn new(capacity: f64) -> Self {
        Self { capacity: capacity as u64, reserved_bytes: Mutex::new(0), released: Condvar::new() }
    }

    pub fn get_capacity(&self) -> f64 {
        self.capacity as f64
    }

    /// Blocks until `bytes` are free. A request above the capacity waits for the whole pool.
    pub fn reserve(&self, bytes: f64) -> Reservation<'_> {
        let bytes = (bytes as u64).min(self.capacity);
        let guard = self.reserved_bytes.lock().expect("no holder of the lock panics");
        let is_full = |reserved_bytes: &mut u64| bytes > self.capacity - *reserved_bytes;
        *self.released.wait_while(guard, is_full).expect("no holder of the lock panics") += bytes;
        Reservation { pool: self, bytes }
    }
}

impl Drop for Reservation<'_> {
    fn drop(&mut self) {
        *self.pool.reserved_bytes.lock().expect("no holder of the lock panics") -= self.bytes;
        self.pool.released.notify_all();
    }
}
