//! Alternating least squares (Zhou et al., 2008; for implicit feedback Hu, Koren and Volinsky, 2008), and the best
//! matches between two sets of factors.
//!
//! A row of factors is padded to whole SIMD strips, so that the normal equations are summed in registers and then
//! factored a strip at a time.

use serde::{Deserialize, Serialize};

use crate::cpu::vectorised;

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
fn add_scaled(sum: &mut Strip, factor: f32, addend: &Strip) {
    (0..LANES).for_each(|lane| sum[lane] += factor * addend[lane]);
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
#[derive(Clone, Debug, Default)]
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
            vectorised(
                #[inline(always)]
                || equations.sum(self, &[], entries, |_| (1.0, 0.0)),
            );
            total.iter_mut().zip(equations.matrix.as_flattened()).for_each(|(total, &part)| *total += f64::from(part));
        }
        total.into_iter().map(|sum| sum as f32).collect()
    }

    /// With these factors fixed, the best for each owner of `ratings`, one after another. `gram` is empty for
    /// explicit ratings.
    pub fn solve(&self, gram: &[f32], ratings: &Ratings, objective: Objective) -> Vec<f32> {
        let (mut equations, mut solved) = (Equations::new(self), vec![]);
        vectorised(
            #[inline(always)]
            || {
                for entries in ratings.offsets.windows(2).map(|ends| &ratings.entries[ends[0]..ends[1]]) {
                    equations.sum(self, gram, entries, |rating| match objective.confidence {
                        None => (1.0, rating),
                        Some(unit) => (unit * rating.abs(), if rating > 0.0 { 1.0 + unit * rating } else { 0.0 }),
                    });
                    let counted = entries.iter().filter(|(_, rating)| objective.confidence.is_none() || *rating > 0.0);
                    equations.add_to_diagonal(objective.penalty * counted.count() as f32);
                    if objective.nonnegative {
                        equations.descend()
                    } else {
                        equations.eliminate()
                    }
                    solved.extend_from_slice(&equations.solution.as_flattened()[..self.rank]);
                }
            },
        );
        solved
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
        let (count, mut all) = (count.min(others.count), vec![]);
        let trim = |found: &mut Vec<(u32, f32)>| {
            found.sort_by(|a, b| b.1.total_cmp(&a.1));
            found.truncate(count);
        };
        for chosen in chosen.chunks(TILE) {
            let own: Vec<[f32; TILE]> =
                (0..self.rank).map(|k| std::array::from_fn(|nth| self.row(chosen[nth % chosen.len()])[k])).collect();
            let (mut found, mut bars) = (vec![vec![]; chosen.len()], [f32::NEG_INFINITY; TILE]);
            vectorised(
                #[inline(always)]
                || {
                    for (block, strips) in others.strips.chunks_exact(self.rank).enumerate() {
                        let mut products = [[0.0; LANES]; TILE];
                        for (strip, own) in strips.iter().zip(&own) {
                            (0..TILE).for_each(|nth| add_scaled(&mut products[nth], own[nth], strip));
                        }
                        for ((products, bar), found) in products.into_iter().zip(&mut bars).zip(&mut found) {
                            if products.iter().fold(false, |any, product| any | (product > bar)) {
                                let indexed = (block * LANES..others.count).zip(products);
                                found.extend(
                                    indexed
                                        .filter(|(_, product)| product > bar)
                                        .map(|(index, product)| (index as u32, product)),
                                );
                                if found.len() >= 2 * count {
                                    trim(found);
                                    *bar = found.last().map_or(f32::INFINITY, |last| last.1);
                                }
                            }
                        }
                    }
                },
            );
            found.iter_mut().for_each(trim);
            all.extend(found);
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

    /// `weigh` gives a rating's weight in the matrix and in the target.
    #[inline(always)]
    fn sum(&mut self, factors: &Factors, start: &[f32], entries: &[(u32, f32)], weigh: impl Fn(f32) -> (f32, f32)) {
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
                    self.weighted[strip * GATHERED + nth] = values.map(|value| value * weight);
                    add_scaled(target, pull, values);
                }
            }
            for row in (0..self.rank).step_by(TILE) {
                let lefts = &self.weighted[row / LANES * GATHERED..][..entries.len()];
                for strip in row / LANES..pitch {
                    let mut sums: [Strip; TILE] = std::array::from_fn(|nth| self.matrix[(row + nth) * pitch + strip]);
                    for (left, right) in lefts.iter().zip(&self.gathered[strip * GATHERED..]) {
                        let left = &left.as_chunks::<TILE>().0[row / TILE % (LANES / TILE)];
                        (0..TILE).for_each(|nth| add_scaled(&mut sums[nth], left[nth], right));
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
    fn eliminate(&mut self) {
        let (pitch, target) = (self.pitch, self.target.as_flattened_mut());
        for i in 0..self.rank {
            let (above, rest) = self.matrix.split_at_mut(i * pitch);
            let (first, multiples) = (i / LANES, &mut self.gathered.as_flattened_mut()[..i]);
            for ((multiple, row), inverse) in multiples.iter_mut().zip(above.chunks_exact(pitch)).zip(&self.diagonal) {
                *multiple = -row[first][i % LANES] * inverse;
            }
            for strip in first..pitch {
                // Four sums keep the additions from waiting for each other.
                let (mut sums, (fours, ones)) =
                    ([rest[strip], [0.0; LANES], [0.0; LANES], [0.0; LANES]], multiples.as_chunks::<4>());
                for (four, rows) in fours.iter().zip(above.chunks_exact(4 * pitch)) {
                    (0..4).for_each(|nth| add_scaled(&mut sums[nth], four[nth], &rows[nth * pitch + strip]));
                }
                for (&multiple, j) in ones.iter().zip(4 * fours.len()..) {
                    add_scaled(&mut sums[0], multiple, &above[j * pitch + strip]);
                }
                rest[strip] =
                    std::array::from_fn(|lane| (sums[0][lane] + sums[1][lane]) + (sums[2][lane] + sums[3][lane]));
            }
            // From here on `diagonal` holds the inverse of this row's pivot.
            let pivot = rest[first][i % LANES];
            self.diagonal[i] = if pivot > PIVOT_TOLERANCE * self.diagonal[i] { 1.0 / pivot } else { 0.0 };
            let (done, later) = target.split_at_mut(i + 1);
            let share = done[i] * self.diagonal[i];
            later.iter_mut().zip(&rest.as_flattened()[i + 1..]).for_each(|(target, entry)| *target -= share * entry);
        }
        self.solution.fill([0.0; LANES]);
        for i in (0..self.rank).rev() {
            let known = dot(&self.matrix[i * pitch + i / LANES..(i + 1) * pitch], &self.solution[i / LANES..]);
            self.solution[i / LANES][i % LANES] = (target[i] - known) * self.diagonal[i];
        }
    }

    /// Coordinate descent, keeping each factor at 0 or more.
    #[inline(always)]
    fn descend(&mut self) {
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
                self.target.iter_mut().zip(row).for_each(|(residual, row)| add_scaled(residual, -step, row));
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
