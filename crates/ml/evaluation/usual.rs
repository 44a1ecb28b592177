//! The evaluators that suit a model, on that model's columns.

use std::sync::Arc;

use serde_json::Value;
use tindra_core::DataFrame;
use tindra_model::param::{ParamMap, Params, configure};
use tindra_model::{Error, ErrorKind, Result, Task, names};

use super::Evaluator;
use crate::{PipelineModel, Transformer, registry};

/// The evaluators that suit a task, each with its usual metrics.
fn suited_to(task: Task) -> &'static [(&'static str, &'static [&'static str])] {
    match task {
        Task::Regression => &[("RegressionEvaluator", &["rmse", "mae", "r2"])],
        Task::Classification => &[
            ("MulticlassClassificationEvaluator", &["accuracy", "f1", "weighted_precision", "weighted_recall"]),
            ("BinaryClassificationEvaluator", &[]),
        ],
        Task::Clustering => &[("ClusteringEvaluator", &["silhouette"])],
    }
}

impl PipelineModel {
    /// The last stage that predicts, and what it predicts.
    pub fn predictor(&self) -> Option<(&dyn Transformer, Task)> {
        self.all_stages().into_iter().rev().find_map(|stage| Some((stage, stage.as_model()?.task()?)))
    }

    /// The predictor's columns that an evaluator has too. Its weights are about its training, so they are left out.
    fn columns_for(&self, evaluator: &dyn Params) -> ParamMap {
        let params = self.predictor().into_iter().flat_map(|(stage, _)| stage.params());
        let is_column = |(name, value): &(String, Value)| {
            name.ends_with("_col") && name != "weight_col" && evaluator.has_param(name) && !value.is_null()
        };
        params.map(|(name, value)| (name.replace("rating_col", "label_col"), value)).filter(is_column).collect()
    }

    /// An evaluator with its columns set to this model's.
    pub fn on_own_columns<E: Evaluator>(&self, evaluator: E) -> Result<E> {
        let columns = self.columns_for(&evaluator);
        configure(evaluator, &columns)
    }

    /// Evaluators with these parameters, and otherwise this model's columns: one of the given type; or else the one
    /// that has the given `metric_name`; or else one for each usual metric.
    pub fn evaluators(&self, type_name: Option<&str>, given: &ParamMap) -> Result<Vec<Arc<dyn Evaluator>>> {
        let is_given = |name: &str| given.keys().any(|key| names::same(key, name));
        let build = |type_name: &str, metric: Option<&str>| {
            let mut params = self.columns_for(&*registry::evaluator(type_name, &ParamMap::new())?);
            params.retain(|name, _| !is_given(name));
            params.extend(given.clone().into_iter().chain(metric.map(|metric| ("metric_name".into(), metric.into()))));
            registry::evaluator(type_name, &params).and_then(|evaluator| evaluator.check().map(|()| evaluator))
        };
        if let Some(type_name) = type_name {
            return Ok(vec![build(type_name, None)?]);
        }
        let suited = suited_to(
            self.predictor().ok_or_else(|| Error::parameter("the model predicts nothing; name an evaluator"))?.1,
        );
        if !is_given("metric_name") {
            return suited[0].1.iter().map(|metric| build(suited[0].0, Some(metric))).collect();
        }
        let mut refusals = vec![];
        for (type_name, _) in suited {
            match build(type_name, None) {
                Ok(found) => return Ok(vec![found]),
                Err(error) => refusals.push(format!("for {type_name}, {error}")),
            }
        }
        Err(Error::parameter(refusals.join("; ")))
    }
}

/// Each evaluator's metric and score. One after the first that is not defined on these rows is left out with a warning.
pub fn scores(evaluators: &[Arc<dyn Evaluator>], predictions: &DataFrame) -> Result<Vec<(&'static str, f64)>> {
    let mut scores = vec![];
    for evaluator in evaluators {
        match evaluator.evaluate(predictions) {
            Err(error) if error.kind() == ErrorKind::Undefined && !scores.is_empty() => {
                tindra_core::warning!("{error}")
            }
            score => scores.push((evaluator.metric(), score?)),
        }
    }
    Ok(scores)
}
