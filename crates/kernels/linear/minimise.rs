//! Minimises a smooth convex function plus an L1 penalty.
//!
//! With a Hessian this is proximal Newton (Lee, Sun and Saunders, 2014), which takes a handful of evaluations. Without,
//! it is OWL-QN (Andrew and Gao, 2007), which is L-BFGS when there is no L1 penalty.

use std::collections::VecDeque;

use crate::algebra::{add_scaled, dot};
use crate::least_squares::Problem;

/// The steps from which L-BFGS estimates curvature.
const MEMORY: usize = 10;
/// L-BFGS also stops when this many steps have together gained less than the tolerance.
const PATIENCE: usize = 20;
/// A relative change in the objective that rounding alone may cause.
const NOISE: f64 = 1e-14;
/// The share of the promised fall that a step must deliver.
const SUFFICIENT: f64 = 1e-4;
const MAX_HALVINGS: usize = 60;

/// The smooth part at a point.
#[derive(Clone, Debug)]
pub struct Evaluation {
    /// Its value.
    pub value: f64,
    /// Its gradient.
    pub gradient: Vec<f64>,
    /// Its Hessian, for [`Method::Newton`].
    pub hessian: Vec<f64>,
}

/// How steps are chosen, and when they stop.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Method {
    /// Stops when the next step promises less than the square of the tolerance, relative to the first value.
    Newton,
    /// Stops when no slope exceeds the tolerance, or twenty steps gain less than it, relative to the first value.
    Lbfgs,
}

/// Where a search ended.
#[derive(Clone, Debug)]
pub struct Minimum {
    /// The point.
    pub point: Vec<f64>,
    /// The last evaluation, which is at or next to the point.
    pub last: Evaluation,
    /// The objective at the start and after each step.
    pub history: Vec<f64>,
    /// Whether the tolerance, or the limit of precision, was reached.
    pub converged: bool,
}

/// The slope of the whole objective in the direction in which it falls fastest.
fn steepest(point: &[f64], gradient: &[f64], l1: &[f64]) -> Vec<f64> {
    let slope = |((&x, &slope), &l1): ((&f64, &f64), &f64)| match x {
        0.0 => (slope.abs() - l1).max(0.0).copysign(slope),
        _ => slope + l1.copysign(x),
    };
    point.iter().zip(gradient).zip(l1).map(slope).collect()
}

fn largest(values: &[f64]) -> f64 {
    values.iter().fold(0.0, |most, value| most.max(value.abs()))
}

/// The step to the minimum of the quadratic model, and its squared length in the Hessian's measure.
fn newton_step(point: &[f64], at: &Evaluation, l1: &[f64]) -> (Vec<f64>, f64) {
    let size = point.len();
    let floor = (0..size).fold(1e-200f64, |most, j| most.max(1e-13 * at.hessian[j * size + j]));
    let units: Vec<f64> = (0..size).map(|j| at.hessian[j * size + j].max(floor).sqrt()).collect();
    let entry = |cell: usize| match (cell / size, cell % size) {
        (i, j) if i == j => 1.0,
        (i, j) => at.hessian[cell] / units[i] / units[j],
    };
    let matrix: Vec<f64> = (0..size * size).map(entry).collect();
    let times = |vector: &[f64]| matrix.chunks_exact(size).map(|row| dot(row, vector)).collect::<Vec<f64>>();
    // Solving for the step keeps its precision, but an L1 penalty is about the point.
    let is_smooth = l1.iter().all(|&penalty| penalty == 0.0);
    let from: Vec<f64> = point.iter().zip(&units).map(|(x, unit)| if is_smooth { 0.0 } else { x * unit }).collect();
    let target =
        times(&from).iter().zip(&at.gradient).zip(&units).map(|((pull, slope), unit)| pull - slope / unit).collect();
    let l1 = l1.iter().zip(&units).map(|(penalty, unit)| penalty / unit).collect();
    let solved = Problem { matrix: matrix.clone(), target, l1 }.solve(100, 0.0).coefficients;
    let scaled: Vec<f64> = solved.iter().zip(&from).map(|(to, from)| to - from).collect();
    let step = |j: usize| if solved[j] == 0.0 && !is_smooth { -point[j] } else { scaled[j] / units[j] };
    ((0..size).map(step).collect(), dot(&scaled, &times(&scaled)))
}

/// Each recent step, the change of the gradient along it, and their product.
type Memory = VecDeque<(Vec<f64>, Vec<f64>, f64)>;

fn quasi_newton_step(slopes: &[f64], memory: &Memory, l1: &[f64]) -> Vec<f64> {
    let (mut step, mut shares): (Vec<f64>, Vec<f64>) = (slopes.iter().map(|slope| -slope).collect(), vec![]);
    for (moved, change, product) in memory.iter().rev() {
        shares.push(dot(moved, &step) / product);
        add_scaled(&mut step, -shares[shares.len() - 1], change);
    }
    let scale = memory
        .back()
        .map_or_else(|| 1.0 / dot(slopes, slopes).sqrt(), |(_, change, product)| product / dot(change, change));
    step.iter_mut().for_each(|entry| *entry *= scale);
    for ((moved, change, product), share) in memory.iter().zip(shares.into_iter().rev()) {
        let back = dot(change, &step) / product;
        add_scaled(&mut step, share - back, moved);
    }
    step.iter_mut()
        .zip(slopes)
        .zip(l1)
        .filter(|((entry, slope), l1)| **l1 > 0.0 && **entry * **slope >= 0.0)
        .for_each(|((entry, _), _)| *entry = 0.0);
    step
}

/// Searches from `point`. `l1` has the penalty of each coordinate.
pub fn minimise<E>(
    method: Method,
    mut point: Vec<f64>,
    l1: &[f64],
    (max_steps, tolerance): (usize, f64),
    mut evaluate: impl FnMut(&[f64]) -> Result<Evaluation, E>,
) -> Result<Minimum, E> {
    let objective =
        |point: &[f64], at: &Evaluation| at.value + crate::algebra::sum_pairs(point, l1, |x, l1| x.abs() * l1);
    let (mut last, mut memory, mut earlier_promise) = (evaluate(&point)?, Memory::new(), f64::INFINITY);
    let mut history = vec![objective(&point, &last)];
    let converged = 'search: loop {
        let (first, value, slopes) = (history[0], history[history.len() - 1], steepest(&point, &last.gradient, l1));
        if !value.is_finite() || point.is_empty() {
            break value.is_finite();
        }
        let (step, promise) = if method == Method::Newton {
            let (step, promise) = newton_step(&point, &last, l1);
            let is_stuck = promise <= NOISE * value && promise >= earlier_promise;
            if promise <= tolerance.powi(2).max(1e-28) * first || is_stuck {
                add_scaled(&mut point, 1.0, &step);
                break true;
            }
            (step, promise)
        } else {
            let gained = history.iter().nth_back(PATIENCE).map(|earlier| earlier - value);
            if largest(&slopes) <= tolerance * first || gained.is_some_and(|gained| gained <= tolerance * first) {
                break true;
            }
            let step = quasi_newton_step(&slopes, &memory, l1);
            let promise = -dot(&step, &slopes);
            if promise <= NOISE * value {
                break true;
            }
            (step, promise)
        };
        if history.len() > max_steps {
            break false;
        }
        earlier_promise = promise;

        for length in (0..MAX_HALVINGS as i32).map(|halvings| 0.5f64.powi(halvings)) {
            // OWL-QN stops a penalised coordinate at 0 rather than let it cross.
            let advance = |((&x, step), &l1): ((&f64, &f64), &f64)| match x + length * step {
                next if method == Method::Lbfgs && l1 > 0.0 && next * x < 0.0 => 0.0,
                next => next,
            };
            let next: Vec<f64> = point.iter().zip(&step).zip(l1).map(advance).collect();
            let there = evaluate(&next)?;
            let reached = objective(&next, &there);
            if reached <= value - SUFFICIENT * length * promise + NOISE * value {
                let difference = |a: &[f64], b: &[f64]| a.iter().zip(b).map(|(a, b)| a - b).collect::<Vec<f64>>();
                let (moved, change) = (difference(&next, &point), difference(&there.gradient, &last.gradient));
                let product = dot(&moved, &change);
                memory.extend((product > 0.0).then_some((moved, change, product)));
                memory.drain(..memory.len().saturating_sub(MEMORY));
                (point, last) = (next, there);
                history.push(reached);
                continue 'search;
            }
        }
        break false;
    };
    Ok(Minimum { point, last, history, converged })
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn both_methods_find_a_lasso_optimum() {
        let hessian = vec![2.0, 1.0, 1.0, 2.0];
        for method in [Method::Newton, Method::Lbfgs] {
            let found = minimise::<()>(method, vec![-3.0, 4.0], &[1.0, 1.0], (100, 1e-12), |x| {
                let pull = [dot(&hessian[..2], x), dot(&hessian[2..], x)];
                let value = 10.0 + dot(&pull, x) / 2.0 - 5.0 * x[0] - 2.5 * x[1];
                Ok(Evaluation { value, gradient: vec![pull[0] - 5.0, pull[1] - 2.5], hessian: hessian.clone() })
            });
            let Minimum { point, converged, .. } = found.unwrap();
            assert!(converged && (point[0] - 2.0).abs() < 1e-6 && point[1] == 0.0, "{method:?}: {point:?}");
        }
    }
}
