//! `mynah verify`.

use std::num::NonZeroUsize;
use std::path::PathBuf;
use std::process::ExitCode;

use super::stored::AllowExec;
use super::{Workers, say};
use crate::demos::Shelves;
use crate::run::{Verdict, Verification};
use crate::{Error, Registry};

#[derive(clap::Args)]
pub struct Arguments {
    /// A folder of results
    #[arg(value_name = "DIR")]
    folder: PathBuf,
    /// Train only this many of its runs [default: all]
    #[arg(long, value_name = "N")]
    sample: Option<NonZeroUsize>,
    #[command(flatten)]
    workers: Workers,
    #[command(flatten)]
    allow_exec: AllowExec,
}

pub fn main(
    Arguments { folder, sample, workers, allow_exec }: Arguments,
    registry: &Registry,
) -> Result<ExitCode, Error> {
    let verification = Verification::new(
        &folder,
        sample.map(usize::from),
        allow_exec.get_permission(),
        registry,
        &Shelves::from_environment(),
    )?;
    let Verification { suite, plan, files, .. } = &verification;
    let verdicts = verification.judge(&super::run::train_afresh(suite, plan, files, registry, &workers)?);
    if verdicts.is_empty() {
        return Err(Error::Input(format!("{} lists no runs", folder.display())));
    }
    let mut counts = [("identical", 0), ("mismatch", 0), ("changed by other code", 0), ("input missing", 0)];
    for (run, verdict) in &verdicts {
        let (index, detail) = match verdict {
            Verdict::Identical => (0, None),
            Verdict::Mismatch(detail) => (1, Some(detail)),
            Verdict::ChangedByOtherCode(detail) => (2, Some(detail)),
            Verdict::InputMissing(detail) => (3, Some(detail)),
        };
        counts[index].1 += 1;
        detail.iter().for_each(|detail| say(format_args!("{}: {run}: {detail}", counts[index].0)));
    }
    let found = counts.iter().filter(|(_, count)| *count > 0).map(|(name, count)| format!("{name}: {count}"));
    say(found.collect::<Vec<_>>().join(", "));
    Ok(ExitCode::from(match counts.map(|(_, count)| count) {
        [_, 0, 0, 0] => 0,
        [_, 0, 0, _] => 2,
        _ => 1,
    }))
}
