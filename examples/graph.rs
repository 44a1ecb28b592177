//! Ranks, components and distances, by default among the characters of Les Misérables who share a chapter.
//!
//! `cargo run --example graph [EDGES]`, where EDGES has `src`, `dst` and perhaps `weight` columns.

use tindra::prelude::*;

fn main() -> Result<()> {
    let session = Session::local();
    let edges = match std::env::args().nth(1) {
        Some(path) => session.read().load(path)?,
        // Those who meet often are close.
        None => session.read_csv("data/les_miserables.csv")?.with_column("weight", lit(1) / col("chapters"))?,
    };
    let graph = Graph::from_edges(edges.clone())?;

    let top = graph.pagerank(PageRank::new())?.sort([col("pagerank").desc()])?.limit(5)?;
    top.show()?;
    graph.connected_components()?.group_by(["component"]).count()?.sort([col("count").desc()])?.limit(5)?.show()?;

    let leaders = top.values::<String>("id")?;
    graph.shortest_paths(ShortestPaths::new(leaders.iter().take(2)))?.limit(5)?.show()?;
    let Some(first) = leaders.first() else { return Ok(()) };
    graph.bfs(first)?.group_by(["hops"]).count()?.sort(["hops"])?.show()?;
    if edges.columns().contains(&"weight".into()) {
        graph.sssp(first)?.drop_nulls()?.sort(["distance"])?.limit(5)?.show()?;
    }
    Ok(())
}
