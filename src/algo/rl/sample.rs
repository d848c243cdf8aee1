//! A batch for an off-policy agent.

use crate::algo::Transitions;
use crate::nn::tape::{self, MeanTo, Scalar, Vector, WithEmptyTape, constant};

/// Stretches of one or more steps. Each has its first step's observation and action, and its last step's successor.
pub struct Sample {
    /// The stretches.
    pub transitions: Transitions,
    /// The discounted sum of each one's rewards.
    pub rewards: Vec<f32>,
    /// The discount to the power of each one's steps.
    pub discounts: Vec<f32>,
    /// The weight of each one's loss, unless all are 1.
    pub weights: Option<Vec<f32>>,
}

impl Sample {
    /// Appends other stretches. Neither side has weights.
    pub fn extend(&mut self, other: &Self) {
        self.transitions.extend(&other.transitions);
        self.rewards.extend_from_slice(&other.rewards);
        self.discounts.extend_from_slice(&other.discounts);
    }

    /// The weighted mean loss of some values against the targets of each sample, and the size of each one's error on
    /// the first.
    pub fn loss(
        samples: &[Self],
        values: Vector,
        goals: impl IntoIterator<Item = Vec<f32>>,
        each: impl Fn(Vector, Vec<f32>) -> Vector,
    ) -> (Scalar, Vec<f32>) {
        let goals = Vec::from_iter(goals);
        let errors = tape::values(&values).iter().zip(&goals[0]).map(|(value, goal)| (value - goal).abs()).collect();
        let copies = Vec::from_iter((1..samples.len()).map(|_| values.with_empty_tape()));
        let losses = [values].into_iter().chain(copies).zip(goals).zip(samples).map(|((values, goals), sample)| {
            match &sample.weights {
                Some(weights) => (each(values, goals) * constant(weights.clone())).mean(),
                None => each(values, goals).mean(),
            }
        });
        (losses.reduce(|sum: Scalar, loss| sum + loss).expect("there is a sample"), errors)
    }

    /// The target `r + γ V(s′)`, where only a termination drops the second term.
    pub fn targets(&self, next: impl Iterator<Item = f32>) -> Vec<f32> {
        let future =
            |(row, next): (usize, f32)| if self.transitions.terminated(row) { 0.0 } else { self.discounts[row] * next };
        self.rewards.iter().zip(next.enumerate()).map(|(reward, next)| reward + future(next)).collect()
    }
}
