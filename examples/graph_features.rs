//! Graph results as features. Penguins whose bills are alike are linked, and a forest then tells the species from
//! nothing but each penguin's PageRank and the size of its component. The graph is built without the labels.
//!
//! `cargo run --example graph_features`

use tindra::prelude::*;

fn main() -> Result<()> {
    let session = Session::local();
    let penguins = session.read_csv("data/penguins.csv")?.drop_nulls()?.with_row_index("id")?;
    penguins.create_view("penguins");
    let alike = session.sql(
        "SELECT a.id AS src, b.id AS dst FROM penguins a JOIN penguins b
         ON a.id <> b.id AND abs(a.bill_length_mm - b.bill_length_mm) < 0.95 AND abs(a.bill_depth_mm - b.bill_depth_mm) < 0.45",
    )?;
    let graph = Graph::new(penguins.select(["id", "species"])?, alike)?;

    let components = graph.connected_components()?.select(["id", "component"])?;
    let sizes = components.group_by(["component"]).agg([count_rows().alias("component_size")])?;
    let features = graph.pagerank(PageRank::new())?.join(&components, ["id"], JoinType::Inner)?.join(
        &sizes,
        ["component"],
        JoinType::Inner,
    )?;
    let [train, test] = features.random_split([0.7, 0.3], 42)?;

    let model = Pipeline::new()
        .stage(StringIndexer::new("species", "label"))
        .stage(VectorAssembler::new(["pagerank", "component_size"], "features"))
        .stage(RandomForestClassifier::new())
        .fit(&train)?;

    for (name, importance) in model.find::<RandomForestClassificationModel>()?.feature_importances() {
        println!("{name:>16} {importance:6.3}");
    }
    println!("Accuracy: {:.3}", MulticlassClassificationEvaluator::accuracy().evaluate(&model.transform(&test)?)?);
    Ok(())
}
