//! Faults that show without a simulator. Each function returns the first one's location and likely cause.

use super::boundaries::{is_all_zero, is_real_valued};
use super::continuity::{StepSizes, measure_roughness};
use super::reference::Reference;
use crate::demos::view::EpisodeView;
use crate::env::ActionSpace;

/// An episode is frozen if its observation does not change in at least this many steps.
const MIN_FROZEN_STEPS: usize = 4;
/// Rows are unordered if their roughness exceeds this, and that of the environment's own episodes is below half of it.
const MAX_ROUGHNESS: f32 = 0.75;
/// Roughness is too noisy to judge on fewer transitions.
const MIN_ROUGHNESS_TRANSITIONS: usize = 50;
/// Unclipped Gaussian actions stay within a few half-ranges of the center; most values beyond this are another unit.
const MAX_UNIT_ACTION: f32 = 4.0;

pub const RESET_CAUSE: &str = "an episode boundary is probably missing or misplaced";

/// Finds a `next_observations` row that differs from the observation of the following step.
pub fn find_next_mismatch(episodes: &[EpisodeView]) -> Option<String> {
    let episode = episodes.iter().find(|episode| episode.next_mismatches().next().is_some())?;
    let (step, next_observation) = episode.next_mismatches().next()?;
    let cause = if next_observation == episode.observation(step) {
        "it repeats the step's own observation, as when a logger stores one mutable array"
    } else if 2 * episode.next_mismatches().count() > episode.step_count {
        "the rows are probably shuffled, subsampled or interleaved, or the two arrays are swapped"
    } else {
        "rows are missing or out of order, or an episode boundary is not marked"
    };
    Some(format!("{}: `next_observations` differs from the following row; {cause}", episode.format_location(step)))
}

/// Finds an end flag that its episode continues past. An episode whose last step is flagged too is accepted, since
/// robomimic flags every step on which the task is solved.
pub fn find_misplaced_flag(episodes: &[EpisodeView]) -> Option<String> {
    episodes.iter().find_map(|episode| {
        let flag = episode.inner_flags().next().filter(|flag| flag.step == 0 || !episode.is_end_flagged)?;
        let is_solved_throughout = episode.inner_flags().count() + 1 == episode.step_count;
        (!is_solved_throughout).then(|| {
            format!(
                "{}: it is flagged as an end, but the episode continues; the flags are probably shifted, or mark starts",
                episode.format_location(flag.step)
            )
        })
    })
}

fn is_frozen(episode: &EpisodeView) -> bool {
    episode.transition_count() >= MIN_FROZEN_STEPS && episode.transitions().all(|(before, after)| before == after)
}

/// Finds frozen observations in most episodes, unless the environment's own episodes can be frozen too.
pub fn find_frozen_observations(episodes: &[EpisodeView], reference: Option<&Reference>) -> Option<String> {
    let frozen_count = episodes.iter().filter(|episode| is_frozen(episode)).count();
    let is_ordinary = reference.is_some_and(|reference| reference.recording.view_episodes().iter().all(is_frozen));
    if 2 * frozen_count <= episodes.len() || is_ordinary {
        return None;
    }
    let episode = episodes.iter().find(|episode| is_frozen(episode))?;
    Some(format!(
        "{}: the observation never changes in the {} steps from there; the logger probably stored one mutable array \
         without copying it",
        episode.format_location(0),
        episode.step_count
    ))
}

/// Finds consecutive rows that are no closer to each other than distant ones.
pub fn find_unordered_rows(episodes: &[EpisodeView], reference: Option<&Reference>) -> Option<String> {
    let transition_count: usize = episodes.iter().map(EpisodeView::transition_count).sum();
    let is_env_smooth = reference.is_none_or(|reference| {
        measure_roughness(&reference.recording.view_episodes()).is_some_and(|roughness| roughness < MAX_ROUGHNESS / 2.0)
    });
    let is_unordered = transition_count >= MIN_ROUGHNESS_TRANSITIONS
        && is_env_smooth
        && is_real_valued(episodes[0].observation(0))
        && measure_roughness(episodes).is_some_and(|roughness| roughness > MAX_ROUGHNESS);
    is_unordered.then(|| {
        format!(
            "{}: from there on, consecutive observations are no closer than distant ones; the rows are probably \
             shuffled, or interleave several environments",
            episodes[0].format_location(0)
        )
    })
}

/// Finds a step of `suspects` on which most columns jump to values that a reset gives, or to zero padding. Without a
/// reference, the starts of `episodes` stand for those values.
pub fn find_reset<'a>(
    suspects: impl Iterator<Item = &'a EpisodeView<'a>>,
    episodes: &[EpisodeView],
    step_sizes: &StepSizes,
    reference: Option<&Reference>,
) -> Option<String> {
    let contains_jump =
        |episode: &EpisodeView| episode.transitions().any(|(from, to)| step_sizes.is_full_jump(from, to));
    if reference.is_some_and(|reference| reference.recording.view_episodes().iter().any(contains_jump)) {
        return None;
    }
    for episode in suspects {
        for (step, (before, after)) in episode.transitions().enumerate() {
            if !step_sizes.is_full_jump(before, after) {
                continue;
            }
            let location = episode.format_location(step);
            let remainder = &episode.observations[(step + 1) * episode.observation_width..];
            if remainder.len() >= 2 * episode.observation_width && is_all_zero(remainder) {
                return Some(format!("{location}: the observation drops to zero and stays there; the rest is padding"));
            }
            let is_start = match reference {
                Some(reference) => reference.start_region.contains(after),
                None => episodes.iter().take(100).any(|other| !step_sizes.is_jump(other.observation(0), after)),
            };
            // A grid world may return the agent to its start within an episode.
            if is_start && (is_real_valued(before) || is_real_valued(after)) {
                return Some(format!("{location}: the observation jumps as it does at a reset; {RESET_CAUSE}"));
            }
        }
    }
    None
}

/// Finds a step that is much longer than its neighbors, unless the environment's own episodes have such steps.
pub fn find_gap<'a>(
    mut episodes: impl Iterator<Item = &'a EpisodeView<'a>>,
    step_sizes: &StepSizes,
    reference: &Reference,
) -> Option<String> {
    let find_step = |episode: &EpisodeView| {
        let get_rows = |step: usize| [step - 1, step, step + 1, step + 2].map(|row| episode.observation(row));
        (1..episode.step_count.saturating_sub(2)).find(|&step| step_sizes.is_gap(get_rows(step)))
    };
    if reference.recording.view_episodes().iter().any(|episode| find_step(episode).is_some()) {
        return None;
    }
    let location = episodes.find_map(|episode| Some(episode.format_location(find_step(episode)?)))?;
    Some(format!("{location}: the observation jumps; rows or an episode boundary are probably missing"))
}

/// Finds that most episodes were cut to their first step, because the environment ends them there in success.
pub fn find_immediate_success(episodes: &[EpisodeView], used_episodes: &[EpisodeView]) -> Option<String> {
    let pairs = episodes.iter().zip(used_episodes).filter(|_| episodes.len() == used_episodes.len());
    let cut_episodes: Vec<_> = pairs.filter(|(episode, used)| used.step_count == 1 && episode.step_count > 5).collect();
    (2 * cut_episodes.len() > episodes.len()).then(|| {
        format!(
            "{}: the environment ends the episode there in success, and most others at their first step too; the rows \
             are probably reversed, or the observations are in another column order or unit",
            cut_episodes[0].0.format_location(0)
        )
    })
}

/// Returns the fault of an `episode` that ends before the horizon, although the next one continues from its last step.
pub fn describe_false_end(episode: &EpisodeView) -> String {
    format!(
        "{}: the episode ends there, but the next one continues from it without a reset; the end flag is probably \
         misplaced or inverted",
        episode.format_location(episode.step_count - 1)
    )
}

/// Returns true if the step from `last_row` to the start of `next` is like the step after it: no column jumps, and two
/// keep their rate of change.
fn is_smooth_continuation(last_row: &[f32], next: &EpisodeView, step_sizes: &StepSizes) -> bool {
    let start = next.observation(0);
    let Some(second_row) = next.next_observation(0) else { return false };
    let keeps_rate = |&column: &usize| {
        let change = start[column] - last_row[column];
        (second_row[column] - start[column] - change).abs() < 0.25 * change.abs()
    };
    !step_sizes.is_jump(last_row, start) && (0..start.len()).filter(keeps_rate).count() >= 2.max(start.len() / 4)
}

/// Finds an episode that ends before `horizon` and is continued by the next.
pub fn find_false_end(
    episodes: &[EpisodeView],
    step_sizes: &StepSizes,
    reference: &Reference,
    horizon: usize,
) -> Option<String> {
    let is_continued = |[episode, next]: &&[EpisodeView; 2]| {
        let next_start = next.observation(0);
        let last_row = episode.observation(episode.step_count - 1);
        let is_resumed = match episode.last_observation {
            Some(last_observation) => last_observation == next_start,
            None => !reference.start_region.contains(next_start) && is_smooth_continuation(last_row, next, step_sizes),
        };
        episode.step_count < horizon && is_resumed && is_real_valued(next_start)
    };
    episodes.array_windows().find(is_continued).map(|[episode, _]| describe_false_end(episode))
}

/// Finds that every episode starts far outside the range of the environment's own first steps.
pub fn find_foreign_starts(episodes: &[EpisodeView], reference: &Reference) -> Option<String> {
    if episodes.iter().any(|episode| reference.early_region.contains(episode.observation(0))) {
        return None;
    }
    let observation = episodes[0].observation(0);
    let column = reference.early_region.list_outliers(observation).next()?;
    Some(format!(
        "{}: `obs_{column}` is {}, and no episode starts near where the environment's do; the observations are \
         probably normalized, in other units, in another column order, or of another environment",
        episodes[0].format_location(0),
        observation[column]
    ))
}

/// Finds that most action values are several times as large as their bounds.
pub fn find_unbounded_actions(episodes: &[EpisodeView], space: &ActionSpace, action_scale: &[f32]) -> Option<String> {
    let ActionSpace::Continuous(_) = space else { return None };
    let recorded = episodes.iter().flat_map(|episode| episode.actions);
    let mut actions: Vec<f32> =
        recorded.zip(action_scale.iter().cycle()).map(|(value, factor)| value * factor).collect();
    space.to_unit(&mut actions);
    let outlier_count = actions.iter().filter(|value| value.abs() > MAX_UNIT_ACTION).count();
    (2 * outlier_count > actions.len()).then(|| {
        format!(
            "{}: from there on, most actions are more than {MAX_UNIT_ACTION} times their bounds; they are probably on \
             another scale",
            episodes[0].format_location(0)
        )
    })
}
