//! Methods compared across tasks, on normalised scores.

use std::collections::BTreeSet;

use super::numbers::{interval, single};
use super::{Entry, Table, View, gather};
use crate::run::{FailureKind, Group};
use crate::stats::{CONFIDENCE, Estimate, ScoreTable, Statistic};
use crate::suite::CellId;

const METRIC: &str = "normalized_score";
/// The most methods of which every pair is compared. With more, each is compared with the first.
const MAX_PAIRED: usize = 6;

/// An algorithm with its swept values, and its scores on each task.
pub struct Method {
    pub name: String,
    pub scores: ScoreTable,
    /// The scores if every file expert's true mean return were at the upper, and at the lower, end of its interval.
    varied_scores: Option<[ScoreTable; 2]>,
    /// The diverged runs among `scores`.
    diverged_count: usize,
    /// The failed runs that are not among `scores`.
    omitted_count: usize,
    tasks: Vec<CellId>,
}

impl Method {
    /// Returns a statistic with an interval that includes the file experts' sampling error.
    fn estimate_statistic(&self, statistic: Statistic) -> Estimate {
        let estimate = self.scores.estimate(statistic);
        let Some(tables) = &self.varied_scores else { return estimate };
        estimate.add_error(tables.each_ref().map(|table| statistic.of(table)))
    }

    /// Returns the performance profile with intervals that include the file experts' sampling error.
    pub fn estimate_profile(&self, thresholds: &[f64]) -> Vec<Estimate> {
        let mut profile = self.scores.profile(thresholds);
        if let Some(tables) = &self.varied_scores {
            let varied_profiles = tables.each_ref().map(|table| table.profile(thresholds));
            for (index, estimate) in profile.iter_mut().enumerate() {
                let alternatives = varied_profiles.each_ref().map(|varied| varied[index].value);
                *estimate = estimate.add_error(alternatives).clamp_to_unit_range();
            }
        }
        profile
    }
}

/// Returns a cell's score on each of `seeds`, with NaN where it has none.
fn list_scores(group: &Group, seeds: &BTreeSet<u64>) -> Vec<f64> {
    let scores = group.by_seed(METRIC);
    seeds.iter().map(|seed| scores.get(seed).copied().unwrap_or(f64::NAN)).collect()
}

/// Returns [`Method::varied_scores`]. All files move together, since several experts can be read from the same one.
fn vary_expert_returns(groups: &[&Group], seeds: &BTreeSet<u64>) -> Option<[ScoreTable; 2]> {
    let variants: Vec<_> = groups.iter().map(|group| group.vary_expert_return(METRIC, CONFIDENCE)).collect();
    let create_table = |end: usize| {
        let cells = groups.iter().zip(&variants).map(|(&group, ends)| ends.as_ref().map_or(group, |ends| &ends[end]));
        ScoreTable(cells.map(|group| list_scores(group, seeds)).collect())
    };
    variants.iter().any(Option::is_some).then(|| [0, 1].map(create_table))
}

/// The methods that have normalised scores, in sets that share all their tasks and so can be compared.
pub fn methods(view: &View) -> Vec<Vec<Method>> {
    let task = |id: &CellId| CellId { algorithm: String::new(), sweep: [].into(), ..id.clone() };
    // A column is the same seed in the table of every method.
    let seeds: BTreeSet<u64> = view.results.runs.iter().map(|run| run.seed.unwrap_or(0)).collect();
    let methods = gather(&view.cells, |group| group.id.variant()).into_iter().filter_map(|(name, mut groups)| {
        let failure_count: usize = groups.iter().map(|group| group.failures()).sum();
        groups.retain(|group| group.is_normalized() && group.values(METRIC).len() > 1);
        groups.sort_by_cached_key(|group| task(group.id));
        let diverged_count = groups.iter().map(|group| group.count_failures(FailureKind::Diverged)).sum();
        (!groups.is_empty()).then(|| Method {
            name,
            scores: ScoreTable(groups.iter().map(|group| list_scores(group, &seeds)).collect()),
            varied_scores: vary_expert_returns(&groups, &seeds),
            diverged_count,
            omitted_count: failure_count - diverged_count,
            tasks: groups.iter().map(|group| task(group.id)).collect(),
        })
    });
    gather(methods, |method| method.tasks.clone()).into_iter().map(|(_, set)| set).collect()
}

fn set_label(sets: &[Vec<Method>], index: usize) -> Entry {
    if sets.len() > 1 { (index + 1).to_string().into() } else { Entry::default() }
}

pub fn aggregates(sets: &[Vec<Method>]) -> Table {
    let rows = sets.iter().enumerate().flat_map(|(index, set)| {
        set.iter().map(move |method| {
            let format_count = |count: usize| single(count.to_string(), count as f64);
            let counts = [method.tasks.len(), method.scores.list_scores().len()].map(format_count);
            let failures = [method.diverged_count, method.omitted_count]
                .map(|count| if count > 0 { format_count(count) } else { Entry::default() });
            let statistics = [Statistic::Mean, Statistic::Median, Statistic::Iqm];
            let estimates = statistics.map(|statistic| interval(METRIC, method.estimate_statistic(statistic)));
            let labels = vec![set_label(sets, index), (&method.name).into()];
            [labels, counts.into(), failures.into(), estimates.into()].concat()
        })
    });
    let caption = "Normalised score over tasks, each an environment, an expert, a count of demonstrations and any budget \
                   (Agarwal et al. 2021). The 95% bootstrap intervals resample each seed in all tasks together, and include \
                   the sampling error of an expert that is a file. Methods are comparable where they share a set of tasks. \
                   A task counts where a method has a normalised score on two or more seeds.";
    let header = [
        "Set of tasks",
        "Algorithm",
        "Tasks",
        "Runs",
        "Diverged, and scored as random",
        "Failed, and left out",
        "Mean",
        "Median",
        "Interquartile mean",
    ];
    Table::new("Aggregates", caption, header, rows.collect())
}

pub fn improvements(sets: &[Vec<Method>]) -> Table {
    let mut rows = Vec::new();
    for (index, set) in sets.iter().enumerate() {
        for (place, rival) in set.iter().enumerate().take(if set.len() > MAX_PAIRED { 1 } else { MAX_PAIRED }) {
            rows.extend(set[place + 1..].iter().map(|method| {
                let chance = interval("probability", method.scores.probability_of_improvement(&rival.scores));
                vec![set_label(sets, index), (&method.name).into(), (&rival.name).into(), chance]
            }));
        }
    }
    let caption = "The chance that a run of one algorithm scores above a run of the other on a random task, with its 95% \
                   interval, which resamples each seed in all tasks and both algorithms together. A tie counts as a half.";
    Table::new("Improvement", caption, ["Set of tasks", "Algorithm", "Over", "Probability"], rows)
}
