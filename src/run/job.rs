//! A unit of work, its key, and the record of its outcome.

use std::collections::BTreeMap;
use std::sync::LazyLock;

use serde::{Deserialize, Serialize};

use crate::codec::sha256;
use crate::demos::Reading;
use crate::metrics::Scores;
use crate::registry::Registry;
use crate::suite::{Choice, Curves, Manner};

/// The file of a trained policy.
pub const POLICY: &str = "policy.cbor";
/// The file of whole episodes.
pub const EPISODES: &str = "episodes.cbor";
/// The file of what a job's child processes read, and those of its inputs.
pub const DEPENDENCIES: &str = "dependencies.cbor";

/// The hash of the sources that decide results and of the locked dependencies. With a user's registrations, of the
/// running program.
pub fn code_identity(registry: &Registry) -> &'static str {
    static PROGRAM: LazyLock<String> = LazyLock::new(|| {
        sha256(
            &std::env::current_exe()
                .and_then(std::fs::read)
                .expect("a program with registrations must be able to read itself"),
        )
    });
    if registry.is_extended() { &PROGRAM } else { env!("MYNAH_CODE") }
}

/// Names a job by all that decides its outcome. It is also the name of the job's folder.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
pub struct Key(pub String);

/// What makes episodes.
#[derive(Clone, Debug, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Player {
    /// Uniformly random actions.
    Random,
    /// One of the environment's scripts.
    Script(String, Manner),
    /// The policy of a training job.
    Trained(Key, Manner),
    /// The file with this hash, read in this way.
    File(String, Box<Reading>),
}

impl Player {
    fn input(&self) -> Option<&Key> {
        if let Self::Trained(key, _) = self { Some(key) } else { None }
    }
}

/// The source that a learner's likeness is measured against.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Demonstrator {
    /// Who it is.
    pub player: Player,
    /// How many of a file's episodes the learner was shown, and so are not held out.
    pub shown: usize,
}

/// A unit of work. It holds no label, so renaming changes nothing.
#[derive(Clone, Debug, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Job {
    /// Trains a policy.
    Train {
        /// Where.
        env: Choice,
        /// With what.
        algorithm: Choice,
        /// The root of its randomness.
        seed: u64,
        /// The job that gives its demonstrations.
        demos: Option<Key>,
        /// The expert that it may ask.
        oracle: Option<Player>,
        /// The job whose recovered reward it trains on.
        reward: Option<Key>,
        /// The mean return at which an expert stops early.
        stop_at_return: Option<f64>,
        /// How its learning curve is measured.
        curves: Curves,
    },
    /// Draws a set of demonstrations.
    Demonstrate {
        /// Where.
        env: Choice,
        /// From whom.
        player: Player,
        /// Decides the starts, or which of a file's episodes are taken.
        seed: u64,
        /// How many.
        episodes: usize,
        /// The set is cut after this many steps in all.
        first_steps: Option<usize>,
    },
    /// Scores a policy, or the whole of a file.
    Evaluate {
        /// Where.
        env: Choice,
        /// Whom.
        player: Player,
        /// Decides the starts.
        seed: u64,
        /// Over how many episodes.
        episodes: usize,
        /// How many are stored whole.
        keep: usize,
        /// Whom it is compared with.
        demonstrator: Option<Demonstrator>,
    },
}

impl Job {
    /// Its key under this code. An input enters by its own key, or by its hash if it is a file.
    pub fn key(&self, code: &str) -> Key {
        let kind = match self {
            Self::Train { .. } => "train",
            Self::Demonstrate { .. } => "demos",
            Self::Evaluate { .. } => "eval",
        };
        Key(format!("{kind}-{}", &sha256(&serde_json::to_vec(&(code, self)).expect("a job is plain data"))[..24]))
    }

    /// Returns the environment that it runs in.
    pub fn get_env(&self) -> &Choice {
        match self {
            Self::Train { env, .. } | Self::Demonstrate { env, .. } | Self::Evaluate { env, .. } => env,
        }
    }

    /// The jobs whose outputs it uses. If the first failed, so does this one. It can do without the others.
    pub fn inputs(&self) -> Vec<&Key> {
        match self {
            Self::Train { demos, oracle, reward, .. } => {
                demos.iter().chain(reward).chain(oracle.as_ref().and_then(Player::input)).collect()
            }
            Self::Demonstrate { player, .. } => player.input().into_iter().collect(),
            Self::Evaluate { player, demonstrator, .. } => player
                .input()
                .into_iter()
                .chain(demonstrator.as_ref().and_then(|source| source.player.input()))
                .collect(),
        }
    }
}

/// One point of a learning curve.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Point {
    /// The share of training that was done.
    pub progress: f64,
    /// The environment steps taken.
    pub steps: u64,
    /// Of the policy at that point, from the first of the final evaluation's starts.
    pub scores: Option<Scores>,
    /// Of the training episodes that ended since the point before.
    pub training: Option<Scores>,
    /// The learner's own measures, averaged since the point before, and its counts so far.
    pub diagnostics: BTreeMap<String, f64>,
}

/// The outcome of a job.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
#[serde(default)]
pub struct Record {
    /// Why it failed, if it did.
    pub failure: Option<String>,
    /// Whether that cause may pass, so that the next command tries again.
    pub retry: bool,
    /// The environment steps of training.
    pub steps: u64,
    /// The steps after which 100 training episodes in a row had succeeded, if they did.
    pub steps_to_solve: Option<u64>,
    /// The learning curve of a training job.
    pub curve: Vec<Point>,
    /// The scores of an evaluation.
    pub scores: Option<Scores>,
    /// The return of each episode of a policy's evaluation.
    pub returns: Vec<f32>,
    /// Its other measures, by the name of their column.
    pub details: BTreeMap<String, f64>,
    /// The hash of each file stored beside the record.
    pub files: BTreeMap<String, String>,
    /// The hash of its [`DEPENDENCIES`] file, if it or one of its inputs used a child process.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub dependencies: Option<String>,
    /// The wall time of the whole job.
    pub seconds: f64,
    /// The part of it that the learner took, without the evaluations of its curve.
    pub train_seconds: f64,
    /// The processor and the instruction set that it ran on.
    pub machine: String,
}
