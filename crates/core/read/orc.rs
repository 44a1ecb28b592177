//! ORC files, with a partition for each stripe.

use std::path::Path;
use std::sync::Arc;

use arrow::datatypes::{Schema, SchemaRef};
use orc_rust::projection::ProjectionMask;
use orc_rust::stripe::StripeMetadata;
use orc_rust::{ArrowReaderBuilder, TimestampPrecision};
use tindra_model::Result;

use super::files::Split;
use super::opened::{Opened, Snapshot};
use super::tables::unreadable;
use crate::BATCH_ROWS;
use crate::plan::Batches;

/// Timestamps are in microseconds, as in Spark: nanoseconds do not reach the year 9999.
fn builder(path: &Path, file: Opened) -> Result<ArrowReaderBuilder<Opened>> {
    let builder = ArrowReaderBuilder::try_new(file).map_err(|cause| unreadable(path, "ORC", cause))?;
    Ok(builder.with_batch_size(BATCH_ROWS).with_timestamp_precision(TimestampPrecision::Microsecond))
}

pub(super) fn open(path: &Path, index: usize) -> Result<(SchemaRef, Vec<Split>)> {
    let (snapshot, file) = Snapshot::take(path)?;
    let (snapshot, footer) = (Arc::new(snapshot), builder(path, file)?);
    let split = |stripe: &StripeMetadata| {
        let (snapshot, start) = (snapshot.clone(), stripe.offset() as usize);
        Split::new(index, stripe.number_of_rows() as usize, move |wanted: &Schema| {
            let (builder, path) = (builder(&snapshot.path, snapshot.reopen()?)?, snapshot.path.clone());
            let names: Vec<&String> = wanted.fields().iter().map(|field| field.name()).collect();
            let columns = ProjectionMask::named_roots(builder.file_metadata().root_data_type(), &names);
            let reader = builder.with_projection(columns).with_file_byte_range(start..start + 1).build();
            Ok(Box::new(reader.map(move |batch| batch.map_err(|cause| unreadable(&path, "ORC", cause)))) as Batches)
        })
    };
    Ok((footer.schema(), footer.file_metadata().stripe_metadatas().iter().map(split).collect()))
}
