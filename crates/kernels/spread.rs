//! The mean, variance and range of each position of dense or sparse vectors, in one pass.

use serde::{Deserialize, Serialize};

use crate::columns::extent;
use crate::moments::{Moments, Order};
use crate::view::View;

/// The stored values of one position of sparse vectors, as distances from the first of them.
#[derive(Clone, Copy, Debug, Default, Serialize, Deserialize)]
struct Stored {
    rows: u64,
    weight: f64,
    origin: f64,
    sum: f64,
    squares: f64,
}

impl Stored {
    fn merge(&mut self, other: Self) {
        if self.rows == 0 {
            *self = other;
        } else if other.rows > 0 {
            let gap = other.origin - self.origin;
            self.squares += other.squares + gap * (2.0 * other.sum + gap * other.weight);
            self.sum += other.sum + gap * other.weight;
            self.weight += other.weight;
            self.rows += other.rows;
        }
    }
}

/// What has been seen of some vectors, which are all dense or all sparse.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Spread {
    width: usize,
    rows: u64,
    dense: Moments,
    sparse: Vec<Stored>,
    /// Of stored values only.
    ranges: Vec<(f64, f64)>,
}

impl Spread {
    /// No vectors yet. Their ranges are kept only if `with_ranges`.
    pub fn new(width: usize, with_ranges: bool) -> Self {
        let ranges = vec![extent(&[]); if with_ranges { width } else { 0 }];
        Self { width, rows: 0, dense: Moments::new(Order::Variances), sparse: vec![], ranges }
    }

    /// Adds finite vectors. Weights must not be negative.
    pub fn add(&mut self, vectors: &View, weights: Option<&[f64]>) {
        let csr = match vectors {
            View::Dense(columns) => {
                self.dense.add(columns, weights);
                return self.widen(columns.iter().map(|column| extent(column)));
            }
            View::Sparse(csr) => csr,
        };
        // A column of zeros keeps the totals of the weights.
        self.dense.add(&[&vec![0.0; csr.rows()]], weights);
        self.sparse.resize(self.width, Stored::default());
        for (row, weight) in (0..csr.rows()).map(|row| (row, weights.map_or(1.0, |weights| weights[row]))) {
            self.rows += u64::from(weight > 0.0);
            for (index, origin) in csr.entries(row).filter(|_| weight > 0.0) {
                self.sparse[index].merge(Stored { rows: 1, weight, origin, sum: 0.0, squares: 0.0 });
                self.ranges
                    .get_mut(index)
                    .into_iter()
                    .for_each(|range| *range = (range.0.min(origin), range.1.max(origin)));
            }
        }
    }

    /// Adds the vectors that `later` has seen.
    pub fn merge(&mut self, later: Self) {
        self.rows += later.rows;
        self.dense.merge(later.dense);
        self.sparse.resize(self.sparse.len().max(later.sparse.len()), Stored::default());
        self.sparse.iter_mut().zip(later.sparse).for_each(|(ours, theirs)| ours.merge(theirs));
        self.widen(later.ranges.into_iter());
    }

    fn widen(&mut self, ranges: impl Iterator<Item = (f64, f64)>) {
        self.ranges
            .iter_mut()
            .zip(ranges)
            .for_each(|(ours, theirs)| *ours = (ours.0.min(theirs.0), ours.1.max(theirs.1)));
    }

    /// The length of the vectors.
    pub fn width(&self) -> usize {
        self.width
    }

    /// The sum of the weights.
    pub fn weight(&self) -> f64 {
        self.dense.weight()
    }

    /// A position of sparse vectors, with the zeros that were not stored.
    fn with_zeros(&self, j: usize) -> Option<Stored> {
        let stored = *self.sparse.get(j)?;
        let zeros =
            Stored { rows: self.rows - stored.rows, weight: self.weight() - stored.weight, ..Stored::default() };
        let (mut commoner, rarer) = if zeros.rows > stored.rows { (zeros, stored) } else { (stored, zeros) };
        commoner.merge(rarer);
        Some(commoner)
    }

    /// The mean of a position.
    pub fn mean(&self, j: usize) -> f64 {
        self.with_zeros(j).map_or_else(|| self.dense.mean(j), |all| all.origin + all.sum / all.weight)
    }

    /// The population variance of a position.
    pub fn variance(&self, j: usize) -> f64 {
        let of_sparse = |all: Stored| all.squares / all.weight - (all.sum / all.weight).powi(2);
        self.with_zeros(j)
            .map_or_else(|| self.dense.variance(j), |all| if of_sparse(all) < 0.0 { 0.0 } else { of_sparse(all) })
    }

    /// The unbiased standard deviation of a position.
    pub fn sample_std(&self, j: usize) -> f64 {
        (self.variance(j) * self.dense.sample_correction()).sqrt()
    }

    /// The smallest and the largest value of a position.
    pub fn range(&self, j: usize) -> (f64, f64) {
        let (low, high) = self.ranges[j];
        if self.sparse.get(j).is_some_and(|stored| stored.rows < self.rows) {
            (low.min(0.0), high.max(0.0))
        } else {
            (low, high)
        }
    }
}
