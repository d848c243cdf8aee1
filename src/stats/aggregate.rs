//! Aggregates over tasks and runs (Agarwal et al. 2021).
//!
//! Runs with the same seed share an initialization, demonstrations and evaluation starts, so they are not independent.
//! Every interval therefore resamples whole seeds: a seed enters or leaves all tasks together.

use serde::{Deserialize, Serialize};

use super::interval::{compute_bootstrap_interval, compute_fraction_interval, compute_jackknife_variance};
use super::{Estimate, quantile, sorted};
use crate::math::mean;
use crate::seed::{Rng, Seed};

const RESAMPLES: usize = 2000;

/// A summary of a score table.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum Statistic {
    /// The mean of the tasks' means.
    #[default]
    Mean,
    /// The median of the tasks' means. Of one task, the median of its runs.
    Median,
    /// The mean of the middle half of all runs.
    Iqm,
}

impl Statistic {
    /// Its name in a caption.
    pub fn name(self) -> &'static str {
        match self {
            Self::Mean => "mean",
            Self::Median => "median",
            Self::Iqm => "interquartile mean",
        }
    }

    /// Its value for a table.
    pub fn of(self, table: &ScoreTable) -> f64 {
        Resample::new(table).compute_statistic(self)
    }
}

/// The scores of one method, as a row for each task and a column for each seed.
///
/// NaN, or a row that ends early, marks a seed with no score on that task. Every row has at least one score.
#[derive(Clone, Debug)]
pub struct ScoreTable(pub Vec<Vec<f64>>);

#[derive(Clone, Copy)]
struct Run {
    seed_index: usize,
    score: f64,
}

/// A score table in which each seed counts a whole number of times.
struct Resample {
    tasks: Vec<Vec<Run>>,
    /// The runs of all tasks, in ascending order of score.
    pooled_runs: Vec<Run>,
    /// The indices of the seeds that have a score.
    seed_indices: Vec<usize>,
    /// How many times each seed counts.
    weights: Vec<usize>,
    task_means: Vec<f64>,
}

impl Resample {
    /// Returns the table as it is, with each seed counted once.
    fn new(table: &ScoreTable) -> Self {
        let tasks: Vec<Vec<Run>> = table.0.iter().map(|row| list_runs(row).collect()).collect();
        let mut pooled_runs = tasks.concat();
        pooled_runs.sort_by(|a, b| a.score.total_cmp(&b.score));
        let weights = vec![1; table.count_columns()];
        Self { tasks, pooled_runs, seed_indices: list_seed_indices(&[table]), weights, task_means: Vec::new() }
    }

    /// Draws the seeds with replacement. A task that is left with no run gets one of its own seeds.
    fn draw_seeds(&mut self, rng: &mut Rng) {
        self.weights.fill(0);
        for _ in &self.seed_indices {
            self.weights[self.seed_indices[rng.below(self.seed_indices.len())]] += 1;
        }
        for runs in &self.tasks {
            if runs.len() < self.seed_indices.len() && runs.iter().all(|run| self.weights[run.seed_index] == 0) {
                self.weights[runs[rng.below(runs.len())].seed_index] = 1;
            }
        }
    }

    fn compute_statistic(&mut self, statistic: Statistic) -> f64 {
        match statistic {
            Statistic::Mean => mean(self.compute_task_means()),
            Statistic::Median if self.tasks.len() == 1 => self.compute_trimmed_mean(|run_count| (run_count - 1) / 2),
            Statistic::Median => {
                let task_means = self.compute_task_means();
                task_means.sort_unstable_by(f64::total_cmp);
                quantile(task_means, 0.5)
            }
            Statistic::Iqm => self.compute_trimmed_mean(|run_count| run_count / 4),
        }
    }

    fn compute_task_means(&mut self) -> &mut [f64] {
        self.task_means.clear();
        for runs in &self.tasks {
            let mut sum = 0.0;
            let mut run_count = 0;
            for run in runs {
                sum += self.weights[run.seed_index] as f64 * run.score;
                run_count += self.weights[run.seed_index];
            }
            self.task_means.push(sum / run_count as f64);
        }
        &mut self.task_means
    }

    /// Returns the mean of the pooled runs without the lowest and the highest `count_trimmed(run_count)` of them.
    fn compute_trimmed_mean(&self, count_trimmed: fn(usize) -> usize) -> f64 {
        let run_count = self.pooled_runs.iter().map(|run| self.weights[run.seed_index]).sum();
        let first_rank = count_trimmed(run_count);
        let end_rank = run_count - first_rank;
        let mut rank = 0;
        let mut sum = 0.0;
        for run in &self.pooled_runs {
            let next_rank = rank + self.weights[run.seed_index];
            let kept_count = next_rank.min(end_rank).saturating_sub(rank.max(first_rank));
            sum += kept_count as f64 * run.score;
            rank = next_rank;
        }
        sum / (end_rank - first_rank) as f64
    }
}

fn list_runs(row: &[f64]) -> impl Iterator<Item = Run> {
    row.iter().enumerate().filter(|(_, score)| !score.is_nan()).map(|(seed_index, &score)| Run { seed_index, score })
}

/// Returns the indices of the seeds that have a score in any of `tables`.
fn list_seed_indices(tables: &[&ScoreTable]) -> Vec<usize> {
    let runs = tables.iter().flat_map(|table| &table.0).flat_map(|row| list_runs(row));
    let mut seed_indices: Vec<usize> = runs.map(|run| run.seed_index).collect();
    seed_indices.sort_unstable();
    seed_indices.dedup();
    seed_indices
}

/// Returns a task's scores in ascending order, without that of `omitted_seed` unless it is the only one.
fn sort_scores(row: &[f64], omitted_seed: Option<usize>) -> Vec<f64> {
    let scores = sorted(list_runs(row).filter(|run| Some(run.seed_index) != omitted_seed).map(|run| run.score));
    if scores.is_empty() && omitted_seed.is_some() { sort_scores(row, None) } else { scores }
}

/// Returns the fractions that `compute_fractions(None)` gives, with intervals from omitting each seed in turn.
fn estimate_fractions(tables: &[&ScoreTable], compute_fractions: impl Fn(Option<usize>) -> Vec<f64>) -> Vec<Estimate> {
    let seed_count = tables.iter().map(|table| table.count_min_seeds()).min().unwrap_or(0);
    let seed_indices = list_seed_indices(tables);
    let replicates: Vec<Vec<f64>> = seed_indices.iter().map(|&index| compute_fractions(Some(index))).collect();
    let estimate_fraction = |(index, fraction): (usize, f64)| {
        let values: Vec<f64> = replicates.iter().map(|replicate| replicate[index]).collect();
        compute_fraction_interval(fraction, compute_jackknife_variance(&values), seed_count)
    };
    compute_fractions(None).into_iter().enumerate().map(estimate_fraction).collect()
}

impl ScoreTable {
    /// Returns every score, task by task.
    pub fn list_scores(&self) -> Vec<f64> {
        self.0.iter().flat_map(|row| list_runs(row)).map(|run| run.score).collect()
    }

    fn count_columns(&self) -> usize {
        self.0.iter().map(Vec::len).max().unwrap_or(0)
    }

    /// Returns the number of seeds of the task that has the fewest.
    fn count_min_seeds(&self) -> usize {
        self.0.iter().map(|row| list_runs(row).count()).min().unwrap_or(0)
    }

    /// A statistic with its 95% interval, which is a point if a task has only one seed. The resamples are the same on
    /// every call.
    pub fn estimate(&self, statistic: Statistic) -> Estimate {
        let mut resample = Resample::new(self);
        let value = resample.compute_statistic(statistic);
        let seed_count = self.count_min_seeds();
        if seed_count < 2 {
            return Estimate::exact(value);
        }
        let mut rng = Seed::new(0).stream("bootstrap");
        let mut replicates = Vec::with_capacity(RESAMPLES);
        for _ in 0..RESAMPLES {
            resample.draw_seeds(&mut rng);
            replicates.push(resample.compute_statistic(statistic));
        }
        compute_bootstrap_interval(value, &replicates, seed_count)
    }

    /// The performance profile: for each threshold, the fraction of runs above it, averaged over tasks.
    pub fn profile(&self, thresholds: &[f64]) -> Vec<Estimate> {
        estimate_fractions(&[self], |omitted_seed| {
            let mut sums = vec![0.0; thresholds.len()];
            for row in &self.0 {
                let scores = sort_scores(row, omitted_seed);
                for (sum, threshold) in sums.iter_mut().zip(thresholds) {
                    let above_count = scores.len() - scores.partition_point(|score| score <= threshold);
                    *sum += above_count as f64 / scores.len() as f64;
                }
            }
            sums.into_iter().map(|sum| sum / self.0.len() as f64).collect()
        })
    }

    /// The probability that a run of this method beats a run of `other` on a random task. A tie counts as a half.
    ///
    /// A column is the same seed in both tables.
    pub fn probability_of_improvement(&self, other: &Self) -> Estimate {
        assert_eq!(self.0.len(), other.0.len(), "the same tasks on both sides");
        estimate_fractions(&[self, other], |omitted_seed| {
            let mut sum = 0.0;
            for (row, other_row) in self.0.iter().zip(&other.0) {
                let scores = sort_scores(row, omitted_seed);
                let other_scores = sort_scores(other_row, omitted_seed);
                let count_half_wins =
                    |score| other_scores.partition_point(|x| x < score) + other_scores.partition_point(|x| x <= score);
                let half_wins: usize = scores.iter().map(count_half_wins).sum();
                sum += half_wins as f64 / (2 * scores.len() * other_scores.len()) as f64;
            }
            vec![sum / self.0.len() as f64]
        })[0]
    }
}
