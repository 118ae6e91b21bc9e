//! Medians, their confidence intervals, and growth exponents.

use serde::{Deserialize, Serialize};

/// The chance that an interval may miss the true median on each side. Five rounds just reach it.
const TAIL: f64 = 1.0 / 32.0;
/// The sizes that an exponent is fitted to. Fixed costs hide it at the smaller ones.
const FITTED_SIZES: usize = 3;
/// Keeps logarithms and ratios finite for a call that is too short for the clock.
pub(super) const SHORTEST_US: f64 = 0.001;

/// One operation at one size: its median, and a confidence interval for that.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
#[non_exhaustive]
pub struct Point {
    pub nodes: u32,
    pub samples: usize,
    pub median_us: f64,
    pub low_us: f64,
    pub high_us: f64,
}

pub(super) fn median(values: &mut [f64]) -> f64 {
    values.sort_by(f64::total_cmp);
    match values.len() {
        0 => 0.0,
        count => values[(count - 1) / 2].midpoint(values[count / 2]),
    }
}

/// The median of the rounds' `medians`, with an interval that assumes no distribution.
pub(super) fn estimate(nodes: u32, samples: usize, medians: &[f64]) -> Point {
    let mut sorted = medians.to_vec();
    let middle = median(&mut sorted);
    let outside = values_outside_interval(sorted.len());
    let rounded = |us: f64| ((us * 1e3).round() / 1e3).max(SHORTEST_US);
    Point {
        nodes,
        samples,
        median_us: rounded(middle),
        low_us: rounded(sorted.get(outside).copied().unwrap_or(middle)),
        high_us: rounded(sorted.iter().nth_back(outside).copied().unwrap_or(middle)),
    }
}

/// Each of `count` values is below the true median with even odds, so their number is binomial.
fn values_outside_interval(count: usize) -> usize {
    let mut chance = 0.5f64.powi(count as i32);
    let mut at_most = chance;
    for below in 1..count {
        chance *= (count + 1 - below) as f64 / below as f64;
        at_most += chance;
        if at_most > TAIL {
            return below - 1;
        }
    }
    0
}

/// The slope of time over size on logarithmic axes, by least squares over the largest sizes.
pub(super) fn exponent(points: &[(u32, f64)]) -> Option<f64> {
    let fitted = points.last_chunk::<FITTED_SIZES>()?;
    let logs = fitted.map(|(nodes, us)| (f64::from(nodes).ln(), us.max(SHORTEST_US).ln()));
    let mean_size = logs.iter().map(|(size, _)| size).sum::<f64>() / FITTED_SIZES as f64;
    let covariance: f64 = logs.iter().map(|(size, time)| (size - mean_size) * time).sum();
    let variance: f64 = logs.iter().map(|(size, _)| (size - mean_size).powi(2)).sum();
    Some((covariance / variance * 100.0).round() / 100.0).filter(|slope| slope.is_finite())
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn intervals_are_those_of_the_sign_test() {
        let outside = [1, 5, 8, 9, 12, 20, 100].map(values_outside_interval);
        assert_eq!(outside, [0, 0, 0, 1, 2, 5, 40]);
    }

    #[test]
    fn one_wild_round_does_not_move_the_median() {
        let point = estimate(1, 9, &[3.0, 900.0, 1.0, 2.0, 4.0, 5.0, 6.0, 7.0, 8.0]);
        assert_eq!((point.low_us, point.median_us, point.high_us), (2.0, 5.0, 8.0));
    }

    #[test]
    fn the_exponent_comes_from_the_largest_sizes() {
        assert_eq!(exponent(&[(1, 50.0), (10, 1.0), (20, 4.0), (80, 64.0)]), Some(2.0));
        assert_eq!(exponent(&[(10, 3.0), (20, 3.0), (80, 3.0)]), Some(0.0));
        assert_eq!(exponent(&[(10, 1.0), (20, 4.0)]), None);
    }
}
