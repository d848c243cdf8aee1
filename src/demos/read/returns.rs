//! Where episodes start, worked out from their returns.

/// The rows at which episodes start, if there is just one way to cut the rewards so that they sum to the returns.
pub fn starts_from_returns(rewards: &[f32], returns: &[f32], horizon: Option<usize>) -> Option<Vec<usize>> {
    const MOST_OPEN: usize = 16;
    // Without a horizon, an episode is looked for within this many times the mean length.
    const REACH: usize = 20;
    let horizon = horizon.unwrap_or(REACH * rewards.len().div_ceil(returns.len().max(1)));
    // Each way of cutting so far, with where the next episode would start. A sum that matches by chance leads nowhere.
    let mut ways = vec![vec![0]];
    for &total in returns {
        let mut longer = Vec::new();
        for mut way in ways {
            let (start, mut sum, mut size, mut ends) = (way[way.len() - 1], 0.0, 0.0, Vec::new());
            for (index, &reward) in rewards[start..].iter().take(horizon).enumerate() {
                (sum, size) = (sum + f64::from(reward), size + f64::from(reward.abs()));
                if (sum - f64::from(total)).abs() <= 1e-5 * size {
                    ends.push(start + index + 1);
                }
            }
            let Some(last) = ends.pop() else { continue };
            if last - start < horizon {
                longer.extend(ends.into_iter().take(MOST_OPEN).map(|end| [&way[..], &[end]].concat()));
            }
            way.push(last);
            longer.push(way);
        }
        ways = Some(longer).filter(|ways| ways.len() <= MOST_OPEN)?;
    }
    ways.retain_mut(|way| way.pop() == Some(rewards.len()));
    ways.pop().filter(|_| ways.is_empty())
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn returns_give_the_starts_only_where_they_are_unambiguous() {
        assert_eq!(starts_from_returns(&[1.0; 9], &[2.0, 4.0, 3.0], Some(5)), Some(vec![0, 2, 6]));
        assert_eq!(starts_from_returns(&[-1.0, 0.0, 0.0, -2.0, 0.0, 0.0], &[-1.0, -2.0], Some(3)), Some(vec![0, 3]));
        assert_eq!(starts_from_returns(&[-1.0, 0.0, -1.0, 0.0], &[-1.0, -1.0], Some(5)), None);
        assert_eq!(starts_from_returns(&[1.0; 9], &[2.0, 4.0], Some(5)), None);
        assert_eq!(starts_from_returns(&[5.0, 2.0, -2.0, 3.0], &[5.0, 0.0, 3.0], Some(5)), Some(vec![0, 1, 3]));
    }
}
