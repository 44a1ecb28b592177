//! Communities by the Louvain method (Blondel et al., 2008). Only vertices whose neighbours have moved are looked at
//! again (Ozaki, Tezuka and Inaba, 2016). Weights are integers, so the order of the edges does not matter.

use rayon::prelude::*;

use super::whole::share_out;
use super::{Weight, Whole};
use crate::fixed::Scale;

/// Bits in the largest weight, which leaves room to sum 2^33 links.
const WEIGHT_BITS: i32 = 30;
const MAX_SWEEPS: usize = 32;
/// A level ends when a sweep raises the modularity by less than this.
const LEAST_GAIN: f64 = 1e-4;
/// The communities that a thread joins at once.
const BATCH: usize = 64;

/// An undirected graph, with each edge listed from both ends.
trait Level: Sync {
    fn count(&self) -> usize;
    fn links(&self, vertex: usize) -> impl Iterator<Item = (usize, i64)>;

    fn strengths(&self) -> Vec<i64> {
        (0..self.count()).into_par_iter().map(|vertex| self.links(vertex).map(|(_, weight)| weight).sum()).collect()
    }
}

impl<W: Weight> Level for (&Whole<W>, Scale) {
    fn count(&self) -> usize {
        self.0.count()
    }

    #[inline(always)]
    fn links(&self, vertex: usize) -> impl Iterator<Item = (usize, i64)> {
        let units = |weight: W| if size_of::<W>() == 0 { 1 } else { self.1.to_nearest(weight.value()) };
        self.0.of(vertex as u32).iter().map(move |next| (next.vertex as usize, units(next.weight)))
    }
}

type Joined = Vec<Vec<(u32, i64)>>;

impl Level for Joined {
    fn count(&self) -> usize {
        self.len()
    }

    #[inline(always)]
    fn links(&self, vertex: usize) -> impl Iterator<Item = (usize, i64)> {
        self[vertex].iter().map(|&(other, weight)| (other as usize, weight))
    }
}

/// The weight of some links into each community.
struct Pulls {
    weights: Vec<i64>,
    /// Its first `count` are the communities that have some.
    pulling: Vec<u32>,
    count: usize,
}

impl Pulls {
    fn new(communities: usize) -> Self {
        Self { weights: vec![0; communities], pulling: vec![0; communities + 1], count: 0 }
    }

    #[inline(always)]
    fn add(&mut self, community: u32, weight: i64) {
        let total = &mut self.weights[community as usize];
        self.pulling[self.count] = community;
        self.count += usize::from((*total == 0) & (weight > 0));
        *total += weight;
    }

    fn drain(&mut self) -> impl Iterator<Item = (u32, i64)> {
        self.pulling[..std::mem::take(&mut self.count)]
            .iter()
            .map(|&community| (community, std::mem::take(&mut self.weights[community as usize])))
    }
}

/// Moves each vertex to the neighbouring community that gains most. `None` if none moves.
fn gather(level: &impl Level, resolution: f64) -> Option<Vec<u32>> {
    let (count, strengths) = (level.count(), level.strengths());
    let (mut communities, mut totals): (Vec<u32>, _) = ((0..count as u32).collect(), strengths.clone());
    let (all, mut is_stale, mut pulls, mut has_moved) =
        (totals.iter().sum::<i64>() as f64, vec![true; count], Pulls::new(count), false);
    for _ in 0..MAX_SWEEPS {
        let mut gained = 0.0;
        for (vertex, &strength) in strengths.iter().enumerate() {
            if !std::mem::take(&mut is_stale[vertex]) {
                continue;
            }
            level
                .links(vertex)
                .for_each(|(other, weight)| pulls.add(communities[other], if other == vertex { 0 } else { weight }));
            let (own, expected) = (communities[vertex], resolution * strength as f64 / all);
            totals[own as usize] -= strength;
            let gain = |community: u32, pull: i64| pull as f64 - expected * totals[community as usize] as f64;
            let staying = gain(own, pulls.weights[own as usize]);
            let (mut best, mut most) = (own, staying);
            for (community, gain) in pulls.drain().map(|(community, pull)| (community, gain(community, pull))) {
                if gain > most || gain == most && best != own && community < best {
                    (best, most) = (community, gain);
                }
            }
            totals[best as usize] += strength;
            if best != own {
                (communities[vertex], gained, has_moved) = (best, gained + most - staying, true);
                level.links(vertex).for_each(|(other, _)| is_stale[other] |= communities[other] != best);
            }
        }
        if 2.0 * gained <= LEAST_GAIN * all {
            break;
        }
    }
    has_moved.then_some(communities)
}

/// Numbers the communities in order of their first vertices, and makes each a vertex.
fn join(level: &impl Level, communities: &mut [u32]) -> Joined {
    let (mut numbers, mut members) = (vec![u32::MAX; level.count()], Vec::<Vec<u32>>::new());
    for (vertex, community) in (0..).zip(&mut *communities) {
        let number = &mut numbers[*community as usize];
        if *number == u32::MAX {
            *number = members.len() as u32;
            members.push(vec![]);
        }
        *community = *number;
        members[*number as usize].push(vertex);
    }
    let add_batch = |(pulls, lists): &mut (Pulls, Vec<_>), batch: usize| {
        for (community, members) in (batch * BATCH..).zip(members[batch * BATCH..].iter().take(BATCH)) {
            members.iter().for_each(|&member| {
                level.links(member as usize).for_each(|(other, weight)| pulls.add(communities[other], weight))
            });
            lists.push((community, pulls.drain().collect()));
        }
    };
    let mut joined = vec![vec![]; members.len()];
    for (_, lists) in share_out(members.len().div_ceil(BATCH), || (Pulls::new(members.len()), vec![]), add_batch) {
        lists.into_iter().for_each(|(community, list)| joined[community] = list);
    }
    joined
}

impl<W: Weight> Whole<W> {
    fn as_level(&self) -> (&Self, Scale) {
        let weighted = self.links().take_while(|_| size_of::<W>() > 0);
        (self, Scale::new(weighted.fold(0.0, |most, next| { next.weight }.value().max(most)), WEIGHT_BITS))
    }

    /// The smallest vertex of each vertex's community, in an undirected graph.
    pub fn louvain(&self, resolution: f64) -> Vec<u32> {
        let first = self.as_level();
        let Some(mut communities) = gather(&first, resolution) else { return (0..self.count() as u32).collect() };
        let mut level = join(&first, &mut communities);
        while let Some(mut coarser) = gather(&level, resolution) {
            level = join(&level, &mut coarser);
            communities.iter_mut().for_each(|community| *community = coarser[*community as usize]);
        }
        let mut smallest = vec![0; level.len()];
        communities
            .iter()
            .enumerate()
            .rev()
            .for_each(|(vertex, &community)| smallest[community as usize] = vertex as u32);
        communities.into_iter().map(|community| smallest[community as usize]).collect()
    }

    /// The modularity of communities whose numbers are below the number of vertices; NaN if no edge has weight.
    pub fn modularity(&self, communities: &[u32], resolution: f64) -> f64 {
        let (level, mut totals) = (self.as_level(), vec![0; self.count()]);
        level
            .strengths()
            .into_iter()
            .zip(communities)
            .for_each(|(strength, &community)| totals[community as usize] += strength);
        let inner = |vertex: usize| {
            level
                .links(vertex)
                .map(|(other, weight)| weight * i64::from(communities[other] == communities[vertex]))
                .sum::<i64>()
        };
        let (all, inside) =
            (totals.iter().sum::<i64>() as f64, (0..self.count()).into_par_iter().map(inner).sum::<i64>());
        inside as f64 / all - resolution * totals.iter().map(|&total| (total as f64 / all).powi(2)).sum::<f64>()
    }
}
