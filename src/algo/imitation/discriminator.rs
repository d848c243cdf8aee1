//! A classifier of the expert's rows against the policy's.

use serde::{Deserialize, Serialize};

use crate::algo::{Diagnostics, Needs, Scorer};
use crate::env::select_rows;
use crate::nn::tape::{self, Matrix, MeanTo, Vector, constant};
use crate::nn::{Activation, Adam, Init, Network, Parameter, Vision};
use crate::seed::{Rng, Seed};
use crate::settings::range;

/// The settings of a discriminator.
#[derive(Clone, Serialize, Deserialize)]
pub struct DiscriminatorSettings {
    /// The widths of its hidden layers.
    #[serde(deserialize_with = "range::layers")]
    pub discriminator_hidden: Vec<usize>,
    /// `tanh` or `relu`.
    pub discriminator_activation: Activation,
    /// Adam's learning rate.
    #[serde(deserialize_with = "range::positive")]
    pub discriminator_learning_rate: f32,
    /// The gradient steps after each rollout.
    #[serde(deserialize_with = "range::count")]
    pub discriminator_updates: usize,
    /// The rows from each side in one gradient step.
    #[serde(deserialize_with = "range::count")]
    pub discriminator_batch_size: usize,
    /// It trains on this many of the rollout's last steps. 0 means all of them.
    #[serde(deserialize_with = "range::count_or_zero")]
    pub discriminator_window: usize,
    /// The weight of the squared slope of the logit, between the two sides' rows (Thanh-Tung et al. 2019).
    #[serde(deserialize_with = "range::non_negative")]
    pub gradient_penalty: f32,
}

impl DiscriminatorSettings {
    /// An untrained network of this shape, for rows of `width` values.
    pub fn scorer(&self, vision: Vision, width: usize, seed: Seed) -> Scorer {
        let (hidden, activation) = (&self.discriminator_hidden, self.discriminator_activation);
        let rng = &mut seed.stream("discriminator");
        Scorer::new(Network::seeing(vision, width, hidden, 1, activation, Init::Uniform, rng))
    }

    /// Adds to a learner's needs those of training and asking a network of this shape: over `steps` steps, in rounds
    /// of `round`.
    pub fn added_to(&self, needs: Needs, width: usize, steps: u64, round: f64) -> Needs {
        let (pass, batch) = (Network::cost(width, &self.discriminator_hidden, 1), self.discriminator_batch_size as f64);
        let units = width + self.discriminator_hidden.iter().sum::<usize>();
        Needs {
            demonstrations: true,
            cost: needs.cost + steps as f64 * pass * (1.0 + 12.0 * batch * self.discriminator_updates as f64 / round),
            floats: needs.floats + 5.0 * pass + 4.0 * batch * units as f64,
            floats_per_demonstration_step: 1.5 * width as f64,
            ..needs
        }
    }
}

/// The function of a row that a discriminator trains.
pub trait Logit {
    /// The length of a row.
    fn width(&self) -> usize;
    /// Takes raw rows into account in its standardisation.
    fn observe(&mut self, rows: &[f32]);
    /// Turns raw rows into those that the other methods take.
    fn standardize(&self, rows: &mut [f32]);
    /// Its value for each row.
    fn infer(&self, rows: &[f32]) -> Vec<f32>;
    /// The same on a new tape.
    fn trace(&self, rows: &[f32]) -> Vector;
    /// The slope of each of its networks at each row, on new tapes.
    fn slopes(&self, rows: &[f32]) -> Vec<Matrix>;
    /// All that is trained.
    fn parameters(&mut self) -> Vec<&mut Parameter>;
}

impl Logit for Scorer {
    fn width(&self) -> usize {
        self.network.inputs()
    }

    fn observe(&mut self, rows: &[f32]) {
        self.normalizer.observe(rows);
    }

    fn standardize(&self, rows: &mut [f32]) {
        self.normalizer.apply(rows);
    }

    fn infer(&self, rows: &[f32]) -> Vec<f32> {
        self.network.infer(rows)
    }

    fn trace(&self, rows: &[f32]) -> Vector {
        tape::column(self.network.trace(rows))
    }

    fn slopes(&self, rows: &[f32]) -> Vec<Matrix> {
        vec![self.network.input_gradient(rows)]
    }

    fn parameters(&mut self) -> Vec<&mut Parameter> {
        vec![&mut self.network.parameter]
    }
}

/// Estimates ln(expert density / policy density) of raw rows. It standardises them itself, in training and in use.
#[derive(Serialize, Deserialize)]
pub struct Discriminator<L = Scorer> {
    /// The settings.
    pub settings: DiscriminatorSettings,
    /// What it trains.
    pub logit: L,
    adam: Adam,
    batches: Rng,
}

impl Discriminator {
    /// An untrained discriminator that is one network, of rows of `width` values.
    pub fn plain(settings: DiscriminatorSettings, vision: Vision, width: usize, seed: Seed) -> Self {
        Self::new(settings.scorer(vision, width, seed), settings, seed)
    }
}

impl<L: Logit> Discriminator<L> {
    /// A discriminator that trains this function.
    pub fn new(logit: L, settings: DiscriminatorSettings, seed: Seed) -> Self {
        Self { settings, logit, adam: Adam::default(), batches: seed.stream("discriminator batches") }
    }

    /// The logit of "expert" for each row.
    pub fn logits(&self, mut rows: Vec<f32>) -> Vec<f32> {
        self.logit.standardize(&mut rows);
        self.logit.infer(&rows)
    }

    /// As many of `count` rows as one round of [`Self::fit`] can use: all of them, or else a draw.
    pub fn enough_of(&mut self, count: usize) -> Vec<usize> {
        let most = self.settings.discriminator_updates * self.settings.discriminator_batch_size;
        if count <= most { (0..count).collect() } else { self.batches.choose(most, count) }
    }

    /// Takes one round of gradient steps.
    pub fn fit(&mut self, expert: &[f32], policy: &[f32], annealing: f32, log: &mut Diagnostics) {
        let (width, size) = (self.logit.width(), self.settings.discriminator_batch_size);
        let window = self.settings.discriminator_window * width;
        let policy = if window == 0 { policy } else { &policy[policy.len().saturating_sub(window)..] };
        for update in 0..self.settings.discriminator_updates {
            let sides =
                [expert, policy].map(|side| select_rows(side, width, &self.batches.choose(size, side.len() / width)));
            let mut rows = sides.concat();
            if update == 0 {
                self.logit.observe(&rows);
            }
            self.logit.standardize(&mut rows);

            // The cross-entropy is softplus(−logit) for the expert and softplus(logit) for the policy.
            let signs = constant([vec![-1.0; size], vec![1.0; size]].concat());
            let mistakes = self.logit.trace(&rows) * signs;
            let right = tape::values(&mistakes).iter().filter(|&&mistake| mistake < 0.0).count();
            log.record("discriminator_accuracy", right as f32 / (2 * size) as f32);
            log.record("discriminator_loss", tape::descend(tape::softplus(mistakes).mean()));

            if self.settings.gradient_penalty > 0.0 {
                let (between, policy) = rows.split_at_mut(size * width);
                for (between, policy) in between.chunks_exact_mut(width).zip(policy.chunks_exact(width)) {
                    let share = self.batches.unit();
                    between.iter_mut().zip(policy).for_each(|(value, other)| *value += share * (other - *value));
                }
                for slopes in self.logit.slopes(between) {
                    tape::descend(tape::row_norms(slopes).square().mean() * self.settings.gradient_penalty);
                }
            }
            self.adam.step(self.settings.discriminator_learning_rate * annealing, &mut self.logit.parameters());
        }
    }
}
