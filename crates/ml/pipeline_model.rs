//! A fitted pipeline.

use std::any::Any;
use std::path::Path;
use std::sync::Arc;

use serde_json::Value;
use tindra_core::DataFrame;
use tindra_model::format::{SavedStage, TableVersion};
use tindra_model::param::Params;
use tindra_model::{Error, ErrorKind, Load, Result, schema, storage};

use crate::apply::apply;
use crate::stage::label;
use crate::{Transformer, registry, spark, spec};

/// Fitted stages, applied in order. `PipelineModel::load` opens any saved model.
#[derive(Clone, Debug)]
pub struct PipelineModel {
    stages: Vec<Arc<dyn Transformer>>,
    trained_on: Vec<TableVersion>,
}

impl PipelineModel {
    /// A model of stages that are already fitted.
    pub fn new(stages: Vec<Arc<dyn Transformer>>) -> Self {
        Self { stages, trained_on: vec![] }
    }

    /// Every stage, each followed by those inside it.
    pub fn all_stages(&self) -> Vec<&dyn Transformer> {
        let (mut found, mut pending): (Vec<&dyn Transformer>, Vec<_>) = (vec![], self.stages.iter().rev().collect());
        while let Some(stage) = pending.pop() {
            found.push(&**stage);
            pending.extend(stage.stages().iter().rev());
        }
        found
    }

    /// The last stage of type `T`, at any depth: `model.find::<KMeansModel>()`.
    pub fn find<T: Transformer>(&self) -> Result<&T> {
        self.all_stages().into_iter().rev().find_map(|stage| (stage as &dyn Any).downcast_ref()).ok_or_else(|| {
            let types: Vec<&str> = self.all_stages().iter().map(|stage| stage.type_name()).collect();
            Error::parameter(format!(
                "the model has no {}; its stages are [{}]",
                std::any::type_name::<T>(),
                types.join(", ")
            ))
        })
    }

    /// `{"stages": [...]}`, each with its `type`, its `params` and what it learnt; and `trained_on`, if any.
    pub fn describe(&self) -> Value {
        let mut described = serde_json::json!({ "stages": describe_all(&self.stages) });
        if !self.trained_on.is_empty() {
            described["trained_on"] = serde_json::json!(self.trained_on);
        }
        described
    }

    /// An indexer passes over an absent column, so a later stage misses the index. The cause is the first.
    fn explain(&self, error: Error, failed: usize, frame: &DataFrame) -> Error {
        let schema = frame.schema();
        let skipped = self.stages[..failed].iter().enumerate().find_map(|(index, stage)| {
            let mut inputs = stage.as_model()?.optional_inputs().into_iter();
            let (input, _) = inputs.find(|(_, output)| error.to_string().contains(&format!("no column {output:?}")))?;
            let cause = match schema::find(&schema, &input) {
                Ok(field) => field
                    .data_type()
                    .is_null()
                    .then(|| Error::schema(format!("column {input:?} has no values; fill it")))?,
                Err(absent) => absent,
            };
            Some(cause.in_stage(label(index, &**stage)))
        });
        skipped.filter(|_| error.kind() == ErrorKind::Schema).unwrap_or(error)
    }
}

fn describe_all(stages: &[Arc<dyn Transformer>]) -> Value {
    let describe = |stage: &Arc<dyn Transformer>| {
        let mut described = spec::describe(&**stage);
        stage.attributes().into_iter().for_each(|(name, value)| described[name] = value);
        if !stage.stages().is_empty() {
            described["stages"] = describe_all(stage.stages());
        }
        described
    };
    stages.iter().map(describe).collect()
}

/// Transforms with the stage at `index` of a pipeline, which its errors then name.
pub(crate) fn transform_at(index: usize, stage: &dyn Transformer, frame: &DataFrame) -> Result<DataFrame> {
    match stage.as_model() {
        Some(model) => apply(model, frame, &label(index, stage)),
        None => stage.transform(frame).map_err(|error| error.context(label(index, stage))),
    }
}

impl Params for PipelineModel {
    fn type_name(&self) -> &'static str {
        Self::SAVED_AS
    }
}

impl Transformer for PipelineModel {
    fn transform(&self, frame: &DataFrame) -> Result<DataFrame> {
        self.stages.iter().enumerate().try_fold(frame.clone(), |frame, (index, stage)| {
            transform_at(index, &**stage, &frame).map_err(|error| self.explain(error, index, &frame))
        })
    }

    fn to_saved(&self) -> Result<SavedStage> {
        let mut saved = SavedStage::new(self);
        saved.stages = self.stages.iter().map(|stage| stage.to_saved()).collect::<Result<_>>()?;
        saved.trained_on.clone_from(&self.trained_on);
        Ok(saved)
    }

    fn trained_on(&self) -> &[TableVersion] {
        &self.trained_on
    }

    fn set_trained_on(&mut self, tables: Vec<TableVersion>) {
        self.trained_on = tables;
    }

    fn stages(&self) -> &[Arc<dyn Transformer>] {
        &self.stages
    }
}

impl Load for PipelineModel {
    const SAVED_AS: &'static str = "PipelineModel";

    fn from_saved(saved: &SavedStage) -> Result<Self> {
        let stages = saved.stages.iter().map(registry::load).collect::<Result<_>>()?;
        Ok(Self { stages, trained_on: saved.trained_on.clone() })
    }

    /// Any other kind of model opens as a pipeline of that one stage, and a folder as a model that Spark saved.
    fn load(path: impl AsRef<Path>) -> Result<Self> {
        if storage::is_folder(path.as_ref())? {
            return spark::load(path.as_ref());
        }
        let saved = SavedStage::read(path.as_ref())?;
        let loaded = match saved.type_name.as_str() {
            Self::SAVED_AS => Self::from_saved(&saved),
            _ => registry::load(&saved).map(|stage| Self { stages: vec![stage], trained_on: saved.trained_on.clone() }),
        };
        loaded.map_err(|error| error.context(path.as_ref().display()))
    }
}
