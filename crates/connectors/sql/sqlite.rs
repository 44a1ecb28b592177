//! SQLite, in which a column's declared type is only a hint.

use std::marker::PhantomData;
use std::path::Path;
use std::time::Duration;

use arrow::array::{AsArray, RecordBatch};
use arrow::datatypes::{DataType, Field, Int64Type, SchemaRef, TimeUnit};
use rusqlite::types::ValueRef;
use rusqlite::{OpenFlags, params_from_iter};
use tindra_core::connect::{Connector, Sender};
use tindra_model::{Error, Result};

use super::cells::{Cell, cell};
use super::gather::Gatherer;
use super::{Checks, Column, Connection, Database};
use crate::driver::{failure, refusal};

/// How long another connection's lock is waited for.
const PATIENCE: Duration = Duration::from_secs(60);

struct Sqlite(rusqlite::Connection);

inventory::submit!(&Database::<Sqlite>(PhantomData) as &'static dyn Connector);

/// By SQLite's rules of affinity, after the names that it stores as text or integers by convention.
fn declared(name: &str) -> Option<DataType> {
    let name = name.to_uppercase().replace(' ', "");
    let has = |parts: &[&str]| parts.iter().any(|part| name.contains(part));
    let digits = || {
        let (precision, scale) = name.split_once('(')?.1.strip_suffix(')')?.split_once(',')?;
        Some((precision.parse().ok().filter(|precision| (1..=38).contains(precision))?, scale.parse().ok()?))
    };
    Some(match name.as_str() {
        "BOOL" | "BOOLEAN" => DataType::Boolean,
        "DATE" => DataType::Date32,
        "DATETIME" | "TIMESTAMP" => DataType::Timestamp(TimeUnit::Microsecond, None),
        "TIMESTAMPTZ" => DataType::Timestamp(TimeUnit::Microsecond, Some("UTC".into())),
        _ if has(&["DECIMAL", "NUMERIC"])
            && let Some((precision, scale)) = digits() =>
        {
            DataType::Decimal128(precision, scale)
        }
        _ if has(&["INT"]) => DataType::Int64,
        _ if has(&["CHAR", "CLOB", "TEXT"]) => DataType::Utf8,
        _ if has(&["BLOB"]) => DataType::Binary,
        _ if has(&["REAL", "FLOA", "DOUB"]) => DataType::Float64,
        _ => return None,
    })
}

impl Sqlite {
    /// The narrowest type that holds all values of each of these columns.
    fn survey(&mut self, from: &str, names: &[&String]) -> Result<Vec<DataType>> {
        let rank = |name: &&String| {
            format!(
                "max(CASE typeof({}) WHEN 'integer' THEN 1 WHEN 'real' THEN 2 WHEN 'text' THEN 3 WHEN 'blob' THEN 4 END)",
                Self::quoted(name)
            )
        };
        let query = format!("SELECT {} FROM {from}", Vec::from_iter(names.iter().map(rank)).join(", "));
        let ranks = self.fetch(&query, vec![Field::new("rank", DataType::Int64, true); names.len()])?;
        let data_type = |rank| match rank {
            Some(1) => DataType::Int64,
            Some(2) => DataType::Float64,
            Some(4) => DataType::Binary,
            _ => DataType::Utf8,
        };
        Ok(ranks.columns().iter().flat_map(|rank| rank.as_primitive::<Int64Type>().iter().map(data_type)).collect())
    }
}

impl Connection for Sqlite {
    const FEATURE: &'static str = "sqlite";
    /// A name in double quotes that is no column's would be taken for text.
    const QUOTE: char = '`';
    const BEGIN: &'static str = "BEGIN IMMEDIATE";

    fn open(url: &str, writes: bool) -> Result<Self> {
        let path = Path::new(url.split_once("://").unwrap_or_default().1);
        if path.as_os_str().is_empty() || !writes && !path.is_file() {
            return Err(refusal(
                "there is no such file; write sqlite://relative/path.db or sqlite:///absolute/path.db",
            ));
        }
        // Even a reader may have to roll back what a killed writer left. A file that is read-only opens so.
        let flags = OpenFlags::SQLITE_OPEN_READ_WRITE | OpenFlags::SQLITE_OPEN_NO_MUTEX;
        let flags = if writes { flags | OpenFlags::SQLITE_OPEN_CREATE } else { flags };
        let connection = rusqlite::Connection::open_with_flags(std::path::absolute(path)?, flags).map_err(failure)?;
        connection
            .busy_timeout(PATIENCE)
            .and_then(|()| connection.pragma_update(None, "query_only", !writes))
            .map_err(failure)?;
        Ok(Self(connection))
    }

    fn columns(&mut self, from: &str) -> Result<Vec<Column>> {
        let statement = self.0.prepare(&format!("SELECT * FROM {from}")).map_err(failure)?;
        let hint = |column: rusqlite::Column| (column.name().to_owned(), column.decl_type().and_then(declared));
        let hints: Vec<(String, Option<DataType>)> = statement.columns().map(hint).collect();
        drop(statement);
        let unknown: Vec<&String> = hints.iter().filter(|(_, hint)| hint.is_none()).map(|(name, _)| name).collect();
        let mut found = if unknown.is_empty() { vec![] } else { self.survey(from, &unknown)? }.into_iter();
        let column = |(name, hint): &(String, Option<DataType>)| {
            let data_type = hint.clone().or_else(|| found.next()).unwrap_or(DataType::Utf8);
            let is_comparable = match data_type {
                DataType::Int64 | DataType::Float64 | DataType::Boolean => true,
                DataType::Utf8 => hint.is_some(),
                _ => false,
            };
            Column { field: Field::new(name, data_type, true), value: Self::quoted(name), is_comparable, digits: 6 }
        };
        Ok(hints.iter().map(column).collect())
    }

    fn read(&mut self, query: &str, schema: &SchemaRef, send: Sender) -> Result<()> {
        let (mut statement, mut batches) = (self.0.prepare(query).map_err(failure)?, Gatherer::new(schema, send));
        let mut rows = statement.raw_query();
        while let Some(row) = rows.next().map_err(failure)? {
            batches.push(|column| match row.get_ref_unwrap(column) {
                ValueRef::Null => Cell::Null,
                ValueRef::Integer(value) => Cell::Integer(value),
                ValueRef::Real(value) => Cell::Float(value),
                ValueRef::Text(value) => str::from_utf8(value).map_or(Cell::Bytes(value), Cell::Text),
                ValueRef::Blob(value) => Cell::Bytes(value),
            })?;
        }
        batches.flush()
    }

    fn execute(&mut self, statement: &str) -> Result<()> {
        self.0.execute_batch(statement).map_err(failure)
    }

    fn insert(&mut self, into: &str, rows: &mut dyn Iterator<Item = Result<RecordBatch>>) -> Result<()> {
        for batch in rows {
            let batch = batch?;
            let insert = format!("INSERT INTO {into} VALUES ({})", vec!["?"; batch.num_columns()].join(", "));
            let mut statement = self.0.prepare(&insert).map_err(failure)?;
            for row in 0..batch.num_rows() {
                let value = |column: usize| {
                    Ok(match cell(batch.column(column), row) {
                        Cell::Null => ValueRef::Null,
                        Cell::Integer(value) => ValueRef::Integer(value),
                        Cell::Float(value) if value.is_nan() => {
                            let name = batch.schema_ref().field(column).name();
                            return Err(Error::data(format!(
                                "column {name:?} has NaN, which SQLite cannot hold; replace it with nanvl"
                            )));
                        }
                        Cell::Float(value) => ValueRef::Real(value),
                        Cell::Text(value) => ValueRef::Text(value.as_bytes()),
                        Cell::Bytes(value) => ValueRef::Blob(value),
                    })
                };
                let values = (0..batch.num_columns()).map(value).collect::<Result<Vec<_>>>()?;
                statement.execute(params_from_iter(values)).map_err(failure)?;
            }
        }
        Ok(())
    }

    fn text(value: &str) -> String {
        format!("'{}'", value.replace('\'', "''"))
    }

    fn type_name(data_type: &DataType) -> Option<String> {
        Some(match data_type {
            DataType::Boolean => "BOOLEAN".into(),
            DataType::Utf8 => "TEXT".into(),
            DataType::Binary => "BLOB".into(),
            DataType::Date32 => "DATE".into(),
            DataType::Timestamp(_, zone) => if zone.is_some() { "TIMESTAMPTZ" } else { "TIMESTAMP" }.into(),
            // Without TEXT in its name, the column would round its values to doubles.
            DataType::Decimal128(precision, scale) => format!("DECIMAL_TEXT({precision},{scale})"),
            _ if data_type.is_integer() => "INTEGER".into(),
            _ if data_type.is_floating() => "REAL".into(),
            _ => return None,
        })
    }

    fn checks(name: &[String]) -> Checks {
        let name = format!("{} COLLATE NOCASE", Self::text(&name[name.len() - 1]));
        Checks {
            exists: format!("SELECT count(*) FROM sqlite_master WHERE type IN ('table', 'view') AND name = {name}"),
            is_referenced: format!(
                "SELECT count(*) FROM sqlite_master AS other, pragma_foreign_key_list(other.name) AS link \
                 WHERE link.`table` = {name} AND other.name <> {name}"
            ),
            lacks_transactions: "SELECT 0".into(),
        }
    }
}
