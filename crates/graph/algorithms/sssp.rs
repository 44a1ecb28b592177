//! Weighted distances by delta-stepping (Meyer and Sanders, 2003): vertices wait in buckets by distance, and a
//! pass relaxes the edges of all those in the nearest bucket. Every order of relaxing ends at the same distances.

use std::collections::BTreeMap;

use serde::{Deserialize, Serialize};
use tindra_core::Session;
use tindra_core::pass::{Partition, Pass, Reduce};
use tindra_kernels::graph::{Adjacency, Distances, Reached, Relaxation, Window};
use tindra_model::Result;

use super::Frontier;
use crate::build::{Lists, Traversable};

/// Links sampled from each block to choose the width of a bucket.
const SAMPLED_LINKS: usize = 64;
/// A bucket is a step wider for each this many links that there are to one that leaves its block, up to the most steps.
const LINKS_A_STEP: usize = 8;
const MAX_STEPS: usize = 32;
/// Below this mean degree, steps are wider.
const LOW_DEGREE: f64 = 24.0;
/// Buckets that are found by index rather than by search.
const NEAR_BUCKETS: usize = 256;

/// From the nearest of `sources`; infinite where there is no path.
pub(super) fn distances(session: &Session, graph: &Traversable<f64>, sources: &[u32]) -> Result<Vec<f64>> {
    let (neighbours, count) = (&graph.blocks, graph.vertices.count());

    let (step, steps) = choose_steps(graph)?;
    let (mut buckets, progress) = (Buckets::new(step * steps as f64), session.progress("vertices reached", count));
    let mut round =
        Relax { frontier: Frontier::new(graph), distances: Distances::new(count), window: None, is_original: true };
    let mut found = Relaxation::default();
    found.waiting.extend(sources.iter().map(|&source| (source, 0.0)));
    loop {
        found.followed.drain(..).for_each(|(vertex, distance)| _ = round.distances.offer(vertex, distance));
        for (vertex, distance) in found.waiting.drain(..) {
            if round.distances.offer(vertex, distance) {
                buckets.push(vertex, distance);
            }
        }
        let Some((start, nearest)) = buckets.pop() else {
            return Ok(round.distances.into_vec());
        };
        let current = nearest.into_iter().filter(|&(vertex, distance)| round.distances.get(vertex) == distance);
        if round.frontier.refill(current.map(|(vertex, _)| vertex)) {
            round.window = (steps > 1).then_some(Window { start, per_unit: 1.0 / step, steps });
            found = neighbours.run(&round)?;
            progress.advance(found.visits);
        }
    }
}

/// The width of a step, and the steps in a bucket.
fn choose_steps(graph: &Traversable<f64>) -> Result<(f64, usize)> {
    let links = graph.blocks.run(&SampleLinks)?;
    let mut weights: Vec<f64> = links.iter().map(|link| link.0).filter(|&weight| weight > 0.0).collect();
    weights.sort_unstable_by(f64::total_cmp);
    // At this width a vertex has about one edge that stays in its step, so little is relaxed twice. With few edges
    // that would leave rounds too short to share out, and relaxing twice costs little.
    let widen = (LOW_DEGREE / graph.mean_degree).max(1.0);
    let step = weights.get(weights.len() / 2).map_or(1.0, |median| median / graph.mean_degree * widen);
    let leaving = links.iter().filter(|link| link.1).count() + 1;
    Ok((step, ((links.len() / leaving + LINKS_A_STEP / 2) / LINKS_A_STEP).clamp(1, MAX_STEPS)))
}

/// Vertices by distance: the nearest buckets in an array, and those beyond it in a map.
struct Buckets {
    per_unit: f64,
    /// The number of the array's first bucket.
    first: u64,
    /// The array's buckets before this one are empty.
    current: usize,
    near: Vec<Reached>,
    far: BTreeMap<u64, Reached>,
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

    /// The nearest bucket, and the distance at which it starts.
    fn pop(&mut self) -> Option<(f64, Reached)> {
        if let Some(ahead) = self.near[self.current..].iter().position(|bucket| !bucket.is_empty()) {
            self.current += ahead;
            let start = (self.first as f64 + self.current as f64) / self.per_unit;
            return Some((start, std::mem::take(&mut self.near[self.current])));
        }
        let (first, nearest) = self.far.pop_first()?;
        (self.first, self.current) = (first, 0);
        while let Some(entry) = self.far.first_entry().filter(|entry| entry.key() - first < NEAR_BUCKETS as u64) {
            let (number, bucket) = entry.remove_entry();
            self.near[(number - first) as usize] = bucket;
        }
        Some((first as f64 / self.per_unit, nearest))
    }
}

#[derive(Serialize, Deserialize)]
struct SampleLinks;

impl Reduce for SampleLinks {
    /// The weight of each, and whether it leaves its block.
    type Output = Vec<(f64, bool)>;

    fn zero(&self) -> Self::Output {
        vec![]
    }

    fn merge(&self, links: &mut Self::Output, later: Self::Output) -> Result<()> {
        links.extend(later);
        Ok(())
    }
}

impl Pass for SampleLinks {
    type Block = Lists<f64>;
    type Scratch = ();

    fn add(&self, links: &mut Self::Output, block: &Lists<f64>, _: Partition, _: &mut ()) -> Result<()> {
        links.extend(block.sample(SAMPLED_LINKS));
        Ok(())
    }
}

#[derive(Serialize, Deserialize)]
struct Relax {
    frontier: Frontier,
    distances: Distances,
    window: Option<Window>,
    /// False in a copy on another machine, which must report every distance that it writes.
    #[serde(skip)]
    is_original: bool,
}

impl Reduce for Relax {
    type Output = Relaxation;

    fn zero(&self) -> Relaxation {
        Relaxation::default()
    }

    fn merge(&self, found: &mut Relaxation, later: Relaxation) -> Result<()> {
        found.waiting.extend(later.waiting);
        found.followed.extend(later.followed);
        found.visits += later.visits;
        Ok(())
    }
}

impl Pass for Relax {
    type Block = Lists<f64>;
    type Scratch = ();
    const ANY_ORDER: bool = true;

    fn add(&self, found: &mut Relaxation, block: &Lists<f64>, at: Partition, _: &mut ()) -> Result<()> {
        let frontier = self.frontier.of_block(at.index);
        match self.window {
            Some(window) => block.follow(frontier, (&self.distances, window), !self.is_original, found),
            None => block.relax(frontier, &self.distances, found),
        }
        Ok(())
    }

    fn partitions(&self) -> Option<&[usize]> {
        Some(self.frontier.blocks())
    }

    fn is_light(&self) -> bool {
        self.frontier.is_light(self.window.map_or(1, |window| 2 * window.steps))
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

tindra_core::register! { pass: SampleLinks, Relax; }
