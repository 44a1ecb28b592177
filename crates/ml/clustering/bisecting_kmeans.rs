//! Splits the costliest clusters a few at a time, with one pass for each round of their 2-means.

use arrow::datatypes::Schema;
use serde::{Deserialize, Serialize};
use tindra_core::DataFrame;
use tindra_core::pass::{Partition, Pass, Prepared, Reduce, Scratch};
use tindra_kernels::algebra::{add_scaled, dot};
use tindra_kernels::bisect::{CentreTree, Members};
use tindra_kernels::random::{Purpose, Stream};
use tindra_model::Result;
use tindra_model::clustering::{
    BisectingKMeans, BisectingKMeansModel, BisectingKMeansState, DistanceMeasure, KMeansSummary,
};

use super::kmeans::direction;
use super::rows::{ByRow, Rows};
use crate::Estimator;
use crate::examples::{Accept, Inputs, no_rows, output_schema, too_large};

/// A split has settled when its centres move by less than this share of its mean squared distance.
const STILL: f64 = 1e-6;

/// The members of the nodes from `settled` on.
#[derive(Serialize, Deserialize)]
struct Assign {
    tree: CentreTree,
    settled: usize,
}

impl Reduce for Assign {
    type Output = Vec<Members>;

    fn zero(&self) -> Vec<Members> {
        vec![Members::default(); self.tree.centres.len() - self.settled]
    }

    fn merge(&self, members: &mut Vec<Members>, later: Vec<Members>) -> Result<()> {
        members.iter_mut().zip(&later).for_each(|(ours, theirs)| ours.merge(theirs));
        Ok(())
    }
}

impl Pass for Assign {
    type Block = Rows;
    type Scratch = Vec<u32>;

    fn add(&self, members: &mut Vec<Members>, block: &Rows, at: Partition, places: &mut Vec<u32>) -> Result<()> {
        places.resize(at.rows, 0);
        let mut first = 0;
        for (points, weights) in &block.batches {
            self.tree.assign(self.settled, points, weights.as_deref(), &mut places[first..], members);
            first += points.len() / self.tree.centres[0].len();
        }
        Ok(())
    }
}

struct Splitter<'a> {
    stage: &'a BisectingKMeans,
    points: Prepared<Rows>,
    places: Scratch<Vec<u32>>,
    assign: Assign,
    summary: KMeansSummary,
}

impl Splitter<'_> {
    fn as_centre(&self, point: Vec<f64>) -> Vec<f64> {
        if self.stage.distance_measure == DistanceMeasure::Cosine {
            direction(point.clone()).unwrap_or(point)
        } else {
            point
        }
    }

    fn add_children(&mut self, node: usize, centres: [Vec<f64>; 2]) {
        let centres = centres.map(|centre| self.as_centre(centre));
        let tree = &mut self.assign.tree;
        tree.children[node] = tree.centres.len();
        tree.centres.extend(centres);
        tree.children.extend([0, 0]);
    }

    /// Moves the centres on trial to their means, `rounds` times or until they are still. Returns their members.
    fn settle(&mut self, rounds: usize) -> Result<Vec<Members>> {
        for round in 0.. {
            let members = self.points.run_with(&self.assign, &self.places)?;
            let moved = |(centre, members): (&Vec<f64>, &Members)| {
                let mut mean = centre.clone();
                add_scaled(&mut mean, if members.weight > 0.0 { 1.0 / members.weight } else { 0.0 }, &members.sum);
                let mean = self.as_centre(mean);
                (
                    tindra_kernels::nearest::squared_distance(&mean, centre) * members.weight <= STILL * members.cost,
                    mean,
                )
            };
            let (are_still, means): (Vec<bool>, Vec<_>) =
                self.assign.tree.centres[self.assign.settled..].iter().zip(&members).map(moved).unzip();
            if !members.iter().all(|members| members.cost.is_finite()) {
                return Err(too_large());
            }
            if round == rounds || !are_still.contains(&false) {
                self.summary.num_iter = self.summary.num_iter.max(round);
                self.summary.converged &= !are_still.contains(&false);
                return Ok(members);
            }
            self.assign.tree.centres.splice(self.assign.settled.., means);
        }
        unreachable!("the last round returns")
    }

    /// Takes back the nodes on trial.
    fn take_back(&mut self) -> Vec<Vec<f64>> {
        let Assign { tree, settled } = &mut self.assign;
        tree.children.truncate(*settled);
        tree.children.iter_mut().filter(|child| **child >= *settled).for_each(|child| *child = 0);
        tree.centres.split_off(*settled)
    }

    /// Finds the root's centre and members, as the first of two equal children, which every point prefers.
    fn measure_root(&mut self) -> Result<Members> {
        let origin = self.assign.tree.centres[0].clone();
        self.add_children(0, [origin.clone(), origin]);
        let all = self.points.run_with(&self.assign, &self.places)?.swap_remove(0);
        if all.weight == 0.0 {
            return Err(no_rows());
        }
        self.take_back();
        let mean = self.as_centre(all.sum.iter().map(|sum| sum / all.weight).collect());
        self.assign.tree.centres[0] = mean.clone();
        self.add_children(0, [mean.clone(), mean]);
        let all = self.points.run_with(&self.assign, &self.places)?.swap_remove(0);
        self.take_back();
        Ok(all)
    }

    fn grow(&mut self) -> Result<Vec<Members>> {
        let (&BisectingKMeans { k, max_iter, min_divisible_cluster_size: least, seed, .. }, mut members) =
            (self.stage, vec![self.measure_root()?]);
        let least = if least >= 1.0 { least } else { least * members[0].rows as f64 }.max(2.0);
        let (mut open, mut clusters) = (vec![0], 1);
        loop {
            open.retain(|&node: &usize| members[node].rows as f64 >= least && members[node].cost > 0.0);
            open.sort_by(|&a, &b| members[b].cost.total_cmp(&members[a].cost));
            let comparable = open.iter().take_while(|&&node| 2.0 * members[node].cost >= members[open[0]].cost);
            let chosen: Vec<usize> = open.drain(..comparable.count().min(k - clusters)).collect();
            if chosen.is_empty() {
                return Ok(members);
            }
            self.assign.settled = members.len();
            for &node in &chosen {
                let (draws, centre) =
                    (Stream::new(seed, Purpose::Centres).fork(node as u64), &self.assign.tree.centres[node]);
                let axis: Vec<f64> = (0..centre.len()).map(|j| draws.unit(j as u64) - 0.5).collect();
                let reach = (members[node].cost / members[node].weight / dot(&axis, &axis)).sqrt() / 2.0;
                let children = [-reach, reach]
                    .map(|reach| centre.iter().zip(&axis).map(|(centre, axis)| centre + reach * axis).collect());
                self.add_children(node, children);
            }
            let (found, centres) = (self.settle(max_iter)?, self.take_back());
            let splits = chosen.into_iter().zip(found.as_chunks::<2>().0.iter().zip(centres.as_chunks::<2>().0));
            for (node, (pair, centres)) in
                splits.filter(|(_, (pair, _))| pair.iter().all(|members| members.weight > 0.0))
            {
                open.extend([members.len(), members.len() + 1]);
                self.add_children(node, [centres[0].clone(), centres[1].clone()]);
                members.extend_from_slice(pair);
                clusters += 1;
            }
        }
    }
}

impl Estimator for BisectingKMeans {
    type Model = BisectingKMeansModel;

    fn output_schema(&self, input: &DataFrame) -> Result<Schema> {
        output_schema(self, input, &self.weight_col)
    }

    fn train(&self, frame: &DataFrame) -> Result<Self::Model> {
        let cosine = self.distance_measure == DistanceMeasure::Cosine;
        let accept = if cosine { Accept::Directions } else { Accept::Finite };
        let (inputs, selected) = Inputs::select(frame, &self.features_col, None, self.weight_col.as_ref(), accept)?;
        let (feature_names, tree) =
            (inputs.feature_names(), CentreTree { centres: vec![vec![0.0; inputs.width()]], children: vec![0] });
        let (points, summary) =
            (selected.prepare(ByRow(inputs))?, KMeansSummary { converged: true, ..KMeansSummary::default() });
        let mut splitter =
            Splitter { stage: self, places: points.scratch(), points, assign: Assign { tree, settled: 1 }, summary };
        let members = frame.session().install(|| splitter.grow())?;

        let (Splitter { assign: Assign { tree, .. }, mut summary, .. }, factor) =
            (splitter, if cosine { 0.5 } else { 1.0 });
        summary.cluster_sizes = tree.leaves().into_iter().map(|leaf| members[leaf].rows).collect();
        summary.training_cost = factor * tree.leaves().into_iter().map(|leaf| members[leaf].cost).sum::<f64>();
        if !summary.converged {
            tindra_core::warning!(
                "BisectingKMeans: a split did not converge in {} rounds; raise max_iter",
                self.max_iter
            );
        }
        if summary.cluster_sizes.len() < self.k {
            tindra_core::warning!(
                "BisectingKMeans found only {} clusters, fewer than k = {}",
                summary.cluster_sizes.len(),
                self.k
            );
        }
        Ok(Self::Model::new(self.clone(), BisectingKMeansState { feature_names, tree, summary }))
    }
}

tindra_core::register! { pass: Assign; }
