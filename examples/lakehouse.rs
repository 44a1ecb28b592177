//! Trains on a Delta table, then scores a stream of files into another table.
//!
//! `cargo run --example lakehouse --features delta,stream`

use tindra::prelude::*;

fn main() -> Result<()> {
    let (session, lake) = (Session::local(), tempfile::tempdir()?);
    let [history, inbox, scores, checkpoint] =
        ["history.delta", "inbox/", "scores.delta", "checkpoint"].map(|name| lake.path().join(name));
    let [past, new] = session.read_csv("data/churn.csv")?.drop_nulls()?.random_split([0.8, 0.2], 42)?;
    past.write().save(&history)?;
    new.drop(["churned"])?.repartition(3)?.write().format(Format::Json).save(&inbox)?;

    let model = Pipeline::new()
        .stage(StringIndexer::new("plan", "plan_kind"))
        .stage(VectorAssembler::new(["plan_kind", "months", "monthly_bill", "support_calls"], "features"))
        .stage(RandomForestClassifier::new().label_col("churned"))
        .fit(&session.read().load(&history)?)?;
    println!("Trained on version {} of the history", model.trained_on()[0].version);

    let arriving = session.read_stream().max_per_batch(1).load(&inbox)?;
    let scored = model.transform(&arriving)?.select(["customer", "prediction", "probability"])?;
    // Without this trigger, the query would go on waiting for files.
    scored.write_stream().trigger(Trigger::AvailableNow).checkpoint(checkpoint).start(&scores)?.await_termination()?;

    let scores = DeltaTable::open(&session, scores)?;
    scores.history()?.select(["version", "timestamp", "operation"])?.show()?;
    scores.to_frame()?.group_by(["prediction"]).count()?.show()
}
