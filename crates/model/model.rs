//! What a fitted stage is: a list of steps on Arrow columns, some attributes, and a saved form.

use std::fmt::Debug;
use std::path::Path;
use std::sync::Arc;

use arrow::datatypes::{Field, Schema};
use serde::Serialize;
use serde::de::DeserializeOwned;
use serde_json::Value;

use crate::format::{SavedStage, TableVersion};
use crate::param::{ParamMap, Params};
use crate::{Error, ErrorKind, Result, Step};

/// What a model's predictions are, which decides how they are scored by default.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Task {
    /// Real values.
    Regression,
    /// Classes.
    Classification,
    /// Clusters.
    Clustering,
}

/// A stage that transforms each batch on its own.
pub trait Model: Params {
    /// Checks the input's columns and returns what to do to each batch.
    fn steps(&self, input: &Schema) -> Result<Vec<Step>>;

    /// What was learnt, for people to read.
    fn attributes(&self) -> ParamMap {
        ParamMap::new()
    }

    /// The saved form.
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

    /// What the stage predicts, if anything.
    fn task(&self) -> Option<Task> {
        None
    }

    /// Input columns that the stage passes over when they are absent, as labels are at scoring time,
    /// each with the output that is then absent too.
    fn optional_inputs(&self) -> Vec<(String, String)> {
        vec![]
    }
}

/// A stage that can be rebuilt from its saved form.
pub trait Load: Sized {
    /// The type name in the saved form.
    const SAVED_AS: &'static str;

    /// Rebuilds the stage.
    fn from_saved(saved: &SavedStage) -> Result<Self>;

    /// Reads a model file that holds a stage of this type.
    fn load(path: impl AsRef<Path>) -> Result<Self> {
        let saved = SavedStage::read(path.as_ref())?;
        let loaded = if saved.type_name == Self::SAVED_AS {
            Self::from_saved(&saved)
        } else {
            let (found, wanted) = (&saved.type_name, Self::SAVED_AS);
            Err(Error::new(
                ErrorKind::Format,
                format!("this is a {found}, not a {wanted}; PipelineModel::load opens any model"),
            ))
        };
        loaded.map_err(|error| error.context(path.as_ref().display()))
    }
}

/// The parameters of an estimator, with the maths of the model that it fits.
pub trait Learned: Params + Clone + Default {
    /// The type name of the fitted model.
    const MODEL_NAME: &'static str;
    /// What the model predicts, if anything.
    const TASK: Option<Task> = None;
    /// What fitting learns.
    type State: Debug + Send + Sync + Serialize + DeserializeOwned;

    /// Checks the input's columns and returns the model's output columns, as far as they are known before fitting.
    fn outputs(&self, input: &Schema) -> Result<Vec<Field>>;

    /// Whether the parts of a state agree with each other and with the parameters.
    fn is_sound(&self, state: &Self::State) -> bool;

    /// See [`Model::steps`].
    fn steps(&self, state: &Arc<Self::State>, input: &Schema) -> Result<Vec<Step>>;

    /// See [`Model::attributes`].
    fn attributes(&self, state: &Self::State) -> ParamMap;

    /// See [`Model::optional_inputs`].
    fn optional_inputs(&self) -> Vec<(String, String)> {
        vec![]
    }
}

/// The model that the estimator `E` fits.
#[derive(Clone, Debug)]
pub struct Fitted<E: Learned> {
    estimator: E,
    state: Arc<E::State>,
    trained_on: Vec<TableVersion>,
}

impl<E: Learned> Fitted<E> {
    /// Pairs an estimator with what it learnt.
    pub fn new(estimator: E, state: E::State) -> Self {
        Self { estimator, state: Arc::new(state), trained_on: vec![] }
    }

    /// The same for a state from elsewhere, which must agree with itself and with the parameters.
    pub fn checked(estimator: E, state: E::State) -> Result<Self> {
        if !estimator.is_sound(&state) {
            let message = format!("the saved {} contradicts itself; save the model again", E::MODEL_NAME);
            return Err(Error::new(ErrorKind::Format, message));
        }
        Ok(Self::new(estimator, state))
    }

    /// The parameters of the fit.
    pub fn estimator(&self) -> &E {
        &self.estimator
    }

    pub(crate) fn state(&self) -> &E::State {
        &self.state
    }
}

impl<E: Learned> Params for Fitted<E> {
    fn type_name(&self) -> &'static str {
        E::MODEL_NAME
    }

    fn params(&self) -> ParamMap {
        self.estimator.params()
    }

    fn set_param(&mut self, name: &str, _: &Value) -> Result<()> {
        Err(Error::parameter(format!("{} is already fitted; set {name} on the estimator and fit again", E::MODEL_NAME)))
    }
}

impl<E: Learned> Model for Fitted<E> {
    fn steps(&self, input: &Schema) -> Result<Vec<Step>> {
        self.estimator.steps(&self.state, input)
    }

    fn attributes(&self) -> ParamMap {
        self.estimator.attributes(&self.state)
    }

    fn to_saved(&self) -> Result<SavedStage> {
        let mut saved = SavedStage::new(self).with_state(&*self.state)?;
        saved.trained_on.clone_from(&self.trained_on);
        Ok(saved)
    }

    fn trained_on(&self) -> &[TableVersion] {
        &self.trained_on
    }

    fn set_trained_on(&mut self, tables: Vec<TableVersion>) {
        self.trained_on = tables;
    }

    fn task(&self) -> Option<Task> {
        E::TASK
    }

    fn optional_inputs(&self) -> Vec<(String, String)> {
        self.estimator.optional_inputs()
    }
}

impl<E: Learned> Load for Fitted<E> {
    const SAVED_AS: &'static str = E::MODEL_NAME;

    fn from_saved(saved: &SavedStage) -> Result<Self> {
        Ok(Self { trained_on: saved.trained_on.clone(), ..Self::checked(saved.params()?, saved.state()?)? })
    }
}

/// Builds a [`ParamMap`](crate::param::ParamMap) of attributes from values that are parameters' types.
#[macro_export]
macro_rules! attributes {
    ($($name:ident: $value:expr),* $(,)?) => {
        $crate::param::ParamMap::from_iter([$((stringify!($name).to_owned(), $crate::param::Param::to_json(&$value))),*])
    };
}
