//! Rows of equal width, in double precision.

use std::ops::{Index, IndexMut};

use serde::{Deserialize, Serialize};

/// A row for each step.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Points {
    width: usize,
    values: Vec<f64>,
}

impl Points {
    /// From the rows end to end.
    pub fn new(width: usize, values: Vec<f64>) -> Self {
        Self { width, values }
    }

    pub(super) fn zeros(width: usize, rows: usize) -> Self {
        Self::new(width, vec![0.0; width * rows])
    }

    pub(super) fn len(&self) -> usize {
        self.values.len() / self.width.max(1)
    }

    /// Whether it is one whole row of this width, or more.
    pub(super) fn has_rows_of(&self, width: usize) -> bool {
        self.width == width && !self.values.is_empty() && self.values.len().is_multiple_of(width)
    }

    /// Each row in turn.
    pub fn rows(&self) -> std::slice::ChunksExact<'_, f64> {
        self.values.chunks_exact(self.width)
    }

    pub(super) fn push(&mut self, row: &[f64]) {
        self.values.extend_from_slice(row);
    }

    pub(super) fn select(&self, rows: impl IntoIterator<Item = usize>) -> Self {
        Self::new(self.width, rows.into_iter().flat_map(|row| &self[row]).copied().collect())
    }
}

impl Index<usize> for Points {
    type Output = [f64];

    fn index(&self, row: usize) -> &[f64] {
        &self.values[row * self.width..][..self.width]
    }
}

impl IndexMut<usize> for Points {
    fn index_mut(&mut self, row: usize) -> &mut [f64] {
        &mut self.values[row * self.width..][..self.width]
    }
}

/// Adds a multiple of `from` to `to`, as far as the shorter goes.
pub(super) fn add_scaled(to: &mut [f64], factor: f64, from: &[f64]) {
    to.iter_mut().zip(from).for_each(|(to, from)| *to += factor * from);
}

pub(super) fn dot(a: &[f64], b: &[f64]) -> f64 {
    a.iter().zip(b).map(|(a, b)| a * b).sum()
}
