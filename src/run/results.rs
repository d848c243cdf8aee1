//! The committed results of a suite: all that a report draws and that `verify` needs.

use std::collections::BTreeMap;
use std::path::Path;

use serde::{Deserialize, Serialize};

use super::Drawings;
use super::sheet::{CURVES, EXPERTS, RUNS, TIMINGS};
use crate::codec;
use crate::error::Error;
use crate::suite::{CellId, Suite};

/// The format version of a results folder.
pub const FORMAT: u32 = 1;
pub(super) const MANIFEST: &str = "manifest.json";
pub(super) const PATHS: &str = "paths.json";

/// Measured numbers by name. One that is unknown is absent.
pub type Metrics = BTreeMap<String, f64>;

/// What was run, and by which code.
#[derive(Clone, Serialize, Deserialize)]
pub struct Manifest {
    /// See [`FORMAT`].
    pub format: u32,
    /// The version of mynah.
    pub mynah: String,
    /// See [`super::code_identity`].
    pub code: String,
    /// How many of the suite's runs are not in these results.
    pub not_run: usize,
    /// How many rows each CSV file has, so that a cut one is noticed.
    #[serde(default)]
    pub rows: BTreeMap<String, usize>,
    /// The runs that are, with every setting and the hash of every file.
    pub suite: Suite,
}

/// One row of a results file.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct Row {
    /// Its cell. An expert's row has only `env` and `expert`.
    pub id: CellId,
    /// Its seed. `None` for the row of a whole file.
    pub seed: Option<u64>,
    /// Its numbers.
    pub metrics: Metrics,
    /// Its other columns, such as `status`. An empty one is absent.
    pub text: BTreeMap<String, String>,
}

impl Row {
    /// A number, if it is known.
    pub fn metric(&self, name: &str) -> Option<f64> {
        self.metrics.get(name).copied()
    }

    /// A text column, or nothing.
    pub fn text(&self, name: &str) -> &str {
        self.text.get(name).map_or("", String::as_str)
    }

    /// Whether its run failed.
    pub fn failed(&self) -> bool {
        self.text("status") == "failed"
    }
}

/// A results folder in memory.
#[derive(Clone)]
pub struct Results {
    /// `manifest.json`.
    pub manifest: Manifest,
    /// `runs.csv`: a row a run.
    pub runs: Vec<Row>,
    /// `experts.csv`: a row for each expert and the random policy, for each seed.
    pub experts: Vec<Row>,
    /// `curves.csv`: a row for each evaluation during training.
    pub curves: Vec<Row>,
    /// `timings.csv`: a row a run.
    pub timings: Vec<Row>,
    /// `paths.json`, which is there only if an environment can be drawn.
    pub drawings: Drawings,
}

impl Results {
    /// Reads a results folder.
    pub fn read(folder: &Path) -> Result<Self, Error> {
        #[derive(Deserialize)]
        struct Version {
            format: u32,
        }
        let path = folder.join(MANIFEST);
        if !path.exists() {
            return Err(Error::Input(format!("{} holds no results: it has no {MANIFEST}", folder.display())));
        }
        let bytes = std::fs::read(&path).map_err(Error::reading(&path))?;
        let text = codec::text(&bytes);
        if serde_json::from_str::<Version>(&text).map_err(Error::reading(&path))?.format > FORMAT {
            return Err(Error::Input(format!("{} was written by a newer version of mynah", folder.display())));
        }
        let manifest: Manifest = serde_json::from_str(&text).map_err(Error::reading(&path))?;
        let [runs, experts, curves, timings] =
            [RUNS, EXPERTS, CURVES, TIMINGS].map(|sheet| sheet.read(folder, manifest.rows.get(sheet.name).copied()));
        let drawings = match Drawings::read(&folder.join(PATHS)) {
            Err(_) if super::folder::is_foreign_file(folder, PATHS) => Drawings::default(),
            drawings => drawings?,
        };
        Ok(Self { manifest, runs: runs?, experts: experts?, curves: curves?, timings: timings?, drawings })
    }

    /// The name and the bytes of each of its files.
    pub fn files(&self) -> Vec<(String, Vec<u8>)> {
        let sheets = [(RUNS, &self.runs), (EXPERTS, &self.experts), (CURVES, &self.curves), (TIMINGS, &self.timings)];
        let rows = sheets.iter().map(|(sheet, rows)| (sheet.name.into(), rows.len())).collect();
        let manifest = serde_json::to_vec_pretty(&Manifest { rows, ..self.manifest.clone() });
        let manifest = [manifest.expect("a manifest is plain data"), vec![b'\n']].concat();
        sheets
            .iter()
            .map(|(sheet, rows)| (sheet.name.into(), sheet.write(rows)))
            .chain(self.drawings.bytes().map(|bytes| (PATHS.into(), bytes)))
            .chain([(MANIFEST.into(), manifest)])
            .collect()
    }
}
