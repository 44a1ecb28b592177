//! Fits decision trees and random forests.

mod binning;
mod growing;

use arrow::datatypes::Schema;
use tindra_core::DataFrame;
use tindra_model::classification::{DecisionTreeClassifier, RandomForestClassifier};
use tindra_model::regression::{DecisionTreeRegressor, RandomForestRegressor};
use tindra_model::tree::{TreeLearner, TreeSettings, TreeState};
use tindra_model::{Fitted, Model, Result};

use crate::Estimator;
use crate::examples::output_schema;
use crate::traits::group_equal;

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

fn fitted<E: TreeLearner>(stage: &E, state: TreeState, frame: &DataFrame) -> Result<Fitted<E>> {
    let model = Fitted::new(stage.clone(), state);
    // Only now can the thresholds be checked against the number of classes.
    model.steps(&frame.schema())?;
    Ok(model)
}

macro_rules! tree_estimators {
    ($($name:ident),*) => {$(
        impl Estimator for $name {
            type Model = Fitted<Self>;

            fn output_schema(&self, input: &DataFrame) -> Result<Schema> {
                output_schema(self, input, self.weight_col.iter().chain([&self.label_col]))
            }

            fn train(&self, frame: &DataFrame) -> Result<Self::Model> {
                fitted(self, train_nested(&[self.settings()], frame)?.remove(0), frame)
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
                        each(index, fitted(candidates[index], state, frame)?)?;
                    }
                }
                Ok(())
            }
        }
    )*};
}

tree_estimators!(DecisionTreeClassifier, RandomForestClassifier, DecisionTreeRegressor, RandomForestRegressor);
