//! Labels of environments and algorithms into their settings.

use std::collections::BTreeMap;

use serde_json::Value;

use super::file::AlgorithmSection;
use super::grid::Context;
use super::layers::Layer;
use super::{Choice, Labelled, MAX_RUN_BYTES, MAX_RUNS, Range};
use crate::algo::Needs;
use crate::env::Blueprint;
use crate::error::Error;
use crate::settings::Settings;

/// Says how settings were tuned. It stands among them, in a suite or in the defaults, and changes no result.
const TUNED: &str = "tuned";

/// An environment of the suite.
pub struct World {
    pub env: Labelled,
    pub blueprint: Box<dyn Blueprint>,
    /// Whether it differs from the registered environment.
    is_changed: bool,
}

/// An algorithm on one environment, at one point of its sweep.
#[derive(Clone)]
pub struct Variant {
    pub algorithm: Labelled,
    pub sweep: Settings,
    pub budget: Option<u64>,
    pub needs: Needs,
    /// The section that has a `retrain`, and the label that it names.
    pub retrain: Option<(String, String)>,
    pub tuned: String,
    pub ranges: BTreeMap<String, Range>,
    pub env_overrides: Settings,
}

/// The label of a section, a setting that it sweeps, and the values.
type Sweep<'a> = (&'a str, &'a String, &'a Vec<Value>);

/// Refuses needs that an environment cannot meet, or that are past the limit on memory.
pub fn check_needs(needs: Needs, blueprint: &dyn Blueprint) -> Result<Needs, String> {
    let [needed, limit] = [4.0 * needs.floats, MAX_RUN_BYTES].map(|bytes| bytes / f64::from(1 << 30));
    if needs.settable && !blueprint.spec().settable {
        Err("it needs an environment that can be set to a state".into())
    } else if needs.table && blueprint.table().is_none() {
        Err("it needs an environment whose states can be listed, such as Doors-v0".into())
    } else if needs.crowd && blueprint.crowd().is_none() {
        Err("it needs an environment of road users, such as Traffic-v0".into())
    } else if needs.queries && blueprint.crowd().is_some() {
        Err("it asks its expert what to do, and recorded tracks cannot be asked".into())
    } else if needed > limit {
        Err(format!("its networks and batches would take {needed:.0} GiB, past the limit of {limit} GiB"))
    } else {
        Ok(needs)
    }
}

impl<'a> Context<'a> {
    /// The environment with this label, which the suite names at `at`.
    pub fn world(&self, label: &str, at: &[&str]) -> Result<World, Error> {
        let (registered, sections) = (self.registry.environments(), &self.file.envs);
        let (chain, name) = self.lineage(
            ("envs", "environment"),
            sections,
            |section| section.base.as_deref(),
            registered.keys(),
            (label, at),
        )?;
        let layers = chain.iter().map(|(key, section)| Layer {
            path: vec!["envs", key],
            settings: section.settings.clone(),
            own_keys: &["base"],
        });
        let configure = |overrides: &Settings| self.registry.settings(&name, overrides);
        let settings = self.apply(&layers.collect::<Vec<_>>(), &Settings::new(), configure)?;
        let is_changed = configure(&Settings::new()).is_ok_and(|usual| usual != settings);
        let choice = Choice { name, settings, folder: self.source.folder.clone() };
        let place = chain.last().map_or(at.to_vec(), |(key, _)| vec!["envs", key]);
        let (settings, blueprint) =
            self.registry.open_with_shelves(&choice, self.shelves).map_err(|cause| self.source.error(&place, cause))?;
        Ok(World {
            env: Labelled { label: label.into(), choice: Choice { settings, ..choice } },
            blueprint,
            is_changed,
        })
    }

    /// Each point of the sweep of the algorithm with this label, checked against the environment.
    pub fn variants(
        &self,
        label: &str,
        at: &[&str],
        world: &World,
        extra: Option<Layer<'a>>,
    ) -> Result<Vec<Variant>, Error> {
        let mut variants = self.resolve(label, at, world, extra)?;
        for variant in &mut variants {
            variant.needs = self.needs(&variant.algorithm, at, world)?;
        }
        Ok(variants)
    }

    /// What an algorithm needs in an environment, or a refusal of the place that names it.
    pub fn needs(&self, Labelled { label, choice }: &Labelled, at: &[&str], world: &World) -> Result<Needs, Error> {
        let needs = self.registry.algorithms()[&choice.name].needs(&choice.settings, &world.blueprint.spec());
        let refuse = |cause| self.source.error(at, format!("`{label}` cannot run on {}: {cause}", world.env.label));
        needs.and_then(|needs| check_needs(needs, &*world.blueprint)).map_err(refuse)
    }

    /// The overrides of a chain of sections on one environment, then `extra`, and the sweeps that no later one sets aside.
    fn stack(
        &self,
        chain: &[(&'a str, &'a AlgorithmSection)],
        env: &Labelled,
        extra: Option<Layer<'a>>,
    ) -> Result<(Vec<Layer<'a>>, Vec<Sweep<'a>>), Error> {
        let (mut layers, mut sweeps) = (Vec::new(), Vec::<Sweep>::new());
        let mut push = |layer: Layer<'a>, sweeps: &mut Vec<Sweep>| {
            sweeps.retain(|(_, swept, _)| !layer.settings.contains_key(*swept));
            layers.push(layer);
        };
        for &(key, section) in chain {
            if let Some(both) = section.sweep.keys().find(|swept| section.settings.contains_key(*swept)) {
                return Err(self.source.error(&["algorithms", key, both], format!("`{both}` is both set and swept")));
            }
            let own_keys = &["base", "retrain", "sweep", "tune", "env", TUNED];
            push(Layer { path: vec!["algorithms", key], settings: section.settings.clone(), own_keys }, &mut sweeps);
            sweeps.retain(|(_, swept, _)| !section.sweep.contains_key(*swept));
            sweeps.extend(section.sweep.iter().map(|(swept, values)| (key, swept, values)));
            for (name, settings) in
                [&env.choice.name, &env.label].into_iter().filter_map(|name| section.env.get_key_value(name))
            {
                push(
                    Layer {
                        path: vec!["algorithms", key, "env", name],
                        settings: settings.clone(),
                        own_keys: &[TUNED],
                    },
                    &mut sweeps,
                );
            }
        }
        extra.into_iter().for_each(|layer| push(layer, &mut sweeps));
        Ok((layers, sweeps))
    }

    /// The number of points in these sweeps.
    fn count(&self, sweeps: &[Sweep]) -> Result<usize, Error> {
        sweeps.iter().try_fold(1usize, |points, &(key, swept, values)| {
            let distinct: std::collections::BTreeSet<String> = values.iter().map(Value::to_string).collect();
            let points = Some(points.saturating_mul(values.len()))
                .filter(|points| (1..=MAX_RUNS).contains(points) && distinct.len() == values.len());
            let message = || format!("a sweep needs distinct values, and from 1 to {MAX_RUNS} combinations");
            points.ok_or_else(|| self.source.error(&["algorithms", key, "sweep", swept], message()))
        })
    }

    /// As [`Self::variants`], with their needs not yet known.
    pub fn resolve(
        &self,
        label: &str,
        at: &[&str],
        world: &World,
        extra: Option<Layer<'a>>,
    ) -> Result<Vec<Variant>, Error> {
        let (registered, sections, env) = (self.registry.algorithms(), &self.file.algorithms, &world.env);
        let (chain, name) = self.lineage(
            ("algorithms", "algorithm"),
            sections,
            AlgorithmSection::base,
            registered.keys(),
            (label, at),
        )?;
        let (algorithm, (layers, sweeps)) = (&registered[&name], self.stack(&chain, env, extra)?);
        let defaults = algorithm.defaults.resolve(&env.choice.name, &Settings::new());
        let single = |key, table, setting: &String, value| Layer {
            path: vec!["algorithms", key, table],
            settings: Settings::from_iter([(setting.clone(), value)]),
            own_keys: &[],
        };
        let apply = |more: &[Layer<'a>]| {
            self.apply(&[&layers, more].concat(), &defaults, |overrides| {
                algorithm.configure(&env.choice.name, overrides)
            })
        };

        let mut ranges = BTreeMap::new();
        for &(key, section) in &chain {
            for (setting, range) in &section.tune {
                range
                    .extremes()
                    .into_iter()
                    .try_for_each(|value| apply(&[single(key, "tune", setting, value)]).map(drop))?;
                ranges.insert(setting.clone(), range.clone());
            }
        }

        let overrides: Settings = layers.iter().flat_map(|layer| layer.settings.clone()).collect();
        let note = algorithm.defaults.resolve(&env.choice.name, &overrides).remove(TUNED);
        let mut tuned =
            note.map_or(String::new(), |note| note.as_str().map_or_else(|| note.to_string(), str::to_owned));
        if !tuned.is_empty() && !overrides.contains_key(TUNED) {
            tuned.extend(world.is_changed.then(|| format!("; for {} as shipped", env.choice.name)));
            tuned.extend((!overrides.is_empty() || !sweeps.is_empty()).then_some("; then changed by the suite"));
        }
        let env_overrides =
            sections.get(label).and_then(|section| section.env.get(&env.label)).cloned().unwrap_or_default();

        let retrain = chain.iter().rev().find_map(|&(key, section)| Some((key.to_owned(), section.retrain.clone()?)));
        let variant = |mut point: usize| {
            let mut swept = Vec::new();
            for &(key, setting, values) in sweeps.iter().rev() {
                swept.push(single(key, "sweep", setting, values[point % values.len()].clone()));
                point /= values.len();
            }
            let folder = self.source.folder.clone();
            let settings = algorithm
                .identify(apply(&swept)?, &folder)
                .map_err(|cause| self.source.error(&["algorithms", label], cause))?;
            Ok(Variant {
                algorithm: Labelled { label: label.into(), choice: Choice { name: name.clone(), settings, folder } },
                sweep: swept.into_iter().flat_map(|layer| layer.settings).collect(),
                budget: None,
                needs: Needs::default(),
                retrain: retrain.clone(),
                tuned: tuned.clone(),
                ranges: ranges.clone(),
                env_overrides: env_overrides.clone(),
            })
        };
        (0..self.count(&sweeps)?).map(variant).collect()
    }
}
