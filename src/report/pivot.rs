//! Paper tables: cells laid out by rows and columns, with the best in bold and published figures beside them.

use super::numbers::{self, difference, dimensions, labels, single, summarize, title};
use super::{Entry, Table, View, gather};
use crate::run::{Group, direction};
use crate::stats::holm;
use crate::suite::{Pattern, TableSpec};

/// The level at which a cell is told apart from the best.
const ALPHA: f64 = 0.05;
/// The most algorithms that the default table sets side by side.
const MAX_COLUMNS: usize = 8;

/// The algorithms side by side, for a suite that declares no table.
pub fn scores(view: &View) -> Table {
    let variants = gather(&view.cells, |group| group.id.variant()).len();
    if !view.results.manifest.suite.tables.is_empty() || !(2..=MAX_COLUMNS).contains(&variants) {
        return Table::default();
    }
    let ranked = gather(&view.cells, |group| group.ranking_metric());
    let metric = if let [(metric, _)] = ranked[..] { metric } else { "return_mean" };
    let mut columns = dimensions(view.cells.iter().map(|group| group.id));
    columns.retain(|name| !["env", "eval_env", "expert", "demos", "budget"].contains(&name.as_str()));
    let spec = TableSpec {
        name: "scores".into(),
        rows: vec!["env".into()],
        columns,
        metrics: vec![metric.into()],
        ..TableSpec::default()
    };
    Table { title: "Scores".into(), ..declared(view, &spec) }
}

/// Which of a row's cells are the best, or cannot be told from it. A cell with a failed run is neither.
fn best(row: &[Option<&Group>], entries: &[Entry], metric: &str) -> Vec<usize> {
    let Some(sign) = direction(metric) else { return Vec::new() };
    let value = |column: usize| {
        entries[column].numbers.first().map(|&(_, value)| sign * value).filter(|value| value.is_finite())
    };
    let rivals: Vec<(usize, &Group, f64)> = (0..row.len())
        .filter_map(|column| Some((column, row[column].filter(|group| group.failures() == 0)?, value(column)?)))
        .collect();
    let top = rivals.iter().max_by(|a, b| a.2.total_cmp(&b.2)).filter(|_| row.iter().flatten().count() > 1);
    let Some(&(top, winner, _)) = top else { return Vec::new() };
    let others: Vec<_> = rivals.iter().filter(|rival| rival.0 != top).collect();
    let p_values: Vec<f64> =
        others.iter().map(|rival| difference(winner, rival.1, metric).map_or(1.0, |gap| gap.p_value())).collect();
    others.iter().zip(holm(&p_values)).filter(|(_, p)| *p >= ALPHA).map(|(rival, _)| rival.0).chain([top]).collect()
}

pub fn declared(view: &View, spec: &TableSpec) -> Table {
    let patterns: Vec<Pattern> = spec.only.iter().map(|text| Pattern::new(text)).collect();
    let is_shown = |group: &&Group| patterns.is_empty() || patterns.iter().any(|pattern| group.id.fits(pattern));
    let cells: Vec<&Group> = view.cells.iter().filter(is_shown).collect();

    // Any other dimension that varies within a row joins the rows. Plain RL, which has no demonstrations, may share one.
    let mut sides = spec.rows.clone();
    for name in dimensions(cells.iter().map(|group| group.id)).into_iter().filter(|name| !spec.columns.contains(name)) {
        let varies = |(_, row): &(String, Vec<&&Group>)| {
            let values = gather(row, |group| group.id.along(&name));
            let shares_entry = gather(row, |group| group.id.heading(&spec.columns)).len() < row.len();
            values.iter().filter(|(value, _)| shares_entry || !value.is_empty()).count() > 1
        };
        if gather(&cells, |group| group.id.heading(&sides)).iter().any(varies) {
            sides.push(name);
        }
    }
    let columns: Vec<String> =
        gather(&cells, |group| group.id.heading(&spec.columns)).into_iter().map(|(heading, _)| heading).collect();
    let rows = gather(cells.iter().copied(), |group| sides.iter().map(|name| group.id.along(name)).collect::<Vec<_>>());
    let grid: Vec<Vec<Option<&Group>>> = (rows.iter())
        .map(|(_, row)| {
            columns
                .iter()
                .map(|column| row.iter().copied().find(|group| group.id.heading(&spec.columns) == *column))
                .collect()
        })
        .collect();

    let mut header: Vec<String> = sides.iter().map(|name| title(name).into()).collect();
    let mut body: Vec<Vec<Entry>> = rows.iter().map(|(_, row)| labels(row[0].id, &sides)).collect();
    let seed_counts = gather(&cells, |group| group.runs.len());
    for metric in &spec.metrics {
        let heading = |text: String| match (spec.metrics.len() > 1, text.is_empty()) {
            (_, true) => title(metric).into(),
            (true, false) => format!("{}: {text}", title(metric)),
            (false, false) => text,
        };
        let published = &view.results.manifest.suite.published;
        for column in &columns {
            header.push(heading(column.clone()));
            header.extend(published.keys().map(|author| format!("{} ({author})", heading(column.clone()))));
        }
        for (row, line) in grid.iter().zip(&mut body) {
            let entry = |group: &Group| counted(summarize(group, metric, spec.statistic), group, seed_counts.len() > 1);
            let mut entries: Vec<Entry> = row.iter().map(|group| group.map(entry).unwrap_or_default()).collect();
            best(row, &entries, metric).into_iter().for_each(|column| entries[column].bold = true);
            for (entry, group) in entries.into_iter().zip(row) {
                line.push(entry);
                line.extend(published.values().map(|figures| {
                    let fitting =
                        figures.iter().filter(|(text, _)| group.is_some_and(|group| group.id.is_held_to(text)));
                    // The pattern with the most parts is the most particular.
                    let value = fitting
                        .filter_map(|(text, values)| Some((text.split('/').count(), *values.get(metric)?)))
                        .max_by_key(|found| found.0);
                    value.map_or_else(Entry::default, |(_, value)| single(numbers::number(metric, value), value))
                }));
            }
        }
        if let Some([first, second]) = &spec.difference {
            header.extend([heading(format!("{first} − {second}")), heading("p".into())]);
            let find =
                |row: &[_], name| columns.iter().position(|column| column == name).and_then(|column| row[column]);
            let gap = |row: &[_]| difference(find(row, first)?, find(row, second)?, metric);
            let gaps: Vec<_> = grid.iter().map(|row| (metric.as_str(), gap(row))).collect();
            for (entries, line) in numbers::tested(&gaps).into_iter().zip(&mut body) {
                line.extend(entries.unwrap_or_else(|| ["no test".into(), Entry::default()]));
            }
        }
    }
    let seeds = if let [(count, _)] = seed_counts[..] { numbers::count(count, "seed") } else { "n seeds".into() };
    let has_bold = body.iter().flatten().any(|entry| entry.bold);
    Table::new(&spec.name, &caption(spec, &seeds, has_bold), header, body)
}

/// An entry with its count of seeds where the caption cannot give it, and of failures.
fn counted(mut entry: Entry, group: &Group, counts_vary: bool) -> Entry {
    let (all, failed) = (group.runs.len(), group.failures());
    if failed > 0 {
        entry.text = format!("{} ({failed} of {all} failed)", entry.text).trim_start().into();
    } else if counts_vary && !entry.text.is_empty() {
        entry.text += &format!(" (n={all})");
    }
    if !entry.text.is_empty() {
        entry.numbers.extend([("seeds", all as f64), ("failed", failed as f64)]);
    }
    entry
}

fn caption(spec: &TableSpec, seeds: &str, has_bold: bool) -> String {
    let metrics: Vec<&str> = spec.metrics.iter().map(|metric| title(metric)).collect();
    let is_steps = |metric: &String| metric.starts_with("steps_to");
    let form =
        if spec.metrics.iter().all(is_steps) { "median [least, most]".into() } else { numbers::form(spec.statistic) };
    let mut caption = format!("{} {}: {form} over {seeds}.", spec.caption, metrics.join("; "));
    if spec.metrics.iter().any(is_steps) && !spec.metrics.iter().all(is_steps) {
        caption += " Steps to a goal are the median [least, most].";
    }
    if has_bold {
        caption += &format!(
            " Bold marks the best of a row and all that a two-sided t-test, paired by seed and corrected by Holm's \
             method within the row, cannot tell from it at the {ALPHA} level."
        );
    }
    if spec.difference.is_some() {
        caption += " A difference is the mean over paired seeds [95% t interval], and its p is corrected by Holm's method over the rows. There is no test without two pairs, or where a run never reached its goal.";
    }
    caption.trim_start().into()
}
