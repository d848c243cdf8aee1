//! Supplies what a file left out of its episodes: last observations, rewards and ends.

use super::view::EpisodeView;
use super::{Demonstrations, Reading, Recording, Replayer, retime};
use crate::env::{ActionSpace, Blueprint, Encoding, End, Episode, Failure, Outcome, Spec};

/// A log may stop this many steps before a model of its task would end it, since the two keep different time.
const GRACE: usize = 3;
/// A file does not fit a model if its returns are off by more than this fraction of its absolute rewards.
const MAX_MODEL_REWARD_ERROR: f64 = 0.05;

/// Why an episode cannot be used, even from a `foreign` file.
#[derive(Clone, Copy, PartialEq)]
pub(super) enum EndProblem {
    PastHorizon,
    Unknown,
}

/// The first episode that has an [`EndProblem`].
pub(super) struct UnusableEpisode {
    pub problem: EndProblem,
    pub name: String,
    /// In the environment's time steps.
    pub step_count: usize,
}

/// A file's completed episodes, before they are validated.
pub(super) struct Completion<'a> {
    pub demonstrations: Demonstrations,
    /// For each kept episode, the recorded steps that it was made from.
    pub used_episodes: Vec<EpisodeView<'a>>,
    pub unusable_episode: Option<UnusableEpisode>,
    /// Whether a kept episode has no end but the one that the horizon gives it.
    pub relies_on_horizon: bool,
    /// How the rewards differ from those of an environment that is a model of its task, if they do.
    pub reward_fault: Option<String>,
    /// Whether the file has another time step than the environment.
    pub is_retimed: bool,
}

/// Completes the `recorded` episodes for `blueprint`. Fails on a value that no episode can hold.
pub(super) fn complete_episodes<'a>(
    recorded: &[EpisodeView<'a>],
    blueprint: &dyn Blueprint,
    reading: &Reading,
) -> Result<Completion<'a>, String> {
    let spec = blueprint.spec();
    let encoding = blueprint.encoding();
    let lost = usize::from(reading.action_offset.unsigned_abs());
    let passes = reading.test(blueprint)?;
    let stretch = stretch(reading, blueprint)?;
    let action_scale = reading.resolve_action_scale(recorded[0].action_width);
    let describe = |failure: Failure| failure.to_string();
    let is_replayed = spec.settable && !action_scale.is_empty();
    let mut replayer = is_replayed.then(|| Replayer::new(blueprint)).transpose().map_err(describe)?;
    if let Some(replayer) = &mut replayer {
        replayer.lost = lost;
    }
    let mut finisher = Finisher { spec: &spec, reading, stretch, replayer, reward_error: 0.0, reward_magnitude: 0.0 };

    let mut all = Demonstrations { in_file: recorded.len(), lost, ..Demonstrations::default() };
    let mut used_episodes = Vec::new();
    let mut unusable_episode = None;
    let mut relies_on_horizon = false;
    for (index, view) in recorded.iter().enumerate() {
        let within = |cause: String| format!("episode {}: {cause}", view.name);
        let scaled = view.actions.iter().zip(action_scale.iter().cycle());
        let actions: Vec<f32> = scaled.map(|(value, factor)| value * factor - encoding.first_action as f32).collect();
        let mut logged = prepare(view, actions.clone(), &spec, &encoding, reading).map_err(within)?;
        let end_source = finisher.finish(&mut logged, view, index as u64).map_err(describe).map_err(within)?;
        // An episode that the filter drops need not be fit to learn from.
        if !passes(&logged) {
            continue;
        }
        let step_count = retime::steps(&logged, stretch) as usize;
        let problem = match end_source {
            _ if step_count > spec.horizon => Some(EndProblem::PastHorizon),
            EndSource::None => Some(EndProblem::Unknown),
            _ => None,
        };
        relies_on_horizon |= end_source == EndSource::Horizon && problem.is_none();
        let mut used_episode = view.slice(0..logged.steps());
        // After a model's termination the file's row was replaced, since it is no part of the task.
        if !spec.exact && logged.success == Some(true) && logged.end == End::Terminated {
            used_episode.last_observation = None;
        }
        used_episodes.push(used_episode);
        if let Some(problem) = problem {
            unusable_episode.get_or_insert(UnusableEpisode { problem, name: view.name.into(), step_count });
            continue;
        }
        all.clipped += logged.actions.iter().zip(actions).filter(|&(&executed, recorded)| executed != recorded).count();
        all.cut += view.step_count - logged.steps();
        all.repeated += usize::from(!is_replayed && view.last_observation.is_none());
        let retimed = (stretch != 1.0).then(|| retime::retimed(&logged, stretch, finisher.replayer.as_mut()));
        let retimed = retimed.transpose().map_err(describe)?;
        if let Some(replayer) = finisher.replayer.as_mut().filter(|_| reading.replay) {
            all.episodes.push(replayer.play(retimed.as_ref().unwrap_or(&logged), index as u64).map_err(describe)?);
        } else {
            all.episodes.push(logged);
            all.retimed.extend(retimed);
        }
    }
    if used_episodes.is_empty() {
        return Err(format!("`filter` keeps none of its {} episodes", all.in_file));
    }
    let reward_error = finisher.reward_error / finisher.reward_magnitude;
    let reward_fault = (!spec.exact && reward_error > MAX_MODEL_REWARD_ERROR)
        .then(|| format!("its rewards differ from the environment's by {:.0}%", 100.0 * reward_error));
    let is_retimed = stretch != 1.0;
    Ok(Completion { demonstrations: all, used_episodes, unusable_episode, relies_on_horizon, reward_fault, is_retimed })
}

pub(super) fn check_shape(
    recording: &Recording,
    spec: &Spec,
    encoding: &Encoding,
    reading: &Reading,
) -> Result<(), String> {
    for (what, found, wanted) in [
        ("observations", recording.observation_width, encoding.width()),
        ("actions", recording.action_width, spec.actions.width()),
    ] {
        if ![0, wanted].contains(&found) {
            return Err(format!("its {what} have {found} values, and the environment's have {wanted}"));
        }
    }
    if (reading.replay || reading.rescore) && !(spec.settable && recording.action_width > 0) {
        return Err("`replay` and `rescore` need actions, and an environment that can be set to a state".into());
    }
    Ok(())
}

/// The environment's steps in one of the file's.
fn stretch(reading: &Reading, blueprint: &dyn Blueprint) -> Result<f64, String> {
    match blueprint.motion() {
        _ if reading.time_step == 0.0 => Ok(1.0),
        _ if !blueprint.encoding().is_plain() => Err("`time_step` needs observations that are all floats".into()),
        Some(motion) => Ok(f64::from(reading.time_step / motion.time_step as f32)),
        None => Err("`time_step` cannot be used, since this environment names no velocities".into()),
    }
}

/// Returns the episode with `actions` clipped and its end not yet known. Refuses values that are not finite.
fn prepare(
    recorded: &EpisodeView,
    mut actions: Vec<f32>,
    spec: &Spec,
    encoding: &Encoding,
    reading: &Reading,
) -> Result<Episode, String> {
    let observations = [recorded.observations, recorded.last_observation.unwrap_or_default()].concat();
    let fields = [
        ("observation", &observations[..], encoding.width()),
        ("action", &actions[..], spec.actions.width()),
        ("reward", recorded.rewards.unwrap_or_default(), 1),
    ];
    for (field, values, width) in fields {
        if let Some(index) = values.iter().position(|value| !value.is_finite()) {
            return Err(format!("the {field} of step {} is {}", recorded.first_step + index / width, values[index]));
        }
    }
    if recorded.step_count == 0 {
        return Err("it has no steps".into());
    }
    spec.actions.clip(&mut actions).map_err(|failure| match spec.actions {
        ActionSpace::Discrete(_) if encoding.first_action != 0 => {
            format!("counted from the first, {}: {failure}", encoding.first_action)
        }
        ActionSpace::Discrete(_) => format!("{failure}, as this environment's are"),
        ActionSpace::Continuous(_) => failure.to_string(),
    })?;
    let observations = encoding.read(&observations, spec.observations.layout())?;
    let rewards = recorded.rewards.filter(|_| !reading.rescore).map(Vec::from);
    Ok(Episode { observations, actions, rewards, end: End::Truncated, success: None })
}

/// What says how an episode ended.
#[derive(Clone, Copy, PartialEq)]
enum EndSource {
    /// The file, the `end` setting or the environment's rule of termination.
    Explicit,
    Horizon,
    None,
}

struct Finisher<'a> {
    spec: &'a Spec,
    reading: &'a Reading,
    stretch: f64,
    replayer: Option<Replayer>,
    /// Sum of the absolute differences between recorded and replayed returns.
    reward_error: f64,
    /// Sum of the absolute recorded rewards.
    reward_magnitude: f64,
}

impl Finisher<'_> {
    /// Gives `episode`, which was prepared from `recorded`, its last observation, its rewards and its end.
    fn finish(&mut self, episode: &mut Episode, recorded: &EpisodeView, seed: u64) -> Result<EndSource, Failure> {
        let spec = self.spec;
        let stated = recorded.end;
        let own = self.replay(episode, seed, stated)?;
        if own.is_none() && recorded.last_observation.is_none() {
            episode.observations.extend(&episode.observations.select(&[recorded.step_count - 1]));
        }
        episode.success = own.map(|own| own.success == Some(true));
        let steps = retime::steps(episode, self.stretch);
        let is_full = steps + f64::from(self.reading.action_offset.unsigned_abs()) >= spec.horizon as f64;
        // Some recorders flag every end as a termination, which would teach a learner that the world ends there.
        let end = match (stated, own) {
            (_, Some(Outcome { success: Some(true), end, .. })) => end,
            (Some(_), Some(Outcome { end: None, .. })) if spec.exact => Some(End::Truncated),
            (Some(_), Some(Outcome { end: Some(own), .. })) if spec.exact || own == End::Truncated => Some(own),
            (_, None) if is_full => Some(End::Truncated),
            (stated, own) => stated.or(own.and_then(|own| own.end)),
        };
        let end = end.or(is_full.then_some(End::Truncated)).or(self.reading.end);
        episode.end = end.unwrap_or(End::Truncated);
        Ok(match end {
            None => EndSource::None,
            Some(End::Truncated) if stated.or(self.reading.end).is_none() => EndSource::Horizon,
            Some(_) => EndSource::Explicit,
        })
    }

    /// Takes each step again, if the environment can be set to a state, to supply what is missing and to cut what
    /// follows a success. Returns the outcome of the last.
    fn replay(&mut self, episode: &mut Episode, seed: u64, stated: Option<End>) -> Result<Option<Outcome>, Failure> {
        let Some(replayer) = &mut self.replayer else { return Ok(None) };
        let (Episode { observations, actions, rewards, .. }, width) = (episode, self.spec.actions.width());
        let (rewards, steps) = (rewards.get_or_insert_default(), actions.len() / width);
        let mut next = observations.select(&[0]);
        // A stochastic model's rewards differ from step to step, and agree in sum.
        let mut return_error = 0.0;
        for step in 0..steps {
            let (action, is_last) = (&actions[step * width..][..width], step + 1 == steps);
            replayer.follow(observations.row(step), step, seed)?;
            let mut outcome = replayer.step(action)?;
            next.row_mut(0).assign(replayer.observation());
            if is_last
                && outcome.end.is_none()
                && !self.spec.exact
                && stated != Some(End::Truncated)
                && let Some(later) = terminates_soon(replayer, action)?
            {
                outcome = later;
                next.row_mut(0).assign(replayer.observation());
                observations.truncate(step + 1);
            }
            // A model may succeed slightly before the file's own termination, which then stands.
            let is_flagged_soon =
                !self.spec.exact && !is_last && stated == Some(End::Terminated) && steps - step <= GRACE + 1;
            let is_success = outcome.success == Some(true) && outcome.end == Some(End::Terminated);
            let is_cut = self.reading.cut_at_success && is_success && !is_flagged_soon;
            // What a model's file logs after its end is no part of the task, as when the drone has hit the deck.
            if is_cut && !self.spec.exact {
                observations.truncate(step + 1);
            }
            if rewards.len() == step {
                rewards.push(outcome.reward);
            }
            if observations.rows() == step + 1 {
                observations.push(next.row(0));
            }
            return_error += f64::from(rewards[step] - outcome.reward);
            self.reward_magnitude += f64::from(rewards[step].abs());
            if is_cut || is_last {
                self.reward_error += return_error.abs();
                observations.truncate(step + 2);
                actions.truncate((step + 1) * width);
                rewards.truncate(step + 1);
                return Ok(Some(outcome));
            }
        }
        unreachable!("an episode has a step")
    }
}

/// The termination that holding an action brings within [`GRACE`] steps, if it brings one.
fn terminates_soon(replayer: &mut Replayer, action: &[f32]) -> Result<Option<Outcome>, Failure> {
    for _ in 0..GRACE {
        let outcome = replayer.step(action)?;
        if let Some(end) = outcome.end {
            return Ok((end == End::Terminated).then_some(outcome));
        }
    }
    Ok(None)
}
