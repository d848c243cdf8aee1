//! The environments, algorithms and kinds of policy that a suite can name.

mod traffic;

use std::collections::BTreeMap;
use std::path::Path;

use serde::Serialize;
use serde::de::DeserializeOwned;

use crate::algo::imitation::{
    Airl, AlignDdp, Bc, Bco, ConstantVelocity, Dac, Dagger, Gaifo, Gail, HorizonGail, InfoGail, IqLearn, MaxEnt,
    PsGail, Replaying, Sqil,
};
use crate::algo::rl::{Ddpg, Ddpgfd, Demonstrated, Dqfd, Dqn, OnPolicy, Ppo, Reinforced, Sac, Trpo};
use crate::algo::{self, Clustered, Defaults, Given, Learner, Needs, Signal, Training};
use crate::bridge::{Command, CommandPolicy, GYM, Gym, GymSettings};
use crate::demos::Shelves;
use crate::env::classic::{Acrobot, CartPole, MountainCar, MountainCarContinuous, Pendulum};
use crate::env::crafting::{ObtainDiamond, TreeChop};
use crate::env::doors::Doors;
use crate::env::helicopter::Helicopter;
use crate::env::landing::Landing;
use crate::env::traffic::TrafficSettings;
use crate::env::{Blueprint, Failure, Policy, PolicyHeader, Solo, Spec, StoredPolicy, Task};
use crate::error::unknown;
use crate::seed::Seed;
use crate::settings::{Choice, Settings, typed, untyped};

type Build = fn(&Settings, &Path, &Shelves) -> Result<(Settings, Box<dyn Blueprint>), String>;
type Start = fn(&Settings, &Choice, &dyn Blueprint, Given, u64) -> Result<Box<dyn Training>, Failure>;
type Load = fn(&PolicyHeader, &[u8]) -> Result<Box<dyn Policy>, String>;

/// The algorithm that is the user's own program.
pub const COMMAND: &str = "command";

/// A registered environment.
pub struct Environment {
    defaults: Settings,
    /// All of its settings, with no file read.
    complete: fn(&Settings) -> Result<Settings, String>,
    build: Build,
}

impl Environment {
    /// The environment under these overrides, and all of its settings. Keys that it lacks are left out.
    pub fn configure(&self, overrides: &Settings) -> Result<(Settings, Box<dyn Blueprint>), String> {
        (self.build)(&self.under(overrides), Path::new(""), &Shelves::from_environment())
    }

    fn under(&self, overrides: &Settings) -> Settings {
        self.defaults.clone().into_iter().chain(overrides.clone()).collect()
    }
}

/// A registered algorithm.
pub struct Algorithm {
    /// What it is, in one line.
    pub about: &'static str,
    /// Whether it sees the true reward.
    pub sees_reward: bool,
    /// Whether it does without the demonstrations' actions.
    pub states_only: bool,
    /// Its tuned defaults.
    pub defaults: Defaults,
    complete: fn(&Settings) -> Result<Settings, String>,
    needs: fn(&Settings, &Spec) -> Result<Needs, String>,
    identify: fn(Settings, &Path) -> Result<Settings, String>,
    start: Start,
}

impl Algorithm {
    /// All of its settings for an environment, under these overrides. Keys that it lacks are left out.
    pub fn configure(&self, env: &str, overrides: &Settings) -> Result<Settings, String> {
        (self.complete)(&self.defaults.resolve(env, overrides))
    }

    /// Whole settings with the hashes of the files that they name, which are found from `folder`.
    pub fn identify(&self, settings: Settings, folder: &Path) -> Result<Settings, String> {
        (self.identify)(settings, folder)
    }

    /// What a run needs, or why it cannot work in this environment.
    pub fn needs(&self, settings: &Settings, spec: &Spec) -> Result<Needs, String> {
        (self.needs)(settings, spec)
    }

    /// Starts training.
    pub fn start(
        &self,
        settings: &Settings,
        (env, blueprint): (&Choice, &dyn Blueprint),
        given: Given,
        seed: u64,
    ) -> Result<Box<dyn Training>, Failure> {
        (self.start)(settings, env, blueprint, given, seed)
    }
}

/// Everything that a suite can name. A user's crate adds its own, and passes the result to [`crate::cli::main`].
pub struct Registry {
    environments: BTreeMap<String, Environment>,
    algorithms: BTreeMap<String, Algorithm>,
    policies: BTreeMap<&'static str, Load>,
    extended: bool,
}

impl Registry {
    /// What mynah ships.
    pub fn builtin() -> Self {
        let empty = Self { environments: [].into(), algorithms: [].into(), policies: [].into(), extended: false };
        let mut all = empty
            .with_task("CartPole-v0", CartPole { horizon: 200, terminate: true })
            .with_task("CartPole-v1", CartPole { horizon: 500, terminate: true })
            .with_task("Pendulum-v1", Pendulum { horizon: 200, gravity: 10.0, motor: 1.0 })
            .with_task("MountainCar-v0", MountainCar { horizon: 200 })
            .with_task("MountainCarContinuous-v0", MountainCarContinuous { horizon: 999 })
            .with_task("Acrobot-v1", Acrobot { horizon: 500 })
            .with_task("Landing-v0", Landing::default())
            .with_task("Helicopter-v0", Helicopter::default())
            .with_task("Doors-v0", Doors { horizon: 32 })
            .with_task("TreeChop-v0", TreeChop::new(600))
            .with_task("ObtainDiamond-v0", ObtainDiamond::new(800))
            .with_algorithm::<Clustered<OnPolicy<Ppo>>>("ppo")
            .with_algorithm::<OnPolicy<Trpo>>("trpo")
            .with_algorithm::<Reinforced<Sac>>("sac")
            .with_algorithm::<Clustered<Reinforced<Dqn>>>("dqn")
            .with_algorithm::<Reinforced<Ddpg>>("ddpg")
            .with_algorithm::<Clustered<Demonstrated<Dqfd>>>("dqfd")
            .with_algorithm::<Demonstrated<Ddpgfd>>("ddpgfd")
            .with_algorithm::<Clustered<Bc>>("bc")
            .with_algorithm::<Dagger>("dagger")
            .with_algorithm::<MaxEnt>("maxent")
            .with_algorithm::<Clustered<Gail>>("gail")
            .with_algorithm::<Airl>("airl")
            .with_algorithm::<InfoGail>("infogail")
            .with_algorithm::<Replaying<Dac>>("dac")
            .with_algorithm::<Clustered<Replaying<Sqil>>>("sqil")
            .with_algorithm::<Replaying<IqLearn>>("iq-learn")
            .with_algorithm::<Bco>("bco")
            .with_algorithm::<Gaifo>("gaifo")
            .with_algorithm::<AlignDdp>("align-ddp")
            .with_algorithm::<PsGail>("ps-gail")
            .with_algorithm::<HorizonGail>("horizon-gail")
            .with_algorithm::<ConstantVelocity>("constant-velocity");
        let complete = |settings: &Settings| typed::<TrafficSettings>(settings).map(|own| untyped(&own));
        all.environments
            .insert("Traffic-v0".into(), Environment { defaults: Settings::new(), complete, build: traffic::open });
        let command = Algorithm {
            about: "your own program, in any language",
            sees_reward: false,
            states_only: false,
            defaults: Defaults::parse(Command::DEFAULTS).expect("they are valid"),
            complete: |settings| typed::<Command>(settings).map(|command| untyped(&command)),
            needs: |settings, _| typed::<Command>(settings)?.needs(),
            identify: |settings, folder| Ok(untyped(&typed::<Command>(&settings)?.identified(folder)?)),
            start: |settings, env, blueprint, given, seed| {
                Ok(typed::<Command>(settings).map_err(Failure::Run)?.start(env, blueprint, given.demonstrations, seed))
            },
        };
        all.algorithms.insert(COMMAND.into(), command);
        all.policies.insert(CommandPolicy::KIND, PolicyHeader::load::<CommandPolicy>);
        Self { extended: false, ..all }
    }

    /// Adds an environment of one agent, with these default settings.
    pub fn with_task(self, id: &str, defaults: impl Task) -> Self {
        self.with_environment(id, Solo(defaults))
    }

    /// Adds an environment that does its own batching, with these default settings.
    pub fn with_environment<B: Blueprint + Serialize + DeserializeOwned + 'static>(
        mut self,
        id: &str,
        defaults: B,
    ) -> Self {
        fn build<B: Blueprint + Serialize + DeserializeOwned + 'static>(
            settings: &Settings,
            _: &Path,
            _: &Shelves,
        ) -> Result<(Settings, Box<dyn Blueprint>), String> {
            let blueprint = typed::<B>(settings)?;
            blueprint.validate().map(|()| (untyped(&blueprint), Box::new(blueprint) as _))
        }
        let complete = |settings: &Settings| Ok(build::<B>(settings, Path::new(""), &Shelves::default())?.0);
        self.environments.insert(id.into(), Environment { defaults: untyped(&defaults), complete, build: build::<B> });
        Self { extended: true, ..self }
    }

    /// Adds an algorithm and the kind of policy that it learns.
    ///
    /// # Panics
    /// If its defaults are not valid TOML.
    pub fn with_algorithm<L: Learner>(mut self, name: &str) -> Self {
        let algorithm = Algorithm {
            about: L::ABOUT,
            sees_reward: L::Reward::VISIBLE,
            states_only: L::Reward::STATES_ONLY,
            defaults: Defaults::parse(L::DEFAULTS).unwrap_or_else(|error| panic!("the defaults of {name}: {error}")),
            complete: |settings| typed::<L::Settings>(settings).map(|settings| untyped(&settings)),
            needs: |settings, spec| L::needs(&typed(settings)?, spec),
            identify: |settings, _| Ok(settings),
            start: |settings, _, env, given, seed| {
                algo::start::<L>(typed(settings).map_err(Failure::Run)?, env, given, Seed::new(seed))
            },
        };
        self.algorithms.insert(name.into(), algorithm);
        self.policies.insert(L::Policy::KIND, PolicyHeader::load::<L::Policy>);
        Self { extended: true, ..self }
    }

    /// The environments, by id.
    pub fn environments(&self) -> &BTreeMap<String, Environment> {
        &self.environments
    }

    /// Whether this names a registered environment, or one of Gymnasium's.
    pub fn has_environment(&self, name: &str) -> bool {
        self.environments.contains_key(name) || name.starts_with(GYM)
    }

    /// All settings of an environment under these overrides, without opening it. Keys that it lacks are left out.
    pub fn settings(&self, name: &str, overrides: &Settings) -> Result<Settings, String> {
        match self.environments.get(name) {
            Some(environment) => (environment.complete)(&environment.under(overrides)),
            None if name.starts_with(GYM) => typed::<GymSettings>(overrides).map(|settings| untyped(&settings)),
            None => Err(unknown("environment", name, self.environments.keys())),
        }
    }

    /// An environment, and all of its settings.
    pub fn open(&self, env: &Choice) -> Result<(Settings, Box<dyn Blueprint>), String> {
        self.open_with_shelves(env, &Shelves::from_environment())
    }

    /// Like [`Self::open`], but looks for the environment's data files on `shelves`. They are cached for the process.
    pub fn open_with_shelves(&self, env: &Choice, shelves: &Shelves) -> Result<(Settings, Box<dyn Blueprint>), String> {
        if let Some(environment) = self.environments.get(&env.name) {
            return (environment.build)(&environment.under(&env.settings), &env.folder, shelves);
        }
        let settings = typed(&self.settings(&env.name, &env.settings)?)?;
        let gym = Gym::new(&env.name[GYM.len()..], settings, &env.folder)?;
        Ok((untyped(&gym.settings), Box::new(gym)))
    }

    /// The algorithms, by name.
    pub fn algorithms(&self) -> &BTreeMap<String, Algorithm> {
        &self.algorithms
    }

    /// Whether it holds anything that mynah does not ship.
    pub fn is_extended(&self) -> bool {
        self.extended
    }

    /// Reads the bytes of a stored policy.
    pub fn load_policy(&self, bytes: &[u8]) -> Result<Box<dyn Policy>, String> {
        let (header, body) = PolicyHeader::read(bytes)?;
        let load = self.policies.get(header.kind.as_str());
        load.ok_or_else(|| format!("no policy of the kind `{}` is registered", header.kind))?(&header, body)
    }
}
