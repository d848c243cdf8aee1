//! Every gradient against finite differences, and the distributions and Adam against closed forms.

use statrs::distribution::{Continuous, Normal};

use super::tape::{self, Matrix, MeanTo, Scalar, SumTo, WithEmptyTape, constant};
use super::*;
use crate::codec;
use crate::math;
use crate::seed::Seed;

pub fn normals(seed: u64, count: usize) -> Vec<f32> {
    let mut values = vec![0.0; count];
    Seed::new(seed).stream("test").fill_normal(&mut values);
    values
}

fn network(inputs: usize, hidden: &[usize], outputs: usize, activation: Activation) -> Network {
    Network::new(inputs, hidden, outputs, activation, Init::Uniform, &mut Seed::new(7).stream("test"))
}

const SHAPES: [&[usize]; 4] = [&[], &[5], &[17, 9], &[8, 33, 6]];

/// Compares the gradient that `loss` leaves in a parameter with central differences, value by value.
///
/// A difference across one of ReLU's kinks is wrong. It shows as a slope that differs between the two sides, and
/// `kinks` is the share of values that may be passed over for it.
pub fn check_gradient<M>(
    model: &mut M,
    part: impl Fn(&mut M) -> &mut Parameter,
    kinks: f32,
    loss: impl Fn(&M) -> Scalar,
) {
    const STEP: f32 = 2e-3;
    part(model).take_gradient();
    tape::descend(loss(model));
    let gradient = part(model).take_gradient();
    let largest = gradient.iter().fold(0.0f32, |top, g| top.max(g.abs()));
    assert!(largest > 1e-3, "the gradient is too small to test");
    let mut skipped = 0;
    for (index, &found) in gradient.iter().enumerate() {
        let original = part(model).values()[index];
        let [above, below, here] = [STEP, -STEP, 0.0].map(|step| {
            part(model).values_mut()[index] = original + step;
            tape::values(&loss(model))[0]
        });
        let expected = (above - below) / (2.0 * STEP);
        let error = (found - expected).abs();
        if error > 2e-3 * largest + 2e-4 * here.abs() {
            assert!((above + below - 2.0 * here).abs() / STEP > error, "value {index}: {found}, not {expected}");
            skipped += 1;
        }
    }
    let live = gradient.iter().filter(|&&g| g != 0.0).count();
    assert!(skipped as f32 <= kinks * live as f32, "{skipped} of {live} values are at a kink");
}

fn kinks(activation: Activation) -> f32 {
    if activation == Activation::Relu { 0.1 } else { 0.0 }
}

/// A parameter as a traced matrix, to take gradients with respect to an op's input.
pub fn leaf(parameter: &Parameter, width: usize) -> Matrix {
    let gradient = parameter.gradient.clone();
    tape::source(parameter.values().to_vec(), (parameter.values().len() / width, width), move |upstream| {
        kernels::add_scaled(&mut gradient.borrow_mut(), 1.0, upstream);
    })
}

#[test]
fn network_gradients_accumulate_over_two_calls() {
    for activation in [Activation::Tanh, Activation::Relu] {
        for hidden in SHAPES {
            check_gradient(
                &mut network(3, hidden, 2, activation),
                |n| &mut n.parameter,
                kinks(activation),
                |n| n.trace(&normals(1, 3 * 7)).square().mean() + tape::exp(n.trace(&normals(2, 3))).mean(),
            );
        }
    }
}

#[test]
fn gradients_span_chunks_of_rows() {
    let input = normals(1, 3 * 301);
    let mut pair = (network(3, &[6], 4, Activation::Tanh), network(4, &[5], 1, Activation::Tanh));
    let loss = |pair: &(Network, Network)| pair.1.chain(pair.0.trace(&input)).square().mean();
    check_gradient(&mut pair, |pair| &mut pair.0.parameter, 0.0, loss);
    check_gradient(&mut pair, |pair| &mut pair.1.parameter, 0.0, loss);
}

/// A single row takes none of the short cuts for zeros, idle rows and narrow layers.
#[test]
fn a_batch_has_the_bits_of_its_rows_one_at_a_time() {
    let shapes: [(&[usize], usize); 6] =
        [(&[64, 64], 1), (&[70, 67], 2), (&[130, 33], 3), (&[18], 4), (&[64, 64], 5), (&[], 2)];
    for (activation, rows) in [(Activation::Tanh, 37), (Activation::Relu, 100), (Activation::Relu, 161)] {
        for ((hidden, outputs), idle) in shapes.into_iter().flat_map(|shape| [(shape, 0), (shape, 2), (shape, 5)]) {
            let (network, input) = (network(3, hidden, outputs, activation), normals(1, 3 * rows));
            let mut upstream = normals(2, outputs * rows);
            upstream.chunks_mut(outputs).enumerate().filter(|(at, _)| at % 5 < idle).for_each(|(_, row)| row.fill(0.0));
            let [whole, apart] = [rows, 1].map(|size| {
                let (mut all, mut by_input) = (Vec::new(), vec![1.0; input.len()]);
                let mut gradient = vec![0.0; network.parameter.values().len()];
                let parts = input.chunks(3 * size).zip(upstream.chunks(outputs * size));
                for ((input, upstream), by_input) in parts.zip(by_input.chunks_mut(3 * size)) {
                    let (pass, output) = network.pass(input);
                    pass.backward(upstream, Some(&mut gradient), Some(by_input));
                    all.extend(output);
                }
                [all, gradient, by_input]
            });
            assert!(whole == apart, "{activation:?} {hidden:?} {outputs} {rows} {idle}");
        }
    }
}

#[test]
fn a_batch_with_no_rows_or_nothing_upstream_adds_no_gradient() {
    let network = network(3, &[64, 64], 1, Activation::Relu);
    for rows in [0, 40] {
        let pass = network.pass(&normals(1, 3 * rows)).0;
        pass.backward(&vec![0.0; rows], Some(&mut network.parameter.gradient()), Some(&mut vec![0.0; 3 * rows]));
        assert!(network.parameter.gradient().iter().all(|&slope| slope == 0.0));
    }
}

#[test]
fn adam_gives_a_narrow_layer_the_bits_of_plain_values() {
    for outputs in 1..=5 {
        let mut network = network(3, &[9], outputs, Activation::Tanh);
        let mut plain = Parameter::from(network.parameter.values().to_vec());
        let [mut first, mut second] = [(); 2].map(|()| Adam::new(1e-5, 0.5));
        for step in 0..3 {
            tape::descend(network.trace(&normals(step, 3 * 7)).square().mean());
            plain.gradient().copy_from_slice(&network.parameter.gradient());
            first.step(0.01, &mut [&mut network.parameter]);
            second.step(0.01, &mut [&mut plain]);
            assert_eq!(
                (network.parameter.values(), &*network.parameter.gradient()),
                (plain.values(), &*plain.gradient())
            );
        }
    }
}

#[test]
fn descending_by_a_weight_scales_the_gradient_and_not_the_loss() {
    let values = Parameter::from(vec![1.0, -3.0]);
    assert_eq!(tape::descend_by(leaf(&values, 1).square().sum(), 0.25), 10.0);
    assert_eq!(values.take_gradient(), [0.5, -1.5]);
}

#[test]
fn a_frozen_network_passes_gradients_to_its_input_alone() {
    for activation in [Activation::Tanh, Activation::Relu] {
        let critic = network(5, &[19, 7], 1, activation);
        check_gradient(
            &mut Parameter::from(normals(1, 12)),
            |p| p,
            0.0,
            |actions| tape::column(critic.frozen(tape::join(&normals(2, 18), leaf(actions, 2)))).sum(),
        );
        assert!(critic.parameter.gradient().iter().all(|&g| g == 0.0));
    }
}

#[test]
fn the_input_gradient_is_the_slope_of_the_output() {
    let (network, input) = (network(4, &[17, 9], 1, Activation::Tanh), Parameter::from(normals(1, 20)));
    let slopes = tape::values(&network.input_gradient(input.values()));
    tape::descend(network.frozen(leaf(&input, 4)).sum());
    assert_eq!(slopes, input.take_gradient());
}

#[test]
fn gradient_penalty_gradients() {
    for activation in [Activation::Tanh, Activation::Relu] {
        for hidden in SHAPES {
            check_gradient(
                &mut network(3, hidden, 1, activation),
                |n| &mut n.parameter,
                kinks(activation),
                |n| (tape::row_norms(n.input_gradient(&normals(1, 3 * 4))) * 10.0 - 0.1).square().mean(),
            );
        }
    }
}

#[test]
fn jacobian_vector_products() {
    for activation in [Activation::Tanh, Activation::Relu] {
        for hidden in SHAPES {
            let (network, input) = (network(3, hidden, 2, activation), normals(1, 3 * 200));
            let other = Network::new(3, hidden, 2, activation, Init::Uniform, &mut Seed::new(8).stream("test"));
            let [above, below] = [1e-3, -1e-3].map(|step| {
                let mut moved = network.clone();
                kernels::add_scaled(moved.parameter.values_mut(), step, other.parameter.values());
                moved.infer(&input)
            });
            let found = network.pass(&input).0.jacobian_times(other.parameter.values());
            let wrong = (0..400).filter(|&i| (found[i] - (above[i] - below[i]) / 2e-3).abs() > 1e-3).count();
            assert!(wrong as f32 <= 400.0 * kinks(activation), "{wrong} differ for {hidden:?}");
        }
    }
}

#[test]
fn small_op_gradients() {
    check_gradient(
        &mut Parameter::from(normals(1, 12)),
        |p| p,
        0.0,
        |p| (tape::softplus(tape::pick(leaf(p, 3), [2, 0, 1, 1])) * tape::row_norms(leaf(p, 3))).sum(),
    );
}

#[test]
fn fused_means_match_the_ops_that_they_stand_for() {
    let (mut input, targets) = (Parameter::from(normals(1, 5)), normals(2, 5));
    let fused = |p: &Parameter| {
        tape::mean_squared_error(leaf(p, 1), &targets) + tape::weighted_mean(tape::column(leaf(p, 1)), -0.3)
    };
    let plain =
        (tape::column(leaf(&input, 1)) - constant(targets.clone())).square().mean() - leaf(&input, 1).mean() * 0.3;
    assert!((tape::value(&fused(&input)) - tape::value(&plain)).abs() < 1e-6);
    check_gradient(&mut input, |p| p, 0.0, fused);
}

#[test]
fn categorical_gradients() {
    check_gradient(
        &mut Parameter::from(normals(1, 12)),
        |p| p,
        0.0,
        |logits| {
            let (chosen, entropy) = categorical::assess(leaf(logits, 3), vec![0.0, 2.0, 1.0, 2.0]);
            (chosen * constant(normals(2, 4)) + entropy * constant(normals(3, 4))).sum()
        },
    );
}

#[test]
fn log_sum_exp_and_its_gradient() {
    let found = categorical::log_totals(&[0.0, math::lnf(3.0), 200.0, 200.0], 2);
    assert!((found[0] - math::lnf(4.0)).abs() < 1e-6 && (found[1] - 200.0 - math::lnf(2.0)).abs() < 1e-4);
    let loss = |logits: &Parameter| (categorical::log_sum_exp(leaf(logits, 3)) * constant(normals(2, 4))).sum();
    check_gradient(&mut Parameter::from(normals(1, 12)), |p| p, 0.0, loss);
}

#[test]
fn short_and_long_rows_are_joined_and_taken_apart() {
    let (short, long) = (normals(1, 3 * 2), normals(2, 3 * 20));
    let joined = tape::join_rows(&[&short, &long, &short], 3);
    assert_eq!(joined[24..48], [&short[2..4], &long[20..40], &short[2..4]].concat());
    assert_eq!([tape::columns(&joined, 24, 2..22), tape::columns(&joined, 24, 22..24)], [long, short]);
}

#[test]
fn duelling_and_tanh_gradients() {
    let mut model = (Parameter::from(normals(1, 12)), Parameter::from(normals(2, 4)));
    let joined =
        |(rows, levels): &(Parameter, Parameter)| tape::centred_on(leaf(rows, 3), tape::column(leaf(levels, 1)));
    let means = Vec::from_iter(tape::values(&joined(&model)).chunks(3).map(math::mean));
    assert!(means.iter().zip(model.1.values()).all(|(mean, &level)| (mean - f64::from(level)).abs() < 1e-6));
    let loss = |model: &(Parameter, Parameter)| tape::minus(tape::tanh(joined(model)), normals(3, 12)).square().sum();
    check_gradient(&mut model, |model| &mut model.0, 0.0, loss);
    check_gradient(&mut model, |model| &mut model.1, 0.0, loss);
}

#[test]
fn gaussian_gradients() {
    let mut model = (Parameter::from(normals(1, 8)), Parameter::from(vec![-0.3, 0.4]));
    let loss = |(means, log_deviations): &(Parameter, Parameter)| {
        let (density, entropy) = gaussian::assess(leaf(means, 2), log_deviations, &normals(4, 8));
        (density * constant(normals(2, 4)) + entropy * constant(normals(3, 4))).sum()
    };
    check_gradient(&mut model, |model| &mut model.0, 0.0, loss);
    check_gradient(&mut model, |model| &mut model.1, 0.0, loss);
}

#[test]
fn squashed_gradients() {
    let mut outputs = normals(1, 16);
    outputs[3] = 2.5; // A clipped log-deviation.
    check_gradient(
        &mut Parameter::from(outputs),
        |p| p,
        0.0,
        |outputs| {
            let (actions, density) = squashed::reparameterised(leaf(outputs, 4), &normals(2, 8));
            (density * constant(normals(3, 4))).sum() + (actions.with_empty_tape().square() + actions).sum()
        },
    );
}

#[test]
fn densities_match_their_definitions() {
    let normal = Normal::new(0.3, math::exp(-0.5)).unwrap();
    assert!((f64::from(gaussian::log_probabilities(&[0.3], &[-0.5], &[1.1])[0]) - normal.ln_pdf(1.1)).abs() < 1e-5);

    let sample = squashed::sample(&[0.3, -0.5], 1, &[-1.2]);
    let before = 0.3 - 1.2 * math::exp(-0.5);
    let action = libm::tanh(before);
    assert!((f64::from(sample.actions[0]) - action).abs() < 1e-6);
    let expected = normal.ln_pdf(before) - math::ln(1.0 - action * action);
    assert!((f64::from(sample.log_probabilities[0]) - expected).abs() < 1e-5);

    let logits = [0.2f32, 0.5, 0.3].map(|p| math::lnf(p) + 100.0);
    assert!((categorical::log_probabilities(&logits, 3, &[1.0])[0] - math::lnf(0.5)).abs() < 1e-5);
    assert_eq!(
        [0.19, 0.21, 0.69, 0.71].map(|unit| categorical::sample(&mut logits.clone(), unit)),
        [0.0, 1.0, 1.0, 2.0]
    );
    assert_eq!(categorical::mode(&logits), 1.0);
    assert!(categorical::mode(&[0.0, f32::NAN]).is_nan() && categorical::sample(&mut [0.0, f32::NAN], 0.1).is_nan());
}

#[test]
fn fisher_information_is_the_curvature_of_the_divergence() {
    let (at, direction) = (normals(1, 6), normals(2, 6));
    let moved: Vec<f32> = at.iter().zip(&direction).map(|(x, d)| x + 0.02 * d).collect();
    let quadratic = |fisher: &dyn Fn(&mut [f32])| {
        let mut product = direction.clone();
        fisher(&mut product);
        0.5 * 0.02 * 0.02 * kernels::dot(&product, &direction) / 2.0
    };
    let close = |found: f32, expected: f32| assert!((found / expected - 1.0).abs() < 0.03, "{found} {expected}");
    close(categorical::divergence(&at, &moved, 3), quadratic(&categorical::fisher(&at, 3)));
    let (old, new) = ([0.1, -0.4, 0.3], [0.1, -0.38, 0.3]);
    close(gaussian::divergence((&at, &old), (&moved, &old)), quadratic(&gaussian::fisher(&old)));
    close(gaussian::divergence((&at, &old), (&at, &new)), 0.5 * 0.02 * 0.02 * gaussian::LOG_DEVIATION_FISHER);
}

#[test]
fn adam_follows_the_paper_and_clips_the_whole_gradient() {
    let (mut first, mut second) = (Parameter::from(vec![1.0]), Parameter::from(vec![0.0]));
    let mut adam = Adam::new(1e-8, 2.5);
    let (mut value, mut m, mut v) = (1.0, 0.0, 0.0);
    for (step, (given, other, clipped)) in [(3.0, 4.0, 1.5), (-1.0, 0.0, -1.0), (0.5, 1.0, 0.5)].into_iter().enumerate()
    {
        (first.gradient()[0], second.gradient()[0]) = (given, other);
        adam.step(0.1, &mut [&mut first, &mut second]);
        (m, v) = (0.9 * m + 0.1 * clipped, 0.999 * v + 0.001 * clipped * clipped);
        let correction = |decay| 1.0 - math::pow(decay, step as f64 + 1.0);
        value -= 0.1 * m / correction(0.9) / (v / correction(0.999)).sqrt();
        assert!((f64::from(first.values()[0]) - value).abs() < 1e-5);
        assert_eq!(first.gradient()[0], 0.0);
    }
}

#[test]
fn a_row_gives_the_same_bits_alone_in_a_batch_and_after_storage() {
    let (network, input) = (network(5, &[100, 37], 3, Activation::Tanh), normals(1, 5 * 333));
    let stored: Network = codec::decode(&codec::encode(&network)).unwrap();
    let alone: Vec<f32> = input.chunks(5).flat_map(|row| stored.infer(row)).collect();
    assert_eq!(network.infer(&input), alone);
}

#[test]
fn orthogonal_weights_keep_lengths() {
    for (inputs, outputs) in [(6, 40), (40, 40)] {
        let layer =
            Network::new(inputs, &[], outputs, Activation::Tanh, Init::Orthogonal(2.0), &mut Seed::new(1).stream("w"));
        let input = normals(1, inputs);
        let output = layer.infer(&input);
        assert!((kernels::dot(&output, &output) / kernels::dot(&input, &input) - 4.0).abs() < 1e-3);
    }
}

#[test]
fn the_normalizer_standardises_and_leaves_a_constant_column_in_scale() {
    let mut normalizer = Normalizer::new(2);
    normalizer.observe(&[1.0, 5.0]);
    normalizer.observe(&[5.0, 5.0]);
    let mut rows = [7.0, 6.0, 1000.0, 5.0];
    normalizer.apply(&mut rows);
    assert_eq!(rows, [2.0, 1.0, 10.0, 0.0]);
}
