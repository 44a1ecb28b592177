//! Writing a table in one transaction.

use std::hash::{BuildHasher, RandomState};

use arrow::array::{AsArray, RecordBatch};
use arrow::datatypes::{DataType, Field, FieldRef, Int64Type, Schema, SchemaRef, TimestampMicrosecondType};
use tindra_core::connect::{Produced, WriteOptions, is_live};
use tindra_core::{DataFrame, Phase, SaveMode};
use tindra_model::{Error, Result};

use super::cells::carried;
use super::{Column, Connection, name_parts, schema_of};
use crate::address::Address;
use crate::driver::refusal;
use crate::fit::{fitted, into_table, stored_schema};

const REPLACE: &str = "overwrite with overwrite_schema";

fn is_true<C: Connection>(connection: &mut C, query: &str) -> Result<bool> {
    let answer = connection.fetch(query, vec![Field::new("answer", DataType::Int64, true)])?;
    Ok(answer.column(0).as_primitive::<Int64Type>().iter().flatten().any(|count| count > 0))
}

/// What stands in brackets after `CREATE TABLE`.
fn definition<C: Connection>(schema: &Schema) -> Result<String> {
    let define = |field: &FieldRef| match C::type_name(field.data_type()) {
        Some(type_name) => Ok(format!("{} {type_name}", C::quoted(field.name()))),
        None => Err(Error::schema(format!(
            "column {:?} is {}, for which the database has no type; drop it or cast it",
            field.name(),
            field.data_type()
        ))),
    };
    Ok(schema.fields().iter().map(define).collect::<Result<Vec<_>>>()?.join(", "))
}

/// A server would round a timestamp to its column's digits without a word.
fn check_digits(batch: &RecordBatch, columns: &[Column]) -> Result<()> {
    for Column { field, digits, .. } in columns.iter().filter(|column| column.digits < 6) {
        let Some(times) =
            batch.column_by_name(field.name()).and_then(|times| times.as_primitive_opt::<TimestampMicrosecondType>())
        else {
            continue;
        };
        if times.iter().flatten().any(|micros| micros % 10i64.pow(6 - digits) != 0) {
            let name = field.name();
            return Err(Error::data(format!(
                "column {name:?} keeps {digits} digits of a second, but a new time has more; cut them with date_trunc"
            )));
        }
    }
    Ok(())
}

fn rows(frame: &DataFrame, schema: &SchemaRef, theirs: Vec<Column>) -> Result<Produced> {
    let schema = schema.clone();
    // The rows may come from the very table, which the transaction will lock.
    Produced::from_frame(&if is_live(frame) { frame.stable() } else { frame.clone() }, move |batch| {
        let batch = fitted(&batch, &schema)?;
        check_digits(&batch, &theirs)?;
        let columns = batch.columns().iter().map(carried).collect::<Result<Vec<_>>>()?;
        Ok(RecordBatch::try_from_iter(schema.fields().iter().map(|field| field.name()).zip(columns))?)
    })
}

pub fn write<C: Connection>(frame: &DataFrame, address: &Address, options: &WriteOptions) -> Result<()> {
    if !options.partition_by.is_empty() || options.merge_schema {
        return Err(Error::parameter("partition_by and merge_schema do not apply to a database"));
    }
    let (name, columns) = (name_parts(address.table()?)?, frame.columns());
    if let Some(long) = name.iter().chain(&columns).find(|name| name.len() > C::NAME_BYTES) {
        return Err(Error::schema(format!("the name {long:?} is longer than {} bytes; shorten it", C::NAME_BYTES)));
    }
    let (table, checks, mut connection) = (C::qualified(&name), C::checks(&name), C::open(&address.url, true)?);
    let exists = is_true(&mut connection, &checks.exists)?;
    let is_kept = exists && !options.overwrite_schema;
    match options.mode {
        SaveMode::Error if exists => {
            return Err(refusal("this table exists; choose another, or set mode to overwrite or append"));
        }
        SaveMode::Ignore if exists => return Ok(()),
        SaveMode::Overwrite if exists && is_true(&mut connection, &checks.is_referenced)? => {
            return Err(refusal(
                "a foreign key points at this table, so its rows cannot be replaced; write another table",
            ));
        }
        _ if is_kept && is_true(&mut connection, &checks.lacks_transactions)? => {
            return Err(refusal(format!("this table's engine has no transactions; change it to InnoDB, or {REPLACE}")));
        }
        _ => {}
    }
    let theirs = if is_kept { connection.columns(&table)? } else { vec![] };
    let schema = if is_kept {
        into_table(&frame.schema(), &schema_of(&theirs), false, REPLACE)?
    } else {
        stored_schema(&frame.schema())
    };
    let (definition, mut rows) = (definition::<C>(&schema)?, rows(frame, &schema, theirs)?);
    let columns = Vec::from_iter(columns.iter().map(|name| C::quoted(name))).join(", ");
    // Closing the connection on an error rolls the transaction back.
    let mut fill = |connection: &mut C, table: &str, first: Vec<String>| {
        [C::BEGIN.into()].iter().chain(&first).try_for_each(|statement: &String| connection.execute(statement))?;
        frame.session().timed(Phase::Write, || connection.insert(&format!("{table} ({columns})"), &mut rows))?;
        connection.execute("COMMIT")
    };
    let create = |table: &str| format!("CREATE TABLE {table} ({definition})");
    if is_kept {
        let empty = (options.mode == SaveMode::Overwrite).then(|| format!("{} {table}", C::EMPTY_TABLE));
        fill(&mut connection, &table, Vec::from_iter(empty))
    } else if C::HAS_TRANSACTIONAL_TABLES {
        fill(
            &mut connection,
            &table,
            exists.then(|| format!("DROP TABLE {table}")).into_iter().chain([create(&table)]).collect(),
        )
    } else {
        let tag = RandomState::new().hash_one(0);
        let [draft, old] = ["draft", "old"]
            .map(|role| C::qualified(&[&name[..name.len() - 1], &[format!("tindra_{role}_{tag:x}")]].concat()));
        let aside = if exists { format!("{table} TO {old}, ") } else { String::new() };
        connection.execute(&create(&draft))?;
        let swapped = fill(&mut connection, &draft, vec![])
            .and_then(|()| connection.execute(&format!("RENAME TABLE {aside}{draft} TO {table}")));
        swapped.and(connection.execute(&format!("DROP TABLE IF EXISTS {draft}, {old}")))
    }
}
