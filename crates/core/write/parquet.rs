//! Parquet, with a row group for each partition.

use std::fs::File;

use parquet::arrow::ArrowWriter;
use parquet::arrow::arrow_writer::{ArrowColumnChunk, ArrowColumnWriter, compute_leaves};
use parquet::basic::Compression;
use parquet::errors::ParquetError;
use parquet::file::properties::WriterProperties;
use parquet::schema::types::ColumnPath;
use tindra_model::Result;
use tindra_model::schema::is_text;

use super::encode::Output;

pub(super) fn write(output: &Output, file: &mut File) -> Result<()> {
    let (schema, failed) = (&output.schema, |cause: ParquetError| output.failed(cause));
    // On numbers, a dictionary costs several times the rest of the writing and seldom beats the compression.
    let mut properties = WriterProperties::builder().set_compression(Compression::SNAPPY).set_dictionary_enabled(false);
    for field in schema.fields().iter().filter(|field| is_text(field.data_type())) {
        properties = properties.set_column_dictionary_enabled(ColumnPath::from(field.name().as_str()), true);
    }
    let writer = ArrowWriter::try_new(file, schema.clone(), Some(properties.build())).map_err(failed)?;
    let (mut writer, factory) = writer.into_serialized_writer().map_err(failed)?;
    output.each_part(
        // The index of the row group matters only to encryption.
        || factory.create_column_writers(0).map_err(failed),
        |writers, batch| {
            let mut writers = writers.iter_mut();
            for (field, column) in schema.fields().iter().zip(batch.columns()) {
                let leaves = compute_leaves(field, column).map_err(failed)?;
                leaves.iter().zip(&mut writers).try_for_each(|(leaf, writer)| writer.write(leaf)).map_err(failed)?;
            }
            Ok(())
        },
        |writers| {
            writers
                .into_iter()
                .map(ArrowColumnWriter::close)
                .collect::<Result<Vec<ArrowColumnChunk>, _>>()
                .map_err(failed)
        },
        |chunks| {
            let mut group = writer.next_row_group().map_err(failed)?;
            chunks.into_iter().try_for_each(|chunk| chunk.append_to_row_group(&mut group)).map_err(failed)?;
            group.close().map(drop).map_err(failed)
        },
    )?;
    writer.close().map(drop).map_err(failed)
}
