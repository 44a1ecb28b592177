//! Models that predict a real value.

mod linear;
mod trees;

pub use linear::{LinearRegression, LinearRegressionModel, LinearRegressionState, LinearRegressionSummary, Solver};
pub use trees::{
    DecisionTreeRegressionModel, DecisionTreeRegressor, RandomForestRegressionModel, RandomForestRegressor,
    RegressionImpurity,
};
