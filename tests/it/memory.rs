//! What cannot fit in memory is refused in advance or fails alone, and concurrent jobs stay within the limit.

use mynah::Registry;

use crate::support::{Sandbox, load};

/// CartPole's `balance` script never terminates, so each demonstration has `horizon` steps of 24 bytes.
fn create_suite(demos: &str, horizon: usize) -> String {
    format!(
        "seeds = 1\neval.episodes = 1\ncurves.points = 0\n\
         [[grid]]\nenvs = 'CartPole-v1'\nalgorithms = 'bc'\nexperts = 'balance'\ndemos = {demos}\n\
         [envs.CartPole-v1]\nhorizon = {horizon}\n[algorithms.bc]\nupdates = 1\n"
    )
}

#[test]
fn rejects_demonstrations_and_evaluations_above_the_limit() {
    let oversized = create_suite("[10000]", 100_000);
    let kept_episodes =
        create_suite("1", 100_000).replace("eval.episodes = 1", "eval = { episodes = 9000, keep = 9000 }");
    for (suite, setting) in [
        (oversized.clone(), "`demos`"),
        (oversized.replace("balance", "ppo"), "`demos`"),
        (oversized.replace("balance", "ppo").replace("CartPole", "Pendulum"), "`demos`"),
        (kept_episodes, "`eval.keep`"),
    ] {
        let message = load(&suite, &Registry::builtin()).err().expect(&suite).to_string();
        assert!(message.contains("past the limit of 4 GiB"), "{message}");
        assert!(message.contains(setting) && message.contains("`horizon`"), "{message}");
    }
    Sandbox::with(&oversized).run_with_limits("ulimit -v 1500000", "run suite.toml").exits(2).says("suite.toml:8:");
}

#[test]
fn accepts_episodes_that_end_long_before_a_large_horizon() {
    let suite = create_suite("[10000]", 100_000);
    let mountain_car = suite.replace("CartPole-v1", "MountainCar-v0").replace("balance", "dqn");
    load(&mountain_car, &Registry::builtin()).unwrap();
    load("[[grid]]\nenvs = 'CartPole-v1'\nalgorithms = 'ppo'\n[envs.CartPole-v1]\nhorizon = 1e7", &Registry::builtin())
        .unwrap();
    Sandbox::with(&suite.replace("balance", "push-left"))
        .run_with_limits("ulimit -v 500000", "run suite.toml")
        .exits(0);
}

#[cfg(target_os = "linux")]
#[test]
fn rejects_a_suite_in_which_nothing_fits_the_process_limit() {
    let replay = "[[grid]]\nenvs = 'CartPole-v1'\nalgorithms = 'dqn'\n[algorithms.dqn]\nsteps = 1e7\nbuffer_size = 1e7";
    for (suite, setting) in [(create_suite("1000", 10_000), "`demos`"), (replay.into(), "`buffer_size`")] {
        for limit in ["ulimit -v 400000", "ulimit -d 400000"] {
            let outcome = Sandbox::with(&suite).run_with_limits(limit, "run suite.toml");
            assert_eq!(outcome.exits(2).says("of memory is available").says(setting).trained(), 0);
        }
    }
}

#[cfg(target_os = "linux")]
#[test]
fn an_oversized_run_fails_alone_and_is_retried() {
    // The 150 demonstrations can be generated but not trained on. The 2000 cannot be generated.
    let sandbox = Sandbox::with(&create_suite("[1, 150, 2000]", 10_000));
    sandbox.run_with_limits("ulimit -v 400000", "run suite.toml --out out").exits(1).says("Summary");
    let runs = sandbox.results("out").runs;
    assert_eq!(runs.iter().map(|run| run.text("status")).collect::<Vec<_>>(), ["ok", "failed", "failed"]);
    for run in &runs[1..] {
        assert!(run.text("failure").contains("not enough memory") && run.text("failure").contains("`demos`"));
    }
    sandbox.mynah("run suite.toml --out out --only demos=150");
    assert_eq!(sandbox.results("out").runs[1].text("status"), "ok");
}

#[cfg(target_os = "linux")]
#[test]
fn starts_only_as_many_jobs_as_fit() {
    // Each run peaks at about 170 MiB, so six at once would exceed either limit.
    for limit in ["ulimit -v 700000", "ulimit -d 600000"] {
        let sandbox = Sandbox::with(&create_suite("110", 10_000).replace("seeds = 1", "seeds = 6"));
        assert_eq!(sandbox.run_with_limits(limit, "run suite.toml --jobs 64").exits(0).trained(), 6);
    }
}
