//! Rust values to and from Arrow columns.

use std::sync::Arc;

use arrow::array::{Array, ArrayRef, AsArray, BooleanArray, Float64Array, Int64Array, ListArray, StringArray};
use arrow::datatypes::{DataType, Float64Type, Int64Type};
use tindra_model::schema::vector_field;

/// A Rust type that a column's values can have: `bool`, `i64`, `f64`, `String`, `Vec<f64>`, or an `Option` of one.
pub trait Cell: Sized {
    /// The Arrow type that it stands for.
    fn data_type() -> DataType;

    /// A column of that type, with `None` for null.
    fn to_array(values: Vec<Option<Self>>) -> ArrayRef;

    /// The value in a column of that type, or `None` for a null that this type cannot hold.
    fn read(array: &dyn Array, row: usize) -> Option<Self>;
}

/// A column for [`Session::from_columns`](crate::Session::from_columns).
pub fn column<T: Cell>(values: impl IntoIterator<Item = T>) -> ArrayRef {
    T::to_array(values.into_iter().map(Some).collect())
}

macro_rules! cell {
    ($type:ty, $data_type:expr, $build:expr, |$array:ident, $row:ident| $read:expr) => {
        impl Cell for $type {
            fn data_type() -> DataType {
                $data_type
            }

            fn to_array(values: Vec<Option<Self>>) -> ArrayRef {
                Arc::new($build(values))
            }

            fn read($array: &dyn Array, $row: usize) -> Option<Self> {
                $array.is_valid($row).then(|| $read)
            }
        }
    };
}

fn vectors(values: Vec<Option<Vec<f64>>>) -> ListArray {
    ListArray::from_iter_primitive::<Float64Type, _, _>(
        values.into_iter().map(|vector| Some(vector?.into_iter().map(Some))),
    )
}

cell!(bool, DataType::Boolean, BooleanArray::from, |array, row| array.as_boolean().value(row));
cell!(i64, DataType::Int64, Int64Array::from, |array, row| array.as_primitive::<Int64Type>().value(row));
cell!(f64, DataType::Float64, Float64Array::from, |array, row| array.as_primitive::<Float64Type>().value(row));
cell!(String, DataType::Utf8, StringArray::from, |array, row| array.as_string::<i32>().value(row).into());
cell!(Vec<f64>, vector_field("", None).data_type().clone(), vectors, |array, row| {
    array
        .as_list::<i32>()
        .value(row)
        .as_primitive::<Float64Type>()
        .iter()
        .map(|value| value.unwrap_or(f64::NAN))
        .collect()
});

impl<T: Cell> Cell for Option<T> {
    fn data_type() -> DataType {
        T::data_type()
    }

    fn to_array(values: Vec<Option<Self>>) -> ArrayRef {
        T::to_array(values.into_iter().map(Option::flatten).collect())
    }

    fn read(array: &dyn Array, row: usize) -> Option<Self> {
        Some(T::read(array, row))
    }
}
