//! A binary tree of centres, down which a point goes to the nearer child each time.

use serde::{Deserialize, Serialize};

use crate::algebra::{add_scaled, sum_pairs};
use crate::cpu::vectorised;

/// Node 0 is the root, and children follow their parent.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct CentreTree {
    /// The centre of each node.
    pub centres: Vec<Vec<f64>>,
    /// The first child of each node, whose sibling comes next; 0 at a leaf.
    pub children: Vec<usize>,
}

/// Weighted sums over the points of a node, measured from its centre.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub struct Members {
    /// The number of points.
    pub rows: usize,
    /// Their weight.
    pub weight: f64,
    /// The sum of their displacements.
    pub sum: Vec<f64>,
    /// The sum of their squared distances.
    pub cost: f64,
}

impl Members {
    /// Adds other points of the same node.
    pub fn merge(&mut self, other: &Self) {
        self.rows += other.rows;
        self.weight += other.weight;
        self.cost += other.cost;
        self.sum.resize(self.sum.len().max(other.sum.len()), 0.0);
        add_scaled(&mut self.sum, 1.0, &other.sum);
    }
}

impl CentreTree {
    /// Whether the arrays describe a tree of points of this width.
    pub fn is_sound(&self, width: usize) -> bool {
        let nodes = self.centres.len();
        let follows = |(node, &child): (usize, &usize)| child == 0 || node < child && child < nodes - 1;
        nodes > 0
            && self.children.len() == nodes
            && self.centres.iter().all(|centre| centre.len() == width)
            && self.children.iter().enumerate().all(follows)
    }

    /// The leaves, from left to right.
    pub fn leaves(&self) -> Vec<usize> {
        let (mut leaves, mut pending) = (vec![], vec![0]);
        while let Some(node) = pending.pop().filter(|_| leaves.len() < self.centres.len()) {
            match self.children[node] {
                0 => leaves.push(node),
                child => pending.extend([child + 1, child]),
            }
        }
        leaves
    }

    /// The nearer child of a node, and the squared distance to it.
    #[inline(always)]
    fn nearer(&self, node: usize, point: &[f64]) -> (usize, f64) {
        let first = self.children[node];
        let [left, right] =
            [first, first + 1].map(|child| sum_pairs(point, &self.centres[child], |a, b| (a - b) * (a - b)));
        (first + usize::from(right < left), left.min(right))
    }

    /// The node that a point reaches from `node`, among the first `settled`.
    #[inline(always)]
    fn descend(&self, mut node: usize, point: &[f64], settled: usize) -> usize {
        while (1..settled).contains(&self.children[node]) {
            node = self.nearer(node, point).0;
        }
        node
    }

    /// The leaf of each of some points, held row by row.
    pub fn leaf_of_each(&self, points: &[f64]) -> Vec<usize> {
        let points = points.chunks_exact(self.centres[0].len());
        vectorised(
            #[inline(always)]
            || points.map(|point| self.descend(0, point, self.centres.len())).collect(),
        )
    }

    /// Adds points to the `members` of the nodes from `settled` on, which are leaves on trial. `places` remembers
    /// the settled node of each point.
    pub fn assign(
        &self,
        settled: usize,
        points: &[f64],
        weights: Option<&[f64]>,
        places: &mut [u32],
        members: &mut [Members],
    ) {
        let width = self.centres[0].len();
        members.iter_mut().for_each(|members| members.sum.resize(width, 0.0));
        vectorised(
            #[inline(always)]
            || {
                for (row, (point, place)) in points.chunks_exact(width).zip(places).enumerate() {
                    let node = self.descend(*place as usize, point, settled);
                    *place = node as u32;
                    if self.children[node] == 0 {
                        continue;
                    }
                    let ((child, distance), weight) =
                        (self.nearer(node, point), weights.map_or(1.0, |weights| weights[row]));
                    let members = &mut members[child - settled];
                    members.rows += 1;
                    members.weight += weight;
                    members.cost += weight * distance;
                    for ((sum, value), centre) in members.sum.iter_mut().zip(point).zip(&self.centres[child]) {
                        *sum += weight * (value - centre);
                    }
                }
            },
        );
    }
}
