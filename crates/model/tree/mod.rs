//! What decision trees and random forests share, for classes and for real values.

mod params;
mod state;

pub use params::{FeatureSubset, TreeSettings};
pub(crate) use params::{forest_params, tree_params};
pub use state::{TreeLearner, TreeState};
