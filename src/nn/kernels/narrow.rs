//! The matrix product with so few columns that they would leave most of a vector empty. The rows go along it instead.

use super::padded;

/// The most columns for which that pays.
pub const NARROW: usize = 4;

/// Writes `bias + left × right` in unpadded rows, with the bits of a [`Product`](super::Product). The operands' rows are
/// padded. Returns false, and writes nothing, where the plain product is the faster.
pub fn narrow_product(left: &[f32], depth: usize, right: &[f32], bias: &[f32], output: &mut [f32]) -> bool {
    let (width, rows) = (bias.len(), output.len() / bias.len());
    assert!(left.len() / padded(depth) >= rows && right.len() / padded(width) >= depth);
    #[cfg(target_arch = "x86_64")]
    if rows >= 2 * x86::HEIGHT && width <= NARROW && !matches!(super::arch(), pulp::Arch::Scalar) {
        let kernel = [x86::write::<1>, x86::write::<2>, x86::write::<3>, x86::write::<4>][width - 1];
        // SAFETY: both vector instruction sets include AVX and FMA, and the sizes were checked.
        unsafe { kernel(left, depth, right, bias, output) };
        return true;
    }
    false
}

#[cfg(target_arch = "x86_64")]
mod x86 {
    use std::arch::x86_64::{__m256, _mm256_fmadd_ps, _mm256_set1_ps};

    use super::super::padded;
    use super::super::transpose::x86::columns;
    use crate::nn::buffer::Buffer;

    /// The rows in a vector.
    pub const HEIGHT: usize = 8;

    /// # Safety
    /// The operands cover the output, which has a vector's rows at least.
    #[target_feature(enable = "avx,fma")]
    #[allow(clippy::needless_range_loop)]
    pub unsafe fn write<const WIDTH: usize>(
        left: &[f32],
        depth: usize,
        right: &[f32],
        bias: &[f32],
        output: &mut [f32],
    ) {
        let (output, stride) = (output.as_chunks_mut::<WIDTH>().0, padded(depth));
        // The last vector goes over some rows again.
        let (vectors, last) = (output.len().div_ceil(HEIGHT), output.len() - HEIGHT);
        let mut sums = Buffer::scratch(vectors * HEIGHT * WIDTH);
        let sums = sums.as_chunks_mut::<HEIGHT>().0.as_chunks_mut::<WIDTH>().0;
        sums.fill(std::array::from_fn(|column| [bias[column]; HEIGHT]));
        // Each vector takes a few steps in turn, so that none waits for its own last.
        macro_rules! add {
            ($from:expr, $count:expr) => {
                for (vector, sums) in sums.iter_mut().enumerate() {
                    let mut own: [__m256; WIDTH] = sums.map(bytemuck::cast);
                    // SAFETY: each four columns lie within the padding, and each row of `right` within the depth.
                    unsafe {
                        let rows = left.as_ptr().add(last.min(vector * HEIGHT) * stride + $from);
                        for block in 0..usize::div_ceil($count, 4) {
                            let values = columns(rows.add(4 * block), stride);
                            for k in 0..usize::min(4, $count - 4 * block) {
                                for column in 0..WIDTH {
                                    let factor = *right.get_unchecked(($from + 4 * block + k) * padded(WIDTH) + column);
                                    own[column] = _mm256_fmadd_ps(values[k], _mm256_set1_ps(factor), own[column]);
                                }
                            }
                        }
                    }
                    *sums = own.map(bytemuck::cast);
                }
            };
        }
        for block in 0..depth / 8 {
            add!(8 * block, 8);
        }
        if !depth.is_multiple_of(8) {
            add!(depth / 8 * 8, depth % 8);
        }
        for (vector, sums) in sums.iter().enumerate() {
            for (row, output) in output[last.min(vector * HEIGHT)..][..HEIGHT].iter_mut().enumerate() {
                *output = std::array::from_fn(|column| sums[column][row]);
            }
        }
    }
}
