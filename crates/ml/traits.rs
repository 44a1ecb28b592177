//! The two kinds of stage.

use std::any::Any;
use std::path::Path;
use std::sync::Arc;

use arrow::datatypes::Schema;
use tindra_core::DataFrame;
use tindra_model::format::{SavedStage, TableVersion};
use tindra_model::param::{ParamMap, Params};
use tindra_model::{Fitted, Learned, Model, Result};

use crate::apply::apply;

/// A stage that turns one frame into another: a fitted model, or a step that has nothing to learn.
///
/// Only [`Transformer::transform`] is required. To load it from a file too, see [`registry`](crate::registry).
pub trait Transformer: Params + Any {
    /// Checks the columns and returns the new frame. It should stay lazy and run no action.
    fn transform(&self, frame: &DataFrame) -> Result<DataFrame>;

    /// What was learnt, for people to read.
    fn attributes(&self) -> ParamMap {
        ParamMap::new()
    }

    /// The saved form. By default that is the parameters; a stage that learns something must add it.
    fn to_saved(&self) -> Result<SavedStage> {
        Ok(SavedStage::new(self))
    }

    /// The Delta tables that it was fitted on, each with its version.
    fn trained_on(&self) -> &[TableVersion] {
        &[]
    }

    /// Notes what [`Self::trained_on`] gives.
    #[doc(hidden)]
    fn set_trained_on(&mut self, _tables: Vec<TableVersion>) {}

    /// The stages inside this one, as in a pipeline.
    fn stages(&self) -> &[Arc<dyn Transformer>] {
        &[]
    }

    /// The stage's maths, if it works on each batch alone.
    fn as_model(&self) -> Option<&dyn Model> {
        None
    }

    /// Writes one model file, atomically. It replaces an earlier model at `path`, but no other file.
    fn save(&self, path: impl AsRef<Path>) -> Result<()>
    where
        Self: Sized,
    {
        self.to_saved()?.write(path.as_ref())
    }
}

impl<M: Model> Transformer for M {
    fn transform(&self, frame: &DataFrame) -> Result<DataFrame> {
        apply(self, frame, self.type_name())
    }

    fn attributes(&self) -> ParamMap {
        Model::attributes(self)
    }

    fn to_saved(&self) -> Result<SavedStage> {
        Model::to_saved(self)
    }

    fn trained_on(&self) -> &[TableVersion] {
        Model::trained_on(self)
    }

    fn set_trained_on(&mut self, tables: Vec<TableVersion>) {
        Model::set_trained_on(self, tables);
    }

    fn as_model(&self) -> Option<&dyn Model> {
        Some(self)
    }
}

/// A stage that learns a [`Transformer`] from a frame.
pub trait Estimator: Params + Clone {
    /// What fitting gives.
    type Model: Transformer;

    /// Checks the columns of `input`, without running an action, and returns those that the model will give.
    fn output_schema(&self, input: &DataFrame) -> Result<Schema>;

    /// Learns from a frame that has passed the checks. Users call [`Estimator::fit`].
    fn train(&self, frame: &DataFrame) -> Result<Self::Model>;

    /// Trains the candidates of a search and hands over each model with its index, in any order.
    /// An estimator overrides this to share work, and must give the models that training each alone would.
    fn train_many(
        candidates: &[&Self],
        frame: &DataFrame,
        each: &mut dyn FnMut(usize, Self::Model) -> Result<()>,
    ) -> Result<()> {
        candidates.iter().enumerate().try_for_each(|(index, candidate)| each(index, candidate.train(frame)?))
    }

    /// Checks the parameters and the columns, and only then reads the data and learns.
    fn fit(&self, frame: &DataFrame) -> Result<Self::Model> {
        self.check()?;
        self.output_schema(frame)?;
        let mut model = self.train(&frame.stable())?;
        model.set_trained_on(frame.table_versions());
        Ok(model)
    }
}

/// A model, with what can be checked only now that it is fitted, such as thresholds against the number of classes.
pub(crate) fn checked_model<E: Learned>(stage: &E, state: E::State, frame: &DataFrame) -> Result<Fitted<E>> {
    let model = Fitted::new(stage.clone(), state);
    model.steps(&frame.schema()).map(|_| model)
}

/// Trains candidates, with one `prepare` for all that have the same `key`.
pub(crate) fn share_work<E: Estimator, K: PartialEq, P>(
    candidates: &[&E],
    key: impl Fn(&E) -> K,
    prepare: impl Fn(&E) -> Result<P>,
    solve: impl Fn(&E, &P) -> Result<E::Model>,
    each: &mut dyn FnMut(usize, E::Model) -> Result<()>,
) -> Result<()> {
    for group in group_equal(candidates.iter().map(|candidate| key(candidate))) {
        let prepared = prepare(candidates[group[0]])?;
        group.into_iter().try_for_each(|index| each(index, solve(candidates[index], &prepared)?))?;
    }
    Ok(())
}

/// The indices of `items` in groups of equals, each in order of first appearance.
pub(crate) fn group_equal<K: PartialEq>(items: impl IntoIterator<Item = K>) -> Vec<Vec<usize>> {
    let mut groups: Vec<(K, Vec<usize>)> = vec![];
    for (index, item) in items.into_iter().enumerate() {
        match groups.iter_mut().find(|(key, _)| *key == item) {
            Some((_, members)) => members.push(index),
            None => groups.push((item, vec![index])),
        }
    }
    groups.into_iter().map(|(_, members)| members).collect()
}
