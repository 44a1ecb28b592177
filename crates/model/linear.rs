//! What the models with coefficients share.

use std::sync::Arc;

use arrow::datatypes::Schema;
use ndarray::{Array2, ArrayView1};
use serde::{Deserialize, Serialize};
use statrs::distribution::{ContinuousCDF, Normal, StudentsT};
use tindra_kernels::view::View;

use crate::param::ParamMap;
use crate::vector::{VectorInput, is_rectangle, to_matrix};
use crate::{Fitted, Learned, Result};

/// How far to trust the coefficients of a model with one margin.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Uncertainty {
    /// The standard error of each coefficient, and then of the intercept if there is one. NaN for a constant feature.
    pub standard_errors: Vec<f64>,
    /// The residual degrees of freedom, if the spread of the labels was estimated; tests then use Student's t.
    pub degrees_of_freedom: Option<f64>,
}

/// One line of a model's summary.
#[derive(Clone, Debug, PartialEq)]
#[non_exhaustive]
pub struct Coefficient {
    /// The feature, or `(intercept)`.
    pub name: String,
    /// The coefficient.
    pub estimate: f64,
    /// Its standard error, where the fit has them.
    pub standard_error: Option<f64>,
    /// The chance of an estimate at least this far from 0 if the true one is 0.
    pub p_value: Option<f64>,
}

/// The coefficients by name, with the intercept last if there is one.
pub(crate) fn table(
    names: &[String],
    coefficients: &[f64],
    intercept: Option<f64>,
    uncertainty: Option<&Uncertainty>,
) -> Vec<Coefficient> {
    let named = names
        .iter()
        .map(String::as_str)
        .zip(coefficients.iter().copied())
        .chain(intercept.map(|intercept| ("(intercept)", intercept)));
    let line = |(nth, (name, estimate)): (usize, (&str, f64))| {
        let standard_error =
            uncertainty.and_then(|known| known.standard_errors.get(nth)).copied().filter(|error| !error.is_nan());
        let statistic = standard_error.map(|error| -(estimate / error).abs()).filter(|statistic| !statistic.is_nan());
        let p_value = statistic.and_then(|statistic| match uncertainty?.degrees_of_freedom {
            Some(degrees) => Some(2.0 * StudentsT::new(0.0, 1.0, degrees).ok()?.cdf(statistic)),
            None => Some(2.0 * Normal::standard().cdf(statistic)),
        });
        Coefficient { name: name.into(), estimate, standard_error, p_value }
    };
    named.enumerate().map(line).collect()
}

/// The standard errors and p-values of a table, if it has any.
pub(crate) fn uncertainty_attributes(table: &[Coefficient]) -> ParamMap {
    let (errors, p_values): (Vec<_>, Vec<_>) = table.iter().map(|line| (line.standard_error, line.p_value)).unzip();
    if errors.iter().any(Option::is_some) {
        crate::attributes! { standard_errors: errors, p_values: p_values }
    } else {
        ParamMap::new()
    }
}

/// How an iterative fit went. A model that Spark saved has an empty one.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub struct LinearSummary {
    /// The mean loss with its penalty, at the start and after each iteration.
    pub objective_history: Vec<f64>,
    /// Whether the iterations met `tol`.
    pub converged: bool,
    /// The standard errors, if the fit has no penalty and its features are few and independent.
    pub uncertainty: Option<Uncertainty>,
    /// For a generalised linear model, twice the log-likelihood that a perfect fit would add.
    pub deviance: Option<f64>,
    /// For a generalised linear model, the variance of the labels over that which their family gives them.
    pub dispersion: Option<f64>,
}

/// What a learner with coefficients learnt.
#[derive(Debug, Serialize, Deserialize)]
pub struct LinearState {
    /// The name of each feature.
    pub feature_names: Vec<String>,
    /// For each margin, the coefficient of each feature.
    pub coefficients: Vec<Vec<f64>>,
    /// The intercept of each margin.
    pub intercepts: Vec<f64>,
    /// The name of each class, if the label was indexed.
    pub labels: Option<Vec<String>>,
    /// How the fit went.
    pub summary: LinearSummary,
}

/// A learner whose model is a [`LinearState`].
pub trait LinearLearner: Learned<State = LinearState> {
    /// Whether it fits an intercept.
    fn has_intercept(&self) -> bool;
}

impl LinearState {
    pub(crate) fn is_sound(&self) -> bool {
        self.coefficients.len() == self.intercepts.len() && is_rectangle(&self.coefficients, self.feature_names.len())
    }

    pub(crate) fn input(&self, input: &Schema, features_col: &str) -> Result<VectorInput> {
        Ok(VectorInput::new(input, features_col)?.of_width(self.feature_names.len())?.finite())
    }

    /// Row by row, each class's score. One margin `m` gives two classes `-m` and `m`.
    pub(crate) fn scores(self: &Arc<Self>) -> impl Fn(&View) -> Result<Vec<f64>> + Send + Sync + use<> {
        let state = self.clone();
        move |view| {
            Ok(crate::classification::as_scores(
                view.project(&state.coefficients, &state.intercepts),
                state.intercepts.len(),
            ))
        }
    }

    fn table(&self, has_intercept: bool) -> Vec<Coefficient> {
        table(
            &self.feature_names,
            &self.coefficients[0],
            has_intercept.then(|| self.intercepts[0]),
            self.summary.uncertainty.as_ref(),
        )
    }

    pub(crate) fn attributes(&self, has_intercept: bool) -> ParamMap {
        let LinearSummary { objective_history, converged, deviance, dispersion, uncertainty } = &self.summary;
        let mut all = crate::attributes! { feature_names: self.feature_names };
        all.extend(match self.intercepts[..] {
            [intercept] => crate::attributes! { coefficients: self.coefficients[0], intercept: intercept },
            _ => crate::attributes! { coefficient_matrix: self.coefficients, intercept_vector: self.intercepts },
        });
        all.extend(uncertainty.iter().flat_map(|_| uncertainty_attributes(&self.table(has_intercept))));
        all.extend(
            deviance.iter().flat_map(|deviance| crate::attributes! { deviance: *deviance, dispersion: *dispersion }),
        );
        if let Some(steps) = objective_history.len().checked_sub(1) {
            all.extend(crate::attributes! {
                objective_history: *objective_history,
                total_iterations: steps,
                converged: *converged,
            });
        }
        all
    }
}

impl<E: LinearLearner> Fitted<E> {
    /// The coefficient of each feature; with a margin for each class, those of the first.
    pub fn coefficients(&self) -> ArrayView1<'_, f64> {
        (&self.state().coefficients[0]).into()
    }

    /// The intercept; with a margin for each class, that of the first.
    pub fn intercept(&self) -> f64 {
        self.state().intercepts[0]
    }

    /// A row of coefficients for each margin.
    pub fn coefficient_matrix(&self) -> Array2<f64> {
        to_matrix(&self.state().coefficients)
    }

    /// The intercept of each margin.
    pub fn intercept_vector(&self) -> ArrayView1<'_, f64> {
        (&self.state().intercepts).into()
    }

    /// The name of each feature.
    pub fn feature_names(&self) -> &[String] {
        &self.state().feature_names
    }

    /// [`Self::coefficients`] and [`Self::intercept`] by name, with standard errors where the fit has them.
    pub fn coefficient_table(&self) -> Vec<Coefficient> {
        self.state().table(self.estimator().has_intercept())
    }

    /// How the fit went.
    pub fn summary(&self) -> &LinearSummary {
        &self.state().summary
    }
}
