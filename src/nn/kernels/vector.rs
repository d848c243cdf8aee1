//! Kernels on whole parameter vectors. The compiler vectorises these loops, which never changes their bits.

use super::{LANES, arch, unrolled};

/// The dot product, summed in a fixed number of interleaved chains whatever the vector width.
pub fn dot(left: &[f32], right: &[f32]) -> f32 {
    let len = left.len();
    assert_eq!(len, right.len());
    arch().dispatch(
        #[inline(always)]
        || {
            let mut sums = [0.0f32; 4 * LANES];
            let ((left, left_rest), (right, right_rest)) =
                (left.as_chunks::<{ 4 * LANES }>(), right.as_chunks::<{ 4 * LANES }>());
            for (left, right) in left.iter().zip(right) {
                for lane in 0..4 * LANES {
                    sums[lane] = left[lane].mul_add(right[lane], sums[lane]);
                }
            }
            let mut rest = [0.0f32; 4 * LANES];
            for ((rest, left), right) in rest.iter_mut().zip(left_rest).zip(right_rest) {
                *rest = left * right;
            }
            sums.iter().zip(rest).take(len.max(1)).map(|(sum, rest)| sum + rest).sum()
        },
    )
}

/// Whether no value is infinite or NaN.
pub fn all_finite(values: &[f32]) -> bool {
    arch().dispatch(
        #[inline(always)]
        || values.iter().map(|value| value.abs().to_bits()).fold(0, u32::max) < f32::INFINITY.to_bits(),
    )
}

/// `target += scale × source`.
pub fn add_scaled(target: &mut [f32], scale: f32, source: &[f32]) {
    assert_eq!(target.len(), source.len());
    arch().dispatch(
        #[inline(always)]
        || {
            for (target, source) in target.iter_mut().zip(source) {
                *target = source.mul_add(scale, *target);
            }
        },
    );
}

/// Moves `target` the given share of the way to `source`.
pub fn blend(target: &mut [f32], share: f32, source: &[f32]) {
    assert_eq!(target.len(), source.len());
    arch().dispatch(
        #[inline(always)]
        || {
            for (target, source) in target.iter_mut().zip(source) {
                *target = source.mul_add(share, *target * (1.0 - share));
            }
        },
    );
}

/// Writes bytes as numbers from 0 to 1.
pub fn widen(bytes: &[u8], target: &mut [f32]) {
    assert_eq!(bytes.len(), target.len());
    arch().dispatch(
        #[inline(always)]
        || {
            for (target, &byte) in target.iter_mut().zip(bytes) {
                *target = f32::from(byte) * (1.0 / 255.0);
            }
        },
    );
}

/// Adds each run of `source`, which is `run` values and whole vectors long, to `target` from the next of some places on.
pub fn add_runs(target: &mut [f32], places: impl Iterator<Item = usize>, source: &[f32], run: usize) {
    arch().dispatch(
        #[inline(always)]
        || {
            for (place, source) in places.zip(source.chunks_exact(run)) {
                let sums = target[place..][..run].as_chunks_mut::<LANES>().0;
                for (sums, source) in sums.iter_mut().zip(source.as_chunks::<LANES>().0) {
                    *sums = std::array::from_fn(|lane| sums[lane] + source[lane]);
                }
            }
        },
    );
}

/// Copies `width` values of each row, between matrices that are given from their first such value with their strides.
pub fn copy_columns((from, step): (&[f32], usize), (to, stride): (&mut [f32], usize), width: usize) {
    unrolled(
        width,
        #[inline(always)]
        |width| {
            let (mut source, mut target) = (0, 0);
            while width > 0 && source < from.len() && target < to.len() {
                to[target..target + width].copy_from_slice(&from[source..source + width]);
                (source, target) = (source + step, target + stride);
            }
        },
    );
}

/// Multiplies by the slope of ReLU where it gave these outputs.
pub fn keep_where_positive(values: &mut [f32], outputs: &[f32]) {
    assert_eq!(values.len(), outputs.len());
    arch().dispatch(
        #[inline(always)]
        || {
            for (value, &output) in values.iter_mut().zip(outputs) {
                *value = if output > 0.0 { *value } else { 0.0 };
            }
        },
    );
}

/// The constants of one Adam step (Kingma and Ba 2015, algorithm 1).
#[derive(Clone, Copy)]
pub struct AdamStep {
    /// The learning rate over the first moment's bias correction.
    pub step_size: f32,
    /// One over the second moment's bias correction.
    pub second_correction: f32,
    /// The decay of the first and second moments.
    pub decay: [f32; 2],
    /// Added to the root of the second moment.
    pub epsilon: f32,
    /// Multiplies the gradient, for clipping.
    pub gradient_scale: f32,
}

impl AdamStep {
    /// Updates the values and both moments, and zeroes the gradient.
    pub fn apply(self, values: &mut [f32], gradient: &mut [f32], first: &mut [f32], second: &mut [f32]) {
        // A dead unit's moments decay into subnormal numbers, which are very slow on many processors.
        const TINY: f32 = 1e-30;
        assert!([gradient.len(), first.len(), second.len()] == [values.len(); 3]);
        arch().dispatch(
            #[inline(always)]
            move || {
                let Self { step_size, second_correction, decay, epsilon, gradient_scale } = self;
                for (((value, gradient), first), second) in values.iter_mut().zip(gradient).zip(first).zip(second) {
                    let g = std::mem::take(gradient) * gradient_scale;
                    let m = first.mul_add(decay[0], g * (1.0 - decay[0]));
                    let v = second.mul_add(decay[1], g * g * (1.0 - decay[1]));
                    *first = if m.abs() < TINY { 0.0 } else { m };
                    *second = if v < TINY { 0.0 } else { v };
                    *value -= step_size * m / ((v * second_correction).sqrt() + epsilon);
                }
            },
        );
    }
}
