//! Triangles and clustering coefficients.

use std::marker::PhantomData;

use serde::{Deserialize, Serialize};
use tindra_core::{DataFrame, Phase};
use tindra_kernels::graph::{Weight, Whole};
use tindra_model::Result;
use tindra_model::vector::number_array;

use crate::build::{Gathered, IntoAdjacency, OnWhole};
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

#[derive(Serialize, Deserialize)]
struct Close<W> {
    counts_neighbours: bool,
    weight: PhantomData<W>,
}

impl<W: Weight> OnWhole for Close<W> {
    type Weight = W;
    /// A share of the links among each vertex's neighbours, and in the first share perhaps their number.
    type Output = (Vec<u64>, Vec<u32>);

    const DIVIDES: bool = true;

    fn run(&self, upward: &Whole<W>, part: usize, parts: usize) -> Self::Output {
        let mut degrees = vec![];
        if self.counts_neighbours && part == 0 {
            degrees.extend((0..upward.count() as u32).map(|rank| upward.of(rank).len() as u32));
            upward.links().for_each(|next| degrees[next.vertex as usize] += 1);
        }
        (upward.links_among_neighbours(part, parts), degrees)
    }
}

tindra_core::register! { tasks: Gathered<Close<()>>, Gathered<Close<u8>>; }

impl Graph {
    /// The rank of each vertex by degree; and for each rank the links among its neighbours, and their number if asked.
    fn close_triangles<W: Weight>(&self, counts_neighbours: bool) -> Result<(Vec<u32>, Vec<u64>, Vec<u32>)> {
        let graph = self.indexed()?;
        let (ranks, upward) = self.session().timed(Phase::Build, || -> Result<_> {
            let (degrees, ranges) = (self.count_edges(EdgeDirection::Both)?, graph.vertices.ranges());
            let mut order: Vec<u64> =
                degrees.iter().zip(0..).map(|(&degree, vertex)| degree.min(u32::MAX.into()) << 32 | vertex).collect();
            order.sort_unstable();
            let mut ranks = vec![0; order.len()];
            order.into_iter().zip(0..).for_each(|(key, rank)| ranks[key as u32 as usize] = rank);
            let blocks = graph.edges().shuffle(IntoAdjacency::<W>::upward(ranges, ranks.clone()))?;
            Ok((ranks, blocks))
        })?;
        let mut parts =
            self.on_blocks(graph.vertices.ranges(), &upward, Close::<W> { counts_neighbours, weight: PhantomData })?;
        let (mut links, degrees) = parts.remove(0);
        parts.into_iter().for_each(|(part, _)| links.iter_mut().zip(part).for_each(|(ours, theirs)| *ours += theirs));
        Ok((ranks, links, degrees))
    }

    /// Adds `triangles`: the number that each vertex is a corner of. Direction, loops and parallel edges are ignored.
    pub fn triangle_count(&self) -> Result<DataFrame> {
        self.check_outputs(["triangles"])?;
        let (ranks, triangles, _) = self.close_triangles::<()>(false)?;
        self.result(
            &self.indexed()?.vertices,
            [("triangles", counts(ranks.into_iter().map(|rank| triangles[rank as usize])))],
        )
    }

    /// Adds `clustering_coefficient`: the share of the pairs of a vertex's neighbours that an edge joins, or 0 if it has
    /// fewer than two. Loops and parallel edges are ignored.
    pub fn clustering_coefficient(&self, params: ClusteringCoefficient) -> Result<DataFrame> {
        fn shares<W: Weight>(graph: &Graph, pairs_each: f64) -> Result<Vec<f64>> {
            let (ranks, links, degrees) = graph.close_triangles::<W>(true)?;
            let pairs = |degree: u64| (degree * degree.saturating_sub(1)).max(1) as f64;
            let share = |rank: usize| pairs_each * links[rank] as f64 / pairs(degrees[rank].into());
            Ok(ranks.into_iter().map(|rank| share(rank as usize)).collect())
        }
        self.check_outputs(["clustering_coefficient"])?;
        let shares = if params.directed { shares::<u8>(self, 1.0) } else { shares::<()>(self, 2.0) }?;
        self.result(&self.indexed()?.vertices, [("clustering_coefficient", number_array(shares))])
    }
}
