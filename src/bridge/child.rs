//! A child process that talks over a socket, and never outlives mynah.

use std::fs::File;
use std::io::{self, BufReader, ErrorKind, Read, Seek, SeekFrom, Write};
use std::os::fd::OwnedFd;
use std::os::unix::net::UnixStream;
use std::os::unix::process::CommandExt;
use std::path::{Path, PathBuf};
use std::process::{self, ExitStatus, Stdio};
use std::thread::sleep;
use std::time::{Duration, Instant};

use tempfile::TempDir;

use super::dependencies::report_dependencies;
use super::trace::Trace;
use crate::env::Failure;

/// Leads the child's process group, and signals it on request. When its input closes, as it does however mynah ends, it
/// removes the directory `$0` and kills the group, and so whatever the child started too.
const GUARD: &str =
    "trap '' USR1; while read -r signal; do kill -s \"$signal\" 0; done; command -p rm -rf -- \"$0\"; kill -s KILL 0";
/// The bytes of a child's output that a failure quotes.
const TAIL: u64 = 3000;
/// How long a child may take to tidy up.
const PARTING: Duration = Duration::from_secs(2);

/// What makes a Python process repeat itself, and keep to the one core that its run has.
pub const VARIABLES: [(&str, &str); 9] = [
    ("PYTHONDONTWRITEBYTECODE", "1"),
    ("PYTHONHASHSEED", "0"),
    ("PYTHONUNBUFFERED", "1"),
    ("OMP_NUM_THREADS", "1"),
    ("OPENBLAS_NUM_THREADS", "1"),
    ("MKL_NUM_THREADS", "1"),
    ("NUMEXPR_NUM_THREADS", "1"),
    ("NUMBA_NUM_THREADS", "1"),
    ("VECLIB_MAXIMUM_THREADS", "1"),
];

/// Where a child's standard output goes. Its standard input is always the socket.
#[derive(Clone, Copy, PartialEq)]
pub enum Output {
    Socket,
    Log,
}

/// A temporary directory that leads a child's `PYTHONPATH`.
pub struct PythonModules(TempDir);

impl PythonModules {
    /// Writes `sitecustomize.py` and each file name and source of `modules`.
    pub fn write(modules: &[(&str, &str)]) -> io::Result<Self> {
        let directory = tempfile::Builder::new().prefix("mynah-").tempdir()?;
        for (name, source) in [("sitecustomize.py", include_str!("sitecustomize.py"))].iter().chain(modules) {
            std::fs::write(directory.path().join(name), source)?;
        }
        Ok(Self(directory))
    }

    pub fn path(&self) -> &Path {
        self.0.path()
    }

    /// Sets the `PYTHONPATH` of `command` to this directory and the inherited entries that `is_kept` accepts.
    pub fn add_to_path(&self, command: &mut process::Command, is_kept: impl Fn(&PathBuf) -> bool) -> io::Result<()> {
        let inherited = std::env::var_os("PYTHONPATH").filter(|value| !value.is_empty());
        let entries = inherited.iter().flat_map(std::env::split_paths).filter(is_kept);
        let joined = std::env::join_paths([self.path().to_owned()].into_iter().chain(entries));
        command.env("PYTHONPATH", joined.map_err(io::Error::other)?);
        Ok(())
    }
}

pub struct Child {
    pub socket: BufReader<UnixStream>,
    pub trace: Trace,
    /// Whether dropping the child reports its dependencies to the current job.
    pub reports_dependencies: bool,
    _modules: PythonModules,
    process: process::Child,
    guard: process::Child,
    log: File,
    timeout: Duration,
}

impl Child {
    /// Starts `command` in `folder`. Files under `scratch_directory` do not count as its dependencies.
    pub fn spawn(
        command: &mut process::Command,
        folder: &Path,
        output: Output,
        modules: PythonModules,
        scratch_directory: Option<&Path>,
    ) -> io::Result<Self> {
        let (ours, theirs) = UnixStream::pair()?;
        let log = tempfile::Builder::new().append(true).tempfile()?.into_file();
        let mut guard = process::Command::new("/bin/sh");
        let guard = guard
            .args(["-c", GUARD])
            .arg(modules.path())
            .stdin(Stdio::piped())
            .stdout(Stdio::null())
            .stderr(Stdio::null());
        let mut guard = guard.process_group(0).spawn()?;
        let stdout: OwnedFd =
            if output == Output::Socket { theirs.try_clone()?.into() } else { log.try_clone()?.into() };
        command.stdin(OwnedFd::from(theirs)).stdout(stdout).stderr(log.try_clone()?);
        command.envs(VARIABLES).current_dir(Path::new(".").join(folder)).process_group(guard.id().cast_signed());
        let trace = Trace::new(folder, &Vec::from_iter(scratch_directory.into_iter().chain([modules.path()])));
        let spawned = trace.spawn(command);
        // The command holds the child's end of the socket, which must close for a death to be noticed.
        command.stdin(Stdio::null()).stdout(Stdio::null());
        let process = spawned.inspect_err(|_| drop(guard.wait()))?;
        Ok(Self {
            socket: BufReader::new(ours),
            trace,
            reports_dependencies: true,
            _modules: modules,
            process,
            guard,
            log,
            timeout: Duration::MAX,
        })
    }

    /// How long it may stay silent.
    pub fn set_timeout(&mut self, seconds: f32) -> io::Result<()> {
        self.timeout = Duration::from_secs_f32(seconds.clamp(0.001, 1e9));
        self.socket.get_ref().set_read_timeout(Some(self.timeout))?;
        self.socket.get_ref().set_write_timeout(Some(self.timeout))
    }

    pub fn send(&mut self, bytes: &[u8]) -> io::Result<()> {
        self.socket.get_mut().write_all(bytes)
    }

    /// Waits for it to end.
    pub fn wait(&mut self, patience: Duration) -> Option<ExitStatus> {
        let start = Instant::now();
        loop {
            match self.process.try_wait() {
                Ok(None) if start.elapsed() < patience => {
                    sleep((start.elapsed() / 8).clamp(Duration::from_millis(1), Duration::from_millis(50)))
                }
                other => return other.ok().flatten(),
            }
        }
    }

    /// Why talking to `who` failed, with the end of what it printed. With `traced`, one that hangs is asked where it is.
    pub fn explain(&mut self, who: &str, cause: &io::Error, traced: bool) -> Failure {
        let what = if matches!(cause.kind(), ErrorKind::WouldBlock | ErrorKind::TimedOut) {
            if traced && self.guard.stdin.as_mut().is_some_and(|guard| guard.write_all(b"USR1\n").is_ok()) {
                sleep(Duration::from_millis(300));
            }
            format!("{who} gave no answer in {} s, which is its `timeout`", self.timeout.as_secs_f32())
        } else {
            self.wait(PARTING)
                .map_or(format!("{who} stopped talking ({cause})"), |status| format!("{who} ended with {status}"))
        };
        drop(self.process.kill());
        self.failure(what)
    }

    /// A failure that quotes the end of what it printed.
    pub fn failure(&mut self, what: String) -> Failure {
        let (size, mut tail) = (self.log.metadata().map_or(0, |data| data.len()), Vec::new());
        drop(
            self.log
                .seek(SeekFrom::Start(size.saturating_sub(TAIL)))
                .and_then(|_| (&self.log).take(TAIL).read_to_end(&mut tail)),
        );
        Failure::Outside(match String::from_utf8_lossy(&tail).trim() {
            "" => what,
            printed => format!("{what}; it last printed:\n{printed}"),
        })
    }
}

impl Drop for Child {
    fn drop(&mut self) {
        drop(self.socket.get_ref().shutdown(std::net::Shutdown::Both));
        self.wait(PARTING);
        // Waiting for the guard closes its input.
        drop((self.guard.wait(), self.process.kill(), self.process.wait()));
        if self.reports_dependencies {
            report_dependencies(&self.trace.take_dependencies());
        }
    }
}
