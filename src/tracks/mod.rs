//! Road users' tracks: from a camera's detections, or from files.

mod backdrop;
mod camera;
mod detections;
mod frame_rate;
mod kalman;
mod read;
mod rows;
mod tracker;

pub use backdrop::backdrop;
pub use camera::{Calibration, Camera, Landmark, read_landmarks};
pub use detections::{Detection, read_detections, write_boxes};
pub use read::Reading;
pub use tracker::{Anchor, Followed, Tracking};

/// A place on the ground in metres, or in a picture in pixels.
pub type Point = [f64; 2];

/// The most points in a set of tracks, and the most time steps from its first to its last.
pub const MAX_POINTS: usize = 10_000_000;

/// The straight-line distance.
pub fn distance(a: Point, b: Point) -> f64 {
    ((a[0] - b[0]) * (a[0] - b[0]) + (a[1] - b[1]) * (a[1] - b[1])).sqrt()
}

/// One road user's way through the scene, with no gap.
#[derive(Clone, Debug, PartialEq)]
pub struct Track {
    /// What it is, such as `Biker`, if that is known.
    pub label: String,
    /// The time step of its first point.
    pub first: usize,
    /// Where it is at each time step: two or more.
    pub points: Vec<Point>,
}

impl Track {
    /// The time step after its last point.
    pub fn end(&self) -> usize {
        self.first + self.points.len()
    }
}

/// Tracks on one clock, in the order of their first points.
#[derive(Clone, Debug, PartialEq)]
pub struct Tracks {
    /// The seconds of a step.
    pub time_step: f64,
    /// One or more.
    pub tracks: Vec<Track>,
}

impl Tracks {
    /// The time step after the last point.
    pub fn end(&self) -> usize {
        self.tracks.iter().map(Track::end).max().unwrap_or(0)
    }

    /// The least and the most of x, then of y.
    pub fn ranges(&self) -> [[f64; 2]; 2] {
        let along = |axis: usize| self.tracks.iter().flat_map(|track| &track.points).map(move |point| point[axis]);
        [0, 1].map(|axis| [along(axis).fold(f64::MAX, f64::min), along(axis).fold(f64::MIN, f64::max)])
    }

    /// The whole kilometres to their middle, from which single precision can measure them.
    pub fn origin(&self) -> Point {
        self.ranges().map(|[low, high]| ((low + high) / 2000.0).trunc() * 1000.0 + 0.0)
    }

    /// The speed in m/s that this share of all steps are under.
    pub fn speed(&self, share: f64) -> f64 {
        let steps = self.tracks.iter().flat_map(|track| track.points.windows(2));
        let mut speeds = Vec::from_iter(steps.map(|pair| distance(pair[0], pair[1]) / self.time_step));
        let place = (share * (speeds.len() - 1) as f64) as usize;
        *speeds.select_nth_unstable_by(place, f64::total_cmp).1
    }

    /// A header, and a row for each point, of the CSV that [`Reading`] takes with no settings.
    pub fn rows(&self) -> impl Iterator<Item = Vec<String>> {
        let rows = self.tracks.iter().enumerate().flat_map(move |(number, track)| {
            track.points.iter().zip(track.first..).map(move |([x, y], step)| {
                let time = (step as f64 * self.time_step * 1e6).round() / 1e6;
                vec![
                    (number + 1).to_string(),
                    time.to_string(),
                    format!("{x:.3}"),
                    format!("{y:.3}"),
                    track.label.clone(),
                ]
            })
        });
        [["track", "time", "x", "y", "label"].map(String::from).into()].into_iter().chain(rows)
    }
}
