use std::sync::Arc;

use arrow::datatypes::{Field, Schema};
use tindra_kernels::tree::boost::BoostLoss;

use crate::param::ParamMap;
use crate::tree::{BoostedState, boost_params};
use crate::{Fitted, Learned, Result, Step, Task, schema};

crate::choices! {
    /// What boosting lowers for real values.
    pub enum RegressionLoss {
        /// The squared error.
        Squared = "squared",
        /// The absolute error.
        Absolute = "absolute",
    }
}

impl From<RegressionLoss> for BoostLoss {
    fn from(loss: RegressionLoss) -> Self {
        if loss == RegressionLoss::Squared { Self::Squared } else { Self::Absolute }
    }
}

boost_params! {
    /// Gradient-boosted trees for real values. The first tree fits the label, and each later one the slope of the loss.
    GBTRegressor {
        /// What boosting lowers.
        loss_type: RegressionLoss = RegressionLoss::Squared;
    }
}

/// A fitted [`GBTRegressor`].
pub type GBTRegressionModel = Fitted<GBTRegressor>;

impl Learned for GBTRegressor {
    const MODEL_NAME: &'static str = "GBTRegressionModel";
    const TASK: Option<Task> = Some(Task::Regression);
    type State = BoostedState;

    fn outputs(&self, input: &Schema) -> Result<Vec<Field>> {
        schema::find_vectors(input, &self.features_col)?;
        Ok(vec![schema::number_field(&self.prediction_col)])
    }

    fn is_sound(&self, state: &BoostedState) -> bool {
        state.trees.len() == 1 && state.is_sound()
    }

    fn steps(&self, state: &Arc<BoostedState>, input: &Schema) -> Result<Vec<Step>> {
        let (vectors, state) = (state.input(input, &self.features_col)?, state.clone());
        Ok(vec![vectors.dense_step(schema::number_field(&self.prediction_col), move |columns| state.margins(columns))])
    }

    fn attributes(&self, state: &BoostedState) -> ParamMap {
        state.attributes()
    }
}
