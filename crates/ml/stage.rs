//! A transformer or an estimator behind one type.

use std::any::Any;
use std::fmt;
use std::sync::Arc;

use arrow::datatypes::Schema;
use tindra_core::DataFrame;
use tindra_model::param::Params;
use tindra_model::{Result, schema};

use crate::{Estimator, Transformer};

type Each<'a> = &'a mut dyn FnMut(usize, Arc<dyn Transformer>) -> Result<()>;

/// Any stage of a [`Pipeline`](crate::Pipeline).
pub struct Stage(Box<dyn Erased>);

/// Whatever can be a stage: an [`Estimator`], a [`Transformer`] that is `Clone`, or a [`Stage`].
/// `Kind` only tells these apart, and is inferred.
pub trait IntoStage<Kind> {
    /// Converts.
    fn into_stage(self) -> Stage;
}

#[derive(Clone)]
pub struct Learning<E>(E);

#[derive(Clone)]
pub struct Fixed<T>(T);

impl<E: Estimator> IntoStage<Learning<E>> for E {
    fn into_stage(self) -> Stage {
        Stage(Box::new(Learning(self)))
    }
}

impl<T: Transformer + Clone> IntoStage<Fixed<T>> for T {
    fn into_stage(self) -> Stage {
        Stage(Box::new(Fixed(self)))
    }
}

impl IntoStage<Stage> for Stage {
    fn into_stage(self) -> Stage {
        self
    }
}

trait Erased: Any + Send + Sync {
    fn params(&self) -> &dyn Params;
    fn params_mut(&mut self) -> &mut dyn Params;
    fn boxed_clone(&self) -> Box<dyn Erased>;
    fn output_schema(&self, input: &DataFrame) -> Result<Schema>;
    /// The candidates have the type of `self`.
    fn train_many(&self, candidates: &[&Stage], frame: &DataFrame, each: Each) -> Result<()>;
}

fn downcast<'a, T: Erased>(stages: &[&'a Stage]) -> impl Iterator<Item = &'a T> {
    stages.iter().map(|stage| (&*stage.0 as &dyn Any).downcast_ref().expect("candidates differ only in parameters"))
}

impl<E: Estimator> Erased for Learning<E> {
    fn params(&self) -> &dyn Params {
        &self.0
    }

    fn params_mut(&mut self) -> &mut dyn Params {
        &mut self.0
    }

    fn boxed_clone(&self) -> Box<dyn Erased> {
        Box::new(self.clone())
    }

    fn output_schema(&self, input: &DataFrame) -> Result<Schema> {
        self.0.output_schema(input)
    }

    fn train_many(&self, candidates: &[&Stage], frame: &DataFrame, each: Each) -> Result<()> {
        let candidates: Vec<&E> = downcast::<Self>(candidates).map(|stage| &stage.0).collect();
        E::train_many(&candidates, &frame.stable(), &mut |index, model| each(index, Arc::new(model)))
    }
}

impl<T: Transformer + Clone> Erased for Fixed<T> {
    fn params(&self) -> &dyn Params {
        &self.0
    }

    fn params_mut(&mut self) -> &mut dyn Params {
        &mut self.0
    }

    fn boxed_clone(&self) -> Box<dyn Erased> {
        Box::new(self.clone())
    }

    fn output_schema(&self, input: &DataFrame) -> Result<Schema> {
        let Some(model) = self.0.as_model() else { return Ok(Arc::unwrap_or_clone(self.0.transform(input)?.schema())) };
        schema::append(&input.schema(), model.steps(&input.schema())?.into_iter().filter_map(|step| step.output))
    }

    fn train_many(&self, candidates: &[&Stage], _: &DataFrame, each: Each) -> Result<()> {
        downcast::<Self>(candidates).enumerate().try_for_each(|(index, stage)| each(index, Arc::new(stage.0.clone())))
    }
}

impl Stage {
    /// The stage's type name and parameters.
    pub fn params(&self) -> &dyn Params {
        self.0.params()
    }

    /// The same, for setting parameters.
    pub fn params_mut(&mut self) -> &mut dyn Params {
        self.0.params_mut()
    }

    pub(crate) fn output_schema(&self, input: &DataFrame) -> Result<Schema> {
        self.0.output_schema(input)
    }

    /// Trains at least one stage, all of one type.
    pub(crate) fn train_many(candidates: &[&Self], frame: &DataFrame, each: Each) -> Result<()> {
        candidates[0].0.train_many(candidates, frame, each)
    }

    pub(crate) fn as_estimator<E: Estimator>(&self) -> Option<&E> {
        (&*self.0 as &dyn Any).downcast_ref::<Learning<E>>().map(|stage| &stage.0)
    }
}

/// How messages name the stage at `index` of a pipeline.
pub(crate) fn label(index: usize, stage: &dyn Params) -> String {
    format!("stage {} ({})", index + 1, stage.type_name())
}

impl Clone for Stage {
    fn clone(&self) -> Self {
        Self(self.0.boxed_clone())
    }
}

impl fmt::Debug for Stage {
    fn fmt(&self, formatter: &mut fmt::Formatter) -> fmt::Result {
        self.params().fmt(formatter)
    }
}
