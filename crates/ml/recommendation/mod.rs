//! Recommendations from ratings.

mod als;
mod recommend;

pub use recommend::Recommend;
pub use tindra_model::recommendation::{ALS, ALSModel, ColdStart};
