//! Programs of the user's own.

use serde::{Deserialize, Serialize};
use tindra::pass::Backend;
use tindra::prelude::*;

use crate::support::*;

/// Spreads the least value, adding each edge's on the way.
#[derive(Serialize, Deserialize)]
struct Least;

impl Messages for Least {
    type Vertex = f64;
    type Edge = f64;
    type Message = f64;

    fn send(&self, triplet: Triplet<f64, f64>) -> Option<f64> {
        Some(triplet.sender + triplet.edge).filter(|offer| offer < triplet.receiver)
    }

    fn merge(&self, a: f64, b: f64) -> f64 {
        a.min(b)
    }
}

impl Program for Least {
    fn update(&self, value: &mut f64, offer: Option<f64>, _: &mut Aggregates) -> bool {
        offer.map(|offer| *value = offer).is_some()
    }
}

/// PageRank that spreads the rank of sinks, until no rank moves. A vertex has its rank and its number of edges out.
#[derive(Serialize, Deserialize)]
struct Ranks {
    sunk: f64,
}

impl Messages for Ranks {
    type Vertex = (f64, f64);
    type Edge = ();
    type Message = f64;

    fn send(&self, triplet: Triplet<(f64, f64), ()>) -> Option<f64> {
        Some(triplet.sender.0 / triplet.sender.1)
    }

    fn merge(&self, a: f64, b: f64) -> f64 {
        a + b
    }
}

impl Program for Ranks {
    fn update(&self, (rank, degree): &mut (f64, f64), received: Option<f64>, totals: &mut Aggregates) -> bool {
        let next = 0.15 + 0.85 * (received.unwrap_or(0.0) + self.sunk);
        totals.add("change", (next - std::mem::replace(rank, next)).abs());
        totals.add("sunk", if *degree == 0.0 { next } else { 0.0 });
        true
    }

    fn conclude(&mut self, totals: &Aggregates) -> bool {
        self.sunk = totals.get("sunk").sum / totals.get("sunk").count as f64;
        totals.get("change").max > 1e-9
    }
}

fn hubs(session: &Session) -> Graph {
    Graph::rmat(session, 9, 2000, 1).unwrap().map_edges("weight", expr("(src * 7 + dst) % 10 / 3")).unwrap()
}

#[test]
fn a_program_finds_the_built_in_distances_in_every_direction() {
    let graph = hubs(&session());
    let ids = values::<i64>(&graph.vertices().unwrap(), "id");
    for (edges, paths) in [
        (EdgeDirection::Out, PathDirection::From),
        (EdgeDirection::In, PathDirection::To),
        (EdgeDirection::Both, PathDirection::Undirected),
    ] {
        let expected = values::<Option<f64>>(&graph.sssp(Sssp::new(ids[0]).direction(paths)).unwrap(), "distance");
        for params in [Pregel::new(), Pregel::new().active([ids[0]])] {
            let start = ids.iter().map(|&id| if id == ids[0] { 0.0 } else { f64::INFINITY }).collect();
            let found = graph.pregel(Least, start, params.direction(edges)).unwrap();
            assert_eq!(
                Vec::from_iter(found.into_iter().map(|distance| distance.is_finite().then_some(distance))),
                expected
            );
        }
    }
}

#[test]
fn aggregates_steer_a_program_to_the_same_bits_anywhere() {
    let rank = |session: tindra::SessionBuilder, partitions| {
        let graph = hubs(&session.build().unwrap()).partition_by(PartitionStrategy::Hash, partitions).unwrap();
        let start = values::<f64>(&graph.out_degrees().unwrap(), "out_degree")
            .into_iter()
            .map(|degree| (1.0, degree))
            .collect();
        Vec::from_iter(
            graph.pregel(Ranks { sunk: 0.0 }, start, Pregel::new()).unwrap().into_iter().map(|vertex| vertex.0),
        )
    };
    let ranks = rank(Session::builder().threads(1), 1);
    assert_close(&ranks, &values::<f64>(&hubs(&session()).pagerank(PageRank::new()).unwrap(), "pagerank"), 1e-6);
    assert_eq!(rank(Session::builder().threads(5), 7), ranks);
    assert_eq!(rank(Session::builder().backend(Backend::Serialising).memory_limit(0), 3), ranks);
}

#[test]
fn messages_are_aggregated_once_and_mistakes_are_named() {
    let graph = Graph::from_edges(frame([
        ("src", column([1, 1, 2])),
        ("dst", column([2, 3, 3])),
        ("gain", column([-1.0, 5.0, -4.0])),
    ]))
    .unwrap();
    let send = |params: Pregel| graph.aggregate_messages(Least, vec![0.0, 1.0, 9.0], params.edge_col("gain"));
    assert_eq!(send(Pregel::new()).unwrap(), [None, Some(-1.0), Some(-3.0)]);
    assert_eq!(send(Pregel::new().active([1])).unwrap(), [None, Some(-1.0), Some(5.0)]);
    assert_fails(send(Pregel::new().active([4])), ["\"4\"", "not a vertex"]);
    assert_fails(graph.pregel(Least, vec![0.0; 3], Pregel::new()), ["edges", "no column \"weight\""]);
    assert_fails(graph.pregel(Least, vec![0.0], Pregel::new()), ["1 values for 3 vertices"]);
}

/// Deep enough to overflow any recursion, and to show a superstep that cost in proportion to all vertices.
#[test]
fn a_long_path_is_walked_to_its_end() {
    let count = 100_000;
    let path = Graph::grid(&session(), 1, count).unwrap().map_edges("weight", lit(1.0)).unwrap();
    let start = (0..count).map(|id| if id == 0 { 0.0 } else { f64::INFINITY }).collect();
    assert!(path.pregel(Least, start, Pregel::new().active([0])).unwrap().into_iter().eq((0..count).map(f64::from)));
    assert_eq!(path.path(Sources::new([0]), count - 1).unwrap().count().unwrap(), count as usize);
    assert!(
        values::<i64>(&path.undirected().unwrap().strongly_connected_components().unwrap(), "component")
            .iter()
            .all(|&id| id == 0)
    );
}
