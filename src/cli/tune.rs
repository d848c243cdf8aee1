//! `mynah tune`.

use std::path::PathBuf;
use std::process::ExitCode;

use serde_json::Value;

use super::{Workers, note, progress, say};
use crate::math::{mean, mean_and_deviation};
use crate::report::count;
use crate::run::{FailureKind, Runner, to_csv};
use crate::suite::{Budget, Loaded, Pattern};
use crate::tune::{Study, Trial, Tuner, count_confirmation_seeds};
use crate::{Error, Registry};

#[derive(clap::Args)]
pub struct Arguments {
    /// A TOML file with ranges under [algorithms.<label>.tune], or the name of a shipped suite
    suite: PathBuf,
    /// The folder for the runs, trials.csv and tuned.toml [default: results/<name>]
    #[arg(long, short, value_name = "DIR")]
    out: Option<PathBuf>,
    #[command(flatten)]
    workers: Workers,
    /// Only the environments and algorithms that match, such as 'pendulum*/gail'; this only prints
    #[arg(long, value_name = "PATTERN")]
    only: Option<String>,
}

pub fn main(Arguments { suite, out, workers, only }: Arguments, registry: &Registry) -> Result<ExitCode, Error> {
    let loaded = Loaded::open(&suite, registry)?;
    let budget = loaded.suite.tune;
    let pattern = Pattern::new(only.as_deref().unwrap_or(""));
    let mut studies = Study::all(&loaded.suite)?;
    studies.retain(|study| pattern.matches(&<[&str; 2]>::from(study.labels()).join("/")));
    if studies.is_empty() {
        let example = "[algorithms.gail.tune]\n  learning_rate = { from = 1e-4, to = 1e-2, log = true }";
        return Err(Error::Input(format!("no chosen algorithm has ranges to tune, such as:\n  {example}")));
    }
    let folder = super::claim_results_directory(out, &loaded)?;
    if only.is_none() {
        folder.check_replaceable(&["tuned.toml", "trials.csv"])?;
    }
    let drive = |runner: &Runner, stage: &str| {
        let pending = runner.pending(&runner.plan.runs);
        if !pending.is_empty() {
            note(format_args!("Tuning: {stage}"));
        }
        progress::run(runner, &pending, workers.count())
    };
    Tuner { loaded: &loaded, registry, store: &folder.store()?, drive: &drive }.search(&mut studies)?;

    let blocks = studies.iter().map(|study| block(study, &budget)).collect::<Vec<_>>().join("\n");
    if only.is_none() {
        let files = [("tuned.toml".into(), blocks.clone().into()), ("trials.csv".into(), trials(&studies))];
        super::print_backup_note(folder.write(&files)?);
    }
    say(blocks.trim_end());
    Ok(ExitCode::from(u8::from(studies.iter().any(|study| study.choice().failure.is_some()))))
}

/// A study's outcome as TOML to paste into a suite.
fn block(study: &Study, budget: &Budget) -> String {
    let (own, metric) = (&study.trials[0], study.metric.unwrap_or("score"));
    let shown = |trial: &Trial| {
        let (mean, deviation) = mean_and_deviation(&trial.confirmation);
        trial.failure.as_ref().map_or(format!("{mean:.3} ± {deviation:.3}"), |cause| {
            format!("failed ({})", cause.replace(char::is_control, " "))
        })
    };
    let seed_count = count_confirmation_seeds(budget).max(own.confirmation.len());
    let mut text = format!("# On {seed_count} fresh seeds, {metric}: the suite's own settings {}", shown(own));
    match study.winner() {
        Some(winner) if std::ptr::eq(winner, own) => text += ". No trial beat them.\n",
        Some(winner) => {
            let gain = study
                .gain()
                .map(|gain| gain.interval(0.95))
                .map(|gain| format!(", a gain of {:.3} [{:.3}, {:.3}]", gain.value, gain.low, gain.high));
            let kept = if study.gain().is_none() {
                " They could not be compared, so the suite's own are kept."
            } else if std::ptr::eq(study.choice(), own) {
                " That is no clear gain, so the suite's own are kept."
            } else {
                ""
            };
            text += &format!(",\n# and the winner {}{}.{kept}\n", shown(winner), gain.unwrap_or_default());
        }
        None => text += ". Every trial failed.\n",
    }
    let causes = study.trials.iter().filter_map(|trial| trial.failure.as_deref());
    let unscored_count = causes.filter(|cause| FailureKind::from_cause(cause) != FailureKind::Diverged).count();
    if unscored_count > 0 {
        text +=
            &format!("# {} crashed or could not start; trials.csv has the causes.\n", count(unscored_count, "trial"));
    }
    let [env, algorithm] = <[&str; 2]>::from(study.labels()).map(Value::from);
    let mut values = study.env_overrides().clone();
    if !values.is_empty() {
        text += "# This replaces the suite's `env` settings for this pair, and repeats those that were not tuned.\n";
    }
    values.remove("tuned");
    values.extend(study.choice().values.clone());
    let Budget { trials, seeds, first_seed, .. } = budget;
    text += &format!(
        "[algorithms.{algorithm}.env.{env}]\ntuned = \"{trials} trials of up to {seeds} seeds from {first_seed}, by {metric}\"\n"
    );
    text + &values.iter().map(|(key, value)| format!("{key} = {value}\n")).collect::<String>()
}

fn trials(studies: &[Study]) -> Vec<u8> {
    let header = ["env", "algorithm", "trial", "status", "seeds", "score", "fresh_score", "settings"].map(String::from);
    let rows = studies.iter().flat_map(|study| {
        study.trials.iter().enumerate().map(move |(index, trial)| {
            let (env, algorithm) = study.labels();
            let status =
                trial.failure.clone().unwrap_or_else(|| if trial.stopped { "stopped early" } else { "ok" }.into());
            let [score, fresh] = [&trial.scores, &trial.confirmation]
                .map(|scores| if scores.is_empty() { String::new() } else { format!("{:.4}", mean(scores)) });
            let settings =
                trial.values.iter().map(|(key, value)| format!("{key}={value}")).collect::<Vec<_>>().join(" ");
            vec![
                env.into(),
                algorithm.into(),
                index.to_string(),
                status,
                trial.scores.len().to_string(),
                score,
                fresh,
                settings,
            ]
        })
    });
    to_csv([header.into()].into_iter().chain(rows))
}
