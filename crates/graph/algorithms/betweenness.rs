//! How many shortest paths pass through each vertex.

use serde::{Deserialize, Serialize};
use tindra_core::{DataFrame, Progress};
use tindra_kernels::graph::{BETWEENNESS_UNITS, Whole};
use tindra_kernels::random::{Purpose, Stream};
use tindra_model::vector::number_array;
use tindra_model::{Error, Result};

use crate::build::{Gathered, OnWhole, Order};
use crate::{Graph, PathDirection};

/// The parameters of [`Graph::betweenness`].
#[derive(Clone, Debug, Default)]
#[must_use]
pub struct Betweenness {
    undirected: bool,
    normalized: bool,
    samples: Option<usize>,
    seed: u64,
}

impl Betweenness {
    /// Exact, along the direction of the edges. That takes a search from every vertex.
    pub fn new() -> Self {
        Self::default()
    }

    /// Whether paths take edges either way. Each pair of vertices then counts once.
    pub fn undirected(self, undirected: bool) -> Self {
        Self { undirected, ..self }
    }

    /// Whether to divide by the number of pairs of other vertices.
    pub fn normalized(self, normalized: bool) -> Self {
        Self { normalized, ..self }
    }

    /// Estimates from searches from this many random vertices.
    pub fn samples(self, samples: usize) -> Self {
        Self { samples: Some(samples), ..self }
    }

    /// The seed of those vertices. The default is 0.
    pub fn seed(self, seed: u64) -> Self {
        Self { seed, ..self }
    }
}

#[derive(Serialize, Deserialize)]
struct Searches {
    sources: Vec<u32>,
    #[serde(skip)]
    progress: Option<Progress>,
}

impl OnWhole for Searches {
    type Weight = ();
    type Output = Vec<u128>;

    const DIVIDES: bool = true;

    fn run(&self, graph: &Whole<()>, part: usize, parts: usize) -> Vec<u128> {
        let sources = Vec::from_iter(self.sources.iter().copied().skip(part).step_by(parts));
        graph.betweenness(&sources, || self.progress.iter().for_each(|progress| progress.advance(1)))
    }
}

tindra_core::register! { tasks: Gathered<Searches>; }

impl Graph {
    /// Adds `betweenness`: each vertex's share of the paths of fewest edges between two others, summed over all pairs.
    /// Loops and parallel edges are ignored.
    pub fn betweenness(&self, params: Betweenness) -> Result<DataFrame> {
        if params.samples == Some(0) {
            return Err(Error::parameter("samples must be at least 1"));
        }
        self.check_outputs(["betweenness"])?;
        let direction = if params.undirected { PathDirection::Undirected } else { PathDirection::From };
        let graph = self.lists::<()>(None, direction, Order::Simple)?;
        let vertices = &graph.vertices;
        let (mut sources, draws): (Vec<u32>, _) =
            ((0..vertices.count() as u32).collect(), Stream::new(params.seed, Purpose::Sources));
        if let Some(samples) = params.samples.filter(|&samples| samples < vertices.count()) {
            sources.select_nth_unstable_by_key(samples, |&vertex| draws.bits(vertex.into()));
            sources.truncate(samples);
        }
        let (searched, count) = (sources.len(), vertices.count() as f64);
        let searches = Searches { progress: Some(self.session().progress("searches", searched)), sources };
        let parts = self.on_blocks(vertices.ranges(), &graph.blocks, searches)?;
        let totals = (0..vertices.count())
            .map(|vertex| parts.iter().map(|part| part[vertex]).sum::<u128>() as f64 / BETWEENNESS_UNITS);
        let pairs = if params.normalized {
            ((count - 1.0) * (count - 2.0)).max(1.0)
        } else {
            1.0 + f64::from(params.undirected)
        };
        let factor = count / searched as f64 / pairs;
        self.result(vertices, [("betweenness", number_array(totals.map(|total| total * factor).collect::<Vec<_>>()))])
    }
}
