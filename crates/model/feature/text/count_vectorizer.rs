use std::sync::Arc;

use arrow::datatypes::{Field, Schema};
use foldhash::HashMap;
use serde::{Deserialize, Serialize};

use super::Documents;
use crate::feature::one_column;
use crate::param::ParamMap;
use crate::schema::{Feature, Features};
use crate::{Fitted, Learned, Result, Step};

one_column! {
    /// Learns a vocabulary, and counts its terms in sparse vectors. Each limit is a count if it is 1 or more, and
    /// otherwise a share.
    CountVectorizer {
        /// The most terms. The commonest come first, and equally common ones in alphabetical order.
        vocab_size: usize = 1 << 18, Between(1.0, crate::sparse::MAX_WIDTH as f64);
        /// The fewest documents that have a term of the vocabulary.
        min_df: f64 = 1.0, AtLeast(0.0);
        /// The most documents that have a term of the vocabulary.
        max_df: f64 = i64::MAX as f64, AtLeast(0.0);
        /// How often a term must be in a document to count there.
        min_tf: f64 = 1.0, AtLeast(0.0);
        /// Whether every count is 1.
        binary: bool = false;
    }
}

impl CountVectorizer {
    /// A limit as a count, out of `total`.
    pub fn as_count(limit: f64, total: f64) -> f64 {
        if limit >= 1.0 { limit } else { limit * total }
    }
}

/// What a [`CountVectorizer`] learnt.
#[derive(Debug, Serialize, Deserialize)]
pub struct CountVectorizerState {
    /// The term at each position.
    pub vocabulary: Vec<String>,
}

/// A fitted [`CountVectorizer`].
pub type CountVectorizerModel = Fitted<CountVectorizer>;

impl CountVectorizerModel {
    /// The term at each position.
    pub fn vocabulary(&self) -> &[String] {
        &self.state().vocabulary
    }
}

impl Learned for CountVectorizer {
    const MODEL_NAME: &'static str = "CountVectorizerModel";
    type State = CountVectorizerState;

    fn outputs(&self, input: &Schema) -> Result<Vec<Field>> {
        Documents::check(input, &self.input_col)?;
        Ok(vec![Features::unfitted(&self.output_col).sparse_field(&self.output_col)])
    }

    fn is_sound(&self, state: &Self::State) -> bool {
        !state.vocabulary.is_empty()
    }

    fn steps(&self, state: &Arc<Self::State>, input: &Schema) -> Result<Vec<Step>> {
        let places: HashMap<Box<str>, u32> =
            state.vocabulary.iter().map(|term| term.as_str().into()).zip(0..).collect();
        let (features, &Self { min_tf, binary, .. }) =
            (Features(state.vocabulary.iter().map(Feature::named).collect()), self);
        let value = move |count: f64, length: f64| match count >= Self::as_count(min_tf, length) {
            true if !binary => count,
            is_counted => is_counted.into(),
        };
        let place = move |term: &str| places.get(term).copied();
        Ok(vec![Documents::counting_step(input, [&self.input_col, &self.output_col], &features, place, value)?])
    }

    fn attributes(&self, state: &Self::State) -> ParamMap {
        crate::attributes! { vocabulary: state.vocabulary }
    }
}
