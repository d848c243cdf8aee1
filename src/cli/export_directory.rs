//! Keeps a directory of exports consistent with the results that they came from.

use std::collections::{BTreeMap, BTreeSet};
use std::fs;
use std::path::Path;

use clap::ValueEnum;
use walkdir::WalkDir;

use super::export::{Format, encode_policy};
use super::{print_backup_note, stored};
use crate::Error;
use crate::codec::sha256;
use crate::export::{events, get_file_stem};
use crate::run::{LOCAL_STATE, Ledger, OutputFile, Results, Row};

/// The subdirectory of a results directory that holds only current exports.
pub const DEFAULT_DIRECTORY: &str = "export";

/// A run that can be exported.
struct ExportableRun<'a> {
    row: &'a Row,
    stem: String,
    curve: Option<Vec<&'a Row>>,
}

impl ExportableRun<'_> {
    /// Returns a hash of the data that the export in `format` is made from.
    fn compute_fingerprint(&self, format: Format) -> String {
        match format {
            Format::Onnx | Format::Safetensors => self.row.text("policy_sha256").into(),
            Format::Tensorboard => {
                let metrics: Vec<_> = self.curve.iter().flatten().map(|point| &point.metrics).collect();
                sha256(&serde_json::to_vec(&metrics).expect("metrics are plain data"))
            }
        }
    }
}

/// The exports that a results directory can currently produce.
struct Exporter<'a> {
    results_directory: &'a Path,
    results: &'a Results,
    runs: Vec<ExportableRun<'a>>,
    /// The fingerprint of each export, by file name.
    fingerprints: BTreeMap<String, String>,
}

impl<'a> Exporter<'a> {
    fn new(results_directory: &'a Path, results: &'a Results) -> Self {
        let mut runs = Vec::new();
        for group in results.groups().into_iter().filter(|group| group.id.env == group.id.eval_env) {
            let env_id = group.cell.map_or("", |cell| &cell.env.choice.name);
            for &row in group.runs.iter().filter(|row| !row.failed()) {
                let seed = row.seed.unwrap_or(0);
                let curve = group.curves.get(&seed).cloned();
                runs.push(ExportableRun { row, stem: get_file_stem(group.id, env_id, seed), curve });
            }
        }
        let mut fingerprints = BTreeMap::new();
        for run in &runs {
            for &format in Format::value_variants() {
                fingerprints.insert(format.get_file_name(&run.stem), run.compute_fingerprint(format));
            }
        }
        Self { results_directory, results, runs, fingerprints }
    }

    fn encode(&self, run: &ExportableRun, formats: &[Format]) -> Result<Vec<(String, Vec<u8>)>, Error> {
        let mut files = Vec::new();
        if formats.iter().any(|&format| format != Format::Tensorboard) {
            let policy = stored::policy(self.results_directory, self.results, run.row)?;
            files = encode_policy(&stored::name(run.row), &policy, &run.stem, formats)?;
        }
        if let Some(points) = run.curve.as_ref().filter(|_| formats.contains(&Format::Tensorboard)) {
            let seconds = stored::timing(self.results, run.row).and_then(|row| row.metric("seconds")).unwrap_or(0.0);
            files.push((Format::Tensorboard.get_file_name(&run.stem), events(points, seconds)));
        }
        Ok(files)
    }

    /// Adopts the exports in the default directory that have no ledger, such as those of version 0.1.0. One counts as
    /// current only if exporting again gives the same bytes.
    fn adopt_exports(&self, ledger: &mut Ledger, directory: &Path) {
        let mut unmatched_hashes = BTreeMap::new();
        for entry in WalkDir::new(directory).max_depth(3).into_iter().flatten() {
            if let Some(name) = entry.path().strip_prefix(directory).ok().and_then(Path::to_str)
                && has_export_name(name)
                && let Ok(bytes) = fs::read(entry.path())
                && [&b"mynah"[..], b"brain.Event"]
                    .iter()
                    .any(|mark| bytes.windows(mark.len()).any(|part| part == *mark))
            {
                ledger.adopt(name, "");
                unmatched_hashes.insert(name.to_owned(), sha256(&bytes));
            }
        }
        for run in &self.runs {
            for &format in Format::value_variants() {
                let name = format.get_file_name(&run.stem);
                if let Some(hash) = unmatched_hashes.get(&name)
                    && self.encode(run, &[format]).is_ok_and(|files| files.iter().any(|file| sha256(&file.1) == *hash))
                {
                    ledger.adopt(&name, &self.fingerprints[&name]);
                }
            }
        }
    }

    /// Writes `files` and deletes stale exports: all of them in the default directory, and elsewhere only those in
    /// `replaced_names`, since an export there may be the last copy of a run that left the suite.
    fn commit(
        &self,
        directory: &Path,
        files: &[(String, Vec<u8>)],
        replaced_names: &BTreeSet<String>,
    ) -> Result<(), Error> {
        fs::create_dir_all(directory).map_err(Error::writing(directory))?;
        let canonical_directory = directory.canonicalize().map_err(Error::reading(directory))?;
        let canonical_results =
            self.results_directory.canonicalize().map_err(Error::reading(self.results_directory))?;
        let is_default =
            canonical_results.join(DEFAULT_DIRECTORY).canonicalize().is_ok_and(|path| path == canonical_directory);
        let relative_path = match pathdiff::diff_paths(&canonical_directory, &canonical_results) {
            Some(path) if !is_default => path,
            _ => DEFAULT_DIRECTORY.into(),
        };

        // The ledger stays with the results, so the exports of other results count as foreign files. Read-only results
        // get a temporary ledger, and so never replace anything.
        let mut state_directory = self.results_directory.join(LOCAL_STATE);
        let is_writable =
            fs::create_dir_all(&state_directory).and_then(|()| tempfile::tempfile_in(&state_directory)).is_ok();
        let temporary_directory =
            (!is_writable).then(tempfile::tempdir).transpose().map_err(Error::writing(&state_directory))?;
        if let Some(temporary_directory) = &temporary_directory {
            state_directory = temporary_directory.path().into();
        }
        let record_name = format!("exports-{}.json", &sha256(relative_path.as_os_str().as_encoded_bytes())[..16]);
        let mut ledger = Ledger::open(directory, &state_directory.join(record_name), &state_directory)?;
        if ledger.is_new() && is_default && is_writable {
            self.adopt_exports(&mut ledger, directory);
        }

        let files = files.iter().map(|(name, bytes)| OutputFile {
            name,
            bytes,
            fingerprint: &self.fingerprints[name],
            repairs_truncation: false,
        });
        print_backup_note(ledger.commit(&files.collect::<Vec<_>>(), |name, entry| {
            (is_default || replaced_names.contains(name)) && self.fingerprints.get(name) != Some(&entry.fingerprint)
        })?);
        Ok(())
    }
}

/// Returns true if `name` has the form of a run's export: its stem ends in `-seed-N` or `-seed-N-M`, or was truncated.
fn has_export_name(name: &str) -> bool {
    const TRUNCATED_LENGTH: usize = 120;
    let stem = name.strip_prefix("tensorboard/").unwrap_or(name).split(['.', '/']).next().unwrap_or_default();
    let has_seed =
        stem.rsplit_once("-seed-").is_some_and(|(_, rest)| rest.split('-').all(|part| part.parse::<u64>().is_ok()));
    (has_seed || stem.len() >= TRUNCATED_LENGTH)
        && Format::value_variants().iter().any(|format| format.get_file_name(stem) == name)
}

/// Exports the `selected` runs of `results` into `output_directory`, and returns the names of their files.
pub fn export_runs(
    results_directory: &Path,
    results: &Results,
    selected: &[&Row],
    output_directory: &Path,
    formats: &[Format],
) -> Result<Vec<String>, Error> {
    let exporter = Exporter::new(results_directory, results);
    let selected: BTreeSet<_> = selected.iter().map(|row| (&row.id, row.seed)).collect();
    let mut files = Vec::new();
    let mut replaced_names = BTreeSet::new();
    let mut rows_by_stem = BTreeMap::new();
    for run in &exporter.runs {
        if let Some(other) = rows_by_stem.insert(&run.stem, run.row) {
            let names = [other, run.row].map(stored::name).join(" and ");
            return Err(Error::Input(format!("{names} have the same export name; give one environment a label")));
        }
        if selected.contains(&(&run.row.id, run.row.seed)) {
            files.extend(exporter.encode(run, formats)?);
            replaced_names.extend(Format::value_variants().iter().map(|format| format.get_file_name(&run.stem)));
        }
    }
    if !files.is_empty() {
        exporter.commit(output_directory, &files, &replaced_names)?;
    }
    Ok(files.into_iter().map(|(name, _)| name).collect())
}

/// Deletes the exports in the default directory whose runs have changed or are no longer in `results`.
pub fn remove_stale_exports(results_directory: &Path, results: &Results) -> Result<(), Error> {
    let directory = results_directory.join(DEFAULT_DIRECTORY);
    if !directory.is_dir() {
        return Ok(());
    }
    Exporter::new(results_directory, results).commit(&directory, &[], &BTreeSet::new())
}
