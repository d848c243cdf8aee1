//! The matrix product that passes over the zeros of its left operand. The other terms keep their order, and so the sums
//! keep their bits, apart from the sign of one that has underflowed to zero.

use pulp::{Arch, Simd, WithSimd};

use super::tile::Tile;
use super::vector::all_finite;
use super::{Finish, Product, Start, padded, transposed};
use crate::nn::buffer::Buffer;

/// The side of a block of the right operand. A mask has a bit for each of its rows, and it stays in the first cache.
const BLOCK: usize = 64;
/// With fewer rows, finding the zeros costs more than it saves.
const FEWEST_ROWS: usize = 8;

/// With more than this share of terms left, taking them all is faster.
fn most_density(arch: Arch) -> f32 {
    match arch {
        // A block's row is only four of these vectors, so each sum waits for its own last step half of the time.
        #[cfg(target_arch = "x86_64")]
        Arch::V4(_) => 0.45,
        _ => 0.72,
    }
}

/// Writes the whole blocks of a product's columns if that pays, and returns how many columns it wrote.
///
/// # Safety
/// Each operand covers the product, and so does the output.
pub(super) unsafe fn write(product: Product, arch: Arch, output: &mut [f32]) -> usize {
    let Product { rows, depth, width, left, .. } = product;
    if width < BLOCK || depth < BLOCK / 2 || rows < FEWEST_ROWS {
        return 0;
    }
    let turned = (left.depth_stride != 1).then(|| transposed(left.values, depth, rows));
    let left = &turned.as_deref().unwrap_or(left.values)[..rows * padded(depth)];
    let (masks, terms) = masks(arch, left, depth);
    // Zero times what is not finite is NaN, and cannot be passed over.
    let right = &product.right[..depth * padded(width)];
    if terms as f32 > most_density(arch) * (rows * depth) as f32 || !all_finite(right) {
        return 0;
    }
    arch.dispatch(Masked { product, left, masks: &masks, output });
    width / BLOCK * BLOCK
}

/// Which values are not zero, for each block of `depth` and each padded row, and how many those are.
fn masks(arch: Arch, left: &[f32], depth: usize) -> (Vec<u64>, usize) {
    #[cfg(target_arch = "x86_64")]
    #[target_feature(enable = "avx,popcnt")]
    fn with_vectors(left: &[f32], depth: usize) -> (Vec<u64>, usize) {
        use std::arch::x86_64::{_CMP_NEQ_UQ, _mm256_cmp_ps, _mm256_movemask_ps, _mm256_setzero_ps};
        masks_by(left, depth, |values| {
            _mm256_movemask_ps(_mm256_cmp_ps::<_CMP_NEQ_UQ>(bytemuck::cast(*values), _mm256_setzero_ps())) as u8
        })
    }

    match arch {
        // SAFETY: both of these instruction sets include the two that it uses.
        #[cfg(target_arch = "x86_64")]
        Arch::V3(_) | Arch::V4(_) => unsafe { with_vectors(left, depth) },
        _ => masks_by(left, depth, |values| values.iter().rfold(0, |bits, &value| bits << 1 | u8::from(value != 0.0))),
    }
}

#[inline(always)]
fn masks_by(left: &[f32], depth: usize, bits: impl Fn(&[f32; 8]) -> u8) -> (Vec<u64>, usize) {
    let rows = left.len() / padded(depth);
    let (mut masks, mut terms) = (vec![0; rows * depth.div_ceil(BLOCK)], 0);
    for (masks, from) in masks.chunks_exact_mut(rows).zip((0..depth).step_by(BLOCK)) {
        let count = BLOCK.min(depth - from);
        for (mask, row) in masks.iter_mut().zip(left.chunks_exact(padded(depth))) {
            let of =
                |values: &[f32]| values.as_chunks().0.iter().rfold(0, |mask, own| mask << 8 | u64::from(bits(own)));
            // A whole block has a known length, and so no loop.
            *mask = match count {
                BLOCK => of(&row[from..][..BLOCK]),
                _ => of(&row[from..]) & ((1 << count) - 1),
            };
            terms += mask.count_ones() as usize;
        }
    }
    (masks, terms)
}

struct Masked<'a> {
    product: Product<'a>,
    /// In padded rows.
    left: &'a [f32],
    masks: &'a [u64],
    output: &'a mut [f32],
}

impl WithSimd for Masked<'_> {
    type Output = ();

    #[inline(always)]
    fn with_simd<S: Simd>(mut self, simd: S) {
        // A single row needs eight vectors, or each of its sums would wait for its own last step.
        let (end, mut column) = (self.product.width / BLOCK * BLOCK, 0);
        while column < end {
            column += match end - column >= 8 * S::F32_LANES {
                true => self.panel::<S, 8>(simd, column),
                false => self.panel::<S, 4>(simd, column),
            };
        }
    }
}

impl Masked<'_> {
    /// All rows of `VECTORS` vectors of columns. Returns how many columns those are.
    #[inline(always)]
    fn panel<S: Simd, const VECTORS: usize>(&mut self, simd: S, column: usize) -> usize {
        let (Product { rows, depth, right, start, finish, .. }, width) = (self.product, padded(self.product.width));
        let span = VECTORS * S::F32_LANES;
        assert!(column + span <= width);
        let mut packed = Buffer::scratch(BLOCK * span);
        for (masks, from) in self.masks.chunks_exact(rows).zip((0..depth).step_by(BLOCK)) {
            // The rows of a wide operand would evict each other from the cache.
            let mut block = &right[from * width..depth * width];
            if width > span {
                for (packed, row) in packed.chunks_exact_mut(span).zip(block.chunks_exact(width)) {
                    packed.copy_from_slice(&row[column..][..span]);
                }
                block = &packed;
            }
            let start = if from == 0 { start } else { Start::Output };
            let finish = if from + BLOCK >= depth { finish } else { Finish::Store };
            for (row, &(mut mask)) in masks.iter().enumerate() {
                // SAFETY: each operand covers the product, the tile lies within it, and no bit is set past the depth.
                unsafe {
                    let mut tile =
                        Tile::<S, 1, VECTORS>::start(simd, start, self.output.as_mut_ptr(), width, [row, column]);
                    let line = self.left.as_ptr().add(row * padded(depth) + from);
                    while mask != 0 {
                        let k = mask.trailing_zeros() as usize;
                        tile.add([line], k, block.as_ptr().add(k * span));
                        mask &= mask - 1;
                    }
                    tile.finish(finish);
                }
            }
        }
        span
    }
}
