//! Results into tables, plots and pages.

mod across;
mod alignment;
mod answer;
mod compare;
mod draw;
mod escape;
mod figures;
mod gallery;
mod listed;
mod movement;
mod numbers;
mod overview;
mod page;
mod pivot;
mod plotter;
mod recovered;
mod signals;
mod table;
mod verdict;

pub use alignment::svg as alignment;
pub use compare::merge;
pub use draw::png;
pub use escape::{FileNames, markdown, xml};
pub use gallery::birds_eye;
pub use numbers::count;
use rayon::prelude::*;
pub use signals::signals;
pub use table::{Entry, Table};

use crate::run::{Group, RANDOM, Results, gather};

/// The most plots in one report.
const MAX_PLOTS: usize = 120;

/// The rows of an answer that is too long to come first.
const LONG_ANSWER: usize = 12;

/// Everything that is drawn from some results.
pub struct Report {
    /// The path and the bytes of each file.
    pub files: Vec<(String, Vec<u8>)>,
    /// The tables for a terminal.
    pub terminal: String,
}

/// Results, grouped once for every table and plot.
struct View<'a> {
    results: &'a Results,
    cells: Vec<Group<'a>>,
    experts: Vec<Group<'a>>,
}

impl<'a> View<'a> {
    /// The experts, without the random policy.
    fn sources(&self) -> impl Iterator<Item = &Group<'a>> {
        self.experts.iter().filter(|group| group.runs[0].text("kind") != RANDOM)
    }

    /// The measures of the stages of its tasks, each task's in order.
    fn milestones(&self) -> Vec<&'a str> {
        let all = self.results.manifest.suite.cells.iter().flat_map(|cell| &cell.milestones);
        gather(all, |&name| name.as_str()).into_iter().map(|(name, _)| name).collect()
    }
}

impl Report {
    /// Draws a report.
    pub fn new(results: &Results) -> Self {
        Self::with(results, png)
    }

    /// The same, with another way to make a PNG of an SVG.
    pub fn with(results: &Results, png: fn(&str) -> Vec<u8>) -> Self {
        let view = View { results, cells: results.groups(), experts: Group::all(&results.experts) };
        let (methods, mut answer) = (across::methods(&view), answer::answer(&view));
        let declared = results.manifest.suite.tables.iter().map(|spec| {
            let table = if spec.show.is_empty() { pivot::declared(&view, spec) } else { listed::listed(&view, spec) };
            if spec.title.is_empty() { table } else { Table { title: spec.title.clone(), ..table } }
        });
        let filled = |tables: Vec<Table>| tables.into_iter().filter(|table| !table.rows.is_empty()).collect::<Vec<_>>();
        let urgent = filled(vec![compare::changes(&view), overview::failures(&view)]);
        let declared = filled(declared.collect());
        let basics = filled(vec![overview::summary(&view), overview::experts(&view)]);
        let rest = vec![
            pivot::scores(&view),
            movement::milestones(&view),
            movement::outcomes(&view),
            movement::interactions(&view),
            movement::findings(&view),
            movement::courses(&view),
            movement::smoothness(&view),
            movement::likeness(&view),
            across::aggregates(&methods),
            across::improvements(&methods),
            overview::cost(&view),
            overview::tuning(&view),
        ];
        // A terminal is narrow.
        let brief = basics
            .iter()
            .map(|table| table.without(&["length_mean", "steps_to_expert"].map(numbers::title)).terminal());
        let terminal =
            brief.chain(declared.iter().chain(&urgent).map(Table::terminal)).collect::<Vec<_>>().join("\n\n");

        // A long answer would bury the tables that the suite's author chose.
        let is_buried = !declared.is_empty() && answer.table.rows.len() > LONG_ANSWER;
        let moved = filled(vec![if is_buried { std::mem::take(&mut answer.table) } else { Table::default() }]);
        let mut tables = [urgent, declared, moved, basics, filled(rest)].concat();
        let mut names = escape::FileNames::default();
        tables.iter_mut().for_each(|table| table.name = names.claim(&table.name));
        let (figures, omitted) = figures::all(&view, &methods, MAX_PLOTS);
        let mut plots = gallery::all(&results.drawings);
        plots.par_extend(figures.into_par_iter().map(|figure| (draw::svg(&figure), figure)));

        let mut files = page::pages(&view, &answer, &tables, &plots, omitted);
        for table in &tables {
            let forms =
                [("md", table.markdown().into_bytes()), ("csv", table.csv()), ("tex", table.latex().into_bytes())];
            files.extend(forms.map(|(extension, bytes)| (format!("tables/{}.{extension}", table.name), bytes)));
        }
        files.par_extend(plots.into_par_iter().flat_map_iter(|(svg, figure)| {
            [("png", png(figure.private.as_ref().unwrap_or(&svg))), ("svg", svg.into_bytes())]
                .map(|(extension, bytes)| (format!("plots/{}.{extension}", figure.name), bytes))
        }));
        Self { files, terminal }
    }
}
