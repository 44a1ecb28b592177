//! Choosing parameters.

mod division;
mod folds;
mod grid;
mod model;
mod scores;
mod search;

pub use folds::{Folds, Holdout, Splitter};
pub use grid::ParamGrid;
pub use model::{CrossValidatorModel, SearchModel, TrainValidationSplitModel};
pub use search::{CrossValidator, Search, TrainValidationSplit};
