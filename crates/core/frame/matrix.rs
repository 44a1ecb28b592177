//! Vectors and ndarray arrays to and from columns.

use ndarray::{Array2, ArrayView2};
use tindra_kernels::columns::to_rows;
use tindra_model::vector::{Matrix, VectorInput, number_array, numbers};
use tindra_model::{Error, Result, names, schema};

use super::DataFrame;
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
        let names: Vec<S> = names.into_iter().collect();
        let vectors = VectorInput::new(&self.schema(), column)?.of_width(names.len())?;
        names.iter().enumerate().try_fold(self.clone(), |frame, (position, name)| {
            let vectors = vectors.clone();
            let step =
                vectors.dense_step(schema::number_field(name.as_ref()), move |columns| Ok(columns[position].to_vec()));
            frame.apply("vector_to_columns", step)
        })
    }
}
