//! A policy as an ONNX model. The messages are the parts of `onnx.proto` that it needs.

use std::ops::Range;

use prost::Message;

use super::Portable;
use crate::env::Precision;
use crate::nn::{Activation, Vision};

const IR_VERSION: i64 = 7;
const OPSET: i64 = 13;
/// Types of a tensor's elements.
const FLOAT: i32 = 1;
const INT64: i32 = 7;
const FLOAT16: i32 = 10;
/// Types of an attribute.
const INT: i32 = 2;
const INTS: i32 = 7;

#[derive(Message)]
struct Model {
    #[prost(int64, tag = 1)]
    ir_version: i64,
    #[prost(string, tag = 2)]
    producer_name: String,
    #[prost(message, tag = 7)]
    graph: Option<Graph>,
    #[prost(message, tag = 8)]
    opset_import: Option<OperatorSet>,
}

#[derive(Message)]
struct OperatorSet {
    #[prost(int64, tag = 2)]
    version: i64,
}

#[derive(Message)]
struct Graph {
    #[prost(message, repeated, tag = 1)]
    node: Vec<Node>,
    #[prost(string, tag = 2)]
    name: String,
    #[prost(message, repeated, tag = 5)]
    initializer: Vec<Tensor>,
    #[prost(message, tag = 11)]
    input: Option<ValueInfo>,
    #[prost(message, tag = 12)]
    output: Option<ValueInfo>,
}

#[derive(Message)]
struct Node {
    #[prost(string, repeated, tag = 1)]
    input: Vec<String>,
    #[prost(string, tag = 2)]
    output: String,
    #[prost(string, tag = 4)]
    op_type: String,
    #[prost(message, repeated, tag = 5)]
    attribute: Vec<Attribute>,
}

#[derive(Message)]
struct Attribute {
    #[prost(string, tag = 1)]
    name: String,
    #[prost(int64, optional, tag = 3)]
    i: Option<i64>,
    #[prost(int64, repeated, packed = "false", tag = 8)]
    ints: Vec<i64>,
    #[prost(int32, tag = 20)]
    kind: i32,
}

#[derive(Message)]
struct Tensor {
    #[prost(int64, repeated, tag = 1)]
    dims: Vec<i64>,
    #[prost(int32, tag = 2)]
    data_type: i32,
    #[prost(float, repeated, tag = 4)]
    float_data: Vec<f32>,
    #[prost(int64, repeated, tag = 7)]
    int64_data: Vec<i64>,
    #[prost(string, tag = 8)]
    name: String,
}

#[derive(Message)]
struct ValueInfo {
    #[prost(string, tag = 1)]
    name: String,
    #[prost(message, tag = 2)]
    kind: Option<Type>,
}

#[derive(Message)]
struct Type {
    #[prost(message, tag = 1)]
    tensor_type: Option<TensorType>,
}

#[derive(Message)]
struct TensorType {
    #[prost(int32, tag = 1)]
    elem_type: i32,
    #[prost(message, tag = 2)]
    shape: Option<Shape>,
}

#[derive(Message)]
struct Shape {
    #[prost(message, repeated, tag = 1)]
    dim: Vec<Dimension>,
}

#[derive(Message)]
struct Dimension {
    #[prost(int64, tag = 1)]
    value: i64,
    #[prost(string, tag = 2)]
    name: String,
}

/// A batch of rows of this width, or of single values.
fn batch(name: &str, elem_type: i32, width: Option<usize>) -> Option<ValueInfo> {
    let row = width.map(|width| Dimension { value: width as i64, name: String::new() });
    let shape = Some(Shape { dim: [Dimension { value: 0, name: "batch".into() }].into_iter().chain(row).collect() });
    Some(ValueInfo { name: name.into(), kind: Some(Type { tensor_type: Some(TensorType { elem_type, shape }) }) })
}

/// The steps of a graph so far.
#[derive(Default)]
struct Steps(Vec<Node>, Vec<Tensor>);

impl Steps {
    /// Adds a step, and returns the name of what it gives.
    fn add(&mut self, op: &str, input: &[&str], attributes: &[(&str, &[i64])]) -> String {
        let attribute = |&(name, values): &(&str, &[i64])| match *values {
            [one] => Attribute { name: name.into(), i: Some(one), ints: Vec::new(), kind: INT },
            _ => Attribute { name: name.into(), i: None, ints: values.into(), kind: INTS },
        };
        let (input, output) = (input.iter().map(|&name| name.into()).collect(), format!("step{}", self.0.len()));
        let attribute = attributes.iter().map(attribute).collect();
        self.0.push(Node { input, output: output.clone(), op_type: op.into(), attribute });
        output
    }

    /// Adds a list of whole numbers, and returns its name.
    fn numbers(&mut self, values: &[usize]) -> String {
        let (name, int64_data) =
            (format!("numbers{}", self.1.len()), values.iter().map(|&value| value as i64).collect());
        self.1.push(Tensor {
            dims: vec![values.len() as i64],
            data_type: INT64,
            float_data: Vec::new(),
            int64_data,
            name: name.clone(),
        });
        name
    }

    fn columns(&mut self, rows: &str, range: Range<usize>) -> String {
        let [start, end, axis] = [range.start, range.end, 1].map(|value| self.numbers(&[value]));
        self.add("Slice", &[rows, &start, &end, &axis], &[])
    }

    /// A length of 0 keeps the batch's.
    fn reshape(&mut self, rows: &str, shape: &[usize]) -> String {
        let shape = self.numbers(shape);
        self.add("Reshape", &[rows, &shape], &[])
    }

    /// Rows in which each picture is replaced by what its convolutions give.
    fn encode(&mut self, rows: String, inputs: usize, vision: &Vision) -> String {
        if vision.pictures.is_empty() {
            return rows;
        }
        let mut parts = Vec::new();
        for (nth, rest) in vision.rest(inputs).enumerate() {
            parts.extend((!rest.is_empty()).then(|| self.columns(&rows, rest)));
            let Some(picture) = vision.pictures.get(nth) else { break };
            let ([planes, height, width, channels], flat) = (picture.shape, self.columns(&rows, picture.columns()));
            let mut x = self.reshape(&flat, &[0, planes, height, width, channels]);
            x = self.add("Transpose", &[&x], &[("perm", &[0, 1, 4, 2, 3])]);
            x = self.reshape(&x, &[0, planes * channels, height, width]);
            for (index, convolution) in (nth * vision.convolutions.len()..).zip(&vision.convolutions) {
                let [weight, bias] = ["weight", "bias"].map(|part| format!("convolutions.{index}.{part}"));
                x = self.add("Conv", &[&x, &weight, &bias], &[("strides", &[convolution.stride as i64; 2])]);
                x = self.add("Relu", &[&x], &[]);
            }
            x = self.add("Transpose", &[&x], &[("perm", &[0, 2, 3, 1])]);
            parts.push(self.add("Flatten", &[&x], &[]));
        }
        self.add("Concat", &Vec::from_iter(parts.iter().map(String::as_str)), &[("axis", &[1])])
    }
}

/// A model from `observations` to the most likely `actions`.
pub fn onnx(policy: &Portable) -> Vec<u8> {
    let mut steps = Steps::default();
    let floor = steps.add("Neg", &["input.limit"], &[]);
    let mut x = steps.add("Sub", &["observations", "input.mean"], &[]);
    x = steps.add("Mul", &[&x, "input.scale"], &[]);
    x = steps.add("Clip", &[&x, &floor, "input.limit"], &[]);
    x = steps.encode(x, policy.inputs, &policy.vision);
    for index in 0..policy.layers {
        if index > 0 {
            x = steps.add(if policy.activation == Activation::Tanh { "Tanh" } else { "Relu" }, &[&x], &[]);
        }
        let [weight, bias] = ["weight", "bias"].map(|part| format!("layers.{index}.{part}"));
        x = steps.add("Gemm", &[&x, &weight, &bias], &[("transB", &[1])]);
    }
    match policy.continuous {
        None => x = steps.add("ArgMax", &[&x], &[("axis", &[1]), ("keepdims", &[0])]),
        Some((_, squashed)) => {
            if squashed {
                x = steps.add("Tanh", &[&x], &[]);
            }
            for (op, constant) in
                [("Mul", "action.reach"), ("Add", "action.centre"), ("Max", "action.low"), ("Min", "action.high")]
            {
                x = steps.add(op, &[&x, constant], &[]);
            }
        }
    }
    if policy.centres.is_some() {
        x = steps.add("Gather", &["action.centres", &x], &[]);
    }
    if policy.first_action != 0 {
        let start = steps.add("Cast", &["action.start"], &[("to", &[INT64.into()])]);
        x = steps.add("Add", &[&x, &start], &[]);
    }
    match policy.precision {
        Precision::Float32 => {}
        Precision::Float16 => {
            x = steps.add("Cast", &[&x], &[("to", &[FLOAT16.into()])]);
            steps.add("Cast", &[&x], &[("to", &[FLOAT.into()])]);
        }
        Precision::Integer => drop(steps.add("Round", &[&x], &[])),
    }
    let Steps(mut node, mut initializer) = steps;
    node.last_mut().expect("it has steps").output = "actions".into();

    initializer.extend(policy.tensors.iter().map(|tensor| Tensor {
        dims: tensor.shape.iter().map(|&len| len as i64).collect(),
        data_type: FLOAT,
        float_data: tensor.values.clone(),
        int64_data: Vec::new(),
        name: tensor.name.clone(),
    }));
    let width = policy.continuous.map(|(width, _)| width).or(policy.centres);
    let (input, output) =
        (batch("observations", FLOAT, Some(policy.inputs)), batch("actions", width.map_or(INT64, |_| FLOAT), width));
    let graph = Some(Graph { node, name: "policy".into(), initializer, input, output });
    Model {
        ir_version: IR_VERSION,
        producer_name: "mynah".into(),
        graph,
        opset_import: Some(OperatorSet { version: OPSET }),
    }
    .encode_to_vec()
}
