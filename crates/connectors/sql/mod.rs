//! SQL databases. Reading and writing are the same for all; each brings a [`Connection`].

#[cfg(any(feature = "mysql", feature = "sqlite"))]
mod gather;
#[cfg(feature = "mysql")]
mod mysql;
#[cfg(feature = "postgres")]
mod postgres;
#[cfg(feature = "sqlite")]
mod sqlite;

mod cells;
mod read;
mod write;

use std::marker::PhantomData;
use std::path::Path;
use std::sync::Arc;

use arrow::array::RecordBatch;
use arrow::compute::concat_batches;
use arrow::datatypes::{DataType, Field, Schema, SchemaRef};
use parking_lot::Mutex;
use tindra_core::connect::{Connector, External, Sender, WriteOptions};
use tindra_core::{DataFrame, ReadOptions, Session};
use tindra_model::{Error, Result};

use crate::address::Address;
use crate::driver::apart;

/// For a value that a column's type cannot hold.
const WAY_OUT: &str = "read a query that casts it or leaves it out";

/// A column as it is read.
#[derive(Clone)]
struct Column {
    field: Field,
    /// What to select for it.
    value: String,
    /// Whether the server compares that value as we compare the one that arrives.
    is_comparable: bool,
    /// The digits of a second that it keeps, if it holds timestamps.
    digits: u32,
}

fn schema_of(columns: &[Column]) -> Schema {
    Schema::new(Vec::from_iter(columns.iter().map(|column| column.field.clone())))
}

/// What stands in the way of writing a table. Each is a query for a number, which is 0 for no.
struct Checks {
    exists: String,
    /// Whether another table's foreign key points at it.
    is_referenced: String,
    /// Whether a failed write would leave rows behind.
    lacks_transactions: String,
}

/// An open connection. Its methods block, and are never called on a runtime's thread.
trait Connection: Sized + Send + 'static {
    const FEATURE: &'static str;
    /// What stands around a name.
    const QUOTE: char;
    /// The longest name, in bytes, that the server does not cut short without a word.
    const NAME_BYTES: usize = usize::MAX;
    /// Whether making and dropping tables is part of a transaction.
    const HAS_TRANSACTIONAL_TABLES: bool = true;
    const BEGIN: &'static str = "BEGIN";
    const EMPTY_TABLE: &'static str = "DELETE FROM";

    fn open(url: &str, writes: bool) -> Result<Self>;

    /// The columns of what may follow `FROM`.
    fn columns(&mut self, from: &str) -> Result<Vec<Column>>;

    /// Runs a query whose values are those of [`Column`]s with these fields, or a constant if there are none.
    fn read(&mut self, query: &str, schema: &SchemaRef, send: Sender) -> Result<()>;

    fn execute(&mut self, statement: &str) -> Result<()>;

    /// Adds rows to `into`, which is a table and its columns in brackets. Their values are [`cells::carried`].
    fn insert(&mut self, into: &str, rows: &mut dyn Iterator<Item = Result<RecordBatch>>) -> Result<()>;

    /// A constant, which no text can break out of.
    fn text(value: &str) -> String;

    /// The type of a new column, if the server has one for it.
    fn type_name(data_type: &DataType) -> Option<String>;

    fn checks(name: &[String]) -> Checks;

    fn quoted(name: &str) -> String {
        let quote = Self::QUOTE;
        format!("{quote}{}{quote}", name.replace(quote, &format!("{quote}{quote}")))
    }

    fn qualified(name: &[String]) -> String {
        Vec::from_iter(name.iter().map(|part| Self::quoted(part))).join(".")
    }

    /// All the rows of a small query.
    fn fetch(&mut self, query: &str, fields: Vec<Field>) -> Result<RecordBatch> {
        let (schema, batches) = (Arc::new(Schema::new(fields)), Mutex::new(vec![]));
        self.read(query, &schema, &|batch| {
            batches.lock().push(batch);
            Ok(())
        })?;
        Ok(concat_batches(&schema, &batches.into_inner())?)
    }
}

/// The parts of `schema.table`. One in double quotes may hold dots, and quotes written twice.
fn name_parts(name: &str) -> Result<Vec<String>> {
    let (mut parts, mut part, mut is_quoted, mut characters) = (vec![], String::new(), false, name.chars().peekable());
    while let Some(character) = characters.next() {
        match character {
            '"' if is_quoted && characters.next_if_eq(&'"').is_some() => part.push('"'),
            '"' => is_quoted = !is_quoted,
            '.' if !is_quoted => parts.push(std::mem::take(&mut part)),
            _ => part.push(character),
        }
    }
    parts.push(part);
    if is_quoted || parts.len() > 2 || parts.contains(&String::new()) {
        return Err(Error::parameter("after # comes a table, or schema.table; put a name with a dot in double quotes"));
    }
    Ok(parts)
}

struct Database<C>(PhantomData<fn() -> C>);

impl<C: Connection> Connector for Database<C> {
    fn feature(&self) -> &'static str {
        C::FEATURE
    }

    fn read(&self, _: &Session, path: &Path, options: &ReadOptions) -> Result<Arc<dyn External>> {
        let address = Address::new(path);
        Ok(Arc::new(apart(&address, || read::Table::<C>::open(&address, options))?))
    }

    fn write(&self, frame: &DataFrame, path: &Path, options: &WriteOptions) -> Result<()> {
        let address = Address::new(path);
        apart(&address, || write::write::<C>(frame, &address, options))
    }
}
