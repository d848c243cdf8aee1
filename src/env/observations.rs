//! Rows of raw observations.

use serde::{Deserialize, Serialize};

use crate::nn::{kernels, tape};

/// How many floats and bytes one observation holds.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Layout {
    /// The values of all `f32` fields.
    pub floats: usize,
    /// The values of all `u8` fields.
    pub bytes: usize,
    /// How many of the floats, at their end, are no part of a network's input.
    #[serde(default, skip_serializing_if = "is_zero")]
    pub notes: usize,
}

fn is_zero(count: &usize) -> bool {
    *count == 0
}

impl Layout {
    /// The length of a row of [`Observations::features`].
    pub fn features(self) -> usize {
        self.seen_floats() + self.bytes
    }

    /// The floats that a network sees.
    pub fn seen_floats(self) -> usize {
        self.floats - self.notes
    }

    /// Whether its floats are a network's input as they are.
    fn is_flat(self) -> bool {
        self.bytes + self.notes == 0
    }

    /// The memory of one observation, in floats.
    pub fn size(self) -> f64 {
        self.floats as f64 + self.bytes as f64 / 4.0
    }
}

/// One observation.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Observation<'a> {
    /// The `f32` fields, end to end.
    pub floats: &'a [f32],
    /// The `u8` fields, end to end.
    pub bytes: &'a [u8],
}

impl Observation<'_> {
    /// Its floats, then its bytes as numbers from 0 to 255.
    pub fn values(self) -> impl Iterator<Item = f32> {
        self.floats.iter().copied().chain(self.bytes.iter().map(|&byte| byte.into()))
    }
}

/// One observation, to write.
pub struct ObservationMut<'a> {
    /// The `f32` fields, end to end.
    pub floats: &'a mut [f32],
    /// The `u8` fields, end to end.
    pub bytes: &'a mut [u8],
}

impl ObservationMut<'_> {
    /// Overwrites this observation with another.
    pub fn assign(self, source: Observation) {
        self.floats.copy_from_slice(source.floats);
        self.bytes.copy_from_slice(source.bytes);
    }
}

/// A list of observations. Bytes stay bytes until a network needs them.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(remote = "Self")]
pub struct Observations {
    layout: Layout,
    rows: usize,
    floats: Vec<f32>,
    #[serde(with = "serde_bytes")]
    bytes: Vec<u8>,
}

crate::codec::checked!(Observations, "the observations do not have the size that they declare");

impl Observations {
    fn is_sound(&self) -> bool {
        let Layout { floats, bytes, notes } = self.layout;
        let sizes = [floats, bytes].map(|width| self.rows.checked_mul(width));
        notes <= floats && sizes == [self.floats.len(), self.bytes.len()].map(Some)
    }

    /// `rows` observations of zeros.
    pub fn zeros(layout: Layout, rows: usize) -> Self {
        Self { layout, rows, floats: vec![0.0; rows * layout.floats], bytes: vec![0; rows * layout.bytes] }
    }

    /// Flat vectors of `width` floats.
    pub fn from_vectors(floats: Vec<f32>, width: usize) -> Self {
        assert!(floats.len().is_multiple_of(width));
        Self {
            layout: Layout { floats: width, bytes: 0, notes: 0 },
            rows: floats.len() / width,
            floats,
            bytes: Vec::new(),
        }
    }

    /// The size of one observation.
    pub fn layout(&self) -> Layout {
        self.layout
    }

    /// The number of observations.
    pub fn rows(&self) -> usize {
        self.rows
    }

    /// One observation.
    pub fn row(&self, row: usize) -> Observation<'_> {
        let Layout { floats, bytes, .. } = self.layout;
        Observation { floats: &self.floats[row * floats..][..floats], bytes: &self.bytes[row * bytes..][..bytes] }
    }

    /// One observation, to write.
    pub fn row_mut(&mut self, row: usize) -> ObservationMut<'_> {
        let Layout { floats, bytes, .. } = self.layout;
        let (floats, bytes) = (&mut self.floats[row * floats..][..floats], &mut self.bytes[row * bytes..][..bytes]);
        ObservationMut { floats, bytes }
    }

    /// Appends one observation.
    pub fn push(&mut self, observation: Observation) {
        debug_assert_eq!([self.layout.floats, self.layout.bytes], [observation.floats.len(), observation.bytes.len()]);
        self.floats.extend_from_slice(observation.floats);
        self.bytes.extend_from_slice(observation.bytes);
        self.rows += 1;
    }

    /// Appends all of another list.
    pub fn extend(&mut self, other: &Self) {
        assert_eq!(self.layout, other.layout);
        self.floats.extend_from_slice(&other.floats);
        self.bytes.extend_from_slice(&other.bytes);
        self.rows += other.rows;
    }

    /// Keeps at most this many of the first rows.
    pub fn truncate(&mut self, rows: usize) {
        self.rows = self.rows.min(rows);
        self.floats.truncate(self.rows * self.layout.floats);
        self.bytes.truncate(self.rows * self.layout.bytes);
    }

    /// The given rows, in their order.
    pub fn select(&self, rows: &[usize]) -> Self {
        let Layout { floats, bytes, .. } = self.layout;
        let (floats, bytes) = (select_rows(&self.floats, floats, rows), select_rows(&self.bytes, bytes, rows));
        Self { layout: self.layout, rows: rows.len(), floats, bytes }
    }

    /// The same without their notes.
    pub fn seen(&self) -> Self {
        let (layout, seen) = (self.layout, self.layout.seen_floats());
        let floats =
            if layout.notes == 0 { self.floats.clone() } else { tape::columns(&self.floats, layout.floats, 0..seen) };
        Self { layout: Layout { floats: seen, notes: 0, ..layout }, rows: self.rows, floats, bytes: self.bytes.clone() }
    }

    /// The floats of all rows.
    pub fn floats(&self) -> &[f32] {
        &self.floats
    }

    /// The same, to change.
    pub fn floats_mut(&mut self) -> &mut [f32] {
        &mut self.floats
    }

    /// Whether no float is infinite or NaN.
    pub fn is_finite(&self) -> bool {
        self.floats.iter().all(|value| value.is_finite())
    }

    /// The observations as a network's input: each row's floats but its notes, then its bytes scaled to [0, 1].
    pub fn features(&self) -> Vec<f32> {
        if self.layout.is_flat() {
            return self.floats.clone();
        }
        let mut features = vec![0.0; self.rows * self.layout.features()];
        for (row, target) in features.chunks_exact_mut(self.layout.features()).enumerate() {
            let (Observation { floats, bytes }, (left, right)) =
                (self.row(row), target.split_at_mut(self.layout.seen_floats()));
            left.copy_from_slice(&floats[..left.len()]);
            kernels::widen(bytes, right);
        }
        features
    }

    /// The same, with no copy where there are no bytes or notes.
    pub fn into_features(self) -> Vec<f32> {
        if self.layout.is_flat() { self.floats } else { self.features() }
    }

    /// What a function of rows of features gives for all rows. Only a few rows of bytes are floats at any time.
    pub fn map_features(&self, function: impl Fn(&[f32]) -> Vec<f32>) -> Vec<f32> {
        if self.layout.is_flat() {
            return function(&self.floats);
        }
        let rows = Vec::from_iter(0..self.rows);
        rows.chunks(48).flat_map(|rows| function(&self.select(rows).features())).collect()
    }
}

/// The given rows of a matrix that is `width` wide.
pub fn select_rows<T: Copy>(values: &[T], width: usize, rows: &[usize]) -> Vec<T> {
    // Rows are mostly a few values long, and a copy of known length needs no call.
    fn fixed<T: Copy, const WIDTH: usize>(values: &[T], rows: &[usize]) -> Vec<T> {
        let values = values.as_chunks::<WIDTH>().0;
        rows.iter().map(|&row| values[row]).collect::<Vec<_>>().into_flattened()
    }
    match width {
        0 => Vec::new(),
        1 => fixed::<T, 1>(values, rows),
        2 => fixed::<T, 2>(values, rows),
        3 => fixed::<T, 3>(values, rows),
        4 => fixed::<T, 4>(values, rows),
        _ => {
            let mut selected = Vec::with_capacity(rows.len() * width);
            rows.iter().for_each(|&row| selected.extend_from_slice(&values[row * width..][..width]));
            selected
        }
    }
}
