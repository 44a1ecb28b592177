//! The built-in algorithms, each a method of [`Graph`](crate::Graph).

mod bfs;
mod components;
mod frontier;
mod pagerank;
mod sssp;

pub use bfs::{Bfs, ShortestPaths};
pub use pagerank::PageRank;
pub use sssp::Sssp;

tindra_model::choices! {
    /// Which paths a distance is measured along.
    pub enum PathDirection {
        /// From the source or landmark to each vertex.
        From = "from",
        /// From each vertex to the source or landmark.
        To = "to",
        /// Along edges either way.
        Undirected = "undirected",
    }
}
