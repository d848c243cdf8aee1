//! An algorithm that is the user's own program. It is run once to train, and again to act.

use std::collections::BTreeMap;
use std::io::{self, BufRead, ErrorKind};
use std::path::{Component, Path, PathBuf};
use std::time::{Duration, Instant};
use std::{fs, process};

use serde::{Deserialize, Serialize};
use serde_json::{Value, json};
use tempfile::TempDir;
use walkdir::WalkDir;

use super::child::{Child, Output, PythonModules};
use super::python::{STARTUP, interpreter};
use crate::algo::{Diagnostics, Needs, Training};
use crate::codec::sha256;
use crate::demos::{self, MAX_BYTES, read_file};
use crate::env::{Blueprint, Episode, Failure, Observations, Policy, PolicyHeader, StoredPolicy, save_policy};
use crate::metrics::Measures;
use crate::seed::Rng;
use crate::settings::{Choice, Settings, range, untyped};

/// The settings of `command`.
#[derive(Clone, Serialize, Deserialize)]
pub struct Command {
    /// The program and its arguments, run in the suite's folder with no shell.
    command: Vec<String>,
    /// Its budget of environment steps.
    #[serde(deserialize_with = "budget")]
    steps: u64,
    /// Whether it is given demonstrations.
    demonstrations: bool,
    /// Its own settings, which are passed on.
    options: Settings,
    /// The seconds after which a request for actions is taken to hang.
    #[serde(deserialize_with = "range::positive")]
    timeout: f32,
    /// The same for training.
    #[serde(deserialize_with = "range::positive")]
    training_timeout: f32,
    /// Files and folders that decide its results, besides any that are its arguments.
    sources: Vec<PathBuf>,
    /// The hash of them all, which mynah fills in.
    sha256: String,
}

fn budget<'de, D: serde::Deserializer<'de>>(from: D) -> Result<u64, D::Error> {
    range::whole(from, 0, range::MAX_STEPS)
}

/// Each file under a path, by its path from there.
fn contents(root: &Path) -> Result<BTreeMap<PathBuf, Vec<u8>>, String> {
    let (mut files, mut size) = (BTreeMap::new(), 0);
    for entry in WalkDir::new(root).into_iter().filter_entry(|entry| entry.file_name() != "__pycache__") {
        let path = entry.map_err(|cause| cause.to_string())?.into_path();
        if path.is_file() {
            let bytes = read_file(&path)?;
            size += bytes.len() as u64;
            if size > MAX_BYTES {
                return Err(format!("{} holds more than the limit of {} GiB", root.display(), MAX_BYTES >> 30));
            }
            files.insert(path.strip_prefix(root).expect("found under it").to_owned(), bytes);
        }
    }
    Ok(files)
}

impl Command {
    /// The default of every setting.
    pub const DEFAULTS: &str = "[[defaults]]\ncommand = []\nsteps = 0\ndemonstrations = true\noptions = {}\ntimeout = 60\n\
                                training_timeout = 86400\nsources = []\nsha256 = ''";

    /// What a run needs.
    pub fn needs(&self) -> Result<Needs, String> {
        if self.command.is_empty() {
            return Err("it needs a `command`, such as [\"python\", \"train.py\"]".into());
        }
        Ok(Needs { demonstrations: self.demonstrations, cost: 1e12, ..Needs::default() })
    }

    /// The same settings with the hash of its files as they are now.
    pub fn identified(self, folder: &Path) -> Result<Self, String> {
        let arguments = self.command.iter().map(|argument| folder.join(argument)).filter(|path| path.is_file());
        let all = arguments.chain(self.sources.iter().map(|path| folder.join(path))).map(|path| contents(&path));
        let hashes =
            all.collect::<Result<Vec<_>, _>>()?.into_iter().flatten().map(|(name, bytes)| (name, sha256(&bytes)));
        Ok(Self { sha256: sha256(&crate::codec::encode(&hashes.collect::<Vec<_>>())), ..self })
    }

    /// Its training, which is not yet begun.
    pub fn start(self, env: &Choice, blueprint: &dyn Blueprint, shown: &[Episode], seed: u64) -> Box<dyn Training> {
        let spec = blueprint.spec();
        let job = json!({
            "env": env.name.strip_prefix(super::GYM).unwrap_or(&env.name),
            "env_settings": env.settings,
            "observations": spec.observations,
            "actions": spec.actions,
            "horizon": spec.horizon,
            "seed": seed,
            "steps": self.steps,
            "options": self.options,
        });
        let unrewarded: Vec<Episode> =
            shown.iter().map(|episode| Episode { rewards: None, ..episode.clone() }).collect();
        let demonstrations = (!shown.is_empty()).then(|| demos::write::npz(&unrewarded, &spec.actions, true));
        let policy = CommandPolicy {
            command: self,
            job,
            files: None,
            folder: Some(env.folder.clone()),
            begun: Vec::new(),
            running: None,
        };
        Box::new(Run { policy, demonstrations })
    }

    /// Starts it in a mode, on a scratch folder that holds its job.
    fn spawn(&self, mode: &str, job: &Value, scratch: &Path, folder: &Path) -> Result<Child, Failure> {
        let (mut job, path) = (job.clone(), scratch.join("job.json"));
        job["policy"] = json!(scratch.join("policy"));
        job["demonstrations"] = json!(Some(scratch.join(DEMONSTRATIONS)).filter(|path| path.exists()));
        fs::create_dir_all(scratch.join("policy")).and_then(|()| fs::write(&path, job.to_string())).map_err(machine)?;
        let program = match self.command[0].as_str() {
            "python" | "python3" => interpreter(),
            name if name.contains('/') => std::path::absolute(folder.join(name)).map_err(machine)?.into(),
            name => name.into(),
        };
        let output = if mode == "act" { Output::Socket } else { Output::Log };
        let mut command = process::Command::new(program);
        command.args(&self.command[1..]).arg(mode).arg(path);
        let modules = PythonModules::write(&[]).map_err(machine)?;
        modules.add_to_path(&mut command, |_| true).map_err(machine)?;
        Child::spawn(&mut command, folder, output, modules, Some(scratch))
            .map_err(|cause| Failure::Outside(format!("cannot start `{}`: {cause}", self.command[0])))
    }
}

const DEMONSTRATIONS: &str = "demonstrations.npz";

fn machine(cause: io::Error) -> Failure {
    Failure::Machine(format!("cannot write a command's scratch files: {cause}"))
}

struct Run {
    policy: CommandPolicy,
    demonstrations: Option<Vec<u8>>,
}

impl Training for Run {
    fn advance(&mut self, _: &mut Diagnostics) -> Result<(), Failure> {
        let (CommandPolicy { command, job, folder, .. }, scratch) =
            (&self.policy, tempfile::tempdir().map_err(machine)?);
        self.demonstrations
            .iter()
            .try_for_each(|bytes| fs::write(scratch.path().join(DEMONSTRATIONS), bytes))
            .map_err(machine)?;
        let mut child = command.spawn("train", job, scratch.path(), folder.as_ref().expect("set at the start"))?;
        drop(child.socket.get_ref().shutdown(std::net::Shutdown::Both));
        match child.wait(Duration::from_secs_f32(command.training_timeout.min(1e9))) {
            Some(status) if status.success() => {}
            Some(status) => return Err(child.failure(format!("its training ended with {status}"))),
            None => {
                return Err(child.failure(format!(
                    "its training took over {} s, which is its `training_timeout`",
                    command.training_timeout
                )));
            }
        }
        let files = contents(&scratch.path().join("policy")).map_err(Failure::Outside)?;
        self.policy.files = Some(files.into_iter().map(|(name, bytes)| (name, bytes.into())).collect());
        Ok(())
    }

    fn progress(&self) -> f64 {
        f64::from(self.policy.files.is_some())
    }

    fn steps(&self) -> u64 {
        if self.policy.files.is_some() { self.policy.command.steps } else { 0 }
    }

    fn take_finished(&mut self) -> Vec<Measures> {
        Vec::new()
    }

    fn policy(&self) -> Box<dyn Policy> {
        let CommandPolicy { command, job, files, folder, .. } = &self.policy;
        Box::new(CommandPolicy {
            command: command.clone(),
            job: job.clone(),
            files: files.clone(),
            folder: folder.clone(),
            begun: Vec::new(),
            running: None,
        })
    }

    fn saved_policy(&self) -> Vec<u8> {
        save_policy(&self.policy)
    }

    fn checkpoint(&self) -> Option<Vec<u8>> {
        None
    }

    fn restore(&mut self, _: &[u8]) -> Result<(), Failure> {
        Err(Failure::Machine("a command cannot be resumed".into()))
    }
}

/// What a command left in its policy folder, with the command that can act on it.
#[derive(Serialize, Deserialize)]
pub struct CommandPolicy {
    command: Command,
    job: Value,
    /// `None` before training. Each value is a string of bytes.
    files: Option<BTreeMap<PathBuf, ciborium::Value>>,
    /// A policy that was only read from a file has no folder, and so runs nothing.
    #[serde(skip)]
    folder: Option<PathBuf>,
    #[serde(skip)]
    begun: Vec<usize>,
    #[serde(skip)]
    running: Option<(Child, TempDir)>,
}

impl CommandPolicy {
    /// Decodes the bytes of a stored policy. Returns `None` if it is of another kind, and so runs no program.
    pub fn from_stored(bytes: &[u8]) -> Result<Option<Self>, String> {
        let (header, body) = PolicyHeader::read(bytes)?;
        (header.kind == Self::KIND).then(|| header.decode(body)).transpose()
    }

    /// Describes the program that acting would run, escaped for a terminal.
    pub fn describe_command(&self) -> String {
        super::trusted::describe_command(&json!(self.command.command))
    }

    /// Returns true if acting runs exactly the command of `algorithm`, with its options and for `env`.
    pub fn matches_choices(&self, env: &Choice, algorithm: &Choice) -> bool {
        untyped(&self.command) == algorithm.settings
            && self.job["env"] == env.name.strip_prefix(super::GYM).unwrap_or(&env.name)
            && self.job["env_settings"] == json!(env.settings)
            && self.job["options"] == json!(self.command.options)
    }

    fn launch(&self) -> Result<(Child, TempDir), Failure> {
        let refuse = |why: &str| Failure::Run(why.into());
        let folder = self
            .folder
            .as_ref()
            .ok_or_else(|| refuse("this policy is an external command, which runs only from its suite"))?;
        let scratch = tempfile::tempdir().map_err(machine)?;
        for (name, bytes) in self.files.as_ref().ok_or_else(|| refuse("the command has not trained yet"))? {
            let is_inside = name.components().all(|part| matches!(part, Component::Normal(_)));
            let bytes =
                bytes.as_bytes().filter(|_| is_inside).ok_or_else(|| refuse("this policy's files are damaged"))?;
            let path = scratch.path().join("policy").join(name);
            fs::create_dir_all(path.parent().expect("within the folder"))
                .and_then(|()| fs::write(&path, bytes))
                .map_err(machine)?;
        }
        Ok((self.command.spawn("act", &self.job, scratch.path(), folder)?, scratch))
    }
}

/// The numbers of a reply, however they are nested.
fn flatten(value: &Value, numbers: &mut Vec<f32>) {
    match value {
        Value::Array(items) => items.iter().for_each(|item| flatten(item, numbers)),
        other => numbers.push(other.as_f64().unwrap_or(f64::NAN) as f32),
    }
}

impl Policy for CommandPolicy {
    fn attach(&mut self, folder: &Path) {
        self.folder = Some(folder.into());
    }

    fn begin(&mut self, slot: usize) {
        self.begun.push(slot);
    }

    fn act(
        &mut self,
        observations: &Observations,
        chance: Option<&mut [Rng]>,
        actions: &mut [f32],
    ) -> Result<(), Failure> {
        let timeout = if self.running.is_some() { self.command.timeout } else { self.command.timeout.max(STARTUP) };
        let (child, _) = match &mut self.running {
            Some(running) => running,
            None => self.running.insert(self.launch()?),
        };
        let rows: Vec<Vec<f32>> =
            (0..observations.rows()).map(|row| observations.row(row).values().collect()).collect();
        let seeds = chance.map(|streams| streams.iter_mut().map(|rng| rng.bits() >> 33).collect::<Vec<_>>());
        let request = json!({ "observations": rows, "begin": std::mem::take(&mut self.begun), "seeds": seeds });

        let mut exchange = || {
            let (start, mut line) = (Instant::now(), Vec::new());
            child.set_timeout(timeout).and_then(|()| child.send(format!("{request}\n").as_bytes()))?;
            // Any other line is something that it printed.
            while start.elapsed().as_secs_f32() < timeout {
                line.clear();
                if child.socket.read_until(b'\n', &mut line)? == 0 {
                    return Err(ErrorKind::UnexpectedEof.into());
                }
                if line.starts_with(b"{") && line.windows(9).any(|part| part == b"\"actions\"") {
                    return Ok(line);
                }
            }
            Err(io::Error::from(ErrorKind::TimedOut))
        };
        let line = exchange().map_err(|cause| child.explain("the command", &cause, false))?;
        let reply: Value = serde_json::from_slice(&line).map_err(|cause| {
            Failure::Outside(format!("the command's actions are not JSON, which has no NaN: {cause}"))
        })?;
        let mut numbers = Vec::new();
        flatten(&reply["actions"], &mut numbers);
        if numbers.len() != actions.len() {
            let (found, wanted) = (numbers.len(), actions.len());
            return Err(Failure::Outside(format!(
                "the command gave {found} action values, and {} observations need {wanted}",
                rows.len()
            )));
        }
        actions.copy_from_slice(&numbers);
        Ok(())
    }
}

impl StoredPolicy for CommandPolicy {
    const KIND: &'static str = "command";
    const VERSION: u32 = 1;
}
