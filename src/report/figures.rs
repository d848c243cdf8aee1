//! Which plots a report has.

use super::across::Method;
use super::draw::{COLOURS, Figure};
use super::escape::FileNames;
use super::numbers::{average, place};
use super::plotter::{DIVERGENCE, Plotter, curve, interacts, profile};
use super::{View, gather};
use crate::metrics::LIKENESS;
use crate::run::Group;

/// A figure whose points are not yet computed, since there may be too many figures to draw.
type Lazy<'a> = Box<dyn FnOnce() -> Figure + 'a>;

/// For each count of demonstrations, the cells that have it and then those of plain RL.
fn panels<'g, 'a>(groups: &[&'g Group<'a>]) -> Vec<Vec<&'g Group<'a>>> {
    let (imitators, plain): (Vec<&Group>, Vec<&Group>) = groups.iter().partition(|group| group.id.demos.is_some());
    match gather(imitators, |group| group.id.demos) {
        counts if counts.is_empty() => vec![plain],
        counts => counts.into_iter().map(|(_, panel)| [panel, plain.clone()].concat()).collect(),
    }
}

/// The score that all of these cells have.
fn scale(groups: &[&Group]) -> &'static str {
    if groups.iter().all(|group| group.is_normalized()) { "normalized_score" } else { "return_mean" }
}

impl<'v> Plotter<'v, '_> {
    /// The plots that set a task's budgets side by side, and those of its stages.
    fn across_budgets(&'v self) -> Vec<Lazy<'v>> {
        let mut figures = Vec::<Lazy>::new();
        for (_, groups) in gather(&self.view.cells, |group| (place(group.id), &group.id.expert)) {
            for panel in panels(&groups) {
                let budgeted = panel.iter().copied().filter(|group| group.id.budget.is_some());
                let (methods, metric) = (gather(budgeted, |group| group.id.variant()), scale(&panel));
                if panel.iter().any(|group| group.id.budget > Some(0)) {
                    let parts = methods.chunks(COLOURS.len()).map(<[_]>::to_vec);
                    figures.extend(
                        parts.map(|part| Box::new(move || self.along("Budget", "budget", &part, metric)) as Lazy),
                    );
                }
                // Each learner at its largest budget, and with none if it can learn so too.
                let ends = gather(panel, |group| (group.id.variant(), group.id.budget == Some(0))).into_iter();
                let ends =
                    Vec::from_iter(ends.filter_map(|(_, own)| own.into_iter().max_by_key(|group| group.id.budget)));
                if let Some(stages) = ends[0].cell.map(|cell| &cell.milestones).filter(|stages| !stages.is_empty()) {
                    let parts = ends.chunks(COLOURS.len() - 1).map(<[_]>::to_vec);
                    figures.extend(parts.map(|part| Box::new(move || self.milestones(&part, stages)) as Lazy));
                }
            }
        }
        figures
    }

    fn plan(&'v self) -> [Vec<Lazy<'v>>; 6] {
        let [mut convergence, mut scores, mut success, mut training, mut sweeps, mut interactions]: [Vec<Lazy>; 6] =
            Default::default();
        for (_, groups) in gather(&self.view.cells, |group| (place(group.id), &group.id.expert, group.id.budget)) {
            let panels = panels(&groups);
            for panel in &panels {
                for part in panel.chunks(COLOURS.len()).map(<[_]>::to_vec) {
                    if part.iter().any(|group| interacts(group)) {
                        let is_measured =
                            |metric: &&str| part.iter().any(|group| !curve(group, "steps", metric).is_empty());
                        let divergences =
                            LIKENESS.into_iter().step_by(2).filter(is_measured).map(|metric| (DIVERGENCE, metric));
                        let score =
                            if part[0].ranking_metric() == "success_rate" { "success_rate" } else { "return_mean" };
                        for (section, metric) in [("Convergence", score)].into_iter().chain(divergences) {
                            let part = part.clone();
                            convergence.push(Box::new(move || self.convergence(section, &part, metric)));
                        }
                    }
                }
            }
            let methods = gather(groups.iter().copied(), |group| group.id.variant());
            let metric = scale(&groups);
            // A lone point for each method, in each of several other environments, is better read from a table.
            let is_plotted = groups[0].id.eval_env == groups[0].id.env || methods.len() < groups.len();
            // The plot across budgets has these points.
            let is_plotted = is_plotted && (groups[0].id.budget.is_none() || panels.len() > 1);
            for (part, again) in
                methods.chunks(COLOURS.len()).filter(|_| is_plotted).map(|part| (part.to_vec(), part.to_vec()))
            {
                scores.push(Box::new(move || self.along("Score", "demos", &part, metric)));
                success.push(Box::new(move || self.along("Success", "demos", &again, "success_rate")));
            }
            for ((_, settings), swept) in
                gather(groups.iter().copied(), |group| (&group.id.algorithm, Vec::from_iter(group.id.sweep.keys())))
            {
                if let [setting] = settings[..] {
                    for counts in gather(swept, |group| group.id.demos).chunks(COLOURS.len()) {
                        let part = Vec::from_iter(counts.iter().flat_map(|(_, own)| own).copied());
                        sweeps.push(Box::new(move || self.sweep(&part, setting, part[0].ranking_metric())));
                    }
                }
            }
            let watchers =
                groups.iter().copied().filter(|group| interacts(group) && average(group, "steps_after").is_some());
            for (_, panel) in gather(watchers, |group| group.id.demos) {
                let parts = panel.chunks(COLOURS.len()).map(<[_]>::to_vec);
                interactions.extend(
                    parts.map(|part| Box::new(move || self.interactions(&part, part[0].ranking_metric())) as Lazy),
                );
            }
            let measures = [
                ("training_return", "True return in training"),
                ("learned_reward", "Learned reward a step"),
                ("training_length", "Episode length in training"),
            ];
            for part in methods.iter().flat_map(|(_, groups)| groups.chunks(COLOURS.len())) {
                if part[0].curves.values().flatten().any(|point| point.metric("learned_reward").is_some()) {
                    training.extend(
                        measures
                            .map(|measure| (part.to_vec(), measure))
                            .map(|(part, measure)| Box::new(move || self.training(&part, measure)) as Lazy),
                    );
                }
            }
        }
        [scores, sweeps, interactions, convergence, success, training]
    }
}

/// Up to `most` figures, and how many more there would have been.
pub fn all(view: &View, sets: &[Vec<Method>], most: usize) -> (Vec<Figure>, usize) {
    let plotter = Plotter {
        view,
        variants: gather(&view.cells, |group| group.id.variant()).into_iter().map(|(name, _)| name).collect(),
    };
    let [scores, sweeps, interactions, convergence, success, training] = plotter.plan();
    let profiles =
        sets.iter().flat_map(|set| set.chunks(COLOURS.len())).map(|set| Box::new(|| profile(set)) as Lazy).collect();
    let planned: Vec<Lazy> =
        [plotter.across_budgets(), scores, sweeps, interactions, convergence, success, profiles, training]
            .into_iter()
            .flatten()
            .collect();
    let (omitted, mut names) = (planned.len().saturating_sub(most), FileNames::default());
    let figures = planned.into_iter().take(most).map(|figure| figure());
    let figures = figures.filter(|figure| figure.series.iter().any(|series| !series.points.is_empty())).map(|figure| {
        let measure = if matches!(figure.section, "Training" | DIVERGENCE) { &figure.y_label } else { figure.section };
        Figure { name: names.claim(&format!("{measure} {}", figure.title)), ..figure }
    });
    (figures.collect(), omitted)
}
