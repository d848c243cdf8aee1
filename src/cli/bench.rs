//! `cargo bench --bench suites`: trains cells afresh, and prints each beside its last or a named baseline.

use std::path::{Path, PathBuf};
use std::process::ExitCode;

use clap::Parser;

use super::{Workers, note, say};
use crate::check::{Baseline, Sample, judge};
use crate::demos::Shelves;
use crate::run::{Group, Plan};
use crate::stats::{Difference, Estimate};
use crate::suite::{BUILTIN, CheckRules, Loaded, Pattern, Source};
use crate::{Error, Registry};

/// The suites that run when no filter is given.
const DEFAULT_SUITES: [&str; 2] = ["ci", "quickstart"];
/// A change of time counts only when its whole interval is beyond this share.
const TIME_NOISE: f64 = 0.05;

/// Runs the matching cells of the shipped suites.
#[derive(Parser)]
#[command(name = "cargo bench --bench suites --")]
struct Arguments {
    /// Parts of a suite's and a cell's name, such as 'quickstart/pendulum*/gail' [default: ci and quickstart]
    filter: Option<String>,
    /// Compare with this baseline, and leave it as it is
    #[arg(long, short, value_name = "NAME", conflicts_with = "save_baseline")]
    baseline: Option<String>,
    /// Compare with this baseline, and then replace it
    #[arg(long, short, value_name = "NAME", default_value = "base")]
    save_baseline: String,
    /// List the matching cells, and run nothing
    #[arg(long)]
    list: bool,
    #[command(flatten)]
    workers: Workers,
    /// Cargo passes this under `cargo bench`, and not under `cargo test`.
    #[arg(long, hide = true)]
    bench: bool,
}

/// The main function of a bench target. Baselines are kept in `folder`.
pub fn bench(registry: &Registry, folder: &Path) -> ExitCode {
    super::conclude(|| main(&Arguments::parse(), registry, folder))
}

/// The shipped suites, each cut down to its matching cells.
fn matching(filter: Option<&str>, registry: &Registry) -> Vec<(&'static str, Loaded)> {
    let pattern = Pattern::new(filter.unwrap_or(""));
    // A benchmark downloads nothing, and tuning's ranges are not cells to measure.
    let shelves = Shelves { offline: true, ..Shelves::from_environment() };
    let candidates = BUILTIN
        .iter()
        .filter(|(name, _)| if filter.is_some() { !name.starts_with("tune/") } else { DEFAULT_SUITES.contains(name) });
    let opened =
        candidates.filter_map(|&(name, text)| match Loaded::new(&Source::inline(name, text), registry, &shelves) {
            Ok(mut loaded) => {
                loaded.suite.cells.retain(|cell| pattern.matches(&format!("{name}/{}", cell.id())));
                (!loaded.suite.cells.is_empty()).then_some((name, loaded))
            }
            Err(_) => {
                note(format_args!(
                    "Passing over {name}, whose data or packages are not here; try `mynah run {name} --dry-run`"
                ));
                None
            }
        });
    opened.collect()
}

fn main(arguments: &Arguments, registry: &Registry, folder: &Path) -> Result<ExitCode, Error> {
    let name = arguments.baseline.as_ref().unwrap_or(&arguments.save_baseline);
    let path: PathBuf = folder.join(format!("{}.toml", name.replace(['/', '\\'], "-")));
    let mut baseline =
        if path.exists() || arguments.baseline.is_some() { Baseline::read(&path)? } else { Baseline::default() };
    let (suites, mut failed) = (matching(arguments.filter.as_deref(), registry), false);
    if suites.is_empty() {
        // Not an error: a plain `cargo bench FILTER` gives the same filter to every target.
        note("No cell of a shipped suite matches; give whole parts of a name, or use *");
    }
    for (suite, loaded) in suites {
        if arguments.list || !arguments.bench {
            loaded.suite.cells.iter().for_each(|cell| say(format_args!("{suite}/{}: benchmark", cell.id())));
            continue;
        }
        let plan = Plan::new(&loaded.suite, registry)?;
        let results = super::run::train_afresh(&loaded.suite, &plan, &loaded.files, registry, &arguments.workers)?;
        let (mut samples, timings) = (Baseline::of(&results).cells, Group::all(&results.timings));
        for timing in timings {
            let title = format!("{suite}/{}", timing.id);
            let Some(sample) = samples.remove(&timing.id.to_string()) else {
                say(format_args!("{title}\n{:24}A run failed.\n", ""));
                failed = true;
                continue;
            };
            let sample = Sample { seconds: timing.values("train_seconds"), ..sample };
            say(describe(&title, baseline.cells.get(&title), &sample, &loaded.suite.check));
            baseline.cells.insert(title, sample);
        }
        if arguments.baseline.is_none() {
            baseline.write(&path)?;
        }
    }
    Ok(ExitCode::from(u8::from(failed)))
}

/// "[low mean high]" with a 95% interval, as criterion prints it.
fn bracket(Estimate { value, low, high }: Estimate, show: impl Fn(f64) -> String) -> String {
    format!("[{}]", [low, value, high].map(show).join(" "))
}

fn describe(title: &str, before: Option<&Sample>, after: &Sample, rules: &CheckRules) -> String {
    let mean = |values: &[f64]| {
        Difference::paired(values.iter().map(|&value| (value, 0.0)))
            .map_or(Estimate::exact(crate::math::mean(values)), |mean| mean.interval(0.95))
    };
    let mut lines = vec![format!(
        "return: {} ({} seeds)",
        bracket(mean(&after.return_mean), |value| format!("{value:.2}")),
        after.return_mean.len()
    )];
    if let Some(before) = before {
        let finding = judge(title, before, after, rules);
        lines.push(format!("change: {}: {}", finding.status.name(), finding.detail));
    }
    lines.push(format!("time:   {}", bracket(mean(&after.seconds), |seconds| format!("{:.3} s", seconds.max(0.0)))));
    if let Some((before, gap)) =
        before.and_then(|before| Some((before, Difference::welch(&after.seconds, &before.seconds)?)))
    {
        let (change, base) = (gap.interval(0.95), crate::math::mean(&before.seconds));
        let verdict = match (change.low / base, change.high / base) {
            (low, _) if low > TIME_NOISE => "slower",
            (_, high) if high < -TIME_NOISE => "faster",
            _ => "no change beyond noise",
        };
        lines.push(format!(
            "change: {} (p = {:.2}): {verdict}",
            bracket(change, |gap| format!("{:+.1}%", 100.0 * gap / base)),
            gap.p_value()
        ));
    }
    format!("{title}\n{}", lines.iter().map(|line| format!("{:24}{line}\n", "")).collect::<String>())
}
