//! A stream as a frame.

use std::any::Any;
use std::path::{Path, PathBuf};
use std::sync::Arc;

use arrow::datatypes::{DataType, Field, FieldRef, Schema, SchemaRef};
use datafusion::logical_expr::LogicalPlan;
use tindra_core::connect::{External, Reader, Wanted, external_of, frame_of};
use tindra_core::{DataFrame, DataFrameReader, Format, ReadOptions, Session};
use tindra_model::{Error, ErrorKind, Result, storage};

use crate::feed::{self, Feed};
use crate::plan::WATERMARK;

/// Adds streams to a [`Session`].
pub trait ReadStream {
    /// Opens a stream with options.
    fn read_stream(&self) -> DataStreamReader;
}

impl ReadStream for Session {
    fn read_stream(&self) -> DataStreamReader {
        self.read().into()
    }
}

/// Opens a stream as a frame; see [`ReadStream::read_stream`].
#[derive(Clone)]
#[must_use]
pub struct DataStreamReader {
    pub(crate) reader: DataFrameReader,
    pub(crate) max_per_batch: Option<usize>,
    pub(crate) skips_existing: bool,
}

/// A reader of a stream with the same format, options and types.
impl From<DataFrameReader> for DataStreamReader {
    fn from(reader: DataFrameReader) -> Self {
        Self { reader, max_per_batch: None, skips_existing: false }
    }
}

impl DataStreamReader {
    /// The format of a folder's files, which their suffix tells by default; or of messages: CSV, JSON or text.
    pub fn format(self, format: Format) -> Self {
        Self { reader: self.reader.format(format), ..self }
    }

    /// How to read text.
    pub fn options(self, options: ReadOptions) -> Self {
        Self { reader: self.reader.options(options), ..self }
    }

    /// The columns. By default they are those of the files that a folder has now. Messages in CSV or JSON need it.
    pub fn schema(self, schema: Schema) -> Self {
        Self { reader: self.reader.schema(schema), ..self }
    }

    /// The most files or messages in one batch.
    pub fn max_per_batch(self, count: usize) -> Self {
        Self { max_per_batch: Some(count), ..self }
    }

    /// Whether a new query passes over the files or messages that are there when it starts.
    pub fn skip_existing(self, skips_existing: bool) -> Self {
        Self { skips_existing, ..self }
    }

    /// Opens a folder or pattern to watch, a socket as `tcp://host:port`, or a topic as `kafka://host:port/topic`.
    pub fn load(&self, path: impl AsRef<Path>) -> Result<DataFrame> {
        let (path, (session, format, given)) = (path.as_ref(), self.reader.settings()?);
        if self.max_per_batch == Some(0) {
            return Err(Error::parameter("max_per_batch must be at least 1"));
        }
        let (kind, text) = (feed::kind(path)?, || Schema::new(vec![Field::new("value", DataType::Utf8, true)]));
        let (format, schema) = match (kind, format, given) {
            (feed::Kind::Folder, ..) => {
                feed::folder::survey(&self.reader, path).map(|(format, schema)| (Some(format), schema))?
            }
            (_, Some(Format::Csv | Format::Json), Some(given)) => (format, given.clone()),
            #[cfg(feature = "kafka")]
            (feed::Kind::Kafka, None, None) => (None, feed::kafka::schema()),
            (_, None | Some(Format::Text), None) => (Some(Format::Text), text()),
            _ => {
                return Err(Error::file(
                    path,
                    "messages are text, or else need both a schema and the format csv or jsonl",
                ));
            }
        };
        // A column that is empty so far may have any values later. A file may hold the mark of another query.
        let open = |field: &FieldRef| {
            let mut field = Field::clone(field).with_nullable(true);
            field.metadata_mut().remove(WATERMARK);
            if field.data_type().is_null() { field.with_data_type(DataType::Utf8) } else { field }
        };
        let schema = Schema::new(Vec::from_iter(schema.fields().iter().map(open)));
        let settings = format.into_iter().fold(self.clone(), Self::format).schema(schema.clone());
        settings.reader.settings()?;
        frame_of(session, Arc::new(Unbounded { path: path.into(), kind, settings, schema: schema.into() }))
    }
}

/// What stands for a stream in a plan, until each batch takes its place.
pub(crate) struct Unbounded {
    pub path: PathBuf,
    pub kind: feed::Kind,
    pub settings: DataStreamReader,
    pub schema: SchemaRef,
}

impl Unbounded {
    /// The stream that a node scans, if it scans one.
    pub fn of(node: &LogicalPlan) -> Option<Arc<Self>> {
        (external_of(node)? as Arc<dyn Any + Send + Sync>).downcast().ok()
    }

    pub fn feed(self: Arc<Self>) -> Result<Box<dyn Feed>> {
        Ok(match self.kind {
            feed::Kind::Folder => Box::new(feed::folder::Folder::new(self)),
            feed::Kind::Socket => Box::new(feed::socket::Socket::connect(self)?),
            #[cfg(feature = "kafka")]
            feed::Kind::Kafka => Box::new(feed::kafka::Topic::connect(self)?),
        })
    }

    fn endless(&self) -> Error {
        let cause = "a stream has no end, so it cannot be collected, cached, numbered, sampled or fitted on; \
                     start it with write_stream, whose foreach_batch gives frames that can";
        Error::new(ErrorKind::Query, format!("{}: {cause}", storage::shown(&self.path)))
    }
}

impl External for Unbounded {
    fn describe(&self) -> String {
        format!("the stream {}", storage::shown(&self.path))
    }

    fn schema(&self) -> SchemaRef {
        self.schema.clone()
    }

    fn partitions(&self) -> Result<usize> {
        Err(self.endless())
    }

    fn scan(self: Arc<Self>, _: Vec<usize>, _: &Wanted) -> Result<Reader> {
        Err(self.endless())
    }

    fn is_live(&self) -> bool {
        false
    }
}
