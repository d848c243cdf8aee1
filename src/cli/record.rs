//! `mynah record`.

use std::io::{ErrorKind, Write};
use std::num::NonZeroUsize;
use std::path::{Path, PathBuf};
use std::process::ExitCode;
use std::time::{SystemTime, UNIX_EPOCH};

use super::source::environment;
use super::{note, say};
use crate::demos::{Kind, write};
use crate::env::{Encoding, Episode};
use crate::play::{Pace, record, verdict};
use crate::seed::Seed;
use crate::{Error, Registry};

#[derive(clap::Args)]
pub struct Arguments {
    /// The environment to play
    env: String,
    /// A setting of it, such as wind=2; may be repeated
    #[arg(long, value_name = "KEY=VALUE")]
    env_set: Vec<String>,
    /// The folder that gains a CSV file for each episode [default: demos/<ENV>]
    #[arg(long, short, value_name = "DIR")]
    out: Option<PathBuf>,
    /// Stop after this many episodes
    #[arg(long, short = 'n', value_name = "N")]
    episodes: Option<NonZeroUsize>,
    /// The share of real time at which the world moves
    #[arg(long, default_value_t = 0.5, value_parser = super::speed)]
    speed: f64,
    /// Take one step for each key, in place of moving in time
    #[arg(long, conflicts_with = "speed")]
    turns: bool,
    /// Decides the starts [default: new ones each time]
    #[arg(long)]
    seed: Option<u64>,
}

/// Saves an episode under the next free number. No file is ever replaced, and none is seen half written.
fn save(folder: &Path, episode: &Episode, encoding: &Encoding) -> std::io::Result<PathBuf> {
    let mut draft = tempfile::Builder::new()
        .permissions(std::os::unix::fs::PermissionsExt::from_mode(0o666))
        .tempfile_in(folder)?;
    draft.write_all(&write::csv(&write::encoded(std::slice::from_ref(episode), encoding), Kind::Human, true))?;
    draft.as_file().sync_all()?;
    for path in (1..).map(|number| folder.join(format!("episode-{number:04}.csv"))) {
        match draft.persist_noclobber(&path) {
            Err(refusal) if refusal.error.kind() == ErrorKind::AlreadyExists => draft = refusal.file,
            other => return Ok(other.map(|_| path)?),
        }
    }
    unreachable!("the numbers do not run out")
}

pub fn main(arguments: Arguments, registry: &Registry) -> Result<ExitCode, Error> {
    let Arguments { env, env_set, out, episodes, speed, turns, seed } = arguments;
    let blueprint = environment(&env, &env_set, registry)?;
    let folder = out.unwrap_or_else(|| Path::new("demos").join(env.replace([':', '/'], "-")));
    let is_new_directory = !folder.exists();
    // Before any play, so that none is lost to a folder that cannot be written.
    let probe = std::fs::create_dir_all(&folder).and_then(|()| tempfile::tempfile_in(&folder));
    probe.map_err(|cause| Error::Input(format!("cannot write to {}: {cause}", folder.display())))?;

    let now = || SystemTime::now().duration_since(UNIX_EPOCH).map_or(0, |time| time.as_nanos() as u64);
    let (mut starts, mut saved) = (Seed::new(seed.unwrap_or_else(now)).stream("record"), Vec::new());
    let keep = |episode: &Episode| {
        let path = save(&folder, episode, &blueprint.encoding()).map_err(Error::writing(&folder))?;
        saved.push(format!("{}: {}", path.display(), verdict(episode)));
        Ok(episodes.is_none_or(|most| saved.len() < most.get()))
    };
    let outcome =
        record(&*blueprint, &env, if turns { Pace::Turns } else { Pace::Live(speed) }, || starts.bits(), keep);
    saved.iter().for_each(say);
    if saved.is_empty() {
        if is_new_directory {
            drop(std::fs::remove_dir(&folder));
        }
    } else {
        note(format_args!("To learn from them, put this in a suite:\n[experts.me]\nfile = {:?}", folder));
    }
    outcome.map(|()| ExitCode::SUCCESS)
}
