//! The command line: arguments, progress and messages.

mod align;
mod bench;
mod check;
mod demos;
mod export;
mod export_directory;
mod init;
mod list;
mod memory;
mod merge;
mod progress;
mod record;
mod replay;
mod report;
mod run;
mod slurm;
mod source;
mod stored;
mod submit;
mod tracks;
mod tune;
mod verify;

use std::io::Write;
use std::num::NonZeroUsize;
use std::path::{Path, PathBuf};
use std::process::ExitCode;

pub use bench::bench;
use clap::{CommandFactory, Parser, Subcommand};

use crate::nn::kernels;
use crate::run::{Folder, Owner};
use crate::suite::Loaded;
use crate::{Error, Registry};

/// A benchmark harness for learning from demonstrations.
#[derive(Parser)]
#[command(name = "mynah", version, after_help = "Start with: mynah run quickstart")]
struct Arguments {
    #[command(subcommand)]
    command: Command,
}

#[derive(Subcommand)]
enum Command {
    /// Train what is not yet stored, print the table and write the report
    Run(run::Arguments),
    /// Run a suite as Slurm job arrays on a shared folder
    Submit(submit::Arguments),
    /// Join the folders of `run --shard`, and write the report
    Merge(merge::Arguments),
    /// Rebuild tables and plots from stored results, or compare several
    Report(report::Arguments),
    /// Judge learning against a baseline and the suite's expectations
    Check(check::Arguments),
    /// Search the suite's ranges for better settings
    Tune(tune::Arguments),
    /// Train stored runs again, past every cache, and compare the bits
    Verify(verify::Arguments),
    /// Check, convert, draw or align a file of demonstrations
    #[command(subcommand)]
    Demos(demos::Arguments),
    /// Calibrate a camera, follow road users in its detections, and read or draw their tracks
    #[command(subcommand)]
    Tracks(tracks::Arguments),
    /// Play an environment in the terminal, and save each episode
    Record(record::Arguments),
    /// Show a policy or demonstrations in the terminal, or write them as a GIF
    Replay(replay::Arguments),
    /// Write policies as ONNX and safetensors, and curves for TensorBoard
    Export(export::Arguments),
    /// Show the environments, algorithms and shipped suites, or the settings of one
    List(list::Arguments),
    /// Write a suite to start from
    Init(init::Arguments),
    /// Print a JSON Schema of the suite format, for an editor
    Schema,
    /// Print the completions for a shell
    Completions { shell: clap_complete::Shell },
}

/// The `--jobs` option.
#[derive(clap::Args)]
struct Workers {
    /// The number of runs at a time [default: one for each core]
    #[arg(long, short, value_name = "N")]
    jobs: Option<NonZeroUsize>,
}

impl Workers {
    fn count(&self) -> usize {
        self.jobs.or(std::thread::available_parallelism().ok()).map_or(1, usize::from)
    }
}

/// Reads a `--speed`.
fn speed(text: &str) -> Result<f64, &'static str> {
    text.parse().ok().filter(|speed| (0.01..=100.0).contains(speed)).ok_or("expected a number from 0.01 to 100")
}

/// Claims the directory of `--out`, or else `results/<name>`, for a suite.
fn claim_results_directory(out: Option<PathBuf>, loaded: &Loaded) -> Result<Folder, Error> {
    let name = &loaded.suite.name;
    let path = out.unwrap_or_else(|| Path::new("results").join(name));
    Folder::claim(&path, name)?.with_owner(Owner::from_suite(&loaded.source, &loaded.suite))
}

/// Tells the user about the backup directory that a write returned, if any.
fn print_backup_note(backup_directory: Option<PathBuf>) {
    if let Some(directory) = backup_directory {
        note(format_args!("The previous versions of the replaced files are in {}", directory.display()));
    }
}

/// Prints to standard output. A reader that has gone, such as `head`, does not stop the command.
fn say(text: impl std::fmt::Display) {
    let _ = writeln!(std::io::stdout(), "{text}");
}

/// Prints to standard error, likewise.
fn note(text: impl std::fmt::Display) {
    let _ = writeln!(std::io::stderr(), "{text}");
}

/// Runs the command that the process's arguments give, with what is in this registry.
pub fn main(registry: &Registry) -> ExitCode {
    conclude(|| match Arguments::parse().command {
        Command::Check(arguments) => check::main(arguments, registry),
        Command::Tune(arguments) => tune::main(arguments, registry),
        Command::Run(arguments) => run::main(arguments, registry),
        Command::Submit(arguments) => submit::main(arguments, registry),
        Command::Merge(arguments) => merge::main(arguments, registry),
        Command::Report(arguments) => report::main(arguments),
        Command::Verify(arguments) => verify::main(arguments, registry),
        Command::List(arguments) => list::main(arguments, registry),
        Command::Init(arguments) => init::main(arguments),
        Command::Demos(arguments) => demos::main(arguments, registry),
        Command::Tracks(arguments) => tracks::main(arguments),
        Command::Record(arguments) => record::main(arguments, registry),
        Command::Replay(arguments) => replay::main(arguments, registry),
        Command::Export(arguments) => export::main(arguments),
        Command::Schema => {
            say(format_args!("{:#}", crate::suite::schema(registry)));
            Ok(ExitCode::SUCCESS)
        }
        Command::Completions { shell } => {
            let mut script = Vec::new();
            clap_complete::generate(shell, &mut Arguments::command(), "mynah", &mut script);
            say(String::from_utf8_lossy(&script).trim_end());
            Ok(ExitCode::SUCCESS)
        }
    })
}

/// Applies the environment variables that hold for the whole process.
fn configure_process() -> Result<(), Error> {
    kernels::configure_from_environment().map_err(Error::Input)?;
    crate::run::configure_checkpoints_from_environment()
}

/// Runs a command, and turns its error into a message and an exit status.
fn conclude(command: impl FnOnce() -> Result<ExitCode, Error>) -> ExitCode {
    configure_process().and_then(|()| command()).unwrap_or_else(|error| {
        note(format_args!("error: {error}"));
        ExitCode::from(if matches!(error, Error::Input(_)) { 2 } else { 1 })
    })
}
