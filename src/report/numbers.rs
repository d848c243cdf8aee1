//! How each metric is named, rounded and summarised.

use super::Entry;
use crate::math::{mean, mean_and_deviation};
use crate::run::Group;
use crate::stats::{CONFIDENCE, Difference, Estimate, ScoreTable, Statistic, holm, quantile, sorted};
use crate::suite::{CellId, DIMENSIONS};

/// The heading of a metric or a dimension.
pub fn title(name: &str) -> &str {
    match name {
        "env" => "Environment",
        "eval_env" => "Evaluated in",
        "algorithm" => "Algorithm",
        "expert" => "Expert",
        "demos" => "Demos",
        "budget" => "Budget",
        "return_mean" => "Return",
        "return_std" => "Return s.d.",
        "normalized_score" => "Normalised score",
        "success_rate" => "Success rate",
        "length_mean" => "Length",
        "action_rate" => "Action rate",
        "steps" => "Steps",
        "steps_to_solve" => "Steps to solve",
        "steps_to_expert" => "Steps to expert",
        "queries" => "Queries",
        "steps_before" => "Steps before",
        "steps_after" => "Steps after",
        "reward_correlation" => "Reward correlation",
        "shaped_correlation" => "Shaped correlation",
        "modes_found" => "Modes found",
        "mode_consistency" => "Mode consistency",
        "mode_accuracy" => "Mode accuracy",
        "left_door" => "Left door",
        "middle_door" => "Middle door",
        "right_door" => "Right door",
        "episodes_succeeded" => "Successes",
        "duration" => "Duration (s)",
        "jerk_rms" => "RMS jerk",
        "log_dimensionless_jerk" => "LDLJ",
        "spectral_arc_length" => "SPARC",
        "success_action_rate" => "Action rate in successes",
        "js_speed" => "JS speed",
        "js_speed_floor" => "JS speed floor",
        "js_occupancy" => "JS occupancy",
        "js_occupancy_floor" => "JS occupancy floor",
        "js_joint" => "JS joint",
        "js_joint_floor" => "JS joint floor",
        "landed" => "Landed",
        "out_of_bounds" => "Out of bounds",
        "too_low" => "Too low",
        "timed_out" => "Timed out",
        "touchdown_forward" => "Touchdown forward (m/s)",
        "touchdown_descent" => "Touchdown descent (m/s)",
        "touchdown_offset" => "Touchdown offset (m)",
        "collided" => "Collided",
        "off_road" => "Off the road",
        "exited" => "Exited",
        "displacement_error" => "Displacement error (m)",
        "path_error" => "Path error (m)",
        "estimate_error" => "Estimate's error",
        "best_demo_error" => "Best demonstration's",
        "plain_mean_error" => "Plain mean's",
        "tracking_error" => "Tracking error",
        "reached_log" => "Log",
        "reached_planks" => "Planks",
        "reached_stick" => "Stick",
        "reached_crafting_table" => "Crafting table",
        "reached_wooden_pickaxe" => "Wooden pickaxe",
        "reached_cobblestone" => "Cobblestone",
        "reached_furnace" => "Furnace",
        "reached_stone_pickaxe" => "Stone pickaxe",
        "reached_iron_ore" => "Iron ore",
        "reached_iron_ingot" => "Iron ingot",
        "reached_iron_pickaxe" => "Iron pickaxe",
        "reached_diamond" => "Diamond",
        "clipped_actions" => "Clipped actions",
        "cut_steps" => "Steps cut",
        "repeated_last" => "Last observations repeated",
        "filtered_episodes" => "Filtered out",
        other => other,
    }
}

/// A value, rounded as suits its metric, with a true minus sign.
pub fn number(metric: &str, value: f64) -> String {
    let text = match metric {
        _ if value.is_infinite() && metric.starts_with("steps_to") => "never".into(),
        _ if value.is_infinite() => value.to_string(),
        "steps" | "steps_to_solve" | "steps_to_expert" | "steps_before" | "steps_after" | "queries" => {
            match value.abs() {
                1e6.. => format!("{:.2}M", value / 1e6),
                1e4.. => format!("{:.0}k", value / 1e3),
                _ => format!("{value:.0}"),
            }
        }
        "length_mean" => format!("{value:.1}"),
        "episodes_succeeded" => format!("{value:.0}"),
        "action_rate" | "success_action_rate" => format!("{value:.4}"),
        "jerk_rms" if value.abs() < 0.01 && value != 0.0 => format!("{value:.1e}"),
        _ if metric == "normalized_score" || metric.starts_with("js_") => format!("{value:.3}"),
        _ => format!("{value:.2}"),
    };
    let is_zero = text.chars().all(|c| "-0.".contains(c));
    text.replace('-', if is_zero { "" } else { "−" })
}

/// "1 seed", "2 seeds".
pub fn count(number: usize, noun: &str) -> String {
    format!("{number} {noun}{}", if number == 1 { "" } else { "s" })
}

/// A single number.
pub fn single(text: String, value: f64) -> Entry {
    Entry { text, bold: false, numbers: vec![("", value)] }
}

/// "value [low, high]".
pub fn interval(metric: &str, Estimate { value, low, high }: Estimate) -> Entry {
    let [a, b, c] = [value, low, high].map(|value| number(metric, value));
    Entry { text: format!("{a} [{b}, {c}]"), bold: false, numbers: vec![("", value), ("low", low), ("high", high)] }
}

/// The paired difference of a metric over the seeds that two cells share, where it is finite.
pub fn difference(first: &Group, second: &Group, metric: &str) -> Option<Difference> {
    let pairs = first.paired_with(second, metric);
    pairs.iter().all(|(a, b)| a.is_finite() && b.is_finite()).then(|| Difference::paired(pairs))?
}

/// Each difference's interval and its p, corrected by Holm's method over them all. `None` where there was no test.
pub fn tested(gaps: &[(&str, Option<Difference>)]) -> Vec<Option<[Entry; 2]>> {
    let p_values: Vec<f64> = gaps.iter().filter_map(|(_, gap)| gap.map(|gap| gap.p_value())).collect();
    let mut adjusted = holm(&p_values).into_iter();
    gaps.iter()
        .map(|&(metric, gap)| Some([interval(metric, gap?.interval(0.95)), probability(adjusted.next()?)]))
        .collect()
}

/// A p-value.
fn probability(p: f64) -> Entry {
    single(if p < 0.001 { "<0.001".into() } else { format!("{p:.3}") }, p)
}

/// "mean ± deviation", or the one value.
pub fn spread(metric: &str, values: &[f64]) -> Entry {
    let (mean, deviation) = mean_and_deviation(values);
    match values {
        [] => Entry::default(),
        [only] => single(number(metric, *only), *only),
        _ => {
            let text = format!("{} ± {}", number(metric, mean), number(metric, deviation));
            Entry { text, bold: false, numbers: vec![("", mean), ("sd", deviation)] }
        }
    }
}

/// Returns true if every value of `metric` is from 0 to 1.
fn is_fraction(metric: &str) -> bool {
    matches!(metric, "success_rate" | "action_rate" | "landed" | "exited" | "collided" | "off_road")
        || metric.starts_with("js_")
        || metric.starts_with("reached_")
}

/// Returns a statistic of one value of `metric` for each seed, with its 95% interval.
pub fn estimate_values(values: Vec<f64>, metric: &str, statistic: Statistic) -> Estimate {
    let is_bounded = is_fraction(metric) && values.iter().all(|value| (0.0..=1.0).contains(value));
    let estimate = ScoreTable(vec![values]).estimate(statistic);
    if is_bounded { estimate.clamp_to_unit_range() } else { estimate }
}

/// Returns a statistic of a cell's `metric` over seeds, with a 95% interval that includes a file expert's sampling error.
pub fn estimate_cell(group: &Group, metric: &str, statistic: Statistic) -> Option<Estimate> {
    let values = Some(group.values(metric)).filter(|values| !values.is_empty())?;
    let estimate = estimate_values(values, metric, statistic);
    let Some(variants) = group.vary_expert_return(metric, CONFIDENCE) else { return Some(estimate) };
    Some(estimate.add_error(variants.map(|variant| statistic.of(&ScoreTable(vec![variant.values(metric)])))))
}

/// A cell's metric over its seeds. It says so where it rests on fewer runs than did not fail.
pub fn summarize(group: &Group, metric: &str, statistic: Statistic) -> Entry {
    let values = sorted(group.values(metric));
    let mut entry = match statistic {
        _ if values.is_empty() => return Entry::default(),
        // A run that never got there has no mean, but it has a rank.
        _ if metric.starts_with("steps_to") => {
            // The range also holds the runs' values at each end of a file expert's interval.
            let variants = group.vary_expert_return(metric, CONFIDENCE).into_iter().flatten();
            let range = sorted(variants.flat_map(|variant| variant.values(metric)).chain(values.iter().copied()));
            let low = range[0];
            let high = range[range.len() - 1];
            let ranged = interval(metric, Estimate { value: quantile(&values, 0.5), low, high });
            if low == high { Entry { text: number(metric, high), ..ranged } } else { ranged }
        }
        Statistic::Mean => spread(metric, &values),
        // One seed has no interval.
        _ if values.len() == 1 => spread(metric, &values),
        _ => estimate_cell(group, metric, statistic).map(|estimate| interval(metric, estimate)).unwrap_or_default(),
    };
    if !group.is_fully_measured(metric) {
        entry.text += &format!(" ({} of {})", values.len(), count(group.runs.len(), "seed"));
    }
    entry
}

/// An expert's metric. A policy's is over its seeds, and a file's over its episodes.
pub fn of_expert(group: &Group, metric: &str, statistic: Statistic) -> Entry {
    let file = group.runs[0];
    let (None, Some(mean)) = (file.seed, file.metric(metric)) else { return summarize(group, metric, statistic) };
    let mut entry = single(number(metric, mean), mean);
    if let Some(deviation) = file.metric(&format!("{}_std", metric.trim_end_matches("_mean"))) {
        entry.text += &format!(" ± {}", number(metric, deviation));
        entry.numbers.push(("sd", deviation));
    }
    entry
}

/// How [`summarize`] shows a statistic, in words.
pub fn form(statistic: Statistic) -> String {
    match statistic {
        Statistic::Mean => "mean ± standard deviation".into(),
        other => format!("{} [95% bootstrap interval]", other.name()),
    }
}

/// The number of seeds, and of failures among them.
pub fn seeds(group: &Group) -> Entry {
    let (all, failed) = (group.runs.len(), group.failures());
    let text = if failed == 0 { all.to_string() } else { format!("{all} ({failed} failed)") };
    Entry { text, bold: false, numbers: vec![("", all as f64), ("failed", failed as f64)] }
}

/// The mean of a metric over a group's runs, if any has it.
pub fn average(group: &Group, metric: &str) -> Option<f64> {
    Some(group.values(metric)).filter(|values| !values.is_empty()).map(|values| mean(&values))
}

/// The dimensions that any of these cells has a value in. `eval_env` counts only where it differs from `env`.
pub fn dimensions<'a>(ids: impl Iterator<Item = &'a CellId> + Clone) -> Vec<String> {
    let swept: std::collections::BTreeSet<&str> =
        ids.clone().flat_map(|id| id.sweep.keys()).map(String::as_str).collect();
    let is_used = |name: &&str| {
        ids.clone().any(|id| if *name == "eval_env" { id.eval_env != id.env } else { !id.along(name).is_empty() })
    };
    DIMENSIONS.into_iter().chain(swept).filter(is_used).map(String::from).collect()
}

/// A cell's values along these dimensions, as the first entries of a row.
pub fn labels(id: &CellId, dimensions: &[String]) -> Vec<Entry> {
    let entry = |name: &String| match id.count(name) {
        Some(count) => single(count.to_string(), count as f64),
        None => id.along(name).into(),
    };
    dimensions.iter().map(entry).collect()
}

/// The headings of [`labels`], then of these others.
pub fn header<'a>(dimensions: &'a [String], others: &[&'a str]) -> Vec<&'a str> {
    dimensions.iter().map(String::as_str).chain(others.iter().copied()).map(title).collect()
}

/// Such as ", a budget of 50k", or nothing.
pub fn within(id: &CellId) -> String {
    id.budget.map(|budget| format!(", a budget of {}", super::draw::tick(&(budget as f64)))).unwrap_or_default()
}

/// A cell's environment, with where it was evaluated if that is elsewhere.
pub fn place(id: &CellId) -> String {
    if id.eval_env == id.env { id.env.clone() } else { format!("{} in {}", id.env, id.eval_env) }
}
