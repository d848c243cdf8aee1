//! The bridge to dfdx: tensor types, and the means to put a fused op on the tape.
//!
//! dfdx's own `exp`, `ln` and `tanh` call the system's maths library. Use the ones here.

use dfdx::prelude::*;
pub use dfdx::prelude::{Backward, MeanTo, SumTo, WithEmptyTape};

use super::kernels::copy_columns;
use crate::math;

/// A tensor whose gradient is being tracked.
pub type Traced<S> = Tensor<S, f32, Cpu, OwnedTape<f32, Cpu>>;
/// A traced value for each row of a batch.
pub type Vector = Traced<(usize,)>;
/// A traced batch, by rows.
pub type Matrix = Traced<(usize, usize)>;
/// A traced loss.
pub type Scalar = Traced<()>;

thread_local! {
    // One a thread, so that workers share no reference counts.
    static DEVICE: Cpu = Cpu::default();
}

fn tensor<S: Shape>(values: Vec<f32>, shape: S) -> Tensor<S, f32, Cpu> {
    DEVICE.with(|device| device.tensor_from_vec(values, shape))
}

/// A vector that needs no gradient.
pub fn constant(values: Vec<f32>) -> Tensor<(usize,), f32, Cpu> {
    let shape = (values.len(),);
    tensor(values, shape)
}

/// The values of a tensor that is not a broadcast or permuted view.
pub fn values<S: Shape, T>(tensor: &Tensor<S, f32, Cpu, T>) -> Vec<f32> {
    // Zeros would come from `calloc`, which is the slower for small sizes.
    let mut values = vec![f32::NAN; tensor.shape().num_elements()];
    tensor.copy_into(&mut values);
    values
}

/// The value of a loss.
pub fn value(loss: &Scalar) -> f32 {
    loss.array()
}

/// Runs the backward pass, which adds to the gradient of each parameter involved, and returns the loss.
pub fn descend(loss: Scalar) -> f32 {
    let value = loss.array();
    loss.backward();
    value
}

/// The same for the loss times `weight`, with no op for that. It returns the plain loss.
pub fn descend_by(loss: Scalar, weight: f32) -> f32 {
    let (loss, mut tape) = loss.split_tape();
    let ghost = loss.ghost();
    tape.add_backward_op(move |gradients| {
        gradients.get_or_alloc_mut(&ghost)?[0] *= weight;
        Ok(())
    });
    descend(loss.put_tape(tape))
}

/// Starts a tape with a fused op. `backward` receives the output's gradient.
pub fn source<S: Shape>(output: Vec<f32>, shape: S, backward: impl FnOnce(&[f32]) + 'static) -> Traced<S> {
    let output = tensor(output, shape);
    let (mut tape, ghost) = (OwnedTape::default(), output.ghost());
    tape.add_backward_op(move |gradients| {
        backward(gradients.get_or_alloc_mut(&ghost)?);
        Ok(())
    });
    output.put_tape(tape)
}

/// Adds a fused op to the tape. `backward` receives the output's gradient, and adds to the input's.
pub fn op<I: Shape, O: Shape>(
    input: Traced<I>,
    (output, shape): (Vec<f32>, O),
    backward: impl FnOnce(&[f32], &mut [f32]) + 'static,
) -> Traced<O> {
    let ((input, mut tape), output) = (input.split_tape(), tensor(output, shape));
    let (from, to) = (input.ghost(), output.ghost());
    tape.add_backward_op(move |gradients| {
        // Every op that reads the output has already run backward, so its gradient can be taken.
        let upstream = std::mem::take(&mut **gradients.get_or_alloc_mut(&to)?);
        backward(&upstream, gradients.get_or_alloc_mut(&from)?);
        Ok(())
    });
    output.put_tape(tape)
}

/// As [`op`], with two outputs. The first carries the tape, so the loss must depend on it.
pub fn op2<I: Shape, A: Shape, B: Shape>(
    input: Traced<I>,
    first: (Vec<f32>, A),
    second: (Vec<f32>, B),
    backward: impl FnOnce(&[f32], &[f32], &mut [f32]) + 'static,
) -> (Traced<A>, Traced<B>) {
    let ((input, mut tape), first, second) = (input.split_tape(), tensor(first.0, first.1), tensor(second.0, second.1));
    let (from, to_first, to_second) = (input.ghost(), first.ghost(), second.ghost());
    tape.add_backward_op(move |gradients| {
        let first = std::mem::take(&mut **gradients.get_or_alloc_mut(&to_first)?);
        let second = std::mem::take(&mut **gradients.get_or_alloc_mut(&to_second)?);
        backward(&first, &second, gradients.get_or_alloc_mut(&from)?);
        Ok(())
    });
    (first.put_tape(tape), second.put_tape(OwnedTape::default()))
}

/// Applies a function that returns its value and its slope.
fn map<S: Shape>(input: Traced<S>, function: impl Fn(f32) -> (f32, f32)) -> Traced<S> {
    let mut output = values(&input);
    let mut slopes = output.clone();
    output.iter_mut().zip(&mut slopes).for_each(|(value, slope)| (*value, *slope) = function(*value));
    let shape = *input.shape();
    op(input, (output, shape), move |upstream, gradient| {
        gradient.iter_mut().zip(upstream).zip(slopes).for_each(|((sum, upstream), slope)| *sum += upstream * slope);
    })
}

/// eˣ.
pub fn exp<S: Shape>(input: Traced<S>) -> Traced<S> {
    map(input, |x| [math::expf(x); 2].into())
}

/// ln(1 + eˣ), which is −ln σ(−x).
pub fn softplus<S: Shape>(input: Traced<S>) -> Traced<S> {
    map(input, |x| (math::softplus(x), math::sigmoid(x)))
}

/// tanh x.
pub fn tanh<S: Shape>(input: Traced<S>) -> Traced<S> {
    map(input, |x| {
        let value = math::tanh(x);
        (value, 1.0 - value * value)
    })
}

/// A matrix less as many values that need no gradient.
pub fn minus(input: Matrix, values: Vec<f32>) -> Matrix {
    let shape = *input.shape();
    input - tensor(values, shape)
}

/// Each row, moved so that its mean is that row's level.
pub fn centred_on(input: Matrix, levels: Vector) -> Matrix {
    let (shape, means) = (*input.shape(), input.with_empty_tape().mean::<(usize,), Axis<1>>());
    input + (levels - means).broadcast_like::<_, Axis<1>>(&shape)
}

/// The mean of the values times `weight`, as one op where dfdx takes three.
pub fn weighted_mean(input: Vector, weight: f32) -> Scalar {
    let share = weight / input.shape().0 as f32;
    let total = values(&input).iter().sum::<f32>() * share;
    op(input, (vec![total], ()), move |upstream, gradient| {
        gradient.iter_mut().for_each(|sum| *sum += upstream[0] * share)
    })
}

/// The mean squared distance of a one-column matrix from its targets, as one op where dfdx takes four.
pub fn mean_squared_error(input: Matrix, targets: &[f32]) -> Scalar {
    let mut errors = values(&input);
    assert_eq!(errors.len(), targets.len());
    errors.iter_mut().zip(targets).for_each(|(error, target)| *error -= target);
    let share = 1.0 / errors.len() as f32;
    let total = errors.iter().map(|error| error * error).sum::<f32>() * share;
    op(input, (vec![total], ()), move |upstream, gradient| {
        gradient.iter_mut().zip(errors).for_each(|(sum, error)| *sum += 2.0 * share * upstream[0] * error);
    })
}

/// One column of each row.
pub fn pick(input: Matrix, columns: impl IntoIterator<Item = usize>) -> Vector {
    let ((rows, width), all) = (*input.shape(), values(&input));
    let places: Vec<usize> = columns.into_iter().take(rows).enumerate().map(|(row, at)| row * width + at).collect();
    op(input, (places.iter().map(|&place| all[place]).collect(), (rows,)), move |upstream, gradient| {
        places.iter().zip(upstream).for_each(|(&place, upstream)| gradient[place] += upstream);
    })
}

/// The only column of a matrix.
pub fn column(input: Matrix) -> Vector {
    let rows = input.shape().0;
    input.reshape_like(&(rows,))
}

/// The Euclidean length of each row. Its gradient at zero is taken as zero.
pub fn row_norms(input: Matrix) -> Vector {
    let ((rows, width), all) = (*input.shape(), values(&input));
    let norms: Vec<f32> = all.chunks_exact(width).map(|row| row.iter().map(|x| x * x).sum::<f32>().sqrt()).collect();
    op(input, (norms.clone(), (rows,)), move |upstream, gradient| {
        for (row, (sums, values)) in gradient.chunks_exact_mut(width).zip(all.chunks_exact(width)).enumerate() {
            let scale = upstream[row] / norms[row].max(1e-12);
            sums.iter_mut().zip(values).for_each(|(sum, value)| *sum += scale * value);
        }
    })
}

/// Each row of the first matrix followed by the same row of each other one.
pub fn join_rows(parts: &[&[f32]], rows: usize) -> Vec<f32> {
    let (mut joined, mut offset) = (vec![0.0; parts.iter().map(|part| part.len()).sum()], 0);
    for part in parts.iter().filter(|part| !part.is_empty()) {
        let (width, total) = (part.len() / rows, joined.len() / rows);
        copy_columns((part, width), (&mut joined[offset..], total), width);
        offset += width;
    }
    joined
}

/// Some columns of a matrix that is `width` wide.
pub fn columns(matrix: &[f32], width: usize, range: std::ops::Range<usize>) -> Vec<f32> {
    let mut part = vec![0.0; matrix.len() / width * range.len()];
    copy_columns((&matrix[range.start.min(matrix.len())..], width), (&mut part, range.len()), range.len());
    part
}

/// [`join_rows`] on the tape, where `left` needs no gradient.
pub fn join(left: &[f32], right: Matrix) -> Matrix {
    let (rows, width) = *right.shape();
    let total = left.len() / rows + width;
    let joined = join_rows(&[left, &values(&right)], rows);
    op(right, (joined, (rows, total)), move |upstream, gradient| {
        for (sums, upstream) in gradient.chunks_exact_mut(width).zip(upstream.chunks_exact(total)) {
            sums.iter_mut().zip(&upstream[total - width..]).for_each(|(sum, upstream)| *sum += upstream);
        }
    })
}

/// The rows and columns of a matrix.
pub fn shape(matrix: &Matrix) -> (usize, usize) {
    *matrix.shape()
}
