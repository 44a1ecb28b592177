//! The stages and evaluators that spec files and saved models can name.
//!
//! A program registers its own once, before it reads a spec or loads a model that uses them.

use std::collections::BTreeMap;
use std::sync::{Arc, LazyLock};

use parking_lot::RwLock;
use tindra_model::feature::{GraphFeaturesModel, QuantileDiscretizer};
use tindra_model::format::SavedStage;
use tindra_model::param::{ParamMap, configure};
use tindra_model::{Error, ErrorKind, Load, Result, names};

use crate::evaluation::{
    BinaryClassificationEvaluator, ClusteringEvaluator, Evaluator, MulticlassClassificationEvaluator,
    RegressionEvaluator,
};
use crate::tuning::{CrossValidator, TrainValidationSplit};
use crate::{Estimator, IntoStage, Pipeline, SQLTransformer, Stage, Transformer};

static REGISTRY: LazyLock<RwLock<Registry>> = LazyLock::new(|| {
    let mut all = Registry::default();
    macro_rules! register {
        (fixed: [$($home:ident::$fixed:ident,)*] fitted: [$($module:ident::$fitted:ident,)*]) => {
            $(all.transformer::<tindra_model::$home::$fixed>();)*
            $(all.estimator::<tindra_model::$module::$fitted>();)*
        };
    }
    tindra_model::with_stages!(register);
    all.transformer::<SQLTransformer>();
    all.estimator::<QuantileDiscretizer>();
    all.model::<GraphFeaturesModel>();
    all.estimator::<TrainValidationSplit>();
    all.estimator::<Pipeline>();
    all.estimator::<CrossValidator>();
    all.evaluator::<RegressionEvaluator>();
    all.evaluator::<MulticlassClassificationEvaluator>();
    all.evaluator::<BinaryClassificationEvaluator>();
    all.evaluator::<ClusteringEvaluator>();
    RwLock::new(all)
});

type Table<Input, Output> = BTreeMap<&'static str, fn(&Input) -> Result<Output>>;

#[derive(Default)]
struct Registry {
    stages: Table<ParamMap, Stage>,
    models: Table<SavedStage, Arc<dyn Transformer>>,
    evaluators: Table<ParamMap, Arc<dyn Evaluator>>,
}

impl Registry {
    fn model<T: Transformer + Load>(&mut self) {
        self.models.insert(T::SAVED_AS, |saved| Ok(Arc::new(T::from_saved(saved)?)));
    }

    fn transformer<T: Transformer + Load + Clone + Default>(&mut self) {
        self.stages.insert(T::default().type_name(), |params| Ok(configure(T::default(), params)?.into_stage()));
        self.model::<T>();
    }

    fn estimator<E: Estimator<Model: Load> + Default>(&mut self) {
        self.stages.insert(E::default().type_name(), |params| Ok(configure(E::default(), params)?.into_stage()));
        self.model::<E::Model>();
    }

    fn evaluator<E: Evaluator + Default>(&mut self) {
        self.evaluators.insert(E::default().type_name(), |params| Ok(Arc::new(configure(E::default(), params)?)));
    }
}

/// Lets spec files and saved models name a transformer of your own.
pub fn register_transformer<T: Transformer + Load + Clone + Default>() {
    REGISTRY.write().transformer::<T>();
}

/// Lets spec files name an estimator of your own, and saved models its model.
pub fn register_estimator<E: Estimator<Model: Load> + Default>() {
    REGISTRY.write().estimator::<E>();
}

/// Lets spec files name an evaluator of your own.
pub fn register_evaluator<E: Evaluator + Default>() {
    REGISTRY.write().evaluator::<E>();
}

/// The type names of the registered stages.
pub fn stage_types() -> Vec<&'static str> {
    REGISTRY.read().stages.keys().copied().collect()
}

/// The type names of the registered evaluators.
pub fn evaluator_types() -> Vec<&'static str> {
    REGISTRY.read().evaluators.keys().copied().collect()
}

fn find<F: Copy>(table: &BTreeMap<&str, F>, what: &str, name: &str) -> Result<F> {
    let found = table.iter().find(|(known, _)| names::same(known, name)).map(|(_, make)| *make);
    found
        .ok_or_else(|| Error::parameter(format!("there is no {what} {name:?}; {}", names::suggest(name, table.keys()))))
}

/// The stage of this type, with these parameters set.
pub fn stage(type_name: &str, params: &ParamMap) -> Result<Stage> {
    // The lock is released first, since a stage may hold others.
    let make = find(&REGISTRY.read().stages, "stage", type_name)?;
    make(params)
}

/// The evaluator of this type, with these parameters set.
pub fn evaluator(type_name: &str, params: &ParamMap) -> Result<Arc<dyn Evaluator>> {
    let make = find(&REGISTRY.read().evaluators, "evaluator", type_name)?;
    make(params)
}

pub(crate) fn load(saved: &SavedStage) -> Result<Arc<dyn Transformer>> {
    let make = REGISTRY.read().models.get(saved.type_name.as_str()).copied();
    make.ok_or_else(|| {
        let advice = "if it is your own, register it first; otherwise upgrade Tindra";
        Error::new(
            ErrorKind::Format,
            format!("the model has a stage of the unknown type {:?}; {advice}", saved.type_name),
        )
    })?(saved)
}
