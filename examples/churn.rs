//! Predicts which customers leave, from text and number columns that have gaps.
//!
//! `cargo run --example churn`

use tindra::prelude::*;

fn main() -> Result<()> {
    let session = Session::local();
    let customers = session.read_csv("data/churn.csv")?.with_column_renamed("churned", "label")?;
    let [train, test] = customers.random_split([0.8, 0.2], 42)?;

    let pipeline = Pipeline::new()
        .stage(Imputer::many(["months", "monthly_bill"], ["tenure", "bill"]).strategy(ImputeStrategy::Median))
        .stage(StringIndexer::new("plan", "plan_kind"))
        .stage(StringIndexer::new("payment", "payment_kind").handle_invalid(HandleInvalid::Keep))
        .stage(OneHotEncoder::many(["plan_kind", "payment_kind"], ["plans", "payments"]))
        .stage(VectorAssembler::new(["tenure", "bill", "support_calls", "plans", "payments"], "features"))
        .stage(LogisticRegression::new());
    let grid = ParamGrid::new().add("reg_param", [0.001, 0.03]).add("elastic_net_param", [0.0, 1.0]);
    let area = BinaryClassificationEvaluator::area_under_roc();
    let model = CrossValidator::new(pipeline, grid, area.clone()).stratify_col("label").fit(&train)?;
    model.results(&session)?.show()?;

    for line in model.best_model().find::<LogisticRegressionModel>()?.coefficient_table() {
        println!("{:>24} {:7.3}", line.name, line.estimate);
    }
    let predictions = model.transform(&test)?;
    println!("\nArea under ROC: {:.3}", area.evaluate(&predictions)?);
    print!("{}", MulticlassClassificationEvaluator::accuracy().confusion_matrix(&predictions)?);
    Ok(())
}
