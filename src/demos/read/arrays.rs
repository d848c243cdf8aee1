//! Named arrays with a row a step into episodes, in the layouts of Stable-Baselines 2, D4RL, imitation, Minari and robomimic.

use std::collections::BTreeMap;

use super::boundaries::find_episode_starts;
use super::{Hints, stacked};
use crate::demos::columns::plain;
use crate::demos::recording::{EndFlag, NextMismatch, SourceField};
use crate::demos::{MAX_BYTES, Recorded, Recording};
use crate::env::End;
use crate::nn::tape::join_rows;

/// Rows of floats, with all dimensions after the first flattened.
#[derive(Clone, Default)]
pub struct Array {
    pub rows: usize,
    pub width: usize,
    /// The dimensions after the first, where a store keeps them.
    pub inner: Vec<usize>,
    pub values: Vec<f32>,
}

impl Array {
    pub fn new(rows: usize, values: Vec<f32>) -> Self {
        Self { rows, width: values.len().checked_div(rows).unwrap_or(0), inner: Vec::new(), values }
    }

    pub fn shaped(shape: &[usize], values: Vec<f32>) -> Self {
        Self {
            inner: shape.iter().skip(1).copied().collect(),
            ..Self::new(shape.first().copied().unwrap_or(1), values)
        }
    }

    fn row(&self, row: usize) -> &[f32] {
        &self.values[row * self.width..][..self.width]
    }

    /// Returns the name of the image format whose signature starts every row, if there is one.
    fn detect_image_format(&self) -> Option<&'static str> {
        let signatures = [("JPEG", &[255.0, 216.0, 255.0][..]), ("PNG", &[137.0, 80.0, 78.0, 71.0, 13.0, 10.0])];
        let starts_every_row = |signature| (0..self.rows).all(|row| self.row(row).starts_with(signature));
        let is_flat = self.inner.len() <= 1 && self.width > 32;
        signatures.into_iter().find(|(_, signature)| is_flat && starts_every_row(signature)).map(|(name, _)| name)
    }

    fn part(&self, rows: std::ops::Range<usize>) -> Vec<f32> {
        self.values[rows.start * self.width..rows.end * self.width].to_vec()
    }
}

/// What is left of the limit on the values that one file may unpack to.
pub struct Allowance(u64);

impl Default for Allowance {
    fn default() -> Self {
        Self(MAX_BYTES)
    }
}

impl Allowance {
    /// Takes out an array of this shape, before any of it is read.
    pub fn take(&mut self, shape: &[u64]) -> Result<(), String> {
        let left = shape
            .iter()
            .try_fold(4u64, |total, &len| total.checked_mul(len.max(1)))
            .and_then(|size| self.0.checked_sub(size));
        self.0 = left.ok_or_else(|| {
            format!("it declares the shape {shape:?}, which takes the file past the limit of {} GiB", MAX_BYTES >> 30)
        })?;
        Ok(())
    }
}

/// A store of arrays. Those in a group are named `group/array`.
pub trait Arrays {
    fn names(&self) -> Vec<String>;

    /// `Ok(None)` for Python objects, which are never unpickled since that runs code.
    fn read(&mut self, name: &str) -> Result<Option<Array>, String>;
}

/// Arrays that are already in memory, each with why it is of no use if it is not.
pub type Loaded = BTreeMap<String, Result<Array, String>>;

impl Arrays for Loaded {
    fn names(&self) -> Vec<String> {
        self.keys().cloned().collect()
    }

    fn read(&mut self, name: &str) -> Result<Option<Array>, String> {
        self[name].clone().map(Some)
    }
}

/// What a store holds.
#[derive(Clone, Copy, PartialEq)]
pub enum Holds {
    /// Episodes end to end.
    Episodes,
    /// One episode.
    Episode,
    /// One episode, with a row of padding beside its last observation.
    PaddedEpisode,
}

pub struct Store<'a> {
    arrays: &'a mut dyn Arrays,
    pub names: Vec<String>,
    pub plain: Vec<String>,
    /// The arrays that [`Self::joined`] has read, in order.
    fields: Vec<SourceField>,
}

impl Store<'_> {
    pub fn maybe(&mut self, place: usize) -> Result<Option<Array>, String> {
        self.arrays.read(&self.names[place]).map_err(|cause| format!("`{}`: {cause}", self.names[place]))
    }

    pub fn place(&self, name: &str) -> Option<usize> {
        self.plain.iter().position(|known| known == name)
    }

    /// These arrays side by side, under the first one's name. `None` if there are none.
    fn joined(&mut self, places: &[usize]) -> Result<Option<(String, Array)>, String> {
        let mut all: Option<(String, Array)> = None;
        for &place in places {
            let name = self.names[place].clone();
            let array = self
                .maybe(place)?
                .ok_or_else(|| format!("`{name}` holds pickled Python objects, which mynah never loads"))?;
            if let Some(format) = array.detect_image_format() {
                return Err(format!(
                    "`{name}` holds {format} files, which mynah does not decode; store raw pixels, as Minari does with \
                     `jpeg_encoding=False`"
                ));
            }
            self.fields.push(SourceField { name: self.plain[place].clone(), width: array.width });
            all = Some(match all {
                _ if array.values.is_empty() => return Err(format!("`{name}` is empty")),
                None => (name, array),
                Some((first, known)) if known.rows == array.rows => {
                    (first, Array::new(known.rows, join_rows(&[&known.values, &array.values], known.rows)))
                }
                Some((first, known)) => {
                    return Err(format!("`{name}` has {} rows, and `{first}` has {}", array.rows, known.rows));
                }
            });
        }
        Ok(all)
    }
}

/// The episodes of a store.
pub fn episodes(
    arrays: &mut dyn Arrays,
    holds: Holds,
    hints: Hints,
    format: &'static str,
) -> Result<Recording, String> {
    let names = arrays.names();
    let mut store = Store { plain: names.iter().map(|name| plain(name)).collect(), names, arrays, fields: Vec::new() };
    let places = hints.columns.places(&store.plain)?;
    let (seen, observations) = store.joined(&places.observations)?.expect("there is a place");
    let observation_fields = std::mem::take(&mut store.fields);
    let (actions, rewards) = (store.joined(&places.actions)?, store.joined(places.reward.as_slice())?);
    let next = store.joined(&places.next_observations)?;
    let flags = [
        (store.joined(places.terminated.as_slice())?, End::Terminated),
        (store.joined(places.truncated.as_slice())?, End::Truncated),
    ];
    let stepped: Vec<&Array> = actions.iter().chain(&rewards).map(|(_, array)| array).collect();
    if holds == Holds::Episodes && stacked::steps(&observations, &stepped, hints.widths.map(|[seen, _]| seen)).is_some()
    {
        let others = [
            ("actions", &actions),
            ("rewards", &rewards),
            ("next_obs", &next),
            ("terminated", &flags[0].0),
            ("truncated", &flags[1].0),
        ];
        let named = || {
            others.iter().filter_map(|(name, array)| Some((*name, &array.as_ref()?.1))).chain([("obs", &observations)])
        };
        let (mut all, hints) = (Recording::default(), Hints { columns: &Default::default(), ..hints });
        for number in 0..observations.rows {
            let part = episodes(&mut stacked::episode(named(), number), Holds::Episode, hints, format);
            all.append_episode(part, &number.to_string())?;
        }
        return Ok(Recording { observation_fields, ..all });
    }
    let cuts = store
        .place("indices")
        .filter(|_| holds == Holds::Episodes)
        .map(|place| store.maybe(place))
        .transpose()?
        .flatten();

    // Observations are a row a step, or have one more row for each episode.
    let count = cuts.as_ref().map_or(1, |cuts| cuts.values.len() + 1);
    let unacted = if cuts.is_some() || holds != Holds::Episodes && next.is_none() {
        observations.rows.saturating_sub(count)
    } else {
        observations.rows
    };
    let (stepped, rows) =
        actions.as_ref().or(rewards.as_ref()).map_or((&seen, unacted), |(name, array)| (name, array.rows));
    let extra = usize::from(observations.rows == rows + count);
    if observations.rows != rows + extra * count || cuts.is_some() && extra == 0 {
        return Err(format!("`{stepped}` has {rows} rows, and `{seen}` has {}", observations.rows));
    }
    let is_per_episode = |array: &Array| array.rows == count && (cuts.is_some() || holds == Holds::Episode && rows > 1);
    let columns =
        flags.iter().filter_map(|(flag, _)| flag.as_ref()).filter(|(_, flag)| !is_per_episode(flag)).chain(&rewards);
    for (name, array, width) in columns
        .map(|(name, array)| (name, array, 1))
        .chain(next.iter().map(|(name, array)| (name, array, observations.width)))
    {
        if (array.rows, array.width) != (rows, width) {
            return Err(format!(
                "`{name}` has {} rows of {}, and `{stepped}` calls for {rows} of {width}",
                array.rows, array.width
            ));
        }
    }
    let flagged = |row: usize, number: usize| {
        let is_set = |flag: &Array| flag.values[if is_per_episode(flag) { number } else { row }] != 0.0;
        flags.iter().find(|(flag, _)| flag.as_ref().is_some_and(|(_, flag)| is_set(flag))).map(|&(_, end)| end)
    };

    let padding = usize::from(holds == Holds::PaddedEpisode && extra == 0);
    let marked = match &cuts {
        Some(cuts) => Some([0].into_iter().chain(cuts.values.iter().map(|&cut| cut as usize)).collect()),
        None if holds != Holds::Episodes => Some(vec![0]),
        None => find_episode_starts(&mut store, &places, rows, rewards.as_ref().map(|(_, rewards)| rewards), hints)?,
    };
    let mut bounds: Vec<usize> =
        marked.unwrap_or_else(|| (0..rows).filter(|&row| row == 0 || flagged(row - 1, 0).is_some()).collect());
    bounds.push(rows - padding.min(rows));
    if !bounds.is_sorted_by(|a, b| a < b) || extra == 1 && bounds.len() != count + 1 {
        return Err(format!(
            "its episodes' bounds do not fit the {rows} rows of `{stepped}` and the {} of `{seen}`",
            observations.rows
        ));
    }
    let episodes = bounds.windows(2).enumerate().map(|(number, bounds)| {
        let [from, to] = [bounds[0], bounds[1]];
        let mut seen = observations.part(from + extra * number..to + extra * (number + 1) + padding);
        seen.extend(next.iter().filter(|_| extra + padding == 0).flat_map(|(_, next)| next.part(to - 1..to)));
        // A file that flags ends has said that an episode with no flag was cut off.
        let unflagged = flags.iter().any(|(flag, _)| flag.is_some()).then_some(End::Truncated);
        let step_flags =
            (0..to - from - 1).filter_map(|step| Some(EndFlag { step, end: flagged(from + step, number)? }));
        let has_step_flags = flags.iter().flat_map(|(flag, _)| flag).all(|(_, flag)| !is_per_episode(flag));
        let row_count = seen.len() / observations.width;
        let next_mismatches = next.iter().flat_map(|(_, next)| {
            let following_rows = seen.chunks_exact(observations.width).skip(1).take((to - from).min(row_count - 1));
            following_rows.enumerate().filter_map(|(step, row)| NextMismatch::detect(step, next.row(from + step), row))
        });
        Recorded {
            inner_flags: if has_step_flags { step_flags.collect() } else { Vec::new() },
            next_mismatches: next_mismatches.collect(),
            is_end_assumed: flagged(to - 1, number).is_none(),
            name: number.to_string(),
            observations: seen,
            actions: actions.as_ref().map(|(_, actions)| actions.part(from..to)).unwrap_or_default(),
            rewards: rewards.as_ref().map(|(_, rewards)| rewards.part(from..to)),
            end: flagged(to - 1, number).or(unflagged),
        }
    });
    let action_width = actions.as_ref().map_or(0, |(_, actions)| actions.width);
    Ok(Recording {
        format,
        kind: None,
        env_spec: None,
        has_next_observations: next.is_some(),
        observation_fields,
        names: places.named(&store.plain),
        episodes: episodes.collect(),
        observation_width: observations.width,
        action_width,
    })
}
