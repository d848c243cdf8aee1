//! A block of a product's sums, held in registers.

use pulp::Simd;

use super::{Activation, Finish, Start, activation};

/// `ROWS` rows of `VECTORS` vectors.
pub(super) struct Tile<S: Simd, const ROWS: usize, const VECTORS: usize> {
    simd: S,
    sums: [[S::f32s; VECTORS]; ROWS],
    output: *mut f32,
    /// The place of its first sum in the output.
    corner: usize,
    /// The output's padded width.
    width: usize,
}

// A macro, since a closure would not inherit the instruction set unless it were inlined.
macro_rules! each {
    ($tile:ident, |$sum:ident, $place:ident| $body:expr) => {
        for row in 0..ROWS {
            for vector in 0..VECTORS {
                let ($sum, $place) =
                    (&mut $tile.sums[row][vector], $tile.corner + row * $tile.width + vector * S::F32_LANES);
                $body;
            }
        }
    };
}

#[inline(always)]
unsafe fn load<S: Simd>(values: *const f32, place: usize) -> S::f32s {
    // SAFETY: each caller's place is that of one of a tile's vectors.
    unsafe { values.add(place).cast::<S::f32s>().read_unaligned() }
}

#[allow(clippy::needless_range_loop)]
impl<S: Simd, const ROWS: usize, const VECTORS: usize> Tile<S, ROWS, VECTORS> {
    /// The sums from this row and column on, at their start.
    ///
    /// # Safety
    /// The tile lies within the output, and within a bias.
    #[inline(always)]
    pub unsafe fn start(simd: S, start: Start, output: *mut f32, width: usize, [row, column]: [usize; 2]) -> Self {
        let mut tile =
            Self { simd, sums: [[simd.splat_f32s(0.0); VECTORS]; ROWS], output, corner: row * width + column, width };
        // SAFETY: as the caller promises.
        unsafe {
            match start {
                Start::Zero => {}
                Start::Bias(bias) => tile.sums = [Self::factors(simd, bias.as_ptr().add(column)); ROWS],
                Start::Output => each!(tile, |sum, place| *sum = load::<S>(output, place)),
            }
        }
        tile
    }

    #[inline(always)]
    unsafe fn factors(simd: S, row: *const f32) -> [S::f32s; VECTORS] {
        let mut factors = [simd.splat_f32s(0.0); VECTORS];
        for vector in 0..VECTORS {
            // SAFETY: each caller's row is as wide as the tile.
            factors[vector] = unsafe { load::<S>(row, vector * S::F32_LANES) };
        }
        factors
    }

    /// Adds to each row of sums one row of the right operand, times the value that lies `along` that row's line.
    ///
    /// # Safety
    /// Those values can be read, and `right` is as wide as the tile.
    #[inline(always)]
    pub unsafe fn add(&mut self, lines: [*const f32; ROWS], along: usize, right: *const f32) {
        // SAFETY: as the caller promises.
        unsafe {
            let factors = Self::factors(self.simd, right);
            for row in 0..ROWS {
                let value = self.simd.splat_f32s(*lines[row].add(along));
                for vector in 0..VECTORS {
                    self.sums[row][vector] = self.simd.mul_add_f32s(value, factors[vector], self.sums[row][vector]);
                }
            }
        }
    }

    /// Writes the sums to the output, with any finish but tanh.
    ///
    /// # Safety
    /// The tile lies within the outputs of a slope.
    #[inline(always)]
    pub unsafe fn finish(mut self, finish: Finish) {
        let simd = self.simd;
        // SAFETY: as the callers of this and of `start` promise.
        unsafe {
            match finish {
                Finish::Store | Finish::Activate(Activation::Tanh) => {}
                Finish::Activate(Activation::Relu) => each!(self, |sum, _place| *sum = activation::relu(simd, *sum)),
                Finish::Slope(Activation::Tanh, outputs) => each!(self, |sum, place| {
                    *sum = activation::times_tanh_slope(simd, *sum, load::<S>(outputs.as_ptr(), place))
                }),
                Finish::Slope(Activation::Relu, outputs) => each!(self, |sum, place| {
                    *sum = activation::times_relu_slope(simd, *sum, load::<S>(outputs.as_ptr(), place))
                }),
            }
            each!(self, |sum, place| self.output.add(place).cast::<S::f32s>().write_unaligned(*sum));
        }
    }
}
