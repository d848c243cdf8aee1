//! `mynah check`.

use std::path::{Path, PathBuf};
use std::process::ExitCode;

use super::{Workers, note, print_backup_note, say};
use crate::check::{self, Baseline};
use crate::run::{CHECK_FILES, Plan};
use crate::suite::{Cell, Loaded, Suite};
use crate::{Error, Registry};

#[derive(clap::Args)]
pub struct Arguments {
    /// A TOML file, or the name of a shipped suite
    suite: PathBuf,
    /// The baseline to compare with [default: the one that the suite names, unless one is being saved]
    #[arg(long, value_name = "FILE")]
    baseline: Option<PathBuf>,
    /// Write these results as a baseline, unless the check fails
    #[arg(long, value_name = "FILE")]
    save_baseline: Option<PathBuf>,
    /// The folder for the results, check.md and check.xml [default: results/<name>]
    #[arg(long, short, value_name = "DIR")]
    out: Option<PathBuf>,
    #[command(flatten)]
    workers: Workers,
}

/// Returns an error if saving a baseline of `suite` at `path` would replace any other file or another suite's baseline.
fn check_baseline_replaceable(path: &Path, suite: &Suite) -> Result<(), Error> {
    if !path.metadata().is_ok_and(|metadata| metadata.len() > 0) {
        return Ok(());
    }
    let existing = Baseline::read(path)
        .map_err(|cause| Error::Input(format!("--save-baseline replaces only a baseline: {cause}")))?;
    let is_named_by_suite =
        suite.check.baseline.as_ref().is_some_and(|named| named.canonicalize().ok() == path.canonicalize().ok());
    let is_in_baseline = |cell: &Cell| {
        let prefix = format!("{}/{}/", cell.env.label, cell.algorithm.label);
        existing.cells.keys().any(|name| format!("{name}/").starts_with(&prefix))
    };
    if is_named_by_suite || existing.cells.is_empty() || suite.cells.iter().any(is_in_baseline) {
        return Ok(());
    }
    Err(Error::Input(format!(
        "{} is the baseline of another suite: it has no environment and algorithm of `{}`; delete it, or give \
         --save-baseline another path",
        path.display(),
        suite.name
    )))
}

pub fn main(arguments: Arguments, registry: &Registry) -> Result<ExitCode, Error> {
    let (loaded, save) = (Loaded::open(&arguments.suite, registry)?, arguments.save_baseline);
    let suite = &loaded.suite;
    let baseline = arguments.baseline.or(suite.check.baseline.clone().filter(|_| save.is_none()));
    let baseline = baseline.map(|path| Baseline::read(&path)).transpose()?;
    if baseline.is_none() && save.is_none() && suite.expect.is_empty() {
        return Err(Error::Input(
            "there is nothing to check: give --baseline or --save-baseline, or add [expect] to the suite".into(),
        ));
    }
    if let Some(path) = &save {
        check_baseline_replaceable(path, suite)?;
    }

    let folder = super::claim_results_directory(arguments.out, &loaded)?;
    folder.check_replaceable(&CHECK_FILES)?;
    let plan = Plan::new(suite, registry)?;
    let (results, _) = super::run::train(
        &loaded,
        &plan,
        &plan.runs.iter().collect::<Vec<_>>(),
        &folder,
        registry,
        &arguments.workers,
    )?;
    let findings = check::check(&results, baseline.as_ref());
    let failing = findings.iter().filter(|finding| !finding.status.passes()).count();
    let verdict =
        if failing == 0 { "Passed.".into() } else { format!("Failed: {failing} of {} findings.", findings.len()) };

    let table = check::table(&suite.name, &findings, &suite.check);
    let details = if findings.is_empty() { String::new() } else { table.markdown() };
    let page = format!("## {}\n\n**{verdict}**\n\n{details}", crate::report::markdown(&table.title));
    print_backup_note(folder.write(&[
        ("check.md".into(), page.into()),
        ("check.xml".into(), check::junit(&suite.name, &findings).into()),
    ])?);
    if !findings.is_empty() {
        say(format_args!("{}\n\n{verdict}", table.terminal()));
    }
    match save {
        Some(_) if failing > 0 => note("No baseline was saved, since the check failed."),
        Some(path) => {
            Baseline::of(&results).write(&path)?;
            note(format_args!("Baseline: {}", path.display()));
        }
        None => {}
    }
    Ok(ExitCode::from(u8::from(failing > 0)))
}
