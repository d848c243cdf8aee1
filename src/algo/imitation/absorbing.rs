//! The absorbing state that follows a termination (Kostrikov et al. 2019).
//!
//! A terminated episode is taken to spend the rest of the horizon there, so that all episodes are equally long and
//! ending early or late is one more thing to imitate. The state is a single point, so its best discriminator has a
//! closed form: the ratio of the shares of time that the expert and the policy spend in it.

use serde::{Deserialize, Serialize};

use crate::algo::Transitions;
use crate::math;

/// The weight of the newest rollout in the policy's share.
const RATE: f32 = 0.3;
/// The least share of each side. The expert's is lower, so that an end never shown is never attractive.
const EXPERT_FLOOR: f32 = 1e-4;
const POLICY_FLOOR: f32 = 1e-2;

/// The steps that these spend absorbed.
fn absorbed<A>(transitions: &Transitions<A>, horizon: usize) -> usize {
    let ended = transitions.terminations().into_iter();
    ended.map(|row| horizon.saturating_sub(transitions.ages[row] as usize).max(1)).sum()
}

/// The steps spent absorbed for each step spent live.
fn odds<A>(transitions: &Transitions<A>, horizon: usize) -> f32 {
    absorbed(transitions, horizon) as f32 / transitions.rows() as f32
}

/// The exact discriminator of the absorbing state.
#[derive(Serialize, Deserialize)]
pub struct Absorbing {
    horizon: usize,
    expert: f32,
    policy: Option<f32>,
    /// The steps absorbed and the steps live, in a replay.
    remembered: [f64; 2],
}

impl Absorbing {
    /// From whole demonstrations, before any subsampling.
    pub fn new<A>(demonstrations: &Transitions<A>, horizon: usize) -> Self {
        Self { horizon, expert: odds(demonstrations, horizon), policy: None, remembered: [0.0; 2] }
    }

    /// Takes in a rollout. Returns the logit of the absorbing state, and what is added to the logit of a live step.
    pub fn observe(&mut self, rollout: &Transitions) -> (f32, f32) {
        let newest = odds(rollout, self.horizon);
        let policy = *self.policy.insert(self.policy.map_or(newest, |old| old + RATE * (newest - old)));
        self.logits(policy)
    }

    /// The same for steps that join a replay of this capacity, whose share it then follows.
    pub fn remember(&mut self, fresh: &Transitions, capacity: usize) -> (f32, f32) {
        let [absorbed, live] = [absorbed(fresh, self.horizon), fresh.rows()].map(|steps| steps as f64);
        let kept = ((capacity as f64 - live) / self.remembered[1].max(1.0)).clamp(0.0, 1.0);
        self.remembered = [kept * self.remembered[0] + absorbed, kept * self.remembered[1] + live];
        self.logits((self.remembered[0] / self.remembered[1]) as f32)
    }

    fn logits(&self, policy: f32) -> (f32, f32) {
        let share = |odds: f32| odds / (1.0 + odds);
        let ratio = (share(self.expert) + EXPERT_FLOOR) / (share(policy) + POLICY_FLOOR * (1.0 - share(policy)));
        (math::lnf(ratio), math::lnf((1.0 + policy) / (1.0 + self.expert)))
    }

    /// What a reward of 1 on each absorbed step is worth at the step that terminates.
    pub fn worth(&self, discount: f32) -> f32 {
        let (discount, steps) = (f64::from(discount), self.horizon as f64);
        (if discount == 1.0 { steps } else { discount * (1.0 - math::pow(discount, steps)) / (1.0 - discount) }) as f32
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::env::{End, Observations};

    /// One episode of this length.
    fn episode(steps: usize, end: End) -> Transitions {
        let observations = Observations::from_vectors(vec![0.0; steps], 1);
        let ends = (1..=steps).map(|step| (step == steps).then_some(end)).collect();
        Transitions {
            next_observations: observations.clone(),
            observations,
            actions: vec![0.0; steps],
            ends,
            ages: (0..steps as u32).collect(),
        }
    }

    /// How much more an absorbed step pays than a live one, on a horizon of 100.
    fn pull(expert: (usize, End), policy: (usize, End)) -> f32 {
        let (absorbed, live) = Absorbing::new(&episode(expert.0, expert.1), 100).observe(&episode(policy.0, policy.1));
        absorbed - live
    }

    #[test]
    fn ending_pays_only_while_the_policy_lasts_longer_than_the_expert() {
        let (fall, survive) = (|step| (step, End::Terminated), (100, End::Truncated));
        assert!(pull(fall(30), fall(30)).abs() < 0.01);
        assert!(pull(fall(30), fall(60)) > 1.0 && pull(fall(30), survive) > 1.0);
        assert!(pull(fall(30), fall(10)) < -1.0 && pull(survive, fall(90)) < -1.0 && pull(survive, survive) < -1.0);
    }
}
