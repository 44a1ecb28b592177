use std::sync::Arc;

use arrow::datatypes::Schema;
use serde_json::Value;
use tindra_core::DataFrame;
use tindra_model::param::{self, IntoParam, Param, ParamMap, Params, configure};
use tindra_model::{Error, ErrorKind, Result, names, schema};

use super::outcome::Scores;
use super::{CrossValidatorModel, Folds, ParamGrid};
use crate::evaluation::Evaluator;
use crate::examples::no_rows;
use crate::{Estimator, IntoStage, Pipeline, Transformer, registry, spec};

/// Scores every combination of a grid by k-fold cross-validation, then fits the best on all rows.
///
/// Stages that the grid does not change are fitted once a fold, on that fold's training rows only. A fold on which
/// no candidate has a score is reported and left out. A candidate that lacks a score on any other fold cannot win.
#[derive(Clone, Debug, Default)]
pub struct CrossValidator {
    estimator: Option<Pipeline>,
    grid: ParamGrid,
    evaluator: Option<Arc<dyn Evaluator>>,
    folds: Folds,
}

impl CrossValidator {
    /// Searches `grid` for the parameters of `estimator` that `evaluator` likes best, with three random folds.
    pub fn new(estimator: impl Estimator, grid: ParamGrid, evaluator: impl Evaluator) -> Self {
        Self {
            estimator: Some(Pipeline::of(estimator.into_stage())),
            grid,
            evaluator: Some(Arc::new(evaluator)),
            folds: Folds::default(),
        }
    }

    /// See [`Folds::num_folds`].
    #[must_use]
    pub fn num_folds(self, num_folds: usize) -> Self {
        Self { folds: self.folds.num_folds(num_folds), ..self }
    }

    /// See [`Folds::fold_col`].
    #[must_use]
    pub fn fold_col(self, fold_col: impl IntoParam<Option<String>>) -> Self {
        Self { folds: self.folds.fold_col(fold_col), ..self }
    }

    /// See [`Folds::seed`].
    #[must_use]
    pub fn seed(self, seed: u64) -> Self {
        Self { folds: self.folds.seed(seed), ..self }
    }

    fn evaluator(&self) -> Result<&dyn Evaluator> {
        self.evaluator.as_deref().ok_or_else(|| Error::parameter("evaluator must be set"))
    }

    fn candidates(&self) -> Result<Vec<Pipeline>> {
        let estimator = self.estimator.as_ref().ok_or_else(|| Error::parameter("estimator must be set"))?;
        let candidate =
            |params: &ParamMap| configure(estimator.clone(), params).map_err(|error| error.context("in the grid"));
        self.grid.candidates()?.iter().map(candidate).collect()
    }

    /// Scores each candidate on one fold.
    fn score_fold(
        &self,
        candidates: &[&Pipeline],
        fold: usize,
        [training, validation]: [DataFrame; 2],
        scores: &mut Scores,
    ) -> Result<()> {
        let (evaluator, validation) = (self.evaluator()?, validation.cache());
        let rows = validation.count()?;
        if rows == 0 {
            return Err(Error::data("it has no rows; lower num_folds, or check the fold column"));
        }
        let progress = training.session().progress("candidates", candidates.len());
        Pipeline::train_many(candidates, &training, &mut |candidate, model| {
            let predictions = model.transform(&validation)?;
            let score = match evaluator.evaluate(&predictions) {
                Err(error) if error.kind() == ErrorKind::Undefined => Err(error.to_string()),
                score => Ok(score?),
            };
            scores.record(candidate, fold, score, rows.saturating_sub(predictions.count()?));
            progress.advance(1);
            Ok(())
        })
    }
}

impl Params for CrossValidator {
    fn type_name(&self) -> &'static str {
        "CrossValidator"
    }

    fn params(&self) -> ParamMap {
        let parts = [
            ("estimator", self.estimator.as_ref().map(|estimator| spec::describe(estimator)).into()),
            ("grid", self.grid.to_json()),
            ("evaluator", self.evaluator.as_ref().map(|evaluator| spec::describe(&**evaluator)).into()),
        ];
        parts.into_iter().map(|(name, value)| (name.into(), value)).chain(self.folds.params()).collect()
    }

    fn set_param(&mut self, name: &str, value: &Value) -> Result<()> {
        let within = |error: Error| error.context(name);
        if names::same(name, "estimator") {
            self.estimator = Some(Pipeline::of(spec::build(value, registry::stage).map_err(within)?));
        } else if names::same(name, "evaluator") {
            self.evaluator = Some(spec::build(value, registry::evaluator).map_err(within)?);
        } else if names::same(name, "grid") {
            self.grid = param::parse("grid", value)?;
        } else if self.folds.has_param(name) {
            self.folds.set_param(name, value)?;
        } else {
            return Err(param::unknown(
                self.type_name(),
                name,
                &self.params().keys().map(String::as_str).collect::<Vec<_>>(),
            ));
        }
        Ok(())
    }

    fn check(&self) -> Result<()> {
        self.folds.check()?;
        self.candidates()?.iter().try_for_each(Pipeline::check)?;
        self.evaluator()?.check().map_err(|error| error.context("evaluator"))
    }
}

impl Estimator for CrossValidator {
    type Model = CrossValidatorModel;

    fn output_schema(&self, input: &DataFrame) -> Result<Schema> {
        self.folds.fold_col.iter().try_for_each(|name| schema::find_numbers(&input.schema(), name).map(drop))?;
        let (evaluator, mut output) = (self.evaluator()?, Schema::empty());
        for candidate in self.candidates()?.iter().rev() {
            output = candidate.output_schema(input)?;
            evaluator.check_columns(&output).map_err(|error| error.context(evaluator.type_name()))?;
        }
        Ok(output)
    }

    fn train(&self, frame: &DataFrame) -> Result<CrossValidatorModel> {
        let (frame, candidates, count) = (frame.cache(), self.candidates()?, self.folds.num_folds);
        // Counting fills the cache, so that a fault in the input is not blamed on a fold.
        if frame.count()? == 0 {
            return Err(no_rows());
        }
        let (mut scores, progress) = (Scores::new(candidates.len(), count), frame.session().progress("folds", count));
        for (fold, parts) in self.folds.split(&frame)?.enumerate() {
            let scored = self.score_fold(&candidates.iter().collect::<Vec<_>>(), fold, parts?, &mut scores);
            scored.map_err(|error| error.context(format!("fold {} of {count}", fold + 1)))?;
            progress.advance(1);
        }
        let outcome = scores.conclude(self.evaluator()?, self.grid.candidates()?)?;
        let best = candidates[outcome.best_index].train(&frame)?;
        Ok(CrossValidatorModel::new(self.params(), outcome, best))
    }
}
