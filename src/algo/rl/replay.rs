//! A ring buffer of experience.

use serde::{Deserialize, Serialize};

use super::priorities::Priorities;
use super::{PrioritySettings, Sample};
use crate::algo::{Experience, Transitions};
use crate::env::{Spec, select_rows};
use crate::seed::Rng;

/// Steps that are kept for good, and then the most recent ones, with raw observations. It takes memory only as it fills.
#[derive(Serialize, Deserialize)]
pub struct Replay<R> {
    held: Experience<R>,
    capacity: usize,
    slots: usize,
    /// The rows before the ring. Their episodes lie end to end.
    kept: usize,
    /// The place in the ring of the next step.
    next: usize,
    priorities: Option<Priorities>,
}

impl<R: Copy> Replay<R> {
    /// An empty buffer for `capacity` steps, which come a row for each of `slots` at a time.
    pub fn new(spec: &Spec, capacity: usize, slots: usize) -> Self {
        Self { held: Experience::new(spec), capacity, slots, kept: 0, next: 0, priorities: None }
    }

    /// Replaces all that it holds with whole episodes that are never dropped, and that take none of its capacity.
    pub fn keep(&mut self, episodes: Experience<R>) {
        (self.kept, self.next, self.priorities, self.held) = (episodes.rewards.len(), 0, None, episodes);
    }

    /// Whether a row is one of those.
    pub fn is_kept(&self, row: usize) -> bool {
        row < self.kept
    }

    /// Draws by priority from now on, if the settings ask for that.
    pub fn prioritize(&mut self, settings: PrioritySettings) {
        self.priorities = Priorities::new(settings);
        if let Some(priorities) = &mut self.priorities {
            (0..self.held.rewards.len()).for_each(|row| priorities.admit(row));
        }
    }

    /// Takes in the errors that rows were found to have. `bonus` is added to those of the kept rows.
    pub fn judge(&mut self, rows: &[usize], errors: &[f32], bonus: f32) {
        if let Some(priorities) = &mut self.priorities {
            for (&row, error) in rows.iter().zip(errors) {
                priorities.update(row, if row < self.kept { error + bonus } else { *error });
            }
        }
    }

    /// The importance weights of rows that were just drawn by priority, at this share of training.
    pub fn weights(&self, rows: &[usize], progress: f32) -> Option<Vec<f32>> {
        self.priorities.as_ref().map(|priorities| priorities.weights(rows, progress))
    }

    /// Adds steps, in place of the oldest once it is full.
    pub fn add(&mut self, fresh: &Experience<R>) {
        for (from, &reward) in fresh.rewards.iter().enumerate() {
            let row = self.kept + self.next;
            self.priorities.iter_mut().for_each(|priorities| priorities.admit(row));
            self.held.transitions.put(row, &fresh.transitions, from);
            match self.held.rewards.get_mut(row) {
                Some(old) => *old = reward,
                None => self.held.rewards.push(reward),
            }
            self.next = (self.next + 1) % self.capacity;
        }
    }

    /// The row of the step after this one in its episode, if that is held.
    fn successor(&self, row: usize) -> Option<usize> {
        let goes_on = self.held.transitions.ends[row].is_none();
        let Some(place) = row.checked_sub(self.kept) else { return goes_on.then_some(row + 1) };
        let newer = (self.next + self.capacity - 1 - place) % self.capacity;
        (goes_on && newer >= self.slots).then_some(self.kept + (place + self.slots) % self.capacity)
    }

    /// The steps that it holds.
    pub fn transitions(&self) -> &Transitions {
        &self.held.transitions
    }

    /// Rows drawn by their priority, or else uniformly.
    pub fn draw(&self, size: usize, rng: &mut Rng) -> Vec<usize> {
        match &self.priorities {
            Some(priorities) => priorities.draw(size, rng),
            None => rng.choose(size, self.held.rewards.len()),
        }
    }

    /// The stretches of up to `steps` steps that start at these rows. `reward` gives the rewards of rows.
    pub fn sample(
        &self,
        mut rows: Vec<usize>,
        steps: usize,
        discount: f32,
        mut reward: impl FnMut(&Experience<R>, &[usize]) -> Vec<f32>,
    ) -> Sample {
        let (held, mut transitions) = (&self.held.transitions, self.held.transitions.select(&rows));
        let (mut rewards, mut discounts) = (reward(&self.held, &rows), vec![discount; rows.len()]);
        for _ in 1..steps {
            let going = rows.iter().enumerate().filter_map(|(place, &row)| Some((place, self.successor(row)?)));
            let (places, later): (Vec<usize>, Vec<usize>) = going.unzip();
            if later.is_empty() {
                break;
            }
            for ((place, &row), reward) in places.into_iter().zip(&later).zip(reward(&self.held, &later)) {
                rewards[place] += discounts[place] * reward;
                (rows[place], discounts[place]) = (row, discounts[place] * discount);
            }
        }
        if steps > 1 {
            transitions.next_observations = held.next_observations.select(&rows);
            transitions.ends = select_rows(&held.ends, 1, &rows);
        }
        Sample { transitions, rewards, discounts, weights: None }
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::env::classic::MountainCar;
    use crate::env::{End, Observations, Task};

    /// Two slots for four steps in a buffer of seven. Step n pays n and leads to a state worth 100 n.
    #[test]
    fn a_stretch_stops_at_an_end_or_the_newest_step_and_only_a_termination_stops_the_bootstrap() {
        let numbers: Vec<f32> = (0..8u8).map(f32::from).collect();
        let observations = Observations::from_vectors(numbers.iter().flat_map(|n| [100.0 * n, 0.0]).collect(), 2);
        let mut ends = vec![None; 8];
        (ends[2], ends[3]) = (Some(End::Truncated), Some(End::Terminated));
        let (actions, ages) = (vec![0.0; 8], vec![0; 8]);
        let transitions = Transitions { next_observations: observations.clone(), observations, actions, ends, ages };
        let mut replay = Replay::new(&MountainCar { horizon: 9 }.spec(), 7, 2);
        replay.add(&Experience { transitions, rewards: numbers });

        let targets = |steps| {
            // The eighth step has replaced the first.
            let rows = vec![1, 2, 3, 4, 5, 6, 0];
            let sample = replay.sample(rows, steps, 0.5, |held, rows| select_rows(&held.rewards, 1, rows));
            sample.targets(sample.transitions.next_observations.features().into_iter().step_by(2))
        };
        assert_eq!(targets(1), [51.0, 102.0, 3.0, 204.0, 255.0, 306.0, 357.0]);
        assert_eq!(targets(3), [2.5, 102.0, 3.0, 157.0, 183.5, 306.0, 357.0]);
    }

    /// An episode of three steps is kept, and five more steps pass through a ring of two. Step n pays n.
    #[test]
    fn kept_steps_outlast_the_ring_and_their_stretches_stay_within_them() {
        let steps = |numbers: &[f32]| {
            let observations = Observations::from_vectors(vec![0.0; 2 * numbers.len()], 2);
            let ends = numbers.iter().map(|&n| (n == 3.0).then_some(End::Terminated)).collect();
            let (actions, ages) = (vec![0.0; numbers.len()], vec![0; numbers.len()]);
            let transitions =
                Transitions { next_observations: observations.clone(), observations, actions, ends, ages };
            Experience { transitions, rewards: numbers.to_vec() }
        };
        let mut replay = Replay::new(&MountainCar { horizon: 9 }.spec(), 2, 1);
        replay.keep(steps(&[1.0, 2.0, 3.0]));
        replay.prioritize(PrioritySettings { priority_exponent: 1.0, importance_exponent: 1.0, priority_floor: 1.0 });
        replay.add(&steps(&[10.0, 20.0, 30.0, 40.0, 50.0]));
        let sample = replay.sample((0..5).collect(), 9, 1.0, |held, rows| select_rows(&held.rewards, 1, rows));
        assert_eq!(sample.rewards, [6.0, 5.0, 3.0, 50.0, 90.0]);

        replay.judge(&[0, 1, 2, 3, 4], &[0.0; 5], 5.0);
        let shown = replay.draw(1000, &mut Rng::from_bits(0)).into_iter().filter(|&row| replay.is_kept(row)).count();
        assert!(shown.abs_diff(900) <= 1, "{shown}");
    }
}
