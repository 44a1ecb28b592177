//! Gives batches exactly the schema that their frame promises.

use std::sync::Arc;

use arrow::array::{ArrayRef, RecordBatch, RecordBatchOptions};
use arrow::compute::{CastOptions, cast_with_options};
use arrow::datatypes::{Field, Schema, SchemaRef};
use tindra_model::vector::numbers;
use tindra_model::{Error, Result};

/// The same columns, each allowing nulls. Nothing in Tindra depends on a column's being declared free of them.
pub(crate) fn all_nullable(schema: &Schema) -> SchemaRef {
    let nullable = |field: &Arc<Field>| {
        if field.is_nullable() { field.clone() } else { Arc::new(Field::clone(field).with_nullable(true)) }
    };
    Arc::new(Schema::new(schema.fields().iter().map(nullable).collect::<Vec<_>>()))
}

/// Columns as a batch of `schema`, cast where their types differ. A value that does not fit is an error.
pub fn conform(schema: &SchemaRef, columns: &[ArrayRef], rows: usize) -> Result<RecordBatch> {
    let cast = |(column, field): (&ArrayRef, &Arc<Field>)| match column.data_type() == field.data_type() {
        true => Ok(column.clone()),
        false => cast_with_options(column, field.data_type(), &CastOptions { safe: false, ..CastOptions::default() })
            .map_err(|cause| Error::data(format!("column {:?}: {cause}", field.name()))),
    };
    let columns = columns.iter().zip(schema.fields()).map(cast).collect::<Result<_>>()?;
    Ok(RecordBatch::try_new_with_options(
        schema.clone(),
        columns,
        &RecordBatchOptions::new().with_row_count(Some(rows)),
    )?)
}

/// A cast to integers would cut a fraction short without a word.
fn check_whole(column: &ArrayRef, wanted: &Field) -> Result<()> {
    let found = column.data_type();
    if wanted.data_type().is_integer()
        && found.is_numeric()
        && !found.is_integer()
        && let Some(value) = numbers(column)?.iter().find(|value| value.fract().abs() > 0.0)
    {
        let name = wanted.name();
        return Err(Error::data(format!("column {name:?} has {value}, which is not an integer; give it another type")));
    }
    Ok(())
}

/// [`conform`] to types that a user has set, which also refuses a fraction as an integer.
pub(crate) fn conform_exactly(schema: &SchemaRef, columns: &[ArrayRef], rows: usize) -> Result<RecordBatch> {
    columns.iter().zip(schema.fields()).try_for_each(|(column, field)| check_whole(column, field))?;
    conform(schema, columns, rows)
}
