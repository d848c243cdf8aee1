//! `mynah merge`.

use std::path::PathBuf;
use std::process::ExitCode;

use super::run::{Selection, status, write_up};
use super::{note, say};
use crate::report::count;
use crate::run::Runner;
use crate::{Error, Registry};

#[derive(clap::Args)]
pub struct Arguments {
    #[command(flatten)]
    selection: Selection,
    /// The --out of each shard. None is needed where the shards shared this command's
    #[arg(value_name = "DIR")]
    shards: Vec<PathBuf>,
}

pub fn main(Arguments { selection, shards }: Arguments, registry: &Registry) -> Result<ExitCode, Error> {
    let (loaded, plan, folder) = selection.open(registry)?;
    let runner = Runner { plan: &plan, store: &folder.store()?, registry, files: &loaded.files };
    let chosen = selection.choose(&plan)?;
    let changes = runner.merge(&shards)?;
    let missing = Vec::from_iter(chosen.iter().filter(|run| !runner.is_stored(run)));
    if let Some(change) = changes.first().filter(|_| !missing.is_empty()) {
        note(format_args!("Stored results are out of date: {change}"));
    }
    if missing.len() == chosen.len() {
        return Err(Error::Input(
            "no run of this suite is stored there and current; give the suite and the options that the shards had"
                .into(),
        ));
    }
    let (results, summary) = write_up(&runner, &loaded, &folder)?;
    say(summary);
    let Some(first) = missing.first() else { return Ok(status(&results)) };
    note(format_args!(
        "It lacks {}, such as {}. Run or submit the suite again.",
        count(missing.len(), "run"),
        first.name()
    ));
    Ok(ExitCode::FAILURE)
}
