//! Convolutions against their definition, and their derivatives against finite differences.

use crate::codec;
use crate::nn::tape::{self, MeanTo};
use crate::nn::tests::{check_gradient, leaf, normals};
use crate::nn::*;
use crate::seed::Seed;

/// A value, a picture with its channels last, two values, a stack of frames, and one more value.
const INPUTS: usize = 1 + 9 * 7 * 3 + 2 + 2 * 7 * 8 * 2 + 1;

fn vision() -> Vision {
    let pictures = [(1, &[9, 7, 3][..]), (192, &[2, 7, 8, 2])].map(|(start, axes)| Picture::of(start, axes).unwrap());
    Vision { pictures: pictures.into(), convolutions: [[16, 3, 2], [32, 2, 1]].map(|c| c.try_into().unwrap()).into() }
}

fn network(seed: u64, hidden: &[usize]) -> Network {
    Network::seeing(vision(), INPUTS, hidden, 2, Activation::Tanh, Init::Uniform, &mut Seed::new(seed).stream("test"))
}

/// One convolution and its ReLU, by the definition.
fn convolve(values: &[f32], shape: [usize; 4], convolution: Convolution, layer: &Weights) -> (Vec<f32>, [usize; 4]) {
    let ([planes, height, width, channels], Convolution { filters, kernel, stride }) = (shape, convolution);
    let [down, across] = [height, width].map(|side| (side - kernel) / stride + 1);
    let mut output = Vec::new();
    for (y, x, filter) in
        (0..down * across * filters).map(|at| (at / filters / across, at / filters % across, at % filters))
    {
        let (mut sum, mut weights) = (layer.bias[filter], layer.weights[filter..].iter().step_by(filters));
        for (plane, dy, dx) in
            (0..planes * kernel * kernel).map(|at| (at / kernel / kernel, at / kernel % kernel, at % kernel))
        {
            let pixel = ((plane * height + stride * y + dy) * width + stride * x + dx) * channels;
            sum = values[pixel..][..channels].iter().zip(&mut weights).fold(sum, |sum, (v, w)| v.mul_add(*w, sum));
        }
        output.push(sum.max(0.0));
    }
    (output, [1, down, across, filters])
}

#[test]
fn outputs_are_those_of_the_definition_alone_in_a_batch_and_after_storage() {
    let (network, input) = (network(0, &[]), normals(1, 151 * INPUTS));
    let ((vision, layers), last) = (network.convolutions().unwrap(), network.layers().remove(0));
    let expected = input.chunks(INPUTS).flat_map(|row| {
        let [first, second] = [0, 1].map(|nth| {
            let start = (row[vision.pictures[nth].columns()].to_vec(), vision.pictures[nth].shape);
            let stages = vision.convolutions.iter().zip(&layers[2 * nth..]);
            stages.fold(start, |(values, shape), (&convolution, layer)| convolve(&values, shape, convolution, layer)).0
        });
        let joined = [&row[..1], &first, &row[190..192], &second, &row[INPUTS - 1..]].concat();
        [0, 1].map(|out| {
            joined
                .iter()
                .zip(last.weights[out..].iter().step_by(2))
                .fold(last.bias[out], |sum, (v, w)| v.mul_add(*w, sum))
        })
    });
    let stored: Network = codec::decode(&codec::encode(&network)).unwrap();
    assert_eq!(network.infer(&input), Vec::from_iter(expected));
    assert_eq!(network.infer(&input), Vec::from_iter(input.chunks(INPUTS).flat_map(|row| stored.infer(row))));
}

#[test]
fn gradients_agree_with_finite_differences() {
    let loss = |n: &Network| n.trace(&normals(1, 3 * INPUTS)).square().mean() + n.trace(&normals(2, INPUTS)).mean();
    check_gradient(&mut network(0, &[5]), |n| &mut n.parameter, 0.05, loss);
}

#[test]
fn a_batch_of_several_groups_has_the_sum_of_its_rows_gradients() {
    let (network, input) = (network(0, &[5]), normals(1, 151 * INPUTS));
    let [whole, apart] = [input.len(), INPUTS].map(|size| {
        input.chunks(size).for_each(|rows| _ = tape::descend(tape::SumTo::sum(network.trace(rows).square())));
        network.parameter.take_gradient()
    });
    assert!(whole.iter().any(|g| g.abs() > 0.1) && whole.iter().zip(apart).all(|(a, b)| (a - b).abs() < 1e-4));
}

#[test]
fn a_critic_passes_gradients_to_the_action_after_its_pictures() {
    let (critic, seen) = (network(0, &[5]), normals(1, 3 * (INPUTS - 1)));
    let loss = |actions: &Parameter| critic.frozen(tape::join(&seen, leaf(actions, 1))).mean() * 100.0;
    check_gradient(&mut Parameter::from(normals(2, 3)), |p| p, 0.0, loss);
}

#[test]
fn jacobian_vector_products_are_the_adjoint_of_gradients() {
    let (network, other, upstream) = (network(0, &[5]), network(1, &[5]), normals(2, 2 * 151));
    let (pass, direction) = (network.pass(&normals(1, 151 * INPUTS)).0, other.parameter.values());
    let mut gradient = vec![0.0; direction.len()];
    pass.backward(&upstream, Some(&mut gradient), None);
    let [forward, backward] =
        [kernels::dot(&pass.jacobian_times(direction), &upstream), kernels::dot(&gradient, direction)];
    assert!(forward.abs() > 0.1 && (forward / backward - 1.0).abs() < 1e-4, "{forward} {backward}");
}
