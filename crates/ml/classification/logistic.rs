use arrow::datatypes::Schema;
use tindra_core::DataFrame;
use tindra_kernels::linear::Loss;
use tindra_model::classification::{LogisticFamily, LogisticRegression, LogisticRegressionModel};
use tindra_model::{Error, Result};

use super::Classes;
use crate::Estimator;
use crate::examples::{check_coefficients, output_schema};
use crate::linear::{Labels, Objective, Penalty, Training};
use crate::traits::{checked_model, share_work};

/// The size of the log odds of a class that has no rows.
const CERTAIN: f64 = 36.0;

fn prepare(stage: &LogisticRegression, frame: &DataFrame) -> Result<Training> {
    let labels = Labels::Classes(Classes::of(frame, &stage.label_col)?);
    Training::new(frame, &stage.features_col, [Some(&stage.label_col), stage.weight_col.as_ref(), None], labels)
}

/// Shifts values so that they sum to 0.
fn centre(values: Vec<&mut f64>) {
    let mean = values.iter().map(|value| **value).sum::<f64>() / values.len() as f64;
    values.into_iter().for_each(|value| *value -= mean);
}

fn solve(stage: &LogisticRegression, training: &Training, frame: &DataFrame) -> Result<LogisticRegressionModel> {
    let (weights, seen) = (training.class_weights(), training.labels.class_weights.len());
    let is_binomial = match stage.family {
        LogisticFamily::Binomial if seen > 2 => {
            let message = format!(
                "the binomial family takes two classes, but {:?} has {seen}; set family to \"auto\"",
                stage.label_col
            );
            return Err(Error::data(message));
        }
        LogisticFamily::Auto => weights.len() == 2,
        family => family == LogisticFamily::Binomial,
    };
    check_coefficients(if is_binomial { 1 } else { weights.len() }, training.names.len())?;
    let priors: Vec<f64> =
        weights.iter().map(|weight| (weight / training.spread.weight()).ln().max(-CERTAIN)).collect();
    let (loss, intercepts) =
        if is_binomial { (Loss::Logistic, vec![priors[1] - priors[0]]) } else { (Loss::Softmax, priors) };
    let penalty = Penalty::elastic_net(stage.reg_param, stage.elastic_net_param, training.units(stage.standardization));
    let objective = Objective::new(training, loss, intercepts.len(), stage.fit_intercept, &penalty);

    let is_one_class = stage.fit_intercept && weights.iter().filter(|&&weight| weight > 0.0).count() == 1;
    let limits = (if is_one_class { 0 } else { stage.max_iter }, stage.tol);
    let mut found = objective.minimise(objective.warmed(objective.start(&intercepts), limits.0)?, limits)?;
    if is_one_class {
        tindra_core::warning!(
            "LogisticRegression: every row has the same label, which the model therefore always predicts"
        );
        found.converged = true;
    }
    let mut state = objective.state("LogisticRegression", &found)?;
    if is_binomial && stage.reg_param == 0.0 && found.converged {
        state.summary.uncertainty = objective.uncertainty(&found, 1.0, None);
    }
    // Adding the same to every class's margin changes no probability, so Spark settles on a sum of 0.
    if !is_binomial {
        centre(state.intercepts.iter_mut().collect());
        for feature in (0..state.feature_names.len()).filter(|_| stage.reg_param == 0.0) {
            centre(state.coefficients.iter_mut().map(|class| &mut class[feature]).collect());
        }
    }
    checked_model(stage, state, frame)
}

impl Estimator for LogisticRegression {
    type Model = LogisticRegressionModel;

    fn output_schema(&self, input: &DataFrame) -> Result<Schema> {
        output_schema(self, input, self.weight_col.iter().chain([&self.label_col]))
    }

    fn train(&self, frame: &DataFrame) -> Result<Self::Model> {
        solve(self, &prepare(self, frame)?, frame)
    }

    /// Candidates that read the same columns share the prepared rows.
    fn train_many(
        candidates: &[&Self],
        frame: &DataFrame,
        each: &mut dyn FnMut(usize, Self::Model) -> Result<()>,
    ) -> Result<()> {
        let columns = |stage: &Self| (stage.features_col.clone(), stage.label_col.clone(), stage.weight_col.clone());
        share_work(
            candidates,
            columns,
            |stage| prepare(stage, frame),
            |stage, training| solve(stage, training, frame),
            each,
        )
    }
}
