//! Generalised advantage estimation (Schulman et al. 2016).

use crate::algo::Transitions;
use crate::env::Observations;

/// The advantage of each row of a rollout that lists all `slots` for one step, then all for the next.
///
/// `values` are those of the rows' observations. `value_of` is asked for the successors that are in no row.
pub fn estimate(
    transitions: &Transitions,
    slots: usize,
    rewards: &[f32],
    values: &[f32],
    value_of: impl Fn(&Observations) -> Vec<f32>,
    [discount, lambda]: [f32; 2],
) -> Vec<f32> {
    let rows = transitions.rows();
    let continues = |row: usize| transitions.ends[row].is_none() && row + slots < rows;
    let cut: Vec<usize> = (0..rows).filter(|&row| !continues(row) && !transitions.terminated(row)).collect();
    let mut cut_values = value_of(&transitions.next_observations.select(&cut));
    let mut advantages = vec![0.0; rows];
    for row in (0..rows).rev() {
        let future = if continues(row) {
            values[row + slots] + lambda * advantages[row + slots]
        } else if transitions.terminated(row) {
            0.0
        } else {
            cut_values.pop().expect("a value for each cut row")
        };
        advantages[row] = rewards[row] + discount * future - values[row];
    }
    advantages
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::env::End;

    /// Two slots for three steps, where an observation is its own value. Both episodes end at the second step.
    #[test]
    fn a_time_limit_bootstraps_from_the_last_observation_and_a_termination_does_not() {
        let values = [1.0, 1.0, 2.0, 2.0, 100.0, 100.0];
        let transitions = Transitions {
            observations: Observations::from_vectors(values.to_vec(), 1),
            actions: vec![0.0; 6],
            next_observations: Observations::from_vectors(vec![2.0, 2.0, 8.0, 8.0, 40.0, 60.0], 1),
            ends: vec![None, None, Some(End::Truncated), Some(End::Terminated), None, None],
            ages: vec![0, 0, 1, 1, 0, 0],
        };
        let targets = |lambda| -> Vec<f32> {
            let advantages = estimate(&transitions, 2, &[1.0; 6], &values, Observations::features, [0.5, lambda]);
            advantages.iter().zip(values).map(|(advantage, value)| advantage + value).collect()
        };
        assert_eq!(targets(0.0), [2.0, 2.0, 5.0, 1.0, 21.0, 31.0]);
        assert_eq!(targets(1.0), [3.5, 1.5, 5.0, 1.0, 21.0, 31.0]);
    }
}
