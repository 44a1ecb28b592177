//! Tindra's machine learning: pipelines of transformers and estimators, evaluators and tuning.
//!
//! A stage's parameters and its fitted maths are in `tindra-model`. This crate adds the fitting, as passes.

pub mod evaluation;
pub mod registry;
pub mod tuning;

mod clustering;
mod examples;
mod feature;
mod pipeline;
mod pipeline_model;
mod regression;
mod spec;
mod stage;
mod traits;
mod tree;

pub use pipeline::Pipeline;
pub use pipeline_model::PipelineModel;
pub use stage::{IntoStage, Stage};
pub use traits::{Estimator, Transformer};
