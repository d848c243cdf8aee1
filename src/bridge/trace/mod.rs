//! Observes the files, programs and sockets that a child process and its descendants use, in any language.

mod numbering;
mod recorder;
cfg_select! {
    all(target_os = "linux", any(target_arch = "x86_64", target_arch = "aarch64")) => {
        mod read_watch;
        mod seccomp;
        mod signals;
        mod supervisor;
        mod syscalls;
        use read_watch::ReadWatch;
        use supervisor::spawn_traced;
    }
    _ => {
        struct ReadWatch;

        impl ReadWatch {
            fn start(_: &Path) -> Option<Self> {
                None
            }

            fn has_event(&self) -> bool {
                true
            }
        }

        fn spawn_traced(_: &mut Command, _: std::sync::Weak<Mutex<Recorder>>) -> io::Result<io::Result<Child>> {
            Err(io::Error::other("it requires Linux on x86-64 or aarch64"))
        }
    }
}

use std::collections::BTreeSet;
use std::io;
use std::path::{Path, PathBuf};
use std::process::{Child, Command};
use std::sync::{Arc, Mutex, MutexGuard};

use recorder::Recorder;

use super::dependencies::{Dependencies, Dependency, list_variables_in};

/// The accesses of one child process and its descendants.
pub struct Trace {
    suite_directory: PathBuf,
    recorder: Arc<Mutex<Recorder>>,
    baseline: Recorder,
}

impl Trace {
    /// Accesses under `scratch_directories` are not recorded.
    pub fn new(suite_directory: &Path, scratch_directories: &[&Path]) -> Self {
        let mut recorder = Recorder::default();
        for directory in scratch_directories {
            recorder.ignore_directory(directory);
        }
        Self {
            suite_directory: suite_directory.into(),
            baseline: recorder.clone(),
            recorder: Arc::new(recorder.into()),
        }
    }

    fn lock_recorder(&self) -> MutexGuard<'_, Recorder> {
        self.recorder.lock().expect("recording does not panic")
    }

    /// Starts `command`. If it cannot be traced it still runs, and its dependencies are marked as untracked.
    pub fn spawn(&self, command: &mut Command) -> io::Result<Child> {
        if command.get_program() == super::python::interpreter() {
            self.lock_recorder().add_dependency(Dependency::observe_interpreter());
        }
        for name in command.get_args().flat_map(|argument| list_variables_in(argument.as_encoded_bytes())) {
            self.lock_recorder().add_dependency(Dependency::observe_variable(name));
        }
        let traced = match std::env::var_os("MYNAH_TRACE") {
            Some(value) if value == "0" => Err(io::Error::other("MYNAH_TRACE is 0")),
            _ => spawn_traced(command, Arc::downgrade(&self.recorder)),
        };
        traced.unwrap_or_else(|error| {
            self.lock_recorder().mark_untracked(format!("file access cannot be traced: {error}"));
            command.spawn()
        })
    }

    /// Makes the accesses so far part of every later [`Self::take_dependencies`].
    pub fn mark_baseline(&mut self) {
        let baseline = self.lock_recorder().clone();
        self.baseline = baseline;
    }

    /// Returns the dependencies so far, and resets the trace to its baseline.
    pub fn take_dependencies(&self) -> Dependencies {
        let recorder = std::mem::replace(&mut *self.lock_recorder(), self.baseline.clone());
        let dependencies: BTreeSet<Dependency> = recorder.list_dependencies();
        Dependencies::new(&self.suite_directory, dependencies)
    }
}
