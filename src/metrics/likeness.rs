//! How alike two sets of episodes move: Jensen-Shannon divergences of histograms over their steps.

use crate::env::{Episode, Motion};
use crate::math;

/// The divergences of speed, of occupancy and of both, each followed by its value between two parts of the source.
pub const LIKENESS: [&str; 6] =
    ["js_speed", "js_speed_floor", "js_occupancy", "js_occupancy_floor", "js_joint", "js_joint_floor"];

/// The fewest and the most episodes on each side.
const EPISODES: [usize; 2] = [5, 100];
const SPEED_BINS: f64 = 20.0;
/// The joint histogram takes this many speed bins as one.
const MERGED: i64 = 4;
/// The bins along each axis for 1, 2, 3 and more axes of position.
const POSITION_BINS: [f64; 4] = [20.0, 14.0, 6.0, 4.0];

/// How many episodes stand on each side, for a source of `all` of which a learner never saw `held_out`. A histogram's
/// bias depends on its size, so the floor is measured on as many. `None` if they are too few.
pub fn compared_episodes(all: usize, held_out: usize) -> Option<usize> {
    Some((all / 2).min(held_out).min(EPISODES[1])).filter(|&count| count >= EPISODES[0])
}

/// Each step's speed, then its position.
fn points<'a>(episodes: &[&'a Episode], motion: &'a Motion) -> impl Iterator<Item = impl Iterator<Item = f64> + 'a> {
    let rows =
        episodes.iter().flat_map(|episode| (0..episode.steps()).map(|step| episode.observations.row(step).floats));
    rows.map(move |row| {
        let square: f64 = motion.velocities.iter().map(|&place| f64::from(row[place]) * f64::from(row[place])).sum();
        [square.sqrt()].into_iter().chain(motion.positions.iter().map(|&place| f64::from(row[place])))
    })
}

/// The values of [`LIKENESS`], in bits from 0 to 1: `learner` against `held_out`, and `other` against `held_out`.
///
/// The bins are even over the range of the source's steps, and all beyond each end is one more.
pub fn likeness(learner: &[&Episode], held_out: &[&Episode], other: &[&Episode], motion: &Motion) -> [f64; 6] {
    let mut ranges = vec![[f64::INFINITY, f64::NEG_INFINITY]; 1 + motion.positions.len()];
    for point in points(held_out, motion).chain(points(other, motion)) {
        ranges.iter_mut().zip(point).for_each(|([low, high], value)| (*low, *high) = (low.min(value), high.max(value)));
    }
    let position_bins = POSITION_BINS[motion.positions.len().clamp(1, 4) - 1];
    let bin = |value: f64, [low, high]: [f64; 2], bins: f64| match value {
        _ if value < low => -1,
        _ if value > high => bins as i64,
        _ => (((value - low) / (high - low) * bins) as i64).min(bins as i64 - 1),
    };
    let cells = |episodes| {
        let mut cells: [Vec<i64>; 3] = Default::default();
        for mut point in points(episodes, motion) {
            let speed = bin(point.next().expect("a speed"), ranges[0], SPEED_BINS);
            let within = |cell: i64, bin: i64| cell.wrapping_mul(32).wrapping_add(bin);
            let place = point.zip(&ranges[1..]).map(|(value, &range)| bin(value, range, position_bins)).fold(0, within);
            let found = [speed, place, within(place, speed.div_euclid(MERGED))];
            cells.iter_mut().zip(found).for_each(|(list, cell)| list.push(cell));
        }
        cells.iter_mut().for_each(|list| list.sort_unstable());
        cells
    };
    let (reference, sides) = (cells(held_out), [cells(learner), cells(other)]);
    std::array::from_fn(|place| divergence(&sides[place % 2][place / 2], &reference[place / 2]))
}

/// The Jensen-Shannon divergence of two sorted samples of cells.
fn divergence(first: &[i64], second: &[i64]) -> f64 {
    let from = |ours: &[i64], theirs: &[i64]| -> f64 {
        let term = |run: &[i64]| {
            let met = theirs.partition_point(|cell| *cell <= run[0]) - theirs.partition_point(|cell| *cell < run[0]);
            let (p, q) = (run.len() as f64 / ours.len() as f64, met as f64 / theirs.len() as f64);
            p * math::ln(2.0 * p / (p + q))
        };
        ours.chunk_by(|a, b| a == b).map(term).sum()
    };
    (from(first, second) + from(second, first)) / (2.0 * std::f64::consts::LN_2)
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::env::{End, Observations};

    fn line() -> Motion {
        Motion { time_step: 1.0, positions: vec![0], velocities: vec![1] }
    }

    fn episode(steps: &[[f32; 2]]) -> Episode {
        let observations = Observations::from_vectors([steps.as_flattened(), &[99.0; 2]].concat(), 2);
        Episode { observations, actions: vec![0.0; steps.len()], rewards: None, end: End::Truncated, success: None }
    }

    #[test]
    fn the_divergence_has_its_closed_forms() {
        assert_eq!([divergence(&[1, 2], &[1, 1, 2, 2]), divergence(&[1, 2], &[3])], [0.0, 1.0]);
        // H(¾, ¼) − ½ H(½, ½).
        assert!((divergence(&[1], &[1, 2]) - 0.311_278_124_459_132_8).abs() < 1e-12);
    }

    #[test]
    fn the_same_speeds_in_other_places_show_only_in_the_joint() {
        let (source, crossed) = (episode(&[[0.0, 1.0], [5.0, 2.0]]), episode(&[[0.0, -2.0], [5.0, 1.0]]));
        assert_eq!(likeness(&[&crossed], &[&source], &[&source], &line()), [0.0, 0.0, 0.0, 0.0, 1.0, 0.0]);
        let beyond = episode(&[[-0.1, 1.0], [5.1, 2.0]]);
        assert_eq!(likeness(&[&beyond], &[&source], &[&crossed], &line()), [0.0, 0.0, 1.0, 0.0, 1.0, 1.0]);
    }

    #[test]
    fn each_side_is_half_the_source_at_most() {
        let counts =
            [(140, 135), (140, 20), (121, 1), (9, 9), (1000, 990)].map(|(all, unseen)| compared_episodes(all, unseen));
        assert_eq!(counts, [Some(70), Some(20), None, None, Some(100)]);
    }
}
