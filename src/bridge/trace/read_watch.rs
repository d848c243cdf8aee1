//! Detects reads of one file with `inotify(7)`, since tracing every `read` would be slow.

#![allow(unsafe_code)]

use std::ffi::CString;
use std::os::fd::{AsRawFd, FromRawFd, OwnedFd};
use std::os::unix::ffi::OsStrExt;
use std::path::Path;

/// Watches a file for reads by any process. Reads through a memory mapping are not reported.
pub struct ReadWatch(OwnedFd);

impl ReadWatch {
    /// Returns `None` if `path` cannot be watched.
    pub fn start(path: &Path) -> Option<Self> {
        let path = CString::new(path.as_os_str().as_bytes()).ok()?;
        // SAFETY: this call takes an integer.
        let descriptor = unsafe { libc::inotify_init1(libc::IN_CLOEXEC) };
        if descriptor < 0 {
            return None;
        }
        // SAFETY: the kernel has just created this descriptor, and nothing else owns it.
        let watch = Self(unsafe { OwnedFd::from_raw_fd(descriptor) });
        // SAFETY: `path` is a C string that outlives the call.
        let status = unsafe { libc::inotify_add_watch(descriptor, path.as_ptr(), libc::IN_ACCESS | libc::IN_ONESHOT) };
        (status >= 0).then_some(watch)
    }

    /// Returns false only if the file has certainly not been read.
    pub fn has_event(&self) -> bool {
        let mut request = libc::pollfd { fd: self.0.as_raw_fd(), events: libc::POLLIN, revents: 0 };
        // SAFETY: `request` is one valid `pollfd`.
        unsafe { libc::poll(&raw mut request, 1, 0) != 0 }
    }
}
