//! PageRank by power iteration, one pass a round.
//!
//! What a vertex sends along each edge is a fixed-point integer, 62 bits for the whole graph's rank. The sums
//! are then exact, so no order or partitioning of the edges changes a bit of the result.

use std::sync::Arc;

use arrow::array::Float64Array;
use rayon::prelude::*;
use serde::{Deserialize, Serialize};
use tindra_core::DataFrame;
use tindra_core::pass::{Partition, Pass, Reduce};
use tindra_kernels::fixed::Scale;
use tindra_kernels::graph::Tiles;
use tindra_model::param::{Param, Rule};
use tindra_model::{Error, Result};

use crate::{Graph, VertexId};

const OUTPUT: &str = "pagerank";
const DEFAULT_TOLERANCE: f64 = 1e-8;
/// The most rounds that running to convergence may take.
const MAX_ROUNDS: usize = 1_000_000;

/// The parameters of [`Graph::pagerank`]. By default it runs to convergence.
#[derive(Clone, Debug)]
#[must_use]
pub struct PageRank {
    reset_probability: f64,
    max_iter: Option<usize>,
    tol: Option<f64>,
    source: Option<VertexId>,
}

impl Default for PageRank {
    fn default() -> Self {
        Self { reset_probability: 0.15, max_iter: None, tol: None, source: None }
    }
}

impl PageRank {
    /// With the default parameters.
    pub fn new() -> Self {
        Self::default()
    }

    /// The chance that the surfer jumps instead of following an edge. The default is 0.15.
    pub fn reset_probability(self, reset_probability: f64) -> Self {
        Self { reset_probability, ..self }
    }

    /// Runs exactly this many rounds, or fewer if `tol` is set too and is met.
    pub fn max_iter(self, max_iter: usize) -> Self {
        Self { max_iter: Some(max_iter), ..self }
    }

    /// Stops when no rank changes by more than this in a round. Without `max_iter`, the default is 1e-8.
    pub fn tol(self, tol: f64) -> Self {
        Self { tol: Some(tol), ..self }
    }

    /// Personalises the ranks: the surfer starts at this vertex and always jumps to it.
    pub fn source(self, source: impl Into<VertexId>) -> Self {
        Self { source: Some(source.into()), ..self }
    }

    /// The most rounds, and the change at which to stop.
    fn stopping(&self, total_rank: f64) -> Result<(usize, f64)> {
        Rule::Between(1e-6, 1.0).check("reset_probability", &self.reset_probability.to_json())?;
        Rule::Above(0.0).check("tol", &self.tol.to_json())?;
        if let Some(rounds) = self.max_iter {
            return Ok((rounds, self.tol.unwrap_or(f64::NEG_INFINITY)));
        }
        // After this many rounds only rounding can still move a rank by more than the tolerance.
        let tol = self.tol.unwrap_or(DEFAULT_TOLERANCE);
        match ((tol / (2.0 * total_rank)).ln() / (-self.reset_probability).ln_1p()) as usize {
            rounds @ ..MAX_ROUNDS => Ok((rounds + 2, tol)),
            _ => Err(Error::parameter(format!(
                "converging could take over {MAX_ROUNDS} rounds; raise reset_probability or set max_iter"
            ))),
        }
    }
}

impl Graph {
    /// Adds `pagerank`, as GraphX computes it. The ranks sum to the number of vertices, or to 1 if personalised.
    ///
    /// Rank that reaches a vertex with no edges out is lost during the rounds, and the ranks are rescaled at the
    /// end. At convergence, that equals having the surfer jump from such a vertex.
    pub fn pagerank(&self, params: PageRank) -> Result<DataFrame> {
        params.stopping(1.0)?;
        self.check_outputs([OUTPUT])?;
        let graph = self.indexed()?;
        let source = params.source.as_ref().map(|id| graph.vertices.index_of(id, "source")).transpose()?;
        let (count, tiles) = (graph.vertices.count(), self.tiles()?);
        let total = if source.is_some() { 1.0 } else { count as f64 };
        let ((rounds, tol), scale, reset) =
            (params.stopping(total.max(1.0))?, Scale::new(total, 62), params.reset_probability);
        let start = |vertex: usize| f64::from(source.is_none_or(|source| source as usize == vertex));

        let shares: Vec<f64> =
            tiles.run(&OutDegrees { vertices: count })?.into_iter().map(|degree| 1.0 / degree.max(1) as f64).collect();
        let mut ranks: Vec<f64> = (0..count).map(start).collect();
        let mut round = Gather {
            sent: ranks.iter().zip(&shares).map(|(rank, share)| scale.to_units(rank * share) as u64).collect(),
        };
        let (progress, block) =
            (self.session().progress("PageRank rounds", rounds), graph.vertices.ranges().block_size());
        let unit = (1.0 - reset) * scale.value_of(1.0);
        self.session().install(|| {
            for _ in 0..rounds {
                let received = tiles.run(&round)?;
                let blocks =
                    (received, ranks.par_chunks_mut(block), round.sent.par_chunks_mut(block), shares.par_chunks(block));
                let changes = blocks.into_par_iter().enumerate().map(|(index, (received, ranks, sent, shares))| {
                    let mut changed = false;
                    for (offset, (((received, rank), sent), share)) in
                        received.into_iter().zip(ranks).zip(sent).zip(shares).enumerate()
                    {
                        let next = reset * start(index * block + offset) + unit * received as i64 as f64;
                        changed |= (next - *rank).abs() > tol;
                        (*rank, *sent) = (next, scale.to_units(next * share) as u64);
                    }
                    changed
                });
                progress.advance(1);
                if !changes.reduce(|| false, |a, b| a | b) {
                    break;
                }
            }
            Ok::<_, Error>(())
        })?;
        let factor = total / scale.value_of(ranks.iter().map(|&rank| scale.to_units(rank)).sum::<i64>() as f64);
        ranks.iter_mut().for_each(|rank| *rank *= factor);
        graph.vertices.with_results(self.session(), [(OUTPUT.into(), Arc::new(Float64Array::from(ranks)) as _)])
    }
}

#[derive(Serialize, Deserialize)]
struct OutDegrees {
    vertices: usize,
}

impl Reduce for OutDegrees {
    type Output = Vec<u64>;

    fn zero(&self) -> Vec<u64> {
        vec![0; self.vertices]
    }

    fn merge(&self, degrees: &mut Vec<u64>, later: Vec<u64>) -> Result<()> {
        degrees.iter_mut().zip(later).for_each(|(ours, theirs)| *ours += theirs);
        Ok(())
    }
}

impl Pass for OutDegrees {
    type Block = Tiles;
    type Scratch = ();
    const ANY_ORDER: bool = true;

    fn add(&self, degrees: &mut Vec<u64>, tiles: &Tiles, _: Partition, _: &mut ()) -> Result<()> {
        tiles.count_other_ends(degrees);
        Ok(())
    }
}

#[derive(Serialize, Deserialize)]
struct Gather {
    /// What each vertex sends along each of its edges.
    sent: Vec<u64>,
}

impl Reduce for Gather {
    /// What each vertex receives, block by block.
    type Output = Vec<Vec<u64>>;

    fn zero(&self) -> Self::Output {
        vec![]
    }

    fn merge(&self, received: &mut Self::Output, later: Self::Output) -> Result<()> {
        received.extend(later);
        Ok(())
    }
}

impl Pass for Gather {
    type Block = Tiles;
    type Scratch = ();

    fn add(&self, received: &mut Self::Output, tiles: &Tiles, _: Partition, _: &mut ()) -> Result<()> {
        received.push(tiles.gather(&self.sent));
        Ok(())
    }
}
