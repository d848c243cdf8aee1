//! Ready tracks: the Stanford Drone Dataset's, TrajNet's, and any CSV.

use std::collections::BTreeMap;

use nalgebra::Matrix2;
use serde::{Deserialize, Serialize};

use super::frame_rate::{identify_stanford_rate, identify_trajnet_rate};
use super::kalman::{Dynamics, Sighting, smooth};
use super::rows::{Row, each_row};
use super::{MAX_POINTS, Point, Track, Tracks, distance};
use crate::error::unknown;
use crate::settings::range;

/// A longer gap than this many seconds, and than one and a half steps, parts a track in two.
const LONGEST_GAP: f64 = 2.0;
/// The drift of a velocity in a second that smoothing allows for, in m/s.
const AGILITY: f64 = 1.0;

/// The names of a CSV's columns.
#[derive(Clone, Debug, Serialize, Deserialize)]
#[serde(default, deny_unknown_fields)]
struct Columns {
    track: String,
    time: String,
    frame: String,
    x: String,
    y: String,
    label: String,
}

impl Default for Columns {
    fn default() -> Self {
        let [track, time, frame, x, y, label] = ["track", "time", "frame", "x", "y", "label"].map(String::from);
        Self { track, time, frame, x, y, label }
    }
}

/// How a file of tracks is read.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
#[serde(default)]
pub struct Reading {
    /// The names of a CSV's columns.
    columns: Columns,
    /// The frames a second, which a file needs unless it has times or is known to be of a Stanford video.
    #[serde(deserialize_with = "range::non_negative")]
    frame_rate: f32,
    /// The metres in a unit of the file, which a Stanford file needs. 0 means 1.
    #[serde(deserialize_with = "range::non_negative")]
    scale: f32,
    /// A track that starts within this many metres of where another was about to be goes on from it.
    #[serde(deserialize_with = "range::non_negative")]
    join: f32,
    /// The deviation of the places' errors in metres, which is smoothed away.
    #[serde(deserialize_with = "range::non_negative")]
    smoothing: f32,
    /// The seconds of a step. 0 means the file's own.
    #[serde(deserialize_with = "range::non_negative")]
    time_step: f32,
}

/// A road user's label, and its places with their times.
type User = (String, Vec<(f64, Point)>);

/// Where a row holds what.
#[derive(Clone, Copy)]
struct Shape {
    track: usize,
    time: usize,
    /// The ticks of that column in a second.
    rate: f64,
    /// Whether that column is read as seconds, though its name or a given `frame_rate` suggests frames.
    may_count_frames: bool,
    /// `None` for a Stanford box.
    place: Option<[usize; 2]>,
    label: Option<usize>,
}

/// A setting as it was typed, and not as its nearest single-precision number.
fn exact(setting: f32) -> Option<f64> {
    setting.to_string().parse().ok().filter(|&value| value > 0.0)
}

/// Points at the multiples of `step` that lie among some timed points, with a new run after each long gap.
fn resample(timed: &[(f64, Point)], step: f64, gap: f64) -> impl Iterator<Item = (usize, Vec<Point>)> {
    let runs = timed.chunk_by(move |a, b| b.0 - a.0 <= gap).filter(|run| run.len() > 1).map(move |run| {
        let (first, last) = ((run[0].0 / step - 0.01).ceil() as usize, (run[run.len() - 1].0 / step + 0.01) as usize);
        let point = |nth: usize| {
            let next = run.partition_point(|point| point.0 < nth as f64 * step).clamp(1, run.len() - 1);
            let [(before, from), (after, to)] = [run[next - 1], run[next]];
            let share = ((nth as f64 * step - before) / (after - before)).clamp(0.0, 1.0);
            [0, 1].map(|axis| from[axis] + share * (to[axis] - from[axis]))
        };
        (first, Vec::from_iter((first..=last).map(point)))
    });
    runs.filter(|(_, points)| points.len() > 1)
}

impl Reading {
    /// A header means CSV. Without one, four fields mean TrajNet and ten mean Stanford.
    fn shape(&self, row: &Row, text: &str) -> Result<Shape, String> {
        let given_rate = exact(self.frame_rate);
        match row.fields.len() {
            _ if row.is_header() => {}
            4 => {
                let rate = given_rate.map_or_else(|| identify_trajnet_rate(text), Ok)?;
                return Ok(Shape {
                    track: 1,
                    time: 0,
                    rate,
                    may_count_frames: false,
                    place: Some([2, 3]),
                    label: None,
                });
            }
            10 if row.number(9, "").is_ok() => {
                return Err("these are detections; `mynah tracks follow` makes tracks of them".into());
            }
            10 if self.scale == 0.0 => {
                return Err("a Stanford file is in pixels, so it needs `scale`: the metres in one".into());
            }
            10 => {
                let rate = given_rate.map_or_else(|| identify_stanford_rate(row.text(9)), Ok)?;
                return Ok(Shape { track: 0, time: 5, rate, may_count_frames: false, place: None, label: Some(9) });
            }
            count => return Err(format!("it has no header, and {count} fields where TrajNet has 4 and Stanford 10")),
        }
        let Columns { track, time, frame, x, y, label } = &self.columns;
        let find = |key: &str, name: &String| {
            row.find(name).ok_or_else(|| format!("{}; `columns.{key}` names it", unknown("column", name, row.fields)))
        };
        let usual = Columns::default();
        let has_frames = row.find(frame).is_some();
        let counts_frames = *frame != usual.frame || *time == usual.time && row.find(time).is_none() && has_frames;
        let suggests_frames = match given_rate {
            Some(1.0) => false,
            Some(_) => !has_frames || row.find(time) == row.find(frame),
            None => time.to_lowercase().contains("frame"),
        };
        let may_count_frames = !counts_frames && suggests_frames;
        let (time, rate) = match counts_frames {
            true => {
                (find("frame", frame)?, exact(self.frame_rate).ok_or("a file that counts frames needs `frame_rate`")?)
            }
            false => (find("time", time).map_err(|cause| cause + ", or `columns.frame`")?, 1.0),
        };
        let label = if *label == usual.label { row.find(label) } else { Some(find("label", label)?) };
        let track = find("track", track)?;
        Ok(Shape { track, time, rate, may_count_frames, place: Some([find("x", x)?, find("y", y)?]), label })
    }

    /// Each road user, with its points in the order of time.
    fn points(&self, text: &str) -> Result<Vec<User>, String> {
        let (mut shape, mut users, scale) =
            (None, BTreeMap::<String, (String, Vec<_>)>::new(), exact(self.scale).unwrap_or(1.0));
        each_row(text, |row| {
            let Shape { track, time, rate, place, label, .. } = match shape {
                Some(shape) => shape,
                None if row.is_header() => return self.shape(&row, text).map(|found| shape = Some(found)),
                None => *shape.insert(self.shape(&row, text)?),
            };
            if place.is_none() && self.frame_rate == 0.0 {
                // Every row must have a Stanford label, not only the first.
                identify_stanford_rate(row.text(9))?;
            }
            let point = match place {
                Some([x, y]) => [row.number(x, "x")?, row.number(y, "y")?],
                None if row.number(6, "flag for being lost")? != 0.0 => return Ok(()),
                // Its y is turned upward, so that a plot is not the video's mirror image.
                None => [
                    (row.number(1, "x")? + row.number(3, "x")?) / 2.0,
                    -(row.number(2, "y")? + row.number(4, "y")?) / 2.0,
                ],
            };
            let id = row.number(track, "").map_or_else(|_| row.text(track).into(), |number| number.to_string());
            if id.is_empty() {
                return Err("it names no track".into());
            }
            let own = users.entry(id).or_insert_with(|| (label.map_or("", |label| row.text(label)).into(), Vec::new()));
            own.1.push((row.number(time, "time or frame")? / rate, point.map(|value| scale * value)));
            Ok(())
        })?;
        let mut times = users.values().flat_map(|(_, timed)| timed).map(|point| point.0);
        if shape.is_some_and(|shape| shape.may_count_frames) && times.all(|time| time.fract() == 0.0) {
            let name = &self.columns.time;
            return Err(format!(
                "column `{name}` holds whole numbers that may be frames or seconds. For frames, set `columns.frame = \
                 {name:?}` and `frame_rate`; for seconds, set `frame_rate = 1`"
            ));
        }
        for (id, (_, timed)) in &mut users {
            timed.sort_by(|a, b| a.0.total_cmp(&b.0));
            timed.dedup();
            if let Some(pair) = timed.windows(2).find(|pair| pair[0].0 == pair[1].0) {
                return Err(format!("track {id} is in two places at {} s", pair[0].0));
            }
        }
        Ok(users.into_values().collect())
    }

    /// The tracks in a file's text. Their clock starts at its first point.
    pub fn read(&self, text: &str) -> Result<Tracks, String> {
        let mut users = self.points(text)?;
        let times = || users.iter().flat_map(|(_, timed)| timed).map(|point| point.0);
        let (start, end) = (times().fold(f64::MAX, f64::min), times().fold(f64::MIN, f64::max));
        let mut gaps =
            Vec::from_iter(users.iter().flat_map(|(_, timed)| timed.windows(2).map(|pair| pair[1].0 - pair[0].0)));
        gaps.sort_by(f64::total_cmp);
        // The mean of the usual gaps, since times are often rounded.
        let median = *gaps.get(gaps.len() / 2).ok_or("it holds no track with two points")?;
        gaps.retain(|gap| (gap / median - 1.0).abs() < 0.25);
        let own = crate::math::mean(&gaps);
        let wanted = exact(self.time_step).unwrap_or(own);
        let seconds: f64 = users.iter().map(|(_, timed)| timed[timed.len() - 1].0 - timed[0].0).sum();
        if seconds.max(end - start) / own.min(wanted) > MAX_POINTS as f64 {
            return Err(format!(
                "at {} s a step it has more than the limit of {MAX_POINTS} points or steps",
                own.min(wanted)
            ));
        }

        users.iter_mut().flat_map(|(_, timed)| timed).for_each(|point| point.0 -= start);
        let even = |step: f64, gap: f64, users: &[User]| {
            let tracks = users.iter().flat_map(|(label, timed)| {
                resample(timed, step, gap).map(|(first, points)| Track { label: label.clone(), first, points })
            });
            let mut tracks = Vec::from_iter(tracks);
            // By place too, so that how tracks are named decides nothing.
            tracks
                .sort_by(|a, b| a.first.cmp(&b.first).then(a.points.partial_cmp(&b.points).expect("they are finite")));
            tracks
        };
        let mut tracks = join(even(own, LONGEST_GAP.max(1.5 * own), &users), self.join.into());
        if let Some(deviation) = exact(self.smoothing) {
            let sighting =
                |&at: &Point| Some(Sighting { at: at.into(), noise: Matrix2::identity() * deviation * deviation });
            for track in &mut tracks {
                track.points = smooth(&Vec::from_iter(track.points.iter().map(sighting)), Dynamics::new(own, AGILITY));
            }
        }
        if wanted != own {
            let timed =
                |Track { label, first, points }| (label, (first..).map(|nth| nth as f64 * own).zip(points).collect());
            tracks = even(wanted, f64::MAX, &Vec::from_iter(tracks.into_iter().map(timed)));
        }
        match tracks.is_empty() {
            true => Err(format!("none of its tracks lasts a step of {wanted} s")),
            false => Ok(Tracks { time_step: wanted, tracks }),
        }
    }
}

/// Appends each track to the nearest that ends a step before it, if that was about to be within `reach` of its start.
fn join(pieces: Vec<Track>, reach: f64) -> Vec<Track> {
    let (mut tracks, mut by_end) = (Vec::<Track>::new(), BTreeMap::<usize, Vec<usize>>::new());
    for piece in pieces {
        let gap = |&index: &usize| {
            let &[before, last] = tracks[index].points.last_chunk().expect("a track has two points");
            distance([0, 1].map(|axis| 2.0 * last[axis] - before[axis]), piece.points[0])
        };
        let open = by_end.get(&piece.first).into_iter().flatten().filter(|&&index| tracks[index].end() == piece.first);
        let nearest = open.copied().filter(|index| gap(index) < reach).min_by(|a, b| gap(a).total_cmp(&gap(b)));
        by_end.entry(piece.end()).or_default().push(nearest.unwrap_or(tracks.len()));
        match nearest {
            Some(index) => tracks[index].points.extend(piece.points),
            None => tracks.push(piece),
        }
    }
    tracks
}
