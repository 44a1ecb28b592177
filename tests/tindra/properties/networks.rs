//! Small graphs.

use petgraph::algo::dijkstra;
use petgraph::graph::{DiGraph, NodeIndex};
use proptest::prelude::*;
use tindra::arrow::array::ArrayRef;
use tindra::prelude::*;

use crate::support::*;

/// A graph with loops, parallel edges, sinks and isolated vertices. Ids rise with the index.
#[derive(Clone, Debug)]
pub struct Sample {
    pub vertices: usize,
    pub edges: Vec<(usize, usize, f64)>,
    pub style: usize,
    pub partitions: usize,
}

pub fn samples() -> impl Strategy<Value = Sample> {
    sized(300, 3)
}

/// Small enough for naive references, with many triangles.
pub fn dense_samples() -> impl Strategy<Value = Sample> {
    sized(90, 6)
}

fn sized(most: usize, degree: usize) -> impl Strategy<Value = Sample> {
    let weight = || prop_oneof![Just(0.0), 0.0..10.0, (0.0..40.0).prop_map(f64::exp2)];
    (1..most).prop_flat_map(move |vertices| {
        (prop::collection::vec((0..vertices, 0..vertices, weight()), 0..degree * vertices), 0..5usize, 1..6usize)
            .prop_map(move |(edges, style, partitions)| Sample { vertices, edges, style, partitions })
    })
}

impl Sample {
    pub fn id(&self, vertex: usize) -> String {
        let vertex = vertex as i64;
        match self.style {
            0 => vertex.to_string(),
            1 => (3 * vertex + 7).to_string(),
            2 => (vertex << 24).to_string(),
            3 => ((vertex - 50) << 50).to_string(),
            _ => format!("v{vertex:04}"),
        }
    }

    pub fn ids(&self, vertices: impl Iterator<Item = usize>) -> ArrayRef {
        let ids = vertices.map(|vertex| self.id(vertex));
        if self.style < 4 { column(ids.map(|id| id.parse::<i64>().unwrap())) } else { texts(ids) }
    }

    pub fn graph(&self, session: &Session) -> Graph {
        let edges = table([
            ("src", self.ids(self.edges.iter().map(|edge| edge.0))),
            ("dst", self.ids(self.edges.iter().map(|edge| edge.1))),
            ("weight", column(self.edges.iter().map(|edge| edge.2))),
        ]);
        let vertices = session.from_columns([("id", self.ids((0..self.vertices).rev()))]).unwrap();
        Graph::new(vertices, partitioned(session, &edges, self.partitions)).unwrap()
    }

    pub fn petgraph_distances(&self, direction: PathDirection, cost: impl Fn(f64) -> f64) -> Vec<Option<f64>> {
        let mut graph = DiGraph::<(), f64>::new();
        let nodes: Vec<NodeIndex> = (0..self.vertices).map(|_| graph.add_node(())).collect();
        for &(src, dst, weight) in &self.edges {
            if direction != PathDirection::To {
                graph.add_edge(nodes[src], nodes[dst], weight);
            }
            if direction != PathDirection::From {
                graph.add_edge(nodes[dst], nodes[src], weight);
            }
        }
        let found = dijkstra(&graph, nodes[0], None, |edge| cost(*edge.weight()));
        nodes.iter().map(|node| found.get(node).copied()).collect()
    }
}
