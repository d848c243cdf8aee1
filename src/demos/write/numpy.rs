//! An npz archive with a row a step, which has the arrays of both Stable-Baselines 2 and D4RL.

use std::io::{self, Cursor};

use npyz::{AutoSerialize, WriterBuilder};
use zip::ZipWriter;
use zip::write::SimpleFileOptions;

use super::ends;
use crate::env::{ActionSpace, End, Episode};

struct Archive(ZipWriter<Cursor<Vec<u8>>>);

impl Archive {
    fn add<T: AutoSerialize>(
        &mut self,
        name: &str,
        shape: &[usize],
        values: impl Iterator<Item = T>,
    ) -> io::Result<()> {
        let options = SimpleFileOptions::default().compression_method(zip::CompressionMethod::Stored).large_file(true);
        self.0.start_file(format!("{name}.npy"), options)?;
        let shape: Vec<u64> = shape.iter().map(|&len| len as u64).collect();
        let mut writer = npyz::WriteOptions::new()
            .default_dtype()
            .shape(&shape)
            .writer(io::BufWriter::new(&mut self.0))
            .begin_nd()?;
        writer.extend(values)?;
        writer.finish()
    }
}

/// With `last`, `next_obs` holds where each step led. An observation's bytes follow its floats.
pub fn npz(episodes: &[Episode], space: &ActionSpace, last: bool) -> Vec<u8> {
    let steps = || episodes.iter().flat_map(|episode| (0..episode.steps()).map(move |step| (episode, step)));
    let (rows, seen) = (steps().count(), episodes[0].observations.layout().features());
    let observations =
        |later: usize| steps().flat_map(move |(episode, step)| episode.observations.row(step + later).values());
    let actions = episodes.iter().flat_map(|episode| episode.actions.iter().copied());
    let write = || {
        let mut archive = Archive(ZipWriter::new(Cursor::new(Vec::new())));
        archive.add("obs", &[rows, seen], observations(0))?;
        if last {
            archive.add("next_obs", &[rows, seen], observations(1))?;
        }
        match space {
            _ if episodes[0].actions.is_empty() => {}
            ActionSpace::Discrete(_) => archive.add("actions", &[rows], actions.map(|action| action as i64))?,
            ActionSpace::Continuous(bounds) => archive.add("actions", &[rows, bounds.len()], actions)?,
        }
        if let Some(returns) = episodes.iter().map(Episode::total_reward).collect::<Option<Vec<f64>>>() {
            archive.add(
                "rewards",
                &[rows],
                episodes.iter().flat_map(|episode| episode.rewards.iter().flatten().copied()),
            )?;
            archive.add("episode_returns", &[returns.len()], returns.into_iter())?;
        }
        archive.add("episode_starts", &[rows], steps().map(|(_, step)| step == 0))?;
        for (name, end) in [("terminals", End::Terminated), ("timeouts", End::Truncated)] {
            archive.add(name, &[rows], steps().map(|(episode, step)| ends(episode, step, end)))?;
        }
        io::Result::Ok(archive.0.finish()?.into_inner())
    };
    write().expect("writing to memory cannot fail")
}
