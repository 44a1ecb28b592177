//! Scores trees. A group of rows descends one level at a time with no branch on the data, so the loads
//! of different rows overlap; a leaf is its own child, so rows that arrive early just wait.

use std::ops::Range;

use super::flat::Tree;
use crate::columns::{Columns, first_non_finite, row_count};

/// Rows that descend together.
const GROUP: usize = 32;
/// Rows scored by every tree before moving on, so that their features stay in cache.
const BLOCK: usize = 1024;

#[derive(Clone, Copy, Debug)]
struct Step {
    threshold: f64,
    feature: u32,
    child: u32,
}

/// What only missing values and categories need.
#[derive(Clone, Copy, Debug)]
struct Detail {
    /// The start of this node's bit set in `left_sets`.
    first_word: u32,
    /// A category at or above this goes right; 0 for an ordered feature.
    categories: u32,
    missing_right: bool,
}

#[derive(Debug)]
struct Compiled {
    steps: Vec<Step>,
    details: Vec<Detail>,
    left_sets: Vec<u64>,
    depth: usize,
    /// `outputs` values for every node, so that the node's index finds them.
    values: Vec<f64>,
}

/// Trees ready to score.
#[derive(Debug)]
pub struct Forest {
    trees: Vec<Compiled>,
    width: usize,
    outputs: usize,
}

impl Forest {
    /// `None` unless every tree is sound. With `as_shares`, each leaf's values are scaled to sum to 1.
    pub fn new(trees: &[Tree], width: usize, outputs: usize, as_shares: bool) -> Option<Self> {
        let sound = width > 0 && !trees.is_empty() && trees.iter().all(|tree| tree.is_sound(width, outputs));
        sound.then(|| Self {
            trees: trees.iter().map(|tree| compile(tree, outputs, as_shares)).collect(),
            width,
            outputs,
        })
    }

    /// For each row, the sum over the trees of its leaf's values.
    ///
    /// # Panics
    /// If the columns are not `width` slices of one length.
    pub fn sums(&self, columns: &Columns) -> Vec<f64> {
        let rows = row_count(columns);
        assert!(columns.len() == self.width && columns.iter().all(|column| column.len() == rows));
        let mut sums = vec![0.0; rows * self.outputs];
        for (sums, first) in sums.chunks_mut(BLOCK * self.outputs).zip((0..rows).step_by(BLOCK)) {
            let block = first..rows.min(first + BLOCK);
            let finite = columns.iter().all(|column| first_non_finite(&column[block.clone()]).is_none());
            for tree in &self.trees {
                for (sums, first) in sums.chunks_mut(GROUP * self.outputs).zip(block.clone().step_by(GROUP)) {
                    let group = first..block.end.min(first + GROUP);
                    let leaves = if finite && tree.left_sets.len() == 1 {
                        tree.descend::<true>(columns, group)
                    } else {
                        tree.descend::<false>(columns, group)
                    };
                    match self.outputs {
                        1 => tree.add_leaves(&leaves, 1, sums),
                        2 => tree.add_leaves(&leaves, 2, sums),
                        outputs => tree.add_leaves(&leaves, outputs, sums),
                    }
                }
            }
        }
        sums
    }
}

impl Compiled {
    /// The leaf of each row. `PLAIN` promises that there is no NaN and no categorical split.
    #[inline(always)]
    fn descend<const PLAIN: bool>(&self, columns: &Columns, rows: Range<usize>) -> [u32; GROUP] {
        let mut nodes = [0u32; GROUP];
        for _ in 0..self.depth {
            let mut moved = 0;
            for (node, row) in nodes.iter_mut().zip(rows.clone()) {
                let step = self.steps[*node as usize];
                let value = columns[step.feature as usize][row];
                let mut right = value > step.threshold;
                if !PLAIN {
                    let detail = self.details[*node as usize];
                    let category = value as u32;
                    let listed = (category < detail.categories) & (f64::from(category) == value);
                    let word = self.left_sets[((detail.first_word + category / 64) * u32::from(listed)) as usize];
                    right |= (detail.categories > 0) & (word >> (category % 64) & 1 == 0);
                    right = (right & !value.is_nan()) | (value.is_nan() & detail.missing_right);
                }
                let next = step.child + u32::from(right);
                moved |= next ^ *node;
                *node = next;
            }
            if moved == 0 {
                break;
            }
        }
        nodes
    }

    #[inline(always)]
    fn add_leaves(&self, leaves: &[u32], outputs: usize, sums: &mut [f64]) {
        for (sums, &leaf) in sums.chunks_exact_mut(outputs).zip(leaves) {
            let values = &self.values[leaf as usize * outputs..][..outputs];
            sums.iter_mut().zip(values).for_each(|(sum, value)| *sum += value);
        }
    }
}

fn compile(tree: &Tree, outputs: usize, as_shares: bool) -> Compiled {
    let nodes = tree.feature.len();
    let (mut steps, mut details, mut values) = (vec![], vec![], vec![0.0; nodes * outputs]);
    for (at, values) in values.chunks_exact_mut(outputs).enumerate() {
        let is_leaf = tree.feature[at] < 0;
        details.push(Detail { first_word: 0, categories: 0, missing_right: !is_leaf && !tree.missing_left[at] });
        if is_leaf {
            steps.push(Step { threshold: f64::INFINITY, feature: 0, child: at as u32 });
            let leaf = &tree.values[tree.child[at] as usize * outputs..][..outputs];
            let total = if as_shares { leaf.iter().sum() } else { 1.0 };
            values.iter_mut().zip(leaf).for_each(|(out, value)| *out = value / total);
        } else {
            steps.push(Step { threshold: tree.threshold[at], feature: tree.feature[at] as u32, child: tree.child[at] });
        }
    }
    // Word 0 stays empty: it is where every unlisted value looks.
    let mut left_sets = vec![0u64];
    for (at, left) in &tree.categories {
        let (first_word, categories) = (left_sets.len(), left.iter().max().map_or(1, |most| most + 1));
        left_sets.resize(first_word + categories.div_ceil(64) as usize, 0);
        left.iter().for_each(|&category| left_sets[first_word + category as usize / 64] |= 1 << (category % 64));
        steps[*at as usize].threshold = f64::INFINITY;
        details[*at as usize] = Detail { first_word: first_word as u32, categories, ..details[*at as usize] };
    }
    Compiled { steps, details, left_sets, depth: tree.depth(), values }
}
