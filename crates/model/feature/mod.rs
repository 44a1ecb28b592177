//! Stages that prepare features.

mod binarizer;
mod bucketizer;
mod declare;
mod imputer;
mod index_to_string;
mod max_abs_scaler;
mod min_max_scaler;
mod normalizer;
mod one_hot_encoder;
mod pca;
mod polynomial_expansion;
mod rescale;
mod robust_scaler;
mod standard_scaler;
mod string_indexer;
mod target_encoder;
mod text;
mod vector_assembler;
mod vector_indexer;
mod vector_slicer;
mod vertex_features;

pub use binarizer::Binarizer;
pub use bucketizer::{Bucketizer, QuantileDiscretizer};
use declare::{each_column, one_column};
pub use imputer::{ImputeStrategy, Imputer, ImputerModel, ImputerState};
pub use index_to_string::IndexToString;
pub use max_abs_scaler::{MaxAbsScaler, MaxAbsScalerModel, MaxAbsScalerState};
pub use min_max_scaler::{MinMaxScaler, MinMaxScalerModel, MinMaxScalerState};
pub use normalizer::Normalizer;
pub use one_hot_encoder::{OneHotEncoder, OneHotEncoderModel, OneHotEncoderState};
pub use pca::{PCA, PCAModel, PCAState};
pub use polynomial_expansion::PolynomialExpansion;
pub use robust_scaler::{RobustScaler, RobustScalerModel, RobustScalerState};
pub use standard_scaler::{StandardScaler, StandardScalerModel, StandardScalerState};
pub use string_indexer::{StringIndexer, StringIndexerModel, StringIndexerState, StringOrder, label_texts};
pub use target_encoder::{TargetEncoder, TargetEncoderModel, TargetEncoderState, TargetStats, TargetType};
pub use text::{
    CountVectorizer, CountVectorizerModel, CountVectorizerState, Documents, HashingTF, IDF, IDFModel, IDFState, NGram,
    RegexTokenizer, StopWordsRemover, Tokenizer,
};
pub use vector_assembler::VectorAssembler;
pub use vector_indexer::{VectorIndexer, VectorIndexerModel, VectorIndexerState};
pub use vector_slicer::VectorSlicer;
pub use vertex_features::{GraphFeature, GraphFeaturesModel, VertexFeatures, VertexFeaturesState};

use crate::{Error, Result};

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

impl HandleInvalid {
    /// For the stages that cannot drop rows.
    fn refuse_skip(self) -> Result<()> {
        match self {
            Self::Skip => Err(Error::parameter(r#"handle_invalid must be "error" or "keep" for this stage"#)),
            _ => Ok(()),
        }
    }
}

/// A number as the index of a category, if it is a whole number of 0 or more.
pub fn category_index(value: f64) -> Option<usize> {
    (f64::from(value as i32) == value && value >= 0.0).then_some(value as usize)
}

/// How a message shows a number that may be null.
fn shown(value: Option<f64>) -> String {
    value.map_or("a null".into(), |value| value.to_string())
}
