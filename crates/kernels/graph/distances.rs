//! Relaxes the edges of one block.
//!
//! On a map, whose neighbours have nearby ids, most edges stay in their block. A block then follows its own edges for
//! several steps, so that rounds are fewer and longer, and the driver queues only what leaves the block or the window.

use std::sync::atomic::AtomicU64;
use std::sync::atomic::Ordering::Relaxed;

use serde::{Deserialize, Serialize};

use super::Adjacency;
use crate::cpu::prefetch;

/// Vertices, each with a distance.
pub type Reached = Vec<(u32, f64)>;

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

/// The distances within which a block follows its own edges, in steps that it takes nearest first.
#[derive(Clone, Copy, Serialize, Deserialize)]
pub struct Window {
    /// The least distance.
    pub start: f64,
    /// Steps to a unit of distance.
    pub per_unit: f64,
    /// The number of steps.
    pub steps: usize,
}

/// What following edges has led to.
#[derive(Default, Serialize, Deserialize)]
pub struct Relaxation {
    /// Vertices that may have come nearer, and whose edges are still to be relaxed.
    pub waiting: Reached,
    /// Vertices that came nearer and had their edges relaxed.
    pub followed: Reached,
    /// How many times the edges of a vertex were relaxed.
    pub visits: usize,
    /// The vertices of each step of a window; empty between calls.
    #[serde(skip)]
    steps: Vec<Reached>,
}

impl Adjacency<f64> {
    /// Lists each neighbour of `frontier` that an edge brings nearer, with its new distance. That is also written at
    /// once, so that other blocks do not repeat the finding.
    pub fn relax(&self, frontier: &[u32], distances: &Distances, out: &mut Relaxation) {
        let known = distances.0.as_slice();
        out.visits += frontier.len();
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
                        out.waiting.push((neighbour.vertex, distance));
                    }
                }
            },
        );
    }

    /// Relaxes the edges of `frontier`, and of each vertex of the block that comes nearer within the window. Only the
    /// block's own distances are written, so blocks do not race. `followed` is filled only if `lists_followed`.
    pub fn follow(
        &self,
        frontier: &[u32],
        (distances, window): (&Distances, Window),
        lists_followed: bool,
        out: &mut Relaxation,
    ) {
        let (known, own, mut batch) = (distances.0.as_slice(), self.vertices(), vec![]);
        let step_of = |distance: f64| ((distance - window.start) * window.per_unit) as u32 as usize;
        out.steps.resize_with(window.steps, Vec::new);
        frontier.iter().for_each(|&vertex| self.fetch(vertex));
        // Ties from other blocks come once for each edge, and would multiply from block to block.
        let mut starts = frontier.to_vec();
        starts.sort_unstable();
        starts.dedup();
        for vertex in starts {
            prefetch(self.of(vertex), 0);
            let distance = distances.get(vertex);
            out.steps[step_of(distance).min(window.steps - 1)].push((vertex, distance));
        }
        for step in 0..window.steps {
            while !out.steps[step].is_empty() {
                std::mem::swap(&mut batch, &mut out.steps[step]);
                for (vertex, base) in batch.drain(..) {
                    if known[vertex as usize].load(Relaxed) != base.to_bits() {
                        continue;
                    }
                    out.visits += 1;
                    if lists_followed {
                        out.followed.push((vertex, base));
                    }
                    for neighbour in self.of(vertex) {
                        let (next, distance) = (neighbour.vertex, base + neighbour.weight);
                        if distance.to_bits() >= known[next as usize].load(Relaxed) {
                            continue;
                        }
                        let mut queue = &mut out.waiting;
                        if own.contains(&next) {
                            known[next as usize].store(distance.to_bits(), Relaxed);
                            if let Some(within) = out.steps.get_mut(step_of(distance).max(step)) {
                                prefetch(self.of(next), 0);
                                queue = within;
                            }
                        }
                        queue.push((next, distance));
                    }
                }
            }
        }
    }

    /// About `count` links, evenly spread over the block: the weight of each, and whether it leaves the block.
    pub fn sample(&self, count: usize) -> impl Iterator<Item = (f64, bool)> {
        let (own, gap) = (self.vertices(), self.neighbours.len() / count + 1);
        self.neighbours.iter().step_by(gap).map(move |next| (next.weight, !own.contains(&{ next.vertex })))
    }
}
