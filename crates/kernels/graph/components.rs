//! Connected components by union-find, straight from the edge list.
//!
//! Rem's algorithm with splicing (Patwary, Blair and Manne, 2010) keeps every parent at or below its child,
//! so a root is its component's smallest vertex. Most edges join vertices that already share a parent and
//! cost two loads.

use serde::{Deserialize, Serialize};

use super::edges::EdgeList;
use crate::cpu::prefetch;

/// How many edges ahead parents are fetched.
const LOOKAHEAD: usize = 16;

/// A partition of the vertices.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Components {
    parents: Vec<u32>,
}

impl Components {
    /// Every vertex alone.
    pub fn new(vertices: usize) -> Self {
        Self { parents: (0..vertices as u32).collect() }
    }

    /// Joins the ends of every edge.
    pub fn add(&mut self, edges: &EdgeList) {
        for (edge, (&src, &dst)) in edges.src.iter().zip(&edges.dst).enumerate() {
            // Each end is fetched, and later its parent, since the branches of a join stop the processor looking ahead.
            for ends in [&edges.src, &edges.dst] {
                if let Some(&ahead) = ends.get(edge + 2 * LOOKAHEAD) {
                    prefetch(&self.parents, ahead as usize);
                    prefetch(&self.parents, self.parents[ends[edge + LOOKAHEAD] as usize] as usize);
                }
            }
            join(&mut self.parents, src, dst);
        }
    }

    /// Joins whatever `other` has joined.
    pub fn merge(&mut self, other: &Self) {
        (0..).zip(&other.parents).for_each(|(vertex, &parent)| join(&mut self.parents, vertex, parent));
    }

    /// The smallest vertex of each vertex's component.
    pub fn into_labels(mut self) -> Vec<u32> {
        for vertex in 0..self.parents.len() {
            self.parents[vertex] = self.parents[self.parents[vertex] as usize];
        }
        self.parents
    }
}

#[inline(always)]
fn join(parents: &mut [u32], mut a: u32, mut b: u32) {
    let (mut above_a, mut above_b) = (parents[a as usize], parents[b as usize]);
    while above_a != above_b {
        if above_a < above_b {
            (a, b, above_a, above_b) = (b, a, above_b, above_a);
        }
        parents[a as usize] = above_b;
        if above_a == a {
            return;
        }
        a = above_a;
        above_a = parents[a as usize];
    }
}
