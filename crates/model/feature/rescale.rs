//! What the scalers share: one affine map for each position of a vector.

use arrow::datatypes::{Field, Schema};
use tindra_kernels::columns::{Affine, rescale_to_rows};

use crate::vector::{VectorInput, vector_array};
use crate::{Result, Step};

pub(super) fn outputs(input: &Schema, input_col: &str, output_col: &str) -> Result<Vec<Field>> {
    Ok(vec![VectorInput::new(input, input_col)?.features.rescaled().field(output_col)])
}

/// NaN passes through, so that a scaled vector can still go to a tree.
pub(super) fn steps(input: &Schema, input_col: &str, output_col: &str, maps: Vec<Affine>) -> Result<Vec<Step>> {
    let vectors = VectorInput::new(input, input_col)?.of_width(maps.len())?;
    let output = vectors.features.with_width(maps.len()).rescaled().field(output_col);
    Ok(vec![Step::from_vector(input_col, output, move |array| {
        vector_array(rescale_to_rows(&vectors.read(array)?.columns(), &maps), maps.len(), true)
    })])
}
