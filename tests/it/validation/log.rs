//! A log with a row for each step, which tests corrupt and then save as CSV or npz.

use std::io::Cursor;

use mynah::demos::{Demonstrations, Reading};
use mynah::env::{ActionSpace, Actions, Blueprint, End, Episode, Failure, Observations, Policy, Starts, roll_out};
use mynah::seed::{Rng, Seed};
use npyz::WriterBuilder;

#[derive(Clone, PartialEq)]
pub struct Row {
    pub episode: usize,
    pub observation: Vec<f32>,
    pub action: Vec<f32>,
    pub reward: f32,
    pub terminated: bool,
    pub truncated: bool,
    pub next_observation: Vec<f32>,
}

impl Row {
    pub fn is_end(&self) -> bool {
        self.terminated || self.truncated
    }
}

/// The rows of a log, and which of their fields are saved.
#[derive(Clone, PartialEq)]
pub struct Log {
    pub rows: Vec<Row>,
    pub has_episode_numbers: bool,
    pub has_flags: bool,
    pub has_actions: bool,
    pub has_next_observations: bool,
    pub is_csv: bool,
}

/// One named array, with a row for each step unless it describes episodes.
pub struct Array {
    pub name: &'static str,
    pub rows: Vec<Vec<f32>>,
}

pub fn encode_npz(arrays: &[Array]) -> Vec<u8> {
    let mut archive = zip::ZipWriter::new(Cursor::new(Vec::new()));
    let options = zip::write::SimpleFileOptions::default().compression_method(zip::CompressionMethod::Stored);
    for Array { name, rows } in arrays {
        archive.start_file(format!("{name}.npy"), options).unwrap();
        let shape = [rows.len() as u64, rows[0].len() as u64];
        let mut bytes = Vec::new();
        let mut writer = npyz::WriteOptions::new().default_dtype().shape(&shape).writer(&mut bytes).begin_nd().unwrap();
        writer.extend(rows.iter().flatten().copied()).unwrap();
        writer.finish().unwrap();
        std::io::Write::write_all(&mut archive, &bytes).unwrap();
    }
    archive.finish().unwrap().into_inner()
}

fn encode_csv(arrays: &[Array]) -> Vec<u8> {
    let name_columns = |array: &Array| match array.rows[0].len() {
        1 => vec![array.name.to_owned()],
        width => (0..width).map(|column| format!("{}_{column}", array.name)).collect(),
    };
    let mut lines = vec![arrays.iter().flat_map(name_columns).collect::<Vec<_>>().join(",")];
    for index in 0..arrays[0].rows.len() {
        lines
            .push(arrays.iter().flat_map(|array| &array.rows[index]).map(f32::to_string).collect::<Vec<_>>().join(","));
    }
    (lines.join("\n") + "\n").into_bytes()
}

impl Log {
    /// Returns an npz log with flags and actions, and without episode numbers or next observations.
    pub fn from_episodes(episodes: &[Episode]) -> Self {
        let mut rows = Vec::new();
        for (index, episode) in episodes.iter().enumerate() {
            let width = episode.action_width();
            for step in 0..episode.steps() {
                let end = (step + 1 == episode.steps()).then_some(episode.end);
                rows.push(Row {
                    episode: index,
                    observation: episode.observations.row(step).floats.into(),
                    action: episode.actions[step * width..][..width].into(),
                    reward: episode.rewards.as_ref().unwrap()[step],
                    terminated: end == Some(End::Terminated),
                    truncated: end == Some(End::Truncated),
                    next_observation: episode.observations.row(step + 1).floats.into(),
                });
            }
        }
        Self {
            rows,
            has_episode_numbers: false,
            has_flags: true,
            has_actions: true,
            has_next_observations: false,
            is_csv: false,
        }
    }

    pub fn list_arrays(&self) -> Vec<Array> {
        let collect =
            |name, get_values: fn(&Row) -> Vec<f32>| Array { name, rows: self.rows.iter().map(get_values).collect() };
        let arrays = [
            (self.has_episode_numbers, collect("episode", |row| vec![row.episode as f32])),
            (true, collect("obs", |row| row.observation.clone())),
            (self.has_actions, collect("action", |row| row.action.clone())),
            (true, collect("reward", |row| vec![row.reward])),
            (self.has_flags, collect("terminated", |row| vec![row.terminated.into()])),
            (self.has_flags, collect("truncated", |row| vec![row.truncated.into()])),
            (self.has_next_observations, collect("next_obs", |row| row.next_observation.clone())),
        ];
        arrays.into_iter().filter_map(|(is_saved, array)| is_saved.then_some(array)).collect()
    }

    pub fn encode(&self) -> Vec<u8> {
        if self.is_csv { encode_csv(&self.list_arrays()) } else { encode_npz(&self.list_arrays()) }
    }

    /// Applies `transform` to every observation and next observation.
    pub fn transform_observations(&mut self, mut transform: impl FnMut(&mut [f32])) {
        for row in &mut self.rows {
            transform(&mut row.observation);
            transform(&mut row.next_observation);
        }
    }

    pub fn split_episodes(&mut self) -> impl Iterator<Item = &mut [Row]> {
        self.rows.chunk_by_mut(|first, second| first.episode == second.episode)
    }
}

/// Loads a file as `run` does, with `settings` in TOML. A misfit is an error.
pub fn load_file(bytes: Vec<u8>, env: &dyn Blueprint, settings: &str) -> Result<Vec<Episode>, String> {
    let demonstrations = Demonstrations::parse(bytes, env, &toml::from_str::<Reading>(settings).unwrap())?;
    demonstrations.misfit.map_or(Ok(demonstrations.episodes), Err)
}

/// Compares the steps and the ends. A last observation may be a few steps off, as when it was repeated or a model replayed it.
pub fn is_read_correctly(actual: &[Episode], expected: &[Episode]) -> bool {
    let is_same = |(actual, expected): (&Episode, &Episode)| {
        let steps = expected.steps();
        let compute_distance = |episode: &Episode, row: usize| -> f32 {
            let values = episode.observations.row(row).floats.iter().zip(expected.observations.row(steps).floats);
            values.map(|(value, last_value)| (value - last_value).abs()).sum()
        };
        actual.steps() == steps
            && (actual.actions.is_empty() || actual.actions == expected.actions)
            && (actual.end, &actual.rewards) == (expected.end, &expected.rewards)
            && (0..steps).all(|row| actual.observations.row(row) == expected.observations.row(row))
            && compute_distance(actual, steps) <= 4.0 * compute_distance(expected, steps - 1) + 1e-3
    };
    actual.len() == expected.len() && actual.iter().zip(expected).all(is_same)
}

/// A script, or without one a random policy, that now and then holds a random action for a few steps.
struct ErraticPolicy {
    script: Option<Box<dyn Policy>>,
    action_space: ActionSpace,
    /// For each slot, the held action.
    held_actions: Vec<Option<Vec<f32>>>,
}

impl Policy for ErraticPolicy {
    fn begin(&mut self, slot: usize) {
        self.held_actions.resize(self.held_actions.len().max(slot + 1), None);
        self.held_actions[slot] = None;
        if let Some(script) = &mut self.script {
            script.begin(slot);
        }
    }

    fn act(
        &mut self,
        observations: &Observations,
        rngs: Option<&mut [Rng]>,
        actions: &mut [f32],
    ) -> Result<(), Failure> {
        let rngs = rngs.unwrap();
        let start_probability = if self.script.is_some() { 0.03 } else { 1.0 };
        if let Some(script) = &mut self.script {
            script.act(observations, Some(rngs), actions)?;
        }
        let slots = actions.chunks_exact_mut(self.action_space.width()).zip(rngs).zip(&mut self.held_actions);
        for ((action, rng), held_action) in slots {
            held_action.take_if(|_| rng.unit() < 0.6);
            if held_action.is_none() && rng.unit() < start_probability {
                self.action_space.sample(rng, action);
                *held_action = Some(action.into());
            }
            if let Some(held_action) = held_action {
                action.copy_from_slice(held_action);
            }
        }
        Ok(())
    }
}

/// Records `count` episodes of `script` with errors, or of random actions.
pub fn record_episodes(env: &dyn Blueprint, script: Option<Box<dyn Policy>>, count: usize) -> Vec<Episode> {
    let mut policy = ErraticPolicy { script, action_space: env.spec().actions, held_actions: Vec::new() };
    let mut episodes = Vec::new();
    let collect = |index, episode| episodes.push((index, episode));
    roll_out(env, &mut policy, Actions::Sampled, Seed::new(0), Starts::Drawn(count), collect).unwrap();
    episodes.sort_by_key(|(index, _)| *index);
    episodes.into_iter().map(|(_, episode)| episode).collect()
}
