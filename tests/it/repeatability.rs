//! The same suite gives the same bits.

use std::io::{BufRead, BufReader};
use std::process::Stdio;

use mynah::Registry;
use mynah::algo::{Diagnostics, Given, Oracle};
use mynah::env::Noisy;
use mynah::run::{Job, Player};

use crate::support::{CLONING, Sandbox, TINY, Trained, finish, load};

/// The files that must not vary, and the bytes of every policy.
fn bits(sandbox: &Sandbox, folder: &str) -> Vec<Vec<u8>> {
    let policies = sandbox.results(folder).timings.into_iter().map(|row| format!("{}/policy.cbor", row.text("folder")));
    let names = ["runs.csv", "experts.csv", "curves.csv"].map(String::from).into_iter().chain(policies);
    names.map(|name| std::fs::read(sandbox.path(folder).join(name)).unwrap()).collect()
}

#[test]
fn for_any_workers_instruction_set_or_interruption() {
    let sandbox = Sandbox::with(TINY);
    let all = sandbox.mynah("run suite.toml --out one --jobs 1").exits(0).trained();
    let expected = bits(&sandbox, "one");
    assert_eq!(expected.len(), 3 + 77);
    // The golden scores and policy hashes of every algorithm.
    assert_eq!(sandbox.read("one/runs.csv"), include_str!("../fixtures/tiny-runs.csv"));

    sandbox.mynah("run suite.toml --out two --jobs 2").exits(0);
    assert!(bits(&sandbox, "two") == expected, "two workers");

    for set in ["avx2", "scalar"] {
        let outcome = finish(sandbox.command(&format!("run suite.toml --out {set}")).env("MYNAH_SIMD", set));
        if set == "avx2" && outcome.err.contains("this processor offers") {
            continue;
        }
        outcome.exits(0);
        assert!(sandbox.read(&format!("{set}/timings.csv")).contains(&format!("({set})")));
        assert!(bits(&sandbox, set) == expected, "{set}");
    }

    // Scalar code is slow enough to be caught midway.
    let mut command = sandbox.command("run suite.toml --out killed --jobs 1");
    let mut child = command.env("MYNAH_SIMD", "scalar").stdout(Stdio::null()).stderr(Stdio::piped()).spawn().unwrap();
    BufReader::new(child.stderr.as_mut().unwrap()).lines().nth(9).unwrap().unwrap();
    child.kill().unwrap();
    child.wait().unwrap();
    let resumed = sandbox.mynah("run suite.toml --out killed").exits(0).trained();
    assert!((1..=all - 10).contains(&resumed), "{resumed} of {all}");
    assert!(bits(&sandbox, "killed") == expected, "after a kill");
}

#[test]
fn a_run_is_unchanged_by_its_grid_its_label_and_its_curve() {
    let small = Trained::new(TINY).results.runs;
    let grown = TINY
        .replace("seeds = 2", "seeds = [5, 1, 0]")
        .replace("demos = [2]", "demos = [3, 2]")
        .replace("points = 2, episodes = 1", "points = 7, episodes = 2")
        .replace("gail-trpo", "renamed")
        .replace("[\"trpo\", ", "[\"ppo\", \"trpo\", ");
    let grown = Trained::new(&grown).results.runs;
    assert!(grown.len() > 2 * small.len());
    for mut run in small {
        run.id.algorithm = run.id.algorithm.replace("gail-trpo", "renamed");
        assert!(grown.contains(&run), "{run:?}");
    }
}

#[test]
fn only_what_changed_is_trained_again() {
    let sandbox = Sandbox::with(CLONING);
    assert_eq!(sandbox.run().exits(0).trained(), 3);
    assert_eq!(sandbox.run().exits(0).trained(), 0);
    sandbox.edit(
        "suite.toml",
        "eval.episodes = 5",
        "eval = { episodes = 7, actions = 'sampled', envs = 'CartPole-v1' }",
    );
    assert_eq!(sandbox.run().exits(0).trained(), 0);
    let runs = sandbox.results("out").runs;
    assert!(runs.len() == 6 && runs[5].id.eval_env == "CartPole-v1" && runs[5].metric("return_mean") > Some(200.0));
    sandbox.edit("suite.toml", "updates = 200", "sweep.updates = [200, 100]");
    assert_eq!(sandbox.run().exits(0).trained(), 3);
    assert!(sandbox.read("out/runs.csv").lines().next().unwrap().contains(",eval_env,sweep.updates,"));
}

#[test]
fn comparisons_are_paired() {
    let suite = CLONING.replace("demos = [2]", "demos = [2, 30]").replace("[\"bc\"]", "[\"bc\", \"gail\"]")
        + "[algorithms.gail]\nsteps = 1";
    let trained = Trained::new(&suite);
    let run = |algorithm: &str, demos, seed| {
        trained
            .plan
            .runs
            .iter()
            .find(|run| (run.id.algorithm.as_str(), run.id.demos, run.seed) == (algorithm, Some(demos), seed))
            .unwrap()
    };
    let shown =
        |algorithm, demos, seed| trained.episodes(trained.plan.jobs[run(algorithm, demos, seed).train].inputs[0]);
    assert_eq!(shown("bc", 2, 0), shown("gail", 30, 0)[..2]);
    assert_ne!(shown("bc", 2, 0), shown("bc", 2, 1));

    let starts =
        |job| trained.episodes(job).iter().map(|episode| episode.observations.select(&[0])).collect::<Vec<_>>();
    let first = run("bc", 2, 0);
    for job in [run("gail", 30, 0).evaluate, first.random, first.source.unwrap()] {
        assert_eq!(starts(job), starts(first.evaluate));
    }
    assert!(!starts(first.evaluate).contains(&shown("bc", 2, 0)[0].observations.select(&[0])));
}

#[test]
fn every_learner_resumes_from_a_checkpoint_to_the_same_bits() {
    let (registry, trained) = (Registry::builtin(), Trained::new(TINY));
    let cells = load(TINY, &registry).unwrap().suite.cells;
    for run in trained.plan.runs.iter().filter(|run| run.seed == 0) {
        let (env, algorithm) = (&cells[run.cell].env.choice, &cells[run.cell].algorithm.choice);
        let blueprint = registry.environments()[&env.name].configure(&env.settings).unwrap().1;
        let shown = trained.plan.jobs[run.train].inputs.first().map(|&job| trained.episodes(job)).unwrap_or_default();
        let oracle = || match &trained.plan.jobs[run.train].job {
            Job::Train { oracle: Some(Player::Trained(_, manner)), .. } => {
                let policy = registry.load_policy(&trained.output(trained.plan.jobs[run.train].inputs[1])).unwrap();
                let noisy = Noisy { policy, sampled: true, space: blueprint.spec().actions, noise: manner.noise };
                Some(Oracle { policy: Box::new(noisy), sampled: true })
            }
            Job::Train { oracle: Some(_), .. } => {
                Some(Oracle { policy: blueprint.scripts().pop().unwrap().1, sampled: true })
            }
            _ => None,
        };
        let start = |seed| {
            let given = Given { demonstrations: &shown, oracle: oracle(), rewarder: None };
            registry.algorithms()[&algorithm.name].start(&algorithm.settings, (env, &*blueprint), given, seed).unwrap()
        };
        let mut training = start(0);
        while training.progress() < 1.0 {
            training.advance(&mut Diagnostics::default()).unwrap();
            let checkpoint = training.checkpoint().unwrap();
            training = start(99);
            training.restore(&checkpoint).unwrap();
        }
        assert!(training.saved_policy() == trained.output(run.train), "{}", run.name());
    }
}
