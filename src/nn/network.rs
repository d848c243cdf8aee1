//! A fully connected network of any depth and width, whose pictures first go through convolutions.

use std::rc::Rc;

use serde::{Deserialize, Serialize};

use super::encoder::Encoder;
use super::kernels::{self, Activation, NARROW, padded};
use super::layer::Layer;
use super::pass::{CHUNK, Pass};
use super::tape::{self, Matrix};
use super::{Parameter, Vision};
use crate::seed::Rng;

/// How weights start.
#[derive(Clone, Copy)]
pub enum Init {
    /// Orthogonal with a gain of √2, and this gain in the last layer. Biases are zero.
    Orthogonal(f32),
    /// Weights and biases uniform within ±1/√inputs, as in PyTorch.
    Uniform,
}

/// A network whose last layer is linear. Inputs and outputs are batches, by rows.
#[derive(Clone, Serialize, Deserialize)]
#[serde(try_from = "Stored", into = "Stored")]
pub struct Network {
    pub(super) encoder: Option<Rc<Encoder>>,
    pub(super) layers: Rc<[Layer]>,
    pub(super) activation: Activation,
    /// All weights and biases. Its padding is zero and receives no gradient.
    pub parameter: Parameter,
}

impl Network {
    /// A fully connected network with random weights.
    pub fn new(
        inputs: usize,
        hidden: &[usize],
        outputs: usize,
        activation: Activation,
        init: Init,
        rng: &mut Rng,
    ) -> Self {
        Self::seeing(Vision::default(), inputs, hidden, outputs, activation, init, rng)
    }

    /// The same after convolutions, of those of its inputs that are pictures.
    ///
    /// # Panics
    /// If a picture is too small for them.
    pub fn seeing(
        vision: Vision,
        inputs: usize,
        hidden: &[usize],
        outputs: usize,
        activation: Activation,
        init: Init,
        rng: &mut Rng,
    ) -> Self {
        let sizes = [&[vision.encoded(inputs)], hidden, &[outputs]].concat();
        let convolved = vision.stages().map(|(seen, convolution, _)| (seen.patch(convolution), convolution.filters));
        let shapes = sizes.windows(2).map(|pair| (pair[0], pair[1])).chain(convolved);
        let layers = shapes.enumerate().map(|(index, (inputs, outputs))| {
            let (weights, bias) = match init {
                Init::Orthogonal(last) => {
                    let gain = if index == hidden.len() { last } else { std::f32::consts::SQRT_2 };
                    (orthogonal(inputs, outputs, gain, rng), vec![0.0; outputs])
                }
                Init::Uniform => {
                    let mut draw =
                        |count| (0..count).map(|_| (2.0 * rng.unit() - 1.0) / (inputs as f32).sqrt()).collect();
                    (draw(inputs * outputs), draw(outputs))
                }
            };
            Weights { weights, bias }
        });
        let mut layers = Vec::from_iter(layers);
        let convolved = layers.split_off(hidden.len() + 1);
        let encoder = (!convolved.is_empty()).then_some(StoredEncoder { inputs, vision, layers: convolved });
        Stored { activation, layers, encoder }.try_into().expect("every layer has a unit")
    }

    /// The length of an input row.
    pub fn inputs(&self) -> usize {
        self.encoder.as_ref().map_or(self.layers[0].inputs, |encoder| encoder.inputs)
    }

    /// The length of an output row.
    pub fn outputs(&self) -> usize {
        self.layers[self.layers.len() - 1].outputs
    }

    /// The nonlinearity between its layers.
    pub fn activation(&self) -> Activation {
        self.activation
    }

    /// Its fully connected layers.
    pub fn layers(&self) -> Vec<Weights> {
        self.layers.iter().map(|&layer| self.unpadded(layer)).collect()
    }

    /// Its pictures, and a layer for each of their [stages](Vision::stages). The inputs of such a layer are a patch, in
    /// its picture's order.
    pub fn convolutions(&self) -> Option<(Vision, Vec<Weights>)> {
        let encoder = self.encoder.as_ref()?;
        Some((encoder.vision.clone(), encoder.layers().map(|layer| self.unpadded(layer)).collect()))
    }

    fn unpadded(&self, layer: Layer) -> Weights {
        let [weights, bias] = [layer.weights(), layer.bias()].map(|range| {
            let rows = self.parameter.values()[range].chunks_exact(layer.width());
            rows.flat_map(|row| &row[..layer.outputs]).copied().collect()
        });
        Weights { weights, bias }
    }

    /// The outputs, with nothing kept for a gradient. A row's output does not depend on the rest of the batch.
    pub fn infer(&self, input: &[f32]) -> Vec<f32> {
        let outputs = input.chunks(CHUNK * self.inputs()).map(|chunk| Pass::new(self, chunk, false).1);
        let joined = outputs.reduce(|mut all, more| {
            all.extend(more);
            all
        });
        joined.unwrap_or_default()
    }

    /// A forward pass that keeps its activations, for derivatives off the tape, and its outputs.
    pub fn pass(&self, input: &[f32]) -> (Pass, Vec<f32>) {
        Pass::new(self, input, true)
    }

    /// The outputs on a new tape. The backward pass adds to this network's gradient.
    pub fn trace(&self, input: &[f32]) -> Matrix {
        let ((pass, output), gradient) = (self.pass(input), self.parameter.gradient.clone());
        tape::source(output, (pass.rows(), self.outputs()), move |upstream| {
            pass.backward(upstream, Some(&mut gradient.borrow_mut()), None);
        })
    }

    /// The outputs for a traced input. The backward pass reaches the input and this network's gradient.
    pub fn chain(&self, input: Matrix) -> Matrix {
        let ((pass, output), gradient) = (self.pass(&tape::values(&input)), self.parameter.gradient.clone());
        tape::op(input, (output, (pass.rows(), self.outputs())), move |upstream, input| {
            pass.backward(upstream, Some(&mut gradient.borrow_mut()), Some(input));
        })
    }

    /// The outputs for a traced input. The backward pass reaches the input alone.
    pub fn frozen(&self, input: Matrix) -> Matrix {
        let (pass, output) = self.pass(&tape::values(&input));
        tape::op(input, (output, (pass.rows(), self.outputs())), move |upstream, input| {
            pass.backward(upstream, None, Some(input));
        })
    }

    /// The gradient of the summed outputs with respect to each input row, on a new tape. The backward pass adds the
    /// second derivatives to this network's gradient, as a gradient penalty needs. For a picture it is the gradient
    /// with respect to what its convolutions give.
    pub fn input_gradient(&self, input: &[f32]) -> Matrix {
        let (pass, gradient) = (self.pass(input).0, self.parameter.gradient.clone());
        let (slopes, deltas) = pass.input_gradient();
        tape::source(slopes, (pass.rows(), self.layers[0].inputs), move |upstream| {
            pass.input_gradient_backward(&deltas, upstream, &mut gradient.borrow_mut());
        })
    }

    /// Moves the weights the given share of the way to those of `source`.
    pub fn follow(&mut self, source: &Self, share: f32) {
        kernels::blend(self.parameter.values_mut(), share, source.parameter.values());
    }

    /// Changes the last layer so that each output y becomes `scale` y + `shift`.
    pub fn rescale_output(&mut self, scale: f32, shift: f32) {
        let last = self.layers[self.layers.len() - 1];
        let values = self.parameter.values_mut();
        values[last.all()].iter_mut().for_each(|value| *value *= scale);
        values[last.bias()][..last.outputs].iter_mut().for_each(|bias| *bias += shift);
    }

    /// The multiply-adds that one row costs a network of this shape, to estimate run times.
    pub fn cost(inputs: usize, hidden: &[usize], outputs: usize) -> f64 {
        // An activation costs about as much as 24 multiply-adds.
        [&[inputs], hidden, &[outputs]].concat().windows(2).map(|pair| ((pair[0] + 24) * padded(pair[1])) as f64).sum()
    }
}

/// An `inputs × outputs` matrix whose shorter side is orthogonal, by Gram-Schmidt on normal vectors.
pub fn orthogonal(inputs: usize, outputs: usize, gain: f32, rng: &mut Rng) -> Vec<f32> {
    let len = inputs.max(outputs);
    let mut basis = vec![0.0; inputs * outputs];
    rng.fill_normal(&mut basis);
    for index in 0..inputs.min(outputs) {
        let (done, rest) = basis.split_at_mut(index * len);
        let vector = &mut rest[..len];
        for earlier in done.chunks_exact(len) {
            kernels::add_scaled(vector, -kernels::dot(vector, earlier), earlier);
        }
        let norm = kernels::dot(vector, vector).sqrt().max(f32::MIN_POSITIVE);
        vector.iter_mut().for_each(|value| *value /= norm);
    }
    let place = |i: usize| if inputs <= outputs { i } else { i % outputs * len + i / outputs };
    (0..basis.len()).map(|i| gain * basis[place(i)]).collect()
}

/// The stored form, which knows nothing of the kernels' padding.
#[derive(Serialize, Deserialize)]
struct Stored {
    activation: Activation,
    layers: Vec<Weights>,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    encoder: Option<StoredEncoder>,
}

#[derive(Serialize, Deserialize)]
struct StoredEncoder {
    inputs: usize,
    vision: Vision,
    layers: Vec<Weights>,
}

/// The values of one layer.
#[derive(Serialize, Deserialize)]
pub struct Weights {
    /// A row for each input.
    pub weights: Vec<f32>,
    /// One for each output.
    pub bias: Vec<f32>,
}

impl TryFrom<Stored> for Network {
    type Error = &'static str;

    fn try_from(stored: Stored) -> Result<Self, Self::Error> {
        const MISFIT: &str = "the network's layers do not fit together";
        let mut values = Vec::new();
        let mut place = |Weights { weights, bias }: &Weights| {
            let inputs = weights.len().checked_div(bias.len()).filter(|&inputs| inputs > 0).ok_or(MISFIT)?;
            let layer = Layer { inputs, outputs: bias.len(), offset: values.len() };
            for row in weights.chunks_exact(layer.outputs).chain([&bias[..]]) {
                values.extend_from_slice(row);
                values.resize(padded(values.len()), 0.0);
            }
            if inputs * layer.outputs == weights.len() { Ok(layer) } else { Err(MISFIT) }
        };
        let layers = stored.layers.iter().map(&mut place).collect::<Result<Rc<[Layer]>, _>>()?;
        let first = layers.first().ok_or("the network has no layers")?;
        let encoder = stored.encoder.map(|StoredEncoder { inputs, vision, layers }| {
            let layers = layers.iter().map(&mut place).collect::<Result<Vec<_>, _>>()?;
            let encoder =
                Encoder::new(vision, inputs, &layers).filter(|own| own.vision.encoded(inputs) == first.inputs);
            encoder.map(Rc::new).ok_or(MISFIT)
        });
        if layers.windows(2).any(|pair| pair[0].outputs != pair[1].inputs) {
            return Err(MISFIT);
        }
        let last = layers.last().filter(|last| last.outputs <= NARROW && last.bias().end == values.len());
        let parameter = Parameter { narrow: last.map(|last| [last.offset, last.outputs]), ..values.into() };
        Ok(Self { encoder: encoder.transpose()?, layers, activation: stored.activation, parameter })
    }
}

impl From<Network> for Stored {
    fn from(network: Network) -> Self {
        let encoder =
            network.convolutions().map(|(vision, layers)| StoredEncoder { inputs: network.inputs(), vision, layers });
        Self { activation: network.activation, layers: network.layers(), encoder }
    }
}
