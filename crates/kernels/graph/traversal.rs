//! The steps that breadth-first searches take on adjacency lists.
//!
//! A step writes what it finds into the shared state at once, so that blocks in the same process do not
//! repeat each other's findings, and also reports it, for a driver that holds another copy of the state.

use std::sync::atomic::AtomicU64;
use std::sync::atomic::Ordering::Relaxed;

use serde::{Deserialize, Serialize};

use super::Adjacency;

/// One bit a vertex.
#[derive(Debug, Serialize, Deserialize)]
pub struct Visited(Vec<AtomicU64>);

impl Visited {
    /// No vertex yet.
    pub fn new(vertices: usize) -> Self {
        Self((0..vertices.div_ceil(64)).map(|_| AtomicU64::new(0)).collect())
    }

    /// Appends, ascending, the vertices that are not marked and have a bit among `heard`.
    pub fn list_new(&mut self, heard: &[u64], found: &mut Vec<u32>) {
        for ((seen, heard), first) in self.0.iter_mut().zip(heard).zip((0..=u32::MAX).step_by(64)) {
            let rests = std::iter::successors(Some(heard & !*seen.get_mut()), |rest| Some(rest & rest.wrapping_sub(1)));
            found.extend(rests.take_while(|&rest| rest != 0).map(|rest| first + rest.trailing_zeros()));
        }
    }

    /// Marks a vertex.
    #[inline]
    pub fn insert(&mut self, vertex: u32) {
        *self.0[vertex as usize / 64].get_mut() |= 1 << (vertex % 64);
    }
}

impl Adjacency<()> {
    /// Sets the bit of every neighbour of `frontier`. For a large one that costs less than asking which are new.
    pub fn mark(&self, frontier: &[u32], heard: &mut [u64]) {
        self.visit(frontier, |_, neighbours| {
            neighbours.iter().for_each(|next| heard[next.vertex as usize / 64] |= 1 << (next.vertex % 64))
        });
    }

    /// Appends the unvisited neighbours of `frontier`, which must lie in this block.
    pub fn expand(&self, frontier: &[u32], visited: &Visited, found: &mut Vec<u32>) {
        let words = visited.0.as_slice();
        self.visit(frontier, |_, neighbours| {
            for neighbour in neighbours {
                let (word, bit) = (&words[neighbour.vertex as usize / 64], 1 << (neighbour.vertex % 64));
                let seen = word.load(Relaxed);
                if seen & bit == 0 {
                    // A race can lose a bit, which only repeats a report: the driver marks them all again.
                    word.store(seen | bit, Relaxed);
                    found.push(neighbour.vertex);
                }
            }
        });
    }
}
