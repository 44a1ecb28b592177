//! Reading files.

mod chunks;
mod csv;
mod files;
mod json;
mod parquet;
mod paths;
mod text;

use std::path::Path;
use std::sync::Arc;

use arrow::datatypes::{DataType, Field};
use tindra_model::param::{IntoParam, Params};
use tindra_model::{Error, Result, schema};

use crate::{DataFrame, Format, Phase, Session};

tindra_model::params! {
    /// How to read a text file. Whatever is left unset is told from the file, or is an error if it cannot be.
    pub struct ReadOptions {
        /// The character between the cells of a CSV file: one ASCII character, or `tab`.
        delimiter: Option<String> = None, Named;
        /// Whether the first row names the columns. If not, they are `_c0`, `_c1` and so on.
        header: Option<bool> = None;
        /// The number of lines above the header.
        skip_lines: Option<usize> = None;
        /// The cells that mean null, in any column. If empty, `NA`, `N/A`, `null`,  `#N/A` and `\N`
        /// do, but only in columns that are not text.
        null_values: Vec<String> = Vec::<String>::new();
        /// Whether `1,234` is a fraction rather than a thousand.
        decimal_comma: Option<bool> = None;
        /// Whether `03/04/2024` is in April rather than in March.
        day_first: Option<bool> = None;
        /// Whether a row with too few cells is filled with nulls rather than refused.
        pad_short_rows: bool = false;
        /// The encoding, such as `windows-1252`, of a file that is neither UTF-8 nor marked as UTF-16.
        encoding: Option<String> = None, Named;
    }
}

/// Opens files as a frame; see [`Session::read`].
#[must_use]
pub struct DataFrameReader {
    session: Session,
    format: Option<Format>,
    options: ReadOptions,
    types: Vec<Field>,
}

impl Session {
    /// Opens files with options.
    pub fn read(&self) -> DataFrameReader {
        DataFrameReader { session: self.clone(), format: None, options: ReadOptions::default(), types: vec![] }
    }

    /// Opens CSV files. They are scanned now, because a column's type depends on all its values.
    pub fn read_csv(&self, path: impl AsRef<Path>) -> Result<DataFrame> {
        self.read().format(Format::Csv).load(path)
    }

    /// Opens JSON Lines files. They are scanned now, because a column's type depends on all its values.
    pub fn read_json(&self, path: impl AsRef<Path>) -> Result<DataFrame> {
        self.read().format(Format::Json).load(path)
    }

    /// Opens Parquet files, reading only their footers.
    pub fn read_parquet(&self, path: impl AsRef<Path>) -> Result<DataFrame> {
        self.read().format(Format::Parquet).load(path)
    }
}

impl DataFrameReader {
    /// The format. By default the files' suffix tells.
    pub fn format(self, format: Format) -> Self {
        Self { format: Some(format), ..self }
    }

    /// How to read text.
    pub fn options(self, options: ReadOptions) -> Self {
        Self { options, ..self }
    }

    /// Fixes the type of a column. A value that is not of that type is an error.
    pub fn column_type(mut self, name: impl IntoParam<String>, data_type: DataType) -> Self {
        self.types.push(Field::new(name.into_param(), data_type, true));
        self
    }

    /// Opens a file, the files in a folder, or those that match a pattern such as `data/*.csv`.
    /// Several files are matched by column name. Folders named `key=value` add a column.
    pub fn load(&self, path: impl AsRef<Path>) -> Result<DataFrame> {
        let (path, engine) = (path.as_ref(), &self.session.engine);
        self.options.check()?;
        let source = self.session.timed(Phase::Read, || {
            let paths = paths::expand(path, self.format)?;
            let format = self.format.map_or_else(|| paths::common_format(&paths), Ok)?;
            self.check_options_apply(format)?;
            let contents = match format {
                Format::Csv | Format::EdgeList => csv::open(engine, &paths, format, &self.options, &self.types)?,
                Format::Json => json::open(engine, &paths, &self.options, &self.types)?,
                Format::Text => text::open(engine, &paths, &self.options)?,
                Format::Parquet => parquet::open(engine, &paths)?,
            };
            files::FileSource::new(engine, path, &paths, contents, &self.types)
        })?;
        let frame = DataFrame::scan(&self.session, Arc::new(source))?;
        for field in &self.types {
            schema::find(&frame.schema(), field.name()).map_err(|error| error.context(path.display()))?;
        }
        Ok(frame)
    }

    fn check_options_apply(&self, format: Format) -> Result<()> {
        let defaults = ReadOptions::default().params();
        let applies = |name: &str| match format {
            Format::Csv => true,
            Format::EdgeList => name != "delimiter",
            Format::Json | Format::Text => name == "encoding",
            Format::Parquet => false,
        };
        match self.options.params().iter().find(|(name, value)| defaults[*name] != **value && !applies(name)) {
            Some((name, _)) => Err(Error::parameter(format!("the option {name} does not apply to {}", format.name()))),
            None => Ok(()),
        }
    }
}
