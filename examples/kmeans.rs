//! Clusters the rows by their columns of numbers, and prints the silhouette for a few values of k.
//!
//! `cargo run --example kmeans [PATH]`

mod input;

use tindra::prelude::*;

fn main() -> Result<()> {
    let table = input::table(&Session::local())?;
    let scaling = Pipeline::new()
        .stage(VectorAssembler::new(input::numeric_columns(&table, "year"), "raw"))
        .stage(StandardScaler::new("raw", "features"));
    let points = scaling.fit(&table)?.transform(&table)?.cache();

    for k in 2..=5 {
        let model = KMeans::new().k(k).seed(1).fit(&points)?;
        let silhouette = ClusteringEvaluator::silhouette().evaluate(&model.transform(&points)?)?;
        println!("k = {k}: silhouette {silhouette:.3}, sizes {:?}", model.summary().cluster_sizes);
    }
    Ok(())
}
