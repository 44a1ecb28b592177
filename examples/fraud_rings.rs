//! Graph results as features. Accounts that share a device are linked, and a forest learns to tell fraud rings from
//! households. Whole components are held out, since members of one ring would give each other away.
//!
//! `cargo run --example fraud_rings`

use tindra::prelude::*;

fn main() -> Result<()> {
    let session = Session::local();
    session.read_csv("data/logins.csv")?.create_view("logins");
    let links = session.sql("SELECT DISTINCT a.account AS src, b.account AS dst FROM logins a JOIN logins b ON a.device = b.device AND a.account <> b.account")?;
    let graph = Graph::new(session.read_csv("data/accounts.csv")?, links)?;
    let accounts = graph.connected_components()?;

    use GraphFeature::*;
    let pipeline = Pipeline::new()
        .stage(GraphFeatures::new(&graph, "id").features([Pagerank, Degree, ComponentSize, Triangles]))
        .stage(VectorAssembler::new(["age_days", "pagerank", "degree", "component_size", "triangles"], "features"))
        .stage(RandomForestClassifier::new().label_col("fraud"));
    let area = BinaryClassificationEvaluator::area_under_roc().label_col("fraud");
    let model = CrossValidator::new(pipeline, ParamGrid::new().add("max_depth", [2, 5]), area)
        .group_col("component")
        .fit(&accounts)?;

    for (name, importance) in model.best_model().find::<RandomForestClassificationModel>()?.feature_importances() {
        println!("{name:>16} {importance:6.3}");
    }
    model.results(&session)?.show()
}
