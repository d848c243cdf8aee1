//! Tables from made-up rows whose statistics are known. `tests/python` opens the pages and compiles the LaTeX.

use mynah::Registry;
use mynah::env::{Scene, View};
use mynah::report::Report;
use mynah::run::{FORMAT, Gallery, Manifest, Results, Row};
use serde_json::json;

use crate::support::{CLONING, Sandbox, load};

const SUITE: &str = "seeds = 4
[[grid]]
envs = 'CartPole-v1'
algorithms = ['bc', 'gail', 'third']
experts = 'balance'
demos = [1, 5]
[algorithms.third]
base = 'gail'
[[table]]
name = 'paper'
columns = 'algorithm'
metrics = 'return_mean'
difference = ['gail', 'bc']
[published.'Someone 2020']
'bc' = { return_mean = 1 }
'bc/demos=5' = { return_mean = 2 }";

/// Results whose returns are these, a row of four seeds a cell. NaN is a failed run.
fn made_up(returns: [[f64; 4]; 6]) -> Results {
    let suite = load(SUITE, &Registry::builtin()).unwrap().suite;
    let (mut runs, mut curves) = (Vec::new(), Vec::new());
    for (cell, returns) in suite.cells.iter().zip(returns) {
        for (seed, value) in returns.into_iter().enumerate() {
            let row = |metrics: &[(&str, f64)]| {
                let metrics = metrics
                    .iter()
                    .filter(|metric| !metric.1.is_nan())
                    .map(|&(name, value)| (name.into(), value))
                    .collect();
                Row {
                    id: cell.id(),
                    seed: Some(seed as u64),
                    metrics,
                    text: [("status".into(), if value.is_nan() { "failed" } else { "ok" }.into())].into(),
                }
            };
            runs.push(row(&[("return_mean", value), ("normalized_score", value / 100.0), ("steps", 900.0)]));
            curves.push(row(&[("normalized_score", value / 100.0), ("steps", 100.0 * (seed + 1) as f64)]));
        }
    }
    let manifest = Manifest {
        format: FORMAT,
        mynah: String::new(),
        code: String::new(),
        rows: Default::default(),
        not_run: 0,
        suite,
    };
    Results { manifest, runs, curves, experts: Vec::new(), timings: Vec::new(), drawings: Default::default() }
}

fn report() -> impl Fn(&str) -> String {
    let files = Report::new(&made_up([
        [10.0, 20.0, 30.0, 40.0],
        [91.0, 97.0, 99.0, 105.0],
        [21.0, 29.0, 41.0, 49.0],
        [96.0, 96.0, 100.0, 100.0],
        [5.0, 45.0, 15.0, 55.0],
        [200.0, 200.0, 200.0, f64::NAN],
    ]))
    .files;
    move |name| String::from_utf8(files.iter().find(|file| file.0 == name).unwrap().1.clone()).unwrap()
}

#[test]
fn bold_marks_the_best_and_what_a_paired_test_cannot_tell_from_it() {
    let table = report()("tables/paper.md");
    let lines: Vec<&str> = table.lines().collect();
    assert_eq!(lines[0], "| Demos | bc | bc (Someone 2020) | gail | third | gail − bc | p |");
    // The first two overlap, but differ by about 10 on every seed.
    assert_eq!(
        lines[2],
        "| 1 | 25.00 ± 12.91 | 1.00 | **35.00 ± 12.44** | **30.00 ± 23.80** | 10.00 \\[8.16, 11.84\\] | &lt;0.001 |"
    );
    assert_eq!(
        lines[3],
        "| 5 | **98.00 ± 5.77** | 2.00 | **98.00 ± 2.31** | 200.00 ± 0.00 (1 of 4 failed) | 0.00 \\[−6.62, 6.62\\] | 1.000 |"
    );
    assert!(lines[5].contains("over 4 seeds") && lines[5].contains("paired by seed and corrected by Holm's method"));
}

#[test]
fn the_csv_holds_the_numbers_and_the_page_opens_with_the_answer() {
    let file = report();
    assert!(
        file("tables/paper.csv").starts_with("Demos,bc,bc sd,bc seeds,bc failed,")
            && file("tables/paper.csv").contains("\n1,25,12.909945,4,0,")
    );
    let page = file("report.md");
    assert!(
        page.contains("- bc learned 1 of 1 task, from 5 demonstrations.")
            && page.contains("- third is undecided on 1 task, where a run crashed")
    );
    assert!(page.find("## The answer") < page.find("## Failures") && page.contains("**1 run failed.**"));
    // Seed 0 of bc from 5 never reaches 0.95, and the others do at steps 200, 300 and 400.
    assert!(file("tables/summary.md").contains("| 350 \\[200, never\\] |"));
}

#[test]
fn cells_with_other_demonstrations_are_never_set_side_by_side() {
    let sandbox = Sandbox::with(&format!(
        "{CLONING}[[grid]]\nenvs = 'CartPole-v0'\nalgorithms = 'twin'\nexperts = 'wobble'\n[algorithms.twin]\nbase = 'bc'"
    ));
    sandbox.run().exits(0);
    let table = sandbox.read("out/tables/scores.md");
    assert!(table.contains("| balance |") && table.contains("| wobble |") && !table.contains("**"), "{table}");
}

#[test]
fn a_report_is_rebuilt_from_the_committed_files_alone() {
    let sandbox = Sandbox::with(&CLONING.replace("curves.points = 0", ""));
    let printed = sandbox.run().exits(0).out;
    let page = sandbox.read("out/report.html");
    for name in ["manifest.json", "runs.csv", "experts.csv", "curves.csv", "timings.csv"] {
        sandbox.write(&format!("copy/{name}"), sandbox.read(&format!("out/{name}")));
    }
    assert_eq!(sandbox.mynah("report copy").exits(0).out, printed);
    assert!(sandbox.read("copy/report.html") == page);
    assert!(
        std::fs::read(sandbox.path("copy/plots/success-cartpole-v0-expert-balance.png"))
            .unwrap()
            .starts_with(b"\x89PNG")
    );
    sandbox.edit("copy/runs.csv", ",ok,0,", ",ok,1e308,");
    sandbox.mynah("report copy").exits(2).says("row 1: `steps` is beyond ±1e100");
    sandbox.edit("copy/runs.csv", ",ok,1e308,", ",ok,none,");
    sandbox.mynah("report copy").exits(2).says("row 1: `steps` is not a number");
}

#[test]
fn two_folders_are_compared_cell_by_cell() {
    let sandbox = Sandbox::with(CLONING);
    sandbox.mynah("run suite.toml --out before").exits(0);
    sandbox.edit("suite.toml", "updates = 200", "updates = 1\nlearning_rate = 1e-9");
    sandbox.mynah("run suite.toml --out after").exits(0);
    sandbox.mynah("report before after").exits(0).says("Changes");
    let [before, after] =
        ["before", "after"].map(|folder| mynah::math::mean(&sandbox.results(folder).groups()[0].values("return_mean")));
    let table = sandbox.read("before-vs-after/tables/changes.md");
    assert!(after < before && table.contains(&format!("| −{:.2} \\[", before - after)), "{table}");
    assert!(sandbox.read("before-vs-after/report.html").contains("bc (results=after)"));
}

#[test]
fn a_sweep_is_plotted_for_more_counts_of_demonstrations_than_there_are_colours() {
    let suite = CLONING.replace("demos = [2]", "demos = [1, 2, 3, 4, 5, 6, 7, 8, 9]");
    let sandbox = Sandbox::with(&suite.replace("updates = 200", "sweep.updates = [1, 2]"));
    sandbox.run().exits(0);
    let plots = std::fs::read_dir(sandbox.path("out/plots")).unwrap().map(|entry| entry.unwrap().file_name());
    let sweeps =
        plots.map(|name| name.into_string().unwrap()).filter(|name| name.starts_with("sweep") && name.ends_with("svg"));
    let drawn = String::from_iter(sweeps.map(|name| sandbox.read(&format!("out/plots/{name}"))));
    assert!((2..=9).all(|count| drawn.contains(&format!("{count} demos (3 seeds)"))));
}

#[test]
fn odd_labels_and_empty_or_endless_ranges_are_drawn() {
    let mut results = made_up([[1.0, 2.0, 3.0, 4.0]; 6]);
    let view = View::from_above(0, [0.0; 2], [[0.0, 1.0]; 2]);
    results.drawings.galleries.push(Gallery::new(
        String::new(),
        &Scene { views: vec![view], traces: vec![], locate: None },
        vec![],
    ));
    let signal = |panels| json!({ "name": "\u{1}\u{ffff}", "panels": panels, "intended": [[0, 0], [3e38, -3e38]] });
    let study = json!({ "values": [signal(json!([[], []])), signal(json!([[[[0, 0], [1, 1]]], []]))], "errors": [] });
    results.drawings.alignments.push((String::new(), serde_json::from_value(study).unwrap()));
    assert!(Report::new(&results).files.iter().any(|(name, _)| name == "plots/alignment.png"));
}
