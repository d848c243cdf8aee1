//! The runs of a results folder that a command is asked for, and their policies.

use std::path::Path;

use crate::Error;
use crate::bridge::ExecPermission;
use crate::codec::sha256;
use crate::run::{POLICY, Results, Row};
use crate::suite::Pattern;

/// The `--allow-exec` option.
#[derive(clap::Args)]
pub struct AllowExec {
    /// Run the programs and Python modules that the results name; use it only on results that you trust
    #[arg(long)]
    allow_exec: bool,
}

impl AllowExec {
    pub fn get_permission(&self) -> ExecPermission {
        if self.allow_exec { ExecPermission::Allowed } else { ExecPermission::Denied }
    }
}

/// The runs, as evaluated where they trained, that match any pattern, or all if there is none.
pub fn matching<'a>(results: &'a Results, only: &[String]) -> Result<Vec<&'a Row>, Error> {
    let (patterns, runs): (Vec<_>, _) = (only.iter().map(|text| Pattern::new(text)).collect(), results.runs.iter());
    let is_chosen = |run: &&Row| only.is_empty() || patterns.iter().any(|pattern| pattern.matches(&name(run)));
    let chosen: Vec<&Row> =
        runs.filter(|run| run.id.env == run.id.eval_env && !run.failed()).filter(is_chosen).collect();
    match (&chosen[..], results.runs.first()) {
        ([], Some(example)) => Err(Error::Input(format!(
            "no run that succeeded matches; give whole parts of a name such as {}, or use *",
            name(example)
        ))),
        ([], None) => Err(Error::Input("these results have no runs".into())),
        _ => Ok(chosen),
    }
}

pub fn name(run: &Row) -> String {
    run.id.run(run.seed.unwrap_or(0))
}

/// A run's row of `timings.csv`.
pub fn timing<'a>(results: &'a Results, run: &Row) -> Option<&'a Row> {
    results.timings.iter().find(|row| (row.seed, &row.id) == (run.seed, &run.id))
}

/// The bytes of a run's policy, if they are the ones that its row names.
pub fn policy(folder: &Path, results: &Results, run: &Row) -> Result<Vec<u8>, Error> {
    let place = Path::new(timing(results, run).map_or("", |row| row.text("folder"))).join(POLICY);
    // Partial results share the store of the folder that holds them.
    let mut found = [folder.join(&place), folder.join("..").join(&place)]
        .into_iter()
        .filter_map(|path| crate::demos::read_file(&path).ok());
    found.find(|bytes| sha256(bytes) == run.text("policy_sha256")).ok_or_else(|| {
        Error::Input(format!(
            "the policy of {} is not in {}; run the suite again to train it",
            name(run),
            folder.join("runs").display()
        ))
    })
}
