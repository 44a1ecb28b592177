//! Alternating least squares (Zhou et al., 2008; for implicit feedback Hu, Koren and Volinsky, 2008), and the best
//! matches between two sets of factors.
//!
//! A row of factors is padded to whole SIMD strips, so that the normal equations are summed in registers and then
//! factored a strip at a time.

use pulp::{Simd, WithSimd};
use serde::{Deserialize, Serialize};

use crate::cpu::prefetch;

const LANES: usize = 16;
/// Rows of a product that stay in registers.
const TILE: usize = 8;
/// Ratings whose factors stay in the first-level cache.
const GATHERED: usize = 64;
/// A pivot below this share of its diagonal entry is rounding error, and its direction is left out.
const PIVOT_TOLERANCE: f32 = 1e-6;
const MAX_SWEEPS: usize = 200;

type Strip = [f32; LANES];

#[inline(always)]
fn add_scaled<S: Simd>(simd: S, sum: &mut Strip, factor: f32, addend: &Strip) {
    for (sum, &addend) in S::as_mut_simd_f32s(sum).0.iter_mut().zip(S::as_simd_f32s(addend).0) {
        *sum = simd.mul_add_f32s(simd.splat_f32s(factor), addend, *sum);
    }
}

/// Evaluates `$work` with the best instructions as `$simd`. They are spelt out because the compiler, left alone,
/// vectorises these loops across strips, at ten times the cost. It names what the work uses, with the types.
macro_rules! with_simd {
($simd:ident, ($($name:ident: $type:ty),*) => $work:expr) => {{
struct Job<'a>($($type),*);

impl WithSimd for Job<'_> {
type Output = ();

#[inline(always)]
fn with_simd<S: Simd>(self, $simd: S) {
let Self($($name),*) = self;
$work
}
}
crate::cpu::instructions().dispatch(Job($($name),*))
}};
}

#[inline(always)]
fn dot(a: &[Strip], b: &[Strip]) -> f32 {
    let mut sums = [0.0; LANES];
    a.iter().zip(b).for_each(|(a, b)| (0..LANES).for_each(|lane| sums[lane] += a[lane] * b[lane]));
    for half in [8, 4, 2, 1] {
        (0..half).for_each(|lane| sums[lane] += sums[lane + half]);
    }
    sums[0]
}

/// A vector of factors for each user, or for each item.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Factors {
    rank: usize,
    strips: Vec<Strip>,
}

/// The ratings of some users, or of some items.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub struct Ratings {
    /// Where the ratings of each start, and then where the last end.
    pub offsets: Vec<usize>,
    /// The other party and the rating.
    pub entries: Vec<(u32, f32)>,
}

/// What one half of a round minimises.
#[derive(Clone, Copy, Debug, Serialize, Deserialize)]
pub struct Objective {
    /// The ridge penalty for each rating.
    pub penalty: f32,
    /// For implicit feedback, the confidence that one unit of a rating adds.
    pub confidence: Option<f32>,
    /// Whether factors must be 0 or more.
    pub nonnegative: bool,
}

impl Factors {
    /// From `rank` values for each.
    pub fn new(rank: usize, values: &[f32]) -> Self {
        let mut factors = Self { rank, strips: vec![[0.0; LANES]; values.len() / rank * rank.div_ceil(LANES)] };
        values.chunks_exact(rank).enumerate().for_each(|(index, row)| factors.set(index, row));
        factors
    }

    fn pitch(&self) -> usize {
        self.rank.div_ceil(LANES)
    }

    /// The number of vectors.
    pub fn count(&self) -> usize {
        self.strips.len() / self.pitch()
    }

    #[inline(always)]
    fn padded(&self, index: usize) -> &[Strip] {
        &self.strips[index * self.pitch()..][..self.pitch()]
    }

    /// One vector.
    pub fn row(&self, index: usize) -> &[f32] {
        &self.padded(index).as_flattened()[..self.rank]
    }

    /// Replaces one vector.
    pub fn set(&mut self, index: usize, values: &[f32]) {
        let pitch = self.pitch();
        self.strips[index * pitch..].as_flattened_mut()[..self.rank].copy_from_slice(values);
    }

    /// The product of one vector with one of `others`.
    pub fn product(&self, index: usize, others: &Self, other: usize) -> f32 {
        dot(self.padded(index), others.padded(other))
    }

    /// The sum of each vector's product with itself, which implicit feedback starts from.
    pub fn gram(&self) -> Vec<f32> {
        let (mut equations, mut total) = (Equations::new(self), vec![0.0f64; self.pitch().pow(2) * LANES * LANES]);
        let all: Vec<(u32, f32)> = (0..self.count() as u32).map(|index| (index, 0.0)).collect();
        for entries in all.chunks(16 * GATHERED) {
            let (factors, sums) = (self, &mut equations);
            with_simd!(simd, (factors: &'a Factors, sums: &'a mut Equations, entries: &'a [(u32, f32)]) => sums.sum(simd, factors, &[], entries, |_| (1.0, 0.0)));
            total.iter_mut().zip(equations.matrix.as_flattened()).for_each(|(total, &part)| *total += f64::from(part));
        }
        total.into_iter().map(|sum| sum as f32).collect()
    }

    /// With these factors fixed, the best for each owner of `ratings`, one after another. `gram` is empty for
    /// explicit ratings.
    pub fn solve(&self, gram: &[f32], ratings: &Ratings, objective: Objective) -> Vec<f32> {
        let (fixed, mut all) = (self, vec![]);
        let solved = &mut all;
        with_simd!(simd, (fixed: &'a Factors, gram: &'a [f32], ratings: &'a Ratings, objective: Objective, solved: &'a mut Vec<f32>) => {
        let mut equations = Equations::new(fixed);
        for ends in ratings.offsets.windows(2) {
            for &(other, _) in ratings.entries[ends[1]..].iter().take(GATHERED / 2) {
                (0..fixed.pitch()).for_each(|strip| prefetch(&fixed.strips, other as usize * fixed.pitch() + strip));
            }
            solved.extend_from_slice(equations.solve(simd, fixed, gram, &ratings.entries[ends[0]..ends[1]], objective));
        }
        });
        all
    }

    /// The same vectors with 16 side by side, as [`Self::best`] reads them.
    pub fn across(&self) -> Across {
        let mut strips = vec![[0.0; LANES]; self.count().div_ceil(LANES) * self.rank];
        for index in 0..self.count() {
            let block = &mut strips[index / LANES * self.rank..];
            block.iter_mut().zip(self.row(index)).for_each(|(strip, &value)| strip[index % LANES] = value);
        }
        Across { count: self.count(), strips }
    }

    /// For each of the `chosen` vectors, the `count` of `others` with the largest products, the largest first.
    pub fn best(&self, chosen: &[usize], others: &Across, count: usize) -> Vec<Vec<(u32, f32)>> {
        let (count, mut all) = (count.min(others.count), vec![vec![]; chosen.len()]);
        for (chosen, found) in chosen.chunks(TILE).zip(all.chunks_mut(TILE)) {
            let own: &[_] = &Vec::from_iter(
                (0..self.rank).map(|k| std::array::from_fn(|nth| self.row(chosen[nth % chosen.len()])[k])),
            );
            with_simd!(simd, (others: &'a Across, own: &'a [[f32; TILE]], count: usize, found: &'a mut [Vec<(u32, f32)>]) => others.search(simd, own, count, found));
        }
        all
    }
}

/// See [`Factors::across`].
#[derive(Debug)]
pub struct Across {
    count: usize,
    strips: Vec<Strip>,
}

impl Across {
    /// Finds the best for a tile of vectors, whose factors are side by side.
    #[inline(always)]
    fn search(&self, simd: impl Simd, own: &[[f32; TILE]], count: usize, found: &mut [Vec<(u32, f32)>]) {
        let trim = |found: &mut Vec<(u32, f32)>| {
            found.sort_by(|a, b| b.1.total_cmp(&a.1));
            found.truncate(count);
        };
        let mut bars = [f32::NEG_INFINITY; TILE];
        for (block, strips) in self.strips.chunks_exact(own.len()).enumerate() {
            let mut products = [[0.0; LANES]; TILE];
            for (strip, own) in strips.iter().zip(own) {
                for nth in 0..TILE {
                    add_scaled(simd, &mut products[nth], own[nth], strip);
                }
            }
            for ((products, bar), found) in products.into_iter().zip(&mut bars).zip(&mut *found) {
                if products.iter().fold(false, |any, product| any | (product > bar)) {
                    let indexed = (block * LANES..self.count).zip(products);
                    found.extend(
                        indexed.filter(|(_, product)| product > bar).map(|(index, product)| (index as u32, product)),
                    );
                    if found.len() >= 2 * count {
                        trim(found);
                        *bar = found.last().map_or(f32::INFINITY, |last| last.1);
                    }
                }
            }
        }
        found.iter_mut().for_each(trim);
    }
}

/// The normal equations of one user or item.
struct Equations {
    rank: usize,
    pitch: usize,
    /// Row by row, from the strip that has the diagonal.
    matrix: Vec<Strip>,
    target: Vec<Strip>,
    solution: Vec<Strip>,
    gathered: Vec<Strip>,
    weighted: Vec<Strip>,
    diagonal: Vec<f32>,
}

impl Equations {
    fn new(factors: &Factors) -> Self {
        let (rank, pitch) = (factors.rank, factors.pitch());
        let rows = |count: usize| vec![[0.0; LANES]; count * pitch];
        let (gathered, weighted, diagonal) = (rows(GATHERED), rows(GATHERED), vec![0.0; rank]);
        Self {
            rank,
            pitch,
            matrix: rows(pitch * LANES),
            target: rows(1),
            solution: rows(1),
            gathered,
            weighted,
            diagonal,
        }
    }

    #[inline(always)]
    fn solve(
        &mut self,
        simd: impl Simd,
        fixed: &Factors,
        gram: &[f32],
        entries: &[(u32, f32)],
        objective: Objective,
    ) -> &[f32] {
        self.sum(simd, fixed, gram, entries, |rating| match objective.confidence {
            None => (1.0, rating),
            Some(unit) => (unit * rating.abs(), if rating > 0.0 { 1.0 + unit * rating } else { 0.0 }),
        });
        let counted = entries.iter().filter(|(_, rating)| objective.confidence.is_none() || *rating > 0.0);
        self.add_to_diagonal(objective.penalty * counted.count() as f32);
        if objective.nonnegative {
            self.descend(simd)
        } else {
            self.eliminate(simd)
        }
        &self.solution.as_flattened()[..self.rank]
    }

    /// `weigh` gives a rating's weight in the matrix and in the target.
    #[inline(always)]
    fn sum(
        &mut self,
        simd: impl Simd,
        factors: &Factors,
        start: &[f32],
        entries: &[(u32, f32)],
        weigh: impl Fn(f32) -> (f32, f32),
    ) {
        let pitch = self.pitch;
        if start.is_empty() {
            self.matrix.fill([0.0; LANES])
        } else {
            self.matrix.as_flattened_mut().copy_from_slice(start)
        }
        self.target.fill([0.0; LANES]);
        for entries in entries.chunks(GATHERED) {
            for (nth, &(other, rating)) in entries.iter().enumerate() {
                let (weight, pull) = weigh(rating);
                for (strip, (values, target)) in factors.padded(other as usize).iter().zip(&mut self.target).enumerate()
                {
                    self.gathered[strip * GATHERED + nth] = *values;
                    let mut weighted = [0.0; LANES];
                    add_scaled(simd, &mut weighted, weight, values);
                    self.weighted[strip * GATHERED + nth] = weighted;
                    add_scaled(simd, target, pull, values);
                }
            }
            for row in (0..self.rank).step_by(TILE) {
                let lefts = &self.weighted[row / LANES * GATHERED..][..entries.len()];
                for strip in row / LANES..pitch {
                    let mut sums: [Strip; TILE] = std::array::from_fn(|nth| self.matrix[(row + nth) * pitch + strip]);
                    for (left, right) in lefts.iter().zip(&self.gathered[strip * GATHERED..]) {
                        let left = &left.as_chunks::<TILE>().0[row / TILE % (LANES / TILE)];
                        for nth in 0..TILE {
                            add_scaled(simd, &mut sums[nth], left[nth], right);
                        }
                    }
                    (0..TILE).for_each(|nth| self.matrix[(row + nth) * pitch + strip] = sums[nth]);
                }
            }
        }
    }

    #[inline(always)]
    fn add_to_diagonal(&mut self, ridge: f32) {
        for (j, diagonal) in self.diagonal.iter_mut().enumerate() {
            let entry = &mut self.matrix[j * self.pitch + j / LANES][j % LANES];
            *entry += ridge;
            *diagonal = *entry;
        }
    }

    /// Gaussian elimination on the upper triangle, which for this matrix needs no pivoting.
    #[inline(always)]
    fn eliminate(&mut self, simd: impl Simd) {
        let pitch = self.pitch;
        for top in (0..self.rank).step_by(TILE) {
            let (above, rest) = self.matrix.split_at_mut(top * pitch);
            let (first, half) = (top / LANES, top / TILE % (LANES / TILE));
            // The rows above act on a whole tile of rows at once, which stays in registers.
            for ((multiples, row), inverse) in
                self.gathered.iter_mut().zip(above.chunks_exact(pitch)).zip(&self.diagonal)
            {
                *multiples = [0.0; LANES];
                add_scaled(simd, multiples, -inverse, &row[first]);
            }
            for strip in first..pitch {
                let mut sums: [Strip; TILE] = std::array::from_fn(|nth| rest[nth * pitch + strip]);
                for (multiples, row) in self.gathered.iter().zip(above.chunks_exact(pitch)) {
                    let multiples = &multiples.as_chunks::<TILE>().0[half];
                    for nth in 0..TILE {
                        add_scaled(simd, &mut sums[nth], multiples[nth], &row[strip]);
                    }
                }
                (0..TILE).for_each(|nth| rest[nth * pitch + strip] = sums[nth]);
            }
            let end = self.rank.min(top + TILE);
            for i in top..end {
                let (row, below) = rest[(i - top) * pitch..(end - top) * pitch].split_at_mut(pitch);
                // From here on `diagonal` holds the inverse of this row's pivot.
                let pivot = row[first][i % LANES];
                let inverse = if pivot > PIVOT_TOLERANCE * self.diagonal[i] { 1.0 / pivot } else { 0.0 };
                for (j, later) in (i + 1..).zip(below.chunks_exact_mut(pitch)) {
                    let multiple = -row[first][j % LANES] * inverse;
                    for (later, row) in later[first..].iter_mut().zip(&row[first..]) {
                        add_scaled(simd, later, multiple, row);
                    }
                }
                // What this does to the target's entries up to `i` is never read: they are kept in the solution.
                let share = self.target[first][i % LANES] * inverse;
                (self.diagonal[i], self.solution[first][i % LANES]) = (inverse, share);
                for (target, row) in self.target[first..].iter_mut().zip(&row[first..]) {
                    add_scaled(simd, target, -share, row);
                }
            }
        }
        self.substitute();
    }

    /// Back substitution, a tile of rows at a time, so that only the short products within a tile wait for each other.
    #[inline(always)]
    fn substitute(&mut self) {
        let pitch = self.pitch;
        self.target.fill([0.0; LANES]);
        for top in (0..self.rank).step_by(TILE).rev() {
            let (first, count, mut values) = (top / LANES, TILE.min(self.rank - top), [0.0; TILE]);
            for (i, value) in (top..top + count).zip(&mut values) {
                *value = dot(&self.matrix[i * pitch + first..(i + 1) * pitch], &self.target[first..]);
            }
            for nth in (0..count).rev() {
                let (i, row) = (top + nth, &self.matrix[(top + nth) * pitch + first][top % LANES..]);
                let known = (nth + 1..count).rev().fold(values[nth], |sum, later| sum + row[later] * values[later]);
                values[nth] = self.solution[first][i % LANES] - known * self.diagonal[i];
            }
            self.target[first][top % LANES..][..TILE].copy_from_slice(&values);
        }
        std::mem::swap(&mut self.target, &mut self.solution);
    }

    /// Coordinate descent, keeping each factor at 0 or more.
    #[inline(always)]
    fn descend(&mut self, simd: impl Simd) {
        let width = self.pitch * LANES;
        let matrix = self.matrix.as_flattened_mut();
        (0..self.rank).for_each(|i| (0..i).for_each(|j| matrix[i * width + j] = matrix[j * width + i]));
        self.solution.fill([0.0; LANES]);
        for _ in 0..MAX_SWEEPS {
            let (mut largest, mut largest_move) = (0.0f32, 0.0f32);
            for (j, row) in self
                .matrix
                .chunks_exact(self.pitch)
                .take(self.rank)
                .enumerate()
                .filter(|&(j, _)| self.diagonal[j] > 0.0)
            {
                let factor = &mut self.solution[j / LANES][j % LANES];
                let step = (self.target[j / LANES][j % LANES] / self.diagonal[j]).max(-*factor);
                *factor += step;
                (largest, largest_move) = (largest.max(*factor), largest_move.max(step.abs()));
                for (residual, row) in self.target.iter_mut().zip(row) {
                    add_scaled(simd, residual, -step, row);
                }
            }
            if largest_move <= 1e-4 * largest {
                break;
            }
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::random::{Purpose, Stream};

    fn factors(rank: usize, count: usize) -> Factors {
        let values = (0..rank * count).map(|at| Stream::new(1, Purpose::Split).unit(at as u64) as f32 - 0.4);
        Factors::new(rank, &values.collect::<Vec<_>>())
    }

    #[test]
    fn solutions_leave_no_slope_that_they_may_follow() {
        for (rank, confidence, nonnegative) in [(3, None, false), (37, Some(2.0), false), (20, None, true)] {
            let (items, entries) =
                (factors(rank, 200), (0..150).map(|item| (item, (item % 5) as f32)).collect::<Vec<_>>());
            let gram = if confidence.is_some() { items.gram() } else { vec![] };
            let ratings = Ratings { offsets: vec![0, 150], entries: entries.clone() };
            let user =
                Factors::new(rank, &items.solve(&gram, &ratings, Objective { penalty: 0.05, confidence, nonnegative }));
            for k in 0..rank {
                let slope_of = |item: usize| {
                    let (weight, wanted) = match (confidence, entries.get(item).map(|entry| entry.1)) {
                        (None, rating) => (f32::from(rating.is_some()), rating.unwrap_or(0.0)),
                        (Some(unit), rating) => (1.0 + unit * rating.unwrap_or(0.0), f32::from(rating > Some(0.0))),
                    };
                    weight * (user.product(0, &items, item) - wanted) * items.row(item)[k]
                };
                let counted = if confidence.is_some() { 120.0 } else { 150.0 };
                let slope = (0..200).map(slope_of).sum::<f32>() + 0.05 * counted * user.row(0)[k];
                assert!(
                    slope.abs() < 0.01 || nonnegative && user.row(0)[k] == 0.0 && slope > 0.0,
                    "rank {rank}: {slope}"
                );
            }
        }
    }

    #[test]
    fn the_best_are_those_of_a_full_sort() {
        let (users, items) = (factors(5, 11), factors(5, 203));
        for (user, best) in users.best(&(0..11).collect::<Vec<_>>(), &items.across(), 7).into_iter().enumerate() {
            let mut all: Vec<u32> = (0..203).collect();
            all.sort_by(|&a, &b| {
                users.product(user, &items, b as usize).total_cmp(&users.product(user, &items, a as usize))
            });
            assert_eq!(best.iter().map(|found| found.0).collect::<Vec<_>>(), all[..7]);
        }
    }
}
