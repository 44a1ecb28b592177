//! Small training sets.

use proptest::prelude::*;
use tindra::ml::sparse::Sparse;
use tindra::ml::vector::Matrix;
use tindra::ndarray::{Array1, Array2};
use tindra::prelude::*;

use crate::support::*;

#[derive(Clone, Debug)]
pub struct Sample {
    pub x: Array2<f64>,
    pub y: Array1<f64>,
    pub weights: Array1<f64>,
    pub partitions: usize,
    pub seed: u64,
}

pub fn samples() -> impl Strategy<Value = Sample> {
    (20..400usize, 1..9usize, 1..6usize, 0..1000u64).prop_map(|(rows, width, partitions, seed)| {
        let draws = Array2::from_shape_vec((rows, width), uniform(seed, rows * width)).unwrap();
        // Correlated columns, of unlike scales and offsets.
        let x = Array2::from_shape_fn((rows, width), |(i, j)| {
            (draws[(i, j)] + 0.7 * draws[(i, 0)]) * 3f64.powi(j as i32 - 3) + j as f64
        });
        let y = draws.dot(&Array1::from(uniform(seed + 1, width))) + Array1::from(uniform(seed + 2, rows)) * 0.3 + 2.0;
        Sample { x, y, weights: Array1::from(uniform(seed + 3, rows)) + 1.0, partitions, seed }
    })
}

impl Sample {
    pub fn frame(&self) -> DataFrame {
        let rank = |y: f64| self.y.iter().filter(|&&other| other < y).count();
        let bands = |count: usize| column(self.y.iter().map(|&y| (count * rank(y) / self.y.len()) as f64));
        let matrix = Matrix(self.x.columns().into_iter().map(|values| values.to_vec().into()).collect());
        let rows = table([
            ("sparse", Sparse::from_dense(&matrix).and_then(Sparse::into_array).unwrap()),
            ("above", bands(2)),
            ("third", bands(3)),
            ("features", column(self.x.rows().into_iter().map(|row| row.to_vec()))),
            ("label", column(self.y.to_vec())),
            ("class", column(self.y.iter().map(|y| (2.0 * y).abs().floor()))),
            ("weight", column(self.weights.to_vec())),
            ("row", column(0..self.y.len() as i64)),
        ]);
        partitioned(&session(), &rows, self.partitions)
    }

    pub fn residuals(&self, model: &LinearRegressionModel) -> Array1<f64> {
        &self.y - Array1::from(values::<f64>(&model.transform(&self.frame()).unwrap(), "prediction"))
    }
}
