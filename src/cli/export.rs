//! `mynah export`.

use std::path::{Path, PathBuf};
use std::process::ExitCode;

use clap::ValueEnum;

use super::export_directory::{DEFAULT_DIRECTORY, export_runs};
use super::{note, say, stored};
use crate::Error;
use crate::algo::Actor;
use crate::algo::imitation::Coded;
use crate::bridge::GYM;
use crate::demos::read_file;
use crate::env::{PolicyHeader, StoredPolicy};
use crate::export::{Portable, onnx};
use crate::run::{Results, write_whole};

#[derive(Clone, Copy, PartialEq, ValueEnum)]
pub enum Format {
    Onnx,
    Safetensors,
    Tensorboard,
}

impl Format {
    /// Returns the path of an export within the output directory.
    pub fn get_file_name(self, stem: &str) -> String {
        match self {
            Self::Onnx => format!("{stem}.onnx"),
            Self::Safetensors => format!("{stem}.safetensors"),
            Self::Tensorboard => format!("tensorboard/{stem}/events.out.tfevents.0.mynah"),
        }
    }
}

#[derive(clap::Args)]
pub struct Arguments {
    /// A folder of results, or one policy.cbor
    #[arg(value_name = "DIR")]
    from: PathBuf,
    /// Only the runs whose names match, such as 'gail/demos=5/seed=0'; may be repeated
    #[arg(long, value_name = "PATTERN")]
    only: Vec<String>,
    /// What to write: policies as ONNX or safetensors, and curves for TensorBoard [default: all]
    #[arg(long, short, value_delimiter = ',')]
    format: Vec<Format>,
    /// The folder to write to [default: DIR/export, or the working folder for one policy]
    #[arg(long, short, value_name = "DIR")]
    out: Option<PathBuf>,
}

/// `None` for a policy that is not one of mynah's networks.
fn portable(bytes: &[u8]) -> Result<Option<Portable>, String> {
    let (header, body) = PolicyHeader::read(bytes)?;
    let actor = match header.kind.as_str() {
        Actor::KIND => header.decode(body)?,
        Coded::KIND => header.decode::<Coded>(body)?.actor,
        _ => return Ok(None),
    };
    Portable::of(&actor).with_action_encoding(&header.actions).map(Some)
}

/// Returns the name and contents of each file of the policy in `bytes`. `source` names it in messages.
pub fn encode_policy(
    source: &str,
    bytes: &[u8],
    stem: &str,
    formats: &[Format],
) -> Result<Vec<(String, Vec<u8>)>, Error> {
    let Some(policy) = portable(bytes).map_err(|cause| Error::Input(format!("{source}: {cause}")))? else {
        note(format_args!("Passing over the policy of {source}, which is not one of mynah's networks"));
        return Ok(Vec::new());
    };
    let mut files = Vec::new();
    if formats.contains(&Format::Onnx) {
        files.push((Format::Onnx.get_file_name(stem), onnx(&policy)));
    }
    if formats.contains(&Format::Safetensors) {
        files.push((Format::Safetensors.get_file_name(stem), policy.safetensors()));
    }
    Ok(files)
}

/// Exports one `policy.cbor` without replacing any file, and returns the names that it wrote.
fn export_policy_file(path: &Path, output_directory: &Path, formats: &[Format]) -> Result<Vec<String>, Error> {
    let bytes = read_file(path).map_err(Error::Input)?;
    let files = encode_policy(&path.display().to_string(), &bytes, "policy", formats)?;
    let mut paths = files.iter().map(|(name, _)| output_directory.join(name));
    if let Some(path) = paths.find(|path| path.symlink_metadata().is_ok()) {
        return Err(Error::Input(format!("{} exists; choose another folder with --out", path.display())));
    }
    for (name, bytes) in &files {
        write_whole(&output_directory.join(name), bytes)?;
    }
    Ok(files.into_iter().map(|(name, _)| name).collect())
}

pub fn main(Arguments { from, only, format, out }: Arguments) -> Result<ExitCode, Error> {
    let formats = if format.is_empty() { Format::value_variants() } else { &format };
    let out = out.unwrap_or_else(|| if from.is_file() { PathBuf::new() } else { from.join(DEFAULT_DIRECTORY) });
    let names = if from.is_file() {
        export_policy_file(&from, &out, formats)?
    } else {
        let results = Results::read(&from)?;
        // Version 0.1.0 had no `action_bounds`, and did not store how a Gymnasium space encodes its actions.
        let mut envs = results.manifest.suite.cells.iter().map(|cell| &cell.env.choice);
        if envs.any(|env| env.name.starts_with(GYM) && !env.settings.contains_key("action_bounds")) {
            note(
                "These policies were stored without their action space's `start` and dtype. If it has a `start` or holds integers, run the suite again before exporting.",
            );
        }
        export_runs(&from, &results, &stored::matching(&results, &only)?, &out, formats)?
    };
    if names.is_empty() {
        return Err(Error::Input("there is nothing to write in those formats".into()));
    }
    for name in names {
        say(out.join(name).display());
    }
    Ok(ExitCode::SUCCESS)
}
