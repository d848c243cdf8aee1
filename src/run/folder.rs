//! Writes into a results folder, and harms nothing there that mynah did not write.

use std::collections::BTreeSet;
use std::fs;
use std::hash::{BuildHasher, RandomState};
use std::path::{Component, Path, PathBuf};
use std::sync::LazyLock;

use super::ledger::{LOCAL_STATE, Ledger, LedgerEntry, LedgerRecord, OutputFile, write_if_changed};
use super::migration::{REPORT_INDEX, UNINDEXED, adopt_files};
use super::owner::{Owner, Ownership};
use super::results::{MANIFEST, PATHS};
use super::shard::ORIGIN;
use super::{Manifest, Results, Store};
use crate::error::Error;

/// Holds the name of the suite that a folder belongs to.
const OWNER: &str = ".mynah-suite";
/// The stored [`Ledger`].
const LEDGER: &str = ".mynah-files";
/// The output of `mynah check`.
pub const CHECK_FILES: [&str; 2] = ["check.md", "check.xml"];
/// The names that mynah writes at the top of a results folder.
const NAMES: [&str; 18] = [
    ORIGIN,
    "slurm",
    MANIFEST,
    PATHS,
    "runs.csv",
    "experts.csv",
    "curves.csv",
    "timings.csv",
    "report.html",
    "report.md",
    "runs",
    "tables",
    "plots",
    "partial",
    "check.md",
    "check.xml",
    "tuned.toml",
    "trials.csv",
];

/// A name beside this one that no other process uses, on this machine or on another that shares the folder.
pub(super) fn draft_of(path: &Path) -> PathBuf {
    static OWN: LazyLock<u64> = LazyLock::new(|| RandomState::new().hash_one(()));
    path.with_added_extension(format!("{:x}.unfinished", *OWN))
}

/// Replaces a file in one step, so that it is never seen half written.
pub fn write_whole(path: &Path, bytes: &[u8]) -> Result<(), Error> {
    let draft = draft_of(path);
    let folder = path.parent().unwrap_or(path);
    let written =
        fs::create_dir_all(folder).and_then(|()| fs::write(&draft, bytes)).and_then(|()| fs::rename(&draft, path));
    written.inspect_err(|_| drop(fs::remove_file(&draft))).map_err(Error::writing(path))
}

pub(super) fn is_reserved_name(name: &str) -> bool {
    NAMES.contains(&name.split('/').next().unwrap_or(name))
}

pub(super) fn is_report_file(name: &str) -> bool {
    match Path::new(name).components().collect::<Vec<_>>()[..] {
        [Component::Normal(file)] => file == "report.html" || file == "report.md",
        [Component::Normal(subdirectory), Component::Normal(_)] => subdirectory == "tables" || subdirectory == "plots",
        _ => false,
    }
}

fn is_stale_report_file(name: &str, entry: &LedgerEntry) -> bool {
    is_report_file(name) && entry.fingerprint != UNINDEXED
}

/// Returns true if `directory` has a ledger that shows that the file `name` is not mynah's.
pub(super) fn is_foreign_file(directory: &Path, name: &str) -> bool {
    !directory.join(REPORT_INDEX).exists()
        && LedgerRecord::read(&directory.join(LEDGER)).is_some_and(|record| !record.files.contains_key(name))
}

fn read_manifest(directory: &Path) -> Option<Manifest> {
    serde_json::from_slice(&fs::read(directory.join(MANIFEST)).ok()?).ok()
}

/// Returns true if `mynah check` gives the same verdict on both results.
fn have_same_verdict(old: &Results, new: &Results) -> bool {
    let get_rules = |results: &Results| {
        let suite = &results.manifest.suite;
        serde_json::to_vec(&(&suite.expect, &suite.check)).ok()
    };
    old.runs == new.runs && old.experts == new.experts && old.curves == new.curves && get_rules(old) == get_rules(new)
}

/// A folder that mynah may write results to.
///
/// Each method that writes returns the backup directory, if it moved a file there: see [`Ledger::commit`].
pub struct Folder {
    path: PathBuf,
    suite: String,
    /// `None` leaves the recorded owner as it is.
    owner: Option<Owner>,
}

impl Folder {
    /// Refuses a folder where writing results would replace someone's other files, or the results of a suite with
    /// another name.
    pub fn claim(path: &Path, suite: &str) -> Result<Self, Error> {
        let refuse =
            |why: String| Err(Error::Input(format!("{} {why}; choose another folder with --out", path.display())));
        // Looked for first, since another shard may claim the folder meanwhile, and it names the owner before all else.
        let taken = NAMES.iter().find(|name| path.join(name).symlink_metadata().is_ok());
        let manifest = read_manifest(path);
        if manifest.as_ref().is_some_and(|manifest| manifest.format > super::FORMAT) {
            return refuse("holds results of a newer version of mynah".into());
        }
        let owner = manifest.map(|manifest| manifest.suite.name).or_else(|| fs::read_to_string(path.join(OWNER)).ok());
        match (owner.as_deref().map(str::trim), taken) {
            (Some(owner), _) if owner != suite.trim() => refuse(format!("holds the results of `{owner}`")),
            (None, Some(name)) => refuse(format!("already has a `{name}` that mynah did not write")),
            _ => Ok(Self { path: path.into(), suite: suite.into(), owner: None }),
        }
    }

    /// Also refuses a directory that belongs to a different suite of the same name.
    pub fn with_owner(self, owner: Owner) -> Result<Self, Error> {
        if let Ok(directory) = self.path.canonicalize() {
            let record = LedgerRecord::read(&directory.join(LEDGER)).unwrap_or_default();
            self.check_ownership(&owner, &directory, &record)?;
        }
        Ok(Self { owner: Some(owner), ..self })
    }

    fn check_ownership(&self, owner: &Owner, directory: &Path, record: &LedgerRecord) -> Result<Ownership, Error> {
        match owner.compare(directory, record.owner.as_ref(), || Some(read_manifest(directory)?.suite)) {
            Ownership::Other(description) => Err(Error::Input(format!(
                "{} holds the results of {description}; choose another directory with --out, give this suite its own \
                 `name`, or move those results",
                self.path.display()
            ))),
            ownership => Ok(ownership),
        }
    }

    /// Whether it holds the runs of a suite.
    pub fn has_results(&self) -> bool {
        self.path.join(MANIFEST).exists()
    }

    /// Marks the directory as this suite's, and opens its ledger.
    fn open_ledger(&self) -> Result<Ledger, Error> {
        write_if_changed(&self.path.join(OWNER), format!("{}\n", self.suite).as_bytes())?;
        let mut ledger = Ledger::open(&self.path, &self.path.join(LEDGER), &self.path.join(LOCAL_STATE))?;
        if ledger.is_new() || self.path.join(REPORT_INDEX).exists() {
            adopt_files(&mut ledger, &self.path);
            // The commit that stores the ledger deletes the index that it replaces.
            ledger.supersede(REPORT_INDEX);
        }
        ledger.adopt_untracked_files(|name| name.ends_with(".png"));
        if let Some(owner) = &self.owner {
            let directory = self.path.canonicalize().map_err(Error::reading(&self.path))?;
            let ownership = self.check_ownership(owner, &directory, &ledger.record)?;
            if matches!(ownership, Ownership::Probable) {
                ledger.require_backups();
            }
            if !matches!(ownership, Ownership::Copy) {
                ledger.record.owner = Some(owner.create_record(&directory));
            }
        }
        Ok(ledger)
    }

    fn mark(&self) -> Result<(), Error> {
        self.write(&[]).map(drop)
    }

    /// Where it is.
    pub fn path(&self) -> &Path {
        &self.path
    }

    /// Its store, locked for writing.
    pub fn store(&self) -> Result<Store, Error> {
        self.mark().map_err(|error| Error::Input(error.to_string()))?;
        Store::lock(&self.path.join("runs"))
    }

    /// Its store, for one of several shards.
    pub fn shared_store(&self) -> Result<Store, Error> {
        self.mark().map_err(|error| Error::Input(error.to_string()))?;
        Store::share(&self.path.join("runs"))
    }

    /// Returns an error if the user created or modified one of `names`, so that a command can fail before it trains.
    pub fn check_replaceable(&self, names: &[&str]) -> Result<(), Error> {
        if !names.iter().any(|name| self.path.join(name).symlink_metadata().is_ok()) {
            return Ok(());
        }
        self.open_ledger()?.check_replaceable(names)
    }

    /// Another folder for results that are not complete, if here they would replace runs that they lack.
    pub fn for_partial(&self, results: &Results) -> Result<Option<Self>, Error> {
        let present: BTreeSet<_> = results.runs.iter().map(|row| (&row.id, row.seed)).collect();
        let loses = |old: Results| old.runs.iter().any(|row| !present.contains(&(&row.id, row.seed)));
        let is_needed = Results::read(&self.path).is_ok_and(loses);
        is_needed.then(|| Self::claim(&self.path.join("partial"), &self.suite)).transpose()
    }

    /// Writes results and their report. Deletes the files that they make stale, including a check of other results.
    pub fn write_results(&self, results: &Results, report: &[(String, Vec<u8>)]) -> Result<Option<PathBuf>, Error> {
        let has_check = CHECK_FILES.iter().any(|name| self.path.join(name).exists());
        let is_check_current = has_check && Results::read(&self.path).is_ok_and(|old| have_same_verdict(&old, results));
        self.commit(results.files().iter().chain(report), |name, entry| {
            is_stale_report_file(name, entry) || name == PATHS || CHECK_FILES.contains(&name) && !is_check_current
        })
    }

    /// Writes files by their paths within the folder.
    pub fn write(&self, files: &[(String, Vec<u8>)]) -> Result<Option<PathBuf>, Error> {
        self.commit(files.iter(), |_, _| false)
    }

    /// Writes a report's files, and removes those of the last report that are not among them.
    pub fn write_report(&self, files: &[(String, Vec<u8>)]) -> Result<Option<PathBuf>, Error> {
        self.commit(files.iter(), is_stale_report_file)
    }

    fn commit<'a>(
        &self,
        files: impl Iterator<Item = &'a (String, Vec<u8>)>,
        is_stale: impl Fn(&str, &LedgerEntry) -> bool,
    ) -> Result<Option<PathBuf>, Error> {
        let files = files.map(|(name, bytes)| OutputFile {
            name,
            bytes,
            fingerprint: "",
            repairs_truncation: !name.contains('/') && (name.ends_with(".csv") || name.ends_with(".json")),
        });
        self.open_ledger()?.commit(&files.collect::<Vec<_>>(), is_stale)
    }
}
