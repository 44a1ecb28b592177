//! Half a round of alternating least squares. The normal equations are summed in registers and then factored a strip at
//! a time.

use pulp::{Simd, WithSimd};

use super::{Factors, LANES, Objective, Ratings, Strip, TILE, add_scaled, dot};
use crate::cpu::prefetch;

/// Ratings whose factors stay in the first-level cache.
const GATHERED: usize = 64;
/// A pivot below this share of its diagonal entry is rounding error, and its direction is left out.
const PIVOT_TOLERANCE: f32 = 1e-6;
const MAX_SWEEPS: usize = 200;

impl Factors {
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
                    let first = other as usize * fixed.pitch();
                    (first..first + fixed.pitch()).for_each(|strip| prefetch(&fixed.strips, strip));
                }
                let entries = &ratings.entries[ends[0]..ends[1]];
                solved.extend_from_slice(equations.solve(simd, fixed, gram, entries, objective));
            }
        });
        all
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
