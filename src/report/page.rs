//! `report.html` and `report.md`.

use std::collections::BTreeSet;

use minijinja::Environment;
use minijinja::value::Serde;
use plotters::style::RGBColor;
use serde_json::{Value, json};

use super::answer::Answer;
use super::draw::{COLOURS, Figure};
use super::numbers::{count, title};
use super::{Table, View, escape, gather};
use crate::suite::{Expert, Labelled, Origin};

/// What the page's run explorer shows: each cell's settings, and each run's scores and curves.
fn explorer(view: &View) -> String {
    const METRICS: [&str; 5] = ["return_mean", "normalized_score", "success_rate", "length_mean", "action_rate"];
    let cells = view.cells.iter().map(|group| {
        let runs = group.runs.iter().map(|run| {
            let points = run.seed.and_then(|seed| group.curves.get(&seed)).map_or(&[][..], Vec::as_slice);
            let names: BTreeSet<&String> = points.iter().flat_map(|point| point.metrics.keys()).collect();
            let column = |name: &String| points.iter().map(|point| point.metric(name)).collect::<Vec<_>>();
            let curves: serde_json::Map<_, _> = names.into_iter().map(|name| (name.clone(), json!(column(name)))).collect();
            // As text, since a seed may be too large for JavaScript's numbers.
            let (seed, scores) = (run.seed.unwrap_or(0).to_string(), METRICS.map(|metric| run.metric(metric)));
            json!({ "seed": seed, "failure": run.text("failure"), "policy": run.text("policy_sha256"), "scores": scores, "curves": curves })
        });
        let settings = group.cell.map(|cell| [&cell.algorithm.choice, &cell.env.choice]);
        json!({ "name": group.id.to_string(), "settings": settings, "runs": runs.collect::<Value>() })
    });
    // No `<` may stand in a script element, or a label could end it.
    let colours = COLOURS.map(|RGBColor(red, green, blue)| format!("#{red:02x}{green:02x}{blue:02x}"));
    let data = json!({ "metrics": METRICS.map(title), "cells": cells.collect::<Value>(), "colours": colours });
    // Written straight from its own type, so that single-precision numbers keep their short form.
    let galleries = serde_json::to_string(&view.results.drawings.galleries).expect("drawings are plain data");
    format!("[{data},{galleries}]").replace('<', "\\u003c")
}

/// Whose an expert's episodes are, and how they were chosen or changed.
fn provenance(Expert { label, credit, first_steps, origin, .. }: &Expert) -> Vec<String> {
    let mut notes = Vec::from_iter((!credit.is_empty()).then(|| format!("The demonstrations of {label}: {credit}")));
    notes.extend(
        first_steps.map(|steps| format!("A set of {label}'s demonstrations is cut after {steps} steps in all.")),
    );
    if let Origin::Trained { retrain: true, .. } = origin {
        notes.push(format!(
            "In each other environment, {label} is an expert that was trained there, on the true reward."
        ));
    }
    if let Origin::File { reading, .. } = origin {
        for (measure, bounds) in &reading.filter {
            let is_reward = ["return", "lowest_reward", "success"].contains(&measure.as_str());
            let how = if is_reward { ", which filters them on the true reward or outcome" } else { "" };
            notes.push(format!("{label} keeps the episodes whose {measure} is {bounds}{how}."));
        }
        if reading.time_step > 0.0 {
            notes.push(format!(
                "{label} was logged every {} s. Its return and length are as logged; all else is at the environment's time step.",
                reading.time_step
            ));
        }
        notes.extend(
            reading.rescore.then(|| format!("{label} is scored by the environment's rewards, not its file's.")),
        );
        notes.extend(
            reading
                .replay
                .then(|| format!("{label} is a file's actions played again from its starts, with no correction.")),
        );
    }
    notes
}

/// What a reader must know to trust the numbers.
fn notes(view: &View, omitted_plots: usize) -> (Vec<String>, Vec<String>) {
    let manifest = &view.results.manifest;
    let failed = view.results.runs.iter().filter(|run| run.failed()).count();
    let warnings = [
        (failed, format!("{} failed.", count(failed, "run"))),
        (
            manifest.not_run,
            format!("These results are partial: they lack {} of the suite.", count(manifest.not_run, "run")),
        ),
        (omitted_plots, format!("{} more than the limit were not drawn.", count(omitted_plots, "plot"))),
    ];
    let experts = manifest.suite.cells.iter().filter_map(|cell| cell.expert.as_ref());
    let retrained = manifest.suite.cells.iter().filter_map(|cell| {
        let (Labelled { label, choice }, fresh) = (&cell.algorithm, &cell.retrain.as_ref()?.label);
        Some(format!(
            "{label} is a fresh policy, trained by {fresh} where it is evaluated, on the reward that {} recovered.",
            choice.name
        ))
    });
    let credits = gather(experts.flat_map(provenance).chain(retrained), String::clone);
    let actions = if manifest.suite.eval.actions == crate::env::Actions::Sampled { "sampled" } else { "most likely" };
    let verification = if view.results.list_external_code().is_empty() {
        "To train these runs again and compare the bits: mynah verify DIR"
    } else {
        "These runs used external programs or Python modules, which verifying them would execute. Allow that only if you trust their author."
    };
    let method = [
        format!(
            "Each final policy was evaluated with its {actions} actions. For one seed, every algorithm had the same demonstrations and the same evaluation starts."
        ),
        format!("Made by mynah {}. {verification}", manifest.mynah),
    ];
    let warnings = warnings.into_iter().filter(|(count, _)| *count > 0).map(|(_, text)| text);
    (warnings.collect(), credits.into_iter().map(|(credit, _)| credit).chain(method).collect())
}

pub fn pages(
    view: &View,
    answer: &Answer,
    tables: &[Table],
    plots: &[(String, Figure)],
    omitted_plots: usize,
) -> Vec<(String, Vec<u8>)> {
    let table = |table: &Table| json!({ "table": table, "numeric": table.numeric(), "markdown": table.markdown() });
    let sections = gather(plots, |(_, figure)| figure.section).into_iter().map(|(name, plots)| {
        let plots = plots.iter().map(|(svg, Figure { name, title, caption, y_label, .. })| {
            json!({ "svg": svg, "name": name, "title": title, "caption": caption, "measure": y_label })
        });
        json!({ "name": name, "wide": matches!(name, super::gallery::PATHS | super::recovered::RECOVERED | super::alignment::ALIGNED | super::plotter::MILESTONES), "plots": plots.collect::<Value>() })
    });
    let (suite, (warnings, notes)) = (&view.results.manifest.suite, notes(view, omitted_plots));
    let context = json!({
        "name": suite.name,
        "description": suite.description.trim(),
        "size": format!("{} in {}", count(view.results.runs.len(), "run"), count(view.cells.len(), "cell")),
        "warnings": warnings,
        "sentences": answer.sentences,
        "answer": table(&answer.table),
        "tables": tables.iter().map(table).collect::<Value>(),
        "sections": sections.collect::<Value>(),
        "notes": notes,
        "explorer": explorer(view),
        "style": include_str!("page.css"),
        "script": concat!(include_str!("page.js"), include_str!("replay.js")),
        "replays": view.results.drawings.galleries.iter().map(|gallery| &*gallery.title).collect::<Value>(),
    });
    let mut templates = Environment::new();
    templates.add_filter("md", |text: &str| escape::markdown(text));
    // The template's extension turns on HTML escaping.
    let pages =
        [("report.html", include_str!("page.html")), ("report.md", include_str!("page.md"))].map(|(name, template)| {
            let page = templates.render_named_str(name, template, Serde(&context)).expect("the templates are valid");
            (name.to_owned(), (page + "\n").into_bytes())
        });
    pages.into()
}
