use std::sync::Arc;

use arrow::array::{BooleanArray, Scalar};
use arrow::compute::cast;
use arrow::compute::kernels::zip::zip;
use arrow::datatypes::{DataType, Field, Schema};
use serde::{Deserialize, Serialize};

use crate::param::ParamMap;
use crate::vector::{number_array, numbers};
use crate::{Datum, Fitted, Learned, Result, Step, schema};

crate::choices! {
    /// What an [`Imputer`] fills in.
    pub enum ImputeStrategy {
        /// The mean.
        Mean = "mean",
        /// The median; of an even number of values, the lower middle one.
        Median = "median",
        /// The commonest value; the smallest of several.
        Mode = "mode",
    }
}

super::each_column! {
    /// Fills in missing numbers. A column of integers stays so, with any fraction of the filling cut off.
    Imputer {
        /// What to fill in.
        strategy: ImputeStrategy = ImputeStrategy::Mean;
        /// The value that stands for a missing one, beside null.
        missing_value: f64 = f64::NAN;
        /// How far a median's rank may be off, as a share of the rows. It lets a large input be sampled; 0 is exact.
        relative_error: f64 = 0.001, Between(0.0, 1.0);
    }
}

/// What an [`Imputer`] learnt.
#[derive(Debug, Serialize, Deserialize)]
pub struct ImputerState {
    /// The filling of each column.
    pub surrogates: Vec<f64>,
    /// For each column, whether it held integers. If empty, the column that is scored tells.
    pub from_integers: Vec<bool>,
}

/// A fitted [`Imputer`].
pub type ImputerModel = Fitted<Imputer>;

impl ImputerModel {
    /// The filling of each column.
    pub fn surrogates(&self) -> &[f64] {
        &self.state().surrogates
    }
}

impl Learned for Imputer {
    const MODEL_NAME: &'static str = "ImputerModel";
    type State = ImputerState;

    fn outputs(&self, input: &Schema) -> Result<Vec<Field>> {
        let output = |(column, output): (&String, &String)| {
            let found = schema::find_numbers(input, column)?.data_type();
            Ok(Field::new(output, if found.is_integer() { found.clone() } else { DataType::Float64 }, true))
        };
        self.columns().map(output).collect()
    }

    fn is_sound(&self, state: &Self::State) -> bool {
        state.surrogates.len() == self.columns().count()
    }

    fn steps(&self, state: &Arc<Self::State>, input: &Schema) -> Result<Vec<Step>> {
        let (marker, mut steps) = (self.missing_value, vec![]);
        let is_missing =
            move |value: Option<f64>| value.is_none_or(|value| value == marker || value.is_nan() && marker.is_nan());
        for (nth, ((column, _), output)) in self.columns().zip(self.outputs(input)?).enumerate() {
            // A reader types a column by its values, which must not change the filling.
            let is_whole = output.data_type().is_integer();
            let was_whole = state.from_integers.get(nth).copied().unwrap_or(is_whole);
            let filling = if was_whole { state.surrogates[nth].trunc() } else { state.surrogates[nth] };
            if !(is_whole && was_whole) {
                let fill = move |value| Ok(if is_missing(value) { Some(filling) } else { value });
                steps.push(Step::from_number(column, schema::number_field(output.name()), fill));
                continue;
            }
            let step = Step::column(vec![column.clone()], output, move |inputs| {
                let missing: BooleanArray =
                    numbers(&inputs[0])?.iter().map(|&value| value.is_nan() || value == marker).collect();
                Ok(zip(&missing, &Scalar::new(cast(&number_array(vec![filling]), inputs[0].data_type())?), &inputs[0])?)
            });
            steps.push(step.with_shortcut(move |inputs| match *inputs[0] {
                _ if is_missing(inputs[0].as_f64()) => Some(Datum::Integer(filling as i64)),
                Datum::Integer(value) => Some(value.into()),
                _ => None,
            }));
        }
        Ok(steps)
    }

    fn attributes(&self, state: &Self::State) -> ParamMap {
        crate::attributes! { surrogates: state.surrogates }
    }
}
