use arrow::datatypes::Schema;
use tindra_kernels::columns::to_rows;

use crate::param::Params;
use crate::vector::VectorInput;
use crate::{Error, Model, Result, Step};

super::one_column! {
    /// Scales each vector to a norm of 1. A vector of zeros stays so, and a sparse one stays sparse.
    Normalizer {
        /// The power of the norm: 1 or more, or infinity for the largest absolute value.
        p: f64 = 2.0;
    }
    check = |&Normalizer { p, .. }: &Normalizer| match p >= 1.0 {
        true => Ok(()),
        false => Err(Error::parameter(format!("p must be 1 or more, not {p}"))),
    };
}

fn normalise(values: &mut [f64], p: f64) {
    let sizes = || values.iter().map(|value| value.abs());
    let largest = || sizes().fold(0.0, f64::max);
    let plain = match p {
        1.0 => sizes().sum(),
        2.0 => tindra_kernels::algebra::dot(values, values).sqrt(),
        f64::INFINITY => largest(),
        _ => 0.0,
    };
    // Dividing by the largest value first keeps the powers from overflowing or vanishing.
    let norm = match (1e-140..1e140).contains(&plain) {
        true => plain,
        false => Some(largest())
            .filter(|&unit| unit > 0.0)
            .map_or(1.0, |unit| unit * sizes().map(|size| (size / unit).powf(p)).sum::<f64>().powf(1.0 / p)),
    };
    values.iter_mut().for_each(|value| *value /= norm);
}

impl Model for Normalizer {
    fn steps(&self, input: &Schema) -> Result<Vec<Step>> {
        self.check()?;
        let (vectors, p) = (VectorInput::new(input, &self.input_col)?.finite(), self.p);
        let features = vectors.features.clone().rescaled();
        Ok(vec![match vectors.is_sparse {
            true => vectors.sparse_step(features.sparse_field(&self.output_col), move |csr| {
                let mut values = csr.values.to_vec();
                csr.offsets.windows(2).for_each(|ends| normalise(&mut values[ends[0] as usize..ends[1] as usize], p));
                values
            }),
            false => vectors.dense_step(features.field(&self.output_col), move |columns| {
                let mut rows = to_rows(columns);
                rows.chunks_exact_mut(columns.len()).for_each(|row| normalise(row, p));
                Ok(rows)
            }),
        }])
    }
}
