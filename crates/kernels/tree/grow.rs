//! Grows trees: depth first from resident rows, or a level at a time from histograms summed elsewhere.

use rayon::prelude::*;
use serde::{Deserialize, Serialize};

use super::bins::Bins;
use super::histogram::{Layout, add, divide};
use super::rows::{Rows, Target};
use super::sample::{Carried, Counted, Indexed, Sample, Valued, Weighted};
use super::split::{Impurity, Judge, Limits, Rule};
use crate::cpu::vectorised;
use crate::random::{Purpose, Stream};

/// Samples that are worth offering to another thread.
const SHARED_SAMPLES: usize = 1 << 15;
/// The most times that a bootstrap draws one row; Poisson(1) exceeds it once in 10^10 draws.
const MAX_DRAWS: usize = 12;

/// Which rows each tree sees.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
pub struct Bagging {
    /// The expected number of draws a row, in `(0, 1]`.
    pub rate: f64,
    /// Whether a row may be drawn more than once.
    pub with_replacement: bool,
}

impl Bagging {
    /// A row is drawn once for each of these that its random number exceeds.
    fn thresholds(self) -> [u32; MAX_DRAWS] {
        let mut thresholds = [u32::MAX; MAX_DRAWS];
        let (mut chance, mut cumulative) = ((-self.rate).exp(), 0.0);
        if self.with_replacement {
            for (times, threshold) in thresholds.iter_mut().enumerate() {
                cumulative += chance;
                chance *= self.rate / (times + 1) as f64;
                *threshold = (cumulative * f64::from(u32::MAX)) as u32;
            }
        } else {
            thresholds[0] = ((1.0 - self.rate) * f64::from(u32::MAX)) as u32;
        }
        thresholds
    }
}

/// Everything that decides how the trees of one forest grow.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Grower {
    /// The bins of each feature.
    pub bins: Vec<Bins>,
    /// What is predicted.
    pub target: Target,
    /// What splits reduce.
    pub impurity: Impurity,
    /// What splits must satisfy.
    pub limits: Limits,
    /// The most splits from the root to a leaf, at most 30.
    pub max_depth: usize,
    /// How many features each node draws.
    pub features_per_node: usize,
    /// Which rows each tree sees.
    pub bagging: Bagging,
    /// The seed of both draws.
    pub seed: u64,
}

/// A tree while it grows.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub struct Node {
    /// The sum of the node's rows; empty until a histogram has been seen.
    pub(super) total: Vec<i64>,
    pub(super) fork: Option<Box<Fork>>,
}

#[derive(Clone, Debug, Serialize, Deserialize)]
pub(super) struct Fork {
    pub rule: Rule,
    pub gain: f64,
    pub children: [Node; 2],
}

/// The place of a node that may still split.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub struct OpenNode {
    /// The tree's index.
    pub tree: usize,
    /// 1 for the root; the children of `n` are `2n` and `2n + 1`.
    path: u64,
}

impl OpenNode {
    /// The root of a tree.
    pub fn root(tree: usize) -> Self {
        Self { tree, path: 1 }
    }

    fn depth(self) -> usize {
        self.path.ilog2() as usize
    }

    pub(super) fn parent(self) -> Option<Self> {
        (self.path > 1).then_some(Self { path: self.path / 2, ..self })
    }

    pub(super) fn sibling(self) -> Self {
        Self { path: self.path ^ 1, ..self }
    }

    pub(super) fn child(self, side: usize) -> Self {
        Self { path: 2 * self.path + side as u64, ..self }
    }

    /// The side taken at `depth` on the way here.
    fn side_at(self, depth: usize) -> usize {
        (self.path >> (self.depth() - 1 - depth) & 1) as usize
    }
}

impl Node {
    /// The node at a place in this tree, if it has grown so far.
    pub(super) fn at(&self, place: OpenNode) -> Option<&Self> {
        (0..place.depth()).try_fold(self, |node, depth| Some(&node.fork.as_ref()?.children[place.side_at(depth)]))
    }

    pub(super) fn at_mut(&mut self, place: OpenNode) -> Option<&mut Self> {
        (0..place.depth()).try_fold(self, |node, depth| Some(&mut node.fork.as_mut()?.children[place.side_at(depth)]))
    }
}

/// Evaluates an expression with `$sample` as the type of sample that suits a grower.
macro_rules! with_sample {
    ($grower:expr, $sample:ident => $body:expr) => {
        match $grower.target {
            Target::Classes(_) => with_sample!($grower, Counted, $sample => $body),
            Target::WeightedClasses(..) => with_sample!($grower, Weighted, $sample => $body),
            _ => with_sample!($grower, Valued, $sample => $body),
        }
    };
    ($grower:expr, $payload:ty, $sample:ident => $body:expr) => {
        match Rows::shape(&$grower.bins) {
            (_, true) => with_sample!(@ Indexed<$payload, u16>, $sample => $body),
            (12, _) => with_sample!(@ Carried<$payload, 12>, $sample => $body),
            (28, _) => with_sample!(@ Carried<$payload, 28>, $sample => $body),
            (60, _) => with_sample!(@ Carried<$payload, 60>, $sample => $body),
            _ => with_sample!(@ Indexed<$payload, u8>, $sample => $body),
        }
    };
    (@ $type:ty, $sample:ident => $body:expr) => {{
        type $sample = $type;
        $body
    }};
}

impl Grower {
    /// Grows one whole tree from the whole training set, of fewer than 2^32 rows.
    pub fn grow(&self, rows: &Rows, tree: usize) -> Node {
        let mut root = Node::default();
        with_sample!(self, S => self.grow_node(rows, &mut root, OpenNode::root(tree), &mut self.draw::<S>(rows, tree), None));
        root
    }

    /// The bytes that [`Self::grow`] needs for each row, beside the rows themselves.
    pub fn working_bytes_per_row(&self) -> usize {
        with_sample!(self, S => size_of::<S>())
    }

    /// The number of integers in a node's histogram.
    pub fn histogram_size(&self, node: OpenNode) -> usize {
        self.layout(node).cells
    }

    /// Adds `rows` to the histograms of the `open` nodes, which are at one depth, left to right in `tree`.
    pub fn accumulate(&self, rows: &Rows, tree: &Node, open: &[OpenNode], histograms: &mut [Vec<i64>]) {
        let Some(first) = open.first() else { return };
        with_sample!(self, S => self.accumulate_node(rows, tree, 0, &mut self.draw::<S>(rows, first.tree), open, histograms));
    }

    /// Splits a node of `tree` if its histogram allows, and returns the children that may split in turn.
    pub fn advance(&self, tree: &mut Node, place: OpenNode, histogram: &[i64]) -> Vec<OpenNode> {
        let Some(node) = tree.at_mut(place) else { return vec![] };
        self.split(node, place, &self.layout(place), histogram);
        let children = node.fork.iter().flat_map(|fork| fork.children.iter().enumerate());
        children
            .filter(|(side, child)| self.may_split(child, place.child(*side)))
            .map(|(side, _)| place.child(side))
            .collect()
    }

    pub(super) fn layout(&self, node: OpenNode) -> Layout {
        let (width, stride) = (self.bins.len(), self.target.stride());
        if self.features_per_node >= width {
            return Layout::new(0..width, &self.bins, stride);
        }
        // Floyd's sampling without replacement.
        let draws = Stream::new(self.seed, Purpose::Features).fork(node.tree as u64).fork(node.path);
        let mut chosen: Vec<usize> = Vec::with_capacity(self.features_per_node);
        for last in width - self.features_per_node..width {
            let feature = draws.below(last as u64, last + 1);
            match chosen.binary_search(&feature) {
                Ok(_) => chosen.push(last),
                Err(at) => chosen.insert(at, feature),
            }
        }
        Layout::new(chosen.into_iter(), &self.bins, stride)
    }

    pub(super) fn may_split(&self, node: &Node, place: OpenNode) -> bool {
        let present = (0..self.target.outputs()).filter(|&output| self.target.part(&node.total, output) != 0.0);
        place.depth() < self.max_depth
            && self.target.count(&node.total) as usize / 2 >= self.limits.min_rows
            && (self.impurity == Impurity::Variance || present.count() > 1)
    }

    /// The sum of a histogram's rows.
    pub(super) fn total(&self, layout: &Layout, cells: &[i64]) -> Vec<i64> {
        let bins = &cells[..(self.bins[layout.slots[0].0 as usize].count() + 1) * layout.stride];
        (0..layout.stride).map(|lane| bins[lane..].iter().step_by(layout.stride).sum()).collect()
    }

    pub(super) fn split(&self, node: &mut Node, place: OpenNode, layout: &Layout, cells: &[i64]) {
        if node.total.is_empty() {
            node.total = self.total(layout, cells);
        }
        if self.may_split(node, place) {
            let judge =
                Judge { target: self.target, impurity: self.impurity, limits: &self.limits, total: &node.total };
            node.fork = judge.choose(&self.bins, layout, cells).map(|choice| {
                let children = [choice.left, choice.right].map(|total| Node { total, fork: None });
                Box::new(Fork { rule: choice.rule, gain: choice.gain, children })
            });
        }
    }

    fn draw<S: Sample>(&self, rows: &Rows, tree: usize) -> Vec<S> {
        if self.bagging == (Bagging { rate: 1.0, with_replacement: false }) {
            return (0..rows.count).map(|row| S::new(rows, row, 1)).collect();
        }
        const STEP: usize = 256;
        let (draws, thresholds) =
            (Stream::new(self.seed, Purpose::Bootstrap).fork(tree as u64), self.bagging.thresholds());
        let expected = rows.count as f64 * (1.0 - f64::from(thresholds[0]) / f64::from(u32::MAX));
        let mut samples = Vec::with_capacity((expected + 4.0 * expected.sqrt()) as usize);
        let (mut times, mut drawn) = ([0u32; STEP], [0u8; STEP]);
        for first in (0..rows.count).step_by(STEP) {
            vectorised(
                #[inline(always)]
                || {
                    for (offset, times) in times.iter_mut().enumerate() {
                        let number = (draws.bits(rows.first_position + (first + offset) as u64) >> 32) as u32;
                        *times = thresholds.iter().map(|&threshold| u32::from(number > threshold)).sum();
                    }
                },
            );
            let mut kept = 0;
            for (offset, &times) in times.iter().enumerate().take(rows.count - first) {
                drawn[kept % STEP] = offset as u8;
                kept += usize::from(times > 0);
            }
            let drawn = drawn[..kept].iter().map(|&offset| usize::from(offset));
            samples.extend(drawn.map(|offset| S::new(rows, first + offset, times[offset] as u8)));
        }
        samples
    }

    fn histogram<S: Sample>(&self, rows: &Rows, samples: &[S], layout: &Layout) -> Vec<i64> {
        let of = |samples: &[S]| {
            let mut cells = vec![0; layout.cells];
            add(rows, samples, layout, &mut cells);
            cells
        };
        if samples.len() < 2 * SHARED_SAMPLES {
            return of(samples);
        }
        let sum = |mut ours: Vec<i64>, theirs: Vec<i64>| {
            ours.iter_mut().zip(theirs).for_each(|(ours, theirs)| *ours += theirs);
            ours
        };
        samples.par_chunks(SHARED_SAMPLES.max(layout.cells)).map(of).reduce_with(sum).unwrap_or_default()
    }

    fn grow_node<S: Sample>(
        &self,
        rows: &Rows,
        node: &mut Node,
        place: OpenNode,
        samples: &mut [S],
        known: Option<Vec<i64>>,
    ) {
        let layout = self.layout(place);
        let mut cells = known.unwrap_or_else(|| self.histogram(rows, samples, &layout));
        self.split(node, place, &layout, &cells);
        let Some(fork) = &mut node.fork else { return };
        let open = [0, 1].map(|side| self.may_split(&fork.children[side], place.child(side)));
        if open == [false; 2] {
            return;
        }
        let shared = samples.len() >= SHARED_SAMPLES;
        let samples = divide(rows, samples, fork.rule.feature, &fork.rule.table(&self.bins[fork.rule.feature]));

        // When every node sees every feature, the larger child's histogram is a subtraction away.
        let mut known = (None, None);
        if layout.slots.len() == self.bins.len() && open == [true; 2] {
            let left_is_smaller = samples.0.len() <= samples.1.len();
            let smaller = self.histogram(rows, if left_is_smaller { samples.0 } else { samples.1 }, &layout);
            cells.iter_mut().zip(&smaller).for_each(|(parent, child)| *parent -= child);
            known = if left_is_smaller { (Some(smaller), Some(cells)) } else { (Some(cells), Some(smaller)) };
        }
        let grow = |side: usize, child: &mut Node, samples: &mut [S], known| {
            if open[side] {
                self.grow_node(rows, child, place.child(side), samples, known);
            }
        };
        let [left, right] = &mut fork.children;
        let left = || grow(0, left, samples.0, known.0);
        let right = || grow(1, right, samples.1, known.1);
        if shared {
            rayon::join(left, right);
        } else {
            left();
            right();
        }
    }

    fn accumulate_node<S: Sample>(
        &self,
        rows: &Rows,
        node: &Node,
        depth: usize,
        samples: &mut [S],
        open: &[OpenNode],
        histograms: &mut [Vec<i64>],
    ) {
        if open.is_empty() || samples.is_empty() {
            return;
        }
        let Some(fork) = &node.fork else {
            return add(rows, samples, &self.layout(open[0]), &mut histograms[0]);
        };
        let samples = divide(rows, samples, fork.rule.feature, &fork.rule.table(&self.bins[fork.rule.feature]));
        let on_left = open.partition_point(|place| place.side_at(depth) == 0);
        let (open, histograms) = (open.split_at(on_left), histograms.split_at_mut(on_left));
        self.accumulate_node(rows, &fork.children[0], depth + 1, samples.0, open.0, histograms.0);
        self.accumulate_node(rows, &fork.children[1], depth + 1, samples.1, open.1, histograms.1);
    }
}
