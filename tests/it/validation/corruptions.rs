//! Mistakes that loggers and conversion scripts make.

use mynah::env::ActionSpace;
use mynah::seed::Rng;

use super::log::{Log, Row};

pub type Corruption = fn(&mut Log, &ActionSpace, &mut Rng);

pub const CORRUPTIONS: [(&str, Corruption); 26] = [
    ("swapped columns", swap_columns),
    ("swapped columns, no actions", |log, space, rng| {
        swap_columns(log, space, rng);
        log.has_actions = false;
    }),
    ("one column in degrees", |log, _, rng| {
        let column = rng.below(log.rows[0].observation.len());
        log.transform_observations(|observation| observation[column] = observation[column].to_degrees());
    }),
    ("standardized observations", standardize_observations),
    ("Gaussian noise", |log, _, rng| log.transform_observations(|observation| rng.fill_normal(observation))),
    ("frozen observations", |log, _, _| {
        for episode in log.split_episodes() {
            let last = episode[episode.len() - 1].next_observation.clone();
            for row in episode {
                row.observation = last.clone();
                row.next_observation = last.clone();
            }
        }
    }),
    ("observations logged after the step", |log, _, _| {
        log.has_next_observations = false;
        for row in &mut log.rows {
            row.observation = row.next_observation.clone();
        }
    }),
    ("swapped obs and next_obs", |log, _, _| {
        log.has_next_observations = true;
        for row in &mut log.rows {
            std::mem::swap(&mut row.observation, &mut row.next_observation);
        }
    }),
    ("actions one row late", |log, _, _| {
        for episode in log.split_episodes() {
            for step in (1..episode.len()).rev() {
                episode[step].action = episode[step - 1].action.clone();
            }
        }
    }),
    ("mirrored actions", |log, space, _| {
        let offset = if let ActionSpace::Discrete(count) = space { *count as f32 - 1.0 } else { 0.0 };
        log.rows.iter_mut().flat_map(|row| &mut row.action).for_each(|value| *value = offset - *value);
    }),
    ("scaled actions", |log, _, rng| {
        let factor = [0.25, 0.5, 3.0, 57.3][rng.below(4)];
        log.rows.iter_mut().flat_map(|row| &mut row.action).for_each(|value| *value *= factor);
    }),
    ("cumulative rewards", |log, _, _| {
        for episode in log.split_episodes() {
            for step in 1..episode.len() {
                episode[step].reward += episode[step - 1].reward;
            }
        }
    }),
    ("shuffled rows", |log, _, rng| reorder_steps(log, |count| rng.permutation(count))),
    ("reversed rows", |log, _, _| reorder_steps(log, |count| (0..count).rev().collect())),
    ("every second row", |log, _, _| {
        let mut index = 0;
        log.rows.retain(|row| {
            index += 1;
            index % 2 == 1 || row.is_end()
        });
    }),
    ("every row twice", |log, _, _| {
        let duplicate = |row: &Row| [Row { terminated: false, truncated: false, ..row.clone() }, row.clone()];
        log.rows = log.rows.iter().flat_map(duplicate).collect();
    }),
    ("a missing block of rows", |log, _, rng| {
        let lengths: Vec<usize> = log.split_episodes().map(|episode| episode.len()).collect();
        let episode = (0..lengths.len()).max_by_key(|&episode| lengths[episode]).unwrap();
        let start = lengths[..episode].iter().sum::<usize>() + 1 + rng.below(lengths[episode].div_ceil(2));
        log.rows.drain(start..start + lengths[episode] / 4);
    }),
    ("no episode boundaries", |log, _, _| {
        log.has_episode_numbers = false;
        log.has_flags = false;
    }),
    ("one missing boundary", |log, _, _| {
        log.has_episode_numbers = false;
        let row = log.rows.iter_mut().find(|row| row.is_end()).unwrap();
        row.terminated = false;
        row.truncated = false;
    }),
    ("flags one row late", |log, _, _| shift_flags(log, 1)),
    ("flags one row early", |log, _, _| shift_flags(log, log.rows.len() - 1)),
    ("a false termination", |log, _, rng| {
        let index = rng.below(log.rows.len());
        log.rows[index].terminated = true;
    }),
    ("vector autoreset rows", insert_autoreset_rows),
    ("next_obs holds the reset", |log, _, _| {
        log.has_next_observations = true;
        for index in 0..log.rows.len() {
            log.rows[index].next_observation = log.rows[(index + 1) % log.rows.len()].observation.clone();
        }
    }),
    ("two interleaved environments", |log, _, _| {
        log.has_episode_numbers = false;
        let (first, second) = log.rows.split_at(log.rows.len() / 2);
        log.rows = first.iter().zip(second).flat_map(|(first, second)| [first.clone(), second.clone()]).collect();
    }),
    ("zero padding", pad_with_zeros),
];

fn swap_columns(log: &mut Log, _: &ActionSpace, rng: &mut Rng) {
    let columns = rng.permutation(log.rows[0].observation.len());
    log.transform_observations(|observation| observation.swap(columns[0], columns[1]));
}

fn standardize_observations(log: &mut Log, _: &ActionSpace, _: &mut Rng) {
    for column in 0..log.rows[0].observation.len() {
        let values: Vec<f32> = log.rows.iter().map(|row| row.observation[column]).collect();
        let (mean, standard_deviation) = mynah::math::mean_and_deviation(&values);
        log.transform_observations(|observation| {
            observation[column] = (observation[column] - mean as f32) / (standard_deviation as f32 + 1e-8);
        });
    }
}

/// Reorders each episode's steps, and leaves its flags on its last row.
fn reorder_steps(log: &mut Log, mut create_order: impl FnMut(usize) -> Vec<usize>) {
    for episode in log.split_episodes() {
        let original = episode.to_vec();
        for (row, index) in episode.iter_mut().zip(create_order(original.len())) {
            *row = Row { terminated: row.terminated, truncated: row.truncated, ..original[index].clone() };
        }
    }
}

fn shift_flags(log: &mut Log, row_count: usize) {
    let mut flags: Vec<(bool, bool)> = log.rows.iter().map(|row| (row.terminated, row.truncated)).collect();
    flags.rotate_right(row_count);
    for (row, flags) in log.rows.iter_mut().zip(flags) {
        (row.terminated, row.truncated) = flags;
    }
}

pub fn insert_autoreset_rows(log: &mut Log, space: &ActionSpace, rng: &mut Rng) {
    for index in (1..log.rows.len()).rev() {
        if log.rows[index - 1].is_end() {
            let mut row = Row { reward: 0.0, terminated: false, truncated: false, ..log.rows[index].clone() };
            row.next_observation =
                std::mem::replace(&mut row.observation, log.rows[index - 1].next_observation.clone());
            space.sample(rng, &mut row.action);
            log.rows.insert(index, row);
        }
    }
}

pub fn pad_with_zeros(log: &mut Log, _: &ActionSpace, _: &mut Rng) {
    log.has_episode_numbers = true;
    let create_padding = |row: &Row| Row {
        episode: row.episode,
        observation: vec![0.0; row.observation.len()],
        action: vec![0.0; row.action.len()],
        reward: 0.0,
        terminated: false,
        truncated: false,
        next_observation: vec![0.0; row.observation.len()],
    };
    let pad = |row: &Row| [vec![row.clone()], vec![create_padding(row); if row.is_end() { 7 } else { 0 }]].concat();
    log.rows = log.rows.iter().flat_map(pad).collect();
}
