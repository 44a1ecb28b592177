//! Frames to and from Rust structs, through serde. Fields are matched to columns by name.

use std::any::type_name;
use std::sync::Arc;

use arrow::array::RecordBatch;
use arrow::datatypes::{FieldRef, Schema, SchemaRef};
use serde::Serialize;
use serde::de::DeserializeOwned;
use serde_arrow::schema::{SchemaLike, TracingOptions};
use tindra_model::{Error, Result};

use super::{Dataset, Items, chain, items};
use crate::{BATCH_ROWS, DataFrame, Session};

fn tracing() -> TracingOptions {
    let options = TracingOptions::new().allow_null_fields(true).enums_without_data_as_strings(true);
    options.strings_as_large_utf8(false).sequence_as_large_list(false).bytes_as_large_binary(false).map_as_struct(false)
}

fn mismatch<T>(cause: serde_arrow::Error) -> Error {
    Error::schema(format!("{} does not match the rows ({cause}); change its fields or the columns", type_name::<T>()))
}

fn to_batch<T: Serialize>(schema: &SchemaRef, rows: &[T]) -> Result<RecordBatch> {
    serde_arrow::to_record_batch(schema.fields(), &rows).map_err(mismatch::<T>)
}

fn from_batch<T: DeserializeOwned + Send + 'static>(batch: &RecordBatch) -> Result<Items<T>> {
    serde_arrow::from_record_batch::<Vec<T>>(batch).map(items).map_err(mismatch::<T>)
}

impl Session {
    /// A frame with a row for each struct and a column for each field.
    pub fn from_structs<T: Serialize + DeserializeOwned>(&self, rows: &[T]) -> Result<DataFrame> {
        // A type that parses itself from text, as a date does, shows its form only in a value.
        let fields = Vec::<FieldRef>::from_type::<T>(tracing()).or_else(|_| Vec::from_samples(rows, tracing()));
        let schema = Arc::new(Schema::new(fields.map_err(mismatch::<T>)?));
        let batches = rows.chunks(BATCH_ROWS).map(|rows| to_batch(&schema, rows)).collect::<Result<Vec<_>>>()?;
        self.from_batches(schema, batches)
    }
}

impl DataFrame {
    /// All rows as structs. A column that the struct lacks is passed over.
    pub fn to_structs<T: DeserializeOwned + Send + 'static>(&self) -> Result<Vec<T>> {
        chain(self.collect()?.into_iter().map(|batch| from_batch(&batch))).collect()
    }

    /// The rows as a lazy dataset of structs.
    pub fn to_struct_dataset<T: DeserializeOwned + Send + 'static>(&self) -> Dataset<T> {
        self.decoded(from_batch)
    }
}

impl<T: Serialize + DeserializeOwned + Send + 'static> Dataset<T> {
    /// A lazy frame of structs, with a column for each field.
    pub fn to_struct_frame(&self) -> Result<DataFrame> {
        let fields = Vec::<FieldRef>::from_type::<T>(tracing()).map_err(mismatch::<T>)?;
        self.encoded(Arc::new(Schema::new(fields)), |schema, rows| to_batch(schema, &rows))
    }
}
