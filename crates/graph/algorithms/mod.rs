//! The built-in algorithms, each a method of [`Graph`](crate::Graph).

mod betweenness;
mod bfs;
mod communities;
mod components;
mod degrees;
mod frontier;
mod pagerank;
mod paths;
mod ranking;
mod sssp;
mod triangles;

pub use betweenness::Betweenness;
pub use communities::Louvain;
pub(crate) use frontier::Frontier;
pub use pagerank::PageRank;
pub use paths::{Bfs, ShortestPaths, Sources, Sssp};
pub use triangles::ClusteringCoefficient;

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

tindra_model::choices! {
    /// Which edges of a vertex are meant.
    pub enum EdgeDirection {
        /// Those that end at it.
        In = "in",
        /// Those that start at it.
        Out = "out",
        /// All of them; a loop twice.
        Both = "both",
    }
}

impl EdgeDirection {
    /// The paths that leave a vertex by these edges.
    pub(crate) fn as_paths(self) -> PathDirection {
        match self {
            Self::In => PathDirection::To,
            Self::Out => PathDirection::From,
            Self::Both => PathDirection::Undirected,
        }
    }
}
