//! How far observations move in one step, measured without a simulator.

use crate::demos::view::EpisodeView;
use crate::env::{Encoding, Part};

/// Observations with more non-image columns than this are compared as a whole, not by column.
pub const MAX_COLUMNS: usize = 256;
/// Number of transitions from which step sizes are estimated.
const SAMPLE_SIZE: usize = 2000;
/// A column jumps if it moves more than this multiple of its step size.
const JUMP_FACTOR: f32 = 4.0;
/// At a gap, a column moves more than this multiple of its change in either adjacent step.
const GAP_FACTOR: f32 = 2.5;
/// A whole observation, such as an image, jumps if its L1 change is more than this multiple of the usual one.
const IMAGE_JUMP_FACTOR: f32 = 2.0;

/// Returns the value at `fraction` of the sorted `values`, or 0 if there are none.
pub fn select_quantile(mut values: Vec<f32>, fraction: f32) -> f32 {
    if values.is_empty() {
        return 0.0;
    }
    let index = (fraction * (values.len() - 1) as f32) as usize;
    *values.select_nth_unstable_by(index, f32::total_cmp).1
}

/// Returns the columns of a file's observation that are not image bytes.
pub fn list_state_columns(encoding: &Encoding) -> Vec<usize> {
    let is_state = encoding.parts.iter().flat_map(|part| match *part {
        Part::Floats(count) => std::iter::repeat_n(true, count),
        Part::Bytes(count) => std::iter::repeat_n(false, count),
        Part::Choice { .. } => std::iter::repeat_n(true, 1),
    });
    is_state.enumerate().filter_map(|(column, is_state)| is_state.then_some(column)).collect()
}

/// Returns up to [`SAMPLE_SIZE`] evenly spaced transitions.
fn sample_transitions<'a>(episodes: &[EpisodeView<'a>]) -> Vec<(&'a [f32], &'a [f32])> {
    let transition_count: usize = episodes.iter().map(EpisodeView::transition_count).sum();
    // An odd stride does not lock onto the period of duplicated or interleaved rows.
    let stride = transition_count.div_ceil(SAMPLE_SIZE) | 1;
    episodes.iter().flat_map(EpisodeView::transitions).step_by(stride).collect()
}

fn compute_l1_distance(first: &[f32], second: &[f32]) -> f32 {
    first.iter().zip(second).map(|(first, second)| (first - second).abs()).sum()
}

/// The usual change of one observation column in one step.
struct ColumnStep {
    column: usize,
    size: f32,
}

/// The 90th percentile of the absolute change in one step, over a set of episodes.
pub struct StepSizes {
    /// Empty for images and for observations wider than [`MAX_COLUMNS`].
    columns: Vec<ColumnStep>,
    l1_size: f32,
}

impl StepSizes {
    pub fn measure(episodes: &[EpisodeView], encoding: &Encoding) -> Self {
        let transitions = sample_transitions(episodes);
        let state_columns = list_state_columns(encoding);
        if state_columns.is_empty() || state_columns.len() > MAX_COLUMNS {
            let distances = transitions.iter().map(|(before, after)| compute_l1_distance(before, after)).collect();
            return Self { columns: Vec::new(), l1_size: select_quantile(distances, 0.9) };
        }
        let measure_column = |column: usize| {
            let changes = transitions.iter().map(|(before, after)| (after[column] - before[column]).abs()).collect();
            ColumnStep { column, size: select_quantile(changes, 0.9) }
        };
        Self { columns: state_columns.into_iter().map(measure_column).collect(), l1_size: 0.0 }
    }

    /// Raises each column's step size to at least that of `other`, which has the same encoding.
    pub fn include(&mut self, other: &Self) {
        for (step, other_step) in self.columns.iter_mut().zip(&other.columns) {
            step.size = step.size.max(other_step.size);
        }
    }

    /// Returns true if any column jumps. An angle that wraps does too, so this needs other evidence of a reset.
    pub fn is_jump(&self, before: &[f32], after: &[f32]) -> bool {
        if self.columns.is_empty() {
            return compute_l1_distance(before, after) > IMAGE_JUMP_FACTOR * self.l1_size;
        }
        self.columns.iter().any(|step| step.is_exceeded(before, after))
    }

    /// Returns true if most columns jump at once, including half of those that usually move. A wrapped angle, a
    /// contact or a new goal moves fewer.
    pub fn is_full_jump(&self, before: &[f32], after: &[f32]) -> bool {
        let mut relevant_count = 0;
        let mut jump_count = 0;
        let mut moving_count = 0;
        let mut moving_jump_count = 0;
        for step in &self.columns {
            let is_moving = step.size > 0.0;
            let is_jump = step.is_exceeded(before, after);
            relevant_count += usize::from(is_moving || is_jump);
            jump_count += usize::from(is_jump);
            moving_count += usize::from(is_moving);
            moving_jump_count += usize::from(is_moving && is_jump);
        }
        moving_count > 0 && 2 * jump_count > relevant_count && 2 * moving_jump_count >= moving_count
    }

    /// Returns true if three quarters of the moving columns, and at least two, move much further from `rows[1]` to
    /// `rows[2]` than in the steps before and after. A collision changes velocities so, but not positions.
    pub fn is_gap(&self, rows: [&[f32]; 4]) -> bool {
        let moving_columns = self.columns.iter().filter(|step| step.size > 0.0);
        let is_isolated_jump = |step: &&ColumnStep| {
            let [before, change, after] =
                [0, 1, 2].map(|row| (rows[row + 1][step.column] - rows[row][step.column]).abs());
            change > (GAP_FACTOR * before.max(after)).max(1.5 * step.size)
        };
        let jump_count = moving_columns.clone().filter(is_isolated_jump).count();
        jump_count >= 2 && 4 * jump_count >= 3 * moving_columns.count()
    }
}

impl ColumnStep {
    fn is_exceeded(&self, before: &[f32], after: &[f32]) -> bool {
        (after[self.column] - before[self.column]).abs() > JUMP_FACTOR * self.size + f32::EPSILON
    }
}

/// Returns the distance between consecutive observations, as a fraction of the distance between observations half an
/// episode apart, for the column in which it is smallest. Shuffled rows give about 1. `None` if no column varies.
pub fn measure_roughness(episodes: &[EpisodeView]) -> Option<f32> {
    let width = episodes.first()?.observation_width;
    let mut near_distances = vec![0.0; width];
    let mut far_distances = vec![0.0; width];
    let steps = episodes.iter().filter(|episode| episode.step_count >= 6).flat_map(|episode| {
        let count = episode.step_count;
        (0..count - 1).map(move |step| [step, step + 1, (step + count / 2) % count].map(|row| episode.observation(row)))
    });
    for [current, next, distant] in steps.take(SAMPLE_SIZE) {
        for column in 0..width {
            // The pixels of an image are pooled, since any one of them rarely changes.
            let index = if width > MAX_COLUMNS { 0 } else { column };
            near_distances[index] += (next[column] - current[column]).abs();
            far_distances[index] += (distant[column] - current[column]).abs();
        }
    }
    let ratios = near_distances.iter().zip(far_distances).filter(|(_, far)| *far > 0.0).map(|(near, far)| near / far);
    ratios.reduce(f32::min)
}

/// Returns, for each column, the power of ten from 0.1 to 0.00001 to which all its values are rounded, or else 0.
pub fn measure_rounding(episodes: &[EpisodeView], width: usize) -> Vec<f32> {
    let transitions = sample_transitions(episodes);
    let measure_column = |column: usize| {
        let is_multiple_of = |unit: &f32| {
            transitions.iter().all(|(observation, _)| {
                let units = observation[column] / unit;
                (units - units.round()).abs() <= (4.0 * f32::EPSILON * units.abs()).min(0.1)
            })
        };
        [1e-1, 1e-2, 1e-3, 1e-4, 1e-5].into_iter().find(is_multiple_of).unwrap_or(0.0)
    };
    (0..width).map(measure_column).collect()
}
