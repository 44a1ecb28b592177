//! Reading files and tables.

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
mod records;
mod reopen;
mod tables;
mod text;

pub(crate) mod paths;

use std::path::{Path, PathBuf};
use std::sync::Arc;

use arrow::datatypes::{DataType, Field, Schema};
use chunks::TextFile;
pub use records::Records;
pub(crate) use tables::common_type;
use tindra_model::param::{IntoParam, Params};
use tindra_model::{Error, Result, schema, storage};

use crate::connect::connector;
use crate::expr::col;
use crate::plan::{ExternalSource, Source};
use crate::{DataFrame, Format, Phase, Session};

tindra_model::params! {
    /// How to read a text file, a Delta table or a database. What is left unset about text is told from the file, or
    /// is an error if it cannot be.
    pub struct ReadOptions {
        /// The character between the cells of a CSV file: one ASCII character, or `tab`.
        delimiter: Option<String> = None, Named;
        /// Whether the first row names the columns. If not, they are `_c0`, `_c1` and so on.
        header: Option<bool> = None;
        /// The number of lines above the header.
        skip_lines: Option<usize> = None;
        /// The cells that mean null, in any column. If empty, `NA`, `N/A`, `null`, `#N/A` and `\N`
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
        /// The version of a Delta table to read, rather than the latest.
        version_as_of: Option<usize> = None;
        /// Reads a Delta table as it was at this time, such as `2027-01-02 15:00:00`, in UTC unless it has an offset.
        timestamp_as_of: Option<String> = None, Named;
        /// What a database runs instead of giving a table: its own SQL, or for MongoDB a pipeline in JSON.
        query: Option<String> = None, Named;
        /// The column of numbers, dates or timestamps by whose ranges a database is read over several connections.
        partition_column: Option<String> = None, Named;
        /// The number of those ranges. If unset, it is 8.
        num_partitions: Option<usize> = None, Between(1.0, 1000.0);
    }
}

/// Opens files as a frame; see [`Session::read`].
#[derive(Clone)]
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

    /// How to read text, a Delta table or a database.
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
    ///
    /// With their features, it also opens a Delta table, and a database's table by a URL such as
    /// `postgres://user@host/shop#orders`.
    pub fn load(&self, path: impl AsRef<Path>) -> Result<DataFrame> {
        let path = path.as_ref();
        let _step = self.session.step(|| format!("open {}", storage::shown(path)))?;
        self.options.check()?;
        let Some(connector) = connector(path, self.format)? else {
            return self.open(path, &self.session.timed(Phase::Read, || paths::expand(path, self.format))?, None);
        };
        self.check_options_apply(connector.feature())?;
        let table = self.session.timed(Phase::Read, || connector.read(&self.session, path, &self.options))?;
        self.frame(path, Arc::new(ExternalSource::new(table, &self.given_types())))
    }

    /// Opens some of the files below `root`.
    #[doc(hidden)]
    pub fn load_files(&self, root: &Path, files: &[PathBuf]) -> Result<DataFrame> {
        self.open(root, files, None)
    }

    /// The session, the format and the schema, as far as they are set; or why the options do not suit the format.
    #[doc(hidden)]
    pub fn settings(&self) -> Result<(&Session, Option<Format>, Option<&Schema>)> {
        self.options.check()?;
        self.format.iter().try_for_each(|format| self.check_options_apply(format.name()))?;
        Ok((&self.session, self.format, self.schema.as_ref()))
    }

    fn is_by_position(&self) -> bool {
        self.options.header == Some(false)
    }

    /// The columns whose types are set, by their names in the source. Those of the schema come first.
    fn given_types(&self) -> Vec<Field> {
        let in_file = |(nth, field): (usize, &Arc<Field>)| match self.is_by_position() {
            true => Field::clone(field).with_name(format!("_c{nth}")),
            false => Field::clone(field),
        };
        self.schema
            .iter()
            .flat_map(|schema| schema.fields())
            .enumerate()
            .map(in_file)
            .chain(self.types.clone())
            .collect()
    }

    /// Opens the files; or the one file as if it held `text`.
    fn open(&self, root: &Path, paths: &[PathBuf], mut text: Option<Vec<u8>>) -> Result<DataFrame> {
        let (engine, types) = (&self.session.engine, self.given_types());
        let source = self.session.timed(Phase::Read, || {
            let format = self.format.map_or_else(|| paths::common_format(paths), Ok)?;
            self.check_options_apply(format.name())?;
            let stamps = files::stamps(engine, paths, format)?;
            let mut texts = || match text.take() {
                Some(text) => Ok(vec![TextFile::in_memory(&paths[0], text)]),
                None => engine.map_ordered(paths.iter(), |path| TextFile::open(path, self.options.encoding.as_deref())),
            };
            let mut contents = match format {
                Format::Csv | Format::EdgeList => csv::open(engine, &texts()?, format, &self.options, &types)?,
                Format::Json => json::open(engine, &texts()?, &types)?,
                Format::Text => text::open(engine, &texts()?)?,
                Format::Libsvm => libsvm::open(engine, &texts()?, &self.options)?,
                Format::Parquet | Format::Arrow | Format::Avro | Format::Orc => tables::open(engine, paths, format)?,
                Format::Delta => {
                    return Err(Error::file(&paths[0], "a Delta table is a folder, not a file; set format"));
                }
            };
            let in_folders = paths::partition_values(root, &paths[0]);
            for field in self.schema.iter().flat_map(|schema| schema.fields()).filter(|_| format == Format::Json) {
                let found = contents.fields.iter().map(Field::name).chain(in_folders.iter().map(|(key, _)| key));
                if found.into_iter().all(|name| name != field.name()) {
                    contents.fields.push(Field::clone(field));
                }
            }
            files::FileSource::new(engine, root, paths, (format, contents), &types).map(|source| source.shared(stamps))
        })?;
        self.frame(if let [only] = paths { only } else { root }, Arc::new(source))
    }

    /// The source's columns, or those of the schema.
    fn frame(&self, path: &Path, source: Arc<dyn Source>) -> Result<DataFrame> {
        let (frame, types) = (DataFrame::scan(&self.session, source)?, self.given_types());
        if let Some(schema) = self.schema.as_ref().filter(|_| self.is_by_position()) {
            let (given, found) =
                (schema.fields().len(), frame.columns().iter().filter(|name| name.starts_with("_c")).count());
            if given != found {
                return Err(Error::file(
                    path,
                    format!("the rows have {found} cells, but the schema has {given} columns"),
                ));
            }
        }
        let found = frame.schema();
        for field in &types {
            schema::find(&found, field.name()).map_err(|error| error.context(storage::shown(path)))?;
        }
        match &self.schema {
            Some(schema) => frame
                .select(types.iter().zip(schema.fields()).map(|(found, given)| col(found.name()).alias(given.name()))),
            None => Ok(frame),
        }
    }

    /// `kind` is the name of a format or of a database's feature.
    fn check_options_apply(&self, kind: &str) -> Result<()> {
        let defaults = ReadOptions::default().params();
        let applies = |name: &str| match name {
            "num_features" | "zero_based" => kind == "libsvm",
            "version_as_of" | "timestamp_as_of" => kind == "delta",
            "query" => ["postgres", "mysql", "sqlite", "mongodb"].contains(&kind),
            "partition_column" | "num_partitions" => ["postgres", "mysql", "sqlite"].contains(&kind),
            "encoding" => kind.parse().is_ok_and(Format::is_text),
            _ => kind == "csv" || kind == "edge-list" && name != "delimiter",
        };
        match self.options.params().iter().find(|(name, value)| defaults[*name] != **value && !applies(name)) {
            Some((name, _)) => Err(Error::parameter(format!("the option {name} does not apply to {kind}"))),
            None => Ok(()),
        }
    }
}
