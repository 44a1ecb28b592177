use arrow::datatypes::Schema;
use tindra_kernels::columns::to_rows;

use crate::param::Params;
use crate::vector::VectorInput;
use crate::{Error, Model, Result, Step, schema};

super::each_column! {
    /// Gives 1 for a value above a threshold, and 0 for any other, for NaN and for a null number. It takes numbers or
    /// vectors; sparse ones stay sparse unless the threshold is negative.
    Binarizer {
        /// The threshold of every column.
        threshold: f64 = 0.0, Finite;
        /// A threshold for each of `input_cols`, in place of `threshold`.
        thresholds: Vec<f64> = Vec::<f64>::new(), Finite;
    }
    check = |stage: &Binarizer| match stage.thresholds.len() {
        count if count == 0 || count == stage.columns().count() && stage.threshold == 0.0 => Ok(()),
        _ => Err(Error::parameter("set threshold, or else thresholds with one for each input column")),
    };
}

impl Model for Binarizer {
    fn steps(&self, input: &Schema) -> Result<Vec<Step>> {
        self.check()?;
        let step = |(nth, (column, output)): (usize, (&String, &String))| {
            let (threshold, field) =
                (self.thresholds.get(nth).copied().unwrap_or(self.threshold), schema::find(input, column)?);
            let binary = move |value: &f64| f64::from(*value > threshold);
            if schema::is_number(field.data_type()) {
                let output = schema::number_field(output);
                return Ok(Step::from_number(column, output, move |value| {
                    Ok(Some(value.as_ref().map_or(0.0, binary)))
                }));
            }
            if !schema::is_vector(field.data_type()) {
                return Err(schema::wrong_type(field, "numbers or vectors"));
            }
            let vectors = VectorInput::new(input, column)?;
            let features = vectors.features.clone().rescaled();
            Ok(match vectors.is_sparse && threshold >= 0.0 {
                true => vectors
                    .sparse_step(features.sparse_field(output), move |csr| csr.values.iter().map(binary).collect()),
                false => vectors.dense_step(features.field(output), move |columns| {
                    Ok(to_rows(columns).into_iter().map(|value| binary(&value)).collect())
                }),
            })
        };
        self.columns().enumerate().map(step).collect()
    }
}
