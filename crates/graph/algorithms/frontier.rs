//! The vertices that a round of a traversal starts from, by block, so that a round costs only what it visits.

use serde::{Deserialize, Serialize};
use tindra_kernels::graph::{Ranges, Weight};

use crate::build::Traversable;

/// Edges that one thread visits sooner than others would wake to help.
const LIGHT_EDGES: usize = 2048;

/// Vertices whose lists are worth fetching together, and the most blocks to take for them.
const TOGETHER: (usize, usize) = (48, 16);

#[derive(Serialize, Deserialize)]
pub(crate) struct Frontier {
    ranges: Ranges,
    by_block: Vec<Vec<u32>>,
    /// The blocks that have vertices.
    blocks: Vec<usize>,
    mean_degree: usize,
    size: usize,
}

impl Frontier {
    pub fn new<W: Weight>(graph: &Traversable<W>) -> Self {
        Self::of(graph.vertices.ranges(), graph.mean_degree as usize)
    }

    pub fn of(ranges: Ranges, mean_degree: usize) -> Self {
        let mean_degree = mean_degree.max(1);
        Self { ranges, by_block: vec![vec![]; ranges.blocks()], blocks: vec![], mean_degree, size: 0 }
    }

    /// Replaces the vertices, and returns whether there are any.
    #[inline]
    pub fn refill(&mut self, vertices: impl IntoIterator<Item = u32>) -> bool {
        self.blocks.drain(..).for_each(|block| self.by_block[block].clear());
        self.size = 0;
        for vertex in vertices {
            let block = self.ranges.block_of(vertex);
            if self.by_block[block].is_empty() {
                self.blocks.push(block);
            }
            self.by_block[block].push(vertex);
            self.size += 1;
        }
        self.blocks.sort_unstable();
        self.size > 0
    }

    pub fn blocks(&self) -> &[usize] {
        &self.blocks
    }

    pub fn of_block(&self, block: usize) -> &[u32] {
        &self.by_block[block]
    }

    pub fn vertices(&self) -> impl Iterator<Item = u32> {
        self.blocks.iter().flat_map(|&block| self.by_block[block].iter().copied())
    }

    pub fn size(&self) -> usize {
        self.size
    }

    pub fn blocks_at_once(&self) -> usize {
        (TOGETHER.0 * self.blocks.len() / self.size.max(1)).clamp(1, TOGETHER.1)
    }

    /// Whether a round that goes on for about `hops` edges is light.
    pub fn is_light(&self, hops: usize) -> bool {
        self.size * self.mean_degree * hops < LIGHT_EDGES
    }
}
