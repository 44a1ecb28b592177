//! PageRank, as users ask for it.

use tindra_core::DataFrame;
use tindra_kernels::graph::Weight;
use tindra_model::param::{Param, Rule};
use tindra_model::vector::number_array;
use tindra_model::{Error, Result};

use super::ranking::{Walk, shares};
use crate::build::Weights;
use crate::id::distinct;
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
    sources: Option<Vec<VertexId>>,
    weights: Option<Weights>,
    spreads_sinks: bool,
}

impl Default for PageRank {
    fn default() -> Self {
        Self { reset_probability: 0.15, max_iter: None, tol: None, sources: None, weights: None, spreads_sinks: false }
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
        self.sources([source])
    }

    /// The same with several vertices, which are equally likely.
    pub fn sources<T: Into<VertexId>>(self, sources: impl IntoIterator<Item = T>) -> Self {
        Self { sources: Some(sources.into_iter().map(Into::into).collect()), ..self }
    }

    /// The surfer picks an edge in proportion to its weight in this column.
    pub fn weight_col(self, weight_col: &str) -> Self {
        Self { weights: Some(Weights::of(weight_col)), ..self }
    }

    /// Whether the surfer jumps, in every round, from a vertex with no edges out. That is the textbook rule; the default
    /// is GraphX's, which gives the same ranks only at convergence.
    pub fn spread_sinks(self, spreads_sinks: bool) -> Self {
        Self { spreads_sinks, ..self }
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
        params.sources.as_ref().map_or(Ok(()), |sources| distinct(sources, "sources"))?;
        self.rank(&params, &[(OUTPUT.into(), params.sources.as_deref().unwrap_or_default())])
    }

    /// Adds `pagerank_ID` for each of the sources: the ranks personalised to that one alone.
    pub fn pagerank_by_source(&self, params: PageRank) -> Result<DataFrame> {
        let sources = params.sources.as_deref().unwrap_or_default();
        distinct(sources, "sources")?;
        self.rank(&params, &Vec::from_iter(sources.chunks(1).map(|source| (format!("{OUTPUT}_{}", source[0]), source))))
    }

    /// A column for each name and its sources.
    fn rank(&self, params: &PageRank, columns: &[(String, &[VertexId])]) -> Result<DataFrame> {
        fn with<W: Weight>(owner: &Graph, params: &PageRank, columns: &[(String, &[VertexId])]) -> Result<DataFrame> {
            let graph = owner.tiles::<W>(params.weights.clone())?;
            let (all, shares) = (
                columns.iter().map(|(_, ids)| graph.vertices.set_of(ids, "source")).collect::<Result<Vec<_>>>()?,
                shares(&graph)?,
            );
            let (rounds, tol) = params.stopping(Walk::total(&all[0], graph.vertices.count()))?;
            let progress = owner.session().progress("PageRank rounds", rounds.saturating_mul(all.len()));
            let walk = |sources: &Vec<u32>| {
                let walk =
                    Walk { reset: params.reset_probability, spreads_sinks: params.spreads_sinks, rounds, tol, sources };
                walk.ranks(&graph, &shares, &progress).map(number_array)
            };
            let ranks = owner.session().install(|| all.iter().map(walk).collect::<Result<Vec<_>>>())?;
            owner.result(&graph.vertices, columns.iter().map(|(name, _)| name).zip(ranks))
        }
        params.stopping(1.0)?;
        self.check_outputs(columns.iter().map(|(name, _)| name))?;
        if params.weights.is_some() { with::<f64>(self, params, columns) } else { with::<()>(self, params, columns) }
    }
}
