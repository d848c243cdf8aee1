//! One intended trajectory from several imperfect demonstrations of it, and its flight (Coates, Abbeel and Ng 2008).

mod control;
mod ddp;
mod distance;
mod em;
mod model;
mod points;
mod priors;
mod settings;
mod shape;
mod smoother;
mod study;
#[cfg(test)]
mod tests;
mod warp;

pub use control::{Control, Controller, Flight};
pub use distance::distance;
use em::{Fit, OVERSAMPLING};
use model::Model;
pub use points::Points;
pub use priors::Prior;
use serde::{Deserialize, Serialize};
pub use settings::{Aligning, Places};
use shape::Shape;
pub use study::{Signal, Study};

/// The most numbers that the smoother may hold: 2 GiB.
const MAX_BAND: f64 = (1 << 28) as f64;

/// A demonstration's rows.
#[derive(Clone, Copy)]
pub struct Shown<'a> {
    /// The floats of each observation.
    pub observations: &'a [f32],
    /// How many each has.
    pub width: usize,
    /// One fewer than there are observations.
    pub steps: usize,
    /// The continuous action after each observation but the last, or none at all.
    pub actions: &'a [f32],
}

/// What was inferred from a set of demonstrations.
#[derive(Clone, Serialize, Deserialize)]
#[serde(remote = "Self")]
pub struct Course {
    shape: Shape,
    /// The intended point at each step.
    path: Points,
    /// The global model, and the one that is flown by.
    models: Option<[Model; 2]>,
    /// The variance of the demonstrations about the path, in each channel.
    scatter: Vec<f64>,
    /// The demonstrations that were no outliers, by number.
    pub kept: Vec<usize>,
    /// For each of those, the half step of the path at which each of its observations lies.
    times: Vec<Vec<u32>>,
    /// The deviation of the noise in each channel.
    noise: Vec<f64>,
    /// The chance that a demonstration's step takes it 0, 1, 2… half steps along the path.
    pub strides: Vec<f64>,
    /// A lower bound on the log-likelihood of an observation, after each iteration under each model in turn.
    pub objectives: Vec<Vec<f64>>,
}

crate::codec::checked!(Course, "the trajectory, its values and its models do not fit together");

impl Course {
    /// Infers the trajectory, each demonstration's timing and, where there are actions, the dynamics.
    pub fn infer(shown: &[Shown], settings: &Aligning) -> Result<Self, String> {
        let (shape, priors) = settings.on(shown[0].width, shown[0].actions.len() / shown[0].steps)?;
        let steps = shown.iter().map(|one| one.steps).sum::<usize>() / shown.len();
        if (2 * OVERSAMPLING * steps) as f64 * (shape.channels() * shape.channels()) as f64 > MAX_BAND {
            let advice = "name fewer in `values`, or thin the steps out";
            return Err(format!("{} values over {steps} steps would take more than 2 GiB; {advice}", shape.channels()));
        }
        let all = shape.read_all(shown)?;
        let kept =
            distance::usual(&Vec::from_iter(all.iter().map(|points| shape.line(points))), settings.outlier.into());
        let demonstrations = Vec::from_iter(kept.iter().map(|&number| all[number].clone()));
        let mut fit = Fit::coarse_to_fine(&shape, &demonstrations, settings, &priors)?;
        let (mut objectives, mut models) = (vec![fit.iterate(None)?], None);
        if shape.action_width() > 0 {
            // Each round's models come from the last alignment, and shape the next.
            for round in 0..=settings.rounds {
                fit.recentre();
                let fitted = Model::fit(&shape, &demonstrations, &fit.times, settings);
                let [_, model] = models.insert(fitted);
                objectives.extend((round < settings.rounds).then(|| fit.iterate(Some(model))).transpose()?);
            }
        }
        Ok(Self {
            path: fit.path.select((0..fit.path.len()).step_by(OVERSAMPLING)),
            scatter: fit.scatter(),
            noise: fit.noise.iter().map(|variance| variance.sqrt()).collect(),
            strides: fit.strides,
            times: fit.times,
            shape,
            kept,
            models,
            objectives,
        })
    }

    fn is_sound(&self) -> bool {
        let Self { shape, path, models, scatter, .. } = self;
        shape.is_sound()
            && shape.states().checked_add(shape.action_width()) == Some(scatter.len())
            && path.has_rows_of(shape.channels() + shape.shift())
            && path.rows().flatten().chain(scatter).all(|value| value.is_finite())
            && scatter.iter().all(|&variance| variance > 0.0)
            && models.is_some() == (shape.action_width() > 0)
            && models.iter().flatten().all(|model| model.fits(shape))
    }

    /// The floats of the observations that it was inferred from.
    pub fn observation_width(&self) -> usize {
        self.shape.width
    }

    /// The steps of the trajectory.
    pub fn steps(&self) -> usize {
        self.path.len() - 1
    }

    /// The name of each value of the trajectory, and the values at each step.
    pub fn table(&self) -> (Vec<String>, Points) {
        self.shape.table(&self.path)
    }

    /// For each demonstration that was kept, the step of the trajectory at which each of its observations lies.
    pub fn alignment(&self) -> impl Iterator<Item = impl Iterator<Item = f64>> {
        self.times.iter().map(|times| times.iter().map(|&time| f64::from(time) / OVERSAMPLING as f64))
    }

    /// The name of each channel, and the deviation of its noise.
    pub fn noise(&self) -> impl Iterator<Item = (String, f64)> {
        self.noise.iter().enumerate().map(|(channel, &deviation)| (self.shape.name(channel), deviation))
    }

    /// The places of the observation in which paths are compared: the positions, or else all that is no rotation.
    pub fn compared(&self) -> &[usize] {
        self.shape.compared()
    }

    /// The trajectory in those places.
    pub fn line(&self) -> Points {
        self.shape.line(&self.path)
    }

    /// The mean of these demonstrations in those places, with each stretched evenly to their mean length.
    pub fn plain_mean(&self, shown: &[Shown]) -> Result<Points, String> {
        let demonstrations = self.shape.read_all(shown)?;
        let last = em::mean_steps(&demonstrations);
        Ok(self.shape.line(&self.shape.mean(&demonstrations, &warp::even(&demonstrations, last), last)))
    }
}

impl Shown<'_> {
    /// Its observations in these places.
    pub fn line(&self, places: &[usize]) -> Points {
        let rows = self.observations.chunks_exact(self.width);
        Points::new(places.len(), rows.flat_map(|row| places.iter().map(|&place| row[place].into())).collect())
    }
}
