//! Fits the scalers, in one pass.

use arrow::array::RecordBatch;
use arrow::datatypes::Schema;
use serde::{Deserialize, Serialize};
use tindra_core::DataFrame;
use tindra_core::pass::{Reduce, Scan};
use tindra_kernels::columns::extent;
use tindra_kernels::moments::{Moments, Order};
use tindra_model::Result;
use tindra_model::feature::{
    MinMaxScaler, MinMaxScalerModel, MinMaxScalerState, StandardScaler, StandardScalerModel, StandardScalerState,
};

use crate::Estimator;
use crate::examples::{Accept, Examples, Inputs, no_rows, output_schema, too_large};

/// The mean, variance and range of each feature.
#[derive(Serialize, Deserialize)]
pub(crate) struct Spread {
    pub moments: Moments,
    pub ranges: Vec<(f64, f64)>,
}

impl Spread {
    pub fn new(width: usize) -> Self {
        Self { moments: Moments::new(Order::Variances), ranges: vec![extent(&[]); width] }
    }

    pub fn add(&mut self, examples: &Examples) {
        self.moments.add(&examples.features.columns(), examples.weights.as_deref());
        self.widen(examples.features.0.iter().map(|column| extent(column)));
    }

    pub fn merge(&mut self, later: Self) {
        self.moments.merge(later.moments);
        self.widen(later.ranges.into_iter());
    }

    fn widen(&mut self, ranges: impl Iterator<Item = (f64, f64)>) {
        self.ranges
            .iter_mut()
            .zip(ranges)
            .for_each(|(ours, theirs)| *ours = (ours.0.min(theirs.0), ours.1.max(theirs.1)));
    }

    /// Fails unless there were rows, and their squares were finite.
    pub fn check(&self) -> Result<()> {
        if self.moments.weight() == 0.0 {
            return Err(no_rows());
        }
        if (0..self.ranges.len()).all(|j| self.moments.variance(j).is_finite()) { Ok(()) } else { Err(too_large()) }
    }

    fn of(frame: &DataFrame, column: &str) -> Result<Self> {
        let (inputs, selected) = Inputs::select(frame, column, None, None, Accept::Finite)?;
        let spread = selected.run_scan(&Measure(inputs))?;
        spread.check().map(|()| spread)
    }
}

#[derive(Serialize, Deserialize)]
struct Measure(Inputs);

impl Reduce for Measure {
    type Output = Spread;

    fn zero(&self) -> Spread {
        Spread::new(self.0.width())
    }

    fn merge(&self, spread: &mut Spread, later: Spread) -> Result<()> {
        spread.merge(later);
        Ok(())
    }
}

impl Scan for Measure {
    fn add(&self, spread: &mut Spread, batch: &RecordBatch) -> Result<()> {
        self.0.read(batch).map(|examples| spread.add(&examples))
    }
}

impl Estimator for StandardScaler {
    type Model = StandardScalerModel;

    fn output_schema(&self, input: &DataFrame) -> Result<Schema> {
        output_schema(self, input, [])
    }

    fn train(&self, frame: &DataFrame) -> Result<Self::Model> {
        let moments = Spread::of(frame, &self.input_col)?.moments;
        let of_feature = |j| (moments.mean(j), (moments.variance(j) * moments.sample_correction()).sqrt());
        let (mean, std) = (0..moments.width()).map(of_feature).unzip();
        Ok(Self::Model::new(self.clone(), StandardScalerState { mean, std }))
    }
}

impl Estimator for MinMaxScaler {
    type Model = MinMaxScalerModel;

    fn output_schema(&self, input: &DataFrame) -> Result<Schema> {
        output_schema(self, input, [])
    }

    fn train(&self, frame: &DataFrame) -> Result<Self::Model> {
        let (original_min, original_max) = Spread::of(frame, &self.input_col)?.ranges.into_iter().unzip();
        Ok(Self::Model::new(self.clone(), MinMaxScalerState { original_min, original_max }))
    }
}
