//! `mynah run`.

use std::ffi::OsString;
use std::path::{Path, PathBuf};
use std::process::ExitCode;

use super::progress::{self, is_training};
use super::{Workers, note, print_backup_note, say};
use crate::report::Report;
use crate::run::{Folder, Plan, PlannedRun, Results, Row, Runner, Shard, Store};
use crate::suite::{Files, Loaded, Pattern, Suite};
use crate::{Error, Registry};

/// Which runs of which suite, and where they go.
#[derive(clap::Args)]
pub struct Selection {
    /// A TOML file, or the name of a shipped suite
    suite: PathBuf,
    /// The folder for the results [default: results/<name>]
    #[arg(long, short, value_name = "DIR")]
    out: Option<PathBuf>,
    /// Only the runs whose names match, such as 'cartpole*/gail/demos=5'; may be repeated
    #[arg(long, value_name = "PATTERN")]
    only: Vec<String>,
    /// Use the seeds 0 to N-1 in place of the suite's
    #[arg(long, value_name = "N")]
    seeds: Option<std::num::NonZeroUsize>,
}

#[derive(clap::Args)]
pub struct Arguments {
    #[command(flatten)]
    selection: Selection,
    #[command(flatten)]
    workers: Workers,
    /// Do part I of N, from 1, and leave the report to `mynah merge`
    #[arg(long, value_name = "I/N")]
    shard: Option<Shard>,
    /// Train only that part of the experts
    #[arg(long, requires = "shard")]
    experts: bool,
    /// List what would be trained, and change nothing
    #[arg(long)]
    dry_run: bool,
}

impl Selection {
    pub fn open(&self, registry: &Registry) -> Result<(Loaded, Plan, Folder), Error> {
        let mut loaded = Loaded::open(&self.suite, registry)?;
        self.seeds.iter().try_for_each(|count| loaded.set_seeds(count.get()))?;
        let folder = super::claim_results_directory(self.out.clone(), &loaded)?;
        let plan = Plan::new(&loaded.suite, registry)?;
        Ok((loaded, plan, folder))
    }

    /// The runs that match any pattern, or all if there is none. A run brings its evaluations in other environments.
    pub fn choose<'a>(&self, plan: &'a Plan) -> Result<Vec<&'a PlannedRun>, Error> {
        let mut picked = std::collections::BTreeSet::new();
        for text in &self.only {
            let pattern = Pattern::new(text);
            let matching: Vec<_> = plan.runs.iter().filter(|run| pattern.matches(&run.name())).collect();
            if matching.is_empty() {
                let example = plan.runs[0].name();
                return Err(Error::Input(format!(
                    "--only {text} matches no run; give whole parts of a name such as {example}, or use *"
                )));
            }
            picked.extend(matching.iter().map(|run| (run.cell, run.seed)));
        }
        Ok(plan.runs.iter().filter(|run| self.only.is_empty() || picked.contains(&(run.cell, run.seed))).collect())
    }

    /// The same for another process, which may start in another working directory.
    pub fn arguments(&self, out: &Path) -> Vec<OsString> {
        let only = self.only.iter().map(|pattern| format!("--only={pattern}"));
        let options = only.chain(self.seeds.map(|seeds| format!("--seeds={seeds}"))).map(OsString::from);
        let suite_file = std::path::absolute(&self.suite).ok().filter(|path| path.is_file());
        [suite_file.unwrap_or_else(|| self.suite.clone()).into(), "--out".into(), out.into()]
            .into_iter()
            .chain(options)
            .collect()
    }
}

pub fn main(
    Arguments { selection, workers, shard, experts, dry_run }: Arguments,
    registry: &Registry,
) -> Result<ExitCode, Error> {
    let (loaded, plan, folder) = selection.open(registry)?;
    let chosen = selection.choose(&plan)?;
    if shard.is_none() && !dry_run {
        let (results, summary) = train(&loaded, &plan, &chosen, &folder, registry, &workers)?;
        say(summary);
        return Ok(status(&results));
    }
    let store = &if dry_run { Store::read_only(&folder.path().join("runs")) } else { folder.shared_store()? };
    let (runner, Shard { number, count }) =
        (Runner { plan: &plan, store, registry, files: &loaded.files }, shard.unwrap_or(Shard { number: 1, count: 1 }));
    let wanted = runner.shards(&chosen, count, experts).swap_remove(number - 1);
    let (pending, out) = (runner.needed(&wanted), folder.path().display());
    if dry_run {
        let names: Vec<_> = pending.iter().map(|&place| &plan.jobs[place]).filter(|job| is_training(job)).collect();
        names.iter().for_each(|job| say(&job.name));
        note(format_args!("{} runs chosen; {} to train, experts included, into {out}", chosen.len(), names.len()));
        return Ok(ExitCode::SUCCESS);
    }
    runner.sign(&folder)?;
    progress::run(&runner, &pending, workers.count())?;
    note(format_args!("Shard {number} of {count} is in {out}. When all are done, `mynah merge` writes the report."));
    let has_failed = |&place: &usize| store.record(&plan.jobs[place].key).is_none_or(|record| record.failure.is_some());
    Ok(ExitCode::from(u8::from(wanted.iter().any(has_failed))))
}

/// Failure if any run or expert failed.
pub fn status(results: &Results) -> ExitCode {
    ExitCode::from(u8::from(results.runs.iter().chain(&results.experts).any(Row::failed)))
}

/// Trains the chosen runs, and writes the results and the report. Returns the results and the terminal's table.
pub fn train(
    loaded: &Loaded,
    plan: &Plan,
    chosen: &[&PlannedRun],
    folder: &Folder,
    registry: &Registry,
    workers: &Workers,
) -> Result<(Results, String), Error> {
    let runner = Runner { plan, store: &folder.store()?, registry, files: &loaded.files };
    folder.check_replaceable(&["report.html", "report.md"])?;
    let pending = runner.pending(chosen.iter().copied());
    super::memory::check_cells_fit(&runner, &loaded.suite, chosen, &pending)?;
    progress::run(&runner, &pending, workers.count())?;
    write_up(&runner, loaded, folder)
}

/// Writes the results and the report of all that is stored.
pub fn write_up(runner: &Runner, loaded: &Loaded, folder: &Folder) -> Result<(Results, String), Error> {
    let mut results = runner.collect(&loaded.suite, folder.path());
    let partial = if results.manifest.not_run > 0 || loaded.reseeded { folder.for_partial(&results)? } else { None };
    if let Some(partial) = &partial {
        results = runner.collect(&loaded.suite, partial.path());
    }
    let folder = partial.as_ref().unwrap_or(folder);
    super::memory::limit_global_thread_pool();
    let report = Report::new(&results);
    print_backup_note(folder.write_results(&results, &report.files)?);
    super::export_directory::remove_stale_exports(folder.path(), &results)?;
    super::report::print_location(folder);
    Ok((results, report.terminal))
}

/// Trains a whole plan past every cache, in a store that is then thrown away.
pub fn train_afresh(
    suite: &Suite,
    plan: &Plan,
    files: &Files,
    registry: &Registry,
    workers: &Workers,
) -> Result<Results, Error> {
    let scratch = tempfile::tempdir().map_err(Error::writing(&std::env::temp_dir()))?;
    let runner = Runner { plan, store: &Store::lock(scratch.path())?, registry, files };
    progress::run(&runner, &runner.pending(&plan.runs), workers.count())?;
    Ok(runner.collect(suite, scratch.path()))
}
