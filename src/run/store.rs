//! Finished jobs on disk: a folder each, which appears whole or not at all.

mod freshness;

use std::fs::{self, File, TryLockError};
use std::path::{Path, PathBuf};

use freshness::FreshnessCache;
use serde::{Deserialize, Serialize};

use super::folder::draft_of;
use super::job::{DEPENDENCIES, EPISODES, Job, Key, POLICY, Record};
use super::work::Output;
use crate::bridge::{CommandPolicy, Dependencies};
use crate::codec::{self, sha256};
use crate::error::Error;
use crate::registry::COMMAND;

const RECORD: &str = "record.json";
/// Held while a process writes to the store.
const LOCK: &str = ".mynah-lock";
const UNFINISHED: &str = ".unfinished";
const CHECKPOINTS: &str = ".checkpoints";
const FORMAT: u32 = 1;

#[derive(Serialize, Deserialize)]
struct Stored<J, R> {
    format: u32,
    job: J,
    record: R,
    /// Of the record, so that a damaged digit is noticed.
    sha256: String,
}

fn checksum(record: &Record) -> String {
    sha256(&serde_json::to_vec(record).expect("a record is plain data"))
}

/// The `runs` folder of some results.
pub struct Store {
    root: PathBuf,
    _lock: Option<File>,
    freshness: FreshnessCache,
}

impl Store {
    /// Opens a store to read. It need not exist.
    pub fn read_only(root: &Path) -> Self {
        Self { root: root.into(), _lock: None, freshness: FreshnessCache::default() }
    }

    /// Opens a store to write, with no other process.
    pub fn lock(root: &Path) -> Result<Self, Error> {
        let store = Self::open(root, File::try_lock)?;
        // Only a process that was killed leaves anything here.
        let unfinished = root.join(UNFINISHED);
        remove(&unfinished).and_then(|()| fs::create_dir(&unfinished)).map_err(Error::writing(&unfinished))?;
        Ok(store)
    }

    /// Opens a store to write beside other processes that open it so. Whichever finishes a job first stores it.
    pub fn share(root: &Path) -> Result<Self, Error> {
        Self::open(root, File::try_lock_shared)
    }

    fn open(root: &Path, take: fn(&File) -> Result<(), TryLockError>) -> Result<Self, Error> {
        let refuse = |cause| Error::Input(format!("cannot write to {}: {cause}", root.display()));
        // Over NFS a shared lock needs a file that is open to read, and the other kind one that is open to write.
        let open = |()| File::options().read(true).append(true).create(true).open(root.join(LOCK));
        let lock = fs::create_dir_all(root).and_then(open).map_err(refuse)?;
        take(&lock).map_err(|error| match error {
            TryLockError::WouldBlock => {
                Error::Input(format!("another mynah is writing to {}; wait for it to end", root.display()))
            }
            TryLockError::Error(cause) => refuse(cause),
        })?;
        Ok(Self { root: root.into(), _lock: Some(lock), freshness: FreshnessCache::default() })
    }

    /// Where a job that is under way keeps its state.
    /// The name includes the hash of `inherited`, so that a job never resumes with other inputs than it began with.
    pub(super) fn checkpoint(&self, key: &Key, inherited: &Dependencies) -> PathBuf {
        let suffix = if inherited.is_empty() { String::new() } else { sha256(&codec::encode(inherited)) };
        self.root.join(CHECKPOINTS).join(&key.0).join(format!("state{suffix}"))
    }

    /// A job's folder.
    pub fn folder(&self, key: &Key) -> PathBuf {
        self.root.join(&key.0)
    }

    /// A job's record, if it is stored and undamaged. It may be out of date: see [`Self::read_current_record`].
    pub fn record(&self, key: &Key) -> Option<Record> {
        let bytes = fs::read(self.folder(key).join(RECORD)).ok()?;
        let stored: Stored<serde::de::IgnoredAny, Record> = serde_json::from_slice(&bytes).ok()?;
        (stored.format == FORMAT && stored.sha256 == checksum(&stored.record)).then_some(stored.record)
    }

    /// The bytes of a job's output, if they are as its record says. A failed job's are empty.
    pub fn output(&self, key: &Key, record: &Record) -> Option<Vec<u8>> {
        let Some((name, hash)) = record.files.first_key_value() else { return Some(Vec::new()) };
        // A record may come from another machine, and must not name a file outside its folder.
        let name = [POLICY, EPISODES].into_iter().find(|known| known == name)?;
        fs::read(self.folder(key).join(name)).ok().filter(|bytes| sha256(bytes) == *hash)
    }

    /// Returns what a job's child processes read, or `None` if that file is damaged.
    pub(super) fn read_dependencies(&self, key: &Key, record: &Record) -> Option<Dependencies> {
        let Some(hash) = &record.dependencies else { return Some(Dependencies::default()) };
        let bytes = fs::read(self.folder(key).join(DEPENDENCIES)).ok().filter(|bytes| sha256(bytes) == *hash)?;
        codec::decode(&bytes).ok()
    }

    /// A job's record and output, if both are undamaged.
    pub(super) fn whole(&self, key: &Key, job: &Job) -> Option<(Record, Vec<u8>)> {
        let record = self.record(key)?;
        let output = self.output(key, &record)?;
        (record.failure.is_some() || runs_only_own_command(job, &output)).then_some((record, output))
    }

    /// Whether a job is stored whole, is current, and is not to be tried again.
    pub fn has(&self, key: &Key, job: &Job) -> bool {
        self.whole(key, job).is_some_and(|(record, _)| !record.retry && self.is_current(key, job, &record))
    }

    pub(super) fn put(
        &self,
        key: &Key,
        job: &Job,
        record: &mut Record,
        output: Option<Output>,
        dependencies: &Dependencies,
    ) -> Result<(), Error> {
        let dependencies = (!dependencies.is_empty()).then(|| codec::encode(dependencies));
        record.dependencies = dependencies.as_deref().map(sha256);
        let (draft, folder) = (draft_of(&self.root.join(UNFINISHED).join(&key.0)), self.folder(key));
        record.files.extend(output.iter().map(|(name, bytes)| (name.to_string(), sha256(bytes))));
        let write = || {
            fs::create_dir_all(&draft)?;
            output.iter().try_for_each(|(name, bytes)| fs::write(draft.join(name), bytes))?;
            if let Some(bytes) = &dependencies {
                fs::write(draft.join(DEPENDENCIES), bytes)?;
            }
            let stored = Stored { format: FORMAT, job, sha256: checksum(record), record: &*record };
            fs::write(draft.join(RECORD), serde_json::to_vec(&stored)?)?;
            // What is in the way is another process's copy of this same job, or else a damaged or outdated one.
            let replace = |_| {
                if self.has(key, job) { Ok(()) } else { remove(&folder).and_then(|()| fs::rename(&draft, &folder)) }
            };
            fs::rename(&draft, &folder).or_else(replace)
        };
        let written = write().map_err(Error::writing(&folder));
        if record.dependencies.is_some() {
            self.freshness.accept_job(key);
        }
        // Neither is needed to go on, so a failure to tidy them is no failure of the job.
        let _ = (remove(&draft), written.is_ok().then(|| remove(&self.root.join(CHECKPOINTS).join(&key.0))));
        written
    }
}

/// Returns false for a stored `policy` that would run another command than the one in `job`. A store may come from
/// someone else, and only the suite may name a program.
fn runs_only_own_command(job: &Job, policy: &[u8]) -> bool {
    let Job::Train { env, algorithm, .. } = job else { return true };
    CommandPolicy::from_stored(policy).is_ok_and(|policy| {
        policy.is_none_or(|policy| algorithm.name == COMMAND && policy.matches_choices(env, algorithm))
    })
}

fn remove(folder: &Path) -> std::io::Result<()> {
    if folder.exists() { fs::remove_dir_all(folder) } else { Ok(()) }
}
