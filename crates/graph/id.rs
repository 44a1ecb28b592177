//! Vertex ids, which are all integers or all text.

use std::borrow::Borrow;
use std::fmt;
use std::hash::Hash;
use std::sync::Arc;

use arrow::array::{Array, ArrayRef, AsArray, Int64Array, StringArray};
use arrow::compute::{CastOptions, cast_with_options};
use arrow::datatypes::{DataType, Int64Type};
use tindra_core::pass::Portable;
use tindra_model::{Error, Result};

/// Names a vertex: an integer or text. `7` and `"7"` name the same one.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct VertexId(pub(crate) String);

macro_rules! vertex_ids {
    ($($type:ty),*) => {$(
        impl From<$type> for VertexId {
            fn from(id: $type) -> Self {
                Self(id.to_string())
            }
        }
    )*};
}

vertex_ids!(i32, i64, u32, u64, usize, &str, &String, String);

impl fmt::Display for VertexId {
    fn fmt(&self, formatter: &mut fmt::Formatter) -> fmt::Result {
        formatter.write_str(&self.0)
    }
}

/// The type of all ids of a graph.
pub(crate) trait Id: Portable + Hash + Ord + Clone + Borrow<Self::Key> {
    /// The borrowed form.
    type Key: ?Sized + Hash + Ord + fmt::Debug + ToOwned<Owned = Self> + Sync + 'static;
    const TYPE: DataType;

    /// The id in a column of type `TYPE`.
    fn key(ids: &dyn Array, row: usize) -> &Self::Key;

    /// All ids of a column of type `TYPE`, whatever they are under a null.
    fn keys(ids: &dyn Array) -> impl Iterator<Item = &Self::Key>;

    fn to_array<'a>(keys: impl Iterator<Item = &'a Self::Key>) -> ArrayRef;

    /// A column of the user's as type `TYPE`.
    fn convert(column: &dyn Array, name: &str) -> Result<ArrayRef> {
        cast_with_options(column, &Self::TYPE, &CastOptions { safe: false, ..CastOptions::default() })
            .map_err(|cause| Error::data(format!("column {name:?}: {cause}; cast the ids to text")))
    }
}

impl Id for i64 {
    type Key = i64;
    const TYPE: DataType = DataType::Int64;

    fn key(ids: &dyn Array, row: usize) -> &i64 {
        &ids.as_primitive::<Int64Type>().values()[row]
    }

    fn keys(ids: &dyn Array) -> impl Iterator<Item = &i64> {
        ids.as_primitive::<Int64Type>().values().iter()
    }

    fn to_array<'a>(keys: impl Iterator<Item = &'a i64>) -> ArrayRef {
        Arc::new(Int64Array::from_iter_values(keys.copied()))
    }
}

impl Id for String {
    type Key = str;
    const TYPE: DataType = DataType::Utf8;

    fn key(ids: &dyn Array, row: usize) -> &str {
        ids.as_string::<i32>().value(row)
    }

    fn keys(ids: &dyn Array) -> impl Iterator<Item = &str> {
        let ids = ids.as_string::<i32>();
        (0..ids.len()).map(|row| ids.value(row))
    }

    fn to_array<'a>(keys: impl Iterator<Item = &'a str>) -> ArrayRef {
        Arc::new(StringArray::from_iter_values(keys))
    }
}
