//! Describing a streaming query, and starting it.

use std::collections::BTreeMap;
use std::io::Write;
use std::path::{Path, PathBuf};
use std::str::FromStr;
use std::time::Duration;

use arrow::datatypes::DataType;
use datafusion::common::Column;
use datafusion::logical_expr::{Expr, LogicalPlan, Projection};
use tindra_core::connect::{EngineResult, WriteOptions, connector, from_plan, plan_of};
use tindra_core::{DataFrame, Format, SaveMode};
use tindra_model::param::IntoParam;
use tindra_model::{Error, Result, names, schema, storage};

use crate::StreamingQuery;
use crate::plan::{WATERMARK, refusal, streams};
use crate::run::Run;
use crate::sink::{self, Sink};

/// Rows of each batch that the console shows.
const SHOWN_ROWS: usize = 20;

tindra_model::choices! {
    /// Which rows each batch writes.
    pub enum OutputMode {
        /// New rows. A group is written once, when the watermark has closed it.
        Append = "append",
        /// New rows, or the groups that have changed.
        Update = "update",
        /// All groups of an aggregation.
        Complete = "complete",
    }
}

/// When batches run. As text it is `available-now`, `continuous` or an interval such as `10s`.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Trigger {
    /// At this interval, whenever there is anything new. The default is zero: each as soon as the last has ended.
    Interval(Duration),
    /// Until all that had arrived at the start is done; the query then ends.
    AvailableNow,
    /// As soon as anything arrives, for a query without an aggregation. Unless the sink is exactly once or there
    /// are dead letters, the checkpoint is saved once a second rather than for each batch.
    Continuous,
}

impl FromStr for Trigger {
    type Err = Error;

    fn from_str(text: &str) -> Result<Self> {
        match text {
            _ if names::same(&text.replace('-', "_"), "available_now") => Ok(Self::AvailableNow),
            _ if names::same(text, "continuous") => Ok(Self::Continuous),
            _ => humantime::parse_duration(text).map(Self::Interval).map_err(|_| {
                Error::parameter(format!(
                    "a trigger is available-now, continuous or an interval such as 10s, not {text:?}"
                ))
            }),
        }
    }
}

/// Adds streams to a [`DataFrame`].
pub trait WriteStream {
    /// Whether its rows come from a stream.
    fn is_streaming(&self) -> bool;

    /// Says that no row comes more than `delay`, such as `"10 minutes"`, after a later one in this column of times.
    /// A grouping by windows of it then closes old groups, and drops and counts rows that come too late for theirs.
    /// A frame that is not a stream stays as it is.
    fn with_watermark(&self, column: &str, delay: &str) -> Result<DataFrame>;

    /// Describes a query that writes the stream's rows.
    fn write_stream(&self) -> DataStreamWriter;
}

impl WriteStream for DataFrame {
    fn is_streaming(&self) -> bool {
        !streams(plan_of(self)).is_empty()
    }

    fn with_watermark(&self, column: &str, delay: &str) -> Result<DataFrame> {
        let (fields, plan) = (self.schema(), plan_of(self));
        let field = schema::find(&fields, column)?;
        if !matches!(field.data_type(), DataType::Timestamp(..) | DataType::Date32) {
            return Err(schema::wrong_type(field, "timestamps"));
        }
        let micros = humantime::parse_duration(&delay.to_lowercase())
            .ok()
            .and_then(|delay| i64::try_from(delay.as_micros()).ok());
        let micros = micros
            .ok_or_else(|| Error::parameter(format!("a watermark's delay is like \"10 minutes\", not {delay:?}")))?;
        if !self.is_streaming() {
            return Ok(self.clone());
        }
        let mark = BTreeMap::from([(WATERMARK.to_owned(), micros.to_string())]);
        let marked = |found: Column| match found.name == column {
            true => Expr::Column(found).alias_with_metadata(column, Some(mark.clone().into())),
            false => Expr::Column(found),
        };
        let projection =
            Projection::try_new(plan.schema().columns().into_iter().map(marked).collect(), plan.clone().into());
        from_plan(self.session(), LogicalPlan::Projection(projection.engine()?))
    }

    fn write_stream(&self) -> DataStreamWriter {
        DataStreamWriter {
            frame: self.clone(),
            mode: OutputMode::Append,
            trigger: Trigger::Interval(Duration::ZERO),
            checkpoint: None,
            dead_letters: None,
            format: None,
            table: WriteOptions::default(),
        }
    }
}

/// A streaming query that is being described; see [`WriteStream::write_stream`].
#[derive(Clone)]
#[must_use = "nothing runs until `start`, `console` or `foreach_batch`"]
pub struct DataStreamWriter {
    pub(crate) frame: DataFrame,
    pub(crate) mode: OutputMode,
    pub(crate) trigger: Trigger,
    pub(crate) checkpoint: Option<PathBuf>,
    pub(crate) dead_letters: Option<PathBuf>,
    format: Option<Format>,
    table: WriteOptions,
}

impl DataStreamWriter {
    /// Which rows each batch writes. The default is [`OutputMode::Append`].
    pub fn output_mode(self, mode: OutputMode) -> Self {
        Self { mode, ..self }
    }

    /// When batches run.
    pub fn trigger(self, trigger: Trigger) -> Self {
        Self { trigger, ..self }
    }

    /// The folder in which the query keeps its position and its state, and from which it goes on when it is started
    /// again. Files and Delta tables need one.
    pub fn checkpoint(self, folder: impl AsRef<Path>) -> Self {
        Self { checkpoint: Some(folder.as_ref().into()), ..self }
    }

    /// A folder for malformed records, which otherwise stop the query. It gets JSON Lines with each one's `position`,
    /// `error` and `record`.
    pub fn dead_letters(self, folder: impl AsRef<Path>) -> Self {
        Self { dead_letters: Some(folder.as_ref().into()), ..self }
    }

    /// The format of the output. By default its suffix or its files tell, and otherwise it is Parquet.
    pub fn format(self, format: Format) -> Self {
        Self { format: Some(format), ..self }
    }

    /// Puts the rows of each value of these columns in a folder `column=value`.
    pub fn partition_by(mut self, columns: impl IntoParam<Vec<String>>) -> Self {
        self.table.partition_by = columns.into_param();
        self
    }

    /// Lets a Delta table gain the columns that it lacks.
    pub fn merge_schema(mut self, merge_schema: bool) -> Self {
        self.table.merge_schema = merge_schema;
        self
    }

    /// Starts writing to a folder of files, a Delta table, or a topic as `kafka://host:port/topic`.
    pub fn start(self, path: impl AsRef<Path>) -> Result<StreamingQuery> {
        let path = path.as_ref();
        if storage::scheme(path) == Some("kafka") {
            #[cfg(feature = "kafka")]
            return self
                .check_is_plain()
                .and_then(|()| sink::kafka::Topic::connect(path))
                .and_then(|topic| self.run(topic, None));
            #[cfg(not(feature = "kafka"))]
            return Err(tindra_core::connect::needs_feature(path, "Kafka", "kafka"));
        }
        self.table.partition_by.iter().try_for_each(|key| schema::find(&self.frame.schema(), key).map(drop))?;
        match (connector(path, self.format)?, self.mode) {
            (Some(database), _) if database.feature() != "delta" => {
                Err(Error::file(path, "to write a stream to a database, use foreach_batch"))
            }
            _ if self.checkpoint.is_none() => {
                Err(Error::file(path, "to write each row exactly once, the query needs a checkpoint; set one"))
            }
            (Some(_), OutputMode::Update) => {
                Err(refusal("a Delta table takes the modes append and complete; merge updates in foreach_batch"))
            }
            (Some(connector), mode) => {
                let mode = if mode == OutputMode::Complete { SaveMode::Overwrite } else { SaveMode::Append };
                let options = WriteOptions { mode, ..self.table.clone() };
                self.run(sink::Table { connector, path: path.into(), options }, Some(path))
            }
            (None, _) if self.table.merge_schema => Err(Error::file(path, "merge_schema is for Delta tables")),
            (None, OutputMode::Append) => {
                let files = sink::files::Files::new(path, self.format, self.table.partition_by.clone())?;
                files.check(&self.frame).and_then(|()| self.run(files, Some(path)))
            }
            (None, _) => Err(refusal("files take only the mode append; write a Delta table, or use foreach_batch")),
        }
    }

    /// Starts printing the first 20 rows of each batch.
    pub fn console(self) -> Result<StreamingQuery> {
        self.foreach_batch(|rows, batch| {
            let shown = rows.session().from_batches(rows.schema(), rows.collect()?)?.to_table(SHOWN_ROWS)?;
            // Unlike `show`, it fails when nothing reads, or the query would go on for ever.
            let text = format!("Batch {batch}\n{shown}");
            std::io::stdout().write_all(text.as_bytes()).map_err(|cause| Error::file("/dev/stdout".as_ref(), cause))
        })
    }

    /// Starts calling `write` with the rows of each batch and its number. After a crash, the last batch may come again
    /// under the same number.
    pub fn foreach_batch(
        self,
        write: impl FnMut(&DataFrame, u64) -> Result<()> + Send + 'static,
    ) -> Result<StreamingQuery> {
        self.check_is_plain().and_then(|()| self.run(sink::Function(write), None))
    }

    fn check_is_plain(&self) -> Result<()> {
        match self.format.is_some() || !self.table.partition_by.is_empty() || self.table.merge_schema {
            true => Err(Error::parameter("format, partition_by and merge_schema are for files and Delta tables")),
            false => Ok(()),
        }
    }

    fn run(self, sink: impl Sink + 'static, output: Option<&Path>) -> Result<StreamingQuery> {
        StreamingQuery::start(Run::new(self, Box::new(sink), output)?)
    }
}
