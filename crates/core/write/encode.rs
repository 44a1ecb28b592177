//! Rows as the bytes of one file. Partitions are encoded in parallel and appended in order.

use std::fs::File;
use std::io::Write;
use std::path::Path;

use arrow::array::RecordBatch;
use arrow::datatypes::{Schema, SchemaRef};
use serde::{Deserialize, Serialize};
use tindra_model::{Error, Result};

use super::csv::Csv;
use super::libsvm::Libsvm;
use super::{json, parquet, tables, text};
use crate::format::{Compression, suffixes};
use crate::plan::Batches;
use crate::{DataFrame, Format, Phase};

type Encode<'a> = Box<dyn Fn(&RecordBatch, &mut Vec<u8>) -> Result<()> + Sync + 'a>;

/// How a file is written.
#[derive(Serialize, Deserialize)]
pub(super) struct Encoding {
    pub format: Format,
    pub compression: Option<Compression>,
    /// The suffix of such a file, before that of its compression.
    pub suffix: String,
    for_spreadsheet: bool,
}

impl Encoding {
    pub fn new(path: &Path, format: Option<Format>, for_spreadsheet: bool) -> Result<Self> {
        let (format, (compression, given)) = (format.map_or_else(|| Format::of_path(path), Ok)?, suffixes(path));
        let suffix = match (format, given.as_str()) {
            (Format::EdgeList, _) => return Err(Error::file(path, "edge lists cannot be written; write CSV")),
            (Format::Csv, "tsv") => "tsv",
            (Format::Arrow, "arrows") => "arrows",
            (Format::Text, _) => "txt",
            _ => format.name(),
        };
        if compression.is_some() && !format.is_text() {
            return Err(Error::file(path, format!("only text is compressed whole; end the name in .{suffix}")));
        }
        if for_spreadsheet && format != Format::Csv {
            return Err(Error::parameter(format!("the spreadsheet flavour is for csv, not for {}", format.name())));
        }
        Ok(Self { format, compression, suffix: suffix.into(), for_spreadsheet })
    }

    fn csv(&self) -> Csv {
        Csv { delimiter: if self.suffix == "tsv" { b'\t' } else { b',' }, for_spreadsheet: self.for_spreadsheet }
    }

    /// The text before the first row.
    pub fn header(&self, schema: &Schema) -> Vec<u8> {
        if self.format == Format::Csv { self.csv().header(schema) } else { vec![] }
    }

    pub fn write(&self, output: Output, file: &mut File) -> Result<()> {
        match self.format {
            Format::Parquet => parquet::write(&output, file),
            Format::Arrow => tables::write_ipc(&output, file, self.suffix == "arrows"),
            Format::Avro => tables::write_avro(&output, file),
            Format::Orc => tables::write_orc(&output, file),
            _ => self.write_text(&output, self.header(&output.schema), file),
        }
    }

    /// Each part is compressed on its own: both formats allow streams end to end.
    pub fn write_text(&self, output: &Output, before: Vec<u8>, file: &mut File) -> Result<()> {
        let encode: Encode = match self.format {
            Format::Csv => Box::new(|batch, out| self.csv().encode(batch, out)),
            Format::Json => Box::new(json::encode),
            Format::Libsvm => Libsvm::new(&output.schema)
                .map(|columns| Box::new(move |batch: &_, out: &mut _| columns.encode(batch, out)))?,
            _ => text::check(&output.schema).map(|()| Box::new(text::encode))?,
        };
        let compress = |text: Vec<u8>| {
            Ok(match self.compression {
                None => text,
                Some(Compression::Zstd) => zstd::bulk::compress(&text, zstd::DEFAULT_COMPRESSION_LEVEL)?,
                Some(Compression::Gzip) => {
                    let mut encoder = flate2::write::GzEncoder::new(vec![], flate2::Compression::default());
                    encoder.write_all(&text)?;
                    encoder.finish()?
                }
            })
        };
        let mut append = |bytes: Vec<u8>| file.write_all(&bytes).map_err(|cause| output.failed(cause));
        append(compress(before)?)?;
        output.each_part(|| Ok(vec![]), |out, batch| encode(batch, out), compress, append)
    }
}

enum Rows<'a> {
    Frame(&'a DataFrame),
    Batches(&'a [RecordBatch]),
}

/// The rows that go into one file.
pub(super) struct Output<'a> {
    rows: Rows<'a>,
    pub schema: SchemaRef,
    /// What errors call the file.
    path: &'a Path,
}

impl<'a> Output<'a> {
    pub fn frame(frame: &'a DataFrame, path: &'a Path) -> Self {
        Self { rows: Rows::Frame(frame), schema: frame.schema(), path }
    }

    /// Rows that are encoded on the calling thread.
    pub fn batches(schema: SchemaRef, batches: &'a [RecordBatch], path: &'a Path) -> Self {
        Self { rows: Rows::Batches(batches), schema, path }
    }

    pub fn failed(&self, cause: impl std::fmt::Display) -> Error {
        Error::file(self.path, cause)
    }

    /// Encodes each partition that has rows with `start`, `add` and `finish`, and hands it to `append`.
    pub fn each_part<S, T: Send>(
        &self,
        start: impl Fn() -> Result<S> + Sync,
        add: impl Fn(&mut S, &RecordBatch) -> Result<()> + Sync,
        finish: impl Fn(S) -> Result<T> + Sync,
        mut append: impl FnMut(T) -> Result<()> + Send,
    ) -> Result<()> {
        let frame = match self.rows {
            Rows::Frame(frame) => frame,
            Rows::Batches([]) => return Ok(()),
            Rows::Batches(batches) => {
                let mut state = start()?;
                batches.iter().try_for_each(|batch| add(&mut state, batch))?;
                return append(finish(state)?);
            }
        };
        let (engine, parts) = (&frame.plan.engine, frame.plan.parts()?);
        let progress = engine.progress("writing", parts.size_hint().0);
        let encode = |part: Result<Batches>| {
            let mut state = None;
            for batch in part? {
                let (batch, state) =
                    (batch?, if let Some(state) = &mut state { state } else { state.insert(start()?) });
                engine.stopwatch.busy(Phase::Write, || add(state, &batch))?;
            }
            engine.stopwatch.busy(Phase::Write, || state.map(&finish).transpose())
        };
        engine.for_each_ordered(parts, encode, |encoded| {
            progress.advance(1);
            engine.stopwatch.busy(Phase::Write, || encoded.map_or(Ok(()), &mut append))
        })
    }
}
