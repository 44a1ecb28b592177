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

pub use append::check_columns;
use encode::{Encoding, Output};
pub use json::encode as json_lines;
use tindra_model::param::IntoParam;
use tindra_model::{Error, Result, atomic, storage};

use crate::connect::connector;
use crate::{DataFrame, Format, Phase};

tindra_model::choices! {
    /// What to do when the output exists.
    #[derive(Default)]
    pub enum SaveMode {
        /// Fail.
        #[default]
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
    options: WriteOptions,
    for_spreadsheet: bool,
}

/// What a [`DataFrameWriter`] has been told.
#[derive(Clone, Default)]
pub struct WriteOptions {
    /// See [`DataFrameWriter::mode`].
    pub mode: SaveMode,
    /// See [`DataFrameWriter::partition_by`].
    pub partition_by: Vec<String>,
    /// See [`DataFrameWriter::merge_schema`].
    pub merge_schema: bool,
    /// See [`DataFrameWriter::overwrite_schema`].
    pub overwrite_schema: bool,
    /// A writer's name and a number that it raises with each write. A table that has seen both takes no rows.
    pub transaction: Option<(String, u64)>,
}

impl DataFrame {
    /// Writes the rows, with options.
    pub fn write(&self) -> DataFrameWriter {
        DataFrameWriter { frame: self.clone(), format: None, options: WriteOptions::default(), for_spreadsheet: false }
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
    pub fn mode(mut self, mode: SaveMode) -> Self {
        self.options.mode = mode;
        self
    }

    /// Writes a folder, with the rows of each value of these columns in a folder `column=value` within it.
    pub fn partition_by(mut self, columns: impl IntoParam<Vec<String>>) -> Self {
        self.options.partition_by = columns.into_param();
        self
    }

    /// Lets a Delta table gain the columns that it lacks. Its earlier rows are null in them.
    pub fn merge_schema(mut self, merge_schema: bool) -> Self {
        self.options.merge_schema = merge_schema;
        self
    }

    /// Lets overwriting a Delta or database table replace its columns too, and not only its rows.
    pub fn overwrite_schema(mut self, overwrite_schema: bool) -> Self {
        self.options.overwrite_schema = overwrite_schema;
        self
    }

    /// Writes CSV that is safe to open in a spreadsheet: text that starts with `=`, `+`, `-` or `@` gets a `'` in
    /// front, so that it is not run as a formula, and the file is marked as UTF-8.
    pub fn for_spreadsheet(self, for_spreadsheet: bool) -> Self {
        Self { for_spreadsheet, ..self }
    }

    /// Writes one file; or a folder with a file for each partition, if the path is a folder or ends in `/`.
    /// Text is compressed if the path ends in `.gz` or `.zst`.
    /// A Delta or database table is written in one transaction.
    pub fn save(&self, path: impl AsRef<Path>) -> Result<()> {
        let (path, options) = (path.as_ref(), &self.options);
        let _step = self.frame.session().step(|| format!("write {}", storage::shown(path)))?;
        if self.frame.columns().is_empty() {
            return Err(Error::file(path, "there are no columns to write"));
        }
        if options.overwrite_schema && (options.merge_schema || options.mode != SaveMode::Overwrite) {
            return Err(Error::parameter("overwrite_schema needs the mode overwrite, and excludes merge_schema"));
        }
        match connector(path, self.format)? {
            Some(_) if self.for_spreadsheet => Err(Error::file(path, "only CSV can be written for a spreadsheet")),
            Some(connector) => connector.write(&self.frame, path, options),
            None if options.merge_schema || options.overwrite_schema => {
                Err(Error::file(path, "merge_schema and overwrite_schema are for Delta and database tables"))
            }
            None => self.save_files(path),
        }
    }

    fn save_files(&self, path: &Path) -> Result<()> {
        let encoding = Encoding::new(path, self.format, self.for_spreadsheet)?;
        if !self.options.mode.allows(path)? {
            return Ok(());
        }
        if !self.options.partition_by.is_empty()
            || storage::is_folder(path)?
            || path.to_string_lossy().ends_with(std::path::is_separator)
        {
            return folder::write(self, encoding, path);
        }
        if self.options.mode == SaveMode::Append && storage::is_file(path)? {
            return append::to_file(&self.frame, &encoding, path);
        }
        let mut computed = Instant::now();
        let write =
            |file: &mut _| encoding.write(Output::frame(&self.frame, path), file).map(|()| computed = Instant::now());
        if self.options.mode == SaveMode::Overwrite {
            atomic::write_file(path, write)
        } else {
            atomic::create_file(path, write)
        }?;
        self.frame.plan.engine.stopwatch.add(Phase::Write, computed.elapsed());
        Ok(())
    }
}
