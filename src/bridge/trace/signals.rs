//! Keeps `SIGCHLD` from failing traced system calls.
//!
//! A signal interrupts a call that waits for the supervisor, and the call then fails with `EINTR` unless the handler has
//! `SA_RESTART`. Programs do not expect that of `stat`: in dash, `[ -f FILE ]` would be false whenever a background job
//! ended during it. `SIGCHLD` is the one signal that is routinely handled without the flag, so the flag is added.

use std::fs::File;
use std::io;
use std::os::unix::fs::FileExt;

use libc::seccomp_notif;

/// Adds `SA_RESTART` to the `struct sigaction` of a pending `rt_sigaction` call, if it installs a handler.
pub fn add_restart_flag(notification: &seccomp_notif) -> io::Result<()> {
    let action_address = notification.data.args[1];
    if action_address == 0 {
        return Ok(());
    }
    let memory = File::options().read(true).write(true).open(format!("/proc/{}/mem", notification.pid))?;
    // The kernel's struct begins with these two words on x86-64 and aarch64.
    let mut words = [0u64; 2];
    memory.read_exact_at(bytemuck::bytes_of_mut(&mut words), action_address)?;
    let [handler, flags] = words;
    if handler <= libc::SIG_IGN as u64 {
        return Ok(());
    }
    memory.write_all_at(&(flags | libc::SA_RESTART as u64).to_ne_bytes(), action_address + 8)
}
