//! Runs grouped by cell, for statistics over seeds.

use std::collections::BTreeMap;

use super::failures::DivergedScores;
use super::{FailureKind, FileScale, Results, Row};
use crate::env::Ranking;
use crate::math::mean;
use crate::stats::Estimate;
use crate::suite::{Cell, CellId};

/// A curve has reached the expert once its normalised score stays at this or above.
pub const EXPERT_LEVEL: f64 = 0.95;

/// Items gathered by a key, in the order of each key's first appearance.
pub(crate) fn gather<K: Ord + Clone, T>(items: impl IntoIterator<Item = T>, key: impl Fn(&T) -> K) -> Vec<(K, Vec<T>)> {
    let (mut groups, mut places) = (Vec::<(K, Vec<T>)>::new(), BTreeMap::new());
    for item in items {
        let key = key(&item);
        let place = *places.entry(key.clone()).or_insert(groups.len());
        if place == groups.len() {
            groups.push((key, Vec::new()));
        }
        groups[place].1.push(item);
    }
    groups
}

/// The runs of one cell.
#[derive(Clone)]
pub struct Group<'a> {
    /// The cell's name.
    pub id: &'a CellId,
    /// Its settings, if the manifest has them.
    pub cell: Option<&'a Cell>,
    /// A row for each seed, failed or not.
    pub runs: Vec<&'a Row>,
    /// The points of each seed's curve.
    pub curves: BTreeMap<u64, Vec<&'a Row>>,
    /// The sampling error of its normalized scale, if its expert is a file.
    pub file_scale: Option<FileScale>,
    diverged_scores: DivergedScores,
    /// What its normalized scores are multiplied by. It is 1 except in [`Self::vary_expert_return`].
    scale_factor: f64,
}

impl<'a> Group<'a> {
    /// Groups rows by cell, in the order of their first appearance.
    pub fn all(rows: &'a [Row]) -> Vec<Self> {
        let groups = gather(rows, |&row| (&row.id, row.text("kind"))).into_iter();
        let create_group = |((id, _), runs)| Self {
            id,
            cell: None,
            runs,
            curves: BTreeMap::new(),
            file_scale: None,
            diverged_scores: DivergedScores::default(),
            scale_factor: 1.0,
        };
        groups.map(create_group).collect()
    }

    /// Groups rows of `runs.csv` by cell, and takes the scores of diverged runs and each file's sampling error from
    /// the rows of `experts.csv`.
    pub fn from_runs(runs: &'a [Row], expert_rows: &[Row]) -> Vec<Self> {
        let mut groups = Self::all(runs);
        if runs.iter().any(Row::has_diverged) || expert_rows.iter().any(|row| row.seed.is_none()) {
            let experts = Group::all(expert_rows);
            for group in &mut groups {
                let expert = anchor(&experts, group.id, false);
                let random = anchor(&experts, group.id, true);
                group.diverged_scores = DivergedScores::new(&group.runs, random, expert);
                group.file_scale = expert.zip(random).and_then(|(expert, random)| FileScale::new(expert, random));
            }
        }
        groups
    }

    /// The number of runs that failed.
    pub fn failures(&self) -> usize {
        self.runs.iter().filter(|run| run.failed()).count()
    }

    /// Returns the number of runs that failed in this way.
    pub fn count_failures(&self, kind: FailureKind) -> usize {
        self.runs.iter().filter(|run| run.get_failure_kind() == Some(kind)).count()
    }

    /// Returns a metric of one of its runs or curve points.
    fn get_metric(&self, row: &Row, metric: &str) -> Option<f64> {
        let value = row.metric(metric)?;
        // The factor can be infinite, and a score of 0 is 0 on every scale.
        Some(if metric == "normalized_score" && value != 0.0 { value * self.scale_factor } else { value })
    }

    /// A metric by seed, for the runs that did not fail and have it. Steps to a goal that was missed are infinite.
    fn measure_finished_runs(&self, metric: &str) -> BTreeMap<u64, f64> {
        let value = |run: &Row| {
            let interacts = run.metric("steps") > Some(0.0);
            match metric {
                "steps_to_solve" => interacts.then(|| run.metric(metric).unwrap_or(f64::INFINITY)),
                "steps_to_expert" => {
                    let curve = self
                        .curves
                        .get(&run.seed?)
                        .filter(|_| interacts && run.metric("normalized_score").is_some())?;
                    let reached = curve
                        .iter()
                        .rev()
                        .take_while(|point| self.get_metric(point, "normalized_score") >= Some(EXPERT_LEVEL))
                        .last();
                    reached.map_or(Some(f64::INFINITY), |point| point.metric("steps"))
                }
                _ => self.get_metric(run, metric),
            }
        };
        self.runs
            .iter()
            .filter(|run| !run.failed())
            .filter_map(|run| Some((run.seed.unwrap_or(0), value(run)?)))
            .collect()
    }

    /// A metric by seed, for the runs that have it. A diverged run has the random policy's value, or the cell's worst
    /// if that is worse, and any other failed run has none. Steps to a goal that was missed are infinite.
    pub fn by_seed(&self, metric: &str) -> BTreeMap<u64, f64> {
        let mut values = self.measure_finished_runs(metric);
        let finished_values: Vec<f64> = values.values().copied().collect();
        for seed in self.runs.iter().filter(|run| run.has_diverged()).filter_map(|run| run.seed) {
            let score = if metric.starts_with("steps_to") {
                (!finished_values.is_empty()).then_some(f64::INFINITY)
            } else {
                self.diverged_scores.get_score(seed, metric, &finished_values)
            };
            values.extend(score.map(|score| (seed, score)));
        }
        values
    }

    /// Returns the values of `metric` over seeds at each value of the curves' column `step_column`.
    ///
    /// Where a run has several points at one step, the last is used. A diverged run has its own points until it
    /// diverged, and from then on, and always at the last step, the score that [`Self::by_seed`] describes.
    pub fn collect_curve_values(&self, step_column: &str, metric: &str) -> BTreeMap<u64, Vec<f64>> {
        let read_curve = |run: &Row| -> BTreeMap<u64, f64> {
            let points = run.seed.and_then(|seed| self.curves.get(&seed)).into_iter().flatten();
            points
                .filter_map(|point| Some((point.metric(step_column)? as u64, self.get_metric(point, metric)?)))
                .collect()
        };
        let mut values_by_step = BTreeMap::<u64, Vec<f64>>::new();
        for run in self.runs.iter().filter(|run| !run.failed()) {
            for (step, value) in read_curve(run) {
                values_by_step.entry(step).or_default().push(value);
            }
        }
        let diverged_runs = self.runs.iter().filter(|run| run.has_diverged());
        let diverged_curves: BTreeMap<u64, _> =
            diverged_runs.map(|run| (run.seed.unwrap_or(0), read_curve(run))).collect();
        let last_step = values_by_step.keys().next_back().copied();
        for (step, values) in &mut values_by_step {
            let finished_values = values.clone();
            for (&seed, curve) in &diverged_curves {
                let own_value = curve.get(step).copied().filter(|_| Some(*step) != last_step);
                values.extend(own_value.or_else(|| self.diverged_scores.get_score(seed, metric, &finished_values)));
            }
        }
        values_by_step
    }

    /// Returns true if every run that did not fail has `metric`.
    pub fn is_fully_measured(&self, metric: &str) -> bool {
        self.measure_finished_runs(metric).len() + self.failures() == self.runs.len()
    }

    /// Returns this cell as it would score if its file expert's true mean return were at the upper, and at the lower,
    /// end of its interval. Returns `None` if the expert is no file, or `metric` does not depend on its return.
    pub fn vary_expert_return(&self, metric: &str, confidence: f64) -> Option<[Self; 2]> {
        let file_scale = self.file_scale.filter(|_| matches!(metric, "normalized_score" | "steps_to_expert"))?;
        Some(file_scale.compute_factors(confidence).map(|scale_factor| Self { scale_factor, ..self.clone() }))
    }

    /// Returns the mean of `metric` over seeds, if any has it, with the range that a file expert's sampling error
    /// allows. The range is a point for any other expert.
    pub fn bound_mean(&self, metric: &str, confidence: f64) -> Option<Estimate> {
        let values = Some(self.values(metric)).filter(|values| !values.is_empty())?;
        let value = mean(&values);
        let Some(variants) = self.vary_expert_return(metric, confidence) else { return Some(Estimate::exact(value)) };
        let [first, second] = variants.map(|variant| mean(&variant.values(metric)));
        // An infinite factor gives NaN where the scores have both signs, and the mean then keeps its own sign.
        let second = if second.is_nan() { f64::INFINITY.copysign(value) } else { second };
        Some(Estimate { value, low: first.min(second), high: first.max(second) })
    }

    /// The values of [`Self::by_seed`].
    pub fn values(&self, metric: &str) -> Vec<f64> {
        self.by_seed(metric).into_values().collect()
    }

    /// The values of a metric here and in another group, for each seed that both have.
    pub fn paired_with(&self, other: &Self, metric: &str) -> Vec<(f64, f64)> {
        let theirs = other.by_seed(metric);
        self.by_seed(metric).into_iter().filter_map(|(seed, ours)| Some((ours, *theirs.get(&seed)?))).collect()
    }

    /// Whether every run that did not fail has a normalised score.
    pub fn is_normalized(&self) -> bool {
        !self.values("normalized_score").is_empty() && self.is_fully_measured("normalized_score")
    }

    /// The metric that ranks this cell: the environment's own, normalised where that is possible.
    pub fn ranking_metric(&self) -> &'static str {
        match self.cell.map(|cell| cell.ranked_by) {
            Some(Ranking::Success) => "success_rate",
            _ if self.is_normalized() => "normalized_score",
            _ => "return_mean",
        }
    }
}

impl Results {
    /// Its runs by cell, with their curves and settings.
    pub fn groups(&self) -> Vec<Group<'_>> {
        let mut groups = Group::from_runs(&self.runs, &self.experts);
        let places: BTreeMap<&CellId, usize> =
            groups.iter().enumerate().map(|(place, group)| (group.id, place)).collect();
        for point in &self.curves {
            if let Some(&place) = places.get(&point.id) {
                groups[place].curves.entry(point.seed.unwrap_or(0)).or_default().push(point);
            }
        }
        for cell in &self.manifest.suite.cells {
            cell.ids().filter_map(|id| places.get(&id)).for_each(|&place| groups[place].cell = Some(cell));
        }
        groups
    }
}

/// The rows of `experts.csv` for a cell's expert, or for the random policy, where the cell was evaluated.
pub fn anchor<'g, 'a>(experts: &'g [Group<'a>], id: &CellId, random: bool) -> Option<&'g Group<'a>> {
    experts.iter().find(|group| {
        let (kind, theirs) = (group.runs[0].text("kind"), group.id);
        let is_same = if random { kind == super::RANDOM } else { kind != super::RANDOM && theirs.expert == id.expert };
        let has_sweep = theirs.sweep.iter().all(|(key, value)| id.sweep.get(key) == Some(value));
        is_same && has_sweep && theirs.eval_env == id.eval_env && (kind != "rl" || theirs.env == id.env)
    })
}
