//! The matrix product with a bias and an activation: its operands, and their checks.

use pulp::Arch;

use super::{Activation, activation, dense, padded, sparse};

/// Places in a slice, in rising order.
pub struct Places(Vec<usize>);

impl FromIterator<usize> for Places {
    fn from_iter<I: IntoIterator<Item = usize>>(places: I) -> Self {
        let places = Vec::from_iter(places);
        assert!(places.is_sorted());
        Self(places)
    }
}

impl std::ops::Deref for Places {
    type Target = [usize];

    fn deref(&self) -> &[usize] {
        &self.0
    }
}

/// The left operand. It is read a value at a time, so any strides will do, and so will lists of places.
#[derive(Clone, Copy)]
pub struct Left<'a> {
    pub(super) values: &'a [f32],
    pub(super) row_stride: usize,
    pub(super) depth_stride: usize,
    /// In place of the strides: where each row starts, and where in it each value is.
    pub(super) places: Option<[&'a Places; 2]>,
    sparse: bool,
}

impl<'a> Left<'a> {
    /// A matrix of ones, which sums the rows of the right operand.
    pub const ONES: Self = Self { values: &[1.0], row_stride: 0, depth_stride: 0, places: None, sparse: false };

    /// A matrix whose rows start `stride` apart.
    pub fn rows(values: &'a [f32], stride: usize) -> Self {
        Self { values, row_stride: stride, depth_stride: 1, ..Self::ONES }
    }

    /// A matrix of `width` columns in [padded](padded) rows, which may well be mostly zeros, as ReLU leaves it.
    pub fn sparse(values: &'a [f32], width: usize) -> Self {
        Self { sparse: true, ..Self::rows(values, padded(width)) }
    }

    /// The matrix of `values[rows[r] + columns[k]]`. This is how a convolution reads its patches, with no copy.
    pub fn gathered(values: &'a [f32], rows: &'a Places, columns: &'a Places) -> Self {
        Self { values, places: Some([rows, columns]), ..Self::ONES }
    }

    /// The transpose, with no copy.
    pub fn transposed(self) -> Self {
        let places = self.places.map(|[rows, columns]| [columns, rows]);
        Self { row_stride: self.depth_stride, depth_stride: self.row_stride, places, ..self }
    }

    /// The furthest place that the first rows and columns reach.
    fn reach(self, rows: usize, depth: usize) -> usize {
        let [down, across] = match self.places {
            Some([starts, columns]) => [starts[rows - 1], columns[depth - 1]],
            None => [(rows - 1).saturating_mul(self.row_stride), (depth - 1).saturating_mul(self.depth_stride)],
        };
        down.saturating_add(across)
    }
}

/// What each sum starts from.
#[derive(Clone, Copy)]
pub enum Start<'a> {
    /// Zero.
    Zero,
    /// One row, repeated.
    Bias(&'a [f32]),
    /// What the output already holds.
    Output,
}

/// What is done to each finished sum.
#[derive(Clone, Copy)]
pub enum Finish<'a> {
    /// Nothing.
    Store,
    /// Apply the activation.
    Activate(Activation),
    /// Multiply by the activation's slope where it gave these outputs.
    Slope(Activation, &'a [f32]),
}

/// `finish(start + left × right)`, where `left` is `rows × depth` and `right` is `depth × width`.
#[derive(Clone, Copy)]
pub struct Product<'a> {
    /// The rows of the result.
    pub rows: usize,
    /// The length of each sum.
    pub depth: usize,
    /// The columns of the result. Its rows and those of `right` are [padded](padded) with zeros.
    pub width: usize,
    /// The left operand.
    pub left: Left<'a>,
    /// The right operand, by rows.
    pub right: &'a [f32],
    /// What each sum starts from.
    pub start: Start<'a>,
    /// What is done to each sum.
    pub finish: Finish<'a>,
}

impl Product<'_> {
    /// Writes the result to `output`, by rows.
    pub fn write(self, output: &mut [f32]) {
        self.write_on(super::arch(), output);
    }

    pub(super) fn write_on(self, arch: Arch, output: &mut [f32]) {
        let (Self { rows, depth, left, .. }, width) = (self, padded(self.width));
        if rows == 0 {
            return;
        }
        // The tiles read and write unchecked, on the strength of these.
        let holds = |values: &[f32], rows: usize| rows.checked_mul(width).is_some_and(|size| size <= values.len());
        assert!(depth > 0 && holds(self.right, depth) && holds(output, rows));
        assert!(left.reach(rows, depth) < left.values.len());
        assert!(!matches!(self.start, Start::Bias(bias) if !holds(bias, 1)));
        assert!(!matches!(self.finish, Finish::Slope(_, outputs) if !holds(outputs, rows)));
        // SAFETY: that is all that these require.
        unsafe {
            let done = if left.sparse { sparse::write(self, arch, output) } else { 0 };
            dense::write(self, arch, done, output);
        }
        // Tanh has too many constants to share the registers with the sums, so it follows from the cache.
        if let Finish::Activate(Activation::Tanh) = self.finish {
            activation::apply_tanh(arch, &mut output[..rows * width]);
        }
    }
}
