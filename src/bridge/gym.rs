//! Any Gymnasium environment, by the name `gym:<id>` or `gym:<module>:<id>`.

use std::borrow::Cow;
use std::collections::BTreeMap;
use std::path::{Path, PathBuf};
use std::sync::{Arc, Mutex};

use serde::{Deserialize, Serialize};
use serde_json::json;

use super::dependencies::{Dependencies, report_dependencies};
use super::python::{EnvModule, Python, STARTUP};
use crate::env::{
    ActionSpace, Blueprint, Encoding, End, Env, Failure, Image, Layout, Motion, Observation, ObservationMut,
    ObservationSpace, Observations, Outcome, Quantization, Ranking, Spec,
};
use crate::settings::{Settings, range};

/// What the name of a Gymnasium environment starts with.
pub const GYM: &str = "gym:";

/// The settings of a Gymnasium environment.
#[derive(Clone, Serialize, Deserialize)]
#[serde(default)]
pub struct GymSettings {
    /// The keyword arguments of `gymnasium.make`.
    pub kwargs: Settings,
    /// The steps after which an episode is cut off. 0 means the environment's own limit.
    #[serde(deserialize_with = "range::count_or_zero")]
    pub horizon: usize,
    /// The `[low, high]` to which each value of a `Box` action is narrowed. Empty for the space's own bounds.
    pub action_bounds: Vec<f64>,
    /// The key of the last step's `info` that says whether an episode succeeded. Empty for `is_success` or `success`,
    /// where there is one.
    pub success: String,
    /// The metric that ranks policies.
    pub ranked_by: Ranking,
    /// The places in its observation of the components of the agent's velocity, for smoothness and likeness.
    pub velocities: Vec<usize>,
    /// The places of its position, for likeness.
    pub positions: Vec<usize>,
    /// The seconds of a step. 0 means the environment's own `dt`, or else 1.
    #[serde(deserialize_with = "range::non_negative")]
    pub time_step: f32,
    /// The seconds after which a step or a reset is taken to hang.
    #[serde(deserialize_with = "range::positive")]
    pub timeout: f32,
    /// The versions of Python and of the packages that the environment imports, and the hashes of any other modules.
    /// mynah fills this in, so that a change to any of them is never answered from an old result.
    pub packages: BTreeMap<String, String>,
}

impl Default for GymSettings {
    fn default() -> Self {
        let (kwargs, success, velocities, positions, packages) = Default::default();
        Self {
            kwargs,
            horizon: 0,
            action_bounds: Vec::new(),
            success,
            ranked_by: Ranking::Return,
            velocities,
            positions,
            time_step: 0.0,
            timeout: 60.0,
            packages,
        }
    }
}

/// What the shim says of an environment.
#[derive(Deserialize)]
struct Description {
    observations: ObservationSpace,
    actions: ActionSpace,
    horizon: usize,
    encoding: Encoding,
    quantization: Option<Quantization>,
    time_step: f64,
    #[serde(skip)]
    packages: BTreeMap<String, String>,
    /// What it read outside any job, to be described or to replay a file of demonstrations. All of its jobs inherit this.
    #[serde(skip)]
    setup_dependencies: Arc<Mutex<Dependencies>>,
}

/// A Gymnasium environment that has been found and described.
pub struct Gym {
    module: EnvModule,
    /// Its settings, with its packages as they are now.
    pub settings: GymSettings,
    description: Arc<Description>,
}

fn request(id: &str, settings: &GymSettings, slots: usize, render: bool) -> Vec<u8> {
    let GymSettings { kwargs, horizon, action_bounds, success, .. } = settings;
    let request = json!({
        "id": id, "kwargs": kwargs, "horizon": horizon, "action_bounds": action_bounds, "success": success,
        "slots": slots, "render": render,
    });
    request.to_string().into_bytes()
}

impl Gym {
    /// Asks Python about an environment, once for each process. Its module is looked for in `folder` first.
    pub fn new(id: &str, settings: GymSettings, folder: &Path) -> Result<Self, String> {
        type Known = BTreeMap<(PathBuf, Vec<u8>), Result<Arc<Description>, String>>;
        static KNOWN: Mutex<Known> = Mutex::new(BTreeMap::new());
        let request = request(id, &settings, 1, false);
        if !matches!(settings.action_bounds[..], [] | [_, _]) || !settings.action_bounds.is_sorted_by(f64::lt) {
            return Err(format!(
                "`action_bounds` is {:?}, and must be [low, high] with low < high",
                settings.action_bounds
            ));
        }
        let module = EnvModule { directory: folder.into(), env_id: id.into() };
        let describe = || -> Result<_, Failure> {
            let invalid = |cause| Failure::Outside(format!("its spaces cannot be used: {cause}"));
            let setup_dependencies = Arc::default();
            let mut python = Python::borrow(&module, settings.timeout.max(STARTUP), &setup_dependencies)?;
            python.ask(b'o', &[&request])?;
            let description = serde_json::from_slice(python.ask(b'd', &[])?).map_err(invalid)?;
            // Finding the versions reads the metadata of every installed package.
            python.finish_trace();
            let packages = serde_json::from_slice(python.ask(b'v', &[])?).map_err(invalid)?;
            python.end();
            Ok(Arc::new(Description { packages, setup_dependencies, ..description }))
        };
        let mut known = KNOWN.lock().expect("describing does not panic");
        let entry = known.entry((folder.into(), request.clone()));
        let description =
            entry.or_insert_with(|| describe().map_err(|failure| format!("{GYM}{id}: {failure}"))).clone()?;
        report_dependencies(&description.setup_dependencies.lock().expect("merging does not panic"));
        let floats = description.observations.layout().floats;
        if let Some(place) = settings.velocities.iter().chain(&settings.positions).find(|&&place| place >= floats) {
            return Err(format!(
                "`velocities` and `positions` name the place {place}, and its observation has {floats} floats"
            ));
        }
        let settings = GymSettings { packages: description.packages.clone(), ..settings };
        Ok(Self { module, settings, description })
    }

    fn connect(&self, slots: usize, render: bool) -> Result<Box<dyn Env>, Failure> {
        let Description { observations, quantization, setup_dependencies, .. } = &*self.description;
        let mut python = Python::borrow(&self.module, self.settings.timeout.max(STARTUP), setup_dependencies)?;
        python.ask(b'o', &[&request(&self.module.env_id, &self.settings, slots, render)])?;
        python.set_timeout(self.settings.timeout)?;
        let quantization = quantization.clone();
        Ok(Box::new(Bridged { python, layout: observations.layout(), quantization, live: vec![false; slots] }))
    }
}

impl Blueprint for Gym {
    fn spec(&self) -> Spec {
        let key = if self.settings.success.is_empty() { "is_success` or `success" } else { &self.settings.success };
        Spec {
            observations: self.description.observations.clone(),
            actions: self.description.actions.clone(),
            horizon: self.description.horizon,
            success: format!("`{key}` is true in the last step's `info`"),
            ranked_by: self.settings.ranked_by,
            settable: false,
            exact: false,
            default_expert: "ppo".into(),
        }
    }

    fn open(&self, slots: usize) -> Result<Box<dyn Env>, Failure> {
        // An offline learner steps nothing, and needs no process.
        if slots == 0 {
            return Ok(Box::new(Empty));
        }
        self.connect(slots, false)
    }

    fn encoding(&self) -> Encoding {
        self.description.encoding.clone()
    }

    fn quantization(&self) -> Option<Quantization> {
        self.description.quantization.clone()
    }

    fn motion(&self) -> Option<Motion> {
        let GymSettings { velocities, positions, time_step, .. } = self.settings.clone();
        let time_step = if time_step > 0.0 { time_step.into() } else { self.description.time_step };
        (!velocities.is_empty()).then_some(Motion { time_step, positions, velocities })
    }

    fn open_to_watch(&self) -> Result<Box<dyn Env>, Failure> {
        self.connect(1, true)
    }
}

struct Empty;

impl Env for Empty {
    fn reset(&mut self, _: usize, _: u64, _: ObservationMut) -> Result<(), Failure> {
        unreachable!("there is no slot")
    }

    fn step(&mut self, _: &[f32], _: &mut Observations, _: &mut [Outcome]) -> Result<(), Failure> {
        Ok(())
    }
}

struct Bridged {
    python: Python,
    layout: Layout,
    quantization: Option<Quantization>,
    live: Vec<bool>,
}

/// Reads one slot of a reply: its observation's floats, its reward, its observation's bytes, and its flags.
fn unpack(row: &[u8], observation: ObservationMut) -> Outcome {
    let (floats, rest) = row.split_at(4 * observation.floats.len());
    bytemuck::cast_slice_mut(observation.floats).copy_from_slice(floats);
    observation.bytes.copy_from_slice(&rest[4..rest.len() - 1]);
    let (reward, flags) = (bytemuck::pod_read_unaligned(&rest[..4]), rest[rest.len() - 1]);
    let end = [None, Some(End::Terminated), Some(End::Truncated)][usize::from(flags & 3)];
    Outcome { reward, end, success: (flags & 4 > 0).then_some(flags & 8 > 0) }
}

impl Env for Bridged {
    fn reset(&mut self, slot: usize, seed: u64, observation: ObservationMut) -> Result<(), Failure> {
        // Many environments hand their seed to a generator that takes 31 bits.
        unpack(self.python.ask(b'r', &[bytemuck::bytes_of(&[slot as u32, (seed >> 33) as u32])])?, observation);
        self.live[slot] = true;
        Ok(())
    }

    fn step(
        &mut self,
        actions: &[f32],
        observations: &mut Observations,
        outcomes: &mut [Outcome],
    ) -> Result<(), Failure> {
        let mut actions = Cow::Borrowed(actions);
        if let Some(quantization) = &self.quantization {
            quantization.apply(actions.to_mut());
        }
        let rows = self
            .python
            .ask(b's', &[bytemuck::cast_slice(&actions)])?
            .chunks_exact(4 * self.layout.floats + 5 + self.layout.bytes);
        for (slot, (row, live)) in rows.zip(&mut self.live).enumerate().filter(|(_, (_, live))| **live) {
            outcomes[slot] = unpack(row, observations.row_mut(slot));
            *live = outcomes[slot].end.is_none();
        }
        Ok(())
    }

    /// This works for some simulators, which is enough to check a file and not to promise in the spec.
    fn set(&mut self, slot: usize, _: u64, observation: Observation, _: usize) -> Result<(), Failure> {
        let slot_index = slot as u32;
        let cause =
            self.python.ask(b'p', &[bytemuck::bytes_of(&slot_index), bytemuck::cast_slice(observation.floats)])?;
        if !cause.is_empty() {
            return Err(Failure::Run(String::from_utf8_lossy(cause).into()));
        }
        self.live[slot] = true;
        Ok(())
    }

    fn image(&mut self) -> Result<Option<Image>, Failure> {
        let (size, pixels) = self.python.ask(b'i', &[])?.split_at(8);
        let [width, height]: [u32; 2] = bytemuck::pod_read_unaligned(size);
        Ok((!pixels.is_empty()).then(|| Image { width, height, pixels: pixels.to_vec() }))
    }
}
