//! How likely points are under a mixture of Gaussians.

use std::f64::consts::TAU;

use serde::{Deserialize, Serialize};

use crate::algebra::whitening;
use crate::columns::{Columns, row_count};
use crate::cpu::vectorised;
use crate::exp::softmax;

/// Rows whose sums stay in registers.
const STEP: usize = 32;

#[derive(Clone, Debug, Serialize, Deserialize)]
struct Component {
    mean: Vec<f64>,
    whitening: Vec<Vec<f64>>,
    /// The logarithm of the weighted density at the mean.
    peak: f64,
}

/// A mixture, ready to score.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Mixture(Vec<Component>);

impl Mixture {
    /// From each component's weight, mean and covariance matrix; `None` if a matrix is not finite.
    pub fn new(weights: &[f64], means: &[Vec<f64>], covariances: &[Vec<f64>]) -> Option<Self> {
        let component = |((weight, mean), covariance): ((&f64, &Vec<f64>), &Vec<f64>)| {
            let (whitening, log_determinant) = whitening(covariance)?;
            let peak = weight.ln() - (mean.len() as f64 * TAU.ln() + log_determinant) / 2.0;
            Some(Component { mean: mean.clone(), whitening, peak })
        };
        weights.iter().zip(means).zip(covariances).map(component).collect::<Option<_>>().map(Self)
    }

    /// Each component's share of each point, one component after another; and the logarithm of each point's density.
    pub fn shares(&self, points: &Columns) -> (Vec<f64>, Vec<f64>) {
        let rows = row_count(points);
        let (mut scores, mut centred) = (vec![0.0; rows * self.0.len()], vec![[0.0; STEP]; points.len()]);
        vectorised(
            #[inline(always)]
            || {
                for (start, count) in (0..rows).step_by(STEP).map(|start| (start, STEP.min(rows - start))) {
                    for (component, scores) in self.0.iter().zip(scores.chunks_exact_mut(rows)) {
                        for ((centred, column), mean) in centred.iter_mut().zip(points).zip(&component.mean) {
                            centred.iter_mut().zip(&column[start..]).for_each(|(out, value)| *out = value - mean);
                        }
                        let mut distances = [0.0; STEP];
                        for axis in &component.whitening {
                            let mut along = [0.0; STEP];
                            for (centred, factor) in centred.iter().zip(axis) {
                                (0..STEP).for_each(|lane| along[lane] += factor * centred[lane]);
                            }
                            (0..STEP).for_each(|lane| distances[lane] += along[lane] * along[lane]);
                        }
                        for (score, distance) in scores[start..start + count].iter_mut().zip(distances) {
                            *score = component.peak - distance.min(f64::MAX) / 2.0;
                        }
                    }
                }
            },
        );
        let densities = softmax(&mut scores, rows);
        (scores, densities)
    }
}
