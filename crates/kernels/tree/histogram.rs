//! The two loops in which a tree spends its time: summing a node's rows into a histogram, and dividing
//! them between its children. Both walk a list of small samples and prefetch the rows that they name.

use super::bins::Bins;
use super::rows::{LOW_BITS, Rows};
use crate::cpu::{prefetch, vectorised};

/// How many samples ahead rows are fetched.
const LOOKAHEAD: usize = 24;

/// A row that a tree's bootstrap drew, with what it adds to a bin.
pub(super) trait Sample: Copy + Default + Send + Sync {
    fn new(rows: &Rows, row: usize, times: u8) -> Self;
    fn row(self) -> usize;
    /// Adds the sample to the bin that starts at `cells[bin]`.
    fn add_to(self, cells: &mut [i64], bin: usize);
}

#[derive(Clone, Copy, Default)]
pub(super) struct Counted {
    row: u32,
    class: u16,
    times: u16,
}

impl Sample for Counted {
    #[inline(always)]
    fn new(rows: &Rows, row: usize, times: u8) -> Self {
        Self { row: row as u32, class: rows.classes[row], times: times.into() }
    }

    #[inline(always)]
    fn row(self) -> usize {
        self.row as usize
    }

    #[inline(always)]
    fn add_to(self, cells: &mut [i64], bin: usize) {
        cells[bin + usize::from(self.class)] += i64::from(self.times);
    }
}

#[derive(Clone, Copy, Default)]
pub(super) struct Weighted {
    counted: Counted,
    weight: i64,
}

impl Sample for Weighted {
    #[inline(always)]
    fn new(rows: &Rows, row: usize, times: u8) -> Self {
        Self { counted: Counted::new(rows, row, times), weight: rows.weights[row] * i64::from(times) }
    }

    #[inline(always)]
    fn row(self) -> usize {
        self.counted.row()
    }

    #[inline(always)]
    fn add_to(self, cells: &mut [i64], bin: usize) {
        add_lanes(cells, bin + 2 * usize::from(self.counted.class), [self.counted.times.into(), self.weight]);
    }
}

#[derive(Clone, Copy, Default)]
pub(super) struct Valued {
    row: u32,
    times: u32,
    weight: i64,
    weighted_label: i64,
}

impl Sample for Valued {
    #[inline(always)]
    fn new(rows: &Rows, row: usize, times: u8) -> Self {
        let (weight, weighted_label) = (rows.weights[row] * i64::from(times), rows.weighted_labels[row]);
        Self { row: row as u32, times: times.into(), weight, weighted_label }
    }

    #[inline(always)]
    fn row(self) -> usize {
        self.row as usize
    }

    #[inline(always)]
    fn add_to(self, cells: &mut [i64], bin: usize) {
        let times = i64::from(self.times);
        let (high, low) = (self.weighted_label >> LOW_BITS, self.weighted_label & ((1 << LOW_BITS) - 1));
        add_lanes(cells, bin, [times, self.weight, high * times, low * times]);
    }
}

#[inline(always)]
fn add_lanes<const N: usize>(cells: &mut [i64], at: usize, lanes: [i64; N]) {
    cells[at..at + N].iter_mut().zip(lanes).for_each(|(cell, lane)| *cell += lane);
}

/// Where each of a node's features lies in its histogram.
#[derive(Clone)]
pub(super) struct Layout {
    /// (feature, first cell), by feature. Each feature has its bins and then one for missing values.
    pub slots: Vec<(u32, u32)>,
    pub stride: usize,
    pub cells: usize,
}

impl Layout {
    pub fn new(features: impl Iterator<Item = usize>, bins: &[Bins], stride: usize) -> Self {
        let mut cells = 0;
        let slots = features
            .map(|feature| {
                let first = cells;
                cells += (bins[feature].count() + 1) * stride;
                (feature as u32, first as u32)
            })
            .collect();
        Self { slots, stride, cells }
    }
}

/// The bin codes of [`Rows`], at their own width.
#[derive(Clone, Copy)]
pub(super) struct Table<'a, C> {
    pub codes: &'a [C],
    pub pitch: usize,
}

impl<C: Copy + Into<usize>> Table<'_, C> {
    pub fn add<S: Sample>(self, samples: &[S], layout: &Layout, cells: &mut [i64]) {
        vectorised(
            #[inline(always)]
            || {
                for (index, &sample) in samples.iter().enumerate() {
                    if let Some(ahead) = samples.get(index + LOOKAHEAD) {
                        prefetch(self.codes, ahead.row() * self.pitch);
                    }
                    let row = &self.codes[sample.row() * self.pitch..][..self.pitch];
                    for &(feature, first) in &layout.slots {
                        sample.add_to(cells, first as usize + row[feature as usize].into() * layout.stride);
                    }
                }
            },
        );
    }

    /// Copies the samples to `out`, those that go left first, and returns how many they are.
    pub fn divide<S: Sample>(self, samples: &[S], feature: usize, goes_left: &[bool], out: &mut [S]) -> usize {
        let (mut left, mut right) = (0, samples.len());
        let column = &self.codes[feature.min(self.codes.len())..];
        for (index, &sample) in samples.iter().enumerate() {
            if let Some(ahead) = samples.get(index + LOOKAHEAD) {
                prefetch(column, ahead.row() * self.pitch);
            }
            // Writing both ends and moving one avoids a branch that no predictor could learn.
            let is_left = usize::from(goes_left[column[sample.row() * self.pitch].into()]);
            (out[left], out[right - 1]) = (sample, sample);
            left += is_left;
            right -= 1 - is_left;
        }
        left
    }
}
