use std::sync::Arc;

use arrow::datatypes::{Field, Schema};
use ndarray::ArrayView1;
use serde::{Deserialize, Serialize};
use tindra_kernels::columns::Affine;

use super::rescale;
use crate::param::ParamMap;
use crate::{Error, Fitted, Learned, Result, Step};

super::one_column! {
    /// Maps each feature's range onto `min..=max`. A constant feature goes to the middle.
    MinMaxScaler {
        /// Where the smallest training value goes.
        min: f64 = 0.0, Finite;
        /// Where the largest training value goes.
        max: f64 = 1.0, Finite;
    }
    check = |&MinMaxScaler { min, max, .. }: &MinMaxScaler| match min < max {
        true => Ok(()),
        false => Err(Error::parameter(format!("min ({min}) must be below max ({max})"))),
    };
}

/// What a [`MinMaxScaler`] learnt.
#[derive(Debug, Serialize, Deserialize)]
pub struct MinMaxScalerState {
    /// The smallest value of each feature.
    pub original_min: Vec<f64>,
    /// The largest value of each feature.
    pub original_max: Vec<f64>,
}

/// A fitted [`MinMaxScaler`].
pub type MinMaxScalerModel = Fitted<MinMaxScaler>;

impl MinMaxScalerModel {
    /// The smallest training value of each feature.
    pub fn original_min(&self) -> ArrayView1<'_, f64> {
        (&self.state().original_min).into()
    }

    /// The largest training value of each feature.
    pub fn original_max(&self) -> ArrayView1<'_, f64> {
        (&self.state().original_max).into()
    }
}

impl Learned for MinMaxScaler {
    const MODEL_NAME: &'static str = "MinMaxScalerModel";
    type State = MinMaxScalerState;

    fn outputs(&self, input: &Schema) -> Result<Vec<Field>> {
        rescale::outputs(input, &self.input_col, &self.output_col)
    }

    fn is_sound(&self, state: &Self::State) -> bool {
        state.original_min.len() == state.original_max.len()
    }

    fn steps(&self, state: &Arc<Self::State>, input: &Schema) -> Result<Vec<Step>> {
        let maps = state.original_min.iter().zip(&state.original_max).map(|(&low, &high)| match high > low {
            true => Affine { subtract: low, multiply: (self.max - self.min) / (high - low), add: self.min },
            false => Affine { subtract: low, multiply: 0.0, add: self.min.midpoint(self.max) },
        });
        rescale::steps(input, [&self.input_col, &self.output_col], true, maps.collect())
    }

    fn attributes(&self, state: &Self::State) -> ParamMap {
        crate::attributes! { original_min: state.original_min, original_max: state.original_max }
    }
}
