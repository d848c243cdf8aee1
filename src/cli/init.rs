//! `mynah init`.

use std::fs::File;
use std::io::Write;
use std::path::PathBuf;
use std::process::ExitCode;

use super::note;
use crate::Error;

#[derive(clap::Args)]
pub struct Arguments {
    /// The file to write, which must not exist
    #[arg(default_value = "suite.toml")]
    path: PathBuf,
}

pub fn main(Arguments { path }: Arguments) -> Result<ExitCode, Error> {
    let mut file =
        File::create_new(&path).map_err(|cause| Error::Input(format!("cannot create {}: {cause}", path.display())))?;
    file.write_all(include_bytes!("init.toml")).map_err(Error::writing(&path))?;
    note(format_args!("Wrote {0}. Edit it, then: mynah run {0}", path.display()));
    Ok(ExitCode::SUCCESS)
}
