//! MySQL and MariaDB. A connection's time zone is UTC.

use std::marker::PhantomData;
use std::path::PathBuf;

use arrow::array::RecordBatch;
use arrow::datatypes::{DataType, Field, SchemaRef, TimeUnit};
use mysql::consts::{ColumnFlags, ColumnType};
use mysql::prelude::Queryable;
use mysql::{Conn, DriverError, Opts, OptsBuilder, SslOpts, Value};
use tindra_core::connect::{Connector, Sender};
use tindra_model::{Error, Result};

use super::cells::{Cell, cell};
use super::gather::Gatherer;
use super::{Checks, Column, Connection, Database};
use crate::address::{malformed, take_parameter};
use crate::driver::{PATIENCE, refusal};

/// The character set of bytes that are not text.
const BINARY: u16 = 63;
/// The most values and bytes in one statement, well within what servers allow.
const STATEMENT_VALUES: usize = 16_000;
const STATEMENT_BYTES: usize = 1 << 20;

struct MySql(Conn);

inventory::submit!(&Database::<MySql>(PhantomData) as &'static dyn Connector);

fn failure(error: mysql::Error) -> Error {
    match error {
        mysql::Error::MySqlError(error) => refusal(error.message),
        mysql::Error::IoError(error) => refusal(error),
        mysql::Error::DriverError(error) => refusal(error),
        other => refusal(other),
    }
}

fn describe(column: &mysql::Column) -> Column {
    use ColumnType::*;
    let (name, length) = (column.name_str(), column.column_length());
    let (quoted, is_unsigned) = (MySql::quoted(&name), column.flags().contains(ColumnFlags::UNSIGNED_FLAG));
    let cast = |to: &str| format!("CAST({quoted} AS {to})");
    let time = |zone: Option<&str>| DataType::Timestamp(TimeUnit::Microsecond, zone.map(Into::into));
    let (data_type, value) = match column.column_type() {
        MYSQL_TYPE_TINY if length == 1 => (DataType::Boolean, quoted.clone()),
        MYSQL_TYPE_BIT => (if length == 1 { DataType::Boolean } else { DataType::UInt64 }, cast("UNSIGNED")),
        MYSQL_TYPE_LONGLONG if is_unsigned => (DataType::UInt64, quoted.clone()),
        MYSQL_TYPE_LONGLONG => (DataType::Int64, quoted.clone()),
        MYSQL_TYPE_LONG if is_unsigned => (DataType::Int64, quoted.clone()),
        MYSQL_TYPE_TINY | MYSQL_TYPE_SHORT | MYSQL_TYPE_INT24 | MYSQL_TYPE_LONG => (DataType::Int32, quoted.clone()),
        MYSQL_TYPE_YEAR => (DataType::Int32, cast("SIGNED")),
        MYSQL_TYPE_FLOAT => (DataType::Float32, quoted.clone()),
        MYSQL_TYPE_DOUBLE => (DataType::Float64, quoted.clone()),
        MYSQL_TYPE_DECIMAL | MYSQL_TYPE_NEWDECIMAL => {
            let digits = length.saturating_sub(u32::from(column.decimals() > 0) + u32::from(!is_unsigned));
            (DataType::Decimal128(digits.clamp(1, 38) as u8, column.decimals() as i8), quoted.clone())
        }
        MYSQL_TYPE_DATE | MYSQL_TYPE_NEWDATE => (DataType::Date32, quoted.clone()),
        MYSQL_TYPE_DATETIME => (time(None), quoted.clone()),
        MYSQL_TYPE_TIMESTAMP => (time(Some("UTC")), quoted.clone()),
        MYSQL_TYPE_TIME | MYSQL_TYPE_JSON | MYSQL_TYPE_NULL => (DataType::Utf8, cast("CHAR")),
        _ if column.character_set() == BINARY => (DataType::Binary, quoted.clone()),
        _ => (DataType::Utf8, quoted.clone()),
    };
    Column { field: Field::new(name, data_type, true), value, is_comparable: true, digits: column.decimals().into() }
}

impl Connection for MySql {
    const FEATURE: &'static str = "mysql";
    const QUOTE: char = '`';
    const HAS_TRANSACTIONAL_TABLES: bool = false;

    fn open(url: &str, writes: bool) -> Result<Self> {
        let mut url = url.replacen("mariadb://", "mysql://", 1);
        let root = take_parameter(&mut url, "ssl-ca").map(PathBuf::from);
        let mode = take_parameter(&mut url, "ssl-mode").map(|mode| mode.to_uppercase());
        let mode = mode.as_deref().unwrap_or(if root.is_some() { "VERIFY_CA" } else { "PREFERRED" });
        let tls =
            SslOpts::default().with_root_cert_path(root).with_danger_skip_domain_validation(mode != "VERIFY_IDENTITY");
        let tls = match mode {
            "DISABLED" => None,
            "PREFERRED" | "REQUIRED" => Some(tls.with_danger_accept_invalid_certs(true)),
            "VERIFY_CA" | "VERIFY_IDENTITY" => Some(tls),
            _ => {
                return Err(Error::parameter(
                    "ssl-mode must be DISABLED, PREFERRED, REQUIRED, VERIFY_CA or VERIFY_IDENTITY",
                ));
            }
        };
        // The driver asks for the process's choice, and there is none by default once a build has two.
        let _ = rustls::crypto::aws_lc_rs::default_provider().install_default();
        let given = Opts::from_url(&url).map_err(|_| malformed())?;
        let password = given.get_pass().map(String::from).or_else(|| std::env::var("MYSQL_PWD").ok());
        let options =
            OptsBuilder::from_opts(given).pass(password).prefer_socket(false).tcp_connect_timeout(Some(PATIENCE));
        let connected = match Conn::new(options.clone().ssl_opts(tls)) {
            Err(mysql::Error::DriverError(DriverError::TlsNotSupported)) if mode == "PREFERRED" => Conn::new(options),
            outcome => outcome,
        };
        let mut connection = Self(connected.map_err(failure)?);
        // Without strictness, a value that does not fit would be cut.
        let strict =
            if writes { ", sql_mode = concat_ws(',', nullif(@@sql_mode, ''), 'STRICT_ALL_TABLES')" } else { "" };
        connection.execute(&format!("SET time_zone = '+00:00', net_write_timeout = 86400{strict}"))?;
        Ok(connection)
    }

    fn columns(&mut self, from: &str) -> Result<Vec<Column>> {
        let rows = self.0.exec_iter(format!("SELECT * FROM {from} LIMIT 0"), ()).map_err(failure)?;
        Ok(rows.columns().as_ref().iter().map(describe).collect())
    }

    fn read(&mut self, query: &str, schema: &SchemaRef, send: Sender) -> Result<()> {
        let (mut rows, mut batches) = (self.0.exec_iter(query, ()).map_err(failure)?, Gatherer::new(schema, send));
        let gathered = rows.by_ref().try_for_each(|row| {
            let mut values = row.map_err(failure)?.unwrap();
            for (value, field) in values.iter_mut().zip(schema.fields()) {
                match (&*value, field.data_type()) {
                    (Value::Date(year, month, day, ..), DataType::Date32) => {
                        *value = format!("{year:04}-{month:02}-{day:02}").into()
                    }
                    (Value::Date(year, month, day, hour, minute, second, micros), _) => {
                        *value = format!("{year:04}-{month:02}-{day:02} {hour:02}:{minute:02}:{second:02}.{micros:06}")
                            .into();
                    }
                    (Value::UInt(number), DataType::UInt64) => *value = number.to_string().into(),
                    _ => {}
                }
            }
            batches.push(|column| match &values[column] {
                Value::Int(value) => Cell::Integer(*value),
                Value::UInt(value) => Cell::Integer(*value as i64),
                Value::Float(value) => Cell::Float((*value).into()),
                Value::Double(value) => Cell::Float(*value),
                Value::Bytes(value) => str::from_utf8(value).map_or(Cell::Bytes(value), Cell::Text),
                Value::NULL => Cell::Null,
                Value::Date(..) | Value::Time(..) => Cell::Bytes(&[]),
            })
        });
        // Dropping them would first fetch all the others.
        gathered.inspect_err(|_| std::mem::forget(rows)).and_then(|()| batches.flush())
    }

    fn execute(&mut self, statement: &str) -> Result<()> {
        self.0.query_drop(statement).map_err(failure)
    }

    fn insert(&mut self, into: &str, rows: &mut dyn Iterator<Item = Result<RecordBatch>>) -> Result<()> {
        for batch in rows {
            let (batch, mut values, mut bytes) = (batch?, vec![], 0);
            let marks = format!("({})", vec!["?"; batch.num_columns()].join(","));
            for row in 0..batch.num_rows() {
                for (column, field) in batch.columns().iter().zip(batch.schema_ref().fields()) {
                    let value = match cell(column, row) {
                        Cell::Null => Value::NULL,
                        Cell::Integer(value) => value.into(),
                        Cell::Float(value) if !value.is_finite() => {
                            return Err(Error::data(format!(
                                "column {:?} has {value}, which MySQL cannot hold; replace it",
                                field.name()
                            )));
                        }
                        Cell::Float(value) => value.into(),
                        Cell::Text(value) => value.into(),
                        Cell::Bytes(value) => value.into(),
                    };
                    bytes += value.bin_len() as usize;
                    values.push(value);
                }
                if values.len() >= STATEMENT_VALUES || bytes >= STATEMENT_BYTES || row + 1 == batch.num_rows() {
                    let insert = format!(
                        "INSERT INTO {into} VALUES {}",
                        vec![marks.as_str(); values.len() / batch.num_columns()].join(",")
                    );
                    self.0.exec_drop(insert, std::mem::take(&mut values)).map_err(failure)?;
                    bytes = 0;
                }
            }
        }
        Ok(())
    }

    /// In hexadecimal, since the meaning of a backslash depends on the server's mode.
    fn text(value: &str) -> String {
        format!("_utf8mb4 X'{}'", String::from_iter(value.bytes().map(|byte| format!("{byte:02x}"))))
    }

    fn type_name(data_type: &DataType) -> Option<String> {
        Some(match data_type {
            DataType::Boolean => "BOOLEAN".into(),
            DataType::Int8 | DataType::Int16 | DataType::Int32 => "INT".into(),
            DataType::Int64 => "BIGINT".into(),
            DataType::Float32 => "FLOAT".into(),
            DataType::Float64 => "DOUBLE".into(),
            DataType::Decimal128(precision, scale) => format!("DECIMAL({precision},{scale})"),
            DataType::Utf8 => "LONGTEXT CHARACTER SET utf8mb4".into(),
            DataType::Binary => "LONGBLOB".into(),
            DataType::Date32 => "DATE".into(),
            DataType::Timestamp(_, zone) => if zone.is_some() { "TIMESTAMP(6) NULL" } else { "DATETIME(6)" }.into(),
            _ => return None,
        })
    }

    fn checks(name: &[String]) -> Checks {
        let schema = if let [schema, _] = name { Self::text(schema) } else { "database()".into() };
        let table = Self::text(&name[name.len() - 1]);
        let is_it = format!("table_schema = {schema} AND table_name = {table}");
        Checks {
            exists: format!("SELECT count(*) FROM information_schema.tables WHERE {is_it}"),
            is_referenced: format!(
                "SELECT count(*) FROM information_schema.key_column_usage \
                 WHERE referenced_table_schema = {schema} AND referenced_table_name = {table} AND NOT ({is_it})"
            ),
            lacks_transactions: format!(
                "SELECT count(*) FROM information_schema.tables JOIN information_schema.engines USING (engine) \
                 WHERE {is_it} AND transactions <> 'YES'"
            ),
        }
    }
}
