//! Arrays of episodes by steps by values, as a batch of environments gives them.

use super::arrays::{Array, Loaded};

/// The steps of each episode, if these observations and these actions or rewards are stacked by episode. `width` is the
/// environment's, where it is known.
pub fn steps(observations: &Array, stepped: &[&Array], width: Option<usize>) -> Option<usize> {
    let [rows, seen] = observations.inner[..] else { return None };
    let steps = *stepped.first()?.inner.first()?;
    let fits = |array: &&Array| array.rows == observations.rows && array.inner.first() == Some(&steps);
    (steps > 1
        && [steps, steps + 1].contains(&rows)
        && stepped.iter().all(fits)
        && width.is_none_or(|width| width == seen))
    .then_some(steps)
}

/// One episode's part of each array.
pub fn episode<'a>(arrays: impl Iterator<Item = (&'a str, &'a Array)>, number: usize) -> Loaded {
    let part = |array: &Array| {
        let values =
            array.values.get(number * array.width..(number + 1) * array.width).ok_or("it has too few episodes")?;
        Ok(Array::new(array.inner.first().copied().unwrap_or(1), values.into()))
    };
    arrays.map(|(name, array)| (name.into(), part(array))).collect()
}
