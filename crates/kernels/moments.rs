//! Weighted means, variances and covariances in one pass.
//!
//! Each block of rows is shifted by one of its own rows before anything is squared, so a huge mean costs
//! no precision and a constant column gives exactly 0. Blocks combine by the update of Chan, Golub and
//! LeVeque (1979).

use serde::{Deserialize, Serialize};

use crate::algebra::{dot, sum_pairs};
use crate::columns::{Columns, extent, row_count};
use crate::cpu::vectorised;
use crate::gram::{PANEL_ROWS, Panel};

/// Which second moments to keep.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
pub enum Order {
    /// One for each column.
    Variances,
    /// One for each pair of columns.
    Covariances,
}

/// The first two moments of the rows seen so far.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Moments {
    order: Order,
    rows: usize,
    weight: f64,
    squared_weights: f64,
    /// The mean is `origin + offset`, kept apart so that differences of means stay exact.
    origin: Vec<f64>,
    offset: Vec<f64>,
    /// Weighted sums of centred products: the diagonal, or the column-major lower triangle of a square.
    products: Vec<f64>,
}

impl Moments {
    /// The moments of no rows.
    pub fn new(order: Order) -> Self {
        Self { order, rows: 0, weight: 0.0, squared_weights: 0.0, origin: vec![], offset: vec![], products: vec![] }
    }

    /// Adds finite rows, as wide as those before them. Weights must not be negative.
    pub fn add(&mut self, columns: &Columns, weights: Option<&[f64]>) {
        let rows = row_count(columns);
        let (weight, squared_weights, heaviest) = match weights {
            None => (rows as f64, rows as f64, 0),
            Some(weights) => {
                let largest = extent(weights).1;
                let heaviest = weights.iter().position(|&weight| weight == largest).unwrap_or(0);
                (sum_pairs(weights, weights, |weight, _| weight), dot(weights, weights), heaviest)
            }
        };
        if weight == 0.0 {
            return;
        }
        let rows = weights.map_or(rows, |weights| weights.iter().filter(|&&weight| weight > 0.0).count());
        let origin: Vec<f64> = columns.iter().map(|column| column[heaviest]).collect();
        let (sums, products) = match self.order {
            Order::Variances => shifted_squares(columns, weights, &origin),
            Order::Covariances => shifted_gram(columns, weights, &origin),
        };
        let offset: Vec<f64> = sums.iter().map(|sum| sum / weight).collect();
        let mut block =
            Self { order: self.order, rows, weight, squared_weights, origin, offset: offset.clone(), products };
        block.add_outer_product(&offset, -weight);
        self.merge(block);
    }

    /// Adds the rows that `other` has seen.
    pub fn merge(&mut self, other: Self) {
        if self.weight == 0.0 {
            *self = other;
        } else if other.weight > 0.0 {
            let share = other.weight / (self.weight + other.weight);
            let gap: Vec<f64> = (0..self.width())
                .map(|j| (other.origin[j] - self.origin[j]) + (other.offset[j] - self.offset[j]))
                .collect();
            self.products.iter_mut().zip(&other.products).for_each(|(ours, theirs)| *ours += theirs);
            self.add_outer_product(&gap, self.weight * share);
            self.offset.iter_mut().zip(&gap).for_each(|(offset, gap)| *offset += gap * share);
            self.rows += other.rows;
            self.weight += other.weight;
            self.squared_weights += other.squared_weights;
        }
    }

    fn add_outer_product(&mut self, vector: &[f64], factor: f64) {
        match self.order {
            Order::Variances => self.products.iter_mut().zip(vector).for_each(|(sum, v)| *sum += factor * v * v),
            Order::Covariances => {
                for (j, column) in self.products.chunks_exact_mut(vector.len()).enumerate() {
                    let factor = factor * vector[j];
                    column[j..].iter_mut().zip(&vector[j..]).for_each(|(sum, v)| *sum += factor * v);
                }
            }
        }
    }

    /// The number of columns, or 0 before any row of positive weight.
    pub fn width(&self) -> usize {
        self.origin.len()
    }

    /// The number of rows of positive weight.
    pub fn rows(&self) -> usize {
        self.rows
    }

    /// The sum of the weights.
    pub fn weight(&self) -> f64 {
        self.weight
    }

    /// The mean of column `j`.
    pub fn mean(&self, j: usize) -> f64 {
        self.origin[j] + self.offset[j]
    }

    /// The population variance of column `j`.
    pub fn variance(&self, j: usize) -> f64 {
        let at = if self.order == Order::Variances { j } else { j * self.width() + j };
        let variance = self.products[at] / self.weight;
        if variance < 0.0 { 0.0 } else { variance }
    }

    /// The population covariance of two columns. Needs [`Order::Covariances`].
    pub fn covariance(&self, i: usize, j: usize) -> f64 {
        self.products[i.min(j) * self.width() + i.max(j)] / self.weight
    }

    /// The population covariance of each pair of columns. Needs [`Order::Covariances`].
    pub fn covariances(&self) -> Vec<f64> {
        (0..self.width()).flat_map(|i| (0..self.width()).map(move |j| self.covariance(i, j))).collect()
    }

    /// What turns a population variance into the unbiased one; 0 for a single row.
    pub fn sample_correction(&self) -> f64 {
        let degrees = self.weight - self.squared_weights / self.weight;
        if degrees > 0.0 { self.weight / degrees } else { 0.0 }
    }
}

fn shifted_squares(columns: &Columns, weights: Option<&[f64]>, origin: &[f64]) -> (Vec<f64>, Vec<f64>) {
    let ones;
    let weights = match weights {
        Some(weights) => weights,
        None => {
            ones = vec![1.0; row_count(columns)];
            &ones
        }
    };
    let of_column = |column: &[f64], origin: f64| {
        vectorised(
            #[inline(always)]
            || {
                let (mut sums, mut squares) = ([0.0; 16], [0.0; 16]);
                let mut add = |lane: usize, value: f64, weight: f64| {
                    sums[lane] += weight * (value - origin);
                    squares[lane] += weight * (value - origin) * (value - origin);
                };
                let (values, weights) = (column.as_chunks::<16>(), weights.as_chunks::<16>());
                for (values, weights) in values.0.iter().zip(weights.0) {
                    (0..16).for_each(|lane| add(lane, values[lane], weights[lane]));
                }
                let (mut sum, mut square) = (sums.iter().sum::<f64>(), squares.iter().sum::<f64>());
                for (value, weight) in values.1.iter().zip(weights.1) {
                    sum += weight * (value - origin);
                    square += weight * (value - origin) * (value - origin);
                }
                (sum, square)
            },
        )
    };
    columns.iter().zip(origin).map(|(column, &origin)| of_column(column, origin)).unzip()
}

fn shifted_gram(columns: &Columns, weights: Option<&[f64]>, origin: &[f64]) -> (Vec<f64>, Vec<f64>) {
    let (rows, width) = (row_count(columns), columns.len());
    // A last column of root weights makes the product's last row the weighted sums.
    let (mut panel, mut roots) = (Panel::new(width + 1), [1.0; PANEL_ROWS]);
    for start in (0..rows).step_by(PANEL_ROWS) {
        let count = PANEL_ROWS.min(rows - start);
        if let Some(weights) = weights {
            roots.iter_mut().zip(&weights[start..]).for_each(|(root, weight)| *root = weight.sqrt());
        }
        panel.fill(columns, origin, start, &roots[..count]);
        panel.add_products(columns, start + PANEL_ROWS);
    }
    let sums = panel.products().take(width).map(|products| products[products.len() - 1]).collect();
    (sums, panel.into_square(width))
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::random::{Purpose, Stream};

    #[test]
    fn blocks_agree_with_two_plain_passes() {
        let draws = Stream::new(1, Purpose::Split);
        let column = |key| (0..700).map(|i| draws.fork(key).unit(i)).collect::<Vec<f64>>();
        let (x, y, w) = (column(0), column(1), column(2));
        let total: f64 = w.iter().sum();
        let mean = |v: &[f64]| v.iter().zip(&w).map(|(v, w)| v * w).sum::<f64>() / total;
        let covariance = |a: &[f64], b: &[f64]| {
            let (mean_a, mean_b) = (mean(a), mean(b));
            (0..700).map(|i| w[i] * (a[i] - mean_a) * (b[i] - mean_b)).sum::<f64>() / total
        };
        for order in [Order::Variances, Order::Covariances] {
            let mut moments = Moments::new(order);
            for rows in [0..1, 1..1, 1..600, 600..700] {
                moments.add(&[&x[rows.clone()], &y[rows.clone()]], Some(&w[rows]));
            }
            assert!((moments.mean(1) - mean(&y)).abs() < 1e-13);
            assert!((moments.variance(1) - covariance(&y, &y)).abs() < 1e-13);
            assert!(order == Order::Variances || (moments.covariance(1, 0) - covariance(&x, &y)).abs() < 1e-13);
        }
    }
}
