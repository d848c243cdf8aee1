//! A results directory belongs to one suite, and mynah replaces or deletes only its own unmodified files there.

use std::fs;

use crate::support::{Sandbox, finish, project};

pub const SUITE: &str = "seeds = 1\neval.episodes = 2\ncurves = { points = 1, episodes = 1 }
[[grid]]\nenvs = 'CartPole-v0'\nalgorithms = ['bc']\nexperts = 'balance'\ndemos = [1]
[algorithms.bc]\nupdates = 20\n";
const TUNING: &str = "tune.updates = [5]\n[tune]\ntrials = 2\nseeds = 1\nconfirm = 2\n";

/// Makes a results directory look as version 0.1.0 left it.
pub fn remove_ledger(sandbox: &Sandbox, directory: &str) {
    fs::remove_file(sandbox.path(&format!("{directory}/.mynah-files"))).unwrap();
    fs::remove_dir_all(sandbox.path(&format!("{directory}/.mynah-local"))).unwrap();
    let mut index = String::from("report.html\nreport.md\n");
    for subdirectory in ["plots", "tables"] {
        for entry in fs::read_dir(sandbox.path(&format!("{directory}/{subdirectory}"))).unwrap() {
            index += &format!("{subdirectory}/{}\n", entry.unwrap().file_name().display());
        }
    }
    sandbox.write(&format!("{directory}/.report-files"), index);
}

#[test]
fn rejects_another_suite_with_the_same_name() {
    let sandbox = Sandbox::new();
    sandbox.write("a/suite.toml", SUITE);
    sandbox.write("b/suite.toml", SUITE.replace("updates = 20", "updates = 30") + TUNING);
    sandbox.mynah("run a/suite.toml").exits(0);
    let expected = sandbox.bits("results/suite");
    for command in ["run", "run --shard 1/2", "merge", "tune", "submit --dry-run", "check --save-baseline base.toml"] {
        sandbox.mynah(&format!("{command} b/suite.toml")).exits(2).says("a/suite.toml").says("--out");
    }

    // Neither deleting the first suite nor lacking a ledger hands its results to an unrelated one.
    sandbox.edit("b/suite.toml", "CartPole-v0", "CartPole-v1");
    fs::rename(sandbox.path("a"), sandbox.path("moved")).unwrap();
    sandbox.mynah("run b/suite.toml").exits(2).says("a suite of the same name");
    remove_ledger(&sandbox, "results/suite");
    sandbox.mynah("run b/suite.toml").exits(2).says("a suite of the same name");
    assert_eq!(sandbox.bits("results/suite"), expected);
    sandbox.mynah("run moved/suite.toml").exits(0);
}

#[test]
fn accepts_a_copy_of_the_suite_until_it_differs() {
    let sandbox = Sandbox::new();
    sandbox.write("a/suite.toml", SUITE);
    sandbox.write("b/suite.toml", SUITE);
    sandbox.mynah("run a/suite.toml").exits(0);
    assert_eq!(sandbox.mynah("run b/suite.toml").exits(0).trained(), 0);
    sandbox.edit("b/suite.toml", "updates = 20", "updates = 30");
    sandbox.mynah("run b/suite.toml").exits(2);
}

#[test]
fn accepts_an_edited_suite_after_a_move_and_from_another_directory() {
    let sandbox = Sandbox::new();
    sandbox.write("project/suites/suite.toml", SUITE);
    sandbox.mynah("run project/suites/suite.toml --out project/out").exits(0);
    fs::rename(sandbox.path("project"), sandbox.path("moved")).unwrap();
    sandbox.edit("moved/suites/suite.toml", "CartPole-v0", "CartPole-v1");
    finish(sandbox.command("run suite.toml --out ../out").current_dir(sandbox.path("moved/suites"))).exits(0);
    assert_eq!(sandbox.results("moved/out").runs[0].id.env, "CartPole-v1");

    // The suite alone moves, and is edited too.
    fs::rename(sandbox.path("moved/suites"), sandbox.path("elsewhere")).unwrap();
    sandbox.edit("elsewhere/suite.toml", "updates = 20", "updates = 30");
    let previous = sandbox.read("moved/out/runs.csv");
    sandbox.mynah("run elsewhere/suite.toml --out moved/out").exits(0).says("backup-1");
    assert_eq!(sandbox.read("moved/out/.mynah-local/backup-1/runs.csv"), previous);
}

#[test]
fn keeps_the_check_until_results_or_expectations_change() {
    let sandbox = Sandbox::with(&format!("{SUITE}[expect.bc]\nreturn_mean.min = 1"));
    for (from, to) in [("min = 1", "min = 2"), ("updates = 20", "updates = 30")] {
        sandbox.mynah("check suite.toml --out out").exits(0);
        let expected = [sandbox.read("out/check.md"), sandbox.read("out/check.xml")];
        sandbox.run().exits(0);
        assert_eq!([sandbox.read("out/check.md"), sandbox.read("out/check.xml")], expected);
        sandbox.edit("suite.toml", from, to);
        sandbox.run().exits(0);
        assert!(!sandbox.path("out/check.md").exists() && !sandbox.path("out/check.xml").exists());
    }
}

#[test]
fn preserves_user_files_with_reserved_names() {
    let names = ["paths.json", "tuned.toml", "trials.csv", "check.md", "shard.json", "partial/runs.csv"];
    for has_ledger in [true, false] {
        let sandbox = Sandbox::with(&format!("{SUITE}{TUNING}"));
        sandbox.mynah("run suite.toml --out out --seeds 2").exits(0);
        if !has_ledger {
            remove_ledger(&sandbox, "out");
        }
        for name in names {
            sandbox.write(&format!("out/{name}"), "mine");
        }
        sandbox.edit("suite.toml", "updates = 20", "updates = 30");
        sandbox.mynah("run suite.toml --out out --seeds 2").exits(0);
        sandbox.mynah("report out").exits(0);
        for (command, name) in [
            ("tune", "tuned.toml"),
            ("check --save-baseline base.toml", "check.md"),
            ("run --shard 1/1", "shard.json"),
            ("run --seeds 1", "runs.csv"),
        ] {
            sandbox.mynah(&format!("{command} suite.toml --out out")).exits(2).says("did not write").says(name);
        }
        sandbox.write("suite.toml", SUITE.replace("CartPole-v0", "Doors-v0").replace("balance", "nearest-door"));
        sandbox.run().exits(2).says("did not write").says("paths.json");
        for name in names {
            assert_eq!(sandbox.read(&format!("out/{name}")), "mine");
        }
    }
}

#[test]
fn preserves_edited_output_files() {
    let sandbox = Sandbox::with(SUITE);
    sandbox.run().exits(0);
    let expected = sandbox.bits("out");
    sandbox.edit("suite.toml", "balance", "wobble");
    for name in ["out/report.md", "out/tables/summary.tex", "out/timings.csv"] {
        let edited = sandbox.read(name) + "my note\n";
        sandbox.write(name, &edited);
        sandbox.run().exits(2).says(name).says("was modified");
        assert_eq!(sandbox.read(name), edited);
        assert_eq!(sandbox.bits("out"), expected);
        fs::remove_file(sandbox.path(name)).unwrap();
    }

    // An edited file that the new report no longer has is left in place.
    let plot = "out/plots/score-cartpole-v0-expert-balance";
    sandbox.write(&format!("{plot}.svg"), "edited");
    sandbox.run().exits(0);
    assert_eq!(sandbox.read(&format!("{plot}.svg")), "edited");
    assert!(!sandbox.path(&format!("{plot}.png")).exists());
}

#[test]
fn replaces_an_older_version_that_version_control_restored() {
    let sandbox = Sandbox::with(SUITE);
    sandbox.run().exits(0);
    let older = sandbox.read("out/runs.csv");
    sandbox.edit("suite.toml", "updates = 20", "updates = 30");
    sandbox.run().exits(0);
    let expected = sandbox.read("out/runs.csv");
    sandbox.write("out/runs.csv", older);
    sandbox.run().exits(0);
    assert_eq!(sandbox.read("out/runs.csv"), expected);

    // Another checkout pulls these results, and still has an ignored image from before it had a ledger.
    fs::remove_dir_all(sandbox.path("out/.mynah-local")).unwrap();
    sandbox.write("out/plots/score-cartpole-v0-expert-balance.png", "older");
    sandbox.mynah("report out").exits(0).says("backup-1");
}

#[test]
fn backs_up_results_without_a_ledger_once() {
    let sandbox = Sandbox::with(SUITE);
    sandbox.run().exits(0);
    remove_ledger(&sandbox, "out");
    sandbox.write("out/report.md", "possibly edited");
    sandbox.write("out/plots/mine.svg", "mine");
    sandbox.edit("suite.toml", "balance", "wobble");
    sandbox.run().exits(0).says("backup-1");
    assert_eq!(sandbox.read("out/.mynah-local/backup-1/report.md"), "possibly edited");
    assert_eq!(sandbox.read("out/plots/mine.svg"), "mine");
    assert!(!sandbox.path("out/plots/score-cartpole-v0-expert-balance.svg").exists());
    sandbox.edit("suite.toml", "updates = 20", "updates = 30");
    sandbox.run().exits(0);
    assert!(!sandbox.path("out/.mynah-local/backup-2").exists());
}

#[test]
fn shipped_suites_own_their_committed_results() {
    for suite in [project("suites/quickstart.toml").to_str().unwrap(), "quickstart"] {
        let sandbox = Sandbox::new();
        for name in ["manifest.json", ".mynah-suite"] {
            sandbox.write(
                &format!("results/quickstart/{name}"),
                fs::read(project("results/quickstart").join(name)).unwrap(),
            );
        }
        finish(sandbox.command("run --dry-run").arg(suite)).exits(0);
    }
}

#[test]
fn rejects_replacing_the_report_or_baseline_of_other_results() {
    let sandbox = Sandbox::new();
    sandbox.write("a/suite.toml", SUITE.replace("seeds = 1", "seeds = 2"));
    sandbox.write("b/suite.toml", SUITE.replace("seeds = 1", "seeds = 2").replace("CartPole-v0", "CartPole-v1"));
    sandbox.mynah("check a/suite.toml --out a/out --save-baseline base.toml").exits(0);
    let baseline = sandbox.read("base.toml");
    sandbox.mynah("check b/suite.toml --out b/out --save-baseline base.toml").exits(2).says("another suite");
    assert_eq!(sandbox.read("base.toml"), baseline);

    sandbox.mynah("run b/suite.toml --out b/out").exits(0);
    sandbox.mynah("report a/out --out paper").exits(0);
    sandbox.mynah("report b/out --out paper").exits(2).says("a/out");
    sandbox.mynah("report a/out --out paper").exits(0);
}

#[test]
fn record_keeps_an_existing_empty_directory() {
    let sandbox = Sandbox::new();
    fs::create_dir(sandbox.path("mine")).unwrap();
    sandbox.mynah("record CartPole-v0 --out mine").exits(2);
    assert!(sandbox.path("mine").is_dir());
}
