//! The permission to run the programs and Python modules that a results directory names.

use std::collections::BTreeSet;
use std::path::{Path, PathBuf};

use super::GYM;
use crate::error::Error;
use crate::settings::Choice;

/// Whether code that a results directory names may run.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum ExecPermission {
    /// Only the code of mynah and Gymnasium runs.
    Denied,
    /// The user passed `--allow-exec`.
    Allowed,
}

impl ExecPermission {
    /// Fails with the list of `descriptions`, unless it is empty or execution is allowed.
    pub fn check_code(
        self,
        descriptions: &BTreeSet<String>,
        results: &Path,
        working_directory: &Path,
    ) -> Result<(), Error> {
        if self == Self::Allowed || descriptions.is_empty() {
            return Ok(());
        }
        let list: String = descriptions.iter().map(|description| format!("  {description}\n")).collect();
        Err(Error::Input(format!(
            "{results:?} names code that would run with your permissions, in the directory {:?}:\n{list}\
             Nothing was run. If you trust these results and that directory, repeat the command with --allow-exec.",
            Path::new(".").join(working_directory)
        )))
    }

    /// Returns the directory in which to open a stored `env`. Without permission, Python never starts in a directory
    /// that the results chose.
    pub fn choose_directory(self, env: &Choice, suite_directory: &Path) -> PathBuf {
        if self == Self::Denied && env.name.starts_with(GYM) { PathBuf::new() } else { suite_directory.into() }
    }
}
