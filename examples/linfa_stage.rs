//! A linfa estimator as the last stage of a pipeline. A program of yours needs Tindra's feature `linfa` for it.
//!
//! `cargo run --example linfa_stage`

use tindra::ml::linfa::{Linfa, to_dataset};
use tindra::prelude::*;

fn main() -> Result<()> {
    let penguins = Session::local().read_csv("data/penguins.csv")?.drop_nulls()?;
    let penguins = penguins.with_column_renamed("body_mass_g", "label")?;

    let model = Pipeline::new()
        .stage(VectorAssembler::new(["bill_depth_mm", "flipper_length_mm"], "features"))
        .stage(Linfa::regressor(linfa_linear::LinearRegression::new()))
        .fit(&penguins)?;
    let predictions = model.transform(&penguins)?;
    println!("R squared: {:.3}", RegressionEvaluator::r2().evaluate(&predictions)?);

    let dataset = to_dataset(&predictions, "features", "label")?;
    println!("As a linfa dataset: {} rows of {:?}", dataset.records.nrows(), dataset.feature_names());
    Ok(())
}
