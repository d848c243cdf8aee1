//! Prioritised replay (Schaul et al. 2016): rows are drawn in proportion to a power of their last error.

use serde::{Deserialize, Serialize};

use crate::math;
use crate::seed::Rng;
use crate::settings::range;

/// The settings of a prioritised replay.
#[derive(Clone, Copy, Serialize, Deserialize)]
pub struct PrioritySettings {
    /// α: the power of the error. With 0, rows are drawn uniformly.
    #[serde(deserialize_with = "range::fraction")]
    pub priority_exponent: f32,
    /// β: how fully a row's loss is corrected for its chance of being drawn. It rises linearly to 1.
    #[serde(deserialize_with = "range::fraction")]
    pub importance_exponent: f32,
    /// ε: what is added to each error, so that every row can be drawn.
    #[serde(deserialize_with = "range::positive")]
    pub priority_floor: f32,
}

fn power(base: f32, exponent: f32) -> f32 {
    math::expf(exponent * math::lnf(base.clamp(f32::MIN_POSITIVE, f32::MAX)))
}

/// A priority for each row, in a tree of sums.
#[derive(Serialize, Deserialize)]
pub struct Priorities {
    settings: PrioritySettings,
    /// Node n is the sum of nodes 2n and 2n + 1. The second half is the rows.
    tree: Vec<f32>,
    /// The largest so far, which a new row gets.
    top: f32,
}

impl Priorities {
    /// With no row yet. `None` if the settings ask for uniform draws.
    pub fn new(settings: PrioritySettings) -> Option<Self> {
        (settings.priority_exponent > 0.0).then(|| Self { settings, tree: vec![0.0; 2], top: 1.0 })
    }

    fn leaves(&self) -> usize {
        self.tree.len() / 2
    }

    fn set(&mut self, row: usize, priority: f32) {
        while row >= self.leaves() {
            let leaves = self.leaves();
            self.tree = [&vec![0.0; 2 * leaves], &self.tree[leaves..], &vec![0.0; leaves]].concat();
            (1..2 * leaves).rev().for_each(|node| self.tree[node] = self.tree[2 * node] + self.tree[2 * node + 1]);
        }
        let mut node = self.leaves() + row;
        self.tree[node] = priority;
        // Each sum is made afresh, so no rounding builds up.
        while node > 1 {
            node /= 2;
            self.tree[node] = self.tree[2 * node] + self.tree[2 * node + 1];
        }
    }

    /// A new step is in this row.
    pub fn admit(&mut self, row: usize) {
        self.set(row, self.top);
    }

    /// A row was found to have this error.
    pub fn update(&mut self, row: usize, error: f32) {
        let priority = power(error + self.settings.priority_floor, self.settings.priority_exponent);
        // A run whose errors are not numbers ends as diverged.
        let priority = if priority.is_nan() { self.top } else { priority };
        self.top = self.top.max(priority);
        self.set(row, priority);
    }

    /// A row from each of `size` equal parts of the total priority.
    pub fn draw(&self, size: usize, rng: &mut Rng) -> Vec<usize> {
        let find = |part: usize| {
            let (mut left, mut node) = ((part as f32 + rng.unit()) / size as f32 * self.tree[1], 1);
            while node < self.leaves() {
                let is_right = left >= self.tree[2 * node] && self.tree[2 * node + 1] > 0.0;
                left -= if is_right { self.tree[2 * node] } else { 0.0 };
                node = 2 * node + usize::from(is_right);
            }
            node - self.leaves()
        };
        (0..size).map(find).collect()
    }

    /// The importance weight of each of these rows, of which the largest is 1, at this share of training.
    pub fn weights(&self, rows: &[usize], progress: f32) -> Vec<f32> {
        let first = self.settings.importance_exponent;
        let priorities = || rows.iter().map(|row| self.tree[self.leaves() + row]);
        let least = priorities().fold(f32::MAX, f32::min);
        priorities().map(|priority| power(least / priority, first + (1.0 - first) * progress.min(1.0))).collect()
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn rows_are_drawn_by_their_priority_and_full_weights_undo_that() {
        let settings = PrioritySettings { priority_exponent: 0.5, importance_exponent: 0.5, priority_floor: 1.0 };
        let mut priorities = Priorities::new(settings).unwrap();
        [0.0, 3.0, 8.0, 15.0].into_iter().enumerate().for_each(|(row, error)| priorities.update(row, error));
        priorities.admit(4);
        let rows = priorities.draw(14_000, &mut Rng::from_bits(0));
        let counts = [0, 1, 2, 3, 4].map(|row| rows.iter().filter(|&&drawn| drawn == row).count());
        assert!(
            counts.iter().zip([1000, 2000, 3000, 4000, 4000]).all(|(count, due)| count.abs_diff(due) <= 2),
            "{counts:?}"
        );
        let near =
            |found: Vec<f32>, due: [f32; 2]| found.iter().zip(due).all(|(found, due)| (found - due).abs() < 1e-6);
        assert!(
            near(priorities.weights(&[0, 3], 0.0), [1.0, 0.5]) && near(priorities.weights(&[0, 3], 1.0), [1.0, 0.25])
        );
    }
}
