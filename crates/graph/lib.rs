//! Tindra's graphs: a [`Graph`] from vertex and edge frames, and algorithms whose results are frames.
//!
//! Edges live in partitions and are reached only through passes. Per-vertex state lives on the driver.

mod algorithms;
mod build;
mod graph;
mod id;

pub use algorithms::{Bfs, PageRank, PathDirection, ShortestPaths, Sssp};
pub use graph::{Graph, MissingVertices};
pub use id::VertexId;
