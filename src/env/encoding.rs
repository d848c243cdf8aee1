//! How files hold an environment's observations and actions, where that is not how mynah holds them.

use serde::Deserialize;

use super::{Element, Layout, Observation, ObservationSpace, Observations};

/// One stretch of an observation in a file.
#[derive(Clone, Copy, Debug, PartialEq, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Part {
    /// This many floats.
    Floats(usize),
    /// This many bytes, as numbers from 0 to 255.
    Bytes(usize),
    /// One whole number, which mynah holds one-hot.
    Choice {
        /// The least that it can be.
        first: i32,
        /// How many it can be.
        count: usize,
    },
}

/// One leaf of a Gymnasium `Dict` or `Tuple` observation space.
#[derive(Clone, Debug, PartialEq, Deserialize)]
pub struct Component {
    /// The keys and tuple indices that lead to the leaf, joined by `/`.
    pub name: String,
    /// Number of columns that the leaf takes in a file.
    pub width: usize,
    /// Position of the leaf in the output of `gymnasium.spaces.flatten`, which does not sort keys.
    pub declared_index: usize,
}

/// The part of Gymnasium's `EnvSpec` that identifies an environment. Minari stores it with a dataset.
#[derive(Clone, Debug, PartialEq, Deserialize)]
pub struct EnvSpec {
    /// The registered id, such as `Hopper-v5`.
    pub id: String,
    /// The constructor's arguments.
    #[serde(default)]
    pub kwargs: serde_json::Map<String, serde_json::Value>,
}

/// An environment's own values, which are what its users' files have.
#[derive(Clone, Debug, Default, PartialEq, Deserialize)]
pub struct Encoding {
    /// An observation's parts, in the file's order.
    pub parts: Vec<Part>,
    /// The value of the discrete action that mynah numbers 0.
    pub first_action: i32,
    /// The leaves of a `Dict` or `Tuple` observation, with keys sorted. Empty for any other observation.
    pub components: Vec<Component>,
    /// The Gymnasium spec that a dataset of this environment would carry.
    pub env_spec: Option<EnvSpec>,
}

impl Encoding {
    /// Each field as it is.
    pub fn of(space: &ObservationSpace) -> Self {
        let part = |field: &super::Field| match field.element {
            Element::F32 | Element::Note => Part::Floats(field.shape.iter().product()),
            Element::U8 => Part::Bytes(field.shape.iter().product()),
        };
        Self { parts: space.0.iter().map(part).collect(), ..Self::default() }
    }

    /// The values of an observation in a file.
    pub fn width(&self) -> usize {
        self.parts.iter().map(|part| if let Part::Floats(count) | Part::Bytes(count) = part { *count } else { 1 }).sum()
    }

    /// Whether a file's observation is mynah's floats and nothing else.
    pub fn is_plain(&self) -> bool {
        self.parts.iter().all(|part| matches!(part, Part::Floats(_)))
    }

    /// A file's rows as observations of this layout.
    pub fn read(&self, values: &[f32], layout: Layout) -> Result<Observations, String> {
        if self.is_plain() && layout.notes == 0 {
            return Ok(Observations::from_vectors(values.into(), layout.floats));
        }
        let mut all = Observations::zeros(layout, 0);
        for (step, mut row) in values.chunks_exact(self.width()).enumerate() {
            let (mut floats, mut bytes) = (Vec::new(), Vec::new());
            let whole = |value: f32, first: i32, count: usize| {
                let place = Some(value - first as f32)
                    .filter(|place| place.fract() == 0.0 && (0.0..count as f32).contains(place));
                let last = i64::from(first) + count as i64 - 1;
                place.map(|place| place as usize).ok_or_else(|| {
                    format!("the observation of step {step} has {value} for a whole number from {first} to {last}")
                })
            };
            for part in &self.parts {
                let mut take = |count: usize| row.split_off(..count).expect("the row is as wide as its parts");
                match *part {
                    Part::Floats(count) => floats.extend_from_slice(take(count)),
                    Part::Bytes(count) => take(count)
                        .iter()
                        .try_for_each(|&value| whole(value, 0, 256).map(|byte| bytes.push(byte as u8)))?,
                    Part::Choice { first, count } => {
                        let chosen = whole(take(1)[0], first, count)?;
                        floats.extend((0..count).map(|choice| f32::from(choice == chosen)));
                    }
                }
            }
            all.push(Observation { floats: &floats, bytes: &bytes });
        }
        Ok(all)
    }

    /// The inverse of [`Self::read`], as flat vectors.
    pub fn write(&self, observations: &Observations) -> Observations {
        let mut values = Vec::with_capacity(observations.rows() * self.width());
        for Observation { mut floats, mut bytes } in (0..observations.rows()).map(|row| observations.row(row)) {
            for part in &self.parts {
                let mut take = |count: usize| floats.split_off(..count).expect("the row has its parts");
                match *part {
                    Part::Floats(count) => values.extend_from_slice(take(count)),
                    Part::Bytes(count) => {
                        values.extend(bytes.split_off(..count).into_iter().flatten().map(|&byte| f32::from(byte)))
                    }
                    Part::Choice { first, count } => {
                        values.push(first as f32 + take(count).iter().position(|&hot| hot > 0.0).unwrap_or(0) as f32)
                    }
                }
            }
        }
        Observations::from_vectors(values, self.width())
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_files_values_are_expanded_and_come_back_the_same() {
        let parts = vec![Part::Bytes(2), Part::Choice { first: -1, count: 3 }, Part::Floats(1)];
        let encoding = Encoding { parts, ..Encoding::default() };
        let layout = Layout { floats: 4, bytes: 2, notes: 0 };
        let values = [7.0, 255.0, 1.0, 0.5];
        let read = encoding.read(&values, layout).unwrap();
        assert_eq!(read.row(0), Observation { floats: &[0.0, 0.0, 1.0, 0.5], bytes: &[7, 255] });
        assert_eq!(encoding.write(&read).features(), values);
        assert!(
            encoding
                .read(&[7.0, 255.0, 2.0, 0.5], layout)
                .unwrap_err()
                .ends_with("has 2 for a whole number from -1 to 1")
        );
        assert!(encoding.read(&[0.5, 255.0, 1.0, 0.5], layout).is_err());
    }
}
