//! Fits the feature stages.

mod scalers;
mod string_indexer;

pub(crate) use scalers::Spread;
