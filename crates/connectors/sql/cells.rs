//! Values as the few kinds that every driver takes. Arrow's casts turn them to and from the columns' types.

use std::sync::Arc;

use arrow::array::{Array, ArrayRef, AsArray, ListArray, StringArray};
use arrow::compute::cast;
use arrow::datatypes::{DataType, Float64Type, Int64Type};
use arrow::util::display::{ArrayFormatter, FormatOptions};
use tindra_model::Result;

/// In UTC, as every server reads it, and as SQLite's own functions write it.
const TIMESTAMP: &str = "%Y-%m-%d %H:%M:%S%.f";

pub enum Cell<'a> {
    Null,
    Integer(i64),
    Float(f64),
    Text(&'a str),
    Bytes(&'a [u8]),
}

/// The type whose [`Cell`]s stand for values of this one.
pub fn carrier(data_type: &DataType) -> DataType {
    match data_type {
        DataType::Binary => DataType::Binary,
        DataType::UInt64 => DataType::Utf8,
        _ if data_type.is_integer() || *data_type == DataType::Boolean => DataType::Int64,
        _ if data_type.is_floating() => DataType::Float64,
        _ => DataType::Utf8,
    }
}

/// A column in its carrier. The items of a list get theirs.
pub fn carried(column: &ArrayRef) -> Result<ArrayRef> {
    match column.data_type() {
        DataType::List(item) => {
            let (_, offsets, items, nulls) = column.as_list::<i32>().clone().into_parts();
            let item = item.as_ref().clone().with_data_type(carrier(item.data_type()));
            Ok(Arc::new(ListArray::try_new(item.into(), offsets, carried(&items)?, nulls)?))
        }
        DataType::Timestamp(unit, zone) => {
            let in_utc = cast(column, &DataType::Timestamp(*unit, zone.as_ref().map(|_| "UTC".into())))?;
            let options =
                FormatOptions::new().with_timestamp_format(Some(TIMESTAMP)).with_timestamp_tz_format(Some(TIMESTAMP));
            let formatter = ArrayFormatter::try_new(&in_utc, &options)?;
            let text = |row| column.is_valid(row).then(|| formatter.value(row).try_to_string()).transpose();
            Ok(Arc::new((0..column.len()).map(text).collect::<Result<StringArray, _>>()?))
        }
        other => Ok(cast(column, &carrier(other))?),
    }
}

/// One value of a [`carried`] column that is not a list.
pub fn cell(column: &dyn Array, row: usize) -> Cell<'_> {
    match column.data_type() {
        _ if column.is_null(row) => Cell::Null,
        DataType::Int64 => Cell::Integer(column.as_primitive::<Int64Type>().value(row)),
        DataType::Float64 => Cell::Float(column.as_primitive::<Float64Type>().value(row)),
        DataType::Binary => Cell::Bytes(column.as_binary::<i32>().value(row)),
        _ => Cell::Text(column.as_string::<i32>().value(row)),
    }
}
