//! Finding and checking columns, and what field metadata says about them.

use std::sync::Arc;

use arrow::datatypes::{DataType, Field, Schema};
use serde::{Deserialize, Serialize};

use crate::{Error, Result, names};

/// Metadata key: the category names of an indexed column, as a JSON list.
const LEVELS: &str = "tindra.levels";
/// Metadata key: the features of a vector column, as a JSON list.
const FEATURES: &str = "tindra.features";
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

/// Whether this is a list of numbers.
pub fn is_vector(data_type: &DataType) -> bool {
    matches!(data_type, DataType::FixedSizeList(item, _) | DataType::List(item) | DataType::LargeList(item) if is_number(item.data_type()))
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

/// One position of a vector.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Feature {
    /// The column that it came from.
    pub name: String,
    /// The number of categories, if its values are category indices.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub categories: Option<usize>,
    /// Whether this stands for all positions that the other features leave over.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub stretches: bool,
}

/// What is known of the positions of a vector column, whose width may show only in the data.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Features(pub Vec<Feature>);

impl Features {
    /// The features of a vector column, or the one feature of a column of numbers.
    pub fn of(field: &Field) -> Self {
        let recorded = field.metadata().get(FEATURES).and_then(|json| serde_json::from_str(json).ok());
        let features = recorded.unwrap_or_else(|| {
            let categories = levels(field).map(|levels| levels.len());
            Self(vec![Feature { name: field.name().clone(), categories, stretches: is_vector(field.data_type()) }])
        });
        match width(field) {
            Some(width) => Self(features.resolve(width)),
            None => features,
        }
    }

    /// One feature for each of `width` positions.
    pub fn resolve(&self, width: usize) -> Vec<Feature> {
        let numbered = |name: &str, count: usize| -> Vec<Feature> {
            (0..count).map(|j| Feature { name: format!("{name}_{j}"), categories: None, stretches: false }).collect()
        };
        let spread = |feature: &Feature| {
            if feature.stretches {
                numbered(&feature.name, (width + 1).saturating_sub(self.0.len()))
            } else {
                vec![feature.clone()]
            }
        };
        let features: Vec<Feature> = self.0.iter().flat_map(spread).collect();
        if features.len() == width { features } else { numbered("feature", width) }
    }

    /// The name of each of `width` positions.
    pub fn names(&self, width: usize) -> Vec<String> {
        self.resolve(width).into_iter().map(|feature| feature.name).collect()
    }

    /// The width, unless it shows only in the data.
    pub fn width(&self) -> Option<usize> {
        self.0.iter().all(|feature| !feature.stretches).then_some(self.0.len())
    }

    /// The same features with their values no longer categories.
    pub fn rescaled(self) -> Self {
        Self(self.0.into_iter().map(|feature| Feature { categories: None, ..feature }).collect())
    }

    /// A vector column with these features.
    pub fn field(&self, name: &str) -> Field {
        vector_field(name, self.width()).with_metadata([(FEATURES.into(), serde_json::json!(self).to_string())].into())
    }
}
