//! The transpose of a padded matrix.

use super::{LANES, padded};
use crate::nn::buffer::Buffer;

/// The transpose of `rows × columns` values. The rows of both matrices are padded, and its own with zeros.
pub fn transposed(input: &[f32], rows: usize, columns: usize) -> Buffer {
    let (from, to) = (padded(columns), padded(rows));
    assert!(input.len() / from >= rows);
    let mut output = Buffer::scratch(columns * to);
    if to > rows {
        output.chunks_exact_mut(to).for_each(|line| line[to - LANES..][..LANES].fill(0.0));
    }
    #[cfg(target_arch = "x86_64")]
    if rows >= 8 && columns >= 4 && !matches!(super::arch(), pulp::Arch::Scalar) {
        // SAFETY: both vector instruction sets include AVX, and the sizes were checked.
        unsafe { x86::blocks(input.as_ptr(), rows, columns, output.as_mut_ptr()) };
        return output;
    }
    let lines = &mut *output;
    for column in 0..columns {
        // SAFETY: the input covers `rows × columns`, as was checked.
        let value = |row: usize| unsafe { *input.get_unchecked(row * from + column) };
        lines[column * to..][..rows].iter_mut().enumerate().for_each(|(row, own)| *own = value(row));
    }
    output
}

#[cfg(target_arch = "x86_64")]
pub(super) mod x86 {
    use std::arch::x86_64::*;

    use super::padded;

    /// The first four columns of eight rows that start `stride` apart.
    ///
    /// # Safety
    /// They can be read.
    #[target_feature(enable = "avx")]
    #[inline]
    pub unsafe fn columns(rows: *const f32, stride: usize) -> [__m256; 4] {
        // SAFETY: as the caller promises.
        let load = |row: usize| unsafe { _mm256_loadu2_m128(rows.add((row + 4) * stride), rows.add(row * stride)) };
        let (a, b, c, d) = (load(0), load(1), load(2), load(3));
        let (low_ab, high_ab) = (_mm256_unpacklo_ps(a, b), _mm256_unpackhi_ps(a, b));
        let (low_cd, high_cd) = (_mm256_unpacklo_ps(c, d), _mm256_unpackhi_ps(c, d));
        [
            _mm256_shuffle_ps::<0x44>(low_ab, low_cd),
            _mm256_shuffle_ps::<0xEE>(low_ab, low_cd),
            _mm256_shuffle_ps::<0x44>(high_ab, high_cd),
            _mm256_shuffle_ps::<0xEE>(high_ab, high_cd),
        ]
    }

    /// Transposes by blocks, of which the last ones overlap those before.
    ///
    /// # Safety
    /// Both matrices cover `rows × width` values, which are at least a block.
    #[target_feature(enable = "avx")]
    pub unsafe fn blocks(input: *const f32, rows: usize, width: usize, output: *mut f32) {
        let (from, to) = (padded(width), padded(rows));
        for column in (0..width.div_ceil(4)).map(|block| (4 * block).min(width - 4)) {
            // SAFETY: each block lies within the matrices.
            let block = |row: usize| unsafe {
                for (line, values) in columns(input.add(row * from + column), from).into_iter().enumerate() {
                    _mm256_storeu_ps(output.add((column + line) * to + row), values);
                }
            };
            (0..rows / 8).for_each(|index| block(8 * index));
            if !rows.is_multiple_of(8) {
                block(rows - 8);
            }
        }
    }
}
