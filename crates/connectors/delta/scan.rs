//! One version of a table, in partitions that its files fix.

use std::collections::HashMap;
use std::path::Path;
use std::sync::Arc;

use arrow::datatypes::SchemaRef;
use datafusion::catalog::TableProvider;
use datafusion::common::Column;
use datafusion::common::tree_node::{Transformed, TreeNode};
use datafusion::datasource::listing::PartitionedFile;
use datafusion::datasource::physical_plan::{FileGroup, FileScanConfig};
use datafusion::datasource::source::DataSourceExec;
use datafusion::execution::SessionState;
use datafusion::logical_expr::{Expr, Operator, binary_expr, lit};
use datafusion::physical_plan::{ExecutionPlan, execute_stream};
use deltalake_core::DeltaTable;
use deltalake_core::kernel::Add;
use futures::StreamExt;
use tindra_core::Session;
use tindra_core::connect::{Batches, EngineResult, External, Reader, Wanted, finish};
use tindra_model::format::TableVersion;
use tindra_model::{Result, storage};

use super::log::{self, explain, wait};
use crate::filter::{Language, Test};
use crate::fit::stored_schema;
use crate::runtime::runtime;

/// About how many bytes of files make a partition.
const PARTITION_BYTES: i64 = 16 << 20;
/// Planning each partition reads the list of all files, so a large table has larger ones.
const MOST_PARTITIONS: i64 = 512;

/// Whole files, or the row groups that start within some bytes of one.
struct Part {
    files: Vec<Add>,
    bytes: Option<(i64, i64)>,
}

pub struct Snapshot {
    version: TableVersion,
    table: DeltaTable,
    state: Arc<SessionState>,
    schema: SchemaRef,
    /// The columns that are in the files rather than in their folders' names.
    in_files: Vec<usize>,
    parts: Vec<Part>,
    rows: Option<usize>,
}

/// In the order of their writing. Files with deleted rows are planned apart, so they share no partition with others.
fn cut(mut files: Vec<Add>) -> Vec<Part> {
    files.sort_by(|a, b| (a.modification_time, &a.path).cmp(&(b.modification_time, &b.path)));
    let size = PARTITION_BYTES.max(files.iter().map(|file| file.size).sum::<i64>() / MOST_PARTITIONS);
    let (mut parts, mut held) = (Vec::<Part>::new(), size);
    for file in files {
        let (pieces, is_whole) = (file.size / size, file.deletion_vector.is_none());
        if pieces > 1 && is_whole {
            let bytes = |piece| Some((file.size * piece / pieces, file.size * (piece + 1) / pieces));
            parts.extend((0..pieces).map(|piece| Part { files: vec![file.clone()], bytes: bytes(piece) }));
            held = size;
            continue;
        }
        match parts.last_mut() {
            Some(last) if held < size && last.files[0].deletion_vector.is_none() == is_whole => {
                held += file.size;
                last.files.push(file);
            }
            _ => {
                held = file.size;
                parts.push(Part { files: vec![file], bytes: None });
            }
        }
    }
    parts
}

impl Part {
    /// Has a plan for these files read them in their order, and only our bytes of them.
    fn arrange(&self, plan: Arc<dyn ExecutionPlan>) -> Result<Arc<dyn ExecutionPlan>> {
        let name = |path: &str| path.rsplit('/').next().unwrap_or_default().to_owned();
        let places: HashMap<String, usize> = self.files.iter().map(|file| name(&file.path)).zip(0..).collect();
        let arrange = |node: Arc<dyn ExecutionPlan>| {
            let config = node
                .downcast_ref::<DataSourceExec>()
                .and_then(|leaf| leaf.data_source().downcast_ref::<FileScanConfig>());
            let Some(mut config) = config.cloned() else { return Ok(Transformed::no(node)) };
            let narrow =
                |file: PartitionedFile| self.bytes.iter().fold(file, |file, bytes| file.with_range(bytes.0, bytes.1));
            let mut files: Vec<_> = config.file_groups.drain(..).flat_map(FileGroup::into_inner).map(narrow).collect();
            files.sort_by_cached_key(|file| places.get(&name(file.object_meta.location.as_ref())).copied());
            config.file_groups = vec![FileGroup::new(files)];
            Ok(Transformed::yes(DataSourceExec::from_data_source(config) as _))
        };
        Ok(plan.transform_up(arrange).engine()?.data)
    }
}

impl Snapshot {
    #[expect(deprecated, reason = "only an `Add` gives a file's path as a scan must be told it")]
    pub fn new(session: &Session, path: &Path, table: DeltaTable) -> Result<Self> {
        let (state, snapshot) = (log::state(session), table.snapshot().map_err(explain)?.snapshot());
        table.update_datafusion_session(&state).map_err(explain)?;
        let schema = stored_schema(&snapshot.arrow_schema());
        let in_folders = snapshot.metadata().partition_columns();
        let files: Vec<_> = snapshot.try_log_data().map_err(explain)?.into_iter().collect();
        Ok(Self {
            version: TableVersion { table: storage::shown(path), version: snapshot.version() },
            in_files: (0..schema.fields().len())
                .filter(|&column| !in_folders.contains(schema.field(column).name()))
                .collect(),
            parts: cut(files.iter().map(|file| file.add_action()).collect()),
            rows: files.iter().map(|file| file.num_records()).sum(),
            schema,
            state: state.into(),
            table,
        })
    }

    fn read(&self, part: &Part, mut columns: Vec<usize>, filter: Option<Expr>) -> Result<Batches> {
        let wanted: Vec<usize> = (0..columns.len()).collect();
        // With no column of the files, the rows would come from the log: in its order, and for whole files.
        let is_from_log = !columns.iter().any(|column| self.in_files.contains(column));
        if is_from_log && (part.bytes.is_some() || !columns.is_empty()) {
            columns.extend(self.in_files.first());
        }
        let (provider, state) = (self.table.table_provider().with_session(self.state.clone()), self.state.clone());
        let provider = provider.with_adds(part.files.clone());
        let plan = wait(async move {
            Ok(provider.build().await?.scan(&*state, Some(&columns), filter.as_slice(), None).await?)
        })?;
        let (runtime, place) = (runtime()?, self.describe());
        let mut batches = {
            let _entered = runtime.enter();
            execute_stream(part.arrange(plan)?, self.state.task_ctx()).engine()?
        };
        // The caller's thread decodes; the runtime only fetches.
        Ok(Box::new(std::iter::from_fn(move || {
            let _entered = runtime.enter();
            let batch = finish(batches.next())?.engine().map_err(|error| error.context(&place));
            Some(batch.and_then(|batch| Ok(batch.project(&wanted)?)))
        })))
    }
}

impl Language for Snapshot {
    type Condition = Expr;

    fn test(&self, column: &str, test: Test) -> Option<Expr> {
        let is_floating = self.schema.field_with_name(column).ok()?.data_type().is_floating();
        let column = Expr::Column(Column::new_unqualified(column));
        match test {
            // NaN passes these, and no statistics tell of it.
            Test::Compare(Operator::Gt | Operator::GtEq | Operator::NotEq, _) if is_floating => None,
            Test::Compare(operator, value) => Some(binary_expr(column, operator, lit(value.clone()))),
            Test::IsNull => Some(column.is_null()),
            Test::IsNotNull => Some(column.is_not_null()),
        }
    }

    fn join(&self, operator: Operator, parts: Vec<Expr>) -> Expr {
        parts.into_iter().reduce(|left, right| binary_expr(left, operator, right)).unwrap_or_default()
    }
}

impl External for Snapshot {
    fn describe(&self) -> String {
        format!("{} at version {}", self.version.table, self.version.version)
    }

    fn schema(&self) -> SchemaRef {
        self.schema.clone()
    }

    fn partitions(&self) -> Result<usize> {
        Ok(self.parts.len())
    }

    fn scan(self: Arc<Self>, columns: Vec<usize>, wanted: &Wanted) -> Result<Reader> {
        let filter = self.all(&wanted.filters);
        Ok(Arc::new(move |partition| {
            self.read(&self.parts[partition], columns.clone(), filter.clone())
                .map_err(|error| error.context(self.describe()))
        }))
    }

    fn rows(&self) -> Option<usize> {
        self.rows
    }

    fn is_live(&self) -> bool {
        false
    }

    fn version(&self) -> Option<TableVersion> {
        Some(self.version.clone())
    }
}
