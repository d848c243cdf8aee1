//! Convolutions as matrix products, which read their patches in place through lists of places.

use std::ops::Range;
use std::rc::Rc;

use super::buffer::Buffer;
use super::kernels::{self, Activation, Finish, Left, Places, Product, Start};
use super::layer::Layer;
use super::pass::CHUNK;
use super::{Convolution, Picture, Vision};

/// One convolution of one picture: a layer with a row for each place of its filters.
struct Stage {
    layer: Layer,
    /// The values from one input to the next.
    stride: usize,
    /// The places of its filters in one input.
    positions: usize,
    /// The inputs that go through at a time. It does not affect the bits.
    group: usize,
    /// Where each patch of a group starts.
    starts: Places,
    /// Where in a patch each value is.
    taps: Places,
    /// The values of a patch that lie side by side.
    run: usize,
}

impl Stage {
    fn new(layer: Layer, (seen, convolution, given): (Picture, Convolution, Picture), stride: usize) -> Self {
        let ([planes, height, width, channels], [_, down, across, _]) = (seen.shape, given.shape);
        let (line, run, positions) = (width * channels, convolution.kernel * channels, down * across);
        let group = CHUNK.div_ceil(positions);
        let start = |row: usize| {
            let (input, y, x) = (row / positions, row % positions / across, row % across);
            input * stride + seen.start + convolution.stride * (y * line + x * channels)
        };
        let lines = (0..planes).flat_map(|plane| (0..convolution.kernel).map(move |y| (plane * height + y) * line));
        let (starts, taps) = ((0..group * positions).map(start).collect(), lines.flat_map(|at| at..at + run).collect());
        Self { layer, stride, positions, group, starts, taps, run }
    }

    /// The values that it gives for one input.
    fn outputs(&self) -> usize {
        self.positions * self.layer.outputs
    }

    /// For each group of `rows` inputs: where it starts, its patches, and the outputs that they give.
    fn groups(&self, rows: usize) -> impl Iterator<Item = (usize, usize, Range<usize>)> {
        (0..rows).step_by(self.group).map(move |first| {
            let end = rows.min(first + self.group);
            (first * self.stride, (end - first) * self.positions, first * self.outputs()..end * self.outputs())
        })
    }

    fn patches<'a>(&'a self, input: &'a [f32]) -> Left<'a> {
        Left::gathered(input, &self.starts, &self.taps)
    }

    /// Takes the gradient at its sums to the gradient at the sums before.
    fn step_back(&self, rows: usize, delta: &[f32], weights: &[f32], input: &[f32]) -> Buffer {
        let (right, depth, width) = (&self.layer.transposed(weights), self.layer.outputs, self.layer.inputs);
        let (mut before, mut patches) = (Buffer::scratch(input.len()), Buffer::scratch(self.starts.len() * width));
        let lines = Vec::from_iter(self.taps.iter().step_by(self.run));
        let places = Vec::from_iter(self.starts.iter().flat_map(|start| lines.iter().map(move |&line| start + line)));
        for (at, count, outputs) in self.groups(rows) {
            let left = Left::rows(&delta[outputs], depth);
            Product { rows: count, depth, width, left, right, start: Start::Zero, finish: Finish::Store }
                .write(&mut patches);
            let span = at..at + count / self.positions * self.stride;
            before[span.clone()].fill(0.0);
            kernels::add_runs(&mut before[span.clone()], places.iter().copied(), &patches[..count * width], self.run);
            kernels::keep_where_positive(&mut before[span.clone()], &input[span]);
        }
        before
    }
}

/// The convolutions of a network. They make each row into one where every picture is replaced by what they give.
pub(super) struct Encoder {
    pub vision: Vision,
    /// The length of a row before.
    pub inputs: usize,
    /// The length of a row after.
    outputs: usize,
    /// Each picture's, and the column after at which its values start.
    towers: Vec<(Vec<Stage>, usize)>,
    /// The other columns before, and where they start after.
    rest: Vec<(Range<usize>, usize)>,
}

/// Calls `each` on these columns of each row of two matrices, which are given with their widths and first columns.
fn each_row(to: (&mut [f32], usize, usize), from: (&[f32], usize, usize), count: usize, each: fn(&mut [f32], &[f32])) {
    for (target, source) in to.0.chunks_exact_mut(to.1).zip(from.0.chunks_exact(from.1)) {
        each(&mut target[to.2..][..count], &source[from.2..][..count]);
    }
}

impl Encoder {
    /// `None` unless there is a layer of the right size for each stage.
    pub fn new(vision: Vision, inputs: usize, layers: &[Layer]) -> Option<Self> {
        let sizes = vision.stages().map(|(seen, convolution, _)| (seen.patch(convolution), convolution.filters));
        if !vision.fits(inputs) || !sizes.eq(layers.iter().map(|layer| (layer.inputs, layer.outputs))) {
            return None;
        }
        let (depth, mut stages) = (vision.convolutions.len(), vision.stages().zip(layers));
        let (mut towers, mut rest, mut outputs) = (Vec::new(), Vec::new(), 0);
        for columns in vision.rest(inputs) {
            rest.push((columns.clone(), outputs));
            outputs += columns.len();
            let mut stride = inputs;
            let tower = Vec::from_iter(stages.by_ref().take(depth).map(|(stage, &layer)| {
                Stage::new(layer, stage, std::mem::replace(&mut stride, stage.2.columns().len()))
            }));
            if !tower.is_empty() {
                towers.push((tower, outputs));
                outputs += stride;
            }
        }
        drop(stages);
        Some(Self { vision, inputs, outputs, towers, rest })
    }

    /// Its layers, picture by picture.
    pub fn layers(&self) -> impl Iterator<Item = Layer> {
        self.towers.iter().flat_map(|(tower, _)| tower).map(|stage| stage.layer)
    }

    /// Rows after, from the last values of each tower. The other columns are zero.
    fn join<'a>(&self, rows: usize, given: impl Iterator<Item = &'a Buffer>) -> Buffer {
        let mut joined = Buffer::zeros(rows * self.outputs);
        for ((_, at), given) in self.towers.iter().zip(given) {
            let count = given.len() / rows.max(1);
            each_row((&mut joined, self.outputs, *at), (given, count.max(1), 0), count, <[f32]>::copy_from_slice);
        }
        joined
    }
}

/// What each convolution gave in one call.
pub(super) struct Encoded {
    encoder: Rc<Encoder>,
    rows: usize,
    /// For each picture, then each stage.
    given: Vec<Vec<Buffer>>,
}

impl Encoded {
    /// The activations, and the rows after.
    pub fn new(encoder: &Rc<Encoder>, weights: &[f32], input: &[f32]) -> (Self, Buffer) {
        let rows = input.len() / encoder.inputs;
        let convolve = |(tower, _): &(Vec<Stage>, usize)| {
            let mut given = Vec::<Buffer>::new();
            for stage in tower {
                let (seen, mut output) =
                    (given.last().map_or(input, |last| last), Buffer::scratch(rows * stage.outputs()));
                for (at, count, outputs) in stage.groups(rows) {
                    let product = stage.layer.through(count, stage.patches(&seen[at..]), weights);
                    Product { finish: Finish::Activate(Activation::Relu), ..product }.write(&mut output[outputs]);
                }
                given.push(output);
            }
            given
        };
        let given = Vec::from_iter(encoder.towers.iter().map(convolve));
        let mut joined = encoder.join(rows, given.iter().filter_map(|tower| tower.last()));
        for (columns, at) in &encoder.rest {
            let (to, from) = ((&mut *joined, encoder.outputs, *at), (input, encoder.inputs, columns.start));
            each_row(to, from, columns.len(), <[f32]>::copy_from_slice);
        }
        (Self { encoder: encoder.clone(), rows, given }, joined)
    }

    /// Adds to the weights' gradient what the gradient of the rows after implies.
    pub fn backward(&self, weights: &[f32], input: &[f32], upstream: &[f32], gradient: &mut [f32]) {
        for ((tower, at), given) in self.encoder.towers.iter().zip(&self.given) {
            let (last, count) = (&given[given.len() - 1], tower[tower.len() - 1].outputs());
            let mut delta = Buffer::scratch(last.len());
            each_row((&mut delta, count, 0), (upstream, self.encoder.outputs, *at), count, <[f32]>::copy_from_slice);
            kernels::keep_where_positive(&mut delta, last);
            for (index, stage) in tower.iter().enumerate().rev() {
                let seen = index.checked_sub(1).map_or(input, |before| &given[before]);
                for (at, _, outputs) in stage.groups(self.rows) {
                    stage.layer.accumulate(stage.patches(&seen[at..]), &delta[outputs], gradient);
                }
                if index > 0 {
                    delta = stage.step_back(self.rows, &delta, weights, seen);
                }
            }
        }
    }

    /// Adds the gradient of the rows after to that of the rows before, but for their pictures, which are only ever data.
    pub fn pass_back(&self, upstream: &[f32], gradient: &mut [f32]) {
        for (columns, at) in &self.encoder.rest {
            let (to, from) =
                ((&mut *gradient, self.encoder.inputs, columns.start), (upstream, self.encoder.outputs, *at));
            each_row(to, from, columns.len(), |sums, delta| kernels::add_scaled(sums, 1.0, delta));
        }
    }

    /// How the rows after change as the weights move along `direction`.
    pub fn jacobian_times(&self, weights: &[f32], input: &[f32], direction: &[f32]) -> Buffer {
        let follow = |((tower, _), given): (&(Vec<Stage>, usize), &Vec<Buffer>)| {
            let (mut seen, mut tangent) = (input, None::<Buffer>);
            for (stage, output) in tower.iter().zip(given) {
                let mut next = Buffer::scratch(output.len());
                for (at, count, outputs) in stage.groups(self.rows) {
                    let inherited = tangent.as_ref().map(|tangent| (stage.patches(&tangent[at..]), weights));
                    let own = stage.layer.through(count, stage.patches(&seen[at..]), direction);
                    let finish = Finish::Slope(Activation::Relu, &output[outputs.clone()]);
                    stage.layer.tangent(own, inherited, finish, &mut next[outputs]);
                }
                (seen, tangent) = (output, Some(next));
            }
            tangent
        };
        let tangents = Vec::from_iter(self.encoder.towers.iter().zip(&self.given).filter_map(follow));
        self.encoder.join(self.rows, tangents.iter())
    }
}

#[cfg(test)]
mod tests;
