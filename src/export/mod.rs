//! Policies and curves in the formats of other tools.

mod events;
mod names;
mod onnx;

pub use events::events;
pub use names::get_file_stem;
pub use onnx::onnx;
use safetensors::Dtype;
use safetensors::tensor::TensorView;
use serde_json::json;

use crate::algo::{Actor, Head};
use crate::env::{ActionEncoding, ActionSpace, Precision};
use crate::nn::{Activation, Normalizer, Vision, Weights};

/// A named array, in row-major order.
struct Tensor {
    name: String,
    shape: Vec<usize>,
    values: Vec<f32>,
}

/// A policy's most likely action, as plain arrays and the few choices that join them.
pub struct Portable {
    tensors: Vec<Tensor>,
    inputs: usize,
    vision: Vision,
    layers: usize,
    activation: Activation,
    /// The values of a continuous action, and whether tanh squashes them. `None` for a discrete action.
    continuous: Option<(usize, bool)>,
    /// The values of an action, if the discrete one picks a centre.
    centres: Option<usize>,
    /// The value of the discrete action with index 0.
    first_action: i32,
    /// The type to which continuous actions are rounded.
    precision: Precision,
}

impl Portable {
    /// Of a built-in learner's policy.
    pub fn of(actor: &Actor) -> Self {
        let mut tensors = Vec::new();
        let mut add = |name: &str, shape: &[usize], values| {
            tensors.push(Tensor { name: name.into(), shape: shape.into(), values })
        };
        let (inputs, layers) = (actor.network.inputs(), actor.network.layers());
        // Bytes are only scaled.
        let (mean, scale) =
            actor.normalizer.columns().chain(std::iter::repeat((0.0, 1.0 / 255.0))).take(inputs).unzip();
        add("input.mean", &[inputs], mean);
        add("input.scale", &[inputs], scale);
        add("input.limit", &[], vec![if actor.normalizer.is_blank() { f32::MAX } else { Normalizer::CLIP }]);
        let (vision, filters) = actor.network.convolutions().unwrap_or_default();
        for (index, ((seen, convolution, _), Weights { weights, bias })) in vision.stages().zip(filters).enumerate() {
            // From a row for each plane, line, column and channel, to the order of PyTorch and ONNX.
            let ([planes, _, _, channels], side) = (seen.shape, convolution.kernel);
            let value = |at: usize| {
                let (place, channel, filter) =
                    (at % (side * side), at / (side * side) % (planes * channels), at / seen.patch(convolution));
                weights
                    [((channel / channels * side * side + place) * channels + channel % channels) * bias.len() + filter]
            };
            let shape = [bias.len(), planes * channels, side, side];
            add(&format!("convolutions.{index}.weight"), &shape, (0..weights.len()).map(value).collect());
            add(&format!("convolutions.{index}.bias"), &[bias.len()], bias);
        }
        for (index, Weights { weights, bias }) in layers.iter().enumerate() {
            // A squashed head's later outputs are its deviations, which the most likely action does not need.
            let (rows, outputs) = (
                weights.len() / bias.len(),
                if index + 1 == layers.len() { actor.space.dimensions() } else { bias.len() },
            );
            let by_output = (0..outputs).flat_map(|output| weights.iter().skip(output).step_by(bias.len()).copied());
            add(&format!("layers.{index}.weight"), &[outputs, rows], by_output.collect());
            add(&format!("layers.{index}.bias"), &[outputs], bias[..outputs].to_vec());
        }
        let mut continuous = None;
        if let (ActionSpace::Continuous(ranges), ActionSpace::Continuous(bounds)) = (&actor.space, actor.actions()) {
            let width = [ranges.len()];
            add("action.centre", &width, ranges.iter().map(|[low, high]| 0.5 * (low + high)).collect());
            add("action.reach", &width, ranges.iter().map(|[low, high]| 0.5 * (high - low)).collect());
            add("action.low", &width, bounds.iter().map(|bound| bound[0]).collect());
            add("action.high", &width, bounds.iter().map(|bound| bound[1]).collect());
            continuous = Some((ranges.len(), matches!(actor.head, Head::Squashed | Head::Tanh)));
        }
        let centres = actor.centres.as_ref().map(|book| {
            let (mut values, width) = (book.values().to_vec(), actor.actions().width());
            _ = actor.actions().clip(&mut values);
            add("action.centres", &[book.count(), width], values);
            width
        });
        Self {
            tensors,
            inputs,
            vision,
            layers: layers.len(),
            activation: actor.network.activation(),
            continuous,
            centres,
            first_action: 0,
            precision: Precision::Float32,
        }
    }

    /// Makes the policy give the values that its environment executes.
    pub fn with_action_encoding(mut self, encoding: &ActionEncoding) -> Result<Self, String> {
        let width = self.continuous.map(|(width, _)| width).or(self.centres);
        let bounds = encoding.quantization.as_ref().map(|quantization| &quantization.bounds);
        if bounds.is_some_and(|bounds| Some(bounds.len()) != width) || (encoding.first_action != 0 && width.is_some()) {
            return Err("the action encoding in the policy's header does not match its action space".into());
        }
        self.first_action = encoding.first_action;
        if self.first_action != 0 {
            let values = vec![self.first_action as f32];
            self.tensors.push(Tensor { name: "action.start".into(), shape: Vec::new(), values });
        }
        if let Some(quantization) = &encoding.quantization {
            self.precision = quantization.precision;
            for tensor in &mut self.tensors {
                if ["action.low", "action.high", "action.centres"].contains(&tensor.name.as_str()) {
                    quantization.apply(&mut tensor.values);
                }
            }
        }
        Ok(self)
    }

    /// The arrays as safetensors, with the choices as JSON under the metadata key `mynah`.
    pub fn safetensors(&self) -> Vec<u8> {
        let head = self.continuous.map_or("argmax", |(_, squashed)| if squashed { "tanh" } else { "linear" });
        let Vision { pictures, convolutions } = &self.vision;
        let mut about = json!({
            "format": 1, "layers": self.layers, "activation": self.activation, "head": head,
            "pictures": pictures, "convolutions": convolutions,
        });
        if self.precision != Precision::Float32 {
            about["rounding"] = json!(self.precision);
        }
        let views = self.tensors.iter().map(|Tensor { name, shape, values }| {
            (
                name,
                TensorView::new(Dtype::F32, shape.clone(), bytemuck::cast_slice(values))
                    .expect("its shape fits its values"),
            )
        });
        safetensors::serialize(views, Some([("mynah".into(), about.to_string())].into())).expect("the arrays are valid")
    }
}
