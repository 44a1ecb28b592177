//! What the scalers share: one affine map for each position of a vector.

use arrow::datatypes::{Field, Schema};
use tindra_kernels::columns::{Affine, rescale_to_rows};

use crate::vector::VectorInput;
use crate::{Result, Step};

pub(super) fn outputs(input: &Schema, input_col: &str, output_col: &str) -> Result<Vec<Field>> {
    Ok(vec![VectorInput::new(input, input_col)?.features.rescaled().field(output_col)])
}

/// Multiplies by `1 / scale`, or by 0 if the scale is 0.
pub(super) fn dividing(subtract: f64, scale: f64) -> Affine {
    Affine { subtract, multiply: if scale > 0.0 { 1.0 / scale } else { 0.0 }, add: 0.0 }
}

/// NaN passes through, so that a scaled vector can still go to a tree. Sparse vectors stay so unless `shifts`.
pub(super) fn steps(
    input: &Schema,
    [input_col, output_col]: [&str; 2],
    shifts: bool,
    maps: Vec<Affine>,
) -> Result<Vec<Step>> {
    let vectors = VectorInput::new(input, input_col)?.of_width(maps.len())?;
    let features = vectors.features.with_width(maps.len()).rescaled();
    Ok(vec![match vectors.is_sparse && !shifts {
        true => vectors.sparse_step(features.sparse_field(output_col), move |csr| {
            csr.indices.iter().zip(csr.values).map(|(&index, value)| value * maps[index as usize].multiply).collect()
        }),
        false => vectors.dense_step(features.field(output_col), move |columns| Ok(rescale_to_rows(columns, &maps))),
    }])
}
