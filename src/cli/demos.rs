//! `mynah demos`.

use std::path::PathBuf;
use std::process::ExitCode;

use super::source::{Opened, Source, save, save_plot, vacant};
use super::{note, say};
use crate::demos::{Demonstrations, Evidence, KeyOrder, Method};
use crate::env::{End, Episode};
use crate::math::mean_and_deviation;
use crate::report::signals;
use crate::{Error, Registry};

#[derive(clap::Args)]
pub struct Input {
    /// A file or a folder of demonstrations
    file: PathBuf,
    #[command(flatten)]
    source: Source,
}

#[derive(clap::Args)]
pub struct Transfer {
    #[command(flatten)]
    input: Input,
    /// What to write
    out: PathBuf,
    /// Replace it if it exists
    #[arg(long)]
    force: bool,
}

#[derive(clap::Subcommand)]
pub enum Arguments {
    /// Count a file's episodes and, given --env, check that they fit it
    Info(Input),
    /// Write a file as OUT.csv, as OUT.npz, or as a Minari data set in the folder OUT-v0
    Convert(Transfer),
    /// Draw a file's first episodes as OUT.svg or OUT.png
    Plot(Transfer),
    /// Infer the one trajectory that a file's episodes meant, and how each lies along it
    Align(super::align::Arguments),
}

pub fn main(arguments: Arguments, registry: &Registry) -> Result<ExitCode, Error> {
    let (transfer, is_converted) = match arguments {
        Arguments::Align(arguments) => return super::align::main(arguments, registry),
        Arguments::Info(Input { file, source }) => return info(&source.open(&file, registry)?, source.env.as_deref()),
        Arguments::Convert(transfer) => (transfer, true),
        Arguments::Plot(transfer) => (transfer, false),
    };
    let opened = transfer.input.source.open(&transfer.input.file, registry)?;
    let (file, out) = (opened.complete()?, &transfer.out);
    vacant(out, transfer.force)?;
    if is_converted {
        opened.check_writable(&file)?;
        save(out, file.in_step(), &*opened.blueprint, opened.kind(), file.repeated == 0)?;
    } else {
        save_plot(out, signals(file.in_step(), opened.blueprint.scene().as_ref()))?;
    }
    note(format_args!("Wrote {}", out.display()));
    Ok(ExitCode::SUCCESS)
}

pub fn line(label: &str, text: impl std::fmt::Display) {
    say(format_args!("{label:<14}{text}"));
}

fn describe(opened: &Opened, file: &Demonstrations) {
    let (episodes, recording) = (&file.episodes, &opened.recording);
    let spread = |label, measure: &dyn Fn(&Episode) -> Option<f64>| {
        if let Some(values) = episodes.iter().map(measure).collect::<Option<Vec<f64>>>() {
            let ((mean, deviation), sorted) = (mean_and_deviation(&values), crate::stats::sorted(values.clone()));
            line(
                label,
                format_args!("{mean:.2} ± {deviation:.2}, from {:.2} to {:.2}", sorted[0], sorted[sorted.len() - 1]),
            );
        }
    };
    let count = |test: &dyn Fn(&Episode) -> bool| episodes.iter().filter(|episode| test(episode)).count();
    line("Format", recording.format);
    line("Kind", opened.kind().name());
    line("Episodes", episodes.len());
    line("Steps", episodes.iter().map(Episode::steps).sum::<usize>());
    line("Widths", format_args!("{} observed, {} acted", recording.observation_width, recording.action_width));
    if !file.has_actions() {
        line("Actions", "none were found");
    }
    match file.key_order {
        Some(KeyOrder::Sorted) => line("Key order", "sorted"),
        Some(KeyOrder::Declared) => line("Key order", "declared, as `FlattenObservation` gives it"),
        None => {}
    }
    spread("Length", &|episode| Some(episode.steps() as f64));
    spread("Return", &Episode::total_reward);
    if episodes[0].success.is_some() {
        line("Successes", count(&|episode| episode.success == Some(true)));
    }
    if opened.knows_ends {
        line("Terminated", count(&|episode| episode.end == End::Terminated));
    }
    let corrections = file.corrections;
    let changes = [
        ("Split", corrections.added_boundaries, "resets were not marked as episode boundaries"),
        ("Padding", corrections.padding_rows, "rows after an end flag were dropped"),
        ("Autoreset", corrections.autoreset_rows, "rows that a vector environment logs after an end are no steps"),
        ("Last row", corrections.false_last_observations, "last observations were a reset's or zero, and were dropped"),
        ("Ends", corrections.changed_ends, "end flags were changed to agree with the environment"),
        ("Filtered out", file.in_file - episodes.len(), "episodes"),
        ("Cut", file.cut, "steps that came after a success"),
        ("No last row", file.repeated, "episodes lack their last observation"),
    ];
    changes
        .iter()
        .filter(|change| change.1 > 0)
        .for_each(|(label, count, what)| line(label, format_args!("{count} {what}")));
}

fn describe_evidence(evidence: &Evidence, file: &Demonstrations, width: usize) {
    let Evidence { method, step_count, column_count, relative_error } = *evidence;
    let label = if method == Method::Regression { "Regression" } else { "Replay" };
    let actions = if file.has_actions() { "" } else { " under any action" };
    line(
        label,
        format_args!(
            "a step misses by {:.1}% of the typical change{actions}, over {step_count} steps and {column_count} of {width} \
             columns",
            100.0 * relative_error
        ),
    );
}

/// Fails if the file does not fit `env` or, without one, if it is not a set of episodes.
fn info(opened: &Opened, env: Option<&str>) -> Result<ExitCode, Error> {
    let file = opened.complete()?;
    describe(opened, &file);
    if file.clipped > 0 {
        let value_count: usize = file.episodes.iter().map(|episode| episode.actions.len()).sum();
        let percent = 100.0 * file.clipped as f64 / value_count as f64;
        line("Out of bounds", format_args!("{} action values ({percent:.1}%), which are clipped", file.clipped));
    }
    match &file.evidence {
        Some(Ok(evidence)) => describe_evidence(evidence, &file, opened.recording.observation_width),
        Some(Err(cause)) if env.is_some() => line("Replay", format_args!("not possible: {cause}")),
        _ => {}
    }
    let is_replayed = matches!(file.evidence, Some(Ok(evidence)) if evidence.method != Method::Regression);
    match (&file.misfit, env) {
        (Some(misfit), Some(env)) => say(format_args!("\nIt does not fit {env}: {misfit}.")),
        (Some(misfit), None) => say(format_args!("\nIt is not a valid set of episodes: {misfit}.")),
        (None, Some(env)) if is_replayed => say(format_args!("\nIt fits {env}.")),
        (None, Some(env)) => say(format_args!("\nIt fits {env}, as far as that shows without a replay.")),
        (None, None) => {}
    }
    Ok(ExitCode::from(u8::from(file.misfit.is_some())))
}
