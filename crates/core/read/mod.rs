//! Reading files.

mod avro;
mod chunks;
mod csv;
mod files;
mod ipc;
mod json;
mod libsvm;
mod opened;
mod orc;
mod parquet;
mod reopen;
mod tables;
mod text;

pub(crate) mod paths;

use std::path::Path;
use std::sync::Arc;

use arrow::datatypes::{DataType, Field, Schema};

pub(crate) use tables::common_type;
use tindra_model::param::{IntoParam, Params};
use tindra_model::{Error, Result, schema};

use crate::expr::col;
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
        /// The length of the vectors of a LIBSVM file. If unset, the highest index tells.
        num_features: Option<usize> = None, Between(1.0, tindra_model::sparse::MAX_WIDTH as f64);
        /// Whether the indices of a LIBSVM file start at 0 rather than 1. If unset, they do if any is 0.
        zero_based: Option<bool> = None;
    }
}

/// Opens files as a frame; see [`Session::read`].
#[must_use]
pub struct DataFrameReader {
    session: Session,
    format: Option<Format>,
    options: ReadOptions,
    types: Vec<Field>,
    /// The only columns to give, if not all.
    schema: Option<Schema>,
}

impl Session {
    /// Opens files with options.
    pub fn read(&self) -> DataFrameReader {
        DataFrameReader {
            session: self.clone(),
            format: None,
            options: ReadOptions::default(),
            types: vec![],
            schema: None,
        }
    }

    /// Opens CSV files. They are scanned now, because a column's type depends on all its values.
    pub fn read_csv(&self, path: impl AsRef<Path>) -> Result<DataFrame> {
        self.read().format(Format::Csv).load(path)
    }

    /// Opens files of JSON Lines or JSON arrays. They are scanned now, because a column's type depends on all its values.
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

    /// Fixes the types of these columns, and leaves the others as they are found.
    pub fn column_types(mut self, columns: Schema) -> Self {
        self.types.extend(columns.fields().iter().map(|field| Field::clone(field)));
        self
    }

    /// Gives exactly these columns, in these types; see [`Session::parse_schema`]. They are matched by name, or by
    /// position if the option `header` is false. A key that no JSON record has is null.
    pub fn schema(self, schema: Schema) -> Self {
        Self { schema: Some(schema), ..self }
    }

    /// Opens a file, the files in a folder, or those that match a pattern such as `data/*.csv`.
    /// Several files are matched by column name. Folders named `key=value` add a column.
    pub fn load(&self, path: impl AsRef<Path>) -> Result<DataFrame> {
        let (path, engine) = (path.as_ref(), &self.session.engine);
        self.options.check()?;
        let exact = self.schema.iter().flat_map(|schema| schema.fields());
        let by_position = self.options.header == Some(false);
        let in_file = |(nth, field): (usize, &Arc<Field>)| match by_position {
            true => Field::clone(field).with_name(format!("_c{nth}")),
            false => Field::clone(field),
        };
        let types: Vec<Field> = exact.clone().enumerate().map(in_file).chain(self.types.clone()).collect();
        let source = self.session.timed(Phase::Read, || {
            let paths = paths::expand(path, self.format)?;
            let format = self.format.map_or_else(|| paths::common_format(&paths), Ok)?;
            self.check_options_apply(format)?;
            let stamps = files::stamps(engine, &paths, format)?;
            let mut contents = match format {
                Format::Csv | Format::EdgeList => csv::open(engine, &paths, format, &self.options, &types)?,
                Format::Json => json::open(engine, &paths, &self.options, &types)?,
                Format::Text => text::open(engine, &paths, &self.options)?,
                Format::Libsvm => libsvm::open(engine, &paths, &self.options)?,
                Format::Parquet | Format::Arrow | Format::Avro | Format::Orc => tables::open(engine, &paths, format)?,
            };
            let in_folders = paths::partition_values(path, &paths[0]);
            for field in exact
                .clone()
                .filter(|field| format == Format::Json && in_folders.iter().all(|(key, _)| key != field.name()))
            {
                if contents.fields.iter().all(|found| found.name() != field.name()) {
                    contents.fields.push(Field::clone(field));
                }
            }
            files::FileSource::new(engine, path, &paths, (format, contents), &types).map(|source| source.shared(stamps))
        })?;
        let frame = DataFrame::scan(&self.session, Arc::new(source))?;
        if let Some(schema) = self.schema.as_ref().filter(|_| by_position) {
            let (given, found) =
                (schema.fields().len(), frame.columns().iter().filter(|name| name.starts_with("_c")).count());
            if given != found {
                return Err(Error::file(
                    path,
                    format!("the rows have {found} cells, but the schema has {given} columns"),
                ));
            }
        }
        for field in &types {
            schema::find(&frame.schema(), field.name()).map_err(|error| error.context(path.display()))?;
        }
        match self.schema {
            Some(_) => {
                frame.select(types.iter().zip(exact).map(|(found, given)| col(found.name()).alias(given.name())))
            }
            None => Ok(frame),
        }
    }

    fn check_options_apply(&self, format: Format) -> Result<()> {
        let defaults = ReadOptions::default().params();
        let applies = |name: &str| match format {
            _ if ["num_features", "zero_based"].contains(&name) => format == Format::Libsvm,
            Format::Csv => true,
            Format::EdgeList => name != "delimiter",
            _ => format.is_text() && name == "encoding",
        };
        match self.options.params().iter().find(|(name, value)| defaults[*name] != **value && !applies(name)) {
            Some((name, _)) => Err(Error::parameter(format!("the option {name} does not apply to {}", format.name()))),
            None => Ok(()),
        }
    }
}
