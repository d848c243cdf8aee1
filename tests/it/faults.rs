//! Nothing is lost or miscounted when something goes wrong.

use std::process::Stdio;
use std::time::Instant;

use mynah::codec;
use mynah::run::{Folder, Record};
use mynah::seed::Seed;

use crate::support::{CLONING, Sandbox};

#[test]
fn a_run_that_diverges_is_recorded_and_the_rest_finish() {
    let suite = "seeds = 2\neval.episodes = 2\n[[grid]]\nenvs = 'Pendulum-v1'\nalgorithms = ['ppo', 'wild', 'bc']\nexperts = 'wild'\ndemos = 1\n\
                 [algorithms]\nppo.steps = 1\nwild = { base = 'ppo', learning_rate = 1e30 }";
    let sandbox = Sandbox::with(suite);
    sandbox.run().exits(1).says("2 (2 failed)").says("its expert failed: diverged");
    let runs = sandbox.results("out").runs;
    assert_eq!(
        runs.iter().map(|run| run.text("status")).collect::<Vec<_>>(),
        ["ok", "ok", "failed", "failed", "failed", "failed"]
    );
    assert!(runs[2].text("failure").starts_with("diverged: ") && runs[2].metric("return_mean").is_none());
    assert!(sandbox.read("out/report.html").contains("4 runs failed."));
    assert_eq!(sandbox.run().exits(1).trained(), 0);
    sandbox.mynah("verify out").exits(0).says("identical: 6");
}

#[test]
fn an_expert_that_never_reaches_its_stop_fails_and_so_does_the_check() {
    let suite = "seeds = 2\n[[grid]]\nenvs = 'CartPole-v0'\nalgorithms = 'ppo'\nexperts = 'early'\n[algorithms.ppo]\nsteps = 1\n[experts.early]\nalgorithm = 'ppo'\nstop_at_return = 999";
    let sandbox = Sandbox::with(suite);
    assert_eq!(sandbox.run().exits(1).out.matches("never reached the return of 999").count(), 1);
    sandbox.mynah("check suite.toml --save-baseline base.toml --out out").exits(1).says("FAILED");
}

#[test]
fn a_damaged_result_is_trained_again() {
    let sandbox = Sandbox::with(CLONING);
    sandbox.run().exits(0);
    let expected = sandbox.read("out/runs.csv");
    let folders: Vec<String> =
        sandbox.results("out").timings.iter().map(|row| format!("out/{}", row.text("folder"))).collect();
    sandbox.write(&format!("{}/policy.cbor", folders[0]), "cut");
    sandbox.edit(&format!("{}/record.json", folders[1]), "\"steps\":0", "\"steps\":7");
    assert_eq!(sandbox.run().exits(0).trained(), 2);
    assert_eq!(sandbox.read("out/runs.csv"), expected);
}

#[test]
fn one_process_writes_to_a_folder_at_a_time() {
    let sandbox = Sandbox::with(CLONING);
    let held = Folder::claim(&sandbox.path("out"), "suite").unwrap().store().unwrap();
    sandbox.run().exits(2).says("another mynah is writing");
    drop(held);
}

#[test]
fn other_peoples_files_are_never_replaced() {
    let sandbox = Sandbox::with(CLONING);
    sandbox.write("out/report.md", "my thesis");
    sandbox.run().exits(2).says("`report.md` that mynah did not write");
    assert_eq!(sandbox.read("out/report.md"), "my thesis");

    std::fs::rename(sandbox.path("out/report.md"), sandbox.path("out/notes.md")).unwrap();
    sandbox.run().exits(0);
    sandbox.write("out/plots/mine.svg", "my plot");
    let old_plot = sandbox.path("out/plots/score-cartpole-v0-expert-balance.svg");
    assert!(old_plot.exists());
    sandbox.edit("suite.toml", "balance", "wobble");
    sandbox.run().exits(0);
    assert!(
        !old_plot.exists()
            && sandbox.read("out/plots/mine.svg") == "my plot"
            && sandbox.read("out/notes.md") == "my thesis"
    );

    sandbox.write("out/tables/main.tex", "my table");
    sandbox.write("suite.toml", format!("{CLONING}[[table]]\nname = 'main'\nmetrics = 'return_mean'"));
    sandbox.run().exits(2).says("main.tex; move it");
    assert_eq!(sandbox.read("out/tables/main.tex"), "my table");

    sandbox.mynah("run suite.toml --out second").exits(0);
    sandbox.mynah("report second --out out").exits(2).says("holds other results");
    sandbox.write("other.toml", CLONING);
    sandbox.mynah("run other.toml --out out").exits(2).says("holds the results of `suite`");
}

#[test]
fn a_partial_run_never_replaces_fuller_results() {
    let sandbox = Sandbox::with(CLONING);
    sandbox.run().exits(0);
    let whole = sandbox.read("out/runs.csv");
    // As in a fresh clone, which has the results but not the stored runs.
    std::fs::remove_dir_all(sandbox.path("out/runs")).unwrap();
    assert_eq!(sandbox.mynah("run suite.toml --out out --only seed=1").exits(0).says("partial").trained(), 1);
    assert_eq!(sandbox.read("out/runs.csv"), whole);
    assert!(sandbox.read("out/partial/report.md").contains("they lack 2 runs"));
    sandbox.mynah("verify out/partial").exits(0).says("identical: 1");
    sandbox.mynah("run suite.toml --out out --seeds 1").exits(0).says("partial");
    assert_eq!(sandbox.read("out/runs.csv"), whole);
}

/// Runs of some tens of milliseconds each, with curves and with replay, an oracle and a discriminator to keep.
const LONGER: &str = "seeds = 2\neval.episodes = 2\ncurves = { points = 5, episodes = 1 }
[[grid]]\nenvs = 'CartPole-v0'\nalgorithms = ['ppo', 'dqn', 'gail', 'dagger']\nexperts = 'balance'\ndemos = 2
[algorithms]\nppo.steps = 30_000\ndqn = { steps = 20_000, hidden = [32] }\ngail.steps = 30_000\ndagger = { rounds = 6, updates = 100 }\n";

#[test]
fn kills_at_a_hundred_random_moments_change_no_bit() {
    let (sandbox, mut rng, start) = (Sandbox::with(LONGER), Seed::new(0).stream("kills"), Instant::now());
    sandbox.mynah("run suite.toml --out whole").exits(0);
    // A folder takes some ten kills to fill, and they fall on its training, its storing and its report.
    let (longest, mut kills, mut folder, mut resumed) = (start.elapsed() / 3, 0, 0, 0);
    for tries in 0.. {
        let mut command = sandbox.command(&format!("run suite.toml --out out{folder}"));
        let mut child =
            command.env("MYNAH_CHECKPOINT", "0.002").stdout(Stdio::null()).stderr(Stdio::null()).spawn().unwrap();
        if kills < 100 && tries % 20 < 19 {
            std::thread::sleep(longest.mul_f64(rng.uniform(0.0, 1.0)));
            child.kill().unwrap();
        }
        let (status, kept) =
            (child.wait().unwrap(), std::fs::read_dir(sandbox.path(&format!("out{folder}/runs/.checkpoints"))));
        resumed += kept.into_iter().flatten().filter(|job| job.as_ref().unwrap().path().join("state").exists()).count();
        if status.code().is_none() {
            kills += 1;
            continue;
        }
        assert!(
            status.success() && sandbox.bits(&format!("out{folder}")) == sandbox.bits("whole"),
            "after {kills} kills"
        );
        sandbox.mynah(&format!("report out{folder}")).exits(0);
        folder += 1;
        if kills == 100 {
            break;
        }
    }
    assert!(resumed >= 10, "only {resumed} runs were caught with a checkpoint");
}

#[test]
fn a_killed_run_goes_on_from_its_checkpoint_or_starts_again_if_that_is_damaged() {
    let sandbox = Sandbox::with(
        "seeds = 1\ncurves.points = 0\n[[grid]]\nenvs = 'CartPole-v0'\nalgorithms = 'ppo'\n[algorithms.ppo]\nsteps = 200_000",
    );
    sandbox.mynah("run suite.toml --out whole").exits(0);
    let job = sandbox.results("whole").timings[0].text("folder").replace("runs/", "");
    for (folder, is_damaged) in [("kept", false), ("damaged", true)] {
        let state = sandbox.path(&format!("{folder}/runs/.checkpoints/{job}/state"));
        let mut command = sandbox.command(&format!("run suite.toml --out {folder}"));
        let mut child = command.env("MYNAH_CHECKPOINT", "0").stderr(Stdio::null()).spawn().unwrap();
        while !state.exists() && child.try_wait().unwrap().is_none() {
            std::thread::yield_now();
        }
        child.kill().and_then(|()| child.wait()).unwrap();
        // A mark in its time shows whether the run went on from it.
        let mut bytes = std::fs::read(&state).unwrap();
        let (learner, tally, record): (ciborium::Value, ciborium::Value, Record) = codec::decode(&bytes).unwrap();
        bytes = codec::encode(&(learner, tally, Record { train_seconds: 1e6, ..record }));
        bytes.extend(codec::sha256(&bytes).bytes());
        bytes[1000] ^= u8::from(is_damaged);
        std::fs::write(&state, bytes).unwrap();
        sandbox.mynah(&format!("run suite.toml --out {folder}")).exits(0);
        assert_eq!(sandbox.results(folder).timings[0].metric("train_seconds") > Some(1e6), !is_damaged);
        assert!(sandbox.bits(folder) == sandbox.bits("whole") && !state.exists());
    }
}

#[test]
fn writes_that_fail_lose_nothing_and_count_as_no_failed_run() {
    let sandbox = Sandbox::with(CLONING);
    sandbox.mynah("run suite.toml --out whole").exits(0);
    // The limit on a file's size, in blocks, fails the mark, then a job, and then the report.
    for (blocks, status) in [(0, 2), (1, 1), (60, 1)] {
        sandbox
            .run_with_limits(&format!("trap '' XFSZ; ulimit -f {blocks}"), "run suite.toml --out out")
            .exits(status)
            .says("cannot write");
    }
    assert_eq!(sandbox.run().exits(0).trained(), 0);
    assert_eq!(sandbox.bits("out"), sandbox.bits("whole"));
}

#[test]
fn a_cut_file_of_results_is_refused_and_a_run_mends_it() {
    let sandbox = Sandbox::with(&CLONING.replace("points = 0", "points = 1"));
    sandbox.run().exits(0);
    for name in ["runs.csv", "experts.csv", "curves.csv", "manifest.json"].map(|name| format!("out/{name}")) {
        let whole = sandbox.read(&name);
        for end in [0, whole.len() / 2, whole.trim_end().rfind('\n').unwrap() + 1, whole.len() - 2] {
            sandbox.write(&name, &whole[..end]);
            sandbox.mynah("report out").exits(2).says(&name);
        }
        assert_eq!(sandbox.run().exits(0).trained(), 0);
        assert_eq!(sandbox.read(&name), whole);
    }
}
