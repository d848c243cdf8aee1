//! mynah's whole command line, with one more environment and one more algorithm: `cargo run --release -- run suite.toml`.

mod nearest;
mod parking;

fn main() -> std::process::ExitCode {
    let registry = mynah::Registry::builtin()
        .with_task("Parking-v0", parking::Parking { horizon: 100, friction: 0.1 })
        .with_algorithm::<nearest::Nearest>("nearest");
    mynah::cli::main(&registry)
}
