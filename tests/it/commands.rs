//! `run`, `verify`, `list` and `init`, as a user meets them.

use std::sync::Mutex;

use mynah::Registry;
use mynah::run::{Event, Job, Plan, Runner, Store};

use crate::support::{CLONING, Sandbox, finish, load};

#[test]
fn a_run_prints_its_table_and_writes_its_folder() {
    let sandbox = Sandbox::with(CLONING);
    let outcome = sandbox.mynah("run suite.toml").exits(0);
    assert!(outcome.out.starts_with("Summary") && outcome.out.contains("scripted") && !outcome.out.contains("[1/3]"));
    let header = "env,algorithm,expert,demos,seed,status,steps,return_mean,return_std,normalized_score,success_rate,length_mean,";
    assert!(sandbox.read("results/suite/runs.csv").starts_with(header));

    let results = sandbox.results("results/suite");
    let level =
        |label: &str| results.experts.iter().find(|row| row.id.expert == label).unwrap().metric("return_mean").unwrap();
    let expected =
        (results.runs[0].metric("return_mean").unwrap() - level("random")) / (level("balance") - level("random"));
    assert!((results.runs[0].metric("normalized_score").unwrap() - expected).abs() < 1e-6);

    // A curve is held against the expert's own episodes from the same starts, so it ends where the run does.
    sandbox
        .write("curve.toml", CLONING.replace("curves.points = 0", "curves.episodes = 5").replace("balance", "wobble"));
    sandbox.mynah("run curve.toml --out few").exits(0);
    sandbox.edit("curve.toml", "eval.episodes = 5", "eval.episodes = 50");
    sandbox.mynah("run curve.toml --out many").exits(0);
    let last = |rows: Vec<mynah::run::Row>| rows.last().unwrap().metric("normalized_score").unwrap();
    assert_eq!(last(sandbox.results("many").curves), last(sandbox.results("few").runs));

    // Nothing is normalised against an expert that is worse than random.
    sandbox.edit("suite.toml", "balance", "push-left");
    sandbox.run().exits(0);
    assert!(sandbox.results("out").runs.iter().all(|run| run.metric("normalized_score").is_none()));
}

#[test]
fn only_and_dry_run_pick_runs_by_whole_parts_of_their_names() {
    let sandbox = Sandbox::with(&CLONING.replace("demos = [2]", "demos = [1, 10]"));
    let listed = sandbox.mynah("run suite.toml --dry-run --only cartpole*/demos=1 --only seed=2").exits(0).out;
    assert_eq!(
        listed.lines().map(|line| line.split_once("demos=").unwrap().1).collect::<Vec<_>>(),
        ["1/seed=0", "1/seed=1", "1/seed=2", "10/seed=2"]
    );
    assert!(!sandbox.path("results").exists());
    sandbox.mynah("run suite.toml --only gail").exits(2).says("matches no run");
    assert_eq!(sandbox.mynah("run suite.toml --only demos=1").exits(0).trained(), 3);
    assert_eq!(sandbox.mynah("run suite.toml --seeds 4").exits(0).trained(), 5);
    assert_eq!(sandbox.results("results/suite").runs.len(), 8);
}

#[test]
fn experts_go_first_and_then_the_longest_runs() {
    let text = "seeds = 1\neval.episodes = 1\ncurves.points = 0\n[[grid]]\nenvs = 'CartPole-v0'\nalgorithms = ['trpo', 'bc']\ndemos = 1\n\
                [algorithms]\nppo.steps = 1\ntrpo.steps = 1\nbc.sweep.updates = [1, 3000, 1000]";
    let (registry, sandbox, order) = (Registry::builtin(), Sandbox::new(), Mutex::new(Vec::new()));
    let loaded = load(text, &registry).unwrap();
    let plan = Plan::new(&loaded.suite, &registry).unwrap();
    let runner = Runner {
        plan: &plan,
        store: &Store::lock(&sandbox.path("runs")).unwrap(),
        registry: &registry,
        files: &loaded.files,
    };
    let watch = |place: usize, event: Event| {
        if matches!((event, &plan.jobs[place].job), (Event::Started, Job::Train { .. })) {
            order.lock().unwrap().push(
                plan.jobs[place].name.replace("CartPole-v0/", "").replace("/expert=ppo", "").replace("/seed=0", ""),
            );
        }
    };
    runner.run(&runner.pending(&plan.runs), 1, &watch).unwrap();
    assert_eq!(
        order.into_inner().unwrap(),
        ["expert=ppo", "bc/demos=1/updates=3000", "bc/demos=1/updates=1000", "trpo", "bc/demos=1/updates=1"]
    );
}

#[test]
fn verify_tells_identical_from_mismatch_from_other_code() {
    let sandbox = Sandbox::with(CLONING);
    sandbox.run().exits(0);
    std::fs::remove_dir_all(sandbox.path("out/runs")).unwrap();
    std::fs::remove_file(sandbox.path("suite.toml")).unwrap();
    assert_eq!(sandbox.mynah("verify out --sample 2").exits(0).says("identical: 2").trained(), 2);

    for (file, from, to) in [("out/experts.csv", ",5,200,", ",5,999,"), ("out/runs.csv", ",2,ok,0,", ",2,ok,,")] {
        let original = sandbox.read(file);
        sandbox.edit(file, from, to);
        sandbox.mynah("verify out").exits(1).says("mismatch: 1");
        sandbox.write(file, original);
    }
    sandbox.edit("out/runs.csv", ",1,ok,0,", ",1,ok,5,");
    sandbox
        .mynah("verify out")
        .exits(1)
        .says("mismatch: CartPole-v0/bc/expert=balance/demos=2/seed=1: `steps` is 5")
        .says("identical: 2");
    sandbox.edit("out/manifest.json", "\"code\": \"", "\"code\": \"0");
    sandbox.mynah("verify out").exits(1).says("changed by other code: 1");
    sandbox.edit("out/runs.csv", ",1,ok,5,", ",9,ok,0,");
    sandbox.mynah("verify out").exits(1).says("the manifest does not list it");
    sandbox.edit("out/manifest.json", "\"format\": 1", "\"format\": 2");
    sandbox.mynah("verify out").exits(2).says("newer version");
    sandbox.mynah("verify nowhere").exits(2).says("holds no results");
}

#[test]
fn init_writes_a_valid_suite_once() {
    let sandbox = Sandbox::new();
    sandbox.mynah("init").exits(0);
    sandbox.mynah("run suite.toml --dry-run").exits(0).says("12 runs chosen");
    sandbox.write("suite.toml", "mine");
    sandbox.mynah("init").exits(2);
    assert_eq!(sandbox.read("suite.toml"), "mine");
}

#[test]
fn list_prints_settings_that_a_suite_accepts() {
    let sandbox = Sandbox::new();
    sandbox.mynah("list").exits(0).says("Acrobot-v1").says("imitation: behavioural cloning").says("quickstart");
    let grid = "[[grid]]\nenvs = 'Pendulum-v1'\nalgorithms = 'gail'\n";
    let listed =
        ["list gail --env Pendulum-v1", "list Pendulum-v1"].map(|command| sandbox.mynah(command).exits(0).out).concat();
    let [plain, spelled] = [grid.into(), format!("{grid}{listed}")]
        .map(|text: String| load(&text, &Registry::builtin()).unwrap().suite.cells.remove(0));
    assert!(listed.contains("gravity = 10") && (plain.algorithm, plain.env) == (spelled.algorithm, spelled.env));
    sandbox.mynah("list gial").exits(2).says("the nearest is `gail`");
}

#[test]
fn a_shipped_suite_needs_no_path() {
    let sandbox = Sandbox::new();
    sandbox.mynah("run quickstart --dry-run").exits(0).says("Pendulum-v1/gail");
    sandbox.mynah("run quikstart").exits(2).says("the nearest is `quickstart`");
    finish(sandbox.command("run quickstart").env("MYNAH_SIMD", "mmx")).exits(2).says("this processor offers");
}
