//! One forward pass through a network, and the derivatives that its activations allow.

use std::ops::Range;
use std::rc::Rc;

use super::buffer::Buffer;
use super::encoder::Encoded;
use super::kernels::{self, Activation, Finish, Left, Product, Start, padded};
use super::layer::Layer;
use super::network::Network;

/// Rows go through all layers this many at a time, to stay in the cache. It does not affect the bits.
pub(super) const CHUNK: usize = 144;
/// The fewest weights for which a row takes longer to go through than to copy.
const WORTH_GATHERING: usize = 4096;
/// Copying the other rows pays when at least one in this many has nothing upstream.
const FEWEST_IDLE: usize = 20;

/// The activations of one call. It holds the weights as they were at the call.
pub struct Pass {
    layers: Rc<[Layer]>,
    activation: Activation,
    weights: Rc<Buffer>,
    rows: usize,
    /// The convolutions' activations, and the input that they read.
    encoded: Option<(Encoded, Buffer)>,
    /// Each layer's input, which is padded for all but the first.
    activations: Vec<Buffer>,
}

fn chunks(rows: usize) -> impl Iterator<Item = Range<usize>> {
    (0..rows).step_by(CHUNK).map(move |start| start..rows.min(start + CHUNK))
}

/// Rows of `width` values, padded with zeros.
fn pad(values: &[f32], width: usize) -> Buffer {
    let mut buffer = Buffer::zeros(values.len() / width * padded(width));
    kernels::copy_columns((values, width), (&mut buffer, padded(width)), width);
    buffer
}

/// Writes padded rows of `width` values without their padding.
fn unpad(values: &[f32], width: usize, output: &mut [f32]) {
    kernels::copy_columns((values, padded(width)), (output, width), width);
}

/// Padded rows of `width` values that have gone through the activation or its slope, as an operand.
fn activated(activation: Activation, values: &[f32], width: usize) -> Left<'_> {
    match activation {
        Activation::Relu => Left::sparse(values, width),
        Activation::Tanh => Left::rows(values, padded(width)),
    }
}

/// The input of layer `index` from a given row on.
fn layer_input(layer: Layer, index: usize, activation: Activation, values: &[f32], row: usize) -> Left<'_> {
    match index {
        0 => Left::rows(&values[row * layer.inputs..], layer.inputs),
        _ => activated(activation, &values[row * padded(layer.inputs)..], layer.inputs),
    }
}

impl Pass {
    /// With the network's outputs. Unless it is `kept` for derivatives, it holds no copy of its pictures.
    pub(super) fn new(network: &Network, input: &[f32], kept: bool) -> (Self, Vec<f32>) {
        assert!(input.len().is_multiple_of(network.inputs()), "the input is not whole rows");
        let (rows, layers, weights) =
            (input.len() / network.inputs(), network.layers.clone(), network.parameter.values.clone());
        let (encoded, joined) = network.encoder.as_ref().map(|encoder| Encoded::new(encoder, &weights, input)).unzip();
        let encoded = encoded.filter(|_| kept).map(|encoded| (encoded, Buffer::copy_of(input)));
        let (&last, hidden) = layers.split_last().expect("a network has a layer");
        let mut activations = Vec::with_capacity(layers.len());
        activations.push(joined.unwrap_or_else(|| Buffer::copy_of(input)));
        activations.extend(hidden.iter().map(|layer| Buffer::scratch(rows * layer.width())));
        let (mut output, activation) = (vec![f32::NAN; rows * last.outputs], network.activation);
        for chunk in chunks(rows) {
            for (index, &layer) in hidden.iter().enumerate() {
                let [input, output] = activations.get_disjoint_mut([index, index + 1]).expect("two layers");
                let left = layer_input(layer, index, activation, input, chunk.start);
                Product { finish: Finish::Activate(activation), ..layer.through(chunk.len(), left, &weights) }
                    .write(&mut output[chunk.start * layer.width()..]);
            }
            let (input, output) =
                (&activations[hidden.len()], &mut output[chunk.start * last.outputs..chunk.end * last.outputs]);
            if hidden.is_empty() || !last.narrow_outputs(&input[chunk.start * padded(last.inputs)..], &weights, output)
            {
                let (left, mut sums) = (
                    layer_input(last, hidden.len(), activation, input, chunk.start),
                    Buffer::scratch(chunk.len() * last.width()),
                );
                last.through(chunk.len(), left, &weights).write(&mut sums);
                unpad(&sums, last.outputs, output);
            }
        }
        (Self { layers, activation, weights, rows, encoded, activations }, output)
    }

    /// The size of the batch.
    pub fn rows(&self) -> usize {
        self.rows
    }

    fn outputs(&self) -> usize {
        self.layers[self.layers.len() - 1].outputs
    }

    /// A layer's input from a given row on.
    fn input(&self, index: usize, row: usize) -> Left<'_> {
        layer_input(self.layers[index], index, self.activation, &self.activations[index], row)
    }

    /// Multiplies by the slope of the activation that fed layer `index`, if there is one.
    fn slope(&self, index: usize, row: usize) -> Finish<'_> {
        match self.layers.get(index) {
            Some(layer) if index > 0 => {
                Finish::Slope(self.activation, &self.activations[index][row * padded(layer.inputs)..])
            }
            _ => Finish::Store,
        }
    }

    /// The transposed weights of the layers from `first` on.
    fn transposed(&self, first: usize) -> Vec<Buffer> {
        self.layers[first..].iter().map(|layer| layer.transposed(&self.weights)).collect()
    }

    /// Takes the gradient at a layer's sums to the gradient at the sums before, or at the network's input.
    fn step_back(&self, index: usize, chunk: &Range<usize>, left: Left, transposed: &[f32]) -> Buffer {
        let layer = self.layers[index];
        let (rows, depth, width, finish) = (chunk.len(), layer.outputs, layer.inputs, self.slope(index, chunk.start));
        let mut before = Buffer::scratch(rows * padded(width));
        Product { rows, depth, width, left, right: transposed, start: Start::Zero, finish }.write(&mut before);
        before
    }

    /// The padded gradient at a layer's sums, as an operand.
    fn delta<'a>(&self, index: usize, values: &'a [f32]) -> Left<'a> {
        activated(self.activation, values, self.layers[index].outputs)
    }

    /// The vector-Jacobian product: adds what `upstream` implies to the parameters' gradient and to the input's.
    pub fn backward(&self, upstream: &[f32], mut parameters: Option<&mut [f32]>, input: Option<&mut [f32]>) {
        let Some((encoded, pictures)) = &self.encoded else {
            return self.through_live_rows(upstream, parameters, input);
        };
        let mut joined = Buffer::zeros(self.activations[0].len());
        self.through_layers(upstream, parameters.as_deref_mut(), Some(&mut joined));
        parameters.into_iter().for_each(|gradient| encoded.backward(&self.weights, pictures, &joined, gradient));
        input.into_iter().for_each(|gradient| encoded.pass_back(&joined, gradient));
    }

    /// The same without convolutions. It passes over rows with nothing upstream: those that PPO has clipped, and those
    /// behind the greater of two critics.
    fn through_live_rows(&self, upstream: &[f32], parameters: Option<&mut [f32]>, input: Option<&mut [f32]>) {
        let (outputs, width) = (self.outputs(), self.layers[0].inputs);
        let zeros = || upstream.iter().filter(|&&value| value == 0.0).count();
        if self.weights.len() < WORTH_GATHERING || FEWEST_IDLE * zeros() <= upstream.len() {
            return self.through_layers(upstream, parameters, input);
        }
        let all = upstream.chunks_exact(outputs).enumerate();
        let live = Vec::from_iter(all.filter(|(_, own)| own.iter().any(|&value| value != 0.0)).map(|(row, _)| row));
        if FEWEST_IDLE * (self.rows - live.len()) < self.rows {
            return self.through_layers(upstream, parameters, input);
        }
        let pick = |values: &[f32]| {
            let width = values.len() / self.rows;
            let (mut picked, mut filled) = (Buffer::scratch(width * live.len()), 0);
            for run in live.chunk_by(|row, next| row + 1 == *next) {
                picked[filled..][..run.len() * width].copy_from_slice(&values[run[0] * width..][..run.len() * width]);
                filled += run.len() * width;
            }
            picked
        };
        let (layers, weights) = (self.layers.clone(), self.weights.clone());
        let activations = self.activations.iter().map(|own| pick(own)).collect();
        let few = Self { layers, weights, activations, rows: live.len(), encoded: None, ..*self };
        let mut sums = input.as_deref().map(pick);
        few.through_layers(&pick(upstream), parameters, sums.as_deref_mut());
        if let Some((input, sums)) = input.zip(sums) {
            sums.chunks_exact(width)
                .zip(&live)
                .for_each(|(own, row)| input[row * width..][..width].copy_from_slice(own));
        }
    }

    /// The same for the fully connected layers alone, and every row.
    fn through_layers(&self, upstream: &[f32], mut parameters: Option<&mut [f32]>, mut input: Option<&mut [f32]>) {
        let (first, inputs, outputs) = (usize::from(input.is_none()), self.layers[0].inputs, self.outputs());
        let transposed = self.transposed(first);
        for chunk in chunks(self.rows) {
            let upstream = &upstream[chunk.start * outputs..chunk.end * outputs];
            let mut below = self.layers.len();
            let mut delta = if below > 1 && self.layers[below - 1].is_narrow(chunk.len()) {
                below -= 1;
                if let Some(gradient) = parameters.as_deref_mut() {
                    let input = &self.activations[below][chunk.start * padded(self.layers[below].inputs)..];
                    self.layers[below].narrow_accumulate(input, upstream, gradient);
                }
                self.step_back(below, &chunk, Left::rows(upstream, outputs), &transposed[below - first])
            } else {
                pad(upstream, outputs)
            };
            for index in (0..below).rev() {
                if let Some(gradient) = parameters.as_deref_mut() {
                    self.layers[index].accumulate(self.input(index, chunk.start), &delta, gradient);
                }
                if index >= first {
                    delta = self.step_back(index, &chunk, self.delta(index, &delta), &transposed[index - first]);
                }
            }
            if let Some(input) = input.as_deref_mut() {
                let rows =
                    input[chunk.start * inputs..].chunks_exact_mut(inputs).zip(delta.chunks_exact(padded(inputs)));
                rows.for_each(|(sums, delta)| sums.iter_mut().zip(delta).for_each(|(sum, delta)| *sum += delta));
            }
        }
    }

    /// The Jacobian-vector product: how the outputs change as the parameters move along `direction`.
    pub fn jacobian_times(&self, direction: &[f32]) -> Vec<f32> {
        let mut output = vec![0.0; self.rows * self.outputs()];
        let joined =
            self.encoded.as_ref().map(|(encoded, input)| encoded.jacobian_times(&self.weights, input, direction));
        for chunk in chunks(self.rows) {
            let width = self.layers[0].inputs;
            let mut before = joined.as_ref().map(|joined| pad(&joined[chunk.start * width..chunk.end * width], width));
            for (index, &layer) in self.layers.iter().enumerate() {
                let (rows, finish) = (chunk.len(), self.slope(index + 1, chunk.start));
                let mut next = Buffer::scratch(rows * layer.width());
                let own = layer.through(rows, self.input(index, chunk.start), direction);
                let inherited =
                    before.as_ref().map(|before| (activated(self.activation, before, layer.inputs), &**self.weights));
                layer.tangent(own, inherited, finish, &mut next);
                before = Some(next);
            }
            unpad(&before.expect("a network has a layer"), self.outputs(), &mut output[chunk.start * self.outputs()..]);
        }
        output
    }

    /// The gradient of the summed outputs at the input, and at each layer's sums.
    pub(super) fn input_gradient(&self) -> (Vec<f32>, Vec<Buffer>) {
        let mut deltas = vec![pad(&vec![1.0; self.rows * self.outputs()], self.outputs())];
        for (index, transposed) in self.transposed(0).iter().enumerate().rev() {
            deltas.insert(0, self.step_back(index, &(0..self.rows), self.delta(index, &deltas[0]), transposed));
        }
        let mut slopes = vec![0.0; self.rows * self.layers[0].inputs];
        unpad(&deltas.remove(0), self.layers[0].inputs, &mut slopes);
        (slopes, deltas)
    }

    /// Backpropagates through [`Self::input_gradient`], which is itself a backward pass and so is walked forward.
    pub(super) fn input_gradient_backward(&self, deltas: &[Buffer], upstream: &[f32], gradient: &mut [f32]) {
        let last = self.layers.len() - 1;
        let mut adjoint = pad(upstream, self.layers[0].inputs);
        // What each hidden layer's sums receive through the curvature of tanh. ReLU has none.
        let mut curvatures = Vec::new();
        for (index, &layer) in self.layers.iter().enumerate() {
            let left = activated(self.activation, &adjoint, layer.inputs);
            layer.accumulate_weights(left, &deltas[index], gradient);
            if index == last {
                break;
            }
            let product = Product { start: Start::Zero, ..layer.through(self.rows, left, &self.weights) };
            let mut next = Buffer::scratch(self.rows * layer.width());
            if self.activation == Activation::Tanh {
                product.write(&mut next);
                let mut curvature = next.clone();
                let known = deltas[index].iter().zip(self.activations[index + 1].iter());
                for ((next, curvature), (delta, output)) in next.iter_mut().zip(curvature.iter_mut()).zip(known) {
                    *curvature *= -2.0 * output * delta;
                    *next *= 1.0 - output * output;
                }
                curvatures.push(curvature);
            } else {
                Product { finish: self.slope(index + 1, 0), ..product }.write(&mut next);
            }
            adjoint = next;
        }
        let Some(mut delta) = curvatures.pop() else { return };
        let transposed = self.transposed(1);
        for index in (0..last).rev() {
            self.layers[index].accumulate(self.input(index, 0), &delta, gradient);
            if let Some(curvature) = curvatures.pop() {
                delta = self.step_back(index, &(0..self.rows), self.delta(index, &delta), &transposed[index - 1]);
                kernels::add_scaled(&mut delta, 1.0, &curvature);
            }
        }
    }
}
