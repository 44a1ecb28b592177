//! Weighted distances by delta-stepping (Meyer and Sanders, 2003): vertices wait in buckets by distance, and a
//! pass relaxes the edges of all those in the nearest bucket. Every order of relaxing ends at the same distances.

use std::collections::BTreeMap;

use serde::{Deserialize, Serialize};
use tindra_core::Session;
use tindra_core::pass::{Partition, Pass, Reduce};
use tindra_kernels::graph::{Adjacency, Distances};
use tindra_model::Result;

use super::Frontier;
use crate::build::{Lists, Traversable};

/// Weights sampled from each block to choose the width of a bucket.
const SAMPLED_WEIGHTS: usize = 64;
/// Below this mean degree, buckets are wider.
const LOW_DEGREE: f64 = 24.0;
/// Buckets that are found by index rather than by search.
const NEAR_BUCKETS: usize = 256;

/// From the nearest of `sources`; infinite where there is no path.
pub(super) fn distances(session: &Session, graph: &Traversable<f64>, sources: &[u32]) -> Result<Vec<f64>> {
    let (neighbours, count) = (&graph.blocks, graph.vertices.count());

    // At this width a vertex has about one edge that stays in its bucket, so little is relaxed twice. With few edges
    // that would leave rounds too short to share out, and relaxing twice costs little.
    let mut weights = neighbours.run(&SampleWeights)?;
    weights.sort_unstable_by(f64::total_cmp);

    let mut buckets = Buckets::new(
        weights
            .get(weights.len() / 2)
            .map_or(1.0, |median| median / graph.mean_degree * (LOW_DEGREE / graph.mean_degree).max(1.0)),
    );

    let mut round = Relax { frontier: Frontier::new(graph), distances: Distances::new(count) };
    let progress = session.progress("vertices reached", count);
    let mut improved: Bucket = sources.iter().map(|&source| (source, 0.0)).collect();
    loop {
        for (vertex, distance) in improved.drain(..) {
            if round.distances.offer(vertex, distance) {
                buckets.push(vertex, distance);
            }
        }
        let Some(nearest) = buckets.pop() else {
            return Ok(round.distances.into_vec());
        };
        let current = nearest.into_iter().filter(|&(vertex, distance)| round.distances.get(vertex) == distance);
        if round.frontier.refill(current.map(|(vertex, _)| vertex)) {
            improved = neighbours.run(&round)?;
            progress.advance(round.frontier.size());
        }
    }
}

type Bucket = Vec<(u32, f64)>;

/// Vertices by distance: a window of buckets in an array, and those beyond it in a map.
struct Buckets {
    per_unit: f64,
    /// The number of the window's first bucket.
    first: u64,
    /// The window's buckets before this one are empty.
    current: usize,
    near: Vec<Bucket>,
    far: BTreeMap<u64, Bucket>,
}

impl Buckets {
    fn new(width: f64) -> Self {
        Self { per_unit: 1.0 / width, first: 0, current: 0, near: vec![vec![]; NEAR_BUCKETS], far: BTreeMap::new() }
    }

    #[inline]
    fn push(&mut self, vertex: u32, distance: f64) {
        let number = (distance * self.per_unit) as u64;
        match self.near.get_mut((number.saturating_sub(self.first) as usize).max(self.current)) {
            Some(bucket) => bucket.push((vertex, distance)),
            None => self.far.entry(number).or_default().push((vertex, distance)),
        }
    }

    fn pop(&mut self) -> Option<Bucket> {
        if let Some(ahead) = self.near[self.current..].iter().position(|bucket| !bucket.is_empty()) {
            self.current += ahead;
            return Some(std::mem::take(&mut self.near[self.current]));
        }
        let (first, nearest) = self.far.pop_first()?;
        (self.first, self.current) = (first, 0);
        while let Some(entry) = self.far.first_entry().filter(|entry| entry.key() - first < NEAR_BUCKETS as u64) {
            let (number, bucket) = entry.remove_entry();
            self.near[(number - first) as usize] = bucket;
        }
        Some(nearest)
    }
}

#[derive(Serialize, Deserialize)]
struct SampleWeights;

impl Reduce for SampleWeights {
    /// Some of the weights above 0.
    type Output = Vec<f64>;

    fn zero(&self) -> Vec<f64> {
        vec![]
    }

    fn merge(&self, weights: &mut Vec<f64>, later: Vec<f64>) -> Result<()> {
        weights.extend(later);
        Ok(())
    }
}

impl Pass for SampleWeights {
    type Block = Lists<f64>;
    type Scratch = ();

    fn add(&self, weights: &mut Vec<f64>, block: &Lists<f64>, _: Partition, _: &mut ()) -> Result<()> {
        weights.extend(block.sample_weights(SAMPLED_WEIGHTS).filter(|&weight| weight > 0.0));
        Ok(())
    }
}

#[derive(Serialize, Deserialize)]
struct Relax {
    frontier: Frontier,
    distances: Distances,
}

impl Reduce for Relax {
    /// Vertices with distances that may be shorter than those known.
    type Output = Bucket;

    fn zero(&self) -> Bucket {
        vec![]
    }

    fn merge(&self, improved: &mut Bucket, later: Bucket) -> Result<()> {
        improved.extend(later);
        Ok(())
    }
}

impl Pass for Relax {
    type Block = Lists<f64>;
    type Scratch = ();
    const ANY_ORDER: bool = true;

    fn add(&self, improved: &mut Bucket, block: &Lists<f64>, at: Partition, _: &mut ()) -> Result<()> {
        block.relax(self.frontier.of_block(at.index), &self.distances, improved);
        Ok(())
    }

    fn partitions(&self) -> Option<&[usize]> {
        Some(self.frontier.blocks())
    }

    fn is_light(&self) -> bool {
        self.frontier.is_light()
    }

    fn blocks_at_once(&self) -> usize {
        self.frontier.blocks_at_once()
    }

    fn fetch<'a>(&self, blocks: impl Iterator<Item = (&'a Lists<f64>, usize)> + Clone) {
        Adjacency::fetch_all(blocks.map(|(lists, index)| (&**lists, self.frontier.of_block(index))), |vertex| {
            self.distances.fetch(vertex)
        });
    }
}

tindra_core::register! { pass: SampleWeights, Relax; }
