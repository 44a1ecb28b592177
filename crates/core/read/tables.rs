//! What the formats that store their own schema share.

use std::collections::HashSet;
use std::fmt::Display;
use std::path::{Path, PathBuf};

use arrow::datatypes::{DataType, Field, Schema, SchemaRef};
use indexmap::IndexMap;
use tindra_model::schema::is_text;
use tindra_model::{Error, Result};

use super::files::{Contents, Split};
use super::{avro, ipc, orc, parquet};
use crate::Format;
use crate::engine::{Engine, guard};

/// About how many bytes of a file make a partition, where the file does not say.
pub(super) const SPLIT_BYTES: u64 = 16 << 20;

/// Opens the file with this index, of `count`: its schema and its partitions.
pub(super) fn open_one(format: Format, path: &Path, index: usize, count: usize) -> Result<(SchemaRef, Vec<Split>)> {
    guard(format_args!("{} is damaged: its decoder", path.display()), || match format {
        Format::Arrow => ipc::open(path, index),
        Format::Avro => avro::open(path, index),
        Format::Orc => orc::open(path, index),
        _ => parquet::open(path, index, count == 1),
    })
}

pub(super) fn unreadable(path: &Path, format: &str, cause: impl Display) -> Error {
    Error::file(path, format!("cannot be read as {format} ({cause})"))
}

/// The indices of a file's columns that are wanted.
pub(super) fn projection(file: &Schema, wanted: &Schema) -> Vec<usize> {
    let wanted: HashSet<&String> = wanted.fields().iter().map(|field| field.name()).collect();
    (0..file.fields().len()).filter(|&index| wanted.contains(file.field(index).name())).collect()
}

/// Opens each file, and matches their columns by name.
pub(super) fn open(engine: &Engine, paths: &[PathBuf], format: Format) -> Result<Contents> {
    let files =
        engine.map_ordered(paths.iter().enumerate(), |(index, path)| open_one(format, path, index, paths.len()))?;
    let (mut fields, mut splits) = (IndexMap::<String, Field>::new(), vec![]);
    for (path, (schema, of_file)) in paths.iter().zip(files) {
        let mut names = HashSet::new();
        for field in schema.fields() {
            let name = field.name();
            if !names.insert(name) {
                return Err(Error::file(path, format!("two columns are named {name:?}; rename one")));
            }
            let known = fields.entry(name.clone()).or_insert_with(|| Field::clone(field));
            let (earlier, here) = (known.data_type(), field.data_type());
            let common = common_type(earlier, here).ok_or_else(|| {
                Error::file(path, format!("column {name:?} is {here}, but {earlier} in earlier files; read them apart"))
            })?;
            // Category names hold only for the files that were written with them.
            let metadata =
                if known.metadata() == field.metadata() { field.metadata().clone() } else { Default::default() };
            *known = Field::new(name, common, true).with_metadata(metadata);
        }
        splits.extend(of_file);
    }
    Ok(Contents { fields: fields.into_values().collect(), splits })
}

/// A type that holds the values of both without loss.
pub(crate) fn common_type(a: &DataType, b: &DataType) -> Option<DataType> {
    use DataType::{FixedSizeList, List, Null, Struct, Timestamp};
    let fits_double = |data_type: &DataType| {
        data_type.is_floating() || data_type.is_integer() && data_type.primitive_width() < Some(8)
    };
    match (a, b) {
        (Null, other) | (other, Null) => Some(other.clone()),
        (Struct(ours), Struct(theirs)) if !ours.iter().map(|f| f.name()).eq(theirs.iter().map(|f| f.name())) => None,
        _ if a.equals_datatype(b) => Some(a.clone()),
        _ if is_text(a) && is_text(b) => Some(DataType::Utf8),
        _ if a.is_integer() && b.is_integer() => Some(DataType::Int64),
        (List(ours) | FixedSizeList(ours, _), List(theirs) | FixedSizeList(theirs, _)) => {
            Some(DataType::new_list(common_type(ours.data_type(), theirs.data_type())?, true))
        }
        (Timestamp(ours, zone), Timestamp(theirs, other)) if zone.is_some() == other.is_some() => {
            Some(Timestamp(*ours.max(theirs), zone.clone()))
        }
        _ => (fits_double(a) && fits_double(b)).then_some(DataType::Float64),
    }
}
