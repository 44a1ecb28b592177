//! The product of a panel of columns with itself.
//!
//! A tile of dot products stays in registers while the rows stream past, and only the lower triangle is computed.
//! On 100 columns this is a quarter faster than a general matrix product, whose large blocks waste the diagonal.

use faer::MatRef;
use pulp::{Simd, WithSimd};

use crate::columns::Columns;
use crate::cpu::{prefetch, vectorised};

/// Rows in a panel.
pub(crate) const PANEL_ROWS: usize = 256;
/// Values from one column of a panel to the next. The gap keeps columns out of each other's cache sets.
const PITCH: usize = PANEL_ROWS + 8;
/// The columns of a panel are a multiple of this, which every size of tile divides.
const COLUMN_STEP: usize = 15;
/// Columns that stay in the second-level cache while all others pass them.
const STRIP: usize = 8 * COLUMN_STEP;

/// Up to [`PANEL_ROWS`] rows, column by column.
pub(crate) struct Panel {
    values: Vec<f64>,
    start: usize,
    width: usize,
}

impl Panel {
    pub fn new(width: usize) -> Self {
        let values = vec![0.0; width.next_multiple_of(COLUMN_STEP) * PITCH + 8];
        Self { start: values.as_ptr().align_offset(64).min(8), values, width }
    }

    /// Each column, to be filled completely.
    pub fn columns_mut(&mut self) -> impl Iterator<Item = &mut [f64]> {
        self.values[self.start..].chunks_exact_mut(PITCH).take(self.width).map(|column| &mut column[..PANEL_ROWS])
    }

    /// Takes a row from `start` on for each of `factors`: the columns less `origin`, and then 1, times the factor.
    pub fn fill(&mut self, columns: &Columns, origin: &[f64], start: usize, factors: &[f64]) {
        vectorised(
            #[inline(always)]
            || {
                for (j, out) in self.columns_mut().enumerate() {
                    let (out, unused) = out.split_at_mut(factors.len());
                    unused.fill(0.0);
                    let Some(column) = columns.get(j) else { return out.copy_from_slice(factors) };
                    if let Some(next) = columns.get(j + 2) {
                        (start..start + factors.len()).step_by(8).for_each(|row| prefetch(next, row));
                    }
                    for ((out, value), factor) in out.iter_mut().zip(&column[start..]).zip(factors) {
                        *out = (value - origin[j]) * factor;
                    }
                }
            },
        );
    }

    /// The first `rows` rows.
    pub fn matrix(&self, rows: usize) -> MatRef<'_, f64> {
        MatRef::from_column_major_slice_with_stride(&self.values[self.start..], rows, self.width, PITCH)
    }

    /// Adds the products of the columns to the lower triangle of a column-major square of the panel's width.
    /// Some entries just above the diagonal change too.
    pub fn add_products(&self, gram: &mut [f64]) {
        crate::cpu::instructions().dispatch(Products { panel: self, gram });
    }
}

struct Products<'a> {
    panel: &'a Panel,
    gram: &'a mut [f64],
}

impl WithSimd for Products<'_> {
    type Output = ();

    #[inline(always)]
    fn with_simd<S: Simd>(self, simd: S) {
        if S::REGISTER_COUNT >= 32 { self.run::<S, 5>(simd) } else { self.run::<S, 3>(simd) }
    }
}

impl Products<'_> {
    #[inline(always)]
    fn run<S: Simd, const TILE: usize>(self, simd: S) {
        let (width, pitch, steps) = (self.panel.width, PITCH / S::F64_LANES, PANEL_ROWS / S::F64_LANES);
        let (vectors, _) = S::as_simd_f64s(&self.panel.values[self.panel.start..]);
        for strip in (0..width).step_by(STRIP) {
            for i in (strip..width).step_by(TILE) {
                for j in (strip..=i.min(strip + STRIP - 1)).step_by(TILE) {
                    let (lefts, rights) =
                        (&vectors[i * pitch..][..TILE * pitch], &vectors[j * pitch..][..TILE * pitch]);
                    let mut sums = [[simd.splat_f64s(0.0); TILE]; TILE];
                    for step in 0..steps {
                        for (b, sums) in sums.iter_mut().enumerate() {
                            for (a, sum) in sums.iter_mut().enumerate() {
                                *sum = simd.mul_add_e_f64s(lefts[a * pitch + step], rights[b * pitch + step], *sum);
                            }
                        }
                    }
                    let mut totals = [[0.0; TILE]; TILE];
                    for (totals, sums) in totals.iter_mut().zip(sums) {
                        for (total, sum) in totals.iter_mut().zip(sums) {
                            *total = simd.reduce_sum_f64s(sum);
                        }
                    }
                    for (column, totals) in self.gram[j * width..].chunks_mut(width).zip(totals) {
                        column[i..].iter_mut().zip(totals).for_each(|(entry, total)| *entry += total);
                    }
                }
            }
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn every_product_below_the_diagonal_is_added_once() {
        for width in [1, 7, 131] {
            let (mut panel, mut gram) = (Panel::new(width), vec![0.0; width * width]);
            let value = |row: usize, column: usize| ((row * 7 + column * column) % 11) as f64;
            for (j, column) in panel.columns_mut().enumerate() {
                column.iter_mut().enumerate().for_each(|(row, out)| *out = value(row, j));
            }
            panel.add_products(&mut gram);
            for (i, j) in (0..width).flat_map(|i| (0..=i).map(move |j| (i, j))) {
                assert_eq!(gram[j * width + i], (0..PANEL_ROWS).map(|row| value(row, i) * value(row, j)).sum::<f64>());
            }
        }
    }
}
