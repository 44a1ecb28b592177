//! Vertex ids, which are all integers or all text.

use std::fmt;

use std::sync::Arc;

use arrow::array::{Array, ArrayRef, AsArray, Int64Array, StringArray};
use arrow::compute::{CastOptions, cast_with_options};
use arrow::datatypes::{DataType, Int64Type};
use tindra_core::pass::Portable;
use tindra_model::{Error, Result};

/// Names a vertex: an integer or text. `7` and `"7"` name the same one.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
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

/// Fails unless a parameter names some vertices, each once.
pub(crate) fn distinct(ids: &[VertexId], parameter: &str) -> Result<()> {
    let mut seen = std::collections::HashSet::new();
    match ids.iter().find(|id| !seen.insert(*id)) {
        Some(twice) => Err(Error::parameter(format!("{parameter} has {:?} twice; keep one", twice.0))),
        None if ids.is_empty() => Err(Error::parameter(format!("{parameter} must name at least one vertex"))),
        None => Ok(()),
    }
}

/// The type of all ids of a graph.
pub(crate) trait Id: Portable {
    /// The borrowed form.
    type Key: ?Sized + Ord + fmt::Debug + Sync + 'static;
    const TYPE: DataType;

    /// The id in a column of type `TYPE`.
    fn key(ids: &dyn Array, row: usize) -> &Self::Key;

    /// All ids of a column of type `TYPE`, whatever they are under a null.
    fn keys(ids: &dyn Array) -> impl Iterator<Item = &Self::Key>;

    fn to_array<'a>(keys: impl Iterator<Item = &'a Self::Key>) -> ArrayRef;

    /// The same ids as bytes.
    fn bytes(ids: &dyn Array) -> impl Iterator<Item = &[u8]>;

    /// The ids that have these bytes.
    fn from_bytes<'a>(keys: impl Iterator<Item = &'a [u8]>) -> ArrayRef;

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

    fn bytes(ids: &dyn Array) -> impl Iterator<Item = &[u8]> {
        ids.as_primitive::<Int64Type>().values().inner().as_chunks::<8>().0.iter().map(|id| &id[..])
    }

    fn from_bytes<'a>(keys: impl Iterator<Item = &'a [u8]>) -> ArrayRef {
        Arc::new(Int64Array::from_iter_values(keys.filter_map(|key| Some(Self::from_ne_bytes(*key.first_chunk()?)))))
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

    fn bytes(ids: &dyn Array) -> impl Iterator<Item = &[u8]> {
        let (offsets, text) = (ids.as_string::<i32>().value_offsets(), ids.as_string::<i32>().value_data());
        offsets.windows(2).map(move |ends| &text[ends[0] as usize..ends[1] as usize])
    }

    fn from_bytes<'a>(keys: impl Iterator<Item = &'a [u8]>) -> ArrayRef {
        Arc::new(StringArray::from_iter_values(keys.map(Self::from_utf8_lossy).collect::<Vec<_>>()))
    }
}
