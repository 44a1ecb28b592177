//! Hop counts by breadth-first search, one pass a level. Visited vertices are one bit each, so the test that
//! every edge needs stays in cache.

use serde::{Deserialize, Serialize};
use tindra_core::pass::{Partition, Pass, Reduce};
use tindra_kernels::graph::Visited;
use tindra_model::Result;

use super::Frontier;
use crate::build::{Lists, Traversable};

/// -1 where there is no path.
pub(super) fn hops(graph: &Traversable<()>, source: u32) -> Result<Vec<i64>> {
    let (neighbours, count) = (&graph.blocks, graph.vertices.count());
    let (mut hops, mut found) = (vec![-1i64; count], vec![source]);
    let mut level = Expand { frontier: Frontier::new(graph), visited: Visited::new(count) };
    for depth in 0.. {
        found.retain(|&vertex| {
            level.visited.insert(vertex);
            let is_new = hops[vertex as usize] < 0;
            if is_new {
                hops[vertex as usize] = depth;
            }
            is_new
        });
        if !level.frontier.refill(found) {
            break;
        }
        found = neighbours.run(&level)?;
    }
    Ok(hops)
}

#[derive(Serialize, Deserialize)]
struct Expand {
    frontier: Frontier,
    visited: Visited,
}

impl Reduce for Expand {
    /// The next level, perhaps with repeats.
    type Output = Vec<u32>;

    fn zero(&self) -> Vec<u32> {
        vec![]
    }

    fn merge(&self, found: &mut Vec<u32>, later: Vec<u32>) -> Result<()> {
        found.extend(later);
        Ok(())
    }
}

impl Pass for Expand {
    type Block = Lists<()>;
    type Scratch = ();
    const ANY_ORDER: bool = true;

    fn add(&self, found: &mut Vec<u32>, block: &Lists<()>, at: Partition, _: &mut ()) -> Result<()> {
        block.expand(self.frontier.of_block(at.index), &self.visited, found);
        Ok(())
    }

    fn partitions(&self) -> Option<&[usize]> {
        Some(self.frontier.blocks())
    }

    fn is_light(&self) -> bool {
        self.frontier.is_light()
    }
}
