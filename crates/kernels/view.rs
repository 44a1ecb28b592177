//! A batch of vectors in either form, borrowed.

use crate::columns::{Columns, row_count};
use crate::cpu::vectorised;

/// Rows whose sums stay in the first-level cache while the columns pass.
const BLOCK: usize = 512;

/// Sparse vectors, row by row.
#[derive(Clone, Copy, Debug)]
pub struct Csr<'a> {
    /// The length of the vectors.
    pub width: usize,
    /// Where each row's entries start, from 0, and then where the last ends.
    pub offsets: &'a [i32],
    /// The position of each entry, ascending within a row.
    pub indices: &'a [i32],
    /// The value of each entry.
    pub values: &'a [f64],
}

impl<'a> Csr<'a> {
    /// The number of vectors.
    pub fn rows(self) -> usize {
        self.offsets.len() - 1
    }

    /// The index and the value of each stored entry of one vector.
    #[inline]
    pub fn entries(self, row: usize) -> impl Iterator<Item = (usize, f64)> + Clone + 'a {
        let span = self.offsets[row] as usize..self.offsets[row + 1] as usize;
        self.indices[span.clone()].iter().zip(&self.values[span]).map(|(&index, &value)| (index as usize, value))
    }
}

/// Vectors of one length.
#[derive(Clone, Debug)]
pub enum View<'a> {
    /// One slice for each position.
    Dense(Vec<&'a [f64]>),
    /// The positions that are not 0.
    Sparse(Csr<'a>),
}

impl View<'_> {
    /// The number of vectors.
    pub fn rows(&self) -> usize {
        match self {
            Self::Dense(columns) => row_count(columns),
            Self::Sparse(csr) => csr.rows(),
        }
    }

    /// The length of the vectors.
    pub fn width(&self) -> usize {
        match self {
            Self::Dense(columns) => columns.len(),
            Self::Sparse(csr) => csr.width,
        }
    }

    /// Calls `visit` with the row, the position and the value of each stored entry.
    #[inline]
    pub fn for_each(&self, mut visit: impl FnMut(usize, usize, f64)) {
        match self {
            Self::Dense(columns) => {
                for (index, column) in columns.iter().enumerate() {
                    column.iter().enumerate().for_each(|(row, &value)| visit(row, index, value));
                }
            }
            Self::Sparse(csr) => {
                (0..csr.rows()).for_each(|row| csr.entries(row).for_each(|(index, value)| visit(row, index, value)));
            }
        }
    }

    /// The row, the position and the value of a stored entry that `is_allowed` refuses.
    #[inline]
    pub fn find_refused(&self, is_allowed: impl Fn(f64) -> bool) -> Option<(usize, usize, f64)> {
        let all_allowed = |values: &[f64]| {
            vectorised(
                #[inline(always)]
                || values.iter().fold(true, |all, &value| all & is_allowed(value)),
            )
        };
        let is_clean = match self {
            Self::Dense(columns) => columns.iter().all(|column| all_allowed(column)),
            Self::Sparse(csr) => all_allowed(csr.values),
        };
        let mut found = None;
        if !is_clean {
            self.for_each(|row, index, value| found = found.or((!is_allowed(value)).then_some((row, index, value))));
        }
        found
    }

    /// Row by row, each vector's product with each of `weights`, plus that one's intercept.
    pub fn project(&self, weights: &[Vec<f64>], intercepts: &[f64]) -> Vec<f64> {
        let mut out = vec![0.0; self.rows() * weights.len()];
        match self {
            Self::Dense(columns) => vectorised(
                #[inline(always)]
                || project_dense(columns, weights, intercepts, &mut out),
            ),
            Self::Sparse(csr) => {
                for (row, out) in out.chunks_exact_mut(weights.len()).enumerate() {
                    for ((out, weights), &intercept) in out.iter_mut().zip(weights).zip(intercepts) {
                        *out = csr.entries(row).fold(intercept, |sum, (index, value)| sum + value * weights[index]);
                    }
                }
            }
        }
        out
    }
}

/// Sums in column order, so that a row's result does not depend on its batch.
#[inline(always)]
fn project_dense(columns: &Columns, weights: &[Vec<f64>], intercepts: &[f64], out: &mut [f64]) {
    let mut sums = vec![0.0; row_count(columns).min(BLOCK)];
    for (block, out) in out.chunks_mut(BLOCK * weights.len()).enumerate() {
        let sums = &mut sums[..out.len() / weights.len()];
        for (output, (coefficients, &intercept)) in weights.iter().zip(intercepts).enumerate() {
            sums.fill(intercept);
            for (column, coefficient) in columns.iter().zip(coefficients) {
                for (sum, value) in sums.iter_mut().zip(&column[block * BLOCK..]) {
                    *sum += value * coefficient;
                }
            }
            out[output..].iter_mut().step_by(weights.len()).zip(&*sums).for_each(|(out, sum)| *out = *sum);
        }
    }
}
