use std::sync::Arc;

use arrow::datatypes::{Field, Schema};
use ndarray::ArrayView1;
use serde::{Deserialize, Serialize};

use super::rescale;
use crate::param::ParamMap;
use crate::{Fitted, Learned, Result, Step};

super::one_column! {
    /// Divides each feature by its largest absolute value. Sparse vectors stay sparse.
    MaxAbsScaler {}
}

/// What a [`MaxAbsScaler`] learnt.
#[derive(Debug, Serialize, Deserialize)]
pub struct MaxAbsScalerState {
    /// The largest absolute value of each feature.
    pub max_abs: Vec<f64>,
}

/// A fitted [`MaxAbsScaler`].
pub type MaxAbsScalerModel = Fitted<MaxAbsScaler>;

impl MaxAbsScalerModel {
    /// The largest absolute value of each feature.
    pub fn max_abs(&self) -> ArrayView1<'_, f64> {
        (&self.state().max_abs).into()
    }
}

impl Learned for MaxAbsScaler {
    const MODEL_NAME: &'static str = "MaxAbsScalerModel";
    type State = MaxAbsScalerState;

    fn outputs(&self, input: &Schema) -> Result<Vec<Field>> {
        rescale::outputs(input, &self.input_col, &self.output_col)
    }

    fn is_sound(&self, state: &Self::State) -> bool {
        !state.max_abs.is_empty()
    }

    fn steps(&self, state: &Arc<Self::State>, input: &Schema) -> Result<Vec<Step>> {
        let maps =
            state.max_abs.iter().map(|&largest| rescale::dividing(0.0, if largest > 0.0 { largest } else { 1.0 }));
        rescale::steps(input, [&self.input_col, &self.output_col], false, maps.collect())
    }

    fn attributes(&self, state: &Self::State) -> ParamMap {
        crate::attributes! { max_abs: state.max_abs }
    }
}
