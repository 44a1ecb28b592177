//! Appending to a table, overwriting it and making a new one.

use std::fmt;
use std::num::NonZeroU64;
use std::path::Path;
use std::sync::Arc;

use arrow::datatypes::SchemaRef;
use datafusion::catalog::streaming::StreamingTable;
use datafusion::datasource::provider_as_source;
use datafusion::execution::{SendableRecordBatchStream, TaskContext};
use datafusion::logical_expr::{LogicalPlan, LogicalPlanBuilder};
use datafusion::physical_plan::stream::RecordBatchStreamAdapter;
use datafusion::physical_plan::streaming::PartitionStream;
use deltalake_core::DeltaTable;
use deltalake_core::kernel::engine::arrow_conversion::TryFromArrow;
use deltalake_core::kernel::transaction::CommitProperties;
use deltalake_core::kernel::{DataType as DeltaType, Transaction};
use deltalake_core::operations::write::SchemaMode;
use deltalake_core::protocol::SaveMode as DeltaMode;
use futures::{StreamExt, TryStreamExt};
use tindra_core::connect::{DELTA_LOG, EngineResult, Produced, WriteOptions, external};
use tindra_core::{DataFrame, Phase, SaveMode};
use tindra_model::{Error, Result, names, schema, storage};

use super::log::{self, until_committed, wait};
use crate::fit::{fitted, into_table, stored_schema};

/// The size at which a file is closed.
const FILE_BYTES: u64 = 32 << 20;

/// A frame's rows in other types, computed whenever the library asks for them.
struct Rows(DataFrame, SchemaRef);

impl fmt::Debug for Rows {
    fn fmt(&self, formatter: &mut fmt::Formatter) -> fmt::Result {
        self.0.fmt(formatter)
    }
}

impl PartitionStream for Rows {
    fn schema(&self) -> &SchemaRef {
        &self.1
    }

    fn execute(&self, _: Arc<TaskContext>) -> SendableRecordBatchStream {
        let (frame, schema) = (self.0.clone(), self.1.clone());
        // Planning may run other plans, which must not hold up the runtime that those need.
        let start =
            tokio::task::spawn_blocking(move || Produced::from_frame(&frame, move |batch| fitted(&batch, &schema)));
        let batches = futures::stream::once(async { start.await.map_err(std::io::Error::from)? })
            .map_ok(|rows| futures::stream::unfold(rows, |mut rows| async { Some((rows.receive().await?, rows)) }))
            .try_flatten();
        Box::pin(RecordBatchStreamAdapter::new(self.1.clone(), batches.map_err(external).boxed()))
    }
}

/// A frame as a plan of the library's, with the types of `schema`.
pub fn plan(frame: &DataFrame, schema: SchemaRef) -> Result<LogicalPlan> {
    let table = StreamingTable::try_new(schema.clone(), vec![Arc::new(Rows(frame.clone(), schema))]).engine()?;
    LogicalPlanBuilder::scan("rows", provider_as_source(Arc::new(table)), None)
        .and_then(LogicalPlanBuilder::build)
        .engine()
}

/// Marks the folder first, so that the files of an unfinished write are never read as loose Parquet.
fn claim(path: &Path) -> Result<()> {
    let log = path.join(DELTA_LOG);
    let is_vacant = SaveMode::Ignore.allows(path)?;
    match storage::objects(path)? {
        _ if storage::is_folder(&log)? => Ok(()),
        _ if !is_vacant => {
            Err(Error::file(path, "this exists and is not a Delta table; remove it or choose another path"))
        }
        Some(_) => storage::write(&log.join(".started"), b"started"),
        None => Ok(std::fs::create_dir_all(log)?),
    }
}

/// The types to write, if the rows suit the table.
fn schema_for(frame: &DataFrame, table: &DeltaTable, options: &WriteOptions) -> Result<SchemaRef> {
    let Some(state) = table.snapshot().ok().filter(|_| !options.overwrite_schema) else {
        return Ok(stored_schema(&frame.schema()));
    };
    let (ours, theirs, keys) = (frame.schema(), state.snapshot().arrow_schema(), state.metadata().partition_columns());
    if !options.partition_by.is_empty() && options.partition_by != *keys {
        let keys = names::list(keys);
        return Err(Error::parameter(format!(
            "the table is partitioned by [{keys}]; set partition_by to the same, or not at all"
        )));
    }
    let schema = into_table(&ours, &theirs, options.merge_schema, "set merge_schema")?;
    match theirs.fields().iter().find(|field| ours.index_of(field.name()).is_err() && !options.merge_schema) {
        Some(field) if !field.metadata().contains_key("delta.generationExpression") => Err(Error::schema(format!(
            "the new rows have no column {:?}; add it, or set merge_schema to leave it null",
            field.name()
        ))),
        _ => Ok(schema),
    }
}

fn has_seen(table: &DeltaTable, (writer, number): (String, u64)) -> Result<bool> {
    let (Ok(state), store) = (table.snapshot().cloned(), table.log_store()) else { return Ok(false) };
    Ok(wait(async move { state.snapshot().transaction_version(&*store, writer).await })? >= Some(number as i64))
}

pub fn write(frame: &DataFrame, path: &Path, options: &WriteOptions) -> Result<()> {
    let ours = stored_schema(&frame.schema());
    for key in &options.partition_by {
        let field = schema::find(&ours, key)?;
        if field.data_type().is_nested() {
            return Err(schema::wrong_type(field, "single values"));
        }
    }
    if let Some(field) = ours.fields().iter().find(|field| DeltaType::try_from_arrow(field.data_type()).is_err()) {
        let (name, found) = (field.name(), field.data_type());
        return Err(Error::schema(format!(
            "column {name:?} is {found}, for which Delta has no type; drop it or cast it"
        )));
    }
    if options.partition_by.len() >= frame.columns().len() {
        return Err(Error::parameter("partition_by must leave one column for the files"));
    }
    claim(path)?;
    until_committed(|| {
        let table = log::latest(path)?;
        let exists = table.version().is_some();
        let mode = match options.mode {
            SaveMode::Error if exists => {
                return Err(Error::file(
                    path,
                    "this table exists; choose another path, or set mode to overwrite or append",
                ));
            }
            SaveMode::Ignore if exists => return Ok(()),
            _ if options.transaction.clone().map_or(Ok(false), |write| has_seen(&table, write))? => return Ok(()),
            SaveMode::Overwrite => DeltaMode::Overwrite,
            _ => DeltaMode::Append,
        };
        let seen = options.transaction.iter().map(|(writer, number)| Transaction::new(writer, *number as i64));
        let mut commit = CommitProperties::default().with_application_transactions(seen.collect());
        if !exists {
            // The library would go on to commit its own columns over those of a writer that came first.
            commit = commit.with_max_retries(0);
        }
        let rows = plan(frame, schema_for(frame, &table, options)?)?;
        let mut write = table
            .write([])
            .with_input_plan(rows)
            .with_session_state(Arc::new(log::state(frame.session())))
            .with_save_mode(mode)
            .with_target_file_size(NonZeroU64::new(FILE_BYTES))
            .with_commit_properties(commit);
        if !options.partition_by.is_empty() {
            write = write.with_partition_columns(&options.partition_by);
        }
        if options.merge_schema || options.overwrite_schema {
            write =
                write.with_schema_mode(if options.merge_schema { SchemaMode::Merge } else { SchemaMode::Overwrite });
        }
        frame.session().timed(Phase::Write, || wait(write.into_future()).map(drop))
    })
}
