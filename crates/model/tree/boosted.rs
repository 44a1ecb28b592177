//! What boosted trees share, for classes and for real values.

use std::sync::OnceLock;

use arrow::datatypes::Schema;
use serde::{Deserialize, Serialize};
use tindra_kernels::columns::{Columns, to_rows};
use tindra_kernels::tree::boost::BoostLoss;
use tindra_kernels::tree::{Forest, Tree};

use super::state::as_shares;
use super::{TreeSettings, malformed};
use crate::param::ParamMap;
use crate::vector::VectorInput;
use crate::{Learned, Result};

/// The parameters of either boosted learner, in one form.
#[derive(Clone, Debug, PartialEq)]
pub struct BoostSettings {
    /// Those of each tree; `num_trees` is the number of rounds.
    pub trees: TreeSettings,
    /// The loss; for classes, with their number not yet known.
    pub loss: BoostLoss,
    /// What each tree after the first is multiplied by.
    pub step_size: f64,
    /// The column that marks validation rows, and the tolerance.
    pub validation: Option<(String, f64)>,
}

/// Boosted trees, before fitting.
pub trait BoostLearner: Learned<State = BoostedState> {
    /// Its parameters, in the form that both share.
    fn settings(&self) -> BoostSettings;
}

/// How boosting went. A model that Spark saved has an empty one.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub struct BoostSummary {
    /// The mean loss on the training rows after each round that was kept.
    pub training_loss: Vec<f64>,
    /// The same on the validation rows, if there were any.
    pub validation_loss: Vec<f64>,
}

/// What boosting learnt.
#[derive(Debug, Serialize, Deserialize)]
pub struct BoostedState {
    pub(crate) feature_names: Vec<String>,
    pub(crate) feature_importances: Vec<f64>,
    /// The name of each class, if the label was indexed.
    pub(crate) labels: Option<Vec<String>>,
    /// For each margin, its trees, whose leaves add up to it.
    pub(crate) trees: Vec<Vec<Tree>>,
    pub(crate) summary: BoostSummary,
    #[serde(skip)]
    compiled: OnceLock<Option<Vec<Forest>>>,
}

impl BoostedState {
    /// From the trees, round by round with one for each of `outputs` margins, and the gains of their splits.
    pub fn new(
        feature_names: Vec<String>,
        outputs: usize,
        labels: Option<Vec<String>>,
        grown: &[(Tree, Vec<f64>)],
        summary: BoostSummary,
    ) -> Self {
        let mut gains = vec![0.0; feature_names.len()];
        grown.iter().for_each(|(_, of_tree)| tindra_kernels::algebra::add_scaled(&mut gains, 1.0, of_tree));
        let trees = (0..outputs)
            .map(|margin| grown.iter().skip(margin).step_by(outputs).map(|(tree, _)| tree.clone()).collect())
            .collect();
        Self { feature_names, feature_importances: as_shares(gains), labels, trees, summary, compiled: OnceLock::new() }
    }

    fn forests(&self) -> Option<&[Forest]> {
        let compile =
            || self.trees.iter().map(|trees| Forest::new(trees, self.feature_names.len(), 1, false)).collect();
        self.compiled.get_or_init(compile).as_deref()
    }

    pub(crate) fn is_sound(&self) -> bool {
        self.feature_importances.len() == self.feature_names.len()
            && self.forests().is_some_and(|forests| !forests.is_empty())
    }

    pub(crate) fn input(&self, input: &Schema, features_col: &str) -> Result<VectorInput> {
        VectorInput::new(input, features_col)?.of_width(self.feature_names.len())
    }

    /// Row by row.
    pub(crate) fn margins(&self, columns: &Columns) -> Result<Vec<f64>> {
        let sums: Vec<Vec<f64>> =
            self.forests().ok_or_else(malformed)?.iter().map(|forest| forest.sums(columns)).collect();
        Ok(to_rows(&sums.iter().map(Vec::as_slice).collect::<Vec<_>>()))
    }

    pub(crate) fn attributes(&self) -> ParamMap {
        crate::attributes! {
            num_trees: self.trees.iter().map(Vec::len).sum::<usize>(),
            feature_names: self.feature_names,
            feature_importances: self.feature_importances,
            training_loss: self.summary.training_loss,
            validation_loss: self.summary.validation_loss,
        }
    }
}

/// Declares a boosted learner, whose own parameters must include `loss_type`.
macro_rules! boost_params {
    ($(#[$meta:meta])* $name:ident { $($own:tt)* }) => {
        $crate::tree::tree_params! {
            $(#[$meta])*
            $name {
                /// What splits reduce.
                impurity: $crate::regression::RegressionImpurity = $crate::regression::RegressionImpurity::Variance;
                /// The most rounds.
                max_iter: usize = 20, Between(1.0, 1e6);
                /// What the trees of each round after the first are multiplied by.
                step_size: f64 = 0.1, Share;
                /// The share of the rows that each tree draws.
                subsampling_rate: f64 = 1.0, Share;
                /// How many features each node draws.
                feature_subset_strategy: $crate::tree::FeatureSubset = $crate::tree::FeatureSubset::All;
                /// A column that is true for rows to validate on rather than learn from. Rounds then stop early.
                validation_indicator_col: Option<String> = None, Named;
                /// Rounds stop when one lowers the validation loss by less than this share of it.
                validation_tol: f64 = 0.01, AtLeast(0.0);
                $($own)*
            }
            check = |stage: &$name| stage.feature_subset_strategy.check();
        }

        impl $crate::tree::BoostLearner for $name {
            fn settings(&self) -> $crate::tree::BoostSettings {
                let bagging = tindra_kernels::tree::Bagging { rate: self.subsampling_rate, with_replacement: false };
                $crate::tree::BoostSettings {
                    trees: $crate::tree::TreeSettings {
                        num_trees: self.max_iter,
                        bagging,
                        feature_subset: self.feature_subset_strategy,
                        ..self.single_tree()
                    },
                    loss: self.loss_type.into(),
                    step_size: self.step_size,
                    validation: self.validation_indicator_col.clone().map(|column| (column, self.validation_tol)),
                }
            }
        }

        impl $crate::Fitted<$name> {
            /// Each feature's name and its share of the gain of all splits, in the order of the features.
            pub fn feature_importances(&self) -> Vec<(&str, f64)> {
                let state = self.state();
                state.feature_names.iter().map(String::as_str).zip(state.feature_importances.iter().copied()).collect()
            }

            /// The number of rounds that were kept.
            pub fn num_rounds(&self) -> usize {
                self.state().trees[0].len()
            }

            /// The loss after each round.
            pub fn summary(&self) -> &$crate::tree::BoostSummary {
                &self.state().summary
            }
        }
    };
}

pub(crate) use boost_params;
