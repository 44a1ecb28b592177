//! Triangles and clustering coefficients.

use tindra_core::{DataFrame, Phase};
use tindra_kernels::graph::{Weight, Whole};
use tindra_model::Result;
use tindra_model::vector::number_array;

use crate::build::{IntoAdjacency, whole};
use crate::graph::counts;
use crate::{EdgeDirection, Graph};

/// The parameters of [`Graph::clustering_coefficient`].
#[derive(Clone, Debug, Default)]
#[must_use]
pub struct ClusteringCoefficient {
    directed: bool,
}

impl ClusteringCoefficient {
    /// Ignoring direction.
    pub fn new() -> Self {
        Self::default()
    }

    /// Whether each ordered pair of neighbours needs an edge of its own, as in LDBC Graphalytics.
    pub fn directed(self, directed: bool) -> Self {
        Self { directed }
    }
}

impl Graph {
    /// The rank of each vertex by degree, the simple graph of those ranks, and the links among each one's neighbours.
    fn close_triangles<W: Weight>(&self) -> Result<(Vec<u32>, Whole<W>, Vec<u64>)> {
        let graph = self.indexed()?;
        let (ranks, upward) = self.session().timed(Phase::Build, || -> Result<_> {
            let (degrees, ranges) = (self.count_edges(EdgeDirection::Both)?, graph.vertices.ranges());
            let mut order: Vec<u64> =
                degrees.iter().zip(0..).map(|(&degree, vertex)| degree.min(u32::MAX.into()) << 32 | vertex).collect();
            order.sort_unstable();
            let mut ranks = vec![0; order.len()];
            order.into_iter().zip(0..).for_each(|(key, rank)| ranks[key as u32 as usize] = rank);
            let blocks = graph.edges().shuffle(&IntoAdjacency::<W>::upward(ranges, ranks.clone()))?;
            Ok((ranks, whole(ranges, &blocks)?))
        })?;
        let links = self.session().install(|| upward.links_among_neighbours());
        Ok((ranks, upward, links))
    }

    /// Adds `triangles`: the number that each vertex is a corner of. Direction, loops and parallel edges are ignored.
    pub fn triangle_count(&self) -> Result<DataFrame> {
        self.check_outputs(["triangles"])?;
        let (ranks, _, triangles) = self.close_triangles::<()>()?;
        self.result(
            &self.indexed()?.vertices,
            [("triangles", counts(ranks.into_iter().map(|rank| triangles[rank as usize])))],
        )
    }

    /// Adds `clustering_coefficient`: the share of the pairs of a vertex's neighbours that an edge joins, or 0 if it has
    /// fewer than two. Loops and parallel edges are ignored.
    pub fn clustering_coefficient(&self, params: ClusteringCoefficient) -> Result<DataFrame> {
        fn shares<W: Weight>(graph: &Graph, pairs_each: f64) -> Result<Vec<f64>> {
            let (ranks, upward, links) = graph.close_triangles::<W>()?;
            let mut degrees: Vec<usize> = (0..ranks.len() as u32).map(|rank| upward.of(rank).len()).collect();
            upward.links().for_each(|next| degrees[next.vertex as usize] += 1);
            let share = |rank: usize| {
                pairs_each * links[rank] as f64 / (degrees[rank] * degrees[rank].saturating_sub(1)).max(1) as f64
            };
            Ok(ranks.into_iter().map(|rank| share(rank as usize)).collect())
        }
        self.check_outputs(["clustering_coefficient"])?;
        let shares = if params.directed { shares::<u8>(self, 1.0) } else { shares::<()>(self, 2.0) }?;
        self.result(&self.indexed()?.vertices, [("clustering_coefficient", number_array(shares))])
    }
}
