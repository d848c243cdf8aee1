//! A picture of raw episodes: their paths where the environment has a scene, and each value over the steps.

use plotters::prelude::*;

use super::draw::{COLOURS, RULE, canvas, heading, span};
use super::gallery::{Line, PANEL, axes, line};
use crate::env::{Episode, Scene};

/// The most episodes, values of each sort, and points of a line that are drawn.
const MAX_EPISODES: usize = 20;
const MAX_VALUES: usize = 12;
const POINTS: usize = 400;
const ACROSS: usize = 4;

/// The first episodes as SVG.
pub fn signals(episodes: &[Episode], scene: Option<&Scene>) -> String {
    let episodes = &episodes[..episodes.len().min(MAX_EPISODES)];
    let lines = |last: usize, point: &dyn Fn(&Episode, usize) -> [f32; 2]| -> Vec<Line> {
        let of = |episode: &Episode| {
            let end = episode.steps() - 1 + last;
            line(
                &(0..end)
                    .step_by(episode.steps().div_ceil(POINTS))
                    .chain([end])
                    .map(|step| point(episode, step))
                    .collect::<Vec<_>>(),
            )
        };
        episodes.iter().map(of).collect()
    };
    let mut panels = Vec::new();
    for (scene, view) in scene.iter().flat_map(|scene| scene.views.iter().map(move |view| (scene, view))) {
        let paths = lines(1, &|episode, step| {
            view.axes.each_ref().map(|axis| axis.of(&scene.values(episode.observations.row(step))))
        });
        let outlines: Vec<Line> = view.outlines.iter().map(|outline| line(outline)).collect();
        panels.push((view.name.clone(), view.axes.each_ref().map(|axis| axis.label.as_str()), paths, outlines));
    }
    let mut add = |name: String, lines| panels.push((name, ["Step", ""], lines, Vec::new()));
    for place in 0..episodes[0].observations.layout().floats.min(MAX_VALUES) {
        add(
            format!("obs_{place}"),
            lines(1, &|episode, step| [step as f32, episode.observations.row(step).floats[place]]),
        );
    }
    let width = episodes[0].action_width();
    for place in 0..width.min(MAX_VALUES) {
        add(format!("action_{place}"), lines(0, &|episode, step| [step as f32, episode.actions[step * width + place]]));
    }
    if episodes.iter().all(|episode| episode.rewards.is_some()) {
        add(
            "reward".into(),
            lines(0, &|episode, step| [step as f32, episode.rewards.as_ref().expect("all have them")[step]]),
        );
    }

    let (rows, columns) = (panels.len().div_ceil(ACROSS), panels.len().min(ACROSS));
    canvas((PANEL.0 * columns as u32, PANEL.1 * rows as u32), |root| {
        for (area, (title, labels, lines, outlines)) in root.split_evenly((rows, columns)).iter().zip(&panels) {
            heading(area, title)?;
            let points = || lines.iter().chain(outlines).flatten();
            let mut chart = axes(
                area,
                [span(points().map(|point| point.0), 0.0), span(points().map(|point| point.1), 0.04)],
                *labels,
            )?;
            chart.draw_series(outlines.iter().map(|outline| PathElement::new(outline.clone(), RULE)))?;
            chart.draw_series(
                lines
                    .iter()
                    .zip(COLOURS.iter().cycle())
                    .map(|(line, colour)| PathElement::new(line.clone(), colour.mix(0.6))),
            )?;
        }
        Ok(())
    })
}
