use std::sync::Arc;

use arrow::array::BooleanArray;
use arrow::datatypes::{Field, Schema};
use serde::{Deserialize, Serialize};
use tindra_kernels::columns::to_rows;

use super::HandleInvalid;
use crate::param::ParamMap;
use crate::schema::Features;
use crate::vector::VectorInput;
use crate::{Error, Fitted, Learned, Result, Step};

super::one_column! {
    /// Finds the features that have few distinct values, and replaces those by indices, which trees then treat as
    /// categories. The value 0 keeps the index 0, and NaN stays NaN. The output is dense.
    VectorIndexer {
        /// The most distinct values that a categorical feature has.
        max_categories: usize = 20, Between(2.0, 1e6);
        /// What to do with an unseen value of a categorical feature. Those that are kept share one extra index.
        handle_invalid: HandleInvalid = HandleInvalid::Error;
    }
}

/// What a [`VectorIndexer`] learnt.
#[derive(Debug, Serialize, Deserialize)]
pub struct VectorIndexerState {
    /// For each feature that is categorical, its values in the order of their indices: 0, then the others ascending.
    pub categories: Vec<Option<Vec<f64>>>,
}

/// A fitted [`VectorIndexer`].
pub type VectorIndexerModel = Fitted<VectorIndexer>;

impl VectorIndexerModel {
    /// For each feature that is categorical, its values in the order of their indices.
    pub fn categories(&self) -> &[Option<Vec<f64>>] {
        &self.state().categories
    }
}

fn index_of(value: f64, categories: &[f64]) -> Option<f64> {
    let zeros = usize::from(categories.first() == Some(&0.0));
    let index =
        if value == 0.0 { 0 } else { zeros + categories[zeros..].partition_point(|&category| category < value) };
    if value.is_nan() { Some(value) } else { (categories.get(index) == Some(&value)).then_some(index as f64) }
}

impl Learned for VectorIndexer {
    const MODEL_NAME: &'static str = "VectorIndexerModel";
    type State = VectorIndexerState;

    fn outputs(&self, input: &Schema) -> Result<Vec<Field>> {
        Ok(vec![VectorInput::new(input, &self.input_col)?.features.field(&self.output_col)])
    }

    fn is_sound(&self, state: &Self::State) -> bool {
        !state.categories.is_empty()
    }

    fn steps(&self, state: &Arc<Self::State>, input: &Schema) -> Result<Vec<Step>> {
        let vectors = VectorInput::new(input, &self.input_col)?.of_width(state.categories.len())?;
        let (mut features, keep) =
            (vectors.features.resolve(state.categories.len()), self.handle_invalid == HandleInvalid::Keep);
        for (feature, categories) in features.iter_mut().zip(&state.categories) {
            feature.categories = categories.as_ref().map(|categories| categories.len() + usize::from(keep));
        }
        let (reader, known) = (vectors.clone(), state.clone());
        let skip = Step::filter(vec![self.input_col.clone()], move |inputs| {
            let (matrix, mut valid) = (reader.read(&inputs[0])?, vec![true; inputs[0].len()]);
            for (column, categories) in
                matrix.0.iter().zip(&known.categories).filter_map(|(column, of)| Some((column, of.as_ref()?)))
            {
                valid
                    .iter_mut()
                    .zip(column)
                    .for_each(|(valid, &value)| *valid &= index_of(value, categories).is_some());
            }
            Ok(Arc::new(BooleanArray::from(valid)))
        });
        let (output, state) = (Features(features.clone()).field(&self.output_col), state.clone());
        let index = vectors.dense_step(output, move |columns| {
            let mut rows = to_rows(columns);
            for (j, categories) in state.categories.iter().enumerate().filter_map(|(j, of)| Some((j, of.as_ref()?))) {
                for value in rows[j..].iter_mut().step_by(columns.len()) {
                    *value = index_of(*value, categories).or(keep.then_some(categories.len() as f64)).ok_or_else(|| {
                        let name = &features[j].name;
                        Error::data(format!("feature {name:?} has {value}, an unseen category; set handle_invalid to \"keep\" or \"skip\""))
                    })?;
                }
            }
            Ok(rows)
        });
        Ok(if self.handle_invalid == HandleInvalid::Skip { vec![skip, index] } else { vec![index] })
    }

    fn attributes(&self, state: &Self::State) -> ParamMap {
        crate::attributes! { categories: state.categories }
    }
}
