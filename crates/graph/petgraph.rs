//! To and from petgraph's graphs. It needs the feature `petgraph`.

use ::petgraph::EdgeType;
use ::petgraph::graph::{DiGraph, IndexType, NodeIndex};
use ::petgraph::visit::EdgeRef;
use tindra_core::expr::{col, lit};
use tindra_core::{Cell, Session, column};
use tindra_model::Result;
use tindra_model::feature::label_texts;
use tindra_model::vector::finite_numbers;

use crate::{Graph, VertexId};

impl Graph {
    /// A graph whose ids are the nodes' indices. `node` gives the vertex column `value`, and `edge` the edge column
    /// `weight`. An undirected graph has each edge both ways.
    pub fn from_petgraph<N, E, T: EdgeType, I: IndexType, A: Cell, B: Cell>(
        session: &Session,
        graph: &::petgraph::Graph<N, E, T, I>,
        node: impl Fn(&N) -> A,
        edge: impl Fn(&E) -> B,
    ) -> Result<Self> {
        let vertices = session.from_columns([
            ("id", column(0..graph.node_count() as i64)),
            ("value", column(graph.node_weights().map(node))),
        ])?;
        let edges = session.from_columns([
            ("src", column(graph.edge_references().map(|edge| edge.source().index() as i64))),
            ("dst", column(graph.edge_references().map(|edge| edge.target().index() as i64))),
            ("weight", column(graph.edge_weights().map(edge))),
        ])?;
        Self::new(vertices, edges).and_then(|built| if graph.is_directed() { Ok(built) } else { built.undirected() })
    }

    /// A petgraph whose nodes are the ids, in order. Its edges have the numbers of `weight_col`, or else 1.
    pub fn to_petgraph(&self, weight_col: Option<&str>) -> Result<DiGraph<VertexId, f64>> {
        let (indexed, mut graph) = (self.indexed()?, DiGraph::new());
        label_texts(indexed.vertices.ids())?.iter().flatten().for_each(|id| _ = graph.add_node(id.into()));
        for batch in self
            .edges()?
            .select([col("src"), col("dst"), weight_col.map_or(lit(1.0), col).alias("weight")])?
            .stable()
            .batches()?
        {
            let batch = batch?;
            let [src, dst] = [0, 1].map(|end| indexed.vertices.indices(batch.column(end), "id"));
            for ((src, dst), &weight) in src?.into_iter().zip(dst?).zip(&finite_numbers(
                batch.column(2),
                "weight",
                weight_col.unwrap_or_default(),
            )?) {
                graph.add_edge(NodeIndex::from(src), NodeIndex::from(dst), weight);
            }
        }
        Ok(graph)
    }
}
