//! The sampling error of a normalized scale whose expert is a file.
//!
//! A policy expert is evaluated anew on each seed, so its error is part of the spread over seeds. A file's mean return
//! is the same for every seed, so no number of seeds reveals or reduces its error.

use super::Group;
use crate::math::mean;
use crate::stats::compute_t_margin;

/// What is known of the distance from the random policy's return to that of a file's demonstrator.
#[derive(Clone, Copy, Debug)]
pub struct FileScale {
    /// The number of the file's episodes that have a return.
    pub episode_count: usize,
    return_std: f64,
    /// The file's mean return minus the random policy's.
    unit: f64,
}

impl FileScale {
    /// Returns `None` unless `expert` is a file whose mean return is above that of `random`.
    pub(super) fn new(expert: &Group, random: &Group) -> Option<Self> {
        let file = expert.runs.iter().find(|row| row.seed.is_none())?;
        let unit = file.metric("return_mean")? - mean(&random.values("return_mean"));
        let episode_count = file.metric("episodes")? as usize;
        (unit > 0.0).then_some(Self { episode_count, return_std: file.metric("return_std")?, unit })
    }

    /// Returns the factors by which normalized scores change if the demonstrator's true mean return is at the upper,
    /// and at the lower, end of its t interval. The second is infinite if that interval reaches the random policy.
    pub(super) fn compute_factors(&self, confidence: f64) -> [f64; 2] {
        let margin = compute_t_margin(self.return_std, self.episode_count, confidence);
        [self.unit / (self.unit + margin), self.unit / (self.unit - margin).max(0.0)]
    }
}
