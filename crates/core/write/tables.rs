//! Arrow IPC, Avro and ORC. Each holds only some of Arrow's types, so columns are first cast to those.

use std::fmt::Display;
use std::fs::File;
use std::io::{BufWriter, Write};
use std::sync::Arc;

use arrow::array::{AsArray, RecordBatch};
use arrow::datatypes::{DataType, Field, FieldRef, Int64Type, Schema, SchemaRef, TimeUnit};
use arrow::ipc::writer::{FileWriter, StreamWriter};
use arrow_avro::compression::CompressionCodec;
use arrow_avro::writer::WriterBuilder;
use arrow_avro::writer::format::AvroOcfFormat;
use orc_rust::ArrowWriterBuilder;
use orc_rust::compression::CompressionType;
use tindra_model::{Error, Result};

use super::encode::Output;
use crate::plan::conform;
use crate::{BATCH_ROWS, PARTITION_ROWS};

const STRIPE_BYTES: usize = 16 << 20;

/// Hands each batch, as `schema` has it, to `write`.
fn each_batch<E: Display>(
    output: &Output,
    schema: &SchemaRef,
    mut write: impl FnMut(&RecordBatch) -> Result<(), E> + Send,
) -> Result<()> {
    output.each_part(
        || Ok(vec![]),
        |part, batch| conform(schema, batch.columns(), batch.num_rows()).map(|batch| part.push(batch)),
        Ok,
        |part| part.iter().try_for_each(&mut write).map_err(|cause| output.failed(cause)),
    )
}

/// The schema with each column as `convert` has it; an error for one that it refuses.
fn converted(output: &Output, convert: impl Fn(&Field) -> Result<Field, String>) -> Result<SchemaRef> {
    let field = |field: &FieldRef| {
        convert(field).map_err(|cause| Error::schema(format!("column {:?}: {cause}, or write Parquet", field.name())))
    };
    Ok(Arc::new(Schema::new(output.schema.fields().iter().map(field).collect::<Result<Vec<_>>>()?)))
}

/// The nearest type that Spark has too.
fn plain(data_type: &DataType) -> DataType {
    use DataType::*;
    match data_type {
        Dictionary(_, values) => plain(values),
        Null | LargeUtf8 | Utf8View => Utf8,
        LargeBinary | BinaryView | FixedSizeBinary(_) => Binary,
        UInt8 | UInt16 => Int32,
        UInt32 | UInt64 => Int64,
        Float16 => Float32,
        Date64 => Date32,
        Timestamp(unit, zone) => Timestamp(TimeUnit::Microsecond.max(*unit), zone.as_ref().map(|_| "UTC".into())),
        Decimal32(precision, scale) | Decimal64(precision, scale) => Decimal128(*precision, *scale),
        List(item) | LargeList(item) | FixedSizeList(item, _) => DataType::new_list(plain(item.data_type()), true),
        Struct(fields) => {
            Struct(fields.iter().map(|field| Field::new(field.name(), plain(field.data_type()), true)).collect())
        }
        other => other.clone(),
    }
}

pub(super) fn write_ipc(output: &Output, file: &mut File, as_stream: bool) -> Result<()> {
    // A file holds one dictionary for a column, but each batch may have its own.
    let schema = converted(output, |field| match field.data_type() {
        DataType::Dictionary(_, values) if !as_stream => Ok(field.clone().with_data_type(*values.clone())),
        _ => Ok(field.clone()),
    })?;
    let failed = |cause| output.failed(cause);
    if as_stream {
        let mut writer = StreamWriter::try_new_buffered(file, &schema).map_err(failed)?;
        each_batch(output, &schema, |batch| writer.write(batch))?;
        return writer.finish().and_then(|()| writer.flush()).map_err(failed);
    }
    let mut writer = FileWriter::try_new_buffered(file, &schema).map_err(failed)?;
    each_batch(output, &schema, |batch| writer.write(batch))?;
    writer.finish().and_then(|()| writer.flush()).map_err(failed)
}

/// The library would change a name that Avro does not allow.
fn check_avro(name: &str, data_type: &DataType) -> Result<(), String> {
    let is_allowed = |c: char| c.is_ascii_alphanumeric() || c == '_';
    if !name.chars().all(is_allowed) || name.chars().next().is_none_or(|first| first.is_ascii_digit()) {
        return Err(format!(
            "an Avro name has only letters, digits and `_`, and starts with no digit; rename {name:?}"
        ));
    }
    match data_type {
        DataType::Struct(fields) => fields.iter().try_for_each(|field| check_avro(field.name(), field.data_type())),
        DataType::List(item) => check_avro(name, item.data_type()),
        DataType::Duration(_) | DataType::Interval(_) | DataType::Time64(TimeUnit::Nanosecond) => {
            Err(format!("Avro cannot hold {data_type}; cast it"))
        }
        _ => Ok(()),
    }
}

pub(super) fn write_avro(output: &Output, file: &mut File) -> Result<()> {
    let schema = converted(output, |field| {
        let field = Field::new(field.name(), plain(field.data_type()), true);
        check_avro(field.name(), field.data_type()).map(|()| field)
    })?;
    let builder = WriterBuilder::new(Schema::clone(&schema)).with_compression(Some(CompressionCodec::Snappy));
    let mut writer = builder.build::<_, AvroOcfFormat>(BufWriter::new(file)).map_err(|cause| output.failed(cause))?;
    each_batch(output, &schema, |batch| writer.write(batch))?;
    writer.finish().map_err(|cause| output.failed(cause))
}

/// The library reads only whole microseconds, and cannot write the last second before 1970.
fn check_orc_times(batch: &RecordBatch) -> Result<(), String> {
    for (field, column) in batch.schema_ref().fields().iter().zip(batch.columns()) {
        let DataType::Timestamp(unit, _) = field.data_type() else { continue };
        let micro = if *unit == TimeUnit::Nanosecond { 1000 } else { 1 };
        let ticks = arrow::compute::cast(column, &DataType::Int64).map_err(|cause| cause.to_string())?;
        if ticks
            .as_primitive::<Int64Type>()
            .iter()
            .flatten()
            .any(|tick| tick % micro != 0 || (-999_999..0).contains(&(tick / micro)))
        {
            return Err(format!(
                "column {:?} has a time finer than a microsecond, or within the last second of 1969; round it with date_trunc, or write Parquet",
                field.name()
            ));
        }
    }
    Ok(())
}

pub(super) fn write_orc(output: &Output, file: &mut File) -> Result<()> {
    use DataType::*;
    let schema =
        converted(output, |field| match plain(field.data_type()) {
            held @ (Boolean | Int8 | Int16 | Int32 | Int64 | Float32 | Float64 | Utf8 | Binary | Date32
            | Timestamp(..)) => Ok(Field::new(field.name(), held, true)),
            _ => Err(format!("{} cannot be written as ORC; cast it", field.data_type())),
        })?;
    // The library's writer cannot move between threads, so the batches come to it.
    let (sender, batches) = std::sync::mpsc::sync_channel::<RecordBatch>(PARTITION_ROWS / BATCH_ROWS);
    let write = || -> Result<(), Box<dyn std::error::Error + Send + Sync>> {
        let mut file = BufWriter::new(file);
        let builder = ArrowWriterBuilder::new(&mut file, schema.clone()).with_stripe_byte_size(STRIPE_BYTES);
        let mut writer = builder.with_compression(CompressionType::Zstd).try_build()?;
        batches.into_iter().try_for_each(|batch| writer.write(&batch))?;
        writer.close()?;
        Ok(file.flush()?)
    };
    std::thread::scope(|scope| {
        let writer = scope.spawn(write);
        let sent = each_batch(output, &schema, move |batch| {
            check_orc_times(batch).and_then(|()| sender.send(batch.clone()).map_err(|cause| cause.to_string()))
        });
        let written = writer.join().unwrap_or_else(|_| Err("the ORC encoder failed".into()));
        written.map_err(|cause| output.failed(cause)).and(sent)
    })
}
