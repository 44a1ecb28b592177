//! Penalised least squares from second moments: minimises `b'Ab/2 - c'b + sum(l1_j |b_j|)`.
//!
//! Without an L1 term this is one Cholesky solve, or the minimum-norm solution when `A` is singular.
//! With one, coordinate descent (Friedman, Hastie and Tibshirani, 2010) finds which coefficients are
//! non-zero and an exact solve on those finishes the job, so correlated features do not slow the end.

use faer::Side;

use crate::algebra::{Cholesky, square};

/// An eigenvalue below this share of the largest is rounding error.
const RANK_TOLERANCE: f64 = 1e-13;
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
    /// That of `A`, if it was solved directly and has one.
    pub factor: Option<Cholesky>,
}

impl Problem {
    /// Solves the problem. Only an L1 penalty needs iterations.
    pub fn solve(&self, max_iterations: usize, tolerance: f64) -> Solution {
        let size = self.target.len();
        if self.l1.iter().all(|&penalty| penalty == 0.0) {
            return solve_symmetric(&self.matrix, &self.target);
        }
        let mut solution =
            Solution { coefficients: vec![0.0; size], rank: 0, iterations: 0, converged: false, factor: None };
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
        let matrix = Vec::from_iter(active.iter().flat_map(|j| active.iter().map(move |i| self.matrix[j * size + i])));
        // Solving for the step, not the point, leaves alone the directions that a singular matrix does not fix.
        let downhill: Vec<f64> = (active.iter())
            .map(|&j| {
                let fitted: f64 = active.iter().map(|&i| self.matrix[j * size + i] * coefficients[i]).sum();
                self.target[j] - self.l1[j].copysign(coefficients[j]) - fitted
            })
            .collect();
        let Solution { coefficients: steps, rank, .. } = solve_symmetric(&matrix, &downhill);
        let reach = |b: f64, step: f64| if b * step < 0.0 { -b / step } else { f64::INFINITY };
        let length = active.iter().zip(&steps).map(|(&j, &step)| reach(coefficients[j], step)).fold(1.0, f64::min);
        for (&j, &step) in active.iter().zip(&steps) {
            let b = coefficients[j];
            coefficients[j] = if reach(b, step) <= length { 0.0 } else { b + length * step };
        }
        rank
    }
}

/// The minimum-norm solution of `matrix * x = target`.
fn solve_symmetric(matrix: &[f64], target: &[f64]) -> Solution {
    let size = target.len();
    let direct = |coefficients, rank, factor| Solution { coefficients, rank, iterations: 0, converged: true, factor };
    if size == 0 {
        return direct(vec![], 0, None);
    }
    if let Some(factor) = Cholesky::new(matrix) {
        return direct(factor.solve(target), size, Some(factor));
    }
    let Ok(eigen) = square(matrix).self_adjoint_eigen(Side::Lower) else {
        return direct(vec![f64::NAN; size], 0, None);
    };
    let (values, vectors) = (eigen.S().column_vector(), eigen.U());
    let kept: Vec<usize> = (0..size).filter(|&k| values[k] > RANK_TOLERANCE * values[size - 1]).collect();
    let mut solved = vec![0.0; size];
    for &k in &kept {
        let along = (0..size).map(|j| vectors[(j, k)] * target[j]).sum::<f64>() / values[k];
        solved.iter_mut().enumerate().for_each(|(j, x)| *x += along * vectors[(j, k)]);
    }
    direct(solved, kept.len(), None)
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
