//! The matrix product that takes every term.

use pulp::{Arch, Simd, WithSimd};

use super::tile::Tile;
use super::{Product, Start, padded};

/// Writes the columns of a product from `from` on, which is a whole number of vectors.
///
/// # Safety
/// Each operand covers the product, and so does the output.
#[inline(always)]
pub(super) unsafe fn write(product: Product, arch: Arch, from: usize, output: &mut [f32]) {
    match product.left.places {
        Some(_) => arch.dispatch(Checked::<true> { product, from, output }),
        None => arch.dispatch(Checked::<false> { product, from, output }),
    }
}

/// A product whose operands are known to be large enough.
struct Checked<'a, const GATHERED: bool> {
    product: Product<'a>,
    from: usize,
    output: &'a mut [f32],
}

impl<const GATHERED: bool> WithSimd for Checked<'_, GATHERED> {
    type Output = ();

    #[inline(always)]
    fn with_simd<S: Simd>(mut self, simd: S) {
        // Six rows of sums, one row of the right operand and one broadcast value must fit in the registers.
        let widest = if S::REGISTER_COUNT >= 32 { 4 } else { 2 };
        let (Product { rows, width, start, .. }, mut column) = (self.product, self.from);
        while column < width {
            let left = (width - column).div_ceil(S::F32_LANES);
            // A single row needs more vectors, or each of its sums would wait for its own last step.
            let vectors = if rows == 1 && left >= 8 { 8 } else { left.min(if rows <= 2 { 4 } else { widest }) };
            match vectors {
                // SAFETY: there is that row, and each vector starts within the width and so ends within its padding.
                8 => drop(unsafe { self.tile::<S, 1, 8>(simd, 0, column) }),
                4 => self.panel::<S, 4>(simd, column),
                3 => self.panel::<S, 3>(simd, column),
                2 => self.panel::<S, 2>(simd, column),
                _ => self.panel::<S, 1>(simd, column),
            }
            column += vectors * S::F32_LANES;
        }
        // Vectors that are shorter than the padding leave some of it out.
        if !matches!(start, Start::Output) {
            for column in (column..padded(width)).step_by(S::F32_LANES) {
                let rows = self.output.chunks_exact_mut(padded(width)).take(rows);
                rows.for_each(|row| row[column..][..S::F32_LANES].fill(0.0));
            }
        }
    }
}

impl<const GATHERED: bool> Checked<'_, GATHERED> {
    /// All rows of `VECTORS` vectors of columns.
    #[inline(always)]
    fn panel<S: Simd, const VECTORS: usize>(&mut self, simd: S, column: usize) {
        let mut row = 0;
        while row < self.product.rows {
            // SAFETY: each arm takes no more rows than are left, and the caller no more columns.
            row += unsafe {
                match self.product.rows - row {
                    8.. if VECTORS == 1 => self.tile::<S, 8, VECTORS>(simd, row, column),
                    6 | 10.. => self.tile::<S, 6, VECTORS>(simd, row, column),
                    5 | 9 => self.tile::<S, 5, VECTORS>(simd, row, column),
                    4.. => self.tile::<S, 4, VECTORS>(simd, row, column),
                    3 => self.tile::<S, 3, VECTORS>(simd, row, column),
                    2 => self.tile::<S, 2, VECTORS>(simd, row, column),
                    _ => self.tile::<S, 1, VECTORS>(simd, row, column),
                }
            };
        }
    }

    /// Computes one tile in registers, and returns its height.
    ///
    /// # Safety
    /// The tile lies within the rows and the padded width.
    #[inline(always)]
    #[allow(clippy::needless_range_loop)]
    unsafe fn tile<S: Simd, const ROWS: usize, const VECTORS: usize>(
        &mut self,
        simd: S,
        row: usize,
        column: usize,
    ) -> usize {
        let (Product { depth, left, right, start, finish, .. }, width) = (self.product, padded(self.product.width));
        // SAFETY: each operand covers the product, and the tile lies within it.
        unsafe {
            let mut tile = Tile::<S, ROWS, VECTORS>::start(simd, start, self.output.as_mut_ptr(), width, [row, column]);
            let [starts, columns] = left.places.map_or([std::ptr::null(); 2], |lists| lists.map(|list| list.as_ptr()));
            let mut lines = [left.values.as_ptr(); ROWS];
            for r in 0..ROWS {
                lines[r] = lines[r].add(if GATHERED { *starts.add(row + r) } else { (row + r) * left.row_stride });
            }
            for k in 0..depth {
                let along = if GATHERED { *columns.add(k) } else { k * left.depth_stride };
                tile.add(lines, along, right.as_ptr().add(k * width + column));
            }
            tile.finish(finish);
        }
        ROWS
    }
}
