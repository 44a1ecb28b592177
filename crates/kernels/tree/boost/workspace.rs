//! What a partition keeps between passes. All of it follows from the [`Ensemble`], so an empty one catches up.

use std::collections::HashMap;
use std::ops::Range;

use serde::{Deserialize, Serialize};

use super::block::COUNT_BITS;
use super::{BoostLoss, BoostRows, Ensemble};
use crate::algebra::sum_pairs;
use crate::columns::extent;
use crate::cpu::vectorised;
use crate::exp::{map_rows, softplus};
use crate::linear::Loss;
use crate::random::{Purpose, Stream};
use crate::tree::Target;
use crate::tree::grow::{Node, OpenNode};

/// Rows whose losses are computed together.
const STEP: usize = 1024;

/// What the rounds so far have left.
#[derive(Clone, Copy, Debug, Default, Serialize, Deserialize)]
pub struct Residuals {
    /// The weighted sum of the losses.
    pub loss: f64,
    /// The sum of the weights.
    pub weight: f64,
    /// The size of the largest residual.
    pub largest: f64,
}

/// See the module.
#[derive(Default)]
pub struct Workspace {
    /// For each margin in turn, the sum over the first `applied` trees.
    margins: Vec<f64>,
    applied: usize,
    /// Laid out as the margins, and the round that they are for.
    residuals: Vec<f64>,
    round: Option<(usize, Residuals)>,
    /// Each row's count and residual for one tree, and its weight if it has one.
    packed: Vec<i64>,
    weights: Vec<i64>,
    packed_for: Option<usize>,
    /// The rows, with those of each node of one tree together and ascending.
    order: Vec<u32>,
    spare: Vec<u32>,
    spans: HashMap<OpenNode, Range<usize>>,
}

impl Ensemble {
    /// Brings a workspace up to the last finished tree, and returns what the last whole round left.
    pub fn catch_up(&self, rows: &BoostRows, workspace: &mut Workspace) -> Residuals {
        let (outputs, round) = (self.loss.outputs(), self.trees.len() / self.loss.outputs());
        workspace.margins.resize(outputs * rows.labels.len(), 0.0);
        self.apply(rows, workspace, round * outputs);
        let left = match workspace.round {
            Some((known, left)) if known == round => left,
            _ => self.find_residuals(rows, workspace, round == 0),
        };
        workspace.round = Some((round, left));
        self.apply(rows, workspace, self.trees.len());
        left
    }

    /// Adds a partition's rows to the histograms of some nodes of the growing tree.
    pub fn accumulate(
        &self,
        rows: &BoostRows,
        workspace: &mut Workspace,
        places: &[OpenNode],
        histograms: &mut [Vec<i64>],
    ) {
        self.catch_up(rows, workspace);
        if workspace.packed_for.replace(self.trees.len()) != Some(self.trees.len()) {
            self.pack(rows, workspace);
        }
        let layout = self.layout();
        for (&place, cells) in places.iter().zip(histograms) {
            let span = self.span(rows, workspace, &self.growing, place);
            rows.add(&workspace.order[span], &workspace.packed, &workspace.weights, &layout, cells);
        }
    }

    /// Where a node's rows are in the order, dividing its ancestors' if need be.
    fn span(&self, rows: &BoostRows, workspace: &mut Workspace, root: &Node, place: OpenNode) -> Range<usize> {
        if let Some(span) = workspace.spans.get(&place) {
            return span.clone();
        }
        let Some((parent, fork)) = place.parent().and_then(|parent| Some((parent, root.at(parent)?.fork.as_ref()?)))
        else {
            let count = rows.labels.len();
            workspace.order.clear();
            workspace.order.extend(0..count as u32);
            workspace.spare.resize(2 * count + 2, 0);
            workspace.spans = [(place, 0..count)].into();
            return 0..count;
        };
        let (span, goes_left) =
            (self.span(rows, workspace, root, parent), fork.rule.table(&self.grower.bins[fork.rule.feature]));
        let (order, (lefts, rights)) =
            (&mut workspace.order[span.clone()], workspace.spare.split_at_mut(span.len() + 1));
        let (mut left, mut right) = (0, 0);
        // Writing to both sides, and keeping one, avoids a branch that no predictor could learn.
        rows.for_each_code(fork.rule.feature, order, |row, code| {
            (lefts[left], rights[right]) = (row, row);
            left += usize::from(goes_left[code]);
            right += usize::from(!goes_left[code]);
        });
        order[..left].copy_from_slice(&lefts[..left]);
        order[left..].copy_from_slice(&rights[..right]);
        let middle = span.start + left;
        workspace.spans.extend([(parent.child(0), span.start..middle), (parent.child(1), middle..span.end)]);
        workspace.spans[&place].clone()
    }

    /// Adds the trees before `end` to the margins.
    fn apply(&self, rows: &BoostRows, workspace: &mut Workspace, end: usize) {
        for tree in workspace.applied..end {
            let ((root, target), first) = (&self.trees[tree], tree % self.loss.outputs() * rows.labels.len());
            let value = |leaf: &Node| match target.units(&leaf.total) {
                0.0 => 0.0,
                _ => target.leaf_value(&leaf.total, 0) * self.weight_of(tree),
            };
            let mut pending = vec![(OpenNode::root(tree), root)];
            while let Some((place, node)) = pending.pop() {
                let span = self.span(rows, workspace, root, place);
                let (order, margins) = (&workspace.order[span], &mut workspace.margins[first..]);
                match &node.fork {
                    None => {
                        let value = value(node);
                        order.iter().for_each(|&row| margins[row as usize] += value);
                    }
                    Some(fork) if fork.children.iter().all(|child| child.fork.is_none()) => {
                        let (sides, table) = (
                            fork.children.each_ref().map(value),
                            fork.rule.table(&self.grower.bins[fork.rule.feature]),
                        );
                        let values: Vec<f64> = table.iter().map(|&is_left| sides[usize::from(!is_left)]).collect();
                        rows.for_each_code(fork.rule.feature, order, |row, code| margins[row as usize] += values[code]);
                    }
                    Some(fork) => pending.extend((0..2).map(|side| (place.child(side), &fork.children[side]))),
                }
            }
            workspace.applied = tree + 1;
        }
    }

    /// What the next trees fit: the labels at first, and then the slope of the loss.
    fn find_residuals(&self, rows: &BoostRows, workspace: &mut Workspace, is_first: bool) -> Residuals {
        let (count, outputs) = (rows.labels.len(), self.loss.outputs());
        let (mut left, mut slopes, mut losses) = (Residuals::default(), vec![], [0.0; STEP]);
        // At a margin of 0, half the residual is the label as the first tree takes it.
        let factor = if is_first { 0.5 } else { 1.0 };
        workspace.residuals.resize(outputs * count, 0.0);
        for (start, labels) in (0..).step_by(STEP).zip(rows.labels.chunks(STEP)) {
            let (span, ones, losses) =
                (start..start + labels.len(), &[1.0; STEP][..labels.len()], &mut losses[..labels.len()]);
            let weights = rows.weights.as_ref().map_or(ones, |weights| &weights[span.clone()]);
            let mut rows = Step {
                margins: &workspace.margins[span.clone()],
                labels,
                losses,
                residuals: &mut workspace.residuals[span.clone()],
            };
            match self.loss {
                BoostLoss::Absolute if !is_first => {
                    rows.each(move |margin, label| ((label - margin).abs(), if label < margin { -1.0 } else { 1.0 }))
                }
                BoostLoss::Squared | BoostLoss::Absolute => {
                    rows.each(move |margin, label| ((label - margin).powi(2), 2.0 * factor * (label - margin)))
                }
                BoostLoss::Classes(..3) => rows.each(
                    #[inline(always)]
                    move |margin, label| {
                        let sign = 2.0 * label - 1.0;
                        let (loss, slope, _) = softplus(-2.0 * sign * margin);
                        (2.0 * loss, 4.0 * factor * sign * slope)
                    },
                ),
                BoostLoss::Classes(_) => {
                    slopes.clear();
                    workspace
                        .margins
                        .chunks_exact(count)
                        .for_each(|class| slopes.extend_from_slice(&class[span.clone()]));
                    left.loss += 2.0 * Loss::Softmax.differentiate(&mut slopes, labels, weights, &mut []);
                    for (residuals, slopes) in
                        workspace.residuals.chunks_exact_mut(count).zip(slopes.chunks_exact(labels.len()))
                    {
                        for ((residual, slope), &weight) in residuals[span.clone()].iter_mut().zip(slopes).zip(weights)
                        {
                            *residual = if weight > 0.0 { -4.0 * factor * slope / weight } else { 0.0 };
                        }
                    }
                }
            }
            left.loss += sum_pairs(losses, weights, |loss, weight| loss * weight);
            left.weight += sum_pairs(weights, ones, |weight, _| weight);
        }
        let (low, high) = extent(&workspace.residuals);
        Residuals { largest: high.max(-low).max(0.0), ..left }
    }

    /// Turns the growing tree's residuals into integers. A row that the tree has not drawn counts for nothing.
    fn pack(&self, rows: &BoostRows, workspace: &mut Workspace) {
        let Target::Residuals { weight, label } = self.grower.target else { return };
        let (count, tree, Workspace { residuals, packed, weights, .. }) =
            (rows.labels.len(), self.trees.len(), workspace);
        let residuals = &residuals[tree % self.loss.outputs() * count..][..count];
        let (draws, rate) =
            (Stream::new(self.grower.seed, Purpose::Bootstrap).fork(tree as u64), self.grower.bagging.rate);
        packed.resize(count, 0);
        weights.clear();
        weights.extend(
            weight.iter().flat_map(|scale| rows.weights.iter().flatten().map(|&weight| scale.to_units(weight))),
        );
        vectorised(
            #[inline(always)]
            || {
                let pack = |residual: f64| label.to_nearest(residual) << COUNT_BITS | 1;
                packed.iter_mut().zip(residuals).for_each(|(packed, &residual)| *packed = pack(residual));
                for ((packed, residual), &weight) in packed.iter_mut().zip(residuals).zip(&*weights) {
                    *packed = pack(residual * weight as f64);
                }
                if rate < 1.0 {
                    for (row, packed) in packed.iter_mut().enumerate() {
                        *packed = if draws.unit(rows.by_row.first_position + row as u64) < rate { *packed } else { 0 };
                    }
                    weights.iter_mut().zip(&*packed).for_each(|(weight, packed)| *weight *= packed & 1);
                }
            },
        );
    }
}

/// Rows that have one margin each.
struct Step<'a> {
    margins: &'a [f64],
    labels: &'a [f64],
    losses: &'a mut [f64],
    residuals: &'a mut [f64],
}

impl Step<'_> {
    #[inline(always)]
    fn each(&mut self, terms: impl Fn(f64, f64) -> (f64, f64)) {
        map_rows(
            [self.margins, self.labels],
            [self.losses, self.residuals],
            #[inline(always)]
            move |[margin, label]| terms(margin, label).into(),
        );
    }
}
