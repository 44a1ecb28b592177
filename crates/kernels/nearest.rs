//! The nearest centre of every point.
//!
//! Distances are screened in single precision, with points across the SIMD lanes and the two best
//! scores kept in registers. Where those two are closer than the rounding error allows, double precision
//! decides. The answer is therefore that of a plain double-precision search, on every processor.

use pulp::{Simd, WithSimd};
use serde::{Deserialize, Serialize};

use crate::columns::{Columns, row_count};
use crate::cpu::{prefetch, vectorised};

/// Points stored together, dimension by dimension.
const TILE: usize = 64;
/// Centres scored together.
const GROUP: usize = 4;
/// Single-precision values in a cache line.
const LINE: usize = 16;

/// A shift and a scale that bring the data near the unit ball, where single precision does best.
/// It affects speed only.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Lens {
    origin: Vec<f64>,
    scale: f64,
}

impl Lens {
    /// For data within about `radius` of `origin` in each dimension.
    pub fn new(origin: Vec<f64>, radius: f64) -> Self {
        Self { origin, scale: if radius.is_normal() { 1.0 / radius } else { 1.0 } }
    }

    /// The number of dimensions.
    pub fn width(&self) -> usize {
        self.origin.len()
    }

    /// For data that lies among these row-major points.
    pub fn around(points: &[f64], width: usize) -> Self {
        let count = (points.len() / width) as f64;
        let origin: Vec<f64> = (0..width).map(|j| points[j..].iter().step_by(width).sum::<f64>() / count).collect();
        let radius = points.iter().zip(origin.iter().cycle()).fold(0.0f64, |most, (x, o)| most.max((x - o).abs()));
        Self::new(origin, radius)
    }
}

/// Points in single precision, as seen through a [`Lens`].
pub struct Screen {
    /// For each tile: one run for each dimension, then a run of squared lengths.
    values: Vec<f32>,
    start: usize,
    rows: usize,
}

impl Screen {
    /// Converts finite points.
    pub fn new(columns: &Columns, lens: &Lens) -> Self {
        let (rows, tile_size) = (row_count(columns), (columns.len() + 1) * TILE);
        let mut values = vec![0.0f32; rows.div_ceil(TILE) * tile_size + 16];
        let start = values.as_ptr().align_offset(64).min(16);
        vectorised(
            #[inline(always)]
            || {
                for (tile, first) in values[start..].chunks_exact_mut(tile_size).zip((0..rows).step_by(TILE)) {
                    let (runs, lengths) = tile.split_at_mut(columns.len() * TILE);
                    for ((run, column), origin) in
                        runs.as_chunks_mut::<TILE>().0.iter_mut().zip(columns).zip(&lens.origin)
                    {
                        for ((out, length), value) in run.iter_mut().zip(&mut *lengths).zip(&column[first..]) {
                            *out = ((value - origin) * lens.scale) as f32;
                            *length += *out * *out;
                        }
                    }
                }
            },
        );
        Self { values, start, rows }
    }

    /// Heap bytes held.
    pub fn bytes(&self) -> usize {
        size_of_val(self.values.as_slice())
    }
}

/// Centres laid out for the search.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Centres {
    width: usize,
    /// Centre by centre.
    exact: Vec<f64>,
    /// For each group: half the squared lengths, then the negated coordinates dimension by dimension.
    screened: Vec<[f32; GROUP]>,
    longest_squared: f32,
}

impl Centres {
    /// From at least one row-major centre. Screens must be made with the same lens.
    pub fn new(centres: &[f64], lens: &Lens) -> Self {
        let width = lens.width();
        let (mut screened, mut longest_squared) = (vec![], 0.0f32);
        for group in centres.chunks(GROUP * width) {
            let first = screened.len();
            screened.push([f32::INFINITY; GROUP]);
            screened.resize(first + 1 + width, [0.0; GROUP]);
            for (slot, centre) in group.chunks_exact(width).enumerate() {
                let mut squared = 0.0;
                for (j, (value, origin)) in centre.iter().zip(&lens.origin).enumerate() {
                    let seen = (value - origin) * lens.scale;
                    screened[first + 1 + j][slot] = -seen as f32;
                    squared += seen * seen;
                }
                screened[first][slot] = (squared / 2.0) as f32;
                longest_squared = longest_squared.max(squared as f32);
            }
        }
        Self { width, exact: centres.into(), screened, longest_squared }
    }

    /// The number of centres.
    pub fn count(&self) -> usize {
        self.exact.len() / self.width
    }

    /// The nearest centre of each point; the first of several that are equally near.
    /// `point` gives a row in full precision, and is called for few.
    pub fn nearest<P: AsRef<[f64]>>(&self, screen: &Screen, point: impl Fn(usize) -> P) -> Vec<u32> {
        let mut nearest = self.screened(screen);
        for (row, nearest) in nearest.iter_mut().enumerate().filter(|(_, nearest)| **nearest == UNDECIDED) {
            *nearest = self.nearest_exactly(point(row).as_ref());
        }
        nearest
    }

    fn screened(&self, screen: &Screen) -> Vec<u32> {
        let mut nearest = vec![0; screen.rows.next_multiple_of(TILE)];
        crate::cpu::instructions().dispatch(Search { centres: self, screen, nearest: &mut nearest });
        nearest.truncate(screen.rows);
        nearest
    }

    fn nearest_exactly(&self, point: &[f64]) -> u32 {
        let distances = self.exact.chunks_exact(self.width).map(|centre| squared_distance(point, centre));
        distances.zip(0..).min_by(|a, b| a.0.total_cmp(&b.0)).map_or(0, |(_, centre)| centre)
    }

    /// The squared distance from each row-major point to the centre given for it.
    pub fn squared_distances(&self, points: &[f64], centre_of: &[u32]) -> Vec<f64> {
        let centre = |index: u32| &self.exact[index as usize * self.width..][..self.width];
        points
            .chunks_exact(self.width)
            .zip(centre_of)
            .map(|(point, &index)| squared_distance(point, centre(index)))
            .collect()
    }
}

/// The squared distance between two points, summed in the same order on every processor.
#[inline]
pub fn squared_distance(a: &[f64], b: &[f64]) -> f64 {
    let (a, b, mut sums) = (a.as_chunks::<4>(), b.as_chunks::<4>(), [0.0; 4]);
    for (a, b) in a.0.iter().zip(b.0) {
        (0..4).for_each(|lane| sums[lane] += (a[lane] - b[lane]) * (a[lane] - b[lane]));
    }
    a.1.iter().zip(b.1).fold((sums[0] + sums[2]) + (sums[1] + sums[3]), |sum, (a, b)| sum + (a - b) * (a - b))
}

const UNDECIDED: u32 = u32::MAX;

struct Search<'a> {
    centres: &'a Centres,
    screen: &'a Screen,
    nearest: &'a mut [u32],
}

impl WithSimd for Search<'_> {
    type Output = ();

    #[inline(always)]
    fn with_simd<S: Simd>(self, simd: S) {
        if S::REGISTER_COUNT >= 32 { self.run::<S, 4>(simd) } else { self.run::<S, 2>(simd) }
    }
}

impl Search<'_> {
    /// Scores `VECTORS` registers of points against `GROUP` centres at a time.
    #[inline(always)]
    fn run<S: Simd, const VECTORS: usize>(self, simd: S) {
        let width = self.centres.width;
        let per_run = TILE / S::F32_LANES;
        // Twice the worst rounding error of a score, per unit of squared length, with room to spare.
        let error = (width + 8) as f32 * f32::EPSILON;
        let least_gap = simd.splat_f32s(2.0 * error * self.centres.longest_squared + 1e-30);
        let (vectors, _) = S::as_simd_f32s(&self.screen.values[self.screen.start..]);
        let (nearest, _) = S::as_mut_simd_u32s(self.nearest);
        // Each group fetches its share of the next tile's cache lines, which saves a sixth.
        let turns = self.centres.screened.len() / (width + 1) * (per_run / VECTORS);
        let lines = ((width + 1) * TILE / LINE).div_ceil(turns.max(1));
        for (tile, nearest) in vectors.chunks_exact((width + 1) * per_run).zip(nearest.chunks_exact_mut(per_run)) {
            let ((runs, lengths), mut ahead) = (tile.split_at(width * per_run), tile.len());
            for first in (0..per_run).step_by(VECTORS) {
                let mut best = [simd.splat_f32s(f32::INFINITY); VECTORS];
                let mut second = best;
                let mut winner = [simd.splat_u32s(0); VECTORS];
                for (index, group) in self.centres.screened.chunks_exact(width + 1).enumerate() {
                    for _ in 0..lines {
                        prefetch(tile, ahead);
                        ahead += LINE / S::F32_LANES;
                    }
                    let mut scores = [best; GROUP];
                    for slot in 0..GROUP {
                        scores[slot] = [simd.splat_f32s(group[0][slot]); VECTORS];
                    }
                    for (run, coordinates) in runs.chunks_exact(per_run).zip(&group[1..]) {
                        for slot in 0..GROUP {
                            let coordinate = simd.splat_f32s(coordinates[slot]);
                            for v in 0..VECTORS {
                                scores[slot][v] = simd.mul_add_e_f32s(run[first + v], coordinate, scores[slot][v]);
                            }
                        }
                    }
                    for (slot, scores) in scores.iter().enumerate() {
                        let centre = simd.splat_u32s((index * GROUP + slot) as u32);
                        for v in 0..VECTORS {
                            winner[v] = simd.select_u32s(simd.less_than_f32s(scores[v], best[v]), centre, winner[v]);
                            second[v] = simd.min_f32s(second[v], simd.max_f32s(best[v], scores[v]));
                            best[v] = simd.min_f32s(best[v], scores[v]);
                        }
                    }
                }
                for v in 0..VECTORS {
                    let needed = simd.mul_add_e_f32s(lengths[first + v], simd.splat_f32s(error), least_gap);
                    // An overflow gives NaN or an infinite bound, and so is undecided too.
                    let clear = simd.greater_than_f32s(simd.sub_f32s(second[v], best[v]), needed);
                    nearest[first + v] = simd.select_u32s(clear, winner[v], simd.splat_u32s(UNDECIDED));
                }
            }
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::random::{Purpose, Stream};

    #[test]
    fn agrees_with_a_plain_search_at_any_scale() {
        for (width, count, offset, spread) in
            [(1, 1, 0.0, 1.0), (3, 7, 1.7e12, 9.0), (32, 64, 0.0, 1e-30), (2, 50, 0.0, 1e100), (5, 9, 1.0, 1e-9)]
        {
            let draws = Stream::new(width as u64, Purpose::Centres);
            // A coarse lattice makes exact ties common.
            let value = |i: usize| offset + spread * draws.below(i as u64, 6) as f64;
            let points: Vec<f64> = (0..300 * width).map(value).collect();
            let centres = &points[..count * width];
            let flat = crate::columns::from_rows(&points, width);
            let columns: Vec<&[f64]> = flat.chunks(300).collect();
            for lens in [Lens::around(centres, width), Lens::new(vec![0.0; width], 1.0)] {
                let found = Centres::new(centres, &lens)
                    .nearest(&Screen::new(&columns, &lens), |row| &points[row * width..][..width]);
                for (point, found) in points.chunks(width).zip(found) {
                    let distance = |c: &usize| squared_distance(point, &centres[c * width..][..width]);
                    assert_eq!(Some(found as usize), (0..count).min_by(|a, b| distance(a).total_cmp(&distance(b))));
                }
            }
        }
    }
}
