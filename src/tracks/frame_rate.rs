//! The frame rates that a file of tracks makes certain. Any other must be given as `frame_rate`.

use crate::codec::sha256;

/// The frames per second of the Stanford Drone Dataset's videos.
const STANFORD_RATE: f64 = 30.0;

/// The classes of the Stanford Drone Dataset. Its layout alone does not identify it, since the VATIC annotation tool
/// writes the same ten fields for any video.
const STANFORD_LABELS: [&str; 6] = ["Pedestrian", "Biker", "Skater", "Cart", "Car", "Bus"];

/// The SHA-256 of TrajNet's `deathCircle_0.txt` and `deathCircle_1.txt`, whose frames are those of Stanford videos.
/// TrajNet's layout does not identify a rate: its other sources count 15 or 25 frames per second.
const STANFORD_TRAJNET_HASHES: [&str; 2] = [
    "85f3e66cf41f6fd2f11955e1f76d847af5b4296e5ba409ef007f4b0f35c317f7",
    "fa95d1b2b5af165777bf4fd38d3eaff3a6cea48240bb428c1e13c44e1f901d95",
];

/// Returns the frame rate of a file in TrajNet's layout, if `text` is a known recording.
pub fn identify_trajnet_rate(text: &str) -> Result<f64, String> {
    if STANFORD_TRAJNET_HASHES.contains(&sha256(text.as_bytes()).as_str()) {
        return Ok(STANFORD_RATE);
    }
    Err("a file of frame, id, x and y does not state its frame rate, so it needs `frame_rate`: the frame numbers per \
         second. For ETH, UCY or TrajNet, whose points are 0.4 s apart, that is 15, 25 or 30 where a track's frame \
         numbers rise by 6, 10 or 12"
        .into())
}

/// Returns the frame rate of a row in the Stanford layout, if `label` is one of that dataset's classes.
pub fn identify_stanford_rate(label: &str) -> Result<f64, String> {
    if STANFORD_LABELS.contains(&label) {
        return Ok(STANFORD_RATE);
    }
    Err(format!(
        "its label {label:?} is not one of the Stanford Drone Dataset's, so the video's frame rate is unknown and the \
         file needs `frame_rate`"
    ))
}
