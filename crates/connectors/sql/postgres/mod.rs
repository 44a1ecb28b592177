//! PostgreSQL. Rows travel by `COPY`, in binary towards us. A connection's time zone is UTC.

mod decode;
mod encode;
mod tls;

use std::marker::PhantomData;
use std::pin::pin;

use arrow::array::RecordBatch;
use arrow::datatypes::{DataType, Field, SchemaRef, TimeUnit};
use futures::{SinkExt, TryStreamExt};
use tindra_core::connect::{Connector, Sender};
use tindra_model::{Error, Result};
use tokio::runtime::{Builder, Runtime};
use tokio_postgres::types::{Kind, Type};
use tokio_postgres::{Client, Config};

use super::{Checks, Column, Connection, Database};
use crate::address::malformed;
use crate::driver::{self, PATIENCE, refusal};

/// What a number without declared digits is read as, as in Spark.
const ANY_NUMERIC: DataType = DataType::Decimal128(38, 18);

struct Postgres {
    client: Client,
    /// It carries the connection's messages while a call waits.
    runtime: Runtime,
}

inventory::submit!(&Database::<Postgres>(PhantomData) as &'static dyn Connector);

fn failure(error: tokio_postgres::Error) -> Error {
    match error.as_db_error() {
        Some(error) => refusal(
            Vec::from_iter([Some(error.message()), error.detail(), error.hint()].into_iter().flatten()).join("; "),
        ),
        None => driver::failure(error),
    }
}

/// Any other type is read as its text.
fn data_type(of: &Type, modifier: i32) -> DataType {
    match *of {
        Type::BOOL => DataType::Boolean,
        Type::INT2 => DataType::Int16,
        Type::INT4 => DataType::Int32,
        Type::INT8 => DataType::Int64,
        Type::FLOAT4 => DataType::Float32,
        Type::FLOAT8 => DataType::Float64,
        Type::NUMERIC => match ((modifier - 4) >> 16, (modifier - 4) & 0xffff) {
            (precision @ 1.., scale @ 0..=38) => DataType::Decimal128(precision.clamp(scale, 38) as u8, scale as i8),
            _ => ANY_NUMERIC,
        },
        Type::BYTEA => DataType::Binary,
        Type::DATE => DataType::Date32,
        Type::TIMESTAMP => DataType::Timestamp(TimeUnit::Microsecond, None),
        Type::TIMESTAMPTZ => DataType::Timestamp(TimeUnit::Microsecond, Some("UTC".into())),
        _ if let Kind::Array(item) = of.kind() => DataType::new_list(data_type(item, modifier), true),
        _ => DataType::Utf8,
    }
}

impl Connection for Postgres {
    const FEATURE: &'static str = "postgres";
    const QUOTE: char = '"';
    const NAME_BYTES: usize = 63;
    const EMPTY_TABLE: &'static str = "TRUNCATE";

    fn open(url: &str, _: bool) -> Result<Self> {
        let mut url = url.to_owned();
        let (mode, tls) = tls::settings(&mut url)?;
        let mut config: Config = url.parse().map_err(|_| malformed())?;
        if let (None, Ok(password)) = (config.get_password(), std::env::var("PGPASSWORD")) {
            config.password(password);
        }
        let runtime = Builder::new_current_thread().enable_all().build()?;
        let patience = config.get_connect_timeout().copied().unwrap_or(PATIENCE);
        let connected =
            runtime.block_on(async { tokio::time::timeout(patience, config.ssl_mode(mode).connect(tls)).await });
        let (client, messages) = connected
            .map_err(|_| refusal("the server does not answer; check the host and the port"))?
            .map_err(failure)?;
        runtime.spawn(messages);
        let mut connection = Self { client, runtime };
        // A scan that joins another one midway would give the rows in another order each time.
        connection.execute("SET TimeZone = 'UTC'; SET synchronize_seqscans = off")?;
        Ok(connection)
    }

    fn columns(&mut self, from: &str) -> Result<Vec<Column>> {
        let statement =
            self.runtime.block_on(self.client.prepare(&format!("SELECT * FROM {from}"))).map_err(failure)?;
        let column = |column: &tokio_postgres::Column| {
            let data_type = data_type(column.type_(), column.type_modifier());
            // The cast also keeps the bytes what they should be if the table is altered meanwhile.
            let value = format!("{}::{}", Self::quoted(column.name()), Self::type_name(&data_type).unwrap_or_default());
            Column {
                field: Field::new(column.name(), data_type, true),
                value,
                is_comparable: true,
                digits: column.type_modifier().try_into().unwrap_or(6),
            }
        };
        Ok(statement.columns().iter().map(column).collect())
    }

    fn read(&mut self, query: &str, schema: &SchemaRef, send: Sender) -> Result<()> {
        let copy = self.runtime.block_on(self.client.copy_out(&format!("COPY ({query}) TO STDOUT (FORMAT binary)")));
        let (mut rows, mut decoder) = (pin!(copy.map_err(failure)?), decode::Decoder::new(schema));
        loop {
            let is_over = self.runtime.block_on(async {
                while !decoder.is_full() {
                    let Some(row) = rows.try_next().await.map_err(failure)? else { return Ok(true) };
                    decoder.push(&row)?;
                }
                Ok::<_, Error>(false)
            })?;
            send(decoder.flush()?)?;
            if is_over {
                return Ok(());
            }
        }
    }

    fn execute(&mut self, statement: &str) -> Result<()> {
        self.runtime.block_on(self.client.batch_execute(statement)).map_err(failure)
    }

    fn insert(&mut self, into: &str, rows: &mut dyn Iterator<Item = Result<RecordBatch>>) -> Result<()> {
        let mut copy =
            pin!(self.runtime.block_on(self.client.copy_in(&format!("COPY {into} FROM STDIN"))).map_err(failure)?);
        for batch in rows {
            self.runtime.block_on(copy.send(std::io::Cursor::new(encode::lines(&batch?)))).map_err(failure)?;
        }
        self.runtime.block_on(copy.finish()).map(drop).map_err(failure)
    }

    fn text(value: &str) -> String {
        postgres_protocol::escape::escape_literal(value)
    }

    fn type_name(data_type: &DataType) -> Option<String> {
        Some(match data_type {
            DataType::Boolean => "boolean".into(),
            DataType::Int8 | DataType::Int16 => "smallint".into(),
            DataType::Int32 => "integer".into(),
            DataType::Int64 => "bigint".into(),
            DataType::Float32 => "real".into(),
            DataType::Float64 => "double precision".into(),
            DataType::Decimal128(precision, scale) => format!("numeric({precision},{scale})"),
            DataType::Utf8 => "text".into(),
            DataType::Binary => "bytea".into(),
            DataType::Date32 => "date".into(),
            DataType::Timestamp(_, zone) => if zone.is_some() { "timestamptz" } else { "timestamp" }.into(),
            DataType::List(item) if !item.data_type().is_nested() => Self::type_name(item.data_type())? + "[]",
            _ => return None,
        })
    }

    fn checks(name: &[String]) -> Checks {
        let table = format!("to_regclass({})", Self::text(&Self::qualified(name)));
        Checks {
            exists: format!("SELECT count({table})"),
            is_referenced: format!(
                "SELECT count(*) FROM pg_constraint WHERE confrelid = {table} AND conrelid <> confrelid"
            ),
            lacks_transactions: "SELECT 0::bigint".into(),
        }
    }
}
