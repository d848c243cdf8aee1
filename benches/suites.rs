//! The cells of the shipped suites: `cargo bench --bench suites -- quickstart/gail`.

use std::path::Path;
use std::process::ExitCode;

fn main() -> ExitCode {
    mynah::cli::bench(
        &mynah::Registry::builtin(),
        &Path::new(env!("CARGO_TARGET_TMPDIR")).with_file_name("mynah-bench"),
    )
}
