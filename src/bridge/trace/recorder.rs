//! Separates the inputs of a process from its outputs.

use std::collections::{BTreeMap, BTreeSet};
use std::ffi::OsStr;
use std::fs::{self, File};
use std::io::Read;
use std::net::SocketAddr;
use std::os::unix::ffi::OsStrExt;
use std::path::{Component, Path, PathBuf};
use std::sync::Arc;

use super::ReadWatch;
use super::numbering::ListingHistory;
use crate::bridge::dependencies::{Dependency, FileState, Listing, find_program, is_tracked_lookup};

/// Paths that describe the host or the process, and differ between machines that give the same results.
const IGNORED_PATHS: [&str; 27] = [
    "/proc",
    "/sys",
    "/dev/fd",
    "/dev/pts",
    "/dev/stdin",
    "/dev/stdout",
    "/dev/stderr",
    "/dev/log",
    "/etc/ld.so.cache",
    "/etc/localtime",
    "/etc/passwd",
    "/etc/group",
    "/etc/nsswitch.conf",
    "/etc/hosts",
    "/etc/hostname",
    "/etc/resolv.conf",
    "/etc/machine-id",
    "/run/systemd",
    "/run/dbus",
    "/run/nscd",
    "/var/run/nscd",
    "/var/run/nvidia-persistenced",
    "/var/lib/sss",
    "/var/cache/fontconfig",
    "/tmp/.X11-unix",
    "/tmp/nvidia-mps",
    "/usr/share/fonts",
];
/// Importing ONNX Runtime updates a database under this directory of the user's cache.
const TELEMETRY_DIRECTORY: &str = "Microsoft/DeveloperTools";
/// `sitecustomize.py` probes `VARIABLE_DIRECTORY/NAME` when Python looks up the environment variable `NAME`.
const VARIABLE_DIRECTORY: &str = "/proc/mynah-variable";
/// Linux's limit on the symbolic links in one path.
const MAX_LINK_COUNT: usize = 40;
/// Beyond this many paths a process counts as untracked.
const MAX_PATH_COUNT: usize = 1_000_000;

/// The number of bytes that a process has read from all of its files.
#[derive(Clone, Copy, PartialEq)]
pub struct ReadCounter {
    pub pid: u32,
    pub byte_count: u64,
}

/// What a system call does with a path.
#[derive(Clone, Copy, PartialEq)]
pub enum PathAccess {
    /// Opens a file or directory for reading.
    Read,
    /// Reads the entries of an open directory.
    List,
    /// Lists the entries of the path's parent that match the wildcard pattern in its last component.
    MatchPattern,
    /// Reads metadata.
    Probe,
    /// Resolves symbolic links.
    Traverse,
    Execute,
    /// Reads the contents, and may then change them.
    Update,
    /// An `Update`, unless a `Truncate` with the same counter follows. HDF5 opens a file like this before replacing it.
    TentativeUpdate(ReadCounter),
    /// An `Overwrite` that can cancel a `TentativeUpdate`.
    Truncate(ReadCounter),
    /// Writes, and keeps the previous contents.
    Append,
    /// An `Append` through a descriptor that can also read, as with mode `a+`.
    ReadableAppend,
    /// Maps an open file into memory.
    Map,
    /// Writes, and discards the previous contents.
    Overwrite,
    /// Creates a file or directory, and fails if it exists.
    Create,
}

#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Address {
    Network(SocketAddr),
    File(PathBuf),
    Abstract(String),
}

pub enum Access {
    Path(PathAccess, PathBuf),
    Bind(Address),
    Connect(Address),
}

#[derive(Clone, Default)]
struct PathRecord {
    /// Every state in which the process saw the path.
    states: BTreeSet<FileState>,
    was_read: bool,
    /// The process found the path missing, and then created it.
    is_generated: bool,
    /// The process wrote the file without reading it, so its metadata is no input.
    is_log: bool,
    /// The process wrote the whole contents, so later reads are no input.
    is_output: bool,
    /// If the process created the path, the length of `Recorder::missing_paths` at that time.
    creation_index: Option<usize>,
    /// The process replaced an existing file without any earlier access to it.
    is_rewritten: bool,
    /// The first access created the path exclusively, as is done for a temporary file.
    is_exclusive: bool,
    listings: Option<ListingHistory>,
    watched_log: Option<WatchedLog>,
}

/// A file that is an input only if a read follows its [`PathAccess::ReadableAppend`].
#[derive(Clone)]
struct WatchedLog {
    initial_state: FileState,
    watch: Arc<ReadWatch>,
}

/// What is needed to undo a [`PathAccess::TentativeUpdate`].
#[derive(Clone)]
struct TentativeUpdate {
    path: PathBuf,
    counter: ReadCounter,
    previous_record: PathRecord,
}

/// The accesses of one process and its descendants.
#[derive(Clone, Default)]
pub struct Recorder {
    paths: BTreeMap<PathBuf, PathRecord>,
    /// Directories that mynah wrote for the process.
    ignored_directories: BTreeSet<PathBuf>,
    /// The paths that were missing at their first access, in order.
    missing_paths: Vec<PathBuf>,
    /// The paths by which each directory was opened, keyed by its canonical path.
    opened_directories: BTreeMap<PathBuf, BTreeSet<PathBuf>>,
    /// The canonical paths of the files that were mapped into memory.
    mapped_files: BTreeSet<PathBuf>,
    tentative_update: Option<TentativeUpdate>,
    bound_addresses: BTreeSet<Address>,
    other_dependencies: BTreeSet<Dependency>,
}

fn is_ignored(path: &Path) -> bool {
    // Bytecode is derived from a source file, which Python probes first.
    !path.is_absolute()
        || IGNORED_PATHS.iter().any(|prefix| path.starts_with(prefix))
        || path.iter().any(|component| component == "__pycache__")
        || path.ancestors().any(|ancestor| ancestor.ends_with(TELEMETRY_DIRECTORY))
}

/// Resolves the first symbolic link or `..` of `path` at or under its ancestor `root`. Returns `None` if it has none.
fn resolve_first_link(path: &Path, root: &Path) -> Option<PathBuf> {
    let mut prefix = root.to_owned();
    let mut components = path.strip_prefix(root).ok()?.components();
    loop {
        if let Ok(target) = fs::read_link(&prefix) {
            return Some(prefix.parent()?.join(target).components().chain(components).collect());
        }
        match components.next()? {
            Component::ParentDir => return Some(prefix.parent()?.components().chain(components).collect()),
            component => prefix.push(component),
        }
    }
}

/// Returns the interpreter that a script's `#!` line names. The kernel opens it without a system call.
fn read_shebang(path: &Path) -> Option<PathBuf> {
    let mut start = Vec::new();
    path.is_file().then(|| File::open(path))?.ok()?.take(256).read_to_end(&mut start).ok()?;
    let program = start.strip_prefix(b"#!")?.trim_ascii_start().split(u8::is_ascii_whitespace).next()?;
    Some(OsStr::from_bytes(program).into())
}

impl Recorder {
    /// Excludes everything under `directory`.
    pub fn ignore_directory(&mut self, directory: &Path) {
        self.ignored_directories.insert(directory.into());
        self.ignored_directories.extend(directory.canonicalize());
    }

    pub fn add_dependency(&mut self, dependency: Dependency) {
        self.other_dependencies.insert(dependency);
    }

    pub fn mark_untracked(&mut self, reason: String) {
        self.add_dependency(Dependency::Untracked(reason));
    }

    /// Records an access that has not yet taken place.
    pub fn record(&mut self, access: Access) {
        match access {
            Access::Path(PathAccess::Probe, path) if path.parent() == Some(Path::new(VARIABLE_DIRECTORY)) => {
                if let Some(name) = path.file_name().and_then(OsStr::to_str).filter(|name| is_tracked_lookup(name)) {
                    self.add_dependency(Dependency::observe_variable(name.into()));
                }
            }
            Access::Path(PathAccess::List, directory) => {
                for path in self.opened_directories.remove(&directory).unwrap_or_default() {
                    self.record_path(PathAccess::List, &path);
                }
            }
            Access::Path(kind, path) => self.record_path(kind, &path.components().collect::<PathBuf>()),
            Access::Bind(address) => drop(self.bound_addresses.insert(address)),
            Access::Connect(address) => self.record_connection(&address),
        }
    }

    /// Returns the outermost of `path` and its ancestors that the process wrote, or that mynah wrote for it.
    fn find_output_root<'a>(&self, path: &'a Path) -> Option<&'a Path> {
        let is_output = |ancestor: &&Path| {
            self.ignored_directories.contains(*ancestor)
                || self.paths.get(*ancestor).is_some_and(|record| record.is_output)
        };
        path.ancestors().filter(is_output).last()
    }

    /// Records an access to `path`, and to each input that it leads to through a link among the outputs.
    fn record_path(&mut self, kind: PathAccess, path: &Path) {
        use PathAccess::{Append, Create, List, Map, Overwrite, Truncate};
        let mut path = path.to_owned();
        for _ in 0..MAX_LINK_COUNT {
            let is_read = !matches!(kind, Append | Create | Overwrite | Truncate(_) | List | Map);
            let root = self.find_output_root(&path).filter(|_| is_read);
            let target = root.and_then(|root| resolve_first_link(&path, root));
            self.record_single_path(kind, &path);
            let Some(target) = target else { return };
            path = target;
        }
    }

    fn record_single_path(&mut self, kind: PathAccess, path: &Path) {
        if is_ignored(path) || path.ancestors().any(|ancestor| self.ignored_directories.contains(ancestor)) {
            return;
        }
        if self.paths.len() >= MAX_PATH_COUNT {
            return self.mark_untracked(format!("it accesses more than {MAX_PATH_COUNT} paths"));
        }
        let is_output = self.paths.get(path).is_some_and(|record| record.is_output);
        match kind {
            PathAccess::Read if path.is_dir() => {
                self.record_links(path);
                self.add_state(path, FileState::Directory);
                let canonical_path = path.canonicalize().unwrap_or_else(|_| path.into());
                self.opened_directories.entry(canonical_path).or_default().insert(path.into());
            }
            PathAccess::Map => drop(self.mapped_files.insert(path.into())),
            PathAccess::List => self.record_listing(path, false),
            PathAccess::MatchPattern => self.record_listing(path, true),
            PathAccess::Read
            | PathAccess::Execute
            | PathAccess::Update
            | PathAccess::ReadableAppend
            | PathAccess::TentativeUpdate(_)
                if is_output =>
            {
                self.paths.entry(path.into()).or_default().was_read = true;
            }
            _ if is_output => {}
            PathAccess::Read => self.add_state(path, FileState::observe_contents(path)).was_read = true,
            PathAccess::Probe if self.paths.get(path).is_some_and(|record| record.is_log) => {}
            PathAccess::Probe => drop(self.add_state(path, FileState::observe_metadata(path))),
            PathAccess::Traverse => self.record_links(path),
            PathAccess::Execute => {
                self.record_path(PathAccess::Read, path);
                if let Some(interpreter) = read_shebang(path) {
                    self.record_path(PathAccess::Read, &interpreter);
                }
                if let Some(name) = path.file_name()
                    && find_program(name).as_deref() == Some(path)
                {
                    self.add_dependency(Dependency::Program(path.into()));
                }
            }
            PathAccess::Update => {
                self.record_path(PathAccess::Read, path);
                self.record_write(path, true);
            }
            PathAccess::TentativeUpdate(counter) => {
                let previous_record = self.paths.get(path).cloned().unwrap_or_default();
                self.tentative_update = Some(TentativeUpdate { path: path.into(), counter, previous_record });
                self.record_single_path(PathAccess::Update, path);
            }
            PathAccess::Truncate(counter) => {
                let is_canceled = |update: &mut TentativeUpdate| update.path == path && update.counter == counter;
                if let Some(update) = self.tentative_update.take_if(is_canceled) {
                    self.paths.insert(update.path, update.previous_record);
                }
                self.record_output(path);
            }
            PathAccess::Append => {
                self.record_write(path, false);
                self.record_creation(path);
            }
            PathAccess::ReadableAppend => self.record_readable_append(path),
            PathAccess::Create if path.exists() => drop(self.add_state(path, FileState::observe_kind(path))),
            PathAccess::Create => {
                // The outcome of the call tells the process that the path was missing.
                if !self.paths.contains_key(path) {
                    self.add_state(path, FileState::Missing).is_exclusive = true;
                }
                self.record_output(path);
            }
            PathAccess::Overwrite => self.record_output(path),
        }
    }

    fn add_state(&mut self, path: &Path, state: FileState) -> &mut PathRecord {
        let record = self.paths.entry(path.into()).or_default();
        if !record.is_generated && !record.is_output {
            if record.states.is_empty() && state == FileState::Missing {
                self.missing_paths.push(path.into());
            }
            record.states.insert(state);
        }
        record
    }

    /// Records the entries of the directory `path`, or if `is_pattern` those that match its last component.
    fn record_listing(&mut self, path: &Path, is_pattern: bool) {
        let listing = Listing::read(path, is_pattern);
        let record = self.add_state(path, listing.compute_state());
        record.was_read = true;
        match &mut record.listings {
            Some(history) => history.add_listing(&listing),
            None => record.listings = Some(ListingHistory::new(listing)),
        }
    }

    fn record_readable_append(&mut self, path: &Path) {
        let record = self.paths.entry(path.into()).or_default();
        if record.watched_log.is_some() {
            return;
        }
        if !record.was_read
            && let Some(initial_state) = FileState::observe_stamp(path)
            && let Some(watch) = ReadWatch::start(path)
        {
            record.watched_log = Some(WatchedLog { initial_state, watch: watch.into() });
            self.record_write(path, false);
        } else {
            self.record_single_path(PathAccess::Update, path);
        }
    }

    fn record_creation(&mut self, path: &Path) {
        if !path.exists() {
            self.paths.entry(path.into()).or_default().creation_index = Some(self.missing_paths.len());
        }
    }

    /// Records that the process is about to replace all of `path`.
    fn record_output(&mut self, path: &Path) {
        let record = self.paths.entry(path.into()).or_default();
        record.is_rewritten = record.states.is_empty() && !record.is_log && path.is_file();
        self.record_write(path, true);
        self.record_creation(path);
        self.paths.entry(path.into()).or_default().is_output = true;
    }

    /// Records the symbolic links in `path`, since later accesses use the resolved path.
    fn record_links(&mut self, path: &Path) {
        for ancestor in path.ancestors() {
            if let Ok(target) = fs::read_link(ancestor) {
                self.add_state(ancestor, FileState::Link(target.as_path().into()));
            }
        }
    }

    /// Fixes what the process has seen of `path`, before it changes the file.
    fn record_write(&mut self, path: &Path, can_be_cache: bool) {
        let record = self.paths.entry(path.into()).or_default();
        if can_be_cache && record.states.iter().eq([&FileState::Missing]) {
            record.is_generated = true;
        } else if record.was_read {
            record.states = record.states.iter().map(|state| state.compute_hash(path)).collect();
        } else {
            record.states.clear();
            record.is_log = true;
        }
    }

    fn record_connection(&mut self, address: &Address) {
        let is_internal = match address {
            // A server that binds port 0 gets a port that is not in the call's arguments.
            Address::Network(target) => {
                let has_port = |bound: &Address| matches!(bound, Address::Network(bound) if [0, target.port()].contains(&bound.port()));
                (target.ip().is_loopback() || target.ip().is_unspecified()) && self.bound_addresses.iter().any(has_port)
            }
            Address::File(path) if !path.exists() => return self.record_path(PathAccess::Probe, path),
            // Display and audio servers listen under /run/user, and so does a rootless container daemon.
            Address::File(path) => {
                is_ignored(path) || (path.starts_with("/run/user") && path.extension().is_none_or(|end| end != "sock"))
            }
            Address::Abstract(name) => is_ignored(Path::new(name)) && name.starts_with('/'),
        };
        if !is_internal && !self.bound_addresses.contains(address) {
            let peer = match address {
                Address::Network(target) => target.to_string(),
                Address::File(path) => path.display().to_string(),
                Address::Abstract(name) => format!("@{name}"),
            };
            self.mark_untracked(format!("it connects to {peer}, whose state is unknown"));
        }
    }

    /// Returns the records of `path` and of everything under it.
    fn list_subtree<'a>(&'a self, path: &'a Path) -> impl Iterator<Item = (&'a PathBuf, &'a PathRecord)> {
        self.paths.range(path.to_owned()..).take_while(move |(descendant, _)| descendant.starts_with(path))
    }

    /// Returns the state of a listing without its numbered outputs, if the process listed it only to number one.
    fn find_unnumbered_state(&self, path: &Path, record: &PathRecord) -> Option<FileState> {
        let history = record.listings.as_ref()?;
        let directory = history.get_directory(path);
        let mut created_names = Vec::new();
        let mut read_names = Vec::new();
        for (descendant, record) in self.list_subtree(directory).filter(|(descendant, _)| *descendant != path) {
            let Some(name) = descendant.strip_prefix(directory).ok()?.iter().next() else { continue };
            if record.creation_index.is_some() && descendant.parent() == Some(directory) {
                created_names.push(name);
            }
            if record.was_read {
                read_names.push(name);
            }
        }
        history.exclude_numbered_outputs(&created_names, &read_names)
    }

    /// Returns all that the process has depended on so far.
    pub fn list_dependencies(&self) -> BTreeSet<Dependency> {
        let mut dependencies = self.other_dependencies.clone();
        // The next process will find this path, so it may skip any write that this one made after finding it missing.
        let is_persistent =
            |path: &PathBuf| self.paths.get(path).is_some_and(|record| record.is_generated) && path.exists();
        let first_divergence_index = self.missing_paths.iter().position(is_persistent).unwrap_or(usize::MAX);
        for (path, record) in &self.paths {
            let output_root = self.find_output_root(path);
            if output_root.is_some_and(|root| (root != path || record.is_exclusive) && !root.exists()) {
                continue;
            }
            let is_optional = record.is_generated || output_root.is_some_and(|root| root != path);
            let create_dependency =
                |state, is_optional| Dependency::Path { path: path.as_path().into(), state, is_optional };
            let is_conditional_output =
                record.is_output && record.creation_index.is_some_and(|index| index > first_divergence_index);
            if let Some(state) = self.find_unnumbered_state(path, record) {
                dependencies.insert(create_dependency(state, is_optional));
            } else if record.is_generated || (is_conditional_output && record.was_read && record.states.is_empty()) {
                // A cache or a default is valid if it is missing again, or is as the process left it.
                let observe = if record.was_read { FileState::observe_contents } else { FileState::observe_metadata };
                dependencies.insert(create_dependency(observe(path).compute_hash(path), true));
            } else {
                dependencies.extend(record.states.iter().map(|state| create_dependency(state.clone(), is_optional)));
            }
            let mut is_rewritten = record.is_rewritten;
            if let Some(log) = &record.watched_log {
                let is_mapped = path.canonicalize().is_ok_and(|path| self.mapped_files.contains(&path));
                is_rewritten = !is_mapped && !log.watch.has_event();
                if !is_rewritten {
                    dependencies.insert(create_dependency(log.initial_state.clone(), is_optional));
                }
            }
            if is_rewritten {
                dependencies.insert(Dependency::Rewritten(path.as_path().into()));
            }
        }
        dependencies
    }
}
