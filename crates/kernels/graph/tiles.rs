//! Sums over all edges, as PageRank needs.
//!
//! A block's edges are grouped by the range of their other end, so that both the values read and the sums
//! written stay in the second-level cache (Zhang et al., "Making caches work for graph analytics", 2017).
//! An edge is two 16-bit offsets, and the loop has no branch that depends on a degree.

use std::ops::Range;

use super::edges::{Link, counting_sort};

const WINDOW_BITS: u32 = 16;
const WINDOW: usize = 1 << WINDOW_BITS;

/// The links of one block, grouped by the window of their other end.
pub struct Tiles {
    vertices: usize,
    /// Each non-empty window's first vertex and its links.
    windows: Vec<(usize, Range<usize>)>,
    /// (offset in the block, offset in the window).
    links: Vec<[u16; 2]>,
}

impl Tiles {
    /// From the links whose key is in `span`, in a graph of `vertices` vertices.
    pub fn new(span: Range<usize>, vertices: usize, pieces: &[Vec<Link<()>>]) -> Self {
        let (starts, links) = counting_sort(
            pieces,
            vertices.div_ceil(WINDOW),
            |link| (link.other >> WINDOW_BITS) as usize,
            |link| [(link.key as usize - span.start) as u16, link.other as u16],
        );
        let windows = starts.windows(2).enumerate().map(|(window, ends)| (window * WINDOW, ends[0]..ends[1]));
        Self { vertices: span.len(), windows: windows.filter(|(_, links)| !links.is_empty()).collect(), links }
    }

    /// For each vertex of the block, the sum of `values` over the other ends of its links.
    pub fn gather(&self, values: &[u64]) -> Vec<u64> {
        let mut sums = vec![0u64; self.vertices];
        for (first, links) in &self.windows {
            let window = &values[*first..];
            for &[key, other] in &self.links[links.clone()] {
                sums[usize::from(key)] += window[usize::from(other)];
            }
        }
        sums
    }

    /// Adds 1 to `counts` at the other end of every link.
    pub fn count_other_ends(&self, counts: &mut [u64]) {
        for (first, links) in &self.windows {
            let window = &mut counts[*first..];
            self.links[links.clone()].iter().for_each(|&[_, other]| window[usize::from(other)] += 1);
        }
    }

    /// Heap bytes held.
    pub fn bytes(&self) -> usize {
        size_of_val(self.links.as_slice()) + size_of_val(self.windows.as_slice())
    }
}
