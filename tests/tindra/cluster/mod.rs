//! A scheduler and executors, each a process of its own.

mod access;
mod failures;
pub mod farm;
mod results;

use tindra::prelude::*;

use crate::support::*;

/// Two features, a class and a pair of ids in each row, in eight partitions.
fn sample(session: &Session) -> DataFrame {
    const ROWS: usize = 4000;
    let (a, b) = (uniform(1, ROWS), uniform(2, ROWS));
    let id = |value: &f64| (value.powi(2) * 300.0) as i64;
    let rows = table([
        ("label", column(a.iter().zip(&b).map(|(a, b)| f64::from(a * b > 0.0)))),
        ("src", column(a.iter().map(id))),
        ("dst", column(b.iter().map(id))),
        ("weight", column(a.iter().map(|a| a + 1.5))),
        ("a", column(a)),
        ("b", column(b)),
    ]);
    partitioned(session, &rows, 8)
}

fn kmeans(frame: &DataFrame) -> Result<DataFrame> {
    assembling(["a", "b"]).stage(KMeans::new().k(9).max_iter(8).tol(0.0)).fit(frame)?.transform(frame)
}

fn forest(frame: &DataFrame) -> Result<DataFrame> {
    assembling(["a", "b"]).stage(RandomForestClassifier::new()).fit(frame)?.transform(frame)
}

fn pagerank(frame: &DataFrame) -> Result<DataFrame> {
    Graph::from_edges(frame.clone())?.pagerank(PageRank::new().max_iter(8))
}
