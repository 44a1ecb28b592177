//! The main job: train, tune, score and save a pipeline, then rank the vertices of a graph.
//!
//! `cargo run --example penguins [MODEL]` saves the model as MODEL, by default in the temporary folder.

use tindra::prelude::*;

fn main() -> Result<()> {
    let session = Session::local();
    let penguins = session.read_csv("data/penguins.csv")?.drop_nulls()?.cache();
    let [train, test] = penguins.random_split([0.8, 0.2], 42)?;

    let pipeline = Pipeline::new()
        .stage(StringIndexer::new("species", "label"))
        .stage(VectorAssembler::new(["bill_length_mm", "body_mass_g"], "features"))
        .stage(RandomForestClassifier::new());
    let grid = ParamGrid::new().add("num_trees", [10, 20]).add("max_depth", [5, 10]);
    let accuracy = MulticlassClassificationEvaluator::accuracy();
    let model = CrossValidator::new(pipeline, grid, accuracy.clone()).num_folds(3).fit(&train)?;

    for (params, score) in model.candidates().iter().zip(model.avg_metrics()) {
        println!("{} trees of depth {}: {score:.3} across folds", params["num_trees"], params["max_depth"]);
    }
    println!("Accuracy: {:.3}", accuracy.evaluate(&model.transform(&test)?)?);
    let path = std::env::args_os().nth(1).map_or_else(|| std::env::temp_dir().join("penguins.tindra"), Into::into);
    model.save(&path)?;
    println!("Saved as {}\n", path.display());

    let graph = Graph::from_edges(session.read_csv("data/les_miserables.csv")?)?;
    graph.pagerank(PageRank::new().max_iter(10))?.sort([col("pagerank").desc()])?.limit(5)?.show()
}
