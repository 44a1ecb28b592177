//! PageRank by power iteration, one pass a round.
//!
//! What a vertex sends along each edge is a fixed-point integer, 62 bits for the whole graph's rank. The sums
//! are then exact, so no order or partitioning of the edges changes a bit of the result.

use std::marker::PhantomData;

use rayon::prelude::*;
use serde::{Deserialize, Serialize};
use tindra_core::Progress;
use tindra_core::pass::{Partition, Pass, Portable, Reduce};
use tindra_kernels::fixed::Scale;
use tindra_kernels::graph::{RankStep, Tiles, Weight};
use tindra_model::Result;

use crate::build::Blocked;

/// A vertex whose edges weigh less than this together is a sink, since dividing by less could overflow.
const LEAST_WEIGHT: f64 = 1e-280;

/// Something to tally for each vertex over its edges out.
trait Tally: Portable {
    type Total: Portable + Default + Copy;
    fn of(&self, vertex: usize, weight: f64) -> Self::Total;
    fn join(a: Self::Total, b: Self::Total) -> Self::Total;
}

#[derive(Serialize, Deserialize)]
struct Edges;

impl Tally for Edges {
    type Total = u64;

    fn of(&self, _: usize, _: f64) -> u64 {
        1
    }

    fn join(a: u64, b: u64) -> u64 {
        a + b
    }
}

#[derive(Serialize, Deserialize)]
struct Heaviest;

impl Tally for Heaviest {
    type Total = f64;

    fn of(&self, _: usize, weight: f64) -> f64 {
        weight
    }

    fn join(a: f64, b: f64) -> f64 {
        a.max(b)
    }
}

/// Weights, in each vertex's own units.
#[derive(Serialize, Deserialize)]
struct Units(Vec<Scale>);

impl Tally for Units {
    type Total = i128;

    fn of(&self, vertex: usize, weight: f64) -> i128 {
        self.0[vertex].to_units(weight).into()
    }

    fn join(a: i128, b: i128) -> i128 {
        a + b
    }
}

#[derive(Serialize, Deserialize)]
#[serde(bound = "")]
struct OverEdgesOut<T: Tally, W>(T, usize, PhantomData<W>);

impl<T: Tally, W: Weight> Reduce for OverEdgesOut<T, W> {
    type Output = Vec<T::Total>;

    fn zero(&self) -> Self::Output {
        vec![T::Total::default(); self.1]
    }

    fn merge(&self, totals: &mut Self::Output, later: Self::Output) -> Result<()> {
        totals.iter_mut().zip(later).for_each(|(ours, theirs)| *ours = T::join(*ours, theirs));
        Ok(())
    }
}

impl<T: Tally, W: Weight> Pass for OverEdgesOut<T, W> {
    type Block = Tiles<W>;
    type Scratch = ();
    const ANY_ORDER: bool = true;

    fn add(&self, totals: &mut Self::Output, tiles: &Tiles<W>, _: Partition, _: &mut ()) -> Result<()> {
        tiles.for_each(|src, _, weight| totals[src] = T::join(totals[src], self.0.of(src, weight.value())));
        Ok(())
    }
}

/// The share of each vertex's rank that one unit of weight carries; 0 for a sink.
pub(super) fn shares<W: Weight>(graph: &Blocked<Tiles<W>>) -> Result<Vec<f64>> {
    let (count, inverse) = (graph.vertices.count(), |total: f64| if total >= LEAST_WEIGHT { 1.0 / total } else { 0.0 });
    if size_of::<W>() == 0 {
        return Ok(graph
            .blocks
            .run(&OverEdgesOut(Edges, count, PhantomData))?
            .into_iter()
            .map(|degree| inverse(degree as f64))
            .collect());
    }
    let heaviest = graph.blocks.run(&OverEdgesOut(Heaviest, count, PhantomData))?;
    let pass =
        OverEdgesOut(Units(heaviest.into_iter().map(|weight| Scale::new(weight, 62)).collect()), count, PhantomData);
    Ok(graph
        .blocks
        .run(&pass)?
        .into_iter()
        .zip(&pass.0.0)
        .map(|(units, scale)| inverse(scale.value_of(units as f64)))
        .collect())
}

#[derive(Serialize, Deserialize)]
struct Gather<W> {
    /// What each vertex sends along each of its edges.
    sent: Vec<u64>,
    weight: PhantomData<W>,
}

impl<W: Weight> Reduce for Gather<W> {
    /// What each vertex receives, block by block.
    type Output = Vec<Vec<u64>>;

    fn zero(&self) -> Self::Output {
        vec![]
    }

    fn merge(&self, received: &mut Self::Output, later: Self::Output) -> Result<()> {
        received.extend(later);
        Ok(())
    }
}

impl<W: Weight> Pass for Gather<W> {
    type Block = Tiles<W>;
    type Scratch = ();

    fn add(&self, received: &mut Self::Output, tiles: &Tiles<W>, _: Partition, _: &mut ()) -> Result<()> {
        received.push(tiles.gather(&self.sent));
        Ok(())
    }
}

/// One run of the iteration.
pub(super) struct Walk<'a> {
    pub reset: f64,
    pub spreads_sinks: bool,
    pub rounds: usize,
    pub tol: f64,
    /// The distinct vertices that the surfer jumps to; all if there are none.
    pub sources: &'a [u32],
}

impl Walk<'_> {
    /// What the ranks sum to.
    pub fn total(sources: &[u32], vertices: usize) -> f64 {
        if sources.is_empty() { vertices.max(1) as f64 } else { 1.0 }
    }

    pub fn ranks<W: Weight>(&self, graph: &Blocked<Tiles<W>>, shares: &[f64], progress: &Progress) -> Result<Vec<f64>> {
        let (count, block) = (graph.vertices.count(), graph.vertices.ranges().block_size());
        let (total, mut is_source) = (Self::total(self.sources, count), vec![self.sources.is_empty(); count]);
        self.sources.iter().for_each(|&source| is_source[source as usize] = true);
        let (scale, start) = (Scale::new(total, 62), 1.0 / self.sources.len().max(1) as f64);
        let units = |ranks: &mut dyn Iterator<Item = &f64>| {
            scale.value_of(ranks.map(|&rank| scale.to_units(rank)).sum::<i64>() as f64)
        };

        let mut ranks: Vec<f64> = is_source.iter().map(|&is_source| start * f64::from(is_source)).collect();
        let mut round = Gather {
            sent: ranks.iter().zip(shares).map(|(&rank, &share)| W::offer(rank * share, scale)).collect(),
            weight: PhantomData,
        };
        for _ in 0..self.rounds {
            let sunk = if self.spreads_sinks {
                units(&mut ranks.iter().zip(shares).filter(|(_, share)| **share == 0.0).map(|(rank, _)| rank))
            } else {
                0.0
            };
            let (jump, received) =
                (start * (self.reset + (1.0 - self.reset) * sunk / total), graph.blocks.run(&round)?);
            let step = RankStep { jump, unit: (1.0 - self.reset) * scale.value_of(1.0), scale, tol: self.tol };
            let blocks = (
                received,
                ranks.par_chunks_mut(block),
                round.sent.par_chunks_mut(block),
                shares.par_chunks(block),
                is_source.par_chunks(block),
            );
            let changes = blocks.into_par_iter().map(|(received, ranks, sent, shares, is_source)| {
                step.apply::<W>(&received, shares, is_source, ranks, sent)
            });
            progress.advance(1);
            if !changes.reduce(|| false, |a, b| a | b) {
                break;
            }
        }
        let factor = total / units(&mut ranks.iter());
        Ok(ranks.into_iter().map(|rank| rank * factor).collect())
    }
}

tindra_core::register! {
    pass: OverEdgesOut<Edges, ()>, OverEdgesOut<Heaviest, f64>, OverEdgesOut<Units, f64>, Gather<()>, Gather<f64>;
}
