//! Tindra's graphs: a [`Graph`] from vertex and edge frames, and algorithms whose results are frames.
//!
//! Edges live in partitions and are reached only through passes. Per-vertex state lives on the driver.

mod algorithms;
mod build;
mod generate;
mod graph;
mod id;
mod motif;
mod operators;
mod partition;
#[cfg(feature = "petgraph")]
mod petgraph;
mod pregel;
mod saved;

pub use algorithms::{
    Betweenness, Bfs, ClusteringCoefficient, EdgeDirection, Louvain, PageRank, PathDirection, ShortestPaths, Sources,
    Sssp,
};
pub use graph::{Graph, MissingVertices};
pub use id::VertexId;
pub use partition::PartitionStrategy;
pub use pregel::{Aggregate, Aggregates, EdgeValue, Messages, Pregel, Program, Triplet, program};
