use std::sync::Arc;

use arrow::datatypes::{Field, Schema};
use tindra_kernels::tree::Impurity;

use crate::param::ParamMap;
use crate::tree::{TreeLearner, TreeSettings, TreeState, forest_params, tree_params};
use crate::{Fitted, Learned, Result, Step, Task, schema};

crate::choices! {
    /// What a regression tree's splits reduce.
    pub enum RegressionImpurity {
        /// The variance of the label.
        Variance = "variance",
    }
}

impl From<RegressionImpurity> for Impurity {
    fn from(_: RegressionImpurity) -> Self {
        Self::Variance
    }
}

tree_params! {
    /// One tree whose leaves hold the mean label.
    DecisionTreeRegressor {
        /// What splits reduce.
        impurity: RegressionImpurity = RegressionImpurity::Variance;
    }
}

forest_params! {
    /// The mean of many trees, each grown on a sample of the rows with a sample of the features at each node.
    RandomForestRegressor {
        /// What splits reduce.
        impurity: RegressionImpurity = RegressionImpurity::Variance;
    }
}

/// A fitted [`DecisionTreeRegressor`].
pub type DecisionTreeRegressionModel = Fitted<DecisionTreeRegressor>;

/// A fitted [`RandomForestRegressor`].
pub type RandomForestRegressionModel = Fitted<RandomForestRegressor>;

impl TreeLearner for DecisionTreeRegressor {
    fn settings(&self) -> TreeSettings {
        self.single_tree()
    }
}

macro_rules! regressor {
    ($name:ident, $model:literal) => {
        impl Learned for $name {
            const MODEL_NAME: &'static str = $model;
            const TASK: Option<Task> = Some(Task::Regression);
            type State = TreeState;

            fn outputs(&self, input: &Schema) -> Result<Vec<Field>> {
                schema::find_vectors(input, &self.features_col)?;
                Ok(vec![schema::number_field(&self.prediction_col)])
            }

            fn is_sound(&self, state: &TreeState) -> bool {
                state.outputs == 1 && state.is_sound(false)
            }

            fn steps(&self, state: &Arc<TreeState>, input: &Schema) -> Result<Vec<Step>> {
                let (vectors, state) = (state.input(input, &self.features_col)?, state.clone());
                Ok(vec![vectors.dense_step(schema::number_field(&self.prediction_col), move |columns| {
                    Ok(state.sums(columns, false)?.into_iter().map(|sum| sum / state.trees.len() as f64).collect())
                })])
            }

            fn attributes(&self, state: &TreeState) -> ParamMap {
                state.attributes()
            }
        }
    };
}

regressor!(DecisionTreeRegressor, "DecisionTreeRegressionModel");
regressor!(RandomForestRegressor, "RandomForestRegressionModel");
