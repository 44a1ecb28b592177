//! Graph kernels over dense 32-bit vertex indices.
//!
//! Edges arrive as [`EdgeList`]s in any order. One radix step ([`Ranges::scatter`]) sends each to the block
//! of its key vertex, and a counting sort that fits in cache turns a block into [`Adjacency`] lists for
//! traversals or [`Tiles`] for sums over all edges.

mod adjacency;
mod components;
mod edges;
mod tiles;

pub use adjacency::{Adjacency, Distances, Visited};
pub use components::Components;
pub use edges::{EdgeList, Link, Presence, Ranges, Weight, narrow_into};
pub use tiles::Tiles;
