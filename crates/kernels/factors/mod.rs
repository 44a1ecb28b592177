//! The factors of alternating least squares (Zhou et al., 2008; for implicit feedback Hu, Koren and Volinsky, 2008).
//! A row of them is padded to whole SIMD strips.

use pulp::Simd;
use serde::{Deserialize, Serialize};

const LANES: usize = 16;
/// Rows of a product that stay in registers.
const TILE: usize = 8;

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

mod best;
mod equations;

pub use best::Across;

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
