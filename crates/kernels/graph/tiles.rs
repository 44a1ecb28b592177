//! Sums over all edges, as PageRank needs.
//!
//! A block's edges are roughly sorted by their other end, so that the values are read in sequence while the
//! sums stay in the second-level cache (compare Zhang et al., "Making caches work for graph analytics", 2017).
//! An edge is two 16-bit offsets, and the loop has no branch that depends on a degree.

use std::ops::Range;

use super::edges::{Link, counting_sort};
use crate::cpu::prefetch;

const WINDOW_BITS: u32 = 16;
const WINDOW: usize = 1 << WINDOW_BITS;
/// How finely links are sorted by their other end.
const SORTED_BUCKETS: usize = 2048;
/// Values in a cache line.
const LINE: usize = 8;

/// The links of one block, grouped by the window of their other end.
pub struct Tiles {
    vertices: usize,
    /// How many values ahead to fetch: past the bucket that is being read.
    lookahead: usize,
    /// Each non-empty window's first vertex and its links.
    windows: Vec<(usize, Range<usize>)>,
    /// (offset in the block, offset in the window).
    links: Vec<[u16; 2]>,
}

impl Tiles {
    /// From the links whose key is in `span`, in a graph of `vertices` vertices.
    pub fn new(span: Range<usize>, vertices: usize, pieces: &[Vec<Link<()>>]) -> Self {
        let bits = (vertices / SORTED_BUCKETS).next_power_of_two().ilog2().min(WINDOW_BITS);
        let per_window = WINDOW >> bits;
        let buckets = vertices.div_ceil(1 << bits);
        let (starts, links) =
            counting_sort(pieces, buckets, |link| (link.other >> bits) as usize, |link| [link.key, link.other as u16]);
        let window = |first: usize| (first << bits, starts[first]..starts[buckets.min(first + per_window)]);
        let windows = (0..buckets).step_by(per_window).map(window);
        Self {
            vertices: span.len(),
            lookahead: 2 << bits,
            windows: windows.filter(|(_, links)| !links.is_empty()).collect(),
            links,
        }
    }

    /// For each vertex of the block, the sum of `values` over the other ends of its links.
    pub fn gather(&self, values: &[u64]) -> Vec<u64> {
        let mut sums = vec![0u64; self.vertices];
        for (first, links) in &self.windows {
            let window = &values[*first..];
            let mut fetched = 0;
            for links in self.links[links.clone()].chunks(32) {
                let goal = (usize::from(links[0][1]) + self.lookahead).min(fetched + 32 * LINE);
                while fetched < goal {
                    prefetch(window, fetched);
                    fetched += LINE;
                }
                links.iter().for_each(|&[key, other]| sums[usize::from(key)] += window[usize::from(other)]);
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
