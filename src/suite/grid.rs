//! Expands a suite's grids into cells, checking every pairing.

use std::collections::{BTreeMap, BTreeSet};

use super::file::{File, Grid, MAX_EPISODES};
use super::memory::MemoryCheck;
use super::variants::{Variant, World};
use super::{Cell, CellId, Files, Labelled, Loaded, MAX_RUN_BYTES, MAX_RUNS, Origin, Source, Suite};
use crate::demos::{Demonstrations, Shelves};
use crate::error::{Error, unknown};
use crate::registry::Registry;

const DEFAULT_SEEDS: u64 = 5;
const DEFAULT_DEMOS: usize = 10;

/// What names in a suite are resolved against.
pub struct Context<'a> {
    pub source: &'a Source,
    pub file: &'a File,
    pub registry: &'a Registry,
    pub shelves: &'a Shelves,
}

/// The cells so far. One that two grids share appears once, with the seeds and evaluations of both.
#[derive(Default)]
struct Cells {
    cells: Vec<Cell>,
    places: BTreeMap<CellId, usize>,
    runs: usize,
}

impl Cells {
    fn add(&mut self, cell: Cell) {
        self.runs += cell.seeds.len();
        let place = *self.places.entry(cell.id()).or_insert(self.cells.len());
        match self.cells.get_mut(place) {
            Some(known) => {
                let had: BTreeSet<u64> = known.seeds.iter().copied().collect();
                known.seeds.extend(cell.seeds.iter().filter(|seed| !had.contains(seed)));
                let more: Vec<_> = cell.also_in.into_iter().filter(|env| !known.also_in.contains(env)).collect();
                known.also_in.extend(more);
            }
            None => self.cells.push(cell),
        }
    }
}

pub fn resolve(source: &Source, registry: &Registry, shelves: &Shelves) -> Result<Loaded, Error> {
    let mut file: File = source.parse()?;
    file.experts = super::experts::inherit(&file.experts, source)?;
    let context = Context { source, file: &file, registry, shelves };
    let name = file.name.clone().unwrap_or_else(|| source.stem.clone());
    if name.trim().is_empty() || name.starts_with('.') || name.contains(|c: char| c.is_control() || "/\\:".contains(c))
    {
        return Err(
            source.error(&["name"], "`name` names a folder: it cannot be empty, start with a dot, or hold / \\ or :")
        );
    }
    if file.grid.is_empty() {
        return Err(source.error(&[], "a suite needs a [[grid]] with `envs` and `algorithms`; `mynah init` writes one"));
    }
    context.check_labels()?;

    let others = file.eval.envs.iter().map(|label| context.world(label, &["eval", "envs", label]));
    let others = others.collect::<Result<Vec<_>, _>>()?;
    let (mut cells, mut files) = (Cells::default(), Files::default());
    for (index, grid) in file.grid.iter().enumerate() {
        context.expand(grid, &index.to_string(), &others, &mut cells, &mut files)?;
    }
    let cells = cells.cells;
    let used = |label: &&String| cells.iter().flat_map(Cell::evaluated_in).any(|env| env.label == **label);
    if let Some(label) = file.eval.envs.iter().find(|label| !used(label)) {
        let message = format!("no environment of the grid has the observations and actions of `{label}`");
        return Err(source.error(&["eval", "envs", label], message));
    }
    context.check_outputs(&cells)?;
    context.check_galleries(&cells)?;
    let backdrops = context.backdrops(&cells)?;
    file.gallery.iter_mut().zip(backdrops).for_each(|(gallery, backdrop)| gallery.backdrop = backdrop);
    let File {
        description, eval, curves, table: tables, gallery: galleries, published, expect, mut check, tune, ..
    } = file;
    let names_file = |env: &Labelled| env.choice.settings.get("file").is_some_and(|file| file != "");
    let folder = cells
        .iter()
        .any(|cell| cell.is_bridged() || cell.evaluated_in().any(names_file))
        .then(|| source.folder.clone());
    check.baseline = check.baseline.map(|path| source.folder.join(path));
    Ok(Loaded {
        suite: Suite {
            name,
            description,
            eval,
            curves,
            tables,
            galleries,
            published,
            expect,
            check,
            tune,
            cells,
            folder,
        },
        files,
        reseeded: false,
        source: source.clone(),
    })
}

impl Context<'_> {
    /// Refuses a label that cannot be printed or stands for nothing, and an unknown key under any label.
    fn check_labels(&self) -> Result<(), Error> {
        let File { grid, envs, algorithms, experts, eval, .. } = self.file;
        let listed = |list: fn(&Grid) -> &Vec<String>| grid.iter().flat_map(list);
        let env_names = listed(|grid| &grid.envs)
            .chain(listed(|grid| &grid.eval_envs))
            .chain(&eval.envs)
            .chain(envs.values().flat_map(|env| &env.base));
        let env_names: BTreeSet<&String> = env_names.collect();
        let tables = [
            ("envs", envs.keys().collect::<Vec<_>>()),
            ("algorithms", algorithms.keys().collect()),
            ("experts", experts.keys().collect()),
        ];
        for (table, labels) in tables {
            if let Some(label) = labels.iter().find(|label| label.trim().is_empty() || label.contains(char::is_control))
            {
                return Err(self.source.error(&[table, label], "a label cannot be empty or hold control characters"));
            }
        }
        // A section may be set aside by dropping it from the grid, but it must still be right.
        for label in envs.keys() {
            self.world(label, &[])?;
        }
        let first = self.world(&grid[0].envs[0], &["grid", "0", "envs", &grid[0].envs[0]])?;
        for (label, section) in algorithms {
            if section.base().is_none() && !self.registry.algorithms().contains_key(label) {
                let message = unknown("algorithm", label, self.registry.algorithms().keys());
                return Err(self
                    .source
                    .error(&["algorithms", label], format!("{message}; a new label needs a `base`")));
            }
            let known = |name: &&String| env_names.contains(name) || self.registry.has_environment(name);
            if let Some(name) = section.env.keys().find(|name| !known(name)) {
                return Err(self
                    .source
                    .error(&["algorithms", label, "env", name], unknown("environment", name, &env_names)));
            }
            self.resolve(label, &[], &first, None)?;
            section
                .env
                .keys()
                .try_for_each(|name| self.resolve(label, &[], &self.world(name, &[])?, None).map(drop))?;
        }
        self.check_expert_keys(&first)
    }

    /// Why an algorithm cannot learn from a file, if it cannot.
    fn unfit(&self, variant: &Variant, (label, file): (&String, &Demonstrations)) -> Option<String> {
        let Labelled { label: algorithm, choice } = &variant.algorithm;
        let (needs, registered) = (variant.needs, &self.registry.algorithms()[&choice.name]);
        let lacks = |what, advice| {
            format!("`{algorithm}` needs {what}, and `{label}` has none; if it has, name them in `{advice}`")
        };
        if needs.queries {
            let advice = "give it a trained or a scripted expert";
            Some(format!(
                "`{algorithm}` asks its expert what to do, and `{label}` is a file, which cannot be asked; {advice}"
            ))
        } else if needs.demonstrations && !registered.states_only && !file.has_actions() {
            Some(lacks("actions", "columns.actions"))
        } else {
            let is_unrewarded = file.episodes.iter().any(|episode| episode.rewards.is_none());
            (needs.demonstrations && registered.sees_reward && is_unrewarded)
                .then(|| lacks("rewards", "columns.reward"))
        }
    }

    fn expand(
        &self,
        grid: &Grid,
        index: &str,
        others: &[World],
        cells: &mut Cells,
        files: &mut Files,
    ) -> Result<(), Error> {
        let refuse = |key, message: String| self.source.error(&["grid", index, key], message);
        let seeds = grid
            .seeds
            .as_ref()
            .or(self.file.seeds.as_ref())
            .map_or_else(|| (0..DEFAULT_SEEDS).collect(), |seeds| seeds.0.clone());
        if grid.demos.iter().any(|count| !(1..=MAX_EPISODES).contains(count)) {
            return Err(refuse("demos", format!("a count of demonstrations must be from 1 to {MAX_EPISODES}")));
        }
        let own = grid.eval_envs.iter().filter(|label| !self.file.eval.envs.contains(label));
        let own =
            own.map(|label| self.world(label, &["grid", index, "eval_envs", label])).collect::<Result<Vec<_>, _>>()?;
        let description = format!("past the limit of {} GiB", MAX_RUN_BYTES / f64::from(1 << 30));
        let mut memory_check =
            MemoryCheck::new(&self.file.eval, self.file.curves, MAX_RUN_BYTES, description).without_gym_sampling();
        for label in &grid.envs {
            let world = self.world(label, &["grid", index, "envs", label])?;
            let spec = world.blueprint.spec();
            let fits = |other: &&World| {
                let theirs = other.blueprint.spec();
                other.env.label != *label && theirs.observations == spec.observations && theirs.actions == spec.actions
            };
            if let Some(other) = own.iter().find(|other| other.env.label != *label && !fits(other)) {
                let message = format!("{label} does not have the observations and actions of `{}`", other.env.label);
                return Err(refuse("eval_envs", message));
            }
            let also_in: Vec<_> = others.iter().chain(&own).filter(fits).map(|other| other.env.clone()).collect();

            let mut variants = Vec::new();
            for algorithm in &grid.algorithms {
                for variant in self.variants(algorithm, &["grid", index, "algorithms", algorithm], &world, None)? {
                    variants.extend(self.budgeted(variant, &grid.budgets, &world, &["grid", index, "budgets"])?);
                }
            }
            let imitates = variants.iter().any(|variant| variant.needs.demonstrations);
            if !imitates && !grid.demos.is_empty() {
                return Err(refuse("demos", "no algorithm of this grid learns from demonstrations".into()));
            }

            let default_expert = [spec.default_expert.clone()];
            let labels = if grid.experts.is_empty() && imitates { &default_expert[..] } else { &grid.experts };
            let experts = labels
                .iter()
                .map(|label| self.expert(label, &["grid", index, "experts", label], &world, files).map(Some));
            let experts = if labels.is_empty() { vec![None] } else { experts.collect::<Result<_, _>>()? };

            for expert in &experts {
                let file = match expert.as_ref().map(|expert| (&expert.label, &expert.origin)) {
                    Some((label, Origin::File { sha256, reading, .. })) => {
                        Some((label, files.get(sha256, reading, &world.env.choice).expect("it was just loaded")))
                    }
                    _ => None,
                };
                if let Some(cause) = file.and_then(|file| variants.iter().find_map(|variant| self.unfit(variant, file)))
                {
                    return Err(refuse("experts", cause));
                }
                let tracks = world.blueprint.crowd().map(|crowd| crowd.shown.rows());
                let available = file.map(|(_, file)| file.episodes.len()).or(tracks).unwrap_or(MAX_EPISODES);
                if let Some((count, expert)) = grid.demos.iter().find(|&&count| count > available).zip(expert.as_ref())
                {
                    return Err(refuse(
                        "demos",
                        format!("{count} demonstrations are asked of `{}`, which has {available}", expert.label),
                    ));
                }
                let counts = if grid.demos.is_empty() {
                    vec![tracks.unwrap_or(DEFAULT_DEMOS).min(available)]
                } else {
                    grid.demos.clone()
                };
                for variant in &variants {
                    let counts = if variant.needs.demonstrations {
                        counts.iter().copied().map(Some).collect()
                    } else {
                        vec![None]
                    };
                    let retrain = self.retrainer(variant, &world)?;
                    for demos in counts {
                        if cells.runs + seeds.len() > MAX_RUNS {
                            return Err(refuse("", format!("this suite has more than the limit of {MAX_RUNS} runs")));
                        }
                        let cell = Cell {
                            env: world.env.clone(),
                            algorithm: variant.algorithm.clone(),
                            retrain: retrain.clone(),
                            sweep: variant.sweep.clone(),
                            ranked_by: spec.ranked_by,
                            tuned: variant.tuned.clone(),
                            ranges: variant.ranges.clone(),
                            env_overrides: variant.env_overrides.clone(),
                            expert: expert.clone(),
                            demos,
                            budget: variant.budget,
                            milestones: world.blueprint.milestones().iter().map(|stage| stage.0.into()).collect(),
                            seeds: seeds.clone(),
                            also_in: also_in.clone(),
                        };
                        memory_check
                            .check_cell(&cell, &variant.needs, &*world.blueprint, files)
                            .map_err(|cause| refuse("demos", format!("{}: {cause}", cell.id())))?;
                        cells.add(cell);
                    }
                }
            }
        }
        Ok(())
    }
}
