//! What sets the learners from demonstrations apart: what they are given, and what they make of it.

use crate::support::{Sandbox, Trained};

const ROCK: &str = "seeds = 1\ncurves.points = 0\n[[grid]]\nenvs = 'MountainCar-v0'\nalgorithms = ['bco', 'gaifo']\nexperts = 'file'\ndemos = 3\n\
                    [experts.file]\nfile = 'rock.csv'\n[algorithms]\nbco = { steps_before = 800, alpha = 0.5, rounds = 3, updates = 50 }\ngaifo.steps = 4096";

/// A sandbox with `rock.csv`, which holds episodes of a clone of the script.
fn with_a_file() -> Sandbox {
    let sandbox = Sandbox::with("seeds = 1\n[[grid]]\nenvs = 'MountainCar-v0'\nalgorithms = 'bc'\nexperts = 'rock'");
    sandbox.mynah("run suite.toml --out source").exits(0);
    sandbox.mynah("replay source -n 4 --save rock.csv").exits(0);
    sandbox.write("suite.toml", ROCK);
    sandbox
}

#[test]
fn learners_from_states_give_the_same_bits_without_the_actions_and_count_their_steps_apart() {
    let sandbox = with_a_file();
    sandbox.run().exits(0);
    let with = sandbox.results("out").runs;
    let counts = with.iter().map(|run| ["steps_before", "steps_after", "steps"].map(|name| run.metric(name).unwrap()));
    assert_eq!(Vec::from_iter(counts), [[800.0, 1200.0, 2000.0], [0.0, 4096.0, 4096.0]]);

    let text = sandbox.read("rock.csv");
    let action = text.lines().next().unwrap().split(',').position(|name| name == "action_0").unwrap();
    let strip = |line: &str| {
        Vec::from_iter(line.split(',').enumerate().filter(|cell| cell.0 != action).map(|cell| cell.1)).join(",") + "\n"
    };
    sandbox.write("rock.csv", text.lines().map(strip).collect::<String>());
    assert_eq!(sandbox.run().exits(0).trained(), 2);
    for (with, without) in with.iter().zip(sandbox.results("out").runs) {
        assert_eq!(with.text("policy_sha256"), without.text("policy_sha256"));
    }
    sandbox.edit("suite.toml", "'bco', ", "'sqil', ");
    sandbox.run().exits(2).says("`sqil` needs actions");
}

#[test]
fn dagger_refuses_a_file() {
    let sandbox = with_a_file();
    sandbox.edit("suite.toml", "'bco', ", "'dagger', ");
    sandbox.run().exits(2).says("`file` is a file, which cannot be asked");
}

#[test]
fn dagger_learns_what_its_demonstration_lacks_and_counts_its_queries() {
    let trained = Trained::new(
        "seeds = 2\ncurves.points = 0\neval.episodes = 15\n[[grid]]\nenvs = 'Doors-v0'\nalgorithms = ['bc', 'dagger']\ndemos = 1\n\
         [algorithms.dagger]\nrounds = 20\nslots = 16",
    );
    assert!(trained.mean("dagger", "return_mean") > 16.0 && trained.mean("bc", "return_mean") < 12.0);
    assert_eq!(trained.mean("dagger", "queries"), 20.0 * 16.0 * 32.0);
}

#[test]
fn each_falls_or_balances_as_its_expert_does() {
    const METHODS: [&str; 6] = ["airl", "infogail", "gaifo", "dac", "sqil", "iq-learn"];
    let trained = Trained::new(&format!(
        "seeds = 2\ncurves.points = 0\neval.episodes = 20\n[[grid]]\nenvs = 'CartPole-v0'\nalgorithms = {METHODS:?}\nexperts = ['push-left', 'balance']"
    ));
    for run in &trained.results.runs {
        let length = run.metric("length_mean").unwrap();
        assert!(if run.id.expert == "balance" { length > 180.0 } else { length < 12.0 }, "{}: {length}", run.id);
    }
}

#[test]
fn dqfd_acts_well_before_its_first_step_only_with_its_margin_loss() {
    let trained = Trained::new(
        "seeds = 2\ncurves = { points = 20, episodes = 5 }\n[[grid]]\nenvs = 'MountainCar-v0'\nalgorithms = ['dqfd', 'plain', 'dropped']\nexperts = 'rock'\n\
         [algorithms]\ndqfd = { steps = 2000, margin_weight = 1 }\nplain = { base = 'dqfd', margin_weight = 0 }\ndropped = { base = 'dqfd', keep_demonstrations = false }",
    );
    let at = |algorithm: &str, has_stepped: bool, metric| {
        let points = trained.results.curves.iter().filter(|point| point.id.algorithm == algorithm);
        points.rev().find(|point| (point.metric("steps") > Some(0.0)) == has_stepped).unwrap().metric(metric).unwrap()
    };
    assert!(at("dqfd", false, "success_rate") == 1.0 && at("plain", false, "success_rate") < 0.5);
    assert!(at("dqfd", true, "demonstration_share") > 0.3 && at("dropped", true, "demonstration_share") == 0.0);
}
