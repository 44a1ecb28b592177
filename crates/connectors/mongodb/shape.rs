//! The type that holds all values of a field, and those values as a column.

use std::sync::Arc;

use arrow::array::{
    ArrayRef, BinaryArray, BooleanArray, Float64Array, Int64Array, ListArray, NullArray, StringArray, StructArray,
    TimestampMillisecondArray,
};
use arrow::buffer::{NullBuffer, OffsetBuffer};
use arrow::datatypes::{DataType, Field, TimeUnit};
use indexmap::IndexMap;
use mongodb::bson::{Bson, Document};
use tindra_model::{Error, Result};

/// The most fields that the documents may have between them at one level.
const MAX_FIELDS: usize = 10_000;

#[derive(Default)]
pub enum Shape {
    #[default]
    Null,
    Boolean,
    Integer,
    Float,
    /// With the most digits before and after the point.
    Decimal(usize, usize),
    Time,
    Text,
    Bytes,
    List(Box<Shape>),
    Struct(Fields),
    /// Of several kinds, or of one that no column type matches, such as object ids. It is read as text.
    Mixed,
}

#[derive(Default)]
pub struct Fields(IndexMap<String, Shape>);

/// The digits before and after the point of a number that is written without an exponent.
fn digits(value: &Bson) -> Option<(usize, usize)> {
    let text = text(value);
    let (whole, fraction) = text.trim_start_matches('-').split_once('.').unwrap_or((text.trim_start_matches('-'), ""));
    whole.bytes().chain(fraction.bytes()).all(|byte| byte.is_ascii_digit()).then_some((whole.len(), fraction.len()))
}

fn text(value: &Bson) -> String {
    match value {
        Bson::String(text) => text.clone(),
        Bson::ObjectId(id) => id.to_hex(),
        Bson::Decimal128(number) => number.to_string(),
        other => serde_json::to_string(other).unwrap_or_else(|_| other.to_string()),
    }
}

impl Shape {
    fn widen(&mut self, value: &Bson) -> Result<()> {
        use Shape::*;
        *self = match (std::mem::take(self), value) {
            (shape, Bson::Null | Bson::Undefined) => shape,
            (Null | Boolean, Bson::Boolean(_)) => Boolean,
            (Null | Integer, Bson::Int32(_) | Bson::Int64(_)) => Integer,
            (Null | Integer | Float, Bson::Double(_) | Bson::Int32(_) | Bson::Int64(_)) => Float,
            (shape @ (Null | Integer | Decimal(..)), Bson::Decimal128(_) | Bson::Int32(_) | Bson::Int64(_)) => {
                let (whole, fraction) = match shape {
                    Decimal(whole, fraction) => (whole, fraction),
                    Integer => (19, 0),
                    _ => (0, 0),
                };
                let wider = digits(value).map(|digits| (whole.max(digits.0), fraction.max(digits.1)));
                wider
                    .filter(|(whole, fraction)| whole + fraction <= 38)
                    .map_or(Mixed, |(whole, fraction)| Decimal(whole, fraction))
            }
            (Null | Time, Bson::DateTime(_)) => Time,
            (Null | Text, Bson::String(_)) => Text,
            (Null | Bytes, Bson::Binary(_)) => Bytes,
            (shape @ (Null | List(_)), Bson::Array(items)) => {
                let mut item = if let List(item) = shape { item } else { Box::default() };
                items.iter().try_for_each(|value| item.widen(value))?;
                List(item)
            }
            (shape @ (Null | Struct(_)), Bson::Document(document)) => {
                let mut fields = if let Struct(fields) = shape { fields } else { Fields::default() };
                fields.widen(document)?;
                Struct(fields)
            }
            _ => Mixed,
        };
        Ok(())
    }

    fn data_type(&self) -> DataType {
        match self {
            Self::Null => DataType::Null,
            Self::Boolean => DataType::Boolean,
            Self::Integer => DataType::Int64,
            Self::Float => DataType::Float64,
            Self::Decimal(_, fraction) => DataType::Decimal128(38, *fraction as i8),
            Self::Time => DataType::Timestamp(TimeUnit::Millisecond, Some("UTC".into())),
            Self::Bytes => DataType::Binary,
            Self::List(item) => DataType::new_list(item.data_type(), true),
            Self::Struct(fields) if !fields.0.is_empty() => DataType::Struct(fields.to_arrow().into()),
            Self::Text | Self::Mixed | Self::Struct(_) => DataType::Utf8,
        }
    }

    /// The values in this type, but for decimals, which are text. It is `None` if one of them does not fit.
    fn column(&self, values: &[Option<&Bson>]) -> Option<ArrayRef> {
        fn each<'a, T, A: FromIterator<Option<T>>>(
            values: &[Option<&'a Bson>],
            read: impl Fn(&'a Bson) -> Option<T>,
        ) -> Option<A> {
            let present = |value: &&Bson| !matches!(value, Bson::Null | Bson::Undefined);
            values.iter().map(|value| value.filter(present).map_or(Some(None), |value| read(value).map(Some))).collect()
        }
        let integer = |value: &Bson| value.as_i64().or(value.as_i32().map(i64::from));
        Some(match self {
            Self::Null => Arc::new(NullArray::new(each::<(), Vec<_>>(values, |_| None)?.len())),
            Self::Boolean => Arc::new(each::<_, BooleanArray>(values, Bson::as_bool)?),
            Self::Integer => Arc::new(each::<_, Int64Array>(values, integer)?),
            Self::Float => Arc::new(each::<_, Float64Array>(values, |value| {
                value.as_f64().or(integer(value).map(|value| value as f64))
            })?),
            Self::Decimal(_, fraction) => {
                Arc::new(each::<_, StringArray>(values, |value| (digits(value)?.1 <= *fraction).then(|| text(value)))?)
            }
            Self::Time => {
                let times: TimestampMillisecondArray =
                    each(values, |value| Some(value.as_datetime()?.timestamp_millis()))?;
                Arc::new(times.with_timezone("UTC"))
            }
            Self::Bytes => Arc::new(each::<_, BinaryArray>(values, |value| {
                if let Bson::Binary(binary) = value { Some(&binary.bytes) } else { None }
            })?),
            Self::List(item) => {
                let lists: Vec<_> = each(values, Bson::as_array)?;
                let items = item.column(&Vec::from_iter(lists.iter().flatten().copied().flatten().map(Some)))?;
                let offsets = OffsetBuffer::from_lengths(lists.iter().map(|list| list.map_or(0, Vec::len)));
                let (field, nulls) = (
                    Field::new_list_field(items.data_type().clone(), true),
                    NullBuffer::from_iter(lists.iter().map(Option::is_some)),
                );
                Arc::new(ListArray::new(field.into(), offsets, items, Some(nulls)))
            }
            Self::Struct(fields) if !fields.0.is_empty() => {
                let documents: Vec<_> = each(values, Bson::as_document)?;
                let columns: Vec<ArrayRef> =
                    fields.0.keys().map(|name| fields.column(name, &documents).ok()).collect::<Option<_>>()?;
                let field = |(name, column): (&String, &ArrayRef)| Field::new(name, column.data_type().clone(), true);
                let nulls = NullBuffer::from_iter(documents.iter().map(Option::is_some));
                Arc::new(StructArray::new(fields.0.keys().zip(&columns).map(field).collect(), columns, Some(nulls)))
            }
            Self::Text | Self::Mixed | Self::Struct(_) => {
                Arc::new(each::<_, StringArray>(values, |value| Some(text(value)))?)
            }
        })
    }
}

impl Fields {
    pub fn widen(&mut self, document: &Document) -> Result<()> {
        for (name, value) in document {
            let known = self.0.get_index_of(name).unwrap_or_else(|| self.0.insert_full(name.clone(), Shape::Null).0);
            self.0[known].widen(value)?;
        }
        if self.0.len() > MAX_FIELDS {
            return Err(Error::schema(format!(
                "the documents have over {MAX_FIELDS} different fields; choose some with a $project query"
            )));
        }
        Ok(())
    }

    pub fn get(&self, name: &str) -> Option<&Shape> {
        self.0.get(name)
    }

    pub fn to_arrow(&self) -> Vec<Field> {
        self.0.iter().map(|(name, shape)| Field::new(name, shape.data_type(), true)).collect()
    }

    pub fn column(&self, name: &str, documents: &[Option<&Document>]) -> Result<ArrayRef> {
        let values: Vec<_> = documents.iter().map(|document| (*document)?.get(name)).collect();
        self.get(name).and_then(|shape| shape.column(&values)).ok_or_else(|| {
            Error::data(format!(
                "field {name:?} has gained a value of another type since the collection was opened; read it again"
            ))
        })
    }
}
