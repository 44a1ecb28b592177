//! Choosing parameters.

mod cross_validator;
mod folds;
mod grid;
mod outcome;

pub use cross_validator::CrossValidator;
pub use folds::Folds;
pub use grid::ParamGrid;
pub use outcome::CrossValidatorModel;
