use std::sync::Arc;

use arrow::datatypes::{Field, Schema};

use super::outputs::{Outputs, Scores, outputs_of, probabilistic};
use crate::linear::{LinearLearner, LinearState};
use crate::param::ParamMap;
use crate::supervised::supervised;
use crate::{Error, Fitted, Learned, Result, Step, Task};

crate::choices! {
    /// How many margins a [`LogisticRegression`] has.
    pub enum LogisticFamily {
        /// `Binomial` for two classes, and otherwise `Multinomial`.
        Auto = "auto",
        /// One, the log odds of class 1.
        Binomial = "binomial",
        /// One for each class.
        Multinomial = "multinomial",
    }
}

probabilistic! {
    supervised,
    /// Logistic regression on dense or sparse features, with optional weights and a ridge, lasso or elastic-net penalty.
    ///
    /// Minimises `mean log loss + reg_param * (a * |s b|_1 + (1 - a) * |s b|^2 / 2)`, as Spark does, where `a` is
    /// `elastic_net_param` and `s` is each feature's sample standard deviation. A constant feature gets 0.
    LogisticRegression {
        /// The strength of the penalty.
        reg_param: f64 = 0.0, AtLeast(0.0);
        /// The penalty's mix, from 0 (ridge) to 1 (lasso).
        elastic_net_param: f64 = 0.0, Between(0.0, 1.0);
        /// Whether to fit an intercept.
        fit_intercept: bool = true;
        /// Whether the penalty applies to standardised coefficients.
        standardization: bool = true;
        /// The most iterations.
        max_iter: usize = 100;
        /// Iterations stop once the fit is about this near the optimum.
        tol: f64 = 1e-6, AtLeast(0.0);
        /// How many margins there are.
        family: LogisticFamily = LogisticFamily::Auto;
        /// With two classes, the probability of class 1 above which it is predicted.
        threshold: f64 = 0.5, Between(0.0, 1.0);
    }
    check = |stage: &LogisticRegression| match stage.threshold == 0.5 || stage.thresholds.is_empty() {
        true => Ok(()),
        false => Err(Error::parameter("set threshold or thresholds, not both")),
    };
}

/// A fitted [`LogisticRegression`].
pub type LogisticRegressionModel = Fitted<LogisticRegression>;

impl LogisticRegressionModel {
    /// The number of classes.
    pub fn num_classes(&self) -> usize {
        self.state().intercepts.len().max(2)
    }
}

impl LinearLearner for LogisticRegression {
    fn has_intercept(&self) -> bool {
        self.fit_intercept
    }
}

impl Learned for LogisticRegression {
    const MODEL_NAME: &'static str = "LogisticRegressionModel";
    const TASK: Option<Task> = Some(Task::Classification);
    type State = LinearState;

    fn outputs(&self, input: &Schema) -> Result<Vec<Field>> {
        outputs_of!(self).unfitted(input, &self.label_col)
    }

    fn is_sound(&self, state: &LinearState) -> bool {
        state.is_sound()
    }

    fn steps(&self, state: &Arc<LinearState>, input: &Schema) -> Result<Vec<Step>> {
        let (vectors, margins, pair) =
            (state.input(input, &self.features_col)?, state.intercepts.len(), [1.0 - self.threshold, self.threshold]);
        let outputs = match (self.threshold, margins) {
            (0.5, _) => outputs_of!(self),
            (_, ..3) => Outputs { thresholds: &pair, ..outputs_of!(self) },
            _ => {
                return Err(Error::parameter(format!(
                    "threshold is for two classes, but there are {margins}; set thresholds"
                )));
            }
        };
        let scores = Scores::Logarithms(if margins == 1 { 0.5 } else { 1.0 });
        outputs.steps(margins.max(2), state.labels.as_deref(), scores, |raw| vectors.step(raw, state.scores()))
    }

    fn attributes(&self, state: &LinearState) -> ParamMap {
        crate::attributes! { num_classes: state.intercepts.len().max(2) }
            .into_iter()
            .chain(state.attributes(self.fit_intercept))
            .collect()
    }
}
