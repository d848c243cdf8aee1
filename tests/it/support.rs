use std::fs;
use std::path::{Path, PathBuf};
use std::process::Command;

use mynah::Registry;
use mynah::demos::Shelves;
use mynah::env::{Blueprint, Episode};
use mynah::run::{Plan, Results, Runner, Store, load_episodes};
use mynah::suite::{Loaded, Source};

pub const TINY: &str = include_str!("../fixtures/tiny.toml");

/// A suite that takes a few milliseconds a run.
pub const CLONING: &str = r#"
seeds = 3
eval.episodes = 5
curves.points = 0

[[grid]]
envs = ["CartPole-v0"]
algorithms = ["bc"]
experts = ["balance"]
demos = [2]

[algorithms.bc]
updates = 200
"#;

pub fn project(path: &str) -> PathBuf {
    Path::new(env!("CARGO_MANIFEST_DIR")).join(path)
}

pub fn fixture(name: &str) -> Vec<u8> {
    fs::read(project("tests/fixtures").join(name)).unwrap()
}

pub fn blueprint(id: &str) -> Box<dyn Blueprint> {
    Registry::builtin().environments()[id].configure(&Default::default()).unwrap().1
}

pub struct Outcome {
    pub status: i32,
    pub out: String,
    pub err: String,
}

impl Outcome {
    #[track_caller]
    pub fn exits(self, status: i32) -> Self {
        assert_eq!(self.status, status, "{}{}", self.out, self.err);
        self
    }

    #[track_caller]
    pub fn says(self, text: &str) -> Self {
        assert!(self.out.contains(text) || self.err.contains(text), "no `{text}` in:\n{}{}", self.out, self.err);
        self
    }

    /// The number of policies that were trained.
    pub fn trained(&self) -> usize {
        self.err.lines().filter(|line| line.starts_with('[')).count()
    }
}

pub fn finish(command: &mut Command) -> Outcome {
    let output = command.output().unwrap();
    let text = |bytes| String::from_utf8(bytes).unwrap();
    Outcome { status: output.status.code().unwrap_or(-1), out: text(output.stdout), err: text(output.stderr) }
}

/// An empty folder to run mynah in.
pub struct Sandbox(tempfile::TempDir);

impl Sandbox {
    pub fn new() -> Self {
        Self(tempfile::tempdir().unwrap())
    }

    pub fn with(suite: &str) -> Self {
        let sandbox = Self::new();
        sandbox.write("suite.toml", suite);
        sandbox
    }

    pub fn path(&self, name: &str) -> PathBuf {
        self.0.path().join(name)
    }

    pub fn write(&self, name: &str, bytes: impl AsRef<[u8]>) {
        fs::create_dir_all(self.path(name).parent().unwrap()).unwrap();
        fs::write(self.path(name), bytes).unwrap();
    }

    pub fn read(&self, name: &str) -> String {
        fs::read_to_string(self.path(name)).unwrap_or_else(|cause| panic!("{name}: {cause}"))
    }

    pub fn edit(&self, name: &str, from: &str, to: &str) {
        let text = self.read(name);
        assert!(text.contains(from), "no `{from}` in {name}");
        self.write(name, text.replacen(from, to, 1));
    }

    /// Returns a command that runs in the sandbox, offline, and inherits none of the caller's environment variables.
    pub fn create_isolated_command(&self, program: &str) -> Command {
        let mut command = Command::new(program);
        command
            .current_dir(self.0.path())
            .env_clear()
            .env("PATH", "/usr/bin:/bin")
            .env("HOME", self.path("home"))
            .env("TMPDIR", std::env::temp_dir())
            .env("MYNAH_OFFLINE", "1")
            .env("MYNAH_PYTHON", "none")
            .env("MYNAH_CACHE", self.path("cache"));
        command
    }

    pub fn command(&self, arguments: &str) -> Command {
        let mut command = self.create_isolated_command(env!("CARGO_BIN_EXE_mynah"));
        command.args(arguments.split(' '));
        command
    }

    /// Runs mynah after a shell command such as `ulimit -v 1000000`.
    pub fn run_with_limits(&self, shell_command: &str, arguments: &str) -> Outcome {
        let script = format!("{shell_command}; exec \"$0\" {arguments}");
        finish(self.create_isolated_command("sh").args(["-c", &script, env!("CARGO_BIN_EXE_mynah")]))
    }

    pub fn mynah(&self, arguments: &str) -> Outcome {
        finish(&mut self.command(arguments))
    }

    /// Runs `suite.toml` into `out`.
    pub fn run(&self) -> Outcome {
        self.mynah("run suite.toml --out out")
    }

    /// The files of a results folder that never vary.
    pub fn bits(&self, folder: &str) -> [String; 3] {
        ["runs", "experts", "curves"].map(|name| self.read(&format!("{folder}/{name}.csv")))
    }

    pub fn results(&self, folder: &str) -> Results {
        Results::read(&self.path(folder)).unwrap()
    }
}

/// A suite that was run through the library, with no report drawn.
pub struct Trained {
    pub results: Results,
    pub plan: Plan,
    pub store: Store,
    _sandbox: Sandbox,
}

impl Trained {
    pub fn new(suite: &str) -> Self {
        Self::with(suite, &Registry::builtin())
    }

    pub fn with(suite: &str, registry: &Registry) -> Self {
        let (sandbox, loaded) = (Sandbox::new(), load(suite, registry).unwrap());
        let (plan, store) = (Plan::new(&loaded.suite, registry).unwrap(), Store::lock(&sandbox.path("runs")).unwrap());
        let runner = Runner { plan: &plan, store: &store, registry, files: &loaded.files };
        runner.run(&runner.pending(&plan.runs), 2, &|_, _| {}).unwrap();
        Self { results: runner.collect(&loaded.suite, &sandbox.path("")), plan, store, _sandbox: sandbox }
    }

    pub fn output(&self, job: usize) -> Vec<u8> {
        let key = &self.plan.jobs[job].key;
        self.store.output(key, &self.store.record(key).unwrap()).unwrap()
    }

    pub fn episodes(&self, job: usize) -> Vec<Episode> {
        load_episodes(&self.output(job)).unwrap()
    }

    /// The mean of a metric over the runs of an algorithm.
    pub fn mean(&self, algorithm: &str, metric: &str) -> f64 {
        let runs = self.results.runs.iter().filter(|run| run.id.algorithm == algorithm);
        mynah::math::mean(&runs.map(|run| run.metric(metric).unwrap()).collect::<Vec<_>>())
    }
}

pub fn load(suite: &str, registry: &Registry) -> Result<Loaded, mynah::Error> {
    Loaded::new(&Source::inline("suite.toml", suite), registry, &Shelves { offline: true, ..Shelves::default() })
}
