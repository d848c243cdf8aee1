//! Scores of episodes.

use serde::{Deserialize, Serialize};

use crate::env::{ActionSpace, Episode};
use crate::math;

/// A source must beat the random policy by this many standard errors to anchor a normalised score.
const CLEARLY: f64 = 3.0;

/// What is measured on one episode.
#[derive(Clone, Copy, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Measures {
    /// The sum of the true rewards, if they are known.
    pub total_reward: Option<f64>,
    /// The number of steps.
    pub length: f64,
    /// Whether it succeeded, if that is known.
    pub success: Option<bool>,
    /// See [`action_rate`].
    pub action_rate: Option<f64>,
}

impl Measures {
    /// Measures an episode.
    pub fn of(episode: &Episode, space: &ActionSpace) -> Self {
        Self {
            total_reward: episode.total_reward(),
            length: episode.steps() as f64,
            success: episode.success,
            action_rate: (!episode.actions.is_empty()).then(|| action_rate(&episode.actions, space)),
        }
    }
}

/// How much the action changes from one step to the next, from 0 for never to 1 for the most on every step.
///
/// For discrete actions it is the share of steps that switch, and for continuous ones the mean absolute change as a
/// share of the range.
pub fn action_rate(actions: &[f32], space: &ActionSpace) -> f64 {
    let pairs = actions.iter().zip(&actions[space.width()..]);
    let changes: Vec<f32> = match space {
        ActionSpace::Discrete(_) => pairs.map(|(a, b)| f32::from(a != b)).collect(),
        ActionSpace::Continuous(bounds) => {
            pairs.zip(bounds.iter().cycle()).map(|((a, b), [low, high])| (a - b).abs() / (high - low)).collect()
        }
    };
    if changes.is_empty() { 0.0 } else { math::mean(&changes) }
}

/// The measures of a set of episodes. One other than success that is unknown for any episode is unknown for the set.
#[derive(Clone, Copy, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Scores {
    /// The number of episodes.
    pub episodes: usize,
    /// The mean return.
    pub return_mean: Option<f64>,
    /// The sample standard deviation of the returns.
    pub return_std: Option<f64>,
    /// The share of episodes that succeeded.
    pub success_rate: Option<f64>,
    /// The mean number of steps.
    pub length_mean: f64,
    /// The mean of the episodes' [`action_rate`].
    pub action_rate: Option<f64>,
}

impl Scores {
    /// Summarises one or more episodes.
    pub fn of(episodes: &[Measures]) -> Self {
        let all = |measure: fn(&Measures) -> Option<f64>| episodes.iter().map(measure).collect::<Option<Vec<f64>>>();
        let (return_mean, return_std) = all(|m| m.total_reward).map(|r| math::mean_and_deviation(&r)).unzip();
        // Some environments mention success only when it happens.
        let is_judged = episodes.iter().any(|m| m.success.is_some());
        Self {
            episodes: episodes.len(),
            return_mean,
            return_std,
            success_rate: all(|m| Some(f64::from(m.success == Some(true))))
                .filter(|_| is_judged)
                .map(|successes| math::mean(&successes)),
            length_mean: math::mean(&episodes.iter().map(|m| m.length).collect::<Vec<_>>()),
            action_rate: all(|m| m.action_rate).map(|rates| math::mean(&rates)),
        }
    }

    fn squared_error(&self) -> Option<f64> {
        self.return_std.map(|deviation| deviation * deviation / self.episodes as f64)
    }
}

/// The line on which the random policy's return is 0 and a source's is 1.
#[derive(Clone, Copy, Debug)]
pub struct Scale {
    zero: f64,
    one: f64,
}

impl Scale {
    /// `None` unless the source clearly beats the random policy, since the scale would be noise or upside down.
    pub fn new(random: &Scores, source: &Scores) -> Option<Self> {
        let (zero, one) = (random.return_mean?, source.return_mean?);
        (one - zero > CLEARLY * (random.squared_error()? + source.squared_error()?).sqrt())
            .then_some(Self { zero, one })
    }

    /// The normalised score of a return.
    pub fn normalize(self, total_reward: f64) -> f64 {
        (total_reward - self.zero) / (self.one - self.zero)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn scores(returns: &[f64]) -> Scores {
        let measure =
            |&value: &f64| Measures { total_reward: Some(value), success: Some(value > 0.0), ..Measures::default() };
        Scores::of(&returns.iter().map(measure).collect::<Vec<_>>())
    }

    #[test]
    fn scores_summarise_episodes() {
        let found = scores(&[-2.0, 2.0, 6.0]);
        assert_eq!((found.return_mean, found.return_std, found.success_rate), (Some(2.0), Some(4.0), Some(2.0 / 3.0)));
    }

    #[test]
    fn action_rate_is_a_share_of_the_most_change() {
        assert_eq!(action_rate(&[0.0, 2.0, 2.0, 2.0, 1.0], &ActionSpace::Discrete(3)), 0.5);
        let space = ActionSpace::Continuous(vec![[-2.0, 2.0], [0.0, 1.0]]);
        assert_eq!(action_rate(&[-2.0, 0.0, 2.0, 0.5], &space), 0.75);
        assert_eq!(action_rate(&[1.0, 1.0], &space), 0.0);
    }

    #[test]
    fn a_scale_needs_a_source_that_clearly_beats_random() {
        let random = scores(&[10.0, 20.0, 30.0]);
        assert_eq!(Scale::new(&random, &scores(&[120.0, 120.0])).unwrap().normalize(70.0), 0.5);
        assert!(Scale::new(&random, &scores(&[25.0, 35.0])).is_none());
        assert!(Scale::new(&random, &scores(&[-500.0, -500.0])).is_none());
        assert!(Scale::new(&random, &Scores::of(&[Measures::default()])).is_none());
    }
}
