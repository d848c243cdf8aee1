//! Decides whether a file's episodes are episodes of an environment. `demos info` and `run` share it.
//!
//! Boundaries are corrected first, where the right ones are certain. Then come the checks that need no simulator, and
//! last a comparison of steps with a simulator that was calibrated on the environment's own rollouts.

mod boundaries;
mod comparison;
mod continuity;
mod dynamics;
mod hypotheses;
mod predictor;
mod provenance;
mod reference;
mod regression;
mod rewards;
mod simulator;
mod structure;

use boundaries::BoundaryCorrector;
pub use boundaries::Corrections;
use continuity::StepSizes;
use dynamics::{DynamicsCheck, DynamicsReport};
pub(super) use hypotheses::ActionCorrection;
use reference::Reference;
pub use simulator::Method;
use simulator::Simulator;

use super::view::EpisodeView;
use super::{Reading, Recording};
use crate::env::{ActionSpace, Blueprint, Encoding, Failure, Spec};

/// What a comparison with a simulator covered and showed.
#[derive(Clone, Copy, Debug)]
pub struct Evidence {
    /// How the steps were predicted.
    pub method: Method,
    /// Number of steps that were compared. It is at least 1.
    pub step_count: usize,
    /// Number of observation columns that were compared.
    pub column_count: usize,
    /// Mean distance between predicted and recorded next observations, as a fraction of the mean change in a step.
    pub relative_error: f32,
}

/// The outcome of the checks.
pub(super) struct Verdict {
    /// The first fault's location and likely cause.
    pub fault: Option<String>,
    /// Whether that fault is in the rewards, and everything else fits.
    pub is_reward_fault: bool,
    /// A change to the actions that explains the steps much better.
    pub action_correction: Option<ActionCorrection>,
    /// The comparison with a simulator, or why there was none.
    pub evidence: Result<Evidence, String>,
}

/// A file's episodes after their boundaries were corrected and `action_offset` was applied.
pub(super) struct Segmentation<'a> {
    pub episodes: Vec<EpisodeView<'a>>,
    pub corrections: Corrections,
    step_sizes: StepSizes,
}

/// Checks files against one environment.
pub(super) struct Validator {
    spec: Spec,
    encoding: Encoding,
    reference: Option<Reference>,
    simulator: Result<Simulator, Failure>,
}

impl Validator {
    /// Samples the environment. If that fails, only the checks that need no environment are made.
    pub fn new(blueprint: &dyn Blueprint, has_actions: bool) -> Self {
        let encoding = blueprint.encoding();
        let reference = Reference::sample(blueprint, &encoding);
        let simulator = Simulator::create(blueprint, &encoding, reference.as_ref(), has_actions);
        Self { spec: blueprint.spec(), encoding, reference: reference.ok(), simulator }
    }

    /// Finds the episodes of `recording`. An episode that has no steps is returned uncorrected, for the caller to refuse.
    pub fn segment<'a>(&mut self, recording: &'a Recording, reading: &Reading) -> Segmentation<'a> {
        let has_empty_episode = |episodes: &[EpisodeView]| episodes.iter().any(|episode| episode.step_count == 0);
        let mut episodes = recording.view_episodes();
        let step_sizes = StepSizes::measure(&episodes, &self.encoding);
        let action_scale = reading.resolve_action_scale(recording.action_width);
        let mut corrector = BoundaryCorrector {
            step_sizes: &step_sizes,
            reference: self.reference.as_ref(),
            simulator: self.simulator.as_mut().ok(),
            // A file at another time step has another number of rows in a full episode.
            horizon: if reading.time_step == 0.0 { self.spec.horizon } else { usize::MAX },
            action_scale: &action_scale,
            corrections: Corrections::default(),
        };
        if !has_empty_episode(&episodes) {
            episodes = corrector.split_at_resets(&episodes);
            corrector.remove_autoreset_rows(&mut episodes);
            corrector.drop_false_last_observations(&mut episodes);
            episodes = episodes.iter().map(|episode| episode.shift_actions(reading.action_offset)).collect();
        }
        if !has_empty_episode(&episodes) {
            corrector.correct_ends(&mut episodes);
        }
        let corrections = corrector.corrections;
        Segmentation { episodes, corrections, step_sizes }
    }

    /// Checks a file. `used_episodes` are the non-empty parts of `segmentation` that are neither filtered out nor cut.
    pub fn check(
        &mut self,
        recording: &Recording,
        reading: &Reading,
        segmentation: Segmentation,
        used_episodes: &[EpisodeView],
        is_retimed: bool,
    ) -> Verdict {
        let Segmentation { episodes, mut step_sizes, .. } = segmentation;
        let reference = self.reference.as_ref();
        let horizon = self.spec.horizon.saturating_sub(reading.action_offset.unsigned_abs().into());
        let action_scale = reading.resolve_action_scale(recording.action_width);
        let DynamicsReport { evidence, fault: dynamics_fault, reward_fault, worst_steps } = match &mut self.simulator {
            Ok(_) if is_retimed => DynamicsReport::without_evidence("the file has another time step"),
            Ok(simulator) => DynamicsCheck::new(simulator, reference, used_episodes, &action_scale).run(
                &step_sizes,
                reading,
                horizon,
            ),
            Err(failure) => DynamicsReport::without_evidence(&failure.to_string()),
        };

        let is_replayed = evidence.as_ref().is_ok_and(|evidence| evidence.method != Method::Regression);
        // Steps that the environment reproduces are right, however odd they look.
        let is_reproduced = is_replayed && dynamics_fault.is_none();
        if let Some(reference) = reference {
            step_sizes.include(&reference.step_sizes);
        }
        let find_spec_mismatch =
            || provenance::find_spec_mismatch(recording.env_spec.as_ref()?, self.encoding.env_spec.as_ref()?);
        // An image, or a well-regulated signal of one or two columns, is as rough as shuffled rows. There roughness
        // only explains a mismatch with a simulator.
        let width = recording.observation_width;
        let may_be_image = reference.is_none() && (width > continuity::MAX_COLUMNS || !self.encoding.is_plain());
        let is_order_unverified = evidence.is_err() && !recording.has_next_observations && width > 2 && !may_be_image;
        let may_be_unordered = dynamics_fault.is_some() || is_order_unverified;
        let find_unreproduced_fault = || {
            find_spec_mismatch()
                .or_else(|| structure::find_frozen_observations(used_episodes, reference))
                .or_else(|| structure::find_unordered_rows(used_episodes, reference).filter(|_| may_be_unordered))
        };
        // An environment may respawn the agent within an episode. A flagged episode is trusted to hold no reset if it
        // lasts exactly the horizon, or if the file states where each step led.
        let may_hold_reset = |episode: &&EpisodeView| {
            !(episode.is_end_flagged && (episode.step_count == horizon || recording.has_next_observations))
        };
        let find_unreplayed_fault = || {
            let fault = reference.and_then(|reference| {
                structure::find_foreign_starts(used_episodes, reference).or_else(|| {
                    structure::find_gap(used_episodes.iter().filter(may_hold_reset), &step_sizes, reference)
                })
            });
            if fault.is_some() || evidence.is_ok() {
                return fault;
            }
            structure::find_unbounded_actions(used_episodes, &self.spec.actions, &action_scale)
        };
        // The steps after a success are searched for resets too, since cutting them would lose whole episodes.
        let unfiltered_episodes = if reading.filter.is_empty() { &episodes[..] } else { used_episodes };
        let fault = structure::find_next_mismatch(used_episodes)
            .or_else(|| structure::find_misplaced_flag(unfiltered_episodes))
            .or_else(|| if is_reproduced { None } else { find_unreproduced_fault() })
            .or_else(|| {
                structure::find_reset(
                    unfiltered_episodes.iter().filter(may_hold_reset),
                    unfiltered_episodes,
                    &step_sizes,
                    reference,
                )
            })
            .or(dynamics_fault)
            .or_else(|| structure::find_immediate_success(unfiltered_episodes, used_episodes))
            .or_else(|| structure::find_false_end(unfiltered_episodes, &step_sizes, reference?, horizon))
            .or_else(|| if is_replayed || self.spec.settable { None } else { find_unreplayed_fault() });
        let is_continuous = matches!(self.spec.actions, ActionSpace::Continuous(_));
        let action_correction = self.simulator.as_mut().ok().filter(|_| evidence.is_ok()).and_then(|simulator| {
            let mut check = DynamicsCheck::new(simulator, reference, used_episodes, &action_scale);
            check.find_action_correction(is_continuous, fault.is_some(), &worst_steps)
        });
        let is_reward_fault = fault.is_none() && reward_fault.is_some();
        Verdict { fault: fault.or(reward_fault), is_reward_fault, action_correction, evidence }
    }

    /// Returns the order of the observation columns of `recording` that best explains its first steps, if it is not theirs.
    pub fn find_column_order(&mut self, recording: &Recording, reading: &Reading) -> Option<Vec<usize>> {
        const SAMPLE_STEPS: usize = 30;
        let simulator = self.simulator.as_mut().ok()?;
        let action_scale = reading.resolve_action_scale(recording.action_width);
        let sample = recording.copy_first_steps(SAMPLE_STEPS);
        let mut measure = |order: &[usize]| {
            let reordered = sample.reorder_columns(order);
            let episodes = [reordered.view_episodes()[0].shift_actions(reading.action_offset)];
            let mut check = DynamicsCheck::new(simulator, self.reference.as_ref(), &episodes, &action_scale);
            check.measure_hypothesis(&check.list_first_steps(), check.action_source())
        };
        let stated_error = measure(&Vec::from_iter(0..recording.observation_width));
        let orders = hypotheses::list_column_orders(recording.observation_width);
        let errors = orders.into_iter().map(|order| (measure(&order), order));
        let (error, order) = errors.min_by(|first, second| first.0.total_cmp(&second.0))?;
        (error < stated_error).then_some(order)
    }
}
