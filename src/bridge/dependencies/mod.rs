//! What a job's child processes read, and whether it has changed since.

mod file_state;
mod scope;
mod variables;

use std::collections::{BTreeMap, BTreeSet};
use std::ffi::OsStr;
use std::os::unix::fs::PermissionsExt;
use std::path::{Path, PathBuf};

use file_state::StoredPath;
pub use file_state::{FileState, Listing, mask_numbers};
pub use scope::{collect_dependencies, report_dependencies};
use serde::{Deserialize, Serialize};
use variables::{LOADER_VARIABLES, list_variables_in_file, read_tracked_value};
pub use variables::{is_installed, is_tracked_lookup, list_variables_in};

use super::python::interpreter;
use crate::codec::sha256;

/// One input of a process.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
pub enum Dependency {
    /// An absolute path is in `state`. If `is_optional`, it may be missing instead.
    Path { path: StoredPath, state: FileState, is_optional: bool },
    /// An environment variable has a value with this hash, or is unset.
    Variable { name: String, sha256: Option<String> },
    /// `PATH` resolves this file's name to this file.
    Program(StoredPath),
    /// The Python of `MYNAH_PYTHON` or `PATH` is this file.
    Interpreter(StoredPath),
    /// The process has an input that cannot be checked, for this reason.
    Untracked(String),
    /// The process wrote this existing file without reading it, so it is no input of the job's process that created it.
    Rewritten(StoredPath),
}

/// Resolves a program's name as `execvp` does, but in the absolute directories of `PATH` only.
pub fn find_program(name: &OsStr) -> Option<PathBuf> {
    let search_path = std::env::var_os("PATH").unwrap_or_default();
    let is_executable = |path: &PathBuf| {
        path.metadata().is_ok_and(|metadata| metadata.is_file() && metadata.permissions().mode() & 0o111 != 0)
    };
    let candidates = std::env::split_paths(&search_path).map(|directory| directory.join(name));
    candidates.filter(|path| path.is_absolute()).find(is_executable)
}

/// Resolves the directories of the interpreter's path. The file stays a link, which identifies a virtual environment.
fn find_interpreter() -> PathBuf {
    let path = find_program(&interpreter()).unwrap_or_else(|| interpreter().into());
    canonicalize_directory(path.parent().unwrap_or(&path)).join(path.file_name().unwrap_or_default())
}

fn canonicalize_directory(directory: &Path) -> PathBuf {
    Path::new(".").join(directory).canonicalize().unwrap_or_else(|_| directory.into())
}

/// Maps paths from the directory that a suite was run in to the one that it is in now.
struct Relocation<'a> {
    recorded_directory: &'a Path,
    current_directory: &'a Path,
}

impl Relocation<'_> {
    fn relocate(&self, path: &Path) -> PathBuf {
        let (shared, levels_up) = (self.recorded_directory.ancestors().zip(0..))
            .find(|(ancestor, _)| path.starts_with(ancestor))
            .unwrap_or((Path::new(""), 0));
        let base = self.current_directory.ancestors().nth(levels_up).unwrap_or(Path::new("/"));
        base.join(path.strip_prefix(shared).unwrap_or(path))
    }

    /// A process may have derived `path` from the suite's directory or not, so it is checked at both locations.
    fn matches_state(&self, path: &Path, state: &FileState, is_optional: bool) -> bool {
        if self.recorded_directory == self.current_directory {
            return state.matches_path(path) || (is_optional && !state.is_present_at(path));
        }
        let relocated = self.relocate(path);
        let matches_original = state.matches_path(path);
        let matches_relocated = state.matches_path(&relocated);
        let is_found = matches_relocated || (matches_original && !path.starts_with(self.recorded_directory));
        (is_found || is_optional)
            && (matches_original || !state.is_present_at(path))
            && (matches_relocated || !state.is_present_at(&relocated))
    }

    fn is_same_location(&self, recorded: &Path, actual: &Path) -> bool {
        actual == recorded || actual == self.relocate(recorded)
    }

    /// Also accepts another name of the same file in the same directory, such as `python3` for `python`.
    fn is_same_interpreter(&self, recorded: &Path, actual: &Path) -> bool {
        let alias = actual.with_file_name(recorded.file_name().unwrap_or_default());
        self.is_same_location(recorded, &alias) && alias.canonicalize().ok() == actual.canonicalize().ok()
    }
}

impl Dependency {
    pub fn observe_interpreter() -> Self {
        Self::Interpreter(find_interpreter().as_path().into())
    }

    pub fn observe_variable(name: String) -> Self {
        let sha256 = read_tracked_value(&name).map(|value| sha256(value.as_encoded_bytes()));
        Self::Variable { name, sha256 }
    }

    /// Returns a description of the change, if the dependency is known to have changed.
    fn find_change(&self, relocation: &Relocation) -> Option<String> {
        match self {
            Self::Path { path, state, is_optional } => {
                let path = path.as_path();
                let is_current = relocation.matches_state(path, state, *is_optional);
                (!is_current).then(|| format!("{} has changed", path.display()))
            }
            Self::Variable { name, .. } => (*self != Self::observe_variable(name.clone()))
                .then(|| format!("the environment variable {name} has changed")),
            Self::Program(path) => {
                let path = path.as_path();
                let actual = path.file_name().and_then(find_program).unwrap_or_default();
                (!relocation.is_same_location(path, &actual))
                    .then(|| format!("PATH no longer leads to {}", path.display()))
            }
            Self::Interpreter(path) => (!relocation.is_same_interpreter(path.as_path(), &find_interpreter()))
                .then(|| format!("the Python interpreter is no longer {}", path.as_path().display())),
            Self::Untracked(_) | Self::Rewritten(_) => None,
        }
    }
}

/// Whether a result's dependencies are as they were when it was computed.
#[derive(Clone, Debug, PartialEq)]
pub enum Freshness {
    /// None has changed.
    Current,
    /// One has changed, as described.
    Outdated(String),
    /// None is known to have changed, but one cannot be checked, as described.
    Unknown(String),
}

/// The inputs of some child processes, grouped by the suite directory that they ran in.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub struct Dependencies(BTreeMap<StoredPath, BTreeSet<Dependency>>);

impl Dependencies {
    pub(super) fn new(suite_directory: &Path, dependencies: BTreeSet<Dependency>) -> Self {
        Self([(canonicalize_directory(suite_directory).as_path().into(), dependencies)].into())
    }

    /// Returns true if no child process was involved.
    pub fn is_empty(&self) -> bool {
        self.0.is_empty()
    }

    /// Adds all of `other`.
    pub fn merge(&mut self, other: &Self) {
        for (directory, dependencies) in &other.0 {
            self.0.entry(directory.clone()).or_default().extend(dependencies.iter().cloned());
        }
    }

    /// Hashes the files, and adds the environment variables that the user's code names.
    fn finalize(mut self) -> Self {
        for (directory, dependencies) in &mut self.0 {
            let interpreter = find_program(&interpreter());
            let mut variables = BTreeSet::from(LOADER_VARIABLES.map(String::from));
            let is_rewritten = |dependency: &Dependency| matches!(dependency, Dependency::Rewritten(_));
            let rewritten: BTreeSet<Dependency> = dependencies.extract_if(.., is_rewritten).collect();
            for mut dependency in std::mem::take(dependencies) {
                match &mut dependency {
                    Dependency::Path { path, is_optional: true, .. }
                        if rewritten.contains(&Dependency::Rewritten(path.clone())) =>
                    {
                        continue;
                    }
                    Dependency::Path { path, state: state @ FileState::Contents { .. }, .. } => {
                        *state = state.compute_hash(path.as_path());
                        variables.extend(list_variables_in_file(path.as_path(), directory.as_path()));
                    }
                    // `Dependency::Interpreter` covers this, with or without its directory in PATH.
                    Dependency::Program(path) if Some(path.as_path()) == interpreter.as_deref() => {
                        dependency = Dependency::observe_interpreter();
                    }
                    _ => {}
                }
                dependencies.insert(dependency);
            }
            dependencies.extend(variables.into_iter().map(Dependency::observe_variable));
        }
        self
    }

    /// Compares each dependency with its present state, for a suite that is now in `suite_directory`.
    pub fn check_freshness(&self, suite_directory: &Path) -> Freshness {
        let current_directory = &canonicalize_directory(suite_directory);
        let mut freshness = Freshness::Current;
        for (directory, dependencies) in &self.0 {
            let relocation = Relocation { recorded_directory: directory.as_path(), current_directory };
            for dependency in dependencies {
                if let Some(change) = dependency.find_change(&relocation) {
                    return Freshness::Outdated(change);
                }
                if let Dependency::Untracked(reason) = dependency {
                    freshness = Freshness::Unknown(reason.clone());
                }
            }
        }
        freshness
    }
}
