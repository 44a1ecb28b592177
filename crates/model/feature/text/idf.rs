use std::sync::Arc;

use arrow::datatypes::{Field, Schema};
use ndarray::ArrayView1;
use serde::{Deserialize, Serialize};
use tindra_kernels::columns::Affine;

use crate::feature::{one_column, rescale};
use crate::param::ParamMap;
use crate::{Fitted, Learned, Result, Step};

one_column! {
    /// Multiplies each count by `ln((documents + 1) / (documents with the term + 1))`. Sparse vectors stay sparse.
    IDF {
        /// A term in fewer documents than this is multiplied by 0.
        min_doc_freq: usize = 0;
    }
}

/// What an [`IDF`] learnt.
#[derive(Debug, Serialize, Deserialize)]
pub struct IDFState {
    /// The factor of each term.
    pub idf: Vec<f64>,
    /// The number of documents that have each term; 0 where that is below `min_doc_freq`.
    pub doc_freq: Vec<usize>,
    /// The number of documents.
    pub num_docs: usize,
}

/// A fitted [`IDF`].
pub type IDFModel = Fitted<IDF>;

impl IDFModel {
    /// The factor of each term.
    pub fn idf(&self) -> ArrayView1<'_, f64> {
        (&self.state().idf).into()
    }

    /// The number of documents that have each term; 0 where that is below `min_doc_freq`.
    pub fn doc_freq(&self) -> &[usize] {
        &self.state().doc_freq
    }

    /// The number of documents.
    pub fn num_docs(&self) -> usize {
        self.state().num_docs
    }
}

impl Learned for IDF {
    const MODEL_NAME: &'static str = "IDFModel";
    type State = IDFState;

    fn outputs(&self, input: &Schema) -> Result<Vec<Field>> {
        rescale::outputs(input, &self.input_col, &self.output_col)
    }

    fn is_sound(&self, state: &Self::State) -> bool {
        state.idf.len() == state.doc_freq.len()
    }

    fn steps(&self, state: &Arc<Self::State>, input: &Schema) -> Result<Vec<Step>> {
        let maps = state.idf.iter().map(|&multiply| Affine { subtract: 0.0, multiply, add: 0.0 });
        rescale::steps(input, [&self.input_col, &self.output_col], false, maps.collect())
    }

    fn attributes(&self, state: &Self::State) -> ParamMap {
        crate::attributes! { idf: state.idf, doc_freq: state.doc_freq, num_docs: state.num_docs }
    }
}
