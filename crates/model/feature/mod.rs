//! Stages that prepare features.

mod index_to_string;
mod min_max_scaler;
mod rescale;
mod standard_scaler;
mod string_indexer;
mod vector_assembler;

pub use index_to_string::IndexToString;
pub use min_max_scaler::{MinMaxScaler, MinMaxScalerModel, MinMaxScalerState};
pub use standard_scaler::{StandardScaler, StandardScalerModel, StandardScalerState};
pub use string_indexer::{StringIndexer, StringIndexerModel, StringIndexerState, StringOrder, label_texts};
pub use vector_assembler::VectorAssembler;

crate::choices! {
    /// What a stage does with a value that it cannot use.
    pub enum HandleInvalid {
        /// Fail.
        Error = "error",
        /// Drop the row.
        Skip = "skip",
        /// Keep the row; each stage says how.
        Keep = "keep",
    }
}
