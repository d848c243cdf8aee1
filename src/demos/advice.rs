//! Explains why a file does not fit. A setting is advised only after the file was loaded with it and then did fit.

use super::assess::{Assessment, Assessor};
use super::complete::{EndProblem, UnusableEpisode};
use super::validate::{ActionCorrection, Method};
use super::{Reading, Recording};

/// Why a file does not fit its environment.
pub(super) struct Misfit {
    pub message: String,
    /// Whether `message` names a change that makes the file fit.
    pub is_fixable: bool,
}

impl Assessor<'_> {
    /// Returns true if `recording` fits under `reading`, and has no unusable episode unless `original` had one too.
    fn verify_advice(&mut self, recording: &Recording, reading: &Reading, original: &Assessment) -> bool {
        self.assess(recording, reading).is_ok_and(|assessment| {
            let loses_evidence = assessment.evidence.is_err() && original.evidence.is_ok();
            let loses_episode = assessment.unusable_episode.is_some() && original.unusable_episode.is_none();
            assessment.fits() && !loses_evidence && !loses_episode
        })
    }

    /// Returns `None` if `assessment`, which is of `recording` under `reading`, found nothing.
    pub fn explain_misfit(
        &mut self,
        recording: &Recording,
        reading: &Reading,
        assessment: &Assessment,
    ) -> Option<Misfit> {
        if assessment.fits() {
            return None;
        }
        let location = &assessment.first_location;
        let advice = self
            .advise_on_actions(recording, reading, assessment)
            .or_else(|| self.advise_on_column_order(recording, reading, assessment))
            .map(|advice| format!("{location}: from there on, {advice}"))
            .or_else(|| self.advise_on_rewards(recording, reading, assessment));
        if let Some(message) = advice {
            return Some(Misfit { message, is_fixable: true });
        }
        let message = assessment.fault.clone().unwrap_or_else(|| {
            format!("{location}: from there on, shifted or scaled actions explain its steps better than its own, but no setting makes it fit")
        });
        Some(Misfit { message, is_fixable: false })
    }

    fn advise_on_actions(
        &mut self,
        recording: &Recording,
        reading: &Reading,
        assessment: &Assessment,
    ) -> Option<String> {
        let mut candidate = reading.clone();
        let (cause, setting) = match assessment.action_correction.as_ref()? {
            ActionCorrection::Offset(change) => {
                candidate.action_offset += change;
                ("off by one step", format!("`action_offset = {}`", candidate.action_offset))
            }
            ActionCorrection::Scale(scale) => {
                candidate.action_scale = scale.clone();
                ("on another scale", format!("`action_scale = {scale:?}`"))
            }
        };
        if self.verify_advice(recording, &candidate, assessment) {
            return Some(format!("its actions are {cause}, which {setting} would fix"));
        }
        candidate.rescore = true;
        (self.blueprint.spec().settable && self.verify_advice(recording, &candidate, assessment)).then(|| {
            format!("its actions are {cause} and its rewards differ, which {setting} with `rescore = true` would fix")
        })
    }

    fn advise_on_column_order(
        &mut self,
        recording: &Recording,
        reading: &Reading,
        assessment: &Assessment,
    ) -> Option<String> {
        if assessment.is_reward_fault {
            return None;
        }
        let order = self.validator.find_column_order(recording, reading)?;
        if !self.verify_advice(&recording.reorder_columns(&order), reading, assessment) {
            return None;
        }
        let fields = &recording.observation_fields;
        let cause = "its observation columns are in another order";
        if fields.len() != order.len() {
            return Some(format!("{cause}; it fits once they are rearranged as {order:?}, counted from 0"));
        }
        let names: Vec<&str> = order.iter().map(|&column| fields[column].name.as_str()).collect();
        let mut setting = format!("`columns.observations = {names:?}`");
        // A bare array's action columns are implied only while its observation columns are.
        if recording.format == "npy" && reading.columns.actions.is_none() && recording.action_width > 0 {
            setting += &format!(" with `columns.actions = {:?}`", &recording.names[fields.len()..]);
        }
        Some(format!("{cause}, which {setting} would fix"))
    }

    fn advise_on_rewards(
        &mut self,
        recording: &Recording,
        reading: &Reading,
        assessment: &Assessment,
    ) -> Option<String> {
        let fault =
            assessment.fault.as_ref().filter(|_| assessment.is_reward_fault && self.blueprint.spec().settable)?;
        let candidate = Reading { rescore: true, ..reading.clone() };
        self.verify_advice(recording, &candidate, assessment)
            .then(|| format!("{fault}, which `rescore = true` would fix"))
    }
}

/// Returns the error for a file that has an unusable `episode`.
pub(super) fn describe_unusable_episode(
    episode: &UnusableEpisode,
    horizon: usize,
    assessment: &Assessment,
    misfit: Option<&Misfit>,
) -> String {
    let UnusableEpisode { name, step_count, .. } = episode;
    let is_replayed = assessment.evidence.as_ref().is_ok_and(|evidence| evidence.method != Method::Regression);
    let mut message = match episode.problem {
        EndProblem::PastHorizon => {
            format!("episode {name}: it has {step_count} steps, past the environment's horizon of {horizon}")
        }
        EndProblem::Unknown => format!(
            "episode {name}: the file does not say how it ended, and after {step_count} steps neither the \
             environment's rule nor its horizon of {horizon} ends it"
        ),
    };
    match episode.problem {
        _ if misfit.is_some_and(|misfit| !misfit.is_fixable) => {}
        EndProblem::Unknown => {
            message += "; say how such episodes ended, with `end = \"terminated\"` or `end = \"truncated\"`"
        }
        // Without a replay, a reset may hide at a multiple of the horizon.
        EndProblem::PastHorizon if !is_replayed && step_count.is_multiple_of(horizon) => {
            message += "; it is probably several episodes whose ends are not marked";
        }
        EndProblem::PastHorizon => {
            let required_horizon = assessment.required_horizon.max(*step_count);
            message += &format!("; it shows no reset, so raise `horizon` in [envs] to {required_horizon}");
            if assessment.relies_on_horizon {
                message += ", and set `end = \"truncated\"` for the shorter episodes";
            }
        }
    }
    if let Some(misfit) = misfit {
        message += &format!("; it also does not fit: {}", misfit.message);
    }
    message
}
