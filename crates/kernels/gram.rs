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
/// Columns of zeros after a panel's own, so that no tile is cut short.
const PADDING: usize = 4;

/// Up to [`PANEL_ROWS`] rows, column by column.
pub(crate) struct Panel {
    values: Vec<f64>,
    start: usize,
    width: usize,
    /// A column-major square with the padding; empty until products are added.
    products: Vec<f64>,
}

impl Panel {
    pub fn new(width: usize) -> Self {
        let values = vec![0.0; (width + PADDING) * PITCH + 8];
        Self { start: values.as_ptr().align_offset(64).min(8), values, width, products: vec![] }
    }

    /// Each column, to be filled completely.
    pub fn columns_mut(&mut self) -> impl Iterator<Item = &mut [f64]> {
        self.values[self.start..]
            .as_chunks_mut::<PITCH>()
            .0
            .iter_mut()
            .take(self.width)
            .map(|column| &mut column[..PANEL_ROWS])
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

    /// Adds the products of the columns to those of earlier rows. Meanwhile it fetches the rows of `columns` from `next`
    /// on, which saves a tenth.
    pub fn add_products(&mut self, columns: &Columns, next: usize) {
        self.products.resize(self.stride().pow(2), 0.0);
        crate::cpu::instructions().dispatch(Products { panel: self, columns, next });
    }

    /// For each column, the sums of its products with itself and each later one.
    pub fn products(&self) -> impl Iterator<Item = &[f64]> {
        let columns = self.products.chunks_exact(self.stride()).take(self.width);
        columns.enumerate().map(|(j, column)| &column[j..self.width])
    }

    /// The buffer of [`Self::products`] as a square of the first `size` columns, with any values above the diagonal.
    pub fn into_square(mut self, size: usize) -> Vec<f64> {
        let stride = self.stride();
        (0..size).for_each(|j| self.products.copy_within(j * stride + j..j * stride + size, j * size + j));
        self.products.truncate(size * size);
        self.products
    }

    fn stride(&self) -> usize {
        self.width + PADDING
    }
}

struct Products<'a> {
    panel: &'a mut Panel,
    columns: &'a Columns<'a>,
    next: usize,
}

impl WithSimd for Products<'_> {
    type Output = ();

    #[inline(always)]
    fn with_simd<S: Simd>(self, simd: S) {
        if S::REGISTER_COUNT >= 32 { self.run::<S, 5, 5>(simd, 120) } else { self.run::<S, 3, 4>(simd, 48) }
    }
}

impl Products<'_> {
    /// A tile is `LEFT` by `RIGHT` products. The columns of a strip, a multiple of `RIGHT`, stay in the second-level cache
    /// while all others pass them.
    #[inline(always)]
    fn run<S: Simd, const LEFT: usize, const RIGHT: usize>(self, simd: S, strip_size: usize) {
        let (width, pitch, steps) = (self.panel.width, PITCH / S::F64_LANES, PANEL_ROWS / S::F64_LANES);
        let (stride, (vectors, _)) = (self.panel.stride(), S::as_simd_f64s(&self.panel.values[self.panel.start..]));
        let mut halves =
            self.columns.iter().flat_map(|column| [(column, self.next), (column, self.next + PANEL_ROWS / 2)]);
        for strip in (0..width).step_by(strip_size) {
            for i in (strip..width).step_by(LEFT) {
                for j in (strip..width.min(i + LEFT).min(strip + strip_size)).step_by(RIGHT) {
                    if let Some((column, first)) = halves.next() {
                        (0..PANEL_ROWS / 16).for_each(|line| prefetch(column, first + 8 * line));
                    }
                    let (lefts, rights) =
                        (&vectors[i * pitch..][..LEFT * pitch], &vectors[j * pitch..][..RIGHT * pitch]);
                    let mut sums = [[simd.splat_f64s(0.0); LEFT]; RIGHT];
                    for step in 0..steps {
                        for (b, sums) in sums.iter_mut().enumerate() {
                            for (a, sum) in sums.iter_mut().enumerate() {
                                *sum = simd.mul_add_e_f64s(lefts[a * pitch + step], rights[b * pitch + step], *sum);
                            }
                        }
                    }
                    for (b, sums) in sums.into_iter().enumerate() {
                        let column = &mut self.panel.products[(j + b) * stride + i..][..LEFT];
                        for a in 0..LEFT {
                            column[a] += simd.reduce_sum_f64s(sums[a]);
                        }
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
        for width in [1, 7, 49, 131] {
            let mut panel = Panel::new(width);
            let value = |row: usize, column: usize| ((row * 7 + column * column) % 11) as f64;
            for (j, column) in panel.columns_mut().enumerate() {
                column.iter_mut().enumerate().for_each(|(row, out)| *out = value(row, j));
            }
            panel.add_products(&[], 0);
            let products: Vec<&[f64]> = panel.products().collect();
            for (i, j) in (0..width).flat_map(|i| (0..=i).map(move |j| (i, j))) {
                assert_eq!(products[j][i - j], (0..PANEL_ROWS).map(|row| value(row, i) * value(row, j)).sum::<f64>());
            }
        }
    }
}
