use std::sync::Arc;

use arrow::datatypes::{Field, Schema};
use foldhash::HashMap;
use serde::{Deserialize, Serialize};

use super::{HandleInvalid, category_index, shown};
use crate::param::ParamMap;
use crate::{Error, Fitted, Learned, Result, Step, schema};

crate::choices! {
    /// What a [`TargetEncoder`]'s label holds.
    pub enum TargetType {
        /// 0 or 1.
        Binary = "binary",
        /// Any number.
        Continuous = "continuous",
    }
}

super::each_column! {
    /// Replaces a category index by the mean label of its rows. Null is a category of its own, and rows without a label
    /// are left out of the fit.
    TargetEncoder {
        /// The column whose means are taken.
        label_col: String = "label", Named;
        /// What the label holds.
        target_type: TargetType = TargetType::Binary;
        /// The number of rows at the overall mean that each category's mean is blended with.
        smoothing: f64 = 0.0, AtLeast(0.0);
        /// What to do with an unseen category. One that is kept gets the overall mean.
        handle_invalid: HandleInvalid = HandleInvalid::Error;
    }
    check = |stage: &TargetEncoder| stage.handle_invalid.refuse_skip();
}

/// The labels of some rows.
#[derive(Clone, Copy, Debug, Default, Serialize, Deserialize)]
pub struct TargetStats {
    /// The number of rows.
    pub count: f64,
    /// The sum of their labels.
    pub sum: f64,
}

/// What a [`TargetEncoder`] learnt.
#[derive(Debug, Serialize, Deserialize)]
pub struct TargetEncoderState {
    /// For each column, each category with its labels; `None` is null.
    pub stats: Vec<Vec<(Option<usize>, TargetStats)>>,
}

/// A fitted [`TargetEncoder`].
pub type TargetEncoderModel = Fitted<TargetEncoder>;

impl TargetEncoder {
    /// The overall mean, and the value of each category.
    fn encodings(&self, stats: &[(Option<usize>, TargetStats)]) -> (f64, Vec<(Option<usize>, f64)>) {
        let overall =
            stats.iter().map(|(_, of)| of.sum).sum::<f64>() / stats.iter().map(|(_, of)| of.count).sum::<f64>();
        let blend = |of: &TargetStats| (of.sum + self.smoothing * overall) / (of.count + self.smoothing);
        (overall, stats.iter().map(|(category, of)| (*category, blend(of))).collect())
    }
}

impl Learned for TargetEncoder {
    const MODEL_NAME: &'static str = "TargetEncoderModel";
    type State = TargetEncoderState;

    fn outputs(&self, input: &Schema) -> Result<Vec<Field>> {
        self.columns()
            .map(|(column, output)| schema::find_numbers(input, column).map(|_| schema::number_field(output)))
            .collect()
    }

    fn is_sound(&self, state: &Self::State) -> bool {
        state.stats.len() == self.columns().count()
    }

    fn steps(&self, state: &Arc<Self::State>, input: &Schema) -> Result<Vec<Step>> {
        let step = |(((column, _), output), stats): (((&String, _), Field), &Vec<_>)| {
            let ((overall, encodings), name) = (self.encodings(stats), column.clone());
            let (encodings, kept) =
                (HashMap::from_iter(encodings), (self.handle_invalid == HandleInvalid::Keep).then_some(overall));
            Step::from_number(column, output, move |value| {
                let category = value.map_or(Some(None), |value| category_index(value).map(Some));
                category.and_then(|category| encodings.get(&category).copied()).or(kept).map(Some).ok_or_else(|| {
                    Error::data(format!(
                        "column {name:?} has {}, an unseen category; set handle_invalid to \"keep\"",
                        shown(value)
                    ))
                })
            })
        };
        Ok(self.columns().zip(self.outputs(input)?).zip(&state.stats).map(step).collect())
    }

    fn attributes(&self, state: &Self::State) -> ParamMap {
        let (categories, encodings): (Vec<Vec<Option<usize>>>, Vec<Vec<f64>>) =
            state.stats.iter().map(|stats| self.encodings(stats).1.into_iter().unzip()).unzip();
        crate::attributes! { categories: categories, encodings: encodings }
    }
}
