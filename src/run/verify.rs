//! Trains stored runs again from their manifest, past every cache, and compares.

use std::collections::{BTreeMap, BTreeSet};
use std::path::Path;

use super::{Plan, Results, Row, code_identity};
use crate::bridge::{ExecPermission, describe_command, describe_env_code};
use crate::demos::Shelves;
use crate::error::Error;
use crate::registry::{COMMAND, Registry};
use crate::seed::Seed;
use crate::settings::Settings;
use crate::suite::{Cell, CellId, Choice, Files, Origin, Suite};

/// What training a run again showed.
#[derive(Clone, Debug, PartialEq)]
pub enum Verdict {
    /// The same policy and the same numbers.
    Identical,
    /// The same code gave something else, as described.
    Mismatch(String),
    /// Other code gave something else, as described.
    ChangedByOtherCode(String),
    /// It could not be trained, for want of this.
    InputMissing(String),
}

/// Stored results, and the part of them to train again.
pub struct Verification {
    stored: Results,
    missing: Vec<(String, Verdict)>,
    same_code: bool,
    /// The chosen runs.
    pub suite: Suite,
    /// Their demonstration files.
    pub files: Files,
    /// Their jobs.
    pub plan: Plan,
}

impl Results {
    /// Describes each program and Python module that verifying these results would run.
    pub fn list_external_code(&self) -> BTreeSet<String> {
        let mut descriptions = BTreeSet::new();
        for cell in &self.manifest.suite.cells {
            let envs = cell.also_in.iter().chain([&cell.env]);
            descriptions.extend(envs.filter_map(|env| describe_env_code(&env.choice)));

            let mut algorithms = vec![&cell.algorithm.choice];
            algorithms.extend(cell.retrain.as_ref().map(|algorithm| &algorithm.choice));
            if let Some(Origin::Trained { algorithm, .. }) = cell.expert.as_ref().map(|expert| &expert.origin) {
                algorithms.push(algorithm);
            }
            for algorithm in algorithms.into_iter().filter(|algorithm| algorithm.name == COMMAND) {
                descriptions.insert(describe_command(algorithm.settings.get("command").unwrap_or_default()));
            }
        }
        descriptions
    }
}

impl Verification {
    /// Plans all runs of a results folder, or a sample of them that is the same each time.
    /// Fails before anything runs if they name code that `permission` does not allow.
    pub fn new(
        folder: &Path,
        sample: Option<usize>,
        permission: ExecPermission,
        registry: &Registry,
        shelves: &Shelves,
    ) -> Result<Self, Error> {
        let stored = Results::read(folder)?;
        let mut suite = stored.manifest.suite.clone();
        let all: Vec<_> = suite
            .cells
            .iter()
            .enumerate()
            .flat_map(|(index, cell)| cell.seeds.iter().map(move |&seed| (index, seed)))
            .collect();
        let order = Seed::new(0).stream("verify").permutation(all.len());
        let chosen: BTreeSet<_> = order.iter().take(sample.unwrap_or(all.len())).map(|&place| all[place]).collect();

        let mut same_code = stored.manifest.code == code_identity(registry);
        let programs =
            suite.folder.as_ref().map(|path| folder.join(path)).filter(|path| path.is_dir()).unwrap_or_default();
        permission.check_code(&stored.list_external_code(), folder, &programs)?;
        let (mut files, mut missing) = (Files::default(), Vec::new());
        for (index, cell) in suite.cells.iter_mut().enumerate() {
            cell.seeds.retain(|&seed| chosen.contains(&(index, seed)));
            if !cell.seeds.is_empty()
                && let Err(cause) =
                    prepare(cell, [folder, &programs], permission, registry, shelves, &mut files, &mut same_code)
            {
                let id = cell.id();
                missing.extend(cell.seeds.drain(..).map(|seed| (id.run(seed), Verdict::InputMissing(cause.clone()))));
            }
        }
        suite.cells.retain(|cell| !cell.seeds.is_empty());
        Ok(Self { plan: Plan::new(&suite, registry)?, stored, missing, same_code, suite, files })
    }

    /// The verdict on each chosen run, given what training it again gave.
    pub fn judge(&self, fresh: &Results) -> Vec<(String, Verdict)> {
        let stored = &self.stored;
        let [runs, curves, experts] = [
            ("runs.csv", &stored.runs, &fresh.runs),
            ("curves.csv", &stored.curves, &fresh.curves),
            ("experts.csv", &stored.experts, &fresh.experts),
        ]
        .map(|(file, old, new)| {
            // Newer code may add a column, and that is no change.
            let known = old.iter().chain(new.iter().filter(|_| self.same_code));
            Pair {
                file,
                stored: by_run(old),
                fresh: by_run(new),
                columns: known.flat_map(|row| row.metrics.keys()).collect(),
            }
        });
        let verdict = |row: &Row, change: Option<String>| {
            let name = row.id.run(row.seed.unwrap_or_default());
            (
                name,
                change.map_or(
                    Verdict::Identical,
                    if self.same_code { Verdict::Mismatch } else { Verdict::ChangedByOtherCode },
                ),
            )
        };
        let verdicts = fresh.runs.iter().map(|run| verdict(run, runs.change(run).or_else(|| curves.change(run))));
        let verdicts =
            verdicts.chain(fresh.experts.iter().filter_map(|row| Some(verdict(row, Some(experts.change(row)?)))));
        let listed: BTreeSet<_> = (self.stored.manifest.suite.cells.iter())
            .flat_map(|cell| cell.seeds.iter().map(|&seed| (cell.id(), Some(seed))))
            .collect();
        let is_listed =
            |row: &&Row| listed.contains(&(CellId { eval_env: row.id.env.clone(), ..row.id.clone() }, row.seed));
        let strays = self.stored.runs.iter().filter(|row| !is_listed(row));
        let strays = strays.map(|row| {
            (row.id.run(row.seed.unwrap_or_default()), Verdict::Mismatch("the manifest does not list it".into()))
        });
        verdicts.chain(strays).chain(self.missing.iter().cloned()).collect()
    }
}

/// Fills in any setting that is newer than the manifest, finds the cell's file, and notes whether the
/// code that it runs in other processes is still the same.
fn prepare(
    cell: &mut Cell,
    [folder, programs]: [&Path; 2],
    permission: ExecPermission,
    registry: &Registry,
    shelves: &Shelves,
    files: &mut Files,
    same_code: &mut bool,
) -> Result<(), String> {
    let absent = |name: &str| format!("this mynah has no `{name}`");
    let mut note = |choice: &mut Choice, settings: Settings| {
        *same_code &= ["packages", "sha256"].iter().all(|key| choice.settings.get(*key) == settings.get(*key));
        choice.settings = settings;
    };
    let mut open = |env: &mut Choice| {
        env.folder = permission.choose_directory(env, programs);
        registry.open(env).map(|(settings, blueprint)| (note(env, settings), blueprint).1)
    };
    cell.also_in.iter_mut().try_for_each(|env| open(&mut env.choice).map(drop))?;
    let blueprint = open(&mut cell.env.choice)?;
    let mut complete = |algorithm: &mut Choice| {
        let registered = registry.algorithms().get(&algorithm.name).ok_or_else(|| absent(&algorithm.name))?;
        let settings = registered.configure(&cell.env.choice.name, &algorithm.settings)?;
        registered.identify(settings, programs).map(|settings| note(algorithm, settings))
    };
    complete(&mut cell.algorithm.choice)?;
    cell.retrain.iter_mut().try_for_each(|fresh| complete(&mut fresh.choice))?;
    match cell.expert.as_mut().map(|expert| &mut expert.origin) {
        Some(Origin::Trained { algorithm, .. }) => complete(algorithm),
        Some(Origin::File { path, url, sha256, reading }) => {
            let path = path.as_ref().map(|path| folder.join(path));
            files
                .load((path.as_deref(), url.as_deref(), Some(sha256)), reading, &cell.env, &*blueprint, shelves)
                .map(drop)
        }
        _ => Ok(()),
    }
}

type ByRun<'a> = BTreeMap<(&'a CellId, Option<u64>), Vec<&'a Row>>;

fn by_run(rows: &[Row]) -> ByRun<'_> {
    let mut groups = BTreeMap::<_, Vec<_>>::new();
    rows.iter().for_each(|row| groups.entry((&row.id, row.seed)).or_default().push(row));
    groups
}

/// One file of results, as stored and as made again.
struct Pair<'a> {
    file: &'static str,
    stored: ByRun<'a>,
    fresh: ByRun<'a>,
    columns: BTreeSet<&'a String>,
}

impl Pair<'_> {
    /// The first value of this run that was not reproduced.
    fn change(&self, run: &Row) -> Option<String> {
        let Self { file, columns, .. } = self;
        let [stored, fresh] =
            [&self.stored, &self.fresh].map(|rows| rows.get(&(&run.id, run.seed)).cloned().unwrap_or_default());
        if stored.len() != fresh.len() {
            return Some(format!("{file} has {} rows for it, not {}", stored.len(), fresh.len()));
        }
        stored.iter().zip(fresh).find_map(|(old, new)| {
            let shown = |value: Option<f64>| value.map_or("blank".into(), |value| value.to_string());
            let numbers = columns.iter().map(|&name| (name, shown(old.metric(name)), shown(new.metric(name))));
            let texts =
                old.text.keys().chain(new.text.keys()).map(|name| (name, old.text(name).into(), new.text(name).into()));
            let (name, old, new) = numbers.chain(texts).find(|(_, old, new)| old != new)?;
            Some(format!("`{name}` is {old} in {file}, and came out as {new}"))
        })
    }
}
