use std::sync::Arc;

use arrow::datatypes::{Field, Schema};
use serde::{Deserialize, Serialize};

use super::{HandleInvalid, category_index, shown};
use crate::param::ParamMap;
use crate::schema::{Feature, Features};
use crate::sparse::{MAX_WIDTH, SparseBuilder};
use crate::step::twice;
use crate::vector::numbers;
use crate::{Error, Fitted, Learned, Result, SparseVector, Step, schema};

super::each_column! {
    /// Turns a category index into a sparse vector with a 1 in that position.
    OneHotEncoder {
        /// Whether the last category is a vector of zeros, which keeps the positions independent of an intercept.
        drop_last: bool = true;
        /// What to do with a null or an unseen index. Those that are kept are one more category, the last.
        handle_invalid: HandleInvalid = HandleInvalid::Error;
    }
    check = |stage: &OneHotEncoder| stage.handle_invalid.refuse_skip();
}

/// What a [`OneHotEncoder`] learnt.
#[derive(Debug, Serialize, Deserialize)]
pub struct OneHotEncoderState {
    /// The number of categories of each column.
    pub category_sizes: Vec<usize>,
}

/// A fitted [`OneHotEncoder`].
pub type OneHotEncoderModel = Fitted<OneHotEncoder>;

impl OneHotEncoderModel {
    /// The number of categories of each column.
    pub fn category_sizes(&self) -> &[usize] {
        &self.state().category_sizes
    }
}

impl Learned for OneHotEncoder {
    const MODEL_NAME: &'static str = "OneHotEncoderModel";
    type State = OneHotEncoderState;

    fn outputs(&self, input: &Schema) -> Result<Vec<Field>> {
        let output = |(column, output): (&String, &String)| {
            schema::find_numbers(input, column).map(|_| Features::unfitted(output).sparse_field(output))
        };
        self.columns().map(output).collect()
    }

    fn is_sound(&self, state: &Self::State) -> bool {
        state.category_sizes.len() == self.columns().count()
            && state.category_sizes.iter().all(|size| (1..MAX_WIDTH).contains(size))
    }

    fn steps(&self, state: &Arc<Self::State>, input: &Schema) -> Result<Vec<Step>> {
        let keep = self.handle_invalid == HandleInvalid::Keep;
        let step = |((column, output), &size): ((&String, &String), &usize)| {
            let (levels, width) = (
                schema::levels(schema::find_numbers(input, column)?),
                size + usize::from(keep) - usize::from(self.drop_last),
            );
            let features = match levels.filter(|levels| levels.len() == size) {
                Some(levels) => {
                    let levels = levels.iter().map(String::as_str).chain(["__invalid"]).take(width);
                    Features(levels.map(|level| Feature::named(format!("{column}={level}"))).collect())
                }
                None => Features::numbered(column, width),
            };
            let name = column.clone();
            let (each, one) = twice(move |value: Option<f64>| {
                match value.and_then(category_index).filter(|&index| index < size) {
                    None if !keep => Err(Error::data(format!(
                        "column {name:?} has {}, an unseen category where the fit had {size}; set handle_invalid to \"keep\"",
                        shown(value.filter(|value| !value.is_nan()))
                    ))),
                    index => Ok(Some(index.unwrap_or(size)).filter(|&index| index < width)),
                }
            });
            let step = Step::column(vec![column.clone()], features.sparse_field(output), move |inputs| {
                let mut built = SparseBuilder::default();
                for &value in &numbers(&inputs[0])? {
                    each(Some(value))?.into_iter().for_each(|index| built.push(index, 1.0));
                    built.end_row();
                }
                built.finish(width)?.into_array()
            });
            Ok(step.with_shortcut(move |inputs| {
                SparseVector::new(width, one(inputs[0].as_f64()).ok()?.map(|index| (index, 1.0))).ok().map(Into::into)
            }))
        };
        self.columns().zip(&state.category_sizes).map(step).collect()
    }

    fn attributes(&self, state: &Self::State) -> ParamMap {
        crate::attributes! { category_sizes: state.category_sizes }
    }
}
