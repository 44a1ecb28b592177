use std::sync::Arc;

use arrow::datatypes::Schema;
use serde_json::Value;
use tindra_core::DataFrame;
use tindra_model::param::{self, Param, ParamMap, Params, configure};
use tindra_model::{Error, ErrorKind, Result, names};

use super::scores::Scores;
use super::{Folds, Holdout, ParamGrid, SearchModel, Splitter};
use crate::evaluation::Evaluator;
use crate::examples::no_rows;
use crate::{Estimator, IntoStage, Pipeline, Transformer, registry, spec};

/// A [`Search`] by k-fold cross-validation.
pub type CrossValidator = Search<Folds>;
/// A [`Search`] that validates on one part of the rows.
pub type TrainValidationSplit = Search<Holdout>;

/// Scores the combinations of a grid on rows that they were not fitted to, then fits the best on all rows.
///
/// Stages that the grid does not change are fitted once a fold, on that fold's training rows only. A fold on which
/// no candidate has a score is reported and left out. A candidate that lacks a score on any other fold cannot win.
#[derive(Clone, Debug, Default)]
pub struct Search<S> {
    estimator: Option<Pipeline>,
    grid: ParamGrid,
    evaluator: Option<Arc<dyn Evaluator>>,
    pub(super) splitter: S,
}

impl<S: Splitter> Search<S> {
    /// Searches `grid` for the parameters of `estimator` that `evaluator` likes best.
    pub fn new(estimator: impl Estimator, grid: ParamGrid, evaluator: impl Evaluator) -> Self {
        Self {
            estimator: Some(Pipeline::of(estimator.into_stage())),
            grid,
            evaluator: Some(Arc::new(evaluator)),
            splitter: S::default(),
        }
    }

    fn combinations(&self) -> Result<Vec<ParamMap>> {
        match self.splitter.draws() {
            (seed, Some(count)) => self.grid.sample(count, seed, |name| {
                self.estimator.clone().is_some_and(|mut estimator| estimator.set_param(name, &0.5.into()).is_ok())
            }),
            _ => self.grid.candidates(),
        }
    }

    fn evaluator(&self) -> Result<&dyn Evaluator> {
        self.evaluator.as_deref().ok_or_else(|| Error::parameter("evaluator must be set"))
    }

    fn candidates(&self) -> Result<Vec<Pipeline>> {
        let estimator = self.estimator.as_ref().ok_or_else(|| Error::parameter("estimator must be set"))?;
        let candidate =
            |params: &ParamMap| configure(estimator.clone(), params).map_err(|error| error.context("in the grid"));
        self.combinations()?.iter().map(candidate).collect()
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
            return Err(Error::data(
                "it has no rows to validate on; use fewer folds, or check the column that divides the rows",
            ));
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

impl<S: Splitter> Params for Search<S> {
    fn type_name(&self) -> &'static str {
        S::SEARCH
    }

    fn params(&self) -> ParamMap {
        let parts = [
            ("estimator", self.estimator.as_ref().map(|estimator| spec::describe(estimator)).into()),
            ("grid", self.grid.to_json()),
            ("evaluator", self.evaluator.as_ref().map(|evaluator| spec::describe(&**evaluator)).into()),
        ];
        parts.into_iter().map(|(name, value)| (name.into(), value)).chain(self.splitter.params()).collect()
    }

    fn about(&self, param: Option<&str>) -> String {
        match param {
            None => format!("Fits the candidate of a grid that scores best. {}", self.splitter.about(None)),
            Some("estimator") => "The stage to tune, with its `type` and `params`.".into(),
            Some("grid") => "For each parameter, a list of the values to try.".into(),
            Some("evaluator") => "What scores a candidate, with its `type` and `params`.".into(),
            _ => self.splitter.about(param),
        }
    }

    fn set_param(&mut self, name: &str, value: &Value) -> Result<()> {
        let within = |error: Error| error.context(name);
        if names::same(name, "estimator") {
            self.estimator = Some(Pipeline::of(spec::build(value, registry::stage).map_err(within)?));
        } else if names::same(name, "evaluator") {
            self.evaluator = Some(spec::build(value, registry::evaluator).map_err(within)?);
        } else if names::same(name, "grid") {
            self.grid = param::parse("grid", value)?;
        } else if self.splitter.has_param(name) {
            self.splitter.set_param(name, value)?;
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
        self.splitter.check()?;
        self.candidates()?.iter().try_for_each(Pipeline::check)?;
        self.evaluator()?.check().map_err(|error| error.context("evaluator"))
    }
}

impl<S: Splitter> Estimator for Search<S> {
    type Model = SearchModel<S>;

    fn output_schema(&self, input: &DataFrame) -> Result<Schema> {
        self.splitter.check_columns(&input.schema())?;
        let (evaluator, mut output) = (self.evaluator()?, Schema::empty());
        for candidate in self.candidates()?.iter().rev() {
            output = candidate.output_schema(input)?;
            evaluator.check_columns(&output).map_err(|error| error.context(evaluator.type_name()))?;
        }
        Ok(output)
    }

    fn train(&self, frame: &DataFrame) -> Result<SearchModel<S>> {
        let (frame, candidates) = (frame.cache(), self.candidates()?);
        // Counting fills the cache, so that a fault in the input is not blamed on a fold.
        if frame.count()? == 0 {
            return Err(no_rows());
        }
        let folds = self.splitter.split(&frame)?;
        let count = folds.len();
        let (mut scores, progress) = (Scores::new(candidates.len(), count), frame.session().progress("folds", count));
        for (fold, parts) in folds.into_iter().enumerate() {
            let scored = self.score_fold(&candidates.iter().collect::<Vec<_>>(), fold, parts, &mut scores);
            scored.map_err(|error| error.context(format!("fold {} of {count}", fold + 1)))?;
            progress.advance(1);
        }
        let outcome = scores.conclude(S::SEARCH, self.evaluator()?, self.combinations()?)?;
        let best = candidates[outcome.best_index].train(&frame)?;
        Ok(SearchModel::new(self.params(), outcome, best))
    }
}
