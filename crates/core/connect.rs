//! What the crates for other systems and for streams build on. It is not part of the public API.

use std::any::Any;
use std::path::Path;
use std::sync::Arc;

use arrow::array::RecordBatch;
use arrow::datatypes::SchemaRef;
use datafusion::common::DFSchema;
use datafusion::execution::runtime_env::RuntimeEnv;
use datafusion::logical_expr::{self as df, LogicalPlan};
use tindra_model::format::TableVersion;
use tindra_model::{Error, ErrorKind, Result, storage};
use tokio::sync::mpsc;

pub use crate::engine::thread;
use crate::expr::{Expr, Scope};
pub use crate::plan::time_window::window_time;
pub use crate::plan::{Batches, EngineResult, Reader, conform, external, external_of, finish};
pub use crate::read::{Records, paths::list};
pub use crate::write::{WriteOptions, check_columns, json_lines};
use crate::{DataFrame, Format, ReadOptions, Session};

/// Rows in a batch.
pub const BATCH_ROWS: usize = crate::BATCH_ROWS;
/// The folder that makes its parent a Delta table.
pub const DELTA_LOG: &str = "_delta_log";

/// What a scan asks for.
#[derive(Clone, Default)]
pub struct Wanted {
    /// Conditions that are tested again afterwards, so any may be left out.
    pub filters: Vec<df::Expr>,
    /// The most rows that will be read.
    pub limit: Option<usize>,
}

/// Rows that another system holds. On a cluster the driver reads them, once.
pub trait External: Any + Send + Sync {
    /// What `explain` calls it, without any password.
    fn describe(&self) -> String;

    /// Its columns.
    fn schema(&self) -> SchemaRef;

    /// The number of partitions, whatever is wanted of them.
    fn partitions(&self) -> Result<usize>;

    /// A reader of these columns.
    fn scan(self: Arc<Self>, columns: Vec<usize>, wanted: &Wanted) -> Result<Reader>;

    /// About how many rows there are.
    fn rows(&self) -> Option<usize> {
        None
    }

    /// Whether two reads may give other rows, or another order.
    fn is_live(&self) -> bool;

    /// What a model records of it.
    fn version(&self) -> Option<TableVersion> {
        None
    }
}

/// Reads and writes the tables of one system.
pub trait Connector: Sync {
    /// The cargo feature that brings it.
    fn feature(&self) -> &'static str;

    /// Opens a table.
    fn read(&self, session: &Session, path: &Path, options: &ReadOptions) -> Result<Arc<dyn External>>;

    /// Writes a table, whole or not at all.
    fn write(&self, frame: &DataFrame, path: &Path, options: &WriteOptions) -> Result<()>;
}

inventory::collect!(&'static dyn Connector);

/// The error of a build that lacks a feature.
pub fn needs_feature(path: &Path, what: &str, feature: &str) -> Error {
    Error::file(path, format!("this build cannot use {what}; enable the cargo feature {feature}"))
}

/// The connector for a path, unless that is one of plain files.
pub fn connector(path: &Path, format: Option<Format>) -> Result<Option<&'static dyn Connector>> {
    let (what, feature) = match storage::scheme(path) {
        Some("postgres" | "postgresql") => ("PostgreSQL", "postgres"),
        Some("mysql" | "mariadb") => ("MySQL", "mysql"),
        Some("sqlite") => ("SQLite", "sqlite"),
        Some("mongodb" | "mongodb+srv") => ("MongoDB", "mongodb"),
        Some(scheme) if scheme.contains('+') => {
            return Err(Error::file(
                path,
                "a driver's name has no place in the URL; leave out the + and what follows it",
            ));
        }
        Some(scheme) if !scheme.starts_with("s3") => return Ok(None),
        _ if format.or_else(|| Format::of_path(path).ok()) == Some(Format::Delta)
            || format.is_none() && !storage::is_file(path)? && storage::is_folder(&path.join(DELTA_LOG))? =>
        {
            ("Delta tables", "delta")
        }
        _ => return Ok(None),
    };
    if let Some(format) = format.filter(|_| feature != "delta") {
        return Err(Error::file(path, format!("a database has no format; leave out {}", format.name())));
    }
    let found = inventory::iter::<&dyn Connector>().find(|connector| connector.feature() == feature);
    found.map(|connector| Some(*connector)).ok_or_else(|| needs_feature(path, what, feature))
}

/// A frame of all the rows.
pub fn frame_of(session: &Session, table: Arc<dyn External>) -> Result<DataFrame> {
    DataFrame::scan(session, Arc::new(crate::plan::ExternalSource::new(table, &[])))
}

/// A frame's plan.
pub fn plan_of(frame: &DataFrame) -> &LogicalPlan {
    &frame.plan.logical
}

/// The frame that a plan gives.
pub fn from_plan(session: &Session, plan: LogicalPlan) -> Result<DataFrame> {
    DataFrame::new(session, plan)
}

/// Plans a frame's next action, and so fills the caches that it needs and finds what cannot run.
pub fn check_plan(frame: &DataFrame) -> Result<()> {
    frame.plan.check()
}

/// Whether a database is among a frame's sources.
pub fn is_live(frame: &DataFrame) -> bool {
    frame.plan.is_live()
}

/// An expression over these columns.
pub fn resolve(session: &Session, schema: &DFSchema, value: &Expr) -> Result<df::Expr> {
    value.resolve(Scope { engine: &session.engine, schema })
}

/// The memory and the spill space of a session's queries.
pub fn runtime_env(session: &Session) -> Arc<RuntimeEnv> {
    session.engine.queries.clone()
}

/// Hands a batch on. It fails once nothing reads them.
pub type Sender<'a> = &'a (dyn Fn(RecordBatch) -> Result<()> + Sync);

/// Batches that a thread of their own makes, a few ahead of their reader. That thread is outside any runtime.
pub struct Produced(Option<mpsc::Receiver<Result<Option<RecordBatch>>>>);

impl Produced {
    /// Starts the thread.
    pub fn by(work: impl FnOnce(Sender) -> Result<()> + Send + 'static) -> Result<Self> {
        let (sender, receiver) = mpsc::channel(4);
        let send = move |message| sender.blocking_send(message).map_err(|_| stopped());
        thread("tindra-producer").spawn(move || send(work(&|batch| send(Ok(Some(batch)))).map(|()| None)))?;
        Ok(Self(Some(receiver)))
    }

    /// A frame's rows in order, each batch changed by `prepare`, computed on all threads.
    pub fn from_frame(
        frame: &DataFrame,
        prepare: impl Fn(RecordBatch) -> Result<RecordBatch> + Send + Sync + 'static,
    ) -> Result<Self> {
        let (engine, parts) = (frame.plan.engine.clone(), frame.plan.parts()?);
        Self::by(move |send| {
            let compute = |part: Result<Batches>| part?.map(|batch| prepare(batch?)).collect::<Result<Vec<_>>>();
            engine.for_each_ordered(parts, compute, |batches| batches.into_iter().try_for_each(send))
        })
    }

    /// The next batch. A thread that dies gives an error, never an early end.
    pub async fn receive(&mut self) -> Option<Result<RecordBatch>> {
        let next = self.0.as_mut()?.recv().await.unwrap_or_else(|| Err(stopped())).transpose();
        self.0.take_if(|_| !matches!(next, Some(Ok(_))));
        next
    }
}

fn stopped() -> Error {
    Error::new(ErrorKind::Query, "the rows stopped before their end")
}

impl Iterator for Produced {
    type Item = Result<RecordBatch>;

    fn next(&mut self) -> Option<Self::Item> {
        finish(self.receive())
    }
}
