use std::sync::Arc;

use arrow::datatypes::{Field, Schema};
use ndarray::ArrayView1;
use serde::{Deserialize, Serialize};
use tindra_kernels::columns::linear_combination;

use crate::param::ParamMap;
use crate::vector::{VectorInput, number_array};
use crate::{Fitted, Learned, Result, Step, Task, schema};

crate::choices! {
    /// Which of Spark's solvers to agree with. They standardise differently, so with a penalty they have
    /// different optima; Tindra finds either one from a single pass over the data.
    pub enum Solver {
        /// The same as `Normal`.
        Auto = "auto",
        /// Penalties use population standard deviations.
        Normal = "normal",
        /// Penalties use sample standard deviations.
        LBfgs = "l-bfgs",
    }
}

crate::params! {
    /// Least squares, with optional weights and a ridge, lasso or elastic-net penalty.
    ///
    /// Minimises `MSE/2 + reg_param * (a * |s b|_1 + (1 - a) * |s b|^2 / (2 s_y))`, as Spark does, where `a` is
    /// `elastic_net_param` and `s` and `s_y` are the standard deviations of the features and the label.
    /// Collinear features get the smallest standardised coefficients that fit.
    pub struct LinearRegression {
        /// The vector column of features.
        features_col: String = "features", Named;
        /// The column to predict.
        label_col: String = "label", Named;
        /// The column to add.
        prediction_col: String = "prediction", Named;
        /// A column of row weights.
        weight_col: Option<String> = None, Named;
        /// The strength of the penalty.
        reg_param: f64 = 0.0, AtLeast(0.0);
        /// The penalty's mix, from 0 (ridge) to 1 (lasso).
        elastic_net_param: f64 = 0.0, Between(0.0, 1.0);
        /// Whether to fit an intercept.
        fit_intercept: bool = true;
        /// Whether the penalty applies to standardised coefficients.
        standardization: bool = true;
        /// The most iterations for an L1 penalty; other problems are solved directly.
        max_iter: usize = 100;
        /// Iterations stop when no standardised coefficient moves by more than this.
        tol: f64 = 1e-6, AtLeast(0.0);
        /// Which of Spark's optima to find.
        solver: Solver = Solver::Auto;
    }
}

impl LinearRegression {
    /// With the default parameters.
    pub fn new() -> Self {
        Self::default()
    }
}

/// How a [`LinearRegression`] fit went.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct LinearRegressionSummary {
    /// The number of independent features used. It is below the number of features if some are constant
    /// or collinear, or were set to 0 by an L1 penalty.
    pub rank: usize,
    /// Iterations used; 0 for a direct solve.
    pub total_iterations: usize,
    /// Whether the iterations met `tol`.
    pub converged: bool,
}

/// What a [`LinearRegression`] learnt.
#[derive(Debug, Serialize, Deserialize)]
pub struct LinearRegressionState {
    /// The name of each feature.
    pub feature_names: Vec<String>,
    /// The coefficient of each feature.
    pub coefficients: Vec<f64>,
    /// The intercept.
    pub intercept: f64,
    /// How the fit went.
    pub summary: LinearRegressionSummary,
}

/// A fitted [`LinearRegression`].
pub type LinearRegressionModel = Fitted<LinearRegression>;

impl LinearRegressionModel {
    /// The coefficient of each feature.
    pub fn coefficients(&self) -> ArrayView1<'_, f64> {
        (&self.state().coefficients).into()
    }

    /// The intercept.
    pub fn intercept(&self) -> f64 {
        self.state().intercept
    }

    /// The name of each feature.
    pub fn feature_names(&self) -> &[String] {
        &self.state().feature_names
    }

    /// How the fit went.
    pub fn summary(&self) -> &LinearRegressionSummary {
        &self.state().summary
    }
}

impl Learned for LinearRegression {
    const MODEL_NAME: &'static str = "LinearRegressionModel";
    const TASK: Option<Task> = Some(Task::Regression);
    type State = LinearRegressionState;

    fn outputs(&self, input: &Schema) -> Result<Vec<Field>> {
        schema::find_vectors(input, &self.features_col)?;
        Ok(vec![schema::number_field(&self.prediction_col)])
    }

    fn is_sound(&self, state: &Self::State) -> bool {
        state.coefficients.len() == state.feature_names.len()
    }

    fn steps(&self, state: &Arc<Self::State>, input: &Schema) -> Result<Vec<Step>> {
        let (vectors, state) =
            (VectorInput::new(input, &self.features_col)?.of_width(state.coefficients.len())?, state.clone());
        Ok(vec![Step::from_vector(&self.features_col, schema::number_field(&self.prediction_col), move |array| {
            Ok(number_array(linear_combination(
                &vectors.read_finite(array)?.columns(),
                &state.coefficients,
                state.intercept,
            )))
        })])
    }

    fn attributes(&self, state: &Self::State) -> ParamMap {
        crate::attributes! {
            feature_names: state.feature_names,
            coefficients: state.coefficients,
            intercept: state.intercept,
            rank: state.summary.rank,
            total_iterations: state.summary.total_iterations,
            converged: state.summary.converged,
        }
    }
}
