//! Files of any format as one source.

use std::collections::HashMap;
use std::path::{Path, PathBuf};
use std::sync::Arc;

use arrow::array::{ArrayRef, AsArray, RecordBatch, StringArray, new_null_array};
use arrow::compute::cast;
use arrow::datatypes::{DataType, Field, Schema, SchemaRef};
use indexmap::IndexMap;
use serde::{Deserialize, Serialize};
use tindra_model::Result;
use tindra_model::storage::{self, Stamp};

use super::paths::partition_values;
use super::reopen::Reopen;
use crate::engine::{Engine, guard};
use crate::plan::{Batches, Bounds, Reader, Rows, Shipped, Source, Zones, as_views, conform_exactly};
use crate::remote::{Remote, wire};
use crate::{Format, Phase};

/// Each file's absolute path, and its stamp on the driver.
pub(super) type Stamps = Arc<[(PathBuf, Stamp)]>;
type ReadSplit = Box<dyn Fn(&Schema) -> Result<Batches> + Send + Sync>;
type Survey = Box<dyn Fn(&[Field]) -> Zones + Send + Sync>;

/// A partition.
pub(super) struct Split {
    pub file: usize,
    /// About how many rows it has.
    pub rows: usize,
    /// Reads at least those of the wanted columns that its file has, in any order and in their own types.
    pub read: ReadSplit,
    /// What the file records of some columns.
    pub zones: Option<Survey>,
}

impl Split {
    pub fn new(file: usize, rows: usize, read: impl Fn(&Schema) -> Result<Batches> + Send + Sync + 'static) -> Self {
        Self { file, rows, read: Box::new(read), zones: None }
    }
}

/// What a format found in its files.
pub(super) struct Contents {
    pub fields: Vec<Field>,
    pub splits: Vec<Split>,
}

#[derive(Clone)]
pub(super) struct FileSource {
    engine: Arc<Engine>,
    listing: Listing,
    splits: Arc<[Split]>,
    /// Set if executors will open the files.
    stamps: Option<Stamps>,
}

/// What is known of the files without their contents.
#[derive(Clone, Serialize, Deserialize)]
pub(super) struct Listing {
    pub format: Format,
    root: PathBuf,
    paths: Arc<[PathBuf]>,
    #[serde(with = "wire::schema")]
    schema: SchemaRef,
    /// For each file, the columns that its folders give.
    constants: Arc<[HashMap<String, Option<String>>]>,
    /// Those of them that no file has too.
    only_in_folders: Vec<String>,
}

/// What executors need to open the same files. The types of text depend on all of it, so the driver reads that.
pub(super) fn stamps(engine: &Engine, paths: &[PathBuf], format: Format) -> Result<Option<Stamps>> {
    let stamp = |path: &PathBuf| Ok((storage::absolute(path)?, storage::stamp(path)?));
    (engine.remote.is_some() && !format.is_text())
        .then(|| Ok(engine.map_ordered(paths.iter(), stamp)?.into()))
        .transpose()
}

/// The first type that would spell the values as they are.
fn type_of_folders(values: Vec<&str>) -> DataType {
    let texts = StringArray::from(values);
    let respelt = |data_type: &DataType| cast(&cast(&texts, data_type).ok()?, &DataType::Utf8).ok();
    [DataType::Int64, DataType::Float64, DataType::Boolean, DataType::Date32]
        .into_iter()
        .find(|data_type| respelt(data_type).is_some_and(|respelt| *respelt.as_string() == texts))
        .unwrap_or(DataType::Utf8)
}

impl FileSource {
    pub fn new(
        engine: &Arc<Engine>,
        root: &Path,
        paths: &[PathBuf],
        (format, contents): (Format, Contents),
        types: &[Field],
    ) -> Result<Self> {
        let Contents { mut fields, splits } = contents;
        let constants: Vec<_> = paths.iter().map(|path| partition_values(root, path)).collect();
        let mut in_folders = IndexMap::<&String, Vec<&str>>::new();
        for (key, value) in
            constants.iter().flatten().filter(|(key, _)| !fields.iter().any(|field| field.name() == key))
        {
            in_folders.entry(key).or_default().extend(value.as_deref());
        }
        let only_in_folders = in_folders.keys().map(|&key| key.clone()).collect();
        fields.extend(in_folders.into_iter().map(|(key, values)| Field::new(key, type_of_folders(values), true)));
        for field in &mut fields {
            if let Some(given) = types.iter().rfind(|given| given.name() == field.name()) {
                *field = given.clone();
            }
        }
        let constants = constants.into_iter().map(HashMap::from_iter).collect();
        let schema = crate::plan::all_nullable(&Schema::new(fields));
        Ok(Self::of(
            engine,
            Listing { format, root: root.into(), paths: paths.into(), schema, constants, only_in_folders },
            splits,
        ))
    }

    pub fn of(engine: &Arc<Engine>, listing: Listing, splits: Vec<Split>) -> Self {
        Self { engine: engine.clone(), listing, splits: splits.into(), stamps: None }
    }

    pub fn shared(self, stamps: Option<Stamps>) -> Self {
        Self { stamps, ..self }
    }

    pub fn reader(self: Arc<Self>, columns: Vec<usize>) -> Result<Reader> {
        let wanted = Arc::new(self.listing.schema.project(&columns)?);
        Ok(Arc::new(move |partition| {
            let (source, wanted, split) = (self.clone(), wanted.clone(), &self.splits[partition]);
            let (file, mut batches) = (split.file, self.reading(split.file, || (split.read)(&wanted))?);
            Ok(Box::new(std::iter::from_fn(move || {
                let next = || batches.next().map(|batch| source.arrange(file, &wanted, &batch?)).transpose();
                source.reading(file, next).transpose()
            })))
        }))
    }

    /// Times a decoder, which may panic on a damaged file.
    fn reading<T>(&self, file: usize, work: impl FnOnce() -> Result<T>) -> Result<T> {
        let culprit = format_args!("{} is damaged: its decoder", self.listing.paths[file].display());
        self.engine.stopwatch.busy(Phase::Read, || guard(culprit, work))
    }

    /// Matches a file's columns to the wanted ones by name.
    fn arrange(&self, file: usize, wanted: &SchemaRef, batch: &RecordBatch) -> Result<RecordBatch> {
        let rows = batch.num_rows();
        let found: HashMap<&String, &ArrayRef> =
            batch.schema_ref().fields().iter().map(|field| field.name()).zip(batch.columns()).collect();
        let column =
            |field: &Arc<Field>| match (found.get(field.name()), self.listing.constants[file].get(field.name())) {
                (Some(&column), _) => column.clone(),
                (None, Some(Some(value))) => Arc::new(StringArray::new_repeated(value, rows)),
                (None, _) => new_null_array(field.data_type(), rows),
            };
        let columns: Vec<ArrayRef> = wanted.fields().iter().map(column).collect();
        conform_exactly(wanted, &columns, rows).map_err(|error| error.context(self.listing.paths[file].display()))
    }
}

impl Source for FileSource {
    fn describe(&self) -> String {
        self.listing.root.display().to_string()
    }

    fn schema(&self) -> SchemaRef {
        self.listing.schema.clone()
    }

    fn partitions(&self) -> Result<usize> {
        Ok(self.splits.len())
    }

    fn rows(&self) -> Option<usize> {
        Some(self.splits.iter().map(|split| split.rows).sum())
    }

    fn open(self: Arc<Self>, columns: Vec<usize>) -> Result<Rows> {
        self.reader(columns).map(Rows::Here)
    }

    fn is_on_driver(&self) -> bool {
        self.stamps.is_none()
    }

    fn ship(&self, remote: &Arc<Remote>) -> Option<Result<Shipped>> {
        let splits = self.splits.iter().map(|split| split.file).collect();
        Some(Shipped::new(
            remote,
            self.splits.len(),
            Reopen { listing: self.listing.clone(), files: self.stamps.clone()?, splits },
        ))
    }

    fn with_views(&self) -> Option<Arc<dyn Source>> {
        let schema = Some(as_views(&self.listing.schema))
            .filter(|schema| self.listing.format == Format::Parquet && *schema != self.listing.schema)?;
        Some(Arc::new(Self { listing: Listing { schema, ..self.listing.clone() }, ..self.clone() }))
    }

    fn takes_filters(&self) -> bool {
        self.splits.first().is_some_and(|split| split.zones.is_some() || !self.listing.constants[split.file].is_empty())
    }

    fn zones(&self, partition: usize, columns: &[Field]) -> Zones {
        let split = &self.splits[partition];
        let mut zones =
            split.zones.as_ref().map_or_else(|| Zones { rows: vec![1], ..Zones::default() }, |zones| zones(columns));
        for field in columns.iter().filter(|field| self.listing.only_in_folders.contains(field.name())) {
            let Some(value) = self.listing.constants[split.file].get(field.name()) else { continue };
            let texts = StringArray::from(vec![value.as_deref(); zones.rows.len()]);
            let Ok(min) = cast(&texts, field.data_type()) else { continue };
            let nulls = zones.rows.iter().map(|&rows| if value.is_none() { rows } else { 0 }).collect();
            zones.columns.insert(field.name().clone(), Bounds { max: min.clone(), min, nulls });
        }
        zones
    }
}
