//! The state of a path as a process saw it, and whether it still holds.

use std::collections::{BTreeMap, BTreeSet};
use std::ffi::{OsStr, OsString};
use std::fs::{self, File, Metadata};
use std::io::{self, Read};
use std::os::unix::ffi::{OsStrExt, OsStringExt};
use std::os::unix::fs::MetadataExt;
use std::path::{Path, PathBuf};
use std::sync::Mutex;
use std::time::{SystemTime, UNIX_EPOCH};

use serde::{Deserialize, Serialize};
use serde_bytes::ByteBuf;
use sha2::{Digest, Sha256};
use wildmatch::WildMatch;

/// A file that changed this recently can change again within one tick of its file system's clock.
const TIMESTAMP_RESOLUTION_SECONDS: i64 = 2;
/// A larger file is identified by its [`Stamp`] alone.
const MAX_HASHED_BYTES: u64 = 2 << 30;
/// The same for a file whose metadata alone was read.
const MAX_PROBED_BYTES: u64 = 16 << 20;

/// A path that is serialized as bytes, since it need not be UTF-8.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
#[serde(from = "ByteBuf", into = "ByteBuf")]
pub struct StoredPath(OsString);

impl StoredPath {
    pub fn as_path(&self) -> &Path {
        Path::new(&self.0)
    }
}

impl From<&Path> for StoredPath {
    fn from(path: &Path) -> Self {
        Self(path.into())
    }
}

impl From<ByteBuf> for StoredPath {
    fn from(bytes: ByteBuf) -> Self {
        Self(OsString::from_vec(bytes.into_vec()))
    }
}

impl From<StoredPath> for ByteBuf {
    fn from(path: StoredPath) -> Self {
        Self::from(path.0.into_vec())
    }
}

/// Metadata that changes with every write. It includes the ctime, which a program cannot set.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
pub struct Stamp {
    inode: u64,
    size: u64,
    mtime: [i64; 2],
    ctime: [i64; 2],
}

impl Stamp {
    fn from_metadata(metadata: &Metadata) -> Self {
        Self {
            inode: metadata.ino(),
            size: metadata.size(),
            mtime: [metadata.mtime(), metadata.mtime_nsec()],
            ctime: [metadata.ctime(), metadata.ctime_nsec()],
        }
    }

    /// Returns the stamp of a regular file.
    fn read(path: &Path) -> Option<Self> {
        path.metadata().ok().filter(Metadata::is_file).as_ref().map(Self::from_metadata)
    }

    /// Returns true if any later write must change the stamp.
    fn is_reliable(&self) -> bool {
        let now = SystemTime::now().duration_since(UNIX_EPOCH).unwrap_or_default().as_secs().cast_signed();
        self.ctime[0] < now - TIMESTAMP_RESOLUTION_SECONDS
    }
}

/// What a process saw at a path. Symbolic links are followed, except by `Link`.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
pub enum FileState {
    Missing,
    Directory,
    /// Exists and is no directory.
    File,
    /// A regular file of this size.
    Size(u64),
    /// A regular file that has this stamp, or else this hash.
    Contents {
        stamp: Option<Stamp>,
        sha256: Option<ByteBuf>,
    },
    /// A directory whose entries have this hash.
    Listing(ByteBuf),
    /// The path ends in a wildcard pattern, and the entries that match it have this hash.
    Matches(ByteBuf),
    /// `Matches` if `is_pattern` and else `Listing`, without the entries that [`mask_numbers`] maps to `templates`.
    PartialListing {
        is_pattern: bool,
        templates: BTreeSet<StoredPath>,
        sha256: ByteBuf,
    },
    /// A symbolic link to this target.
    Link(StoredPath),
}

fn read_file_hash(path: &Path) -> io::Result<ByteBuf> {
    let mut file = File::open(path)?.take(MAX_HASHED_BYTES);
    let mut hasher = Sha256::new();
    let mut buffer = vec![0; 1 << 16];
    loop {
        match file.read(&mut buffer)? {
            0 => return Ok(ByteBuf::from(hasher.finalize().to_vec())),
            count => hasher.update(&buffer[..count]),
        }
    }
}

/// Returns the hash of the file at `path`, if it still has `stamp` and can be read.
fn hash_file(path: &Path, stamp: Stamp) -> Option<ByteBuf> {
    static CACHE: Mutex<BTreeMap<(PathBuf, Stamp), ByteBuf>> = Mutex::new(BTreeMap::new());
    let key = (path.to_owned(), stamp);
    if let Some(hash) = CACHE.lock().expect("hashing does not panic").get(&key) {
        return Some(hash.clone());
    }
    if stamp.size > MAX_HASHED_BYTES || Stamp::read(path) != Some(stamp) {
        return None;
    }
    let is_cacheable = stamp.is_reliable();
    let hash = read_file_hash(path).ok().filter(|_| Stamp::read(path) == Some(stamp))?;
    if is_cacheable {
        CACHE.lock().expect("hashing does not panic").insert(key, hash.clone());
    }
    Some(hash)
}

/// Replaces each run of digits in `name` with `/`, which no name contains.
pub fn mask_numbers(name: &OsStr) -> OsString {
    let mut bytes: Vec<u8> =
        name.as_bytes().iter().map(|&byte| if byte.is_ascii_digit() { b'/' } else { byte }).collect();
    bytes.dedup_by(|next, previous| *next == b'/' && *previous == b'/');
    OsString::from_vec(bytes)
}

#[derive(PartialEq, Eq, PartialOrd, Ord)]
pub struct DirectoryEntry {
    pub name: OsString,
    is_directory: bool,
}

/// The entries of a directory, or those that match a pattern.
pub struct Listing {
    pub entries: BTreeSet<DirectoryEntry>,
    pub is_pattern: bool,
    is_readable: bool,
}

impl Listing {
    /// Lists `path`, or if `is_pattern` the entries of its parent that match the wildcards in its last component.
    pub fn read(path: &Path, is_pattern: bool) -> Self {
        let pattern = is_pattern.then(|| WildMatch::new(&path.file_name().unwrap_or_default().to_string_lossy()));
        let reader = fs::read_dir(path.parent().filter(|_| is_pattern).unwrap_or(path));
        let is_readable = reader.is_ok();
        let mut entries = BTreeSet::new();
        for entry in reader.into_iter().flatten().flatten() {
            let name = entry.file_name();
            if name != "__pycache__" && pattern.as_ref().is_none_or(|pattern| pattern.matches(&name.to_string_lossy()))
            {
                entries
                    .insert(DirectoryEntry { name, is_directory: entry.file_type().is_ok_and(|kind| kind.is_dir()) });
            }
        }
        Self { entries, is_pattern, is_readable }
    }

    /// Hashes the names and types of the entries that `is_included` accepts.
    fn compute_hash(&self, is_included: impl Fn(&OsStr) -> bool) -> ByteBuf {
        if !self.is_readable {
            return ByteBuf::new();
        }
        let mut hasher = Sha256::new();
        for entry in self.entries.iter().filter(|entry| is_included(&entry.name)) {
            hasher.update(entry.name.as_bytes());
            hasher.update([0, u8::from(entry.is_directory)]);
        }
        ByteBuf::from(hasher.finalize().to_vec())
    }

    pub fn compute_state(&self) -> FileState {
        let sha256 = self.compute_hash(|_| true);
        if self.is_pattern { FileState::Matches(sha256) } else { FileState::Listing(sha256) }
    }

    /// Returns the state without the entries that [`mask_numbers`] maps to one of `templates`.
    pub fn compute_state_without(&self, templates: BTreeSet<StoredPath>) -> FileState {
        let sha256 = self.compute_hash(|name| !templates.contains(&StoredPath(mask_numbers(name))));
        FileState::PartialListing { is_pattern: self.is_pattern, templates, sha256 }
    }
}

impl FileState {
    /// Observes only whether `path` exists and is a directory.
    pub fn observe_kind(path: &Path) -> Self {
        match path.metadata() {
            Ok(metadata) if metadata.is_dir() => Self::Directory,
            Ok(_) => Self::File,
            Err(_) => Self::Missing,
        }
    }

    /// Observes a path whose metadata is read. The contents count too, since tools such as Python and `make` use the
    /// metadata of a source file to decide whether to read it.
    pub fn observe_metadata(path: &Path) -> Self {
        match Stamp::read(path) {
            Some(stamp) if stamp.size > MAX_PROBED_BYTES => Self::Size(stamp.size),
            Some(stamp) => Self::from_stamp(path, stamp),
            None => Self::observe_kind(path),
        }
    }

    /// Observes a file's contents or a directory's entries.
    pub fn observe_contents(path: &Path) -> Self {
        match Stamp::read(path) {
            Some(stamp) => Self::from_stamp(path, stamp),
            None if path.is_dir() => Listing::read(path, false).compute_state(),
            None => Self::observe_kind(path),
        }
    }

    /// Observes a regular file without reading it.
    pub fn observe_stamp(path: &Path) -> Option<Self> {
        Stamp::read(path).map(|stamp| Self::Contents { stamp: Some(stamp), sha256: None })
    }

    /// Defers hashing to [`Self::compute_hash`] where the stamp will reveal a change in between.
    fn from_stamp(path: &Path, stamp: Stamp) -> Self {
        let sha256 = if stamp.is_reliable() { None } else { hash_file(path, stamp) };
        Self::Contents { stamp: sha256.is_none().then_some(stamp), sha256 }
    }

    /// Returns the state with its hash, by which it also matches a copy of the file.
    pub fn compute_hash(&self, path: &Path) -> Self {
        match *self {
            Self::Contents { stamp: Some(stamp), sha256: None } => {
                Self::Contents { stamp: Some(stamp), sha256: hash_file(path, stamp) }
            }
            _ => self.clone(),
        }
    }

    /// Returns true if `path` exists, or for a pattern if its directory does.
    pub fn is_present_at(&self, path: &Path) -> bool {
        match self {
            Self::Matches(_) | Self::PartialListing { is_pattern: true, .. } => path.parent().is_some_and(Path::exists),
            _ => path.exists(),
        }
    }

    /// Returns true if `path` is in this state now.
    pub fn matches_path(&self, path: &Path) -> bool {
        match self {
            Self::Missing | Self::Directory | Self::File => Self::observe_kind(path) == *self,
            Self::Size(size) => Stamp::read(path).is_some_and(|stamp| stamp.size == *size),
            Self::Contents { stamp, sha256 } => Stamp::read(path).is_some_and(|actual| {
                *stamp == Some(actual) || (sha256.is_some() && *sha256 == hash_file(path, actual))
            }),
            Self::Listing(_) => path.is_dir() && Self::observe_contents(path) == *self,
            Self::Matches(_) => Listing::read(path, true).compute_state() == *self,
            Self::PartialListing { is_pattern, templates, .. } => {
                Listing::read(path, *is_pattern).compute_state_without(templates.clone()) == *self
            }
            Self::Link(target) => fs::read_link(path).is_ok_and(|actual| actual == target.as_path()),
        }
    }
}
