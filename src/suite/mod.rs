//! A suite's text into a validated, typed grid.

mod budget;
mod episode_length;
mod experts;
mod file;
mod files;
mod grid;
mod layers;
pub(crate) mod memory;
mod name;
mod outputs;
mod picks;
mod pictures;
mod ranges;
mod retrain;
mod schema;
mod source;
mod variants;

use std::collections::BTreeMap;
use std::path::Path;

pub use budget::spend;
pub use files::Files;
pub use name::{CellId, Pattern};
pub use outputs::{ByCell, CheckRules, DIMENSIONS, METRICS, TableSpec};
pub use picks::{GallerySpec, MAX_PANELS, Pick};
pub use ranges::{Budget, Objective, Range, Sampler};
pub use schema::schema;
use serde::{Deserialize, Serialize};
pub use source::Source;
pub use variants::check_needs;

use crate::bridge::GYM;
use crate::demos::{Kind, Reading, Shelves};
use crate::env::{Actions, Ranking};
use crate::error::Error;
use crate::registry::{COMMAND, Registry};
pub use crate::settings::Choice;
use crate::settings::{Bounds, Settings, range};

/// The most runs in one suite.
pub const MAX_RUNS: usize = 100_000;
/// The most memory that one run may be expected to take, in bytes.
pub const MAX_RUN_BYTES: f64 = 4.0 * (1u64 << 30) as f64;

/// The shipped suites, by name.
pub const BUILTIN: &[(&str, &str)] = include!(concat!(env!("OUT_DIR"), "/suites.rs"));

/// A suite with every default filled in. It is all that a manifest needs to train again.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Suite {
    /// Names the results.
    pub name: String,
    /// What the suite is for, in the author's words.
    #[serde(default)]
    pub description: String,
    /// How final policies are evaluated.
    pub eval: Eval,
    /// How learning curves are measured.
    pub curves: Curves,
    /// The tables that it declares.
    #[serde(default)]
    pub tables: Vec<TableSpec>,
    /// The galleries that it declares.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub galleries: Vec<GallerySpec>,
    /// Figures from elsewhere, by their source.
    #[serde(default)]
    pub published: BTreeMap<String, ByCell<f64>>,
    /// What `check` expects of cells.
    #[serde(default)]
    pub expect: ByCell<Bounds>,
    /// How `check` judges a change.
    #[serde(default)]
    pub check: CheckRules,
    /// The budget of `tune`.
    #[serde(skip)]
    pub tune: Budget,
    /// The grid, in the suite's order.
    pub cells: Vec<Cell>,
    /// The folder of its Python modules, commands and tracks, if it has any. In a manifest it is the path from the results.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub folder: Option<std::path::PathBuf>,
}

/// A [`Choice`] under the name that the suite gives it.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Labelled {
    /// The suite's name for it.
    pub label: String,
    /// What it is.
    #[serde(flatten)]
    pub choice: Choice,
}

/// One algorithm on one environment with one set of demonstrations, over several seeds.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Cell {
    /// Where it trains.
    pub env: Labelled,
    /// The metric that ranks policies there.
    pub ranked_by: Ranking,
    /// The measures of the stages of that task, in order.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub milestones: Vec<String>,
    /// What trains, with the swept values in its settings.
    pub algorithm: Labelled,
    /// What trains the policy that is scored: afresh, on the recovered reward, wherever it is evaluated.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub retrain: Option<Labelled>,
    /// The values that a sweep gave it.
    #[serde(default, skip_serializing_if = "Settings::is_empty")]
    pub sweep: Settings,
    /// How its settings were tuned, if that is known.
    #[serde(default, skip_serializing_if = "String::is_empty")]
    pub tuned: String,
    /// What `tune` may vary.
    #[serde(skip)]
    pub ranges: BTreeMap<String, Range>,
    /// The algorithm's own `env` table for this environment, which the block from `tune` replaces.
    #[serde(skip)]
    pub env_overrides: Settings,
    /// The source of its demonstrations, and the 1 of its normalised score.
    pub expert: Option<Expert>,
    /// How many episodes it is shown. `None` for plain RL.
    pub demos: Option<usize>,
    /// The most environment steps that it may take, if its grid says.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub budget: Option<u64>,
    /// A run for each.
    pub seeds: Vec<u64>,
    /// Where it is evaluated, besides where it trains.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub also_in: Vec<Labelled>,
}

impl Cell {
    /// Whether any of it runs in another process.
    pub fn is_bridged(&self) -> bool {
        self.algorithm.choice.name == COMMAND || self.evaluated_in().any(|env| env.choice.name.starts_with(GYM))
    }
}

/// A source of demonstrations.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Expert {
    /// The suite's name for it.
    pub label: String,
    /// Who or what it is.
    pub kind: Kind,
    /// Whose data it is.
    #[serde(default, skip_serializing_if = "String::is_empty")]
    pub credit: String,
    /// A set of its demonstrations is cut after this many steps in all.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub first_steps: Option<usize>,
    /// Where its episodes come from.
    pub origin: Origin,
}

/// Where an expert's episodes come from.
#[derive(Clone, Debug, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Origin {
    /// An RL policy, trained once.
    Trained {
        /// What trains it.
        algorithm: Choice,
        /// The seed of its training.
        seed: u64,
        /// Training stops once its mean return reaches this.
        stop_at_return: Option<f64>,
        /// Whether it is trained again in each other environment that it is evaluated in.
        #[serde(default, skip_serializing_if = "std::ops::Not::not")]
        retrain: bool,
        /// How it acts.
        manner: Manner,
    },
    /// One of the environment's scripts.
    Scripted {
        /// The script's name.
        name: String,
        /// How it acts.
        manner: Manner,
    },
    /// A file.
    File {
        /// Its path: from the suite's folder in a suite, and from the results in a manifest.
        path: Option<std::path::PathBuf>,
        /// Its address.
        url: Option<String>,
        /// The hash of its bytes.
        sha256: String,
        /// How it is read.
        #[serde(default, skip_serializing_if = "Reading::is_plain")]
        reading: Reading,
    },
}

/// How a policy acts when it is rolled out.
#[derive(Clone, Copy, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Manner {
    /// Sampled or most likely actions.
    pub actions: Actions,
    /// See [`crate::env::Noisy::noise`].
    pub noise: f32,
}

/// The `[eval]` table.
#[derive(Clone, Debug, Serialize, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct Eval {
    /// The episodes for each final policy.
    #[serde(deserialize_with = "episodes")]
    pub episodes: usize,
    /// Sampled or most likely actions.
    pub actions: Actions,
    /// How many of the episodes are stored whole.
    #[serde(deserialize_with = "range::count_or_zero")]
    pub keep: usize,
    /// Other environments, in each of which every policy that fits it is evaluated too.
    #[serde(deserialize_with = "file::list")]
    pub envs: Vec<String>,
}

impl Default for Eval {
    fn default() -> Self {
        Self { episodes: 100, actions: Actions::MostLikely, keep: 5, envs: Vec::new() }
    }
}

/// The `[curves]` table.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct Curves {
    /// The evaluations during training, after the one at the start. 0 means none at all.
    #[serde(deserialize_with = "range::count_or_zero")]
    pub points: usize,
    /// The episodes of each.
    #[serde(deserialize_with = "episodes")]
    pub episodes: usize,
}

impl Default for Curves {
    fn default() -> Self {
        Self { points: 20, episodes: 20 }
    }
}

fn episodes<'de, D: serde::Deserializer<'de>>(from: D) -> Result<usize, D::Error> {
    range::whole(from, 1, file::MAX_EPISODES as u64).map(|count| count as usize)
}

/// A suite that is ready to run.
pub struct Loaded {
    /// The grid.
    pub suite: Suite,
    /// The demonstration files that it names.
    pub files: Files,
    /// Whether its seeds were replaced, so that it may lack runs of the suite as written.
    pub reseeded: bool,
    /// The text that it was loaded from.
    pub source: Source,
}

impl Loaded {
    /// Gives every cell the seeds 0 to `count` − 1.
    pub fn set_seeds(&mut self, count: usize) -> Result<(), Error> {
        if count.saturating_mul(self.suite.cells.len()) > MAX_RUNS {
            return Err(Error::Input(format!("{count} seeds would make more than the limit of {MAX_RUNS} runs")));
        }
        self.suite.cells.iter_mut().for_each(|cell| cell.seeds = (0..count as u64).collect());
        self.reseeded = true;
        Ok(())
    }

    /// Reads a suite from a path, or a shipped one by its name.
    pub fn open(suite: &Path, registry: &Registry) -> Result<Self, Error> {
        Self::new(&Source::open(suite)?, registry, &Shelves::from_environment())
    }

    /// Checks a suite and reads its files.
    pub fn new(source: &Source, registry: &Registry, shelves: &Shelves) -> Result<Self, Error> {
        grid::resolve(source, registry, shelves)
    }
}
