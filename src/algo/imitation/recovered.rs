//! A reward that was learned from demonstrations, as it is saved with a policy.

use serde::{Deserialize, Serialize};

use crate::algo::Scorer;
use crate::env::{ActionSpace, End, Reward, Steps};
use crate::nn::tape;

/// The term γ h(s′) − h(s), where h is 0 after a termination.
#[derive(Clone, Serialize, Deserialize)]
pub struct Shaping {
    /// h.
    pub potential: Scorer,
    /// γ.
    pub discount: f32,
}

impl Shaping {
    /// What h(s′) is multiplied by at each step.
    pub fn weights(&self, ends: &[Option<End>]) -> Vec<f32> {
        ends.iter().map(|&end| if end == Some(End::Terminated) { 0.0 } else { self.discount }).collect()
    }
}

/// A network that rewards steps.
#[derive(Clone, Serialize, Deserialize)]
pub struct Recovered {
    /// Scores [`Self::rows`].
    pub term: Scorer,
    /// Whether it sees the state that a step leads to, and not the one that it starts in.
    pub on_arrival: bool,
    /// The actions, if it sees them.
    pub actions: Option<ActionSpace>,
    /// What is added to each step, and then to each termination for the absorbing state that follows.
    pub offsets: [f32; 2],
    /// The shaping term that was learned beside it.
    pub shaping: Option<Shaping>,
}

impl Recovered {
    /// What its network sees of each step.
    pub fn rows(&self, steps: Steps) -> Vec<f32> {
        let states = if self.on_arrival { steps.to } else { steps.from }.features();
        match &self.actions {
            Some(space) => tape::join_rows(&[&states, &space.features(steps.actions)], steps.ends.len()),
            None => states,
        }
    }
}

impl Reward for Recovered {
    fn of(&self, steps: Steps) -> Vec<f32> {
        let [live, ending] = self.offsets;
        let offsets = steps.ends.iter().map(|&end| if end == Some(End::Terminated) { live + ending } else { live });
        self.term.scores(self.rows(steps)).into_iter().zip(offsets).map(|(score, offset)| score + offset).collect()
    }

    fn shaping(&self, steps: Steps) -> Option<Vec<f32>> {
        let shaping = self.shaping.as_ref()?;
        let [here, next] = [steps.from, steps.to].map(|states| shaping.potential.scores(states.features()));
        let terms = shaping.weights(steps.ends).into_iter().zip(next).zip(here);
        Some(terms.map(|((weight, next), here)| weight * next - here).collect())
    }
}
