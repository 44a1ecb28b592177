//! Parquet files. A partition is a run of small row groups or a slice of a large one.

use std::collections::HashSet;
use std::path::{Path, PathBuf};
use std::sync::Arc;

use arrow::datatypes::{DataType, Field, Schema};
use indexmap::IndexMap;
use parquet::arrow::ProjectionMask;
use parquet::arrow::arrow_reader::{ArrowReaderMetadata, ArrowReaderOptions, ParquetRecordBatchReaderBuilder};
use tindra_model::schema::is_text;
use tindra_model::{Error, Result};

use super::files::{Contents, ReadSplit, Snapshot, Split};
use crate::engine::Engine;
use crate::plan::Batches;
use crate::{BATCH_ROWS, PARTITION_ROWS};

/// Wide rows make a partition of fewer rows, and of about this many bytes.
const SLICE_BYTES: usize = 128 << 20;

struct ParquetFile {
    snapshot: Snapshot,
    metadata: ArrowReaderMetadata,
}

fn unreadable(path: &Path, cause: impl std::fmt::Display) -> Error {
    Error::file(path, format!("cannot be read as Parquet ({cause})"))
}

pub(super) fn open(engine: &Engine, paths: &[PathBuf]) -> Result<Contents> {
    let files = engine.map_ordered(paths.iter(), |path| {
        let (snapshot, file) = Snapshot::take(path)?;
        let metadata =
            ArrowReaderMetadata::load(&file, ArrowReaderOptions::new()).map_err(|cause| unreadable(path, cause))?;
        Ok(Arc::new(ParquetFile { snapshot, metadata }))
    })?;
    let (mut fields, mut splits) = (IndexMap::<String, Field>::new(), vec![]);
    for (index, file) in files.iter().enumerate() {
        let mut names = HashSet::new();
        for field in file.metadata.schema().fields() {
            let name = field.name();
            if !names.insert(name) {
                return Err(Error::file(&file.snapshot.path, format!("two columns are named {name:?}; rename one")));
            }
            let known = fields.entry(name.clone()).or_insert_with(|| Field::clone(field));
            let (earlier, here) = (known.data_type(), field.data_type());
            let common = common_type(earlier, here).ok_or_else(|| {
                Error::file(
                    &file.snapshot.path,
                    format!("column {name:?} is {here}, but {earlier} in earlier files; read them apart"),
                )
            })?;
            // Category names hold only for the files that were written with them.
            let metadata =
                if known.metadata() == field.metadata() { field.metadata().clone() } else { Default::default() };
            *known = Field::new(name, common, true).with_metadata(metadata);
        }
        splits.extend(file.splits(index));
    }
    Ok(Contents { fields: fields.into_values().collect(), splits })
}

/// A type that holds the values of both without loss.
fn common_type(a: &DataType, b: &DataType) -> Option<DataType> {
    let fits_double = |data_type: &DataType| {
        data_type.is_floating() || data_type.is_integer() && data_type.primitive_width() < Some(8)
    };
    match (a, b) {
        (DataType::Null, other) | (other, DataType::Null) => Some(other.clone()),
        _ if a.equals_datatype(b) && !matches!(a, DataType::Struct(_)) || a == b => Some(a.clone()),
        _ if is_text(a) && is_text(b) => Some(DataType::Utf8),
        _ if a.is_integer() && b.is_integer() => Some(DataType::Int64),
        _ => (fits_double(a) && fits_double(b)).then_some(DataType::Float64),
    }
}

impl ParquetFile {
    fn splits(self: &Arc<Self>, file: usize) -> Vec<Split> {
        let (mut splits, mut groups, mut rows, mut bytes) = (vec![], vec![], 0, 0);
        let all = self.metadata.metadata().row_groups();
        for (index, group) in all.iter().enumerate() {
            groups.push(index);
            rows += group.num_rows() as usize;
            bytes += group.total_byte_size() as usize;
            if rows >= PARTITION_ROWS / 2 || bytes >= SLICE_BYTES / 2 || index + 1 == all.len() {
                let slices = (rows / PARTITION_ROWS / 2).max((bytes / SLICE_BYTES).min(rows / BATCH_ROWS)).max(1);
                for slice in 0..slices {
                    let (start, end) = (rows * slice / slices, rows * (slice + 1) / slices);
                    splits.push(Split {
                        file,
                        rows: end - start,
                        read: self.reader(groups.clone(), start, end - start),
                    });
                }
                (groups, rows, bytes) = (vec![], 0, 0);
            }
        }
        splits
    }

    fn reader(self: &Arc<Self>, groups: Vec<usize>, offset: usize, rows: usize) -> ReadSplit {
        let file = self.clone();
        Box::new(move |wanted: &Schema| {
            let wanted: HashSet<&String> = wanted.fields().iter().map(|field| field.name()).collect();
            let fields = file.metadata.schema().fields().iter().enumerate();
            let roots = fields.filter(|(_, field)| wanted.contains(field.name())).map(|(index, _)| index);
            let path = file.snapshot.path.clone();
            let reader =
                ParquetRecordBatchReaderBuilder::new_with_metadata(file.snapshot.reopen()?, file.metadata.clone())
                    .with_projection(ProjectionMask::roots(file.metadata.parquet_schema(), roots))
                    .with_row_groups(groups.clone())
                    .with_offset(offset)
                    .with_limit(rows)
                    .with_batch_size(BATCH_ROWS)
                    .build()
                    .map_err(|cause| unreadable(&path, cause))?;
            Ok(Box::new(reader.map(move |batch| batch.map_err(|cause| unreadable(&path, cause)))) as Batches)
        })
    }
}
