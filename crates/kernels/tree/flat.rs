//! A finished tree as flat arrays: the form that is saved and scored.

use serde::{Deserialize, Serialize};

use super::bins::Bins;
use super::grow::{Grower, Node};
use super::rows::Target;
use super::split::Left;

/// A tree in which node 0 is the root and children follow their parent.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Tree {
    /// The feature that each node tests, or -1 at a leaf.
    pub feature: Vec<i32>,
    /// The left child, whose sibling comes next; at a leaf, the row of `values`.
    pub child: Vec<u32>,
    /// Values up to and including this go left. Unused where `categories` names the node.
    pub threshold: Vec<f64>,
    /// Whether NaN goes left.
    pub missing_left: Vec<bool>,
    /// For each node that tests a categorical feature, the node and the categories that go left.
    pub categories: Vec<(u32, Vec<u32>)>,
    /// For each leaf, the weight of each class or the mean label.
    pub values: Vec<f64>,
}

impl Grower {
    /// The grown tree cut at `max_depth`, and how much its splits on each feature gained.
    /// Sibling leaves that predict the same are merged, as in Spark. `None` if the tree drew no rows.
    pub fn finish(&self, root: &Node, max_depth: usize) -> Option<(Tree, Vec<f64>)> {
        if self.target.units(&root.total) == 0.0 {
            return None;
        }
        let (mut tree, mut gains) = (Tree::default(), vec![0.0; self.bins.len()]);
        tree.resize(1);
        self.emit(root, 0, max_depth, &mut tree, &mut gains);
        Some((tree, gains))
    }

    /// Writes `node` at index `at`. Returns its prediction if it became a leaf.
    fn emit(&self, node: &Node, at: usize, depth_left: usize, tree: &mut Tree, gains: &mut [f64]) -> Option<f64> {
        let outputs = self.target.outputs();
        if let Some(fork) = node.fork.as_ref().filter(|_| depth_left > 0) {
            let (child, values) = (tree.feature.len(), tree.values.len());
            tree.resize(child + 2);
            let [left, right] =
                [0, 1].map(|side| self.emit(&fork.children[side], child + side, depth_left - 1, tree, gains));
            if left.is_none() || left != right {
                let rule = &fork.rule;
                gains[rule.feature] += fork.gain * self.target.weight_of(self.target.units(&node.total));
                (tree.feature[at], tree.child[at], tree.missing_left[at]) =
                    (rule.feature as i32, child as u32, rule.missing_left);
                match (&rule.left, &self.bins[rule.feature]) {
                    (Left::Among(categories), _) => tree.categories.push((at as u32, categories.clone())),
                    (Left::UpTo(bin), Bins::Edges(edges)) if *bin < edges.len() => tree.threshold[at] = edges[*bin],
                    (Left::UpTo(_), _) => tree.threshold[at] = f64::INFINITY,
                }
                return None;
            }
            tree.resize(child);
            tree.values.truncate(values);
        }
        let first = tree.values.len();
        tree.child[at] = (first / outputs) as u32;
        tree.values.extend((0..outputs).map(|output| self.target.leaf_value(&node.total, output)));
        Some(match self.target {
            Target::Values { .. } | Target::Residuals { .. } => tree.values[first],
            _ => super::first_largest(&tree.values[first..]) as f64,
        })
    }
}

impl Tree {
    /// A tree of one leaf.
    pub fn leaf(values: Vec<f64>) -> Self {
        let mut tree = Self { values, ..Self::default() };
        tree.resize(1);
        tree
    }

    fn resize(&mut self, nodes: usize) {
        self.feature.resize(nodes, -1);
        self.child.resize(nodes, 0);
        self.threshold.resize(nodes, 0.0);
        self.missing_left.resize(nodes, false);
    }

    /// Whether the arrays describe a tree over `width` features with `outputs` values a leaf.
    pub(super) fn is_sound(&self, width: usize, outputs: usize) -> bool {
        let nodes = self.feature.len();
        let node_is_sound = |at: usize| {
            let child = self.child[at] as usize;
            match usize::try_from(self.feature[at]) {
                Ok(feature) => feature < width && !self.threshold[at].is_nan() && at < child && child + 1 < nodes,
                Err(_) => child < self.values.len() / outputs,
            }
        };
        let set_is_sound = |(at, left): &(u32, Vec<u32>)| {
            self.feature.get(*at as usize).is_some_and(|&feature| feature >= 0)
                && left.iter().all(|&category| (category as usize) < super::bins::MAX_BINS)
        };
        nodes > 0
            && outputs > 0
            && [self.child.len(), self.threshold.len(), self.missing_left.len()] == [nodes; 3]
            && (0..nodes).all(node_is_sound)
            && self.categories.iter().all(set_is_sound)
    }

    /// The most splits from the root to a leaf.
    pub fn depth(&self) -> usize {
        let mut depths = vec![0; self.feature.len()];
        for at in (0..depths.len()).filter(|&at| self.feature[at] >= 0) {
            let depth = depths[at] + 1;
            depths[self.child[at] as usize..][..2].iter_mut().for_each(|child| *child = depth.max(*child));
        }
        depths.into_iter().max().unwrap_or(0)
    }
}
