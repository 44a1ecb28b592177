use std::sync::Arc;

use arrow::datatypes::{Field, Schema};

use crate::linear::{LinearLearner, LinearState};
use crate::param::ParamMap;
use crate::supervised::supervised;
use crate::{Error, Fitted, Learned, Result, Step, Task, schema};

supervised! {
    /// A linear support vector machine for two classes, on dense or sparse features.
    ///
    /// Minimises `mean hinge loss + reg_param * |s b|^2 / 2`, where `s` is each feature's sample standard deviation.
    LinearSVC {
        /// The column to add with minus the margin and the margin.
        raw_prediction_col: String = "rawPrediction", Named;
        /// The strength of the penalty.
        reg_param: f64 = 0.0, AtLeast(0.0);
        /// Whether to fit an intercept.
        fit_intercept: bool = true;
        /// Whether the penalty applies to standardised coefficients.
        standardization: bool = true;
        /// The most iterations.
        max_iter: usize = 100;
        /// Iterations stop once the fit is about this near the optimum.
        tol: f64 = 1e-6, AtLeast(0.0);
        /// The margin above which class 1 is predicted.
        threshold: f64 = 0.0;
    }
    check = |stage: &LinearSVC| match stage.threshold.is_nan() {
        true => Err(Error::parameter("threshold must be a number, not NaN")),
        false => Ok(()),
    };
}

/// A fitted [`LinearSVC`].
pub type LinearSVCModel = Fitted<LinearSVC>;

impl LinearSVC {
    fn fields(&self, labels: Option<&[String]>) -> [Field; 2] {
        [
            schema::vector_field(&self.raw_prediction_col, Some(2)),
            schema::with_levels(schema::number_field(&self.prediction_col), labels),
        ]
    }
}

impl LinearLearner for LinearSVC {
    fn has_intercept(&self) -> bool {
        self.fit_intercept
    }
}

impl Learned for LinearSVC {
    const MODEL_NAME: &'static str = "LinearSVCModel";
    const TASK: Option<Task> = Some(Task::Classification);
    type State = LinearState;

    fn outputs(&self, input: &Schema) -> Result<Vec<Field>> {
        schema::find_vectors(input, &self.features_col)?;
        Ok(self.fields(input.field_with_name(&self.label_col).ok().and_then(schema::levels).as_deref()).into())
    }

    fn is_sound(&self, state: &LinearState) -> bool {
        state.is_sound() && state.intercepts.len() == 1
    }

    fn steps(&self, state: &Arc<LinearState>, input: &Schema) -> Result<Vec<Step>> {
        let ([raw, prediction], threshold) = (self.fields(state.labels.as_deref()), self.threshold);
        let decide =
            move |scores: &[f64]| scores.as_chunks::<2>().0.iter().map(|pair| f64::from(pair[1] > threshold)).collect();
        Ok(vec![
            state.input(input, &self.features_col)?.step(raw, state.scores()),
            Step::from_rows(&self.raw_prediction_col, prediction, decide),
        ])
    }

    fn attributes(&self, state: &LinearState) -> ParamMap {
        state.attributes(self.fit_intercept)
    }
}
