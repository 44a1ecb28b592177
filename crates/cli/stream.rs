//! `stream`.

use std::path::PathBuf;
use std::time::Duration;

use clap::Args;
use tindra::prelude::*;
use tindra::stream::{DataStreamReader, DataStreamWriter};

use crate::files::{Input, name_and_value};
use crate::signals::Signals;
use crate::{models, terminal};

#[derive(Args)]
pub struct Stream {
    /// The model to score with. Without one, the rows pass as they are
    model: Option<PathBuf>,
    /// A folder or pattern to watch, tcp://host:port, or kafka://host:port/topic
    #[arg(long, value_name = "SOURCE")]
    data: PathBuf,
    /// The columns to keep [default: those of the input, then those of the model]
    #[arg(long, value_delimiter = ',', conflicts_with = "query", value_name = "A,B")]
    select: Vec<String>,
    /// A SQL query over the scored rows, which it calls `stream`
    #[arg(long)]
    query: Option<String>,
    /// A static table for the query, and its name there
    #[arg(long, requires = "query", value_name = "NAME=PATH", value_parser = name_and_value)]
    table: Vec<(String, String)>,
    /// A column of event times, and how late its rows may be: "time=10 minutes"
    #[arg(long, requires = "query", value_name = "COLUMN=DELAY", value_parser = name_and_value)]
    watermark: Option<(String, String)>,
    /// When batches run: an interval such as 10s, available-now or continuous
    #[arg(long, default_value = "0s")]
    trigger: Trigger,
    /// The folder that keeps the query's position and state. Files and Delta tables need one
    #[arg(long, value_name = "FOLDER")]
    checkpoint: Option<PathBuf>,
    /// The most files or messages in a batch
    #[arg(long, value_name = "N")]
    max_per_batch: Option<usize>,
    /// In a new query, pass over the files or messages that are already there
    #[arg(long)]
    skip_existing: bool,
    /// Put malformed records in this folder, instead of stopping at the first
    #[arg(long, value_name = "FOLDER")]
    dead_letters: Option<PathBuf>,
    #[command(flatten)]
    input: Input,
    #[command(flatten)]
    sink: Sink,
}

#[derive(Args)]
#[command(next_help_heading = "Output")]
struct Sink {
    /// Write to this folder, Delta table or kafka://host:port/topic, instead of printing each batch's first rows
    #[arg(long, value_name = "PATH")]
    out: Option<PathBuf>,
    /// The format of the output, such as csv, jsonl or delta [default: by suffix, or parquet]
    #[arg(long, requires = "out", value_name = "FORMAT")]
    out_format: Option<Format>,
    /// Which rows each batch writes: append, update or complete
    #[arg(long, default_value = "append", value_name = "MODE")]
    output_mode: OutputMode,
    /// Put the rows of each value of these columns in a folder column=value
    #[arg(long, requires = "out", value_delimiter = ',', value_name = "A,B")]
    partition_by: Vec<String>,
    /// Let a Delta table gain the columns that it lacks
    #[arg(long, requires = "out")]
    merge_schema: bool,
}

impl Stream {
    fn rows(&self, session: &Session) -> Result<DataFrame> {
        let model = self.model.as_ref().map(|model| models::load(session, model)).transpose()?;
        let load = |reader| {
            let reader = DataStreamReader::from(reader).skip_existing(self.skip_existing);
            self.max_per_batch.into_iter().fold(reader, DataStreamReader::max_per_batch).load(&self.data)
        };
        let labels = model.iter().flat_map(models::text_columns).collect::<Vec<_>>();
        let mut rows =
            self.input.open(session, self.input.format, |field| labels.contains(&field.name().as_str()), load)?;
        if let Some(model) = &model {
            if models::skips_rows(model) {
                terminal::note(
                    "warning: the model skips rows that are invalid for it, and they are not written anywhere",
                );
            }
            rows = model.transform(&rows)?;
        }
        if let Some((column, delay)) = &self.watermark {
            rows = rows.with_watermark(column, delay)?;
        }
        for (name, path) in &self.table {
            session.read().load(path)?.cache().create_view(name);
        }
        match &self.query {
            Some(query) => rows.sql("stream", query),
            None if self.select.is_empty() => Ok(rows),
            None => rows.select(&self.select),
        }
    }

    pub fn run(self, session: &Session) -> Result<()> {
        let writer = self.rows(session)?.write_stream().trigger(self.trigger).output_mode(self.sink.output_mode);
        let writer = self.checkpoint.iter().fold(writer, DataStreamWriter::checkpoint);
        let writer = self.dead_letters.iter().fold(writer, DataStreamWriter::dead_letters);
        let writer = self.sink.out_format.into_iter().fold(writer, DataStreamWriter::format);
        let writer = writer.partition_by(self.sink.partition_by).merge_schema(self.sink.merge_schema);
        let signals = Signals::catch()?;
        let query = if let Some(path) = self.sink.out { writer.start(path) } else { writer.console() }?;
        while query.is_active() && !signals.has_come() {
            std::thread::sleep(Duration::from_millis(5));
        }
        query.stop().map(drop)
    }
}
