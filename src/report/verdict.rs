//! Whether a cell learned its task, and whether it was as smooth as its expert.

use super::numbers::{average, count, number};
use crate::run::{FailureKind, Group};
use crate::stats::{CONFIDENCE, Estimate, compute_t_margin};

/// A cell has learned when its mean normalised score, or else its success rate, is this, and no run failed.
pub const LEARNED: f64 = 0.9;

/// Whether a cell learned.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Verdict {
    Learned,
    NotLearned,
    /// A run crashed or its expert failed, which is no evidence about the algorithm.
    Incomplete,
    /// The sampling error of a file expert's mean return allows this range of scores, which includes [`LEARNED`].
    Uncertain(Estimate),
    /// Its expert gives no scale to judge by.
    NoScale,
}

impl Verdict {
    pub fn from_cell(group: &Group) -> Self {
        if group.count_failures(FailureKind::Diverged) > 0 {
            return Self::NotLearned;
        }
        if group.failures() > 0 {
            return Self::Incomplete;
        }
        let metric = match group.ranking_metric() {
            "return_mean" if group.id.demos.is_some() => return Self::NoScale,
            "return_mean" => "success_rate",
            metric => metric,
        };
        match group.bound_mean(metric, CONFIDENCE) {
            None => Self::NoScale,
            Some(score) if score.low >= LEARNED => Self::Learned,
            Some(score) if score.high < LEARNED => Self::NotLearned,
            Some(score) => Self::Uncertain(score),
        }
    }

    pub fn is_undecided(self) -> bool {
        matches!(self, Self::Incomplete | Self::Uncertain(_))
    }

    /// Returns the text of the answer table's entry for `group`, whose verdict this is.
    pub fn describe(self, group: &Group) -> String {
        let demos = group.id.demos.map(|demos| count(demos, "demo"));
        let source = demos.as_ref().map(|demos| format!(" from {demos}")).unwrap_or_default();
        match self {
            Self::Learned if demos.is_some() => format!("yes,{source}"),
            Self::Learned => "yes".into(),
            Self::NotLearned if demos.is_some() => format!("no, even{source}"),
            Self::NotLearned => "no".into(),
            Self::Incomplete => match group.count_failures(FailureKind::Crashed) {
                0 => format!("undecided{source}: its expert failed"),
                crash_count => {
                    format!("undecided{source}: {crash_count} of {} crashed", count(group.runs.len(), "run"))
                }
            },
            Self::Uncertain(score) => {
                let episodes = count(group.file_scale.map_or(0, |scale| scale.episode_count), "episode");
                let [low, high] = [score.low, score.high].map(|end| number("normalized_score", end));
                format!("undecided{source}: {low} to {high}, given the expert's {episodes}")
            }
            Self::NoScale => "no scale to judge by".into(),
        }
    }
}

/// Returns whether a cell's action rate is about its expert's or lower. Returns `None` if either was not measured, or
/// if the answer changes within the sampling error of an expert that is a file.
pub fn is_as_smooth(group: &Group, expert: &Group) -> Option<bool> {
    let rate = average(group, "action_rate")?;
    let expert_rate = average(expert, "action_rate")?;
    let mut margin = 0.0;
    if let Some(file) = expert.runs.iter().find(|row| row.seed.is_none()) {
        // Results hold the standard deviation only over the successful episodes, or over all if success is undefined.
        let episode_count = file.metric("episodes_succeeded").or(file.metric("episodes"))?;
        margin = compute_t_margin(file.metric("success_action_rate_std")?, episode_count as usize, CONFIDENCE);
    }
    let [at_low_end, at_high_end] = [-margin, margin].map(|error| rate <= 1.1 * (expert_rate + error) + 0.005);
    (at_low_end == at_high_end).then_some(at_low_end)
}
