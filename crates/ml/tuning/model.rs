//! What a search found.

use std::marker::PhantomData;
use std::sync::Arc;

use arrow::array::ArrayRef;
use serde_json::Value;
use tindra_core::{DataFrame, Session, column};
use tindra_model::format::{SavedStage, TableVersion};
use tindra_model::param::{ParamMap, Params};
use tindra_model::{Error, ErrorKind, Load, Result, attributes};

use super::scores::Outcome;
use super::{Folds, Holdout, Splitter};
use crate::{PipelineModel, Transformer};

/// A fitted [`CrossValidator`](super::CrossValidator).
pub type CrossValidatorModel = SearchModel<Folds>;
/// A fitted [`TrainValidationSplit`](super::TrainValidationSplit), which has one fold.
pub type TrainValidationSplitModel = SearchModel<Holdout>;

/// A parameter's values as a column of their common type, or else as text.
fn to_column(values: &[&Value]) -> ArrayRef {
    match values {
        _ if values.iter().all(|value| value.is_i64()) => column(values.iter().map(|value| value.as_i64())),
        _ if values.iter().all(|value| value.is_number()) => column(values.iter().map(|value| value.as_f64())),
        _ if values.iter().all(|value| value.is_boolean()) => column(values.iter().map(|value| value.as_bool())),
        _ => column(values.iter().map(|value| value.as_str().map_or_else(|| value.to_string(), String::from))),
    }
}

/// The best model that a [`Search`](super::Search) found, and every score.
#[derive(Clone, Debug)]
pub struct SearchModel<S> {
    params: ParamMap,
    outcome: Outcome,
    best: PipelineModel,
    splitter: PhantomData<S>,
}

impl<S> SearchModel<S> {
    pub(super) fn new(params: ParamMap, outcome: Outcome, best: PipelineModel) -> Self {
        Self { params, outcome, best, splitter: PhantomData }
    }

    /// The best candidate, fitted on all rows.
    pub fn best_model(&self) -> &PipelineModel {
        &self.best
    }

    /// The best candidate's values.
    pub fn best_params(&self) -> &ParamMap {
        &self.outcome.candidates[self.outcome.best_index]
    }

    /// The values of each candidate.
    pub fn candidates(&self) -> &[ParamMap] {
        &self.outcome.candidates
    }

    /// Each candidate's mean score; NaN if it lacks one on a fold where others have one.
    pub fn avg_metrics(&self) -> &[f64] {
        &self.outcome.avg_metrics
    }

    /// Each candidate's score on each fold; NaN where it is not defined.
    pub fn fold_metrics(&self) -> &[Vec<f64>] {
        &self.outcome.fold_metrics
    }

    /// A row for each candidate: its values, its mean score under the metric's name, the `std` of its scores, whether it
    /// is the `best`, and its score on `fold_1`, `fold_2` and so on.
    pub fn results(&self, session: &Session) -> Result<DataFrame> {
        let Outcome { metric, candidates, fold_metrics, avg_metrics, best_index, .. } = &self.outcome;
        let of_each = |name: &String| {
            to_column(&candidates.iter().map(|values| values.get(name).unwrap_or(&Value::Null)).collect::<Vec<_>>())
        };
        let std = |(scores, mean): (&Vec<f64>, &f64)| {
            let squares: Vec<f64> =
                scores.iter().filter(|score| !score.is_nan()).map(|score| (score - mean).powi(2)).collect();
            (squares.iter().sum::<f64>() / squares.len() as f64).sqrt()
        };
        let summary = [
            (metric.clone(), column(avg_metrics.clone())),
            ("std".into(), column(fold_metrics.iter().zip(avg_metrics).map(std))),
            ("best".into(), column((0..candidates.len()).map(|index| index == *best_index))),
        ];
        let fold = |fold: usize| {
            (format!("fold_{}", fold + 1), column(fold_metrics.iter().map(|scores| scores.get(fold).copied())))
        };
        let values = self.best_params().keys().map(|name| (name.clone(), of_each(name)));
        session.from_columns(values.chain(summary).chain((0..fold_metrics.first().map_or(0, Vec::len)).map(fold)))
    }

    /// The validation rows that went unscored because a stage skips them.
    pub fn dropped_rows(&self) -> usize {
        self.outcome.dropped_rows
    }
}

impl<S: Splitter> Params for SearchModel<S> {
    fn type_name(&self) -> &'static str {
        Self::SAVED_AS
    }

    fn params(&self) -> ParamMap {
        self.params.clone()
    }
}

impl<S: Splitter> Transformer for SearchModel<S> {
    fn transform(&self, frame: &DataFrame) -> Result<DataFrame> {
        self.best.transform(frame)
    }

    fn attributes(&self) -> ParamMap {
        let Outcome { metric, candidates, fold_metrics, avg_metrics, best_index, dropped_rows } = self.outcome.clone();
        let mut all = attributes! {
            metric: metric,
            avg_metrics: avg_metrics,
            fold_metrics: fold_metrics,
            dropped_rows: dropped_rows,
        };
        all.insert("best_params".into(), candidates[best_index].clone().into());
        all.insert("candidates".into(), candidates.into_iter().map(Value::Object).collect());
        all
    }

    fn to_saved(&self) -> Result<SavedStage> {
        let mut saved = SavedStage::new(self).with_state(&self.outcome)?;
        let best = self.best.to_saved()?;
        (saved.stages, saved.trained_on) = (best.stages, best.trained_on);
        Ok(saved)
    }

    fn trained_on(&self) -> &[TableVersion] {
        self.best.trained_on()
    }

    fn set_trained_on(&mut self, tables: Vec<TableVersion>) {
        self.best.set_trained_on(tables);
    }

    fn stages(&self) -> &[Arc<dyn Transformer>] {
        self.best.stages()
    }
}

impl<S: Splitter> Load for SearchModel<S> {
    const SAVED_AS: &'static str = S::MODEL;

    fn from_saved(saved: &SavedStage) -> Result<Self> {
        let outcome: Outcome = saved.state()?;
        if outcome.best_index >= outcome.candidates.len() {
            return Err(Error::new(ErrorKind::Format, "the saved search has no best candidate; save the model again"));
        }
        Ok(Self::new(saved.params.clone(), outcome, PipelineModel::from_saved(saved)?))
    }
}
