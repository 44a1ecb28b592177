use std::sync::Arc;

use arrow::datatypes::{Field, Schema};
use ndarray::ArrayView1;
use serde::{Deserialize, Serialize};

use super::rescale;
use crate::param::ParamMap;
use crate::{Fitted, Learned, Result, Step};

super::one_column! {
    /// Scales each feature to a sample standard deviation of 1, and optionally centres it.
    /// A constant feature scales to 0.
    StandardScaler {
        /// Whether to subtract the mean, which makes sparse vectors dense.
        with_mean: bool = false;
        /// Whether to divide by the standard deviation.
        with_std: bool = true;
    }
}

/// What a [`StandardScaler`] learnt.
#[derive(Debug, Serialize, Deserialize)]
pub struct StandardScalerState {
    /// The mean of each feature.
    pub mean: Vec<f64>,
    /// The sample standard deviation of each feature.
    pub std: Vec<f64>,
}

/// A fitted [`StandardScaler`].
pub type StandardScalerModel = Fitted<StandardScaler>;

impl StandardScalerModel {
    /// The mean of each feature.
    pub fn mean(&self) -> ArrayView1<'_, f64> {
        (&self.state().mean).into()
    }

    /// The sample standard deviation of each feature.
    pub fn std(&self) -> ArrayView1<'_, f64> {
        (&self.state().std).into()
    }
}

impl Learned for StandardScaler {
    const MODEL_NAME: &'static str = "StandardScalerModel";
    type State = StandardScalerState;

    fn outputs(&self, input: &Schema) -> Result<Vec<Field>> {
        rescale::outputs(input, &self.input_col, &self.output_col)
    }

    fn is_sound(&self, state: &Self::State) -> bool {
        state.mean.len() == state.std.len()
    }

    fn steps(&self, state: &Arc<Self::State>, input: &Schema) -> Result<Vec<Step>> {
        let maps = state.mean.iter().zip(&state.std).map(|(&mean, &std)| {
            rescale::dividing(if self.with_mean { mean } else { 0.0 }, if self.with_std { std } else { 1.0 })
        });
        rescale::steps(input, [&self.input_col, &self.output_col], self.with_mean, maps.collect())
    }

    fn attributes(&self, state: &Self::State) -> ParamMap {
        crate::attributes! { mean: state.mean, std: state.std }
    }
}
