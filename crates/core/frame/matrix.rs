//! Vectors and ndarray arrays to and from columns.

use std::sync::Arc;

use arrow::datatypes::Schema;
use ndarray::{Array2, ArrayView2};
use serde::{Deserialize, Serialize};
use tindra_kernels::columns::to_rows;
use tindra_model::vector::{Matrix, VectorInput, number_array, numbers};
use tindra_model::{Error, Result, Step, names, schema};

use super::{DataFrame, MakeSteps};
use crate::Session;

impl Session {
    /// A frame with one named column of doubles for each column of `array`.
    pub fn from_ndarray<S: AsRef<str>>(
        &self,
        array: ArrayView2<f64>,
        names: impl IntoIterator<Item = S>,
    ) -> Result<DataFrame> {
        let names: Vec<S> = names.into_iter().collect();
        if names.len() != array.ncols() {
            return Err(Error::parameter(format!(
                "the array has {} columns, but the names are {}",
                array.ncols(),
                names::list(&names)
            )));
        }
        self.from_columns(
            names.into_iter().zip(array.columns().into_iter().map(|values| number_array(values.to_vec()))),
        )
    }
}

impl DataFrame {
    /// All rows as a matrix, with NaN for null. Every column must hold numbers or vectors, which take a column for
    /// each position.
    pub fn to_ndarray(&self) -> Result<Array2<f64>> {
        let fields = self.schema();
        if let Some(field) = fields
            .fields()
            .iter()
            .find(|field| !schema::is_number(field.data_type()) && !schema::is_vector(field.data_type()))
        {
            return Err(schema::wrong_type(field, "numbers or vectors"));
        }
        let all = arrow::compute::concat_batches(&fields, &self.collect()?)?;
        let mut matrix = Matrix(vec![]);
        for (values, field) in all.columns().iter().zip(fields.fields()) {
            match (schema::is_number(field.data_type()), all.num_rows()) {
                (true, _) => matrix.0.push(numbers(values)?),
                (false, 0) => matrix.0.resize(matrix.width() + schema::width(field).unwrap_or(0), Default::default()),
                (false, _) => matrix.0.extend(Matrix::read(values, field.name(), true)?.0),
            }
        }
        Array2::from_shape_vec((all.num_rows(), matrix.width()), to_rows(&matrix.columns()))
            .map_err(|cause| Error::data(cause.to_string()))
    }

    /// Adds a column for each position of a vector column. `VectorAssembler` does the reverse.
    pub fn vector_to_columns<S: AsRef<str>>(&self, column: &str, names: impl IntoIterator<Item = S>) -> Result<Self> {
        let names = names.into_iter().map(|name| name.as_ref().into()).collect();
        self.apply_all("vector_to_columns", Positions { column: column.into(), names })
    }
}

#[derive(Serialize, Deserialize)]
struct Positions {
    column: String,
    names: Vec<String>,
}

impl MakeSteps for Positions {
    fn steps(self: Arc<Self>, input: &Schema) -> Result<Vec<Step>> {
        let vectors = VectorInput::new(input, &self.column)?.of_width(self.names.len())?;
        let step = |(position, name): (usize, &String)| {
            vectors.clone().dense_step(schema::number_field(name), move |columns| Ok(columns[position].to_vec()))
        };
        Ok(self.names.iter().enumerate().map(step).collect())
    }
}

crate::register! { steps: Positions; }
