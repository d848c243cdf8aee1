//! Draws a figure with plotters, as SVG and from that as PNG.

use std::sync::LazyLock;

use image::codecs::png::{CompressionType, FilterType, PngEncoder};
use image::{ExtendedColorType, ImageEncoder};
use plotters::coord::Shift;
use plotters::coord::ranged1d::{KeyPointHint, NoDefaultFormatting, ValueFormatter};
use plotters::coord::types::RangedCoordf64;
use plotters::prelude::*;
use plotters::style::text_anchor::{HPos, Pos, VPos};
use resvg::{tiny_skia, usvg};

use super::escape::plain;
use crate::stats::Estimate;

/// Okabe and Ito's colours, which colour-blind readers can tell apart, without the yellow that fades on white.
pub const COLOURS: [RGBColor; 7] = [
    RGBColor(0, 114, 178),
    RGBColor(213, 94, 0),
    RGBColor(0, 158, 115),
    RGBColor(204, 121, 167),
    RGBColor(230, 159, 0),
    RGBColor(86, 180, 233),
    RGBColor(0, 0, 0),
];
pub const RULE: RGBColor = RGBColor(110, 110, 110);
pub const FONT: &str = "DejaVu Sans, Verdana, sans-serif";
const WIDTH: u32 = 560;
const PLOT_HEIGHT: u32 = 350;
/// The most categories that are named.
const TICKS: usize = 16;
const LEGEND_LINE: i32 = 20;
/// About the width of a character of the legend.
const CHARACTER: f64 = 7.2;

/// How a series is drawn.
#[derive(Clone, Copy, PartialEq)]
pub enum Shape {
    /// A line in its band.
    Line,
    /// Markers with error bars, joined.
    Marks,
    /// One value across the whole width, dashed, in its band.
    Level,
}

pub struct Series {
    pub label: String,
    pub colour: usize,
    pub shape: Shape,
    pub points: Vec<(f64, Estimate)>,
}

#[derive(Default)]
pub struct Figure {
    /// Names its files.
    pub name: String,
    /// The heading that a page lists it under.
    pub section: &'static str,
    pub title: String,
    pub caption: String,
    pub x_label: String,
    pub y_label: String,
    /// The names of x = 0, 1, 2…, where x is not a quantity.
    pub categories: Vec<String>,
    pub series: Vec<Series>,
    /// Named reference levels.
    pub rules: Vec<(String, f64)>,
    /// The SVG that its PNG is drawn from, if that holds a picture which no other file may.
    pub private: Option<String>,
}

/// An axis with ticks at its categories, or at round numbers if it has none.
pub struct Axis<'a>(RangedCoordf64, &'a [String]);

impl<'a> Axis<'a> {
    /// plotters looks for ticks without end in a range that is not finite.
    pub fn new(range: std::ops::Range<f64>, categories: &'a [String]) -> Self {
        Self(if (range.end - range.start).is_finite() { range } else { 0.0..1.0 }.into(), categories)
    }
}

impl Ranged for Axis<'_> {
    type FormatOption = NoDefaultFormatting;
    type ValueType = f64;

    fn map(&self, value: &f64, limit: (i32, i32)) -> i32 {
        // Far outside, a pixel's number would overflow.
        let std::ops::Range { start, end } = self.0.range();
        let reach = 1e3 * (end - start).abs();
        self.0.map(&value.clamp(start - reach, start + reach), limit)
    }

    fn key_points<Hint: KeyPointHint>(&self, hint: Hint) -> Vec<f64> {
        match self.1.len() {
            0 => self.0.key_points(hint),
            count => (0..count).step_by(count.div_ceil(TICKS)).map(|index| index as f64).collect(),
        }
    }

    fn range(&self) -> std::ops::Range<f64> {
        self.0.range()
    }
}

impl ValueFormatter<f64> for Axis<'_> {
    fn format_ext(&self, value: &f64) -> String {
        self.1.get(*value as usize).cloned().unwrap_or_else(|| tick(value))
    }
}

pub fn tick(&value: &f64) -> String {
    let (scaled, unit) = match value.abs() {
        1e6.. => (value / 1e6, "M"),
        1e4.. => (value / 1e3, "k"),
        _ => (value, ""),
    };
    format!("{}{unit}", (scaled * 1e5).round() / 1e5 + 0.0).replace('-', "−")
}

/// The range of some values with a margin on each side.
pub fn span(values: impl Iterator<Item = f64>, margin: f64) -> std::ops::Range<f64> {
    let (low, high) =
        values.fold((f64::INFINITY, f64::NEG_INFINITY), |(low, high), value| (low.min(value), high.max(value)));
    let pad = if high - low > 1e-6 * high.abs() { (high - low) * margin } else { 0.05 * high.abs().max(1.0) };
    low - pad..high + pad
}

pub type Drawn = Result<(), DrawingAreaErrorKind<std::io::Error>>;

/// The figure as SVG.
pub fn svg(figure: &Figure) -> String {
    // Names that are too long to share the usual width get more.
    let longest = figure.categories.iter().map(|name| name.chars().count()).max().unwrap_or(0);
    let whole =
        WIDTH.max(100 + (CHARACTER * (longest * figure.categories.len().min(TICKS)) as f64) as u32).min(3 * WIDTH);
    // The legend flows under the plot, where it covers no data.
    let (mut places, mut at) = (Vec::new(), (20, 18));
    for label in figure.series.iter().map(|series| &series.label).chain(figure.rules.iter().map(|rule| &rule.0)) {
        let width = 46 + (label.chars().count() as f64 * CHARACTER) as i32;
        at = if at.0 > 20 && at.0 + width > whole as i32 { (20, at.1 + LEGEND_LINE) } else { at };
        places.push(at);
        at.0 += width;
    }
    canvas((whole, PLOT_HEIGHT + (at.1 + LEGEND_LINE) as u32), |root| {
        let (top, bottom) = root.split_vertically(PLOT_HEIGHT);
        plot(figure, &top).and_then(|()| legend(figure, &bottom, &places))
    })
}

/// What is drawn on white, as SVG.
pub fn canvas(size: (u32, u32), draw: impl FnOnce(&DrawingArea<SVGBackend, Shift>) -> Drawn) -> String {
    let mut text = String::new();
    let root = SVGBackend::with_string(&mut text, size).into_drawing_area();
    root.fill(&WHITE).and_then(|()| draw(&root)).and_then(|()| root.present()).expect("drawing to memory cannot fail");
    drop(root);
    Vec::from_iter(text.split('\n').map(plain)).join("\n")
}

/// Writes a title across the top of an area, as small as it must be to fit.
pub fn heading(area: &DrawingArea<SVGBackend, Shift>, title: &str) -> Drawn {
    let width = area.dim_in_pixel().0;
    let size = (1.24 * f64::from(width - 20) / (0.58 * title.chars().count() as f64)).min(18.0);
    let centred = TextStyle::from((FONT, size)).pos(Pos::new(HPos::Center, VPos::Center));
    area.draw_text(&plain(title), &centred, (width as i32 / 2, 18))
}

/// Returns a range that holds the intervals, but at most twice that of the estimates and reference levels. An interval
/// from two or three seeds can be far wider, and then runs to the edge of the plot.
fn compute_y_range(figure: &Figure) -> std::ops::Range<f64> {
    let estimates = || figure.series.iter().flat_map(|series| &series.points).map(|point| point.1);
    let levels = || figure.rules.iter().map(|rule| rule.1);
    let limit = span(estimates().map(|estimate| estimate.value).chain(levels()), 0.5);
    let ends = estimates().flat_map(|estimate| [estimate.low, estimate.high]).filter(|end| end.is_finite());
    let full = span(ends.chain(estimates().map(|estimate| estimate.value)).chain(levels()), 0.05);
    let start = if estimates().any(|estimate| estimate.low.is_infinite()) { limit.start } else { full.start };
    let end = if estimates().any(|estimate| estimate.high.is_infinite()) { limit.end } else { full.end };
    start.max(limit.start)..end.min(limit.end)
}

fn plot(figure: &Figure, area: &DrawingArea<SVGBackend, Shift>) -> Drawn {
    let points = || figure.series.iter().flat_map(|series| &series.points);
    let across = match figure.categories.len() {
        0 => span(points().map(|point| point.0), 0.0),
        count => -0.5..count as f64 - 0.5,
    };
    let up = compute_y_range(figure);
    heading(area, &figure.title)?;

    let mut builder = ChartBuilder::on(area);
    builder.margin_top(36).margin_right(24).margin_left(8).x_label_area_size(46).y_label_area_size(68);
    let mut chart =
        builder.build_cartesian_2d(Axis::new(across.clone(), &figure.categories), Axis::new(up.clone(), &[]))?;
    let mut mesh = chart.configure_mesh();
    mesh.x_labels(7)
        .y_labels(8)
        .y_label_formatter(&tick)
        .max_light_lines(0)
        .light_line_style(TRANSPARENT)
        .bold_line_style(BLACK.mix(0.08));
    mesh.x_desc(&figure.x_label).y_desc(&figure.y_label).label_style((FONT, 15)).axis_desc_style((FONT, 16)).draw()?;

    let level = |y: f64| [(across.start, y), (across.end, y)];
    for (name, y) in &figure.rules {
        let (dash, gap) = dashes(name);
        chart.draw_series(DashedLineSeries::new(level(*y), dash, gap, RULE.into()))?;
    }
    for (place, series) in figure.series.iter().enumerate() {
        let colour = COLOURS[series.colour];
        let mut points = series.points.clone();
        for (_, estimate) in &mut points {
            estimate.low = estimate.low.max(up.start);
            estimate.high = estimate.high.min(up.end);
        }
        match series.shape {
            Shape::Level => {
                points = points.iter().flat_map(|point| [(across.start, point.1), (across.end, point.1)]).collect()
            }
            // Side by side, so that equal values hide nothing.
            Shape::Marks => points
                .iter_mut()
                .for_each(|point| point.0 += 0.07 * (place as f64 - (figure.series.len() - 1) as f64 / 2.0)),
            Shape::Line => {}
        }
        let line: Vec<(f64, f64)> = points.iter().map(|&(x, y)| (x, y.value)).collect();
        if series.shape == Shape::Marks {
            chart.draw_series(
                points.iter().map(|&(x, y)| PathElement::new([(x, y.low), (x, y.high)], colour.stroke_width(2))),
            )?;
            chart.draw_series(line.iter().map(|&point| EmptyElement::at(point) + marker(series.colour, (0, 0))))?;
        } else {
            let outline = points.iter().map(|&(x, y)| (x, y.high)).chain(points.iter().rev().map(|&(x, y)| (x, y.low)));
            chart.draw_series([Polygon::new(outline.collect::<Vec<_>>(), colour.mix(0.16))])?;
        }
        match series.shape {
            Shape::Level => chart.draw_series(DashedLineSeries::new(line, 12, 5, colour.stroke_width(2)))?,
            _ => chart.draw_series(LineSeries::new(line, colour.stroke_width(2)))?,
        };
    }
    Ok(())
}

fn dashes(rule: &str) -> (i32, i32) {
    if rule == "random" { (2, 4) } else { (7, 4) }
}

/// Each colour has its own marker, for print in grey.
fn marker(colour: usize, (x, y): (i32, i32)) -> Polygon<(i32, i32)> {
    let corners: &[(i32, i32)] = match colour % 4 {
        0 => &[(-4, -4), (4, -4), (4, 4), (-4, 4)],
        1 => &[(0, -6), (6, 0), (0, 6), (-6, 0)],
        2 => &[(0, -6), (6, 4), (-6, 4)],
        _ => &[(0, 6), (6, -4), (-6, -4)],
    };
    Polygon::new(corners.iter().map(|(dx, dy)| (x + dx, y + dy)).collect::<Vec<_>>(), COLOURS[colour])
}

fn legend(figure: &Figure, area: &DrawingArea<SVGBackend, Shift>, places: &[(i32, i32)]) -> Drawn {
    let series = figure.series.iter().map(|series| {
        let dashes = if series.shape == Shape::Level { (10, 4) } else { (24, 0) };
        (
            &series.label,
            COLOURS[series.colour].stroke_width(2),
            dashes,
            (series.shape == Shape::Marks).then_some(series.colour),
        )
    });
    let rules = figure.rules.iter().map(|(name, _)| (name, RULE.into(), dashes(name), None));
    for ((label, style, (dash, gap), marked), &(x, y)) in series.chain(rules).zip(places) {
        for start in (0..24).step_by((dash + gap) as usize) {
            area.draw(&PathElement::new([(x + start, y), (x + (start + dash).min(24), y)], style))?;
        }
        marked.iter().try_for_each(|&colour| area.draw(&marker(colour, (x + 12, y))))?;
        area.draw_text(
            &plain(label),
            &TextStyle::from((FONT, 15)).pos(Pos::new(HPos::Left, VPos::Center)),
            (x + 30, y),
        )?;
    }
    Ok(())
}

/// An SVG from [`svg`] as PNG, at three times its size: 300 dots an inch across a page.
pub fn png(svg: &str) -> Vec<u8> {
    const SCALE: f32 = 3.0;
    static FONTS: LazyLock<usvg::FontdbResolver> = LazyLock::new(|| {
        usvg::FontdbResolver::new(|| {
            let mut fonts = usvg::fontdb::Database::new();
            fonts.load_font_data(dejavu::sans::regular().to_vec());
            fonts
        })
    });
    let resolvers = usvg::Resolvers { font: &*FONTS, ..usvg::Resolvers::default() };
    // An element's own opacity would cost it a layer.
    let svg =
        &svg.replace("<line opacity=", "<line stroke-opacity=").replace("<polygon opacity=", "<polygon fill-opacity=");
    let tree = usvg::Tree::from_str(svg, &usvg::Options::default(), &resolvers).expect("plotters writes valid SVG");
    let size = tree.size().to_int_size().scale_by(SCALE).expect("a figure has a size");
    let mut pixels = tiny_skia::Pixmap::new(size.width(), size.height()).expect("a figure has a size");
    resvg::render(&tree, tiny_skia::Transform::from_scale(SCALE, SCALE), &mut pixels.as_mut());
    // Every pixel is opaque, so its premultiplied colour is its own.
    let mut bytes = Vec::new();
    PngEncoder::new_with_quality(&mut bytes, CompressionType::Level(1), FilterType::Up)
        .write_image(pixels.data(), size.width(), size.height(), ExtendedColorType::Rgba8)
        .expect("encoding to memory cannot fail");
    bytes
}
