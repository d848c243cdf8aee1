//! The kernels, the environments' steps and the learners' updates.

use std::hint::black_box;
use std::time::Duration;

use criterion::{Criterion, Throughput, criterion_group};
use mynah::Registry;
use mynah::algo::{Diagnostics, Given};
use mynah::env::{Actions, Layout, Observations, Outcome, Starts, roll_out};
use mynah::nn::kernels::{Finish, Left, Product, Start, padded};
use mynah::nn::{Activation, Adam, Convolution, Init, Network, Picture, Vision, tape};
use mynah::seed::Seed;
use mynah::settings::Settings;
use mynah::suite::Loaded;

fn normals(count: usize) -> Vec<f32> {
    let mut values = vec![0.0; count];
    Seed::new(0).stream("bench").fill_normal(&mut values);
    values
}

/// The throughput is in floating-point operations for a product, and in rows for a network.
fn kernels(criterion: &mut Criterion) {
    let mut group = criterion.benchmark_group("kernels");
    for (rows, depth, width) in [(64, 64, 64), (100, 37, 112), (256, 256, 256)] {
        let (left, right, mut output) = (normals(rows * depth), normals(depth * width), normals(rows * width));
        let product = Product {
            rows,
            depth,
            width,
            left: Left::rows(&left, depth),
            right: &right,
            start: Start::Zero,
            finish: Finish::Store,
        };
        group.throughput(Throughput::Elements((2 * rows * depth * width) as u64));
        group.bench_function(format!("product/{rows}x{depth}x{width}"), |bench| {
            bench.iter(|| product.write(black_box(&mut output)))
        });
        let halved = Vec::from_iter(normals(rows * padded(depth)).into_iter().map(|value| value.max(0.0)));
        group.bench_function(format!("half-zeros/{rows}x{depth}x{width}"), |bench| {
            bench.iter(|| Product { left: Left::sparse(&halved, depth), ..product }.write(black_box(&mut output)))
        });
    }
    for (inputs, width, activation, rows) in
        [(4, 64, Activation::Tanh, 64), (6, 100, Activation::Tanh, 77), (14, 256, Activation::Relu, 256)]
    {
        let mut network =
            Network::new(inputs, &[width, width], 1, activation, Init::Uniform, &mut Seed::new(0).stream("weights"));
        let (input, targets, mut adam) = (normals(rows * inputs), normals(rows), Adam::default());
        let (name, direction) = (format!("{inputs}-{width}-{width}-1/{rows}"), network.parameter.values().to_vec());
        group.throughput(Throughput::Elements(rows as u64));
        group.bench_function(format!("infer/{name}"), |bench| bench.iter(|| network.infer(&input)));
        group.bench_function(format!("jacobian/{name}"), |bench| {
            bench.iter(|| network.pass(&input).0.jacobian_times(&direction))
        });
        group.bench_function(format!("train/{name}"), |bench| {
            bench.iter(|| {
                tape::descend(tape::mean_squared_error(network.trace(&input), &targets));
                adam.step(1e-6, &mut [&mut network.parameter]);
            });
        });
    }
}

/// Chains of multiply-adds that never leave the registers.
struct Peak;

impl Peak {
    const CHAINS: usize = 12;
    const STEPS: usize = 10_000;
}

impl pulp::WithSimd for Peak {
    /// The floating-point operations that it did.
    type Output = usize;

    #[inline(always)]
    fn with_simd<S: pulp::Simd>(self, simd: S) -> usize {
        let (factor, mut sums) = black_box((simd.splat_f32s(0.5), [simd.splat_f32s(1.0); Self::CHAINS]));
        for _ in 0..Self::STEPS {
            for sum in &mut sums {
                *sum = simd.mul_add_f32s(factor, factor, *sum);
            }
        }
        black_box(sums);
        2 * S::F32_LANES * Self::CHAINS * Self::STEPS
    }
}

/// The default convolutions and one output, from frames of bytes, beside the core's peak. The throughput is in the
/// floating-point operations of the convolutions' products alone, and the time is of everything.
fn encoder(criterion: &mut Criterion) {
    let (mut group, arch) = (criterion.benchmark_group("encoder"), pulp::Arch::new());
    group.throughput(Throughput::Elements(arch.dispatch(Peak) as u64));
    group.bench_function("peak", |bench| bench.iter(|| arch.dispatch(Peak)));
    for (axes, rows) in [([64, 64, 3], 64), ([4, 84, 84], 32), ([96, 72, 3], 251), ([64, 64, 3], 8)] {
        let (picture, rng) = (Picture::of(0, &axes).unwrap(), &mut Seed::new(0).stream("bench"));
        let (vision, bytes) =
            (Vision { pictures: vec![picture], convolutions: Convolution::NATURE.into() }, picture.columns().len());
        let (forward, first) =
            (vision.cost(), Vision { convolutions: vision.convolutions[..1].into(), ..vision.clone() }.cost());
        let mut network = Network::seeing(vision, bytes, &[], 1, Activation::Relu, Init::Uniform, rng);
        let (mut frames, targets, mut adam) =
            (Observations::zeros(Layout { floats: 0, bytes, notes: 0 }, rows), normals(rows), Adam::default());
        (0..rows).for_each(|row| frames.row_mut(row).bytes.fill_with(|| rng.bits() as u8));
        let name = format!("{}x{}x{}/{rows}", axes[0], axes[1], axes[2]);
        group.throughput(Throughput::Elements(2 * rows as u64 * forward as u64));
        group.bench_function(format!("infer/{name}"), |bench| bench.iter(|| network.infer(&frames.features())));
        // No gradient goes back to the pixels.
        group.throughput(Throughput::Elements(2 * rows as u64 * (3.0 * forward - first) as u64));
        group.bench_function(format!("train/{name}"), |bench| {
            bench.iter(|| {
                tape::descend(tape::mean_squared_error(network.trace(&frames.features()), &targets));
                adam.step(1e-6, &mut [&mut network.parameter]);
            });
        });
    }
}

/// One step of 16 slots under fixed random actions, with resets.
fn environments(criterion: &mut Criterion) {
    const SLOTS: usize = 16;
    let mut group = criterion.benchmark_group("steps");
    group.throughput(Throughput::Elements(SLOTS as u64));
    let (registry, hidden) = (Registry::builtin(), Settings::from_iter([("obfuscated".into(), true.into())]));
    let plain = registry.environments().keys().map(|id| (id.clone(), id.as_str(), Settings::new()));
    for (name, id, settings) in plain.chain([("obfuscated".into(), "ObtainDiamond-v0", hidden)]) {
        let blueprint = registry.environments()[id].configure(&settings).unwrap().1;
        let (spec, mut env, mut rng) = (blueprint.spec(), blueprint.open(SLOTS).unwrap(), Seed::new(0).stream("bench"));
        let mut actions = vec![0.0; 256 * SLOTS * spec.actions.width()];
        actions.chunks_mut(spec.actions.width()).for_each(|action| spec.actions.sample(&mut rng, action));
        let mut rows = actions.chunks(SLOTS * spec.actions.width()).cycle();
        let (mut seen, mut outcomes) =
            (Observations::zeros(spec.observations.layout(), SLOTS), [Outcome::default(); SLOTS]);
        (0..SLOTS).for_each(|slot| env.reset(slot, rng.bits(), seen.row_mut(slot)).unwrap());
        group.bench_function(name, |bench| {
            bench.iter(|| {
                env.step(rows.next().unwrap(), &mut seen, &mut outcomes).unwrap();
                for slot in (0..SLOTS).filter(|&slot| outcomes[slot].end.is_some()) {
                    env.reset(slot, rng.bits(), seen.row_mut(slot)).unwrap();
                }
            });
        });
    }
}

/// One step of a world with ten agents to a roundabout, who follow their tracks. The throughput is in agents' steps.
fn traffic(criterion: &mut Criterion) {
    let (registry, mut group) = (Registry::builtin(), criterion.benchmark_group("traffic"));
    for agents in [10, 30, 100, 300, 1000] {
        let settings = Settings::from_iter([("roundabouts".into(), (agents / 10).into())]);
        let blueprint = registry.environments()["Traffic-v0"].configure(&settings).unwrap().1;
        let (mut env, mut script) = (blueprint.open(agents).unwrap(), blueprint.scripts().remove(0).1);
        let (mut seen, mut rng) =
            (Observations::zeros(blueprint.spec().observations.layout(), agents), Seed::new(0).stream("bench"));
        let (mut actions, mut outcomes) = (vec![0.0; 2 * agents], vec![Outcome::default(); agents]);
        env.share(agents);
        (0..agents).for_each(|slot| env.reset(slot, rng.bits(), seen.row_mut(slot)).unwrap());
        group.throughput(Throughput::Elements(agents as u64));
        group.bench_function(agents.to_string(), |bench| {
            bench.iter(|| {
                script.act(&seen, None, &mut actions).unwrap();
                env.step(&actions, &mut seen, &mut outcomes).unwrap();
                for slot in (0..agents).filter(|&slot| outcomes[slot].end.is_some()) {
                    env.reset(slot, rng.bits(), seen.row_mut(slot)).unwrap();
                }
            });
        });
    }
}

/// One round of each learner, on the settings of its suite in `suites/speed`.
fn updates(criterion: &mut Criterion) {
    let (registry, mut group) = (Registry::builtin(), criterion.benchmark_group("updates"));
    group.sample_size(20).sampling_mode(criterion::SamplingMode::Flat);
    for workload in ["ppo-cartpole", "ppo-pendulum", "trpo", "sac-64", "dqn", "bc", "gail", "airl"] {
        let cell = Loaded::open(format!("speed/{workload}").as_ref(), &registry).unwrap().suite.cells.remove(0);
        let (env, mut algorithm) = (cell.env.choice, cell.algorithm.choice);
        let blueprint = registry.environments()[&env.name].configure(&env.settings).unwrap().1;
        let mut shown = Vec::new();
        if let Some(count) = cell.demos {
            let expert = &mut *blueprint.scripts().remove(0).1;
            roll_out(&*blueprint, expert, Actions::MostLikely, Seed::new(0), Starts::Drawn(count), |_, episode| {
                shown.push(episode)
            })
            .unwrap();
        }
        // So that training does not end while it is being timed.
        algorithm.settings.insert(if workload == "bc" { "updates" } else { "steps" }.into(), 1_000_000_000.into());
        let given = Given { demonstrations: &shown, ..Given::default() };
        let mut training =
            registry.algorithms()[&algorithm.name].start(&algorithm.settings, (&env, &*blueprint), given, 0).unwrap();
        group.bench_function(workload, |bench| bench.iter(|| training.advance(&mut Diagnostics::default()).unwrap()));
    }
}

criterion_group! {
    name = parts;
    config = Criterion::default().warm_up_time(Duration::from_millis(500)).measurement_time(Duration::from_secs(2));
    targets = kernels, encoder, environments, traffic, updates
}

fn main() {
    mynah::nn::kernels::configure_from_environment().expect("MYNAH_SIMD names an available instruction set");
    parts();
    Criterion::default().configure_from_args().final_summary();
}
