//! What a report opens with: who learned, from how few demonstrations, and how smoothly.

use super::numbers::{self, count, place, seeds, summarize};
use super::verdict::{LEARNED, Verdict, is_as_smooth};
use super::{Entry, Table, View, gather};
use crate::run::{Group, anchor};
use crate::stats::Statistic;

/// The most algorithms that get a sentence.
const MAX_SENTENCES: usize = 8;

pub struct Answer {
    pub sentences: Vec<String>,
    pub table: Table,
}

pub fn answer(view: &View) -> Answer {
    // For each algorithm and task, the cell with the fewest demonstrations and steps that learned, or else
    // the last that is undecided, or else the one with the most.
    let picks = gather(&view.cells, |group| (place(group.id), &group.id.expert, group.id.variant())).into_iter().map(
        |(_, mut groups)| {
            groups.sort_by_key(|group| (group.id.demos, group.id.budget));
            let learned = groups.iter().find(|group| Verdict::from_cell(group) == Verdict::Learned);
            let undecided = || groups.iter().rfind(|group| Verdict::from_cell(group).is_undecided());
            *learned.or_else(undecided).unwrap_or(&groups[groups.len() - 1])
        },
    );
    let picks: Vec<&Group> = picks.collect();

    let rows = picks.iter().map(|group| {
        let verdict = Verdict::from_cell(group).describe(group) + &numbers::within(group.id);
        let expert = anchor(&view.experts, group.id, false);
        let name = expert.map(|expert| format!("{} ({})", group.id.expert, expert.runs[0].text("kind")));
        let measure = |group, metric| summarize(group, metric, Statistic::Mean);
        let mut row: Vec<Entry> =
            [place(group.id), name.unwrap_or_else(|| group.id.expert.clone()), group.id.variant(), verdict]
                .map(Entry::from)
                .into();
        row.push(seeds(group));
        row.extend(["normalized_score", "success_rate", "action_rate"].map(|metric| measure(group, metric)));
        row.push(expert.map(|expert| measure(expert, "action_rate")).unwrap_or_default());
        row
    });
    let mut caption = format!(
        "Learned means a mean normalised score of {LEARNED} or more and no failed run. Plain RL, and a task that is \
         ranked by success, are judged by the success rate. A lower action rate is smoother. Mean ± standard deviation \
         over seeds."
    );
    if picks.iter().any(|group| group.file_scale.is_some() && group.ranking_metric() == "normalized_score") {
        caption += " Where the expert is a file, a verdict holds over the whole 95% interval of its mean return.";
    }
    let header = [
        "Environment",
        "Expert",
        "Algorithm",
        "Learned",
        "Seeds",
        "Normalised score",
        "Success rate",
        "Action rate",
        "Expert's action rate",
    ];
    let table = Table::new("Answer", &caption, header, rows.collect());

    let algorithms = gather(picks.iter().copied(), |group| group.id.variant());
    let sentences = algorithms
        .iter()
        .filter(|_| algorithms.len() <= MAX_SENTENCES)
        .filter_map(|(name, groups)| sentence(view, name, groups));
    Answer { sentences: sentences.collect(), table }
}

fn sentence(view: &View, name: &str, groups: &[&Group]) -> Option<String> {
    let count_verdicts =
        |is_counted: fn(Verdict) -> bool| groups.iter().filter(|group| is_counted(Verdict::from_cell(group))).count();
    let judged = count_verdicts(|verdict| matches!(verdict, Verdict::Learned | Verdict::NotLearned));
    let won: Vec<_> = groups.iter().filter(|group| Verdict::from_cell(group) == Verdict::Learned).collect();
    let mut text = format!("{name} learned {} of {}", won.len(), numbers::count(judged, "task"));
    let demos = won.iter().filter_map(|group| group.id.demos);
    match demos.clone().min().zip(demos.max()) {
        Some((least, most)) if least == most => text += &format!(", from {}", count(least, "demonstration")),
        Some((least, most)) => text += &format!(", from {least} to {most} demonstrations"),
        None => {}
    }
    let rates: Vec<bool> =
        won.iter().filter_map(|group| is_as_smooth(group, anchor(&view.experts, group.id, false)?)).collect();
    if !rates.is_empty() {
        let smooth = rates.iter().filter(|&&is_smooth| is_smooth).count();
        text += &format!(", and was about as smooth as its expert or smoother on {smooth} of ");
        text += &if rates.len() == won.len() {
            "them".into()
        } else {
            format!("the {} where that can be judged", rates.len())
        };
    }
    let mut sentences = Vec::from_iter((judged > 0).then(|| text + "."));
    let incomplete_count = count_verdicts(|verdict| verdict == Verdict::Incomplete);
    if incomplete_count > 0 {
        let tasks = count(incomplete_count, "task");
        sentences.push(format!("{name} is undecided on {tasks}, where a run crashed or its expert failed."));
    }
    let uncertain_count = count_verdicts(|verdict| matches!(verdict, Verdict::Uncertain(_)));
    if uncertain_count > 0 {
        let tasks = count(uncertain_count, "task");
        sentences.push(format!("{name} is undecided on {tasks}, where the expert's file has too few episodes."));
    }
    (!sentences.is_empty()).then(|| sentences.join(" "))
}
