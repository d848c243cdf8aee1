//! The tables that list every cell, expert and failure.

use super::numbers::{self, dimensions, header, labels, of_expert, seeds, single, spread, summarize};
use super::{Entry, Table, View, gather};
use crate::run::{EXPERT_LEVEL, Group};
use crate::stats::Statistic;

pub fn summary(view: &View) -> Table {
    const METRICS: [&str; 6] =
        ["return_mean", "normalized_score", "success_rate", "length_mean", "action_rate", "steps_to_expert"];
    let dimensions = dimensions(view.cells.iter().map(|group| group.id));
    let rows = view.cells.iter().map(|group| {
        let measures = METRICS.map(|metric| summarize(group, metric, Statistic::Mean));
        [labels(group.id, &dimensions), vec![seeds(group)], measures.into()].concat()
    });
    let mut caption = format!(
        "Mean ± standard deviation over seeds, each the mean of {} episodes. The normalised score is 0 for the random \
         policy and 1 for the expert, and blank unless the expert clearly beats random. Action rate is the change of \
         action per step, from 0 to 1: lower is smoother. Steps to expert is the median [least, most] of the \
         environment steps from which a curve stayed at {EXPERT_LEVEL} or above.",
        view.results.manifest.suite.eval.episodes
    );
    if view.cells.iter().any(|group| group.file_scale.is_some()) {
        caption +=
            " Where the expert is a file, the least and the most allow for the sampling error of its mean return.";
    }
    Table::new("Summary", &caption, header(&dimensions, &[&["Seeds"], &METRICS[..]].concat()), rows.collect())
}

pub fn experts(view: &View) -> Table {
    const METRICS: [&str; 4] = ["return_mean", "success_rate", "length_mean", "action_rate"];
    const CHANGES: [&str; 4] = ["clipped_actions", "cut_steps", "repeated_last", "filtered_episodes"];
    let dimensions = dimensions(view.experts.iter().map(|group| group.id));
    let rows = view.experts.iter().map(|group| {
        let (first, measures) = (group.runs[0], METRICS.map(|metric| of_expert(group, metric, Statistic::Mean)));
        let whole = |name| first.metric(name).map_or_else(Entry::default, |count| single(count.to_string(), count));
        let counts = vec![
            first.text("kind").into(),
            first.seed.map_or_else(Entry::default, |_| seeds(group)),
            whole("episodes"),
        ];
        [labels(group.id, &dimensions), counts, measures.into(), CHANGES.map(whole).into()].concat()
    });
    let caption = "A policy is scored from the learners' own evaluation starts: mean ± standard deviation over those \
                   seeds. A file has mean ± standard deviation over those of its episodes that were not cut short. \
                   In reading a file, action values are clipped to their bounds, and steps after a success are cut.";
    let others = [&["Kind", "Seeds", "Episodes"], &METRICS[..], &CHANGES].concat();
    Table::new("Experts", caption, header(&dimensions, &others), rows.collect())
}

pub fn failures(view: &View) -> Table {
    let runs = view.results.runs.iter().filter(|run| run.failed()).map(|run| (run.id.run(run.seed.unwrap_or(0)), run));
    // An expert is trained once, whatever the number of seeds that it is scored on.
    let experts = view
        .experts
        .iter()
        .filter_map(|group| Some((group.id.to_string(), *group.runs.iter().find(|run| run.failed())?)));
    let rows = experts.chain(runs).map(|(name, run)| vec![name.into(), run.text("failure").into()]);
    Table::new(
        "Failures",
        "A run that diverged is scored as the random policy, or as its cell's worst run if that is worse. Any other \
         failed run says nothing about its algorithm, and is in no mean. Every cell that has a failed run says so.",
        ["Run", "Cause"],
        rows.collect(),
    )
}

pub fn cost(view: &View) -> Table {
    let timings = Group::all(&view.results.timings);
    let by_id: std::collections::BTreeMap<_, _> = view.cells.iter().map(|group| (group.id, group)).collect();
    let dimensions = dimensions(timings.iter().map(|group| group.id));
    let rows = timings.iter().filter_map(|timing| {
        let (group, seconds) = (by_id.get(timing.id)?, timing.values("train_seconds"));
        let each = seconds
            .iter()
            .zip(timing.values("steps"))
            .filter(|(_, steps)| *steps > 0.0)
            .map(|(time, steps)| 1e6 * time / steps);
        let steps = numbers::average(timing, "steps").filter(|&steps| steps > 0.0);
        let measures = vec![
            seeds(group),
            steps.map_or_else(Entry::default, |steps| single(numbers::number("steps", steps), steps)),
            summarize(group, "steps_to_solve", Statistic::Mean),
            spread("seconds", &seconds),
            spread("seconds", &each.collect::<Vec<_>>()),
        ];
        Some([labels(timing.id, &dimensions), measures].concat())
    });
    let machines: Vec<_> =
        gather(&view.results.timings, |row| row.text("machine")).into_iter().map(|(machine, _)| machine).collect();
    let caption = format!(
        "Time in training on one core of {}, without evaluation: mean ± standard deviation over seeds. A task is \
         solved once 100 training episodes in a row succeed: median [least, most].",
        machines.join(" or ")
    );
    Table::new(
        "Cost",
        &caption,
        header(&dimensions, &["Seeds", "steps", "steps_to_solve", "Seconds", "µs a step"]),
        rows.collect(),
    )
}

pub fn tuning(view: &View) -> Table {
    let known = view.cells.iter().filter_map(|group| group.cell);
    let budgets = gather(known, |cell| (&cell.env.label, &cell.algorithm.label, &cell.tuned));
    let rows = budgets.into_iter().map(|((env, algorithm, tuned), _)| {
        vec![env.into(), algorithm.into(), if tuned.is_empty() { "none stated" } else { tuned }.into()]
    });
    let caption = "The search behind each algorithm's settings. Tuning ranks settings by the true reward, for imitators \
                   too, though no imitator sees that reward while it trains.";
    Table::new("Tuning", caption, ["Environment", "Algorithm", "Budget"], rows.collect())
}
