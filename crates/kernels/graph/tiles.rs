//! Sums over all edges, as PageRank needs.
//!
//! A block's edges are roughly sorted by their other end, so that the values are read in sequence while the
//! sums stay in the second-level cache (compare Zhang et al., "Making caches work for graph analytics", 2017).
//! An edge is two 16-bit offsets, and the loop has no branch that depends on a degree.

use std::ops::Range;

use serde::{Deserialize, Serialize};

use super::edges::{EdgeList, Link, Weight, counting_sort};
use crate::cpu::prefetch;

const WINDOW_BITS: u32 = 16;
const WINDOW: usize = 1 << WINDOW_BITS;
/// How finely links are sorted by their other end.
const SORTED_BUCKETS: usize = 2048;
/// Values in a cache line.
const LINE: usize = 8;

#[derive(Clone, Copy, Default, Serialize, Deserialize)]
#[repr(C, packed(4))]
struct Tile<W: Copy> {
    /// The offset in the block.
    key: u16,
    /// The offset in the window.
    other: u16,
    weight: W,
}

/// The links of one block, grouped by the window of their other end.
#[derive(Serialize, Deserialize)]
#[serde(bound = "")]
pub struct Tiles<W: Weight> {
    span: Range<usize>,
    /// How many values ahead to fetch: past the bucket that is being read.
    lookahead: usize,
    /// Each non-empty window's first vertex and its links.
    windows: Vec<(usize, Range<usize>)>,
    links: Vec<Tile<W>>,
}

impl<W: Weight> Tiles<W> {
    /// From the links whose key is in `span`, in a graph of `vertices` vertices.
    pub fn new(span: Range<usize>, vertices: usize, pieces: &[Vec<Link<W>>]) -> Self {
        let bits = (vertices / SORTED_BUCKETS).next_power_of_two().ilog2().min(WINDOW_BITS);
        let per_window = WINDOW >> bits;
        let buckets = vertices.div_ceil(1 << bits);
        let (starts, links) = counting_sort(
            pieces,
            buckets,
            |link| (link.other >> bits) as usize,
            |link| Tile { key: link.key, other: link.other as u16, weight: link.weight },
        );
        let window = |first: usize| (first << bits, starts[first]..starts[buckets.min(first + per_window)]);
        let windows = (0..buckets).step_by(per_window).map(window);
        Self { span, lookahead: 2 << bits, windows: windows.filter(|(_, links)| !links.is_empty()).collect(), links }
    }

    /// For each vertex of the block, what its links carry of the [`Weight::offer`]s at their other ends.
    pub fn gather(&self, values: &[u64]) -> Vec<u64> {
        let mut sums = vec![0u64; self.span.len()];
        for (first, links) in &self.windows {
            let window = &values[*first..];
            let mut fetched = 0;
            for links in self.links[links.clone()].chunks(32) {
                let goal = (usize::from(links[0].other) + self.lookahead).min(fetched + 32 * LINE);
                while fetched < goal {
                    prefetch(window, fetched);
                    fetched += LINE;
                }
                links.iter().for_each(|&Tile { key, other, weight }| {
                    sums[usize::from(key)] += weight.carry(window[usize::from(other)])
                });
            }
        }
        sums
    }

    /// Hands `each` the other end, the key and the weight of every link.
    #[inline(always)]
    pub fn for_each(&self, mut each: impl FnMut(usize, usize, W)) {
        for (first, links) in &self.windows {
            self.links[links.clone()].iter().for_each(|&Tile { key, other, weight }| {
                each(first + usize::from(other), self.span.start + usize::from(key), weight)
            });
        }
    }

    /// Each link as an edge to its key, without its weight.
    pub fn to_edges(&self) -> EdgeList {
        let [mut src, mut dst] = [(); 2].map(|()| Vec::with_capacity(self.links.len()));
        self.for_each(|other, key, _| {
            src.push(other as u32);
            dst.push(key as u32);
        });
        EdgeList { src, dst, weights: vec![] }
    }

    /// Heap bytes held.
    pub fn bytes(&self) -> usize {
        size_of_val(self.links.as_slice()) + size_of_val(self.windows.as_slice())
    }
}
