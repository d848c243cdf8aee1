//! `mynah report`.

use std::path::{PathBuf, absolute};
use std::process::ExitCode;

use super::{note, print_backup_note, say};
use crate::Error;
use crate::report::{Report, merge};
use crate::run::{Folder, Owner, Results};

#[derive(clap::Args)]
pub struct Arguments {
    /// A folder of results, or several to compare with the first
    #[arg(required = true, value_name = "DIR")]
    folders: Vec<PathBuf>,
    /// Where to write [default: the folder itself; for a comparison, <A>-vs-<B> beside the first]
    #[arg(long, short, value_name = "DIR")]
    out: Option<PathBuf>,
}

pub fn main(Arguments { folders, out }: Arguments) -> Result<ExitCode, Error> {
    let mut parts = folders.iter().map(|path| Results::read(path)).collect::<Result<Vec<_>, _>>()?;
    let (results, default) = if let [only] = &folders[..] {
        (parts.remove(0), only.clone())
    } else {
        let last = |path: &PathBuf| Some(path.canonicalize().ok()?.file_name()?.to_string_lossy().into_owned());
        let mut names: Vec<String> = folders.iter().map(|path| last(path).unwrap_or_default()).collect();
        if (1..names.len()).any(|index| names[..index].contains(&names[index])) {
            names.iter_mut().enumerate().for_each(|(index, name)| *name += &format!("-{}", index + 1));
        }
        let beside = if folders[0].file_name().is_some() {
            folders[0].clone()
        } else {
            absolute(&folders[0]).map_err(Error::reading(&folders[0]))?
        };
        let default = beside.with_file_name(names.join("-vs-"));
        (merge(names.into_iter().zip(parts).collect()), default)
    };
    let folder = Folder::claim(&out.unwrap_or(default), &results.manifest.suite.name)?;
    let is_in_place = folder.path().canonicalize().ok() == folders[0].canonicalize().ok();
    if folder.has_results() && !is_in_place {
        return Err(Error::Input(format!(
            "{} holds other results; choose another folder with --out",
            folder.path().display()
        )));
    }
    let folder = if is_in_place { folder } else { folder.with_owner(Owner::from_results(&folders))? };
    super::memory::limit_global_thread_pool();
    let report = Report::new(&results);
    print_backup_note(folder.write_report(&report.files)?);
    print_location(&folder);
    say(report.terminal);
    Ok(ExitCode::SUCCESS)
}

/// Prints the path of the report that was written to `folder`.
pub fn print_location(folder: &Folder) {
    note(format_args!("Report: {}", folder.path().join("report.html").display()));
}
