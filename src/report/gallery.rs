//! Draws paths side by side, and maps of the reward.

use std::ops::Range;

use plotters::coord::Shift;
use plotters::prelude::*;
use plotters::style::colors::colormaps::ViridisRGB;

use super::draw::{Axis, COLOURS, Drawn, FONT, Figure, RULE, canvas, heading, span, tick};
use super::escape::{FileNames, xml};
use super::numbers::count;
use super::{alignment, recovered};
use crate::run::{Drawings, Gallery, Panel, Path};
use crate::tracks::Tracks;
use crate::{env, math};

pub const PANEL: (u32, u32) = (340, 270);
const MAP: (u32, u32) = (560, 330);
/// What [`axes`] takes of an area's width and height.
const MARGINS: (u32, u32) = (70, 78);
/// The colour of a map's ground, by which [`over`] finds it.
const GROUND: RGBColor = RGBColor(0xfe, 0xfe, 0xfd);
/// The shades of a map. Cells of one shade in a row are drawn as one.
const SHADES: f64 = 32.0;

type Area<'a> = DrawingArea<SVGBackend<'a>, Shift>;
type Chart<'a, 'b> = ChartContext<'a, SVGBackend<'b>, Cartesian2d<Axis<'static>, Axis<'static>>>;
pub type Line = Vec<(f64, f64)>;

pub fn line(points: &[[f32; 2]]) -> Line {
    points.iter().map(|&[x, y]| (x.into(), y.into())).collect()
}

pub fn axes<'a, 'b>(
    area: &'a Area<'b>,
    ranges: [Range<f64>; 2],
    labels: [&str; 2],
) -> Result<Chart<'a, 'b>, DrawingAreaErrorKind<std::io::Error>> {
    let ([across, up], mut builder) = (ranges.map(|range| Axis::new(range, &[])), ChartBuilder::on(area));
    builder.margin_top(34).margin_right(12).margin_left(4).x_label_area_size(44).y_label_area_size(54);
    let mut chart = builder.build_cartesian_2d(across, up)?;
    let mut mesh = chart.configure_mesh();
    mesh.x_labels(6).y_labels(7).x_label_formatter(&tick).y_label_formatter(&tick).disable_mesh();
    mesh.x_desc(labels[0]).y_desc(labels[1]).label_style((FONT, 15)).axis_desc_style((FONT, 16)).draw()?;
    Ok(chart)
}

/// One row of panels on shared axes. `view` has the least ranges and the outlines, if the lines are paths in a plane.
fn row(gallery: &Gallery, labels: [&str; 2], view: Option<&env::View>, of: &dyn Fn(&Path) -> Line) -> String {
    let is_map = view.is_some_and(|view| view.origin.is_some());
    let lines: Vec<Vec<Line>> = gallery.panels.iter().map(|panel| panel.paths.iter().map(of).collect()).collect();
    let least = view.map_or(vec![(0.0, 0.0)], |view| line(&[0, 1].map(|end| view.ranges.map(|range| range[end]))));
    let points = || lines.iter().flatten().flatten().filter(|_| !is_map).chain(&least);
    let margin = if view.is_some() { 0.0 } else { 0.04 };
    let ranges = [span(points().map(|point| point.0), 0.0), span(points().map(|point| point.1), margin)];
    let [width, height] = ranges.each_ref().map(|range| range.end - range.start);
    let scale = if lines.len() == 1 { 700.0 } else { 380.0 } / width.max(height);
    let size = if is_map { (MARGINS.0 + (scale * width) as u32, MARGINS.1 + (scale * height) as u32) } else { PANEL };
    canvas((size.0 * lines.len() as u32, size.1), |root| {
        for ((area, panel), lines) in root.split_evenly((1, lines.len())).iter().zip(&gallery.panels).zip(&lines) {
            heading(area, &panel.label)?;
            let mut chart = axes(area, ranges.clone(), labels)?;
            let ground = [(ranges[0].start, ranges[1].start), (ranges[0].end, ranges[1].end)];
            chart.draw_series(is_map.then(|| Rectangle::new(ground, GROUND.filled())))?;
            let outlines = view.iter().flat_map(|view| &view.outlines);
            chart.draw_series(outlines.map(|outline| PathElement::new(line(outline), RULE)))?;
            for (path, line) in panel.paths.iter().zip(lines) {
                let colour = COLOURS[usize::from(!path.success)];
                chart.draw_series([PathElement::new(line.clone(), colour.mix(0.7))])?;
                match line.last() {
                    Some(&end) if path.success => {
                        chart.draw_series([Circle::new(end, 2, colour.filled())]).map(drop)?
                    }
                    Some(&end) => chart.draw_series([Cross::new(end, 4, colour.stroke_width(2))]).map(drop)?,
                    None => {}
                }
            }
        }
        Ok(())
    })
}

/// An SVG whose maps have this picture as their ground.
fn over(svg: &str, picture: Option<&String>) -> String {
    let image = picture.map(|address| format!("<image href=\"{}\" preserveAspectRatio=\"none\" ", xml(address)));
    let RGBColor(red, green, blue) = GROUND;
    let is_ground =
        |line: &&str| line.starts_with("<rect ") && line.contains(&format!("#{red:02X}{green:02X}{blue:02X}"));
    let replace = |line: &str| {
        image.as_ref().filter(|_| is_ground(&line)).map_or(line.into(), |image| line.replacen("<rect ", image, 1))
    };
    svg.split_inclusive('\n').map(replace).collect()
}

/// Tracks from above, as SVG. `picture` is given the ranges of the ground that is drawn.
pub fn birds_eye(
    title: &str,
    tracks: &Tracks,
    picture: impl FnOnce([[f64; 2]; 2]) -> Result<Option<String>, String>,
) -> Result<String, String> {
    let (bounds, origin) = (tracks.ranges(), tracks.origin());
    let margin = bounds.iter().map(|[low, high]| 0.12 * (high - low)).fold(2.0, f64::max);
    let ranges =
        [0, 1].map(|axis| [bounds[axis][0] - margin, bounds[axis][1] + margin].map(|end| (end - origin[axis]) as f32));
    let view = env::View::from_above(0, origin, ranges);
    let paths = tracks.tracks.iter().map(|track| {
        let points = track.points.iter().map(|at| [0, 1].map(|axis| (at[axis] - origin[axis]) as f32));
        Path { success: true, times: Vec::new(), views: vec![points.collect()], traces: Vec::new() }
    });
    let scene = env::Scene { views: Vec::new(), traces: Vec::new(), locate: None };
    let gallery = Gallery::new(title.into(), &scene, vec![Panel { label: title.into(), paths: paths.collect() }]);
    let svg =
        row(&gallery, view.axes.each_ref().map(|axis| axis.label.as_str()), Some(&view), &|path| line(&path.views[0]));
    Ok(over(&svg, picture(view.ground().expect("it is a map"))?.as_ref()))
}

/// Linear near zero and logarithmic beyond, since a landing may pay a thousand times what a step does.
fn compressed(reward: f64) -> f64 {
    math::ln(1.0 + reward.abs() / 0.1).copysign(reward)
}

fn map(root: &Area, title: &str, view: &env::View) -> Drawn {
    let all = span(view.rewards.iter().flatten().map(|&reward| compressed(reward.into())), 0.0);
    let share = |reward: f64| (compressed(reward) - all.start) / (all.end - all.start);
    let shade = |reward: &f32| (share(f64::from(*reward)) * SHADES).round();
    let colour = |shade: f64| ViridisRGB::get_color(shade / SHADES).filled();
    heading(root, title)?;
    let (area, key) = root.split_horizontally(MAP.0 - 76);
    let [[left, right], [bottom, top]] = view.ranges.map(|range| range.map(f64::from));
    let mut chart = axes(&area, [left..right, bottom..top], view.axes.each_ref().map(|axis| axis.label.as_str()))?;
    for (index, cells) in view.rewards.iter().enumerate() {
        let x = |column: usize| left + (right - left) * column as f64 / cells.len() as f64;
        let y = |row: usize| bottom + (top - bottom) * row as f64 / view.rewards.len() as f64;
        let mut column = 0;
        // Each reaches up and to the right, under those drawn later.
        for run in cells.chunk_by(|a, b| shade(a) == shade(b)) {
            let corners = [(x(column), y(index)), (right, y((index + 2).min(view.rewards.len())))];
            chart.draw_series([Rectangle::new(corners, colour(shade(&run[0])))])?;
            column += run.len();
        }
    }
    chart.draw_series(view.outlines.iter().map(|outline| PathElement::new(line(outline), WHITE)))?;

    let height = |share: f64| (f64::from(MAP.1 - 44) - share * f64::from(MAP.1 - 78)) as i32;
    for step in (0..=SHADES as u32).map(f64::from) {
        key.draw(&Rectangle::new([(0, height(1.0)), (14, height((step - 0.5).max(0.0) / SHADES))], colour(step)))?;
    }
    for reward in [-1e4, -1e3, -100.0, -10.0, -1.0, 0.0, 1.0, 10.0, 100.0, 1e3, 1e4] {
        if (-1e-6..=1.0 + 1e-6).contains(&share(reward)) {
            key.draw_text(&tick(&reward), &(FONT, 15).into(), (19, height(share(reward)) - 5))?;
        }
    }
    Ok(())
}

/// Each figure with its SVG.
pub fn all(drawings: &Drawings) -> Vec<(String, Figure)> {
    let (mut figures, mut names) = (Vec::new(), FileNames::default());
    let mut add = |section, title: &str, measure: &str, caption: String, svg: String, of: Option<&Gallery>| {
        let private = of.and_then(|gallery| gallery.private_picture.as_ref()).map(|picture| over(&svg, Some(picture)));
        let svg = over(&svg, of.and_then(|gallery| gallery.picture.as_ref()));
        let name = names.claim(&format!("{section} {title} {measure}"));
        figures.push((
            svg,
            Figure {
                name,
                section,
                title: title.into(),
                y_label: measure.into(),
                caption,
                private,
                ..Figure::default()
            },
        ));
    };
    for gallery in drawings.galleries.iter().filter(|gallery| !gallery.panels.is_empty()) {
        let caption = format!(
            "The first episodes of the evaluation, up to {} and from each seed in turn, or a random draw from a file. A map has the first seed's. A success is blue \
             and ends in a dot, and any other is orange and ends in a cross.",
            count(gallery.panels.iter().map(|panel| panel.paths.len()).max().unwrap_or(0), "path")
        );
        for (index, view) in gallery.scene.views.iter().enumerate() {
            let labels = view.axes.each_ref().map(|axis| axis.label.as_str());
            let svg = row(gallery, labels, Some(view), &|path| {
                path.views.get(index).map(|points| line(points)).unwrap_or_default()
            });
            add(PATHS, &gallery.title, &view.name, caption.clone(), svg, Some(gallery));
        }
        for (index, trace) in gallery.scene.traces.iter().enumerate() {
            let over_time = |path: &Path| {
                let values = path.traces.get(index).into_iter().flatten();
                path.times.iter().zip(values).map(|(&time, &value)| (time.into(), value.into())).collect()
            };
            add(
                PATHS,
                &gallery.title,
                &trace.label,
                caption.clone(),
                row(gallery, ["Time (s)", &trace.label], None, &over_time),
                None,
            );
        }
    }
    for (env, view) in drawings.maps.iter().filter(|(_, view)| view.rewards.iter().any(|row| !row.is_empty())) {
        let caption = format!("The reward of a step {}. Beyond ±0.1 the scale is logarithmic.", view.slice);
        let svg = canvas(MAP, |root| map(root, &format!("The reward of {env}"), view));
        // Smoothed edges would let the cells beneath show through.
        add("Reward", env, &view.name, caption, svg.replace("<rect ", "<rect shape-rendering=\"crispEdges\" "), None);
    }
    for recovery in &drawings.rewards {
        add(recovered::RECOVERED, &recovery.title, "", recovered::CAPTION.into(), recovered::svg(recovery), None);
    }
    for (title, study) in &drawings.alignments {
        add(alignment::ALIGNED, title, "", alignment::CAPTION.into(), alignment::svg(study), None);
    }
    figures
}

/// The section of the rows of panels, each of which takes a page's whole width.
pub const PATHS: &str = "Paths";
