//! What a search found.

use std::sync::Arc;

use serde::{Deserialize, Serialize};
use serde_json::Value;
use tindra_core::DataFrame;
use tindra_model::format::SavedStage;
use tindra_model::param::{ParamMap, Params};
use tindra_model::{Error, ErrorKind, Load, Result, attributes};

use crate::evaluation::Evaluator;
use crate::{PipelineModel, Transformer};

/// The scores of a search in progress.
pub(super) struct Scores {
    /// By candidate, then by fold; NaN where there is none.
    values: Vec<Vec<f64>>,
    /// For each fold, why a candidate had no score.
    excuses: Vec<Option<String>>,
    /// For each fold, the most validation rows that a candidate's stages dropped.
    dropped: Vec<usize>,
}

impl Scores {
    pub fn new(candidates: usize, folds: usize) -> Self {
        Self { values: vec![vec![]; candidates], excuses: vec![None; folds], dropped: vec![0; folds] }
    }

    /// Folds come in order.
    pub fn record(&mut self, candidate: usize, fold: usize, score: Result<f64, String>, dropped: usize) {
        self.values[candidate].push(*score.as_ref().unwrap_or(&f64::NAN));
        self.excuses[fold] = self.excuses[fold].take().or(score.err());
        self.dropped[fold] = self.dropped[fold].max(dropped);
    }

    pub fn conclude(self, evaluator: &dyn Evaluator, candidates: Vec<ParamMap>) -> Result<Outcome> {
        let folds = self.excuses.len();
        let is_scored = |fold: &usize| self.values.iter().any(|scores| !scores[*fold].is_nan());
        let (scored, unscored): (Vec<usize>, Vec<usize>) = (0..folds).partition(is_scored);
        let mean = |scores: &Vec<f64>| scored.iter().map(|&fold| scores[fold]).sum::<f64>() / scored.len() as f64;
        let avg_metrics: Vec<f64> = self.values.iter().map(mean).collect();
        let sign = if evaluator.is_larger_better() { -1.0 } else { 1.0 };
        let defined = (0..avg_metrics.len()).filter(|&index| !avg_metrics[index].is_nan());
        let Some(best_index) = defined.min_by(|&a, &b| (sign * avg_metrics[a]).total_cmp(&(sign * avg_metrics[b])))
        else {
            let why = self.excuses.iter().flatten().next().map_or("the mean is NaN", String::as_str);
            let advice = "use fewer folds, or a fold column that puts every class in every fold";
            return Err(Error::new(ErrorKind::Undefined, format!("no candidate has a score ({why}); {advice}")));
        };
        for &fold in &unscored {
            let why = self.excuses[fold].as_deref().unwrap_or_default();
            tracing::warn!("CrossValidator: fold {} of {folds} is left out of the means ({why})", fold + 1);
        }
        let dropped_rows = self.dropped.iter().sum();
        if dropped_rows > 0 {
            tracing::warn!(
                "CrossValidator: {dropped_rows} validation rows were not scored, because a stage drops them"
            );
        }
        Ok(Outcome {
            metric: evaluator.metric().into(),
            candidates,
            fold_metrics: self.values,
            avg_metrics,
            best_index,
            dropped_rows,
        })
    }
}

#[derive(Clone, Debug, Serialize, Deserialize)]
pub(super) struct Outcome {
    metric: String,
    candidates: Vec<ParamMap>,
    fold_metrics: Vec<Vec<f64>>,
    avg_metrics: Vec<f64>,
    pub best_index: usize,
    dropped_rows: usize,
}

/// The best model that a [`CrossValidator`](super::CrossValidator) found, and every score.
#[derive(Clone, Debug)]
pub struct CrossValidatorModel {
    params: ParamMap,
    outcome: Outcome,
    best: PipelineModel,
}

impl CrossValidatorModel {
    pub(super) fn new(params: ParamMap, outcome: Outcome, best: PipelineModel) -> Self {
        Self { params, outcome, best }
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

    /// The validation rows that went unscored because a stage skips them.
    pub fn dropped_rows(&self) -> usize {
        self.outcome.dropped_rows
    }
}

impl Params for CrossValidatorModel {
    fn type_name(&self) -> &'static str {
        Self::SAVED_AS
    }

    fn params(&self) -> ParamMap {
        self.params.clone()
    }
}

impl Transformer for CrossValidatorModel {
    fn transform(&self, frame: &DataFrame) -> Result<DataFrame> {
        self.best.transform(frame)
    }

    fn attributes(&self) -> ParamMap {
        let Outcome { metric, candidates, fold_metrics, avg_metrics, best_index, dropped_rows } = self.outcome.clone();
        let mut all = attributes! { metric: metric, avg_metrics: avg_metrics, fold_metrics: fold_metrics, dropped_rows: dropped_rows };
        all.insert("best_params".into(), candidates[best_index].clone().into());
        all.insert("candidates".into(), candidates.into_iter().map(Value::Object).collect());
        all
    }

    fn to_saved(&self) -> Result<SavedStage> {
        let mut saved = SavedStage::new(self).with_state(&self.outcome)?;
        saved.stages = self.best.to_saved()?.stages;
        Ok(saved)
    }

    fn stages(&self) -> &[Arc<dyn Transformer>] {
        self.best.stages()
    }
}

impl Load for CrossValidatorModel {
    const SAVED_AS: &'static str = "CrossValidatorModel";

    fn from_saved(saved: &SavedStage) -> Result<Self> {
        let outcome: Outcome = saved.state()?;
        if outcome.best_index >= outcome.candidates.len() {
            return Err(Error::new(ErrorKind::Format, "the saved search has no best candidate; save the model again"));
        }
        Ok(Self::new(saved.params.clone(), outcome, PipelineModel::from_saved(saved)?))
    }
}
