//! Calls Slurm's programs, and combines the user's `sbatch` options with those that order the stages.

use std::collections::BTreeSet;
use std::ffi::OsString;
use std::path::Path;
use std::process::Command;

use crate::{Error, codec};

/// The most tasks in an array indexed from 1 under Slurm's default `MaxArraySize` of 1001.
pub const DEFAULT_MAX_ARRAY_TASKS: usize = 1000;

/// The short options of `sbatch` without a value, which other short options may follow in one argument.
const SHORT_FLAGS: &str = "hHOQsvVW";

#[derive(Clone, Copy)]
enum Handling {
    Dependency,
    JobName,
    Clusters,
    Wait,
    /// The option would break the submission, for this reason.
    Reject(&'static str),
}

/// An `sbatch` option that interacts with mynah's own.
struct KnownOption {
    name: &'static str,
    /// `sbatch` accepts any unambiguous prefix of a long option. This is the shortest one.
    min_prefix: &'static str,
    letter: Option<char>,
    handling: Handling,
}

const SUBMITS_NOTHING: Handling = Handling::Reject("it submits no job; use `mynah submit --dry-run`");
#[rustfmt::skip]
const KNOWN_OPTIONS: [KnownOption; 11] = [
    KnownOption { name: "dependency", min_prefix: "dep", letter: Some('d'), handling: Handling::Dependency },
    KnownOption { name: "job-name", min_prefix: "j", letter: Some('J'), handling: Handling::JobName },
    KnownOption { name: "clusters", min_prefix: "cluster", letter: Some('M'), handling: Handling::Clusters },
    KnownOption { name: "wait", min_prefix: "wait", letter: Some('W'), handling: Handling::Wait },
    KnownOption { name: "array", min_prefix: "ar", letter: Some('a'), handling: Handling::Reject("mynah sets each stage's array; use --tasks") },
    KnownOption { name: "wrap", min_prefix: "wr", letter: None, handling: Handling::Reject("mynah supplies the job script") },
    KnownOption { name: "quiet", min_prefix: "qu", letter: Some('Q'), handling: Handling::Reject("it hides the job ID that the next stage depends on") },
    KnownOption { name: "test-only", min_prefix: "te", letter: None, handling: SUBMITS_NOTHING },
    KnownOption { name: "help", min_prefix: "he", letter: Some('h'), handling: SUBMITS_NOTHING },
    KnownOption { name: "usage", min_prefix: "usa", letter: None, handling: SUBMITS_NOTHING },
    KnownOption { name: "version", min_prefix: "vers", letter: Some('V'), handling: SUBMITS_NOTHING },
];

/// One option on the command line.
struct Token {
    /// The argument as typed, or one short option of a group such as `-Hv`.
    text: OsString,
    known: Option<&'static KnownOption>,
    attached_value: Option<String>,
    /// Whether the next argument may be its value.
    may_take_value: bool,
}

/// Splits one argument that starts with a hyphen as `getopt_long` does.
fn tokenize(argument: &OsString) -> Vec<Token> {
    let text = argument.to_string_lossy();
    if let Some(long) = text.strip_prefix("--") {
        let name = long.split('=').next().unwrap_or(long);
        let attached_value = long.split_once('=').map(|(_, value)| value.to_owned());
        let known =
            KNOWN_OPTIONS.iter().find(|option| option.name.starts_with(name) && name.starts_with(option.min_prefix));
        return vec![Token { text: argument.clone(), known, may_take_value: attached_value.is_none(), attached_value }];
    }
    let mut tokens = Vec::new();
    for (index, letter) in text.char_indices().skip(1) {
        let known = KNOWN_OPTIONS.iter().find(|option| option.letter == Some(letter));
        if SHORT_FLAGS.contains(letter) {
            tokens.push(Token {
                text: format!("-{letter}").into(),
                known,
                attached_value: None,
                may_take_value: false,
            });
            continue;
        }
        let attached_value = Some(text[index + letter.len_utf8()..].to_owned()).filter(|value| !value.is_empty());
        let text = if index == 1 { argument.clone() } else { format!("-{}", &text[index..]).into() };
        tokens.push(Token { text, known, may_take_value: attached_value.is_none(), attached_value });
        break;
    }
    tokens
}

/// The options that the user gave for `sbatch`.
#[derive(Default)]
pub struct SbatchOptions {
    /// The arguments that every stage gets unchanged.
    passthrough: Vec<OsString>,
    dependency: Option<String>,
    job_name: Option<String>,
    wait: bool,
}

impl SbatchOptions {
    /// Parses the arguments after `--`. Returns an error for one that would break the submission.
    pub fn parse(arguments: &[OsString]) -> Result<Self, Error> {
        let is_option = |argument: &OsString| argument.as_encoded_bytes().starts_with(b"-") && argument != "-";
        let mut options = Self::default();
        let mut arguments = arguments.iter().peekable();
        while let Some(argument) = arguments.next() {
            let reject =
                |reason: &str| Error::Input(format!("cannot pass `{}` to sbatch: {reason}", argument.display()));
            if !is_option(argument) || argument == "--" {
                return Err(reject("it is not an option, so sbatch would take it for the job script"));
            }
            for token in tokenize(argument) {
                let next_argument = arguments.next_if(|next| token.may_take_value && !is_option(next));
                let value = token.attached_value.or(next_argument.map(|next| next.to_string_lossy().into_owned()));
                let require_value = || value.clone().ok_or_else(|| reject("it needs a value"));
                match token.known.map(|option| option.handling) {
                    Some(Handling::Reject(reason)) => return Err(reject(reason)),
                    // As in sbatch, the last one counts.
                    Some(Handling::Dependency) => {
                        options.dependency = Some(require_value()?).filter(|list| !list.is_empty() && list != "0");
                        continue;
                    }
                    Some(Handling::Wait) => {
                        options.wait = true;
                        continue;
                    }
                    Some(Handling::JobName) => options.job_name = Some(require_value()?),
                    Some(Handling::Clusters)
                        if require_value().is_ok_and(|list| list.contains(',') || list == "all") =>
                    {
                        return Err(reject("all stages must run on one cluster"));
                    }
                    Some(Handling::Clusters) | None => {}
                }
                options.passthrough.push(token.text);
                options.passthrough.extend(next_argument.cloned());
            }
        }
        Ok(options)
    }

    /// Returns the value of `--job-name`.
    pub fn get_job_name(&self) -> Option<&String> {
        self.job_name.as_ref()
    }

    /// Returns the dependency list of a stage that follows `previous_job`.
    fn get_dependency(&self, previous_job: Option<&str>) -> Option<String> {
        let Some(previous_job) = previous_job else { return self.dependency.clone() };
        // However the previous stage ended, so that one lost task holds up nothing else.
        let mut conditions = vec![format!("afterany:{previous_job}")];
        // Repeat the user's conditions, or this stage would start when Slurm cancels the previous one for failing them.
        // A `?` list cannot be combined with `,`, so it holds this stage back through the previous one only.
        if let Some(list) = self.dependency.as_ref().filter(|list| !list.contains('?')) {
            for condition in list.split(',') {
                let is_job_id = condition.starts_with(|character: char| character.is_ascii_digit());
                conditions.push(if is_job_id { format!("afterany:{condition}") } else { condition.into() });
            }
        }
        Some(conditions.join(","))
    }

    /// Adds the options to the `sbatch` command of a stage that follows `previous_job`.
    pub fn apply(&self, command: &mut Command, previous_job: Option<&str>, is_last_stage: bool) {
        command.args(&self.passthrough);
        command.args(self.get_dependency(previous_job).map(|list| format!("--dependency={list}")));
        // This variable would make the report an array.
        if std::env::var_os("SBATCH_ARRAY_INX").is_some() {
            command.env_remove("SBATCH_ARRAY_INX");
        }
        // Waiting for an earlier stage would leave the later ones unsubmitted if one task failed.
        if is_last_stage {
            command.args(self.wait.then_some("--wait"));
        } else if std::env::var_os("SBATCH_WAIT").is_some() {
            command.env_remove("SBATCH_WAIT");
        }
    }
}

/// Runs one of Slurm's programs, and returns what it printed.
fn run_program(command: &mut Command) -> Result<String, Error> {
    let name = command.get_program().display().to_string();
    let output = command.output().map_err(|cause| {
        Error::Input(format!("cannot run {name}: {cause}; for another scheduler, see `mynah run --shard`"))
    })?;
    match output.status.success() {
        true => Ok(codec::text(&output.stdout).trim().into()),
        false => Err(Error::Input(format!("{name} failed: {}", codec::text(&output.stderr).trim()))),
    }
}

/// Runs an `sbatch --parsable` command, and returns the job's ID.
pub fn submit_job(command: &mut Command) -> Result<String, Error> {
    let output = run_program(command)?;
    // A site's wrapper may print lines before it, and a federation adds `;cluster`.
    let job_id = output.lines().last().and_then(|line| line.split(';').next()).unwrap_or_default();
    match job_id.parse::<u64>() {
        Ok(_) => Ok(job_id.into()),
        Err(_) => Err(Error::Input(format!("sbatch printed `{output}`, which is not a job ID"))),
    }
}

/// Returns the arguments of `scancel` for the queued jobs that are named `job_name` or run `script`, if there are any.
pub fn find_queued_jobs(job_name: &str, script: &Path) -> Result<Option<String>, Error> {
    if !run_program(Command::new("squeue").args(["--noheader", "--name", job_name]))?.is_empty() {
        return Ok(Some(format!("--name {job_name}")));
    }
    // An earlier submission may have had its own --job-name.
    let queue = run_program(Command::new("squeue").args(["--noheader", "--me", "--format=%F %o"])).unwrap_or_default();
    let script = script.to_string_lossy();
    let jobs =
        queue.lines().filter_map(|line| line.split_once(' ')).filter(|(_, command)| command.starts_with(&*script));
    let job_ids: BTreeSet<&str> = jobs.map(|(job_id, _)| job_id).collect();
    Ok((!job_ids.is_empty()).then(|| Vec::from_iter(job_ids).join(" ")))
}

/// Returns the most tasks that the cluster accepts in an array indexed from 1, or the default if it does not say.
pub fn query_max_array_tasks() -> usize {
    let configuration = run_program(Command::new("scontrol").args(["show", "config"])).unwrap_or_default();
    let get_value = |key: &str| {
        let mut pairs = configuration.lines().filter_map(|line| line.split_once('='));
        pairs.find(|(name, _)| name.trim() == key).map(|(_, value)| value.trim())
    };
    let max_array_size = get_value("MaxArraySize").and_then(|value| value.parse::<usize>().ok());
    let mut scheduler_parameters = get_value("SchedulerParameters").unwrap_or_default().split(',');
    let max_tasks = scheduler_parameters.find_map(|parameter| parameter.strip_prefix("max_array_tasks=")?.parse().ok());
    max_array_size.map_or(DEFAULT_MAX_ARRAY_TASKS, |size| size.saturating_sub(1)).min(max_tasks.unwrap_or(usize::MAX))
}
