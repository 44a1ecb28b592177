//! A partition's rows for boosting, and the loops over them.

use crate::columns::Columns;
use crate::cpu::prefetch;
use crate::tree::bins::Bins;
use crate::tree::histogram::Layout;
use crate::tree::sample::Code;
use crate::tree::{Rows, UnknownCategory};

/// A row's count takes this many low bits of one integer and its residual the rest, so one addition does for both.
pub(super) const COUNT_BITS: u32 = 16;
/// The most rows whose packed sums cannot overflow.
const PACKED_ROWS: usize = 1 << (COUNT_BITS - 1);
/// Fewer rows than this are added straight to a histogram, since unpacking would cost more.
const FEW_ROWS: usize = 400;
/// How many rows ahead codes are fetched.
const LOOKAHEAD: usize = 24;

/// The packed sums of one feature. The gap keeps features out of each other's cache sets.
type Packed = [i64; 256 + 8];

/// Consecutive rows of a training set.
pub struct BoostRows {
    /// For histograms, which read all of a row.
    pub(super) by_row: Rows,
    /// For dividing a node, which reads one feature.
    by_column: Vec<Vec<u8>>,
    pub(super) labels: Vec<f64>,
    pub(super) weights: Option<Vec<f64>>,
}

impl BoostRows {
    /// No rows yet; see [`Rows::new`].
    pub fn new(bins: &[Bins], first_position: u64, capacity: usize) -> Self {
        let by_row = Rows::new(bins, first_position, capacity);
        let by_column = bins.iter().filter(|_| !by_row.is_wide).map(|_| Vec::with_capacity(capacity)).collect();
        Self { by_row, by_column, labels: Vec::with_capacity(capacity), weights: None }
    }

    /// Bins more rows.
    pub fn push(
        &mut self,
        bins: &[Bins],
        features: &Columns,
        labels: &[f64],
        weights: Option<&[f64]>,
    ) -> Result<(), UnknownCategory> {
        let (start, pitch) = (self.by_row.narrow.len(), self.by_row.pitch);
        self.by_row.push_features(bins, features)?;
        for rows in self.by_row.narrow[start..].chunks(512 * pitch) {
            for (feature, column) in self.by_column.iter_mut().enumerate() {
                column.extend(rows.chunks_exact(pitch).map(|row| row[feature]));
            }
        }
        self.labels.extend_from_slice(labels);
        weights.into_iter().for_each(|weights| self.weights.get_or_insert_default().extend_from_slice(weights));
        Ok(())
    }

    /// Heap bytes held, with those of a [`Workspace`](super::Workspace) for one margin.
    pub fn bytes(&self) -> usize {
        self.by_row.bytes() + self.labels.len() * (self.by_column.len() + 40 + 16 * usize::from(self.weights.is_some()))
    }

    /// Calls `visit` with each of `rows` and its code for one feature.
    #[inline(always)]
    pub(super) fn for_each_code(&self, feature: usize, rows: &[u32], mut visit: impl FnMut(u32, usize)) {
        match self.by_column.get(feature) {
            Some(codes) => rows.iter().for_each(|&row| visit(row, codes[row as usize].into())),
            None => rows
                .iter()
                .for_each(|&row| visit(row, self.by_row.wide[row as usize * self.by_row.pitch + feature].into())),
        }
    }

    /// Adds `rows` to a histogram. `weights` is empty unless its bins hold them.
    pub(super) fn add(&self, rows: &[u32], packed: &[i64], weights: &[i64], layout: &Layout, cells: &mut [i64]) {
        if self.by_row.is_wide {
            return self.add_plainly::<u16>(rows, packed, weights, layout, cells);
        }
        if rows.len() < FEW_ROWS {
            return self.add_plainly::<u8>(rows, packed, weights, layout, cells);
        }
        let mut sums = vec![[0; _]; layout.slots.len()];
        for rows in rows.chunks(PACKED_ROWS) {
            self.add_packed(rows, packed, &mut sums);
            drain(&mut sums, layout, cells, |bin, sum| {
                bin[0] += sum & ((1 << COUNT_BITS) - 1);
                bin[1] += sum >> COUNT_BITS;
            });
        }
        if !weights.is_empty() {
            self.add_packed(rows, weights, &mut sums);
            drain(&mut sums, layout, cells, |bin, sum| bin[2] += sum);
        }
    }

    fn add_plainly<C: Code>(&self, rows: &[u32], packed: &[i64], weights: &[i64], layout: &Layout, cells: &mut [i64]) {
        for row in rows.iter().map(|&row| row as usize).filter(|&row| packed[row] != 0) {
            for (&code, &(_, first)) in C::all(&self.by_row)[row * self.by_row.pitch..].iter().zip(&layout.slots) {
                let bin = &mut cells[first as usize + code.into() * layout.stride..];
                bin[0] += 1;
                bin[1] += packed[row] >> COUNT_BITS;
                weights.get(row).into_iter().for_each(|weight| bin[2] += weight);
            }
        }
    }

    /// Features go in groups as wide as a row usually is, since fetching the row costs more than the sums.
    fn add_packed(&self, rows: &[u32], values: &[i64], sums: &mut [Packed]) {
        let mut first = 0;
        while first < sums.len() {
            macro_rules! widest {
                ($($count:literal)*) => {
                    match sums.len() - first {
                        $($count.. => self.add_features::<$count>(first, rows, values, sums),)*
                        _ => self.add_features::<1>(first, rows, values, sums),
                    }
                };
            }
            first += widest!(32 28 24 20 16 12 8 6 4 3 2);
        }
    }

    /// Returns `N`.
    #[inline(never)]
    fn add_features<const N: usize>(&self, first: usize, rows: &[u32], values: &[i64], sums: &mut [Packed]) -> usize {
        let (codes, pitch, sums) = (&self.by_row.narrow[first..], self.by_row.pitch, &mut sums[first..first + N]);
        for (nth, &row) in rows.iter().enumerate() {
            if let Some(&ahead) = rows.get(nth + LOOKAHEAD) {
                prefetch(codes, ahead as usize * pitch);
                prefetch(values, ahead as usize);
            }
            let (value, codes) = (values[row as usize], &codes[row as usize * pitch..][..N]);
            for feature in 0..N {
                sums[feature][usize::from(codes[feature])] += value;
            }
        }
        N
    }
}

/// Hands each packed sum to `add` with its bin, and zeroes it.
#[inline(always)]
fn drain(sums: &mut [Packed], layout: &Layout, cells: &mut [i64], add: impl Fn(&mut [i64], i64)) {
    let ends = layout.slots.iter().skip(1).map(|&(_, first)| first as usize).chain([layout.cells]);
    for ((sums, &(_, first)), end) in sums.iter_mut().zip(&layout.slots).zip(ends) {
        let bins = cells[first as usize..end].chunks_exact_mut(layout.stride);
        bins.zip(sums).for_each(|(bin, sum)| add(bin, std::mem::take(sum)));
    }
}
