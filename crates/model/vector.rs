//! Vector and number columns as the slices that kernels take, and back.

use std::sync::Arc;

use arrow::array::{Array, ArrayRef, AsArray, FixedSizeListArray, Float64Array, ListArray};
use arrow::buffer::{OffsetBuffer, ScalarBuffer};
use arrow::compute::cast;
use arrow::datatypes::{DataType, Field, Float64Type};
use serde::{Deserialize, Serialize};
use tindra_kernels::columns::{first_non_finite, from_rows, to_rows};

use crate::schema::{self, Features};
use crate::sparse::Sparse;
use crate::{Error, Result};

/// A column of numbers as doubles, with NaN for null. Doubles without nulls are not copied.
pub fn numbers(array: &dyn Array) -> Result<ScalarBuffer<f64>> {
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
pub fn describe_invalid(array: &dyn Array, row: usize, value: f64) -> &'static str {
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

/// A batch of dense vectors, held column by column.
#[derive(Clone, Debug)]
pub struct Matrix(pub Vec<ScalarBuffer<f64>>);

impl Matrix {
    /// Reads a column of lists or of sparse vectors, or a struct with one column of doubles for each position.
    /// Null elements become NaN, and so does all of a null vector if `allow_null`.
    pub fn read(array: &dyn Array, name: &str, allow_null: bool) -> Result<Self> {
        let problem = |what: String| Error::data(format!("column {name:?} has {what}"));
        if schema::is_sparse(array.data_type()) {
            let dense = Sparse::read(array.as_struct(), name, allow_null)?.to_dense(name)?;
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
    width: Option<usize>,
}

impl VectorInput {
    /// Finds the column.
    pub fn new(input: &arrow::datatypes::Schema, name: &str) -> Result<Self> {
        let features = Features::of(schema::find_vectors(input, name)?);
        Ok(Self { name: name.into(), width: features.width(), features })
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
            Some(width) if width != found => Err(Error::schema(format!(
                "column {:?} has vectors of length {found}, but {width} were expected; give every row the same features",
                self.name
            ))),
            _ => Ok(()),
        }
    }

    /// Reads a non-empty batch, in which NaN stands for a missing value.
    pub fn read(&self, array: &dyn Array) -> Result<Matrix> {
        let matrix = Matrix::read(array, &self.name, false)?;
        self.check_width(matrix.width())?;
        Ok(matrix)
    }

    /// Reads a non-empty batch of finite values.
    pub fn read_finite(&self, array: &dyn Array) -> Result<Matrix> {
        let matrix = self.read(array)?;
        for (position, column) in matrix.0.iter().enumerate() {
            if let Some(row) = first_non_finite(column) {
                return Err(Error::data(format!(
                    "feature {:?} of column {:?} has {}, which only trees accept; fill it, or drop those rows with a \
                     VectorAssembler whose handle_invalid is \"skip\"",
                    self.features.names(matrix.width())[position],
                    self.name,
                    if column[row].is_nan() { "a NaN or null" } else { "an infinite value" },
                )));
            }
        }
        Ok(matrix)
    }
}
