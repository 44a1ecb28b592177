//! Predicts a class from the columns of numbers, and prints the accuracy on rows that were held out.
//!
//! `cargo run --example random_forest [PATH LABEL]`

mod input;

use tindra::prelude::*;

fn main() -> Result<()> {
    let table = input::table(&Session::local())?;
    let label = std::env::args().nth(2).unwrap_or_else(|| "species".into());
    let [train, test] = table.random_split([0.8, 0.2], 42)?;

    let model = Pipeline::new()
        .stage(StringIndexer::new(&label, "class_index").handle_invalid(HandleInvalid::Keep))
        .stage(VectorAssembler::new(input::numeric_columns(&table, &label), "features"))
        .stage(RandomForestClassifier::new().label_col("class_index").num_trees(50))
        .stage(IndexToString::new("prediction", "predicted"))
        .fit(&train)?;

    for (name, importance) in model.find::<RandomForestClassificationModel>()?.feature_importances() {
        println!("{name:>20} {importance:6.3}");
    }
    let predictions = model.transform(&test)?;
    predictions.group_by([label.as_str(), "predicted"]).count()?.sort([label.as_str(), "predicted"])?.show()?;
    println!(
        "Accuracy: {:.3}",
        MulticlassClassificationEvaluator::accuracy().label_col("class_index").evaluate(&predictions)?
    );
    Ok(())
}
