//! The options that name an environment and say how a file of demonstrations is read.

use std::path::{Path, PathBuf};

use serde::Serialize;
use serde::de::DeserializeOwned;

use crate::demos::{Bundle, Demonstrations, Inferred, Kind, Reading, Recording, write};
use crate::env::{Blueprint, End, Episode};
use crate::error::unknown;
use crate::run::write_whole;
use crate::settings::{Choice, Settings, typed, untyped};
use crate::{Error, Registry};

/// Pairs of `key=value` in TOML as settings. `complete` gives all valid keys.
fn settings(pairs: &[String], complete: impl Fn(&Settings) -> Result<Settings, String>) -> Result<Settings, Error> {
    // A shell takes the quotes off a word, so a value that is not TOML is one.
    let quoted = |pair: &String| match pair.split_once('=') {
        Some((key, value)) if pair.parse::<toml::Table>().is_err() && !value.trim_start().starts_with(['[', '{']) => {
            format!("{key}={}\n", toml::Value::from(value.trim()))
        }
        _ => format!("{pair}\n"),
    };
    let given: Settings = toml::from_str(&pairs.iter().map(quoted).collect::<String>())
        .map_err(|cause| Error::Input(format!("a setting is written KEY=VALUE, as in a suite: {cause}")))?;
    let all = complete(&given).map_err(|cause| Error::Input(format!("{}: {cause}", pairs.join(", "))))?;
    match given.keys().find(|key| !all.contains_key(*key)) {
        Some(key) => Err(Error::Input(unknown("setting", key, all.keys()))),
        None => Ok(all),
    }
}

/// The same for a struct that has its own defaults.
pub fn read_settings<T: Serialize + DeserializeOwned>(pairs: &[String]) -> Result<T, Error> {
    read_settings_over(&Settings::new(), pairs)
}

/// The same over other defaults.
pub fn read_settings_over<T: Serialize + DeserializeOwned>(under: &Settings, pairs: &[String]) -> Result<T, Error> {
    let complete = |given: &Settings| typed::<T>(&under.clone().into_iter().chain(given.clone()).collect());
    typed(&settings(pairs, |given| complete(given).map(|own| untyped(&own)))?).map_err(Error::Input)
}

/// The environment of this id, under settings from the command line.
pub fn environment(id: &str, pairs: &[String], registry: &Registry) -> Result<Box<dyn Blueprint>, Error> {
    registry.settings(id, &Settings::new()).map_err(Error::Input)?;
    let settings = settings(pairs, |given| registry.settings(id, given))?;
    Ok(registry.open(&Choice { name: id.into(), settings, folder: PathBuf::new() }).map_err(Error::Input)?.1)
}

#[derive(clap::Args)]
pub struct Source {
    /// The environment that the episodes are of, such as Pendulum-v1 or gym:Hopper-v5
    #[arg(long, short, value_name = "ID")]
    pub env: Option<String>,
    /// A setting of that environment, such as horizon=1000; may be repeated
    #[arg(long, value_name = "KEY=VALUE", requires = "env")]
    env_set: Vec<String>,
    /// A setting of the file as a suite would give it, such as 'columns.actions=["u"]'; may be repeated
    #[arg(long, short, value_name = "KEY=VALUE")]
    set: Vec<String>,
}

/// A file as it is, with what it is to be read by.
pub struct Opened {
    name: String,
    pub recording: Recording,
    pub reading: Reading,
    /// Whether the file, an environment or a setting says how each episode ended.
    pub knows_ends: bool,
    /// The environment that was named, or else one that is inferred from the file.
    pub blueprint: Box<dyn Blueprint>,
}

impl Source {
    pub fn blueprint(&self, registry: &Registry) -> Result<Option<Box<dyn Blueprint>>, Error> {
        self.env.as_ref().map(|id| environment(id, &self.env_set, registry)).transpose()
    }

    pub fn open(&self, path: &Path, registry: &Registry) -> Result<Opened, Error> {
        let (mut reading, blueprint): (Reading, _) = (read_settings(&self.set)?, self.blueprint(registry)?);
        let name = path.display().to_string();
        let recording = Recording::read(Bundle::read(path).map_err(Error::Input)?, &reading, blueprint.as_deref());
        let recording = recording.map_err(|cause| Error::Input(format!("{name}: {cause}")))?;
        let knows_ends = blueprint.is_some() || reading.end.is_some() || !recording.lacks_ends();
        reading.end = reading.end.or(blueprint.is_none().then_some(End::Truncated));
        Ok(Opened {
            name,
            blueprint: blueprint.unwrap_or_else(|| Box::new(Inferred::new(&recording))),
            recording,
            reading,
            knows_ends,
        })
    }
}

impl Opened {
    pub fn kind(&self) -> Kind {
        if self.reading.replay { Kind::Replayed } else { self.recording.kind.unwrap_or_default() }
    }

    /// Refuses to write what would pass a guess off as the file's word.
    pub fn check_writable(&self, file: &Demonstrations) -> Result<(), Error> {
        if file.clipped > 0 {
            super::note(format_args!("{} action values are out of bounds, and are written clipped", file.clipped));
        }
        let advice = "give --env to work that out, or say it with --set end=terminated or --set end=truncated";
        match &file.misfit {
            Some(misfit) => Err(Error::Input(format!("{} does not fit: {misfit}", self.name))),
            None if !self.knows_ends => {
                Err(Error::Input(format!("{} does not say how its episodes ended; {advice}", self.name)))
            }
            None => Ok(()),
        }
    }

    pub fn complete(&self) -> Result<Demonstrations, Error> {
        let completed = Demonstrations::complete(&self.recording, &*self.blueprint, &self.reading);
        completed.map_err(|cause| Error::Input(format!("{}: {cause}", self.name)))
    }
}

/// Refuses a path that holds something, unless it may be replaced.
pub fn vacant(path: &Path, force: bool) -> Result<(), Error> {
    match path.symlink_metadata().is_ok() && !force {
        true => {
            Err(Error::Input(format!("{} exists; choose another name, or give --force to replace it", path.display())))
        }
        false => Ok(()),
    }
}

/// Writes a drawing as SVG or PNG, by the path's ending.
pub fn save_plot(path: &Path, svg: String) -> Result<(), Error> {
    match path.extension().and_then(|ending| ending.to_str()) {
        Some("svg") => write_whole(path, svg.as_bytes()),
        Some("png") => write_whole(path, &crate::report::png(&svg)),
        _ => Err(Error::Input(format!("{} must end in .svg or .png", path.display()))),
    }
}

/// Writes episodes as CSV or npz by the path's ending, or else as a Minari data set in that folder.
pub fn save(path: &Path, episodes: &[Episode], env: &dyn Blueprint, kind: Kind, last: bool) -> Result<(), Error> {
    let refuse = |message: String| Err(Error::Input(message));
    let (encoding, space) = (env.encoding(), &env.spec().actions);
    let episodes = &write::encoded(episodes, &encoding);
    let name = path.file_name().unwrap_or_default().to_string_lossy();
    match path.extension().map(|ending| ending.to_string_lossy().to_lowercase()).as_deref() {
        Some("npz") => write_whole(path, &write::npz(episodes, space, last)),
        Some("csv") => write_whole(path, &write::csv(episodes, kind, last)),
        None if !name
            .rsplit_once("-v")
            .is_some_and(|(stem, version)| !stem.is_empty() && version.parse::<u32>().is_ok()) =>
        {
            refuse(format!("a Minari data set's folder is named as `{name}-v0` is; or end the name in .csv or .npz"))
        }
        None if !last => {
            refuse("Minari needs each episode's last observation; give an --env that can work it out".into())
        }
        None => {
            let files = write::minari(episodes, (space, encoding.first_action), &name).map_err(Error::Input)?;
            files.iter().try_for_each(|(name, bytes)| write_whole(&path.join(name), bytes))
        }
        Some(other) => {
            refuse(format!("mynah does not write .{other}; end the name in .csv or .npz, or in -v0 for Minari"))
        }
    }
}
