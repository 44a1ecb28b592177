//! Files of any format as one source.

use std::collections::HashMap;
use std::fs::{File, Metadata};
use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::time::SystemTime;

use arrow::array::{ArrayRef, RecordBatch, StringArray, new_null_array};
use arrow::datatypes::{DataType, Field, Schema, SchemaRef};
use indexmap::IndexMap;
use tindra_model::{Error, Result};

use super::paths::partition_values;
use crate::Phase;
use crate::engine::Engine;
use crate::plan::{Batches, Reader, Source, conform};

/// A file as it was when the frame was opened. It is not held open, since there may be thousands.
pub(super) struct Snapshot {
    pub path: PathBuf,
    absolute: PathBuf,
    stamp: (u64, Option<SystemTime>),
}

fn stamp(metadata: &Metadata) -> (u64, Option<SystemTime>) {
    (metadata.len(), metadata.modified().ok())
}

impl Snapshot {
    pub fn take(path: &Path) -> Result<(Self, File)> {
        let take = || {
            let file = File::open(path)?;
            Ok((
                Self { path: path.into(), absolute: std::path::absolute(path)?, stamp: stamp(&file.metadata()?) },
                file,
            ))
        };
        take().map_err(|cause: std::io::Error| Error::file(path, cause))
    }

    pub fn reopen(&self) -> Result<File> {
        let file = File::open(&self.absolute).map_err(|cause| Error::file(&self.path, cause))?;
        if stamp(&file.metadata()?) != self.stamp {
            return Err(Error::file(&self.path, "the file has changed since it was opened; read it again"));
        }
        Ok(file)
    }
}

/// Reads at least those of the wanted columns that its file has, in any order and in their own types.
pub(super) type ReadSplit = Box<dyn Fn(&Schema) -> Result<Batches> + Send + Sync>;

/// A partition.
pub(super) struct Split {
    pub file: usize,
    pub rows: usize,
    pub read: ReadSplit,
}

/// What a format found in its files.
pub(super) struct Contents {
    pub fields: Vec<Field>,
    pub splits: Vec<Split>,
}

pub(super) struct FileSource {
    engine: Arc<Engine>,
    root: PathBuf,
    paths: Vec<PathBuf>,
    schema: SchemaRef,
    splits: Vec<Split>,
    /// For each file, the columns that its folders give.
    constants: Vec<HashMap<String, Option<String>>>,
}

impl FileSource {
    pub fn new(
        engine: &Arc<Engine>,
        root: &Path,
        paths: &[PathBuf],
        contents: Contents,
        types: &[Field],
    ) -> Result<Self> {
        let Contents { mut fields, splits } = contents;
        let constants: Vec<_> = paths.iter().map(|path| partition_values(root, path)).collect();
        let mut all_whole = IndexMap::new();
        for (key, value) in
            constants.iter().flatten().filter(|(key, _)| !fields.iter().any(|field| field.name() == key))
        {
            let whole =
                value.as_ref().is_none_or(|text| text.parse::<i64>().is_ok_and(|number| number.to_string() == *text));
            *all_whole.entry(key).or_insert(true) &= whole;
        }
        fields.extend(
            all_whole
                .into_iter()
                .map(|(key, whole)| Field::new(key, if whole { DataType::Int64 } else { DataType::Utf8 }, true)),
        );
        for field in &mut fields {
            if let Some(given) = types.iter().rfind(|given| given.name() == field.name()) {
                *field = given.clone();
            }
        }
        let constants = constants.into_iter().map(HashMap::from_iter).collect();
        let schema = crate::plan::all_nullable(&Schema::new(fields));
        Ok(Self { engine: engine.clone(), root: root.into(), paths: paths.into(), schema, splits, constants })
    }

    /// Matches a file's columns to the wanted ones by name.
    fn arrange(&self, file: usize, wanted: &SchemaRef, batch: &RecordBatch) -> Result<RecordBatch> {
        let rows = batch.num_rows();
        let found: HashMap<&String, &ArrayRef> =
            batch.schema_ref().fields().iter().map(|field| field.name()).zip(batch.columns()).collect();
        let column = |field: &Arc<Field>| match (found.get(field.name()), self.constants[file].get(field.name())) {
            (Some(&column), _) => column.clone(),
            (None, Some(Some(value))) => Arc::new(StringArray::new_repeated(value, rows)),
            (None, _) => new_null_array(field.data_type(), rows),
        };
        let columns: Vec<ArrayRef> = wanted.fields().iter().map(column).collect();
        conform(wanted, &columns, rows).map_err(|error| error.context(self.paths[file].display()))
    }
}

impl Source for FileSource {
    fn describe(&self) -> String {
        self.root.display().to_string()
    }

    fn schema(&self) -> SchemaRef {
        self.schema.clone()
    }

    fn partitions(&self) -> Result<usize> {
        Ok(self.splits.len())
    }

    fn rows(&self) -> Option<usize> {
        Some(self.splits.iter().map(|split| split.rows).sum())
    }

    fn open(self: Arc<Self>, columns: Vec<usize>) -> Result<Reader> {
        let wanted = Arc::new(self.schema.project(&columns)?);
        Ok(Arc::new(move |partition| {
            let (source, wanted, split) = (self.clone(), wanted.clone(), &self.splits[partition]);
            let (file, mut batches) = (split.file, self.engine.stopwatch.busy(Phase::Read, || (split.read)(&wanted))?);
            Ok(Box::new(std::iter::from_fn(move || {
                let next = || Some(batches.next()?.and_then(|batch| source.arrange(file, &wanted, &batch)));
                source.engine.stopwatch.busy(Phase::Read, next)
            })))
        }))
    }
}
