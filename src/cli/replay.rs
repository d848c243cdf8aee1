//! `mynah replay`.

use std::collections::BTreeSet;
use std::num::NonZeroU16;
use std::path::PathBuf;
use std::process::ExitCode;

use super::source::{Source, save, vacant};
use super::{note, say, stored};
use crate::bridge::{CommandPolicy, describe_env_code};
use crate::demos::{Kind, read_file};
use crate::env::{Actions, Blueprint, Episode, Failure, Policy, PolicyHeader, Starts, roll_out, start_seed};
use crate::play::{self, Animation};
use crate::run::{EVALUATION, Results, write_whole};
use crate::seed::Seed;
use crate::settings::Choice;
use crate::{Error, Registry};

#[derive(clap::Args)]
pub struct Arguments {
    /// A folder of results, a policy.cbor, or a file or folder of demonstrations
    what: PathBuf,
    /// In results, the first run whose name matches, such as 'gail/demos=5/seed=0'
    #[arg(long, value_name = "PATTERN")]
    only: Option<String>,
    #[command(flatten)]
    source: Source,
    /// How many episodes
    #[arg(long, short = 'n', value_name = "N", default_value = "1")]
    episodes: NonZeroU16,
    /// The share of real time at which they play
    #[arg(long, default_value_t = 1.0, value_parser = super::speed)]
    speed: f64,
    /// Write them as a GIF, in place of showing them
    #[arg(long, value_name = "FILE")]
    gif: Option<PathBuf>,
    /// Write them as FILE.csv, FILE.npz or the Minari data set FILE-v0, in place of showing them
    #[arg(long, value_name = "FILE")]
    save: Option<PathBuf>,
    /// Replace those files if they exist
    #[arg(long)]
    force: bool,
    #[command(flatten)]
    allow_exec: stored::AllowExec,
}

/// Episodes to show.
struct Show {
    title: String,
    blueprint: Box<dyn Blueprint>,
    episodes: Vec<Episode>,
    /// Where their starts came from, if a policy played them here.
    starts: Option<Seed>,
    kind: Kind,
    /// Whether their last observations are real.
    is_whole: bool,
}

impl Show {
    /// The first episodes of a seed's evaluation.
    fn of(
        title: String,
        blueprint: Box<dyn Blueprint>,
        mut policy: Box<dyn Policy>,
        manner: (Actions, u64),
        count: usize,
    ) -> Result<Self, Error> {
        let (starts, mut episodes) = (Seed::new(manner.1).child(EVALUATION), vec![None; count]);
        let rolled = policy.fits(&blueprint.spec()).map_err(Failure::Run).and_then(|()| {
            roll_out(&*blueprint, &mut *policy, manner.0, starts, Starts::Drawn(count), |number, episode| {
                episodes[number] = Some(episode)
            })
        });
        rolled.map_err(|failure| Error::Input(format!("{title}: {failure}")))?;
        let episodes = episodes.into_iter().flatten().collect();
        Ok(Self { title, blueprint, episodes, starts: Some(starts), kind: Kind::Unknown, is_whole: true })
    }

    fn find(
        Arguments { what, only, source, episodes, save: saved, allow_exec, .. }: &Arguments,
        registry: &Registry,
    ) -> Result<Self, Error> {
        let (title, count) = (what.display().to_string(), usize::from(episodes.get()));
        if what.join("manifest.json").exists() {
            let results = Results::read(what)?;
            let (suite, run) = (&results.manifest.suite, stored::matching(&results, only.as_slice())?[0]);
            let folder = suite.folder.as_ref().map(|path| what.join(path)).unwrap_or_default();
            let stored_policy = stored::policy(what, &results, run)?;
            let stored_env = suite.cells.iter().find(|cell| cell.id() == run.id).map(|cell| &cell.env.choice);
            // The policy holds its own copy of a command, which need not be the manifest's.
            let command = CommandPolicy::from_stored(&stored_policy).map_err(Error::Input)?;
            let mut external_code = BTreeSet::from_iter(command.map(|policy| policy.describe_command()));
            external_code.extend(stored_env.filter(|_| source.env.is_none()).and_then(describe_env_code));
            let permission = allow_exec.get_permission();
            permission.check_code(&external_code, what, &folder)?;
            let own = || {
                let env = stored_env.ok_or("the manifest does not list that run")?;
                registry
                    .open(&Choice { folder: permission.choose_directory(env, &folder), ..env.clone() })
                    .map(|(_, blueprint)| blueprint)
            };
            let blueprint = source.blueprint(registry)?.map_or_else(own, Ok).map_err(Error::Input)?;
            let mut policy = registry.load_policy(&stored_policy).map_err(Error::Input)?;
            policy.attach(&folder);
            return Self::of(stored::name(run), blueprint, policy, (suite.eval.actions, run.seed.unwrap_or(0)), count);
        }
        if let Some(bytes) = read_file(what).ok().filter(|bytes| PolicyHeader::read(bytes).is_ok()) {
            let blueprint =
                source.blueprint(registry)?.ok_or_else(|| Error::Input("a policy needs an --env to act in".into()))?;
            return Self::of(
                title,
                blueprint,
                registry.load_policy(&bytes).map_err(Error::Input)?,
                (Actions::MostLikely, 0),
                count,
            );
        }
        let opened = source.open(what, registry)?;
        let file = opened.complete()?;
        let (episodes, kind) = (file.in_step().iter().take(count).cloned().collect(), opened.kind());
        saved.iter().try_for_each(|_| opened.check_writable(&file))?;
        Ok(Self { title, blueprint: opened.blueprint, episodes, starts: None, kind, is_whole: file.repeated == 0 })
    }

    /// A GIF of the environment's own pictures. `None` if it has none.
    fn filmed(&self, mut gif: Animation) -> Result<Option<Vec<u8>>, Failure> {
        let mut env = self.blueprint.open_to_watch()?;
        for (number, episode) in self.episodes.iter().enumerate() {
            let (mut seen, width) = (episode.observations.select(&[0]), episode.action_width());
            for step in 0..=episode.steps() {
                match (self.starts, step) {
                    (Some(starts), 0) => env.reset(0, start_seed(starts, number), seen.row_mut(0))?,
                    (Some(_), _) => {
                        env.step(&episode.actions[(step - 1) * width..][..width], &mut seen, &mut [Default::default()])?
                    }
                    (None, _) => env.set(0, 0, episode.observations.row(step), step)?,
                }
                if step % gif.stride == 0 || step == episode.steps() {
                    let Some(image) = env.image()? else { return Ok(None) };
                    gif.add_image(&image, step == episode.steps());
                }
            }
        }
        Ok(Some(gif.finish()))
    }

    fn gif(&self, speed: f64) -> Vec<u8> {
        let blank = || Animation::new(play::step_seconds(&*self.blueprint) / speed);
        if self.blueprint.sketch(self.episodes[0].observations.row(0)).is_none() {
            match self.filmed(blank()) {
                Ok(Some(bytes)) => return bytes,
                Ok(None) => {}
                Err(cause) => note(format_args!("Drawing the observations as bars, for want of a picture: {cause}")),
            }
        }
        let mut gif = blank();
        for episode in &self.episodes {
            for step in (0..episode.steps()).step_by(gif.stride).chain([episode.steps()]) {
                gif.add_sketch(
                    &play::sketch(&*self.blueprint, episode.observations.row(step)),
                    step == episode.steps(),
                );
            }
        }
        gif.finish()
    }
}

pub fn main(arguments: Arguments, registry: &Registry) -> Result<ExitCode, Error> {
    let Arguments { gif, save: saved, speed, force, .. } = &arguments;
    gif.iter().chain(saved).try_for_each(|path| vacant(path, *force))?;
    let show = Show::find(&arguments, registry)?;
    if gif.is_none() && saved.is_none() {
        play::watch(&*show.blueprint, &show.episodes, &show.title, *speed)?;
    }
    saved.iter().try_for_each(|path| save(path, &show.episodes, &*show.blueprint, show.kind, show.is_whole))?;
    gif.iter().try_for_each(|path| write_whole(path, &show.gif(*speed)))?;
    show.episodes.iter().for_each(|episode| say(format_args!("{}: {}", show.title, play::verdict(episode))));
    Ok(ExitCode::SUCCESS)
}
