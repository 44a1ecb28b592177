//! Gives a frame's rows the types of a table, without changing any value.

use std::sync::Arc;

use arrow::array::{Array, ArrayRef, RecordBatch};
use arrow::compute::{can_cast_types, cast};
use arrow::datatypes::{DataType, Field, FieldRef, Schema, SchemaRef, TimeUnit};
use arrow::util::display::array_value_to_string;
use tindra_core::connect::conform;
use tindra_model::schema::is_text;
use tindra_model::{Error, Result, names};

/// The type among those that tables have which holds the same values.
fn stored_type(data_type: &DataType) -> DataType {
    use DataType::*;
    let inner = |field: &FieldRef| Arc::new(stored_field(field));
    match data_type {
        UInt8 => Int16,
        UInt16 => Int32,
        UInt32 | UInt64 => Int64,
        Float16 => Float32,
        Null | LargeUtf8 | Utf8View => Utf8,
        LargeBinary | BinaryView | FixedSizeBinary(_) => Binary,
        Decimal32(precision, scale) | Decimal64(precision, scale) => Decimal128(*precision, *scale),
        Date64 => Date32,
        Timestamp(_, zone) => Timestamp(TimeUnit::Microsecond, zone.as_ref().map(|_| "UTC".into())),
        Dictionary(_, values) => stored_type(values),
        List(item) | LargeList(item) | FixedSizeList(item, _) => {
            DataType::new_list(stored_type(item.data_type()), true)
        }
        Struct(fields) => Struct(fields.iter().map(inner).collect()),
        other => other.clone(),
    }
}

pub fn stored_field(field: &Field) -> Field {
    field.clone().with_data_type(stored_type(field.data_type())).with_nullable(true)
}

pub fn stored_schema(schema: &Schema) -> SchemaRef {
    Arc::new(Schema::new(Vec::from_iter(schema.fields().iter().map(|field| stored_field(field)))))
}

/// Whether values of one type may go into a column of the other.
pub fn suits(ours: &DataType, theirs: &DataType) -> bool {
    use DataType::*;
    match (ours, stored_type(ours), theirs) {
        (Null, ..) => true,
        (_, List(ours), List(theirs)) => suits(ours.data_type(), theirs.data_type()),
        (_, Struct(ours), Struct(theirs)) => {
            let same = |(ours, theirs): (&FieldRef, &FieldRef)| {
                ours.name() == theirs.name() && suits(ours.data_type(), theirs.data_type())
            };
            ours.len() == theirs.len() && ours.iter().zip(theirs).all(same)
        }
        (_, Date32 | Timestamp(..), Date32 | Timestamp(..)) | (_, Map(..), Map(..)) => true,
        (_, ours, theirs) => {
            ours == *theirs || ours.is_numeric() && theirs.is_numeric() || is_text(&ours) && is_text(theirs)
        }
    }
}

/// The frame's columns in the types that they have in a table, or will have if it may gain some.
pub fn into_table(frame: &Schema, table: &Schema, may_add: bool, way_out: &str) -> Result<SchemaRef> {
    let known = || table.fields().iter().map(|field| field.name());
    let field = |ours: &FieldRef| match table.field_with_name(ours.name()) {
        Ok(theirs) if suits(ours.data_type(), theirs.data_type()) => {
            Ok(Field::new(ours.name(), stored_type(theirs.data_type()), true))
        }
        Ok(theirs) => Err(Error::schema(format!(
            "column {:?} is {} in the table, but {} in the new rows; cast it, or overwrite with overwrite_schema",
            ours.name(),
            theirs.data_type(),
            ours.data_type()
        ))),
        Err(_) if may_add => Ok(stored_field(ours)),
        Err(_) => Err(Error::schema(format!(
            "the table has no column {:?} ({}); drop it, or {way_out}",
            ours.name(),
            names::suggest(ours.name(), known())
        ))),
    };
    Ok(Arc::new(Schema::new(frame.fields().iter().map(field).collect::<Result<Vec<_>>>()?)))
}

/// A cast fails on a value that is too large, but rounds one that is too fine.
fn check_kept(before: &ArrayRef, after: &ArrayRef, name: &str) -> Result<()> {
    let (from, to) = (before.data_type(), after.data_type());
    if from == to || !can_cast_types(to, from) || is_text(to) || to.is_floating() && !from.is_integer() {
        return Ok(());
    }
    let back = cast(after, from)?;
    if back == before.clone() {
        return Ok(());
    }
    // The bits of zero may differ in their sign.
    let text = |array: &ArrayRef, row| array_value_to_string(array, row).map(|text| text.replace("-0.0", "0.0"));
    for row in 0..before.len() {
        if text(before, row)? != text(&back, row)? {
            let value = array_value_to_string(before, row)?;
            return Err(Error::data(format!(
                "column {name:?} has {value}, which {to} cannot hold exactly; round it or cast it first"
            )));
        }
    }
    Ok(())
}

/// A batch in the types of `schema`.
pub fn fitted(batch: &RecordBatch, schema: &SchemaRef) -> Result<RecordBatch> {
    let fitted = conform(schema, batch.columns(), batch.num_rows())?;
    for ((before, after), field) in batch.columns().iter().zip(fitted.columns()).zip(schema.fields()) {
        check_kept(before, after, field.name())?;
    }
    Ok(fitted)
}
