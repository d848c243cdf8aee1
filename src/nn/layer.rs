//! One fully connected layer, and its products.

use std::ops::Range;

use super::buffer::Buffer;
use super::kernels::{self, Finish, LANES, Left, NARROW, Product, Start, padded};

/// Where a layer lies in the parameter vector: a padded row of weights for each input, then a row of biases.
#[derive(Clone, Copy)]
pub(super) struct Layer {
    pub inputs: usize,
    pub outputs: usize,
    pub offset: usize,
}

impl Layer {
    pub fn width(self) -> usize {
        padded(self.outputs)
    }

    pub fn weights(self) -> Range<usize> {
        self.offset..self.offset + self.inputs * self.width()
    }

    pub fn bias(self) -> Range<usize> {
        self.weights().end..self.weights().end + self.width()
    }

    pub fn all(self) -> Range<usize> {
        self.offset..self.bias().end
    }

    /// `left × right` for its weights, or a vector laid out like them.
    pub fn through<'a>(self, rows: usize, left: Left<'a>, parameters: &'a [f32]) -> Product<'a> {
        let (right, start) = (&parameters[self.weights()], Start::Bias(&parameters[self.bias()]));
        Product { rows, depth: self.inputs, width: self.outputs, left, right, start, finish: Finish::Store }
    }

    /// Adds `inputᵀ × delta` to the gradient of its weights.
    pub fn accumulate_weights(self, input: Left, delta: &[f32], gradient: &mut [f32]) {
        let depth = delta.len() / self.width();
        added([self.inputs, depth, self.outputs], input.transposed(), delta).write(&mut gradient[self.weights()]);
    }

    /// Adds to the gradient of its weights and biases.
    pub fn accumulate(self, input: Left, delta: &[f32], gradient: &mut [f32]) {
        self.accumulate_weights(input, delta, gradient);
        added([1, delta.len() / self.width(), self.outputs], Left::ONES, delta).write(&mut gradient[self.bias()]);
    }

    /// Its weights, or their gradient, with a padded row for each output.
    pub fn transposed(self, parameters: &[f32]) -> Buffer {
        kernels::transposed(&parameters[self.weights()], self.inputs, self.outputs)
    }

    /// Writes the change of its outputs: its `own`, by its weights' change, and what it inherits by its input's.
    pub fn tangent(self, own: Product, inherited: Option<(Left, &[f32])>, finish: Finish, next: &mut [f32]) {
        let Some((left, weights)) = inherited else { return Product { finish, ..own }.write(next) };
        own.write(next);
        Product { start: Start::Output, finish, ..self.through(own.rows, left, weights) }.write(next);
    }

    /// Writes its unpadded outputs for padded rows, if they are few enough for that to be faster.
    pub fn narrow_outputs(self, input: &[f32], parameters: &[f32], output: &mut [f32]) -> bool {
        let (weights, bias) = (&parameters[self.weights()], &parameters[self.bias()][..self.outputs]);
        kernels::narrow_product(input, self.inputs, weights, bias, output)
    }

    /// Whether the next method is the faster with so many rows.
    pub fn is_narrow(self, rows: usize) -> bool {
        self.outputs <= NARROW && rows >= 2 * LANES
    }

    /// As [`Self::accumulate`] for padded rows and an unpadded `delta`, with the inputs along each vector.
    pub fn narrow_accumulate(self, input: &[f32], delta: &[f32], gradient: &mut [f32]) {
        let (mut sums, left) = (self.transposed(gradient), Left::rows(delta, self.outputs).transposed());
        added([self.outputs, delta.len() / self.outputs, self.inputs], left, input).write(&mut sums);
        for (column, line) in sums.chunks_exact(padded(self.inputs)).enumerate() {
            let rows = gradient[self.weights()].as_chunks_mut::<{ padded(NARROW) }>().0;
            rows.iter_mut().zip(line).for_each(|(row, &sum)| row[column] = sum);
            let bias = &mut gradient[self.bias()][column];
            *bias = delta.chunks_exact(self.outputs).fold(*bias, |sum, row| sum + row[column]);
        }
    }
}

/// A product that adds to its output.
fn added<'a>([rows, depth, width]: [usize; 3], left: Left<'a>, right: &'a [f32]) -> Product<'a> {
    Product { rows, depth, width, left, right, start: Start::Output, finish: Finish::Store }
}
