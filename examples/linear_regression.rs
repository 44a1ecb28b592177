//! Predicts one column of numbers from the others, and prints the RMSE on rows that were held out.
//!
//! `cargo run --example linear_regression [PATH LABEL]`

mod input;

use tindra::prelude::*;

fn main() -> Result<()> {
    let table = input::table(&Session::local())?;
    let label = std::env::args().nth(2).unwrap_or_else(|| "body_mass_g".into());
    let [train, test] = table.random_split([0.8, 0.2], 42)?;

    let model = Pipeline::new()
        .stage(VectorAssembler::new(input::numeric_columns(&table, &label), "features"))
        .stage(LinearRegression::new().label_col(&label).reg_param(0.1).elastic_net_param(0.5))
        .fit(&train)?;

    let line = model.find::<LinearRegressionModel>()?;
    for (name, coefficient) in line.feature_names().iter().zip(line.coefficients()) {
        println!("{name:>20} {coefficient:10.3}");
    }
    println!("RMSE: {:.3}", RegressionEvaluator::rmse().label_col(&label).evaluate(&model.transform(&test)?)?);
    Ok(())
}
