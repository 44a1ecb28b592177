//! What decision trees, random forests and boosted trees share, for classes and for real values.

mod boosted;
mod params;
mod state;

pub(crate) use boosted::boost_params;
pub use boosted::{BoostLearner, BoostSettings, BoostSummary, BoostedState};
pub use params::{FeatureSubset, TreeSettings};
pub(crate) use params::{forest_params, tree_params};
use state::malformed;
pub use state::{TreeLearner, TreeState};
