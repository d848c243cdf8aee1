//! Episodes as a file gives them, before any environment has a say.

use super::Kind;
use crate::env::{End, EnvSpec};

/// A `terminated` or `truncated` flag that is set before the last step of an episode.
#[derive(Clone, Copy)]
pub(super) struct EndFlag {
    pub step: usize,
    pub end: End,
}

/// A step whose `next_observations` row differs from the observation of the following row.
#[derive(Clone)]
pub(super) struct NextMismatch {
    pub step: usize,
    pub next_observation: Vec<f32>,
}

impl NextMismatch {
    /// Returns the mismatch at `step`, unless the two rows agree to the four digits that a text format may keep.
    pub fn detect(step: usize, next_observation: &[f32], following_row: &[f32]) -> Option<Self> {
        let is_close = |(next, row): (&f32, &f32)| (next - row).abs() <= 1e-4 * row.abs() + 1e-6;
        let is_equal = next_observation == following_row || next_observation.iter().zip(following_row).all(is_close);
        (!is_equal).then(|| Self { step, next_observation: next_observation.into() })
    }
}

/// A column or array from which consecutive values of an observation were taken.
#[derive(Clone, PartialEq)]
pub(super) struct SourceField {
    pub name: String,
    pub width: usize,
}

/// One episode.
#[derive(Clone, Default)]
pub(super) struct Recorded {
    /// How the file's own terms name it.
    pub name: String,
    /// A row for each step, and perhaps one more.
    pub observations: Vec<f32>,
    /// Empty if the file has none.
    pub actions: Vec<f32>,
    pub rewards: Option<Vec<f32>>,
    pub end: Option<End>,
    /// Whether `end` is a truncation that only the absence of a flag implies.
    pub is_end_assumed: bool,
    /// In the order of their steps.
    pub inner_flags: Vec<EndFlag>,
    /// In the order of their steps.
    pub next_mismatches: Vec<NextMismatch>,
}

/// All episodes of a file or a folder.
#[derive(Clone, Default)]
pub struct Recording {
    /// The name of its format.
    pub format: &'static str,
    /// Who the file says made it.
    pub kind: Option<Kind>,
    /// The values in an observation.
    pub observation_width: usize,
    /// The values in an action, or 0 if it has none.
    pub action_width: usize,
    /// The names of the columns or arrays that they were taken from.
    pub(super) names: Vec<String>,
    pub(super) observation_fields: Vec<SourceField>,
    /// Whether the file states the observation after each step.
    pub(super) has_next_observations: bool,
    /// The environment that the file says it was recorded in.
    pub(super) env_spec: Option<EnvSpec>,
    pub(super) episodes: Vec<Recorded>,
}

impl Recording {
    /// Appends the episodes of another part of the same source, whose name goes before theirs.
    pub(super) fn append(&mut self, mut part: Self, name: &str) -> Result<(), String> {
        let (ours, theirs) = ([self.observation_width, self.action_width], [part.observation_width, part.action_width]);
        if self.episodes.is_empty() {
            *self = part.copy_header();
        } else if self.format != part.format {
            return Err(format!("it is {}, and those before it are {}", part.format, self.format));
        } else if ours != theirs {
            return Err(format!(
                "its observations and actions have {theirs:?} values, and those before it have {ours:?}"
            ));
        } else if self.names != part.names {
            return Err(format!(
                "its columns are {}, and those before it are {}; list them in `columns`",
                part.names.join(", "),
                self.names.join(", ")
            ));
        }
        self.kind = self.kind.filter(|_| self.kind == part.kind);
        let is_alone = part.episodes.len() == 1;
        for episode in part.episodes.iter_mut().filter(|_| !name.is_empty()) {
            episode.name = if is_alone { name.into() } else { format!("{} of {name}", episode.name) };
        }
        self.episodes.append(&mut part.episodes);
        Ok(())
    }

    /// Appends one episode that was read on its own. A failure to read or to append it gets its name.
    pub(super) fn append_episode(&mut self, part: Result<Self, String>, name: &str) -> Result<(), String> {
        part.and_then(|part| self.append(part, name)).map_err(|cause| format!("episode {name}: {cause}"))
    }

    /// Whether it leaves unsaid how any episode ended.
    pub fn lacks_ends(&self) -> bool {
        self.episodes.iter().any(|episode| episode.end.is_none())
    }

    /// The steps of an episode. Without actions, only its rewards can show that its last row is a step too.
    pub(super) fn steps(&self, episode: &Recorded) -> usize {
        let unacted = || {
            episode
                .rewards
                .as_ref()
                .map_or((episode.observations.len() / self.observation_width).saturating_sub(1), Vec::len)
        };
        episode.actions.len().checked_div(self.action_width).unwrap_or_else(unacted)
    }

    /// Returns a copy without episodes.
    fn copy_header(&self) -> Self {
        Self {
            names: self.names.clone(),
            observation_fields: self.observation_fields.clone(),
            env_spec: self.env_spec.clone(),
            episodes: Vec::new(),
            ..*self
        }
    }

    /// Returns a copy of at most the first `max_steps` steps of the longest of the first ten episodes.
    pub(super) fn copy_first_steps(&self, max_steps: usize) -> Self {
        let episode = self.episodes.iter().take(10).max_by_key(|episode| self.steps(episode));
        let episode = episode.expect("a recording has an episode");
        let copy_rows =
            |values: &[f32], width: usize, row_count: usize| values.iter().take(row_count * width).copied().collect();
        let sample = Recorded {
            observations: copy_rows(&episode.observations, self.observation_width, max_steps + 1),
            actions: copy_rows(&episode.actions, self.action_width, max_steps),
            rewards: episode.rewards.as_ref().map(|rewards| copy_rows(rewards, 1, max_steps)),
            ..Recorded::default()
        };
        Self { episodes: vec![sample], ..self.copy_header() }
    }

    /// Returns a copy whose observation column `i` is column `order[i]` of this one.
    pub(super) fn reorder_columns(&self, order: &[usize]) -> Self {
        let reorder_rows = |values: &mut Vec<f32>| {
            let rows = values.chunks_exact(self.observation_width);
            *values = rows.flat_map(|row| order.iter().map(|&column| row[column])).collect();
        };
        let mut reordered = self.clone();
        reordered.observation_fields.clear();
        for episode in &mut reordered.episodes {
            reorder_rows(&mut episode.observations);
            for mismatch in &mut episode.next_mismatches {
                reorder_rows(&mut mismatch.next_observation);
            }
        }
        reordered
    }
}
