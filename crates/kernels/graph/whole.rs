//! All blocks of a graph together.

use std::sync::Arc;
use std::sync::atomic::AtomicUsize;
use std::sync::atomic::Ordering::Relaxed;

use rayon::prelude::*;

use super::{Adjacency, Neighbour, Ranges, Weight};

/// The adjacency lists of every vertex.
pub struct Whole<W: Weight> {
    ranges: Ranges,
    blocks: Vec<Arc<Adjacency<W>>>,
}

impl<W: Weight> Whole<W> {
    /// From the blocks in order.
    pub fn new(ranges: Ranges, blocks: Vec<Arc<Adjacency<W>>>) -> Self {
        Self { ranges, blocks }
    }

    /// The number of vertices.
    pub fn count(&self) -> usize {
        self.ranges.vertices()
    }

    /// The list of a vertex.
    #[inline(always)]
    pub fn of(&self, vertex: u32) -> &[Neighbour<W>] {
        self.blocks[self.ranges.block_of(vertex)].of(vertex)
    }

    /// Fetches where a vertex's list is.
    #[inline(always)]
    pub(super) fn fetch(&self, vertex: u32) {
        self.blocks[self.ranges.block_of(vertex)].fetch(vertex);
    }

    /// Every link.
    pub fn links(&self) -> impl Iterator<Item = &Neighbour<W>> {
        self.blocks.iter().flat_map(|block| &block.neighbours)
    }
}

/// Does jobs `0..count` with one state for each thread, and returns the states.
pub(super) fn share_out<S: Send>(
    count: usize,
    start: impl Fn() -> S + Sync,
    work: impl Fn(&mut S, usize) + Sync,
) -> Vec<S> {
    let next = AtomicUsize::new(0);
    let on_thread = |_| {
        let mut state = start();
        let claimed = std::iter::repeat_with(|| next.fetch_add(1, Relaxed)).take_while(|&job| job < count);
        claimed.for_each(|job| work(&mut state, job));
        state
    };
    (0..rayon::current_num_threads().min(count)).into_par_iter().map(on_thread).collect()
}
