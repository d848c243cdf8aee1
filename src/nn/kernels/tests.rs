use super::*;
use crate::nn::buffer::Buffer;
use crate::nn::tests::normals;

fn product<'a>(shape: [usize; 3], left: &'a [f32], right: &'a [f32], finish: Finish<'a>) -> Product<'a> {
    let [rows, depth, width] = shape;
    Product { rows, depth, width, left: Left::rows(left, depth), right, start: Start::Bias(right), finish }
}

#[test]
fn every_tile_shape_is_one_chain_of_multiply_adds_on_every_instruction_set() {
    for rows in 1..=19 {
        for (depth, width) in [(1, 16), (5, 32), (7, 48), (64, 64), (33, 112)] {
            let (left, right) = (normals(1, rows * depth), normals(2, depth * width));
            let expected: Vec<f32> = (0..rows * width)
                .map(|i| (i / width, i % width))
                .map(|(r, c)| {
                    (0..depth).fold(right[c], |sum, k| left[r * depth + k].mul_add(right[k * width + c], sum))
                })
                .collect();
            for (name, arch) in available() {
                let mut output = vec![f32::NAN; rows * width];
                product([rows, depth, width], &left, &right, Finish::Store).write_on(arch, &mut output);
                assert_eq!(output, expected, "{name} {rows}x{depth}x{width}");
            }
        }
    }
}

#[test]
fn a_width_that_is_no_whole_vector_leaves_zeros_in_its_padding_on_every_instruction_set() {
    for (rows, width) in [(1, 1), (1, 70), (2, 9), (9, 2), (13, 20), (7, 100)] {
        let (left, mut right) = (normals(1, rows * 5), normals(2, 5 * padded(width)));
        right.chunks_mut(padded(width)).for_each(|row| row[width..].fill(0.0));
        for (name, arch) in available() {
            let [found, expected] = [width, padded(width)].map(|columns| {
                let mut output = vec![f32::NAN; rows * padded(width)];
                product([rows, 5, columns], &left, &right, Finish::Store).write_on(arch, &mut output);
                output
            });
            assert_eq!(found, expected, "{name} {rows}x{width}");
        }
    }
}

#[test]
fn a_gathered_operand_gives_the_bits_of_a_copied_one_on_every_instruction_set() {
    let (values, right) = (normals(1, 200), normals(2, 19 * 48));
    let [rows, columns]: [Places; 2] =
        [(13, 7), (19, 3)].map(|(count, gap)| (0..count).map(|i| i * gap + i / 4).collect());
    let copied = Vec::from_iter(
        rows.iter().flat_map(|row| columns.iter().map(|column| values[row + column]).collect::<Vec<_>>()),
    );
    let (gathered, plain) = (Left::gathered(&values, &rows, &columns), Left::rows(&copied, 19));
    for (name, arch) in available() {
        for (shape, sides) in
            [([13, 19, 48], [gathered, plain]), ([19, 13, 48], [gathered, plain].map(Left::transposed))]
        {
            let [found, expected] = sides.map(|left| {
                let mut output = vec![f32::NAN; shape[0] * 48];
                Product { left, ..product(shape, &[], &right, Finish::Store) }.write_on(arch, &mut output);
                output
            });
            assert_eq!(found, expected, "{name}");
        }
    }
}

fn bits(values: &[f32]) -> Vec<Option<u32>> {
    values.iter().map(|value| (!value.is_nan()).then(|| value.to_bits())).collect()
}

/// Normal values in padded rows, of which those below `least` are zero.
fn matrix(seed: u64, rows: usize, width: usize, least: f32) -> Vec<f32> {
    let kept = |(place, value): (usize, f32)| if place % padded(width) < width && value >= least { value } else { 0.0 };
    normals(seed, rows * padded(width)).into_iter().enumerate().map(kept).collect()
}

#[test]
fn passing_over_zeros_keeps_the_bits_on_every_instruction_set() {
    for [rows, depth, width] in [[8, 32, 64], [9, 64, 64], [37, 65, 100], [20, 150, 200], [11, 128, 128]] {
        let (mut right, outputs) = (matrix(2, depth, width, f32::MIN), matrix(3, rows, width, 0.0));
        let (plain, turned) = (matrix(1, rows, depth, 0.7), matrix(1, depth, rows, 0.7));
        let sides = [
            [Left::sparse(&plain, depth), Left::rows(&plain, padded(depth))],
            [Left::sparse(&turned, rows), Left::rows(&turned, padded(rows))].map(Left::transposed),
        ];
        for (first, passed_over) in [(1.0, width / 64 * 64), (f32::INFINITY, 0)] {
            right[0] = first;
            let ends = [
                (Start::Bias(&outputs), Finish::Activate(Activation::Relu)),
                (Start::Zero, Finish::Slope(Activation::Relu, &outputs)),
                (Start::Output, Finish::Store),
            ];
            for ((name, arch), (start, finish)) in available().into_iter().flat_map(|set| ends.map(|ends| (set, ends)))
            {
                for sides in sides {
                    let products = sides.map(|left| Product { rows, depth, width, left, right: &right, start, finish });
                    let [found, expected] = products.map(|product| {
                        let mut output = matrix(4, rows, width, f32::MIN);
                        product.write_on(arch, &mut output);
                        bits(&output)
                    });
                    assert_eq!(found, expected, "{name} {rows}x{depth}x{width}");
                    // SAFETY: the same operands have just passed the checks.
                    assert_eq!(unsafe { sparse::write(products[0], arch, &mut outputs.clone()) }, passed_over);
                }
            }
        }
    }
}

#[test]
#[should_panic(expected = "assertion failed")]
fn places_past_the_operand_are_refused() {
    let places = Places::from_iter([0, 4]);
    let left = Left::gathered(&[0.0; 8], &places, &places);
    Product { left, ..product([2, 2, 16], &[], &[0.0; 32], Finish::Store) }.write(&mut [0.0; 32]);
}

#[test]
fn every_finish_gives_the_same_bits_on_every_instruction_set_and_keeps_nan() {
    let (mut left, right, outputs) = (normals(1, 9 * 20), normals(2, 20 * 48), normals(3, 9 * 48));
    left[0] = f32::NAN;
    for activation in [Activation::Tanh, Activation::Relu] {
        for finish in [Finish::Activate(activation), Finish::Slope(activation, &outputs)] {
            let results: Vec<Vec<Option<u32>>> = (available().into_iter())
                .map(|(_, arch)| {
                    let mut output = vec![0.0; 9 * 48];
                    product([9, 20, 48], &left, &right, finish).write_on(arch, &mut output);
                    bits(&output)
                })
                .collect();
            assert!(results.iter().all(|result| result == &results[0]));
            assert!(results[0][..48].contains(&None));
        }
    }
}

#[test]
fn tanh_is_close_to_the_true_one_and_never_past_one() {
    for x in (-120_000..=120_000).map(|i| i as f32 * 1e-4).chain([f32::INFINITY, -1e30, 1e-20]) {
        let mut found = x;
        activation::apply_tanh(Arch::Scalar, std::slice::from_mut(&mut found));
        assert!((f64::from(found) - libm::tanh(x.into())).abs() < 4e-7, "{x}");
        assert!(found.abs() <= 1.0 + 2.0 * f32::EPSILON, "{x}");
    }
}

#[test]
#[should_panic(expected = "assertion failed")]
fn an_operand_that_is_too_short_is_refused() {
    product([2, 4, 16], &[0.0; 7], &[0.0; 64], Finish::Store).write(&mut [0.0; 32]);
}

#[test]
fn transpose_moves_every_value_and_zeroes_the_padding() {
    for (rows, columns) in [(1, 1), (3, 64), (64, 2), (9, 5), (64, 64), (100, 27)] {
        let input = normals(1, rows * padded(columns));
        // Its buffer is the last to have been dropped.
        drop(Buffer::copy_of(&vec![f32::NAN; columns * padded(rows)]));
        for (i, &found) in transposed(&input, rows, columns).iter().enumerate() {
            let (column, row) = (i / padded(rows), i % padded(rows));
            assert_eq!(found, if row < rows { input[row * padded(columns) + column] } else { 0.0 });
        }
    }
}

#[test]
fn dot_covers_every_length() {
    for len in [0, 1, 63, 64, 65, 1000] {
        let (left, right) = (normals(1, len), normals(2, len));
        let exact: f64 = left.iter().zip(&right).map(|(&a, &b)| f64::from(a) * f64::from(b)).sum();
        assert!((f64::from(dot(&left, &right)) - exact).abs() < 1e-4);
    }
}
