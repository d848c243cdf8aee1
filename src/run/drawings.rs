//! The few paths that a report draws, picked from the stored episodes so that they can be committed.

use serde::{Deserialize, Serialize};

use super::{Recovery, Results, Runner, gather, load_episodes};
use crate::codec;
use crate::env::{Blueprint, Episode, Scene, View};
use crate::error::Error;
use crate::suite::{Cell, CellId, Choice, GallerySpec, MAX_PANELS, Origin, Suite};
use crate::trajectory::Study;

/// The most galleries of a suite that declares none.
const DEFAULT_GALLERIES: usize = 4;
/// The most paths in a panel, and the most points of each before its last.
const PATHS: usize = 20;
const POINTS: usize = 100;
/// The same on a map, which is to show a whole crowd.
const MAPPED: [usize; 2] = [200, 30];

fn limits(scene: &Scene) -> [usize; 2] {
    if scene.views.iter().any(|view| view.origin.is_some()) { MAPPED } else { [PATHS, POINTS] }
}

/// `paths.json`.
#[derive(Clone, Default, Serialize, Deserialize)]
pub struct Drawings {
    /// Sources side by side.
    pub galleries: Vec<Gallery>,
    /// Each distinct reward map, with the label of the first environment that has it.
    pub maps: Vec<(String, View)>,
    /// Recovered rewards.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub rewards: Vec<Recovery>,
    /// Aligned demonstrations, each with the name of its run.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub alignments: Vec<(String, Study)>,
}

impl Drawings {
    /// None at all where there is no file.
    pub(super) fn read(path: &std::path::Path) -> Result<Self, Error> {
        if !path.exists() {
            return Ok(Self::default());
        }
        let bytes = std::fs::read(path).map_err(Error::reading(path))?;
        serde_json::from_str(&codec::text(&bytes)).map_err(Error::reading(path))
    }

    /// The file's bytes, if there is anything to draw.
    pub(super) fn bytes(&self) -> Option<Vec<u8>> {
        let is_empty =
            self.galleries.is_empty() && self.maps.is_empty() && self.rewards.is_empty() && self.alignments.is_empty();
        (!is_empty).then(|| serde_json::to_vec(self).expect("drawings are plain data"))
    }
}

/// The paths of several sources in one scene.
#[derive(Clone, Serialize, Deserialize)]
pub struct Gallery {
    /// A few words above it.
    pub title: String,
    /// What its paths hold, without the reward maps.
    pub scene: Scene,
    /// One for each source.
    pub panels: Vec<Panel>,
    /// The `data:` address of a picture that covers its map.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub picture: Option<String>,
    /// One that is drawn in PNG files alone.
    #[serde(skip)]
    pub private_picture: Option<String>,
}

impl Gallery {
    /// With no picture.
    pub fn new(title: String, scene: &Scene, panels: Vec<Panel>) -> Self {
        Self { title, scene: scene.without_maps(), panels, picture: None, private_picture: None }
    }
}

/// The paths of one cell or expert.
#[derive(Clone, Serialize, Deserialize)]
pub struct Panel {
    /// Its heading.
    pub label: String,
    /// Path n is the evaluation's episode n, of each seed in turn.
    pub paths: Vec<Path>,
}

/// One episode, thinned out.
#[derive(Clone, Serialize, Deserialize)]
pub struct Path {
    /// Whether it succeeded.
    pub success: bool,
    /// The seconds since its start.
    pub times: Vec<f32>,
    /// Its points in each view.
    pub views: Vec<Vec<[f32; 2]>>,
    /// Its values of each trace.
    pub traces: Vec<Vec<f32>>,
}

pub(super) fn rounded(value: f32) -> f32 {
    (value * 1000.0).round() / 1000.0
}

impl Panel {
    /// Of the first of these episodes. Where the environment has no time step, a step counts as a second.
    pub(super) fn of<'a>(
        label: String,
        episodes: impl IntoIterator<Item = &'a Episode>,
        scene: &Scene,
        blueprint: &dyn Blueprint,
    ) -> Self {
        let time_step = blueprint.motion().map_or(1.0, |motion| motion.time_step);
        Self {
            label,
            paths: episodes
                .into_iter()
                .take(limits(scene)[0])
                .map(|episode| Path::of(episode, scene, time_step))
                .collect(),
        }
    }
}

impl Path {
    fn of(episode: &Episode, scene: &Scene, time_step: f64) -> Self {
        let last = episode.steps();
        let steps: Vec<usize> = (0..last).step_by(last.div_ceil(limits(scene)[1])).chain([last]).collect();
        let values: Vec<_> = steps.iter().map(|&step| scene.values(episode.observations.row(step))).collect();
        let rows = || values.iter();
        let points = |view: &View| rows().map(|row| view.axes.each_ref().map(|axis| rounded(axis.of(row)))).collect();
        Self {
            success: episode.success == Some(true),
            times: steps.iter().map(|&step| rounded((step as f64 * time_step) as f32)).collect(),
            views: scene.views.iter().map(points).collect(),
            traces: scene.traces.iter().map(|trace| rows().map(|row| rounded(trace.of(row))).collect()).collect(),
        }
    }
}

/// A title, and the label and name of each panel.
type Wanted = (String, Vec<(String, CellId)>);

/// For each environment and expert: the expert, then each algorithm at its most demonstrations.
fn default_galleries(cells: &[&Cell]) -> Vec<Wanted> {
    let tasks = gather(cells, |cell| (&cell.env.label, cell.expert.as_ref().map(|expert| &expert.label)));
    let gallery = |((env, expert), cells): ((&String, Option<&String>), Vec<&&Cell>)| {
        let variants = gather(cells.iter().map(|cell| cell.id()), CellId::variant).into_iter();
        let learners = variants.filter_map(|(name, ids)| {
            let id = ids.into_iter().max_by_key(|id| (id.demos, id.budget))?;
            Some((id.demos.map_or(name.clone(), |demos| format!("{name} from {demos}")), id))
        });
        let source = cells[0].expert_id().map(|id| (id.expert.clone(), id));
        let title = expert.map_or(env.clone(), |expert| format!("{env}, expert {expert}"));
        (title, source.into_iter().chain(learners).take(MAX_PANELS).collect())
    };
    tasks.into_iter().take(DEFAULT_GALLERIES).map(gallery).collect()
}

impl Runner<'_> {
    /// The stored output of the job at this place.
    pub(super) fn output(&self, job: usize) -> Option<Vec<u8>> {
        let key = &self.plan.jobs[job].key;
        self.store.output(key, &self.read_record(job)?)
    }

    pub(super) fn episodes(&self, job: usize) -> Option<Vec<Episode>> {
        load_episodes(&self.output(job)?).ok()
    }

    pub(super) fn blueprint(&self, env: &Choice) -> Option<Box<dyn Blueprint>> {
        Some(self.registry.open(env).ok()?.1)
    }

    /// The drawings of the runs that these results hold.
    pub(super) fn drawings(&self, suite: &Suite, results: &Results) -> Drawings {
        let (mut drawn, mut maps) = (Vec::new(), Vec::<(String, View)>::new());
        for (label, cells) in gather(&results.manifest.suite.cells, |cell| &cell.env.label) {
            let Some(scene) = self.blueprint(&cells[0].env.choice).and_then(|blueprint| blueprint.scene()) else {
                continue;
            };
            for mut view in scene.views.into_iter().filter(|view| !view.rewards.is_empty()) {
                view.rewards.iter_mut().flatten().for_each(|reward| *reward = rounded(*reward));
                if maps.iter().all(|(_, known)| *known != view) {
                    maps.push((label.clone(), view));
                }
            }
            drawn.extend(cells);
        }
        let ids: Vec<CellId> = drawn.iter().flat_map(|cell| cell.ids().chain(cell.expert_id())).collect();
        let declared = suite.galleries.iter().map(|gallery| {
            let found = gallery
                .show
                .iter()
                .filter_map(|pick| Some((pick.label.clone(), ids.iter().find(|id| pick.matches(id))?.clone())));
            (gallery.title.clone(), found.collect())
        });
        let wanted = if suite.galleries.is_empty() { default_galleries(&drawn) } else { declared.collect() };
        let galleries = wanted.into_iter().filter_map(|wanted| self.gallery(suite, wanted)).collect();
        let mut drawings = Drawings { galleries, maps, ..Drawings::default() };
        self.add_findings(suite, results, &mut drawings);
        drawings
    }

    fn gallery(&self, suite: &Suite, (title, wanted): Wanted) -> Option<Gallery> {
        let (mut shared, mut panels) = (None, Vec::new());
        for (mut label, id) in wanted {
            let is_expert = id.algorithm.is_empty();
            let runs = self.plan.runs.iter().filter(|run| match is_expert {
                true => (&run.id.env, &run.id.eval_env, &run.id.expert) == (&id.env, &id.env, &id.expert),
                false => run.id == id,
            });
            let runs: Vec<_> = runs.collect();
            let cell = &suite.cells[runs.first()?.cell];
            let blueprint = self.blueprint(&cell.evaluated_in().find(|env| env.label == id.eval_env)?.choice)?;
            let scene = &*shared.get_or_insert(blueprint.scene()?);

            let jobs = runs.iter().filter_map(|run| if is_expert { run.source } else { Some(run.evaluate) });
            let stored = gather(jobs, |&job| job).into_iter().filter_map(|(job, _)| self.episodes(job));
            let seeds: Vec<Vec<Episode>> = stored.take(PATHS).collect();
            // A crowd's episodes belong together, so they are all of one seed.
            let turns = if blueprint.crowd().is_some() { 1 } else { PATHS };
            let episodes = seeds.iter().take(turns).cycle().enumerate().map_while(|(number, seed)| seed.get(number));
            // The label is the author's, so what the source is must stand beside it.
            if let Some(expert) = cell.expert.as_ref().filter(|_| is_expert)
                && (!matches!(expert.origin, Origin::File { .. }) || !label.to_lowercase().contains(expert.kind.name()))
            {
                label += &format!(" ({})", expert.kind.name());
            }
            panels.push(Panel::of(label, episodes, scene, &*blueprint));
        }
        let mut gallery = Gallery::new(title, &shared?, panels);
        if let Some(GallerySpec { picture: Some(picture), backdrop, .. }) =
            suite.galleries.iter().find(|own| own.title == gallery.title)
        {
            *if picture.private { &mut gallery.private_picture } else { &mut gallery.picture } = backdrop.clone();
        }
        gallery.panels.iter().any(|panel| !panel.paths.is_empty()).then_some(gallery)
    }
}
