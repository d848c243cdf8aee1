//! Steps taken apart from their episodes.

use serde::{Deserialize, Serialize};

use crate::env::{ActionSpace, End, Episode, Observations, Spec, Steps, select_rows};
use crate::nn::tape;
use crate::seed::Rng;

/// Rows of (observation, executed action, next observation). They hold no reward, and with `A = ()` no action.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Transitions<A = Vec<f32>> {
    /// Where each step started.
    pub observations: Observations,
    /// What was done.
    pub actions: A,
    /// Where each step led. At an episode's end this is its last observation, never the next episode's first.
    pub next_observations: Observations,
    /// How the episode ended at each step, if it did.
    pub ends: Vec<Option<End>>,
    /// How many steps of its episode came before each.
    pub ages: Vec<u32>,
}

impl<A> Transitions<A> {
    /// The number of transitions.
    pub fn rows(&self) -> usize {
        self.ends.len()
    }

    /// Whether the episode terminated at this row, so that nothing follows it.
    pub fn terminated(&self, row: usize) -> bool {
        self.ends[row] == Some(End::Terminated)
    }

    /// The rows at which an episode terminated.
    pub fn terminations(&self) -> Vec<usize> {
        (0..self.rows()).filter(|&row| self.terminated(row)).collect()
    }

    /// The features of each observation, followed by how they changed. That says the same as the next observation
    /// would, and a step's small change survives standardisation.
    pub fn changes(&self) -> Vec<f32> {
        let (before, mut change) = (self.observations.features(), self.next_observations.features());
        change.iter_mut().zip(&before).for_each(|(after, before)| *after -= before);
        tape::join_rows(&[&before, &change], self.rows())
    }
}

impl Transitions {
    /// The features of each observation, followed by those of its action.
    pub fn pairs(&self, actions: &ActionSpace) -> Vec<f32> {
        tape::join_rows(&[&self.observations.features(), &actions.features(&self.actions)], self.rows())
    }

    /// No transitions.
    pub fn new(spec: &Spec) -> Self {
        let observations = Observations::zeros(spec.observations.layout(), 0);
        Self { next_observations: observations.clone(), observations, actions: vec![], ends: vec![], ages: vec![] }
    }

    /// Every `every`th step of each episode, from a random offset. Each keeps its own true successor.
    pub fn of(episodes: &[Episode], spec: &Spec, every: usize, rng: &mut Rng) -> Self {
        let (mut all, width) = (Self::new(spec), spec.actions.width());
        for episode in episodes {
            for step in (rng.below(every.min(episode.steps()))..episode.steps()).step_by(every) {
                all.observations.push(episode.observations.row(step));
                all.actions.extend(episode.actions.iter().skip(step * width).take(width));
                all.next_observations.push(episode.observations.row(step + 1));
                all.ends.push((step + 1 == episode.steps()).then_some(episode.end));
                all.ages.push(step as u32);
            }
        }
        all
    }

    /// Every step of one episode.
    pub fn whole(episode: &Episode) -> Self {
        let (steps, all) = (episode.steps(), Vec::from_iter(0..=episode.steps()));
        Self {
            observations: episode.observations.select(&all[..steps]),
            actions: episode.actions.clone(),
            next_observations: episode.observations.select(&all[1..]),
            ends: (1..=steps).map(|step| (step == steps).then_some(episode.end)).collect(),
            ages: (0..steps as u32).collect(),
        }
    }

    /// The same steps without their actions.
    pub fn without_actions(self) -> Transitions<()> {
        let Self { observations, next_observations, ends, ages, .. } = self;
        Transitions { observations, actions: (), next_observations, ends, ages }
    }

    /// The same steps, for a recovered reward.
    pub fn steps(&self) -> Steps<'_> {
        Steps { from: &self.observations, actions: &self.actions, to: &self.next_observations, ends: &self.ends }
    }

    /// Appends other steps.
    pub fn extend(&mut self, other: &Self) {
        self.observations.extend(&other.observations);
        self.actions.extend_from_slice(&other.actions);
        self.next_observations.extend(&other.next_observations);
        self.ends.extend_from_slice(&other.ends);
        self.ages.extend_from_slice(&other.ages);
    }

    /// The given rows, in their order.
    pub fn select(&self, rows: &[usize]) -> Self {
        Self {
            observations: self.observations.select(rows),
            actions: select_rows(&self.actions, self.actions.len() / self.rows().max(1), rows),
            next_observations: self.next_observations.select(rows),
            ends: select_rows(&self.ends, 1, rows),
            ages: select_rows(&self.ages, 1, rows),
        }
    }

    /// Copies a row of `source` over a row of this list, or onto its end if `row` is its length.
    pub fn put(&mut self, row: usize, source: &Self, from: usize) {
        let width = source.actions.len() / source.rows();
        let action = &source.actions[from * width..][..width];
        if row == self.rows() {
            self.observations.push(source.observations.row(from));
            self.actions.extend_from_slice(action);
            self.next_observations.push(source.next_observations.row(from));
            self.ends.push(source.ends[from]);
            self.ages.push(source.ages[from]);
        } else {
            self.observations.row_mut(row).assign(source.observations.row(from));
            self.actions[row * width..][..width].copy_from_slice(action);
            self.next_observations.row_mut(row).assign(source.next_observations.row(from));
            (self.ends[row], self.ages[row]) = (source.ends[from], source.ages[from]);
        }
    }
}
