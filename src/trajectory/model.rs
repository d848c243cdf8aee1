//! Dynamics that are fitted to the demonstrations: one model for all of them, or one for each aligned time.
//!
//! A step's change of velocity, rates and other values is linear in those and in the action, all in the body's own axes.
//! Positions and the rotation follow by integration. Even the length of a step is fitted.

use nalgebra::{DMatrix, DVector, UnitQuaternion, Vector3};
use serde::{Deserialize, Serialize};

use super::em::OVERSAMPLING;
use super::points::{add_scaled, dot};
use super::shape::{rotation, turn};
use super::{Aligning, Points, Shape};
use crate::math;

/// Keeps a regression solvable where a feature barely varies, as a share of that feature's variance.
const RIDGE: f64 = 1e-4;

#[derive(Clone, Serialize, Deserialize)]
pub struct Model {
    time_step: f64,
    /// The steps between knots.
    spacing: f64,
    /// For each knot and each output, a coefficient for each feature and then a constant.
    knots: Points,
}

/// A model at one time.
pub struct Local<'a> {
    shape: &'a Shape,
    time_step: f64,
    coefficients: Vec<f64>,
    features: Vec<f64>,
    outputs: Vec<f64>,
}

/// The places in a point of the positions, the velocities and the rates, of the first output, and of the actions.
fn places(shape: &Shape) -> [usize; 5] {
    let [_, positions, velocities, rates, _, actions] = shape.groups();
    let first = if velocities.is_empty() { positions.start } else { velocities.start };
    [positions.start, velocities.start, rates.start, first, actions.start].map(|channel| channel + shape.shift())
}

fn is_rigid(shape: &Shape) -> bool {
    !shape.groups()[3].is_empty()
}

fn three(values: &[f64]) -> Vector3<f64> {
    Vector3::from_column_slice(&values[..3])
}

/// Writes a point's features. Returns the rotation of a rigid body half way through a step of this length.
fn features(shape: &Shape, point: &[f64], time_step: f64, features: &mut Vec<f64>) -> Option<UnitQuaternion<f64>> {
    let [_, _, rates, first, _] = places(shape);
    features.clear();
    features.extend(&point[first..]);
    is_rigid(shape).then(|| {
        let mut body = rotation(point)
            * UnitQuaternion::new_unchecked(nalgebra::Quaternion::from_parts(
                1.0,
                0.25 * time_step * three(&point[rates..]),
            ));
        body.renormalize();
        let velocity = body.inverse_transform_vector(&three(features));
        features[..3].copy_from_slice(velocity.as_slice());
        // Gravity's coefficient is learned like any other.
        features.extend(&body.inverse_transform_vector(&Vector3::z()));
        body
    })
}

impl Local<'_> {
    fn predict(coefficients: &[f64], features: &[f64]) -> impl Iterator<Item = f64> {
        coefficients.chunks_exact(features.len() + 1).map(|row| dot(row, features) + row[features.len()])
    }

    /// Moves a point on by a share of a step, under its own actions.
    pub fn advance(&mut self, point: &mut [f64], share: f64) {
        let ([positions, velocities, rates, first, _], time_step) = (places(self.shape), share * self.time_step);
        let body = features(self.shape, point, time_step, &mut self.features);
        self.outputs.clear();
        self.outputs.extend(Self::predict(&self.coefficients, &self.features).map(|change| share * change));
        if let Some(body) = body {
            let push = body * three(&self.outputs);
            self.outputs[..3].copy_from_slice(push.as_slice());
            turn(point, time_step * (three(&point[rates..]) + 0.5 * three(&self.outputs[3..])));
        }
        for axis in 0..rates - velocities {
            point[positions + axis] += time_step * (point[velocities + axis] + 0.5 * self.outputs[axis]);
        }
        add_scaled(&mut point[first..], 1.0, &self.outputs);
    }
}

/// Rows of features and then outputs, each with its aligned time in steps.
pub struct Samples {
    pub times: Vec<f64>,
    rows: Points,
    features: usize,
}

impl Samples {
    /// A row for each run of `window` steps of one demonstration, which holds their mean.
    pub fn of(shape: &Shape, points: &Points, times: &[u32], (time_step, window): (f64, usize)) -> Self {
        let ([_, _, _, first, end], mut row, mut steps) = (places(shape), Vec::new(), Vec::new());
        for (from, to) in points.rows().zip(points.rows().skip(1)) {
            let body = features(shape, from, time_step, &mut row);
            let mut change = Vec::from_iter((first..end).map(|place| to[place] - from[place]));
            if let Some(push) = body.map(|body| body.inverse_transform_vector(&three(&change))) {
                change[..3].copy_from_slice(push.as_slice());
            }
            steps.push([&row[..], &change].concat());
        }
        let window = window.min(steps.len());
        let mut rows = Points::zeros(steps[0].len(), steps.len() + 1 - window);
        for (index, run) in steps.windows(window).enumerate() {
            run.iter().for_each(|step| add_scaled(&mut rows[index], 1.0 / window as f64, step));
        }
        let times = times[..steps.len()].windows(window).map(|run| math::mean(run) / OVERSAMPLING as f64).collect();
        Self { times, rows, features: row.len() }
    }

    /// How each output of a row differs from what a model predicts.
    pub fn errors(&self, shape: &Shape, model: &Model, row: usize) -> Vec<f64> {
        let ((features, outputs), local) = (self.rows[row].split_at(self.features), model.at(shape, self.times[row]));
        Local::predict(&local.coefficients, features).zip(outputs).map(|(ours, seen)| seen - ours).collect()
    }
}

/// The weighted mean of rows, and their sums of products about it.
struct Moments {
    weight: f64,
    mean: DVector<f64>,
    products: DMatrix<f64>,
}

impl Moments {
    fn of<'a>(width: usize, rows: impl Iterator<Item = (f64, &'a [f64])> + Clone) -> Self {
        let (mut mean, mut products, mut centred) = (vec![0.0; width], vec![0.0; width * width], vec![0.0; width]);
        let weight: f64 = rows.clone().map(|(weight, _)| weight).sum();
        rows.clone().for_each(|(own, row)| add_scaled(&mut mean, own / weight, row));
        for (own, row) in rows {
            centred.copy_from_slice(row);
            add_scaled(&mut centred, -1.0, &mean);
            products
                .chunks_exact_mut(width)
                .zip(&centred)
                .for_each(|(sums, value)| add_scaled(sums, own * value, &centred));
        }
        Self { weight, mean: mean.into(), products: DMatrix::from_vec(width, width, products) }
    }

    /// The coefficients of the least-squares fit of these sums of products that passes through the mean.
    fn regress(&self, products: &DMatrix<f64>, ridge: &DVector<f64>) -> Vec<f64> {
        let (count, outputs) = (ridge.len(), self.mean.len() - ridge.len());
        let gram = products.view((0, 0), (count, count)) + DMatrix::from_diagonal(ridge);
        let slopes = gram.cholesky().map(|factors| factors.solve(&products.view((0, count), (count, outputs))));
        let slopes = slopes.unwrap_or_else(|| DMatrix::zeros(count, outputs));
        let rows = slopes.as_slice().chunks_exact(count).zip(&self.mean.as_slice()[count..]);
        rows.flat_map(|(own, mean)| own.iter().copied().chain([mean - dot(own, self.mean.as_slice())])).collect()
    }
}

impl Model {
    /// The global model, and the local ones if the settings have a bandwidth.
    pub fn fit(shape: &Shape, demonstrations: &[Points], times: &[Vec<u32>], settings: &Aligning) -> [Self; 2] {
        let (time_step, bandwidth) = (time_step(shape, demonstrations), f64::from(settings.bandwidth));
        let sample =
            |(points, times): (_, &Vec<u32>)| Samples::of(shape, points, times, (time_step, settings.model_window));
        let samples = Vec::from_iter(demonstrations.iter().zip(times).map(sample));
        let mut rows = Vec::from_iter(samples.iter().flat_map(|own| own.times.iter().copied().zip(own.rows.rows())));
        rows.sort_by(|a, b| a.0.total_cmp(&b.0));
        let width = rows[0].1.len();
        let all = Moments::of(width, rows.iter().map(|&(_, row)| (1.0, row)));
        let variances = all.products.diagonal().rows(0, samples[0].features) / all.weight;
        let ridge = |weight: f64| variances.map(|variance| RIDGE * weight * (variance + 1e-12));
        let coefficients = all.regress(&all.products, &ridge(all.weight));
        let global = Self { time_step, spacing: 1.0, knots: Points::new(coefficients.len(), coefficients) };
        if bandwidth == 0.0 {
            return [global.clone(), global];
        }

        let spacing = (0.5 * bandwidth).max(1.0);
        let near = |knot: usize| {
            let centre = knot as f64 * spacing;
            // Where the demonstrations leave a gap, the nearest of their steps speak for it.
            let after = rows.partition_point(|row| row.0 < centre);
            let gap = rows[after.saturating_sub(1)..].iter().take(2).map(|row| (row.0 - centre).abs());
            let deviation = gap.fold(f64::INFINITY, f64::min).max(bandwidth);
            let [from, to] = [-3.0, 3.0].map(|reach| rows.partition_point(|row| row.0 < centre + reach * deviation));
            let weigh =
                |&(time, row)| (math::exp(-0.5 * (time - centre) * (time - centre) / (deviation * deviation)), row);
            Moments::of(width, Vec::from_iter(rows[from..to].iter().map(weigh)).into_iter())
        };
        let locals = Vec::from_iter((0..=(rows[rows.len() - 1].0 / spacing) as usize + 1).map(near));
        // Slopes that all times share, from how steps differ at one time. What the state hides is the same there, and
        // so does not bias them as it does the global ones.
        let shrinkage = f64::from(settings.shrinkage);
        let shared = locals.iter().map(|own| &own.products).sum::<DMatrix<f64>>()
            * (shrinkage / locals.iter().map(|own| own.weight).sum::<f64>());
        let knots =
            locals.iter().flat_map(|own| own.regress(&(&own.products + &shared), &ridge(own.weight + shrinkage)));
        let knots = Points::new(global.knots[0].len(), knots.collect());
        [global, Self { time_step, spacing, knots }]
    }

    /// The channels whose next values a model gives: all of the state, but rotations that have no rates.
    pub fn covers(shape: &Shape) -> Vec<usize> {
        (0..3 * usize::from(is_rigid(shape))).chain(3 * shape.shift()..shape.states()).collect()
    }

    /// The channels that it predicts by regression.
    pub fn outputs(shape: &Shape) -> std::ops::Range<usize> {
        places(shape)[3] - shape.shift()..shape.states()
    }

    /// Whether it has the coefficients that points of this shape call for.
    pub fn fits(&self, shape: &Shape) -> bool {
        let outputs = Self::outputs(shape).len();
        let features = outputs + shape.action_width() + 3 * usize::from(is_rigid(shape));
        self.spacing >= 1.0 && self.knots.has_rows_of(outputs * (features + 1))
    }

    pub fn time_step(&self) -> f64 {
        self.time_step
    }

    /// The model at this step of the trajectory.
    pub fn at<'a>(&self, shape: &'a Shape, step: f64) -> Local<'a> {
        let place = (step / self.spacing).min((self.knots.len() - 1) as f64);
        let (before, share) = (&self.knots[place as usize], place.fract());
        let coefficients = before.iter().zip(&self.knots[place.ceil() as usize]).map(|(a, b)| a + share * (b - a));
        Local {
            shape,
            time_step: self.time_step,
            coefficients: coefficients.collect(),
            features: vec![],
            outputs: vec![],
        }
    }
}

/// The length of a step, in the unit that the velocities are per.
fn time_step(shape: &Shape, demonstrations: &[Points]) -> f64 {
    let ([positions, velocities, rates, ..], mut along, mut squares) = (places(shape), 0.0, f64::MIN_POSITIVE);
    for (from, to) in demonstrations.iter().flat_map(|points| points.rows().zip(points.rows().skip(1))) {
        for axis in 0..rates - velocities {
            let speed = 0.5 * (from[velocities + axis] + to[velocities + axis]);
            along += speed * (to[positions + axis] - from[positions + axis]);
            squares += speed * speed;
        }
    }
    along / squares
}
