//! The values of one record, which steps can compute on without the cost of building Arrow arrays.

use std::sync::Arc;

use arrow::array::{
    Array, ArrayRef, AsArray, BooleanArray, Int64Array, ListBuilder, RecordBatch, StringArray, StringBuilder,
    new_null_array,
};
use arrow::compute::{CastOptions, cast, cast_with_options};
use arrow::datatypes::{DataType, Field, Int64Type};
use tindra_kernels::view::{Csr, View};

use crate::feature::label_texts;
use crate::schema::{is_number, is_sparse, is_vector};
use crate::sparse::{MAX_WIDTH, SparseBuilder};
use crate::vector::{Vectors, number_array, numbers, vector_array};
use crate::{Error, Result};

/// One value of a record.
#[derive(Clone, Debug, Default, PartialEq)]
#[non_exhaustive]
pub enum Datum {
    /// No value.
    #[default]
    Null,
    /// True or false.
    Boolean(bool),
    /// A whole number.
    Integer(i64),
    /// A real number.
    Number(f64),
    /// Text. A date or any other single value is given and returned as its text.
    Text(String),
    /// A list of texts.
    Texts(Vec<String>),
    /// A dense vector.
    Vector(Vec<f64>),
    /// A sparse vector.
    Sparse(SparseVector),
}

/// One sparse vector.
#[derive(Clone, Debug, PartialEq)]
pub struct SparseVector {
    size: usize,
    offsets: [i32; 2],
    indices: Vec<i32>,
    values: Vec<f64>,
}

impl SparseVector {
    /// A vector of length `size` from its entries, whose indices must ascend.
    pub fn new(size: usize, entries: impl IntoIterator<Item = (usize, f64)>) -> Result<Self> {
        let (indices, values): (Vec<i32>, Vec<f64>) =
            entries.into_iter().map(|(index, value)| (index.min(MAX_WIDTH) as i32, value)).unzip();
        if size > MAX_WIDTH
            || !indices.is_sorted_by(|a, b| a < b)
            || indices.last().is_some_and(|&last| last as usize >= size)
        {
            return Err(Error::data(format!(
                "a sparse vector's indices must ascend below its size, of at most {MAX_WIDTH}"
            )));
        }
        Ok(Self { size, offsets: [0, indices.len() as i32], indices, values })
    }

    /// The length of the vector.
    pub fn size(&self) -> usize {
        self.size
    }

    /// The index and the value of each stored entry.
    pub fn entries(&self) -> impl Iterator<Item = (usize, f64)> {
        self.csr().entries(0)
    }

    pub(crate) fn csr(&self) -> Csr<'_> {
        Csr { width: self.size, offsets: &self.offsets, indices: &self.indices, values: &self.values }
    }

    pub(crate) fn with_values(&self, values: Vec<f64>) -> Self {
        Self { indices: self.indices.clone(), values, ..*self }
    }
}

macro_rules! from {
    ($($type:ty => $variant:ident),*) => {$(
        impl From<$type> for Datum {
            fn from(value: $type) -> Self {
                Self::$variant(value.into())
            }
        }
    )*};
}

from!(bool => Boolean, i32 => Integer, i64 => Integer, f64 => Number, &str => Text, String => Text);
from!(Vec<String> => Texts, Vec<f64> => Vector, SparseVector => Sparse);

impl<T: Into<Self>> From<Option<T>> for Datum {
    fn from(value: Option<T>) -> Self {
        value.map_or(Self::Null, T::into)
    }
}

impl Datum {
    /// The values of one row of a batch.
    pub fn record(batch: &RecordBatch, row: usize) -> Result<Vec<Self>> {
        if row >= batch.num_rows() {
            return Err(Error::parameter(format!("there is no row {row} in a batch of {}", batch.num_rows())));
        }
        batch
            .columns()
            .iter()
            .zip(batch.schema_ref().fields())
            .map(|(column, field)| Self::of(&column.slice(row, 1), field.name()))
            .collect()
    }

    /// The value of a number or a boolean.
    pub fn as_f64(&self) -> Option<f64> {
        match *self {
            Self::Boolean(value) => Some(value.into()),
            Self::Integer(value) => Some(value as f64),
            Self::Number(value) => Some(value),
            _ => None,
        }
    }

    /// A vector as a batch of one.
    pub(crate) fn view(&self) -> Option<View<'_>> {
        match self {
            Self::Vector(values) => Some(View::Dense(values.chunks(1).collect())),
            Self::Sparse(vector) => Some(View::Sparse(vector.csr())),
            _ => None,
        }
    }

    /// Whether a column of this type could hold such a value, without a fraction being cut short.
    pub(crate) fn suits(&self, data_type: &DataType) -> bool {
        match self {
            Self::Null => true,
            Self::Number(value) if data_type.is_integer() => value.fract() == 0.0,
            Self::Boolean(_) | Self::Integer(_) | Self::Number(_) => is_number(data_type),
            Self::Text(_) => !is_number(data_type) && !data_type.is_nested(),
            Self::Texts(_) => data_type.is_list() && !is_vector(data_type),
            Self::Vector(_) => is_vector(data_type) && !is_sparse(data_type),
            Self::Sparse(_) => is_sparse(data_type),
        }
    }

    /// A column of this one value.
    pub(crate) fn to_array(&self, field: &Field) -> Result<ArrayRef> {
        let array: ArrayRef = match self {
            Self::Null => return Ok(new_null_array(field.data_type(), 1)),
            Self::Boolean(value) => Arc::new(BooleanArray::from(vec![*value])),
            Self::Integer(value) => Arc::new(Int64Array::from(vec![*value])),
            Self::Number(value) => number_array(vec![*value]),
            Self::Text(text) => Arc::new(StringArray::from(vec![text.as_str()])),
            Self::Texts(texts) => {
                let mut lists = ListBuilder::new(StringBuilder::new());
                lists.append_value(texts.iter().map(Some));
                Arc::new(lists.finish())
            }
            Self::Vector(values) if values.is_empty() => return Ok(new_null_array(field.data_type(), 1)),
            Self::Vector(values) => vector_array(values.clone(), values.len(), false)?,
            Self::Sparse(vector) => {
                let mut built = SparseBuilder::default();
                vector.entries().for_each(|(index, value)| built.push(index, value));
                built.end_row();
                return built.finish(vector.size)?.into_array();
            }
        };
        cast_with_options(&array, field.data_type(), &CastOptions { safe: false, ..CastOptions::default() })
            .map_err(|cause| Error::data(format!("column {:?}: {cause}", field.name())))
    }

    /// The first value of a column.
    pub(crate) fn of(array: &dyn Array, name: &str) -> Result<Self> {
        let texts = |items: ArrayRef| -> Result<Self> {
            Ok(Self::Texts(label_texts(&items)?.iter().flatten().map(String::from).collect()))
        };
        Ok(match array.data_type() {
            _ if array.logical_null_count() > 0 => Self::Null,
            DataType::Boolean => Self::Boolean(array.as_boolean().value(0)),
            whole if whole.is_integer() => {
                let value = cast(array, &DataType::Int64)?.as_primitive::<Int64Type>().iter().next().flatten();
                Self::Integer(value.ok_or_else(|| {
                    Error::data(format!("column {name:?} has an integer too large for a record; cast it to text"))
                })?)
            }
            real if is_number(real) => Self::Number(numbers(array)?[0]),
            vector if is_vector(vector) => match Vectors::read(array, name, false)? {
                Vectors::Dense(matrix) => Self::Vector(matrix.row(0)),
                Vectors::Sparse(sparse) => Self::Sparse(SparseVector::new(sparse.width(), sparse.entries(0))?),
            },
            DataType::List(_) => texts(array.as_list::<i32>().value(0))?,
            DataType::LargeList(_) => texts(array.as_list::<i64>().value(0))?,
            DataType::FixedSizeList(..) => texts(array.as_fixed_size_list().value(0))?,
            _ => Self::Text(label_texts(array)?.value(0).into()),
        })
    }
}

#[cfg(test)]
mod tests {
    use arrow::array::UInt64Array;

    use super::*;

    #[test]
    fn an_integer_that_does_not_fit_is_refused() {
        let ids: ArrayRef = Arc::new(UInt64Array::from(vec![7, u64::MAX]));
        let batch = RecordBatch::try_from_iter([("id", ids)]).unwrap();
        assert_eq!(Datum::record(&batch, 0).unwrap(), [Datum::Integer(7)]);
        assert!(Datum::record(&batch, 1).unwrap_err().to_string().contains("too large"));
    }

    #[test]
    fn every_kind_of_list_gives_its_terms() {
        let terms = Datum::Texts(vec!["a".into(), "b".into()]);
        let kinds = [
            DataType::new_list(DataType::Utf8, true),
            DataType::new_large_list(DataType::LargeUtf8, true),
            DataType::new_fixed_size_list(DataType::Utf8, 2, true),
        ];
        for kind in kinds {
            let column = terms.to_array(&Field::new("terms", kind, true)).unwrap();
            assert_eq!(Datum::of(&column, "terms").unwrap(), terms);
        }
    }
}
