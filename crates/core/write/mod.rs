//! Writing files. An output appears under its name only when it is complete.

mod append;
mod csv;
mod encode;
mod folder;
mod json;
mod libsvm;
mod objects;
mod parquet;
mod parts;
mod tables;
mod text;

use std::path::Path;
use std::time::Instant;

use encode::{Encoding, Output};
use tindra_model::param::IntoParam;
use tindra_model::{Error, Result, atomic, storage};

use crate::{DataFrame, Format, Phase};

tindra_model::choices! {
    /// What to do when the output exists.
    pub enum SaveMode {
        /// Fail.
        Error = "error",
        /// Replace it, once the new output is complete. It may be what is being read.
        Overwrite = "overwrite",
        /// Add the rows, matching columns by name. A file is written anew, and a folder gets more files.
        Append = "append",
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
    partition_by: Vec<String>,
    for_spreadsheet: bool,
}

impl DataFrame {
    /// Writes the rows, with options.
    pub fn write(&self) -> DataFrameWriter {
        let (frame, mode) = (self.clone(), SaveMode::Error);
        DataFrameWriter { frame, format: None, mode, partition_by: vec![], for_spreadsheet: false }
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
    /// Whether to write to `path`; an error if that is not allowed. An empty folder counts as not there.
    pub fn allows(self, path: &Path) -> Result<bool> {
        let is_empty = path.read_dir().is_ok_and(|mut entries| entries.next().is_none());
        let exists = storage::is_file(path)? || !is_empty && storage::is_folder(path)?;
        match self {
            Self::Error if exists => {
                Err(Error::file(path, "this exists; choose another path, or set mode to overwrite or append"))
            }
            Self::Ignore => Ok(!exists),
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

    /// Writes a folder, with the rows of each value of these columns in a folder `column=value` within it.
    pub fn partition_by(self, columns: impl IntoParam<Vec<String>>) -> Self {
        Self { partition_by: columns.into_param(), ..self }
    }

    /// Writes CSV that is safe to open in a spreadsheet: text that starts with `=`, `+`, `-` or `@` gets a `'` in
    /// front, so that it is not run as a formula, and the file is marked as UTF-8.
    pub fn for_spreadsheet(self, for_spreadsheet: bool) -> Self {
        Self { for_spreadsheet, ..self }
    }

    /// Writes one file; or a folder with a file for each partition, if the path is a folder or ends in `/`.
    /// Text is compressed if the path ends in `.gz` or `.zst`.
    pub fn save(&self, path: impl AsRef<Path>) -> Result<()> {
        let path = path.as_ref();
        let encoding = Encoding::new(path, self.format, self.for_spreadsheet)?;
        if !self.mode.allows(path)? {
            return Ok(());
        }
        if self.frame.columns().is_empty() {
            return Err(Error::file(path, "there are no columns to write"));
        }
        if !self.partition_by.is_empty()
            || storage::is_folder(path)?
            || path.to_string_lossy().ends_with(std::path::is_separator)
        {
            return folder::write(self, encoding, path);
        }
        if self.mode == SaveMode::Append && storage::is_file(path)? {
            return append::to_file(&self.frame, &encoding, path);
        }
        let mut computed = Instant::now();
        let write =
            |file: &mut _| encoding.write(Output::frame(&self.frame, path), file).map(|()| computed = Instant::now());
        if self.mode == SaveMode::Overwrite {
            atomic::write_file(path, write)
        } else {
            atomic::create_file(path, write)
        }?;
        self.frame.plan.engine.stopwatch.add(Phase::Write, computed.elapsed());
        Ok(())
    }
}
