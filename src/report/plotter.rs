//! What each plot shows.

use super::across::Method;
use super::draw::{COLOURS, Figure, Series, Shape, tick};
use super::numbers::{average, count, estimate_cell, estimate_values, number, place, title, within};
use super::{View, gather};
use crate::math::mean;
use crate::run::{Group, anchor};
use crate::stats::{CONFIDENCE, Estimate, Statistic};

/// The section of the plots of stages, each of which takes a page's whole width.
pub const MILESTONES: &str = "Milestones";
pub const DIVERGENCE: &str = "Divergence";
const BAND: &str = "Mean over seeds, with its 95% bootstrap interval.";

fn estimate(group: &Group, metric: &str) -> Option<Estimate> {
    estimate_cell(group, metric, Statistic::Mean)
}

/// A legend's text: the name, and the seeds behind it.
fn label(name: &str, groups: &[&Group]) -> String {
    let failed: usize = groups.iter().map(|group| group.failures()).sum();
    let seeds = count(groups.iter().map(|group| group.runs.len()).min().unwrap_or(0), "seed");
    if failed == 0 { format!("{name} ({seeds})") } else { format!("{name} ({seeds}, {failed} failed)") }
}

/// A metric against a count of steps, along the curves of a cell's runs.
pub fn curve(group: &Group, steps: &str, metric: &str) -> Vec<(f64, Estimate)> {
    let variants = group.vary_expert_return(metric, CONFIDENCE);
    let varied_curves = variants.map(|variants| variants.map(|variant| variant.collect_curve_values(steps, metric)));
    let estimate_point = |(step, values): (u64, Vec<f64>)| {
        let mut estimate = estimate_values(values, metric, Statistic::Mean);
        if let Some(curves) = &varied_curves {
            estimate = estimate.add_error(curves.each_ref().map(|curve| mean(&curve[&step])));
        }
        (step as f64, estimate)
    };
    group.collect_curve_values(steps, metric).into_iter().map(estimate_point).collect()
}

fn log10(value: f64) -> f64 {
    crate::math::ln(value) / std::f64::consts::LN_10
}

/// Such as ", 5 demos".
fn shown(groups: &[&Group]) -> String {
    groups
        .iter()
        .find_map(|group| group.id.demos)
        .map(|demos| format!(", {}", count(demos, "demo")))
        .unwrap_or_default()
}

pub fn interacts(group: &Group) -> bool {
    !group.curves.is_empty() && average(group, "steps") > Some(0.0)
}

pub struct Plotter<'v, 'a> {
    pub view: &'v View<'a>,
    /// Each algorithm keeps its colour from plot to plot, where there are enough to go round.
    pub variants: Vec<String>,
}

impl Plotter<'_, '_> {
    fn colour(&self, group: &Group, place: usize) -> usize {
        let own = self.variants.iter().position(|name| *name == group.id.variant());
        own.filter(|_| self.variants.len() <= COLOURS.len()).unwrap_or(place)
    }

    /// A figure of one task, with the levels of its expert and of the random policy.
    fn figure(&self, section: &'static str, groups: &[&Group], detail: &str, metric: &str, x_label: &str) -> Figure {
        let id = groups.iter().map(|group| group.id).find(|id| !id.expert.is_empty()).unwrap_or(groups[0].id);
        let expert = if id.expert.is_empty() { String::new() } else { format!(", expert {}", id.expert) };
        let rules = [false, true].into_iter().filter_map(|random| {
            let group = anchor(&self.view.experts, id, random)?;
            let name = if random { "random".into() } else { format!("expert ({})", group.runs[0].text("kind")) };
            Some((name, if metric == "normalized_score" { f64::from(!random) } else { average(group, metric)? }))
        });
        Figure {
            section,
            title: format!("{}{expert}{detail}", place(id)),
            caption: BAND.into(),
            x_label: x_label.into(),
            y_label: title(metric).into(),
            rules: rules.collect(),
            ..Figure::default()
        }
    }

    pub fn convergence(&self, section: &'static str, groups: &[&Group], metric: &str) -> Figure {
        let series = groups.iter().enumerate().map(|(place, group)| {
            let (shape, points) = match interacts(group) {
                true => (Shape::Line, curve(group, "steps", metric)),
                false => (Shape::Level, estimate(group, metric).map(|level| (0.0, level)).into_iter().collect()),
            };
            Series { label: label(&group.id.variant(), &[group]), colour: self.colour(group, place), shape, points }
        });
        let mut figure =
            self.figure(section, groups, &(shown(groups) + &within(groups[0].id)), metric, "Environment steps");
        if !groups.iter().all(|group| interacts(group)) {
            figure.caption += " A learner that takes no steps is drawn level, at its final score.";
        }
        Figure { series: series.collect(), ..figure }
    }

    /// A metric against the count of demonstrations or the budget. A learner that has no use for that is drawn level.
    pub fn along(
        &self,
        section: &'static str,
        dimension: &str,
        methods: &[(String, Vec<&Group>)],
        metric: &str,
    ) -> Figure {
        let is_budget = dimension == "budget";
        let groups: Vec<&Group> = methods.iter().flat_map(|(_, groups)| groups.iter().copied()).collect();
        let mut counts: Vec<u64> = groups.iter().filter_map(|group| group.id.count(dimension)).collect();
        counts.sort_unstable();
        counts.dedup();
        let series = methods.iter().enumerate().map(|(place, (name, groups))| {
            let x = |group: &Group| {
                group.id.count(dimension).and_then(|count| counts.binary_search(&count).ok()).unwrap_or(0) as f64
            };
            let mut points: Vec<_> =
                groups.iter().filter_map(|group| Some((x(group), estimate(group, metric)?))).collect();
            points.sort_by(|a, b| a.0.total_cmp(&b.0));
            let has_any = groups.iter().any(|group| group.id.count(dimension) > Some(0));
            let shape = if has_any || counts.is_empty() { Shape::Marks } else { Shape::Level };
            Series { label: label(name, groups), colour: self.colour(groups[0], place), shape, points }
        });
        let series = series.collect();
        // With only plain RL, the marks stand side by side over one unnamed category.
        let (categories, x_label) = match counts[..] {
            [] => (vec![String::new()], "Algorithm"),
            _ if is_budget => {
                (counts.iter().map(|&count| tick(&(count as f64))).collect(), "Budget of environment steps")
            }
            _ => (counts.iter().map(u64::to_string).collect(), "Demonstrations"),
        };
        let detail = if is_budget { shown(&groups) } else { within(groups[0].id) };
        Figure { series, categories, ..self.figure(section, &groups, &detail, metric, x_label) }
    }

    /// The share of episodes that reach each stage, for some learners and their expert.
    pub fn milestones(&self, groups: &[&Group], stages: &[String]) -> Figure {
        let learners = groups.iter().map(|&group| (group.id.variant() + &within(group.id), group));
        let expert = anchor(&self.view.experts, groups[0].id, false);
        let expert = expert.map(|expert| (format!("expert, {}", expert.runs[0].text("kind")), expert));
        let series = learners.chain(expert).enumerate().map(|(colour, (name, group))| {
            let points = stages
                .iter()
                .zip(0..)
                .filter_map(|(stage, x)| Some((x.into(), estimate(group, stage)?.clamp_to_unit_range())));
            Series { label: label(&name, &[group]), colour, shape: Shape::Marks, points: points.collect() }
        });
        Figure {
            series: series.collect(),
            categories: stages.iter().map(|stage| title(stage).into()).collect(),
            y_label: "Share of episodes that reach it".into(),
            rules: Vec::new(),
            ..self.figure(MILESTONES, groups, &shown(groups), "", "")
        }
    }

    /// The score of learners from states alone, against the steps that they took after they saw the demonstrations.
    pub fn interactions(&self, groups: &[&Group], metric: &str) -> Figure {
        // Each power of ten is one place to the right, and no step at all is at the left end.
        let curves: Vec<_> = groups.iter().map(|group| curve(group, "steps_after", metric)).collect();
        let least = curves.iter().flatten().map(|point| point.0);
        let first =
            least.filter(|&steps| steps > 0.0).map(|steps| log10(steps).floor()).reduce(f64::min).unwrap_or(3.0) - 1.0;
        let series = groups.iter().zip(curves).enumerate().map(|(place, (group, mut points))| {
            let before = number("steps", average(group, "steps_before").unwrap_or(0.0));
            points.iter_mut().for_each(|(steps, _)| *steps = if *steps > 0.0 { log10(*steps) - first } else { 0.0 });
            let shape = if points.len() > 1 { Shape::Line } else { Shape::Level };
            let label = label(&format!("{}, {before} before", group.id.variant()), &[group]);
            Series { label, colour: self.colour(group, place), shape, points }
        });
        let series: Vec<Series> = series.collect();
        let last =
            series.iter().flat_map(|series| &series.points).map(|point| point.0.round() as u32).max().unwrap_or(0);
        let powers = (1..=last).map(|place| tick(&crate::math::pow(10.0, first + f64::from(place)).round()));
        let categories = ["0".into()].into_iter().chain(powers).collect();
        let mut figure = self.figure(
            "Interactions",
            groups,
            &(shown(groups) + &within(groups[0].id)),
            metric,
            "Steps after the demonstrations",
        );
        figure.caption += " The scale is logarithmic. A learner that takes no such steps is drawn level.";
        Figure { series, categories, ..figure }
    }

    /// The score of one algorithm against the one setting that it sweeps, for each count of demonstrations.
    pub fn sweep(&self, groups: &[&Group], setting: &str, metric: &str) -> Figure {
        let categories: Vec<String> =
            gather(groups, |group| group.id.along(setting)).into_iter().map(|found| found.0).collect();
        let counts = gather(groups.iter().copied(), |group| group.id.demos).into_iter().enumerate();
        let series = counts.map(|(colour, (demos, groups))| {
            let x = |group: &Group| categories.iter().position(|value| *value == group.id.along(setting));
            let points = groups.iter().filter_map(|group| Some((x(group)? as f64, estimate(group, metric)?)));
            let name = demos.map_or(groups[0].id.algorithm.clone(), |demos| count(demos, "demo"));
            Series { label: label(&name, &groups), colour, shape: Shape::Marks, points: points.collect() }
        });
        let (series, detail) = (series.collect(), format!(", {}{}", groups[0].id.algorithm, within(groups[0].id)));
        Figure { series, categories, ..self.figure("Sweep", groups, &detail, metric, setting) }
    }

    /// What one learner met in training, for each count of demonstrations.
    pub fn training(&self, groups: &[&Group], (metric, y_label): (&str, &str)) -> Figure {
        let series = groups.iter().enumerate().map(|(colour, group)| {
            let name = group.id.demos.map_or_else(|| group.id.variant(), |demos| count(demos, "demo"));
            Series { label: label(&name, &[group]), colour, shape: Shape::Line, points: curve(group, "steps", metric) }
        });
        let detail = format!(", {}{}", groups[0].id.variant(), within(groups[0].id));
        let figure = self.figure("Training", groups, &detail, metric, "Environment steps");
        Figure { series: series.collect(), y_label: y_label.into(), ..figure }
    }
}

/// The share of runs above each normalised score.
pub fn profile(methods: &[Method]) -> Figure {
    let all = crate::stats::sorted(methods.iter().flat_map(|method| method.scores.list_scores()));
    let (from, to) = (all[0].clamp(-1.0, 0.0), all[all.len() - 1].clamp(1.0, 3.0) + 0.05);
    let thresholds: Vec<f64> = (0..=120).map(|step| from + (to - from) * f64::from(step) / 120.0).collect();
    let series = methods.iter().enumerate().map(|(colour, method)| Series {
        label: format!("{} ({})", method.name, count(method.scores.list_scores().len(), "run")),
        colour,
        shape: Shape::Line,
        points: thresholds.iter().copied().zip(method.estimate_profile(&thresholds)).collect(),
    });
    Figure {
        section: "Profile",
        title: format!("Normalised scores on {}", count(methods[0].scores.0.len(), "task")),
        caption:
            "With 95% intervals over seeds. A diverged run scores 0 or less, and any other failed run is left out."
                .into(),
        x_label: "Normalised score".into(),
        y_label: "Share of runs above it".into(),
        series: series.collect(),
        ..Figure::default()
    }
}
