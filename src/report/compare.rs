//! Several folders of results as one, and what changed between them.

use super::numbers::{self, difference, dimensions, header, labels, seeds, summarize, title};
use super::{Table, View, gather};
use crate::run::Results;
use crate::stats::Statistic;
use crate::suite::CellId;

/// The folder that a row came from is one more dimension, held as a swept value of this name.
const FOLDER: &str = "results";

/// Named results as one set, in which each table and plot tells them apart. The first is the reference.
pub fn merge(mut parts: Vec<(String, Results)>) -> Results {
    for (name, part) in &mut parts {
        for row in [&mut part.runs, &mut part.experts, &mut part.curves, &mut part.timings].into_iter().flatten() {
            row.id.sweep.insert(FOLDER.into(), name.clone());
        }
        part.drawings.galleries.iter_mut().for_each(|gallery| gallery.title += &format!(" ({name})"));
        part.manifest
            .suite
            .cells
            .iter_mut()
            .for_each(|cell| drop(cell.sweep.insert(FOLDER.into(), name.as_str().into())));
    }
    let names: Vec<String> = parts.iter().map(|(name, _)| name.clone()).collect();
    let mut parts = parts.into_iter().map(|(_, part)| part);
    let mut all = parts.next().expect("at least one folder");
    for part in parts {
        all.runs.extend(part.runs);
        all.experts.extend(part.experts);
        all.curves.extend(part.curves);
        all.drawings.galleries.extend(part.drawings.galleries);
        all.timings.extend(part.timings);
        all.manifest.not_run = all.manifest.not_run.saturating_add(part.manifest.not_run);
        all.manifest.suite.cells.extend(part.manifest.suite.cells);
    }
    let suite = &mut all.manifest.suite;
    (suite.name, suite.description, suite.tables) = (names.join(" against "), String::new(), Vec::new());
    all
}

/// Each cell of a later folder against the same cell of the first that has it.
pub fn changes(view: &View) -> Table {
    let without_folder = |id: &CellId| {
        let mut id = id.clone();
        id.sweep.remove(FOLDER);
        id
    };
    let alike = gather(&view.cells, |group| without_folder(group.id));
    let pairs: Vec<_> =
        alike.iter().flat_map(|(id, groups)| groups[1..].iter().map(move |group| (id, groups[0], *group))).collect();
    // Each folder has its own expert, so only the raw measure means the same in both.
    let metric = |first: &crate::run::Group| {
        if first.ranking_metric() == "success_rate" { "success_rate" } else { "return_mean" }
    };
    let gaps: Vec<_> =
        pairs.iter().map(|(_, first, second)| (metric(first), difference(second, first, metric(first)))).collect();

    let dimensions = dimensions(pairs.iter().map(|pair| pair.0));
    let rows = pairs.iter().zip(numbers::tested(&gaps)).map(|(&(id, first, second), change)| {
        let mut row = labels(id, &dimensions);
        row.push(title(metric(first)).into());
        for group in [first, second] {
            row.extend([group.id.along(FOLDER).into(), seeds(group), summarize(group, metric(first), Statistic::Mean)]);
        }
        row.extend(change.unwrap_or_default());
        row
    });
    let caption = "Mean ± standard deviation over seeds. The change is the mean over the seeds that both have [95% t \
                   interval], and its p is corrected by Holm's method over the rows.";
    let others = ["Metric", "A", "Seeds in A", "Value in A", "B", "Seeds in B", "Value in B", "B − A", "p"];
    Table::new("Changes", caption, header(&dimensions, &others), rows.collect())
}
