//! Gathers stored records into the rows of results.

use std::collections::BTreeSet;
use std::path::{Path, PathBuf, absolute};

use super::job::{POLICY, Record, code_identity};
use super::{FORMAT, Manifest, Metrics, PlannedRun, Results, Row, Runner};
use crate::metrics::{Measures, Scale, Scores};
use crate::suite::{CellId, Origin, Suite};

/// The label of the random policy in `experts.csv`, whose `kind` is also this.
pub const RANDOM: &str = "random";

/// Known numbers by name. Fractions keep seven digits, which is all that a learner's floats hold.
fn metrics<'a>(values: impl IntoIterator<Item = (&'a str, Option<f64>)>) -> Metrics {
    let short = |value: f64| if value.fract() == 0.0 { value } else { crate::math::shortened(value, 6) };
    values
        .into_iter()
        .filter_map(|(name, value)| Some((name.into(), short(value.filter(|value| value.is_finite())?))))
        .collect()
}

fn scored(scores: Option<Scores>, scale: Option<Scale>) -> [(&'static str, Option<f64>); 6] {
    let total = scores.and_then(|scores| scores.return_mean);
    [
        ("return_mean", total),
        ("normalized_score", scale.zip(total).map(|(scale, total)| scale.normalize(total))),
        ("success_rate", scores.and_then(|scores| scores.success_rate)),
        ("length_mean", scores.map(|scores| scores.length_mean)),
        ("return_std", scores.and_then(|scores| scores.return_std)),
        ("action_rate", scores.and_then(|scores| scores.action_rate)),
    ]
}

fn named(numbers: &Metrics) -> impl Iterator<Item = (&str, Option<f64>)> {
    numbers.iter().map(|(name, &value)| (name.as_str(), Some(value)))
}

fn row(id: &CellId, seed: Option<u64>, metrics: Metrics, text: &[(&str, &str)]) -> Row {
    let text = text.iter().filter(|(_, value)| !value.is_empty()).map(|&(name, value)| (name.into(), value.into()));
    Row { id: id.clone(), seed, metrics, text: text.collect() }
}

fn status(record: &Record) -> [(&str, &str); 2] {
    [
        ("status", if record.failure.is_some() { "failed" } else { "ok" }),
        ("failure", record.failure.as_deref().unwrap_or("")),
    ]
}

impl Runner<'_> {
    /// The results of every run of the plan that is stored. `folder` is where they will be kept.
    pub fn collect(&self, suite: &Suite, folder: &Path) -> Results {
        let (mynah, code) = (env!("CARGO_PKG_VERSION").into(), code_identity(self.registry).into());
        let manifest =
            Manifest { format: FORMAT, mynah, code, not_run: 0, rows: Default::default(), suite: suite.clone() };
        let mut results = Results {
            manifest,
            runs: vec![],
            experts: vec![],
            curves: vec![],
            timings: vec![],
            drawings: Default::default(),
        };
        let records = |run: &PlannedRun| run.jobs().map(|place| self.read_record(place)).collect::<Option<Vec<_>>>();

        // A seed counts once it is evaluated everywhere, so that the manifest can list the runs by seed alone.
        let is_stored = |run: &PlannedRun| match suite.folder {
            // Only reading a record tells whether it is out of date.
            Some(_) => self.is_stored(run),
            None => run.jobs().all(|place| self.store.folder(&self.plan.jobs[place].key).exists()),
        };
        let mut missing: BTreeSet<_> =
            self.plan.runs.iter().filter(|run| !is_stored(run)).map(|run| (run.cell, run.seed)).collect();
        let mut listed = BTreeSet::new();
        for run in &self.plan.runs {
            match records(run).filter(|_| !missing.contains(&(run.cell, run.seed))) {
                Some(records) => self.add(run, &records, suite, &mut results, &mut listed),
                None => drop(missing.insert((run.cell, run.seed))),
            }
        }

        results.manifest.not_run = missing.len();
        let from_results =
            |path: &PathBuf| pathdiff::diff_paths(absolute(Path::new(".").join(path)).ok()?, absolute(folder).ok()?);
        results.manifest.suite.folder = suite.folder.as_ref().and_then(from_results);
        let cells = &mut results.manifest.suite.cells;
        for (index, cell) in cells.iter_mut().enumerate() {
            cell.seeds.retain(|&seed| !missing.contains(&(index, seed)));
            if let Some(Origin::File { path, .. }) = cell.expert.as_mut().map(|expert| &mut expert.origin) {
                *path = path.as_ref().and_then(from_results);
            }
        }
        cells.retain(|cell| !cell.seeds.is_empty());
        results.drawings = self.drawings(suite, &results);
        results
    }

    fn add(
        &self,
        run: &PlannedRun,
        records: &[Record],
        suite: &Suite,
        results: &mut Results,
        listed: &mut BTreeSet<(CellId, usize)>,
    ) {
        let (train, evaluation, random, source) = (&records[0], &records[1], &records[2], records.get(3));
        let scale = random
            .scores
            .zip(source.and_then(|source| source.scores))
            .and_then(|(random, source)| Scale::new(&random, &source));
        let (id, seed, steps) = (&run.id, Some(run.seed), ("steps", Some(train.steps as f64)));

        let solved = ("steps_to_solve", train.steps_to_solve.map(|steps| steps as f64));
        let text = [&status(evaluation)[..], &[("policy_sha256", train.files.get(POLICY).map_or("", String::as_str))]]
            .concat();
        results.runs.push(row(
            id,
            seed,
            metrics(
                scored(evaluation.scores, scale)
                    .into_iter()
                    .chain([steps, solved])
                    .chain(named(&train.details))
                    .chain(named(&evaluation.details)),
            ),
            &text,
        ));

        let expert = suite.cells[run.cell].expert.as_ref().zip(run.source.zip(source));
        let expert = expert.map(|(expert, (place, record))| {
            let seed = seed.filter(|_| !matches!(expert.origin, Origin::File { .. }));
            (expert.label.as_str(), expert.kind.name(), seed, place, record)
        });
        for (label, kind, seed, place, record) in expert.into_iter().chain([(RANDOM, RANDOM, seed, run.random, random)])
        {
            // An expert that is evaluated away from where it trained is listed with both.
            let env = if kind == "rl" { &id.env } else { &id.eval_env };
            let id =
                CellId { env: env.clone(), eval_env: id.eval_env.clone(), expert: label.into(), ..CellId::default() };
            if listed.insert((id.clone(), place)) {
                let episodes = ("episodes", record.scores.map(|scores| scores.episodes as f64));
                let numbers =
                    metrics(scored(record.scores, None).into_iter().chain([episodes]).chain(named(&record.details)));
                results.experts.push(row(&id, seed, numbers, &[&status(record)[..], &[("kind", kind)]].concat()));
            }
        }

        if id.eval_env == id.env {
            // Some starts are harder than others, so a curve is held against the same few that it was measured on.
            let few = |record: &Record| match record.returns.get(..suite.curves.episodes) {
                Some(returns) => Some(Scores::of(
                    &returns
                        .iter()
                        .map(|&total| Measures { total_reward: Some(total.into()), ..Measures::default() })
                        .collect::<Vec<_>>(),
                )),
                None => record.scores,
            };
            let scale = scale.map(|whole| {
                few(random)
                    .zip(source.and_then(few))
                    .and_then(|(random, source)| Scale::new(&random, &source))
                    .unwrap_or(whole)
            });
            for point in &train.curve {
                let own = [
                    ("progress", Some(point.progress)),
                    ("steps", Some(point.steps as f64)),
                    ("training_return", point.training.and_then(|scores| scores.return_mean)),
                    ("training_length", point.training.map(|scores| scores.length_mean)),
                ];
                let numbers =
                    named(&point.diagnostics).chain(scored(point.scores, scale).into_iter().take(4)).chain(own);
                results.curves.push(row(id, seed, metrics(numbers), &[]));
            }
            let times =
                metrics([steps, ("seconds", Some(train.seconds)), ("train_seconds", Some(train.train_seconds))]);
            let folder = format!("runs/{}", self.plan.jobs[run.train].key.0);
            results.timings.push(row(id, seed, times, &[("machine", &train.machine), ("folder", &folder)]));
        }
    }
}
