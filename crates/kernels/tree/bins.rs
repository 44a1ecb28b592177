//! Maps each feature to a few small integers. The edges are those that Spark chooses.

use serde::{Deserialize, Serialize};

use crate::cpu::vectorised;

/// The most bins that one feature may have; two more codes stand for a missing value and an unknown category.
pub const MAX_BINS: usize = 65_000;

/// How one feature is binned.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub enum Bins {
    /// Bin `i` holds the values above edge `i - 1`, up to and including edge `i`.
    Edges(Vec<f64>),
    /// The values are the whole numbers below this count, in no order.
    Categories(usize),
}

impl Bins {
    /// At most `max_bins` bins of about equal weight, from a sample of (value, weight) pairs.
    pub fn of_sample(mut sample: Vec<(f64, f64)>, max_bins: usize) -> Self {
        sample.retain(|&(value, weight)| !value.is_nan() && weight > 0.0);
        sample.sort_unstable_by(|a, b| a.0.total_cmp(&b.0).then(a.1.total_cmp(&b.1)));
        sample.dedup_by(|next, kept| {
            let same = next.0 == kept.0;
            kept.1 += if same { next.1 } else { 0.0 };
            same
        });
        let between = |pair: &[(f64, f64)]| {
            let middle = pair[0].0 / 2.0 + pair[1].0 / 2.0;
            if middle < pair[1].0 { middle } else { pair[0].0 }
        };
        if sample.len() <= max_bins {
            return Self::Edges(sample.windows(2).map(between).collect());
        }
        let stride = sample.iter().map(|&(_, weight)| weight).sum::<f64>() / max_bins as f64;
        let (mut edges, mut seen, mut goal) = (vec![], sample[0].1, stride);
        for pair in sample.windows(2) {
            if (seen - goal).abs() < (seen + pair[1].1 - goal).abs() && edges.len() + 1 < max_bins {
                edges.push(between(pair));
                goal += stride;
            }
            seen += pair[1].1;
        }
        Self::Edges(edges)
    }

    /// The number of bins, which is also the code of a missing value.
    pub fn count(&self) -> usize {
        match self {
            Self::Edges(edges) => edges.len() + 1,
            Self::Categories(count) => *count,
        }
    }

    /// Writes the code of each value. One that is not among the categories gets the code after the missing one.
    pub(super) fn encode(&self, values: &[f64], codes: &mut [u16]) {
        let missing = self.count() as u16;
        match self {
            Self::Categories(_) => {
                for (code, &value) in codes.iter_mut().zip(values) {
                    let is_known = f64::from(value as u16) == value && (value as u16) < missing;
                    *code = if is_known { value as u16 } else { missing + u16::from(!value.is_nan()) };
                }
            }
            Self::Edges(edges) if edges.len() < 64 => vectorised(
                // Counting the edges below a value needs no branch and fills the SIMD lanes.
                #[inline(always)]
                || {
                    let (values, codes) = (values.as_chunks::<32>(), codes.as_chunks_mut::<32>());
                    for (codes, values) in codes.0.iter_mut().zip(values.0) {
                        let mut below = [0u64; 32];
                        for &edge in edges {
                            for lane in 0..32 {
                                below[lane] += u64::from(values[lane] > edge);
                            }
                        }
                        for lane in 0..32 {
                            codes[lane] = if values[lane].is_nan() { missing } else { below[lane] as u16 };
                        }
                    }
                    search(edges, values.1, codes.1);
                },
            ),
            Self::Edges(edges) => {
                let (values, codes) = (values.as_chunks(), codes.as_chunks_mut());
                codes.0.iter_mut().zip(values.0).for_each(|(codes, values)| search_together(edges, values, codes));
                search(edges, values.1, codes.1);
            }
        }
    }
}

/// Binary searches without branches, in step, so that their loads overlap.
#[inline(always)]
fn search_together(edges: &[f64], values: &[f64; 8], codes: &mut [u16; 8]) {
    let (mut below, mut left) = ([0; 8], edges.len());
    while left > 1 {
        let half = left / 2;
        for (below, value) in below.iter_mut().zip(values) {
            *below = std::hint::select_unpredictable(*value > edges[*below + half], *below + half, *below);
        }
        left -= half;
    }
    for ((code, below), value) in codes.iter_mut().zip(below).zip(values) {
        *code = if value.is_nan() { edges.len() + 1 } else { below + usize::from(*value > edges[below]) } as u16;
    }
}

fn search(edges: &[f64], values: &[f64], codes: &mut [u16]) {
    for (code, &value) in codes.iter_mut().zip(values) {
        *code = if value.is_nan() { edges.len() + 1 } else { edges.partition_point(|&edge| value > edge) } as u16;
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn infinities_get_bins_of_their_own() {
        let values = [f64::NEG_INFINITY, -0.0, 0.0, 4.0, f64::INFINITY, f64::NAN];
        let bins = Bins::of_sample(values.iter().map(|&value| (value, 1.0)).collect(), 32);
        let mut codes = [0; 6];
        bins.encode(&values, &mut codes);
        assert_eq!(codes, [0, 1, 1, 2, 3, 4]);
    }

    #[test]
    fn many_values_fall_into_equal_bins() {
        let values: Vec<f64> = (0..1200).map(f64::from).collect();
        for count in [4, 300] {
            let bins = Bins::of_sample(values.iter().map(|&value| (value, 1.0)).collect(), count);
            let mut codes = vec![0; 1200];
            bins.encode(&values, &mut codes);
            assert!(codes.iter().enumerate().all(|(i, &code)| usize::from(code) == i / (1200 / count)));
        }
    }
}
