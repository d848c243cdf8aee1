//! The space that a trajectory moves in: rotations, and then plain values.
//!
//! A point holds four numbers for each rotation. A difference of points holds three, as a turn about the rotation's
//! own axes, and its numbers are the channels. The actions come last in both.

use std::ops::Range;

use nalgebra::{Quaternion, UnitQuaternion, Vector3};
use serde::{Deserialize, Serialize};

use super::points::add_scaled;
use super::{Places, Points, Shown};

/// How far the length of a quaternion may be from 1.
const UNIT: f64 = 0.05;

#[derive(Clone, Serialize, Deserialize)]
pub struct Shape {
    rotations: Vec<[usize; 4]>,
    /// The places of the positions, velocities, rates and other values, in that order.
    plain: Vec<usize>,
    /// How many there are of the first three.
    counts: [usize; 3],
    action_width: usize,
    /// The floats of an observation.
    pub width: usize,
}

pub fn rotation(point: &[f64]) -> UnitQuaternion<f64> {
    UnitQuaternion::new_unchecked(Quaternion::new(point[0], point[1], point[2], point[3]))
}

fn store(turn: UnitQuaternion<f64>, point: &mut [f64]) {
    point[..4].copy_from_slice(&[turn.w, turn.i, turn.j, turn.k]);
}

/// Turns the rotation at the start of a point about its own axes.
pub fn turn(point: &mut [f64], by: Vector3<f64>) {
    let mut turned = rotation(point) * UnitQuaternion::from_scaled_axis(by);
    turned.renormalize_fast();
    store(turned, point);
}

impl Shape {
    pub fn new(places: &Places, width: usize, action_width: usize) -> Result<Self, String> {
        let Places { positions, velocities, rotations, rates, values } = places;
        let mut plain = [&positions[..], velocities, rates, values].concat();
        let named = [&plain[..], rotations.as_flattened()].concat();
        if let Some(place) = named.iter().find(|&&place| place >= width) {
            return Err(format!("there is no value {place}, since an observation has {width}, counted from 0"));
        }
        if let Some((_, place)) = named.iter().enumerate().find(|(index, place)| named[..*index].contains(place)) {
            return Err(format!("value {place} is named twice"));
        }
        if !velocities.is_empty() && velocities.len() != positions.len() {
            return Err("`velocities` needs as many `positions`".into());
        }
        if !rates.is_empty() && ([rates.len(), velocities.len()] != [3, 3] || rotations.is_empty()) {
            return Err("`rates` are three, and need a rotation, three `positions` and three `velocities`".into());
        }
        if positions.is_empty() && values.is_empty() {
            plain.extend((0..width).filter(|place| !named.contains(place)));
        }
        if plain.is_empty() && rotations.is_empty() {
            return Err("its observations hold no floats".into());
        }
        let counts = [positions.len(), velocities.len(), rates.len()];
        Ok(Self { rotations: rotations.clone(), plain, counts, action_width, width })
    }

    /// Whether [`Self::new`] could have made it.
    pub fn is_sound(&self) -> bool {
        let [positions, velocities, rates] = self.counts;
        positions.saturating_add(velocities).saturating_add(rates) <= self.plain.len()
            && [0, positions].contains(&velocities)
            && (rates == 0 || [rates, velocities] == [3, 3] && !self.rotations.is_empty())
            && self.places().max().is_some_and(|place| place < self.width)
    }

    pub fn action_width(&self) -> usize {
        self.action_width
    }

    /// How many more numbers a point has than channels. A plain channel's place in a point is this much later.
    pub fn shift(&self) -> usize {
        self.rotations.len()
    }

    /// The channels that are not actions.
    pub fn states(&self) -> usize {
        3 * self.shift() + self.plain.len()
    }

    pub fn channels(&self) -> usize {
        self.states() + self.action_width
    }

    /// The channels of the rotations, positions, velocities, rates, other values and actions.
    pub fn groups(&self) -> [Range<usize>; 6] {
        let ([positions, velocities, rates], mut end) = (self.counts, 0);
        let others = self.plain.len() - positions - velocities - rates;
        [3 * self.shift(), positions, velocities, rates, others, self.action_width].map(|count| {
            end += count;
            end - count..end
        })
    }

    /// The channel of a place in the observation, if that is a plain value of the trajectory.
    pub fn channel(&self, place: usize) -> Option<usize> {
        Some(3 * self.shift() + self.plain.iter().position(|&own| own == place)?)
    }

    pub fn name(&self, channel: usize) -> String {
        match channel.checked_sub(3 * self.shift()) {
            None => format!("turn {} of obs_{}", ["x", "y", "z"][channel % 3], self.rotations[channel / 3][0]),
            Some(index) if index < self.plain.len() => format!("obs_{}", self.plain[index]),
            Some(index) => format!("action_{}", index - self.plain.len()),
        }
    }

    /// The place in the observation of each number of a point, but the actions.
    fn places(&self) -> impl Iterator<Item = usize> {
        self.rotations.as_flattened().iter().chain(&self.plain).copied()
    }

    pub fn compared(&self) -> &[usize] {
        &self.plain[..if self.counts[0] > 0 { self.counts[0] } else { self.plain.len() }]
    }

    /// The channels in which a demonstration drifts: the positions, or else the whole state.
    pub fn drifting(&self) -> Range<usize> {
        if self.counts[0] > 0 { self.groups()[1].clone() } else { 0..self.states() }
    }

    pub fn line(&self, points: &Points) -> Points {
        let width = self.compared().len();
        Points::new(width, points.rows().flat_map(|row| &row[4 * self.shift()..][..width]).copied().collect())
    }

    /// The points in the observation's order, under the names that a CSV file has for them.
    pub fn table(&self, points: &Points) -> (Vec<String>, Points) {
        let mut columns = Vec::from_iter(self.places().enumerate());
        columns.sort_by_key(|&(_, place)| place);
        let seen = columns.iter().map(|(index, place)| (*index, format!("obs_{place}")));
        let acted = (0..self.action_width).map(|index| (columns.len() + index, format!("action_{index}")));
        let (order, names): (Vec<usize>, _) = seen.chain(acted).unzip();
        let values = points.rows().flat_map(|row| order.iter().map(|&index| row[index])).collect();
        (names, Points::new(order.len(), values))
    }

    /// Writes the point of an observation, but for its actions. Returns the length of a quaternion that is not 1.
    pub fn read(&self, observation: &[f32], point: &mut [f64]) -> Option<f64> {
        point.iter_mut().zip(self.places()).for_each(|(value, place)| *value = observation[place].into());
        let normalize = |own: &mut [f64]| {
            let (unit, length) = UnitQuaternion::new_and_get(*rotation(own));
            store(unit, own);
            length
        };
        point.chunks_mut(4).take(self.shift()).map(normalize).filter(|length| (length - 1.0).abs() > UNIT).last()
    }

    /// The points of each demonstration. The last has the action of the one before.
    pub fn read_all(&self, shown: &[Shown]) -> Result<Vec<Points>, String> {
        let read = |(number, one): (usize, &Shown)| {
            let mut points = Points::zeros(self.channels() + self.shift(), one.steps + 1);
            for (step, observation) in one.observations.chunks_exact(one.width).enumerate() {
                if let Some(length) = self.read(observation, &mut points[step]) {
                    let cause = format!("a quaternion has length {length:.3} at step {step} of episode {number}");
                    return Err(format!("{cause}; each of `rotations` names the w, x, y and z of one of length 1"));
                }
                let action = &one.actions[step.min(one.steps - 1) * self.action_width..];
                let own = &mut points[step][self.states() + self.shift()..];
                own.iter_mut().zip(action).for_each(|(value, &acted)| *value = acted.into());
            }
            Ok(points)
        };
        shown.iter().enumerate().map(read).collect()
    }

    /// Writes how `to` differs from `from`, in as many channels as `change` has. A turn is the shorter way round.
    #[inline]
    pub fn minus(&self, to: &[f64], from: &[f64], change: &mut [f64]) {
        let shift = self.shift();
        for own in 0..shift {
            let between = rotation(&from[4 * own..]).inverse() * rotation(&to[4 * own..]);
            change[3 * own..][..3].copy_from_slice(between.scaled_axis().as_slice());
        }
        let pairs = to[4 * shift..].iter().zip(&from[4 * shift..]);
        change[3 * shift..].iter_mut().zip(pairs).for_each(|(change, (to, from))| *change = to - from);
    }

    /// Moves a point by a multiple of a change.
    pub fn add(&self, point: &mut [f64], factor: f64, change: &[f64]) {
        let shift = self.shift();
        for own in 0..shift {
            turn(&mut point[4 * own..], factor * Vector3::from_column_slice(&change[3 * own..][..3]));
        }
        add_scaled(&mut point[4 * shift..], factor, &change[3 * shift..]);
    }

    /// Moves a point in one channel.
    pub fn nudge(&self, point: &mut [f64], channel: usize, by: f64) {
        match channel < 3 * self.shift() {
            true => turn(&mut point[channel / 3 * 4..], Vector3::ith(channel % 3, by)),
            false => point[channel + self.shift()] += by,
        }
    }

    /// The mean of the demonstrations at each time from 0 to `last`, given the time of each of their points.
    pub fn mean(&self, demonstrations: &[Points], times: &[Vec<f64>], last: usize) -> Points {
        let (mut change, mut mean) = (vec![0.0; self.channels()], Points::zeros(demonstrations[0][0].len(), last + 1));
        for (number, (points, times)) in demonstrations.iter().zip(times).enumerate() {
            for (time, (step, share)) in super::warp::inverse(times, last).enumerate() {
                let mut point = points[step].to_vec();
                self.minus(&points[step + 1], &point, &mut change);
                self.add(&mut point, share, &change);
                if number == 0 {
                    mean[time].copy_from_slice(&point);
                }
                self.minus(&point, &mean[time], &mut change);
                self.add(&mut mean[time], 1.0 / (number + 1) as f64, &change);
            }
        }
        // A quaternion and its negative are one rotation. This keeps to whichever does not jump.
        for (time, own) in (1..=last).flat_map(|time| (0..self.shift()).map(move |own| (time, 4 * own))) {
            if rotation(&mean[time][own..]).dot(&rotation(&mean[time - 1][own..])) < 0.0 {
                mean[time][own..][..4].iter_mut().for_each(|value| *value = -*value);
            }
        }
        mean
    }

    /// The mean square of each channel of the differences between these pairs of points.
    pub fn squares<'a>(&self, pairs: impl Iterator<Item = (&'a [f64], &'a [f64])>) -> Vec<f64> {
        let (mut change, mut sums, mut count) = (vec![0.0; self.channels()], vec![0.0; self.channels()], 0.0f64);
        for (to, from) in pairs {
            self.minus(to, from, &mut change);
            sums.iter_mut().zip(&change).for_each(|(sum, change)| *sum += change * change);
            count += 1.0;
        }
        sums.into_iter().map(|sum| sum / count.max(1.0)).collect()
    }
}
