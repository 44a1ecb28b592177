//! The flags for reading and writing tables.

use std::path::{Path, PathBuf};

use clap::Args;
use serde_json::Value;
use tindra::arrow::datatypes::{DataType, Field, FieldRef, Schema};
use tindra::ml::param::{ParamMap, configure};
use tindra::ml::schema::is_text;
use tindra::{DataFrame, DataFrameReader, DataFrameWriter, Format, ReadOptions, Result, SaveMode, Session};

use crate::terminal;

/// Splits `name=value`.
pub fn name_and_value(text: &str) -> Result<(String, String), String> {
    text.split_once('=')
        .filter(|(name, _)| !name.contains("://"))
        .map(|(name, value)| (name.into(), value.into()))
        .ok_or_else(|| "expected a name, then `=`, then a value".into())
}

/// Parameters from flags. A value is JSON if it reads as a number, a boolean or a list, and otherwise text.
pub fn to_params(flags: &[(String, String)]) -> ParamMap {
    let value = |text: &str| match serde_json::from_str(text) {
        Ok(Value::Null | Value::Object(_)) | Err(_) => text.into(),
        Ok(value) => value,
    };
    flags.iter().map(|(name, text)| (name.clone(), value(text))).collect()
}

#[derive(Args, Clone)]
#[command(next_help_heading = "Input")]
pub struct Input {
    /// The format of the input: csv, jsonl, parquet, arrow, avro, orc, libsvm, text, edge-list or delta [default: by suffix]
    #[arg(long)]
    pub format: Option<Format>,
    /// How to read text: delimiter, header, skip_lines, null_values, decimal_comma, day_first, pad_short_rows, encoding,
    /// num_features, zero_based; a Delta table: version_as_of, timestamp_as_of; a database: query, partition_column,
    /// num_partitions
    #[arg(long, value_name = "NAME=VALUE", value_parser = name_and_value)]
    option: Vec<(String, String)>,
    /// The types of some columns, as in SQL: "zip STRING, day DATE"
    #[arg(long, value_name = "COLUMNS")]
    types: Option<String>,
    /// The only columns to read, with their types. With header=false they are matched by position
    #[arg(long, conflicts_with = "types", value_name = "COLUMNS")]
    schema: Option<String>,
    /// Whether only the type of `id` applies, or all but that.
    #[arg(skip)]
    only_id: Option<bool>,
}

impl Input {
    pub fn read(&self, session: &Session, path: &Path) -> Result<DataFrame> {
        self.read_keeping_text(session, path, self.format, |_| false)
    }

    /// The flags as they apply to one of a graph's two files: a type for `id` to the vertices, the others to the edges.
    pub fn for_part(&self, is_vertices: bool) -> Self {
        Self { schema: self.schema.clone().filter(|_| !is_vertices), only_id: Some(is_vertices), ..self.clone() }
    }

    /// The flags as they apply to one of several named tables: an option `TABLE.NAME` is for that one alone.
    pub fn for_table(&self, table: &str, all: &[(String, String)]) -> Self {
        let own = |(name, value): &(String, String)| match name.rsplit_once('.') {
            Some((owner, name)) if all.iter().any(|(known, _)| known == owner) => {
                (owner == table).then(|| (name.into(), value.clone()))
            }
            _ => Some((name.clone(), value.clone())),
        };
        Self { option: self.option.iter().filter_map(own).collect(), ..self.clone() }
    }

    /// Reads again, as text, the columns whose inferred type `is_wrong`.
    pub fn read_keeping_text(
        &self,
        session: &Session,
        path: &Path,
        format: Option<Format>,
        is_wrong: impl Fn(&Field) -> bool,
    ) -> Result<DataFrame> {
        self.open(session, format, is_wrong, |reader| reader.load(path))
    }

    /// The same for whatever `load` opens with a reader that has these settings.
    pub fn open(
        &self,
        session: &Session,
        format: Option<Format>,
        is_wrong: impl Fn(&Field) -> bool,
        load: impl Fn(DataFrameReader) -> Result<DataFrame>,
    ) -> Result<DataFrame> {
        let mut options = to_params(&self.option);
        // MongoDB's is a list in JSON.
        options.extend(
            self.option
                .iter()
                .filter(|(name, _)| name == "query")
                .map(|(name, text)| (name.clone(), text.as_str().into())),
        );
        let options = configure(ReadOptions::default(), &options)?;
        let parse =
            |columns: &Option<String>| columns.as_deref().map(|columns| session.parse_schema(columns)).transpose();
        let applies = |field: &FieldRef| self.only_id.is_none_or(|only_id| only_id == (field.name() == "id"));
        let types = parse(&self.types)?
            .map(|types| Schema::new(Vec::from_iter(types.fields().iter().filter(|field| applies(field)).cloned())));
        let schema = parse(&self.schema)?;
        let is_given = |field: &Field| types.iter().chain(&schema).any(|given| given.index_of(field.name()).is_ok());
        let reader = || {
            let reader = format.into_iter().fold(session.read().options(options.clone()), DataFrameReader::format);
            let reader = types.iter().cloned().fold(reader, DataFrameReader::column_types);
            schema.iter().cloned().fold(reader, DataFrameReader::schema)
        };
        let inferred = load(reader())?;
        let found = inferred.schema();
        let wrong: Vec<_> = found
            .fields()
            .iter()
            .filter(|field| {
                !is_text(field.data_type()) && !field.data_type().is_null() && !is_given(field) && is_wrong(field)
            })
            .collect();
        if wrong.is_empty() {
            return Ok(inferred);
        }
        load(wrong.into_iter().fold(reader(), |reader, field| reader.column_type(field.name(), DataType::Utf8)))
    }
}

#[derive(Args)]
#[command(next_help_heading = "Output")]
pub struct Output {
    /// Write all rows to this file, folder (ending in /), Delta table or database's URL, instead of printing the first
    #[arg(long, value_name = "PATH")]
    out: Option<PathBuf>,
    /// The format of the output: csv, jsonl, parquet, arrow, avro, orc, libsvm, text or delta [default: by suffix]
    #[arg(long, requires = "out", value_name = "FORMAT")]
    out_format: Option<Format>,
    /// What to do if the output exists: error, overwrite, append or ignore
    #[arg(long, requires = "out", default_value = "error")]
    mode: SaveMode,
    /// Write a folder, with one named column=value inside it for each value of these columns
    #[arg(long, requires = "out", value_delimiter = ',', value_name = "A,B")]
    partition_by: Vec<String>,
    /// Let a Delta table gain the columns that it lacks
    #[arg(long, requires = "out")]
    merge_schema: bool,
    /// Let --mode overwrite replace the columns of a Delta or database table too
    #[arg(long, requires = "out")]
    overwrite_schema: bool,
    /// Write CSV in which a spreadsheet takes no text for a formula
    #[arg(long, requires = "out")]
    spreadsheet: bool,
    /// The number of rows to print
    #[arg(long, conflicts_with = "out", default_value_t = 20, value_name = "N")]
    rows: usize,
}

impl Output {
    /// Fails before the work rather than after it.
    pub fn check(&self) -> Result<()> {
        let Some(path) = &self.out else { return Ok(()) };
        if tindra::connector(path, self.out_format)?.is_some() {
            return Ok(());
        }
        if self.out_format.is_none() && Format::of_path(path).is_err() {
            let cause = "the suffix does not tell the format; end it in .csv, .jsonl or .parquet, or pass --out-format";
            return Err(tindra::Error::file(path, cause));
        }
        self.mode.allows(path).map(drop)
    }

    pub fn write(&self, frame: &DataFrame) -> Result<()> {
        match &self.out {
            Some(path) => self
                .out_format
                .into_iter()
                .fold(frame.write(), DataFrameWriter::format)
                .mode(self.mode)
                .partition_by(self.partition_by.clone())
                .merge_schema(self.merge_schema)
                .overwrite_schema(self.overwrite_schema)
                .for_spreadsheet(self.spreadsheet)
                .save(path),
            None => terminal::print(&frame.to_table(self.rows)?),
        }
    }
}
