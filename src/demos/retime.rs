//! An episode at another time step.

use super::Replayer;
use crate::env::{End, Episode, Failure, Observations, select_rows};

/// The steps that [`retimed`] gives an episode.
pub(super) fn steps(episode: &Episode, stretch: f64) -> f64 {
    ((episode.steps() - 1) as f64 * stretch).round() + 1.0
}

/// The episode with `stretch` times as many steps. Observations are interpolated, and actions and rewards held. The
/// first and the last step are kept as they are, since they start and end it.
pub(super) fn retimed(episode: &Episode, stretch: f64, replayer: Option<&mut Replayer>) -> Result<Episode, Failure> {
    let mut new = resampled(episode, stretch);
    let (Some(replayer), width) = (replayer, episode.action_width()) else { return Ok(new) };
    // A row between the last two may already be past the line that ended the episode.
    while let Some(early) = new.steps().checked_sub(2).filter(|_| episode.end == End::Terminated) {
        replayer.follow(new.observations.row(early), 0, 0)?;
        if replayer.step(&new.actions[early * width..][..width])?.end != Some(End::Terminated) {
            break;
        }
        new.observations = new.observations.select(&(0..early + 3).filter(|&row| row != early).collect::<Vec<_>>());
        new.actions.drain(early * width..(early + 1) * width);
        new.rewards.iter_mut().for_each(|rewards| _ = rewards.remove(early));
    }
    Ok(new)
}

fn resampled(episode: &Episode, stretch: f64) -> Episode {
    let (old, new) = (episode.steps(), steps(episode, stretch) as usize);
    let early = (0..new - 1).map(|step| (step * (old - 1)) as f64 / (new - 1) as f64);
    let times: Vec<f64> = early.chain([(old - 1) as f64]).collect();
    let rows: Vec<usize> = times.iter().map(|&time| time as usize).collect();

    let mut floats = Vec::new();
    for (time, &row) in times.iter().zip(&rows) {
        let [from, to] = [row, row + 1].map(|row| episode.observations.row(row).floats);
        floats.extend(from.iter().zip(to).map(|(from, to)| from + time.fract() as f32 * (to - from)));
    }
    floats.extend_from_slice(episode.observations.row(old).floats);
    Episode {
        observations: Observations::from_vectors(floats, episode.observations.layout().floats),
        actions: select_rows(&episode.actions, episode.action_width(), &rows),
        rewards: episode.rewards.as_ref().map(|rewards| select_rows(rewards, 1, &rows)),
        ..*episode
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_last_step_is_kept_once_at_any_rate() {
        let episode = Episode {
            observations: Observations::from_vectors(vec![0.0, 2.0, 6.0, 7.0], 1),
            actions: vec![1.0, 2.0, 3.0],
            rewards: Some(vec![0.0, 0.0, 100.0]),
            end: End::Terminated,
            success: Some(true),
        };
        let slow = resampled(&episode, 2.0);
        assert_eq!(slow.observations.features(), [0.0, 1.0, 2.0, 4.0, 6.0, 7.0]);
        assert_eq!((&slow.actions[..], slow.total_reward()), (&[1.0, 1.0, 2.0, 2.0, 3.0][..], Some(100.0)));
        assert_eq!(resampled(&episode, 1.0), episode);
        assert_eq!(resampled(&episode, 0.5).actions, [1.0, 3.0]);
        assert_eq!(resampled(&episode, 0.01).actions, [3.0]);
    }
}
