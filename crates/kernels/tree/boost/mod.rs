//! Gradient boosting (Friedman, 2001) as Spark does it: the first tree fits the labels, and each later one the slope
//! of the loss, with the mean in each leaf.
//!
//! A tree grows from histograms that are summed over partitions. Only the smaller child of a split is summed; the
//! other is its parent's histogram less that. Residuals are integers, so the trees do not depend on the partitions.

mod block;
mod workspace;

pub use block::BoostRows;
use rayon::prelude::*;
use serde::{Deserialize, Serialize};
pub use workspace::{Residuals, Workspace};

use super::grow::{Grower, Node, OpenNode};
use super::histogram::Layout;
use super::{Target, Tree};
use crate::fixed::Scale;

/// Bits in one row's weight or weighted residual, which leaves room to sum 2^32 rows.
const ROW_BITS: i32 = 31;

/// What boosting lowers.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
pub enum BoostLoss {
    /// The squared error.
    Squared,
    /// The absolute error.
    Absolute,
    /// Twice the log loss over this many classes. Two classes share one margin, which is half the log odds.
    Classes(usize),
}

impl BoostLoss {
    /// The number of margins, and so of trees in a round.
    pub fn outputs(self) -> usize {
        match self {
            Self::Classes(classes @ 3..) => classes,
            _ => 1,
        }
    }
}

/// The trees so far.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Ensemble {
    grower: Grower,
    loss: BoostLoss,
    step_size: f64,
    largest_weight: Option<f64>,
    /// Round by round, one for each margin, with the units of its sums.
    trees: Vec<(Node, Target)>,
    growing: Node,
}

/// A node whose histogram is needed.
#[derive(Debug)]
pub struct Pending {
    /// The node.
    pub place: OpenNode,
    /// The histogram of its parent, from which its sibling's follows.
    parent: Option<Vec<i64>>,
}

impl Ensemble {
    /// No trees yet. `largest_weight` is given if rows have weights.
    pub fn new(grower: Grower, loss: BoostLoss, step_size: f64, largest_weight: Option<f64>) -> Self {
        let mut ensemble = Self { grower, loss, step_size, largest_weight, trees: vec![], growing: Node::default() };
        ensemble.begin(1.0);
        ensemble
    }

    /// Starts the next tree, given the size of the largest residual.
    pub fn begin(&mut self, largest_residual: f64) -> Pending {
        let weight = self.largest_weight.map(|largest| Scale::new(largest, ROW_BITS));
        let heaviest = weight.zip(self.largest_weight).map_or(1.0, |(scale, largest)| scale.to_units(largest) as f64);
        self.grower.target = Target::Residuals { weight, label: Scale::new(largest_residual * heaviest, ROW_BITS) };
        Pending { place: OpenNode::root(self.trees.len()), parent: None }
    }

    fn layout(&self) -> Layout {
        Layout::new(0..self.grower.bins.len(), &self.grower.bins, self.grower.target.stride())
    }

    /// The number of integers in a histogram.
    pub fn histogram_size(&self) -> usize {
        self.layout().cells
    }

    /// Splits the nodes whose histograms have been summed, and their siblings. Returns the nodes to sum next.
    pub fn advance(&mut self, summed: Vec<(Pending, Vec<i64>)>) -> Vec<Pending> {
        let (grower, all) = (&self.grower, self.layout());
        let with_sibling = |(pending, cells): (Pending, Vec<i64>)| {
            let sibling = pending.parent.map(|mut parent| {
                parent.iter_mut().zip(&cells).for_each(|(parent, child)| *parent -= child);
                (pending.place.sibling(), parent)
            });
            [(pending.place, cells)].into_iter().chain(sibling)
        };
        let split = |(place, cells): (OpenNode, Vec<i64>)| {
            let mut node = Node { total: grower.total(&all, &cells), fork: None };
            let slots = grower.layout(place).slots.iter().map(|&(feature, _)| all.slots[feature as usize]).collect();
            grower.split(&mut node, place, &Layout { slots, ..all }, &cells);
            (place, node, cells)
        };
        let known: Vec<_> = summed.into_iter().flat_map(with_sibling).collect();
        let mut next = vec![];
        for (place, node, cells) in known.into_par_iter().map(split).collect::<Vec<_>>() {
            if let Some(fork) = &node.fork
                && (0..2).any(|side| grower.may_split(&fork.children[side], place.child(side)))
            {
                let [left, right] = fork.children.each_ref().map(|child| grower.target.count(&child.total));
                next.push(Pending { place: place.child(usize::from(right < left)), parent: Some(cells) });
            }
            self.growing.at_mut(place).into_iter().for_each(|slot| *slot = node.clone());
        }
        next
    }

    /// Adds the tree that has been growing.
    pub fn end(&mut self) {
        self.trees.push((std::mem::take(&mut self.growing), self.grower.target));
    }

    /// What a tree's leaves are multiplied by.
    fn weight_of(&self, tree: usize) -> f64 {
        if tree < self.loss.outputs() { 1.0 } else { self.step_size }
    }

    /// Each tree with its leaves weighted, and the gains of its splits on each feature.
    pub fn finish(&self) -> Vec<(Tree, Vec<f64>)> {
        let mut grower = self.grower.clone();
        let finish = |(index, (root, target)): (usize, &(Node, Target))| {
            grower.target = *target;
            let (mut tree, gains) =
                grower.finish(root, grower.max_depth).unwrap_or_else(|| (Tree::leaf(vec![0.0]), vec![]));
            tree.values.iter_mut().for_each(|value| *value *= self.weight_of(index));
            (tree, gains)
        };
        self.trees.iter().enumerate().map(finish).collect()
    }
}
