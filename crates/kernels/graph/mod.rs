//! Graph kernels over dense 32-bit vertex indices.
//!
//! Edges arrive as [`EdgeList`]s in any order. One radix step ([`Ranges::scatter`]) sends each to the block
//! of its key vertex, and a counting sort that fits in cache turns a block into [`Adjacency`] lists for
//! traversals or [`Tiles`] for sums over all edges. Algorithms that wander between blocks take the [`Whole`] graph.

mod adjacency;
mod betweenness;
mod components;
mod cores;
mod distances;
mod edges;
mod interner;
mod louvain;
mod ranks;
mod strong;
mod tiles;
mod traversal;
mod triangles;
mod whole;

pub use adjacency::{Adjacency, Neighbour};
pub use betweenness::UNITS as BETWEENNESS_UNITS;
pub use components::Components;
pub use distances::{Distances, Reached, Relaxation, Window};
pub use edges::{EdgeList, Link, Presence, Ranges, Weight, narrow_into};
pub use interner::{Interner, Keys};
pub use ranks::RankStep;
pub use tiles::Tiles;
pub use traversal::Visited;
pub use whole::Whole;
