//! The weighted sums behind cluster means, kept in fixed point.
//!
//! Exact sums let a round of Lloyd's method touch only the points that changed cluster and still give
//! the bits that summing everything afresh would give.

use serde::{Deserialize, Serialize};

use crate::cpu::{prefetch, vectorised};
use crate::fixed::Scale;

/// The cluster of a point that is in none yet.
pub const UNASSIGNED: u32 = u32::MAX;
/// How many moves ahead a point is fetched.
const LOOKAHEAD: usize = 8;

/// How each column, and the weights, become 62-bit integers.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Units {
    columns: Vec<Scale>,
    weight: Scale,
}

impl Units {
    /// From the largest magnitude of each column and the largest weight.
    pub fn new(largest: impl Iterator<Item = f64>, largest_weight: f64) -> Self {
        let columns = largest.map(|largest| Scale::new(largest * largest_weight, 62)).collect();
        Self { columns, weight: Scale::new(largest_weight, 62) }
    }

    /// The numbers that are summed for a cluster: one for each column, then the weight.
    fn size(&self) -> usize {
        self.columns.len() + 1
    }
}

/// The sums of each cluster over fewer than 2^31 points, such as one partition's.
pub struct RunningSums {
    /// For each cluster, the high halves and then the low halves.
    halves: Vec<i64>,
}

impl RunningSums {
    /// The sums of no points.
    pub fn new(clusters: usize, units: &Units) -> Self {
        Self { halves: vec![0; clusters * 2 * units.size()] }
    }

    /// Moves each row-major point from its cluster in `before` to its cluster in `after`.
    pub fn reassign(&mut self, units: &Units, points: &[f64], weights: Option<&[f64]>, before: &[u32], after: &[u32]) {
        let (width, size) = (units.columns.len(), units.size());
        let (mut moved, mut count) = (vec![0u32; after.len() + 1], 0);
        for (row, (before, after)) in before.iter().zip(after).enumerate() {
            moved[count] = row as u32;
            count += usize::from(before != after);
        }
        let mut amount = vec![0i64; 2 * size];
        vectorised(
            #[inline(always)]
            || {
                for (index, row) in moved[..count].iter().map(|&row| row as usize).enumerate() {
                    let ahead = moved[count.min(index + LOOKAHEAD)] as usize;
                    (0..width).step_by(8).for_each(|column| prefetch(points, ahead * width + column));
                    let (weight, (highs, lows)) =
                        (weights.map_or(1.0, |weights| weights[row]), amount.split_at_mut(size));
                    let columns = points[row * width..][..width].iter().zip(&units.columns);
                    for ((high, low), (value, scale)) in highs.iter_mut().zip(&mut *lows).zip(columns) {
                        (*high, *low) = scale.to_halves(value * weight);
                    }
                    (highs[width], lows[width]) = units.weight.to_halves(weight);
                    let joined = &mut self.halves[after[row] as usize * 2 * size..];
                    joined.iter_mut().zip(&amount).for_each(|(sum, amount)| *sum += amount);
                    if before[row] != UNASSIGNED {
                        let left = &mut self.halves[before[row] as usize * 2 * size..];
                        left.iter_mut().zip(&amount).for_each(|(sum, amount)| *sum -= amount);
                    }
                }
            },
        );
    }
}

/// The sums of each cluster over any number of points.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Sums(Vec<i128>);

impl Sums {
    /// The sums of no points.
    pub fn new(clusters: usize, units: &Units) -> Self {
        Self(vec![0; clusters * units.size()])
    }

    /// Adds the points of one partition.
    pub fn add(&mut self, units: &Units, running: &RunningSums) {
        for (sums, halves) in self.0.chunks_exact_mut(units.size()).zip(running.halves.chunks_exact(2 * units.size())) {
            let (highs, lows) = halves.split_at(units.size());
            for ((sum, &high), &low) in sums.iter_mut().zip(highs).zip(lows) {
                *sum += (i128::from(high) << 31) + i128::from(low);
            }
        }
    }

    /// Adds the points of `other`.
    pub fn merge(&mut self, other: &Self) {
        self.0.iter_mut().zip(&other.0).for_each(|(ours, theirs)| *ours += theirs);
    }

    /// The mean of a cluster, or `None` if it has no weight.
    pub fn mean(&self, units: &Units, cluster: usize) -> Option<Vec<f64>> {
        let (&weight, sums) = self.0[cluster * units.size()..][..units.size()].split_last()?;
        let weight = units.weight.value_of(weight as f64);
        (weight > 0.0)
            .then(|| sums.iter().zip(&units.columns).map(|(&sum, scale)| scale.value_of(sum as f64) / weight).collect())
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn moving_points_equals_starting_afresh() {
        let (x, units) = ([0.1, 0.7, -1e-3, 0.3], Units::new([0.7].into_iter(), 1.0));
        let after = |rounds: &[[u32; 4]]| {
            let (mut running, mut sums) = (RunningSums::new(3, &units), Sums::new(3, &units));
            rounds.windows(2).for_each(|pair| running.reassign(&units, &x, None, &pair[0], &pair[1]));
            sums.add(&units, &running);
            sums
        };
        let moved = after(&[[UNASSIGNED; 4], [2, 0, 1, 1], [0, 0, 1, 0]]);
        assert_eq!(moved, after(&[[UNASSIGNED; 4], [0, 0, 1, 0]]));
        assert!((moved.mean(&units, 0).unwrap()[0] - 1.1 / 3.0).abs() < 1e-15);
        assert_eq!(moved.mean(&units, 2), None);
    }
}
