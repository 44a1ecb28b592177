//! The weighted sums behind cluster means, kept in fixed point.
//!
//! Exact sums let a round of Lloyd's method touch only the points that changed cluster and still give
//! the bits that summing everything afresh would give.

use serde::{Deserialize, Serialize};

use crate::columns::Columns;
use crate::fixed::Scale;

/// The cluster of a point that is in none yet.
pub const UNASSIGNED: u32 = u32::MAX;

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
}

/// For each cluster, the weighted sum of its points and the sum of their weights.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Sums {
    clusters: usize,
    /// Dimension by dimension, the weights last.
    totals: Vec<i128>,
}

impl Sums {
    /// The sums of no points.
    pub fn new(clusters: usize, units: &Units) -> Self {
        Self { clusters, totals: vec![0; clusters * (units.columns.len() + 1)] }
    }

    /// Moves each point from its cluster in `before` to its cluster in `after`.
    pub fn reassign(
        &mut self,
        units: &Units,
        columns: &Columns,
        weights: Option<&[f64]>,
        before: &[u32],
        after: &[u32],
    ) {
        let mut moved = vec![0u32; after.len() + 1];
        let mut count = 0;
        for (row, (before, after)) in before.iter().zip(after).enumerate() {
            moved[count] = row as u32;
            count += usize::from(before != after);
        }
        let moves: Vec<(usize, usize, usize, f64)> = (moved[..count].iter().map(|&row| row as usize))
            .map(|row| (row, before[row] as usize, after[row] as usize, weights.map_or(1.0, |weights| weights[row])))
            .collect();
        let shift = |totals: &mut [i128], from: usize, to: usize, amount: i64| {
            totals[to] += i128::from(amount);
            if let Some(total) = totals.get_mut(from) {
                *total -= i128::from(amount);
            }
        };
        let (sums, masses) = self.totals.split_at_mut(self.clusters * columns.len());
        for ((totals, column), scale) in sums.chunks_exact_mut(self.clusters).zip(columns).zip(&units.columns) {
            for &(row, from, to, weight) in &moves {
                shift(totals, from, to, scale.to_units(column[row] * weight));
            }
        }
        for &(_, from, to, weight) in &moves {
            shift(masses, from, to, units.weight.to_units(weight));
        }
    }

    /// Adds the points of `other`.
    pub fn merge(&mut self, other: &Self) {
        self.totals.iter_mut().zip(&other.totals).for_each(|(ours, theirs)| *ours += theirs);
    }

    /// The mean of a cluster, or `None` if it has no weight.
    pub fn mean(&self, units: &Units, cluster: usize) -> Option<Vec<f64>> {
        let total = |j: usize| self.totals[j * self.clusters + cluster] as f64;
        let weight = units.weight.value_of(total(units.columns.len()));
        (weight > 0.0)
            .then(|| units.columns.iter().enumerate().map(|(j, scale)| scale.value_of(total(j)) / weight).collect())
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn moving_points_equals_starting_afresh() {
        let (x, units) = ([0.1, 0.7, -1e-3, 0.3], Units::new([0.7].into_iter(), 1.0));
        let (mut moved, mut fresh) = (Sums::new(3, &units), Sums::new(3, &units));
        moved.reassign(&units, &[&x], None, &[UNASSIGNED; 4], &[2, 0, 1, 1]);
        moved.reassign(&units, &[&x], None, &[2, 0, 1, 1], &[0, 0, 1, 0]);
        fresh.reassign(&units, &[&x], None, &[UNASSIGNED; 4], &[0, 0, 1, 0]);
        assert_eq!(moved.totals, fresh.totals);
        assert!((moved.mean(&units, 0).unwrap()[0] - 1.1 / 3.0).abs() < 1e-15);
        assert_eq!(moved.mean(&units, 2), None);
    }
}
