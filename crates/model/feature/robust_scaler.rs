use std::sync::Arc;

use arrow::datatypes::{Field, Schema};
use ndarray::ArrayView1;
use serde::{Deserialize, Serialize};

use super::rescale;
use crate::param::ParamMap;
use crate::{Error, Fitted, Learned, Result, Step};

super::one_column! {
    /// Divides each feature by the range between two of its quantiles, and optionally takes away its median.
    /// NaN is left out of the fit. A feature whose range is 0 scales to 0.
    RobustScaler {
        /// The lower quantile.
        lower: f64 = 0.25, Between(0.0, 1.0);
        /// The upper quantile.
        upper: f64 = 0.75, Between(0.0, 1.0);
        /// Whether to subtract the median, which makes sparse vectors dense.
        with_centering: bool = false;
        /// Whether to divide by the range.
        with_scaling: bool = true;
        /// How far a quantile's rank may be off, as a share of the rows. It lets a large input be sampled; 0 is exact.
        relative_error: f64 = 0.001, Between(0.0, 1.0);
    }
    check = |&RobustScaler { lower, upper, .. }: &RobustScaler| match lower < upper {
        true => Ok(()),
        false => Err(Error::parameter(format!("lower ({lower}) must be below upper ({upper})"))),
    };
}

/// What a [`RobustScaler`] learnt.
#[derive(Debug, Serialize, Deserialize)]
pub struct RobustScalerState {
    /// The median of each feature.
    pub median: Vec<f64>,
    /// The upper less the lower quantile of each feature.
    pub range: Vec<f64>,
}

/// A fitted [`RobustScaler`].
pub type RobustScalerModel = Fitted<RobustScaler>;

impl RobustScalerModel {
    /// The median of each feature.
    pub fn median(&self) -> ArrayView1<'_, f64> {
        (&self.state().median).into()
    }

    /// The upper less the lower quantile of each feature.
    pub fn range(&self) -> ArrayView1<'_, f64> {
        (&self.state().range).into()
    }
}

impl Learned for RobustScaler {
    const MODEL_NAME: &'static str = "RobustScalerModel";
    type State = RobustScalerState;

    fn outputs(&self, input: &Schema) -> Result<Vec<Field>> {
        rescale::outputs(input, &self.input_col, &self.output_col)
    }

    fn is_sound(&self, state: &Self::State) -> bool {
        state.median.len() == state.range.len()
    }

    fn steps(&self, state: &Arc<Self::State>, input: &Schema) -> Result<Vec<Step>> {
        let maps = state.median.iter().zip(&state.range).map(|(&median, &range)| {
            rescale::dividing(
                if self.with_centering { median } else { 0.0 },
                if self.with_scaling { range } else { 1.0 },
            )
        });
        rescale::steps(input, [&self.input_col, &self.output_col], self.with_centering, maps.collect())
    }

    fn attributes(&self, state: &Self::State) -> ParamMap {
        crate::attributes! { median: state.median, range: state.range }
    }
}
