//! A learning curve as a TensorBoard event file.

use prost::Message;

use crate::run::Row;

#[derive(Message)]
struct Event {
    #[prost(double, tag = 1)]
    wall_time: f64,
    #[prost(int64, tag = 2)]
    step: i64,
    #[prost(string, tag = 3)]
    file_version: String,
    #[prost(message, tag = 5)]
    summary: Option<Summary>,
}

#[derive(Message)]
struct Summary {
    #[prost(message, repeated, tag = 1)]
    value: Vec<Scalar>,
}

#[derive(Message)]
struct Scalar {
    #[prost(string, tag = 1)]
    tag: String,
    #[prost(float, optional, tag = 2)]
    simple_value: Option<f32>,
}

/// Bytes followed by their masked checksum, as a TFRecord holds its length and then its data.
fn checked(bytes: &[u8]) -> Vec<u8> {
    [bytes, &crc32c::crc32c(bytes).rotate_right(15).wrapping_add(0xa282_ead8).to_le_bytes()].concat()
}

/// The points of one run, which took `seconds`. A learner that takes no steps is plotted by thousandths of its training.
pub fn events(points: &[&Row], seconds: f64) -> Vec<u8> {
    let interacts = points.iter().any(|point| point.metric("steps") > Some(0.0));
    let scalars = points.iter().map(|point| {
        let progress = point.metric("progress").unwrap_or(0.0);
        let step = point.metric("steps").filter(|_| interacts).unwrap_or((1000.0 * progress).round());
        let value = point.metrics.iter().filter(|(name, _)| !["steps", "progress"].contains(&name.as_str()));
        let value = value.map(|(name, &value)| Scalar { tag: name.clone(), simple_value: Some(value as f32) });
        Event {
            wall_time: progress * seconds,
            step: step as i64,
            summary: Some(Summary { value: value.collect() }),
            ..Event::default()
        }
    });
    let all = [Event { file_version: "brain.Event:2".into(), ..Event::default() }].into_iter().chain(scalars);
    all.map(|event| event.encode_to_vec())
        .flat_map(|data| [checked(&(data.len() as u64).to_le_bytes()), checked(&data)].concat())
        .collect()
}
