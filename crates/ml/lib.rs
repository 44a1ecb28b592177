//! Tindra's machine learning: pipelines of transformers and estimators, evaluators and tuning.
//!
//! A stage's parameters and its fitted maths are in `tindra-model`. This crate adds the fitting, as passes.

pub mod evaluation;
#[cfg(feature = "linfa")]
pub mod linfa;
pub mod recommendation;
pub mod registry;
pub mod tuning;

mod apply;
mod classification;
mod clustering;
mod covariances;
mod examples;
mod feature;
mod linear;
mod pipeline;
mod pipeline_model;
mod regression;
mod spark;
mod spec;
mod sql_transformer;
mod stage;
mod traits;
mod tree;

pub use pipeline::Pipeline;
pub use pipeline_model::PipelineModel;
pub use sql_transformer::SQLTransformer;
pub use stage::{IntoStage, Stage};
pub use traits::{Estimator, Transformer};
