//! Fits the scalers that need one pass.

use arrow::array::RecordBatch;
use arrow::datatypes::Schema;
use serde::{Deserialize, Serialize};
use tindra_core::DataFrame;
use tindra_core::pass::{Reduce, Scan};
use tindra_kernels::spread::Spread;
use tindra_model::Result;
use tindra_model::feature::{
    MaxAbsScaler, MaxAbsScalerModel, MaxAbsScalerState, MinMaxScaler, MinMaxScalerModel, MinMaxScalerState,
    StandardScaler, StandardScalerModel, StandardScalerState,
};

use crate::Estimator;
use crate::examples::{Accept, Inputs, no_rows, output_schema, too_large};

/// Fails unless there were rows, and their squares were finite.
pub(crate) fn check_spread(spread: &Spread) -> Result<()> {
    if spread.weight() == 0.0 {
        return Err(no_rows());
    }
    if (0..spread.width()).all(|j| spread.variance(j).is_finite()) { Ok(()) } else { Err(too_large()) }
}

#[derive(Serialize, Deserialize)]
struct Measure {
    inputs: Inputs,
    with_ranges: bool,
}

impl Reduce for Measure {
    type Output = Spread;

    fn zero(&self) -> Spread {
        Spread::new(self.inputs.width(), self.with_ranges)
    }

    fn merge(&self, spread: &mut Spread, later: Spread) -> Result<()> {
        spread.merge(later);
        Ok(())
    }
}

impl Scan for Measure {
    fn add(&self, spread: &mut Spread, batch: &RecordBatch) -> Result<()> {
        self.inputs.read_any(batch).map(|examples| spread.add(&examples.features.view(), None))
    }
}

/// What `of_feature` makes of each feature of a column.
fn measure<T, C: FromIterator<T>>(
    frame: &DataFrame,
    column: &str,
    with_ranges: bool,
    of_feature: impl Fn(&Spread, usize) -> T,
) -> Result<C> {
    let (inputs, selected) = Inputs::select(frame, column, None, None, Accept::Finite)?;
    let spread = selected.run_scan(&Measure { inputs, with_ranges })?;
    // A range needs no squares.
    if !with_ranges
        || spread.weight() == 0.0
        || (0..spread.width()).any(|j| (spread.range(j).1 - spread.range(j).0).is_infinite())
    {
        check_spread(&spread)?;
    }
    Ok((0..spread.width()).map(|j| of_feature(&spread, j)).collect())
}

impl Estimator for StandardScaler {
    type Model = StandardScalerModel;

    fn output_schema(&self, input: &DataFrame) -> Result<Schema> {
        output_schema(self, input, [])
    }

    fn train(&self, frame: &DataFrame) -> Result<Self::Model> {
        let (mean, std) = measure(frame, &self.input_col, false, |spread, j| (spread.mean(j), spread.sample_std(j)))?;
        Ok(Self::Model::new(self.clone(), StandardScalerState { mean, std }))
    }
}

impl Estimator for MinMaxScaler {
    type Model = MinMaxScalerModel;

    fn output_schema(&self, input: &DataFrame) -> Result<Schema> {
        output_schema(self, input, [])
    }

    fn train(&self, frame: &DataFrame) -> Result<Self::Model> {
        let (original_min, original_max) = measure(frame, &self.input_col, true, Spread::range)?;
        Ok(Self::Model::new(self.clone(), MinMaxScalerState { original_min, original_max }))
    }
}

impl Estimator for MaxAbsScaler {
    type Model = MaxAbsScalerModel;

    fn output_schema(&self, input: &DataFrame) -> Result<Schema> {
        output_schema(self, input, [])
    }

    fn train(&self, frame: &DataFrame) -> Result<Self::Model> {
        let max_abs =
            measure(frame, &self.input_col, true, |spread, j| spread.range(j).0.abs().max(spread.range(j).1.abs()))?;
        Ok(Self::Model::new(self.clone(), MaxAbsScalerState { max_abs }))
    }
}

tindra_core::register! { scan: Measure; }
