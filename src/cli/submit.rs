//! `mynah submit`.

use std::ffi::OsString;
use std::path::{Path, absolute};
use std::process::{Command, ExitCode};

use super::run::Selection;
use super::slurm::{self, DEFAULT_MAX_ARRAY_TASKS, SbatchOptions};
use super::{note, say};
use crate::report::count;
use crate::run::{MAX_SHARDS, Runner, Store};
use crate::{Error, Registry, codec};

/// What every job runs. The command comes as arguments, so nothing that a user typed is ever read by a shell.
const TASK: &str = "#!/bin/sh\nshards=$1\nshift\n[ \"$shards\" = 0 ] && exec \"$@\"\nexec \"$@\" --shard \"$SLURM_ARRAY_TASK_ID/$shards\"\n";

#[derive(clap::Args)]
pub struct Arguments {
    #[command(flatten)]
    selection: Selection,
    /// Slurm's partition
    #[arg(long, short)]
    partition: Option<String>,
    /// The account to charge
    #[arg(long, short = 'A')]
    account: Option<String>,
    /// Each task's time limit, such as 2:00:00
    #[arg(long, short)]
    time: Option<String>,
    /// The most tasks in an array, up to the cluster's limit
    #[arg(long, value_name = "N", default_value_t = 100, value_parser = clap::value_parser!(u32).range(1..=MAX_SHARDS as i64))]
    tasks: u32,
    /// The cores of each task, and so its runs at a time
    #[arg(long, value_name = "N", default_value_t = 1, value_parser = clap::value_parser!(u32).range(1..))]
    cpus: u32,
    /// Print the sbatch commands, and submit nothing
    #[arg(long)]
    dry_run: bool,
    /// More options for sbatch, such as --mem=4G
    #[arg(last = true, value_name = "OPTION")]
    more: Vec<OsString>,
}

/// Rising numbers as Slurm lists them, such as `1-3,7`.
fn ranges(numbers: &[usize]) -> String {
    let range =
        |run: &[usize]| if let [only] = run { only.to_string() } else { format!("{}-{}", run[0], run[run.len() - 1]) };
    numbers.chunk_by(|a, b| a + 1 == *b).map(range).collect::<Vec<_>>().join(",")
}

impl Arguments {
    fn sbatch(&self, name: &str, log: &Path) -> Command {
        let mut command = Command::new("sbatch");
        command.args(["--parsable", "--ntasks=1", "--open-mode=append"]).arg(format!("--job-name={name}"));
        command.arg(format!("--cpus-per-task={}", self.cpus)).arg("--output").arg(log);
        let passed = [("partition", &self.partition), ("account", &self.account), ("time", &self.time)];
        command.args(passed.iter().filter_map(|(option, value)| Some(format!("--{option}={}", value.as_ref()?))));
        command
    }

    /// Returns `--tasks`, or the cluster's limit if that is lower. A dry run does not contact the cluster.
    fn get_max_tasks(&self) -> Result<usize, Error> {
        let limit = if self.dry_run { DEFAULT_MAX_ARRAY_TASKS } else { slurm::query_max_array_tasks() };
        if limit == 0 {
            return Err(Error::Input(
                "this cluster's MaxArraySize allows no job arrays; see `mynah run --shard`".into(),
            ));
        }
        if self.tasks as usize > limit {
            note(format_args!(
                "The runs are divided among at most {limit} tasks, which is Slurm's limit for an array."
            ));
        }
        Ok(limit.min(self.tasks as usize))
    }
}

pub fn main(arguments: Arguments, registry: &Registry) -> Result<ExitCode, Error> {
    let Arguments { selection, dry_run, .. } = &arguments;
    let options = SbatchOptions::parse(&arguments.more)?;
    let (loaded, plan, folder) = selection.open(registry)?;
    let out = absolute(folder.path()).map_err(Error::reading(folder.path()))?;
    let program =
        std::env::current_exe().map_err(|cause| Error::Machine(format!("cannot find mynah itself: {cause}")))?;
    let name = format!("mynah-{}", &codec::sha256(out.as_os_str().as_encoded_bytes())[..8]);
    if !dry_run {
        if let Some(jobs) = slurm::find_queued_jobs(&name, &out.join("slurm/task.sh"))? {
            let advice = format!("wait for them, or end them with `scancel {jobs}`");
            return Err(Error::Input(format!("jobs for {} are still in the queue; {advice}", out.display())));
        }
        folder.write(&[("slurm/task.sh".into(), TASK.into())])?;
    }
    let runner = Runner { plan: &plan, store: &Store::read_only(&out.join("runs")), registry, files: &loaded.files };
    let (chosen, logs) = (selection.choose(&plan)?, out.join("slurm").display().to_string().replace('%', "%%"));

    let max_tasks = arguments.get_max_tasks()?;
    let mut last: Option<String> = None;
    for stage in ["experts", "runs", "report"] {
        let log = Path::new(&logs).join(if stage == "report" {
            "report-%j.log".into()
        } else {
            format!("{stage}-%A-%a.log")
        });
        let (mut command, mut shards, mut tasks) = (arguments.sbatch(&name, &log), 0, 1);
        options.apply(&mut command, last.as_deref(), stage == "report");
        if stage != "report" {
            let mut all = runner.shards(&chosen, max_tasks, stage == "experts");
            all.retain(|jobs| !jobs.is_empty());
            let left = Vec::from_iter((1..=all.len()).filter(|number| !runner.needed(&all[number - 1]).is_empty()));
            if left.is_empty() {
                continue;
            }
            command.arg(format!("--array={}", ranges(&left)));
            (shards, tasks) = (all.len(), left.len());
        }
        command.arg(out.join("slurm/task.sh")).arg(shards.to_string()).arg(&program);
        match stage {
            "report" => command.arg("merge"),
            _ => command
                .arg("run")
                .arg(format!("--jobs={}", arguments.cpus))
                .args((stage == "experts").then_some("--experts")),
        };
        command.args(selection.arguments(&out));
        if *dry_run {
            say(format_args!("{command:?}"));
            last = Some(stage.to_uppercase());
        } else {
            let job = slurm::submit_job(&mut command).map_err(|error| match last {
                Some(_) => Error::Input(format!("{error}; the stages above are queued, but `{stage}` is not")),
                None => error,
            })?;
            let job = last.insert(job);
            say(format_args!("{stage}: job {job}, of {}", count(tasks, "task")));
        }
    }
    if !dry_run {
        note(format_args!(
            "Follow them with `squeue --name {}`. The report will be {}",
            options.get_job_name().unwrap_or(&name),
            out.join("report.html").display()
        ));
    }
    Ok(ExitCode::SUCCESS)
}
