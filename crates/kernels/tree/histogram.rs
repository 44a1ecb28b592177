//! The two loops in which a tree spends its time: summing a node's samples into a histogram, and dividing
//! them between its children.

use super::bins::Bins;
use super::rows::Rows;
use super::sample::{Payload, Sample};
use crate::cpu::vectorised;

/// How many samples ahead rows are fetched.
const LOOKAHEAD: usize = 16;
/// Samples that stay in the first-level cache while each group of features takes its turn.
const BLOCK: usize = 256;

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

/// Adds the samples to a histogram.
pub(super) fn add<S: Sample>(rows: &Rows, samples: &[S], layout: &Layout, cells: &mut [i64]) {
    vectorised(
        #[inline(always)]
        || {
            for samples in samples.chunks(BLOCK) {
                for slots in layout.slots.chunks(6) {
                    match *slots {
                        [a, b, c, d, e, f] => add_features(rows, samples, [a, b, c, d, e, f], layout.stride, cells),
                        [a, b, c, d, e] => add_features(rows, samples, [a, b, c, d, e], layout.stride, cells),
                        [a, b, c, d] => add_features(rows, samples, [a, b, c, d], layout.stride, cells),
                        [a, b, c] => add_features(rows, samples, [a, b, c], layout.stride, cells),
                        [a, b] => add_features(rows, samples, [a, b], layout.stride, cells),
                        _ => add_features(rows, samples, [slots[0]], layout.stride, cells),
                    }
                }
            }
        },
    );
}

#[inline(always)]
fn add_features<S: Sample, const N: usize>(
    rows: &Rows,
    samples: &[S],
    slots: [(u32, u32); N],
    stride: usize,
    cells: &mut [i64],
) {
    for (index, sample) in samples.iter().enumerate() {
        if let Some(ahead) = samples.get(index + LOOKAHEAD) {
            slots.iter().for_each(|&(feature, _)| ahead.fetch(rows, feature as usize));
        }
        let (codes, (offset, lanes)) = (sample.codes(rows), sample.payload().lanes());
        let lanes = lanes.as_ref();
        for (feature, first) in slots {
            let at = first as usize + offset + codes[feature as usize].into() * stride;
            cells[at..at + lanes.len()].iter_mut().zip(lanes).for_each(|(cell, lane)| *cell += lane);
        }
    }
}

/// The samples that go left, and those that go right.
pub(super) fn divide<'a, S: Sample>(
    rows: &Rows,
    samples: &'a mut [S],
    feature: usize,
    goes_left: &[bool],
) -> (&'a mut [S], &'a mut [S]) {
    let left = vectorised(
        #[inline(always)]
        || {
            let mut left = 0;
            for index in 0..samples.len() {
                if let Some(ahead) = samples.get(index + LOOKAHEAD) {
                    ahead.fetch(rows, feature);
                }
                // Swapping always, and moving the boundary or not, avoids a branch that no predictor could learn.
                let is_left = goes_left[samples[index].codes(rows)[feature].into()];
                (samples[index], samples[left]) = (samples[left], samples[index]);
                left += usize::from(is_left);
            }
            left
        },
    );
    samples.split_at_mut(left)
}
