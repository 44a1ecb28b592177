//! Finding and checking columns, and what field metadata says about them.

use std::sync::Arc;

use arrow::datatypes::{DataType, Field, Schema};

pub use crate::positions::{Feature, Features};
use crate::{Error, Result, names};

/// Metadata key: the category names of an indexed column, as a JSON list.
const LEVELS: &str = "tindra.levels";

/// Metadata key: the value that made a reader type a column of numbers as text, and where it is.
pub const STRAY_VALUE: &str = "tindra.stray_value";

/// The column of exactly this name.
pub fn find<'a>(schema: &'a Schema, name: &str) -> Result<&'a Field> {
    schema.fields().iter().find(|field| field.name() == name).map(AsRef::as_ref).ok_or_else(|| missing(schema, name))
}

/// The error for a column that `schema` lacks.
pub fn missing(schema: &Schema, name: &str) -> Error {
    let suggestion = names::suggest(name, schema.fields().iter().map(|field| field.name()));
    Error::schema(format!("there is no column {name:?}; {suggestion}"))
}

/// The schema with more columns, whose names must be new.
pub fn append(schema: &Schema, outputs: impl IntoIterator<Item = Field>) -> Result<Schema> {
    let mut fields = schema.fields().to_vec();
    for output in outputs {
        if fields.iter().any(|field| field.name() == output.name()) {
            let name = output.name();
            return Err(Error::schema(format!(
                "the output column {name:?} already exists; drop it or choose another name"
            )));
        }
        fields.push(Arc::new(output));
    }
    Ok(Schema::new(fields))
}

/// Whether values of this type can be read as doubles. A column with no values at all can.
pub fn is_number(data_type: &DataType) -> bool {
    match data_type {
        DataType::Dictionary(_, values) => is_number(values),
        _ => data_type.is_numeric() || matches!(data_type, DataType::Boolean | DataType::Null),
    }
}

/// Whether this is one of Arrow's types for text.
pub fn is_text(data_type: &DataType) -> bool {
    match data_type {
        DataType::Dictionary(_, values) => is_text(values),
        _ => matches!(data_type, DataType::Utf8 | DataType::LargeUtf8 | DataType::Utf8View),
    }
}

fn is_list_of_numbers(data_type: &DataType) -> bool {
    use DataType::{FixedSizeList, LargeList, List};
    matches!(data_type, FixedSizeList(item, _) | List(item) | LargeList(item) if is_number(item.data_type()))
}

/// Whether this is a struct with a `size` and lists of `indices` and `values`, as Spark's vectors are too.
pub fn is_sparse(data_type: &DataType) -> bool {
    let DataType::Struct(fields) = data_type else { return false };
    let has = |name, fits: fn(&DataType) -> bool| fields.find(name).is_some_and(|(_, field)| fits(field.data_type()));
    fields.len() <= 4
        && has("size", is_number)
        && has("indices", is_list_of_numbers)
        && has("values", is_list_of_numbers)
}

/// Whether this is a list of numbers or a sparse vector.
pub fn is_vector(data_type: &DataType) -> bool {
    is_list_of_numbers(data_type) || is_sparse(data_type)
}

/// The length of a vector column, if its type fixes it.
pub fn width(field: &Field) -> Option<usize> {
    match field.data_type() {
        DataType::FixedSizeList(_, width) => Some(*width as usize),
        _ => None,
    }
}

/// The error for a column that should hold `expected`.
pub fn wrong_type(field: &Field, expected: &str) -> Error {
    let name = field.name();
    Error::schema(if let Some(stray) = field.metadata().get(STRAY_VALUE) {
        format!(
            "column {name:?} must hold {expected}, but is text because of {stray}; correct that value or read it as null"
        )
    } else if is_text(field.data_type()) {
        format!("column {name:?} must hold {expected}, but is text; index it with a StringIndexer or cast it")
    } else if is_number(field.data_type()) {
        format!(
            "column {name:?} must hold {expected}, but holds single values ({}); use a VectorAssembler or a cast",
            field.data_type()
        )
    } else {
        format!("column {name:?} must hold {expected}, but is {}; cast it or choose another column", field.data_type())
    })
}

/// A column that must hold numbers.
pub fn find_numbers<'a>(schema: &'a Schema, name: &str) -> Result<&'a Field> {
    let field = find(schema, name)?;
    if is_number(field.data_type()) { Ok(field) } else { Err(wrong_type(field, "numbers")) }
}

/// A column that must hold vectors.
pub fn find_vectors<'a>(schema: &'a Schema, name: &str) -> Result<&'a Field> {
    let field = find(schema, name)?;
    if is_vector(field.data_type()) { Ok(field) } else { Err(wrong_type(field, "vectors")) }
}

/// A column of doubles.
pub fn number_field(name: &str) -> Field {
    Field::new(name, DataType::Float64, true)
}

/// A column of dense vectors: a fixed-size list, or a plain list when the width is not known in advance.
pub fn vector_field(name: &str, width: Option<usize>) -> Field {
    let item = Arc::new(Field::new_list_field(DataType::Float64, true));
    let data_type = match width {
        Some(width) => DataType::FixedSizeList(item, width as i32),
        None => DataType::List(item),
    };
    Field::new(name, data_type, true)
}

/// The category names of an indexed column.
pub fn levels(field: &Field) -> Option<Vec<String>> {
    serde_json::from_str(field.metadata().get(LEVELS)?).ok()
}

/// Marks a column as indices into `levels`.
pub fn with_levels(field: Field, levels: Option<&[String]>) -> Field {
    match levels {
        Some(levels) => field.with_metadata([(LEVELS.into(), serde_json::json!(levels).to_string())].into()),
        None => field,
    }
}
