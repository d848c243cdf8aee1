//! Decodes the arguments of a traced system call.

use std::ffi::OsStr;
use std::fs::{self, File};
use std::io;
use std::net::{IpAddr, SocketAddr};
use std::os::unix::ffi::OsStrExt;
use std::os::unix::fs::FileExt;
use std::path::{Path, PathBuf};

use libc::{c_long, seccomp_notif};

use super::recorder::{Access, Address, PathAccess, ReadCounter};
use super::seccomp::NATIVE_ARCHITECTURE;

/// `sitecustomize.py` probes `DIRECTORY/./././PATTERN`, and then lists `DIRECTORY/././.`, where only the entries that
/// match a pattern matter.
const PATTERN_MARKER: &[u8] = b"/././.";

/// The system calls that name a path or a socket address, or list a directory.
/// The filter always includes `newfstatat` and `statx`.
pub const TRACED_SYSCALLS: &[c_long] = &[
    libc::SYS_openat,
    libc::SYS_openat2,
    libc::SYS_faccessat,
    libc::SYS_faccessat2,
    libc::SYS_readlinkat,
    libc::SYS_chdir,
    libc::SYS_getdents64,
    libc::SYS_execve,
    libc::SYS_execveat,
    libc::SYS_mkdirat,
    libc::SYS_renameat2,
    libc::SYS_linkat,
    libc::SYS_bind,
    libc::SYS_connect,
    SYS_RENAMEAT,
    #[cfg(target_arch = "x86_64")]
    libc::SYS_open,
    #[cfg(target_arch = "x86_64")]
    libc::SYS_creat,
    #[cfg(target_arch = "x86_64")]
    libc::SYS_stat,
    #[cfg(target_arch = "x86_64")]
    libc::SYS_lstat,
    #[cfg(target_arch = "x86_64")]
    libc::SYS_access,
    #[cfg(target_arch = "x86_64")]
    libc::SYS_readlink,
    #[cfg(target_arch = "x86_64")]
    libc::SYS_mkdir,
    #[cfg(target_arch = "x86_64")]
    libc::SYS_rename,
    #[cfg(target_arch = "x86_64")]
    libc::SYS_link,
    #[cfg(target_arch = "x86_64")]
    libc::SYS_getdents,
];
/// `libc` has no constant for this on aarch64.
const SYS_RENAMEAT: c_long = if cfg!(target_arch = "x86_64") { 264 } else { 38 };

/// A thread that is blocked in a system call.
struct Caller {
    pid: u32,
    proc_directory: PathBuf,
    memory: File,
}

impl Caller {
    /// Reads up to `length` bytes. The read stops at the first unmapped page.
    fn read_memory(&self, address: u64, length: usize) -> Vec<u8> {
        let mut bytes = vec![0; length];
        // An invalid pointer makes the call itself fail, so it accesses nothing.
        let count = self.memory.read_at(&mut bytes, address).unwrap_or(0);
        bytes.truncate(count);
        bytes
    }

    /// Reads the path at `address`, and resolves it against the directory `descriptor`.
    fn read_path(&self, descriptor: u64, address: u64) -> io::Result<PathBuf> {
        let bytes = self.read_memory(address, libc::PATH_MAX as usize);
        self.resolve_path(descriptor, &bytes)
    }

    fn resolve_path(&self, descriptor: u64, bytes: &[u8]) -> io::Result<PathBuf> {
        let path = Path::new(OsStr::from_bytes(bytes.split(|&byte| byte == 0).next().unwrap_or_default()));
        if path.is_absolute() || path.as_os_str().is_empty() {
            return Ok(path.into());
        }
        let link = match descriptor as i32 {
            libc::AT_FDCWD => "cwd".into(),
            descriptor => format!("fd/{descriptor}"),
        };
        Ok(fs::read_link(self.proc_directory.join(link))?.join(path))
    }

    /// Returns `None` if the kernel has no I/O accounting.
    fn read_counter(&self) -> Option<ReadCounter> {
        let statistics = fs::read_to_string(self.proc_directory.join("io")).ok()?;
        let byte_count = statistics.lines().find_map(|line| line.strip_prefix("rchar: "))?.parse().ok()?;
        (byte_count > 0).then_some(ReadCounter { pid: self.pid, byte_count })
    }

    /// Classifies an `open` that has exactly the flags of one of the two with which HDF5 replaces a file.
    fn classify_hdf5_open(&self, flags: u64) -> Option<PathAccess> {
        const TRUNCATE_FLAGS: i32 = libc::O_RDWR | libc::O_CREAT | libc::O_TRUNC;
        match flags as i32 {
            libc::O_RDWR => self.read_counter().map(PathAccess::TentativeUpdate),
            TRUNCATE_FLAGS => self.read_counter().map(PathAccess::Truncate),
            _ => None,
        }
    }

    fn read_socket_address(&self, address: u64, length: u64) -> io::Result<Option<Address>> {
        let bytes = self.read_memory(address, length.min(128) as usize);
        let Some((family, payload)) = bytes.split_first_chunk::<2>() else { return Ok(None) };
        let network_address = |ip: IpAddr| {
            Address::Network(SocketAddr::new(ip.to_canonical(), u16::from_be_bytes([payload[0], payload[1]])))
        };
        Ok(match (i32::from(u16::from_ne_bytes(*family)), payload) {
            (libc::AF_INET, [_, _, ip @ ..]) => ip.first_chunk::<4>().map(|&ip| network_address(ip.into())),
            (libc::AF_INET6, [_, _, _, _, _, _, ip @ ..]) => {
                ip.first_chunk::<16>().map(|&ip| network_address(ip.into()))
            }
            (libc::AF_UNIX, [0, name @ ..]) => Some(Address::Abstract(String::from_utf8_lossy(name).into_owned())),
            (libc::AF_UNIX, path) => Some(Address::File(self.resolve_path(libc::AT_FDCWD as u64, path)?)),
            _ => None,
        })
    }
}

fn classify_open(path: &Path, flags: u64) -> PathAccess {
    let has_flags = |mask: i32| flags as i32 & mask == mask;
    if has_flags(libc::O_PATH) || has_flags(libc::O_TMPFILE) {
        PathAccess::Traverse
    } else if has_flags(libc::O_TRUNC) {
        PathAccess::Overwrite
    } else if has_flags(libc::O_CREAT | libc::O_EXCL) {
        PathAccess::Create
    } else if has_flags(libc::O_WRONLY) {
        PathAccess::Append
    } else if has_flags(libc::O_RDWR | libc::O_APPEND) {
        PathAccess::ReadableAppend
    } else if has_flags(libc::O_RDWR) || has_flags(libc::O_CREAT) {
        PathAccess::Update
    } else if path.as_os_str().as_bytes().ends_with(PATTERN_MARKER) {
        PathAccess::Traverse
    } else {
        PathAccess::Read
    }
}

fn classify_probe(path: &Path) -> PathAccess {
    let directory = path.as_os_str().as_bytes().rsplitn(2, |&byte| byte == b'/').nth(1).unwrap_or_default();
    if directory.ends_with(PATTERN_MARKER) { PathAccess::MatchPattern } else { PathAccess::Probe }
}

/// Returns what a call is about to access, or an error if that cannot be determined.
pub fn decode_syscall(notification: &seccomp_notif) -> io::Result<Vec<Access>> {
    if notification.data.arch != NATIVE_ARCHITECTURE {
        return Err(io::Error::other("it runs a program of another architecture"));
    }
    let proc_directory = PathBuf::from(format!("/proc/{}", notification.pid));
    let caller = Caller { pid: notification.pid, memory: File::open(proc_directory.join("mem"))?, proc_directory };
    let arguments = notification.data.args;
    let path_at = |index: usize| caller.read_path(arguments[index], arguments[index + 1]);
    let path = |index: usize| caller.read_path(libc::AT_FDCWD as u64, arguments[index]);
    let access = |kind: PathAccess, path: PathBuf| vec![Access::Path(kind, path)];
    let open = |path: PathBuf, flags: u64| {
        access(caller.classify_hdf5_open(flags).unwrap_or_else(|| classify_open(&path, flags)), path)
    };
    // An invalid descriptor makes the call itself fail, so it accesses nothing.
    let access_descriptor = |kind: PathAccess, index: usize| {
        let link = caller.proc_directory.join(format!("fd/{}", arguments[index] as i32));
        fs::read_link(link).map(|path| access(kind, path)).unwrap_or_default()
    };
    let probe = |path: PathBuf| access(classify_probe(&path), path);
    let transfer = |source: PathBuf, kind: PathAccess, target: PathBuf| {
        vec![Access::Path(PathAccess::Update, source), Access::Path(kind, target)]
    };
    let socket_address = || caller.read_socket_address(arguments[1], arguments[2]);
    Ok(match c_long::from(notification.data.nr) {
        libc::SYS_openat => open(path_at(0)?, arguments[2]),
        libc::SYS_openat2 => {
            let flags = caller.read_memory(arguments[2], 8).try_into().map_or(0, u64::from_ne_bytes);
            open(path_at(0)?, flags)
        }
        libc::SYS_newfstatat | libc::SYS_statx | libc::SYS_faccessat | libc::SYS_faccessat2 => probe(path_at(0)?),
        libc::SYS_readlinkat => access(PathAccess::Traverse, path_at(0)?),
        libc::SYS_chdir => access(PathAccess::Traverse, path(0)?),
        libc::SYS_getdents64 => access_descriptor(PathAccess::List, 0),
        libc::SYS_mmap => access_descriptor(PathAccess::Map, 4),
        libc::SYS_execve => access(PathAccess::Execute, path(0)?),
        libc::SYS_execveat => access(PathAccess::Execute, path_at(0)?),
        libc::SYS_mkdirat => access(PathAccess::Create, path_at(0)?),
        SYS_RENAMEAT | libc::SYS_renameat2 => transfer(path_at(0)?, PathAccess::Overwrite, path_at(2)?),
        libc::SYS_linkat => transfer(path_at(0)?, PathAccess::Create, path_at(2)?),
        libc::SYS_bind => socket_address()?.map(Access::Bind).into_iter().collect(),
        libc::SYS_connect => socket_address()?.map(Access::Connect).into_iter().collect(),
        #[cfg(target_arch = "x86_64")]
        libc::SYS_open => open(path(0)?, arguments[1]),
        #[cfg(target_arch = "x86_64")]
        libc::SYS_creat => access(PathAccess::Overwrite, path(0)?),
        #[cfg(target_arch = "x86_64")]
        libc::SYS_stat | libc::SYS_lstat | libc::SYS_access => probe(path(0)?),
        #[cfg(target_arch = "x86_64")]
        libc::SYS_readlink => access(PathAccess::Traverse, path(0)?),
        #[cfg(target_arch = "x86_64")]
        libc::SYS_mkdir => access(PathAccess::Create, path(0)?),
        #[cfg(target_arch = "x86_64")]
        libc::SYS_rename => transfer(path(0)?, PathAccess::Overwrite, path(1)?),
        #[cfg(target_arch = "x86_64")]
        libc::SYS_link => transfer(path(0)?, PathAccess::Create, path(1)?),
        #[cfg(target_arch = "x86_64")]
        libc::SYS_getdents => access_descriptor(PathAccess::List, 0),
        _ => Vec::new(),
    })
}
