//! Models that predict a real value.

mod boosted;
mod generalized;
mod linear;
mod trees;

pub use boosted::{GBTRegressionModel, GBTRegressor, RegressionLoss};
pub use generalized::{GeneralizedLinearRegression, GeneralizedLinearRegressionModel, GlmFamily, GlmLink};
pub use linear::{
    LinearLoss, LinearRegression, LinearRegressionModel, LinearRegressionState, LinearRegressionSummary, Solver,
};
pub use trees::{
    DecisionTreeRegressionModel, DecisionTreeRegressor, RandomForestRegressionModel, RandomForestRegressor,
    RegressionImpurity,
};
