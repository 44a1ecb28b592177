//! Fits the feature stages.

mod encoders;
mod imputer;
mod pca;
mod quantiles;
mod scalers;
mod string_indexer;
mod text;
mod vector_indexer;

pub(crate) use scalers::check_spread;
