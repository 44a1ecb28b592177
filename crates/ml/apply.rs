//! Adds a model's steps to a frame, here and on executors.

use std::sync::Arc;

use arrow::datatypes::Schema;
use serde::{Deserialize, Serialize};
use tindra_core::{DataFrame, MakeSteps};
use tindra_model::format::SavedStage;
use tindra_model::{Error, Function, Model, Result, Step};

use crate::registry;

/// The steps of a model, whose errors begin with `label`.
fn labelled_steps(model: &dyn Model, input: &Schema, label: &str) -> Result<Vec<Step>> {
    let labelled = |function: Function| -> Function {
        let label = label.to_owned();
        Arc::new(move |inputs| function(inputs).map_err(|error| error.in_stage(&label)))
    };
    let step = |step: Step| {
        let as_struct = step.as_struct.map(|(field, function)| (field, labelled(function)));
        Step { function: labelled(step.function), as_struct, ..step }
    };
    Ok(model.steps(input)?.into_iter().map(step).collect())
}

/// A model on its way to an executor.
#[derive(Serialize, Deserialize)]
struct Applied {
    saved: SavedStage,
    label: String,
}

impl MakeSteps for Applied {
    fn steps(self: Arc<Self>, input: &Schema) -> Result<Vec<Step>> {
        let loaded = registry::load(&self.saved).map_err(|error| error.context("on an executor"))?;
        let other = || Error::parameter(format!("{} is another stage on an executor; register the same", self.label));
        labelled_steps(loaded.as_model().ok_or_else(other)?, input, &self.label)
    }
}

/// Transforms with a model, so that its errors, now or when an action runs, begin with `label`.
pub(crate) fn apply(model: &dyn Model, frame: &DataFrame, label: &str) -> Result<DataFrame> {
    let again = || {
        let saved = model.to_saved().map_err(|error| error.context("a stage travels to a cluster as it is saved"))?;
        Ok(Arc::new(Applied { saved, label: label.into() }))
    };
    let applied = labelled_steps(model, &frame.schema(), label)
        .and_then(|steps| frame.apply_made(model.type_name(), steps, again));
    applied.map_err(|error| error.in_stage(label))
}

tindra_core::register! { steps: Applied; }
