//! Sparse vectors: a column of structs with a `size`, ascending `indices` and their `values`.

use std::sync::{Arc, LazyLock};

use arrow::array::{Array, ArrayRef, AsArray, Int32Array, ListArray, StructArray};
use arrow::buffer::{OffsetBuffer, ScalarBuffer};
use arrow::compute::{CastOptions, cast_with_options};
use arrow::datatypes::{DataType, Field, FieldRef, Fields, Int32Type};
use tindra_kernels::view::{Csr, View};

use crate::vector::{Matrix, number_array, numbers};
use crate::{Error, Result};

/// The longest sparse vector.
pub const MAX_WIDTH: usize = 1 << 28;
/// The longest sparse vector that a stage which needs every position will spell out.
const MAX_DENSE_WIDTH: usize = 10_000;

static ITEMS: LazyLock<[FieldRef; 2]> =
    LazyLock::new(|| [DataType::Int32, DataType::Float64].map(|item| Arc::new(Field::new_list_field(item, true))));

static PARTS: LazyLock<Fields> = LazyLock::new(|| {
    let [indices, values] = ITEMS.clone().map(DataType::List);
    [("size", DataType::Int32), ("indices", indices), ("values", values)]
        .into_iter()
        .map(|(name, data_type)| Field::new(name, data_type, true))
        .collect()
});

/// The type of the sparse vectors that stages make.
pub fn data_type() -> DataType {
    DataType::Struct(PARTS.clone())
}

/// A batch of sparse vectors, held row by row.
#[derive(Clone, Debug)]
pub struct Sparse {
    width: usize,
    /// Starts at 0.
    offsets: OffsetBuffer<i32>,
    indices: ScalarBuffer<i32>,
    values: ScalarBuffer<f64>,
}

/// Makes a [`Sparse`] a row at a time.
pub struct SparseBuilder {
    offsets: Vec<usize>,
    indices: Vec<i32>,
    values: Vec<f64>,
}

impl Default for SparseBuilder {
    fn default() -> Self {
        Self { offsets: vec![0], indices: vec![], values: vec![] }
    }
}

impl SparseBuilder {
    /// Adds an entry to the current row, at a higher index than those before it. A zero is left out.
    #[inline]
    pub fn push(&mut self, index: usize, value: f64) {
        if value != 0.0 {
            self.indices.push(index as i32);
            self.values.push(value);
        }
    }

    /// Ends the current row.
    #[inline]
    pub fn end_row(&mut self) {
        self.offsets.push(self.values.len());
    }

    /// The rows, as vectors of length `width`.
    pub fn finish(self, width: usize) -> Result<Sparse> {
        if i32::try_from(self.values.len()).is_err() {
            return Err(Error::data("a batch of sparse vectors has over 2^31 values; use fewer features"));
        }
        let offsets = OffsetBuffer::new(self.offsets.into_iter().map(|offset| offset as i32).collect());
        Ok(Sparse { width, offsets, indices: self.indices.into(), values: self.values.into() })
    }
}

impl Sparse {
    /// Reads and checks a column of structs, which may be Spark's: there a row without indices is dense.
    /// A null vector has no entries if `allow_null`.
    pub fn read(array: &StructArray, name: &str, allow_null: bool) -> Result<Self> {
        let problem = |what: String| Error::data(format!("column {name:?} has {what}"));
        if array.null_count() > 0 && !allow_null {
            return Err(problem("a null in place of a vector; drop those rows first".into()));
        }
        let part = |field: &FieldRef| {
            let part = array.column_by_name(field.name()).ok_or_else(|| problem(format!("no {}", field.name())))?;
            let strict = CastOptions { safe: false, ..CastOptions::default() };
            match part.data_type() == field.data_type() {
                true => Ok(part.clone()),
                false => {
                    cast_with_options(part, field.data_type(), &strict).map_err(|cause| problem(cause.to_string()))
                }
            }
        };
        let (sizes, indices, values) = (part(&PARTS[0])?, part(&PARTS[1])?, part(&PARTS[2])?);
        let (sizes, indices, values) =
            (sizes.as_primitive::<Int32Type>(), indices.as_list::<i32>(), values.as_list::<i32>());
        let (positions, items) = (indices.values().as_primitive::<Int32Type>(), numbers(values.values())?);
        let span = |lists: &ListArray, row: usize| lists.offsets()[row] as usize..lists.offsets()[row + 1] as usize;

        let mut width = None;
        for row in (0..array.len()).filter(|&row| array.is_valid(row)) {
            let (stored, listed) = (span(values, row).len(), &positions.values()[span(indices, row)]);
            let size = if indices.is_null(row) { stored } else { sizes.value(row) as usize };
            if *width.get_or_insert(size) != size {
                let first = width.unwrap_or_default();
                return Err(problem(format!("vectors of lengths {first} and {size}; all must have one length")));
            }
            let ascends = listed.is_sorted_by(|a, b| a < b);
            let fits = [listed.first(), listed.last()].into_iter().flatten().all(|&index| (index as usize) < size);
            if indices.is_valid(row) && !(listed.len() == stored && ascends && fits && positions.null_count() == 0) {
                return Err(problem("a sparse vector whose indices do not ascend below its size, one a value".into()));
            }
        }
        let Some(width @ ..=MAX_WIDTH) = width else {
            return Err(problem(format!("vectors that are null or longer than {MAX_WIDTH}; drop those rows")));
        };

        if array.null_count() + indices.null_count() == 0 {
            let (first, count) = (values.offsets()[0], (values.offsets()[array.len()] - values.offsets()[0]) as usize);
            let offsets = match first {
                0 => values.offsets().clone(),
                _ => OffsetBuffer::from_lengths(values.offsets().lengths()),
            };
            let indices = positions.values().slice(indices.offsets()[0] as usize, count);
            return Ok(Self { width, offsets, indices, values: items.slice(first as usize, count) });
        }
        let mut built = SparseBuilder::default();
        for row in 0..array.len() {
            let listed = indices.is_valid(row).then(|| &positions.values()[span(indices, row)]);
            for (nth, &value) in items[span(values, row)].iter().enumerate().filter(|_| array.is_valid(row)) {
                built.push(listed.map_or(nth, |listed| listed[nth] as usize), value);
            }
            built.end_row();
        }
        built.finish(width)
    }

    /// The entries of a dense batch that are not 0.
    pub fn from_dense(matrix: &Matrix) -> Result<Self> {
        let mut built = SparseBuilder::default();
        for row in 0..matrix.rows() {
            matrix.0.iter().enumerate().for_each(|(index, column)| built.push(index, column[row]));
            built.end_row();
        }
        built.finish(matrix.width())
    }

    /// The same entries with other values.
    pub(crate) fn with_values(&self, values: Vec<f64>) -> Self {
        Self { values: values.into(), ..self.clone() }
    }

    /// The vectors as slices.
    pub fn csr(&self) -> Csr<'_> {
        Csr { width: self.width, offsets: &self.offsets, indices: &self.indices, values: &self.values }
    }

    /// The vectors as a column.
    pub fn into_array(self) -> Result<ArrayRef> {
        let sizes = Int32Array::from_value(self.width as i32, self.rows());
        let list = |item: &FieldRef, items: ArrayRef| -> Result<ArrayRef> {
            Ok(Arc::new(ListArray::try_new(item.clone(), self.offsets.clone(), items, None)?))
        };
        let indices = list(&ITEMS[0], Arc::new(Int32Array::new(self.indices.clone(), None)))?;
        let parts = vec![Arc::new(sizes), indices, list(&ITEMS[1], number_array(self.values.clone()))?];
        Ok(Arc::new(StructArray::try_new(PARTS.clone(), parts, None)?))
    }

    /// The length of the vectors.
    pub fn width(&self) -> usize {
        self.width
    }

    /// The number of vectors.
    pub fn rows(&self) -> usize {
        self.offsets.len() - 1
    }

    /// The index and the value of each stored entry of one vector.
    #[inline]
    pub fn entries(&self, row: usize) -> impl Iterator<Item = (usize, f64)> + Clone {
        self.csr().entries(row)
    }
}

/// Vectors with every position spelt out. `name` is their column.
pub(crate) fn to_dense(csr: Csr, name: &str) -> Result<Matrix> {
    let (width, rows) = (csr.width, csr.rows());
    if width > MAX_DENSE_WIDTH {
        return Err(Error::schema(format!(
            "column {name:?} has sparse vectors of length {width}, but this needs them dense, which is limited \
             to {MAX_DENSE_WIDTH}; use fewer features, or a linear model"
        )));
    }
    let mut by_column = vec![0.0; width * rows];
    View::Sparse(csr).for_each(|row, index, value| by_column[index * rows + row] = value);
    let by_column = ScalarBuffer::from(by_column);
    Ok(Matrix((0..width).map(|j| by_column.slice(j * rows, rows)).collect()))
}
