//! Scores trees.
//!
//! Each value is first replaced by its rank among the thresholds that the forest uses for its feature, so a group of
//! rows fits in a few cache lines. The group then descends one level at a time with no branch on the data, so the
//! loads of different rows overlap; a leaf is its own child, so rows that arrive early just wait.

use std::collections::{BTreeMap, HashMap};

use super::bins::{Bins, MAX_BINS};
use super::flat::Tree;
use crate::columns::{Columns, row_count};
use crate::cpu::{prefetch, vectorised};

/// Rows that descend together: one cache line of codes for each feature.
const GROUP: usize = 128;
/// Rows that every tree scores before the next are coded.
const BLOCK: usize = 64 * GROUP;
/// Rows whose nodes stay in registers.
const LANES: usize = 8;
/// Levels after which it pays to check whether all rows have arrived.
const ALWAYS_DESCENDED: usize = 12;
/// The most cache lines of the next tree that are fetched while a group descends this one.
const FETCHED_LINES: usize = 64;
/// Testing this many nodes for a whole group at once costs about as much as taking each row down one level.
const SWEPT_NODES: usize = 32;

/// A feature, and whether it is tested as a category.
type Source = (usize, bool);

#[derive(Clone, Copy, Debug)]
struct Step {
    child: u32,
    column: u32,
    /// The codes that go right: the first and how many, 16 bits each; or, in a tree with categories,
    /// where their bit set starts.
    right: u32,
}

/// A [`Step`] that tests a range of codes, in the width that vector instructions take.
#[derive(Clone, Copy, Debug)]
struct Test {
    node: u16,
    child: u16,
    first: u16,
    count: u16,
    column: u32,
}

#[derive(Debug)]
struct Compiled {
    steps: Vec<Step>,
    uses_sets: bool,
    depth: usize,
    /// If the tree is small, its tests in an order that has parents first.
    tests: Vec<Test>,

    /// The values of every node, so that the node's index finds them.
    values: Vec<f64>,
}

/// Trees ready to score.
#[derive(Debug)]
pub struct Forest {
    trees: Vec<Compiled>,
    /// The feature and the bins of each coded column after the first, which is all zeros and is what leaves test.
    columns: Vec<(usize, Bins)>,
    sets: Vec<u64>,
    outputs: usize,
}

impl Forest {
    /// `None` unless every tree is sound. With `as_shares`, each leaf's values are scaled to sum to 1.
    pub fn new(trees: &[Tree], width: usize, outputs: usize, as_shares: bool) -> Option<Self> {
        if trees.is_empty() || !trees.iter().all(|tree| tree.is_sound(width, outputs)) {
            return None;
        }
        let mut compiler = Compiler { columns: bins_in_use(trees)?, sets: vec![0], ranges: HashMap::new() };
        let trees = trees.iter().map(|tree| compiler.compile(tree, outputs, as_shares)).collect();
        let columns = compiler.columns.into_iter().map(|((feature, _), bins)| (feature, bins)).collect();
        Some(Self { trees, columns, sets: compiler.sets, outputs })
    }

    /// For each row, the sum over the trees of its leaf's values.
    pub fn sums(&self, columns: &Columns) -> Vec<f64> {
        let (rows, width) = (row_count(columns), self.columns.len() + 1);
        let mut sums = vec![0.0; rows * self.outputs];
        let mut codes = vec![[0u16; GROUP]; rows.min(BLOCK).div_ceil(GROUP)];
        let mut groups = vec![[0u16; GROUP]; codes.len() * width];
        for (sums, first) in sums.chunks_mut(BLOCK * self.outputs).zip((0..rows).step_by(BLOCK)) {
            for (column, (feature, bins)) in self.columns.iter().enumerate() {
                let values = &columns[*feature][first..rows.min(first + BLOCK)];
                bins.encode(values, &mut codes.as_flattened_mut()[..values.len()]);
                groups.chunks_exact_mut(width).zip(&codes).for_each(|(group, codes)| group[column + 1] = *codes);
            }
            for (tree, next) in self.trees.iter().zip(self.trees.iter().cycle().skip(1)) {
                for (index, (sums, group)) in
                    sums.chunks_mut(GROUP * self.outputs).zip(groups.chunks_exact(width)).enumerate()
                {
                    let rows = sums.len() / self.outputs;
                    if codes.len() > 1 {
                        next.fetch(index, codes.len());
                    }
                    let leaves = match tree.uses_sets {
                        false if !tree.tests.is_empty() && 4 * rows > GROUP => tree.sweep(group),
                        true => tree.descend(group, rows, |code, set| {
                            self.sets[set as usize + usize::from(code / 64)] >> (code % 64) & 1 == 1
                        }),
                        false => tree
                            .descend(group, rows, |code, range| code.wrapping_sub(range as u16) < (range >> 16) as u16),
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
    /// Each row's leaf, found by moving on all rows that stand at each node in turn.
    fn sweep(&self, group: &[[u16; GROUP]]) -> [u32; GROUP] {
        let tests = self.tests.as_slice();
        vectorised(
            #[inline(always)]
            move || {
                let mut nodes = [0u16; GROUP];
                for &Test { node, child, first, count, column } in tests {
                    let codes = group[column as usize];
                    for row in 0..GROUP {
                        let next = child + u16::from(codes[row].wrapping_sub(first) < count);
                        nodes[row] = if nodes[row] == node { next } else { nodes[row] };
                    }
                }
                let mut leaves = [0; GROUP];
                leaves.iter_mut().zip(nodes).for_each(|(leaf, node)| *leaf = node.into());
                leaves
            },
        )
    }

    #[inline(always)]
    fn descend(&self, group: &[[u16; GROUP]], rows: usize, goes_right: impl Fn(u16, u32) -> bool) -> [u32; GROUP] {
        let (steps, mut leaves) = (self.steps.as_slice(), [0u32; GROUP]);
        for (part, leaves) in leaves.as_chunks_mut::<LANES>().0.iter_mut().take(rows.div_ceil(LANES)).enumerate() {
            let mut nodes = [0u32; LANES];
            for level in 0..self.depth {
                for (lane, node) in nodes.iter_mut().enumerate() {
                    let step = &steps[*node as usize];
                    let codes = &group[step.column as usize];
                    *node = step.child + u32::from(goes_right(codes[part * LANES + lane], step.right));
                }
                if level >= ALWAYS_DESCENDED && nodes.iter().all(|&node| steps[node as usize].column == 0) {
                    break;
                }
            }
            *leaves = nodes;
        }
        leaves
    }

    /// Fetches one of `parts` parts of the tree.
    fn fetch(&self, part: usize, parts: usize) {
        fn share<T>(items: &[T], part: usize, parts: usize) {
            let range = items.len() * part / parts..items.len() * (part + 1) / parts;
            range.step_by(64 / size_of::<T>()).take(FETCHED_LINES).for_each(|index| prefetch(items, index));
        }
        share(&self.steps, part, parts);
        share(&self.values, part, parts);
    }

    #[inline(always)]
    fn add_leaves(&self, leaves: &[u32], outputs: usize, sums: &mut [f64]) {
        for (sums, &leaf) in sums.chunks_exact_mut(outputs).zip(leaves) {
            let values = &self.values[leaf as usize * outputs..][..outputs];
            sums.iter_mut().zip(values).for_each(|(sum, value)| *sum += value);
        }
    }
}

/// For each node, the categories that go left, if it tests any.
fn categories_by_node(tree: &Tree) -> Vec<Option<&[u32]>> {
    let mut by_node = vec![None; tree.feature.len()];
    tree.categories.iter().for_each(|(at, left)| by_node[*at as usize] = Some(left.as_slice()));
    by_node
}

/// The coarsest bins that tell apart all that the trees do, in order; `None` if a feature needs too many.
fn bins_in_use(trees: &[Tree]) -> Option<Vec<(Source, Bins)>> {
    let mut used = BTreeMap::<Source, Bins>::new();
    for tree in trees {
        for (at, left) in categories_by_node(tree).into_iter().enumerate().filter(|&(at, _)| tree.feature[at] >= 0) {
            let empty = || if left.is_some() { Bins::Categories(0) } else { Bins::Edges(vec![]) };
            match used.entry((tree.feature[at] as usize, left.is_some())).or_insert_with(empty) {
                Bins::Categories(count) => {
                    left.into_iter().flatten().for_each(|&category| *count = (category as usize + 1).max(*count))
                }
                Bins::Edges(edges) => {
                    if let Err(place) = search(edges, tree.threshold[at]) {
                        edges.insert(place, tree.threshold[at]);
                    }
                    (edges.len() <= MAX_BINS).then_some(())?;
                }
            }
        }
    }
    Some(used.into_iter().collect())
}

fn search(edges: &[f64], threshold: f64) -> Result<usize, usize> {
    edges.binary_search_by(|edge| edge.total_cmp(&threshold))
}

struct Compiler {
    columns: Vec<(Source, Bins)>,
    sets: Vec<u64>,
    /// The bit set that stands for a range of a column's codes.
    ranges: HashMap<(usize, usize, usize), u32>,
}

fn push_set(sets: &mut Vec<u64>, bins: &Bins, goes_right: impl Fn(usize) -> bool) -> u32 {
    let start = sets.len();
    let word = |first: usize| (0..64).filter(|bit| goes_right(first + bit)).map(|bit| 1u64 << bit).sum::<u64>();
    sets.extend((0..=bins.count() + 1).step_by(64).map(word));
    start as u32
}

impl Compiler {
    fn compile(&mut self, tree: &Tree, outputs: usize, as_shares: bool) -> Compiled {
        let (uses_sets, mut steps, mut values) =
            (!tree.categories.is_empty(), vec![], vec![0.0; tree.feature.len() * outputs]);
        for (at, (values, left)) in values.chunks_exact_mut(outputs).zip(categories_by_node(tree)).enumerate() {
            let source = (tree.feature[at] as usize, left.is_some());
            let Ok(column) = self.columns.binary_search_by_key(&source, |(source, _)| *source) else {
                let leaf = &tree.values[tree.child[at] as usize * outputs..][..outputs];
                let total = if as_shares { leaf.iter().sum() } else { 1.0 };
                values.iter_mut().zip(leaf).for_each(|(out, value)| *out = value / total);
                steps.push(Step { child: at as u32, column: 0, right: 0 });
                continue;
            };
            let (bins, missing_right) = (&self.columns[column].1, !tree.missing_left[at]);
            let right = match bins {
                Bins::Categories(missing) => {
                    let start = push_set(&mut self.sets, bins, |code| code != *missing || missing_right);
                    left.into_iter()
                        .flatten()
                        .for_each(|code| self.sets[(start + code / 64) as usize] &= !(1 << (code % 64)));
                    start
                }
                Bins::Edges(edges) => {
                    let first = search(edges, tree.threshold[at]).unwrap_or(0) + 1;
                    let codes = first..bins.count() + usize::from(missing_right);
                    match uses_sets {
                        true => *(self.ranges.entry((column, codes.start, codes.end)))
                            .or_insert_with(|| push_set(&mut self.sets, bins, |code| codes.contains(&code))),
                        false => (codes.len() << 16 | first) as u32,
                    }
                }
            };
            steps.push(Step { child: tree.child[at], column: column as u32 + 1, right });
        }
        let is_small = !uses_sets && steps.len() / 2 <= SWEPT_NODES * tree.depth() && steps.len() <= u16::MAX.into();
        let test = |(node, &Step { child, column, right }): (u16, &Step)| Test {
            node,
            child: child as u16,
            first: right as u16,
            count: (right >> 16) as u16,
            column,
        };
        let tests =
            (0..u16::MAX).zip(&steps).take_while(|_| is_small).filter(|(_, step)| step.column > 0).map(test).collect();
        Compiled { steps, uses_sets, depth: tree.depth(), tests, values }
    }
}
