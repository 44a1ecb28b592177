use std::sync::Arc;

use arrow::datatypes::{Field, Schema};
use ndarray::ArrayView1;
use serde::{Deserialize, Serialize};

use crate::linear::{Coefficient, Uncertainty, table, uncertainty_attributes};
use crate::param::ParamMap;
use crate::supervised::supervised;
use crate::vector::VectorInput;
use crate::{Fitted, Learned, Result, Step, Task, schema};

crate::choices! {
    /// Which of Spark's solvers to agree with. They standardise differently, so with a penalty they have
    /// different optima.
    pub enum Solver {
        /// `Normal` for up to 4,096 features, and otherwise `LBfgs`.
        Auto = "auto",
        /// Penalties use population standard deviations.
        Normal = "normal",
        /// Penalties use sample standard deviations.
        LBfgs = "l-bfgs",
    }
}

crate::choices! {
    /// What a [`LinearRegression`] lowers.
    pub enum LinearLoss {
        /// The squared error.
        SquaredError = "squared_error",
    }
}

supervised! {
    /// Least squares, with optional weights and a ridge, lasso or elastic-net penalty.
    ///
    /// Minimises `MSE/2 + reg_param * (a * |s b|_1 + (1 - a) * |s b|^2 / (2 s_y))`, as Spark does, where `a` is
    /// `elastic_net_param` and `s` and `s_y` are the standard deviations of the features and the label.
    /// Collinear features get the smallest standardised coefficients that fit.
    LinearRegression {
        /// The strength of the penalty.
        reg_param: f64 = 0.0, AtLeast(0.0);
        /// The penalty's mix, from 0 (ridge) to 1 (lasso).
        elastic_net_param: f64 = 0.0, Between(0.0, 1.0);
        /// Whether to fit an intercept.
        fit_intercept: bool = true;
        /// Whether the penalty applies to standardised coefficients.
        standardization: bool = true;
        /// The most iterations for an L1 penalty or for very many features; other problems are solved directly.
        max_iter: usize = 100;
        /// Iterations stop when no standardised coefficient moves by more than this.
        tol: f64 = 1e-6, AtLeast(0.0);
        /// Which of Spark's optima to find.
        solver: Solver = Solver::Auto;
        /// What the fit lowers.
        loss: LinearLoss = LinearLoss::SquaredError;
    }
}

/// How a [`LinearRegression`] fit went.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub struct LinearRegressionSummary {
    /// The number of independent features used. It is below the number of features if some are constant
    /// or collinear, or were set to 0 by an L1 penalty.
    pub rank: usize,
    /// Iterations used; 0 for a direct solve.
    pub total_iterations: usize,
    /// Whether the iterations met `tol`.
    pub converged: bool,
    /// The standard errors, if the fit was direct and had no L1 penalty, and its features are independent.
    #[serde(default)]
    pub uncertainty: Option<Uncertainty>,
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

    /// The coefficients and the intercept by name, with standard errors where the fit has them.
    pub fn coefficient_table(&self) -> Vec<Coefficient> {
        self.estimator().table(self.state())
    }

    /// How the fit went.
    pub fn summary(&self) -> &LinearRegressionSummary {
        &self.state().summary
    }
}

impl LinearRegression {
    fn table(&self, state: &LinearRegressionState) -> Vec<Coefficient> {
        table(
            &state.feature_names,
            &state.coefficients,
            self.fit_intercept.then_some(state.intercept),
            state.summary.uncertainty.as_ref(),
        )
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
        let vectors = VectorInput::new(input, &self.features_col)?.of_width(state.coefficients.len())?.finite();
        let (coefficients, intercept) = ([state.coefficients.clone()], [state.intercept]);
        Ok(vec![
            vectors.step(schema::number_field(&self.prediction_col), move |view| {
                Ok(view.project(&coefficients, &intercept))
            }),
        ])
    }

    fn attributes(&self, state: &Self::State) -> ParamMap {
        let mut all = crate::attributes! {
            feature_names: state.feature_names,
            coefficients: state.coefficients,
            intercept: state.intercept,
            rank: state.summary.rank,
            total_iterations: state.summary.total_iterations,
            converged: state.summary.converged,
        };
        all.extend(uncertainty_attributes(&self.table(state)));
        all
    }
}
