//! Vector and number columns as the slices that kernels take, and back.

use std::sync::Arc;

use arrow::array::{Array, ArrayRef, AsArray, FixedSizeListArray, Float64Array, ListArray};
use arrow::buffer::{OffsetBuffer, ScalarBuffer};
use arrow::compute::cast;
use arrow::datatypes::{DataType, Field, Float64Type, Schema};
use ndarray::Array2;
use serde::{Deserialize, Serialize};
use tindra_kernels::columns::{first_non_finite, from_rows, to_rows};
use tindra_kernels::view::View;

use crate::schema::{self, Features};
use crate::sparse::{Sparse, to_dense};
use crate::{Error, Result};

/// A column of numbers as doubles, with NaN for null. Doubles without nulls are not copied.
pub fn numbers(array: &dyn Array) -> Result<ScalarBuffer<f64>> {
    if let Some(doubles) = array.as_primitive_opt::<Float64Type>().filter(|doubles| doubles.null_count() == 0) {
        return Ok(doubles.values().clone());
    }
    let doubles = cast(array, &DataType::Float64)?;
    let doubles = doubles.as_primitive::<Float64Type>();
    Ok(match doubles.null_count() {
        0 => doubles.values().clone(),
        _ => doubles.iter().map(|value| value.unwrap_or(f64::NAN)).collect(),
    })
}

/// A column of numbers that must all be finite. `role` says what the column is for.
pub fn finite_numbers(array: &dyn Array, role: &str, name: &str) -> Result<ScalarBuffer<f64>> {
    let values = numbers(array)?;
    match first_non_finite(&values) {
        None => Ok(values),
        Some(row) => Err(Error::data(format!(
            "the {role} column {name:?} has {}; drop or fill those rows first",
            describe_invalid(array, row, values[row])
        ))),
    }
}

/// Names a value that is null, NaN or infinite.
pub(crate) fn describe_invalid(array: &dyn Array, row: usize, value: f64) -> &'static str {
    match array.logical_nulls() {
        Some(nulls) if nulls.is_null(row) => "a null",
        _ if value.is_nan() => "a NaN",
        _ => "an infinite value",
    }
}

/// Doubles as a column.
pub fn number_array(values: impl Into<ScalarBuffer<f64>>) -> ArrayRef {
    Arc::new(Float64Array::new(values.into(), None))
}

/// Row-major values as a vector column; a fixed-size list if `fixed`.
pub fn vector_array(values: Vec<f64>, width: usize, fixed: bool) -> Result<ArrayRef> {
    let (item, rows) = (Arc::new(Field::new_list_field(DataType::Float64, true)), values.len() / width.max(1));
    Ok(if fixed {
        Arc::new(FixedSizeListArray::try_new(item, width as i32, number_array(values), None)?)
    } else {
        Arc::new(ListArray::try_new(item, OffsetBuffer::from_repeated_length(width, rows), number_array(values), None)?)
    })
}

/// Whether there are rows, and all have this length, which is not 0.
pub(crate) fn is_rectangle(rows: &[Vec<f64>], width: usize) -> bool {
    width > 0 && !rows.is_empty() && rows.iter().all(|row| row.len() == width)
}

pub(crate) fn to_matrix(rows: &[Vec<f64>]) -> Array2<f64> {
    Array2::from_shape_fn((rows.len(), rows.first().map_or(0, Vec::len)), |(i, j)| rows[i][j])
}

/// A batch of dense vectors, held column by column.
#[derive(Clone, Debug)]
pub struct Matrix(pub Vec<ScalarBuffer<f64>>);

impl Matrix {
    /// Reads a column of lists or of sparse vectors, or a struct with one column of doubles for each position.
    /// Null elements become NaN, and so does all of a null vector if `allow_null`.
    pub fn read(array: &dyn Array, name: &str, allow_null: bool) -> Result<Self> {
        let problem = |what: String| Error::data(format!("column {name:?} has {what}"));
        if schema::is_sparse(array.data_type()) {
            let dense = to_dense(Sparse::read(array.as_struct(), name, allow_null)?.csr(), name)?;
            let Some(nulls) = array.nulls().filter(|nulls| nulls.null_count() > 0) else { return Ok(dense) };
            let blank = |(&value, is_valid)| if is_valid { value } else { f64::NAN };
            return Ok(Self(dense.0.iter().map(|column| column.iter().zip(nulls).map(blank).collect()).collect()));
        }
        if let Some(columns) = array.as_struct_opt() {
            return Ok(Self(columns.columns().iter().map(|column| numbers(column)).collect::<Result<_>>()?));
        }
        if array.null_count() > 0 && !allow_null {
            return Err(problem("a null in place of a vector; drop those rows first".into()));
        }
        let (values, width) = match array.as_fixed_size_list_opt() {
            Some(lists) if lists.null_count() == 0 => (numbers(lists.values())?, lists.value_length() as usize),
            fixed => {
                let lists = cast(array, schema::vector_field("", None).data_type())?;
                let lists = lists.as_list::<i32>();
                let mut lengths = lists.offsets().lengths().enumerate().filter(|(row, _)| lists.is_valid(*row));
                let first = lengths.next().map(|(_, length)| length);
                let width = first.or(fixed.map(|lists| lists.value_length() as usize)).unwrap_or(0);
                if let Some((_, other)) = lengths.find(|(_, length)| *length != width) {
                    return Err(problem(format!("vectors of lengths {width} and {other}; all must have one length")));
                }
                let (items, mut values) = (numbers(lists.values())?, vec![f64::NAN; lists.len() * width]);
                for (row, out) in
                    values.chunks_exact_mut(width.max(1)).enumerate().filter(|(row, _)| lists.is_valid(*row))
                {
                    out.copy_from_slice(&items[lists.offsets()[row] as usize..][..width]);
                }
                (values.into(), width)
            }
        };
        if width == 0 {
            return Err(problem("null or empty vectors; drop those rows first".into()));
        }
        let by_column = ScalarBuffer::from(from_rows(&values, width));
        Ok(Self((0..width).map(|j| by_column.slice(j * array.len(), array.len())).collect()))
    }

    /// The vectors as a column; a fixed-size list if `fixed`.
    pub fn to_array(&self, fixed: bool) -> Result<ArrayRef> {
        vector_array(to_rows(&self.columns()), self.width(), fixed)
    }

    /// One slice for each position.
    pub fn columns(&self) -> Vec<&[f64]> {
        self.0.iter().map(|column| &column[..]).collect()
    }

    /// One vector.
    pub fn row(&self, row: usize) -> Vec<f64> {
        self.0.iter().map(|column| column[row]).collect()
    }

    /// The length of the vectors.
    pub fn width(&self) -> usize {
        self.0.len()
    }

    /// The number of vectors.
    pub fn rows(&self) -> usize {
        self.0.first().map_or(0, |column| column.len())
    }
}

/// A batch of vectors, in the form that their column has.
#[derive(Clone, Debug)]
pub enum Vectors {
    /// Every position.
    Dense(Matrix),
    /// The positions that are not 0.
    Sparse(Sparse),
}

impl Vectors {
    /// Reads any vector column; see [`Matrix::read`] and [`Sparse::read`].
    pub fn read(array: &dyn Array, name: &str, allow_null: bool) -> Result<Self> {
        match schema::is_sparse(array.data_type()) {
            true => Sparse::read(array.as_struct(), name, allow_null).map(Self::Sparse),
            false => Matrix::read(array, name, allow_null).map(Self::Dense),
        }
    }

    /// The vectors as slices.
    pub fn view(&self) -> View<'_> {
        match self {
            Self::Dense(matrix) => View::Dense(matrix.columns()),
            Self::Sparse(sparse) => View::Sparse(sparse.csr()),
        }
    }

    /// The heap bytes held.
    pub fn bytes(&self) -> usize {
        match self {
            Self::Dense(matrix) => 8 * matrix.rows() * matrix.width(),
            Self::Sparse(sparse) => 12 * sparse.csr().values.len() + 4 * sparse.rows(),
        }
    }

    /// The vectors with every position spelt out. `name` is their column.
    pub fn into_dense(self, name: &str) -> Result<Matrix> {
        match self {
            Self::Dense(matrix) => Ok(matrix),
            Self::Sparse(sparse) => to_dense(sparse.csr(), name),
        }
    }

    /// The vectors without their zeros.
    pub fn into_sparse(self) -> Result<Sparse> {
        match self {
            Self::Dense(matrix) => Sparse::from_dense(&matrix),
            Self::Sparse(sparse) => Ok(sparse),
        }
    }
}

/// A vector column that a stage reads, with what its error messages need.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct VectorInput {
    /// The column's name.
    pub name: String,
    /// Its positions.
    pub features: Features,
    /// Whether it holds sparse vectors.
    pub is_sparse: bool,
    width: Option<usize>,
    must_be_finite: bool,
}

impl VectorInput {
    /// Finds the column.
    pub fn new(input: &Schema, name: &str) -> Result<Self> {
        let field = schema::find_vectors(input, name)?;
        let (features, is_sparse) = (Features::of(field), schema::is_sparse(field.data_type()));
        Ok(Self { name: name.into(), width: features.width(), features, is_sparse, must_be_finite: false })
    }

    /// Refuses NaN, which otherwise stands for a missing value, and infinity.
    #[must_use]
    pub fn finite(self) -> Self {
        Self { must_be_finite: true, ..self }
    }

    /// Requires vectors of this length, now if the schema tells and otherwise as they are read.
    pub fn of_width(self, width: usize) -> Result<Self> {
        let found = self.width;
        let input = Self { width: Some(width), ..self };
        found.map_or(Ok(()), |found| input.check_width(found))?;
        Ok(input)
    }

    /// The length of the vectors, if it is known or required.
    pub fn width(&self) -> Option<usize> {
        self.width
    }

    fn check_width(&self, found: usize) -> Result<()> {
        match self.width {
            _ if found == 0 => {
                Err(Error::schema(format!("the vectors of column {:?} are empty; give them a feature", self.name)))
            }
            Some(width) if width != found => Err(Error::schema(format!(
                "column {:?} has vectors of length {found}, but {width} were expected; give every row the same features",
                self.name
            ))),
            _ => Ok(()),
        }
    }

    /// How a message names one of `width` positions.
    pub fn describe(&self, position: usize, width: usize) -> String {
        format!("feature {:?} of column {:?}", self.features.names(width)[position], self.name)
    }

    /// Fails unless the vectors are as required.
    pub(crate) fn check(&self, view: &View) -> Result<()> {
        self.check_width(view.width())?;
        match self.must_be_finite.then(|| view.find_refused(f64::is_finite)).flatten() {
            Some((_, position, value)) => Err(Error::data(format!(
                "{} has {}, which only trees accept; fill it with an Imputer, or drop those rows with a \
                 VectorAssembler whose handle_invalid is \"skip\"",
                self.describe(position, view.width()),
                if value.is_nan() { "a NaN or null" } else { "an infinite value" },
            ))),
            None => Ok(()),
        }
    }

    /// Reads a non-empty batch, in the form that it has.
    pub fn read_any(&self, array: &dyn Array) -> Result<Vectors> {
        let vectors = Vectors::read(array, &self.name, false)?;
        self.check(&vectors.view()).map(|()| vectors)
    }

    /// Reads a non-empty batch as dense vectors.
    pub fn read(&self, array: &dyn Array) -> Result<Matrix> {
        self.read_any(array)?.into_dense(&self.name)
    }
}
