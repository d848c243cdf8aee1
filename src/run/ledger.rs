//! Records the hash of each file that mynah writes, so that it replaces or deletes only its own unmodified files.

use std::collections::{BTreeMap, BTreeSet};
use std::fs::{self, File};
use std::io::{self, Write};
use std::path::{Component, Path, PathBuf};

use serde::{Deserialize, Serialize};

use super::owner::OwnerRecord;
use super::write_whole;
use crate::codec::sha256;
use crate::error::Error;

/// The subdirectory of a results directory for state that belongs to one checkout. Git ignores it.
pub const LOCAL_STATE: &str = ".mynah-local";

/// What is known about one file.
#[derive(Clone, Serialize, Deserialize)]
pub struct LedgerEntry {
    sha256: String,
    /// Identifies the data that the file was derived from. The caller uses it to detect stale files.
    #[serde(default, skip_serializing_if = "String::is_empty")]
    pub fingerprint: String,
    /// Whether the file may hold data that exists nowhere else. It is then backed up before it is replaced or deleted.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    needs_backup: bool,
}

/// The stored form of a [`Ledger`].
#[derive(Default, Serialize, Deserialize)]
pub(super) struct LedgerRecord {
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub owner: Option<OwnerRecord>,
    pub files: BTreeMap<String, LedgerEntry>,
}

impl LedgerRecord {
    /// Returns `None` if the file is missing or damaged.
    pub fn read(path: &Path) -> Option<Self> {
        let mut record: Self = serde_json::from_slice(&fs::read(path).ok()?).ok()?;
        // A ledger may come from another machine, and must not name a file outside its directory.
        record.files.retain(|name, _| is_contained(name));
        Some(record)
    }
}

/// A file to write.
pub struct OutputFile<'a> {
    /// The path relative to the ledger's directory.
    pub name: &'a str,
    /// The contents.
    pub bytes: &'a [u8],
    /// See [`LedgerEntry::fingerprint`].
    pub fingerprint: &'a str,
    /// Whether an existing file that is a prefix of `bytes` counts as truncated, and not as edited.
    pub repairs_truncation: bool,
}

/// The state of a path on disk.
#[derive(PartialEq)]
enum FileState {
    Missing,
    /// mynah wrote these contents, which have this hash.
    Owned(String),
    /// The user created or modified it.
    Foreign,
}

/// The files that mynah wrote in one directory. Other processes are locked out while it is open.
pub struct Ledger {
    directory: PathBuf,
    record_path: PathBuf,
    state_directory: PathBuf,
    pub(super) record: LedgerRecord,
    is_new: bool,
    /// An older index of files, which is deleted once the ledger is stored.
    superseded_index: Option<PathBuf>,
    /// A `<hash> <name>` line for every version written in this checkout. It identifies files after an interrupted
    /// commit, and after version control has restored or updated only some of them.
    history: BTreeSet<String>,
    _lock: File,
}

fn is_contained(name: &str) -> bool {
    !name.is_empty() && Path::new(name).components().all(|part| matches!(part, Component::Normal(_)))
}

/// Writes a file atomically, unless it already has these contents.
pub(super) fn write_if_changed(path: &Path, bytes: &[u8]) -> Result<(), Error> {
    if fs::read(path).is_ok_and(|existing| existing == bytes) { Ok(()) } else { write_whole(path, bytes) }
}

impl Ledger {
    /// Opens the ledger at `record_path`, which lists files in `directory`. History and backups go in `state_directory`.
    pub fn open(directory: &Path, record_path: &Path, state_directory: &Path) -> Result<Self, Error> {
        write_if_changed(&state_directory.join(".gitignore"), b"*\n")?;
        let lock_path = state_directory.join("lock");
        let lock = File::options().append(true).create(true).open(&lock_path).map_err(Error::writing(&lock_path))?;
        // On a file system without locks, concurrent commands still find each other's files in the history.
        let _ = lock.lock();
        let record = LedgerRecord::read(record_path);
        let mut ledger = Self {
            directory: directory.into(),
            record_path: record_path.into(),
            state_directory: state_directory.into(),
            is_new: record.is_none(),
            superseded_index: None,
            record: record.unwrap_or_default(),
            history: BTreeSet::new(),
            _lock: lock,
        };
        ledger.history =
            fs::read_to_string(ledger.get_history_path()).unwrap_or_default().lines().map(String::from).collect();
        Ok(ledger)
    }

    /// Returns true if no valid ledger was stored.
    pub fn is_new(&self) -> bool {
        self.is_new
    }

    fn get_history_path(&self) -> PathBuf {
        self.state_directory.join(self.record_path.file_name().unwrap_or_default()).with_added_extension("history")
    }

    /// Lists an existing file that mynah appears to have written without a ledger. It may have been edited since.
    pub fn adopt(&mut self, name: &str, fingerprint: &str) {
        let path = self.directory.join(name);
        if is_contained(name)
            && path.symlink_metadata().is_ok_and(|metadata| metadata.is_file())
            && let Ok(bytes) = fs::read(path)
        {
            let entry = LedgerEntry { sha256: sha256(&bytes), fingerprint: fingerprint.into(), needs_backup: true };
            self.record.files.insert(name.into(), entry);
        }
    }

    /// Adopts the listed files that `is_untracked` selects and that differ from the ledger, if this checkout has no
    /// history. Version control may have updated the ledger but not them.
    pub(super) fn adopt_untracked_files(&mut self, is_untracked: impl Fn(&str) -> bool) {
        let names = self.record.files.keys().filter(|name| self.history.is_empty() && is_untracked(name));
        let outdated_names: Vec<String> =
            names.filter(|name| self.get_state(name) == FileState::Foreign).cloned().collect();
        for name in outdated_names {
            self.adopt(&name, "");
        }
    }

    /// Makes the next commit delete the file `name`, whose entries have been adopted.
    pub(super) fn supersede(&mut self, name: &str) {
        self.superseded_index = Some(self.directory.join(name)).filter(|path| path.exists());
    }

    /// Makes every listed file be backed up before it is next replaced or deleted.
    pub(super) fn require_backups(&mut self) {
        for entry in self.record.files.values_mut() {
            entry.needs_backup = true;
        }
    }

    fn get_state(&self, name: &str) -> FileState {
        let path = self.directory.join(name);
        let Ok(metadata) = path.symlink_metadata() else { return FileState::Missing };
        let Some(bytes) = metadata.is_file().then(|| fs::read(path).ok()).flatten() else { return FileState::Foreign };
        let hash = sha256(&bytes);
        let is_listed = self.record.files.get(name).is_some_and(|entry| entry.sha256 == hash);
        if is_listed || self.history.contains(&format!("{hash} {name}")) {
            FileState::Owned(hash)
        } else {
            FileState::Foreign
        }
    }

    fn create_conflict_error(&self, names: &[&str]) -> Error {
        let path = self.directory.join(names[0]);
        let cause = if self.record.files.contains_key(names[0]) {
            format!("{} was modified after mynah wrote it; move or delete it", path.display())
        } else {
            format!("mynah did not write {}; move it", path.display())
        };
        let others = if names.len() > 1 { format!(" (and {})", names[1..].join(", ")) } else { String::new() };
        Error::Input(format!("{cause}{others} and run the command again, or choose another directory with --out"))
    }

    /// Returns an error if one of `names` is a file that the user created or modified.
    pub fn check_replaceable(&self, names: &[&str]) -> Result<(), Error> {
        let conflicts: Vec<&str> =
            names.iter().copied().filter(|name| self.get_state(name) == FileState::Foreign).collect();
        if conflicts.is_empty() { Ok(()) } else { Err(self.create_conflict_error(&conflicts)) }
    }

    /// Writes `files`, and deletes the other listed files for which `is_stale` returns true unless they were modified.
    /// Returns the backup directory, if any file was moved there.
    ///
    /// Changes nothing if one of `files` would replace a file that the user created or modified.
    pub fn commit(
        mut self,
        files: &[OutputFile],
        is_stale: impl Fn(&str, &LedgerEntry) -> bool,
    ) -> Result<Option<PathBuf>, Error> {
        let changed_files = self.find_changed_files(files)?;
        let names: BTreeSet<&str> = files.iter().map(|file| file.name).collect();
        let stale_entries = self.record.files.iter().filter(|(name, entry)| is_stale(name, entry));
        let stale_names: Vec<String> =
            stale_entries.map(|(name, _)| name.clone()).filter(|name| !names.contains(name.as_str())).collect();

        // Back up, delete stale files, and remember the versions that are about to be replaced.
        let backup_directory = self.find_unused_backup_directory();
        let mut versions = Vec::new();
        for name in stale_names.iter().map(String::as_str).chain(changed_files.iter().map(|file| file.name)) {
            let FileState::Owned(hash) = self.get_state(name) else { continue };
            let path = self.directory.join(name);
            if self.record.files.get(name).is_some_and(|entry| entry.needs_backup) {
                write_whole(&backup_directory.join(name), &fs::read(&path).map_err(Error::reading(&path))?)?;
            }
            versions.push(format!("{hash} {name}"));
            if !names.contains(name) {
                self.remove_file(name).map_err(Error::writing(&path))?;
            }
        }

        // Store the new hashes before the files, so that an interruption leaves no file unrecognized.
        for name in &stale_names {
            self.record.files.remove(name);
        }
        for file in files {
            let hash = sha256(file.bytes);
            versions.push(format!("{hash} {}", file.name));
            let entry = LedgerEntry { sha256: hash, fingerprint: file.fingerprint.into(), needs_backup: false };
            self.record.files.insert(file.name.into(), entry);
        }
        self.append_history(versions).map_err(Error::writing(&self.get_history_path()))?;
        let record = serde_json::to_string_pretty(&self.record).expect("a ledger is plain data") + "\n";
        write_if_changed(&self.record_path, record.as_bytes())?;
        if let Some(path) = &self.superseded_index {
            fs::remove_file(path).map_err(Error::writing(path))?;
        }

        for file in changed_files {
            write_whole(&self.directory.join(file.name), file.bytes)?;
        }
        Ok(backup_directory.exists().then_some(backup_directory))
    }

    /// Returns the files whose contents differ from those on disk, or an error if one of them may not be replaced.
    fn find_changed_files<'a>(&self, files: &'a [OutputFile<'a>]) -> Result<Vec<&'a OutputFile<'a>>, Error> {
        let mut changed_files = Vec::new();
        let mut conflicts = Vec::new();
        for file in files {
            let path = self.directory.join(file.name);
            let existing = path.is_file().then(|| fs::read(&path).ok()).flatten();
            if existing.as_deref() == Some(file.bytes) {
                continue;
            }
            let is_truncated = file.repairs_truncation
                && self.record.files.contains_key(file.name)
                && existing.is_some_and(|existing| file.bytes.starts_with(&existing));
            if is_truncated || self.get_state(file.name) != FileState::Foreign {
                changed_files.push(file);
            } else {
                conflicts.push(file.name);
            }
        }
        if conflicts.is_empty() { Ok(changed_files) } else { Err(self.create_conflict_error(&conflicts)) }
    }

    fn find_unused_backup_directory(&self) -> PathBuf {
        let mut candidates = (1..).map(|number: u32| self.state_directory.join(format!("backup-{number}")));
        candidates.find(|path| !path.exists()).expect("the range is unbounded")
    }

    /// Deletes a file, and the subdirectories that this leaves empty.
    fn remove_file(&self, name: &str) -> io::Result<()> {
        fs::remove_file(self.directory.join(name))?;
        for parent in Path::new(name).ancestors().skip(1).filter(|parent| !parent.as_os_str().is_empty()) {
            let _ = fs::remove_dir(self.directory.join(parent));
        }
        Ok(())
    }

    fn append_history(&self, mut versions: Vec<String>) -> io::Result<()> {
        versions.retain(|version| !self.history.contains(version));
        if versions.is_empty() {
            return Ok(());
        }
        // The leading newline ends a line that an interrupted command left incomplete.
        let text = format!("\n{}\n", versions.join("\n"));
        File::options().append(true).create(true).open(self.get_history_path())?.write_all(text.as_bytes())
    }
}
