//! `mynah tune`.

use crate::support::Sandbox;

const GRID: &str = "eval.episodes = 5
[[grid]]
envs = 'CartPole-v0'
algorithms = ['bc', 'twin']
experts = 'balance'
demos = 8
[algorithms.twin]
base = 'bc'
activation = 'relu'
[algorithms.bc]
updates = 100
learning_rate = 1e-7
";
const RANGES: &str = "tune.learning_rate = { from = 1e-8, to = 1e-1, log = true }
tune.hidden = [[8], [16, 16]]
[tune]
trials = 14
confirm = 4
";

#[test]
fn it_finds_better_settings_the_same_way_each_time_and_prints_a_block_that_runs() {
    let sandbox = Sandbox::with(&format!("{GRID}{RANGES}"));
    let first = sandbox.mynah("tune suite.toml --out one --jobs 1").exits(0).says("On 4 fresh seeds").says("a gain of");
    // The gain of `bc` is promising on four seeds, and significant only on eight.
    assert!(first.out.contains("On 8 fresh seeds") && !first.out.contains("no clear gain"));
    assert!(!first.err.contains("seed=0") && first.err.contains("seed=1006"));
    assert_eq!(sandbox.mynah("tune suite.toml --out two --jobs 2").exits(0).out, first.out);
    let trials = sandbox.read("one/trials.csv");
    assert_eq!(trials, sandbox.read("two/trials.csv"));
    assert_eq!([",bc,", ",twin,"].map(|label| trials.matches(label).count()), [14, 14]);
    assert!(trials.contains("stopped early,1,") && first.trained() < 2 * (14 * 3 + 8));

    // It goes on from what is stored.
    let folders = std::fs::read_dir(sandbox.path("one/runs")).unwrap().map(|entry| entry.unwrap().path());
    folders
        .filter(|path| path.join("policy.cbor").exists())
        .take(5)
        .for_each(|path| std::fs::remove_dir_all(path).unwrap());
    let resumed = sandbox.mynah("tune suite.toml --out one").exits(0);
    assert_eq!((resumed.trained(), &resumed.out), (5, &first.out));

    sandbox.write("suite.toml", format!("{GRID}{}", first.out));
    sandbox.run().exits(0);
    assert!(
        sandbox.results("out").groups().iter().all(|group| mynah::math::mean(&group.values("normalized_score")) > 0.9)
    );
    assert_eq!(sandbox.read("out/tables/tuning.md").matches("14 trials of up to 3 seeds from 1000").count(), 2);
}

#[test]
fn a_search_with_no_ranges_or_on_reported_seeds_is_refused() {
    Sandbox::with(GRID).mynah("tune suite.toml").exits(2).says("has ranges to tune");
    Sandbox::with(&format!("{GRID}{RANGES}first_seed = 3"))
        .mynah("tune suite.toml")
        .exits(2)
        .says("seeds that the suite reports on");
}

#[test]
fn the_shipped_defaults_are_what_the_search_chose() {
    let (registry, mut checked) = (mynah::Registry::builtin(), 0);
    for search in [
        "rl",
        "imitation",
        "landing",
        "family",
        "family-landing",
        "doors",
        "demonstrated",
        "minecraft",
        "family-crafting",
        "family-traffic",
        "helicopter",
        "family-helicopter",
    ] {
        let text =
            std::fs::read_to_string(crate::support::project(&format!("results/tune-{search}/tuned.toml"))).unwrap();
        let tuned: serde_json::Value = toml::from_str(&text).unwrap();
        for (name, algorithm) in tuned["algorithms"].as_object().unwrap() {
            for (env, chosen) in
                algorithm["env"].as_object().unwrap().iter().filter(|(env, _)| registry.has_environment(env))
            {
                let defaults = registry.algorithms()[name].defaults.resolve(env, &Default::default());
                // Subsampling made the search's task harder, and is no part of the defaults.
                for (key, value) in chosen
                    .as_object()
                    .unwrap()
                    .iter()
                    .filter(|(key, _)| !["tuned", "subsample"].contains(&key.as_str()))
                {
                    assert_eq!(&defaults[key], value, "{key} of {name} on {env}");
                }
                checked += 1;
            }
        }
    }
    assert_eq!(checked, 32 + 40 + 8 + 12 + 10 + 6 + 11 + 16 + 4 + 13);
}
