//! The arrays that say where the episodes of a store start and end.

use super::Hints;
use super::arrays::{Array, Store};
use super::returns::starts_from_returns;
use crate::demos::columns::{Places, UNNUMBERED, UNSTARTED, check_numbers};

/// Diffusion Policy's name, at the top or in its `meta` group, and RLDS's.
const END_NAMES: [&str; 4] = ["episode_ends", "meta/episode_ends", "episode_end", "is_last"];
const LENGTH_NAMES: [&str; 5] = ["episode_lengths", "episode_lens", "ep_lens", "traj_lengths", "traj_lens"];

/// Returns the first row of each episode, if an array of episode numbers, starts, ends or lengths gives them.
pub fn find_episode_starts(
    store: &mut Store,
    places: &Places,
    rows: usize,
    rewards: Option<&Array>,
    hints: Hints,
) -> Result<Option<Vec<usize>>, String> {
    let numbers = places.episode;
    let Some(place) = numbers.or(places.starts) else { return find_starts_from_ends(store, rows) };
    let advise = |cause| if numbers.is_some() { format!("{cause}; {UNNUMBERED}") } else { cause };
    let Some(Array { values, .. }) = store.maybe(place).map_err(advise)? else {
        // Stable-Baselines 2 writes objects here when it records from a vectorised environment.
        let returns = store.place("episode_returns").map(|place| store.maybe(place)).transpose()?.flatten();
        let horizon = hints.horizon;
        let found = rewards
            .zip(returns)
            .and_then(|(rewards, returns)| starts_from_returns(&rewards.values, &returns.values, horizon));
        let name = &store.names[place];
        return found.map(Some).ok_or_else(|| {
            format!("`{name}` is pickled, which mynah never loads, and the returns do not show where episodes start; save it as bool")
        });
    };
    if values.len() != rows {
        return Err(format!("`{}` has {} rows, and there are {rows} steps", store.names[place], values.len()));
    }
    if numbers.is_none() && values.first() == Some(&0.0) {
        return Err(UNSTARTED.into());
    }
    check_numbers(&store.names[place], values.iter().copied())?;
    let is_start = |&row: &usize| row == 0 || values[row] != if numbers.is_some() { values[row - 1] } else { 0.0 };
    Ok(Some((0..rows).filter(is_start).collect()))
}

/// Returns the first row of each episode from an array of their lengths or ends. An end is a flag on the last row, the
/// index after the last row, or the index of the last row.
fn find_starts_from_ends(store: &mut Store, row_count: usize) -> Result<Option<Vec<usize>>, String> {
    let Some(index) = END_NAMES.iter().chain(&LENGTH_NAMES).find_map(|name| store.place(name)) else { return Ok(None) };
    let name = store.names[index].clone();
    let array = store.maybe(index)?.ok_or_else(|| format!("`{name}` is pickled, which mynah never loads"))?;
    check_numbers(&name, array.values.iter().copied())?;
    let mut ends: Vec<usize> = array.values.iter().map(|&value| value as usize).collect();
    if LENGTH_NAMES.contains(&store.plain[index].as_str()) {
        for episode in 1..ends.len() {
            ends[episode] += ends[episode - 1];
        }
    } else if ends.len() == row_count && ends.iter().all(|&flag| flag <= 1) {
        ends = (1..=row_count).filter(|&end| ends[end - 1] == 1 || end == row_count).collect();
    } else if ends.last().is_some_and(|last| last + 1 == row_count) {
        ends.iter_mut().for_each(|end| *end += 1);
    }
    // Offsets may begin with the start of the first episode.
    ends.retain(|&end| end > 0);
    match ends.pop() {
        Some(last) if last == row_count => Ok(Some([vec![0], ends].concat())),
        last => Err(format!("`{name}` covers {} rows, and there are {row_count} steps", last.unwrap_or(0))),
    }
}
