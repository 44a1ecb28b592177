//! Fits decision trees, random forests and boosted trees.

mod binning;
mod boosting;
mod growing;

use arrow::datatypes::Schema;
use tindra_core::DataFrame;
use tindra_model::classification::{DecisionTreeClassifier, GBTClassifier, RandomForestClassifier};
use tindra_model::regression::{DecisionTreeRegressor, GBTRegressor, RandomForestRegressor};
use tindra_model::tree::{BoostLearner, TreeLearner, TreeSettings, TreeState};
use tindra_model::{Fitted, Result};

use crate::Estimator;
use crate::examples::output_schema;
use crate::traits::{checked_model, group_equal};

/// One state for each of `settings`, which differ at most in the number and the depth of their trees.
/// Randomness is keyed by tree and node, so the largest forest contains all the others.
fn train_nested(settings: &[TreeSettings], frame: &DataFrame) -> Result<Vec<TreeState>> {
    let largest = TreeSettings {
        num_trees: settings.iter().map(|settings| settings.num_trees).max().unwrap_or(0),
        max_depth: settings.iter().map(|settings| settings.max_depth).max().unwrap_or(0),
        ..settings[0].clone()
    };
    let binned = binning::bin(&largest, frame)?;
    let cuts = settings.iter().map(|settings| (settings.num_trees, settings.max_depth)).collect();
    let state = |trees| {
        TreeState::new(binned.feature_names.clone(), binned.grower.target.outputs(), binned.labels.clone(), trees)
    };
    Ok(growing::grow(frame.session(), &binned, cuts)?.into_iter().map(state).collect())
}

macro_rules! tree_estimators {
    ($($name:ident),*) => {$(
        impl Estimator for $name {
            type Model = Fitted<Self>;

            fn output_schema(&self, input: &DataFrame) -> Result<Schema> {
                output_schema(self, input, self.weight_col.iter().chain([&self.label_col]))
            }

            fn train(&self, frame: &DataFrame) -> Result<Self::Model> {
                checked_model(self, train_nested(&[self.settings()], frame)?.remove(0), frame)
            }

            fn train_many(
                candidates: &[&Self],
                frame: &DataFrame,
                each: &mut dyn FnMut(usize, Self::Model) -> Result<()>,
            ) -> Result<()> {
                let family = |stage: &&Self| TreeSettings { num_trees: 0, max_depth: 0, ..stage.settings() };
                for group in group_equal(candidates.iter().map(family)) {
                    let settings: Vec<_> = group.iter().map(|&index| candidates[index].settings()).collect();
                    for (index, state) in group.into_iter().zip(train_nested(&settings, frame)?) {
                        each(index, checked_model(candidates[index], state, frame)?)?;
                    }
                }
                Ok(())
            }
        }
    )*};
}

tree_estimators!(DecisionTreeClassifier, RandomForestClassifier, DecisionTreeRegressor, RandomForestRegressor);

macro_rules! boosted_estimators {
    ($($name:ident),*) => {$(
        impl Estimator for $name {
            type Model = Fitted<Self>;

            fn output_schema(&self, input: &DataFrame) -> Result<Schema> {
                let numbers = self.weight_col.iter().chain([&self.label_col]).chain(&self.validation_indicator_col);
                output_schema(self, input, numbers)
            }

            fn train(&self, frame: &DataFrame) -> Result<Self::Model> {
                checked_model(self, boosting::boost(&self.settings(), &[self.max_iter], frame)?.remove(0), frame)
            }

            /// Candidates that differ only in their number of rounds are cut from the longest.
            fn train_many(
                candidates: &[&Self],
                frame: &DataFrame,
                each: &mut dyn FnMut(usize, Self::Model) -> Result<()>,
            ) -> Result<()> {
                for group in group_equal(candidates.iter().map(|&stage| stage.clone().max_iter(1).settings())) {
                    let rounds: Vec<usize> = group.iter().map(|&index| candidates[index].max_iter).collect();
                    let states = boosting::boost(&candidates[group[0]].settings(), &rounds, frame)?;
                    for (index, state) in group.into_iter().zip(states) {
                        each(index, checked_model(candidates[index], state, frame)?)?;
                    }
                }
                Ok(())
            }
        }
    )*};
}

boosted_estimators!(GBTClassifier, GBTRegressor);
