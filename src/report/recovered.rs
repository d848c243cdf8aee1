//! Draws a recovered reward against the true one.

use plotters::prelude::*;

use super::draw::{COLOURS, canvas, heading, span};
use super::gallery::{Line, PANEL, axes};
use crate::math;
use crate::run::{Recovery, Rewards};

/// The section of these rows of panels, each of which takes a page's whole width.
pub const RECOVERED: &str = "Recovered rewards";
pub const CAPTION: &str = "One seed. Each dot is a step: blue of the learner's episodes, and orange of the random policy's. \
    A reward is recovered only up to its scale, a constant and shaping. The last panel follows the learner's first \
    episodes, with the true reward in black and the recovered term in blue, each standardised.";

fn standardized(values: &[f32]) -> Line {
    let (mean, deviation) = math::mean_and_deviation(values);
    (0..).zip(values).map(|(step, &value)| (step.into(), (f64::from(value) - mean) / deviation.max(1e-9))).collect()
}

/// A row of panels as SVG.
pub fn svg(Recovery { spread, along, .. }: &Recovery) -> String {
    let against = |of: fn(&Rewards) -> &Vec<f32>| {
        let points = |side: &Rewards| side.truth.iter().zip(of(side)).map(|(&x, &y)| (x.into(), y.into())).collect();
        spread.each_ref().map(|side| -> Line { points(side) })
    };
    let dots =
        [("The reward term", against(|side| &side.recovered)), ("With its shaping", against(|side| &side.shaped))];
    let dots: Vec<_> = dots.into_iter().filter(|(_, sides)| !sides[0].is_empty()).collect();
    let lines = [&along.truth, &along.recovered].map(|values| standardized(values));
    let ranges = |sides: &[Line; 2]| {
        let points = || sides.iter().flatten();
        [span(points().map(|point| point.0), 0.02), span(points().map(|point| point.1), 0.04)]
    };
    let left = PANEL.0 * dots.len() as u32;
    canvas((left + 2 * PANEL.0, PANEL.1), |root| {
        let (left, right) = root.split_horizontally(left);
        for (area, (title, sides)) in left.split_evenly((1, dots.len().max(1))).iter().zip(&dots) {
            heading(area, title)?;
            let mut chart = axes(area, ranges(sides), ["True reward", "Recovered reward"])?;
            for (side, colour) in sides.iter().zip(COLOURS).rev() {
                chart.draw_series(side.iter().map(|&point| Circle::new(point, 2, colour.mix(0.45).filled())))?;
            }
        }
        heading(&right, "Along the learner's episodes")?;
        let mut chart = axes(&right, ranges(&lines), ["Step", "Standardised reward"])?;
        let paths = lines.iter().zip([BLACK, COLOURS[0]]).map(|(line, colour)| PathElement::new(line.clone(), colour));
        chart.draw_series(paths).map(drop)
    })
}
