//! Safe wrappers over Linux's seccomp user notifications (`seccomp_unotify(2)`).

#![allow(unsafe_code)]

use std::io;
use std::os::fd::{AsRawFd, FromRawFd, OwnedFd};

use libc::{c_long, c_ulong, seccomp_notif, seccomp_notif_resp, sock_filter};

/// `AUDIT_ARCH_*` of this build.
pub const NATIVE_ARCHITECTURE: u32 = if cfg!(target_arch = "x86_64") { 0xC000_003E } else { 0xC000_00B7 };
/// Byte offsets in `seccomp_data`.
const NUMBER_OFFSET: u32 = 0;
const ARCHITECTURE_OFFSET: u32 = 4;
const ARGUMENTS_OFFSET: u32 = 16;
/// `SECCOMP_USER_NOTIF_FD_SYNC_WAKE_UP`: switches to the supervisor on the caller's core.
const SYNC_WAKE_UP: c_ulong = 1;
const POLL_TIMEOUT_MILLISECONDS: i32 = 1000;

fn load_word(offset: u32) -> sock_filter {
    sock_filter { code: (libc::BPF_LD | libc::BPF_W | libc::BPF_ABS) as u16, jt: 0, jf: 0, k: offset }
}

fn jump_if(condition: u32, operand: u32, skip_if_true: u8, skip_if_false: u8) -> sock_filter {
    sock_filter { code: (libc::BPF_JMP | condition) as u16, jt: skip_if_true, jf: skip_if_false, k: operand }
}

fn return_action(action: u32) -> sock_filter {
    sock_filter { code: libc::BPF_RET as u16, jt: 0, jf: 0, k: action }
}

/// Builds a BPF program that reports `syscalls`, `stat` of a path, `sigaction` of `SIGCHLD`, a shared `mmap` of
/// a file, and every call of another architecture.
fn build_filter(syscalls: &[c_long]) -> Vec<sock_filter> {
    let notify = return_action(libc::SECCOMP_RET_USER_NOTIF);
    let allow = return_action(libc::SECCOMP_RET_ALLOW);
    let mut program = vec![
        load_word(ARCHITECTURE_OFFSET),
        jump_if(libc::BPF_JEQ, NATIVE_ARCHITECTURE, 1, 0),
        notify,
        load_word(NUMBER_OFFSET),
        // io_uring opens files without a system call. Programs fall back when it is absent, as they must in Docker.
        jump_if(libc::BPF_JEQ, libc::SYS_io_uring_setup as u32, 0, 1),
        return_action(libc::SECCOMP_RET_ERRNO | libc::ENOSYS as u32),
        jump_if(libc::BPF_JEQ, libc::SYS_rt_sigaction as u32, 0, 4),
        load_word(ARGUMENTS_OFFSET),
        jump_if(libc::BPF_JEQ, libc::SIGCHLD as u32, 0, 1),
        notify,
        allow,
        jump_if(libc::BPF_JEQ, libc::SYS_mmap as u32, 0, 5),
        load_word(ARGUMENTS_OFFSET + 8 * 3),
        jump_if(libc::BPF_JSET, libc::MAP_ANONYMOUS as u32, 2, 0),
        jump_if(libc::BPF_JSET, libc::MAP_SHARED as u32, 0, 1),
        notify,
        allow,
    ];
    // With AT_EMPTY_PATH these are `fstat` of a file that is already open.
    for (syscall, flags_index) in [(libc::SYS_newfstatat, 3), (libc::SYS_statx, 2)] {
        program.extend([
            jump_if(libc::BPF_JEQ, syscall as u32, 0, 4),
            load_word(ARGUMENTS_OFFSET + 8 * flags_index),
            jump_if(libc::BPF_JSET, libc::AT_EMPTY_PATH as u32, 0, 1),
            allow,
            notify,
        ]);
    }
    for &syscall in syscalls {
        program.extend([jump_if(libc::BPF_JEQ, syscall as u32, 0, 1), notify]);
    }
    program.push(allow);
    program
}

fn install_filter(program: &mut [sock_filter], extra_flags: c_ulong) -> io::Result<OwnedFd> {
    let header = libc::sock_fprog { len: program.len() as u16, filter: program.as_mut_ptr() };
    let flags = libc::SECCOMP_FILTER_FLAG_NEW_LISTENER | libc::SECCOMP_FILTER_FLAG_SPEC_ALLOW | extra_flags;
    // SAFETY: `header` and the `len` instructions that it points to outlive the call, which copies them.
    let descriptor =
        unsafe { libc::syscall(libc::SYS_seccomp, libc::SECCOMP_SET_MODE_FILTER, flags, &raw const header) };
    if descriptor < 0 {
        return Err(io::Error::last_os_error());
    }
    // SAFETY: the kernel has just created this descriptor, and nothing else owns it.
    Ok(unsafe { OwnedFd::from_raw_fd(descriptor as i32) })
}

/// Receives the system calls of filtered threads. Each call blocks until it is answered.
pub struct Listener(OwnedFd);

/// The result of waiting on a [`Listener`].
pub enum Event {
    Syscall(seccomp_notif),
    /// The wait timed out or was interrupted.
    Idle,
    /// Every filtered thread has exited.
    Closed,
}

impl Listener {
    /// Filters the calling thread and all processes that it starts. This cannot be undone.
    pub fn install(syscalls: &[c_long]) -> io::Result<Self> {
        let mut program = build_filter(syscalls);
        let mut install = || {
            // The flag, from Linux 5.19, stops signals from interrupting a call that is being recorded.
            install_filter(&mut program, libc::SECCOMP_FILTER_FLAG_WAIT_KILLABLE_RECV)
                .or_else(|_| install_filter(&mut program, 0))
        };
        let descriptor = install().or_else(|_| {
            // SAFETY: this operation takes integers only. The kernel requires it of an unprivileged thread.
            unsafe { libc::prctl(libc::PR_SET_NO_NEW_PRIVS, 1 as c_ulong, 0 as c_ulong, 0 as c_ulong, 0 as c_ulong) };
            install()
        })?;
        let listener = Self(descriptor);
        // SAFETY: this request takes an integer. It fails harmlessly before Linux 6.6.
        unsafe { libc::ioctl(listener.0.as_raw_fd(), libc::SECCOMP_IOCTL_NOTIF_SET_FLAGS, SYNC_WAKE_UP) };
        // No notification is pending, so ENOENT is expected. Before Linux 5.5 the reply's flag gives EINVAL.
        match listener.reply(0, None) {
            Err(error) if error.kind() != io::ErrorKind::NotFound => Err(error),
            _ => Ok(listener),
        }
    }

    pub fn wait_for_event(&self) -> Event {
        let mut request = libc::pollfd { fd: self.0.as_raw_fd(), events: libc::POLLIN, revents: 0 };
        // SAFETY: `request` is one valid `pollfd`.
        unsafe { libc::poll(&raw mut request, 1, POLL_TIMEOUT_MILLISECONDS) };
        if request.revents & libc::POLLIN == 0 {
            return if request.revents & libc::POLLHUP == 0 { Event::Idle } else { Event::Closed };
        }
        let data = libc::seccomp_data { nr: 0, arch: 0, instruction_pointer: 0, args: [0; 6] };
        let mut notification = seccomp_notif { id: 0, pid: 0, flags: 0, data };
        // SAFETY: the request writes one `seccomp_notif`, which is zeroed as the kernel requires.
        let status = unsafe { libc::ioctl(self.0.as_raw_fd(), libc::SECCOMP_IOCTL_NOTIF_RECV, &raw mut notification) };
        if status == 0 { Event::Syscall(notification) } else { Event::Idle }
    }

    /// Lets the call proceed, or fails it with `errno`. Returns an error if the caller is no longer waiting.
    pub fn reply(&self, id: u64, errno: Option<i32>) -> io::Result<()> {
        let mut response = match errno {
            Some(errno) => seccomp_notif_resp { id, val: 0, error: -errno, flags: 0 },
            None => seccomp_notif_resp { id, val: 0, error: 0, flags: libc::SECCOMP_USER_NOTIF_FLAG_CONTINUE as u32 },
        };
        loop {
            // SAFETY: the request reads one `seccomp_notif_resp`.
            if unsafe { libc::ioctl(self.0.as_raw_fd(), libc::SECCOMP_IOCTL_NOTIF_SEND, &raw mut response) } == 0 {
                return Ok(());
            }
            let error = io::Error::last_os_error();
            if error.kind() != io::ErrorKind::Interrupted {
                return Err(error);
            }
        }
    }
}
