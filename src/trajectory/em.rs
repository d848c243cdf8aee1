//! Expectation maximisation over the hidden trajectory, each demonstration's timing and drift, and the noise.
//!
//! Point j of a demonstration is the hidden point at time τⱼ, plus a drift that is a random walk, plus noise. Each step
//! below maximises one lower bound on the likelihood in some of its arguments, so on a linear problem that never falls.

use super::priors::Held;
use super::smoother::{Smoother, Terms};
use super::{Aligning, Model, Points, Shape, warp};
use crate::math;

/// The hidden steps in a step of the demonstrations' mean pace.
pub const OVERSAMPLING: usize = 2;
/// A step may always advance by this many hidden ones, and for a short demonstration by up to the second.
const STRIDES: [usize; 2] = [6, 64];
/// How far a time may move in an iteration, in hidden steps: at the coarsest resolution, and at the others.
const RADII: [usize; 2] = [128, 12];
/// The fewest steps at the coarsest resolution, and the most of the signals' variance that one of them may change by.
const COARSEST: (usize, f64) = (48, 0.1);
/// The least variance of noise, as a share of its channel's.
const FLOOR: f64 = 1e-7;
/// The hidden steps over which a path is smoothed before that is learned, to the fourth power.
const FIRST_SMOOTHING: f64 = 256.0;
/// EM ends when an iteration gains less than this for each observed number.
const CONVERGED: f64 = 1e-5;

pub fn mean_steps(demonstrations: &[Points]) -> usize {
    demonstrations.iter().map(|points| points.len() - 1).sum::<usize>().div_ceil(demonstrations.len())
}

/// The state of EM at one resolution.
pub struct Fit<'a> {
    shape: &'a Shape,
    settings: &'a Aligning,
    demonstrations: Vec<Points>,
    /// The steps of the originals in one of these.
    thinning: usize,
    radius: usize,
    /// The variance of each channel over all demonstrations.
    spread: Vec<f64>,
    priors: Vec<Held>,
    pub times: Vec<Vec<u32>>,
    pub path: Points,
    /// The variance of each channel of each hidden point.
    doubt: Points,
    drifts: Vec<Points>,
    /// The variance of an observation's noise in each channel.
    pub noise: Vec<f64>,
    /// That of the hidden trajectory's departures from its dynamics.
    process: Vec<f64>,
    pub strides: Vec<f64>,
}

impl<'a> Fit<'a> {
    /// Aligns thinned-out demonstrations and then ever finer ones, so that time and memory grow only with their length.
    pub fn coarse_to_fine(
        shape: &'a Shape,
        demonstrations: &[Points],
        settings: &'a Aligning,
        priors: &[Held],
    ) -> Result<Self, String> {
        let (steps, shortest) = (mean_steps(demonstrations), demonstrations.iter().map(Points::len).min());
        if let Some(short) = shortest.map(|rows| rows - 1).filter(|short| short * STRIDES[1] < 2 * OVERSAMPLING * steps)
        {
            let cause = format!("an episode has {short} steps and their mean is {steps}");
            return Err(format!(
                "{cause}, so they are not of one trajectory; `filter.length` leaves such episodes out"
            ));
        }
        let spread = spread(shape, demonstrations);
        let change = |gap: usize| {
            let squares = shape.squares(demonstrations.iter().flat_map(|own| own.rows().skip(gap).zip(own.rows())));
            math::mean(&Vec::from_iter((0..shape.states()).map(|channel| squares[channel] / spread[channel])))
        };
        let (mut thinning, noise) = (1, change(1));
        while steps / (2 * thinning) >= COARSEST.0 && change(2 * thinning) - noise < COARSEST.1 {
            thinning *= 2;
        }
        let mut times = warp::even(demonstrations, 1);
        for level in 0.. {
            let thin = |own: &Points| {
                let (last, kept) = (own.len() - 1, (own.len() - 1).div_ceil(thinning));
                own.select((0..=kept).map(|step| (step * last + kept / 2) / kept))
            };
            let demonstrations = Vec::from_iter(demonstrations.iter().map(thin));
            let last = OVERSAMPLING * mean_steps(&demonstrations);
            let finer = |(coarse, own): (&Vec<f64>, &Points)| {
                let scale = (coarse.len() - 1) as f64 / (own.len() - 1) as f64;
                Vec::from_iter((0..own.len()).map(|step| warp::between(coarse, step as f64 * scale)))
            };
            let near =
                Vec::from_iter(warp::recentred(&times, times.len(), last).iter().zip(&demonstrations).map(finer));
            let needed = demonstrations.iter().map(|own| (2 * last).div_ceil(own.len() - 1)).fold(STRIDES[0], Ord::max);
            let mut fit = Self {
                path: shape.mean(&demonstrations, &near, last),
                times: whole(&near),
                doubt: Points::zeros(shape.channels(), last + 1),
                drifts: demonstrations.iter().map(|own| Points::zeros(shape.channels(), own.len())).collect(),
                strides: vec![1.0; needed + 1],
                radius: RADII[level.min(1)],
                spread: spread.clone(),
                priors: priors.into(),
                noise: Vec::new(),
                process: Vec::new(),
                shape,
                settings,
                demonstrations,
                thinning,
            };
            if thinning == 1 {
                return Ok(fit);
            }
            fit.iterate(None)?;
            (times, thinning) = (fit.real_times(), thinning / 2);
        }
        unreachable!("the thinning halves at each level")
    }

    fn observed(&self) -> f64 {
        self.times.iter().map(Vec::len).sum::<usize>() as f64
    }

    fn real_times(&self) -> Vec<Vec<f64>> {
        self.times.iter().map(|own| own.iter().map(|&time| time.into()).collect()).collect()
    }

    /// Brings the path back to the demonstrations' mean pace.
    pub fn recentre(&mut self) {
        let last = self.path.len() - 1;
        let mut times = self.real_times();
        times.push(Vec::from_iter((0..=last).map(|time| time as f64)));
        let mut times = warp::recentred(&times, self.times.len(), last);
        let own = times.split_off(self.times.len());
        (self.path, self.times) = (self.shape.mean(std::slice::from_ref(&self.path), &own, last), whole(&times));
    }

    /// The variance of the demonstrations about the path in each channel, drift included.
    pub fn scatter(&self) -> Vec<f64> {
        let points = self.demonstrations.iter().zip(&self.times).flat_map(|(own, times)| own.rows().zip(times));
        let squares = self.shape.squares(points.map(|(point, &time)| (point, &self.path[time as usize])));
        // One demonstration lies on its own path, which says nothing of what is a large error.
        squares.iter().zip(&self.spread).map(|(square, spread)| square.max(1e-3 * spread)).collect()
    }

    /// Runs EM under a model, or else on the assumption that the path is smooth. Returns the objective at each iteration.
    pub fn iterate(&mut self, model: Option<&Model>) -> Result<Vec<f64>, String> {
        self.priors.iter_mut().for_each(|prior| prior.learn(&self.path, None));
        self.fit_drifts();
        let share = OVERSAMPLING as f64 / (self.times.len() as f64 * FIRST_SMOOTHING);
        if model.is_none() {
            self.process = self.noise.iter().map(|noise| share * noise).collect();
        } else {
            let mut sums = vec![0.0; self.shape.channels()];
            self.dynamics(model).for_each(|channel, _, value| sums[channel] += value * value);
            let mean = |(sum, spread): (&f64, &f64)| sum / self.path.len() as f64 + FLOOR * FLOOR * spread;
            self.process = sums.iter().zip(&self.spread).map(mean).collect();
        }
        self.fit_strides();
        let mut objectives: Vec<f64> = Vec::new();
        // A coarse iteration is cheap, and moves the times furthest.
        while objectives.len() < self.settings.iterations * (self.thinning / 2).clamp(1, 8) {
            self.fit_times();
            let objective = (self.fit_strides() + self.fit_path(model) + self.fit_drifts()) / self.observed();
            if !self.path.rows().flatten().all(|value| value.is_finite()) {
                return Err("the alignment diverged; a prior's `within` may be too small, or a value too large".into());
            }
            let gain = objectives.last().map_or(f64::INFINITY, |before| objective - before);
            objectives.push(objective);
            if gain < CONVERGED * self.shape.channels() as f64 {
                break;
            }
        }
        Ok(objectives)
    }

    fn fit_times(&mut self) {
        let halves = Vec::from_iter(self.noise.iter().map(|noise| 0.5 / noise));
        let doubts = Vec::from_iter(self.doubt.rows().map(|doubt| super::points::dot(doubt, &halves)));
        let prices = Vec::from_iter(self.strides.iter().map(|&chance| -math::ln(chance)));
        let mut change = halves.clone();
        for ((times, points), drift) in self.times.iter_mut().zip(&self.demonstrations).zip(&self.drifts) {
            *times = warp::likeliest(times, (self.path.len() - 1, self.radius), &prices, |step, time| {
                self.shape.minus(&points[step], &self.path[time], &mut change);
                let misses = change.iter().zip(&drift[step]).map(|(change, drift)| change - drift);
                doubts[time] + misses.zip(&halves).map(|(miss, half)| half * miss * miss).sum::<f64>()
            });
        }
    }

    /// Learns the chance of each stride. Returns their part of the objective.
    fn fit_strides(&mut self) -> f64 {
        // A prior of about as many strides as were seen, around the mean pace. Without one, the likeliest times wait
        // and then leap, and the path shakes.
        let (observed, most) = (self.observed(), self.strides.len() - 1);
        let prior = |stride: usize| 1.0 + observed * math::pow(0.5, 1.0 + stride.abs_diff(OVERSAMPLING).pow(2) as f64);
        let mut counts = Vec::from_iter((0..=most).map(prior));
        let strides = self.times.iter().flat_map(|times| times.windows(2)).map(|pair| (pair[1] - pair[0]) as usize);
        strides.for_each(|stride| counts[stride.min(most)] += 1.0);
        let total: f64 = counts.iter().sum();
        self.strides = counts.iter().map(|count| count / total).collect();
        counts.iter().map(|count| count * math::ln(count / total)).sum()
    }

    /// The dynamics, linearised about the path. A channel that no model covers should have a steady rate.
    fn dynamics(&self, model: Option<&Model>) -> Facts {
        let (Self { shape, path, .. }, mut facts) = (self, Facts::default());
        let (channels, share) = (shape.channels(), 1.0 / OVERSAMPLING as f64);
        let covered = model.map_or(Vec::new(), |_| Model::covers(shape));
        let [mut miss, mut before, mut after] = [(); 3].map(|()| vec![0.0; channels]);
        let (mut slopes, mut point) = (Points::zeros(channels, channels), path[0].to_vec());
        for time in 0..path.len() - 1 {
            let index = |step: usize, channel: usize| step * channels + channel;
            if let Some(model) = model {
                let mut local = model.at(shape, time as f64 * share);
                let mut miss_after = |channel: usize, nudge: f64, miss: &mut [f64]| {
                    point.copy_from_slice(&path[time]);
                    shape.nudge(&mut point, channel, nudge);
                    local.advance(&mut point, share);
                    shape.minus(&path[time + 1], &point, miss);
                };
                miss_after(0, 0.0, &mut miss);
                for channel in 0..channels {
                    let nudge = 1e-5 * self.spread[channel].sqrt();
                    miss_after(channel, nudge, &mut slopes[channel]);
                    slopes[channel].iter_mut().zip(&miss).for_each(|(slope, miss)| *slope = (*slope - miss) / nudge);
                }
            }
            std::mem::swap(&mut before, &mut after);
            shape.minus(&path[time + 1], &path[time], &mut after);
            for channel in 0..channels {
                if covered.contains(&channel) {
                    let terms = (0..channels).map(|other| (index(time, other), slopes[other][channel]));
                    facts.add(channel, terms.chain([(index(time + 1, channel), 1.0)]), -miss[channel]);
                } else if time > 0 {
                    let terms = [(time - 1, 1.0), (time, -2.0), (time + 1, 1.0)];
                    facts.add(
                        channel,
                        terms.map(|(at, own)| (index(at, channel), own)),
                        before[channel] - after[channel],
                    );
                }
            }
        }
        facts
    }

    /// One pass of the extended Kalman smoother, and then the process noise and the priors that suit its answer.
    /// Returns their part of the objective.
    fn fit_path(&mut self, model: Option<&Model>) -> f64 {
        let (channels, dynamics) = (self.shape.channels(), self.dynamics(model));
        let (mut smoother, mut change) =
            (Smoother::new(self.path.len() * channels, 2 * channels + 1), vec![0.0; channels]);
        let precisions = Vec::from_iter(self.noise.iter().map(|noise| 1.0 / noise));
        for ((times, points), drift) in self.times.iter().zip(&self.demonstrations).zip(&self.drifts) {
            for ((&time, point), drift) in times.iter().zip(points.rows()).zip(drift.rows()) {
                self.shape.minus(point, &self.path[time as usize], &mut change);
                for (channel, index) in (0..channels).zip(time as usize * channels..) {
                    smoother.observe(&[(index, 1.0)], change[channel] - drift[channel], precisions[channel]);
                }
            }
        }
        dynamics.for_each(|channel, terms, value| smoother.observe(terms, value, 1.0 / self.process[channel]));
        for prior in &self.priors {
            prior.facts(&self.path, channels, |terms, value| smoother.observe(terms, value, prior.precision()));
        }
        let mut objective = smoother.solve();
        smoother.invert();

        let mut sums = vec![(0.0, 0.0); channels];
        dynamics.for_each(|channel, terms, value| {
            sums[channel] = (sums[channel].0 + smoother.square(terms, value), sums[channel].1 + 1.0);
        });
        for ((process, (sum, count)), spread) in self.process.iter_mut().zip(sums).zip(&self.spread) {
            objective += learn_variance(process, sum, count, FLOOR * FLOOR * spread);
        }
        for (time, change) in smoother.mean.chunks_exact(channels).enumerate() {
            self.shape.add(&mut self.path[time], 1.0, change);
            let indices = self.doubt[time].iter_mut().zip(time * channels..);
            indices.for_each(|(doubt, index)| *doubt = smoother.covariance(index, index));
        }
        // The path now holds the change.
        smoother.mean.fill(0.0);
        for prior in &mut self.priors {
            prior.learn(&self.path, Some(&smoother));
            let half = 0.5 * prior.precision();
            prior.facts(&self.path, channels, |terms, value| objective -= half * smoother.square(terms, value));
        }
        objective
    }

    /// Smooths each demonstration's misses into its drift, and takes the rest as noise. Returns their part of the
    /// objective. A drift's variance is tied to the noise's, since left to itself it would explain bad timing away.
    fn fit_drifts(&mut self) -> f64 {
        let (channels, slowness) = (self.shape.channels(), self.settings.drift_steps as f64 / self.thinning as f64);
        let (mut sums, stiffness) = (vec![0.0; channels], slowness.max(2.0) * slowness.max(2.0));
        let drifting = if slowness > 0.0 { self.shape.drifting() } else { 0..0 };
        for ((times, points), drift) in self.times.iter().zip(&self.demonstrations).zip(&mut self.drifts) {
            let mut misses = Points::zeros(channels, times.len());
            for (step, &time) in times.iter().enumerate() {
                self.shape.minus(&points[step], &self.path[time as usize], &mut misses[step]);
                super::points::add_scaled(&mut sums, 1.0, &self.doubt[time as usize]);
            }
            for channel in drifting.clone() {
                let mut smoother = Smoother::new(times.len(), 2);
                smoother.observe(&[(0, 1.0)], 0.0, 1.0);
                (0..times.len()).for_each(|step| smoother.observe(&[(step, 1.0)], misses[step][channel], 1.0));
                (1..times.len()).for_each(|step| smoother.observe(&[(step - 1, -1.0), (step, 1.0)], 0.0, stiffness));
                smoother.solve();
                smoother.mean.iter().enumerate().for_each(|(step, &own)| drift[step][channel] = own);
            }
            // At the best drift, the squares of the noise and of the drift's steps sum to this.
            for (miss, drift) in misses.rows().zip(drift.rows()) {
                (0..channels).for_each(|channel| sums[channel] += miss[channel] * (miss[channel] - drift[channel]));
            }
        }
        let count = self.observed();
        self.noise.resize(channels, 0.0);
        let parts = self.noise.iter_mut().zip(sums).zip(&self.spread);
        parts.map(|((noise, sum), spread)| learn_variance(noise, sum, count, FLOOR * spread)).sum()
    }
}

fn whole(times: &[Vec<f64>]) -> Vec<Vec<u32>> {
    times.iter().map(|own| own.iter().map(|time| time.round() as u32).collect()).collect()
}

/// The variance of each channel, or 1 where it has none. A rotation's is that of its distance from the first.
fn spread(shape: &Shape, demonstrations: &[Points]) -> Vec<f64> {
    let (all, mut centre) = (|| demonstrations.iter().flat_map(Points::rows), demonstrations[0][0].to_vec());
    for (point, count) in all().zip(1..) {
        let plain = centre.iter_mut().zip(point).skip(4 * shape.shift());
        plain.for_each(|(mean, value)| *mean += (value - *mean) / f64::from(count));
    }
    let squares = shape.squares(all().map(|point| (point, &centre[..])));
    squares.into_iter().map(|square| if square > 1e-24 { square } else { 1.0 }).collect()
}

/// Sets a variance to its likeliest above a floor, given a sum of squares. Returns their log-likelihood, but for a constant.
fn learn_variance(variance: &mut f64, sum: f64, count: f64, floor: f64) -> f64 {
    *variance = (sum / count).max(floor);
    -0.5 * (sum / *variance + count * math::ln(*variance))
}

/// Linear functions of a change to the path, each with its channel and the value that it should have.
#[derive(Default)]
struct Facts {
    terms: Vec<(usize, f64)>,
    /// With the end of each one's terms.
    facts: Vec<(usize, usize, f64)>,
}

impl Facts {
    fn add(&mut self, channel: usize, terms: impl IntoIterator<Item = (usize, f64)>, value: f64) {
        self.terms.extend(terms.into_iter().filter(|term| term.1 != 0.0));
        self.facts.push((channel, self.terms.len(), value));
    }

    fn for_each(&self, mut visit: impl FnMut(usize, &Terms, f64)) {
        let mut start = 0;
        for &(channel, end, value) in &self.facts {
            visit(channel, &self.terms[std::mem::replace(&mut start, end)..end], value);
        }
    }
}
