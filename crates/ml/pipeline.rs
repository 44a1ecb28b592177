//! Stages in a row.

use std::sync::Arc;

use arrow::datatypes::Schema;
use serde_json::Value;
use tindra_core::DataFrame;
use tindra_model::param::{ParamMap, Params};
use tindra_model::{Error, ErrorKind, Load, Result, names};

use crate::pipeline_model::transform_at;
use crate::stage::label;
use crate::traits::group_equal;
use crate::{Estimator, IntoStage, PipelineModel, SQLTransformer, Stage, Transformer, spec};

/// Stages that are fitted in order, each on the output of those before it.
///
/// Its stages' parameters are its own. Where several stages have one of the same name, put the stage's type or
/// its number from 1 in front: `RandomForestClassifier.max_depth`, `3.max_depth`.
#[derive(Clone, Debug, Default)]
pub struct Pipeline {
    stages: Vec<Stage>,
}

impl Pipeline {
    /// A pipeline with no stages.
    pub fn new() -> Self {
        Self::default()
    }

    /// Adds a transformer or an estimator.
    #[must_use]
    pub fn stage<Kind>(mut self, stage: impl IntoStage<Kind>) -> Self {
        self.stages.push(stage.into_stage());
        self
    }

    /// A pipeline of one stage, or the stage itself if it is a pipeline.
    pub(crate) fn of(stage: Stage) -> Self {
        stage.as_estimator().cloned().unwrap_or_else(|| Self::new().stage(stage))
    }

    /// The stages that have the parameter, and its name there.
    fn owners<'a>(&self, name: &'a str) -> (Vec<usize>, &'a str) {
        let (qualifier, bare) = name.split_once('.').map_or((None, name), |(qualifier, bare)| (Some(qualifier), bare));
        let owns = |&index: &usize| {
            let stage = self.stages[index].params();
            let is_meant =
                |qualifier: &str| qualifier.parse() == Ok(index + 1) || names::same(qualifier, stage.type_name());
            qualifier.is_none_or(is_meant) && stage.has_param(bare)
        };
        ((0..self.stages.len()).filter(owns).collect(), bare)
    }

    /// Fits the stages from `fitted.len()` on. Candidates that agree so far share the stages fitted for them.
    fn train_rest(
        candidates: &[(usize, &Self)],
        fitted: &[Arc<dyn Transformer>],
        frame: &DataFrame,
        each: &mut dyn FnMut(usize, PipelineModel) -> Result<()>,
    ) -> Result<()> {
        let at = fitted.len();
        let groups = group_equal(candidates.iter().map(|(_, pipeline)| pipeline.stages[at].params().params()));
        let distinct: Vec<&Stage> = groups.iter().map(|group| &candidates[group[0]].1.stages[at]).collect();
        // A failure of what comes after this stage is not this stage's.
        let mut later = Ok(());
        let begin = || frame.session().step(|| label(at, distinct[0].params()));
        let mut step = Some(begin()?);
        let mut left = distinct.len();
        let trained = Stage::train_many(&distinct, frame, &mut |group, model| {
            // Later stages are not a part of this one.
            drop(step.take());
            let members: Vec<_> = groups[group].iter().map(|&member| candidates[member]).collect();
            let fitted = [fitted, std::slice::from_ref(&model)].concat();
            later = if fitted.len() == members[0].1.stages.len() {
                members.iter().try_for_each(|&(index, _)| each(index, PipelineModel::new(fitted.clone())))
            } else {
                transform_at(at, &*model, frame).and_then(|frame| Self::train_rest(&members, &fitted, &frame, each))
            };
            left -= 1;
            step = (left > 0).then(begin).transpose()?;
            later.clone()
        });
        later.and(trained.map_err(|error| error.in_stage(label(at, distinct[0].params()))))
    }
}

impl Params for Pipeline {
    fn type_name(&self) -> &'static str {
        "Pipeline"
    }

    fn params(&self) -> ParamMap {
        [("stages".into(), self.stages.iter().map(|stage| spec::describe(stage.params())).collect())]
            .into_iter()
            .collect()
    }

    fn about(&self, param: Option<&str>) -> String {
        param.map_or("Stages in a row, as one estimator.", |_| "Each with its `type` and `params`.").into()
    }

    fn has_param(&self, name: &str) -> bool {
        !self.owners(name).0.is_empty()
    }

    fn set_param(&mut self, name: &str, value: &Value) -> Result<()> {
        if names::same(name, "stages") {
            self.stages = spec::stages(value)?;
            return Ok(());
        }
        let (owners, bare) = self.owners(name);
        if let [index] = owners[..] {
            let stage = self.stages[index].params_mut();
            return stage.set_param(bare, value).map_err(|error| error.context(label(index, stage)));
        }
        if owners.is_empty() {
            let mut known: Vec<String> =
                self.stages.iter().flat_map(|stage| stage.params().params()).map(|(name, _)| name).collect();
            known.push("stages".into());
            known.sort();
            known.dedup();
            return Err(Error::parameter(format!(
                "no stage has the parameter {name:?}; {}",
                names::suggest(bare, known)
            )));
        }
        let choices: Vec<String> = owners
            .iter()
            .map(|&index| format!("\"{}.{bare}\" for {}", index + 1, self.stages[index].params().type_name()))
            .collect();
        Err(Error::parameter(format!("several stages have the parameter {name:?}; write {}", choices.join(" or "))))
    }

    fn check(&self) -> Result<()> {
        let mut stages = self.stages.iter().map(Stage::params).enumerate();
        stages.try_for_each(|(index, stage)| stage.check().map_err(|error| error.context(label(index, stage))))
    }
}

impl Estimator for Pipeline {
    type Model = PipelineModel;

    fn output_schema(&self, input: &DataFrame) -> Result<Schema> {
        let mut schema = input.schema();
        for (index, stage) in self.stages.iter().enumerate() {
            let empty = input.session().from_batches(schema.clone(), [])?;
            // A query that comes last runs only on the rows to score, which may have more columns.
            let is_last_query =
                index + 1 == self.stages.len() && stage.params().type_name() == SQLTransformer::SAVED_AS;
            schema = match stage.output_schema(&empty) {
                Err(error) if is_last_query && error.kind() == ErrorKind::Schema => break,
                outcome => outcome.map_err(|error| error.context(label(index, stage.params())))?.into(),
            };
        }
        Ok(Arc::unwrap_or_clone(schema))
    }

    fn train(&self, frame: &DataFrame) -> Result<PipelineModel> {
        let mut trained = PipelineModel::new(vec![]);
        Self::train_many(&[self], frame, &mut |_, model| {
            trained = model;
            Ok(())
        })?;
        Ok(trained)
    }

    fn train_many(
        candidates: &[&Self],
        frame: &DataFrame,
        each: &mut dyn FnMut(usize, PipelineModel) -> Result<()>,
    ) -> Result<()> {
        let types =
            |pipeline: &&Self| pipeline.stages.iter().map(|stage| stage.params().type_name()).collect::<Vec<_>>();
        for group in group_equal(candidates.iter().map(types)) {
            if candidates[group[0]].stages.is_empty() {
                group.iter().try_for_each(|&index| each(index, PipelineModel::new(vec![])))?;
            } else {
                Self::train_rest(
                    &group.iter().map(|&index| (index, candidates[index])).collect::<Vec<_>>(),
                    &[],
                    frame,
                    each,
                )?;
            }
        }
        Ok(())
    }
}
