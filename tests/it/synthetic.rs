//! Results with chosen scores, for tests of what reports and checks conclude from them.

use std::collections::BTreeMap;

use mynah::Registry;
use mynah::report::Report;
use mynah::run::{FORMAT, Manifest, Results, Row};
use mynah::suite::CellId;

use crate::support::load;

/// The random policy's return. The expert's is 100 more.
pub const RANDOM_RETURN: f64 = 20.0;

/// A run's normalized score, or the cause of its failure.
pub type RunOutcome = Result<f64, &'static str>;

fn create_row(id: CellId, seed: Option<u64>, metrics: &[(&str, f64)], text: &[(&str, &str)]) -> Row {
    Row {
        id,
        seed,
        metrics: metrics.iter().map(|&(name, value)| (name.into(), value)).collect(),
        text: text.iter().map(|&(name, value)| (name.into(), value.into())).collect(),
    }
}

fn create_expert_row(label: &str, kind: &str, seed: Option<u64>, metrics: &[(&str, f64)]) -> Row {
    let env = String::from("CartPole-v1");
    let id = CellId { eval_env: env.clone(), env, expert: label.into(), ..CellId::default() };
    create_row(id, seed, metrics, &[("kind", kind), ("status", "ok")])
}

/// Returns results of GAIL with a row of `outcomes` for each of 1, 2, … demonstrations, and a column for each seed.
/// Each curve is at 0.5 after 100 steps, and at the final score after 200. `extra_toml` is appended to the suite.
pub fn create_results(outcomes: &[&[RunOutcome]], extra_toml: &str) -> Results {
    let seed_count = outcomes[0].len();
    let demos = Vec::from_iter(1..=outcomes.len());
    let grid = format!("envs = 'CartPole-v1'\nalgorithms = 'gail'\nexperts = 'balance'\ndemos = {demos:?}");
    let text = format!("seeds = {seed_count}\n[[grid]]\n{grid}\n{extra_toml}");
    let suite = load(&text, &Registry::builtin()).unwrap().suite;
    let list_metrics = |score: f64, steps: f64| {
        let total = RANDOM_RETURN + 100.0 * score;
        [("normalized_score", score), ("return_mean", total), ("success_rate", 1.0), ("steps", steps)]
    };
    let mut runs = Vec::new();
    let mut curves = Vec::new();
    for (cell, cell_outcomes) in suite.cells.iter().zip(outcomes) {
        for (seed, outcome) in (0..).map(Some).zip(*cell_outcomes) {
            curves.push(create_row(cell.id(), seed, &list_metrics(0.5, 100.0), &[]));
            match *outcome {
                Ok(score) => {
                    runs.push(create_row(cell.id(), seed, &list_metrics(score, 200.0), &[("status", "ok")]));
                    curves.push(create_row(cell.id(), seed, &list_metrics(score, 200.0), &[]));
                }
                Err(cause) => {
                    let text = [("status", "failed"), ("failure", cause)];
                    runs.push(create_row(cell.id(), seed, &[("steps", 150.0)], &text));
                }
            }
        }
    }
    let mut experts = Vec::new();
    for (label, kind, total) in [("balance", "scripted", RANDOM_RETURN + 100.0), ("random", "random", RANDOM_RETURN)] {
        let metrics = [("episodes", 100.0), ("return_mean", total), ("return_std", 1.0), ("success_rate", 0.0)];
        experts.extend((0..seed_count as u64).map(|seed| create_expert_row(label, kind, Some(seed), &metrics)));
    }
    let manifest =
        Manifest { format: FORMAT, mynah: String::new(), code: String::new(), rows: [].into(), not_run: 0, suite };
    Results { manifest, runs, curves, experts, timings: Vec::new(), drawings: Default::default() }
}

/// Replaces the expert by a file with the same mean return.
pub fn use_file_expert(results: &mut Results, episode_count: usize, return_std: f64) {
    results.experts.retain(|row| row.text("kind") == "random");
    let metrics =
        [("episodes", episode_count as f64), ("return_mean", RANDOM_RETURN + 100.0), ("return_std", return_std)];
    results.experts.insert(0, create_expert_row("balance", "human", None, &metrics));
}

/// The files of a report, by path.
pub struct ReportFiles(BTreeMap<String, Vec<u8>>);

impl ReportFiles {
    pub fn new(results: &Results) -> Self {
        Self(Report::with(results, |_| Vec::new()).files.into_iter().collect())
    }

    pub fn read_text(&self, path: &str) -> &str {
        std::str::from_utf8(&self.0[path]).unwrap()
    }

    /// Returns the number in `column` of the first row of a table.
    #[track_caller]
    pub fn read_number(&self, table: &str, column: &str) -> f64 {
        let text = self.read_text(&format!("tables/{table}.csv"));
        let mut reader = csv::Reader::from_reader(text.as_bytes());
        let row: BTreeMap<String, String> = reader.deserialize().next().unwrap().unwrap();
        row.get(column).unwrap_or_else(|| panic!("no column `{column}` in:\n{text}")).parse().unwrap()
    }

    #[track_caller]
    pub fn assert_page_contains(&self, expected: &str) {
        let page = self.read_text("report.md");
        assert!(page.contains(expected), "no `{expected}` in:\n{page}");
    }
}
