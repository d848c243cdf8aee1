//! The small, diffable file that a check compares against.

use std::collections::BTreeMap;
use std::path::Path;

use serde::{Deserialize, Serialize};

use crate::codec;
use crate::env::Ranking;
use crate::error::Error;
use crate::math::mean;
use crate::run::{Group, Results, anchor, write_whole};

const FORMAT: u32 = 1;

/// One cell's runs.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Sample {
    /// The metric that must be shown not to have dropped.
    pub ranked_by: Ranking,
    /// The return that one point of normalised score was worth. Later runs are held to this same scale, so a bug that
    /// harms the expert too cannot hide.
    pub unit: f64,
    /// The start of a hash over the seeds and their policies.
    pub policies: String,
    /// For each seed.
    pub return_mean: Vec<f64>,
    /// For each seed, or empty.
    #[serde(default)]
    pub success_rate: Vec<f64>,
    /// The training time of each seed. Only `cargo bench` keeps it, since it varies.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub seconds: Vec<f64>,
}

/// The cells of a suite, as they once scored.
#[derive(Debug, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Baseline {
    format: u32,
    /// By name.
    pub cells: BTreeMap<String, Sample>,
}

impl Default for Baseline {
    fn default() -> Self {
        Self { format: FORMAT, cells: BTreeMap::new() }
    }
}

impl Baseline {
    /// Of the cells in which no run failed.
    pub fn of(results: &Results) -> Self {
        let experts = Group::all(&results.experts);
        let cells = results.groups().into_iter().filter(|group| group.failures() == 0).map(|group| {
            let level = |random| {
                anchor(&experts, group.id, random).map_or(f64::NAN, |anchor| mean(&anchor.values("return_mean")))
            };
            let return_mean = group.values("return_mean");
            // With no expert to give the scale, the cell's own distance from random does, or failing that its size.
            let (own, random) = (mean(&return_mean), level(true));
            let units = [if group.is_normalized() { level(false) - random } else { 0.0 }, own - random, own.abs()];
            let unit = units.into_iter().find(|&unit| unit > 1e-6).unwrap_or(1.0);
            let hashes: String =
                group.runs.iter().map(|run| format!("{:?}{}", run.seed, run.text("policy_sha256"))).collect();
            let sample = Sample {
                ranked_by: group.cell.map_or(Ranking::Return, |cell| cell.ranked_by),
                unit: crate::math::shortened(unit, 4),
                policies: codec::sha256(hashes.as_bytes())[..16].into(),
                return_mean,
                success_rate: group.values("success_rate"),
                seconds: Vec::new(),
            };
            (group.id.to_string(), sample)
        });
        Self { format: FORMAT, cells: cells.collect() }
    }

    /// Reads a baseline.
    pub fn read(path: &Path) -> Result<Self, Error> {
        let bytes = std::fs::read(path).map_err(Error::reading(path))?;
        let table: toml::Table = toml::from_str(&codec::text(&bytes)).map_err(Error::reading(path))?;
        let refuse = |why: &str| Error::Input(format!("{} {why}", path.display()));
        match table.get("format").and_then(toml::Value::as_integer) {
            None => return Err(refuse("is not a baseline; write one with --save-baseline")),
            Some(format) if format > FORMAT.into() => return Err(refuse("was written by a newer version of mynah")),
            Some(_) => {}
        }
        let baseline: Self = table.try_into().map_err(Error::reading(path))?;
        let is_sound = |sample: &Sample| {
            let mut numbers = [&sample.return_mean, &sample.success_rate, &sample.seconds]
                .into_iter()
                .flatten()
                .chain([&sample.unit]);
            sample.unit > 0.0 && !sample.return_mean.is_empty() && numbers.all(|number| number.is_finite())
        };
        match baseline.cells.iter().find(|(_, sample)| !is_sound(sample)) {
            Some((name, _)) => Err(refuse(&format!("is damaged: {name} needs finite returns and a `unit` above 0"))),
            None => Ok(baseline),
        }
    }

    /// Writes it, a few lines a cell.
    pub fn write(&self, path: &Path) -> Result<(), Error> {
        let heading = "# A baseline for `mynah check`. Write it again with --save-baseline.\n";
        write_whole(path, (heading.to_owned() + &toml::to_string(self).expect("a baseline is plain data")).as_bytes())
    }
}
