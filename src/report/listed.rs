//! A paper table whose rows are picked one by one, so that experts, learners and published figures share it.

use super::numbers::{self, count, of_expert, single, summarize, title};
use super::{Entry, Table, View, gather};
use crate::run::Group;
use crate::suite::{Pick, TableSpec};

pub fn listed(view: &View, spec: &TableSpec) -> Table {
    let authors = gather(spec.show.iter().flat_map(|pick| pick.published.keys()), |&author| author);
    let mut header = vec!["Source".to_owned(), "Kind".into(), "Over".into()];
    for metric in &spec.metrics {
        header.push(title(metric).into());
        header.extend(authors.iter().map(|(author, _)| format!("{} ({author})", title(metric))));
    }
    let row = |pick: &Pick| {
        let mut groups = view.cells.iter().chain(view.sources());
        let group = groups.find(|group| pick.matches(group.id));
        let absent = if pick.cell.is_some() || pick.expert.is_some() { "not run" } else { "published only" };
        let mut row =
            vec![(&pick.label).into(), group.map_or(absent, kind).into(), group.map(sample).unwrap_or_default()];
        for metric in &spec.metrics {
            row.push(match group {
                Some(group) if pick.expert.is_some() => of_expert(group, metric, spec.statistic),
                Some(group) => summarize(group, metric, spec.statistic),
                None => Entry::default(),
            });
            let figure = |author: &String| pick.published.get(author)?.get(metric).copied();
            let shown = |value| single(numbers::number(metric, value), value);
            row.extend(authors.iter().map(|(author, _)| figure(author).map(shown).unwrap_or_default()));
        }
        row
    };
    let caption = format!(
        "{} A policy has its {} over seeds, and a file its mean ± standard deviation over episodes.",
        spec.caption,
        numbers::form(spec.statistic)
    );
    Table::new(&spec.name, caption.trim_start(), header, spec.show.iter().map(row).collect())
}

fn kind<'a>(group: &Group<'a>) -> &'a str {
    if group.id.algorithm.is_empty() { group.runs[0].text("kind") } else { "learned" }
}

/// What a row's numbers are taken over.
pub fn sample(group: &Group) -> Entry {
    match (group.runs[0].seed, group.runs[0].metric("episodes")) {
        (None, Some(episodes)) => count(episodes as usize, "episode").into(),
        _ if group.failures() > 0 => {
            format!("{} ({} failed)", count(group.runs.len(), "seed"), group.failures()).into()
        }
        _ => count(group.runs.len(), "seed").into(),
    }
}
