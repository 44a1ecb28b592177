//! Fitted trees.

use std::sync::OnceLock;

use arrow::datatypes::Schema;
use serde::{Deserialize, Serialize};
use tindra_kernels::columns::Columns;
use tindra_kernels::tree::{Forest, Tree};

use super::TreeSettings;
use crate::param::ParamMap;
use crate::vector::VectorInput;
use crate::{Error, ErrorKind, Fitted, Learned, Result};

/// A decision tree or a random forest, before fitting.
pub trait TreeLearner: Learned<State = TreeState> {
    /// Its parameters, in the form that all tree learners share.
    fn settings(&self) -> TreeSettings;
}

/// What a tree learner learnt.
#[derive(Debug, Serialize, Deserialize)]
pub struct TreeState {
    feature_names: Vec<String>,
    feature_importances: Vec<f64>,
    /// Values in a leaf: the number of classes, or 1.
    pub(crate) outputs: usize,
    /// The name of each class, if the label was indexed.
    pub(crate) labels: Option<Vec<String>>,
    pub(crate) trees: Vec<Tree>,
    #[serde(skip)]
    compiled: OnceLock<Option<Forest>>,
}

pub(super) fn as_shares(mut values: Vec<f64>) -> Vec<f64> {
    let total: f64 = values.iter().sum();
    values.iter_mut().filter(|_| total > 0.0).for_each(|value| *value /= total);
    values
}

pub(super) fn malformed() -> Error {
    Error::new(ErrorKind::Format, "the trees are malformed")
}

impl TreeState {
    /// From each tree and the gains of its splits on each feature.
    pub fn new(
        feature_names: Vec<String>,
        outputs: usize,
        labels: Option<Vec<String>>,
        grown: Vec<(Tree, Vec<f64>)>,
    ) -> Self {
        let (mut trees, mut importances) = (vec![], vec![0.0; feature_names.len()]);
        for (tree, gains) in grown {
            importances.iter_mut().zip(as_shares(gains)).for_each(|(sum, share)| *sum += share);
            trees.push(tree);
        }
        Self {
            feature_names,
            feature_importances: as_shares(importances),
            outputs,
            labels,
            trees,
            compiled: OnceLock::new(),
        }
    }

    /// A model always passes the same `as_shares`, so the first call's result serves all.
    fn forest(&self, as_shares: bool) -> Option<&Forest> {
        self.compiled
            .get_or_init(|| Forest::new(&self.trees, self.feature_names.len(), self.outputs, as_shares))
            .as_ref()
    }

    pub(crate) fn is_sound(&self, as_shares: bool) -> bool {
        self.feature_importances.len() == self.feature_names.len() && self.forest(as_shares).is_some()
    }

    pub(crate) fn input(&self, input: &Schema, features_col: &str) -> Result<VectorInput> {
        VectorInput::new(input, features_col)?.of_width(self.feature_names.len())
    }

    /// For each row, the sum over the trees of its leaf's values, or of their shares of the leaf.
    pub(crate) fn sums(&self, columns: &Columns, as_shares: bool) -> Result<Vec<f64>> {
        Ok(self.forest(as_shares).ok_or_else(malformed)?.sums(columns))
    }

    fn depth(&self) -> usize {
        self.trees.iter().map(Tree::depth).max().unwrap_or(0)
    }

    fn num_nodes(&self) -> usize {
        self.trees.iter().map(|tree| tree.feature.len()).sum()
    }

    pub(crate) fn attributes(&self) -> ParamMap {
        crate::attributes! {
            depth: self.depth(),
            num_nodes: self.num_nodes(),
            feature_names: self.feature_names,
            feature_importances: self.feature_importances,
        }
    }
}

impl<E: TreeLearner> Fitted<E> {
    /// Each feature's name and its share of the fall in impurity, in the order of the features.
    pub fn feature_importances(&self) -> Vec<(&str, f64)> {
        let state = self.state();
        state.feature_names.iter().map(String::as_str).zip(state.feature_importances.iter().copied()).collect()
    }

    /// The most splits from a root to a leaf.
    pub fn depth(&self) -> usize {
        self.state().depth()
    }

    /// The number of nodes in all trees.
    pub fn num_nodes(&self) -> usize {
        self.state().num_nodes()
    }
}
