//! Starts a process under a seccomp filter, and passes its system calls to a [`Recorder`].

use std::io;
use std::os::unix::fs::MetadataExt;
use std::path::Path;
use std::process::{Child, Command};
use std::sync::{Mutex, Weak, mpsc};
use std::thread;

use super::recorder::{Access, PathAccess, Recorder};
use super::seccomp::{Event, Listener, NATIVE_ARCHITECTURE};
use super::signals::add_restart_flag;
use super::syscalls::{TRACED_SYSCALLS, decode_syscall};
use crate::bridge::dependencies::is_installed;

/// The outer error means that tracing is unavailable, and nothing was started.
pub fn spawn_traced(command: &mut Command, recorder: Weak<Mutex<Recorder>>) -> io::Result<io::Result<Child>> {
    let (sender, receiver) = mpsc::channel();
    // A filter is inherited and permanent. So the supervisor starts first, and a temporary thread takes the filter.
    thread::Builder::new().name("trace".into()).spawn(move || {
        if let Ok(listener) = receiver.recv() {
            supervise(&listener, &recorder);
        }
    })?;
    thread::scope(|scope| {
        let spawner = thread::Builder::new().spawn_scoped(scope, move || {
            sender.send(Listener::install(TRACED_SYSCALLS)?).map_err(io::Error::other)?;
            Ok(command.spawn())
        })?;
        spawner.join().expect("spawning does not panic")
    })
}

fn supervise(listener: &Listener, recorder: &Weak<Mutex<Recorder>>) {
    loop {
        let event = listener.wait_for_event();
        let Some(recorder) = recorder.upgrade() else { return };
        let notification = match event {
            Event::Syscall(notification) => notification,
            Event::Idle => continue,
            Event::Closed => return,
        };
        if notification.data.arch == NATIVE_ARCHITECTURE && i64::from(notification.data.nr) == libc::SYS_rt_sigaction {
            // The call proceeds either way, and fails by itself if its pointer is invalid.
            drop(add_restart_flag(&notification));
            drop(listener.reply(notification.id, None));
            continue;
        }
        let mut recorder = recorder.lock().expect("recording does not panic");
        match decode_syscall(&notification) {
            Ok(accesses) => {
                let errno = match &accesses[..] {
                    [Access::Path(PathAccess::Read, path)] if is_outdated_bytecode(path) => Some(libc::ENOENT),
                    _ => None,
                };
                for access in accesses {
                    recorder.record(access);
                }
                drop(listener.reply(notification.id, errno));
            }
            Err(error) => {
                // If the reply fails, the caller was killed and its call never ran.
                if listener.reply(notification.id, None).is_ok() {
                    recorder.mark_untracked(format!("a system call could not be traced: {error}"));
                }
            }
        }
    }
}

/// Returns true for a user's `__pycache__/NAME.TAG.pyc` whose source changed after it was written.
///
/// Python compares only the source's size and its mtime in seconds, so it can run the previous version of an edited
/// module. Hiding the file makes it compile the source.
fn is_outdated_bytecode(path: &Path) -> bool {
    let compare_times = || {
        let cache_directory = path.parent().filter(|parent| parent.ends_with("__pycache__"))?;
        let source = cache_directory.with_file_name(path.file_prefix()?).with_extension("py");
        let get_ctime = |path: &Path| path.metadata().ok().map(|metadata| (metadata.ctime(), metadata.ctime_nsec()));
        Some(get_ctime(&source)? >= get_ctime(path)?)
    };
    path.extension().is_some_and(|extension| extension == "pyc") && !is_installed(path) && compare_times() == Some(true)
}
