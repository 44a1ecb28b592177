//! Hop counts by breadth-first search, one pass a level. Visited vertices are one bit each, so the test that
//! every edge needs stays in cache.

use serde::{Deserialize, Serialize};
use tindra_core::pass::{Partition, Pass, Reduce};
use tindra_kernels::graph::{Adjacency, Visited};
use tindra_model::Result;

use super::Frontier;
use crate::build::{Lists, Traversable};

/// -1 where there is no path.
pub(super) fn hops(graph: &Traversable<()>, source: u32) -> Result<Vec<i64>> {
    let (neighbours, count) = (&graph.blocks, graph.vertices.count());
    let (mut hops, mut found) = (vec![-1i64; count], vec![source]);
    let mut level = Expand { frontier: Frontier::new(graph), visited: Visited::new(count), words: 0 };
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
        level.words =
            if 8.0 * level.frontier.size() as f64 * graph.mean_degree > count as f64 { count.div_ceil(64) } else { 0 };
        let heard;
        (found, heard) = neighbours.run(&level)?;
        level.visited.list_new(&heard, &mut found);
    }
    Ok(hops)
}

#[derive(Serialize, Deserialize)]
struct Expand {
    frontier: Frontier,
    visited: Visited,
    /// If not 0, the frontier is large, and neighbours are marked in this many words rather than listed.
    words: usize,
}

impl Reduce for Expand {
    /// The next level, perhaps with repeats; and a bit for each neighbour that was marked.
    type Output = (Vec<u32>, Vec<u64>);

    fn zero(&self) -> Self::Output {
        (vec![], vec![0; self.words])
    }

    fn merge(&self, (found, heard): &mut Self::Output, later: Self::Output) -> Result<()> {
        found.extend(later.0);
        heard.iter_mut().zip(later.1).for_each(|(ours, theirs)| *ours |= theirs);
        Ok(())
    }
}

impl Pass for Expand {
    type Block = Lists<()>;
    type Scratch = ();
    const ANY_ORDER: bool = true;

    fn add(&self, (found, heard): &mut Self::Output, block: &Lists<()>, at: Partition, _: &mut ()) -> Result<()> {
        match self.words {
            0 => block.expand(self.frontier.of_block(at.index), &self.visited, found),
            _ => block.mark(self.frontier.of_block(at.index), heard),
        }
        Ok(())
    }

    fn partitions(&self) -> Option<&[usize]> {
        Some(self.frontier.blocks())
    }

    fn is_light(&self) -> bool {
        self.frontier.is_light(1)
    }

    fn blocks_at_once(&self) -> usize {
        self.frontier.blocks_at_once()
    }

    fn fetch<'a>(&self, blocks: impl Iterator<Item = (&'a Lists<()>, usize)> + Clone) {
        Adjacency::fetch_all(blocks.map(|(lists, index)| (&**lists, self.frontier.of_block(index))), |_| {});
    }
}

tindra_core::register! { pass: Expand; }
