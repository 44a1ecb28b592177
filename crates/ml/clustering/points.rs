//! The prepared points of k-means, and the passes over them.

use arrow::buffer::ScalarBuffer;
use serde::{Deserialize, Serialize};
use tindra_core::pass::{Layout, Partition, Pass, Prepared, Reduce, Refine};
use tindra_kernels::centroids::{RunningSums, Sums, UNASSIGNED, Units};
use tindra_kernels::columns::{extent, from_rows};
use tindra_kernels::nearest::{Centres, Lens, Screen};
use tindra_kernels::random::{Purpose, Stream};
use tindra_kernels::spread::Spread;
use tindra_model::Result;

use super::picks::Picks;
use super::rows::Rows;
use crate::examples::{check_range, too_large};
use crate::feature::check_spread;

/// Points drawn to tell the typical size of each feature.
const RANGE_SAMPLE: usize = 101;

/// A batch of points, with their single-precision copy.
pub(super) struct Batch {
    /// Row by row.
    points: Vec<f64>,
    width: usize,
    weights: Option<ScalarBuffer<f64>>,
    screen: Screen,
}

impl Batch {
    pub fn new(points: Vec<f64>, weights: Option<ScalarBuffer<f64>>, lens: &Lens) -> Self {
        let (width, columns) = (lens.width(), from_rows(&points, lens.width()));
        let screen = Screen::new(&Vec::from_iter(columns.chunks((points.len() / width).max(1))), lens);
        Self { screen, points, width, weights }
    }

    fn nearest(&self, centres: &Centres) -> Vec<u32> {
        centres.nearest(&self.screen, |row| self.point(row))
    }

    /// Moves the points whose nearest centre is no longer the one in `clusters`, which starts empty.
    pub fn reassign(&self, centres: &Centres, units: &Units, clusters: &mut Vec<u32>, sums: &mut RunningSums) {
        let nearest = self.nearest(centres);
        clusters.resize(nearest.len(), UNASSIGNED);
        sums.reassign(units, &self.points, self.weights.as_deref(), clusters, &nearest);
        clusters.copy_from_slice(&nearest);
    }

    fn rows(&self) -> usize {
        self.points.len() / self.width
    }

    fn point(&self, row: usize) -> &[f64] {
        &self.points[row * self.width..][..self.width]
    }

    fn weight(&self, row: usize) -> f64 {
        self.weights.as_ref().map_or(1.0, |weights| weights[row])
    }
}

pub(super) struct Points {
    blocks: Prepared<Vec<Batch>>,
    pub lens: Lens,
    pub units: Units,
}

impl Points {
    pub fn new(rows: Prepared<Rows>, names: &[String]) -> Result<Self> {
        let width = names.len();
        let (spread, largest_weight) = rows.run(&Survey { width })?;
        check_spread(&spread)?;
        let radius = (0..width).map(|j| spread.range(j)).map(|(low, high)| high - low).fold(0.0, f64::max);
        if !(radius * radius * width as f64 * spread.weight()).is_finite() {
            return Err(too_large());
        }
        let lens = Lens::new((0..width).map(|j| spread.mean(j)).collect(), radius);
        let largest = || (0..width).map(|j| spread.range(j)).map(|(low, high)| low.abs().max(high.abs()));
        let points =
            Self { blocks: rows.refine(Screening(lens.clone()))?, lens, units: Units::new(largest(), largest_weight) };
        let sample = points.draw(RANGE_SAMPLE, Stream::new(0, Purpose::Bins))?;
        for (j, (name, largest)) in names.iter().zip(largest()).enumerate() {
            check_range(&format!("feature {name:?}"), largest, sample.iter().map(|point| point[j]))?;
        }
        Ok(points)
    }

    pub fn centres(&self, centres: &[Vec<f64>]) -> Centres {
        Centres::new(&centres.concat(), &self.lens)
    }

    /// Up to `count` distinct points, drawn uniformly from the rows that have weight.
    pub fn draw(&self, count: usize, draws: Stream) -> Result<Vec<Vec<f64>>> {
        Ok(self.blocks.run(&Draw { count, draws })?.into_points())
    }

    pub fn measure(&self, centres: &[Vec<f64>], pick: Pick) -> Result<Measured> {
        self.blocks.run(&Measure { centres: self.centres(centres), pick })
    }

    /// Adds the points that are farthest from their centres, until there are `k` centres or no other points.
    pub fn top_up(&self, centres: &mut Vec<Vec<f64>>, k: usize) -> Result<()> {
        if centres.len() < k {
            centres.extend(self.measure(centres, Pick::Farthest(k - centres.len()))?.picks.into_points());
        }
        Ok(())
    }

    /// A function from at most `k` centres to the sums of their clusters, which is quicker the fewer points move.
    pub fn assigner(&self, k: usize) -> impl Fn(&[Vec<f64>]) -> Result<Sums> {
        let scratch = self.blocks.scratch();
        move |centres| {
            self.blocks.run_with(&Assign { centres: self.centres(centres), units: self.units.clone(), k }, &scratch)
        }
    }
}

#[derive(Serialize, Deserialize)]
struct Survey {
    width: usize,
}

impl Reduce for Survey {
    /// The spread and the largest weight.
    type Output = (Spread, f64);

    fn zero(&self) -> Self::Output {
        (Spread::new(self.width, true), 0.0)
    }

    fn merge(&self, (spread, largest): &mut Self::Output, later: Self::Output) -> Result<()> {
        spread.merge(later.0);
        *largest = largest.max(later.1);
        Ok(())
    }
}

impl Pass for Survey {
    type Block = Rows;
    type Scratch = ();

    fn add(&self, (spread, largest): &mut Self::Output, rows: &Rows, _: Partition, _: &mut ()) -> Result<()> {
        spread.merge(rows.spread.clone());
        for (_, weights) in &rows.batches {
            *largest = largest.max(weights.as_ref().map_or(1.0, |weights| extent(weights).1));
        }
        Ok(())
    }
}

#[derive(Serialize, Deserialize)]
struct Screening(Lens);

impl Layout for Screening {
    type Block = Vec<Batch>;

    fn bytes(block: &Vec<Batch>) -> usize {
        block.iter().map(|batch| 8 * (batch.points.len() + batch.rows()) + batch.screen.bytes()).sum()
    }
}

impl Refine for Screening {
    type Input = Rows;

    fn refine(&self, rows: Rows, _: Partition) -> Result<Vec<Batch>> {
        Ok(rows.batches.into_iter().map(|(points, weights)| Batch::new(points, weights, &self.0)).collect())
    }
}

/// Each batch with the position of its first row.
fn positioned(block: &[Batch], at: Partition) -> impl Iterator<Item = (&Batch, u64)> {
    block.iter().scan(at.first_row, |next, batch| Some((batch, std::mem::replace(next, *next + batch.rows() as u64))))
}

#[derive(Serialize, Deserialize)]
struct Draw {
    count: usize,
    draws: Stream,
}

impl Reduce for Draw {
    type Output = Picks;

    fn zero(&self) -> Picks {
        Picks::new(self.count)
    }

    fn merge(&self, picks: &mut Picks, later: Picks) -> Result<()> {
        picks.merge(later);
        Ok(())
    }
}

impl Pass for Draw {
    type Block = Vec<Batch>;
    type Scratch = ();
    const ANY_ORDER: bool = true;

    fn add(&self, picks: &mut Picks, block: &Vec<Batch>, at: Partition, _: &mut ()) -> Result<()> {
        for (batch, first) in positioned(block, at) {
            for (row, position) in (0..batch.rows()).zip(first..).filter(|&(row, _)| batch.weight(row) > 0.0) {
                picks.offer((self.draws.bits(position), position), batch.point(row));
            }
        }
        Ok(())
    }
}

/// Which points a [`Measure`] brings back; never one that is a centre already.
#[derive(Clone, Copy, Serialize, Deserialize)]
pub(super) enum Pick {
    None,
    Farthest(usize),
    /// Each with a chance of this factor times its cost.
    ByCost(Stream, f64),
}

#[derive(Serialize, Deserialize)]
struct Measure {
    centres: Centres,
    pick: Pick,
}

#[derive(Serialize, Deserialize)]
pub(super) struct Measured {
    /// The weighted sum of squared distances to the nearest centre.
    pub cost: f64,
    /// The rows and the weight of each cluster.
    pub clusters: Vec<(usize, f64)>,
    pub picks: Picks,
}

impl Reduce for Measure {
    type Output = Measured;

    fn zero(&self) -> Measured {
        let wanted = if let Pick::Farthest(count) = self.pick { count } else { usize::MAX };
        Measured { cost: 0.0, clusters: vec![(0, 0.0); self.centres.count()], picks: Picks::new(wanted) }
    }

    fn merge(&self, measured: &mut Measured, later: Measured) -> Result<()> {
        measured.cost += later.cost;
        measured
            .clusters
            .iter_mut()
            .zip(later.clusters)
            .for_each(|(ours, theirs)| *ours = (ours.0 + theirs.0, ours.1 + theirs.1));
        measured.picks.merge(later.picks);
        Ok(())
    }
}

impl Pass for Measure {
    type Block = Vec<Batch>;
    type Scratch = ();

    fn add(&self, measured: &mut Measured, block: &Vec<Batch>, at: Partition, _: &mut ()) -> Result<()> {
        for (batch, first) in positioned(block, at) {
            let nearest = batch.nearest(&self.centres);
            let distances = self.centres.squared_distances(&batch.points, &nearest);
            for (row, (cluster, distance)) in nearest.into_iter().zip(distances).enumerate() {
                let (weight, position) = (batch.weight(row), first + row as u64);
                let (cluster, cost) = (&mut measured.clusters[cluster as usize], weight * distance);
                *cluster = (cluster.0 + 1, cluster.1 + weight);
                measured.cost += cost;
                let priority = match self.pick {
                    Pick::Farthest(_) if cost > 0.0 => !cost.to_bits(),
                    Pick::ByCost(draws, factor) if draws.unit(position) < factor * cost => 0,
                    _ => continue,
                };
                measured.picks.offer((priority, position), batch.point(row));
            }
        }
        Ok(())
    }
}

#[derive(Serialize, Deserialize)]
struct Assign {
    centres: Centres,
    units: Units,
    k: usize,
}

impl Reduce for Assign {
    type Output = Sums;

    fn zero(&self) -> Sums {
        Sums::new(self.k, &self.units)
    }

    fn merge(&self, sums: &mut Sums, later: Sums) -> Result<()> {
        sums.merge(&later);
        Ok(())
    }
}

impl Pass for Assign {
    type Block = Vec<Batch>;
    /// The cluster of each row of each batch in the last round, and the sums that they make.
    type Scratch = Option<(Vec<Vec<u32>>, RunningSums)>;
    const ANY_ORDER: bool = true;

    fn add(&self, total: &mut Sums, block: &Vec<Batch>, _: Partition, scratch: &mut Self::Scratch) -> Result<()> {
        let (clusters, sums) =
            scratch.get_or_insert_with(|| (vec![vec![]; block.len()], RunningSums::new(self.k, &self.units)));
        block
            .iter()
            .zip(clusters)
            .for_each(|(batch, clusters)| batch.reassign(&self.centres, &self.units, clusters, sums));
        total.add(&self.units, sums);
        Ok(())
    }
}

tindra_core::register! { pass: Survey, Draw, Measure, Assign; refine: Screening; }
