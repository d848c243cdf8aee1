//! Each format's bytes into recorded episodes. A format is told by its first bytes.

mod arrays;
mod arrow;
mod boundaries;
mod csv;
mod hdf5;
mod json;
mod numpy;
mod returns;
mod stacked;
mod table;

use arrays::Holds;

use super::{Bundle, Columns, Reading, Recording};
use crate::codec;
use crate::env::Blueprint;

/// What a reader is told.
#[derive(Clone, Copy)]
struct Hints<'a> {
    columns: &'a Columns,
    /// The values of the environment's observations and actions, if one is known.
    widths: Option<[usize; 2]>,
    horizon: Option<usize>,
}

fn file(bytes: Vec<u8>, hints: Hints) -> Result<Recording, String> {
    match &bytes[..] {
        [b'P', b'K', 3 | 5, ..] => numpy::archive(&bytes, hints),
        [0x93, b'N', b'U', b'M', b'P', b'Y', ..] => numpy::bare(&bytes, hints),
        [b'A', b'R', b'R', b'O', b'W', b'1', ..] | [0xff, 0xff, 0xff, 0xff, ..] => arrow::read(&bytes, hints),
        [0x80, 2..=5, ..] => {
            Err("it is a pickle, which mynah never loads since that runs code; save its arrays as npz".into())
        }
        [b'P', b'A', b'R', b'1', ..] => Err("it is Parquet; save it as Arrow, HDF5 or CSV".into()),
        _ if hdf5_pure::is_hdf5_bytes(&bytes) => hdf5::read(bytes, hints),
        _ => match codec::text(&bytes) {
            text if text.trim().is_empty() => Err("it is empty".into()),
            text if text.trim_start().starts_with('{') => json::read(&text, hints),
            text => csv::read(&text, hints),
        },
    }
}

impl Recording {
    /// Reads a file or a folder. The environment, where it is known, fills in what a bare array does not say.
    pub fn read(bundle: Bundle, reading: &Reading, env: Option<&dyn Blueprint>) -> Result<Self, String> {
        let Bundle { files, env_spec } = bundle;
        let (widths, horizon) =
            env.map(|env| ([env.encoding().width(), env.spec().actions.width()], env.spec().horizon)).unzip();
        let (hints, mut all) = (Hints { columns: &reading.columns, widths, horizon }, Self::default());
        if numpy::is_unpacked_archive(&files, hints.columns) {
            all = numpy::unpacked_archive(&files, Holds::Episodes, hints)?;
        } else if files.iter().all(|(name, _)| {
            name.contains('/') && name.ends_with(".npy") && !name.trim_end_matches(".npy").ends_with(char::is_numeric)
        }) {
            // A folder of named arrays for each episode.
            let mut folders: Vec<(String, Vec<_>)> = Vec::new();
            for (name, bytes) in files {
                let (folder, name) = name.split_once('/').expect("it is in a folder");
                if folders.last().is_none_or(|(known, _)| known != folder) {
                    folders.push((folder.into(), Vec::new()));
                }
                folders.last_mut().expect("just pushed").1.push((name.into(), bytes));
            }
            for (folder, files) in folders {
                let part = numpy::unpacked_archive(&files, Holds::Episode, hints);
                part.and_then(|part| all.append(part, &folder)).map_err(|cause| format!("{folder}: {cause}"))?;
            }
        } else {
            for (name, bytes) in files {
                let within = |cause| if name.is_empty() { cause } else { format!("{name}: {cause}") };
                file(bytes, hints).and_then(|part| all.append(part, &name)).map_err(within)?;
            }
        }
        if all.episodes.is_empty() {
            return Err("it holds no episodes".into());
        }
        if ![0, all.action_width].contains(&reading.action_scale.len()) {
            return Err(format!("`action_scale` needs a factor for each of its {} action columns", all.action_width));
        }
        all.env_spec = env_spec.or(all.env_spec);
        Ok(all)
    }
}
