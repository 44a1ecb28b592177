//! The steps that traversals take on adjacency lists.
//!
//! A step writes what it finds into the shared state at once, so that blocks in the same process do not
//! repeat each other's findings, and also reports it, for a driver that holds another copy of the state.

use std::sync::atomic::AtomicU64;
use std::sync::atomic::Ordering::Relaxed;

use serde::{Deserialize, Serialize};

use super::Adjacency;
use crate::cpu::prefetch;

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

/// The shortest distance known for each vertex. Non-negative doubles order as their bits do.
#[derive(Debug, Serialize, Deserialize)]
pub struct Distances(Vec<AtomicU64>);

impl Distances {
    /// Asks for a vertex's distance to be in cache.
    #[inline(always)]
    pub fn fetch(&self, vertex: u32) {
        prefetch(&self.0, vertex as usize);
    }

    /// Every vertex infinitely far.
    pub fn new(vertices: usize) -> Self {
        Self((0..vertices).map(|_| AtomicU64::new(f64::INFINITY.to_bits())).collect())
    }

    /// The distance of every vertex.
    pub fn into_vec(self) -> Vec<f64> {
        self.0.into_iter().map(|bits| f64::from_bits(bits.into_inner())).collect()
    }

    /// The distance of a vertex.
    #[inline]
    pub fn get(&self, vertex: u32) -> f64 {
        f64::from_bits(self.0[vertex as usize].load(Relaxed))
    }

    /// Records a distance unless a shorter one is known. Returns whether it is now the vertex's distance.
    #[inline]
    pub fn offer(&mut self, vertex: u32, distance: f64) -> bool {
        let known = self.0[vertex as usize].get_mut();
        *known = distance.to_bits().min(*known);
        *known == distance.to_bits()
    }
}

impl Adjacency<f64> {
    /// Appends each neighbour of `frontier` that an edge brings nearer, with its new distance.
    pub fn relax(&self, frontier: &[u32], distances: &Distances, improved: &mut Vec<(u32, f64)>) {
        let known = distances.0.as_slice();
        self.visit_fetching(
            frontier,
            |vertex| distances.fetch(vertex),
            |vertex, neighbours| {
                let base = distances.get(vertex);
                for neighbour in neighbours {
                    let (slot, distance) = (&known[neighbour.vertex as usize], base + neighbour.weight);
                    if distance.to_bits() < slot.load(Relaxed) {
                        // A race can keep the longer of two distances: the driver offers them both again.
                        slot.store(distance.to_bits(), Relaxed);
                        improved.push((neighbour.vertex, distance));
                    }
                }
            },
        );
    }

    /// About `count` weights, evenly spread over the block.
    pub fn sample_weights(&self, count: usize) -> impl Iterator<Item = f64> {
        self.neighbours.iter().step_by(self.neighbours.len() / count + 1).map(|neighbour| neighbour.weight)
    }
}
