//! Parquet files. A partition is a run of small row groups or a slice of a large one.

use std::ops::Range;
use std::path::Path;
use std::sync::{Arc, OnceLock};

use arrow::array::{ArrayRef, RecordBatch};
use arrow::compute::cast;
use arrow::datatypes::{DataType, Field, Schema, SchemaRef};
use parquet::arrow::ProjectionMask;
use parquet::arrow::arrow_reader::statistics::StatisticsConverter;
use parquet::arrow::arrow_reader::{ArrowReaderMetadata, ArrowReaderOptions, ParquetRecordBatchReaderBuilder};
use parquet::basic::Type;
use parquet::file::metadata::RowGroupMetaData;
use parquet::file::statistics::Statistics;
use tindra_model::Result;
use tindra_model::schema::is_text;

use super::files::Split;
use super::opened::Snapshot;
use super::tables::{projection, unreadable};
use crate::plan::{Batches, Bounds, Zones, as_views, run_of};
use crate::{BATCH_ROWS, PARTITION_ROWS};

/// Wide rows make a partition of fewer rows, and of about this many bytes.
const SLICE_BYTES: usize = 128 << 20;
/// A decoder holds a page of each column, so more columns than this are decoded in turns.
const COLUMNS_AT_ONCE: usize = 128;

struct ParquetFile {
    snapshot: Snapshot,
    metadata: ArrowReaderMetadata,
    /// The same, set to decode text as views.
    viewing: OnceLock<ArrowReaderMetadata>,
}

pub(super) fn open(path: &Path, index: usize, is_alone: bool) -> Result<(SchemaRef, Vec<Split>)> {
    let (snapshot, file) = Snapshot::take(path)?;
    let metadata = ArrowReaderMetadata::load(&file, ArrowReaderOptions::new());
    let metadata = metadata.map_err(|cause| unreadable(path, "Parquet", cause))?;
    Ok((
        metadata.schema().clone(),
        Arc::new(ParquetFile { snapshot, metadata, viewing: OnceLock::new() }).splits(index, is_alone),
    ))
}

impl ParquetFile {
    fn splits(self: &Arc<Self>, file: usize, is_alone: bool) -> Vec<Split> {
        let (mut splits, mut first, mut rows, mut bytes) = (vec![], 0, 0, 0);
        let all = self.metadata.metadata().row_groups();
        for (index, group) in all.iter().enumerate() {
            rows += group.num_rows() as usize;
            bytes += group.total_byte_size() as usize;
            if rows >= PARTITION_ROWS / 2 || bytes >= SLICE_BYTES / 2 || index + 1 == all.len() {
                // Slices may decode the same pages, which is worth it only if there would be one partition in all.
                let is_halved = is_alone && first == 0 && index + 1 == all.len() && rows >= PARTITION_ROWS / 2;
                let slices = (rows / PARTITION_ROWS / 2)
                    .max(((bytes + SLICE_BYTES / 2) / SLICE_BYTES).min(rows / BATCH_ROWS))
                    .max(1 + usize::from(is_halved));
                for slice in 0..slices {
                    let Range { start, end } = run_of(rows, slices, slice);
                    let (reader, surveyor) = (self.clone(), self.clone());
                    let read = move |wanted: &Schema| reader.read(first..index + 1, start..end, wanted);
                    let zones = move |columns: &[Field]| surveyor.zones(first..index + 1, columns);
                    splits.push(Split { zones: Some(Box::new(zones)), ..Split::new(file, end - start, read) });
                }
                (first, rows, bytes) = (index + 1, 0, 0);
            }
        }
        splits
    }

    fn metadata_for(&self, wanted: &Schema) -> &ArrowReaderMetadata {
        if wanted.fields().iter().all(|field| *field.data_type() != DataType::Utf8View) {
            return &self.metadata;
        }
        self.viewing.get_or_init(|| {
            let options = ArrowReaderOptions::new().with_schema(as_views(self.metadata.schema()));
            ArrowReaderMetadata::try_new(self.metadata.metadata().clone(), options)
                .unwrap_or_else(|_| self.metadata.clone())
        })
    }

    /// A wide file's batches are of one size, since a short last one would take as much memory as a full one.
    fn batch_rows(&self, rows: &Range<usize>) -> usize {
        let is_wide = self.metadata.schema().fields().len() > 2 * COLUMNS_AT_ONCE && !rows.is_empty();
        if is_wide { rows.len().div_ceil(rows.len().div_ceil(BATCH_ROWS)) } else { BATCH_ROWS }
    }

    fn read(&self, groups: Range<usize>, rows: Range<usize>, wanted: &Schema) -> Result<Batches> {
        let roots = projection(self.metadata.schema(), wanted);
        if roots.len() <= 2 * COLUMNS_AT_ONCE {
            return self.decode(groups, rows, wanted, roots);
        }
        let (mut fields, mut batches) = (vec![], vec![vec![]; rows.len().div_ceil(self.batch_rows(&rows))]);
        for roots in roots.chunks(COLUMNS_AT_ONCE) {
            fields.extend(roots.iter().map(|&root| self.metadata_for(wanted).schema().fields()[root].clone()));
            for (columns, batch) in
                batches.iter_mut().zip(self.decode(groups.clone(), rows.clone(), wanted, roots.to_vec())?)
            {
                columns.extend_from_slice(batch?.columns());
            }
        }
        let schema = Arc::new(Schema::new(fields));
        Ok(Box::new(batches.into_iter().map(move |columns| Ok(RecordBatch::try_new(schema.clone(), columns)?))))
    }

    fn decode(&self, groups: Range<usize>, rows: Range<usize>, wanted: &Schema, roots: Vec<usize>) -> Result<Batches> {
        let path = self.snapshot.path.clone();
        let reader = ParquetRecordBatchReaderBuilder::new_with_metadata(
            self.snapshot.reopen()?,
            self.metadata_for(wanted).clone(),
        )
        .with_projection(ProjectionMask::roots(self.metadata.parquet_schema(), roots))
        .with_row_groups(groups.collect())
        .with_offset(rows.start)
        .with_limit(rows.len())
        .with_batch_size(self.batch_rows(&rows))
        .build()
        .map_err(|cause| unreadable(&path, "Parquet", cause))?;
        Ok(Box::new(reader.map(move |batch| batch.map_err(|cause| unreadable(&path, "Parquet", cause)))))
    }

    /// A zone for each row group.
    fn zones(&self, groups: Range<usize>, columns: &[Field]) -> Zones {
        let groups = &self.metadata.metadata().row_groups()[groups];
        let bounds = |field: &Field| {
            let (arrow, parquet) = (self.metadata.schema(), self.metadata.parquet_schema());
            let statistics = StatisticsConverter::try_new(field.name(), arrow, parquet).ok()?;
            let (statistics, column) = (statistics.with_missing_null_counts_as_zero(false), field.name().clone());
            // Old writers compared bytes and unsigned numbers as if they had signs.
            let is_sound = |group: &RowGroupMetaData| {
                let chunk = group.column(statistics.parquet_column_index()?);
                let is_ordered = |known: &Statistics| !known.is_min_max_deprecated() || known.min_bytes_opt().is_none();
                Some(
                    chunk.column_type() != Type::INT96
                        && (field.data_type().is_signed_integer() || is_ordered(chunk.statistics()?)),
                )
            };
            let (min, max) = (statistics.row_group_mins(groups).ok()?, statistics.row_group_maxes(groups).ok()?);
            let nulls = statistics.row_group_null_counts(groups).ok()?;
            let as_field = |bounds: ArrayRef| {
                if is_text(field.data_type()) && is_text(bounds.data_type()) {
                    cast(&bounds, field.data_type()).ok()
                } else {
                    Some(bounds)
                }
            };
            let (min, max) = (as_field(min)?, as_field(max)?);
            (min.data_type() == field.data_type() && groups.iter().all(|group| is_sound(group) == Some(true)))
                .then_some((column, Bounds { min, max, nulls }))
        };
        let rows = groups.iter().map(|group| group.num_rows() as u64).collect();
        Zones { rows, columns: columns.iter().filter_map(bounds).collect() }
    }
}
