//! Small dense algebra. A square matrix is symmetric, so it reads the same by rows as by columns.

use faer::linalg::solvers::{Llt, Solve};
use faer::linalg::triangular_inverse::invert_lower_triangular;
use faer::{ColRef, Mat, MatRef, Par, Side};

/// A squared Cholesky pivot below this share of its diagonal entry may be rounding error.
const PIVOT_TOLERANCE: f64 = 1e-9;
/// Partial sums, which let a loop vectorise and still give the same bits on every processor.
const LANES: usize = 8;

/// The sum of `term` of each pair.
#[inline(always)]
pub(crate) fn sum_pairs(a: &[f64], b: &[f64], term: impl Fn(f64, f64) -> f64) -> f64 {
    let (mut sums, (a, a_rest), (b, b_rest)) =
        ([0.0; LANES], a.as_chunks::<LANES>(), b[..a.len()].as_chunks::<LANES>());
    for (a, b) in a.iter().zip(b) {
        (0..LANES).for_each(|lane| sums[lane] += term(a[lane], b[lane]));
    }
    let rest = a_rest.iter().zip(b_rest).fold(0.0, |sum, (&a, &b)| sum + term(a, b));
    ((sums[0] + sums[4]) + (sums[2] + sums[6])) + ((sums[1] + sums[5]) + (sums[3] + sums[7])) + rest
}

/// The product of two vectors.
#[inline(always)]
pub fn dot(a: &[f64], b: &[f64]) -> f64 {
    sum_pairs(a, b, |a, b| a * b)
}

/// Adds `factor` times `addend` to `sum`.
#[inline(always)]
pub fn add_scaled(sum: &mut [f64], factor: f64, addend: &[f64]) {
    sum.iter_mut().zip(addend).for_each(|(sum, addend)| *sum += factor * addend);
}

pub(crate) fn square(matrix: &[f64]) -> MatRef<'_, f64> {
    let size = matrix.len().isqrt();
    MatRef::from_column_major_slice(matrix, size, size)
}

fn inverse_of(factor: &Llt<f64>) -> Mat<f64> {
    let mut inverse = Mat::zeros(factor.L().nrows(), factor.L().ncols());
    invert_lower_triangular(inverse.as_mut(), factor.L(), Par::Seq);
    inverse
}

/// The factor of a matrix that is positive definite beyond doubt.
pub struct Cholesky(Llt<f64>);

impl Cholesky {
    /// `None` for any other matrix.
    pub fn new(matrix: &[f64]) -> Option<Self> {
        let matrix = square(matrix);
        let is_sound = |factor: &Llt<f64>| {
            (0..matrix.nrows()).all(|j| factor.L()[(j, j)].powi(2) > PIVOT_TOLERANCE * matrix[(j, j)])
        };
        matrix.llt(Side::Lower).ok().filter(is_sound).map(Self)
    }

    pub(crate) fn solve(&self, target: &[f64]) -> Vec<f64> {
        self.0.solve(ColRef::from_slice(target)).iter().copied().collect()
    }

    /// For estimates whose covariances are the matrix's inverse: the variance of each, and that of their product with
    /// `factors`.
    pub fn variances(&self, factors: &[f64]) -> (Vec<f64>, f64) {
        let root = inverse_of(&self.0);
        let combined = &root * ColRef::from_slice(factors);
        (root.col_iter().map(|column| column.squared_norm_l2()).collect(), combined.squared_norm_l2())
    }
}

/// The eigenvalues, the largest first, each with a unit vector whose largest entry is positive.
pub fn eigen(matrix: &[f64]) -> Option<Vec<(f64, Vec<f64>)>> {
    let eigen = square(matrix).self_adjoint_eigen(Side::Lower).ok()?;
    let pair = |nth: usize| {
        let vector = eigen.U().col(nth);
        let largest = vector.iter().fold(0.0f64, |most, &entry| if entry.abs() > most.abs() { entry } else { most });
        (eigen.S().column_vector()[nth], vector.iter().map(|entry| entry * largest.signum()).collect())
    };
    Some((0..eigen.U().ncols()).rev().map(pair).collect())
}

/// Rows whose products with a centred point have this covariance's Mahalanobis distance as their length, and the
/// logarithm of its determinant. A row may leave out trailing zeros. Directions without variance are left out of both.
pub(crate) fn whitening(covariance: &[f64]) -> Option<(Vec<Vec<f64>>, f64)> {
    let size = covariance.len().isqrt();
    if let Ok(factor) = square(covariance).llt(Side::Lower) {
        let inverse = inverse_of(&factor);
        let rows = (0..size).map(|i| (0..=i).map(|j| inverse[(i, j)]).collect()).collect();
        return Some((rows, (0..size).map(|j| 2.0 * factor.L()[(j, j)].ln()).sum()));
    }
    // As correlations, so that no feature is left out only for its scale.
    let variances: Vec<f64> = covariance.iter().copied().step_by(size + 1).collect();
    let units: Vec<f64> =
        variances.iter().map(|&variance| if variance > 0.0 { 1.0 / variance.sqrt() } else { 0.0 }).collect();
    let mut pairs = eigen(&Vec::from_iter(
        covariance.iter().enumerate().map(|(cell, entry)| entry * units[cell / size] * units[cell % size]),
    ))?;
    let least = pairs[0].0 * f64::EPSILON * size as f64;
    pairs.retain(|(variance, _)| *variance > least);
    let rows = pairs
        .iter()
        .map(|(variance, axis)| axis.iter().zip(&units).map(|(entry, unit)| entry * unit / variance.sqrt()).collect());
    Some((
        rows.collect(),
        pairs.iter().map(|pair| pair.0).chain(variances).filter(|&variance| variance > 0.0).map(f64::ln).sum(),
    ))
}
