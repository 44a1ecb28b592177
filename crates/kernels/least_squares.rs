//! Penalised least squares from second moments: minimises `b'Ab/2 - c'b + sum(l1_j |b_j|)`.
//!
//! Without an L1 term this is one Cholesky solve, or the minimum-norm solution when `A` is singular.
//! With one, coordinate descent (Friedman, Hastie and Tibshirani, 2010) finds which coefficients are
//! non-zero and an exact solve on those finishes the job, so correlated features do not slow the end.

use faer::linalg::solvers::{Llt, Solve};
use faer::{Mat, MatRef, Side};

/// An eigenvalue below this share of the largest is rounding error.
const RANK_TOLERANCE: f64 = 1e-13;
/// A squared Cholesky pivot below this share of its diagonal entry calls for the eigenvalues.
const PIVOT_TOLERANCE: f64 = 1e-9;
/// Sweeps of coordinate descent between two exact solves.
const SWEEPS_PER_ITERATION: usize = 20;

/// The problem, scaled so that the diagonal of `matrix` is near 1.
pub struct Problem {
    /// `A`: symmetric, positive semi-definite, with a positive diagonal. It includes any L2 penalty.
    pub matrix: Vec<f64>,
    /// `c`.
    pub target: Vec<f64>,
    /// The L1 penalty of each coefficient.
    pub l1: Vec<f64>,
}

/// The minimiser.
pub struct Solution {
    /// `b`.
    pub coefficients: Vec<f64>,
    /// The rank of `A`; with an L1 penalty, of its part for the non-zero coefficients.
    pub rank: usize,
    /// Iterations used; 0 for a direct solve.
    pub iterations: usize,
    /// Whether a further sweep would move no coefficient by more than the tolerance.
    pub converged: bool,
}

impl Problem {
    /// Solves the problem. Only an L1 penalty needs iterations.
    pub fn solve(&self, max_iterations: usize, tolerance: f64) -> Solution {
        let size = self.target.len();
        if self.l1.iter().all(|&penalty| penalty == 0.0) {
            let matrix = MatRef::from_column_major_slice(&self.matrix, size, size);
            let (coefficients, rank) = solve_symmetric(matrix, &self.target);
            return Solution { coefficients, rank, iterations: 0, converged: true };
        }
        let mut solution = Solution { coefficients: vec![0.0; size], rank: 0, iterations: 0, converged: false };
        while !solution.converged && solution.iterations < max_iterations {
            solution.iterations += 1;
            self.sweep(&mut solution.coefficients, SWEEPS_PER_ITERATION);
            solution.rank = self.step_to_exact(&mut solution.coefficients);
            solution.converged = self.sweep(&mut solution.coefficients, 1) <= tolerance.max(1e-13);
        }
        solution
    }

    /// Returns the largest move of the last sweep, relative to the largest coefficient if that exceeds 1.
    fn sweep(&self, coefficients: &mut [f64], sweeps: usize) -> f64 {
        let columns = || self.matrix.chunks_exact(self.target.len());
        let mut residual = self.target.clone();
        for (column, coefficient) in columns().zip(&*coefficients) {
            residual.iter_mut().zip(column).for_each(|(r, a)| *r -= a * coefficient);
        }
        let mut largest_move = 0.0f64;
        for _ in 0..sweeps {
            largest_move = 0.0;
            for (j, column) in columns().enumerate() {
                let pull = residual[j] + column[j] * coefficients[j];
                let shrunk = pull.abs() - self.l1[j];
                let next = if shrunk > 0.0 { shrunk.copysign(pull) / column[j] } else { 0.0 };
                let step = next - std::mem::replace(&mut coefficients[j], next);
                if step != 0.0 {
                    residual.iter_mut().zip(column).for_each(|(r, a)| *r -= a * step);
                    largest_move = largest_move.max(step.abs());
                }
            }
        }
        largest_move / coefficients.iter().fold(1.0f64, |most, b| most.max(b.abs()))
    }

    /// Moves towards the exact minimiser for the current signs, stopping where a coefficient reaches zero.
    fn step_to_exact(&self, coefficients: &mut [f64]) -> usize {
        let size = self.target.len();
        let active: Vec<usize> = (0..size).filter(|&j| coefficients[j] != 0.0).collect();
        let matrix = Mat::from_fn(active.len(), active.len(), |i, j| self.matrix[active[j] * size + active[i]]);
        // Solving for the step, not the point, leaves alone the directions that a singular matrix does not fix.
        let downhill: Vec<f64> = (active.iter())
            .map(|&j| {
                let fitted: f64 = active.iter().map(|&i| self.matrix[j * size + i] * coefficients[i]).sum();
                self.target[j] - self.l1[j].copysign(coefficients[j]) - fitted
            })
            .collect();
        let (steps, rank) = solve_symmetric(matrix.as_ref(), &downhill);
        let reach = |b: f64, step: f64| if b * step < 0.0 { -b / step } else { f64::INFINITY };
        let length = active.iter().zip(&steps).map(|(&j, &step)| reach(coefficients[j], step)).fold(1.0, f64::min);
        for (&j, &step) in active.iter().zip(&steps) {
            let b = coefficients[j];
            coefficients[j] = if reach(b, step) <= length { 0.0 } else { b + length * step };
        }
        rank
    }
}

/// The Cholesky factor of a matrix that is positive definite beyond doubt.
pub(crate) fn cholesky(matrix: MatRef<f64>) -> Option<Llt<f64>> {
    let is_sound =
        |factor: &Llt<f64>| (0..matrix.nrows()).all(|j| factor.L()[(j, j)].powi(2) > PIVOT_TOLERANCE * matrix[(j, j)]);
    matrix.llt(Side::Lower).ok().filter(is_sound)
}

/// The minimum-norm solution of `matrix * x = target`, and the rank.
fn solve_symmetric(matrix: MatRef<f64>, target: &[f64]) -> (Vec<f64>, usize) {
    let size = target.len();
    if size == 0 {
        return (vec![], 0);
    }
    if let Some(factor) = cholesky(matrix) {
        let solved = factor.solve(MatRef::from_column_major_slice(target, size, 1));
        return ((0..size).map(|j| solved[(j, 0)]).collect(), size);
    }
    let Ok(eigen) = matrix.self_adjoint_eigen(Side::Lower) else {
        return (vec![f64::NAN; size], 0);
    };
    let (values, vectors) = (eigen.S().column_vector(), eigen.U());
    let kept: Vec<usize> = (0..size).filter(|&k| values[k] > RANK_TOLERANCE * values[size - 1]).collect();
    let mut solved = vec![0.0; size];
    for &k in &kept {
        let along = (0..size).map(|j| vectors[(j, k)] * target[j]).sum::<f64>() / values[k];
        solved.iter_mut().enumerate().for_each(|(j, x)| *x += along * vectors[(j, k)]);
    }
    (solved, kept.len())
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_singular_problem_gets_the_minimum_norm() {
        let solution = Problem { matrix: vec![1.0; 4], target: vec![2.0, 2.0], l1: vec![0.0; 2] }.solve(0, 0.0);
        assert_eq!(solution.rank, 1);
        assert!(solution.coefficients.iter().all(|b| (b - 1.0).abs() < 1e-12));
    }

    #[test]
    fn nearly_collinear_features_converge() {
        let matrix = vec![1.0, 0.9999, 0.9999, 1.0];
        let solution = Problem { matrix, target: vec![1.0, 0.99], l1: vec![0.1; 2] }.solve(100, 1e-12);
        assert!(solution.converged);
        assert!((solution.coefficients[0] - 0.9).abs() < 1e-12 && solution.coefficients[1] == 0.0);
    }
}
