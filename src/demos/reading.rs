//! What a suite says about how a file is to be read.

use std::collections::BTreeMap;

use serde::{Deserialize, Serialize};

use super::Columns;
use crate::env::{Blueprint, End, Episode, Measure};
use crate::error::unknown;
use crate::settings::{Bounds, range};

/// The settings of a source that is a file.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct Reading {
    /// Which of its columns or arrays hold what.
    pub columns: Columns,
    /// How many rows after its observation an action is logged.
    #[serde(deserialize_with = "offset")]
    pub action_offset: i8,
    /// How an episode ended where neither the file nor the environment says.
    pub end: Option<End>,
    /// What each action column is multiplied by. Empty for no change.
    #[serde(deserialize_with = "range::numbers")]
    pub action_scale: Vec<f32>,
    /// Whether an episode is cut where the environment would end it in success.
    pub cut_at_success: bool,
    /// The seconds between its rows. 0 means the environment's own.
    #[serde(deserialize_with = "range::non_negative")]
    pub time_step: f32,
    /// Whether the environment's rewards replace the file's.
    pub rescore: bool,
    /// The range of each measure within which an episode is kept.
    pub filter: BTreeMap<String, Bounds>,
    /// Whether its actions are played again in the environment, and those episodes used in place of its own.
    pub replay: bool,
    /// The order of a `Dict` observation's keys in a flat file. `None` decides it from the data.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub key_order: Option<KeyOrder>,
}

/// The order in which a flat observation holds the keys of a Gymnasium `Dict` space.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum KeyOrder {
    /// Sorted by name, as mynah writes them.
    Sorted,
    /// As the space lists them, which is the order of `FlattenObservation`.
    Declared,
}

fn offset<'de, D: serde::Deserializer<'de>>(from: D) -> Result<i8, D::Error> {
    let whole = range::between(from, -100.0, 100.0).ok().filter(|rows| rows.fract() == 0.0);
    whole.map(|rows| rows as i8).ok_or_else(|| serde::de::Error::custom("expected a whole number from -100 to 100"))
}

impl Default for Reading {
    fn default() -> Self {
        Self {
            columns: Columns::default(),
            action_offset: 0,
            end: None,
            action_scale: Vec::new(),
            cut_at_success: true,
            time_step: 0.0,
            rescore: false,
            filter: [].into(),
            replay: false,
            key_order: None,
        }
    }
}

/// What any episode can be filtered by, besides its environment's own measures.
const GENERAL: [Measure; 4] = [
    ("length", |episode| Some(episode.steps() as f64)),
    ("return", Episode::total_reward),
    ("lowest_reward", |episode| episode.rewards.as_ref()?.iter().copied().reduce(f32::min).map(f64::from)),
    ("success", |episode| episode.success.map(f64::from)),
];

impl Reading {
    /// Whether nothing is changed from the defaults.
    pub fn is_plain(&self) -> bool {
        *self == Self::default()
    }

    /// Returns the factor of each of `action_width` action columns.
    pub(super) fn resolve_action_scale(&self, action_width: usize) -> Vec<f32> {
        if self.action_scale.is_empty() { vec![1.0; action_width] } else { self.action_scale.clone() }
    }

    /// The test that an episode must pass to be kept. One that lacks a measure fails it.
    pub(super) fn test(&self, blueprint: &dyn Blueprint) -> Result<impl Fn(&Episode) -> bool + use<>, String> {
        let known: Vec<Measure> = GENERAL.into_iter().chain(blueprint.measures()).collect();
        let tests = self.filter.iter().map(|(name, &bounds)| match known.iter().find(|measure| measure.0 == name) {
            Some(measure) if bounds.is_valid() => Ok((measure.1, bounds)),
            Some(_) => Err(format!("`filter.{name}` needs a `min`, a `max`, or both in order")),
            None => Err(unknown("`filter` measure", name, known.iter().map(|measure| measure.0))),
        });
        let tests: Vec<_> = tests.collect::<Result<_, _>>()?;
        Ok(move |episode: &Episode| {
            tests.iter().all(|(measure, bounds)| measure(episode).is_some_and(|value| bounds.contains(value)))
        })
    }
}
