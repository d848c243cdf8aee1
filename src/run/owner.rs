//! Decides whether a results directory belongs to a suite, or to another suite of the same name.

use std::collections::BTreeSet;
use std::path::{Path, PathBuf};

use serde::{Deserialize, Serialize};

use crate::codec::sha256;
use crate::suite::{Cell, Origin, Source, Suite};

/// The stored identity of a directory's owner.
#[derive(Clone, PartialEq, Serialize, Deserialize)]
pub(super) struct OwnerRecord {
    /// Paths relative to the results directory, so that a project can be moved. Empty for a shipped suite.
    sources: Vec<String>,
    /// The hash of the suite's text when it last wrote there.
    sha256: String,
}

/// What writes to a results directory: a suite, or a report of other results directories.
#[derive(Clone, Default)]
pub struct Owner {
    /// Canonical paths.
    sources: Vec<PathBuf>,
    sha256: String,
    /// Whether the suite names files relative to its own location, so that a copy elsewhere is a different suite.
    has_local_inputs: bool,
    labels: BTreeSet<String>,
}

/// How an [`Owner`] relates to the one that a directory records.
pub(super) enum Ownership {
    /// It is the recorded owner.
    Same,
    /// It is an exact copy of the recorded owner, which still exists and remains the owner.
    Copy,
    /// The recorded owner cannot be found, and this is probably the same suite after a move.
    Probable,
    /// The directory belongs to the owner with this description.
    Other(String),
}

fn get_labels(suite: &Suite) -> BTreeSet<String> {
    let describe_cell = |cell: &Cell| {
        let id = cell.id();
        format!("{}/{}/{}", id.env, id.algorithm, id.expert)
    };
    suite.cells.iter().map(describe_cell).collect()
}

impl Owner {
    /// Identifies the suite that was loaded from `source`.
    pub fn from_suite(source: &Source, suite: &Suite) -> Self {
        let reads_local_file = |cell: &Cell| {
            cell.expert.as_ref().is_some_and(|expert| matches!(expert.origin, Origin::File { path: Some(_), .. }))
        };
        Self {
            sources: source.path.iter().filter_map(|path| path.canonicalize().ok()).collect(),
            sha256: sha256(source.text.as_bytes()),
            has_local_inputs: suite.folder.is_some() || suite.cells.iter().any(reads_local_file),
            labels: get_labels(suite),
        }
    }

    /// Identifies a report of the results in `directories`.
    pub fn from_results(directories: &[PathBuf]) -> Self {
        let sources = directories.iter().filter_map(|path| path.canonicalize().ok()).collect();
        Self { sources, has_local_inputs: true, ..Self::default() }
    }

    /// Returns the record to store in `directory`, which must be canonical.
    pub(super) fn create_record(&self, directory: &Path) -> OwnerRecord {
        let relative_paths = self.sources.iter().filter_map(|source| pathdiff::diff_paths(source, directory));
        OwnerRecord {
            sources: relative_paths.map(|path| path.to_string_lossy().into_owned()).collect(),
            sha256: self.sha256.clone(),
        }
    }

    /// Compares with the owner that the canonical `directory` records. `read_suite` returns the suite of its manifest.
    pub(super) fn compare(
        &self,
        directory: &Path,
        recorded: Option<&OwnerRecord>,
        read_suite: impl FnOnce() -> Option<Suite>,
    ) -> Ownership {
        let is_identified = match recorded {
            Some(recorded) if recorded.sources == self.create_record(directory).sources => return Ownership::Same,
            Some(recorded) => {
                let has_same_text = recorded.sha256 == self.sha256;
                let existing_source = recorded.sources.iter().find_map(|path| directory.join(path).canonicalize().ok());
                match existing_source {
                    Some(_) if has_same_text && (self.sources.is_empty() || !self.has_local_inputs) => {
                        return Ownership::Copy;
                    }
                    Some(source) => return Ownership::Other(source.display().to_string()),
                    None => has_same_text,
                }
            }
            // Version 0.1.0 recorded only the name. Results usually lie under the directory of their suite.
            None => {
                self.sources.iter().filter_map(|source| source.parent()).any(|parent| directory.starts_with(parent))
            }
        };
        if is_identified || read_suite().is_none_or(|suite| !get_labels(&suite).is_disjoint(&self.labels)) {
            Ownership::Probable
        } else {
            Ownership::Other("a suite of the same name with different environments, algorithms or experts".into())
        }
    }
}
