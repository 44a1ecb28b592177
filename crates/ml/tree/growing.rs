//! Grows a forest: each tree as one task if memory holds all the binned rows, and otherwise a level at a
//! time from histogram passes. Both give the same trees.

use serde::{Deserialize, Serialize};
use tindra_core::Session;
use tindra_core::pass::{Partition, Pass, Reduce, Tasks};
use tindra_kernels::tree::{Grower, Node, OpenNode, Rows, Tree};
use tindra_model::Result;

use super::binning::Binned;

/// A tree and its gains by feature.
type Grown = (Tree, Vec<f64>);

#[derive(Serialize, Deserialize)]
struct Forest {
    grower: Grower,
    rows: usize,
    /// The (trees, depth) of each forest that is wanted.
    cuts: Vec<(usize, usize)>,
    prior: Vec<f64>,
}

impl Forest {
    /// The tree as each wanted forest has it, if it does.
    fn finish(&self, tree: usize, root: &Node) -> Vec<Option<Grown>> {
        let cut = |depth| self.grower.finish(root, depth).unwrap_or_else(|| (Tree::leaf(self.prior.clone()), vec![]));
        self.cuts.iter().map(|&(trees, depth)| (tree < trees).then(|| cut(depth))).collect()
    }
}

impl Tasks for Forest {
    type Block = Rows;
    type Shared = Rows;
    type Output = Vec<Option<Grown>>;

    fn count(&self) -> usize {
        self.cuts.iter().map(|&(trees, _)| trees).max().unwrap_or(0)
    }

    fn working_bytes(&self) -> usize {
        self.rows * self.grower.working_bytes_per_row()
    }

    fn share(&self, blocks: &[&Rows]) -> Rows {
        Rows::concat(&self.grower.bins, blocks)
    }

    fn run(&self, rows: &Rows, tree: usize) -> Result<Self::Output> {
        Ok(self.finish(tree, &self.grower.grow(rows, tree)))
    }
}

pub(super) fn add_histograms(histograms: &mut [Vec<i64>], later: &[Vec<i64>]) {
    for (cells, later) in histograms.iter_mut().zip(later) {
        cells.iter_mut().zip(later).for_each(|(ours, theirs)| *ours += theirs);
    }
}

/// The histograms of some open nodes.
#[derive(Serialize, Deserialize)]
struct Level {
    grower: Grower,
    trees: Vec<Node>,
    open: Vec<OpenNode>,
}

impl Reduce for Level {
    type Output = Vec<Vec<i64>>;

    fn zero(&self) -> Self::Output {
        self.open.iter().map(|&node| vec![0; self.grower.histogram_size(node)]).collect()
    }

    fn merge(&self, histograms: &mut Self::Output, later: Self::Output) -> Result<()> {
        add_histograms(histograms, &later);
        Ok(())
    }
}

impl Pass for Level {
    type Block = Rows;
    type Scratch = ();
    const ANY_ORDER: bool = true;

    fn add(&self, histograms: &mut Self::Output, rows: &Rows, _: Partition, _: &mut ()) -> Result<()> {
        let mut first = 0;
        for open in self.open.chunk_by(|a, b| a.tree == b.tree) {
            self.grower.accumulate(rows, &self.trees[open[0].tree], open, &mut histograms[first..first + open.len()]);
            first += open.len();
        }
        Ok(())
    }
}

fn grow_by_levels(session: &Session, binned: &Binned, trees: usize) -> Result<Vec<Node>> {
    let (grower, progress) = (&binned.grower, session.progress("growing levels", binned.grower.max_depth));
    let mut level = Level { grower: grower.clone(), trees: vec![Node::default(); trees], open: vec![] };
    let mut open: Vec<OpenNode> = (0..trees).map(OpenNode::root).collect();
    while !open.is_empty() {
        let mut waiting = std::mem::take(&mut open).into_iter().peekable();
        while waiting.peek().is_some() {
            let mut bytes = 0;
            while let Some(node) = waiting.next_if(|_| bytes < binned.rows.output_budget()) {
                bytes += 8 * grower.histogram_size(node);
                level.open.push(node);
            }
            let histograms = binned.rows.run(&level)?;
            for (node, histogram) in level.open.drain(..).zip(histograms) {
                open.extend(grower.advance(&mut level.trees[node.tree], node, &histogram));
            }
        }
        progress.advance(1);
    }
    Ok(level.trees)
}

/// One forest for each (trees, depth) in `cuts`.
pub(super) fn grow(session: &Session, binned: &Binned, cuts: Vec<(usize, usize)>) -> Result<Vec<Vec<Grown>>> {
    let mut forests = vec![vec![]; cuts.len()];
    let forest =
        Forest { grower: binned.grower.clone(), rows: binned.rows.rows() as usize, cuts, prior: binned.prior.clone() };
    let trees = match u32::try_from(binned.rows.rows()).is_ok() && binned.rows.has_room_for(&forest)? {
        true => binned.rows.run_tasks(&forest, Some(&session.progress("growing trees", forest.count())))?,
        false => (0..)
            .zip(grow_by_levels(session, binned, forest.count())?)
            .map(|(tree, root)| forest.finish(tree, &root))
            .collect(),
    };
    for cuts in trees {
        forests.iter_mut().zip(cuts).for_each(|(forest, tree)| forest.extend(tree));
    }
    Ok(forests)
}

tindra_core::register! { tasks: Forest; pass: Level; }
