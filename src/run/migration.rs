//! Recognizes mynah's files in a results directory that has no ledger, such as one written by version 0.1.0.

use std::fs;
use std::path::Path;

use super::folder::is_report_file;
use super::ledger::Ledger;
use super::results::{MANIFEST, PATHS};
use super::shard::ORIGIN;
use super::{Drawings, Manifest};

/// The list of report files that version 0.1.0 kept.
pub(super) const REPORT_INDEX: &str = ".report-files";
/// The fingerprint of a file in `tables/` or `plots/` that may be the user's, and so is never deleted as stale.
pub(super) const UNINDEXED: &str = "unindexed";

/// Returns true if `bytes` have the format in which mynah writes the file `name`.
fn has_expected_format(name: &str, bytes: &[u8]) -> bool {
    let prefix = match name {
        MANIFEST => {
            return serde_json::from_slice::<Manifest>(bytes).is_ok() || bytes.starts_with(b"{\n  \"format\": 1,");
        }
        PATHS => return serde_json::from_slice::<Drawings>(bytes).is_ok(),
        "tuned.toml" => {
            return bytes.starts_with(b"# On ") && String::from_utf8_lossy(bytes).contains(" fresh seeds, ");
        }
        "runs.csv" | "curves.csv" | "timings.csv" => "env,algorithm,expert,demos,seed,",
        "experts.csv" => "env,expert,kind,seed,",
        "trials.csv" => "env,algorithm,trial,status,",
        "check.md" => "## Check of ",
        "check.xml" => "<?xml version=\"1.0\" encoding=\"UTF-8\"?>\n<testsuites name=",
        ORIGIN => "{\"code\":",
        "slurm/task.sh" => "#!/bin/sh\nshards=$1\n",
        _ => return false,
    };
    bytes.starts_with(prefix.as_bytes())
}

fn list_files(directory: &Path, subdirectory: &str) -> Vec<String> {
    let entries = fs::read_dir(directory.join(subdirectory)).into_iter().flatten().flatten();
    let paths = entries.map(|entry| Path::new(subdirectory).join(entry.file_name()));
    paths.filter_map(|path| Some(path.to_str()?.to_owned())).collect()
}

/// Adds to `ledger` the files in `directory` that mynah appears to have written.
pub(super) fn adopt_files(ledger: &mut Ledger, directory: &Path) {
    let mut names = list_files(directory, "");
    names.push("slurm/task.sh".into());
    for name in names.iter().filter(|name| super::folder::is_reserved_name(name)) {
        if fs::read(directory.join(name)).is_ok_and(|bytes| has_expected_format(name, &bytes)) {
            ledger.adopt(name, "");
        }
    }
    if let Ok(index) = fs::read_to_string(directory.join(REPORT_INDEX)) {
        for name in index.lines().filter(|name| is_report_file(name)) {
            ledger.adopt(name, "");
        }
    } else if ledger.record.files.contains_key(MANIFEST) {
        // CI artifacts and `cp dir/*` omit dotfiles.
        names.extend(list_files(directory, "tables"));
        names.extend(list_files(directory, "plots"));
        for name in names.iter().filter(|name| is_report_file(name)) {
            ledger.adopt(name, UNINDEXED);
        }
    }
}
