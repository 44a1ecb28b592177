//! A vertex program of your own: the least total weight of a path from one character of the novel to each other.
//!
//! `cargo run --example pregel`

use tindra::prelude::*;

#[derive(serde::Serialize, serde::Deserialize)]
struct Distances;

impl Messages for Distances {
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

impl Program for Distances {
    fn update(&self, distance: &mut f64, offer: Option<f64>, _: &mut Aggregates) -> bool {
        offer.map(|offer| *distance = offer).is_some()
    }
}

fn main() -> Result<()> {
    let graph = Graph::from_edges(Session::local().read_csv("data/les_miserables.csv")?)?;
    let start =
        graph.vertices()?.select([when(col("id").eq("Cosette"), 0.0).otherwise(f64::INFINITY).alias("start")])?;
    let distances =
        graph.pregel(Distances, start.values("start")?, Pregel::new().edge_col("chapters").active(["Cosette"]))?;
    graph.vertices_with("distance", column(distances))?.sort([col("distance").desc()])?.limit(5)?.show()
}
