use std::sync::Arc;

use arrow::datatypes::{Field, Schema};
use tindra_kernels::tree::Impurity;

use super::outputs::{Scores, outputs_of, probabilistic};
use crate::param::ParamMap;
use crate::tree::{TreeLearner, TreeSettings, TreeState, forest_params, tree_params};
use crate::{Fitted, Learned, Result, Step, Task};

crate::choices! {
    /// What a classification tree's splits reduce.
    pub enum ClassImpurity {
        /// The chance that two rows differ in class.
        Gini = "gini",
        /// The entropy of the classes.
        Entropy = "entropy",
    }
}

impl From<ClassImpurity> for Impurity {
    fn from(impurity: ClassImpurity) -> Self {
        match impurity {
            ClassImpurity::Gini => Self::Gini,
            ClassImpurity::Entropy => Self::Entropy,
        }
    }
}

/// `$as_shares` says whether a leaf votes with its classes' shares rather than their weights.
macro_rules! classifier {
    ($declare:ident, $(#[$meta:meta])* $name:ident, $model:literal, $as_shares:literal) => {
        probabilistic! {
            $declare,
            $(#[$meta])*
            $name {
                /// What splits reduce.
                impurity: ClassImpurity = ClassImpurity::Gini;
            }
        }

        impl Fitted<$name> {
            /// The number of classes.
            pub fn num_classes(&self) -> usize {
                self.state().outputs
            }
        }

        impl Learned for $name {
            const MODEL_NAME: &'static str = $model;
            const TASK: Option<Task> = Some(Task::Classification);
            type State = TreeState;

            fn outputs(&self, input: &Schema) -> Result<Vec<Field>> {
                outputs_of!(self).unfitted(input, &self.label_col)
            }

            fn is_sound(&self, state: &TreeState) -> bool {
                state.is_sound($as_shares)
            }

            fn steps(&self, state: &Arc<TreeState>, input: &Schema) -> Result<Vec<Step>> {
                let (vectors, trees) = (state.input(input, &self.features_col)?, state.clone());
                outputs_of!(self).steps(state.outputs, state.labels.as_deref(), Scores::Votes, |raw| {
                    vectors.dense_step(raw, move |columns| trees.sums(columns, $as_shares))
                })
            }

            fn attributes(&self, state: &TreeState) -> ParamMap {
                crate::attributes! { num_classes: state.outputs }.into_iter().chain(state.attributes()).collect()
            }
        }
    };
}

classifier!(
    tree_params,
    /// One tree. Its raw prediction is the weight of each class in the row's leaf.
    DecisionTreeClassifier,
    "DecisionTreeClassificationModel",
    false
);

classifier!(
    forest_params,
    /// Many trees, each grown on a sample of the rows with a sample of the features at each node.
    /// Its raw prediction is the sum over the trees of each class's share of the row's leaf.
    RandomForestClassifier,
    "RandomForestClassificationModel",
    true
);

/// A fitted [`DecisionTreeClassifier`].
pub type DecisionTreeClassificationModel = Fitted<DecisionTreeClassifier>;

/// A fitted [`RandomForestClassifier`].
pub type RandomForestClassificationModel = Fitted<RandomForestClassifier>;

impl TreeLearner for DecisionTreeClassifier {
    fn settings(&self) -> TreeSettings {
        self.single_tree()
    }
}
