//! Writing files. Partitions are encoded in parallel and appended in order to one file, which appears
//! under its name only when it is complete.

mod csv;
mod json;
mod parquet;
mod text;

use std::fs::File;
use std::io::Write;
use std::path::Path;

use arrow::array::RecordBatch;
use tindra_model::{Error, Result, atomic};

use crate::format::{Compression, suffixes};
use crate::{DataFrame, Format, Phase};

tindra_model::choices! {
    /// What to do when the output exists.
    pub enum SaveMode {
        /// Fail.
        Error = "error",
        /// Replace it, once the new file is complete. It may be the file that is being read.
        Overwrite = "overwrite",
        /// Leave it and write nothing.
        Ignore = "ignore",
    }
}

/// Writes a frame; see [`DataFrame::write`].
#[must_use]
pub struct DataFrameWriter {
    frame: DataFrame,
    format: Option<Format>,
    mode: SaveMode,
}

impl DataFrame {
    /// Writes the rows, with options.
    pub fn write(&self) -> DataFrameWriter {
        DataFrameWriter { frame: self.clone(), format: None, mode: SaveMode::Error }
    }

    /// Writes a new CSV file. Null is an empty cell and empty text is `""`.
    pub fn write_csv(&self, path: impl AsRef<Path>) -> Result<()> {
        self.write().format(Format::Csv).save(path)
    }

    /// Writes a new JSON Lines file. NaN and the infinities are written as text, as Spark writes them.
    pub fn write_json(&self, path: impl AsRef<Path>) -> Result<()> {
        self.write().format(Format::Json).save(path)
    }

    /// Writes a new Parquet file.
    pub fn write_parquet(&self, path: impl AsRef<Path>) -> Result<()> {
        self.write().format(Format::Parquet).save(path)
    }
}

impl SaveMode {
    /// Whether to write to `path`; an error if that is not allowed.
    pub fn allows(self, path: &Path) -> Result<bool> {
        match self {
            Self::Error if path.is_file() => {
                Err(Error::file(path, "the file exists; choose another path or set mode to overwrite"))
            }
            Self::Ignore => Ok(!path.exists()),
            _ => Ok(true),
        }
    }
}

impl DataFrameWriter {
    /// The format. By default the path's suffix tells.
    pub fn format(self, format: Format) -> Self {
        Self { format: Some(format), ..self }
    }

    /// What to do when the output exists. The default is to fail.
    pub fn mode(self, mode: SaveMode) -> Self {
        Self { mode, ..self }
    }

    /// Writes one file. Text is compressed if the path ends in `.gz` or `.zst`.
    pub fn save(&self, path: impl AsRef<Path>) -> Result<()> {
        let path = path.as_ref();
        let (format, (compression, suffix)) = (self.format.map_or_else(|| Format::of_path(path), Ok)?, suffixes(path));
        if !self.mode.allows(path)? {
            return Ok(());
        }
        let (schema, stopwatch) = (self.frame.schema(), &self.frame.plan.engine.stopwatch);
        if schema.fields().is_empty() {
            return Err(Error::file(path, "there are no columns to write"));
        }
        let mut computed = std::time::Instant::now();
        atomic::write_file(path, |file| {
            let output = Output { frame: &self.frame, path };
            match (format, compression) {
                (Format::Csv, _) => {
                    let delimiter = if suffix == "tsv" { b'\t' } else { b',' };
                    output.text(file, compression, csv::header(&schema, delimiter), |batch, out| {
                        csv::encode(batch, delimiter, out)
                    })
                }
                (Format::Json, _) => output.text(file, compression, vec![], json::encode),
                (Format::Text, _) => {
                    text::check(&schema).and_then(|()| output.text(file, compression, vec![], text::encode))
                }
                (Format::Parquet, None) => parquet::write(&output, file),
                (Format::Parquet, Some(_)) => {
                    Err(Error::file(path, "Parquet is compressed inside; end the name in .parquet"))
                }
                (Format::EdgeList, _) => Err(Error::file(path, "edge lists cannot be written; write CSV")),
            }?;
            computed = std::time::Instant::now();
            Ok(())
        })?;
        stopwatch.add(Phase::Write, computed.elapsed());
        Ok(())
    }
}

struct Output<'a> {
    frame: &'a DataFrame,
    path: &'a Path,
}

impl Output<'_> {
    fn failed(&self, cause: impl std::fmt::Display) -> Error {
        Error::file(self.path, cause)
    }

    /// Encodes each partition that has rows with `start`, `add` and `finish`, and hands it to `append`.
    fn each_part<S, T: Send>(
        &self,
        start: impl Fn() -> Result<S> + Sync,
        add: impl Fn(&mut S, &RecordBatch) -> Result<()> + Sync,
        finish: impl Fn(S) -> Result<T> + Sync,
        mut append: impl FnMut(T) -> Result<()> + Send,
    ) -> Result<()> {
        let (engine, parts) = (&self.frame.plan.engine, self.frame.plan.parts()?);
        let progress = engine.progress("writing", parts.size_hint().0);
        let encode = |part: Result<crate::plan::Batches>| {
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

    /// Each part is compressed on its own: both formats allow streams end to end.
    fn text(
        &self,
        file: &mut File,
        compression: Option<Compression>,
        header: Vec<u8>,
        encode: impl Fn(&RecordBatch, &mut Vec<u8>) -> Result<()> + Sync,
    ) -> Result<()> {
        let compress = |text: Vec<u8>| {
            Ok(match compression {
                None => text,
                Some(Compression::Zstd) => zstd::bulk::compress(&text, zstd::DEFAULT_COMPRESSION_LEVEL)?,
                Some(Compression::Gzip) => {
                    let mut encoder = flate2::write::GzEncoder::new(vec![], flate2::Compression::default());
                    encoder.write_all(&text)?;
                    encoder.finish()?
                }
            })
        };
        let mut append = |bytes: Vec<u8>| file.write_all(&bytes).map_err(|cause| self.failed(cause));
        append(compress(header)?)?;
        self.each_part(|| Ok(vec![]), |out, batch| encode(batch, out), compress, append)
    }
}
